//! Lines to rows of cells.

use csv_core::{ReadFieldResult, ReaderBuilder};

use crate::block::{Block, Record, Row, Span};
use crate::lines::Lines;
use crate::text::trim;
use crate::{Cell, Conventions, Error, MAX_ROW_BYTES, scan};

#[derive(Default)]
pub(crate) struct Delimited {
    pub(crate) delimiter: u8,
    /// The number of cells in a row, once it is known.
    pub(crate) width: Option<usize>,
    /// Whether a blank line between rows is a row, as it is when there is one column.
    pub(crate) keeps_blank_lines: bool,
    /// Blank lines that were read and are yet to be given as rows.
    pending_blanks: u64,
    /// How many lines to read one at a time, after one that was not UTF-8.
    careful_lines: u32,
    parser: Option<csv_core::Reader>,
    /// A quote after the separator and a space, which the parser would not take for an opening one.
    spaced_quote: Option<(String, String)>,
    /// Room for a line with quotes, and for one of its cells.
    line: String,
    cell: Vec<u8>,
}

/// The fence of a Markdown code block, which comes along when a table is pasted.
fn is_fence(record: &Record<'_>) -> bool {
    record.len() == 1 && record.content().starts_with("```")
}

impl Delimited {
    pub(crate) fn new(delimiter: u8, spaced: bool) -> Self {
        let separator = char::from(delimiter);
        let spaced_quote = spaced.then(|| (format!("{separator} \""), format!("{separator}\"")));
        Self { delimiter, spaced_quote, ..Self::default() }
    }

    /// Adds rows, until the block has `rows` or about `bytes` more. Returns whether there was any.
    pub(crate) fn read(
        &mut self,
        lines: &mut Lines<'_>,
        block: &mut Block,
        rows: usize,
        bytes: usize,
    ) -> Result<bool, Error> {
        self.careful_lines = self.careful_lines.saturating_sub(1);
        let width = self.width.filter(|_| self.pending_blanks == 0 && self.careful_lines == 0);
        Ok(width.is_some_and(|width| self.read_regular(lines, block, width, rows, bytes))
            || self.read_one(lines, block)?)
    }

    /// Takes the next lines that are in memory, as long as each is an ordinary row. Returns whether there was any.
    fn read_regular(
        &mut self,
        lines: &mut Lines<'_>,
        block: &mut Block,
        width: usize,
        rows: usize,
        enough: usize,
    ) -> bool {
        let (delimiter, base, rows_before) = (self.delimiter, block.text.len(), block.rows.len());
        let (mut line, first_cell) = (lines.number, block.spans.len());
        let bytes = lines.held();
        let mut taken = 0;
        scan::dispatch(
            #[inline(always)]
            || {
                let Block { rows: made, spans, numbers, .. } = block;
                let mut first = first_cell;
                while made.len() < rows && taken < enough {
                    if spans.len() < first + width {
                        // Room for a few more rows at once.
                        spans.resize(first + width + (first - first_cell).min(512), Span::default());
                    }
                    let Some(end) = scan::split_row(bytes, taken, delimiter, &mut spans[first..][..width])
                    else {
                        break;
                    };
                    // It may be a blank row, or a fence.
                    let text = &bytes[taken..end];
                    if text.starts_with(b"`") || !text.iter().rev().any(u8::is_ascii_alphanumeric) {
                        break;
                    }
                    let next = match bytes[end..] {
                        [b'\r'] => break,
                        [b'\r', b'\n', ..] => end + 2,
                        _ => end + 1,
                    };
                    line += 1;
                    let (cells, text) =
                        (Span::new(first, first + width), Span::new(base + taken, base + next));
                    made.push(Row { line, cells, text, ..Row::default() });
                    (first, taken) = (first + width, next);
                }
                spans.truncate(first);
                scan::read_numbers(bytes, &spans[first_cell..], numbers);
                if base > 0 {
                    spans[first_cell..].iter_mut().for_each(|span| *span = span.after(base));
                }
            },
        );
        match str::from_utf8(&bytes[..taken]) {
            Ok(text) => {
                block.text.push_str(text);
                lines.consume(taken, block.rows.len() - rows_before);
            }
            Err(_) => {
                self.careful_lines = (block.rows.len() - rows_before + 1) as u32;
                block.rows.truncate(rows_before);
            }
        }
        block.discard();
        block.rows.len() > rows_before
    }

    /// Reads the next row, whatever it is like. Returns whether there was one.
    fn read_one(&mut self, lines: &mut Lines<'_>, block: &mut Block) -> Result<bool, Error> {
        let is_filler = |block: &Block| block.draft().is_blank() || is_fence(&block.draft());
        while let Some(bytes) = lines.next_bytes()? {
            let is_quoted = bytes.contains(&b'"');
            let (line, text) = (lines.number, lines.text());
            if let (Ok(text), false) = (&text, is_quoted) {
                let separator = char::from(self.delimiter);
                text.split(separator).for_each(|cell| block.push(cell, separator));
            }
            if self.pending_blanks > 0 && (is_quoted || text.is_err() || !is_filler(block)) {
                // The first of the blank lines above this one, which is read again later.
                lines.unread();
                block.discard();
                block.add_cells(self.width.unwrap_or(1));
                block.end_row(line - self.pending_blanks, false);
                self.pending_blanks -= 1;
                return Ok(true);
            }
            let text = text?;
            if is_quoted {
                text.clone_into(&mut self.line);
                self.read_quoted(lines, block)?;
            }
            let record = block.draft();
            let is_blank = record.is_blank();
            if !is_filler(block) || (is_blank && is_quoted && self.width == Some(1)) {
                block.end_row(line, lines.lacks_ending());
                return Ok(true);
            } else if is_blank && self.keeps_blank_lines {
                self.pending_blanks += 1;
            } else {
                block.blank_rows += u64::from(record.len() > 1);
            }
            block.discard();
        }
        Ok(false)
    }

    /// Reads the row that starts with `self.line`.
    fn read_quoted(&mut self, lines: &mut Lines<'_>, block: &mut Block) -> Result<(), Error> {
        let mut filled = 0;
        if let Some(parser) = &mut self.parser {
            parser.reset();
        }
        if self.parse_line(block, &mut filled) {
            return Ok(());
        }
        let (first, line, quoted_column) = (self.line.clone(), lines.number, block.draft().len());
        let place =
            |lines: &Lines<'_>, column: usize| format!("{}, column {}", lines.place(line), column + 1);
        loop {
            if filled + block.draft().content().len() > MAX_ROW_BYTES {
                return Err(lines.too_long(line));
            }
            let Some(next) = lines.next()? else {
                return Err(Error::row(
                    place(lines, block.draft().len()),
                    "a quote opens here and is never closed",
                )
                .fatal());
            };
            next.clone_into(&mut self.line);
            if self.are_two_rows(&first, &self.line, quoted_column) {
                if self.delimiter == b'\t' && lines.number == line + 1 {
                    // Many writers of TSV never quote, so the quote is part of the text.
                    lines.unread();
                    block.discard();
                    first.split('\t').for_each(|cell| block.push(cell, ','));
                    return Ok(());
                }
                let message = format!(
                    "a quote opens here and takes in line {}, which looks like a row; close the quote or remove it",
                    lines.number
                );
                return Err(Error::row(place(lines, quoted_column), message).fatal());
            } else if self.parse_line(block, &mut filled) {
                return Ok(());
            }
        }
    }

    /// Parses `self.line`, after `filled` bytes of a cell that is open. Returns whether the row is whole.
    fn parse_line(&mut self, block: &mut Block, filled: &mut usize) -> bool {
        if let Some((spaced, tight)) = &self.spaced_quote
            && self.line.contains(spaced)
        {
            self.line = self.line.replace(spaced, tight);
        }
        let parser =
            self.parser.get_or_insert_with(|| ReaderBuilder::new().delimiter(self.delimiter).build());
        self.cell.resize(self.cell.len().max(*filled + self.line.len() + 2), 0);
        for mut input in [self.line.as_bytes(), b"\n"] {
            while !input.is_empty() {
                let (result, read, written) = parser.read_field(input, &mut self.cell[*filled..]);
                input = &input[read..];
                *filled += written;
                if let ReadFieldResult::Field { record_end } = result {
                    let cell = String::from_utf8_lossy(&self.cell[..std::mem::take(filled)]);
                    block.push(&cell, ',');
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
