use std::fmt::Display;
use std::path::Path;

use regretta_report::Page;
use serde::Serialize;

use crate::{Error, files};

/// A finished run. `Serialize` gives its `--json` object and `Display` its summary.
pub trait Outcome: Serialize + Display {
    /// Its report.
    fn page(&self) -> Page;

    /// Whether every limit that the user set was met.
    fn limits_met(&self) -> bool {
        true
    }
}

/// Writes the outcome's page to `path`.
pub fn write_report(outcome: &impl Outcome, path: &Path) -> Result<(), Error> {
    files::write(path, outcome.page().to_string().as_bytes())
}
