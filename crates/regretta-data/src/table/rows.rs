//! Moves a table from row to row.

use super::Table;
use super::batch::Picked;
use crate::block::{Block, is_total};
use crate::cell::Value;
use crate::columns::Columns;
use crate::date::Moment;
use crate::feed::{Feed, Parser};
use crate::workbook::Sheet;
use crate::{Error, json};

/// What fills a table's blocks.
pub(super) enum Rows<'a> {
    Delimited(Box<Feed<'a>>),
    JsonLines(Box<Feed<'a>>),
    Sheet(Box<Sheet>),
    Columns(Box<Columns>),
    /// A batch gives some of its rows.
    Picked(Box<Picked>),
    /// The caller gives each row.
    Objects,
}

impl Rows<'_> {
    /// Reads one row of those that lead up to the data.
    pub(super) fn read_one(&mut self, block: &mut Block) {
        match self {
            Self::Delimited(feed) => feed.parser.fill(&mut feed.lines, block, 1, usize::MAX),
            Self::Sheet(sheet) => sheet.fill(block, 1),
            _ => {}
        }
    }

    /// Says that the header has been read, and how the rows under it look.
    pub(super) fn start_data(&mut self, width: usize, keeps_blank_rows: bool) {
        if let Self::Sheet(sheet) = self {
            sheet.keeps_blank_rows = keeps_blank_rows;
        } else if let Self::Delimited(feed) = self
            && let Parser::Delimited(parser) = &mut feed.parser
        {
            (parser.width, parser.keeps_blank_lines) =
                (Some(width).filter(|&width| width > 0), keeps_blank_rows);
        }
    }
}

impl Table<'_> {
    /// Moves to the next row. Returns whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool, Error> {
        self.forget_texts();
        if self.cursor.is_spent() {
            self.next_block()?;
        }
        if !self.cursor.step()? {
            return Ok(false);
        }
        if matches!(self.rows, Rows::Delimited(_) | Rows::Sheet(_)) {
            let found = self.cursor.record().len();
            if found != self.filled_width || !self.widths.contains(&found) {
                self.check_width()?;
            }
            if let Some(selection) = &self.selection {
                self.cursor.select(selection);
            }
            if !self.rules.trusts_points() && matches!(self.rows, Rows::Delimited(_)) {
                self.cursor.forget_numbers_with_points();
            }
        }
        self.empty_missing_marks();
        if self.cursor.is_spent() && self.ends_with_total() {
            return Err(self.error(0, "the last row is a total, not data; remove it"));
        }
        Ok(true)
    }

    #[inline(never)]
    fn next_block(&mut self) -> Result<(), Error> {
        /// Few enough to stay in the processor's cache.
        const CELLS: usize = 1 << 14;
        /// However wide the table: enough that finding a column's cells costs little for each.
        const LEAST_ROWS: usize = 64;
        let width = self.columns.len() + self.hidden.len();
        let rows = (CELLS / width.max(1)).max(LEAST_ROWS).min(self.options.most_rows());
        let block = self.cursor.reset();
        match &mut self.rows {
            Rows::Delimited(feed) | Rows::JsonLines(feed) => feed.fill(block)?,
            Rows::Sheet(sheet) => sheet.fill(block, rows),
            Rows::Columns(columns) => columns.fill(block, rows, width)?,
            Rows::Picked(_) | Rows::Objects => {}
        }
        self.blank_rows += block.blank_rows;
        Ok(())
    }

    #[inline(never)]
    fn ends_with_total(&mut self) -> bool {
        let Rows::Columns(columns) = &mut self.rows else { return self.cursor.block.ends_with_total };
        columns.has_ended_in_text(self.columns[0].position) && is_total(self.text(0))
    }

    #[inline]
    fn forget_texts(&mut self) {
        while let Some(column) = self.with_text.get_mut().pop() {
            self.columns[column].text.take();
        }
    }

    /// Done once for the row, so that asking for a cell needs no comparison. Typed columns do it as they are decoded.
    #[inline]
    fn empty_missing_marks(&mut self) {
        if self.rules.has_missing_numbers() && !matches!(self.rows, Rows::Columns(_)) {
            self.cursor.empty_marks(|number| self.rules.marks_missing(number));
        }
    }

    fn check_width(&self) -> Result<(), Error> {
        let (record, found) = (self.cursor.record(), self.cursor.record().len());
        if self.widths.contains(&found) && record.cells().skip(self.filled_width).all(str::is_empty) {
            return Ok(());
        }
        let place = format!("{}, column {}", self.place(self.line()), found.min(self.filled_width) + 1);
        Err(Error::row(
            place,
            format!("the row has {found} cells, and the table has {} columns", self.widths[0]),
        ))
    }

    /// Makes one JSON object the current row of a table [`of_objects`](Table::of_objects). A key that is left
    /// out is a missing cell, and so is NaN. A key that names no column is an error.
    pub fn load_object(&mut self, line: u64, object: &str) -> Result<(), Error> {
        let loaded = json::load(&json::strict_json(object), &self.names, self.cursor.reset());
        self.take_loaded(line);
        loaded.map_err(|message| Error::row(self.place(line), message))
    }

    fn take_loaded(&mut self, line: u64) {
        self.forget_texts();
        self.cursor.block.end_row(line, false);
        _ = self.cursor.step();
        self.empty_missing_marks();
    }

    /// How many rows of empty cells have been passed over under the header, once the table has been read. A line
    /// with nothing on it does not count, as it has no cells.
    pub fn blank_rows(&self) -> u64 {
        self.blank_rows
    }

    /// Whether the current row is the last and has no line ending, so that it may be half written.
    pub fn ends_mid_line(&self) -> bool {
        self.cursor.row.lacks_ending
    }

    /// Gives the current row's content in pieces. States of version 2 know their inputs by these bytes.
    pub(crate) fn digest_row(&self, take: &mut dyn FnMut(&[u8])) {
        let record = self.cursor.record();
        match &self.rows {
            Rows::JsonLines(_) | Rows::Objects => {
                take(record.content().rsplit('\n').next().unwrap_or_default().trim_ascii().as_bytes());
            }
            Rows::Columns(_) => {
                for (column, value) in
                    (0..self.columns.len()).filter_map(|column| Some((column, self.value(column).ok()?)))
                {
                    match (record.number(column), value) {
                        (Some(days), _)
                        | (_, Value::Number(days) | Value::Time { moment: Moment { days, .. }, .. }) => {
                            take(&days.to_le_bytes())
                        }
                        (_, Value::Text(text)) => take(text.as_bytes()),
                    }
                    take(b",");
                }
            }
            Rows::Delimited(_) if !record.content().contains('"') => {
                take(record.up_to_last_cell().as_bytes())
            }
            _ => {
                for index in 0..record.len() {
                    take(&b","[..index.min(1)]);
                    take(record.written(index).as_bytes());
                }
            }
        }
    }
}
