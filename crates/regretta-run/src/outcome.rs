use std::fmt::Display;
use std::path::Path;

use serde::Serialize;

use crate::Error;

/// A finished run. `Serialize` gives its `--json` object and `Display` its summary.
pub trait Outcome: Serialize + Display {
    /// One self-contained HTML page.
    fn report(&self) -> Result<String, Error>;

    /// Whether every limit that the user set was met.
    fn limits_met(&self) -> bool {
        true
    }
}

/// Writes the outcome's page to `path`.
pub fn write_report(outcome: &impl Outcome, path: &Path) -> Result<(), Error> {
    std::fs::write(path, outcome.report()?).map_err(Error::io(path))
}
