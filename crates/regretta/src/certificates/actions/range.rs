//! The range of rewards, and their place in it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, check};

/// From which end of the range a reward is measured.
#[derive(Clone, Copy)]
pub(super) enum Side {
    Loss,
    Gain,
}

/// The least and the largest reward that any action could have. It is written `LO:HI`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RewardRange(f64, f64);

impl RewardRange {
    /// From 0 to 1.
    pub(crate) const UNIT: Self = Self(0.0, 1.0);

    /// The range from `low` to `high`.
    pub fn new(low: f64, high: f64) -> Result<Self, Error> {
        let range = Self(low, high);
        range.validate().and(Ok(range))
    }

    pub(crate) fn validate(self) -> Result<(), Error> {
        check::number("the least reward", self.0)?;
        check::number("the largest reward", self.1)?;
        if self.width() >= 1e-60 {
            return Ok(());
        }
        Err(Error::invalid("the range of rewards", format!("must rise from LO to HI, got {self}")))
    }

    /// The least and the largest reward.
    pub fn ends(self) -> [f64; 2] {
        [self.0, self.1]
    }

    /// The largest reward minus the least.
    pub(crate) fn width(self) -> f64 {
        self.1 - self.0
    }

    /// Whether a reward is in it.
    pub fn contains(self, reward: f64) -> bool {
        (self.0..=self.1).contains(&reward)
    }

    /// Why a reward withdraws a certificate, if it does.
    pub(crate) fn breach(self, reward: f64) -> Option<String> {
        (!self.contains(reward)).then(|| format!("a reward of {reward} is outside the range {self}"))
    }

    /// A reward's place in it, from 0 to 1. One outside has the place of the nearer end.
    pub(crate) fn place(self, reward: f64) -> f64 {
        self.share(Side::Gain, reward)
    }

    /// The reward at a place.
    pub fn at(self, place: f64) -> f64 {
        (self.0 + place * self.width()).clamp(self.0, self.1)
    }

    #[inline(always)]
    pub(super) fn share(self, side: Side, reward: f64) -> f64 {
        let distance = match side {
            Side::Loss => self.1 - reward,
            Side::Gain => reward - self.0,
        };
        (distance / self.width()).clamp(0.0, 1.0)
    }

    /// The range less these shares of it at its low and its high end, rounded outwards.
    pub(crate) fn narrowed(self, gain: f64, loss: f64) -> [f64; 2] {
        let lower = (self.0 + gain * self.width()).next_down().clamp(self.0, self.1);
        let upper = (self.1 - loss * self.width()).next_up().clamp(self.0, self.1);
        [lower.min(upper), lower.max(upper)]
    }
}

impl Default for RewardRange {
    fn default() -> Self {
        Self::UNIT
    }
}

impl fmt::Display for RewardRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}

impl FromStr for RewardRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let end = |text: &str| text.trim().parse::<f64>().ok();
        match text.split_once(':').and_then(|(low, high)| end(low).zip(end(high))) {
            Some((low, high)) => Self::new(low, high),
            None => Err(Error::invalid("the range of rewards", format!("must be LO:HI, got {text:.60?}"))),
        }
    }
}
