//! State files. The first line is one JSON object: a format name, a version, a kind, the state and its checksum.
//! Lines after it are the journal of a service that is running or was killed.

mod migrate;
mod settings;

use std::borrow::Cow;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

pub(crate) use migrate::TextDigest;
pub(crate) use settings::{agree, stated};

use crate::files::Draft;
use crate::session::Retry;
use crate::{Code, Error};

const FORMAT: &str = "regretta-state";
/// Raise it, and add a migration, whenever a stored type of any crate changes so that old files do not fit.
const VERSION: u64 = regretta::STATE_VERSION;

/// Ends the kind of a state that has one of its task for each key.
pub(crate) const BY_KEY: &str = " by key";

/// Where the first line has the number of the journal's lines, which a service overwrites.
pub(crate) const JOURNAL_COUNT: std::ops::Range<usize> = {
    let start = r#"{"format":"","version":0,"journal":"#.len() + FORMAT.len();
    start..start + 12
};

/// A digest that is the same in every release.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> u64 {
    Sha256::digest(bytes)[..8].iter().fold(0, |digest, &byte| digest << 8 | u64::from(byte))
}

/// What can be kept in a state file.
pub trait State: Serialize + DeserializeOwned {
    /// Who wrote it, so that no other command reads it.
    const KIND: &'static str;

    /// Refuses a state whose parts do not fit together.
    fn validate(&self) -> Result<(), regretta::Error> {
        Ok(())
    }
}

/// All that a state file holds.
pub(crate) struct Contents<'a, S, P> {
    pub(crate) state: S,
    /// What the session keeps beside a command's state.
    pub(crate) progress: Option<P>,
    pub(crate) retry: Retry,
    pub(crate) journal: Journal<'a>,
    /// Each key's number, and its own state file, in order.
    pub(crate) keys: Vec<(usize, &'a RawValue)>,
}

/// What follows a state file's first line.
pub(crate) struct Journal<'a> {
    pub(crate) lines: &'a [u8],
    /// How many there should be; `None` in a format whose lines have no checksums.
    pub(crate) count: Option<u64>,
}

impl Journal<'_> {
    pub(crate) fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.count.unwrap_or(0) == 0
    }
}

struct Hashing<W>(W, Sha256);

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.0.write(bytes)?;
        self.1.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn write_json(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    let mut buffered = BufWriter::with_capacity(1 << 16, out);
    serde_json::to_writer(&mut buffered, value)?;
    buffered.into_inner().map(drop).map_err(io::IntoInnerError::into_error)
}

/// One type's JSON, read as another. It takes a state's own writer and reader: `to_value` and `from_value` would
/// compile a second of each for every type inside, which lengthens the build.
pub(crate) fn recast<T: DeserializeOwned>(value: &impl Serialize) -> Option<T> {
    let mut text = Vec::new();
    write_json(&mut text, value).ok()?;
    serde_json::from_str(str::from_utf8(&text).ok()?).ok()
}

fn write_part(out: &mut dyn Write, [key, checksum_key]: [&str; 2], part: &impl Serialize) -> io::Result<()> {
    write!(out, r#","{key}":"#)?;
    let mut body = Hashing(&mut *out, Sha256::new());
    write_json(&mut body, part)?;
    let checksum = body.1.finalize();
    write!(out, r#","{checksum_key}":"{checksum:x}""#)
}

/// Writes a state file, all but its [`end`].
pub(crate) fn begin(
    kind: &str,
    state: &impl Serialize,
    progress: Option<&impl Serialize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let width = JOURNAL_COUNT.len();
    out.write_all(
        format!(r#"{{"format":"{FORMAT}","version":{VERSION},"journal":{:<width$},"kind":"{kind}""#, 0)
            .as_bytes(),
    )?;
    write_part(out, ["state", "sha256"], state)?;
    progress.map_or(Ok(()), |progress| write_part(out, ["progress", "progress_sha256"], progress))
}

pub(crate) fn end(retry: Option<&Retry>, out: &mut dyn Write) -> io::Result<()> {
    retry.map_or(Ok(()), |retry| write_part(out, ["retry", "retry_sha256"], retry))?;
    writeln!(out, "}}")
}

fn write<S: State>(state: &S, progress: Option<&impl Serialize>, out: &mut dyn Write) -> io::Result<()> {
    begin(S::KIND, state, progress, out).and_then(|()| end(None, out))
}

/// The kind that a state file names. Only its head is read, as the rest may be huge.
pub(crate) fn written_kind(bytes: &[u8]) -> Option<&str> {
    const HEAD_BYTES: usize = 256;
    let head = bytes[..bytes.len().min(HEAD_BYTES)].utf8_chunks().next()?.valid();
    head.split_once(r#""kind""#)?.1.split('"').nth(1)
}

/// The task that wrote a state file, with keys or without.
pub(crate) fn kind_of(bytes: &[u8]) -> Option<String> {
    written_kind(bytes).map(|kind| kind.trim_end_matches(BY_KEY).to_owned())
}

/// Sets a field of a state file's progress to null, and leaves all else as it is.
pub(crate) fn forget(path: &Path, field: &str) -> Result<(), Error> {
    let edit = || {
        let bytes = std::fs::read(path)?;
        let envelope =
            serde_json::Deserializer::from_slice(&bytes).into_iter::<Envelope<'_>>().next().transpose()?;
        let Some((old, checksum)) =
            envelope.and_then(|envelope| envelope.progress.zip(envelope.progress_sha256))
        else {
            return Ok(());
        };
        let mut progress: serde_json::Value = serde_json::from_str(old.get())?;
        progress[field].take();
        let start = old.get().as_ptr().addr() - bytes.as_ptr().addr();
        let end = start + old.get().len() + r#","progress_sha256":"""#.len() + checksum.len();
        let mut draft = Draft::new(path)?;
        draft.write_all(&bytes[..start - r#","progress":"#.len()])?;
        write_part(&mut draft, ["progress", "progress_sha256"], &progress)?;
        draft.write_all(&bytes[end..]).and_then(|()| draft.publish(true))
    };
    edit().map_err(Error::io(path))
}

#[derive(Deserialize)]
struct Envelope<'a> {
    format: String,
    version: u64,
    kind: String,
    #[serde(borrow)]
    state: &'a RawValue,
    sha256: String,
    #[serde(borrow)]
    progress: Option<&'a RawValue>,
    progress_sha256: Option<String>,
    #[serde(borrow)]
    retry: Option<&'a RawValue>,
    retry_sha256: Option<String>,
    journal: Option<u64>,
    #[serde(borrow, default)]
    keys: Vec<(usize, &'a RawValue)>,
}

impl Envelope<'_> {
    fn check(&self, expected_kind: &str) -> Result<(), String> {
        let Self { version, kind, .. } = self;
        let checksum = |part: &RawValue| format!("{:x}", Sha256::digest(part.get()));
        if self.format != FORMAT {
            Err("this is not a regretta state file".to_owned())
        } else if !(1..=VERSION).contains(version) {
            Err(format!(
                "the state has format version {version}, and this release reads up to {VERSION}; upgrade regretta"
            ))
        } else if kind != expected_kind {
            Err(format!("this is a state of {kind:?}, not of {expected_kind:?}"))
        } else if self.sha256 != checksum(self.state)
            || self.progress_sha256 != self.progress.map(checksum)
            || self.retry_sha256 != self.retry.map(checksum)
        {
            Err("the state does not match its checksum: the file is damaged or was edited".to_owned())
        } else {
            Ok(())
        }
    }
}

pub(crate) fn inconsistent(name: &str, error: impl std::fmt::Display) -> Error {
    Error::Refused(
        Code::BadState,
        format!("{name}: the state is not consistent, so it is damaged or was edited: {error}"),
    )
}

/// Reads a file of any released version. `name` is for messages.
pub(crate) fn read<'a, S: State, P: DeserializeOwned>(
    name: &str,
    bytes: &'a [u8],
) -> Result<Contents<'a, S, P>, Error> {
    let contents = read_as::<S, P>(S::KIND, name, bytes)?;
    contents.state.validate().map_err(|error| inconsistent(name, error)).and(Ok(contents))
}

pub(crate) fn read_as<'a, S: DeserializeOwned, P: DeserializeOwned>(
    kind: &str,
    name: &str,
    bytes: &'a [u8],
) -> Result<Contents<'a, S, P>, Error> {
    let Contents { state, progress, retry, journal, keys } = read_texts(kind, name, bytes)?;
    let damaged = |error| inconsistent(name, error);
    let progress = progress.as_deref().map(serde_json::from_str).transpose().map_err(damaged)?;
    Ok(Contents { state: serde_json::from_str(&state).map_err(damaged)?, progress, retry, journal, keys })
}

/// The state and the progress as JSON of the current version.
fn read_texts<'a>(
    kind: &str,
    name: &str,
    bytes: &'a [u8],
) -> Result<Contents<'a, Cow<'a, str>, Cow<'a, str>>, Error> {
    let unreadable = |error: &dyn std::fmt::Display| {
        Error::Refused(Code::BadState, format!("{name}: this is not a whole regretta state file ({error})"))
    };
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<Envelope<'_>>();
    let envelope =
        values.next().ok_or_else(|| unreadable(&"it is empty"))?.map_err(|error| unreadable(&error))?;
    envelope.check(kind).map_err(|problem| Error::Refused(Code::BadState, format!("{name}: {problem}")))?;
    let Envelope { version, state, progress, retry, journal: count, mut keys, .. } = envelope;
    keys.sort_unstable_by_key(|(key, _)| *key);
    let journal = Journal { lines: bytes[values.byte_offset()..].trim_ascii_start(), count };
    let contents = || -> serde_json::Result<_> {
        let retry = retry.map(|retry| serde_json::from_str(retry.get())).transpose()?.unwrap_or_default();
        let (mut state, mut progress) =
            (Cow::from(state.get()), progress.map(|progress| Cow::from(progress.get())));
        if version < VERSION {
            let (old, old_progress) = (state.parse()?, progress.as_deref().map(str::parse).transpose()?);
            let (new, new_progress) = migrate::upgrade(kind, version, old, old_progress);
            (state, progress) =
                (new.to_string().into(), new_progress.map(|progress| progress.to_string().into()));
        }
        Ok(Contents { state, progress, retry, journal, keys })
    };
    contents().map_err(|error| inconsistent(name, error))
}

/// Replaces the file atomically.
pub(crate) fn save<S: State>(state: &S, progress: Option<&impl Serialize>, path: &Path) -> Result<(), Error> {
    Draft::new(path)
        .and_then(|mut draft| write(state, progress, &mut draft).and_then(|()| draft.publish(true)))
        .map_err(Error::io(path))
}

/// Writes a state that no session has run, for a pickle.
pub fn encode<S: State>(state: &S, mut out: impl Write) -> io::Result<()> {
    write(state, None::<&()>, &mut out)
}

/// Reads what [`encode`] wrote. `name` is for messages.
pub fn decode<S: State>(name: &str, bytes: &[u8]) -> Result<S, Error> {
    read::<S, serde::de::IgnoredAny>(name, bytes).map(|contents| contents.state)
}
