//! State files. The first line is one JSON object: a format name, a version, a kind, the state and its checksum.
//! Lines after it are the journal of a service that is running or was killed.

mod migrate;
mod settings;

use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

pub(crate) use settings::{agree, stated};

use crate::Error;
use crate::files::Draft;

const FORMAT: &str = "regretta-state";
/// Raise it, and add a migration, whenever a stored type of any crate changes so that old files do not fit.
const VERSION: u64 = regretta::STATE_VERSION;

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
pub(crate) struct Contents<S, P> {
    pub(crate) state: S,
    /// What the driver keeps beside a command's state.
    pub(crate) progress: Option<P>,
    pub(crate) journal: Vec<u8>,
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

fn write_part(out: &mut dyn Write, [key, checksum_key]: [&str; 2], part: &impl Serialize) -> io::Result<()> {
    write!(out, r#","{key}":"#)?;
    let mut body = BufWriter::with_capacity(1 << 16, Hashing(&mut *out, Sha256::new()));
    serde_json::to_writer(&mut body, part)?;
    let checksum = body.into_inner().map_err(io::IntoInnerError::into_error)?.1.finalize();
    write!(out, r#","{checksum_key}":"{checksum:x}""#)
}

pub(crate) fn write<S: State>(
    state: &S,
    progress: Option<&impl Serialize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    write!(out, r#"{{"format":"{FORMAT}","version":{VERSION},"kind":"{}""#, S::KIND)?;
    write_part(out, ["state", "sha256"], state)?;
    if let Some(progress) = progress {
        write_part(out, ["progress", "progress_sha256"], progress)?;
    }
    writeln!(out, "}}")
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
        } else if self.sha256 != checksum(self.state) || self.progress_sha256 != self.progress.map(checksum) {
            Err("the state does not match its checksum: the file is damaged or was edited".to_owned())
        } else {
            Ok(())
        }
    }
}

pub(crate) fn inconsistent(name: &str, error: impl std::fmt::Display) -> Error {
    Error::input(format!("{name}: the state is not consistent, so it is damaged or was edited: {error}"))
}

/// Reads a file of any released version. `name` is for messages.
pub(crate) fn read<S: State, P: DeserializeOwned>(name: &str, bytes: &[u8]) -> Result<Contents<S, P>, Error> {
    let unreadable = |error: &dyn std::fmt::Display| {
        Error::input(format!("{name}: this is not a whole regretta state file ({error})"))
    };
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<Envelope<'_>>();
    let envelope =
        values.next().ok_or_else(|| unreadable(&"it is empty"))?.map_err(|error| unreadable(&error))?;
    envelope.check(S::KIND).map_err(|problem| Error::input(format!("{name}: {problem}")))?;
    let from_text = |state: &str, progress: Option<&str>| -> serde_json::Result<(S, Option<P>)> {
        Ok((serde_json::from_str(state)?, progress.map(serde_json::from_str).transpose()?))
    };
    let parse = || {
        if envelope.version == VERSION {
            return from_text(envelope.state.get(), envelope.progress.map(RawValue::get));
        }
        let progress = envelope.progress.map(|progress| serde_json::from_str(progress.get())).transpose()?;
        let state = serde_json::from_str(envelope.state.get())?;
        let (state, progress) = migrate::upgrade(S::KIND, envelope.version, state, progress);
        // Through text again: a second reader for every stored type would lengthen the build by a tenth.
        from_text(&state.to_string(), progress.map(|progress| progress.to_string()).as_deref())
    };
    let (state, progress) = parse().map_err(|error| inconsistent(name, error))?;
    state.validate().map_err(|error| inconsistent(name, error))?;
    Ok(Contents { state, progress, journal: bytes[values.byte_offset()..].trim_ascii_start().to_vec() })
}

/// Replaces the file atomically.
pub(crate) fn save<S: State>(state: &S, progress: Option<&impl Serialize>, path: &Path) -> Result<(), Error> {
    Draft::new(path)
        .and_then(|mut draft| write(state, progress, &mut draft).and_then(|()| draft.publish(true)))
        .map_err(Error::io(path))
}

/// Writes a state that no driver has run, for a pickle.
pub fn encode<S: State>(state: &S, mut out: impl Write) -> io::Result<()> {
    write(state, None::<&()>, &mut out)
}

/// Reads what [`encode`] wrote. `name` is for messages.
pub fn decode<S: State>(name: &str, bytes: &[u8]) -> Result<S, Error> {
    read::<S, serde::de::IgnoredAny>(name, bytes).map(|contents| contents.state)
}
