//! The svmlight format: `label index:value ... # comment`. An index names the same feature in every file.

use std::fmt::Display;

use crate::block::{Block, Cursor, Span};
use crate::feed::{Feed, Parser};
use crate::lines::Lines;
use crate::marks::Marks;
use crate::text::quoted;
use crate::{Error, MAX_INDEX, Options, chain_digests, digest, number};

fn uncommented(line: &str) -> &str {
    &line[..memchr::memchr(b'#', line.as_bytes()).unwrap_or(line.len())]
}

/// Whether the first line with features looks like svmlight.
pub(crate) fn recognises(head: &[u8]) -> bool {
    let is_pair = |token: &str| {
        token.split_once(':').is_some_and(|(index, value)| {
            (index == "qid" || index.parse::<u128>().is_ok()) && !value.contains([':', ',', ';'])
        })
    };
    let text = String::from_utf8_lossy(head);
    let lines = text
        .split(['\n', '\r'])
        .map(|line| uncommented(line).split_ascii_whitespace().take(2).collect::<Vec<_>>());
    let mut telling = lines.filter(|tokens| {
        tokens.len() == 2 || tokens.first().is_some_and(|&label| number::plain(label).is_none())
    });
    telling.next().is_some_and(|tokens| !tokens[0].contains([',', ';']) && is_pair(tokens[tokens.len() - 1]))
}

/// Reads pairs from `at` on, as long as each is an ordinary one with a single space after it. Returns where it stopped.
#[inline(always)]
fn read_regular(padded: &[u8], length: usize, at: usize, pairs: &mut Vec<(u32, f64)>) -> usize {
    let (bytes, length, mut start) = (&padded[at..], length - at, 0);
    let mut marks = Marks::new(bytes, length, [b':', b' ']);
    while let Some(colon) = marks.next() {
        let end = marks.next().unwrap_or(length);
        let value = number::between(bytes, colon + 1, end);
        let is_pair = bytes[colon] == b':' && (end == length || bytes[end] == b' ') && !value.is_nan();
        let index = number::whole(bytes, start, colon).filter(|&index| is_pair && index < MAX_INDEX);
        let Some(index) = index else { break };
        pairs.push((index, value));
        start = length.min(end + 1);
    }
    at + start
}

/// Any token after the label; `None` for one that is no feature.
fn read_pair(token: &str) -> Result<Option<(u32, f64)>, String> {
    let is_index =
        |(index, _): &(&str, &str)| !index.is_empty() && index.bytes().all(|byte| byte.is_ascii_digit());
    let pair = token.split_once(':').filter(is_index);
    match pair
        .and_then(|(index, text)| Some((index.parse().unwrap_or(MAX_INDEX), number::plain(text)?, text)))
    {
        Some((MAX_INDEX.., ..)) => {
            Err(format!("the index of {} is beyond the limit of {}", quoted(token), MAX_INDEX - 1))
        }
        Some((_, value, _)) if value.is_nan() => {
            Err(format!("the value of {} is not a number", quoted(token)))
        }
        Some((_, value, text)) if !number::is_allowed(value) => Err(number::beyond_limit(text)),
        Some((index, value, _)) => Ok(Some((index, value))),
        None if token.is_empty() || token.starts_with("qid:") => Ok(None),
        None => Err(format!("{} is not a pair index:value", quoted(token))),
    }
}

/// Adds the next row, whose one cell is its label. Returns whether there was one.
pub(crate) fn read(lines: &mut Lines<'_>, block: &mut Block) -> Result<bool, Error> {
    while lines.next_bytes()?.is_some() {
        let whole = lines.text()?;
        let line = uncommented(whole);
        let Some(first) = line.split_ascii_whitespace().next() else { continue };
        let fault = |offset: usize, message| {
            Error::row(format!("{}, column {}", lines.place(lines.number), offset + 1), message)
        };
        let label = if first.contains(':') { "" } else { first };
        let (mut at, before) = (line.len() - line.trim_ascii_start().len(), block.pairs.len());
        let cell = block.add_cells(1);
        block.spans[cell] = Span::new(block.text.len() + at, block.text.len() + at + label.len());
        block.text.push_str(whole);
        while at < line.len() {
            let token = line[at..]
                .split(|character: char| character.is_ascii_whitespace())
                .next()
                .unwrap_or_default();
            if !std::ptr::eq(token, label) {
                block.pairs.extend(read_pair(token).map_err(|message| fault(at, message))?);
            }
            at = read_regular(
                lines.padded(),
                line.len(),
                line.len().min(at + token.len() + 1),
                &mut block.pairs,
            );
        }
        let pairs = &mut block.pairs[before..];
        if !pairs.is_sorted_by(|a, b| a.0 < b.0) {
            pairs.sort_by_key(|&(index, _)| index);
            if let Some(pair) = pairs.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(fault(0, format!("index {} is given twice", pair[0].0)));
            }
        }
        block.end_row(lines.number, lines.lacks_ending());
        return Ok(true);
    }
    Ok(false)
}

/// Sparse rows, read one at a time.
pub struct Svmlight<'a> {
    feed: Feed<'a>,
    cursor: Cursor,
}

impl<'a> Svmlight<'a> {
    pub(crate) fn new(lines: Lines<'a>, options: &Options) -> Self {
        Self { feed: Feed::new(lines, Parser::Svmlight, options), cursor: Cursor::default() }
    }

    /// The file's name.
    pub fn name(&self) -> &str {
        &self.feed.lines.name
    }

    /// The SHA-256 of the bytes read, if it was asked for.
    pub fn hash(&self) -> Option<String> {
        self.feed.lines.fingerprint.hex()
    }

    /// Moves to the next row. Returns whether there is one.
    #[inline]
    pub fn advance(&mut self) -> Result<bool, Error> {
        if self.cursor.is_spent() {
            self.feed.fill(self.cursor.reset())?;
        }
        self.cursor.step()
    }

    /// The current row's label as it is written; empty if it has none.
    #[inline]
    pub fn label(&self) -> &str {
        self.cursor.record().written(0)
    }

    /// The current row's features, by rising index.
    #[inline]
    pub fn features(&self) -> &[(u32, f64)] {
        self.cursor.record().pairs()
    }

    /// A digest of the current row's values; see [`Table::digest`](crate::Table::digest).
    pub fn digest(&self) -> u64 {
        let label =
            number::plain(self.label()).map_or_else(|| digest::of_text(self.label()), digest::of_number);
        self.features().iter().filter(|(_, value)| *value != 0.0).fold(label, |sum, &(index, value)| {
            chain_digests(chain_digests(sum, index.into()), digest::of_number(value))
        })
    }

    /// The line of the current row.
    pub fn line(&self) -> u64 {
        self.cursor.row.line
    }

    /// Whether the current row is the last and has no line ending.
    pub fn ends_mid_line(&self) -> bool {
        self.cursor.row.lacks_ending
    }

    pub(crate) fn row_bytes(&self) -> &[u8] {
        self.cursor.record().content().as_bytes()
    }

    /// A problem with the current row, `offset` bytes into its line.
    pub fn error(&self, offset: usize, message: impl Display) -> Error {
        Error::row(format!("{}, column {}", self.feed.lines.place(self.line()), offset + 1), message)
    }
}
