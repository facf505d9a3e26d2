//! The cells of the current row.

use super::{Rows, Table};
use crate::block::NESTED;
use crate::cell::{Fault, MISSING_WORDS, Value};
use crate::text::{cleaned, quoted};
use crate::time::iso_text;
use crate::{Cell, Error, number};

/// What a column's cells have been so far, for hints.
#[derive(Clone, Copy, Default)]
pub(super) struct Seen {
    blank: bool,
    /// The first of the usual words for a missing cell, by its position among them.
    missing_word: Option<u8>,
    text: bool,
    leading_zero: bool,
}

impl Seen {
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            blank: self.blank || other.blank,
            missing_word: self.missing_word.into_iter().chain(other.missing_word).min(),
            text: self.text || other.text,
            leading_zero: self.leading_zero || other.leading_zero,
        }
    }
}

/// Why a cell cannot be read: its value, or the storage of its column.
enum Failure {
    Cell(Fault),
    Column(Error),
}

impl Table<'_> {
    /// What is held for a cell of the current row, beside its number.
    #[inline(always)]
    pub(super) fn value(&self, column: usize) -> Result<Value<'_>, &Error> {
        match &self.rows {
            Rows::Columns(columns) => {
                columns.value(&self.cursor, column, self.columns[column].position, &self.rules)
            }
            Rows::Picked(picked) => picked.value(&self.cursor, column),
            _ => Ok(Value::Text(self.cursor.record().written(column))),
        }
    }

    /// A cell of the current row as it is written, or as a CSV file would have it.
    #[inline]
    pub fn text(&self, column: usize) -> &str {
        match self.value(column) {
            Ok(Value::Text(text)) if !text.is_empty() => cleaned(text),
            Ok(value) => self.spelled_out(column, value),
            Err(_) => "",
        }
    }

    /// Sixteen bytes from the start of a cell, and its length, where that is quicker than its [`text`](Self::text).
    /// Cells with the same bytes have the same text.
    #[inline(always)]
    pub fn head(&self, column: usize) -> Option<(u128, usize)> {
        match &self.rows {
            Rows::Columns(columns) => columns.head(&self.cursor, self.columns[column].position),
            Rows::Picked(picked) if picked.is_typed() => None,
            _ => self.cursor.record().head(column),
        }
    }

    fn spelled_out(&self, column: usize, value: Value<'_>) -> &str {
        let spell = |text: &dyn Fn() -> String| {
            self.columns[column].text.get_or_init(|| {
                self.with_text.borrow_mut().push(column);
                text()
            })
        };
        match (value, self.cursor.record().number(column)) {
            (Value::Time { moment, has_clock }, _) => spell(&|| iso_text(moment, has_clock)),
            (Value::Number(value), _) | (_, Some(value)) => spell(&|| number::to_text(value)),
            _ => "",
        }
    }

    /// A cell of the current row, if it is a number that needs no closer look.
    #[inline(always)]
    pub fn plain_number(&self, column: usize) -> Option<f64> {
        let number = self.cursor.record().number(column);
        if number.is_none() && matches!(self.rows, Rows::Columns(_)) {
            self.decoded_number(column)
        } else {
            number
        }
    }

    #[inline(never)]
    fn decoded_number(&self, column: usize) -> Option<f64> {
        self.value(column).ok().and(self.cursor.record().number(column))
    }

    /// Writes the current row's [`plain_number`](Self::plain_number) in each of these columns. Returns whether all
    /// were such; the others are written as NaN.
    #[inline]
    pub fn plain_numbers(&self, columns: &[usize], numbers: &mut [f64]) -> bool {
        let held = self.cursor.record().numbers();
        let mut are_plain = true;
        for (number, &column) in numbers.iter_mut().zip(columns) {
            *number = held.get(column).map_or(f64::NAN, std::cell::Cell::get);
            are_plain &= number::is_allowed(*number);
        }
        are_plain || self.decode_numbers(columns, numbers)
    }

    #[inline(never)]
    fn decode_numbers(&self, columns: &[usize], numbers: &mut [f64]) -> bool {
        let (is_typed, mut are_plain) = (matches!(self.rows, Rows::Columns(_)), true);
        for (number, &column) in
            numbers.iter_mut().zip(columns).filter(|(number, _)| !number::is_allowed(**number))
        {
            *number = is_typed.then(|| self.decoded_number(column)).flatten().unwrap_or(f64::NAN);
            are_plain &= !number.is_nan();
        }
        are_plain
    }

    /// A cell of the current row.
    #[inline(always)]
    pub fn cell(&self, column: usize) -> Result<Cell<'_>, Error> {
        self.cursor
            .record()
            .number(column)
            .map_or_else(|| self.other_cell(column), |number| Ok(Cell::Number(number)))
    }

    #[inline]
    fn other_cell(&self, column: usize) -> Result<Cell<'_>, Error> {
        // Objects with sparse keys have little else.
        if self.cursor.record().is_empty_text(column) {
            self.columns[column].seen.update(|seen| Seen { blank: true, ..seen });
            return Ok(Cell::Missing);
        }
        self.filled_cell(column)
    }

    #[inline(never)]
    fn filled_cell(&self, column: usize) -> Result<Cell<'_>, Error> {
        self.read_cell(column).map_err(|failure| match failure {
            Failure::Cell(fault) => self.error(column, fault.advice()),
            Failure::Column(error) => error,
        })
    }

    /// A cell of the current row that must be a number.
    #[inline]
    pub fn number(&self, column: usize) -> Result<f64, Error> {
        self.plain_number(column).map_or_else(|| self.other_number(column), Ok)
    }

    fn other_number(&self, column: usize) -> Result<f64, Error> {
        match self.read_cell(column) {
            Ok(Cell::Number(value)) => Ok(value),
            Ok(Cell::Missing) => Err(self.error(column, "the number is missing")),
            // `--missing NaN` would be no remedy here.
            Ok(_) | Err(Failure::Cell(Fault::NotANumber(_))) => {
                Err(self.error(column, format!("{} is not a number", quoted(self.text(column)))))
            }
            Err(Failure::Cell(Fault::Other(message))) => Err(self.error(column, message)),
            Err(Failure::Column(error)) => Err(error),
        }
    }

    #[inline(always)]
    fn read_cell(&self, column: usize) -> Result<Cell<'_>, Failure> {
        if self.cursor.record().numbers().get(column).is_some_and(|number| number.get() == NESTED) {
            let name = quoted(&self.names()[column]);
            let message = format!("an array or an object is not a cell; flatten it, or pass --drop {name}");
            return Err(Failure::Cell(Fault::Other(message)));
        }
        let value = self.value(column).map_err(|error| Failure::Column(error.clone()))?;
        if let Some(number) = self.cursor.record().number(column) {
            return Ok(Cell::Number(number));
        }
        let cell = match value {
            Value::Number(value) => self.rules.number(value, || self.text(column)),
            Value::Time { moment, .. } => Ok(Cell::Date(moment.days)),
            Value::Text(text) => self.read_text(column, cleaned(text)),
        };
        cell.map_err(Failure::Cell)
    }

    #[inline(always)]
    fn read_text<'t>(&self, column: usize, text: &'t str) -> Result<Cell<'t>, Fault> {
        let rules = &self.rules;
        let cell = if text.is_empty() { Cell::Missing } else { rules.read(text)? };
        let mut seen = self.columns[column].seen.get();
        match cell {
            Cell::Text(_) => seen.text = true,
            Cell::Missing if text.is_empty() => seen.blank = true,
            Cell::Missing => {
                seen.missing_word =
                    seen.missing_word.or(rules.usual_missing_word(text).map(|word| word as u8));
            }
            _ => seen.leading_zero |= has_leading_zero(text),
        }
        self.columns[column].seen.set(seen);
        Ok(cell)
    }

    /// Notes how one of the first cells is written, as most numbers are later read with no look at their text.
    pub(super) fn note_spelling(&self, column: usize, text: &str) {
        if has_leading_zero(text) {
            self.columns[column].seen.update(|seen| Seen { leading_zero: true, ..seen });
        }
    }

    /// A word such as `NA` that was taken for a missing cell in a column of texts that also has empty cells. It
    /// may be a value, which `--not-missing` would keep.
    pub fn missing_word_beside_blanks(&self, column: usize) -> Option<&'static str> {
        let seen = self.columns[column].seen.get();
        seen.missing_word.filter(|_| seen.blank && seen.text).map(|word| MISSING_WORDS[usize::from(word)])
    }

    /// Whether a column has numbers such as `01234`, which are more often codes than amounts.
    pub fn has_leading_zeros(&self, column: usize) -> bool {
        self.columns[column].seen.get().leading_zero
    }
}

/// Two digits are left out: `01` is usually a month or an hour.
fn has_leading_zero(text: &str) -> bool {
    text.len() > 2 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit())
}
