//! The cells of the current row.

use super::{Rows, Table};
use crate::cell::{Fault, MISSING_WORDS, Rules};
use crate::text::{quoted, trim};
use crate::value::Value;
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

/// Why a cell cannot be read: its value, or the storage of its column.
enum Failure {
    Cell(Fault),
    Column(Error),
}

impl Table<'_> {
    /// A cell of the current row as it is stored.
    #[inline]
    pub(super) fn value(&self, column: usize) -> Result<Value<'_>, &Error> {
        match &self.rows {
            Rows::Frame(frame) => Ok(frame.value(self.columns[column].position)),
            Rows::Parquet(file) => file.value(self.columns[column].position),
            _ => Ok(self
                .record
                .number(column)
                .map_or_else(|| Value::Text(self.record.text(column)), Value::Float)),
        }
    }

    /// A cell of the current row as it is written, or as a CSV file would have it.
    #[inline]
    pub fn text(&self, column: usize) -> &str {
        if column < self.record.len() { self.record.text(column) } else { self.typed_text(column) }
    }

    fn typed_text(&self, column: usize) -> &str {
        match self.value(column) {
            Ok(Value::Text(text)) => trim(text),
            Ok(Value::Missing) | Err(_) => "",
            Ok(value) => {
                self.has_texts.set(true);
                self.columns[column].text.get_or_init(|| value.to_text())
            }
        }
    }

    /// A cell of the current row, if it is a number that needs no closer look.
    #[inline(always)]
    pub fn plain_number(&self, column: usize) -> Option<f64> {
        if column < self.record.len() { self.record.number(column) } else { self.typed_number(column) }
    }

    #[inline(never)]
    fn typed_number(&self, column: usize) -> Option<f64> {
        let number = match self.value(column) {
            Ok(Value::Float(value)) if number::is_allowed(value) => value,
            Ok(Value::Integer(value)) => value as f64,
            _ => return None,
        };
        (!self.rules.marks_missing(number)).then_some(number)
    }

    /// Writes the current row's [`plain_number`](Self::plain_number) in each of these columns. Returns whether all
    /// were such; the others are written as NaN.
    #[inline]
    pub fn plain_numbers(&self, columns: &[usize], numbers: &mut [f64]) -> bool {
        for (number, &column) in numbers.iter_mut().zip(columns) {
            *number = self.plain_number(column).unwrap_or(f64::NAN);
        }
        !numbers.iter().any(|number| number.is_nan())
    }

    /// A cell of the current row.
    #[inline(always)]
    pub fn cell(&self, column: usize) -> Result<Cell<'_>, Error> {
        self.plain_number(column).map_or_else(|| self.other_cell(column), |number| Ok(Cell::Number(number)))
    }

    fn other_cell(&self, column: usize) -> Result<Cell<'_>, Error> {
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

    /// The rules for a column's texts.
    pub(super) fn rules_of(&self, column: usize) -> &Rules {
        let Rows::Parquet(file) = &self.rows else { return &self.rules };
        let column = &self.columns[column];
        column
            .rules
            .get_or_init(|| Box::new(Rules::new(&self.options, file.nearby_texts(column.position).map(trim))))
    }

    fn read_cell(&self, column: usize) -> Result<Cell<'_>, Failure> {
        if let Rows::JsonLines(_, objects) | Rows::Objects(objects) = &self.rows
            && objects.is_nested(column)
        {
            let name = quoted(&self.names()[column]);
            let message = format!("an array or an object is not a cell; flatten it, or pass --drop {name}");
            return Err(Failure::Cell(Fault::Other(message)));
        }
        let cell = match self.value(column).map_err(|error| Failure::Column(error.clone()))? {
            Value::Float(value) => self.rules.number(value, || self.text(column)),
            Value::Integer(value) => self.rules.number(value as f64, || self.text(column)),
            Value::Time { moment, .. } => Ok(Cell::Date(moment.days)),
            Value::Missing => self.read_text(column, ""),
            Value::Text(text) => self.read_text(column, trim(text)),
        };
        cell.map_err(Failure::Cell)
    }

    fn read_text<'t>(&self, column: usize, text: &'t str) -> Result<Cell<'t>, Fault> {
        let rules = self.rules_of(column);
        let cell = rules.read(text)?;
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
