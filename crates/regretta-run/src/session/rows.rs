//! Where a row is, and what to do with one that cannot be read.

use regretta_data::{ErrorKind, Input, Table};
use serde::Deserialize;

use crate::attention::{Attention, Concern};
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
    /// The first, while it waits for the result. `None` for a caller that has no attention, and is warned at once.
    first: Option<String>,
}

impl BadRows {
    pub(crate) fn new(action: OnBadRow) -> Self {
        Self { action, count: 0, first: None }
    }

    pub(super) fn quiet(action: OnBadRow) -> Self {
        Self { action, count: 0, first: Some(String::new()) }
    }

    pub(super) fn are_skipped(&self) -> bool {
        self.action == OnBadRow::Skip
    }

    pub(super) fn review(&self, rows: u64, attention: &mut Attention) {
        let count = self.count;
        match self.first.as_deref() {
            _ if count == 0 => {}
            None | Some("") => attention.add(Concern::LeftOut, format!("{count} bad row(s) were skipped")),
            Some(first) => attention
                .add(Concern::LeftOut, format!("{count} of {rows} rows were skipped (the first is {first})")),
        }
    }

    /// Counts the row and lets the run go on, if the user allowed that and the fault is in this row alone.
    #[cold]
    pub(crate) fn skip(&mut self, error: regretta_data::Error, monitor: &dyn Monitor) -> Result<(), Error> {
        if error.kind != ErrorKind::Row || self.action == OnBadRow::Error {
            return Err(error.into());
        }
        self.count += 1;
        match &mut self.first {
            Some(first) if self.count == 1 => *first = error.to_string(),
            Some(_) if self.count <= NAMED => monitor.note(&format!("skipped {error}")),
            None if self.count <= NAMED => monitor.warn(&format!("skipped {error}")),
            _ => {}
        }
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
