use std::path::Path;

/// Why a use case gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Bad settings or bad input. The message names the cause and, for a file, the place.
    #[error("{0}")]
    Input(String),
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

impl Error {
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
