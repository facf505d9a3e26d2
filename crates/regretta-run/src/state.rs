//! State files: one JSON object with a format name, a version, a kind, the state and its checksum.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use crate::Error;
use crate::files::Draft;

const FORMAT: &str = "regretta-state";
/// Raise it, and add a migration, whenever a stored type of any crate changes so that old files do not fit.
const VERSION: u64 = regretta::STATE_VERSION;

/// What can be kept in a state file.
pub trait State: Serialize + DeserializeOwned {
    /// Who wrote it, so that no other command reads it.
    const KIND: &'static str;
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

/// Writes the state in the file format.
pub fn encode<S: State>(state: &S, mut out: impl Write) -> io::Result<()> {
    write!(out, r#"{{"format":"{FORMAT}","version":{VERSION},"kind":"{}","state":"#, S::KIND)?;
    let mut body = BufWriter::with_capacity(1 << 16, Hashing(&mut out, Sha256::new()));
    serde_json::to_writer(&mut body, state)?;
    let checksum = body.into_inner().map_err(io::IntoInnerError::into_error)?.1.finalize();
    writeln!(out, r#","sha256":"{checksum:x}"}}"#)
}

/// Reads what [`encode`] wrote. `name` is for messages.
pub fn decode<S: State>(name: &str, bytes: &[u8]) -> Result<S, Error> {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        format: String,
        version: u64,
        kind: String,
        #[serde(borrow)]
        state: &'a RawValue,
        sha256: String,
    }
    let refuse = |problem: String| Error::input(format!("{name}: {problem}"));
    let unreadable =
        |error: serde_json::Error| refuse(format!("this is not a whole regretta state file ({error})"));
    let Envelope { format, version, kind, state, sha256 } =
        serde_json::from_slice(bytes).map_err(unreadable)?;
    if format != FORMAT {
        Err(refuse("this is not a regretta state file".to_owned()))
    } else if version != VERSION {
        Err(refuse(format!(
            "the state has format version {version}, and this release reads version {VERSION}; upgrade regretta"
        )))
    } else if kind != S::KIND {
        Err(refuse(format!("this is a state of {kind:?}, not of {:?}", S::KIND)))
    } else if sha256 != format!("{:x}", Sha256::digest(state.get())) {
        Err(refuse("the state does not match its checksum: the file is damaged or was edited".to_owned()))
    } else {
        serde_json::from_str(state.get()).map_err(unreadable)
    }
}

/// Replaces the file atomically.
pub fn save<S: State>(state: &S, path: &Path) -> Result<(), Error> {
    Draft::new(path)
        .and_then(|mut draft| encode(state, &mut draft).and_then(|()| draft.publish(true)))
        .map_err(Error::io(path))
}

/// Reads a state file.
pub fn load<S: State>(path: &Path) -> Result<S, Error> {
    decode(&path.display().to_string(), &std::fs::read(path).map_err(Error::io(path))?)
}

/// The state to continue, if a file is named and exists.
pub fn resume<S: State>(path: Option<&Path>) -> Result<Option<S>, Error> {
    path.filter(|path| path.exists()).map(load).transpose()
}

/// The settings that have a value, by name.
pub(crate) fn stated(settings: &impl Serialize) -> impl Iterator<Item = (String, Value)> {
    let fields = if let Ok(Value::Object(fields)) = serde_json::to_value(settings) {
        fields
    } else {
        Default::default()
    };
    fields.into_iter().filter(|(_, value)| {
        !(value.is_null() || *value == false || value.as_array().is_some_and(Vec::is_empty))
    })
}

/// Refuses a setting that differs from the one that the state was made with.
pub(crate) fn agree<T: Serialize>(stored: &T, given: &T) -> Result<(), Error> {
    let stored: serde_json::Map<_, _> = stated(stored).collect();
    let spelling = |value: &Value| regretta_data::fold(&value.to_string());
    match stated(given).find(|(name, value)| stored.get(name).map(spelling) != Some(spelling(value))) {
        None => Ok(()),
        Some((name, value)) => {
            let held = stored.get(&name).map_or("none".to_owned(), Value::to_string);
            let flag = name.replace('_', "-");
            Err(Error::input(format!(
                "--{flag} {value} conflicts with the state, which has {held}; leave it out, or start a new state"
            )))
        }
    }
}
