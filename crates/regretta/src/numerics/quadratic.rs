//! Isotropic quadratics, and lower bounds on them over a set that hold in floating point.

use super::rounding::{UNDERFLOW, rounding};
use super::vector::{add_scaled, advance, difference, distance, dot, norm, squared_distance};
use crate::sets::Set;

/// `constant + <slope, u - anchor> + (curvature / 2) |u - anchor|^2`.
#[derive(Clone, Debug)]
pub struct Quadratic {
    /// The point about which it is written.
    pub anchor: Vec<f64>,
    /// The value at the anchor.
    pub constant: f64,
    /// The gradient at the anchor.
    pub slope: Vec<f64>,
    /// The second derivative in every direction, of either sign.
    pub curvature: f64,
}

impl Quadratic {
    /// The value at `point`.
    pub fn at(&self, point: &[f64]) -> f64 {
        let linear = self.constant + advance(&self.slope, &self.anchor, point);
        if self.curvature == 0.0 {
            return linear;
        }
        linear + self.curvature / 2.0 * squared_distance(point, &self.anchor)
    }

    /// `target += factor * gradient`, for the gradient at `point`.
    pub(super) fn add_gradient(&self, point: &[f64], factor: f64, target: &mut [f64]) {
        let offsets = point.iter().zip(&self.anchor).map(|(entry, anchor)| entry - anchor);
        for ((entry, slope), offset) in target.iter_mut().zip(&self.slope).zip(offsets) {
            *entry += factor * (slope + self.curvature * offset);
        }
    }

    /// The same function, written about another point.
    #[must_use]
    pub(crate) fn about(&self, anchor: &[f64]) -> Self {
        let mut slope = vec![0.0; anchor.len()];
        self.add_gradient(anchor, 1.0, &mut slope);
        Self { anchor: anchor.to_vec(), constant: self.at(anchor), slope, curvature: self.curvature }
    }

    /// The sum of the magnitudes in its tangent at `point`, read up to `reach` away from there.
    pub(super) fn magnitude(&self, point: &[f64], reach: f64) -> f64 {
        let offset = distance(point, &self.anchor);
        self.constant.abs() + (norm(&self.slope) + self.curvature.abs() * offset) * (offset + reach)
    }

    /// A convex function that is nowhere above this one on the set: a concave part gives way to its
    /// chord over the enclosing ball.
    pub(crate) fn convex_on(mut self, set: &dyn Set) -> Self {
        if self.curvature < 0.0 {
            let ball = set.enclosing_ball();
            let radius = ball.radius() + rounding(1.0) * norm(ball.centre());
            let outward = difference(ball.centre(), &self.anchor);
            let reach = radius + norm(&outward);
            let magnitude = self.magnitude(ball.centre(), radius) - self.curvature * reach * reach;
            self.constant += self.curvature / 2.0 * (radius * radius - dot(&outward, &outward));
            self.constant -= rounding(outward.len() as f64 + 8.0) * magnitude;
            add_scaled(&mut self.slope, self.curvature, &outward);
            self.curvature = 0.0;
        }
        self
    }

    /// A lower bound on the minimum of a convex quadratic over the set, and the minimiser.
    pub fn minimise(&self, set: &dyn Set) -> (f64, Vec<f64>) {
        let diameter = set.diameter();
        let mut point = self.anchor.clone();
        if self.is_flat_on(set, diameter) {
            let gap = set.minimise_linear(&self.slope, &mut point);
            let lower = self.constant + advance(&self.slope, &self.anchor, &point) - gap;
            return (lower - self.allowance(&point, &self.slope, diameter, gap), point);
        }
        add_scaled(&mut point, -1.0 / self.curvature, &self.slope);
        set.project(&mut point);
        // The tangent at the point bounds the minimum, even if the projection was inexact.
        let mut scratch = vec![0.0; 2 * point.len()];
        let (gradient, vertex) = scratch.split_at_mut(point.len());
        self.add_gradient(&point, 1.0, gradient);
        let gap = set.minimise_linear(gradient, vertex);
        let lower = self.at(&point) + advance(gradient, &point, vertex) - gap;
        (lower - self.allowance(&point, gradient, diameter, gap), point)
    }

    /// Whether the curvature is better left out: a projection from 1e12 diameters away has lost its digits.
    fn is_flat_on(&self, set: &dyn Set, diameter: f64) -> bool {
        let is_flat_over = |reach: f64| self.curvature * 1e12 * reach <= norm(&self.slope);
        let far_side = || diameter + distance(set.enclosing_ball().centre(), &self.anchor);
        self.curvature == 0.0 || (is_flat_over(diameter) && is_flat_over(far_side()))
    }

    /// The rounding in the least value, over the set, of the tangent with this `gradient` at `point`.
    fn allowance(&self, point: &[f64], gradient: &[f64], diameter: f64, gap: f64) -> f64 {
        // A set far from the origin cannot name its points more exactly than this.
        let misplacement = rounding(2.0) * (norm(point) + diameter);
        let magnitude = self.magnitude(point, diameter + misplacement) + gap;
        rounding(point.len() as f64 + 8.0) * magnitude + norm(gradient) * misplacement + UNDERFLOW
    }
}
