//! The requests since a checkpoint, kept under it in the state file. Whoever loads the state plays them again.
//!
//! A line is `[request, answer, checksum]`. Each checksum covers the lines above too, and the file's head says how
//! many lines there are, so a change or a loss is noticed.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use regretta_data::chain_digests;
use serde_json::Value;
use serde_json::value::RawValue;

use super::live::{Live, Options};
use super::protocol;
use crate::driver::{Command, Stored};
use crate::state::{self, JOURNAL_COUNT, digest};
use crate::{Error, Unwatched};

fn checksum(above: u64, request: &[u8], answer: &[u8]) -> u64 {
    chain_digests(above, chain_digests(digest(request), digest(answer))) >> 16
}

pub(super) struct Journal {
    file: File,
    unwritten: Vec<u8>,
    lines: u64,
    checksum: u64,
}

impl Journal {
    /// The journal under a checkpoint that has just been written.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self {
            file: File::options().write(true).open(path)?,
            unwritten: Vec::new(),
            lines: 0,
            checksum: 0,
        })
    }

    pub(super) fn push(&mut self, request: &[u8], answer: &[u8]) {
        self.lines += 1;
        self.checksum = checksum(self.checksum, request, answer);
        [b"[", request, b",", answer].iter().for_each(|part| self.unwritten.extend_from_slice(part));
        let _ = writeln!(self.unwritten, ",{}]", self.checksum);
    }

    /// Writes the lines and then their count, so that a kill never leaves the count ahead.
    pub(super) fn flush(&mut self) -> io::Result<()> {
        if !self.unwritten.is_empty() {
            self.file.seek(SeekFrom::End(0))?;
            self.file.write_all(&self.unwritten)?;
            self.unwritten.clear();
            self.file.seek(SeekFrom::Start(JOURNAL_COUNT.start as u64))?;
            self.file.write_all(format!("{:<width$}", self.lines, width = JOURNAL_COUNT.len()).as_bytes())?;
        }
        Ok(())
    }
}

/// Whether two answers give the same decision, up to rounding.
fn agree(first: &Value, second: &Value) -> bool {
    match (first, second) {
        (Value::Object(first), Value::Object(second)) => {
            let decision = first.iter().find(|(key, _)| *key != "id");
            decision.is_none_or(|(key, value)| second.get(key).is_some_and(|other| agree(value, other)))
        }
        (Value::Array(first), Value::Array(second)) => {
            first.iter().zip(second).all(|(first, second)| agree(first, second))
        }
        _ => match first.as_f64().zip(second.as_f64()) {
            Some((first, second)) => (first - second).abs() <= 1e-9 * first.abs().max(second.abs()) + 1e-12,
            None => first == second,
        },
    }
}

/// Plays the journal of a service that was killed, or is still running. `name` is for messages.
pub(crate) fn recover<C: Command>(
    name: &str,
    mut stored: Stored<C::State, C::Task>,
    journal: &state::Journal<'_>,
) -> Result<Stored<C::State, C::Task>, Error> {
    let damaged =
        |problem: &dyn std::fmt::Display| state::inconsistent(name, format!("in its journal, {problem}"));
    let flags = stored.progress.service.take().ok_or_else(|| damaged(&"no service has left its flags"))?;
    let flags: C::Flags = serde_json::from_value(flags).map_err(|error| damaged(&error))?;
    let mut task = Live::<C>::new(
        flags,
        Some(stored),
        Options { source: "the journal", ..Options::default() },
        &Unwatched,
    )?;
    let (mut lines, mut above, mut differences, mut answer) = (0, 0, 0, Vec::new());
    // A last line without an end was being written, so it had not been answered.
    for entry in journal.lines.split_inclusive(|&byte| byte == b'\n').filter(|entry| entry.ends_with(b"\n")) {
        lines += 1;
        let changed = || {
            damaged(&format!(
                "line {} has changed; to go on without it and those below, remove them",
                lines + 1
            ))
        };
        let parts: Vec<&RawValue> = serde_json::from_slice(entry).map_err(|_| changed())?;
        let [request, answered, sum @ ..] = &parts[..] else { return Err(changed()) };
        let [request, answered] = [request, answered].map(|part| part.get().as_bytes());
        above = checksum(above, request, answered);
        if journal.count.is_some() && sum.first().map(|sum| sum.get()) != Some(&above.to_string()) {
            return Err(changed());
        }
        let answered: Value = serde_json::from_slice(answered).map_err(|_| changed())?;
        answer.clear();
        protocol::handle(&mut task, lines + 1, request, Some(&answered), &mut answer, &Unwatched)?;
        let is_same = serde_json::from_slice(&answer).is_ok_and(|answer| agree(&answered, &answer));
        differences += u64::from(!is_same && answered.get("error").is_none());
    }
    let mut stored = task.into_stored().ok_or_else(|| damaged(&"there is no task"))?;
    let lost = journal.count.unwrap_or(0).saturating_sub(lines);
    let losses = [
        (lost, "that were answered are gone from its end"),
        (differences, "did not come out as they were answered"),
    ];
    for (count, what) in losses.into_iter().filter(|(count, _)| *count > 0) {
        stored.progress.losses.push(format!("in the journal of {name}, {count} request(s) {what}"));
    }
    Ok(stored)
}
