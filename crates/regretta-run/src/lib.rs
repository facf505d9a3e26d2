//! The use cases behind the command line and the Python package.
//!
//! Each has a module with its flags and an [`Outcome`]. The [`tasks`] share one session. A setting is declared once: its
//! field is the flag, its comment the help, and its name the key in a state file and in Python.

mod accuracy;
pub mod allocate;
mod attention;
pub mod audit;
pub mod bound;
pub mod combine;
mod error;
mod features;
mod figures;
mod files;
mod interval;
mod keys;
mod lazy;
pub mod learn;
mod limits;
mod monitor;
mod outcome;
pub mod portfolio;
pub mod predict;
pub mod provision;
mod reading;
pub mod reproduce;
mod serve;
mod session;
pub mod simulate;
pub mod state;
pub mod tasks;
pub mod text;
mod timeline;

pub use error::{Code, Error};
pub(crate) use figures::Figures;
pub use files::keep_apart;
pub use keys::merge as merge_keys;
pub use lazy::Lazy;
pub(crate) use monitor::pulse;
pub use monitor::{Monitor, Unwatched};
pub use outcome::{Finished, Outcome};
pub use reading::Reading;
pub use serve::{LiveSession, Service};
pub use session::{Caller, Job};

/// The probability with which a guarantee may fail, unless the user says otherwise.
pub const DEFAULT_DELTA: f64 = 0.05;

/// Reads an enum's name as a flag's value, with the spelling that serde gives it.
fn named<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_value(text.to_lowercase().into())
        .map_err(|error| error.to_string().replace("variant", "name"))
}
