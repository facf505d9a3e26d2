//! Some rows of any table. Their numbers lie row by row in one array, so that every source has the same fast path.

use std::cell::Cell;
use std::ops::Range;

use crate::text::{cleaned, head, trim};
use crate::{Error, number};

/// In place of a number: the cell is an array or an object of JSON.
pub(crate) const NESTED: f64 = f64::INFINITY;

/// A place in one of a block's arrays. Rows are limited in length, so 32 bits are enough.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Span(u32, u32);

impl Span {
    #[inline(always)]
    pub(crate) fn new(start: usize, end: usize) -> Self {
        Self(start as u32, end as u32)
    }

    #[inline(always)]
    pub(crate) fn range(self) -> Range<usize> {
        self.0 as usize..self.1 as usize
    }

    /// Counted from the start of `whole`. An empty span may lie anywhere.
    #[inline(always)]
    pub(crate) fn within(self, whole: Self) -> Self {
        if self.0 == self.1 { Self::default() } else { Self(self.0 - whole.0, self.1 - whole.0) }
    }

    #[inline(always)]
    pub(crate) fn after(self, start: usize) -> Self {
        Self(self.0 + start as u32, self.1 + start as u32)
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Row {
    /// The line on which it starts.
    pub(crate) line: u64,
    pub(crate) cells: Span,
    /// Its part of the block's text.
    pub(crate) text: Span,
    /// Its part of the block's pairs.
    pub(crate) pairs: Span,
    /// Whether the file ends after it with no line ending.
    pub(crate) lacks_ending: bool,
    /// Whether it stands for the next of the block's faults.
    pub(crate) is_faulty: bool,
}

#[derive(Default)]
pub(crate) struct Block {
    pub(crate) rows: Vec<Row>,
    /// Each cell's value if it is a plain number, and else NaN. A typed column fills its own when first asked for.
    pub(crate) numbers: Vec<Cell<f64>>,
    /// Each cell's part of the text. Typed columns keep their texts themselves.
    pub(crate) spans: Vec<Span>,
    pub(crate) text: String,
    /// The features of svmlight.
    pub(crate) pairs: Vec<(u32, f64)>,
    pub(crate) faults: std::collections::VecDeque<Error>,
    /// How many rows of empty cells were passed over.
    pub(crate) blank_rows: u64,
    /// Whether the last row ends the table, and is labelled as a total.
    pub(crate) ends_with_total: bool,
}

impl Block {
    pub(crate) fn clear(&mut self) {
        self.rows.clear();
        self.faults.clear();
        self.discard();
        (self.blank_rows, self.ends_with_total) = (0, false);
    }

    /// The cells and the text after the last whole row.
    #[inline]
    fn open_row(&self) -> Row {
        let last = self.rows.last().copied().unwrap_or_default();
        Row {
            cells: Span(last.cells.1, self.numbers.len() as u32),
            text: Span(last.text.1, self.text.len() as u32),
            pairs: Span(last.pairs.1, self.pairs.len() as u32),
            ..Row::default()
        }
    }

    /// The row that is being written.
    pub(crate) fn draft(&self) -> Record<'_> {
        Record { block: self, row: self.open_row() }
    }

    /// Drops the row that is being written.
    pub(crate) fn discard(&mut self) {
        let Row { cells, text, pairs, .. } = self.open_row();
        self.numbers.truncate(cells.range().start);
        self.spans.truncate(cells.range().start);
        self.text.truncate(text.range().start);
        self.pairs.truncate(pairs.range().start);
    }

    #[inline]
    pub(crate) fn end_row(&mut self, line: u64, lacks_ending: bool) {
        self.rows.push(Row { line, lacks_ending, ..self.open_row() });
    }

    /// Puts a fault in place of the row that is being written.
    pub(crate) fn fail(&mut self, line: u64, lacks_ending: bool, fault: Error) {
        self.discard();
        self.rows.push(Row { line, lacks_ending, is_faulty: true, ..self.open_row() });
        self.faults.push_back(fault);
    }

    /// Adds so many empty cells, and returns the index of the first.
    #[inline]
    pub(crate) fn add_cells(&mut self, count: usize) -> usize {
        let first = self.numbers.len();
        self.numbers.resize(first + count, Cell::new(f64::NAN));
        self.spans.resize(first + count, Span::default());
        first
    }

    /// Sets a cell, with the number that it is known to be.
    pub(crate) fn set(&mut self, index: usize, text: &str, number: Option<f64>) {
        self.spans[index] = Span::new(self.text.len(), self.text.len() + text.len());
        self.numbers[index].set(number.filter(|&number| number::is_allowed(number)).unwrap_or(f64::NAN));
        self.text.push_str(text);
    }

    /// Adds a cell of a text file.
    pub(crate) fn push(&mut self, text: &str, separator: char) {
        let index = self.add_cells(1);
        self.set(index, text, number::plain(text));
        self.text.push(separator);
    }

    /// The rows that could be read.
    pub(crate) fn records(&self) -> Vec<Record<'_>> {
        self.rows.iter().filter(|row| !row.is_faulty).map(|&row| Record { block: self, row }).collect()
    }

    pub(crate) fn last(&self) -> Record<'_> {
        Record { block: self, row: self.rows.last().copied().unwrap_or_default() }
    }
}

/// One row of a block.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    block: &'a Block,
    pub(crate) row: Row,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.row.cells.range().len()
    }

    /// What the block has for each cell's number.
    #[inline(always)]
    pub(crate) fn numbers(&self) -> &'a [Cell<f64>] {
        &self.block.numbers[self.row.cells.range()]
    }

    /// A cell's value, if it was read as a number already.
    #[inline(always)]
    pub(crate) fn number(&self, index: usize) -> Option<f64> {
        self.numbers().get(index).map(Cell::get).filter(|&number| number::is_allowed(number))
    }

    /// A cell as it was written; empty beyond the row's end.
    #[inline]
    pub(crate) fn written(&self, index: usize) -> &'a str {
        let span = self.block.spans.get(self.row.cells.range()).and_then(|spans| spans.get(index));
        span.map_or("", |span| &self.block.text[span.range()])
    }

    /// The [`head`] of a cell as it was written.
    #[inline(always)]
    pub(crate) fn head(&self, index: usize) -> Option<(u128, usize)> {
        head(&self.block.text, self.block.spans.get(self.row.cells.range())?.get(index)?.range())
    }

    #[inline(always)]
    pub(crate) fn is_empty_text(&self, index: usize) -> bool {
        index < self.len()
            && self.block.spans.get(self.row.cells.0 as usize + index).is_some_and(|span| span.0 == span.1)
    }

    #[inline]
    pub(crate) fn text(&self, index: usize) -> &'a str {
        cleaned(self.written(index))
    }

    pub(crate) fn get(&self, index: usize) -> Option<&'a str> {
        (index < self.len()).then(|| self.text(index))
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let record = *self;
        (0..self.len()).map(move |index| record.text(index))
    }

    /// The cells that are not known to be numbers.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let record = *self;
        (0..self.len())
            .filter(move |&index| record.number(index).is_none())
            .map(move |index| record.text(index))
    }

    pub(crate) fn content(&self) -> &'a str {
        &self.block.text[self.row.text.range()]
    }

    pub(crate) fn up_to_last_cell(&self) -> &'a str {
        let last = self.block.spans[self.row.cells.range()].last();
        last.and_then(|last| self.block.text.get(self.row.text.range().start..last.range().end))
            .unwrap_or_default()
    }

    pub(crate) fn pairs(&self) -> &'a [(u32, f64)] {
        &self.block.pairs[self.row.pairs.range()]
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.cells().all(str::is_empty)
    }
}

/// Whether a row's first cell says that it sums the others.
pub(crate) fn is_total(label: &str) -> bool {
    let label = trim(label).trim_end_matches(':');
    ["total", "totals", "grand total", "sum"].iter().any(|word| word.eq_ignore_ascii_case(label))
}

/// A place in a block.
#[derive(Default)]
pub(crate) struct Cursor {
    pub(crate) block: Block,
    pub(crate) row: Row,
    /// How many of the block's rows have been moved to.
    pub(crate) count: usize,
}

impl Cursor {
    #[inline(always)]
    pub(crate) fn record(&self) -> Record<'_> {
        Record { block: &self.block, row: self.row }
    }

    #[inline(always)]
    pub(crate) fn is_spent(&self) -> bool {
        self.count == self.block.rows.len()
    }

    /// Empties the block, for the next rows.
    pub(crate) fn reset(&mut self) -> &mut Block {
        (self.row, self.count) = (Row { line: self.row.line, ..Row::default() }, 0);
        self.block.clear();
        &mut self.block
    }

    /// Moves to the block's next row. Returns whether there is one.
    #[inline(always)]
    pub(crate) fn step(&mut self) -> Result<bool, Error> {
        let Some(&row) = self.block.rows.get(self.count) else { return Ok(false) };
        self.row = row;
        self.count += 1;
        if row.is_faulty { self.block.faults.pop_front().map_or(Ok(true), Err) } else { Ok(true) }
    }

    /// Keeps only these cells of the row, whose indices must rise.
    pub(crate) fn select(&mut self, indices: &[usize]) {
        let first = self.row.cells.range().start;
        for (kept, &index) in (first..).zip(indices) {
            self.block.numbers.swap(kept, first + index);
            self.block.spans.swap(kept, first + index);
        }
        self.row.cells = Span::new(first, first + indices.len());
    }

    /// Leaves the row's numbers that have a point to be read from their text.
    pub(crate) fn forget_numbers_with_points(&mut self) {
        let record = self.record();
        for (index, number) in record.numbers().iter().enumerate() {
            if record.written(index).contains('.') {
                number.set(f64::NAN);
            }
        }
    }

    /// Empties the row's cells whose number marks a missing one.
    pub(crate) fn empty_marks(&mut self, is_mark: impl Fn(f64) -> bool) {
        for index in self.row.cells.range() {
            let number = self.block.numbers[index].get();
            if number::is_allowed(number) && is_mark(number) {
                self.block.numbers[index].set(f64::NAN);
                self.block.spans[index].0 = self.block.spans[index].1;
            }
        }
    }
}
