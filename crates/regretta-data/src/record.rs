use crate::number;
use crate::text::trim;

/// Where a cell lies in its record's bytes, and its value if it is a plain number; else NaN.
#[derive(Clone, Copy, Debug)]
struct Field {
    start: u32,
    end: u32,
    number: f64,
}

const EMPTY: Field = Field { start: 0, end: 0, number: f64::NAN };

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
    bytes: Vec<u8>,
    fields: Vec<Field>,
    /// The line on which the row starts, from 1.
    pub(crate) line: u64,
    /// Whether the file ends after it with no line ending.
    pub(crate) lacks_ending: bool,
}

impl Record {
    /// Makes it a row of so many empty cells.
    #[inline]
    pub(crate) fn reset(&mut self, width: usize) {
        self.bytes.clear();
        self.fields.clear();
        self.fields.resize(width, EMPTY);
    }

    /// Sets a cell, with the number that it is known to be.
    #[inline]
    pub(crate) fn set(&mut self, index: usize, text: &str, number: Option<f64>) {
        let start = self.bytes.len() as u32;
        self.bytes.extend(text.as_bytes());
        self.fields[index] =
            Field { start, end: self.bytes.len() as u32, number: number.unwrap_or(f64::NAN) };
        self.bytes.push(b',');
    }

    pub(crate) fn push(&mut self, text: &str, number: Option<f64>) {
        self.fields.push(EMPTY);
        self.set(self.len() - 1, text, number);
    }

    /// Fills an empty record from a line, unless the line has a quote. Reading a number also finds its end,
    /// so a numeric cell needs no search for the delimiter.
    #[inline(never)]
    pub(crate) fn split(&mut self, line: &[u8], delimiter: u8) -> Split {
        let Self { bytes, fields, .. } = self;
        bytes.extend_from_slice(line);
        bytes.extend([delimiter; number::WINDOW]);
        let bytes = bytes.as_slice();
        let mut start = 0;
        let mut found = Split::Numbers;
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
                            self.reset(0);
                            return Split::Quoted;
                        }
                    },
                };
            fields.push(Field { start: start as u32, end: (start + length) as u32, number });
            start += length + 1;
        }
        found
    }

    /// Keeps only these cells, in this order.
    pub(crate) fn select(&mut self, indices: &[usize]) {
        self.fields = indices.iter().map(|&index| self.fields[index]).collect();
    }

    /// Leaves the numbers that have a point to be read from their text.
    pub(crate) fn forget_numbers_with_points(&mut self) {
        for field in &mut self.fields {
            if self.bytes[field.start as usize..field.end as usize].contains(&b'.') {
                field.number = f64::NAN;
            }
        }
    }

    /// Empties the cells whose number marks a missing one.
    pub(crate) fn empty_marks(&mut self, is_mark: impl Fn(f64) -> bool) {
        for field in self.fields.iter_mut().filter(|field| !field.number.is_nan() && is_mark(field.number)) {
            *field = Field { start: field.end, number: f64::NAN, ..*field };
        }
    }

    /// A cell's value, if it was read as a number already.
    #[inline(always)]
    pub(crate) fn number(&self, index: usize) -> Option<f64> {
        Some(self.fields[index].number).filter(|&number| number::is_allowed(number))
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.fields.len()
    }

    /// The bytes from the start to the end of the last cell.
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes[..self.fields.last().map_or(0, |field| field.end as usize)]
    }

    /// A cell without the space around it.
    #[inline]
    pub(crate) fn text(&self, index: usize) -> &str {
        let Field { start, end, .. } = self.fields[index];
        trim(str::from_utf8(&self.bytes[start as usize..end as usize]).unwrap_or_default())
    }

    pub(crate) fn get(&self, index: usize) -> Option<&str> {
        (index < self.len()).then(|| self.text(index))
    }

    pub(crate) fn cells(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.len()).map(|index| self.text(index))
    }

    /// The cells that are not known to be numbers.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).filter(|&index| self.number(index).is_none()).map(|index| self.text(index))
    }

    /// Whether it has only separators and spaces.
    #[inline]
    pub(crate) fn is_blank(&self) -> bool {
        self.number(0).is_none() && self.cells().all(str::is_empty)
    }
}
