//! Learners: each decides, then observes one round's feedback.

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
