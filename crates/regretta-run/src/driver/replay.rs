//! A task on the rows of a table.

use std::cell::RefCell;
use std::path::Path;
use std::time::Instant;

use regretta::check;
use regretta::tasks::Task;
use regretta_data::{ErrorKind, Input};

use super::inputs::{ALIKE_BY_CHANCE, Recogniser, Recognition};
use super::output::Output;
use super::{BadRows, Caller, Command, Driver, Job, Progress, Round, Setup, Stored, Ticket};
use crate::files::Sheet;
use crate::monitor::pulse;
use crate::{Error, Monitor, keep_apart, state};

/// The rows between two checks of the input as a whole, so that a huge wrong one is refused early.
const CHECK_INTERVAL: u64 = 1 << 17;

type Advance = Result<bool, regretta_data::Error>;

/// Why the rows were not all taken.
enum Stop {
    Failed(Error),
    /// `--resume` passed over rows that turned out to begin a new input.
    Mistaken,
}

impl<E: Into<Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

struct Run<'a, C: Command<Flags: clap::Args>> {
    job: &'a Job<C::Flags>,
    monitor: &'a dyn Monitor,
    driver: Driver<C>,
    output: Option<Output>,
    bad_rows: BadRows,
    /// Only with a state.
    recogniser: Option<Recogniser>,
    /// Whether the rows so far were all left out by `--resume`.
    is_resuming: bool,
    rows: u64,
    /// The rows of this input that the state file holds, and whether later ones have been taken.
    saved_rows: u64,
    is_dirty: bool,
    last_save: Instant,
}

impl<C: Command<Flags: clap::Args>> Run<'_, C> {
    /// Whether the row is to be left out, as one that the state already holds.
    fn is_held(&mut self, input: &Input<'_>, is_readable: bool) -> Result<bool, Stop> {
        let Some(recogniser) = &mut self.recogniser else { return Ok(false) };
        match (recogniser.push(is_readable.then_some(input)), self.is_resuming) {
            (Recognition::New, _) => self.is_resuming = false,
            (Recognition::Parted, true) if self.rows <= ALIKE_BY_CHANCE => return Err(Stop::Mistaken),
            (Recognition::Parted, true) => {
                return Err(Stop::Failed(Error::input(format!(
                    "{}: it begins like an input that the state holds, but a row up to row {} has changed, so --resume cannot tell which rows are new; pass --skip-rows in its place",
                    input.name(),
                    self.rows
                ))));
            }
            (Recognition::Complete, false) if self.rows > self.job.skip_rows => {
                self.refuse_a_repeat()?;
                self.monitor.warn(&format!(
                "{}: the state has already seen its first {} row(s), which now count twice; pass --resume to leave such rows out",
                input.name(),
                self.rows
            ));
            }
            _ => {}
        }
        Ok(self.is_resuming)
    }

    /// Whether the rows so far are like some that the state holds, and must not count twice.
    fn may_be_a_harmful_repeat(&self) -> bool {
        let is_alike =
            |recogniser: &Recogniser| matches!(recogniser.latest, Recognition::Alike | Recognition::Complete);
        self.recogniser.as_ref().is_some_and(is_alike)
            && !self.is_resuming
            && self.rows > self.job.skip_rows
            && self.driver.command.needs_fresh_rows()
    }

    /// Refuses such rows, if they are too many to be alike by chance.
    fn refuse_a_repeat(&self) -> Result<(), Error> {
        if self.rows > ALIKE_BY_CHANCE && self.may_be_a_harmful_repeat() {
            return Err(Error::input(
                "the state has already seen this input's first rows, and to count them twice would make the certificate false; pass --resume to leave them out",
            ));
        }
        Ok(())
    }

    /// Whether to leave out a last line that has no end, since the file may still be growing.
    #[cold]
    fn waits_for_line_end(&self, input: &Input<'_>) -> bool {
        let fate =
            if self.job.resume { "it is left for a run that finds it ended" } else { "it is taken as it is" };
        self.monitor.warn(&format!(
            "{}, line {}: the last line has no line ending, so it may be half written; {fate}",
            input.name(),
            input.line()
        ));
        self.job.resume
    }

    /// Takes the row that the input has just moved to, or failed to.
    #[inline]
    fn take(&mut self, input: &Input<'_>, fault: Option<regretta_data::Error>) -> Result<(), Stop> {
        if self.recogniser.is_some() && input.ends_mid_line() && self.waits_for_line_end(input) {
            return Ok(());
        }
        self.rows += 1;
        let is_held = self.is_held(input, fault.is_none())?;
        self.is_dirty |= !is_held;
        if is_held || self.rows <= self.job.skip_rows {
            self.driver.command.passed_over();
            return Ok(());
        }
        let is_readable = fault.is_none();
        let Driver { command, incidents, .. } = &mut self.driver;
        match fault.map_or_else(|| command.read(input, &incidents.watching(self.monitor)), Err) {
            Ok(Some(round)) => self.play(round, input)?,
            Ok(None) => {}
            Err(error) => {
                self.bad_rows.skip(error, self.monitor)?;
                match is_readable.then(|| self.driver.command.remains(input)).flatten() {
                    Some(round) => self.play(round, input)?,
                    None => self.driver.command.skipped(),
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn play(&mut self, Round { context, outcome }: Round<C::Task>, input: &Input<'_>) -> Result<(), Error> {
        let place = || super::place(input);
        let refused = |error: regretta::Error| Error::input(format!("{}: {error}", place()));
        let timing = self.driver.progress.timing;
        if timing.is_immediate() {
            // A ticket can be large, so it is used where it lies.
            return match self.driver.command.task_mut().play(context, &outcome) {
                Ok((ref mut ticket, score)) => {
                    let round = self.driver.issue(ticket, input);
                    self.write(input, round, ticket, &outcome)?;
                    self.driver.book(round, ticket, score, &place, self.monitor)
                }
                Err(error) => Err(refused(error)),
            };
        }
        let issued = self.driver.decide(context, input).map_err(refused)?;
        self.write(input, issued.round, &issued.ticket, &outcome)?;
        self.driver.progress.late.push_back((issued, outcome));
        let unknown = timing.still_unknown(self.driver.progress.decided);
        unknown.map_or(Ok(()), |kept| self.driver.release(kept, self.monitor))
    }

    #[inline]
    fn write(
        &mut self,
        input: &Input<'_>,
        round: Option<u64>,
        ticket: &Ticket<C>,
        outcome: &<C::Task as Task>::Outcome,
    ) -> Result<(), Error> {
        let Some((output, round)) = self.output.as_mut().zip(round) else { return Ok(()) };
        self.driver.command.write(input, ticket, outcome, &mut output.cells);
        output.write(round)
    }

    /// Saves the state, after the output's rows are on the disk.
    fn save(&mut self) -> Result<(), Error> {
        let Some((path, recogniser)) = self.job.keeping.state.as_ref().zip(self.recogniser.as_mut()) else {
            return Ok(());
        };
        let appended = self.output.as_mut().filter(|_| self.job.append);
        self.driver.progress.appending = appended.map(|output| output.commit(path)).transpose()?.flatten();
        if self.is_dirty {
            recogniser.commit(&mut self.driver.progress.inputs);
        }
        self.driver.save(path)?;
        if std::mem::take(&mut self.is_dirty) {
            self.saved_rows = self.rows;
        }
        self.last_save = Instant::now();
        Ok(())
    }

    #[inline]
    fn checkpoint_if_due(&mut self) -> Result<(), Error> {
        let is_due = || self.last_save.elapsed().as_secs_f64() >= self.job.keeping.checkpoint_every;
        if self.recogniser.is_some() && self.is_dirty && is_due() && !self.may_be_a_harmful_repeat() {
            self.driver.command.check_input(false)?;
            self.save()?;
        } else if self.rows > 0 && self.rows.is_multiple_of(CHECK_INTERVAL) {
            self.driver.command.check_input(false)?;
        }
        Ok(())
    }

    /// Publishes the output, and saves the state as one that no run is using.
    fn close(&mut self, input_has_ended: bool) -> Result<(), Error> {
        self.driver.command.check_input(input_has_ended)?;
        self.refuse_a_repeat()?;
        if let Some(mut output) = self.output.take() {
            if let Some(state) = self.job.keeping.state.as_ref().filter(|_| self.job.append) {
                output.commit(state)?;
            }
            output.finish()?;
        }
        self.save()
    }

    /// After an interrupt the state holds all that was done. After bad input it stays at its last checkpoint.
    fn salvage(mut self, error: Error, was_stored: bool) -> Error {
        let closed = matches!(error, Error::Interrupted).then(|| self.close(false));
        if !matches!(closed, Some(Ok(())))
            && let Err(failure) = self.roll_back(was_stored)
        {
            return failure;
        }
        if self.saved_rows > 0 {
            let rows = self.saved_rows;
            self.monitor.warn(&format!(
                "the state holds the first {rows} rows of this input; to go on from there, pass --resume, or --skip-rows {rows}"
            ));
        }
        closed.and_then(Result::err).unwrap_or(error)
    }

    /// Takes the rows that the state does not hold out of the output again.
    fn roll_back(&mut self, was_stored: bool) -> Result<(), Error> {
        self.output = None;
        let (Some(committed), Some(output), Some(path)) =
            (&self.driver.progress.appending, C::output(&self.job.flags), &self.job.keeping.state)
        else {
            return Ok(());
        };
        committed.restore(output, path)?;
        if !was_stored && self.saved_rows == 0 {
            return std::fs::remove_file(path).map_err(Error::io(path));
        }
        let mut stored = Stored::load::<C>(path)?;
        stored.progress.appending = None;
        state::save(&stored.state, Some(&stored.progress), path)
    }

    fn open_output(&mut self, was_stored: bool) -> Result<(), Error> {
        let unfinished = self.driver.progress.appending.take();
        let Some(path) = C::output(&self.job.flags) else { return Ok(()) };
        if let Some((committed, state)) = unfinished.zip(self.job.keeping.state.as_ref()) {
            committed.restore(path, state)?;
            // The old length must be forgotten before the file can get wider.
            self.driver.save(state)?;
        }
        if was_stored && !self.job.append {
            Output::warn_of_replacing(path, self.monitor);
        }
        let header = [vec!["round".to_owned()], self.driver.command.header()].concat();
        if let Some(filler) = C::FILLER.filter(|_| self.job.append && was_stored) {
            Sheet::widen(path, &header, filler)?;
        }
        self.output = Some(Output::open(path, &header, self.job.append)?);
        // From the first row on, the state must know where the output stood.
        if self.job.append { self.save() } else { Ok(()) }
    }
}

/// Moves to the first row that can be read. Returns the faults of those above it, and whether there is one.
fn first_row(input: &mut Input<'_>, job: &Job<impl clap::Args>) -> Result<(Vec<Advance>, bool), Error> {
    let mut moves = Vec::new();
    loop {
        match input.advance() {
            Ok(has_row) => return Ok((moves, has_row)),
            Err(error) if error.kind == ErrorKind::Row && job.may_pass_over(moves.len()) => {
                moves.push(Err(error))
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// Runs a task on the job's table.
fn replay_rows<C: Command<Flags: clap::Args>>(
    job: &Job<C::Flags>,
    caller: &Caller<'_>,
) -> Result<C::Outcome, Error> {
    check::non_negative("--checkpoint-every", job.keeping.checkpoint_every)?;
    C::check_flags(&job.flags)?;
    let file = caller.frame.is_none().then_some(job.file.as_path());
    let state = job.keeping.state.as_deref();
    keep_apart(file, &[C::output(&job.flags), state, caller.report])?;
    let can_be_read_again =
        file.is_none_or(|file| file != Path::new("-") && (file.is_file() || file.is_dir()));
    let mut outcome = attempt::<C>(job, caller, job.resume);
    if matches!(outcome, Err(Stop::Mistaken)) && can_be_read_again {
        outcome = attempt::<C>(job, caller, false);
    }
    outcome.map_err(|stop| match stop {
        Stop::Failed(error) => error,
        Stop::Mistaken => Error::input(
            "the pipe begins like an input that the state holds, and then differs; leave out --resume if its rows are new",
        ),
    })
}

fn attempt<C: Command<Flags: clap::Args>>(
    job: &Job<C::Flags>,
    caller: &Caller<'_>,
    resume: bool,
) -> Result<C::Outcome, Stop> {
    let monitor = caller.monitor;
    let (_lock, stored) = Stored::acquire::<C>(job.keeping.state.as_deref())?;
    let was_stored = stored.is_some();
    let (earlier, mut progress) =
        stored.map_or((None, Progress::default()), |stored| (Some(stored.state), stored.progress));
    progress.reading = job.reading.clone().continuing(&progress.reading);
    progress.timing = C::timing(&job.flags).or(progress.timing);

    // A silent pipe still gets its checkpoints, so the reader can reach the run while it waits.
    let shared: RefCell<Option<Run<'_, C>>> = RefCell::new(None);
    let failed_save = RefCell::new(None);
    let keep_waiting = || {
        let saved = shared.borrow_mut().as_mut().map_or(Ok(()), Run::checkpoint_if_due);
        saved.map_err(|error| failed_save.replace(Some(error))).is_ok() && monitor.keep_waiting()
    };
    let known_column = C::known_column(&job.flags, earlier.as_ref());
    let mut input = caller.open(&job.file, &mut progress.reading, known_column.as_deref(), &keep_waiting)?;
    let (above, has_row) = first_row(&mut input, job)?;
    if !has_row && !was_stored {
        return Err(Error::input(format!("{}: there is no usable row under the header", input.name())).into());
    }
    let setup = Setup { caller, reading: &progress.reading, is_live: false, has_row, resumes: job.resume };
    let command = C::begin(&job.flags, earlier, &mut input, &setup)?;
    let is_watched = job.keeping.state.is_some() || caller.wants_page() || C::watches_windows(&job.flags);
    let mut run = Run {
        job,
        monitor,
        output: None,
        bad_rows: BadRows::new(job.on_bad_row),
        recogniser: job.keeping.state.as_ref().map(|_| Recogniser::new(&progress.inputs)),
        is_resuming: resume,
        rows: 0,
        saved_rows: 0,
        is_dirty: false,
        last_save: Instant::now(),
        driver: Driver::new(command, progress, job.keeping.window, is_watched),
    };
    if run.driver.progress.timing.is_immediate() {
        run.driver.release(0, monitor)?;
    }
    run.open_output(was_stored)?;
    shared.replace(Some(run));

    let taken = take_all(&shared, &mut input, above.into_iter().chain([Ok(has_row)]));
    let Some(mut run) = shared.take() else { unreachable!("the run was put there above") };
    match taken.and_then(|()| Ok(run.close(true)?)) {
        Ok(()) => {}
        Err(Stop::Mistaken) => {
            return Err(run.roll_back(was_stored).map_or_else(Stop::Failed, |()| Stop::Mistaken));
        }
        Err(Stop::Failed(error)) => {
            return Err(run.salvage(failed_save.take().unwrap_or(error), was_stored).into());
        }
    }
    if run.recogniser.is_some_and(|recogniser| recogniser.latest == Recognition::Alike)
        && run.rows > job.skip_rows
    {
        let fate =
            if resume { "were left out" } else { "now count twice; pass --resume to leave such rows out" };
        monitor.warn(&format!(
            "{}: its rows begin an input that the state has already seen, and {fate}",
            input.name()
        ));
    }
    // The state keeps the outcomes that are not yet due, but the result is about every decision.
    run.driver.release(0, monitor)?;
    run.driver.command.review(&input, monitor);
    Ok(run.driver.finish(&input, run.bad_rows.count, job.keeping.state.is_none(), monitor)?)
}

/// Takes the moves that the input has made already, and then all its other rows.
fn take_all<C: Command<Flags: clap::Args>>(
    shared: &RefCell<Option<Run<'_, C>>>,
    input: &mut Input<'_>,
    mut made: impl Iterator<Item = Advance>,
) -> Result<(), Stop> {
    loop {
        let fault = match made.next().unwrap_or_else(|| input.advance()) {
            Ok(false) => return Ok(()),
            Ok(true) => None,
            Err(error) if error.kind == ErrorKind::Row => Some(error),
            Err(error) => return Err(error.into()),
        };
        if let Some(run) = shared.borrow_mut().as_mut() {
            run.take(input, fault)?;
            run.checkpoint_if_due()?;
            pulse(run.monitor, run.rows)?;
        }
    }
}

pub(crate) struct Reshaped {
    pub(crate) bad_rows: u64,
    pub(crate) hash: Option<String>,
}

pub(crate) fn replay<C: Command<Flags: clap::Args>>(
    job: &Job<C::Flags>,
    caller: &Caller<'_>,
) -> Result<crate::Finished, Error> {
    crate::Finished::new(&replay_rows::<C>(job, caller)?, caller)
}

pub(crate) fn replay_reshaped<C: Command<Flags: clap::Args>>(
    job: &Job<C::Flags>,
    caller: &Caller<'_>,
    _: &Reshaped,
) -> Result<crate::Finished, Error> {
    replay::<C>(job, caller)
}
