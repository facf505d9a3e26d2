//! Keeps a quantile at its level, by integrating its misses as conformal PID control does.
//!
//! A linear model that lags a trend, or whose errors differ in size, can stay to one side of the quantile for good.

use serde::{Deserialize, Serialize};

use super::residuals::Scale;

/// The shift, in units of the usual error, for each standard deviation of misses beyond the first.
const GAIN: f64 = 0.3;
/// The most that the rows in flight together may move the shift, in that unit. More would make it oscillate.
const MOST_IN_FLIGHT: f64 = 3.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Level {
    /// The weight of the targets above what was served, less what the level allows, and its variance by chance.
    excess: f64,
    variance: f64,
    scale: Scale,
    /// What is added to the next prediction. It is 0 while chance explains the misses.
    pub(super) shift: f64,
}

impl Level {
    /// Takes in a target, with what the linear model `expected` and what was `served` `delay` rows earlier.
    pub(super) fn learn(
        &mut self,
        level: f64,
        [expected, served]: [f64; 2],
        target: f64,
        weight: f64,
        delay: f64,
    ) {
        self.scale.clip(target - expected);
        self.variance += weight * weight * level * (1.0 - level);
        // A tie counts for neither side, as any level can have them.
        if target != served {
            self.excess += weight * (level - f64::from(target < served));
        }
        let deviation = self.variance.max(0.0).sqrt();
        let gain = (GAIN / (deviation + 1.0)).min(MOST_IN_FLIGHT / delay.max(1.0));
        self.shift = gain * self.scale.size * (self.excess - self.excess.clamp(-deviation, deviation));
    }
}
