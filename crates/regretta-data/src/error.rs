use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// What an [`Error`] allows next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// One row is bad, and reading can go on.
    Row,
    /// The file cannot be read further.
    File,
    /// The caller stopped waiting for a pipe.
    Interrupted,
}

/// A problem with a file, and where it is.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Error {
    /// What it allows next.
    pub kind: ErrorKind,
    /// The file, line and column, as far as they are known.
    place: String,
    message: String,
}

impl Error {
    /// A problem with the whole file.
    pub(crate) fn file(name: &str, message: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::File, place: name.to_owned(), message: message.to_string() }
    }

    /// A problem with one row, at a place such as "data.csv, line 3".
    pub fn row(place: String, message: impl fmt::Display) -> Self {
        Self { kind: ErrorKind::Row, place, message: message.to_string() }
    }

    /// The same problem, but one that skipping the row does not solve.
    #[must_use]
    pub fn fatal(self) -> Self {
        Self { kind: ErrorKind::File, ..self }
    }

    pub(crate) fn at(self, place: String) -> Self {
        Self { place, ..self }
    }

    pub(crate) fn io(name: &str, error: &std::io::Error) -> Self {
        let stopped = error.kind() == crate::source::STOPPED;
        Self {
            kind: if stopped { ErrorKind::Interrupted } else { ErrorKind::File },
            ..Self::file(name, error)
        }
    }
}

/// Runs a library's reader, some of which panic on damaged files.
pub(crate) fn guarded<T, E: fmt::Display>(
    name: &str,
    format: &str,
    read: impl FnOnce() -> Result<T, E>,
) -> Result<T, Error> {
    let cause = match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "it is damaged".to_owned(),
    };
    Err(Error::file(name, format!("cannot be read as {format} ({cause})")))
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)
    }
}
