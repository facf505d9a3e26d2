//! Lower bounds from a dual point, true in floating point.
//!
//! Any slope `s` in the domain of a loss's conjugate `f*` gives the line `s * prediction - f*(s)`, which is nowhere
//! above the loss. A dual point is one such slope for each row. Nothing else about the loss is used here.

use crate::models::{Feature, Loss, Table};
use crate::numerics::Penalty;
use crate::numerics::vector::norm;
use libm::{log, log1p};
use serde::{Deserialize, Serialize};

use super::rounding::{UNDERFLOW, sum_error};

/// The convex conjugate of a loss in its prediction.
pub(super) trait Conjugate {
    /// The least and the greatest slope at which it is finite.
    fn domain(&self, target: f64) -> (f64, f64);
    /// Two terms whose sum is minus its value. Each is right to a few roundings.
    fn intercept(&self, slope: f64, target: f64) -> [f64; 2];
}

impl Conjugate for Loss {
    fn domain(&self, target: f64) -> (f64, f64) {
        match self {
            Self::Logistic => (-target, 1.0 - target),
            _ => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }

    fn intercept(&self, slope: f64, target: f64) -> [f64; 2] {
        let wrong = slope.abs();
        match self {
            Self::Logistic if wrong == 0.0 || wrong == 1.0 => [0.0; 2],
            Self::Logistic => [-wrong * log(wrong), (wrong - 1.0) * log1p(-wrong)],
            _ => [-slope * target, -slope * slope / 4.0],
        }
    }
}

/// The sum of the lines, as a function of the weights. It bounds the loss under a ridge or a radius.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tangents {
    constant: f64,
    intercept: f64,
    slopes: Table<f64>,
    /// The sum of the magnitudes of all that went into `constant`.
    #[serde(default)]
    constant_size: f64,
    /// The same for `intercept` and `slopes` together.
    #[serde(default)]
    slope_size: f64,
}

impl Tangents {
    /// Adds the line of a row, with its slope moved into the domain.
    #[inline]
    pub(super) fn add(
        &mut self,
        loss: &impl Conjugate,
        features: impl Iterator<Item = Feature>,
        target: f64,
        weight: f64,
        slope: f64,
    ) {
        let (least, greatest) = loss.domain(target);
        let slope = slope.clamp(least, greatest);
        let [first, second] = loss.intercept(slope, target);
        self.constant += weight * (first + second);
        self.constant_size += weight * (first.abs() + second.abs());
        let pull = weight * slope;
        self.intercept += pull;
        let mut row_size = 1.0;
        for (index, value) in features {
            *self.slopes.entry(index) += pull * value;
            row_size += value.abs();
        }
        self.slope_size += pull.abs() * row_size;
    }

    /// A lower bound on the penalised loss of every model, after this many rows.
    pub(super) fn lower_bound(&self, rows: u64, penalty: Penalty) -> f64 {
        let slopes: Vec<f64> = self.slopes.iter().map(|(_, slope)| slope).chain([self.intercept]).collect();
        let length = norm(&slopes) * (1.0 + sum_error(slopes.len() as u64))
            + sum_error(rows) * self.slope_size
            + UNDERFLOW;
        // The least of `<slopes, weights>` plus the penalty lies this far from 0.
        let distance = (length / (2.0 * penalty.ridge)).min(penalty.radius.unwrap_or(f64::INFINITY));
        let fall = distance * (length - penalty.ridge * distance) * (1.0 + sum_error(0));
        (self.constant - sum_error(rows) * self.constant_size - fall - UNDERFLOW).max(0.0)
    }
}
