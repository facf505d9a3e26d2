//! What a file's first cells show of its decimal mark and its order of day and month.

use serde::{Deserialize, Serialize};

use crate::{DateOrder, Decimal, date, number};

/// How a file writes what can be read in two ways.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conventions {
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The order of day and month.
    pub date_order: Option<DateOrder>,
}

/// Which of two conventions have been the only way to read some cell.
#[derive(Default)]
struct Evidence([bool; 2]);

impl Evidence {
    fn note(&mut self, [first, second]: [bool; 2]) {
        self.0[0] |= first && !second;
        self.0[1] |= second && !first;
    }

    /// The choice that the evidence supports, if it supports just one.
    fn sole<T>(&self, [first, second]: [T; 2]) -> Option<T> {
        match self.0 {
            [true, false] => Some(first),
            [false, true] => Some(second),
            _ => None,
        }
    }
}

impl Conventions {
    /// What these cells show: a cell is evidence if only one convention can read it.
    pub(crate) fn shown_by<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        const DECIMALS: [Decimal; 2] = [Decimal::Point, Decimal::Comma];
        const ORDERS: [DateOrder; 2] = [DateOrder::Dmy, DateOrder::Mdy];
        let mut decimal = Evidence::default();
        let mut order = Evidence::default();
        for cell in cells {
            let is_plain = number::plain(cell).is_some();
            if !is_plain || (!decimal.0[0] && cell.contains('.')) {
                decimal.note(DECIMALS.map(|mark| number::spelled(cell, mark).is_some()));
            }
            if !is_plain {
                order.note(ORDERS.map(|order| date::shows(cell, order)));
            }
        }
        Self { decimal: decimal.sole(DECIMALS), date_order: order.sole(ORDERS) }
    }

    /// These, and `other` where they say nothing.
    #[must_use]
    pub(crate) fn or(self, other: Self) -> Self {
        Self { decimal: self.decimal.or(other.decimal), date_order: self.date_order.or(other.date_order) }
    }
}

/// Whether a column has both a number such as `990` and one such as `1.020`. A program that leaves out the
/// decimals of the first would not end the second with 0, so that point may separate thousands.
pub(crate) fn points_may_group<'a>(column: impl Iterator<Item = &'a str>) -> bool {
    let mut has_whole = false;
    let mut has_group = false;
    for cell in column.filter(|cell| number::plain(cell).is_some_and(|value| value != 0.0)) {
        has_whole |= !cell.contains('.');
        has_group |= cell.ends_with('0') && cell.len() > 4 && cell.as_bytes()[cell.len() - 4] == b'.';
    }
    has_whole && has_group
}
