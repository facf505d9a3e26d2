/// Why an argument or a round's feedback was refused. A refused call changes nothing.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an input lies outside its range.
    #[error("{name} {problem}")]
    Invalid {
        /// What was given.
        name: &'static str,
        /// What is wrong with it, and the remedy where there is one.
        problem: String,
    },
    /// A vector has the wrong number of entries.
    #[error("{name} has {found} entries, expected {expected}")]
    Shape {
        /// What was given.
        name: &'static str,
        /// The length that was needed.
        expected: usize,
        /// The length that was given.
        found: usize,
    },
}

impl Error {
    /// An [`Error::Invalid`] that reads "`name` `problem`".
    pub fn invalid(name: &'static str, problem: impl Into<String>) -> Self {
        Self::Invalid { name, problem: problem.into() }
    }
}
