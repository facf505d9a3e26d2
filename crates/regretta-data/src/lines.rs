//! Numbered lines of bounded length, with a look at the first of them.

use std::io::{ErrorKind, Read};
use std::ops::Range;

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr2, memchr2_iter, memrchr2};

use crate::source::{Fingerprint, Source};
use crate::{Error, MAX_ROW_BYTES};

const CHUNK: usize = 1 << 16;

pub(crate) struct Lines<'a> {
    pub(crate) name: String,
    pub(crate) fingerprint: Fingerprint,
    /// The number of the line last read, from 1.
    pub(crate) number: u64,
    bytes: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    line: Range<usize>,
    /// The unread part of the buffer.
    start: usize,
    end: usize,
    ended: bool,
    after_return: bool,
}

impl<'a> Lines<'a> {
    /// Reads the head: a chunk with at least three lines, or what a slow pipe has given once it has two.
    pub(crate) fn new(source: Source<'a>) -> Result<Self, Error> {
        let Source { name, bytes, fingerprint, impatient, .. } = source;
        let bytes =
            Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
        let mut lines = Self { name, fingerprint, bytes, ..Self::of(&[]) };
        let mut ends = 0;
        while (lines.end < CHUNK || ends < 3) && lines.end <= MAX_ROW_BYTES {
            impatient.set(ends >= 2);
            let before = lines.end;
            if !lines.fill()? {
                break;
            }
            ends += memchr2_iter(b'\n', b'\r', &lines.buffer[before..lines.end]).count();
        }
        impatient.set(false);
        Ok(lines)
    }

    pub(crate) fn of(text: &'a [u8]) -> Self {
        let (name, fingerprint, bytes) = (String::new(), Fingerprint::default(), Box::new(text));
        Self {
            name,
            fingerprint,
            number: 0,
            bytes,
            buffer: Vec::new(),
            line: 0..0,
            start: 0,
            end: 0,
            ended: false,
            after_return: false,
        }
    }

    /// The whole lines at the start of the file. Call it before reading any.
    pub(crate) fn head(&self) -> &[u8] {
        let held = &self.buffer[..self.end];
        if self.ended { held } else { &held[..memrchr2(b'\n', b'\r', held).unwrap_or(0)] }
    }

    /// Returns whether more bytes came.
    fn fill(&mut self) -> Result<bool, Error> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        self.buffer.resize(self.buffer.len().max(self.end + CHUNK), 0);
        loop {
            match self.bytes.read(&mut self.buffer[self.end..]) {
                Ok(length) => {
                    (self.end, self.ended) = (self.end + length, length == 0);
                    return Ok(length > 0);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::io(&self.name, &error)),
            }
        }
    }

    pub(crate) fn place(&self, line: u64) -> String {
        format!("{}, line {line}", self.name)
    }

    pub(crate) fn too_long(&self, line: u64) -> Error {
        Error::row(
            self.place(line),
            format!("the row is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20),
        )
        .fatal()
    }

    /// The next line as text.
    #[inline]
    pub(crate) fn next(&mut self) -> Result<Option<&str>, Error> {
        self.next_bytes()?.is_some().then(|| self.text()).transpose()
    }

    /// The next line, without its end, which may be LF, CRLF or CR.
    #[inline]
    pub(crate) fn next_bytes(&mut self) -> Result<Option<&[u8]>, Error> {
        let mut searched = 0;
        let length = loop {
            if self.after_return && self.start < self.end {
                self.start += usize::from(self.buffer[self.start] == b'\n');
                self.after_return = false;
            }
            if let Some(offset) = memchr2(b'\n', b'\r', &self.buffer[self.start + searched..self.end]) {
                self.after_return = self.buffer[self.start + searched + offset] == b'\r';
                break searched + offset;
            }
            searched = self.end - self.start;
            if searched > MAX_ROW_BYTES {
                return Err(self.too_long(self.number + 1));
            } else if self.ended || !self.fill()? {
                if searched == 0 {
                    return Ok(None);
                }
                break searched;
            }
        };
        self.line = self.start..self.start + length;
        (self.start, self.number) = ((self.line.end + 1).min(self.end), self.number + 1);
        Ok(Some(&self.buffer[self.line.clone()]))
    }

    /// The line just read, as text.
    #[inline]
    pub(crate) fn text(&self) -> Result<&str, Error> {
        str::from_utf8(&self.buffer[self.line.clone()]).map_err(|error| {
            let place = format!("{}, column {}", self.place(self.number), error.valid_up_to() + 1);
            Error::row(place, "the text is in another encoding; save the file as UTF-8")
        })
    }
}
