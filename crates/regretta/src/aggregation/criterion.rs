use serde::{Deserialize, Serialize};

use crate::{Error, check};

/// The loss by which forecasts are judged.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Criterion {
    /// The squared error, for a mean.
    Squared,
    /// The absolute error, for a median.
    Absolute,
    /// The pinball loss, for the quantile of this level.
    Quantile(f64),
}

impl Criterion {
    /// The level of the pinball loss that it is a multiple of, if any.
    pub(crate) fn level(self) -> Option<f64> {
        match self {
            Self::Squared => None,
            Self::Absolute => Some(0.5),
            Self::Quantile(level) => Some(level),
        }
    }

    /// The multiple.
    pub(crate) fn factor(self) -> f64 {
        match self {
            Self::Absolute => 2.0,
            Self::Squared | Self::Quantile(_) => 1.0,
        }
    }

    /// What its value is called.
    pub fn title(self) -> &'static str {
        match self {
            Self::Squared => "squared error",
            Self::Absolute => "absolute error",
            Self::Quantile(_) => "quantile loss",
        }
    }

    pub(crate) fn validate(self) -> Result<(), Error> {
        self.level().map(|level| check::probability("the quantile", level)).transpose().map(drop)
    }

    /// The loss of an error, which is a forecast less its target.
    #[inline]
    pub fn value(self, error: f64) -> f64 {
        self.level().map_or(error * error, |_| self.slope(error) * error + 0.0)
    }

    /// Its derivative; 0 at a kink.
    #[inline]
    pub(crate) fn slope(self, error: f64) -> f64 {
        match self.level() {
            None => 2.0 * error,
            Some(_) if error == 0.0 => 0.0,
            Some(level) => self.factor() * (f64::from(error > 0.0) - level),
        }
    }
}
