//! What tells one cell from another, however the table was saved.

use super::Table;
use crate::{Cell, Error, digest, number};

impl Table<'_> {
    /// A cell that names something: a category, an action or an id. It is [`cell`](Self::cell), but what no float
    /// holds is text: a long whole number, or a hash such as `9e677173`.
    #[inline]
    pub fn label(&self, column: usize) -> Result<Cell<'_>, Error> {
        match self.cell(column) {
            Ok(Cell::Number(value)) if value.abs() >= number::EXACT => {
                Ok(number::lost_digits(self.text(column), value).map_or(Cell::Number(value), Cell::Text))
            }
            Err(_) if number::is_too_large(self.text(column)) => Ok(Cell::Text(self.text(column))),
            cell => cell,
        }
    }

    /// A digest of a cell's value; `None` for a missing one. It is the same in every format and every release:
    /// for `1` and `"1.00"`, for `True` and `true`, and for any spelling of a time. Fractions count to nine digits.
    #[inline]
    pub fn digest(&self, column: usize) -> Option<u64> {
        match self.plain_number(column) {
            Some(value) if value.abs() < digest::LEAST_TIME => Some(digest::of_number(value)),
            _ => self.other_digest(column),
        }
    }

    fn other_digest(&self, column: usize) -> Option<u64> {
        match self.label(column) {
            Ok(Cell::Missing) => None,
            Ok(Cell::Number(value)) => {
                Some(self.days_by_name(column, value).map_or(digest::of_number(value), digest::of_days))
            }
            Ok(Cell::Date(days) | Cell::EitherDate(days, _)) => Some(digest::of_days(days)),
            Ok(Cell::Text(text)) => Some(digest::of_text(text)),
            Err(_) => Some(self.text(column))
                .filter(|text| !text.is_empty() && !text.eq_ignore_ascii_case("nan"))
                .map(digest::of_text),
        }
    }

    /// Whether the file or frame says that a column holds categories, even if they are numbers.
    pub fn is_category(&self, column: usize) -> bool {
        self.columns[column].is_category
    }
}
