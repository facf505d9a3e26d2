//! The log-loss of the log-odds of label 1.

use std::f64::consts::FRAC_PI_8;

use super::{Family, Likelihood, Margin, Standard, Sums, TargetKind, Update, log};
use crate::numerics::Real;
use crate::numerics::logistic::{ln, ln_1p, sigmoid, softplus};

/// No probability is nearer to 0 or 1 than this, so that its complement is not rounded to nothing.
const LEAST_PROBABILITY: f64 = 1e-15;

#[derive(Clone, Copy)]
pub(crate) struct Logistic;

/// A confident mistake has almost no curvature, and a Newton step would go very far. With this much it ends 2
/// beyond even odds.
fn least_curvature(slope: f64, log_odds: f64) -> f64 {
    slope.abs() / (2.0 + log_odds.abs())
}

/// The probability of a label, given that of label 1.
#[inline]
pub(crate) fn label_probability(of_one: f64, label: f64) -> f64 {
    (1.0 - label - of_one).abs()
}

impl Family for Logistic {
    fn title(self) -> &'static str {
        "log-loss"
    }

    #[inline]
    fn target_kind(self) -> TargetKind {
        TargetKind::Label
    }

    #[inline(always)]
    fn value(self, prediction: f64, target: f64) -> f64 {
        softplus((1.0 - 2.0 * target) * prediction)
    }

    #[inline(always)]
    fn derivatives(self, prediction: f64, target: f64) -> (f64, f64) {
        let sign = 1.0 - 2.0 * target;
        let wrong = sigmoid(sign * prediction);
        (sign * wrong, wrong * (1.0 - wrong))
    }

    #[inline(always)]
    fn expectation(self, prediction: f64) -> f64 {
        sigmoid(prediction)
    }

    #[inline]
    fn link(self, expected: f64) -> f64 {
        log(expected / (1.0 - expected))
    }

    #[inline]
    fn interior(self, expected: f64) -> f64 {
        expected.clamp(LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY)
    }

    #[inline(always)]
    fn of_expectation(self, expected: f64, target: f64) -> f64 {
        -ln(label_probability(expected, target))
    }

    #[inline]
    fn of_served(self, expected: f64, target: f64) -> f64 {
        // One logarithm for either label, as a branch on it would be mispredicted. What `1 - expected` lost is added.
        let probability = label_probability(expected, target);
        let lost = (1.0 - target) * (1.0 - probability - expected);
        0.0 - (log(probability) + lost / probability.at_least(0.5))
    }

    #[inline]
    fn likelihood(self) -> Likelihood {
        // Two standard deviations reach rates of 2% and 98%.
        Likelihood::Linearised { intercept_precision: 0.25 }
    }

    /// MacKay's approximation.
    #[inline]
    fn moderation(self, variance: f64) -> f64 {
        match FRAC_PI_8 * variance {
            // Most rows of a long stream come here, where the series is right to 4e-10 and much faster.
            small if small < 1e-3 => 1.0 - small * (0.5 - 0.375 * small),
            large => 1.0 / (1.0 + large).sqrt(),
        }
    }

    /// Assumed-density filtering.
    #[inline]
    fn update(self, margin: &Margin, target: f64, weight: f64) -> Update {
        let Margin { mean, variance, moderation, expected } = *margin;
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

    fn quadratic_model(self, prediction: f64, target: f64) -> (f64, f64) {
        let (slope, curvature) = self.derivatives(prediction, target);
        let curvature = curvature.max(least_curvature(slope, prediction)).max(1e-12);
        (curvature, prediction - slope / curvature)
    }

    fn deviance_factor(self) -> f64 {
        2.0
    }

    fn safe_curvature(self, _prediction: f64, _target: f64) -> f64 {
        0.25
    }

    fn sums(self) -> Sums {
        Sums::Pooled
    }

    #[inline]
    fn standard(self, target: f64) -> Standard {
        Standard::plain(target)
    }

    #[inline(always)]
    fn slopes(self, target: f64) -> (f64, f64) {
        (-target, 1.0 - target)
    }

    /// The entropy of the probability of the wrong label.
    #[inline(always)]
    fn intercept(self, slope: f64, _target: f64) -> [f64; 2] {
        let wrong = slope.abs();
        [-wrong * ln(wrong), (wrong - 1.0) * ln_1p(-wrong)]
    }

    fn vanishing_side(self, target: f64) -> Option<f64> {
        Some(2.0 * target - 1.0)
    }
}
