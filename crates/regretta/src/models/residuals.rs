//! Recursive M-estimation: a loss with bounded slopes is learnt as least squares on working targets.
//!
//! A Newton step needs the loss's mean curvature, which for a kink is the density of the errors there. By Stein's
//! lemma that is about the slope's regression on the error, which needs no bandwidth.

use serde::{Deserialize, Serialize};

use super::losses::Family;

/// An error counts as at most this many times the usual one, so that outliers do not set the scale.
const LARGEST_ERROR: f64 = 4.0;
/// The least weight of a row in the running means: enough rows for a steady figure even at the 99th percentile.
const LEAST_RATE: f64 = 0.004;
/// Steps are this much longer than Newton's. Too long a step costs a constant factor, and one under half as long as
/// it should be costs the rate of convergence.
const GAIN: f64 = 1.3;
/// A row this many times the usual error away tells half as much of the curvature.
const HALF_PRECISION: f64 = 3.0;
/// The least precision of a row, which bounds its working error.
const LEAST_PRECISION: f64 = 0.01;
/// An error of this share of the target counts as none.
const ROUNDING: f64 = 1e-13;

/// The usual size of some errors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Scale {
    pub(super) size: f64,
    rounds: f64,
}

impl Scale {
    /// The weight of the latest row in a running mean. It forgets the first rows, whose errors are the largest.
    pub(super) fn rate(self) -> f64 {
        (4.0 / (self.rounds + 3.0)).max(LEAST_RATE)
    }

    /// Takes in an error, and returns it cut off at what is usual.
    pub(super) fn clip(&mut self, error: f64) -> f64 {
        let limit = if self.size > 0.0 { LARGEST_ERROR * self.size } else { f64::INFINITY };
        let clipped = error.clamp(-limit, limit);
        self.rounds += 1.0;
        self.size += self.rate() * (clipped.abs() - self.size);
        clipped
    }
}

/// Running moments of the recent errors and of the loss's slopes at them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Residuals {
    scale: Scale,
    mean_error: f64,
    variance: f64,
    /// The mean of the slope times the error.
    mean_product: f64,
}

impl Residuals {
    /// The mean curvature of the loss, once there has been an error.
    pub(super) fn curvature(&self) -> Option<f64> {
        // Errors that all lie to one side have little variance, and call for long steps.
        let spread = self.variance + self.mean_error * self.mean_error / 4.0;
        Some(self.mean_product / spread / GAIN).filter(|curvature| curvature.is_normal())
    }

    /// The precision and the target of a least-squares row that pulls as this row's loss does.
    pub(super) fn working_row(
        &mut self,
        loss: impl Family,
        prediction: f64,
        leverage: f64,
        target: f64,
    ) -> (f64, f64) {
        let uncertainty = (1.0 + leverage).sqrt();
        // After equal targets an error may be mere rounding, and a scale set by that would take long to grow.
        let is_exact = (prediction - target).abs() <= ROUNDING * target.abs();
        let error = if is_exact { 0.0 } else { (prediction - target) / uncertainty };
        let clipped = self.scale.clip(error);
        let rate = self.scale.rate();
        self.mean_error += rate * (clipped - self.mean_error);
        self.variance += rate * ((clipped - self.mean_error).powi(2) - self.variance);
        self.mean_product += rate * (loss.derivatives(clipped, 0.0).0 * clipped - self.mean_product);
        let Some(curvature) = self.curvature() else { return (1.0, target) };
        let distance = error / (HALF_PRECISION * self.scale.size);
        let precision = (1.0 / (1.0 + distance * distance)).max(LEAST_PRECISION);
        let pull = uncertainty * loss.derivatives(error, 0.0).0 / curvature;
        // Any more would carry the prediction past the target.
        let limit = (prediction - target).abs() * (1.0 + 1.0 / (precision * leverage));
        (precision, prediction - (pull / precision).abs().min(limit).copysign(pull))
    }
}
