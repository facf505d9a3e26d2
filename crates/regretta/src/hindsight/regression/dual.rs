//! Lower bounds from a dual point, true in floating point.
//!
//! Any slope `s` in the domain of a loss's conjugate `f*` gives the line `s * prediction - f*(s)`, which is nowhere
//! above the loss. A dual point is one such slope for each row. Nothing else about the loss is used here.

use crate::models::{Example, Family, Loss, Standard};
use crate::numerics::Penalty;
use crate::numerics::rounding::sum_error;
use crate::numerics::vector::norm;
use serde::{Deserialize, Serialize};

use super::UNDERFLOW;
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
    #[inline]
    pub(super) fn tangent(surrogate: Surrogate, example: Example<'_>, prediction: f64) -> Self {
        let standard = surrogate.loss.standard(example.target);
        let Standard { target, offset, offset_error, .. } = standard;
        let slope = surrogate.at(prediction + offset, target).slope;
        Self { target, weight: standard.weigh(example.weight), offset, offset_error, slope }
    }

    /// Terms whose sum is the height, at a prediction of 0, of the line with this slope.
    #[inline]
    pub(super) fn intercept(&self, loss: Loss, slope: f64) -> [f64; 3] {
        let [first, second] = loss.intercept(slope, self.target);
        [first, second, slope * self.offset]
    }
}

/// The sum of the lines, but for its slopes in the weights. It bounds the loss under a ridge or a radius.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tangents {
    rows: u64,
    constant: f64,
    /// The sum of the magnitudes of all that went into `constant`.
    constant_size: f64,
    /// The same for the slopes together.
    slope_size: f64,
}

impl Tangents {
    /// Adds the line of a row whose entries' magnitudes sum to `size`, with its slope moved into the domain. The caller
    /// must add the row, times the result, to the slopes.
    #[inline]
    pub(super) fn add(&mut self, loss: Loss, line: Line, size: f64) -> f64 {
        let (least, greatest) = loss.slopes(line.target);
        let slope = line.slope.clamp(least, greatest);
        let [first, second, third] = line.intercept(loss, slope);
        let error = slope.abs() * line.offset_error;
        self.rows += 1;
        self.constant += line.weight * (first + second + third - error);
        self.constant_size += line.weight * (first.abs() + second.abs() + third.abs() + error);
        self.slope_size += (line.weight * slope).abs() * size;
        line.weight * slope
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.constant += other.constant;
        self.constant_size += other.constant_size;
        self.slope_size += other.slope_size;
    }

    /// A lower bound on the penalised loss of every model.
    pub(super) fn lower_bound(&self, slopes: &[f64], penalty: Penalty) -> f64 {
        let length = norm(slopes) * (1.0 + sum_error(slopes.len() as u64))
            + sum_error(self.rows) * self.slope_size
            + UNDERFLOW;
        // The least of `<slopes, weights>` plus the penalty lies this far from 0.
        let distance = (length / (2.0 * penalty.ridge)).min(penalty.radius.unwrap_or(f64::INFINITY));
        let fall = distance * (length - penalty.ridge * distance) * (1.0 + sum_error(0));
        (self.constant - sum_error(self.rows) * self.constant_size - fall - UNDERFLOW).max(0.0)
    }
}
