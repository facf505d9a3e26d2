//! Follows what must be added to a mix.

use serde::{Deserialize, Serialize};

use super::{Criterion, Fading, RECENT};

/// An error counts as this many typical ones at most, so that one wild target does not move the bias for long.
const CLIP: f64 = 4.0;
/// The errors that it takes to know a typical one.
const FIRST_ERRORS: u64 = 4;
/// Newton's step for a quantile is the slope over the density there. For normal errors, and levels from 1% to 99%,
/// that is close to this many typical errors, times the slope over its standard deviation.
const QUANTILE_GAIN: f64 = 1.5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Bias {
    pub(super) value: f64,
    typical_error: Fading,
}

impl Bias {
    /// Learns from the `error` of the uncorrected mix, at this `rate`.
    pub(super) fn learn(&mut self, criterion: Criterion, error: f64, rate: f64) {
        let mut error = error + self.value;
        let limit = CLIP * self.typical_error.mean();
        if self.typical_error.count() >= FIRST_ERRORS && limit > 0.0 {
            error = error.clamp(-limit, limit);
        }
        let share = self.typical_error.share(rate);
        self.typical_error.add(error.abs(), RECENT);
        let step = criterion.level().map_or(error, |level| {
            let slope = criterion.slope(error) / criterion.factor();
            QUANTILE_GAIN * self.typical_error.mean() * slope / (level * (1.0 - level)).sqrt()
        });
        // No step goes past the target.
        self.value -= (share * step).clamp(-error.abs(), error.abs());
    }

    pub(super) fn is_valid(self) -> bool {
        self.typical_error.is_size() && self.value.abs() <= super::FARTHEST
    }
}
