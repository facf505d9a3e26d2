//! Quadratics that were summed in floating point, with a bound on what rounding did to them.

use serde::{Deserialize, Serialize};

use super::wide;
use crate::Error;
use crate::linalg::kernels::{self, dispatch};
use crate::numerics::rounding::{Sum, UNDERFLOW, rounding};
use crate::numerics::saddle::Quadratic;
use crate::numerics::vector;
use crate::sets::Set;

/// A quadratic that at distance `r` from its anchor is within
/// `error + slope_error r + curvature_error r^2 / 2` of the true one.
///
/// Each error has room for the few operations that combine estimates.
#[derive(Clone, Debug)]
pub(super) struct Estimate {
    pub(super) quadratic: Quadratic,
    pub(super) error: f64,
    pub(super) slope_error: f64,
    pub(super) curvature_error: f64,
}

impl Estimate {
    /// `self + factor * other`, for two estimates with one anchor.
    pub(super) fn plus(mut self, factor: f64, other: &Self) -> Self {
        self.quadratic.constant += factor * other.quadratic.constant;
        vector::add_scaled(&mut self.quadratic.slope, factor, &other.quadratic.slope);
        self.quadratic.curvature += factor * other.quadratic.curvature;
        self.error += factor.abs() * other.error;
        self.slope_error += factor.abs() * other.slope_error;
        self.curvature_error += factor.abs() * other.curvature_error;
        self
    }

    /// The same function about another anchor, with room for one more addition to each coefficient.
    fn about(&self, anchor: &[f64]) -> Self {
        let Quadratic { constant, slope, curvature, .. } = &self.quadratic;
        let shift = vector::distance(anchor, &self.quadratic.anchor) * (1.0 + precision(anchor.len()));
        let share = precision(anchor.len());
        let curvature_error = self.curvature_error + share * curvature.abs();
        let slope_error = self.slope_error + share * vector::norm(slope);
        Self {
            quadratic: self.quadratic.about(anchor),
            error: self.error
                + share * constant.abs()
                + shift * (slope_error + curvature_error * shift / 2.0),
            slope_error: slope_error + curvature_error * shift,
            curvature_error,
        }
    }

    /// A quadratic that is nowhere above the true one within `reach` of the anchor.
    pub(super) fn lowered(mut self, reach: f64) -> Quadratic {
        self.quadratic.constant -= self.error + self.slope_error * reach;
        self.quadratic.curvature -= self.curvature_error;
        self.quadratic
    }
}

/// The share of a term's magnitude that rounding can change, from reading it to combining estimates.
fn precision(dimension: usize) -> f64 {
    rounding(dimension as f64 + 10.0)
}

/// How far a point of the set can be from `anchor`.
pub(super) fn reach(set: &dyn Set, anchor: &[f64]) -> f64 {
    let ball = set.enclosing_ball();
    vector::distance(anchor, ball.centre()) + ball.radius() + rounding(1.0) * vector::norm(ball.centre())
}

/// Where a round's decision lies, seen from the anchor of the sums.
pub(super) struct Place {
    offset: Vec<f64>,
    distance: f64,
    /// How far the true decision may be from the one recorded.
    displacement: f64,
}

impl Place {
    pub(super) fn new(anchor: &[f64], decision: &[f64], displacement: f64) -> Self {
        let mut offset = decision.to_vec();
        dispatch(
            #[inline(always)]
            || kernels::add_scaled(&mut offset, -1.0, anchor),
        );
        Self { distance: wide::norm(&offset), offset, displacement }
    }
}

/// A compensated sum of quadratics, whose error grows only in proportion to their magnitudes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct QuadraticSum {
    terms: u64,
    constant: Sum,
    slope: Vec<Sum>,
    curvature: Sum,
    error: f64,
    slope_error: f64,
    curvature_error: f64,
}

impl QuadraticSum {
    pub(super) fn new(dimension: usize) -> Self {
        let zero = Sum::default();
        Self {
            terms: 0,
            constant: zero,
            slope: vec![zero; dimension],
            curvature: zero,
            error: 0.0,
            slope_error: 0.0,
            curvature_error: 0.0,
        }
    }

    /// Adds the rounds of an estimate, to a sum about `anchor`.
    pub(super) fn add(&mut self, anchor: &[f64], estimate: &Estimate) {
        let Estimate { quadratic, error, slope_error, curvature_error } = estimate.about(anchor);
        self.terms += 1;
        self.constant.add(quadratic.constant);
        self.add_slope(1.0, &quadratic.slope);
        self.curvature.add(quadratic.curvature);
        self.error += error;
        self.slope_error += slope_error;
        self.curvature_error += curvature_error;
    }

    fn add_slope(&mut self, factor: f64, entries: &[f64]) {
        dispatch(
            #[inline(always)]
            || {
                for (sum, entry) in self.slope.iter_mut().zip(entries) {
                    sum.add(factor * entry);
                }
            },
        );
    }

    pub(super) fn validate(&self, dimension: usize) -> Result<(), Error> {
        vector::check_length("a sum of gradients", self.slope.len(), dimension)
    }

    fn precision(&self) -> f64 {
        precision(self.slope.len())
    }

    /// Adds `value + <gradient, u - x>`, for the decision `x` at `place`.
    pub(super) fn add_tangent(&mut self, place: &Place, value: f64, gradient: &[f64]) {
        let steepness = wide::norm(gradient);
        self.terms += 1;
        self.constant.add(value - wide::dot(gradient, &place.offset));
        self.add_slope(1.0, gradient);
        self.error += self.precision() * (value.abs() + steepness * place.distance);
        self.error += steepness * place.displacement;
        self.slope_error += self.precision() * steepness;
    }

    /// Adds `weight |u - x|^2`.
    pub(super) fn add_square(&mut self, place: &Place, weight: f64) {
        let Place { offset, distance, displacement } = place;
        self.terms += 1;
        self.constant.add(weight * (distance * distance));
        self.add_slope(-2.0 * weight, offset);
        self.curvature.add(2.0 * weight);
        let shift = self.precision() * distance + displacement;
        self.error += weight.abs() * shift * (2.0 * distance + shift);
        self.slope_error += 2.0 * weight.abs() * shift;
        self.curvature_error += 2.0 * weight.abs() * self.precision();
    }

    /// The sum of the slopes.
    pub(super) fn slope(&self) -> impl Iterator<Item = f64> {
        self.slope.iter().map(|sum| sum.value())
    }

    /// The sum, which was kept about `anchor`.
    pub(super) fn estimate(&self, anchor: &[f64]) -> Estimate {
        // The second-order error of compensation, and the rounding of the sums of errors.
        let terms = self.terms as f64 + 4.0;
        let growth = 1.0 + rounding(terms * terms);
        Estimate {
            quadratic: Quadratic {
                anchor: anchor.to_vec(),
                constant: self.constant.value(),
                slope: self.slope().collect(),
                curvature: self.curvature.value(),
            },
            error: growth * self.error + UNDERFLOW,
            slope_error: growth * self.slope_error + UNDERFLOW,
            curvature_error: growth * self.curvature_error,
        }
    }
}
