//! The use cases behind the command line and the Python package.
//!
//! Each has a module with its settings, a `run` function and an [`Outcome`].

mod error;
mod monitor;
mod outcome;
pub mod text;

pub use error::Error;
pub use monitor::{Monitor, Unwatched};
pub use outcome::{Outcome, write_report};
