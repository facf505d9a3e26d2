use crate::{MAX_MAGNITUDE, number};

/// Where a cell ends in its record's bytes, and its value if it is a plain number; else NaN.
#[derive(Clone, Copy, Debug)]
struct Field {
    end: usize,
    number: f64,
}

/// What a line turned out to hold.
pub(crate) enum Split {
    Numbers,
    /// Its encoding is still to be checked.
    Text,
    Quoted,
}

/// The cells of one row.
#[derive(Clone, Debug, Default)]
pub(crate) struct Record {
    /// UTF-8 once the record is whole.
    pub(crate) bytes: Vec<u8>,
    /// One byte separates each from the next.
    fields: Vec<Field>,
    /// The line on which the row starts, from 1.
    pub(crate) line: u64,
}

impl Record {
    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.fields.clear();
    }

    pub(crate) fn push(&mut self, cell: &str) {
        self.bytes.extend(cell.as_bytes());
        self.fields.push(Field { end: self.bytes.len(), number: f64::NAN });
        self.bytes.push(b',');
    }

    /// Fills an empty record from a line, unless the line has a quote. Reading a number also finds its end,
    /// so a numeric cell needs no search for the delimiter.
    #[inline(never)]
    pub(crate) fn split(&mut self, line: &[u8], delimiter: u8) -> Split {
        let Self { bytes, fields, .. } = self;
        bytes.extend_from_slice(line);
        bytes.extend([delimiter; number::WINDOW]);
        let (bytes, mut start, mut found) = (bytes.as_slice(), 0, Split::Numbers);
        while start <= line.len() {
            let rest = &bytes[start..];
            let (number, length) =
                match number::leading(rest).filter(|&(_, length)| rest[length] == delimiter) {
                    Some(read) => read,
                    None => match memchr::memchr2(delimiter, b'"', rest) {
                        Some(length) if rest[length] == delimiter => {
                            found = Split::Text;
                            (f64::NAN, length)
                        }
                        _ => {
                            self.clear();
                            return Split::Quoted;
                        }
                    },
                };
            fields.push(Field { end: start + length, number });
            start += length + 1;
        }
        found
    }

    /// A cell's value, if it was read as a number already.
    #[inline]
    pub(crate) fn number(&self, index: usize) -> Option<f64> {
        Some(self.fields[index].number).filter(|number| number.abs() <= MAX_MAGNITUDE)
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.fields.len()
    }

    /// A cell as it stands, with any space around it.
    #[inline]
    pub(crate) fn raw(&self, index: usize) -> &str {
        let start = index.checked_sub(1).map_or(0, |before| self.fields[before].end + 1);
        str::from_utf8(&self.bytes[start..self.fields[index].end]).unwrap_or_default()
    }

    pub(crate) fn cells(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.len()).map(|index| crate::text::trim(self.raw(index)))
    }

    /// Whether it holds no data: only separators and spaces, or the fence of a Markdown code block.
    #[inline]
    pub(crate) fn is_blank(&self) -> bool {
        self.number(0).is_none()
            && (self.cells().all(str::is_empty) || (self.len() == 1 && self.bytes.starts_with(b"```")))
    }
}
