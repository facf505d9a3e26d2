//! Typed columns in memory.

use std::borrow::Cow;

use crate::Error;
use crate::date::Moment;
use crate::text::quoted;
use crate::value::Value;

/// A frame's column. NaN and `None` are missing cells.
#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// Numbers.
    Numbers(Vec<f64>),
    /// Days since 1970.
    Times(Vec<f64>),
    /// Days since 1970 in UTC, each with its time zone's seconds east of UTC.
    ZonedTimes(Vec<(f64, i32)>),
    /// Texts, which are read as a file's cells are.
    Texts(Vec<Option<String>>),
}

/// Named columns of one length.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frame {
    /// What messages call it.
    pub name: String,
    /// The columns with their names, which may be empty.
    pub columns: Vec<(String, Column)>,
    /// The positions of the columns that were a pandas index.
    pub index: Vec<usize>,
}

impl Column {
    fn len(&self) -> usize {
        match self {
            Self::Numbers(values) | Self::Times(values) => values.len(),
            Self::ZonedTimes(times) => times.len(),
            Self::Texts(texts) => texts.len(),
        }
    }
}

/// A place in a frame.
pub(crate) struct FrameRows<'a> {
    pub(crate) frame: Cow<'a, Frame>,
    /// For each column, whether some time in it is not midnight.
    has_clock: Vec<bool>,
    length: usize,
    /// How many rows have been moved to.
    count: usize,
}

impl<'a> FrameRows<'a> {
    pub(crate) fn new(frame: Cow<'a, Frame>) -> Result<Self, Error> {
        let length = frame.columns.first().map_or(0, |(_, column)| column.len());
        if let Some((name, column)) = frame.columns.iter().find(|(_, column)| column.len() != length) {
            let message =
                format!("column {} has {} rows, and the first {length}", quoted(name), column.len());
            return Err(Error::file(&frame.name, message));
        }
        let has_clock = |(_, column): &(String, Column)| matches!(column, Column::Times(days) if days.iter().any(|day| day.fract().abs() > 0.0));
        Ok(Self { has_clock: frame.columns.iter().map(has_clock).collect(), frame, length, count: 0 })
    }

    /// The texts of the first rows.
    pub(crate) fn first_texts(&self, rows: usize) -> impl Iterator<Item = &str> {
        self.frame
            .columns
            .iter()
            .flat_map(move |(_, column)| match column {
                Column::Texts(texts) => &texts[..rows.min(texts.len())],
                _ => &[],
            })
            .filter_map(Option::as_deref)
    }

    /// Moves on, and returns the row's number from 0.
    pub(crate) fn advance(&mut self) -> Option<u64> {
        (self.count < self.length).then(|| {
            self.count += 1;
            self.count as u64 - 1
        })
    }

    /// Whether the current row is the last of several.
    pub(crate) fn is_last(&self) -> bool {
        self.count == self.length && self.length > 1
    }

    #[inline]
    pub(crate) fn value(&self, column: usize) -> Value<'_> {
        /// Every whole number up to here is a float.
        const EXACT: f64 = (1_u64 << 53) as f64;
        let row = self.count - 1;
        let time = |days: f64, offset, has_clock| {
            if days.is_finite() {
                Value::Time { moment: Moment { days, offset }, has_clock }
            } else {
                Value::Missing
            }
        };
        match &self.frame.columns[column].1 {
            Column::Numbers(values) => match values[row] {
                value if value.is_nan() => Value::Missing,
                // A frame does not say which columns held integers, and a label should read 1, not 1.0.
                value if value.abs() < EXACT && (value as i64 as f64).to_bits() == value.to_bits() => {
                    Value::Integer(value as i64)
                }
                value => Value::Float(value),
            },
            Column::Times(days) => time(days[row], None, self.has_clock[column]),
            Column::ZonedTimes(times) => time(times[row].0, Some(times[row].1), true),
            Column::Texts(texts) => texts[row].as_deref().map_or(Value::Missing, Value::Text),
        }
    }
}
