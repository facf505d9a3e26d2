//! Where a row is, and what to do with one that cannot be read.

use regretta_data::{ErrorKind, Input, Table};
use serde::Deserialize;

use crate::{Error, Monitor};

/// The bad rows that are named when they are skipped. More would bury the other warnings.
const NAMED: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum OnBadRow {
    Error,
    Skip,
}

/// The bad rows of one input.
pub(crate) struct BadRows {
    action: OnBadRow,
    pub(crate) count: u64,
    first: Option<String>,
}

impl BadRows {
    pub(crate) fn new(action: OnBadRow) -> Self {
        Self { action, count: 0, first: None }
    }

    pub(super) fn are_skipped(&self) -> bool {
        self.action == OnBadRow::Skip
    }

    /// What to say at the end of an input of this many rows.
    pub(crate) fn finding(&self, rows: u64) -> Option<String> {
        self.first
            .as_ref()
            .map(|first| format!("{} of {rows} rows were skipped (the first is {first})", self.count))
    }

    /// Counts the row and lets the run go on, if the user allowed that and the fault is in this row alone.
    #[cold]
    pub(crate) fn skip(&mut self, error: regretta_data::Error, monitor: &dyn Monitor) -> Result<(), Error> {
        if error.kind != ErrorKind::Row || !self.are_skipped() {
            return Err(error.into());
        }
        self.count += 1;
        if self.count <= NAMED {
            monitor.note(&format!("skipped {error}"));
        }
        self.first.get_or_insert_with(|| error.to_string());
        Ok(())
    }
}

/// The file and the line of the current row, in words.
pub(crate) fn place(input: &Input<'_>) -> String {
    match input {
        Input::Table(table) => table.place(table.line()),
        Input::Svmlight(rows) => format!("{}, line {}", rows.name(), rows.line()),
    }
}

/// The input, for a command that needs named columns.
#[inline]
pub(crate) fn table<'a, 'b>(input: &'a Input<'b>) -> Result<&'a Table<'b>, regretta_data::Error> {
    match input {
        Input::Table(table) => Ok(table),
        Input::Svmlight(rows) => {
            Err(rows.error(0, "this command needs a table, and the file is svmlight").fatal())
        }
    }
}
