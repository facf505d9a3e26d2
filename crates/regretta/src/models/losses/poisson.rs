//! The Poisson deviance `2 (y ln(y / m) - y + m)` of a count `y`, where the prediction is `ln m`.

use crate::numerics::logistic::{exp, ln, ln_1p};

use super::{Family, Likelihood, Margin, Standard, Sums, TargetKind, Update, log};

/// No mean is beyond `exp` of this or of minus this, about 1e100, so every loss and slope is finite.
const LARGEST_LOG: f64 = 230.0;
/// The least mean that the model serves.
const LEAST_MEAN: f64 = 1e-60;
/// Bounds the rounding of the logarithm of any number, which is at most 745 in size.
const LOG_ERROR: f64 = 1e-12;
/// Newton's method for the posterior's mode starts within a factor of the count, and needs a handful of steps.
const MOST_STEPS: usize = 50;

#[derive(Clone, Copy)]
pub(crate) struct Poisson;

/// `x - ln(1 + x)` for `|x| <= 1/4`, by the series of `atanh`, in which nothing cancels.
fn log_shortfall(x: f64) -> f64 {
    let ratio = x / (2.0 + x);
    let square = ratio * ratio;
    let series = (1..=10).rev().fold(0.0, |sum, power| square * (sum + 2.0 / f64::from(2 * power + 1)));
    ratio * (x - series)
}

impl Family for Poisson {
    fn title(self) -> &'static str {
        "Poisson deviance"
    }

    fn target_kind(self) -> TargetKind {
        TargetKind::Count
    }

    /// Beyond the range of the means it goes on along a tangent, and so stays convex.
    fn value(self, prediction: f64, target: f64) -> f64 {
        let beyond = prediction - prediction.clamp(-LARGEST_LOG, LARGEST_LOG);
        let mean = libm::exp(prediction.clamp(-LARGEST_LOG, LARGEST_LOG));
        self.of_served(mean, target) + (2.0 * (mean - target) * beyond).max(0.0)
    }

    fn derivatives(self, prediction: f64, target: f64) -> (f64, f64) {
        let mean = libm::exp(prediction.min(LARGEST_LOG));
        (2.0 * (mean - target), 2.0 * mean)
    }

    #[inline]
    fn expectation(self, prediction: f64) -> f64 {
        exp(prediction.clamp(-LARGEST_LOG, LARGEST_LOG))
    }

    fn link(self, mean: f64) -> f64 {
        log(mean)
    }

    fn interior(self, mean: f64) -> f64 {
        mean.max(LEAST_MEAN)
    }

    fn of_served(self, mean: f64, target: f64) -> f64 {
        let excess = mean - target;
        let half = if target == 0.0 {
            mean
        } else if excess.abs() <= target / 4.0 {
            target * log_shortfall(excess / target)
        } else if (mean / target).is_normal() {
            // The terms cancel in part, so the logarithm must be right to its last place.
            excess - target * libm::log(mean / target)
        } else {
            excess - target * (libm::log(mean) - libm::log(target))
        };
        2.0 * half
    }

    fn likelihood(self) -> Likelihood {
        // Two standard deviations reach means of 2e-9 and 5e8.
        Likelihood::Linearised { intercept_precision: 0.01 }
    }

    /// Laplace's approximation at the posterior's mode. A step from the prior's mean would overflow on a large count.
    fn update(self, margin: &Margin, target: f64, weight: f64) -> Update {
        let spread = weight * margin.variance;
        // From above the mode, Newton's steps fall to it and never overshoot.
        let upper = log(target + margin.mean.max(0.0) / spread).max(0.0);
        let mut shift = (spread * target).min(upper - margin.mean).min((log(target) - margin.mean).max(0.0));
        let mut mean = self.expectation(margin.mean + shift);
        for _ in 0..MOST_STEPS {
            let fall = (shift + spread * (mean - target)) / (1.0 + spread * mean);
            shift -= fall;
            mean = self.expectation(margin.mean + shift);
            if fall < 1e-6 {
                break;
            }
        }
        let step = if spread > 0.0 { shift / margin.variance } else { weight * (target - mean) };
        // The floor keeps the precision of a row with no counts above zero.
        Update { step, gain: 1.0 / (1.0 / (weight * mean.max(target / 2.0).max(1e-12)) + margin.variance) }
    }

    fn quadratic_model(self, prediction: f64, target: f64) -> (f64, f64) {
        // A far prediction says nothing of the curvature near the minimum.
        let centre = prediction.min(log(target + 1.0) + 3.0);
        let mean = self.expectation(centre);
        // The slope of the chord to the target makes a step end on it.
        let chord = (target - mean) / (log(target) - centre);
        let curvature = if target > 2.0 * mean { chord } else { mean };
        (curvature, centre + (target - mean) / curvature)
    }

    fn safe_curvature(self, prediction: f64, target: f64) -> f64 {
        2.0 * self.expectation(prediction).max(target)
    }

    fn sums(self) -> Sums {
        Sums::Pooled
    }

    /// The deviance of a count is that many times the deviance of a count of 1, at a mean that many times smaller.
    fn standard(self, target: f64) -> Standard {
        if target == 0.0 {
            return Standard::plain(0.0);
        }
        Standard { factor: target, offset: -log(target), offset_error: LOG_ERROR, target: 1.0 }
    }

    #[inline(always)]
    fn slopes(self, target: f64) -> (f64, f64) {
        (-2.0 * target, f64::INFINITY)
    }

    #[inline(always)]
    fn intercept(self, slope: f64, target: f64) -> [f64; 2] {
        let log_means = [ln(slope.abs() / 2.0), ln_1p(slope / 2.0)];
        [slope, -(slope + 2.0 * target) * if target == 0.0 { log_means[0] } else { log_means[1] }]
    }

    fn vanishing_side(self, target: f64) -> Option<f64> {
        (target == 0.0).then_some(-1.0)
    }
}
