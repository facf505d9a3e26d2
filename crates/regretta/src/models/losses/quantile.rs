//! The pinball loss.

use serde::{Deserialize, Serialize};

use super::{Family, Likelihood, Loss, Smoothed, Standard, Sums, TargetKind};
use crate::{Error, check};

/// The level of [`Loss::Quantile`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quantile(f64);

// The level is never NaN.
impl Eq for Quantile {}

impl Quantile {
    /// The share of the targets that the best prediction is above.
    pub fn level(self) -> f64 {
        self.0
    }
}

impl Loss {
    /// The pinball loss: `level` times the shortfall of a prediction, or `1 - level` times its excess.
    pub fn quantile(level: f64) -> Result<Self, Error> {
        Quantile(level).validate().map(|()| Self::Quantile(Quantile(level)))
    }
}

impl Family for Quantile {
    fn title(self) -> &'static str {
        "pinball loss"
    }

    fn target_kind(self) -> TargetKind {
        TargetKind::Number
    }

    fn quantile_level(self) -> Option<f64> {
        Some(self.0)
    }

    fn validate(self) -> Result<(), Error> {
        check::probability("the quantile", self.0).map(drop)
    }

    #[inline(always)]
    fn value(self, prediction: f64, target: f64) -> f64 {
        self.derivatives(prediction, target).0 * (prediction - target)
    }

    #[inline(always)]
    fn derivatives(self, prediction: f64, target: f64) -> (f64, f64) {
        match prediction - target {
            0.0 => (0.0, 0.0),
            ..0.0 => (-self.0, 0.0),
            _ => (1.0 - self.0, 0.0),
        }
    }

    fn likelihood(self) -> Likelihood {
        Likelihood::Robust
    }

    fn sums(self) -> Sums {
        Sums::Pooled
    }

    fn standard(self, target: f64) -> Standard {
        Standard::of_error(target)
    }

    #[inline(always)]
    fn slopes(self, _target: f64) -> (f64, f64) {
        (-self.0, (1.0 - self.0).next_down())
    }

    #[inline(always)]
    fn intercept(self, slope: f64, target: f64) -> [f64; 2] {
        [-slope * target, 0.0]
    }

    fn vanishing_side(self, _target: f64) -> Option<f64> {
        None
    }

    #[inline(always)]
    fn smoothed(self, prediction: f64, target: f64, width: f64) -> Option<Smoothed> {
        let error = prediction - target;
        let tilt = 0.5 - self.0;
        let absolute = Smoothed::absolute(error, width);
        Some(Smoothed {
            value: absolute.value / 2.0 + tilt * error,
            slope: absolute.slope / 2.0 + tilt,
            curvature: absolute.curvature / 2.0,
        })
    }
}
