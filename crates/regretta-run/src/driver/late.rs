//! Outcomes in a table that become known later than their row, and so are held back.

use regretta::tasks::Task;
use regretta_data::Input;
use serde::{Deserialize, Serialize};

use super::rounds::Told;
use super::{Command, Driver, Round, Ticket, place};
use crate::{Error, Monitor};

/// The most outcomes that may be held back, as they wait in memory and in the state.
const MAX_LATE: u64 = 1_000_000;

/// When the outcomes in a table become known. A state remembers it until a run says otherwise.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default)]
pub(crate) struct Timing {
    /// A row's outcome is known only after N more rows have been decided
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=MAX_LATE))]
    delay: Option<u64>,
    /// Outcomes are known only after each N rows
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_LATE))]
    batch: Option<u64>,
}

impl Timing {
    pub(super) fn or(self, earlier: Self) -> Self {
        Self { delay: self.delay.or(earlier.delay), batch: self.batch.or(earlier.batch) }
    }

    pub(crate) fn is_immediate(self) -> bool {
        self.delay.unwrap_or(0) == 0 && self.batch.unwrap_or(1) <= 1
    }

    /// How many outcomes are still unknown at most, once `decided` rows are; `None` if none arrives now.
    pub(super) fn still_unknown(self, decided: u64) -> Option<u64> {
        decided.is_multiple_of(self.batch.unwrap_or(1)).then_some(self.delay.unwrap_or(0))
    }
}

impl<C: Command> Driver<C> {
    /// Decides on a table's row, and shows the task the outcomes that are known by then. `decided` sees the decision.
    #[inline]
    pub(crate) fn take_round(
        &mut self,
        Round { context, outcome }: Round<C::Task>,
        input: &Input<'_>,
        decided: impl FnOnce(&C, Option<u64>, &Ticket<C>, &Told<C>) -> Result<(), Error>,
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        let (place, timing) = (|| place(input), self.progress.timing);
        if timing.is_immediate() {
            let decided = |command: &C, round, ticket: &_| decided(command, round, ticket, &outcome);
            return self.play(context, &outcome, Some(input), decided, &place, monitor);
        }
        let issued =
            self.decide(context, input).map_err(|error| Error::input(format!("{}: {error}", place())))?;
        decided(&self.command, issued.round, &issued.ticket, &outcome)?;
        self.progress.late.push_back((issued, outcome));
        timing.still_unknown(self.progress.decided).map_or(Ok(()), |kept| self.release(kept, monitor))
    }

    /// Shows the task the outcomes that a replay held back, but for the latest `kept`.
    pub(crate) fn release(&mut self, kept: u64, monitor: &dyn Monitor) -> Result<(), Error> {
        while self.progress.late.len() as u64 > kept
            && let Some((mut issued, outcome)) = self.progress.late.pop_front()
        {
            let round = issued.round.unwrap_or_default();
            let score = self.command.task_mut().step(&issued.ticket, &outcome)?;
            self.book(issued.round, &mut issued.ticket, score, &|| format!("round {round}"), monitor)?;
        }
        Ok(())
    }
}
