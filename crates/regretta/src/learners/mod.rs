//! Learners: each decides, then observes one round's feedback.

mod averaged;
mod bandit;
mod ogd;
mod primal_dual;
mod step;

pub use averaged::Averaged;
#[doc(hidden)]
pub use bandit::Prober;
pub use bandit::{Bandit, OnePoint, TwoPoint};
pub use ogd::Ogd;
pub use primal_dual::{Constrained, DualSteps, DualUpdate, PrimalDual};
pub use step::Step;

use crate::Error;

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
