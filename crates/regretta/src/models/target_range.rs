//! The range of a numeric target, which limits predictions.

use serde::{Deserialize, Serialize};

use super::{Loss, TargetKind};
use crate::check::MAX_MAGNITUDE;
use crate::numerics::Real;

/// The weight of a row in the recent errors: the limits follow the last five or so.
const RECENT: f64 = 0.2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct TargetRange {
    lowest: f64,
    highest: f64,
    mean: f64,
    /// The recent squared errors of the mean and of the filter.
    mean_error: f64,
    filter_error: f64,
}

impl TargetRange {
    pub(super) fn is_valid(&self) -> bool {
        [self.lowest, self.highest, self.mean].iter().all(|target| target.abs() <= 2.0 * MAX_MAGNITUDE)
    }

    /// The least and the greatest prediction: the range, widened as far as the filter has lately beaten the mean.
    #[inline]
    pub(super) fn limits(&self) -> [f64; 2] {
        // At least half a range, so that a trend can be followed, and finite when the filter is exact.
        let skill = (self.mean_error / self.filter_error.max(f64::MIN_POSITIVE)).clamp(0.25, 1e12).sqrt();
        let margin = (self.highest - self.lowest) * skill;
        [self.lowest - margin, self.highest + margin]
    }

    /// Limits the logarithm of a mean count, after `rounds` counts: from one count among them all to twice the highest.
    pub(super) fn limit_log(&self, rounds: u64, prediction: f64) -> f64 {
        let highest = if self.highest > 0.0 { self.highest } else { 1.0 };
        prediction.min(libm::log(2.0 * highest)).max(libm::log(highest.min(1.0) / (rounds as f64 + 2.0)))
    }

    /// Cuts off any other prediction as the filter's is.
    pub(super) fn limit(&self, loss: Loss, rounds: u64, prediction: f64) -> f64 {
        match (loss.target_kind(), self.limits()) {
            (TargetKind::Number, [least, greatest]) => prediction.max(least).max(self.floor()).min(greatest),
            (TargetKind::Count, _) => self.limit_log(rounds, prediction),
            (TargetKind::Label | TargetKind::Class, _) => prediction,
        }
    }

    /// The least that may be served: 0 if no target has been negative.
    #[inline]
    pub(super) fn floor(&self) -> f64 {
        if self.lowest >= 0.0 { 0.0 } else { f64::NEG_INFINITY }
    }

    /// The nearest number within the range.
    #[inline]
    pub(super) fn clamp(&self, value: f64) -> f64 {
        value.at_least(self.lowest).at_most(self.highest)
    }

    /// The least and the greatest target.
    #[inline]
    pub(super) fn ends(&self) -> [f64; 2] {
        [self.lowest, self.highest]
    }

    /// Takes in the target of `round`, which counts from 1, and the filter's prediction of it.
    #[inline]
    pub(super) fn learn(&mut self, round: u64, prediction: f64, target: f64) {
        if round == 1 {
            *self = Self { lowest: target, highest: target, mean: target, ..Self::default() };
            return;
        }
        self.mean_error += RECENT * (Loss::Squared.value(self.mean, target) - self.mean_error);
        self.filter_error += RECENT * (Loss::Squared.value(prediction, target) - self.filter_error);
        self.mean += (target - self.mean) / round as f64;
        self.lowest = self.lowest.min(target);
        self.highest = self.highest.max(target);
    }
}
