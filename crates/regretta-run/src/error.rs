use std::path::Path;

/// Why a use case gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad settings or bad input. The message names the cause and, for a file, the place.
    #[error("{0}")]
    Input(String),
    /// A refusal that a program may want to tell from the others.
    #[error("{1}")]
    Refused(Code, String),
    /// A file could not be read or written.
    #[error("{path}: {source}")]
    Io {
        /// The file.
        path: String,
        /// What the system said.
        source: std::io::Error,
    },
    /// The user asked to stop.
    #[error("interrupted")]
    Interrupted,
}

/// Why a request or a run was refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// The line is not a request.
    BadRequest,
    /// A value cannot be read, or is not allowed.
    BadInput,
    /// The id has been asked before.
    DuplicateId,
    /// The id was never asked.
    UnknownId,
    /// The id has had its outcome, or was given up.
    EndedId,
    /// The state holds some of the rows, or may hold them.
    RepeatedInput,
    /// Another run is using the state.
    Locked,
    /// The state is damaged, or is not one of this task or release.
    BadState,
}

impl Code {
    /// As `serve` writes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::BadRequest => "bad_request",
            Self::BadInput => "bad_input",
            Self::DuplicateId => "duplicate_id",
            Self::UnknownId => "unknown_id",
            Self::EndedId => "ended_id",
            Self::RepeatedInput => "repeated_input",
            Self::Locked => "locked",
            Self::BadState => "bad_state",
        }
    }
}

impl Error {
    /// Why it was refused; `None` for a failure of the system, and for an interrupt.
    pub(crate) fn code(&self) -> Option<Code> {
        match self {
            Self::Input(_) => Some(Code::BadInput),
            Self::Refused(code, _) => Some(*code),
            Self::Io { .. } | Self::Interrupted => None,
        }
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::Input(message.into())
    }

    /// An adapter for `map_err` that names the file.
    pub fn io<E: Into<std::io::Error>>(path: &Path) -> impl Fn(E) -> Self {
        move |source| Self::Io { path: path.display().to_string(), source: source.into() }
    }
}

impl From<regretta::Error> for Error {
    fn from(error: regretta::Error) -> Self {
        Self::Input(error.to_string())
    }
}

impl From<regretta_data::Error> for Error {
    fn from(error: regretta_data::Error) -> Self {
        match error.kind {
            regretta_data::ErrorKind::Interrupted => Self::Interrupted,
            _ => Self::Input(error.to_string()),
        }
    }
}
