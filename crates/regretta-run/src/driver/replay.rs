//! A task on the rows of a table.

use std::cell::RefCell;
use std::path::Path;
use std::time::Instant;

use regretta::check;
use regretta_data::{ErrorKind, Input};

use super::identity::Identity;
use super::intake::{Intake, Repeats, Stop};
use super::output::Output;
use super::recap::Origin;
use super::retry::{OpenLine, Receipt, Retry};
use super::{BadRows, Caller, Command, Driver, Job, Progress, Round, Setup, Stored};
use crate::attention::{Concern, Findings, Order};
use crate::files::{Draft, Lock};
use crate::monitor::pulse;
use crate::{Code, Error, Finished, Monitor, keep_apart, state};

/// The rows between two checks of the input as a whole, so that a huge wrong one is refused early.
const CHECK_INTERVAL: u64 = 1 << 17;

type Advance = Result<bool, regretta_data::Error>;

/// What was learnt in making the caller's frame out of the job's file.
#[derive(Default)]
pub(crate) struct Reshaped {
    pub(crate) bad_rows: u64,
    pub(crate) hash: Option<String>,
}

struct Run<'a, C: Command<Flags: clap::Args>> {
    job: &'a Job<C::Flags>,
    monitor: &'a dyn Monitor,
    driver: Driver<C>,
    was_stored: bool,
    /// It is opened for the first new row, so that a retry leaves it alone.
    output: Option<Output>,
    bad_rows: BadRows,
    /// Only with a state or an `--id`.
    intake: Option<Intake>,
    order: Option<Order>,
    open_line: Option<OpenLine>,
    rows: u64,
    /// The rows of this input that the state file holds, and whether later ones have been taken.
    saved_rows: u64,
    is_dirty: bool,
    last_save: Instant,
}

impl<C: Command<Flags: clap::Args>> Run<'_, C> {
    /// Takes the row that the input has just moved to, or failed to.
    #[inline]
    fn take(&mut self, input: &Input<'_>, fault: Option<regretta_data::Error>) -> Result<(), Stop> {
        let is_readable = fault.is_none();
        let mut open_line = None;
        if input.ends_mid_line() && self.job.keeping.state.is_some() {
            if !is_readable && self.job.resumes() {
                let finding = "the last line is cut short, and is left for a run that finds it whole";
                self.driver.attention.add(Concern::LeftOut, format!("{}: {finding}", super::place(input)));
                return Ok(());
            }
            open_line = if is_readable { self.before_open_line(input)? } else { None };
        }
        self.rows += 1;
        let counts = match &mut self.intake {
            Some(intake) => intake.admits(input, is_readable, &mut self.driver.command)?,
            None => self.rows > self.job.skip_rows,
        };
        self.is_dirty |= counts || self.rows <= self.job.skip_rows;
        if !counts {
            self.driver.command.passed_over();
            return Ok(());
        }
        self.open_line = open_line;
        if self.output.is_none() {
            self.open_output()?;
        }
        if let (Some(order), Input::Table(table), true) = (&mut self.order, input, is_readable) {
            order.take(table);
        }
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

    /// The state before a last line that has no ending.
    #[cold]
    fn before_open_line(&mut self, input: &Input<'_>) -> Result<Option<OpenLine>, Error> {
        let Some(above) = self.intake.as_ref().map(|intake| intake.identity.row).filter(|_| self.rows > 0)
        else {
            return Ok(None);
        };
        if self.job.append && self.output.is_none() {
            self.open_output()?;
        }
        let saved = self.driver.progress.appending.clone();
        self.commit()?;
        let before = self.driver.encode().map_err(Error::io(Path::new("the state")));
        self.driver.progress.appending = saved;
        Ok(OpenLine::new(above, input, before?))
    }

    #[inline]
    fn play(&mut self, Round { context, outcome }: Round<C::Task>, input: &Input<'_>) -> Result<(), Error> {
        let place = || super::place(input);
        let Self { driver, output, monitor, .. } = self;
        let mut write = |command: &C, round: Option<u64>, ticket: &_| {
            let Some((output, round)) = output.as_mut().zip(round) else { return Ok(()) };
            command.write(input, ticket, &outcome, &mut output.cells);
            output.write(round)
        };
        let timing = driver.progress.timing;
        if timing.is_immediate() {
            return driver.play(context, &outcome, Some(input), write, &place, *monitor);
        }
        let issued =
            driver.decide(context, input).map_err(|error| Error::input(format!("{}: {error}", place())))?;
        write(&driver.command, issued.round, &issued.ticket)?;
        driver.progress.late.push_back((issued, outcome));
        timing.still_unknown(driver.progress.decided).map_or(Ok(()), |kept| driver.release(kept, *monitor))
    }

    /// Puts the output's rows on the disk, and notes in the progress how far it and the input have come.
    fn commit(&mut self) -> Result<(), Error> {
        let Some(path) = &self.job.keeping.state else { return Ok(()) };
        let appended = self.output.as_mut().filter(|_| self.job.append);
        if let Some(output) = appended {
            self.driver.progress.appending = output.commit(path)?;
        }
        if let Some(intake) = self.intake.as_mut().filter(|_| self.is_dirty) {
            intake.identity.commit(&mut self.driver.progress.known);
        }
        Ok(())
    }

    fn save(&mut self, path: &Path) -> Result<(), Error> {
        let saved = self.driver.progress.appending.clone();
        if let Err(error) = self.commit().and_then(|()| self.driver.checkpoint(path)) {
            self.driver.progress.appending = saved;
            return Err(error);
        }
        if std::mem::take(&mut self.is_dirty) {
            self.saved_rows = self.rows;
        }
        self.last_save = Instant::now();
        Ok(())
    }

    fn checkpoint_if_due(&mut self) -> Result<(), Error> {
        let Some(path) = self.job.keeping.state.as_ref().filter(|_| self.is_dirty) else { return Ok(()) };
        let is_due = self.last_save.elapsed().as_secs_f64() >= self.job.keeping.checkpoint_every;
        if is_due && self.open_line.is_none() && !self.intake.as_ref().is_some_and(Intake::is_in_doubt) {
            self.driver.command.check_input(false)?;
            self.save(path)?;
        }
        Ok(())
    }

    fn open_output(&mut self) -> Result<(), Error> {
        let Some(path) = C::output(&self.job.flags) else { return Ok(()) };
        let Progress { appending, decided, .. } = &mut self.driver.progress;
        let state = self.job.keeping.state.as_deref();
        if let Some((committed, state)) = appending.take().zip(state) {
            committed.restore(path, state)?;
            // The old length must be forgotten before the file can get wider.
            self.driver.checkpoint(state)?;
        } else if self.job.append && state.is_some() {
            Output::refuse_later_rounds(path, *decided)?;
        }
        if self.was_stored && !self.job.append {
            Output::tell_of_replacing(path, self.monitor);
        }
        let header = [vec!["round".to_owned()], self.driver.command.header()].concat();
        let filler = C::FILLER.filter(|_| self.was_stored);
        let output = self.output.insert(Output::open(path, &header, self.job.append, filler)?);
        // From the first row on, the state must know where the output stood.
        if let Some(state) = state.filter(|_| self.job.append) {
            self.driver.progress.appending = output.commit(state)?;
            self.driver.checkpoint(state)?;
        }
        Ok(())
    }

    /// Publishes the output, and writes all but the end of a state that no run is using.
    fn close(&mut self, input_has_ended: bool) -> Result<Option<Draft>, Error> {
        self.driver.command.check_input(input_has_ended)?;
        let lacks_output = C::output(&self.job.flags).is_some_and(|path| !path.is_file());
        if self.output.is_none()
            && (lacks_output || !self.was_stored || self.driver.progress.appending.is_some())
        {
            self.open_output()?;
        }
        let saved = self.driver.progress.appending.clone();
        let mut write = || {
            self.commit()?;
            self.output.take().map_or(Ok(()), Output::finish)?;
            let Some(path) = &self.job.keeping.state else { return Ok(None) };
            self.driver.progress.appending = None;
            if let Some(intake) = self.intake.as_mut().filter(|_| input_has_ended) {
                intake.identity.acknowledge(&mut self.driver.progress.known);
            }
            let mut draft = Draft::new(path).map_err(Error::io(path))?;
            self.driver.write(&mut draft).map_err(Error::io(path)).and(Ok(Some(draft)))
        };
        let draft = write();
        self.driver.progress.appending = saved;
        draft
    }

    fn publish(&mut self, draft: Option<Draft>, retry: Option<&Retry>) -> Result<(), Error> {
        let Some((mut draft, path)) = draft.zip(self.job.keeping.state.as_ref()) else { return Ok(()) };
        state::end(retry, &mut draft).and_then(|()| draft.publish(true)).map_err(Error::io(path))?;
        self.driver.progress.appending = None;
        self.saved_rows = if self.is_dirty { self.rows } else { self.saved_rows };
        Ok(())
    }

    /// Takes the rows that the state does not hold out of the output again.
    fn roll_back(&mut self) -> Result<(), Error> {
        let was_open = self.output.take().is_some() || self.is_dirty;
        let (Some(committed), Some(output), Some(path), true) =
            (&self.driver.progress.appending, C::output(&self.job.flags), &self.job.keeping.state, was_open)
        else {
            return Ok(());
        };
        committed.restore(output, path)?;
        if !self.was_stored && self.saved_rows == 0 {
            return if path.exists() { std::fs::remove_file(path).map_err(Error::io(path)) } else { Ok(()) };
        }
        let mut stored = Stored::load::<C>(path)?;
        stored.progress.appending = None;
        state::save(&stored.state, Some(&stored.progress), path)
    }

    /// After an interrupt the state holds all that was done. After bad input it stays at its last checkpoint.
    fn salvage(mut self, stop: Stop, is_closed: bool) -> Stop {
        let mut failure = None;
        let is_in_doubt = self.intake.as_ref().is_some_and(Intake::is_in_doubt);
        if matches!(stop, Stop::Failed(Error::Interrupted)) && !is_closed && !is_in_doubt && self.is_dirty {
            failure = self.close(false).and_then(|draft| self.publish(draft, None)).err();
        }
        if let Some(error) = self.roll_back().err().or(failure) {
            return error.into();
        }
        if let Stop::Failed(_) = stop {
            self.driver.incidents.show(&[], self.monitor);
            if self.saved_rows > 0 {
                let rows = self.saved_rows;
                self.monitor.warn(&format!(
                    "the state holds the first {rows} rows of this input; to go on from there, pass --resume, or --skip-rows {rows}"
                ));
            }
        }
        stop
    }

    /// The result, once the state has been written. The state keeps the outcomes that are not yet due, but the result
    /// is about every decision.
    fn conclude(
        &mut self,
        input: &Input<'_>,
        caller: &Caller<'_>,
        reshaped: &Reshaped,
    ) -> Result<Finished, Error> {
        let Self { driver, monitor, .. } = self;
        driver.release(0, *monitor)?;
        driver.command.review(input, &driver.incidents.watching(*monitor));
        if let Some(intake) = &self.intake {
            intake.review(&mut driver.attention, *monitor);
        }
        if let (Some(order), Input::Table(table)) = (&self.order, input)
            && let Some(finding) = order.finding(table)
        {
            driver.attention.add(Concern::Input, finding);
        }
        self.bad_rows.count += reshaped.bad_rows;
        self.bad_rows.review(self.rows, &mut driver.attention);
        let origin =
            Origin { name: input.name().to_owned(), hash: reshaped.hash.clone().or_else(|| input.hash()) };
        Finished::new(
            &driver.finish(origin, self.bad_rows.count, self.job.keeping.state.is_none(), *monitor)?,
            caller,
        )
    }

    /// Ends a run that has seen all its rows. A retry gives the result of the run that it repeats.
    fn end(
        mut self,
        input: &Input<'_>,
        caller: &Caller<'_>,
        reshaped: &Reshaped,
        receipt: Option<Receipt>,
    ) -> Result<Finished, Stop> {
        let checked = self.intake.as_ref().map_or(Ok(()), |intake| intake.end(input));
        let draft = match checked.and_then(|()| Ok(self.close(true)?)) {
            Ok(draft) => draft,
            Err(stop) => return Err(self.salvage(stop, false)),
        };
        let mut finished = self.conclude(input, caller, reshaped);
        let mut retry = Retry { receipt: None, open_line: self.open_line.take() };
        if let Some(intake) = self.intake.as_mut().filter(|_| draft.is_some()) {
            let run = [intake.identity.digest(), self.job.digest()];
            if intake.taken == 0 {
                retry = Retry { receipt, open_line: intake.open_line.take() };
            }
            match (retry.receipt.as_ref().filter(|receipt| receipt.run == run), finished) {
                (Some(receipt), Ok(empty)) => {
                    self.monitor
                        .note("the state's last run had this very input, so this is that run's result");
                    finished = Ok(receipt.restore(empty));
                    finished.iter_mut().for_each(|finished| {
                        _ = finished.page.take_if(|_| caller.report.is_some_and(Path::is_file))
                    });
                }
                (_, result) => {
                    retry.receipt = result.as_ref().ok().map(|finished| Receipt::new(run, finished));
                    finished = result;
                }
            }
        }
        match self.publish(draft, Some(&retry)).and(finished) {
            Ok(finished) => {
                self.driver.incidents.show(&finished.attention, self.monitor);
                Ok(finished)
            }
            Err(error) => Err(self.salvage(error.into(), true)),
        }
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
pub(crate) fn replay<C: Command<Flags: clap::Args>>(
    job: &Job<C::Flags>,
    caller: &Caller<'_>,
) -> Result<Finished, Error> {
    replay_reshaped::<C>(job, caller, &Reshaped::default())
}

/// Runs a task on a frame that was made from the job's table.
pub(crate) fn replay_reshaped<C: Command<Flags: clap::Args>>(
    job: &Job<C::Flags>,
    caller: &Caller<'_>,
    reshaped: &Reshaped,
) -> Result<Finished, Error> {
    check::non_negative("--checkpoint-every", job.keeping.checkpoint_every)?;
    C::check_flags(&job.flags)?;
    let file = caller.frame.is_none().then_some(job.file.as_path());
    let state = job.keeping.state.as_deref();
    keep_apart(file, &[C::output(&job.flags), state, caller.report])?;
    let is_pipe = file.is_some_and(|file| file == Path::new("-") || !(file.is_file() || file.is_dir()));
    let _lock = state.map(Lock::new).transpose()?;
    let load = || state.filter(|path| path.exists()).map(Stored::load::<C>).transpose();
    let (mut stored, mut repeats) = (load()?, job.repeats());
    loop {
        match attempt::<C>(job, caller, reshaped, stored, repeats, is_pipe) {
            Ok(finished) => return Ok(finished),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::HalfWritten(line)) => {
                stored = Some(Stored::decode::<C>("the state", line.before.get().as_bytes())?)
            }
            Err(Stop::Mistaken) if is_pipe => {
                let problem = "the pipe begins like an input that the state holds, and then differs; if its rows are new, name it with --input-id";
                return Err(Error::Refused(Code::RepeatedInput, problem.to_owned()));
            }
            Err(Stop::Mistaken) => (stored, repeats) = (load()?, Repeats::LeaveOutIndexed),
        }
    }
}

fn attempt<C: Command<Flags: clap::Args>>(
    job: &Job<C::Flags>,
    caller: &Caller<'_>,
    reshaped: &Reshaped,
    stored: Option<Stored<C::State, C::Task>>,
    repeats: Repeats,
    is_pipe: bool,
) -> Result<Finished, Stop> {
    let (monitor, was_stored) = (caller.monitor, stored.is_some());
    let (earlier, mut progress, retry) = match stored {
        Some(Stored { state, progress, retry }) => (Some(state), progress, retry),
        None => Default::default(),
    };
    progress.reading = job.reading.clone().continuing(&progress.reading);
    progress.timing = C::timing(&job.flags).or(progress.timing);
    progress.service = None;

    // A silent pipe still gets its checkpoints, so the reader can reach the run while it waits.
    let shared: RefCell<Option<Run<'_, C>>> = RefCell::new(None);
    let failed_save = RefCell::new(None);
    let keep_waiting = || {
        let saved = shared.borrow_mut().as_mut().map_or(Ok(()), Run::checkpoint_if_due);
        saved.map_err(|error| failed_save.replace(Some(error))).is_ok() && monitor.keep_waiting()
    };
    let findings = Findings::new(is_pipe);
    let watching = findings.watching(monitor);
    let watched = Caller { monitor: &watching, ..*caller };
    let known_column = C::known_column(&job.flags, earlier.as_ref());
    let mut input = watched.open(&job.file, &mut progress.reading, known_column.as_deref(), &keep_waiting)?;
    let (above, has_row) = first_row(&mut input, job)?;
    if !has_row && !was_stored {
        return Err(Error::input(format!("{}: there is no usable row under the header", input.name())).into());
    }
    progress.known.declare(&job.id, job.time.as_deref(), &mut input)?;
    let setup = Setup {
        caller: &watched,
        reading: &progress.reading,
        is_live: false,
        has_row,
        resumes: job.resumes(),
    };
    let command =
        C::begin(&job.flags, earlier, &mut input, &setup).inspect_err(|_| findings.show(&[], monitor))?;
    let has_state = job.keeping.state.is_some();
    let identity = (has_row && (has_state || !job.id.is_empty()))
        .then(|| Identity::new(&mut progress.known, &command, &input, job.input_id.as_deref(), job.again));
    let open_line = retry.open_line.filter(|_| !is_pipe && job.resumes());
    let order = match &input {
        Input::Table(table) if C::ONE_SERIES && has_row => {
            command.time_column(table).filter(|&time| command.reads(time)).map(|time| Order::new(table, time))
        }
        _ => None,
    };
    let is_watched = has_state || caller.wants_page() || C::watches_windows(&job.flags);
    let mut driver = Driver::new(command, progress, job.keeping.window, is_watched);
    driver.incidents.continue_from(&findings);
    if driver.progress.timing.is_immediate() {
        driver.release(0, monitor)?;
    }
    shared.replace(Some(Run {
        job,
        monitor,
        driver,
        was_stored,
        output: None,
        bad_rows: BadRows::quiet(job.on_bad_row),
        intake: identity
            .transpose()?
            .map(|identity| Intake::new(identity, repeats, job.skip_rows, open_line)),
        order,
        open_line: None,
        rows: 0,
        saved_rows: 0,
        is_dirty: false,
        last_save: Instant::now(),
    }));

    let taken = take_all(&shared, &mut input, above.into_iter().chain([Ok(has_row)]));
    let Some(run) = shared.take() else { unreachable!("the run was put there above") };
    match taken {
        Ok(()) => run.end(&input, caller, reshaped, retry.receipt),
        Err(stop) => Err(run.salvage(failed_save.take().map_or(stop, Stop::Failed), false)),
    }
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
            // Reading the clock costs as much as a narrow row.
            if run.rows.is_multiple_of(16) || run.job.keeping.checkpoint_every < 1.0 {
                run.checkpoint_if_due()?;
            }
            if run.rows.is_multiple_of(CHECK_INTERVAL) {
                run.driver.command.check_input(false)?;
            }
            pulse(run.monitor, run.rows)?;
        }
    }
}
