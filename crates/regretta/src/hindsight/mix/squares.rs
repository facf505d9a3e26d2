//! Squared loss: the products of the forecasters' errors say all.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::nearest::Nearest;
use super::{Errors, Fit, widened};
use crate::linalg::kernels::{self, dispatch};
use crate::linalg::{Triangle, Work};
use crate::numerics::rounding::{UNDERFLOW, rounding};
use crate::numerics::vector::{argmin, dot};

/// If some forecaster's total is below this, underflow may matter, and 0 is as good a bound as any.
const NEGLIGIBLE: f64 = 1e-200;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Squares {
    rounds: u64,
    /// The errors' Gram matrix.
    gram: Triangle,
    /// For each column, the sum of its squared roundings.
    squared_roundings: Vec<f64>,
}

impl Squares {
    pub(super) fn new() -> Self {
        Self { rounds: 0, gram: Triangle::zeros(1), squared_roundings: vec![0.0] }
    }

    pub(super) fn record(&mut self, errors: &Errors) {
        self.widen(errors.values.len());
        dispatch(
            #[inline(always)]
            || self.gram.add_outer(1.0, &errors.values),
        );
        zip(&mut self.squared_roundings, &errors.roundings).for_each(|(sum, error)| *sum += error * error);
        self.rounds += 1;
    }

    fn widen(&mut self, width: usize) {
        let known = self.gram.size();
        if width > known {
            let source = |index| if index < known { index } else { 0 };
            self.gram = Triangle::from_fn(width, |row, column| self.gram[(source(row), source(column))]);
            self.squared_roundings = widened(&self.squared_roundings, width).collect();
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        let mut other = other.clone();
        other.widen(self.gram.size());
        self.widen(other.gram.size());
        (0..other.gram.size())
            .for_each(|row| kernels::add_scaled(self.gram.row_mut(row), 1.0, other.gram.row(row)));
        kernels::add_scaled(&mut self.squared_roundings, 1.0, &other.squared_roundings);
        self.rounds += other.rounds;
    }

    pub(super) fn size(&self) -> usize {
        self.gram.size() * (self.gram.size() + 3) / 2
    }

    /// The product of two forecasters' errors.
    fn product(&self, left: usize, right: usize) -> f64 {
        self.gram[(left + 1, right + 1)]
    }

    /// The product of each forecaster's errors with those of a mix.
    fn products(&self, weights: &[f64]) -> Vec<f64> {
        let with = |own| (0..).zip(weights).map(|(other, weight)| weight * self.product(own, other)).sum();
        (0..weights.len()).map(with).collect()
    }

    pub(super) fn fit(&self, work: &mut Work) -> Fit {
        let totals: Vec<f64> = (0..self.gram.size() - 1).map(|own| self.product(own, own)).collect();
        let best = argmin(totals.iter().copied());
        let alone = (0..totals.len()).map(|own| f64::from(own == best)).collect();
        if totals[best] < NEGLIGIBLE {
            return Fit { weights: alone, lower: 0.0, loss: Some(totals[best]) };
        }
        let norms: Vec<f64> = totals.iter().map(|total| total.sqrt()).collect();
        let mut nearest = Nearest::new(totals.len(), |left, right| self.product(left, right), totals[best]);
        let weights = nearest.solve(&vec![0.0; totals.len()], work);
        let (lower, allowances) = self.lower_bound(&weights, &norms);
        // The allowance of a forecaster with huge errors can spoil the bound. A direction that leans its way mends that.
        let margins: Vec<f64> = allowances.iter().map(|allowance| 2.0 * allowance).collect();
        let lower = lower.max(self.lower_bound(&nearest.solve(&margins, work), &norms).0);
        match dot(&self.products(&weights), &weights) {
            loss if loss <= totals[best] => Fit { weights, lower, loss: Some(loss.max(lower)) },
            _ => Fit { weights: alone, lower, loss: Some(totals[best].max(lower)) },
        }
    }

    /// Every mix's errors reach at least as far along those of `weights` as some forecaster's do. Returns that bound,
    /// and what each forecaster's product was lowered by for rounding.
    fn lower_bound(&self, weights: &[f64], norms: &[f64]) -> (f64, Vec<f64>) {
        let products = self.products(weights);
        let error = rounding(self.rounds as f64 + 2.0 * weights.len() as f64 + 8.0);
        let magnitude = dot(norms, weights);
        let length = (dot(&products, weights) + error * magnitude * magnitude).sqrt();
        let allowance = |(norm, roundings): (&f64, &f64)| {
            error * norm * magnitude + (1.0 + error) * (roundings + UNDERFLOW).sqrt() * length
        };
        let allowances: Vec<f64> = zip(norms, &self.squared_roundings[1..]).map(allowance).collect();
        let reaches = zip(&products, &allowances).map(|(product, allowance)| product - allowance);
        let distance = reaches.min_by(f64::total_cmp).unwrap_or_default() / length;
        let is_useful = distance > 0.0 && length.is_finite();
        (
            if is_useful { (distance * distance * (1.0 - rounding(8.0)) - UNDERFLOW).max(0.0) } else { 0.0 },
            allowances,
        )
    }

    pub(super) fn fits(&self, rounds: u64, forecasters: usize) -> bool {
        self.rounds == rounds
            && [self.gram.size(), self.squared_roundings.len()] == [forecasters + 1; 2]
            && self.squared_roundings.iter().all(|&sum| sum >= 0.0)
            && self.gram.diagonal().all(|square| square >= 0.0)
    }
}
