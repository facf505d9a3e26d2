//! The one session of every task: its decisions, those that wait, the books, and what needs attention.
//!
//! A table, a pipe and Python's objects are each a loop over it.

use std::num::NonZeroU64;

use regretta::tasks::{Scorecard, Stretch, Task, Window};
use regretta_data::Input;

use super::recap::{Origin, Recap};
use super::{Command, Issued, Progress, Ticket};
use crate::attention::{Attention, Concern, Findings};
use crate::{Error, Monitor, state};

/// Long enough that a window's mean is steady, and short enough to show a bad day in hourly or finer rows.
const DEFAULT_WINDOW: u64 = 1000;

pub(crate) type Context<C> = <<C as Command>::Task as Task>::Context;
pub(crate) type Told<C> = <<C as Command>::Task as Task>::Outcome;
type Score<C> = <<C as Command>::Task as Task>::Score;
type Books<C> = <<C as Command>::Task as Task>::Scorecard;

/// When the current row is, in days since 1970, if it has a date.
fn calendar_time(input: Option<&Input<'_>>) -> Option<f64> {
    let Some(Input::Table(table)) = input else { return None };
    let stamp = table.stamp(table.time_column()?).ok()??;
    (stamp.is_calendar && stamp.days[0] == stamp.days[1]).then_some(stamp.days[0])
}

/// The decisions since this session began.
pub(super) struct ThisRun<T: Task> {
    pub(super) first_round: u64,
    scored: u64,
    dates: super::Dates,
    /// `None` while this run is the whole life of the task.
    books: Option<Box<T::Scorecard>>,
    /// The decisions that ended with no outcome, and those of them that `--max-pending` gave up.
    pub(super) unanswered: u64,
    pub(super) given_up: u64,
}

impl<T: Task> ThisRun<T> {
    /// Merges the books of a window that begins with the decision `first_round`.
    fn merge(&mut self, task: &mut T, first_round: u64, window: &T::Scorecard) {
        let own = self.books.as_deref_mut().filter(|_| first_round >= self.first_round);
        [task.books()].into_iter().chain(own).for_each(|books| books.merge(window));
    }

    /// The books that will not get the decision `round` from its window. `window` is that one's first round, if it
    /// is yet to be merged.
    #[inline]
    fn other_books<'a>(
        &'a mut self,
        task: &'a mut T,
        round: u64,
        window: Option<u64>,
    ) -> impl Iterator<Item = &'a mut T::Scorecard> {
        let is_own = round >= self.first_round && window.is_none_or(|first| first < self.first_round);
        let lifetime = window.is_none().then(|| task.books());
        lifetime.into_iter().chain(self.books.as_deref_mut().filter(|_| is_own))
    }
}

/// A command under way. A call that is refused changes nothing.
pub(crate) struct Session<C: Command> {
    pub(crate) command: C,
    pub(crate) progress: Progress<C::Task>,
    pub(crate) incidents: Findings,
    /// What the front has found, which holds for the whole run.
    pub(crate) attention: Attention,
    pub(super) this_run: ThisRun<C::Task>,
}

impl<C: Command> Session<C> {
    pub(crate) fn new(
        mut command: C,
        mut progress: Progress<C::Task>,
        window: Option<NonZeroU64>,
        certifies_windows: bool,
    ) -> Self {
        let task = command.task_mut();
        // The task may have had rounds without a session, under the first release.
        progress.decided += task.rounds().saturating_sub(progress.scored);
        progress.scored = task.rounds();
        progress.window = window.or(progress.window);
        progress.windows.certifies = certifies_windows || window.is_some();
        progress.requests.index();
        let books = (progress.decided > 0).then(|| Box::new(task.scorecard(Stretch::ALONE)));
        let mut this_run = ThisRun {
            first_round: progress.decided + 1,
            scored: 0,
            dates: Default::default(),
            books,
            unanswered: 0,
            given_up: 0,
        };
        let length = progress.window.map_or(DEFAULT_WINDOW, NonZeroU64::get);
        progress.windows.change_length(length, &mut |first, window| this_run.merge(task, first, window));
        let mut attention = Attention::default();
        progress.losses.drain(..).for_each(|loss| attention.add(Concern::LeftOut, loss));
        let incidents = Findings::default();
        incidents.round.set(progress.decided);
        Self { command, progress, incidents, attention, this_run }
    }

    fn window_length(&self) -> u64 {
        self.progress.window.map_or(DEFAULT_WINDOW, NonZeroU64::get)
    }

    /// Enters a decision in the books. Returns its round, if it is to be scored. `row` gives a new window its time.
    #[inline]
    fn issue(&mut self, ticket: &mut Ticket<C>, row: Option<&Input<'_>>) -> Option<u64> {
        if !C::Task::is_scored(ticket) {
            return None;
        }
        let length = self.window_length();
        let Self { command, progress: Progress { decided, windows, .. }, this_run, incidents, .. } = self;
        let task = command.task_mut();
        *decided += 1;
        this_run.dates.note(*decided, || calendar_time(row));
        if windows.is_full(*decided) {
            windows.make_room(&mut |first, window| this_run.merge(task, first, window));
            windows.open(task, *decided, length, calendar_time(row));
        }
        let window = windows.issue(ticket);
        this_run.other_books(task, *decided, window).for_each(|books| books.issue(ticket));
        incidents.round.set(*decided);
        incidents.file(windows);
        C::Task::trim(ticket);
        Some(*decided)
    }

    /// Decides, for an outcome that the caller will bring.
    pub(crate) fn decide<'a, 'b: 'a>(
        &mut self,
        context: Context<C>,
        row: impl Into<Option<&'a Input<'b>>>,
    ) -> Result<Issued<C::Task>, regretta::Error> {
        let mut ticket = self.command.task_mut().decide_step(context)?;
        Ok(Issued { round: self.issue(&mut ticket, row.into()), ticket })
    }

    /// Decides and learns the outcome at once. `decided` sees the decision and its round before it is booked.
    #[inline]
    pub(crate) fn play(
        &mut self,
        context: Context<C>,
        outcome: &Told<C>,
        row: Option<&Input<'_>>,
        decided: impl FnOnce(&C, Option<u64>, &Ticket<C>) -> Result<(), Error>,
        place: &dyn Fn() -> String,
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        let task = self.command.task_mut();
        match task.play_step(context, outcome, &mut None) {
            Ok((ticket, score)) => {
                let round = self.issue(ticket, row);
                decided(&self.command, round, ticket)?;
                self.book(round, ticket, score, place, monitor)
            }
            Err(error) => Err(Error::input(format!("{}: {error}", place()))),
        }
    }

    /// Scores a decision that the task quoted earlier without a record of it, and learns its outcome.
    pub(crate) fn play_quoted(
        &mut self,
        mut ticket: Ticket<C>,
        outcome: &Told<C>,
        place: &dyn Fn() -> String,
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        let score = self.command.task_mut().step(&ticket, outcome)?;
        let round = self.issue(&mut ticket, None);
        self.book(round, &mut ticket, score, place, monitor)
    }

    /// Enters a round that the task has scored in the books.
    #[inline]
    pub(crate) fn book(
        &mut self,
        round: Option<u64>,
        ticket: &mut Ticket<C>,
        score: Score<C>,
        place: &dyn Fn() -> String,
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        let Self { command, progress, this_run, incidents, .. } = self;
        if let Some(round) = round {
            progress.scored += 1;
            this_run.scored += u64::from(round >= this_run.first_round);
            if let Some(watched) = command.watched(&score) {
                progress.trend.record(watched);
            }
            incidents.file(&mut progress.windows);
            let task = command.task_mut();
            let (window, is_complete) = progress.windows.record(round, ticket, &score);
            this_run.other_books(task, round, window).for_each(|books| books.record(ticket, &score));
            if is_complete
                && let Some(window) =
                    progress.windows.close(round, &mut |first, window| this_run.merge(task, first, window))
            {
                command.completed(&window, &incidents.watching(monitor));
            }
        }
        command.scored(ticket, score, place)?;
        if self.command.is_trace_due() {
            self.with_all_rounds(|session| session.command.trace());
        }
        Ok(())
    }

    /// Runs a job while the task's books and this run's hold the open windows' rounds too.
    pub(crate) fn with_all_rounds<R>(&mut self, job: impl FnOnce(&mut Self) -> R) -> R {
        if self.progress.windows.unmerged().next().is_none() {
            return job(self);
        }
        let task = self.command.task_mut();
        let (lifetime, own): (Books<C>, _) = (task.books().clone(), self.this_run.books.clone());
        self.progress.windows.unmerged().for_each(|(first, window)| self.this_run.merge(task, first, window));
        let result = job(self);
        self.this_run.books = own;
        *self.command.task_mut().books() = lifetime;
        result
    }

    /// Writes the start of a state file.
    pub(crate) fn write(&mut self, out: &mut dyn std::io::Write) -> std::io::Result<()> {
        self.progress.windows.solve();
        state::begin(<C::State as state::State>::KIND, self.command.state(), Some(&self.progress), out)
    }

    /// The bytes of a state file.
    pub(crate) fn encode(&mut self) -> std::io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write(&mut bytes).and_then(|()| state::end(None, &mut bytes)).and(Ok(bytes))
    }

    /// What the session itself can see.
    fn review(&self) -> Attention {
        let Progress { decided, scored, trend, .. } = &self.progress;
        let (mut attention, rounds) = (self.attention.clone(), decided + 1 - self.this_run.first_round);
        if let Some(finding) = trend.finding(C::LOSS, *scored) {
            attention.add(Concern::Performance, finding);
        }
        self.review_requests(&mut attention);
        self.review_horizon(&mut attention);
        let memory = (2 * self.window_length()).max(if self.incidents.is_live { 0 } else { rounds / 2 });
        self.incidents.review(decided.saturating_sub(memory), &mut attention);
        attention
    }

    /// The command's result.
    pub(crate) fn finish(
        &mut self,
        input: impl Into<Origin>,
        bad_rows: u64,
        is_stateless: bool,
        monitor: &dyn Monitor,
    ) -> Result<C::Outcome, Error> {
        let (origin, attention) = (input.into(), self.review());
        let outcome = self.with_all_rounds(|Self { command, progress, this_run, .. }| {
            let lifetime = C::task(command.state()).report();
            let own = this_run.books.as_deref().map_or_else(|| lifetime.clone(), Scorecard::report);
            let mut run = Window::new(this_run.first_round..=progress.decided, this_run.scored, own);
            run.time = this_run.dates.first();
            let recap = Recap {
                this_run: run,
                dates: this_run.dates.clone(),
                windows: progress.windows.reports(),
                unscored: progress.decided.saturating_sub(progress.scored),
                bad_rows,
                attention,
                is_stateless,
                asked: progress.requests.asked,
                lifetime,
                origin,
            };
            command.finish(recap, monitor)
        });
        // A signal cuts the solvers short, and what they then give is not the result.
        if monitor.keep_waiting() { outcome } else { Err(Error::Interrupted) }
    }
}
