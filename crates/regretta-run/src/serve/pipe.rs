//! `serve` on a pipe: one JSON object a line in, and one out.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use regretta_data::MAX_ROW_BYTES;

use super::server::Server;
use crate::{Error, Monitor};

/// How long a silent pipe is left unread at a time, for a checkpoint's sake.
const IDLE_WORK: Duration = Duration::from_millis(30);

/// Writes the journal and then the answers, so that no answer is ever ahead of the state.
fn flush(server: &mut Server<'_>, answers: &mut Vec<u8>, spare: Duration) -> Result<(), Error> {
    server.commit()?;
    let mut out = io::stdout().lock();
    out.write_all(answers).and_then(|()| out.flush()).map_err(Error::io(Path::new("standard output")))?;
    answers.clear();
    let start = Instant::now();
    while let Some(pause) = server.tend()?
        && start.elapsed() < spare
    {
        std::thread::sleep(pause);
    }
    Ok(())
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
pub(super) fn answer_all(server: &mut Server<'_>, monitor: &dyn Monitor) -> Result<(), Error> {
    let (shared, failure) = (RefCell::new((server, Vec::new())), RefCell::new(None));
    let keep_waiting = || {
        let (server, answers) = &mut *shared.borrow_mut();
        let flushed = flush(server, answers, IDLE_WORK);
        flushed.map_err(|error| failure.replace(Some(error))).is_ok() && monitor.keep_waiting()
    };
    let mut requests = BufReader::with_capacity(1 << 16, regretta_data::standard_input(&keep_waiting));
    let mut line = Vec::new();
    while read_line(&mut requests, &mut line).map_err(|error| failure.take().unwrap_or(error))? {
        let (server, answers) = &mut *shared.borrow_mut();
        if !line.trim_ascii().is_empty() {
            server.take(line.trim_ascii(), answers, monitor)?;
            answers.push(b'\n');
        }
        // Requests that have already arrived are answered together, which saves most system calls.
        if !requests.buffer().contains(&b'\n') {
            flush(server, answers, Duration::ZERO)?;
            if !monitor.keep_waiting() {
                return Err(Error::Interrupted);
            }
        }
    }
    Ok(())
}
