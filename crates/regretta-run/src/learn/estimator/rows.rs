//! The rows that a program passes, and their features.

use std::hash::{BuildHasher, Hash};

use hashbrown::DefaultHashBuilder;
use regretta::check::MAX_MAGNITUDE;
use regretta::models::{Feature, check_row};
use regretta_data::{Cell, Conventions, Frame, Input, Table};

use crate::features::{Refusal, Schema};
use crate::learn::Settings;
use crate::{Error, Reading, Unwatched};

/// The rows of a matrix that are gathered together.
pub(super) const TILE: usize = 32;

/// One cell of a row.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// One that needs no reading. NaN is missing.
    Cell(Cell<'a>),
    /// A text, which is read as in a file.
    Text(&'a str),
    /// Days since 1970 in UTC, and on the wall clock.
    Time([f64; 2]),
}

/// The cells of some rows.
#[derive(Clone, Copy)]
pub enum Cells<'a> {
    /// A matrix: its numbers, and whether they run column by column.
    Dense(&'a [f64], bool),
    /// Compressed sparse rows: where each starts, the indices, the values, and the feature of index 0.
    Sparse(&'a [u64], &'a [u32], &'a [f64], u32),
    /// One row.
    Record(&'a [Value<'a>]),
    /// A frame. The columns of its index are passed over.
    Frame(&'a Frame),
}

/// Rows for an estimator.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// The columns' names. A model that began on a sparse matrix has none.
    pub names: &'a [&'a str],
    /// The cells.
    pub cells: Cells<'a>,
    /// The numbers of rows and of columns.
    pub shape: [usize; 2],
    /// Whether columns come and go, as in River. One that is left out counts as 0, and new ones join by name.
    pub is_open: bool,
}

/// Reads rows in their order.
pub(super) struct Reader<'a> {
    rows: Rows<'a>,
    table: Option<Table<'a>>,
    /// Each column's position in the schema and in the rows, by the first. New columns come last.
    columns: Vec<(usize, usize)>,
    /// Whether a row of numbers is its own features.
    is_plain: bool,
    /// The current row by the schema's positions, if it has numbers alone and no column is left out.
    numbers: Vec<f64>,
    has_numbers: bool,
    index: usize,
}

/// Whether none is missing or too large.
#[inline]
pub(super) fn are_usual(numbers: &[f64]) -> bool {
    numbers.iter().fold(true, |all, value| all & (value.abs() <= MAX_MAGNITUDE))
}

/// Writes numbers as the features from 0 on.
#[inline]
pub(super) fn write_plain(numbers: &[f64], row: &mut Vec<Feature>) {
    row.clear();
    row.extend(numbers.iter().enumerate().map(|(position, &value)| (position as u32, value)));
}

impl<'a> Reader<'a> {
    pub(super) fn new(rows: Rows<'a>, schema: &Schema) -> Result<Self, Error> {
        let names = rows.names;
        let mut columns: Vec<(usize, usize)> =
            names.iter().map(|name| schema.position(name).unwrap_or(usize::MAX)).zip(0..).collect();
        columns.sort_unstable_by_key(|&(position, column)| {
            (position, if rows.is_open && position == usize::MAX { names[column] } else { "" }, column)
        });
        if let Some(pair) =
            columns.windows(2).find(|pair| pair[0].0 == pair[1].0 && names[pair[0].1] == names[pair[1].1])
        {
            return Err(Error::input(format!("two columns are both named {:?}", names[pair[0].1])));
        }
        let new = columns.iter_mut().filter(|(position, _)| *position == usize::MAX);
        new.zip(schema.len()..).for_each(|(column, position)| column.0 = position);
        let table = match rows.cells {
            Cells::Frame(frame) => match Reading::default().open_frame(frame, &Unwatched)? {
                Input::Table(table) => Some(*table),
                Input::Svmlight(_) => None,
            },
            _ => None,
        };
        let numbers = vec![0.0; names.len()];
        let mut reader =
            Self { rows, table, columns, is_plain: false, numbers, has_numbers: false, index: 0 };
        reader.review(schema);
        Ok(reader)
    }

    fn review(&mut self, schema: &Schema) {
        self.is_plain = self.columns.len() == schema.len()
            && self.columns.last().is_some_and(|&(position, _)| position < schema.len())
            && schema.is_numeric()
            && schema.is_plain();
    }

    /// Whether no row can be refused once the first has passed.
    pub(super) fn is_safe(&self, schema: &Schema) -> bool {
        match self.rows.cells {
            _ if self.rows.shape[0] <= 1 => true,
            Cells::Dense(values, _) => schema.is_numeric() && are_usual(values),
            _ => false,
        }
    }

    /// The rows from `first` on, one after the other and in the schema's order, if their numbers are their features.
    pub(super) fn block<'b>(
        &'b self,
        first: usize,
        count: usize,
        room: &'b mut Vec<f64>,
    ) -> Option<&'b [f64]> {
        let (values, by_column) = match self.rows.cells {
            Cells::Dense(values, by_column) if self.is_plain => (values, by_column),
            Cells::Record(values) if self.is_plain => {
                room.clear();
                for &(_, column) in &self.columns {
                    let Value::Cell(Cell::Number(value)) = values[column] else { return None };
                    room.push(value);
                }
                return Some(room);
            }
            _ => return None,
        };
        let [rows, width] = self.rows.shape;
        let block = if !by_column && self.columns.iter().all(|(position, column)| position == column) {
            &values[first * width..][..count * width]
        } else {
            room.resize(count * width, 0.0);
            let [down, across] = if by_column { [1, rows] } else { [width, 1] };
            // In tiles, so that both the reads and the writes stay in the first cache.
            for (tile, start) in room.chunks_mut(TILE * width).zip((first..).step_by(TILE)) {
                for &(position, column) in &self.columns {
                    let cells = values[start * down + column * across..].iter().step_by(down);
                    tile.chunks_exact_mut(width).zip(cells).for_each(|(row, &cell)| row[position] = cell);
                }
            }
            room
        };
        Some(block)
    }

    /// Moves to a row. Those of a frame must be taken in turn.
    #[inline]
    pub(super) fn load(&mut self, index: usize) -> Result<(), Error> {
        self.index = index;
        let [rows, width] = self.rows.shape;
        let numbers = &mut self.numbers;
        self.has_numbers = match self.rows.cells {
            Cells::Dense(values, by_column) => {
                let [first, across] = if by_column { [index, rows] } else { [index * width, 1] };
                for (number, &(_, column)) in numbers.iter_mut().zip(&self.columns) {
                    *number = values[first + column * across];
                }
                true
            }
            Cells::Sparse(..) if numbers.is_empty() => false,
            Cells::Sparse(starts, indices, values, _) => {
                numbers.fill(0.0);
                for entry in starts[index] as usize..starts[index + 1] as usize {
                    let number = numbers.get_mut(indices[entry] as usize);
                    *number.ok_or_else(|| Error::input("an index is past the last column"))? = values[entry];
                }
                true
            }
            Cells::Record(values) => numbers.iter_mut().zip(&self.columns).all(|(number, &(_, column))| {
                let Value::Cell(Cell::Number(value)) = values[column] else { return false };
                *number = value;
                true
            }),
            Cells::Frame(_) => {
                self.table.as_mut().map(Table::advance).transpose()?;
                false
            }
        };
        Ok(())
    }

    /// The current row's cell in one of `columns`.
    fn value(&self, order: usize, settings: &Settings) -> Result<Value<'_>, Error> {
        let column = self.columns[order].1;
        let table = match (self.rows.cells, &self.table) {
            (Cells::Record(values), _) => return Ok(values[column]),
            (_, Some(table)) => table,
            _ => return Ok(Value::Cell(Cell::Number(self.numbers[order]))),
        };
        let is_words = settings.recipe.text.iter().any(|name| name == self.rows.names[column]);
        let column = self.in_table(table, column);
        Ok(match table.cell(column) {
            Ok(Cell::Missing) if !is_words => Value::Cell(Cell::Missing),
            Ok(Cell::Number(value)) if !is_words && value.abs() < 1e15 => Value::Cell(Cell::Number(value)),
            Ok(Cell::Text(text)) if !is_words => Value::Cell(Cell::Text(text)),
            Ok(Cell::Date(day)) if !is_words => {
                Value::Time([day, table.stamp(column)?.map_or(day, |stamp| stamp.local_days()[0])])
            }
            _ => Value::Text(table.text(column)),
        })
    }

    fn in_table(&self, table: &Table<'_>, column: usize) -> usize {
        column + table.names().len() - self.rows.names.len()
    }

    fn is_category(&self, column: usize, settings: &Settings) -> bool {
        settings.categorical.iter().any(|name| name == self.rows.names[column])
            || self.table.as_ref().is_some_and(|table| table.is_category(self.in_table(table, column)))
    }

    fn refused(&self, position: usize, message: &str) -> Error {
        let column = self.columns.iter().find(|column| column.0 == position);
        let name = column.map_or("", |&(_, column)| self.rows.names[column]);
        // What follows a semicolon is a remedy for the command line.
        let (problem, remedy) = message.rsplit_once(';').unwrap_or((message, ""));
        let remedy =
            if remedy.contains("--categorical") { "; for categories, name it in `categorical`" } else { "" };
        Error::input(format!("feature {name:?}: {problem}{remedy}"))
    }

    /// The current row's cells, and a 0 for each column that is left out and would otherwise not count as 0.
    fn cells(&self, schema: &Schema, settings: &Settings) -> Result<Vec<(usize, Cell<'_>)>, Error> {
        let is_left_out = |position: &usize| self.columns.binary_search_by_key(position, |of| of.0).is_err();
        let mut cells = Vec::with_capacity(self.columns.len());
        cells.extend(schema.shifted_columns().filter(is_left_out).map(|column| (column, Cell::Number(0.0))));
        for (order, &(position, column)) in self.columns.iter().enumerate() {
            let cell = match self.value(order, settings)? {
                Value::Cell(Cell::Number(value)) if value.is_nan() => Cell::Missing,
                Value::Cell(cell) => cell,
                Value::Time(days) => Cell::Date(days[usize::from(schema.takes_calendars())]),
                Value::Text(text)
                    if settings.recipe.text.iter().any(|name| name == self.rows.names[column]) =>
                {
                    if text.is_empty() { Cell::Missing } else { Cell::Text(text) }
                }
                Value::Text(text) => {
                    let is_category =
                        || schema.holds_categories(position) || self.is_category(column, settings);
                    let is_long = || text.len() > 15 && text.bytes().all(|byte| byte.is_ascii_digit());
                    match Conventions::default().read(text, &[]) {
                        // No float tells such ids apart.
                        Ok(Cell::Number(_)) if is_long() && is_category() => Cell::Text(text),
                        Ok(cell) => cell,
                        Err(_) if is_category() => Cell::Text(text),
                        Err(message) => return Err(self.refused(position, &message)),
                    }
                }
            };
            cells.push((position, schema.conform(position, cell)));
        }
        Ok(cells)
    }

    /// Writes the features of a row that needs no schema, if it is one.
    #[inline]
    fn encode_plain(&self, row: &mut Vec<Feature>) -> Result<bool, Error> {
        row.clear();
        match self.rows.cells {
            Cells::Sparse(starts, indices, values, first) if self.columns.is_empty() => {
                let span = starts[self.index] as usize..starts[self.index + 1] as usize;
                let features = indices[span.clone()].iter().map(|index| index.saturating_add(first));
                row.extend(features.zip(values[span].iter().copied()));
            }
            Cells::Dense(values, by_column) if self.columns.is_empty() => {
                let [rows, width] = self.rows.shape;
                let [first, across] = if by_column { [self.index, rows] } else { [self.index * width, 1] };
                row.extend((0..width).map(|column| (column as u32, values[first + column * across])));
            }
            _ if self.is_plain && self.has_numbers && are_usual(&self.numbers) => {
                write_plain(&self.numbers, row);
                return Ok(true);
            }
            _ => return Ok(false),
        }
        Ok(check_row(row).map(|()| true)?)
    }

    /// Writes the current row's features, and changes nothing.
    #[inline]
    pub(super) fn encode(
        &self,
        schema: &Schema,
        settings: &Settings,
        row: &mut Vec<Feature>,
    ) -> Result<(), Error> {
        if self.encode_plain(row)? {
            return Ok(());
        }
        let refused = |Refusal { column, message, .. }| self.refused(column, &message);
        schema.encode(&self.cells(schema, settings)?, row).map_err(refused)
    }

    /// The same, and takes its cells and any new columns into the schema. An error changes nothing.
    #[inline]
    pub(super) fn absorb(
        &mut self,
        schema: &mut Schema,
        settings: &Settings,
        row: &mut Vec<Feature>,
    ) -> Result<(), Error> {
        if self.encode_plain(row)? {
            if !self.columns.is_empty() {
                schema.absorb_plain(&self.numbers, |_, _| {});
            }
            return Ok(());
        }
        let refused = |Refusal { column, message, .. }| self.refused(column, &message);
        let (cells, width) = (self.cells(schema, settings)?, schema.len());
        schema.encode(&cells, row).map_err(refused)?;
        // So that a row may leave out the columns that are 0.
        schema.keeps_origin |= self.rows.is_open;
        for &(_, column) in self.columns.iter().filter(|&&(position, _)| position >= width) {
            schema.add_column(self.rows.names[column], self.is_category(column, settings));
        }
        if schema.len() > width {
            // Only now are the new columns known by name, for their categories, words and products.
            schema.encode(&cells, row).map_err(refused)?;
        }
        schema.absorb(&cells, self.index as u64, |_, _| {});
        if self.has_numbers && self.index + 1 < self.rows.shape[0] {
            self.review(schema);
        }
        Ok(())
    }

    /// A hash of each column's name, in the order of `columns`.
    pub(super) fn name_hashes(&self, hasher: &DefaultHashBuilder) -> Vec<u64> {
        name_hashes(hasher, self.columns.iter().map(|&(_, column)| self.rows.names[column]))
    }

    /// The same for equal rows, whatever holds them and whatever the order of their columns.
    pub(super) fn fingerprint(
        &self,
        hasher: &DefaultHashBuilder,
        names: &[u64],
        settings: &Settings,
        features: &[Feature],
    ) -> Result<u64, Error> {
        if names.is_empty() {
            return Ok(sum_of_hashes(
                hasher,
                features.iter().map(|&(index, value)| (index, value.to_bits())),
            ));
        } else if self.has_numbers && !self.numbers.iter().any(|value| value.is_nan()) {
            return Ok(fingerprint_of_numbers(hasher, names, &self.numbers));
        }
        let mut sum = 0_u64;
        for (order, name) in names.iter().enumerate() {
            let bits = match self.value(order, settings)? {
                Value::Cell(Cell::Number(value)) | Value::Time([value, _]) if !value.is_nan() => {
                    value.to_bits()
                }
                Value::Text(text) | Value::Cell(Cell::Text(text)) => hasher.hash_one(text),
                _ => u64::MAX,
            };
            sum = sum.wrapping_add(hasher.hash_one((name, bits)));
        }
        Ok(sum)
    }
}

pub(super) fn name_hashes<'a>(
    hasher: &DefaultHashBuilder,
    names: impl IntoIterator<Item = &'a str>,
) -> Vec<u64> {
    names.into_iter().map(|name| hasher.hash_one(name)).collect()
}

fn sum_of_hashes(hasher: &DefaultHashBuilder, entries: impl Iterator<Item = impl Hash>) -> u64 {
    entries.map(|entry| hasher.hash_one(entry)).fold(0, u64::wrapping_add)
}

pub(super) fn fingerprint_of_numbers(hasher: &DefaultHashBuilder, names: &[u64], numbers: &[f64]) -> u64 {
    sum_of_hashes(hasher, names.iter().zip(numbers.iter().map(|value| value.to_bits())))
}
