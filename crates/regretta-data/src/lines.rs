//! Numbered lines of bounded length, with a look at the first of them.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::time::{Duration, Instant};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr2, memchr2_iter, memrchr2};

use crate::source::{Bytes, Deadline, Fingerprint, Source, locked};
use crate::text::quoted;
use crate::{Error, MAX_ROW_BYTES};

const CHUNK: usize = 1 << 16;
/// How long a pipe is waited for, when more of it would help but is not needed: time enough for a program that
/// is writing a file to it, and too short to hold up one that waits for each row's answer.
const PATIENCE: Duration = Duration::from_millis(50);

pub(crate) struct Lines<'a> {
    pub(crate) name: String,
    pub(crate) fingerprint: Fingerprint,
    /// The number of the line last read, from 1.
    pub(crate) number: u64,
    /// The file, if it can be read again.
    pub(crate) file: Option<File>,
    bytes: Bytes<'a>,
    deadline: Option<Deadline>,
    buffer: Vec<u8>,
    line: Range<usize>,
    /// The unread part of the buffer.
    start: usize,
    end: usize,
    ended: bool,
    after_return: bool,
}

fn encoding_named(name: &str, label: &str) -> Result<&'static Encoding, Error> {
    // Python writes latin-1 and shift_jis, where the standard has latin1 and shift-jis.
    let spellings = [label.to_owned(), label.replace('_', "-"), label.replace(['-', '_'], "")];
    spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes())).ok_or_else(|| {
        let examples = "utf-8, utf-16le, windows-1252, latin2, shift_jis or gbk";
        Error::file(
            name,
            format!("there is no encoding {}; --encoding takes a label such as {examples}", quoted(label)),
        )
    })
}

impl<'a> Lines<'a> {
    /// Reads the head: a chunk with at least three lines. A pipe is waited for only until its whole lines
    /// `suffice`.
    pub(crate) fn new(
        source: Source<'a>,
        encoding: Option<&str>,
        suffice: impl Fn(&[u8]) -> bool,
    ) -> Result<Self, Error> {
        let Source { name, mut bytes, fingerprint, deadline, file, magic, .. } = source;
        let encoding = encoding.map(|label| encoding_named(&name, label)).transpose()?;
        // The decoder would put U+FFFD for bad UTF-8, which is an error here.
        let encoding = encoding.filter(|&encoding| encoding != UTF_8);
        if encoding.is_some() || Encoding::for_bom(&magic).is_some() {
            let mut decoder = DecodeReaderBytesBuilder::new();
            decoder.encoding(encoding.filter(|_| Encoding::for_bom(&magic).is_none()));
            bytes = Box::new(decoder.utf8_passthru(true).strip_bom(true).build(bytes));
        }
        let mut lines = Self { name, fingerprint, file, bytes, deadline, ..Self::of(&[]) };
        let mut endings = 0;
        while (lines.end < CHUNK || endings < 3) && lines.end <= MAX_ROW_BYTES {
            let before = lines.end;
            if !lines.fill()? {
                break;
            }
            let fresh = memchr2_iter(b'\n', b'\r', &lines.buffer[before..lines.end]).count();
            endings += fresh;
            let is_patient = lines.deadline.as_ref().is_some_and(|deadline| locked(deadline).is_none());
            if is_patient && fresh > 0 && suffice(lines.head()) {
                lines.set_deadline(Some(Instant::now() + PATIENCE));
            }
        }
        lines.set_deadline(None);
        Ok(lines)
    }

    pub(crate) fn of(text: &'a [u8]) -> Self {
        Self {
            name: String::new(),
            fingerprint: Fingerprint::default(),
            number: 0,
            file: None,
            bytes: Box::new(text),
            deadline: None,
            buffer: Vec::new(),
            line: 0..0,
            start: 0,
            end: 0,
            ended: false,
            after_return: false,
        }
    }

    pub(crate) fn is_pipe(&self) -> bool {
        self.deadline.is_some()
    }

    fn set_deadline(&self, time: Option<Instant>) {
        if let Some(deadline) = &self.deadline {
            *locked(deadline) = time;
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
        self.end -= self.start;
        self.start = 0;
        self.line = 0..0;
        self.buffer.resize(self.buffer.len().max(self.end + CHUNK), 0);
        loop {
            match self.bytes.read(&mut self.buffer[self.end..]) {
                Ok(length) => {
                    self.end += length;
                    self.ended = length == 0;
                    return Ok(length > 0);
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => return Ok(false),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(Error::io(&self.name, &error)),
            }
        }
    }

    /// Whether the file ends with nothing more but empty rows. A pipe that falls silent has not ended.
    pub(crate) fn is_at_end(&mut self, delimiter: u8) -> Result<bool, Error> {
        let is_filler = |byte: &u8| byte.is_ascii_whitespace() || [delimiter, b'"', b'`', 0].contains(byte);
        self.set_deadline(Some(Instant::now() + PATIENCE));
        let at_end = loop {
            let rest = &self.buffer[self.start..self.end];
            if rest.len() > MAX_ROW_BYTES || !rest.iter().all(is_filler) {
                break false;
            } else if self.ended || !self.fill()? {
                break self.ended;
            }
        };
        self.set_deadline(None);
        Ok(at_end)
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

    /// All the text, as a stream. Call it before reading any line.
    pub(crate) fn into_reader(mut self) -> impl Read + 'a {
        self.buffer.truncate(self.end);
        io::Cursor::new(self.buffer).chain(self.bytes)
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
            self.finish_ending();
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
        self.start = (self.line.end + 1).min(self.end);
        self.number += 1;
        Ok(Some(self.current()))
    }

    /// Passes the LF of a CRLF.
    #[inline]
    fn finish_ending(&mut self) {
        if self.after_return && self.start < self.end {
            self.start += usize::from(self.buffer[self.start] == b'\n');
            self.after_return = false;
        }
    }

    /// The bytes that are in memory and not yet read.
    pub(crate) fn held(&mut self) -> &[u8] {
        self.finish_ending();
        &self.buffer[self.start..self.end]
    }

    /// Passes whole lines of the [`held`](Self::held) bytes.
    pub(crate) fn consume(&mut self, bytes: usize, lines: usize) {
        self.start += bytes;
        self.number += lines as u64;
    }

    /// The line just read, and the bytes in memory after it, which let its last numbers be read quickly.
    #[inline]
    pub(crate) fn padded(&self) -> &[u8] {
        &self.buffer[self.line.start..self.end]
    }

    /// Puts back the line just read.
    pub(crate) fn unread(&mut self) {
        self.start = self.line.start;
        self.line.end = self.start;
        self.after_return = false;
        self.number -= 1;
    }

    /// The line just read.
    #[inline]
    pub(crate) fn current(&self) -> &[u8] {
        &self.buffer[self.line.clone()]
    }

    /// Whether the line just read is the last and has no line ending.
    #[inline]
    pub(crate) fn lacks_ending(&self) -> bool {
        self.ended && self.line.end == self.end && !self.line.is_empty()
    }

    /// The line just read, as text.
    #[inline]
    pub(crate) fn text(&self) -> Result<&str, Error> {
        str::from_utf8(self.current()).map_err(|error| {
            let place = format!("{}, column {}", self.place(self.number), error.valid_up_to() + 1);
            Error::row(place, "the text is not UTF-8; name its encoding, as in --encoding windows-1252")
        })
    }
}
