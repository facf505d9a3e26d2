//! The point of a convex hull that is nearest to 0, from the products of its corners. No bound relies on its accuracy.
//!
//! Following Lawson and Hanson, it minimises `|sum p_i corner_i|^2 + lift (1 - sum p_i)^2` over `p >= 0` with an
//! active set. The minimiser, scaled to sum to 1, has the weights of the nearest point.

use std::iter::zip;

use crate::linalg::{Cholesky, Work};
use crate::numerics::rounding::rounding;
use crate::numerics::vector::argmin;

pub(super) struct Nearest<F> {
    corners: usize,
    product: F,
    lift: f64,
    /// The corners in use, their weights, and the factor of their lifted products.
    active: Vec<usize>,
    weights: Vec<f64>,
    factor: Cholesky,
}

impl<F: Fn(usize, usize) -> f64> Nearest<F> {
    /// `lift` is any positive number of about the size of the least squared length.
    pub(super) fn new(corners: usize, product: F, lift: f64) -> Self {
        Self { corners, product, lift, active: Vec::new(), weights: Vec::new(), factor: Cholesky::default() }
    }

    fn lifted(&self, left: usize, right: usize) -> f64 {
        (self.product)(left, right) + self.lift
    }

    fn enter(&mut self, corner: usize) {
        let row = self
            .factor
            .forward(&self.active.iter().map(|&other| self.lifted(corner, other)).collect::<Vec<_>>());
        let square = self.lifted(corner, corner);
        // A corner that depends on the others gets a long step, which drives one of them out.
        self.factor.push(&row, (square - Cholesky::explained(&row)).max(rounding(4.0) * square));
        self.active.push(corner);
        self.weights.push(0.0);
    }

    /// Moves to the best weights for the active corners, and lets go of each whose weight reaches 0 on the way.
    fn settle(&mut self, margins: &[f64]) {
        loop {
            let aim = self
                .factor
                .solve(&self.active.iter().map(|&own| self.lift + margins[own]).collect::<Vec<_>>());
            let steps = || {
                zip(&self.weights, &aim).map(|(now, &aim)| if aim < 0.0 { now / (now - aim) } else { 2.0 })
            };
            let first = argmin(steps());
            let Some(step) = steps().nth(first).filter(|&step| step <= 1.0) else {
                return self.weights = aim;
            };
            zip(&mut self.weights, aim).for_each(|(now, aim)| *now = (*now + step * (aim - *now)).max(0.0));
            self.active.remove(first);
            self.weights.remove(first);
            self.factor.remove(first);
        }
    }

    /// The corner that would help most, unless that is lost in rounding.
    fn most_helpful(&self, margins: &[f64]) -> Option<usize> {
        let pull = |own| {
            zip(&self.active, &self.weights)
                .map(|(&other, weight)| weight * self.lifted(own, other))
                .sum::<f64>()
        };
        let mut slopes: Vec<f64> = (0..self.corners)
            .map(|own| (pull(own) - self.lift - margins[own]) / self.lifted(own, own).sqrt())
            .collect();
        self.active.iter().for_each(|&own| slopes[own] = 0.0);
        let corner = argmin(slopes.iter().copied());
        (slopes[corner] < -rounding(16.0) * self.lift.sqrt()).then_some(corner)
    }

    /// The weights, starting from the last ones. With `margins`, each corner's product with the point exceeds the
    /// point's own square by about that much.
    pub(super) fn solve(&mut self, margins: &[f64], work: &mut Work) -> Vec<f64> {
        self.settle(margins);
        // It seldom takes twice as many steps as there are corners in use.
        for _ in 0..4 * self.corners + 20 {
            let Some(corner) = self.most_helpful(margins) else { break };
            self.enter(corner);
            self.settle(margins);
            if !self.active.contains(&corner) || !work.spend((2 * self.corners * self.active.len()) as f64) {
                break;
            }
        }
        let total: f64 = self.weights.iter().sum();
        let mut weights = vec![0.0; self.corners];
        zip(&self.active, &self.weights).for_each(|(&own, weight)| weights[own] = weight / total);
        weights
    }
}
