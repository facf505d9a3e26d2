//! A convex quadratic of a mix, and its least value on a capped simplex.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::linalg::kernels::{self, add_scaled, dispatch};
use crate::linalg::{Triangle, Work};
use crate::numerics::vector::{check_length, dot, largest_magnitude};

/// Trades between two coordinates find which are free, but settle them slowly. So this many are followed by a step
/// in all the free ones.
const TRADES_FOR_A_FACE: usize = 8;

/// `<slope, u> + u' hessian u / 2`, for `0 <= u <= caps` and `sum u = 1`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Quadratic {
    pub(crate) slope: Vec<f64>,
    pub(super) hessian: Triangle,
}

impl Quadratic {
    pub(crate) fn zero(dimension: usize) -> Self {
        Self { slope: vec![0.0; dimension], hessian: Triangle::zeros(dimension) }
    }

    /// Refuses a stored quadratic of another dimension.
    pub(crate) fn validate(&self, dimension: usize) -> Result<(), Error> {
        check_length("a quadratic's slope", self.slope.len(), dimension)?;
        check_length("a quadratic's Hessian", self.hessian.size(), dimension)
    }

    /// Adds `linear <direction, u> + curvature <direction, u>^2 / 2`.
    pub(crate) fn add(&mut self, direction: &[f64], linear: f64, curvature: f64) {
        add_scaled(&mut self.slope, linear, direction);
        dispatch(
            #[inline(always)]
            || self.hessian.add_outer(curvature, direction),
        );
    }

    /// The quadratic whose coordinates are copies of the `sources`. One without a source has only the `ridge`.
    #[must_use]
    pub(crate) fn rearranged(&self, sources: &[Option<usize>], ridge: f64) -> Self {
        let entry = |row: usize, column: usize| match sources[row].zip(sources[column]) {
            Some(source) => self.hessian[source],
            None => ridge * f64::from(row == column),
        };
        let slope = sources.iter().map(|source| source.map_or(0.0, |source| self.slope[source])).collect();
        Self { slope, hessian: Triangle::from_fn(sources.len(), entry) }
    }

    /// Adds `factor` times another.
    pub(crate) fn add_scaled(&mut self, factor: f64, other: &Self) {
        add_scaled(&mut self.slope, factor, &other.slope);
        (0..other.slope.len())
            .for_each(|row| add_scaled(self.hessian.row_mut(row), factor, other.hessian.row(row)));
    }

    fn product(&self, point: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; point.len()];
        dispatch(
            #[inline(always)]
            || {
                for (index, &entry) in point.iter().enumerate() {
                    let row = self.hessian.row(index);
                    product[index] = kernels::dot(row, &point[..=index]);
                    add_scaled(&mut product[..index], entry, row);
                }
            },
        );
        product
    }

    /// The value at `point`.
    pub(crate) fn at(&self, point: &[f64]) -> f64 {
        dot(&self.slope, point) + dot(&self.product(point), point) / 2.0
    }

    /// The Hessian's product with `point`, and for each entry a bound on the magnitudes of all its terms, from
    /// the first [`add`](Self::add) on. No curvature that was added may be negative, nor an entry of `point`.
    pub(crate) fn bounded_product(&self, point: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let roots: Vec<f64> = self.hessian.diagonal().map(f64::sqrt).collect();
        let length = dot(&roots, point);
        (self.product(point), roots.iter().map(|root| root * length).collect())
    }

    /// Moves a feasible `point` to the minimiser, or as far towards it as the `work` allows.
    pub(crate) fn minimise(&self, caps: &[f64], point: &mut [f64], work: &mut Work) {
        let size = point.len();
        let mut gradient = self.product(point);
        add_scaled(&mut gradient, 1.0, &self.slope);
        let tolerance = 1e-11 * largest_magnitude(&self.slope).max(largest_magnitude(&gradient));
        let mut search = Search {
            quadratic: self,
            diagonal: self.hessian.diagonal().collect(),
            caps,
            point,
            gradient,
            tolerance,
        };
        work.spend((size * size) as f64);
        for trades in 1..2000 * size {
            if !(search.trade() && work.spend(10.0 * size as f64)) {
                break;
            } else if trades % TRADES_FOR_A_FACE == 0 {
                search.settle_face(work);
            }
        }
    }
}

struct Search<'a> {
    quadratic: &'a Quadratic,
    diagonal: Vec<f64>,
    caps: &'a [f64],
    point: &'a mut [f64],
    gradient: Vec<f64>,
    tolerance: f64,
}

impl Search<'_> {
    /// Makes the best exact trade for the cheapest coordinate, and returns whether there was one.
    fn trade(&mut self) -> bool {
        let Self { quadratic: Quadratic { hessian, .. }, diagonal, caps, point, gradient, tolerance } = self;
        let (mut buy, mut cheapest) = (0, f64::INFINITY);
        for index in 0..point.len() {
            if gradient[index] < cheapest && point[index] < caps[index] {
                (buy, cheapest) = (index, gradient[index]);
            }
        }
        let (mut sell, mut amount, mut best_gain) = (buy, 0.0, 0.0);
        for index in 0..point.len() {
            let edge = gradient[index] - cheapest;
            if point[index] > 0.0 && edge > *tolerance {
                let ideal =
                    edge / (diagonal[buy] + diagonal[index] - 2.0 * hessian[(buy, index)]).max(1e-150);
                if edge * ideal > best_gain {
                    (sell, amount, best_gain) = (index, ideal, edge * ideal);
                }
            }
        }
        if sell == buy {
            return false;
        }
        let room = caps[buy] - point[buy];
        let amount = amount.min(point[sell]).min(room);
        point[buy] = if amount == room { caps[buy] } else { point[buy] + amount };
        point[sell] -= amount;
        for (index, entry) in gradient.iter_mut().enumerate() {
            *entry += amount * (hessian[(buy, index)] - hessian[(sell, index)]);
        }
        true
    }

    /// Conjugate gradients in the coordinates that are off their bounds. It starts anew when one reaches a bound.
    fn settle_face(&mut self, work: &mut Work) {
        let size = self.point.len();
        let mut free: Vec<usize> = (0..size)
            .filter(|&index| 0.0 < self.point[index] && self.point[index] < self.caps[index])
            .collect();
        let (mut direction, mut last_square) = (vec![0.0; size], f64::INFINITY);
        for _ in 0..free.len() {
            let mean =
                |values: &[f64]| free.iter().map(|&index| values[index]).sum::<f64>() / free.len() as f64;
            let level = mean(&self.gradient);
            let square: f64 = free.iter().map(|&index| (self.gradient[index] - level).powi(2)).sum();
            if free.len() < 3
                || square <= (self.tolerance / 2.0).powi(2)
                || !work.spend((size * size) as f64 / 2.0)
            {
                return;
            }
            free.iter().for_each(|&index| {
                direction[index] = direction[index] * (square / last_square) + level - self.gradient[index]
            });
            // Again, since a long step would magnify what rounding has left of the direction's sum.
            let drift = mean(&direction);
            free.iter().for_each(|&index| direction[index] -= drift);
            let bent = self.quadratic.product(&direction);
            let bound = |index: usize| if direction[index] > 0.0 { self.caps[index] } else { 0.0 };
            let rooms = free
                .iter()
                .map(|&index| (((bound(index) - self.point[index]) / direction[index]).abs(), index));
            let Some((room, first)) =
                rooms.min_by(|a, b| a.0.total_cmp(&b.0)).filter(|(room, _)| room.is_finite())
            else {
                return;
            };
            let length = (square / dot(&direction, &bent).max(1e-300)).min(room);
            for (entry, (change, &cap)) in zip(&mut *self.point, zip(&direction, self.caps)) {
                *entry = (*entry + length * change).min(cap).max(0.0);
            }
            add_scaled(&mut self.gradient, length, &bent);
            last_square = square;
            if length == room {
                self.point[first] = bound(first);
                free.retain(|&index| index != first);
                direction.fill(0.0);
            }
        }
    }
}
