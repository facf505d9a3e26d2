//! Lines to records.

use csv_core::{ReadFieldResult, ReaderBuilder};

use crate::lines::Lines;
use crate::record::{Record, Split};
use crate::{Error, MAX_ROW_BYTES};

pub(crate) struct Delimited<'a> {
    pub(crate) lines: Lines<'a>,
    delimiter: u8,
    parser: csv_core::Reader,
    /// A quote after the separator and a space, which the parser would not take for an opening one.
    spaced_quote: Option<(String, String)>,
}

impl<'a> Delimited<'a> {
    pub(crate) fn new(lines: Lines<'a>, delimiter: u8, spaced: bool) -> Self {
        let separator = char::from(delimiter);
        let spaced_quote = spaced.then(|| (format!("{separator} \""), format!("{separator}\"")));
        Self { lines, delimiter, parser: ReaderBuilder::new().delimiter(delimiter).build(), spaced_quote }
    }

    /// Reads the next record that is not blank. Returns whether there was one.
    #[inline]
    pub(crate) fn read(&mut self, record: &mut Record) -> Result<bool, Error> {
        loop {
            record.clear();
            let Some(line) = self.lines.next_bytes()? else { return Ok(false) };
            let found = record.split(line, self.delimiter);
            record.line = self.lines.number;
            match found {
                Split::Numbers => {}
                Split::Text => _ = self.lines.text()?,
                Split::Quoted => self.read_quoted(self.lines.text()?.to_owned(), record)?,
            }
            if !record.is_blank() {
                return Ok(true);
            }
        }
    }

    fn read_quoted(&mut self, mut line: String, record: &mut Record) -> Result<(), Error> {
        self.parser.reset();
        let (mut cell, mut filled) = (Vec::new(), 0);
        loop {
            if let Some((spaced, tight)) = &self.spaced_quote {
                line = line.replace(spaced, tight);
            }
            line.push('\n');
            cell.resize(filled + line.len() + 1, 0);
            let mut input = line.as_bytes();
            while !input.is_empty() {
                let (result, read, written) = self.parser.read_field(input, &mut cell[filled..]);
                (input, filled) = (&input[read..], filled + written);
                if let ReadFieldResult::Field { record_end } = result {
                    record.push(&String::from_utf8_lossy(&cell[..std::mem::take(&mut filled)]));
                    if record_end {
                        return Ok(());
                    }
                }
            }
            if filled + record.bytes.len() > MAX_ROW_BYTES {
                return Err(self.lines.too_long(record.line));
            }
            let Some(next) = self.lines.next()? else {
                let place = format!("{}, column {}", self.lines.place(record.line), record.len() + 1);
                return Err(Error::row(place, "a quote opens here and is never closed").fatal());
            };
            next.clone_into(&mut line);
        }
    }
}
