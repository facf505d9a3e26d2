//! All that the learners need to know of a loss beyond its value and derivatives. No other file of the module asks
//! which loss it has.

use std::f64::consts::FRAC_PI_8;

use libm::log;

use super::Loss;
use crate::numerics::Real;

/// No probability is nearer to 0 or 1 than this, so that its complement is not rounded to nothing.
const LEAST_PROBABILITY: f64 = 1e-15;

/// What the targets of a loss are.
#[derive(Clone, Copy, Debug)]
pub(super) enum TargetKind {
    /// Any number: it has a unit, a range and outliers.
    Number,
    /// 0 or 1.
    Label,
}

/// The Gaussian posterior of a row's linear function.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Margin {
    pub(super) mean: f64,
    /// For numbers, in units of the noise's variance.
    pub(super) variance: f64,
    /// See [`Loss::moderation`].
    pub(super) moderation: f64,
    /// The target that it expects.
    pub(super) expected: f64,
}

/// What a target does to the posterior of the weights, in terms of their covariance `c` with the row's margin.
pub(super) struct Update {
    /// The mean moves by `step c`.
    pub(super) step: f64,
    /// The covariance falls by `gain c c'`.
    pub(super) gain: f64,
}

impl Loss {
    #[inline]
    pub(super) fn target_kind(self) -> TargetKind {
        match self {
            Self::Squared => TargetKind::Number,
            Self::Logistic => TargetKind::Label,
        }
    }

    /// Whether the filter's posterior is exact, so that every row must enter the covariance.
    #[inline]
    pub(super) fn is_gaussian(self) -> bool {
        match self {
            Self::Squared => true,
            Self::Logistic => false,
        }
    }

    /// The prior precision of the intercept, or `None` for a flat prior.
    #[inline]
    pub(super) fn intercept_precision(self) -> Option<f64> {
        match self {
            Self::Squared => None,
            // Two standard deviations reach rates of 2% and 98%.
            Self::Logistic => Some(0.25),
        }
    }

    /// The factor by which averaging over an uncertain margin shrinks the prediction (MacKay's approximation).
    #[inline]
    pub(super) fn moderation(self, variance: f64) -> f64 {
        match self {
            Self::Squared => 1.0,
            Self::Logistic => match FRAC_PI_8 * variance {
                // Most rows of a long stream come here, where the series is right to 4e-10 and much faster.
                small if small < 1e-3 => 1.0 - small * (0.5 - 0.375 * small),
                large => 1.0 / (1.0 + large).sqrt(),
            },
        }
    }

    /// The filter's update for a target that counts `weight` times.
    #[inline]
    pub(super) fn update(self, margin: &Margin, target: f64, weight: f64) -> Update {
        let Margin { mean, variance, moderation, expected } = *margin;
        match self {
            Self::Squared => {
                let gain = 1.0 / (1.0 / weight + variance);
                Update { step: (target - mean) * gain, gain }
            }
            Self::Logistic => {
                let step = moderation * (target - expected);
                // The floor keeps a saturated row's precision above zero.
                let gain = moderation * moderation * (expected * (1.0 - expected)).at_least(1e-9);
                if weight == 1.0 {
                    return Update { step, gain };
                }
                // Each further copy of the row finds less left to learn.
                let curvature = if weight > 1.0 { gain.max(least_curvature(step, mean)) } else { gain };
                let copies = weight / (1.0 + (weight - 1.0) * curvature * variance);
                Update { step: copies * step, gain: copies * gain }
            }
        }
    }

    /// The curvature and the minimiser of a parabola that models the deviance near a prediction.
    pub(super) fn quadratic_model(self, prediction: f64, target: f64) -> (f64, f64) {
        match self {
            Self::Squared => (1.0, target),
            Self::Logistic => {
                let (slope, curvature) = self.derivatives(prediction, target);
                let curvature = curvature.max(least_curvature(slope, prediction)).max(1e-12);
                (curvature, prediction - slope / curvature)
            }
        }
    }

    /// The deviance, which is the unit of a least-squares problem, over the loss.
    pub(super) fn deviance_factor(self) -> f64 {
        match self {
            Self::Squared => 1.0,
            Self::Logistic => 2.0,
        }
    }

    /// The largest second derivative in the prediction.
    pub(super) fn largest_curvature(self) -> f64 {
        match self {
            Self::Squared => 2.0,
            Self::Logistic => 0.25,
        }
    }

    /// The nearest expected target whose loss is finite whatever happens.
    #[inline]
    pub(super) fn interior(self, expected: f64) -> f64 {
        match self {
            Self::Squared => expected,
            Self::Logistic => expected.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY),
        }
    }

    /// The prediction that expects this target: the inverse of [`expectation`](Self::expectation).
    #[inline]
    pub(super) fn link(self, expected: f64) -> f64 {
        match self {
            Self::Squared => expected,
            Self::Logistic => log(expected / (1.0 - expected)),
        }
    }

    /// A computed loss is within a few units in the last place of itself plus this.
    #[inline]
    pub(super) fn rounding_unit(self) -> f64 {
        match self {
            Self::Squared => 0.0,
            Self::Logistic => 1.0,
        }
    }

    /// The loss of the prediction that expects this target.
    #[inline]
    pub(super) fn of_expectation(self, expected: f64, target: f64) -> f64 {
        match self {
            Self::Squared => self.value(expected, target),
            Self::Logistic => -log(label_probability(expected, target)),
        }
    }
}

/// A confident mistake has almost no curvature, and a Newton step would go very far. With this much it ends 2
/// beyond even odds.
fn least_curvature(slope: f64, log_odds: f64) -> f64 {
    slope.abs() / (2.0 + log_odds.abs())
}

/// The probability of a label, given that of label 1.
#[inline]
pub(super) fn label_probability(of_one: f64, label: f64) -> f64 {
    (1.0 - label - of_one).abs()
}
