//! What is known of a run before it starts.

use libm::log;
use serde::{Deserialize, Serialize};

use crate::{Error, check};

/// What is known, before the run, about the gradients. It decides which certificate applies.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Gradients {
    /// C0: exact. Certain, at all times, against every fixed decision.
    Exact,
    /// C1: unbiased, with sub-Gaussian noise. At all times, against every fixed decision and any adversary.
    Noisy {
        /// The noise's sub-Gaussian scale in every direction.
        noise: f64,
    },
    /// C2: as `Noisy`, and tighter, but against one decision that is fixed before the run.
    NoisyOneComparator {
        /// The noise's sub-Gaussian scale in every direction.
        noise: f64,
    },
    /// C3: unbiased and bounded, with noise of unknown level. Against one decision fixed before the run.
    Bounded {
        /// A sure bound on the norm of every gradient that could be seen.
        gradient_bound: f64,
    },
}

impl Gradients {
    pub(super) fn checked(self) -> Result<Self, Error> {
        Ok(match self {
            Self::Noisy { noise } | Self::NoisyOneComparator { noise } => {
                if check::non_negative("noise", noise)? == 0.0 { Self::Exact } else { self }
            }
            Self::Bounded { gradient_bound } => {
                check::positive("gradient_bound", gradient_bound).and(Ok(self))?
            }
            Self::Exact => self,
        })
    }
}

/// What the comparator of certificate C4 must satisfy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConstraintLaw {
    /// The constraints as recorded, summed over the rounds. Nothing is assumed about how they arose.
    Recorded,
    /// The expectation of independent, identically distributed constraints, at any time.
    Independent {
        /// The sub-Gaussian scale of a constraint's value about its mean.
        noise: f64,
    },
    /// As `Independent`, and tighter, but only at one horizon that is named before the run.
    IndependentAt {
        /// The sub-Gaussian scale of a constraint's value about its mean.
        noise: f64,
        /// The round at which the certificate is read.
        horizon: u64,
    },
}

impl ConstraintLaw {
    pub(super) fn noise(self) -> f64 {
        match self {
            Self::Recorded => 0.0,
            Self::Independent { noise } | Self::IndependentAt { noise, .. } => noise,
        }
    }

    /// How far above 0 the sum of a constraint can be at a point that meets it in expectation.
    pub(super) fn allowance(self, rounds: u64, constraints: usize, delta: f64) -> f64 {
        /// The boundary is tightest at a few times this many rounds, and valid at all.
        const TUNED_FOR: f64 = 100.0;
        let padded = rounds as f64 + TUNED_FOR;
        let union = log(constraints as f64 / delta);
        match self {
            Self::Recorded => 0.0,
            Self::Independent { noise } => noise * (padded * (log(padded / TUNED_FOR) + 2.0 * union)).sqrt(),
            Self::IndependentAt { noise, horizon } => noise * (2.0 * horizon as f64 * union).sqrt(),
        }
    }
}
