//! What the loop over a table plays its rows on, and where the decisions go.

use std::io::{self, Write};

use regretta_data::{Input, Table};

use super::{Committed, Retry};
use crate::attention::{Attention, Findings};
use crate::session::identity::Known;
use crate::session::{Caller, Cells, Origin, Setup};
use crate::{Error, Finished, Monitor, Reading};

/// What a state knows of its inputs and of its output.
#[derive(Default)]
pub(crate) struct Files {
    pub(crate) known: Known,
    pub(crate) appending: Option<Committed>,
}

/// What a task makes of a table's columns, as far as the rows' identity depends on it.
#[derive(Default)]
pub(crate) struct Roles {
    pub(crate) time: Option<usize>,
    /// For each column, whether the task uses it.
    pub(crate) reads: Vec<bool>,
    /// The columns that say which series a row belongs to.
    pub(crate) series: Vec<usize>,
    /// Whether the task cannot take a row whose time has passed.
    pub(crate) needs_order: bool,
}

/// Takes what becomes of each row.
pub(crate) trait Sink {
    /// Room for a decision's cells, if there is an output.
    fn cells(&mut self) -> Option<&mut Cells>;

    /// Hears of a decision that counts, once its cells are filled.
    fn decided(&mut self, round: u64) -> Result<(), Error>;

    fn skips_bad_rows(&self) -> bool;

    /// Hears of a bad row, and refuses it unless such rows are skipped.
    fn skip(&mut self, error: regretta_data::Error) -> Result<(), Error>;
}

/// What the loop adds to a result.
pub(crate) struct Ending {
    pub(crate) origin: Origin,
    pub(crate) attention: Attention,
    pub(crate) bad_rows: u64,
    pub(crate) is_stateless: bool,
}

/// One task of any kind, or one for each key. The methods that [`Command`](crate::session::Command) has too mean the
/// same here.
pub(crate) trait Player {
    fn roles(&self, input: &Input<'_>) -> Roles;

    fn latest_time(&self, table: &Table<'_>) -> Option<[f64; 2]>;

    fn restated(&mut self, input: &Input<'_>) -> Result<(), Error>;

    fn header(&self) -> Vec<String>;

    /// The greatest round that the output may have.
    fn decided(&self) -> u64;

    /// Takes the current row. It may put it off until it has to catch up.
    fn take(&mut self, input: &Input<'_>, sink: &mut dyn Sink, monitor: &dyn Monitor) -> Result<(), Error>;

    fn catch_up(&mut self, _sink: &mut dyn Sink, _monitor: &dyn Monitor) -> Result<(), Error> {
        Ok(())
    }

    /// Counts a row that could not be read.
    fn skipped(&mut self);

    fn check_input(&self, input_has_ended: bool) -> Result<(), Error>;

    /// Writes the start of a state file, and leaves `files` as it was.
    fn write(&mut self, files: &mut Files, out: &mut dyn Write) -> io::Result<()>;

    /// The result. It is about every decision, also those whose outcome a state would still hold back.
    fn conclude(&mut self, input: &Input<'_>, ending: Ending, caller: &Caller<'_>)
    -> Result<Finished, Error>;

    /// Warns of those of a result's findings that have not been shown yet.
    fn show(&self, findings: &[String], monitor: &dyn Monitor);
}

/// Matches a task with an input that is at its first row.
pub(crate) type Begin<'a> =
    Box<dyn FnOnce(&mut Input<'_>, &Setup<'_>, &Start<'_>) -> Result<Box<dyn Player + 'a>, Error> + 'a>;

/// What a player starts with, beside the [`Setup`].
pub(crate) struct Start<'a> {
    /// What has been found so far. The setup's monitor adds to it.
    pub(crate) findings: &'a Findings,
    /// The front end's own monitor.
    pub(crate) monitor: &'a dyn Monitor,
}

/// A state that has been read, or none, before the input is opened.
pub(crate) struct Opening<'a> {
    pub(crate) reading: Reading,
    pub(crate) files: Files,
    pub(crate) retry: Retry,
    /// A column that the header must have.
    pub(crate) known_column: Option<String>,
    pub(crate) begin: Begin<'a>,
}
