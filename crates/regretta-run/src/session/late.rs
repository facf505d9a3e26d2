//! Outcomes in a table that become known later than their row, and so are held back.

use std::collections::BTreeMap;

use regretta::tasks::Task;
use regretta_data::Input;
use serde::{Deserialize, Serialize};

use super::rounds::Told;
use super::{Command, Evidence, Issued, Progress, Round, Session, Ticket, When, place};
use crate::attention::{Attention, Concern};
use crate::{Error, Monitor};

/// The most outcomes that may be held back, as they wait in memory and in the state.
const MAX_LATE: u64 = 1_000_000;
/// Any run begins with a few predictions that know no target.
const BLIND_ROUNDS: u64 = 30;

/// When the outcomes in a table become known. A state remembers it until a run says otherwise.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub(crate) struct Timing {
    /// A row's outcome is known only after N more rows have been decided
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=MAX_LATE), hide_short_help = true)]
    delay: Option<u64>,
    /// Outcomes are known only after each N rows
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_LATE), hide_short_help = true)]
    batch: Option<u64>,
    /// Whether outcomes also wait for their time.
    #[arg(skip)]
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_timed: bool,
}

impl Timing {
    pub(super) fn or(self, earlier: Self) -> Self {
        Self { delay: self.delay.or(earlier.delay), batch: self.batch.or(earlier.batch), ..earlier }
    }

    pub(crate) fn is_immediate(self) -> bool {
        self.delay.unwrap_or(0) == 0 && self.batch.unwrap_or(1) <= 1 && !self.is_timed
    }

    /// How many outcomes are still unknown at most, once `decided` rows are; `None` if none arrives now.
    fn still_unknown(self, decided: u64) -> Option<u64> {
        decided.is_multiple_of(self.batch.unwrap_or(1)).then_some(self.delay.unwrap_or(0))
    }
}

/// A decision, its outcome, and the time at which that becomes known.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Late<T: Task>(pub(super) Issued<T>, T::Outcome, #[serde(default)] Option<f64>);

/// A time as a whole number that keeps its order.
fn ordinal(time: f64) -> i64 {
    let bits = (time + 0.0).to_bits() as i64;
    bits ^ ((bits >> 63) & i64::MAX)
}

/// The outcomes that wait for their time.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(super) struct Undue<T: Task> {
    by_time: BTreeMap<i64, Vec<Late<T>>>,
    count: u64,
    /// The latest time of an outcome that the task has been shown.
    shown: Option<f64>,
    #[serde(skip)]
    has_leaked: bool,
    #[serde(skip)]
    has_predicted_the_past: bool,
}

impl<T: Task> Default for Undue<T> {
    fn default() -> Self {
        Self {
            by_time: BTreeMap::new(),
            count: 0,
            shown: None,
            has_leaked: false,
            has_predicted_the_past: false,
        }
    }
}

impl<T: Task> Undue<T> {
    pub(super) fn is_unused(&self) -> bool {
        self.by_time.is_empty() && self.shown.is_none()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Late<T>> {
        self.by_time.values().flatten()
    }
}

impl<C: Command> Session<C> {
    /// Decides on a table's row, and shows the task the outcomes that are known by then. `decided` sees the decision.
    #[inline]
    pub(crate) fn take_round(
        &mut self,
        Round { context, outcome }: Round<C::Task>,
        input: &Input<'_>,
        decided: impl FnOnce(&C, Option<u64>, &Ticket<C>, &Told<C>) -> Result<(), Error>,
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        let place = || place(input);
        if self.progress.timing.is_immediate() && self.command.clock().is_none() {
            let decided = |command: &C, round, ticket: &_| decided(command, round, ticket, &outcome);
            return self.play(context, &outcome, Some(input), decided, &place, monitor);
        }
        let time = self.catch_up(input, monitor)?;
        let issued =
            self.decide(context, input).map_err(|error| Error::input(format!("{}: {error}", place())))?;
        decided(&self.command, issued.round, &issued.ticket, &outcome)?;
        self.progress.late.push_back(Late(issued, outcome, time));
        let kept = self.progress.timing.still_unknown(self.progress.decided);
        kept.map_or(Ok(()), |kept| self.pass_on(kept, monitor))
    }

    /// Shows the task the outcomes whose time had come when the current row was predicted. Returns that row's time.
    fn catch_up(&mut self, input: &Input<'_>, monitor: &dyn Monitor) -> Result<Option<f64>, Error> {
        let clock = self.command.clock().filter(|clock| clock.has_horizon());
        let (when, evidence) = (clock.map(|clock| clock.when), clock.map(|clock| clock.evidence));
        let issued = when.and_then(|when| when.issued);
        let undue = &mut self.progress.undue;
        if let (Some(clock), Input::Table(table)) = (clock, input)
            && issued.is_some_and(|issued| undue.shown > Some(issued))
            && !undue.has_leaked
        {
            if clock.evidence == Evidence::Stated {
                return Err(clock.leak(table).into());
            }
            undue.has_leaked = true;
            self.attention.add(Concern::Input, clock.leak(table).to_string());
        }
        if undue.count >= MAX_LATE {
            let problem = format!("more than {MAX_LATE} targets wait for their time; predict less far ahead");
            return Err(Error::input(format!("{}: {problem}", place(input))));
        }
        self.progress.timing.is_timed = evidence.is_some_and(|evidence| evidence != Evidence::Suspected);
        let now = if self.progress.timing.is_timed { issued.unwrap_or(f64::MIN) } else { f64::MAX };
        self.show_until(now, monitor)?;
        let Some(When { time, lead, .. }) = when else { return Ok(None) };
        let undue = &mut self.progress.undue;
        let is_past = lead.is_some_and(|lead| lead < 0.0 || undue.shown >= Some(time));
        if is_past && !std::mem::replace(&mut undue.has_predicted_the_past, true) {
            let finding = "this row was predicted at or after its own time, when its target counts as known, so the result may flatter";
            self.attention.add(Concern::Input, format!("{}: {finding}", place(input)));
        }
        Ok(Some(time))
    }

    /// Notices a horizon that is longer than the rows.
    pub(super) fn review_horizon(&self, attention: &mut Attention) {
        let Progress { timing, undue, decided, .. } = &self.progress;
        if timing.is_timed && undue.shown.is_none() && *decided >= BLIND_ROUNDS && !self.incidents.is_live {
            attention.add(Concern::Input, format!("none of the {decided} predictions knew any target, as each was made before the first row's time"));
        }
    }

    /// Ends the wait in rows of all outcomes but the latest `kept`.
    fn pass_on(&mut self, kept: u64, monitor: &dyn Monitor) -> Result<(), Error> {
        while self.progress.late.len() as u64 > kept
            && let Some(late) = self.progress.late.pop_front()
        {
            let undue = &mut self.progress.undue;
            match late.2.filter(|_| self.progress.timing.is_timed) {
                Some(time) => {
                    undue.count += 1;
                    undue.by_time.entry(ordinal(time)).or_insert_with(|| Vec::with_capacity(1)).push(late);
                }
                None => self.show(late, monitor)?,
            }
        }
        Ok(())
    }

    fn show_until(&mut self, now: f64, monitor: &dyn Monitor) -> Result<(), Error> {
        while let Some(due) =
            self.progress.undue.by_time.first_entry().filter(|entry| *entry.key() <= ordinal(now))
        {
            let due = due.remove();
            self.progress.undue.count = self.progress.undue.count.saturating_sub(due.len() as u64);
            due.into_iter().try_for_each(|late| self.show(late, monitor))?;
        }
        Ok(())
    }

    fn show(
        &mut self,
        Late(mut issued, outcome, time): Late<C::Task>,
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        if time > self.progress.undue.shown {
            self.progress.undue.shown = time;
        }
        let round = issued.round.unwrap_or_default();
        let score = self.command.task_mut().step(&issued.ticket, &outcome)?;
        self.book(issued.round, &mut issued.ticket, score, &|| format!("round {round}"), monitor)
    }

    /// Shows the task the outcomes that a replay held back, but for those of the latest `kept` rows.
    pub(crate) fn release(&mut self, kept: u64, monitor: &dyn Monitor) -> Result<(), Error> {
        // A service knows them for a fact, so a later file is not refused for that.
        let shown = self.progress.undue.shown;
        self.pass_on(kept, monitor)?;
        self.show_until(f64::MAX, monitor)?;
        self.progress.undue.shown = shown;
        Ok(())
    }
}
