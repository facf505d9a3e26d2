//! Whole jobs, as the command line runs them: a learner together with its books and its certificate.
//!
//! A [`Task`] decides and gives a ticket. The outcome for that ticket may come at once, late, out of order or
//! never, and the decision is scored as it was made.

#[doc(hidden)]
pub mod allocate;
#[doc(hidden)]
pub mod audit;
pub mod combine;
pub mod learn;
pub mod portfolio;
pub mod provision;
mod windows;

use std::fmt::Debug;

use crate::{Error, Guarantee};
use serde::Serialize;
use serde::de::DeserializeOwned;

#[doc(hidden)]
pub use windows::{Window, Windows};

/// What can wait in a state file.
pub trait Storable: Clone + Debug + Serialize + DeserializeOwned {}

impl<T: Clone + Debug + Serialize + DeserializeOwned> Storable for T {}

/// A job that decides now and learns of the outcome later. A call that is refused changes nothing.
pub trait Task {
    /// What is known before a decision.
    type Context;
    /// A decision, with all that is needed to score it later.
    type Ticket: Storable;
    /// What a decision turned out to meet.
    type Outcome: Storable;
    /// What a round cost.
    type Score;
    /// The books of a stretch of rounds.
    type Scorecard: Scorecard<Self>;
    /// The task's measures of a stretch of rounds, with a certificate of their regret.
    type Report: Storable;

    /// The books of the task's whole life. No decision may depend on them.
    fn books(&mut self) -> &mut Self::Scorecard;

    /// Makes a decision, but leaves it out of the [`books`](Self::books). The caller enters it in a stretch's, and
    /// merges those in.
    fn decide_step(&mut self, context: Self::Context) -> Result<Self::Ticket, Error>;

    /// Scores a decision and learns from its outcome, but leaves the round out of the books.
    fn step(&mut self, ticket: &Self::Ticket, outcome: &Self::Outcome) -> Result<Self::Score, Error>;

    /// Takes both steps at once. It gives the same bits as the two calls, and may be faster. A ticket can be large, so
    /// it is made in the caller's `place`.
    fn play_step<'a>(
        &mut self,
        context: Self::Context,
        outcome: &Self::Outcome,
        place: &'a mut Option<Self::Ticket>,
    ) -> Result<(&'a mut Self::Ticket, Self::Score), Error> {
        let ticket = place.insert(self.decide_step(context)?);
        self.step(ticket, outcome).map(|score| (ticket, score))
    }

    /// Makes a decision.
    fn decide(&mut self, context: Self::Context) -> Result<Self::Ticket, Error> {
        let ticket = self.decide_step(context)?;
        if Self::is_scored(&ticket) {
            self.books().issue(&ticket);
        }
        Ok(ticket)
    }

    /// Scores a decision and learns from its outcome. Show each ticket once at most.
    fn observe(&mut self, ticket: &Self::Ticket, outcome: &Self::Outcome) -> Result<Self::Score, Error> {
        let score = self.step(ticket, outcome)?;
        if Self::is_scored(ticket) {
            self.books().record(ticket, &score);
        }
        Ok(score)
    }

    /// Decides, and observes the outcome at once.
    fn play(
        &mut self,
        context: Self::Context,
        outcome: &Self::Outcome,
    ) -> Result<(Self::Ticket, Self::Score), Error> {
        let mut place = None;
        let (_, score) = self.play_step(context, outcome, &mut place)?;
        let Some(ticket) = place else { unreachable!("the step has returned the ticket in this place") };
        if Self::is_scored(&ticket) {
            self.books().issue(&ticket);
            self.books().record(&ticket, &score);
        }
        Ok((ticket, score))
    }

    /// Whether a decision counts. One that is made during a warm-up does not.
    fn is_scored(_ticket: &Self::Ticket) -> bool {
        true
    }

    /// Frees what only [`Scorecard::issue`] reads, before a ticket is kept to await its outcome.
    fn trim(_ticket: &mut Self::Ticket) {}

    /// Refuses a stored ticket that does not fit the task.
    fn validate_ticket(&self, ticket: &Self::Ticket) -> Result<(), Error>;

    /// The rounds scored so far.
    fn rounds(&self) -> u64;

    /// How all those rounds stand.
    fn report(&self) -> Self::Report;

    /// Empty books for a stretch that starts with the coming decision.
    fn scorecard(&self, stretch: Stretch) -> Self::Scorecard;
}

/// How a stretch of rounds is to be certified.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Stretch {
    /// The share of the task's failure probability that its certificate may spend.
    pub share: f64,
}

impl Stretch {
    /// A stretch that is read on its own.
    pub const ALONE: Self = Self { share: 1.0 };

    /// The window that is opened `ordinal`-th, from 1. The shares sum to 1, so all windows' certificates hold
    /// together.
    pub(crate) fn window(ordinal: u64) -> Self {
        let ordinal = ordinal as f64;
        Self { share: 1.0 / (ordinal * (ordinal + 1.0)) }
    }
}

/// The books of a stretch of a task's rounds, against that stretch's own best decision.
pub trait Scorecard<T: Task + ?Sized>: Storable {
    /// Notes a decision whose outcome is still to come.
    fn issue(&mut self, _ticket: &T::Ticket) {}

    /// Adds a round that was issued.
    fn record(&mut self, ticket: &T::Ticket, score: &T::Score);

    /// Adds what other books of the same task have issued and recorded. These keep their own share of the failure
    /// probability.
    fn merge(&mut self, other: &Self);

    /// How the stretch stands.
    fn report(&self) -> T::Report;

    /// The report with no certificate, so that nothing is solved.
    fn figures(&self) -> T::Report {
        self.report()
    }

    /// About how many bytes they take. Small books can wait until someone asks for their report.
    fn size(&self) -> usize {
        usize::MAX
    }

    /// Refuses stored books that do not fit the task.
    fn validate(&self, task: &T) -> Result<(), Error>;
}

/// The certificate of a stretch that kept no sums for one.
fn uncertified() -> Guarantee {
    Guarantee::new("C0", 0.0, 0.0, "the best fixed decision for these rounds")
        .withdraw("windows are certified only when their length is given, or there is a state or a report")
}
