use serde::{Deserialize, Serialize};

use crate::numerics::Real;
use crate::{Error, check};

/// The step size of gradient descent in round `t`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    /// The paper's `1 / (strong_convexity t)`. Its bound is [`theorem_1`](crate::bounds::Problem::theorem_1).
    Paper {
        /// The losses' strong convexity.
        strong_convexity: f64,
    },
    /// `1 / (damping strong_convexity t)`. Its bound, [`damped`](crate::bounds::Problem::damped), has no
    /// `sqrt T` term.
    Damped {
        /// The losses' strong convexity.
        strong_convexity: f64,
        /// In (0, 1]; see [`best_damping`](crate::bounds::Problem::best_damping).
        damping: f64,
    },
    /// The same size in every round.
    Constant {
        /// The size; 0 makes a learner that never moves.
        size: f64,
    },
    /// `diameter / sqrt(2 sum |g|^2)`, which needs neither a gradient bound nor a horizon.
    Adaptive,
}

impl Step {
    pub(crate) fn checked(self) -> Result<Self, Error> {
        match self {
            Self::Paper { strong_convexity } => _ = check::positive("strong_convexity", strong_convexity)?,
            Self::Damped { strong_convexity, damping } => {
                check::positive("strong_convexity", strong_convexity)?;
                check::fraction("damping", damping)?;
            }
            Self::Constant { size } => _ = check::non_negative("step size", size)?,
            Self::Adaptive => {}
        }
        Ok(self)
    }

    /// `energy` is the sum of the squared gradient norms, this round's included.
    #[inline(always)]
    pub(crate) fn size<R: Real>(self, round: u64, diameter: f64, energy: R) -> R {
        match self {
            Self::Paper { strong_convexity } => R::splat(1.0 / (strong_convexity * round as f64)),
            Self::Damped { strong_convexity, damping } => {
                R::splat(1.0 / (damping * strong_convexity * round as f64))
            }
            Self::Constant { size } => R::splat(size),
            Self::Adaptive => R::splat(diameter) / energy.times(2.0).at_least(R::splat(1e-300)).sqrt(),
        }
    }
}
