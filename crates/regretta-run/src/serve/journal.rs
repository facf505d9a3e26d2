//! The requests since a checkpoint, kept under it in the state file. Whoever loads the state plays them again.
//!
//! A line is `[request, answer, checksum]`, and then the time if the task has needed it. Each checksum covers the lines
//! above too, and the file's head says how many lines there are, so a change or a loss is noticed.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;

use regretta_data::chain_digests;
use serde_json::Value;
use serde_json::value::RawValue;

use super::live::{Live, Options};
use super::{Answering, clock, protocol};
use crate::session::{Command, Stored};
use crate::state::{self, JOURNAL_COUNT, digest};
use crate::{Error, Unwatched};

fn checksum(above: u64, request: &[u8], answer: &[u8], time: Option<u64>) -> u64 {
    let above = time.map_or(above, |time| chain_digests(above, time));
    chain_digests(above, chain_digests(digest(request), digest(answer))) >> 16
}

/// JSON has line breaks only between its values, where spaces do as well.
fn on_one_line(json: &[u8]) -> Cow<'_, [u8]> {
    if !json.contains(&b'\n') {
        return json.into();
    }
    json.iter().map(|&byte| if byte == b'\n' { b' ' } else { byte }).collect()
}

/// The lines under one checkpoint.
#[derive(Default)]
pub(super) struct Lines {
    pub(super) unwritten: Vec<u8>,
    count: u64,
    checksum: u64,
}

impl Lines {
    pub(super) fn push(&mut self, request: &[u8], answer: &[u8], time: Option<u64>) {
        let [request, answer] = [request, answer].map(on_one_line);
        self.count += 1;
        self.checksum = checksum(self.checksum, &request, &answer, time);
        [b"[", &*request, b",", &*answer].iter().for_each(|part| self.unwritten.extend_from_slice(part));
        [self.checksum].into_iter().chain(time).for_each(|number| _ = write!(self.unwritten, ",{number}"));
        self.unwritten.extend(b"]\n");
    }
}

pub(super) struct Journal {
    file: File,
    pub(super) lines: Lines,
}

impl Journal {
    /// The journal of a file that has just been written, with these lines in it.
    pub(super) fn open(path: &Path, lines: Lines) -> io::Result<Self> {
        let mut journal = Self { file: File::options().write(true).open(path)?, lines };
        journal.write_count().and(Ok(journal))
    }

    fn write_count(&mut self) -> io::Result<()> {
        self.file.seek(SeekFrom::Start(JOURNAL_COUNT.start as u64))?;
        self.file.write_all(format!("{:<width$}", self.lines.count, width = JOURNAL_COUNT.len()).as_bytes())
    }

    /// Writes the lines and then their count, so that a kill never leaves the count ahead. If it `syncs`, neither does
    /// a power cut.
    pub(super) fn flush(&mut self, syncs: bool) -> io::Result<()> {
        if self.lines.unwritten.is_empty() {
            return Ok(());
        }
        self.file.seek(SeekFrom::End(0))?;
        self.file.write_all(&self.lines.unwritten)?;
        self.lines.unwritten.clear();
        if syncs {
            self.file.sync_data()?;
        }
        self.write_count()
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

fn damaged(name: &str, problem: impl std::fmt::Display) -> Error {
    state::inconsistent(name, format!("in its journal, {problem}"))
}

/// A line's request, answer and time, if it is whole. `above` is the checksum so far, in a format that has them.
fn read_line<'a>(line: &'a [u8], above: Option<&mut u64>) -> Option<(&'a [u8], Value, Option<u64>)> {
    let parts: Vec<&RawValue> = serde_json::from_slice(line).ok()?;
    let [request, answered, sum @ ..] = &parts[..] else { return None };
    let [request, answered] = [request, answered].map(|part| part.get().as_bytes());
    let time = sum.get(1).and_then(|time| time.get().parse().ok());
    let is_whole = above.is_none_or(|above| {
        *above = checksum(*above, request, answered, time);
        sum.first().map(|sum| sum.get()) == Some(&above.to_string())
    });
    Some((request, serde_json::from_slice(answered).ok().filter(|_| is_whole)?, time))
}

/// Plays a journal's requests on the task of its checkpoint. Returns what it has lost, as findings. `name` is for
/// messages.
pub(crate) fn play(
    name: &str,
    task: &mut dyn Answering,
    journal: &state::Journal<'_>,
) -> Result<Vec<String>, Error> {
    let (mut lines, mut above, mut differences, mut answer) = (0, journal.count.map(|_| 0), 0, Vec::new());
    // A last line without an end was being written, so it had not been answered.
    for line in journal.lines.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n")) {
        let Some((request, answered, time)) = read_line(line, above.as_mut()) else {
            // Nor had one past the count, which a power cut may leave in pieces.
            if journal.count.is_some_and(|count| lines >= count) {
                break;
            }
            let remedy = "to go on without it and those below, remove them";
            return Err(damaged(name, format!("line {} has changed; {remedy}", lines + 2)));
        };
        lines += 1;
        answer.clear();
        clock::during(time, || {
            protocol::handle(task, lines + 1, request, Some(&answered), &mut answer, &Unwatched)
        })
        .0?;
        let is_same = serde_json::from_slice(&answer).is_ok_and(|answer| agree(&answered, &answer));
        differences += u64::from(!is_same && answered.get("error").is_none());
    }
    let losses = [
        (journal.count.unwrap_or(0).saturating_sub(lines), "that were answered are gone from its end"),
        (differences, "did not come out as they were answered"),
    ];
    let finding = |(count, what)| format!("in the journal of {name}, {count} request(s) {what}");
    Ok(losses.into_iter().filter(|(count, _)| *count > 0).map(finding).collect())
}

/// A service's flags, as its checkpoint keeps them for whoever plays the journal.
pub(crate) fn kept_flags(flags: &impl serde::Serialize) -> Option<Value> {
    serde_json::to_string(flags).ok()?.parse().ok()
}

pub(crate) fn flags_of<F: serde::de::DeserializeOwned>(name: &str, kept: Option<Value>) -> Result<F, Error> {
    let flags = kept.ok_or_else(|| damaged(name, "no service has left its flags"))?;
    serde_json::from_str(&flags.to_string()).map_err(|error| damaged(name, error))
}

/// Plays the journal of a service that was killed, or is still running.
pub(crate) fn recover<C: Command>(
    name: &str,
    mut stored: Stored<C::State, C::Task>,
    journal: &state::Journal<'_>,
) -> Result<Stored<C::State, C::Task>, Error> {
    let flags = flags_of(name, stored.progress.service.take())?;
    let options = Options { source: "the journal", ..Options::default() };
    let mut task = Live::<C>::new(flags, Some(stored), options, &Unwatched)?;
    let losses = play(name, &mut task, journal)?;
    let mut stored = task.into_stored().ok_or_else(|| damaged(name, "there is no task"))?;
    stored.progress.losses.extend(losses);
    Ok(stored)
}
