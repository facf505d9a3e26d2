//! A task on the rows of a table.

mod intake;
mod output;
mod retry;
mod run;
mod saving;

use std::cell::RefCell;
use std::path::Path;
use std::time::Instant;

use regretta::check;
use regretta_data::{ErrorKind, Input};

pub(super) use intake::Repeats;
use intake::{Intake, Stop};
pub(super) use output::Committed;
pub(super) use retry::Retry;
use run::Run;

use super::identity::Identity;
use super::{BadRows, Caller, Command, Driver, Job, Setup, Stored};
use crate::attention::{Findings, Order};
use crate::files::Lock;
use crate::monitor::pulse;
use crate::{Code, Error, Finished, keep_apart};

/// The rows between two checks of the input as a whole, so that a huge wrong one is refused early.
const CHECK_INTERVAL: u64 = 1 << 17;

type Advance = Result<bool, regretta_data::Error>;

/// What was learnt in making the caller's frame out of the job's file.
#[derive(Default)]
pub(crate) struct Reshaped {
    pub(crate) bad_rows: u64,
    pub(crate) hash: Option<String>,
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
    let setup = Setup { caller: &watched, reading: &progress.reading, is_live: false, has_row, key: None };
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
