//! `serve`: answers requests on standard input, one JSON object a line.
//!
//! Each request that changes anything is in the state file's journal before it is answered.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::time::Instant;

use regretta_data::{MAX_ROW_BYTES, strict_json};

use super::journal::Journal;
use super::{Session, protocol};
use crate::driver::{Caller, Keeping};
use crate::{Error, Monitor, files};

/// A session, and what it has not yet written.
struct Server<'a> {
    session: Session,
    keeping: &'a Keeping,
    /// From this run's first checkpoint on.
    journal: Option<Journal>,
    answers: Vec<u8>,
    /// When the first request since the last checkpoint came.
    unsaved_since: Option<Instant>,
}

impl Server<'_> {
    fn take(&mut self, request: &[u8], monitor: &dyn Monitor) -> Result<(), Error> {
        let start = self.answers.len();
        let line = self.session.next_line();
        let has_changed =
            protocol::handle(&mut *self.session.task, line, request, None, &mut self.answers, monitor)?;
        match &mut self.journal {
            _ if !has_changed => {}
            None => self.checkpoint(true)?,
            Some(journal) => {
                let request = strict_json(str::from_utf8(request).unwrap_or_default());
                let unread = self.session.task.unread_columns();
                let shortened = if unread.is_empty() { None } else { protocol::without(&request, &unread) };
                journal.push(shortened.as_deref().unwrap_or(&request).as_bytes(), &self.answers[start..]);
                self.unsaved_since.get_or_insert_with(Instant::now);
            }
        }
        self.answers.push(b'\n');
        Ok(())
    }

    fn checkpoint(&mut self, goes_on: bool) -> Result<(), Error> {
        let Some(path) = &self.keeping.state else { return Ok(()) };
        let Some(bytes) = self.session.task.encode(goes_on)? else { return Ok(()) };
        self.journal = None;
        files::write_durably(path, &bytes)?;
        self.journal = Some(Journal::open(path).map_err(Error::io(path))?);
        self.unsaved_since = None;
        Ok(())
    }

    /// Writes the journal and then the answers, so that no answer is ever ahead of the state.
    fn flush(&mut self) -> Result<(), Error> {
        if let Some((journal, path)) = self.journal.as_mut().zip(self.keeping.state.as_ref()) {
            journal.flush().map_err(Error::io(path))?;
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
pub(super) fn answer_all(session: Session, keeping: &Keeping, caller: &Caller<'_>) -> Result<(), Error> {
    let server =
        RefCell::new(Server { session, keeping, journal: None, answers: Vec::new(), unsaved_since: None });
    let failure = RefCell::new(None);
    let keep_waiting = || {
        let flushed = server.borrow_mut().flush();
        flushed.map_err(|error| failure.replace(Some(error))).is_ok() && caller.monitor.keep_waiting()
    };
    let mut requests = BufReader::with_capacity(1 << 16, regretta_data::standard_input(&keep_waiting));
    let mut answer_each = || {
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
    let ending = answer_each().map_err(|error| failure.take().unwrap_or(error));
    let mut server = server.borrow_mut();
    if server.journal.is_some() {
        server.checkpoint(false)?;
    }
    ending?;
    caller.report.map_or(Ok(()), |path| server.session.result(caller.monitor)?.write_report(path))
}
