//! What a column holds. Its first value decides its kind, so nothing depends on later rows.

use std::collections::BTreeMap;
use std::fmt::Write;

use hashbrown::HashMap;
use regretta_data::{Cell, folded};
use serde::{Deserialize, Serialize, Serializer};

use super::{Alert, Watch};

/// Why a row cannot be used.
#[derive(Debug)]
pub(crate) struct Refusal {
    /// The column at fault.
    pub(crate) column: usize,
    /// What is wrong, and the remedy.
    pub(crate) message: String,
    /// Whether the fault is in the column as a whole, so that skipping rows would only hide it.
    pub(crate) whole_column: bool,
    /// The line at fault, if it is an earlier one.
    pub(crate) line: Option<u64>,
}

/// The first value, and the sum of the others' distances from it: a constant column has exactly its own mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mean {
    pub(super) first: f64,
    pub(super) excess: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    /// No value yet; whether a cell has been missing.
    Unseen { was_missing: bool },
    /// Numbers, or dates as days. A missing cell takes the mean so far. Cells that were missing before the
    /// first value had no entry, so the feature is measured from that value.
    Scalar { is_date: bool, feature: u32, origin: f64, mean: Mean },
    /// One feature for each value; a missing cell sets none. The first value is kept in case
    /// it turns out to be a slip in a column of numbers.
    Text {
        #[serde(serialize_with = "in_order")]
        levels: HashMap<Box<str>, u32>,
        numbers: u64,
        first: String,
        #[serde(skip)]
        line: Option<u64>,
    },
    /// Free text, whose features are its words.
    Words,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Column {
    pub(super) name: String,
    /// Whether the user said that it holds categories.
    pub(super) categorical: bool,
    pub(super) values: u64,
    pub(super) kind: Kind,
    pub(super) watch: Watch,
}

pub(super) const UNSEEN: Kind = Kind::Unseen { was_missing: false };

/// A category's key. The number 12 is one category however it is written, and a last full stop does not count.
#[inline]
pub(super) fn level<'a>(cell: Cell<'a>, room: &'a mut String) -> &'a str {
    room.clear();
    // Writing to a string cannot fail.
    _ = match cell {
        Cell::Text(text) => return folded(text.strip_suffix('.').unwrap_or(text), room),
        // The same digits, far sooner.
        Cell::Number(value) if value as i32 as f64 == value => write!(room, "{}", value as i32),
        Cell::Number(value) => write!(room, "{value}"),
        Cell::Date(day) | Cell::EitherDate(day, _) => write!(room, "day {day}"),
        Cell::Missing => Ok(()),
    };
    room
}

/// So that equal states have equal bytes.
fn in_order<S: Serializer>(levels: &HashMap<Box<str>, u32>, serializer: S) -> Result<S::Ok, S::Error> {
    levels.iter().collect::<BTreeMap<_, _>>().serialize(serializer)
}

impl Refusal {
    pub(super) fn new(column: usize, message: String) -> Self {
        Self { column, message, whole_column: false, line: None }
    }
}

impl Column {
    /// The number in a cell whose feature has this value, or the mean that stands in for it.
    pub(super) fn raw_value(&self, value: f64, cell: Cell<'_>) -> f64 {
        match (&self.kind, cell) {
            (Kind::Scalar { origin, .. }, _) => value + origin,
            (Kind::Unseen { .. }, Cell::Number(number)) if !self.categorical => number,
            // The first date has no calendar yet, and its number of days is no factor.
            (Kind::Unseen { .. }, Cell::Date(_)) if !self.categorical => 0.0,
            _ => value,
        }
    }

    /// Adds a value to a column of numbers or dates.
    #[inline]
    pub(super) fn count(&mut self, value: f64) -> Option<Alert> {
        self.values += 1;
        let Kind::Scalar { mean, is_date, .. } = &mut self.kind else { return None };
        mean.excess += value - mean.first;
        if *is_date { None } else { self.watch.value(value, self.values - 1) }
    }

    pub(super) fn looks_like_id(&self, least_values: u64) -> Option<String> {
        let Kind::Text { levels, .. } = &self.kind else { return None };
        (!self.categorical && self.values >= least_values && levels.len() as f64 >= 0.95 * self.values as f64).then(|| {
            let (name, new, values) = (&self.name, levels.len(), self.values);
            format!("column {name:?} has a new value in {new} of {values} rows, like an id; pass --drop {name:?}, or --categorical {name:?} to keep it, or --text {name:?} if it holds words")
        })
    }

    /// Refuses a text column that the evidence says is something else.
    pub(super) fn check_text(&self, column: usize, cell: Cell<'_>) -> Result<(), Refusal> {
        let Kind::Text { numbers, first: text, line, .. } = &self.kind else { return Ok(()) };
        if !self.categorical
            && *numbers == 1
            && self.values == 2
            && matches!(cell, Cell::Number(_) | Cell::Date(_))
        {
            let message = format!(
                "{text:?} is text, and the values after it are not; mend it, name it in --missing, or pass --categorical {:?}",
                self.name
            );
            return Err(Refusal { column, message, whole_column: true, line: *line });
        }
        Ok(())
    }
}
