//! Huber's loss: half the squared error up to a threshold, and linear beyond it.

use serde::{Deserialize, Serialize};

use super::{Family, Likelihood, Loss, Smoothed, Standard, Sums, TargetKind};
use crate::{Error, check};

/// The threshold of [`Loss::Huber`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Huber(f64);

// The threshold is never NaN.
impl Eq for Huber {}

impl Loss {
    /// Huber's loss with this threshold.
    pub fn huber(threshold: f64) -> Result<Self, Error> {
        Huber(threshold).validate().map(|()| Self::Huber(Huber(threshold)))
    }
}

impl Family for Huber {
    fn title(self) -> &'static str {
        "Huber loss"
    }

    fn target_kind(self) -> TargetKind {
        TargetKind::Number
    }

    fn validate(self) -> Result<(), Error> {
        check::positive("the Huber threshold", self.0).map(drop)
    }

    #[inline(always)]
    fn value(self, prediction: f64, target: f64) -> f64 {
        let slope = self.derivatives(prediction, target).0;
        slope * (prediction - target - slope / 2.0)
    }

    #[inline(always)]
    fn derivatives(self, prediction: f64, target: f64) -> (f64, f64) {
        let error = prediction - target;
        (error.clamp(-self.0, self.0), f64::from(error.abs() <= self.0))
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
        (-self.0, self.0)
    }

    #[inline(always)]
    fn intercept(self, slope: f64, target: f64) -> [f64; 2] {
        [-slope * target, -slope * slope / 2.0]
    }

    fn vanishing_side(self, _target: f64) -> Option<f64> {
        None
    }

    /// A blend with the smoothed absolute error, which bends the straight stretches.
    fn smoothed(self, prediction: f64, target: f64, width: f64) -> Option<Smoothed> {
        let share = width / (width + self.0);
        let blend = |own: f64, absolute: f64| (1.0 - share) * own + share * self.0 * absolute;
        let absolute = Smoothed::absolute(prediction - target, width);
        let (slope, curvature) = self.derivatives(prediction, target);
        Some(Smoothed {
            value: blend(self.value(prediction, target), absolute.value),
            slope: blend(slope, absolute.slope),
            curvature: blend(curvature, absolute.curvature),
        })
    }
}
