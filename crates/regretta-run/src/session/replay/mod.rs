//! A task on the rows of a table.

mod intake;
mod output;
mod player;
mod retry;
mod run;
mod saving;
mod single;

use std::cell::RefCell;
use std::path::Path;
use std::time::Instant;

use regretta::check;
use regretta_data::{ErrorKind, Input};

pub(super) use intake::Repeats;
use intake::{Intake, Stop};
pub(crate) use output::Committed;
use output::Destination;
pub(crate) use player::{Ending, Files, Opening, Player, Roles, Sink, Start};
pub(crate) use retry::Retry;
use run::Run;
pub(crate) use single::Single;

use super::identity::Identity;
use super::job::Plan;
use super::{BadRows, Caller, Command, Job, Setup};
use crate::attention::{Attention, Findings};
use crate::files::Lock;
use crate::monitor::pulse;
use crate::{Code, Error, Finished, keep_apart, keys};

/// The rows between two checks of the input as a whole, so that a huge wrong one is refused early.
const CHECK_INTERVAL: u64 = 1 << 17;

type Advance = Result<bool, regretta_data::Error>;

/// What was learnt in making the caller's frame out of the job's file.
#[derive(Default)]
pub(crate) struct Reshaped {
    pub(crate) bad_rows: u64,
    /// What to say of those.
    pub(crate) finding: Option<String>,
    pub(crate) hash: Option<String>,
}

/// Moves to the first row that can be read. Returns the faults of those above it, and whether there is one.
fn first_row(input: &mut Input<'_>, plan: &Plan<'_>) -> Result<(Vec<Advance>, bool), Error> {
    let mut moves = Vec::new();
    loop {
        match input.advance() {
            Ok(has_row) => return Ok((moves, has_row)),
            Err(error) if error.kind == ErrorKind::Row && plan.may_pass_over(moves.len()) => {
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
    C::check_flags(&job.flags)?;
    let open = |stored: Option<(&str, &[u8])>| {
        if !C::OWNS_BY && job.keeping.keys.are_used(stored) {
            keys::open::<C>(job, stored, caller)
        } else {
            Single::<C>::open(job, stored)
        }
    };
    play(&job.plan::<C>(), caller, &Reshaped::default(), &open)
}

/// Runs a task on a frame that was made from the job's table.
pub(crate) fn replay_reshaped<C: Command<Flags: clap::Args>>(
    job: &Job<C::Flags>,
    caller: &Caller<'_>,
    reshaped: &Reshaped,
) -> Result<Finished, Error> {
    C::check_flags(&job.flags)?;
    play(&job.plan::<C>(), caller, reshaped, &|stored| Single::<C>::open(job, stored))
}

/// Reads a state's name and bytes, or starts without one.
type Open<'a, 'b> = &'b dyn Fn(Option<(&str, &[u8])>) -> Result<Opening<'a>, Error>;

fn play<'a>(
    plan: &Plan<'a>,
    caller: &Caller<'_>,
    reshaped: &Reshaped,
    open: Open<'a, '_>,
) -> Result<Finished, Error> {
    check::non_negative("--checkpoint-every", plan.keeping.checkpoint_every)?;
    let (file, state) = (caller.frame.is_none().then_some(plan.file), plan.keeping.state.as_deref());
    keep_apart(file, &[plan.output, state, caller.report])?;
    let is_pipe = file.is_some_and(|file| file == Path::new("-") || !(file.is_file() || file.is_dir()));
    let _lock = state.map(Lock::new).transpose()?;
    let load = || match state.filter(|path| path.exists()) {
        Some(path) => {
            let bytes = std::fs::read(path).map_err(Error::io(path))?;
            open(Some((&path.display().to_string(), &bytes))).map(|opening| (opening, true))
        }
        None => open(None).map(|opening| (opening, false)),
    };
    let (mut opening, mut repeats) = (load()?, plan.repeats);
    loop {
        match attempt(plan, caller, reshaped, opening, repeats, is_pipe) {
            Ok(finished) => return Ok(finished),
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::HalfWritten(line)) => {
                opening = (open(Some(("the state", line.before.get().as_bytes())))?, true);
            }
            Err(Stop::Mistaken) if is_pipe => {
                let problem = "the pipe begins like an input that the state holds, and then differs; if its rows are new, name it with --input-id";
                return Err(Error::Refused(Code::RepeatedInput, problem.to_owned()));
            }
            Err(Stop::Mistaken) => (opening, repeats) = (load()?, Repeats::LeaveOutIndexed),
        }
    }
}

fn attempt(
    plan: &Plan<'_>,
    caller: &Caller<'_>,
    reshaped: &Reshaped,
    (opening, was_stored): (Opening<'_>, bool),
    repeats: Repeats,
    is_pipe: bool,
) -> Result<Finished, Stop> {
    let (Opening { reading, mut files, retry, known_column, begin }, monitor) = (opening, caller.monitor);
    let mut reading = plan.reading.clone().continuing(&reading);

    // A silent pipe still gets its checkpoints, so the reader can reach the run while it waits.
    let shared: RefCell<Option<Run<'_>>> = RefCell::new(None);
    let failed_save = RefCell::new(None);
    let keep_waiting = || {
        let rest = |run: &mut Run<'_>| run.catch_up().and_then(|()| run.checkpoint_if_due());
        let saved = shared.borrow_mut().as_mut().map_or(Ok(()), rest);
        saved.map_err(|error| failed_save.replace(Some(error))).is_ok() && monitor.keep_waiting()
    };
    let findings = Findings::new(is_pipe);
    let watching = findings.watching(monitor);
    let watched = Caller { monitor: &watching, ..*caller };
    let mut input = watched.open(plan.file, &mut reading, known_column.as_deref(), &keep_waiting)?;
    let (above, has_row) = first_row(&mut input, plan)?;
    if !has_row && !was_stored {
        return Err(Error::input(format!("{}: there is no usable row under the header", input.name())).into());
    }
    files.known.declare(plan.id, plan.time, &mut input)?;
    let setup = Setup { caller: &watched, reading: &reading, is_live: false, has_row, key: None };
    let start = Start { findings: &findings, monitor };
    let player = begin(&mut input, &setup, &start).inspect_err(|_| findings.show(&[], monitor))?;
    let identity = (has_row && (plan.keeping.state.is_some() || !plan.id.is_empty())).then(|| {
        let takes_all = plan.repeats == Repeats::Count;
        Identity::new(&mut files.known, player.roles(&input), &input, plan.input_id, takes_all)
    });
    let open_line = retry.open_line.filter(|_| !is_pipe && plan.resumes());
    shared.replace(Some(Run {
        plan,
        monitor,
        player,
        files,
        was_stored,
        destination: Destination { output: None, bad_rows: BadRows::new(plan.on_bad_row), monitor },
        attention: Attention::default(),
        intake: identity
            .transpose()?
            .map(|identity| Intake::new(identity, repeats, plan.skip_rows, open_line)),
        open_line: None,
        rows: 0,
        saved_rows: 0,
        is_dirty: false,
        next_save: plan.keeping.checkpoint_every,
        started: Instant::now(),
    }));

    let taken = take_all(&shared, &mut input, above.into_iter().chain([Ok(has_row)]));
    let Some(run) = shared.take() else { unreachable!("the run was put there above") };
    match taken {
        Ok(()) => run.end(&input, caller, reshaped, retry.receipt),
        Err(stop) => Err(run.salvage(failed_save.take().map_or(stop, Stop::Failed), false)),
    }
}

/// Takes the moves that the input has made already, and then all its other rows.
fn take_all(
    shared: &RefCell<Option<Run<'_>>>,
    input: &mut Input<'_>,
    made: impl Iterator<Item = Advance>,
) -> Result<(), Stop> {
    for advance in made {
        if !take_one(shared, input, advance)? {
            return Ok(());
        }
    }
    loop {
        let advance = input.advance();
        if !take_one(shared, input, advance)? {
            return Ok(());
        }
    }
}

/// Returns whether there was a row.
#[inline(always)]
fn take_one(shared: &RefCell<Option<Run<'_>>>, input: &Input<'_>, advance: Advance) -> Result<bool, Stop> {
    let fault = match advance {
        Ok(false) => return Ok(false),
        Ok(true) => None,
        Err(error) if error.kind == ErrorKind::Row => Some(Box::new(error)),
        Err(error) => return Err(error.into()),
    };
    if let Some(run) = shared.borrow_mut().as_mut() {
        run.take(input, fault)?;
        // Reading the clock costs as much as a narrow row.
        if run.rows.is_multiple_of(16) || run.plan.keeping.checkpoint_every < 1.0 {
            run.checkpoint_if_due()?;
        }
        if run.rows.is_multiple_of(CHECK_INTERVAL) {
            run.player.check_input(false)?;
        }
        pulse(run.monitor, run.rows)?;
    }
    Ok(true)
}
