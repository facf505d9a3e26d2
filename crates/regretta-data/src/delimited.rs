//! Lines to records.

use csv_core::{ReadFieldResult, ReaderBuilder};

use crate::lines::Lines;
use crate::record::{Record, Split};
use crate::text::trim;
use crate::{Cell, Conventions, Error, MAX_ROW_BYTES, number};

pub(crate) struct Delimited<'a> {
    pub(crate) lines: Lines<'a>,
    pub(crate) delimiter: u8,
    /// The number of cells in a row, once it is known.
    pub(crate) width: Option<usize>,
    /// Whether a blank line between rows is a row, as it is when there is one column.
    pub(crate) keeps_blank_lines: bool,
    /// How many rows of empty cells were passed over.
    pub(crate) blank_rows: u64,
    /// Blank lines that were read and are yet to be given as rows.
    pending_blanks: u64,
    parser: csv_core::Reader,
    /// A quote after the separator and a space, which the parser would not take for an opening one.
    spaced_quote: Option<(String, String)>,
    /// Room for a line with quotes, and for one of its cells.
    line: String,
    cell: Vec<u8>,
}

/// The fence of a Markdown code block, which comes along when a table is pasted.
fn is_fence(record: &Record) -> bool {
    record.len() == 1 && record.bytes().starts_with(b"```")
}

impl<'a> Delimited<'a> {
    pub(crate) fn new(lines: Lines<'a>, delimiter: u8, spaced: bool) -> Self {
        let separator = char::from(delimiter);
        Self {
            lines,
            delimiter,
            width: None,
            keeps_blank_lines: false,
            blank_rows: 0,
            pending_blanks: 0,
            parser: ReaderBuilder::new().delimiter(delimiter).build(),
            spaced_quote: spaced.then(|| (format!("{separator} \""), format!("{separator}\""))),
            line: String::new(),
            cell: Vec::new(),
        }
    }

    /// Reads the next row. Returns whether there was one.
    #[inline]
    pub(crate) fn read(&mut self, record: &mut Record) -> Result<bool, Error> {
        loop {
            record.reset(0);
            let Some(line) = self.lines.next_bytes()? else { return Ok(false) };
            let found = record.split(line, self.delimiter);
            record.line = self.lines.number;
            record.lacks_ending = self.lines.lacks_ending();
            let is_quoted = matches!(found, Split::Quoted);
            if self.pending_blanks > 0 && (is_quoted || !(record.is_blank() || is_fence(record))) {
                self.give_blank_line(record);
                return Ok(true);
            }
            match found {
                Split::Numbers => return Ok(true),
                Split::Text => _ = self.lines.text()?,
                Split::Quoted => self.read_quoted(record)?,
            }
            if !record.is_blank() {
                if !is_fence(record) {
                    return Ok(true);
                }
            } else if self.width == Some(1) && is_quoted {
                return Ok(true);
            } else if self.keeps_blank_lines {
                self.pending_blanks += 1;
            } else {
                self.blank_rows += u64::from(record.len() > 1);
            }
        }
    }

    /// Gives the first of the blank lines above the line just read, which is read again later.
    fn give_blank_line(&mut self, record: &mut Record) {
        self.lines.unread();
        record.reset(self.width.unwrap_or(1));
        record.line -= self.pending_blanks;
        record.lacks_ending = false;
        self.pending_blanks -= 1;
    }

    fn read_quoted(&mut self, record: &mut Record) -> Result<(), Error> {
        self.parser.reset();
        self.lines.text()?.clone_into(&mut self.line);
        let mut filled = 0;
        if self.parse_line(record, &mut filled) {
            return Ok(());
        }
        let first = self.line.clone();
        let quoted_column = record.len();
        let place =
            |lines: &Lines<'_>, line, column: usize| format!("{}, column {}", lines.place(line), column + 1);
        loop {
            if filled + record.bytes().len() > MAX_ROW_BYTES {
                return Err(self.lines.too_long(record.line));
            }
            let Some(next) = self.lines.next()? else {
                let place = place(&self.lines, record.line, record.len());
                return Err(Error::row(place, "a quote opens here and is never closed").fatal());
            };
            next.clone_into(&mut self.line);
            if self.are_two_rows(&first, &self.line, quoted_column) {
                if self.delimiter == b'\t' && self.lines.number == record.line + 1 {
                    // Many writers of TSV never quote, so the quote is part of the text.
                    self.lines.unread();
                    record.reset(0);
                    first.split('\t').for_each(|cell| record.push(cell, number::plain(cell)));
                    return Ok(());
                }
                let message = format!(
                    "a quote opens here and takes in line {}, which looks like a row; close the quote or remove it",
                    self.lines.number
                );
                return Err(Error::row(place(&self.lines, record.line, quoted_column), message).fatal());
            } else if self.parse_line(record, &mut filled) {
                record.lacks_ending = self.lines.lacks_ending();
                return Ok(());
            }
        }
    }

    /// Parses `self.line`, after `filled` bytes of a cell that is open. Returns whether the record is whole.
    fn parse_line(&mut self, record: &mut Record, filled: &mut usize) -> bool {
        if let Some((spaced, tight)) = &self.spaced_quote
            && self.line.contains(spaced)
        {
            self.line = self.line.replace(spaced, tight);
        }
        self.cell.resize(self.cell.len().max(*filled + self.line.len() + 2), 0);
        for mut input in [self.line.as_bytes(), b"\n"] {
            while !input.is_empty() {
                let (result, read, written) = self.parser.read_field(input, &mut self.cell[*filled..]);
                input = &input[read..];
                *filled += written;
                if let ReadFieldResult::Field { record_end } = result {
                    let cell = String::from_utf8_lossy(&self.cell[..std::mem::take(filled)]);
                    record.push(&cell, number::plain(&cell));
                    if record_end {
                        return true;
                    }
                }
            }
        }
        false
    }

    /// Whether a line with an open quote and a later one would both be rows, were the quote ordinary text. A
    /// cell of several lines does not have a row's separators on each, with numbers in the same places.
    fn are_two_rows(&self, first: &str, later: &str, quoted_column: usize) -> bool {
        let separator = char::from(self.delimiter);
        let is_full = |line: &str| Some(line.split(separator).count()) == self.width;
        if self.width == Some(1) || !is_full(later) || !is_full(first) {
            return false;
        }
        let is_data = |cell: &str| {
            !matches!(Conventions::default().read(trim(cell), &[]), Ok(Cell::Text(_) | Cell::Missing))
        };
        // The last line of an address may well start with a number, so there it counts only inside the quote.
        let skipped = if later.contains('"') { quoted_column } else { 0 };
        let mut pairs = first.split(separator).zip(later.split(separator)).skip(skipped);
        self.delimiter == b'\t' || pairs.any(|(above, below)| is_data(above) && is_data(below))
    }
}
