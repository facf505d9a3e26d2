//! What a service needs of a task, or of a task for each key.

use std::sync::Arc;

use serde_json::Value;

use super::Samples;
use crate::{Error, Finished, Monitor};

/// A request for a decision.
#[derive(Clone, Copy)]
pub(crate) struct Ask<'a> {
    pub(crate) line: u64,
    pub(crate) id: &'a str,
    /// A JSON object.
    pub(crate) row: &'a str,
    /// The prediction to score, if another model made it.
    pub(crate) served: Option<f64>,
    /// The decision that a journal has for it.
    pub(crate) answered: Option<&'a Value>,
}

/// One series in the metrics: its key, if there are keys, and its samples.
pub(crate) type Measured = (Option<String>, Arc<Samples>);

/// A live task of any kind. An id is the JSON of a number or a text, and `line` counts the requests, for messages.
pub(crate) trait Answering {
    fn ask(&mut self, ask: Ask<'_>, monitor: &dyn Monitor) -> Result<(), Error>;

    /// Makes the state of a new task that needs no row to show its columns, beyond these.
    fn begin_with(&mut self, columns: Vec<String>, monitor: &dyn Monitor) -> Result<(), Error>;

    /// Writes a waiting decision as a JSON object.
    fn answer(&mut self, id: &str, out: &mut Vec<u8>) -> Result<(), Error>;

    fn tell(&mut self, line: u64, id: &str, outcome: &str, monitor: &dyn Monitor) -> Result<(), Error>;

    fn forget(&mut self, id: &str) -> Result<(), Error>;

    fn pending(&self) -> Vec<&str>;

    /// How many columns the rows have had. A refused request that changes this goes into the journal.
    fn width(&self) -> usize;

    /// The columns of the latest row that the task does not use.
    fn unread_columns(&self) -> Vec<&str>;

    fn result(&mut self, monitor: &dyn Monitor) -> Result<Finished, Error>;

    /// Works on the result for a few milliseconds, and returns it once it is whole. Each key's part is as of the call that
    /// made it.
    fn result_in_parts(&mut self, monitor: &dyn Monitor) -> Result<Option<Finished>, Error> {
        self.result(monitor).map(Some)
    }

    /// The series with this number, in the order in which they joined; `None` past the last.
    fn measure(&mut self, series: usize) -> Result<Option<Measured>, Error>;

    /// Fixes the moment of a state file, and drops any earlier one. Returns whether there is a state yet.
    fn begin_snapshot(&mut self, has_journal: bool) -> Result<bool, Error>;

    /// Appends the next few milliseconds' worth of that file, as of that moment. Returns whether it was the last.
    fn snapshot_part(&mut self, out: &mut Vec<u8>) -> Result<bool, Error>;
}
