use serde::{Deserialize, Serialize};

use super::vector::{add_scaled, check_length, dot, largest_magnitude};
use crate::Error;

/// The convex quadratic `<slope, u> + u' hessian u / 2`, for `0 <= u <= caps` and `sum u = 1`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct SimplexQp {
    slope: Vec<f64>,
    hessian: Vec<f64>,
}

impl SimplexQp {
    /// The quadratic `ridge |u|^2 / 2`.
    pub(crate) fn new(dimension: usize, ridge: f64) -> Self {
        let mut hessian = vec![0.0; dimension * dimension];
        hessian.iter_mut().step_by(dimension + 1).for_each(|entry| *entry = ridge);
        Self { slope: vec![0.0; dimension], hessian }
    }

    /// Refuses a deserialised quadratic of another dimension.
    pub(crate) fn validate(&self, dimension: usize) -> Result<(), Error> {
        check_length("a quadratic's slope", self.slope.len(), dimension)?;
        check_length("a quadratic's Hessian", self.hessian.len(), dimension.saturating_mul(dimension))
    }

    fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.hessian.chunks_exact(self.slope.len())
    }

    /// Adds `linear <direction, u> + curvature <direction, u>^2 / 2`.
    pub(crate) fn add(&mut self, direction: &[f64], linear: f64, curvature: f64) {
        add_scaled(&mut self.slope, linear, direction);
        for (row, &entry) in self.hessian.chunks_exact_mut(direction.len()).zip(direction) {
            add_scaled(row, curvature * entry, direction);
        }
    }

    /// The quadratic whose coordinates are copies of the `sources`. One without a source has only the `ridge`.
    #[must_use]
    pub(crate) fn rearranged(&self, sources: &[Option<usize>], ridge: f64) -> Self {
        let mut result = Self::new(sources.len(), ridge);
        let copied = || sources.iter().enumerate().filter_map(|(index, source)| Some((index, (*source)?)));
        for (row, from_row) in copied() {
            result.slope[row] = self.slope[from_row];
            for (column, from_column) in copied() {
                result.hessian[row * sources.len() + column] =
                    self.hessian[from_row * self.slope.len() + from_column];
            }
        }
        result
    }

    /// `self + factor * other`.
    #[must_use]
    pub(crate) fn plus(&self, factor: f64, other: &Self) -> Self {
        let mut sum = self.clone();
        add_scaled(&mut sum.slope, factor, &other.slope);
        add_scaled(&mut sum.hessian, factor, &other.hessian);
        sum
    }

    /// The value at `point`.
    pub(crate) fn at(&self, point: &[f64]) -> f64 {
        (dot(&self.slope, point) + dot(&self.gradient(point), point)) / 2.0
    }

    /// The gradient at `point`.
    pub(crate) fn gradient(&self, point: &[f64]) -> Vec<f64> {
        let mut gradient = self.slope.clone();
        for (row, &entry) in self.rows().zip(point).filter(|(_, entry)| **entry != 0.0) {
            add_scaled(&mut gradient, entry, row);
        }
        gradient
    }

    /// Moves a feasible `point` to the minimiser by exact trades between two coordinates at a time.
    pub(crate) fn minimise(&self, caps: &[f64], point: &mut [f64]) {
        let size = point.len();
        let mut gradient = self.gradient(point);
        let tolerance = 1e-11 * largest_magnitude(&self.slope).max(largest_magnitude(&gradient));
        let diagonal: Vec<f64> = self.hessian.iter().step_by(size + 1).copied().collect();
        for _ in 0..2000 * size {
            let (mut buy, mut cheapest) = (0, f64::INFINITY);
            for index in 0..size {
                if gradient[index] < cheapest && point[index] < caps[index] {
                    (buy, cheapest) = (index, gradient[index]);
                }
            }
            let bought = &self.hessian[buy * size..][..size];
            let (mut sell, mut amount, mut best_gain) = (buy, 0.0, 0.0);
            for index in 0..size {
                let edge = gradient[index] - cheapest;
                if point[index] > 0.0 && edge > tolerance {
                    let ideal = edge / (diagonal[buy] + diagonal[index] - 2.0 * bought[index]).max(1e-150);
                    if edge * ideal > best_gain {
                        (sell, amount, best_gain) = (index, ideal, edge * ideal);
                    }
                }
            }
            if sell == buy {
                break;
            }
            let room = caps[buy] - point[buy];
            let amount = amount.min(point[sell]).min(room);
            point[buy] = if amount == room { caps[buy] } else { point[buy] + amount };
            point[sell] -= amount;
            for ((entry, gained), lost) in gradient.iter_mut().zip(bought).zip(&self.hessian[sell * size..]) {
                *entry += amount * (gained - lost);
            }
        }
    }

    /// The gradient at 0.
    pub(crate) fn slope(&self) -> &[f64] {
        &self.slope
    }

    /// The Hessian's product with `point`, and for each entry a bound on the magnitudes of all its terms, from
    /// the first [`add`](Self::add) on. No curvature that was added may be negative, nor an entry of `point`.
    pub(crate) fn bend(&self, point: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let roots: Vec<f64> =
            self.hessian.iter().step_by(point.len() + 1).map(|entry| entry.sqrt()).collect();
        let length = dot(&roots, point);
        (self.rows().map(|row| dot(row, point)).collect(), roots.iter().map(|root| root * length).collect())
    }
}
