use serde::{Deserialize, Serialize};

use crate::numerics::logistic::{sigmoid, softplus};
use crate::{Error, check};

/// The loss of a prediction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Loss {
    /// `(prediction - target)^2`.
    #[default]
    Squared,
    /// The natural log-loss of log-odds, for targets 0 and 1.
    Logistic,
}

impl Loss {
    /// Refuses a target that this loss cannot score.
    #[inline]
    pub fn check(self, target: f64) -> Result<f64, Error> {
        match self {
            Self::Logistic if (target != 0.0) & (target != 1.0) => {
                Err(Error::invalid("a logistic target", format!("must be 0 or 1, got {target}")))
            }
            Self::Squared | Self::Logistic => check::number("target", target),
        }
    }

    /// The loss.
    #[inline]
    pub fn value(self, prediction: f64, target: f64) -> f64 {
        match self {
            Self::Squared => (prediction - target) * (prediction - target),
            Self::Logistic => softplus((1.0 - 2.0 * target) * prediction),
        }
    }

    /// The target that a prediction expects: itself, or the probability of label 1.
    #[inline]
    pub fn expectation(self, prediction: f64) -> f64 {
        match self {
            Self::Squared => prediction,
            Self::Logistic => sigmoid(prediction),
        }
    }

    /// The first and the second derivative in the prediction.
    #[inline]
    pub fn derivatives(self, prediction: f64, target: f64) -> (f64, f64) {
        match self {
            Self::Squared => (2.0 * (prediction - target), 2.0),
            Self::Logistic => {
                let sign = 1.0 - 2.0 * target;
                let wrong = self.expectation(sign * prediction);
                (sign * wrong, wrong * (1.0 - wrong))
            }
        }
    }
}
