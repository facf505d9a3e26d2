use serde::{Deserialize, Serialize};

use super::Learner;
use crate::Error;

/// Any learner, with the mean of the decisions that it has played: online-to-batch conversion.
///
/// On independent, identically distributed losses the mean's excess risk is at most the regret per round;
/// see [`Certifier::excess_risk`](crate::certificates::Certifier::excess_risk).
///
/// ```
/// use regretta::{Learner, learners::{Averaged, Ogd, Step}, sets::Ball};
/// let mut learner = Averaged::new(Ogd::new(Ball::new(1, 1.0)?, Step::Constant { size: 1.0 })?);
/// learner.observe(&[-1.0])?;
/// learner.observe(&[0.0])?;
/// assert_eq!(learner.average(), [0.5]);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Averaged<L> {
    learner: L,
    rounds: u64,
    average: Vec<f64>,
}

impl<L: Learner> Averaged<L> {
    /// Starts averaging from the learner's coming decision.
    pub fn new(learner: L) -> Self {
        Self { average: learner.decide().to_vec(), learner, rounds: 0 }
    }

    /// The mean of the decisions played so far; before the first round, the first decision.
    pub fn average(&self) -> &[f64] {
        &self.average
    }
}

impl<L: Learner> Learner for Averaged<L> {
    type Feedback<'a> = L::Feedback<'a>;

    fn decide(&self) -> &[f64] {
        self.learner.decide()
    }

    fn observe(&mut self, feedback: Self::Feedback<'_>) -> Result<(), Error> {
        let played = self.learner.decide().to_vec();
        self.learner.observe(feedback)?;
        self.rounds += 1;
        for (mean, entry) in self.average.iter_mut().zip(played) {
            *mean += (entry - *mean) / self.rounds as f64;
        }
        Ok(())
    }
}
