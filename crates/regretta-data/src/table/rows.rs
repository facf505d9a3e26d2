//! Moves a table from row to row.

use super::Table;
use crate::delimited::Delimited;
use crate::frame::FrameRows;
use crate::json::{self, Objects};
use crate::lines::Lines;
use crate::parquet::ParquetRows;
use crate::record::Record;
use crate::workbook::Sheet;
use crate::{Cell, Error};

/// What holds a table's rows.
pub(super) enum Rows<'a> {
    Delimited(Box<Delimited<'a>>),
    Sheet(Box<Sheet>),
    JsonLines(Box<Lines<'a>>, Objects),
    /// The caller gives each row.
    Objects(Objects),
    Frame(FrameRows<'a>),
    Parquet(Box<ParquetRows>),
}

impl Rows<'_> {
    /// Reads the next row of a table that has a header. Returns whether there was one.
    #[inline]
    pub(super) fn read_record(&mut self, record: &mut Record) -> Result<bool, Error> {
        match self {
            Self::Delimited(reader) => reader.read(record),
            Self::Sheet(sheet) => Ok(sheet.read(record)),
            _ => Ok(false),
        }
    }

    /// Says that the header has been read, and how the rows under it look.
    pub(super) fn start_data(&mut self, width: usize, keeps_blank_rows: bool) {
        match self {
            Self::Delimited(reader) => {
                reader.width = Some(width);
                reader.keeps_blank_lines = keeps_blank_rows;
                reader.blank_rows = 0;
            }
            Self::Sheet(sheet) => {
                sheet.keeps_blank_rows = keeps_blank_rows;
                sheet.blank_rows = 0;
            }
            _ => {}
        }
    }
}

fn is_total(label: &str) -> bool {
    let label = label.trim_end_matches(':');
    ["total", "totals", "grand total", "sum"].iter().any(|word| word.eq_ignore_ascii_case(label))
}

impl Table<'_> {
    /// Moves to the next row. Returns whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool, Error> {
        if !matches!(self.rows, Rows::Delimited(_) | Rows::Sheet(_)) {
            return self.advance_typed();
        } else if !std::mem::take(&mut self.is_ahead) && !self.rows.read_record(&mut self.record)? {
            return Ok(false);
        }
        let found = self.record.len();
        if found != self.filled_width || !self.widths.contains(&found) {
            self.check_width()?;
        }
        if let Some(selection) = &self.selection {
            self.record.select(selection);
        }
        if !self.rules.trusts_points() && matches!(self.rows, Rows::Delimited(_)) {
            self.record.forget_numbers_with_points();
        }
        self.empty_missing_marks();
        if self.record.number(0).is_none() && is_total(self.record.text(0)) {
            let is_last = match &mut self.rows {
                Rows::Delimited(reader) => reader.lines.is_at_end(reader.delimiter)?,
                Rows::Sheet(sheet) => sheet.is_at_end(),
                _ => false,
            };
            if is_last {
                return Err(self.total_error());
            }
        }
        Ok(true)
    }

    /// Done once for the row, so that asking for a cell needs no comparison.
    #[inline]
    fn empty_missing_marks(&mut self) {
        if self.rules.has_missing_numbers() {
            self.record.empty_marks(|number| self.rules.marks_missing(number));
        }
    }

    fn check_width(&self) -> Result<(), Error> {
        let found = self.record.len();
        if self.widths.contains(&found) && self.record.cells().skip(self.filled_width).all(str::is_empty) {
            return Ok(());
        }
        let place = format!("{}, column {}", self.place(self.line()), found.min(self.filled_width) + 1);
        Err(Error::row(
            place,
            format!("the row has {found} cells, and the table has {} columns", self.widths[0]),
        ))
    }

    fn total_error(&self) -> Error {
        self.error(0, "the last row is a total, not data; remove it")
    }

    fn advance_typed(&mut self) -> Result<bool, Error> {
        if self.has_texts.take() {
            self.columns.iter_mut().for_each(|column| _ = column.text.take());
        }
        let (row, may_be_total) = match &mut self.rows {
            Rows::Frame(frame) => (frame.advance(), frame.is_last()),
            Rows::Parquet(file) => {
                (file.advance()?, file.is_last() && file.holds_text(self.columns[0].position))
            }
            Rows::JsonLines(lines, objects) => {
                while let Some(line) = lines.next()? {
                    if !json::is_filler(line.as_bytes()) {
                        let loaded = objects.load(line, &self.names, &mut self.record);
                        self.record.line = lines.number;
                        // An object that closes is whole.
                        self.record.lacks_ending = loaded.is_err() && lines.lacks_ending();
                        loaded.map_err(|message| Error::row(lines.place(lines.number), message))?;
                        self.empty_missing_marks();
                        return Ok(true);
                    }
                }
                (None, false)
            }
            _ => (None, false),
        };
        let Some(row) = row else { return Ok(false) };
        self.record.line = row;
        if may_be_total && is_total(self.text(0)) { Err(self.total_error()) } else { Ok(true) }
    }

    /// Makes one JSON object the current row of a table [`of_objects`](Table::of_objects). A key that is left
    /// out is a missing cell, and one that names no column is an error.
    pub fn load_object(&mut self, line: u64, object: &str) -> Result<(), Error> {
        let Rows::Objects(objects) = &mut self.rows else {
            return Err(Error::file(&self.name, "this table has rows of its own"));
        };
        self.record.line = line;
        objects
            .load(&json::strict_json(object), &self.names, &mut self.record)
            .map_err(|message| Error::row(self.place(line), message))?;
        self.empty_missing_marks();
        Ok(())
    }

    /// Makes these cells, each with its column, the current row of a table [`of_objects`](Table::of_objects). The
    /// others are missing, and so is NaN. A text is read as a file's cell is, so times and long integers go as texts.
    pub fn load_cells<'c>(&mut self, line: u64, cells: impl IntoIterator<Item = (usize, Cell<'c>)>) {
        if let Rows::Objects(objects) = &mut self.rows {
            objects.clear();
        }
        self.record.line = line;
        self.record.reset(self.columns.len());
        for (column, cell) in cells {
            match cell {
                Cell::Number(value) if !value.is_nan() => {
                    self.record.set(column, &value.to_string(), Some(value))
                }
                Cell::Date(days) | Cell::EitherDate(days, _) => {
                    let moment = crate::date::Moment { days, offset: None };
                    self.record.set(column, &crate::time::iso_text(moment, days.fract() != 0.0), None);
                }
                Cell::Text(text) => self.record.set(column, text, None),
                _ => {}
            }
        }
        self.empty_missing_marks();
    }

    /// How many rows of empty cells have been passed over under the header. A line with nothing on it does not
    /// count, as it has no cells.
    pub fn blank_rows(&self) -> u64 {
        match &self.rows {
            Rows::Delimited(reader) => reader.blank_rows,
            Rows::Sheet(sheet) => sheet.blank_rows,
            _ => 0,
        }
    }

    /// Whether the current row is the last and has no line ending, so that it may be half written.
    pub fn ends_mid_line(&self) -> bool {
        self.record.lacks_ending
    }

    /// Gives the current row's content in pieces, by which it can be known again in a file of the same format,
    /// whatever the line ending. In Parquet this decodes every column that can be decoded.
    #[inline]
    pub fn digest_row(&self, take: &mut dyn FnMut(&[u8])) {
        match &self.rows {
            Rows::Delimited(_) | Rows::Sheet(_) => take(self.record.bytes()),
            Rows::JsonLines(lines, _) => take(lines.current().trim_ascii()),
            _ => (0..self.columns.len())
                .flat_map(|column| self.value(column))
                .for_each(|value| value.digest(take)),
        }
    }
}
