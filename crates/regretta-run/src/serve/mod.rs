//! `serve`: a task that answers requests on standard input, one JSON object a line.
//!
//! Each request that changes anything is appended to the state file before it is answered, and a checkpoint
//! replaces the file. So whoever loads the state after a kill plays those requests again.

mod requests;
mod session;
mod told;

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::num::NonZeroU32;
use std::path::Path;
use std::time::Instant;

use regretta::check;
use regretta_data::MAX_ROW_BYTES;
use serde_json::value::RawValue;

pub(crate) use requests::Requests;
use session::{Effect, Session};
pub(crate) use told::{number, numbers, scalar};

use crate::driver::{Caller, Command, Keeping, Stored};
use crate::{Error, Monitor, Reading, Unwatched, keep_apart, write_report};

/// One run of a task on requests.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Service<F: clap::Args> {
    #[command(flatten)]
    pub(crate) flags: F,
    #[command(flatten)]
    keeping: Keeping,
    /// The most decisions that await an outcome; past it the oldest is given up [default: 100000]
    #[arg(long, value_name = "N")]
    max_pending: Option<NonZeroU32>,
    #[command(flatten)]
    reading: Reading,
}

/// A session, and what it has not yet written.
struct Server<'a, C: Command> {
    session: Session<'a, C>,
    keeping: &'a Keeping,
    /// The state file, from this run's first checkpoint on.
    journal: Option<File>,
    entries: Vec<u8>,
    answers: Vec<u8>,
    /// When the first request since the last checkpoint came.
    unsaved_since: Option<Instant>,
}

impl<C: Command> Server<'_, C> {
    fn take(&mut self, line: &[u8], monitor: &dyn Monitor) -> Result<(), Error> {
        let start = self.answers.len();
        match self.session.handle(line, &mut self.answers, monitor)? {
            Effect::None => {}
            _ if self.keeping.state.is_none() => {}
            Effect::Round if self.journal.is_some() => {
                let parts: [&[u8]; 5] = [b"[", line, b",", &self.answers[start..], b"]\n"];
                parts.iter().for_each(|part| self.entries.extend_from_slice(part));
                self.unsaved_since.get_or_insert_with(Instant::now);
            }
            Effect::Round | Effect::Columns => self.checkpoint(true)?,
        }
        self.answers.push(b'\n');
        Ok(())
    }

    fn checkpoint(&mut self, goes_on: bool) -> Result<(), Error> {
        let Some(path) = &self.keeping.state else { return Ok(()) };
        self.session.save(path, goes_on)?;
        self.journal = Some(File::options().append(true).open(path).map_err(Error::io(path))?);
        self.entries.clear();
        self.unsaved_since = None;
        Ok(())
    }

    /// Writes the journal and then the answers, so that no answer is ever ahead of the state.
    fn flush(&mut self) -> Result<(), Error> {
        if let Some((journal, path)) = self.journal.as_mut().zip(self.keeping.state.as_ref()) {
            journal.write_all(&self.entries).map_err(Error::io(path))?;
            self.entries.clear();
        }
        let mut out = io::stdout().lock();
        out.write_all(&self.answers)
            .and_then(|()| out.flush())
            .map_err(Error::io(Path::new("standard output")))?;
        self.answers.clear();
        if self
            .unsaved_since
            .is_some_and(|since| since.elapsed().as_secs_f64() >= self.keeping.checkpoint_every)
        {
            self.checkpoint(true)?;
        }
        Ok(())
    }
}

/// Reads a line into `line`, cut off just past the limit. Returns whether there was one.
fn read_line(requests: &mut impl BufRead, line: &mut Vec<u8>) -> Result<bool, Error> {
    line.clear();
    let mut read = || {
        let length = requests.take(MAX_ROW_BYTES as u64 + 1).read_until(b'\n', line)?;
        if length > MAX_ROW_BYTES && !line.ends_with(b"\n") {
            requests.skip_until(b'\n')?;
        }
        Ok(length > 0)
    };
    read().map_err(|error: io::Error| match error.kind() {
        regretta_data::STOPPED => Error::Interrupted,
        _ => Error::io(Path::new("standard input"))(error),
    })
}

/// Answers the requests on standard input until it ends.
pub(crate) fn serve<C: Command<Flags: clap::Args>>(
    service: &Service<C::Flags>,
    caller: &Caller<'_>,
) -> Result<(), Error> {
    let Service { flags, keeping, max_pending, reading } = service;
    check::non_negative("--checkpoint-every", keeping.checkpoint_every)?;
    if C::output(flags).is_some() || !C::timing(flags).is_immediate() {
        return Err(Error::input("a service writes no CSV file, and its outcomes come when they are told"));
    }
    C::check_flags(flags)?;
    keep_apart(Some(Path::new("-")), &[keeping.state.as_deref(), caller.report])?;
    let (_lock, stored) = Stored::acquire::<C>(keeping.state.as_deref())?;
    if stored.is_none() {
        C::check_new(flags)?;
    }
    let session = Session::<C>::new(flags, stored, reading, keeping.window, *max_pending, caller)?;
    let server = Server {
        session,
        keeping,
        journal: None,
        entries: Vec::new(),
        answers: Vec::new(),
        unsaved_since: None,
    };
    let server = RefCell::new(server);
    let failure = RefCell::new(None);
    let keep_waiting = || {
        let flushed = server.borrow_mut().flush();
        flushed.map_err(|error| failure.replace(Some(error))).is_ok() && caller.monitor.keep_waiting()
    };
    let mut requests = BufReader::with_capacity(1 << 16, regretta_data::standard_input(&keep_waiting));
    let mut answer_all = || {
        let mut line = Vec::new();
        while read_line(&mut requests, &mut line)? {
            let mut server = server.borrow_mut();
            if !line.trim_ascii().is_empty() {
                server.take(line.trim_ascii(), caller.monitor)?;
            }
            // Requests that have already arrived are answered together, which saves most system calls.
            if !requests.buffer().contains(&b'\n') {
                server.flush()?;
                if !caller.monitor.keep_waiting() {
                    return Err(Error::Interrupted);
                }
            }
        }
        Ok(())
    };
    let ending = answer_all().map_err(|error| failure.take().unwrap_or(error));
    let mut server = server.borrow_mut();
    if server.journal.is_some() {
        server.checkpoint(false)?;
    }
    ending?;
    caller.report.map_or(Ok(()), |path| write_report(&server.session.result(caller.monitor)?, path))
}

/// Plays the journal of a service that was killed, or is still running. `name` is for messages.
pub(crate) fn recover<C: Command>(
    name: &str,
    mut stored: Stored<C::State, C::Task>,
    journal: &[u8],
) -> Result<Stored<C::State, C::Task>, Error> {
    let damaged = |problem: &dyn std::fmt::Display| {
        crate::state::inconsistent(name, format!("in its journal, {problem}"))
    };
    let flags =
        stored.progress.requests.flags.take().ok_or_else(|| damaged(&"no service has left its flags"))?;
    let flags: C::Flags = serde_json::from_value(flags).map_err(|error| damaged(&error))?;
    let caller = Caller::new(&Unwatched);
    let mut session = Session::<C>::new(&flags, Some(stored), &Reading::default(), None, None, &caller)?;
    let mut answer = Vec::new();
    // A last line without an end was being written, so it had not been answered.
    for entry in journal.split_inclusive(|&byte| byte == b'\n').filter(|entry| entry.ends_with(b"\n")) {
        let (request, answered): (&RawValue, &RawValue) =
            serde_json::from_slice(entry).map_err(|error| damaged(&error))?;
        answer.clear();
        session.handle(request.get().as_bytes(), &mut answer, &Unwatched)?;
        if answer != answered.get().as_bytes() {
            return Err(damaged(&format!("the answer {answered} is not the one that the state gives")));
        }
    }
    session.into_stored().ok_or_else(|| damaged(&"there is no task"))
}

impl<F: clap::Args> Service<F> {
    pub(crate) fn kind(&self) -> Option<String> {
        None
    }
}
