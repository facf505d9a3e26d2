//! Works out, from a file's first lines, its separator and where its header is.

use std::collections::BTreeMap;

use crate::block::{Block, Record};
use crate::delimited::Delimited;
use crate::feed::Parser;
use crate::lines::Lines;
use crate::{Cell, Conventions, Options, find_name};

/// In rising order of preference, when they fit equally: a comma may also be a decimal mark.
const DELIMITERS: [u8; 4] = *b",|;\t";
/// The most rows that may stand above the header.
const PREAMBLE: usize = 30;

pub(crate) struct Layout {
    pub(crate) delimiter: u8,
    /// Whether a space follows each separator.
    pub(crate) spaced: bool,
    /// The first rows.
    pub(crate) head: Block,
    /// The commonest number of cells among them, and how many lines have it.
    pub(crate) width: usize,
    agreeing: usize,
}

impl Layout {
    /// The layout of rows that are in cells already.
    pub(crate) fn of_block(head: Block) -> Self {
        let records = head.records();
        let mut counts = BTreeMap::new();
        records.iter().for_each(|record| *counts.entry(record.len()).or_insert(0) += 1);
        let width = counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(width, _)| width);
        // In lines, or a separator that cuts up a quoted cell of several lines would seem to fit better.
        let lines = |record: &Record<'_>| 1 + memchr::memchr_iter(b'\n', record.content().as_bytes()).count();
        let agreeing = records.iter().filter(|record| record.len() == width).map(lines).sum();
        Self { delimiter: b',', spaced: false, head, width, agreeing }
    }

    fn with(head: &[u8], delimiter: u8, spaced: bool) -> Self {
        let mut block = Block::default();
        let mut parser = Parser::Delimited(Box::new(Delimited::new(delimiter, spaced)));
        // A line that cannot be read is reported when the reader proper reaches it.
        let (mut lines, mut count) = (Lines::of(head), None);
        while count.replace(lines.number) != Some(lines.number) {
            parser.fill(&mut lines, &mut block, usize::MAX, usize::MAX);
        }
        Self { delimiter, spaced, ..Self::of_block(block) }
    }

    pub(crate) fn of_text(head: &[u8]) -> Self {
        let candidate = |delimiter: u8| {
            let follows = |next: &[u8]| {
                head.windows(2).filter(|pair| pair[0] == delimiter && next.contains(&pair[1])).count()
            };
            Self::with(head, delimiter, delimiter != b'\t' && follows(b" ") > 0 && follows(b"\"") == 0)
        };
        let layouts = DELIMITERS.into_iter().filter(|delimiter| head.contains(delimiter)).map(candidate);
        let best = layouts.filter(|layout| layout.width > 1).max_by_key(|layout| layout.agreeing);
        best.unwrap_or_else(|| Self::with(head, b',', false))
    }

    /// Whether the records reach a row of data.
    pub(crate) fn has_first_row(&self, options: &Options) -> bool {
        self.head.records().len() > self.first_row(options) + usize::from(!options.no_header)
    }

    /// Whether a blank line follows every row, as when CRLF was written in text mode on Windows.
    pub(crate) fn is_double_spaced(&self, first_row: usize) -> bool {
        let all = self.head.records();
        let rows = all.get(first_row..).unwrap_or_default();
        rows.len() > 2 && rows.windows(2).all(|pair| pair[1].row.line > pair[0].row.line + 1)
    }

    fn has_data(record: &Record<'_>) -> bool {
        record
            .cells()
            .any(|cell| !matches!(Conventions::default().read(cell, &[]), Ok(Cell::Text(_) | Cell::Missing)))
    }

    fn has_gap(record: &Record<'_>) -> bool {
        record.cells().any(|cell| Conventions::default().read(cell, &[]) == Ok(Cell::Missing))
    }

    /// Whether a record has the table's width and is not a title padded with separators.
    fn is_full(&self, record: &Record<'_>) -> bool {
        let filled = record.cells().filter(|cell| !cell.is_empty()).count();
        let unnamed_index = record.cells().next() == Some("");
        record.len() + 1 >= self.width
            && (2 * filled > self.width || (unnamed_index && filled + 1 == self.width) || filled > 2)
    }

    /// The index of the header, or of the first row of data if there is no header.
    pub(crate) fn first_row(&self, options: &Options) -> usize {
        let all = self.head.records();
        let records = &all[..all.len().min(PREAMBLE)];
        if options.no_header {
            return records
                .iter()
                .position(|record| self.is_full(record) || Self::has_data(record))
                .unwrap_or(0);
        }
        let is_names = |record: &Record<'_>| {
            self.is_full(record) && !Self::has_data(record) && record.cells().all(|cell| cell != "NA")
        };
        let names_known = |record: &Record<'_>| {
            let cells: Vec<&str> = record.cells().collect();
            options
                .known_column
                .as_ref()
                .is_some_and(|known| is_names(record) && find_name(&cells, known).is_some())
        };
        // Else the first of the adjacent rows of names that lead into rows of data.
        let leads_to_data = |index: usize| {
            let run = records[index..]
                .windows(2)
                .take_while(|pair| pair[1].row.line == pair[0].row.line + 1 && is_names(&pair[1]))
                .count();
            let data = &all[(index + run + 1)..all.len().min(index + run + 4)];
            // A row of data may have only text and gaps, where a header would have no gap.
            let fits = |record: &Record<'_>| {
                record.len() >= self.width && (Self::has_data(record) || Self::has_gap(record))
            };
            is_names(&records[index]) && data.first().is_some_and(Self::has_data) && data.iter().all(fits)
        };
        let first_full = records.iter().position(|record| self.is_full(record)).unwrap_or(0);
        // A row of names under more than a few rows of data is a bad row, not the header.
        let reach = records
            .iter()
            .enumerate()
            .filter(|(_, record)| record.len() == self.width && Self::has_data(record))
            .nth(2);
        let reach = reach.filter(|_| self.width > 2).map_or(records.len(), |(index, _)| index);
        records[..reach]
            .iter()
            .position(names_known)
            .or_else(|| (0..reach).find(|&index| leads_to_data(index)))
            .unwrap_or(first_full)
    }
}
