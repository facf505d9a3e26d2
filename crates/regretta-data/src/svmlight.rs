//! The svmlight format: `label index:value ... # comment`. An index names the same feature in every file.

use std::fmt::Display;

use crate::lines::Lines;
use crate::text::quoted;
use crate::{Error, MAX_INDEX, chain_digests, digest, number};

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

/// Sparse rows, read one at a time.
pub struct Svmlight<'a> {
    lines: Lines<'a>,
    label: String,
    features: Vec<(u32, f64)>,
}

/// Reads the pairs after the label. An error comes with the offset of its pair.
#[inline]
fn read_pairs(line: &str, mut at: usize, features: &mut Vec<(u32, f64)>) -> Result<(), (usize, String)> {
    let bytes = line.as_bytes();
    let token = |start: usize| line[start..].split_ascii_whitespace().next().unwrap_or_default();
    while at < bytes.len() {
        if bytes[at].is_ascii_whitespace() {
            at += 1;
            continue;
        }
        let start = at;
        let mut index = 0_u32;
        while let Some(digit @ b'0'..=b'9') = bytes.get(at) {
            index = (index * 10 + u32::from(digit - b'0')).min(MAX_INDEX);
            at += 1;
        }
        let value =
            (at > start && bytes.get(at) == Some(&b':')).then(|| number::leading(&bytes[at + 1..])).flatten();
        match value.filter(|(_, length)| bytes.get(at + 1 + length).is_none_or(u8::is_ascii_whitespace)) {
            Some(_) if index >= MAX_INDEX => {
                return Err((
                    start,
                    format!("the index of {} is beyond the limit of {}", quoted(token(start)), MAX_INDEX - 1),
                ));
            }
            Some((value, _)) if value.is_nan() => {
                return Err((start, format!("the value of {} is not a number", quoted(token(start)))));
            }
            Some((value, length)) if !number::is_allowed(value) => {
                return Err((start, number::beyond_limit(&line[at + 1..][..length])));
            }
            Some((value, length)) => {
                features.push((index, value));
                at += 1 + length;
            }
            None if token(start).starts_with("qid:") => at = start + token(start).len(),
            None => return Err((start, format!("{} is not a pair index:value", quoted(token(start))))),
        }
    }
    Ok(())
}

impl<'a> Svmlight<'a> {
    pub(crate) fn new(lines: Lines<'a>) -> Self {
        Self { lines, label: String::new(), features: Vec::new() }
    }

    /// The file's name.
    pub fn name(&self) -> &str {
        &self.lines.name
    }

    /// The SHA-256 of the bytes read, if it was asked for.
    pub fn hash(&self) -> Option<String> {
        self.lines.fingerprint.hex()
    }

    /// Moves to the next row. Returns whether there is one.
    pub fn advance(&mut self) -> Result<bool, Error> {
        let outcome = loop {
            let Some(line) = self.lines.next()?.map(uncommented) else { return Ok(false) };
            let Some(first) = line.split_ascii_whitespace().next() else { continue };
            let label = if first.contains(':') { "" } else { first };
            label.clone_into(&mut self.label);
            self.features.clear();
            break read_pairs(
                line,
                line.len() - line.trim_ascii_start().len() + label.len(),
                &mut self.features,
            );
        };
        outcome.map_err(|(offset, message)| self.error(offset, message))?;
        if !self.features.is_sorted_by(|a, b| a.0 < b.0) {
            self.features.sort_by_key(|&(index, _)| index);
            if let Some(pair) = self.features.windows(2).find(|pair| pair[0].0 == pair[1].0) {
                return Err(self.error(0, format!("index {} is given twice", pair[0].0)));
            }
        }
        Ok(true)
    }

    /// The current row's label as it is written; empty if it has none.
    pub fn label(&self) -> &str {
        &self.label
    }

    /// The current row's features, by rising index.
    pub fn features(&self) -> &[(u32, f64)] {
        &self.features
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
        self.lines.number
    }

    /// Whether the current row is the last and has no line ending.
    pub fn ends_mid_line(&self) -> bool {
        self.lines.lacks_ending()
    }

    pub(crate) fn row_bytes(&self) -> &[u8] {
        self.lines.current()
    }

    /// A problem with the current row, `offset` bytes into its line.
    pub fn error(&self, offset: usize, message: impl Display) -> Error {
        Error::row(format!("{}, column {}", self.lines.place(self.line()), offset + 1), message)
    }
}
