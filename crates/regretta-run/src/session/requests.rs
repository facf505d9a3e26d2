//! Decisions that are asked for under an id, and whose outcomes are told later.

use regretta::tasks::Task;
use regretta_data::{Duration, Input};

use super::rounds::{ThisRun, Told};
use super::{Command, Context, Issued, Progress, Session, Ticket};
use crate::attention::{Attention, Concern};
use crate::{Error, Monitor};

impl<C: Command> Session<C> {
    /// Refuses an id that has been asked. An id is the JSON of a number or a text.
    pub(crate) fn check_unused(&mut self, id: &str) -> Result<(), Error> {
        self.progress.requests.check_unused(id, &mut self.attention)
    }

    /// Decides, and keeps the decision under an [unused](Self::check_unused) id until its outcome is told.
    pub(crate) fn ask(
        &mut self,
        id: &str,
        context: Context<C>,
        row: Option<&Input<'_>>,
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        let issued = self.decide(context, row)?;
        if let Some(oldest) = self.progress.requests.insert(id.to_owned(), issued) {
            self.command.given_up(&oldest.ticket);
            self.this_run.given_up += 1;
            if self.this_run.given_up == 1 {
                monitor.warn("too many decisions await an outcome, so the oldest are given up; --max-pending raises the limit");
            }
        }
        self.end_waits(monitor)
    }

    /// Whether its waits are in time, so that each request needs [`set_clock`](Self::set_clock) before it.
    pub(crate) fn wants_clock(&self) -> bool {
        self.command.wait().and_then(Duration::seconds).is_some()
    }

    /// Takes the time in milliseconds since 1970, and ends the waits that are over. It reads no clock itself, so a
    /// journal that has the same times gives the same state.
    pub(crate) fn set_clock(&mut self, now: u64, monitor: &dyn Monitor) -> Result<(), Error> {
        self.progress.requests.set_clock(now);
        self.end_waits(monitor)
    }

    fn end_waits(&mut self, monitor: &dyn Monitor) -> Result<(), Error> {
        let Some(wait) = self.command.wait() else { return Ok(()) };
        while let Some(id) = self.progress.requests.expired(wait).cloned() {
            let outcome = self.command.default_outcome();
            self.tell(&id, outcome.as_ref(), &|| format!("the id {id}"), monitor)?;
        }
        Ok(())
    }

    /// The decision that waits under an id.
    pub(crate) fn ticket(&self, id: &str) -> Result<&Ticket<C>, Error> {
        self.progress.ticket(id)
    }

    /// Scores the decision of an id as it was made, and learns from it. With no outcome it ends unscored.
    pub(crate) fn tell(
        &mut self,
        id: &str,
        outcome: Option<&Told<C>>,
        place: &dyn Fn() -> String,
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        let ticket = self.progress.ticket(id)?;
        let score = outcome.map(|outcome| self.command.task_mut().step(ticket, outcome)).transpose()?;
        let Some(Issued { round, mut ticket }) = self.progress.requests.end(id, true) else { return Ok(()) };
        match score {
            Some(score) => self.book(round, &mut ticket, score, place, monitor),
            None => {
                self.this_run.unanswered += u64::from(round.is_some());
                Ok(())
            }
        }
    }

    /// Ends the decision of an id, for a caller who knows that its outcome will not come.
    pub(crate) fn forget(&mut self, id: &str) -> Result<(), Error> {
        self.command.given_up(self.progress.ticket(id)?);
        self.progress.requests.end(id, false);
        Ok(())
    }

    /// Names the decisions that have ended with no outcome, or seem to have.
    pub(super) fn review_requests(&self, attention: &mut Attention) {
        let Progress { decided, requests, .. } = &self.progress;
        let ThisRun { first_round, unanswered, given_up, .. } = self.this_run;
        let rounds = decided + 1 - first_round;
        let is_many = |count: u64, of: u64| count >= 10 && 20 * count >= of;
        let overdue = requests.overdue().filter(|_| self.command.wait().is_none());
        if let Some((count, first)) =
            overdue.filter(|(count, first)| is_many(*count, decided.saturating_sub(*first)))
        {
            let finding = format!(
                "{count} of the {decided} decisions, from round {first} on, are long overdue for their outcome, so the figures are of the others alone; tell every outcome, also a bad one"
            );
            attention.add(Concern::LeftOut, finding);
        }
        if given_up > 0 {
            let finding = format!(
                "{given_up} decision(s) since round {first_round} were given up with no outcome; --max-pending raises the limit"
            );
            attention.add(Concern::LeftOut, finding);
        }
        if is_many(unanswered, rounds) {
            attention.add(
                Concern::LeftOut,
                format!("{unanswered} decisions since round {first_round} were told a blank outcome"),
            );
        }
    }
}
