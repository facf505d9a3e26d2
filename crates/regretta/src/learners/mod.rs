//! Learners: each decides, then observes one round's feedback.

mod averaged;
mod bandit;
mod coin_betting;
mod constrained;
mod ensemble;
mod ftrl;
mod lanes;
mod mirror;
mod ogd;
mod optimistic;
mod penalty;
mod primal_dual;
mod prober;
mod registry;
mod step;

pub use averaged::Averaged;
pub use bandit::{Bandit, OnePoint, TwoPoint};
pub use coin_betting::CoinBetting;
pub use constrained::Constrained;
pub use ensemble::Ensemble;
pub use ftrl::Ftrl;
pub use lanes::{Update, Vectorise, project};
pub use mirror::MirrorDescent;
#[doc(hidden)]
pub use mirror::exponential_weights;
pub use ogd::Ogd;
pub use optimistic::Optimistic;
pub use penalty::ExponentialPenalty;
pub use primal_dual::{DualSteps, DualUpdate, PrimalDual};
#[doc(hidden)]
pub use prober::Prober;
use registry::Registered;
pub use registry::Setup;
pub use step::Step;

use crate::Error;
pub use crate::numerics::Real;
use crate::sets::AnySet;

// A line here makes a learner a choice in `simulate` and in Python, and puts it through the conformance suite.
registry::register! {
    "ogd" => Ogd(Ogd<AnySet>),
    "mirror" => Mirror(MirrorDescent),
    "ftrl" => Ftrl(Ftrl<AnySet>),
    "optimistic" => Optimistic(Optimistic<AnySet>),
    "coin-betting" => CoinBetting(CoinBetting<AnySet>),
    "ensemble" => Ensemble(Ensemble<AnySet>),
}

/// An online learner. The caller owns the loop: [`decide`](Self::decide), play, [`observe`](Self::observe).
pub trait Learner {
    /// What a round reveals. A bandit learner's type holds no gradient, so it cannot use one.
    type Feedback<'a>;

    /// The decision for the coming round. Asking changes nothing.
    fn decide(&self) -> &[f64];

    /// Takes the feedback on the current decision and moves to the next round.
    ///
    /// # Errors
    /// Feedback of the wrong shape, or that is not finite, is refused and changes nothing.
    fn observe(&mut self, feedback: Self::Feedback<'_>) -> Result<(), Error>;
}
