//! The svmlight format: `label index:value ... # comment`. An index names the same feature in every file.

use std::fmt::Display;

use crate::block::{Block, Cursor, Span};
use crate::feed::{Feed, Parser};
use crate::lines::Lines;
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

/// Reads the pairs after the label. An error comes with the offset of its pair.
#[inline]
fn read_pairs(
    line: &str,
    padded: &[u8],
    mut at: usize,
    pairs: &mut Vec<(u32, f64)>,
) -> Result<(), (usize, String)> {
    let bytes = line.as_bytes();
    while at < bytes.len() {
        let start = at;
        let (mut index, digits) = number::short_whole(&padded[at..]).unwrap_or((0, 0));
        at += digits;
        while let Some(digit @ b'0'..=b'9') = bytes.get(at) {
            index = (index * 10 + u32::from(digit - b'0')).min(MAX_INDEX);
            at += 1;
        }
        if at > start
            && index < MAX_INDEX
            && bytes.get(at) == Some(&b':')
            && let Some((value, length)) = number::leading(&padded[at + 1..])
            && bytes.get(at + 1 + length).is_none_or(u8::is_ascii_whitespace)
        {
            pairs.push((index, value));
            at += length + 2;
        } else {
            let token = line[start..]
                .split(|character: char| character.is_ascii_whitespace())
                .next()
                .unwrap_or_default();
            if !token.is_empty() && !token.starts_with("qid:") {
                return Err((start, fault_of(token, at - start, index)));
            }
            at = start + token.len() + 1;
        }
    }
    Ok(())
}

/// What is wrong with a token that starts with so many digits, whose value is `index`.
fn fault_of(token: &str, digits: usize, index: u32) -> String {
    let text = token[digits..].strip_prefix(':').filter(|_| digits > 0).unwrap_or_default();
    match number::plain(text) {
        None => format!("{} is not a pair index:value", quoted(token)),
        Some(_) if index >= MAX_INDEX => {
            format!("the index of {} is beyond the limit of {}", quoted(token), MAX_INDEX - 1)
        }
        Some(value) if value.is_nan() => format!("the value of {} is not a number", quoted(token)),
        Some(_) => number::beyond_limit(text),
    }
}

/// Adds the next row, whose one cell is its label. Returns whether there was one.
pub(crate) fn read(lines: &mut Lines<'_>, block: &mut Block) -> Result<bool, Error> {
    while lines.next_bytes()?.is_some() {
        let whole = lines.text()?;
        let line = uncommented(whole);
        let Some(first) = line.split_ascii_whitespace().next() else { continue };
        let fault = |(offset, message): (usize, String)| {
            Error::row(format!("{}, column {}", lines.place(lines.number), offset + 1), message)
        };
        let start = line.len() - line.trim_ascii_start().len();
        let end = start + if first.contains(':') { 0 } else { first.len() };
        let (cell, before) = (block.add_cells(1), block.pairs.len());
        block.spans[cell] = Span::new(block.text.len() + start, block.text.len() + end);
        block.text.push_str(whole);
        read_pairs(line, lines.padded(), end, &mut block.pairs).map_err(fault)?;
        let pairs = &mut block.pairs[before..];
        if !pairs.is_sorted_by(|a, b| a.0 < b.0) {
            pairs.sort_by_key(|&(index, _)| index);
            if let Some(pair) = pairs.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(fault((0, format!("index {} is given twice", pair[0].0))));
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
    pub(crate) fn hash(&self) -> Option<String> {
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

    /// Those of the next row, if it has been read already.
    #[inline]
    pub fn next_features(&self) -> &[(u32, f64)] {
        let Cursor { block, count, .. } = &self.cursor;
        block.rows.get(*count).map_or(&[], |row| &block.pairs[row.pairs.range()])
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
    pub(crate) fn ends_mid_line(&self) -> bool {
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
