//! Rows of a table that are set aside, to be read later in any order and on any thread.

use std::cell::Cell;

use super::{Column, Rows, Table, Wording};
use crate::block::{Cursor, Row, Span};
use crate::cell::Value;
use crate::time::Numbering;
use crate::{Error, Names};

/// What a table of [`Batch::table`] holds beside its block.
#[derive(Clone)]
pub(super) struct Picked {
    pub(super) wording: Wording,
    pub(super) holds_objects: bool,
    /// The names of the columns that were left out.
    pub(super) keys: Names,
    /// For typed columns, each cell that is no text and no plain number.
    typed: Vec<Typed>,
}

type Typed = Option<Result<Value<'static>, Box<Error>>>;

impl Picked {
    #[inline]
    pub(super) fn is_typed(&self) -> bool {
        !self.typed.is_empty()
    }

    #[inline]
    pub(super) fn value<'a>(&'a self, cursor: &'a Cursor, column: usize) -> Result<Value<'a>, &'a Error> {
        match self.typed.get(cursor.row.cells.range()).and_then(|row| row.get(column)) {
            Some(Some(typed)) => typed.as_ref().copied().map_err(|error| &**error),
            _ => Ok(Value::Text(cursor.record().written(column))),
        }
    }
}

/// Copies of rows, without the columns that name their keys.
pub struct Batch {
    columns: Vec<usize>,
    /// Each row's line, and its part of the text.
    rows: Vec<(u64, Span)>,
    numbers: Vec<f64>,
    /// From the start of their row's text.
    spans: Vec<Span>,
    typed: Vec<Typed>,
    text: String,
}

impl Batch {
    /// An empty batch for the rows of `table`.
    pub fn new(table: &Table<'_>, keys: &[usize]) -> Self {
        let columns = (0..table.columns.len()).filter(|column| !keys.contains(column)).collect();
        let (rows, numbers, spans, typed, text) = Default::default();
        Self { columns, rows, numbers, spans, typed, text }
    }

    /// The source's column for each of the batch's.
    pub fn columns(&self) -> &[usize] {
        &self.columns
    }

    /// A table with no rows yet, whose cells mean what they do in `source`. That is at its first row, if it has any.
    pub fn table(&self, source: &Table<'_>) -> Table<'static> {
        let keys = (0..source.columns.len()).filter(|column| !self.columns.contains(column));
        let picked = Picked {
            wording: source.wording(),
            holds_objects: source.holds_objects(),
            keys: Names::new(keys.map(|column| source.names()[column].clone())),
            typed: Vec::new(),
        };
        let mut table = source.with_columns(&self.columns, picked);
        for (kept, &column) in table.columns.iter_mut().zip(&self.columns) {
            // Otherwise each thread would decide by the first row that it happens to get.
            if let Some(number) = source.plain_number(column) {
                kept.numbering.get_or_init(|| Numbering::of(number));
            }
        }
        table
    }

    /// About the memory that the rows take.
    pub fn bytes(&self) -> usize {
        16 * (self.rows.len() + self.numbers.len()) + size_of_val(&self.typed[..]) + self.text.len()
    }

    /// Forgets the rows.
    pub fn clear(&mut self) {
        self.rows.clear();
        self.numbers.clear();
        self.spans.clear();
        self.typed.clear();
        self.text.clear();
    }

    /// Adds the current row, and returns its number.
    #[inline]
    pub fn push(&mut self, table: &Table<'_>) -> u32 {
        let (record, start) = (table.cursor.record(), self.text.len());
        if matches!(table.rows, Rows::Columns(_)) {
            for &column in &self.columns {
                let first = self.text.len() - start;
                let (text, typed) = match table.value(column) {
                    Ok(Value::Text(text)) => (text, None),
                    // A cell with no text would pass for a blank one.
                    Ok(Value::Number(number)) => ("?", Some(Ok(Value::Number(number)))),
                    Ok(Value::Time { moment, has_clock }) => {
                        ("?", Some(Ok(Value::Time { moment, has_clock })))
                    }
                    Err(error) => ("?", Some(Err(Box::new(error.clone())))),
                };
                self.text.push_str(text);
                self.typed.push(typed);
                self.spans.push(Span::new(first, self.text.len() - start));
            }
        } else {
            let (spans, first) = (&table.cursor.block.spans[record.row.cells.range()], record.row.text);
            let span = |&column: &usize| spans.get(column).map_or(Span::default(), |span| span.within(first));
            self.spans.extend(self.columns.iter().map(span));
            self.text.push_str(record.content());
        }
        let numbers = record.numbers();
        self.numbers
            .extend(self.columns.iter().map(|&column| numbers.get(column).map_or(f64::NAN, Cell::get)));
        self.rows.push((table.line(), Span::new(start, self.text.len())));
        self.rows.len() as u32 - 1
    }

    /// Makes these the coming rows of one of its [tables](Self::table).
    pub fn show(&self, rows: &[u32], table: &mut Table<'_>) {
        let Rows::Picked(picked) = &mut table.rows else { return };
        let (block, width) = (table.cursor.reset(), self.columns.len());
        picked.typed.clear();
        // The rows lie far apart. Reads that wait for nothing else fetch them side by side.
        let ends = |row: usize| [row * width, (row * width + width).saturating_sub(1)];
        let fetched = rows.iter().map(|&row| {
            let cells = ends(row as usize)
                .map(|cell| (self.numbers.get(cell).copied(), self.spans.get(cell).copied()));
            (cells, self.text.as_bytes().get(self.rows[row as usize].1.range().start).copied())
        });
        fetched.for_each(|cells| _ = std::hint::black_box(cells));
        for &row in rows {
            let ((line, text), cells) =
                (self.rows[row as usize], row as usize * width..(row as usize + 1) * width);
            let (first, start) = (block.numbers.len(), block.text.len());
            block.numbers.extend(self.numbers[cells.clone()].iter().copied().map(Cell::new));
            block.spans.extend(self.spans[cells.clone()].iter().map(|span| span.after(start)));
            block.text.push_str(&self.text[text.range()]);
            picked.typed.extend_from_slice(self.typed.get(cells).unwrap_or_default());
            let (cells, text) = (Span::new(first, first + width), Span::new(start, block.text.len()));
            block.rows.push(Row { line, cells, text, ..Row::default() });
        }
    }
}

impl Table<'_> {
    fn with_columns(&self, columns: &[usize], picked: Picked) -> Table<'static> {
        let copy = |&column: &usize| Column { text: Default::default(), ..self.columns[column].clone() };
        Table {
            names: Names::new(columns.iter().map(|&column| self.names()[column].clone())),
            columns: columns.iter().map(copy).collect(),
            rules: self.rules.clone(),
            time: columns.iter().position(|&column| Some(column) == self.time),
            ..Table::bare(self.name.clone(), Rows::Picked(Box::new(picked)), &self.options)
        }
    }

    /// One more table like one of a [`Batch`], for another thread.
    pub fn twin(&self) -> Option<Table<'static>> {
        let Rows::Picked(picked) = &self.rows else { return None };
        Some(self.with_columns(&Vec::from_iter(0..self.columns.len()), (**picked).clone()))
    }

    /// Takes over what a [twin](Self::twin) has seen of the cells, for the hints.
    pub fn hear_from(&mut self, twin: &Table<'_>) {
        for (column, other) in self.columns.iter().zip(&twin.columns) {
            column.seen.update(|seen| seen.or(other.seen.get()));
        }
    }

    /// Whether this is the name of a column that a [`Batch`] has left out.
    pub fn is_key(&self, name: &str) -> bool {
        matches!(&self.rows, Rows::Picked(picked) if picked.keys.find(name).is_some())
    }
}
