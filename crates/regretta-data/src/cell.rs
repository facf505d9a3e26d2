//! What a cell's text means.

use serde::{Deserialize, Serialize};

use crate::text::{quoted, trim};
use crate::{DateOrder, Decimal, date, number};

const MISSING: [&str; 8] = ["", "NA", "N/A", "#N/A", "null", "<NA>", "NaT", "?"];

/// A cell's value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cell<'a> {
    /// Empty, or a word for "not available".
    Missing,
    /// A finite number within the limit.
    Number(f64),
    /// A date or a time, in days since 1970.
    Date(f64),
    /// A date such as 01/02/2024 in a file that does not show its order: day first, and month first.
    EitherDate(f64, f64),
    /// Anything else.
    Text(&'a str),
}

/// How a file writes what can be read in two ways.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conventions {
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The order of day and month.
    pub date_order: Option<DateOrder>,
}

/// The choice that the evidence supports, if it supports just one.
fn sole<T>(seen: [bool; 2], [first, second]: [T; 2]) -> Option<T> {
    match seen {
        [true, false] => Some(first),
        [false, true] => Some(second),
        _ => None,
    }
}

impl Conventions {
    /// What these cells show: a cell is evidence if only one convention can read it.
    pub(crate) fn shown_by<'a>(cells: impl Iterator<Item = &'a str>) -> Self {
        let (decimals, orders) = ([Decimal::Point, Decimal::Comma], [DateOrder::Dmy, DateOrder::Mdy]);
        let (mut decimal, mut order) = ([false; 2], [false; 2]);
        let note = |seen: &mut [bool; 2], [first, second]: [bool; 2]| {
            *seen = [seen[0] || (first && !second), seen[1] || (second && !first)];
        };
        for cell in cells {
            let is_plain = number::plain(cell).is_some();
            if !(is_plain && (decimal[0] || !cell.contains('.'))) {
                note(&mut decimal, decimals.map(|mark| number::spelled(cell, mark).is_some()));
            }
            if !is_plain {
                note(&mut order, orders.map(|order| date::parse(cell, order).is_some()));
            }
        }
        Self { decimal: sole(decimal, decimals), date_order: sole(order, orders) }
    }

    /// These, and `other` where they say nothing.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self { decimal: self.decimal.or(other.decimal), date_order: self.date_order.or(other.date_order) }
    }

    /// Reads a cell; `missing` holds more spellings of a missing one.
    #[inline]
    pub fn read<'a>(self, text: &'a str, missing: &[String]) -> Result<Cell<'a>, String> {
        if missing.is_empty()
            && self.decimal != Some(Decimal::Comma)
            && let Some(value) = number::plain(text)
        {
            return number::checked(value, text).map(Cell::Number);
        }
        self.read_slowly(trim(text), missing)
    }

    fn read_slowly<'a>(self, text: &'a str, missing: &[String]) -> Result<Cell<'a>, String> {
        if MISSING
            .into_iter()
            .chain(missing.iter().map(String::as_str))
            .any(|word| word.eq_ignore_ascii_case(text))
        {
            return Ok(Cell::Missing);
        }
        let plain =
            number::plain(text).filter(|_| self.decimal != Some(Decimal::Comma) || !text.contains('.'));
        if self.decimal.is_none() && plain.is_none() && text.contains(',') {
            match [Decimal::Point, Decimal::Comma].map(|mark| number::spelled(text, mark)) {
                [Some(_), None] | [None, None] => {}
                _ => {
                    return Err(format!(
                        "the comma in {} could be a decimal mark; pass --decimal comma or --decimal point",
                        quoted(text)
                    ));
                }
            }
        }
        if let Some(value) = plain.or_else(|| number::spelled(text, self.decimal.unwrap_or(Decimal::Point))) {
            return number::checked(value, text).map(Cell::Number);
        }
        let [day_first, month_first] =
            [DateOrder::Dmy, DateOrder::Mdy].map(|order| date::parse(text, self.date_order.unwrap_or(order)));
        Ok(match (day_first, month_first) {
            (Some(first), Some(second)) if first != second => Cell::EitherDate(first, second),
            (Some(date), _) | (_, Some(date)) => Cell::Date(date),
            (None, None) => Cell::Text(text),
        })
    }
}
