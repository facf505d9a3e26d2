//! Quadratics that were summed in floating point, with a bound on what rounding did to them.

use serde::{Deserialize, Serialize};

use crate::Error;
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

    /// A quadratic that is nowhere above the true one within `reach` of the anchor.
    pub(super) fn lowered(mut self, reach: f64) -> Quadratic {
        self.quadratic.constant -= self.error + self.slope_error * reach;
        self.quadratic.curvature -= self.curvature_error;
        self.quadratic
    }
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
        let offset = vector::difference(decision, anchor);
        Self { distance: vector::norm(&offset), offset, displacement }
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

    /// A sum that goes on from an estimate.
    pub(super) fn starting_at(estimate: &Estimate) -> Self {
        Self {
            terms: 1,
            constant: Sum::new(estimate.quadratic.constant),
            slope: estimate.quadratic.slope.iter().copied().map(Sum::new).collect(),
            curvature: Sum::new(estimate.quadratic.curvature),
            error: estimate.error,
            slope_error: estimate.slope_error,
            curvature_error: estimate.curvature_error,
        }
    }

    pub(super) fn validate(&self, dimension: usize) -> Result<(), Error> {
        vector::check_length("a sum of gradients", self.slope.len(), dimension)
    }

    /// The share of a term's magnitude that rounding can change, from reading it to combining estimates.
    fn precision(&self) -> f64 {
        rounding(self.slope.len() as f64 + 10.0)
    }

    /// Adds `value + <gradient, u - x>`, for the decision `x` at `place`.
    pub(super) fn add_tangent(&mut self, place: &Place, value: f64, gradient: &[f64]) {
        let steepness = vector::norm(gradient);
        self.terms += 1;
        self.constant.add(value - vector::dot(gradient, &place.offset));
        self.slope.iter_mut().zip(gradient).for_each(|(sum, &entry)| sum.add(entry));
        self.error += self.precision() * (value.abs() + steepness * place.distance);
        self.error += steepness * place.displacement;
        self.slope_error += self.precision() * steepness;
    }

    /// Adds `weight |u - x|^2`.
    pub(super) fn add_square(&mut self, place: &Place, weight: f64) {
        let Place { offset, distance, displacement } = place;
        self.terms += 1;
        self.constant.add(weight * vector::dot(offset, offset));
        self.slope.iter_mut().zip(offset).for_each(|(sum, entry)| sum.add(-2.0 * weight * entry));
        self.curvature.add(2.0 * weight);
        let shift = self.precision() * distance + displacement;
        self.error += weight.abs() * shift * (2.0 * distance + shift);
        self.slope_error += 2.0 * weight.abs() * shift;
        self.curvature_error += 2.0 * weight.abs() * self.precision();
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
                slope: self.slope.iter().map(|sum| sum.value()).collect(),
                curvature: self.curvature.value(),
            },
            error: growth * self.error + UNDERFLOW,
            slope_error: growth * self.slope_error + UNDERFLOW,
            curvature_error: growth * self.curvature_error,
        }
    }
}
