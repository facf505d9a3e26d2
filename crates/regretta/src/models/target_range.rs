//! The range of a numeric target, which limits predictions and tells outliers.

use serde::{Deserialize, Serialize};

use super::{Loss, TargetKind, wild};
use crate::numerics::Real;

/// The weight of a row in the recent errors: the limits follow the last five or so.
const RECENT: f64 = 0.2;
/// Each outlier multiplies the distance that the next needs by this, so that recurring ones are learnt in the end.
const RECURRENCE: f64 = 4.0;
/// This many outliers in a row are a change of level.
const LEVEL_SHIFT: u32 = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct TargetRange {
    lowest: f64,
    highest: f64,
    mean: f64,
    /// The recent squared errors of the mean and of the filter.
    mean_error: f64,
    filter_error: f64,
    outliers: u64,
    consecutive_outliers: u32,
    /// The least distance from the range at which the next target is an outlier, after earlier ones.
    tolerance: f64,
}

impl TargetRange {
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

    pub(super) fn outliers(&self) -> u64 {
        self.outliers
    }

    /// Whether to leave a target out, after `rounds` others: it is at least this `share` of a wild one's distance
    /// from them all, and the filter's `prediction` with its `leverage` does not explain that.
    #[inline]
    pub(super) fn rejects(
        &mut self,
        rounds: u64,
        share: f64,
        [prediction, leverage]: [f64; 2],
        target: f64,
    ) -> bool {
        let (distance, width) = ((target - self.clamp(target)).abs(), self.highest - self.lowest);
        if distance > 0.0 && width > 0.0 {
            let least = share * wild::least_distance([self.lowest, self.highest], rounds as f64);
            let tolerance = self.tolerance.max(least);
            let is_explained = (target - prediction).abs() <= (distance / 2.0).max(width * leverage.sqrt());
            if distance > tolerance && !is_explained && self.consecutive_outliers + 1 < LEVEL_SHIFT {
                self.outliers += 1;
                self.consecutive_outliers += 1;
                self.tolerance = RECURRENCE * tolerance;
                return true;
            }
        }
        self.consecutive_outliers = 0;
        false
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
