//! What is known of a run before it starts.

use libm::log;
use serde::{Deserialize, Serialize};

use crate::numerics::vector;
use crate::sets::Set;
use crate::{Error, check};

/// Refuses a bound on the gradients that no loss of this strong convexity keeps on the set.
pub(super) fn check_gradient_bound(set: &dyn Set, strong_convexity: f64, bound: f64) -> Result<(), Error> {
    // The set's own diameter may be only an upper bound, so measure one real chord.
    let [near, far] = [1.0, -1.0].map(|sign| {
        let mut axis = vec![0.0; set.dimension()];
        axis[0] = sign;
        let mut end = axis.clone();
        set.minimise_linear(&axis, &mut end);
        end
    });
    check::compatible(
        strong_convexity,
        vector::distance(&near, &far),
        check::positive("gradient_bound", bound)?,
    )
}

/// The assumption on the losses' shape, in words.
pub(super) fn convexity(strong_convexity: f64) -> String {
    match strong_convexity {
        0.0 => "the losses are convex".to_owned(),
        modulus => format!("the losses are {modulus}-strongly convex"),
    }
}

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
        /// A certain bound on the norm of every gradient that could be seen.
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
