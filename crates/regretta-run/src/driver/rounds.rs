//! A command's rounds: decisions, outcomes that may be late, and the books of this run and of each window.

use std::num::NonZeroU64;
use std::path::Path;

use regretta::tasks::{Scorecard, Stretch, Task, Window};
use regretta_data::Input;

use super::incidents::Incidents;
use super::recap::{Origin, Recap};
use super::{Command, Issued, Progress, Ticket};
use crate::{Error, Monitor, state};

/// Long enough that a window's mean is steady, and short enough to show a bad day in hourly or finer rows.
const DEFAULT_WINDOW: u64 = 1000;

type Context<C> = <<C as Command>::Task as Task>::Context;
type Score<C> = <<C as Command>::Task as Task>::Score;

/// When the current row is, in days since 1970, if it has a date.
fn calendar_time(input: &Input<'_>) -> Option<f64> {
    let Input::Table(table) = input else { return None };
    let stamp = table.stamp(table.time_column()?).ok()??;
    (stamp.is_calendar && stamp.days[0] == stamp.days[1]).then_some(stamp.days[0])
}

/// A command under way.
pub(crate) struct Driver<C: Command> {
    pub(crate) command: C,
    pub(crate) progress: Progress<C::Task>,
    pub(crate) incidents: Incidents,
    certifies_windows: bool,
    /// This run's first decision, and how many of its decisions have been scored.
    first_round: u64,
    scored: u64,
    /// `None` while this run is the whole life of the task.
    this_run: Option<<C::Task as Task>::Scorecard>,
}

impl<C: Command> Driver<C> {
    pub(crate) fn new(
        command: C,
        mut progress: Progress<C::Task>,
        window: Option<NonZeroU64>,
        certifies_windows: bool,
    ) -> Self {
        let task = C::task(command.state());
        // The task may have had rounds without a driver: in Python, or under the first release.
        progress.decided += task.rounds().saturating_sub(progress.scored);
        progress.scored = task.rounds();
        progress.window = window.or(progress.window);
        progress.windows.change_length(progress.window.map_or(DEFAULT_WINDOW, NonZeroU64::get));
        Self {
            certifies_windows: certifies_windows || window.is_some(),
            first_round: progress.decided + 1,
            scored: 0,
            this_run: (progress.decided > 0).then(|| task.scorecard(Stretch::ALONE)),
            incidents: Incidents::default(),
            command,
            progress,
        }
    }

    /// Enters the task's decision on the input's current row. Returns its round, if it is to be scored.
    #[inline]
    pub(super) fn issue(&mut self, ticket: &mut Ticket<C>, input: &Input<'_>) -> Option<u64> {
        if !C::Task::is_scored(ticket) {
            return None;
        }
        let Progress { decided, windows, window, .. } = &mut self.progress;
        *decided += 1;
        if windows.is_full(*decided) {
            let length = window.map_or(DEFAULT_WINDOW, NonZeroU64::get);
            let task = C::task(self.command.state());
            windows.open(task, *decided, length, self.certifies_windows, calendar_time(input));
        }
        windows.issue(ticket);
        self.incidents.file(windows);
        if let Some(scorecard) = &mut self.this_run {
            scorecard.issue(ticket);
        }
        C::Task::trim(ticket);
        Some(*decided)
    }

    /// Decides on the input's current row.
    pub(crate) fn decide(
        &mut self,
        context: Context<C>,
        input: &Input<'_>,
    ) -> Result<Issued<C::Task>, regretta::Error> {
        let mut ticket = self.command.task_mut().decide(context)?;
        Ok(Issued { round: self.issue(&mut ticket, input), ticket })
    }

    /// Enters a round that the task has scored in this run's books and in its window's.
    #[inline]
    pub(crate) fn book(
        &mut self,
        round: Option<u64>,
        ticket: &mut Ticket<C>,
        score: Score<C>,
        place: &dyn Fn() -> String,
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        if let Some(round) = round {
            self.progress.scored += 1;
            self.incidents.file(&mut self.progress.windows);
            if round >= self.first_round {
                self.scored += 1;
                if let Some(scorecard) = &mut self.this_run {
                    scorecard.record(ticket, &score);
                }
            }
            if let Some(window) = self.progress.windows.record(round, ticket, &score) {
                self.command.completed(&window, monitor);
            }
        }
        self.command.scored(ticket, score, place)
    }

    /// Shows the task the outcomes that were held back, but for the latest `kept`.
    pub(crate) fn release(&mut self, kept: u64, monitor: &dyn Monitor) -> Result<(), Error> {
        while self.progress.late.len() as u64 > kept
            && let Some((mut issued, outcome)) = self.progress.late.pop_front()
        {
            let round = issued.round.unwrap_or_default();
            let score = self.command.task_mut().observe(&issued.ticket, &outcome)?;
            self.book(issued.round, &mut issued.ticket, score, &|| format!("round {round}"), monitor)?;
        }
        Ok(())
    }

    pub(crate) fn save(&self, path: &Path) -> Result<(), Error> {
        state::save(self.command.state(), Some(&self.progress), path)
    }

    /// The command's result.
    pub(crate) fn finish(
        &mut self,
        input: &Input<'_>,
        bad_rows: u64,
        is_stateless: bool,
        monitor: &dyn Monitor,
    ) -> Result<C::Outcome, Error> {
        let lifetime = C::task(self.command.state()).report();
        let this_run = self.this_run.as_ref().map_or_else(|| lifetime.clone(), Scorecard::report);
        let recap = Recap {
            this_run: Window::new(self.first_round..=self.progress.decided, self.scored, this_run),
            windows: self.progress.windows.reports(),
            unscored: self.progress.decided - self.progress.scored,
            bad_rows,
            attention: Default::default(),
            is_stateless,
            lifetime,
            origin: Origin { name: input.name().to_owned(), hash: input.hash() },
        };
        self.command.finish(recap, monitor)
    }
}
