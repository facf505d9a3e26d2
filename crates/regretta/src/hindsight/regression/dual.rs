//! Lower bounds from a dual point, true in floating point.
//!
//! Any slope `s` in the domain of a loss's conjugate `f*` gives the line `s * prediction - f*(s)`, which is nowhere
//! above the loss. A dual point is one such slope for each row. Nothing else about the loss is used here.

use crate::models::{Example, Family, Feature, Loss, Standard, Table};
use crate::numerics::Penalty;
use crate::numerics::vector::norm;
use serde::{Deserialize, Serialize};

use super::rounding::{UNDERFLOW, sum_error};
use super::surrogate::Surrogate;

/// A row's loss `weight * loss(prediction + offset, target)`, and a slope at which to bound it from below.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub(super) target: f64,
    pub(super) weight: f64,
    pub(super) offset: f64,
    /// A bound on the rounding of `offset`.
    pub(super) offset_error: f64,
    pub(super) slope: f64,
}

impl Line {
    /// The tangent of a row's loss, or of a stand-in for it, at a prediction.
    pub(super) fn tangent(surrogate: Surrogate, example: Example<'_>, prediction: f64) -> Self {
        let standard = surrogate.loss.standard(example.target);
        let Standard { target, offset, offset_error, .. } = standard;
        let slope = surrogate.derivatives(prediction + offset, target).0;
        Self { target, weight: standard.weigh(example.weight), offset, offset_error, slope }
    }

    /// Terms whose sum is the height, at a prediction of 0, of the line with this slope.
    pub(super) fn intercept(&self, loss: Loss, slope: f64) -> [f64; 3] {
        let [first, second] = loss.intercept(slope, self.target);
        [first, second, slope * self.offset]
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
    pub(super) fn add(&mut self, loss: Loss, features: impl Iterator<Item = Feature>, line: Line) {
        let Line { weight, offset_error, .. } = line;
        let (least, greatest) = loss.slopes(line.target);
        let slope = line.slope.clamp(least, greatest);
        let [first, second, third] = line.intercept(loss, slope);
        let doubt = slope.abs() * offset_error;
        self.constant += weight * (first + second + third - doubt);
        self.constant_size += weight * (first.abs() + second.abs() + third.abs() + doubt);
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
