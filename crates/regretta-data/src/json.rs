//! JSON objects as rows: a key is a column, and one that is left out is a missing cell.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::block::{Block, NESTED, Span};
use crate::lines::Lines;
use crate::source::STOPPED;
use crate::text::{listed, quoted, trim};
use crate::{Error, MAX_COLUMNS, MAX_ROW_BYTES, Names, number};

/// A string, borrowed unless it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Calls a function with each key and value of an object, in order.
struct EachEntry<F>(F);

impl<'a, F: FnMut(&str, &'a str) -> Result<(), String>> Visitor<'a> for EachEntry<F> {
    /// The first complaint about an entry.
    type Value = Result<(), String>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object with a key for each column")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut outcome = Ok(());
        while let Some((Text(key), value)) = map.next_entry::<Text<'a>, &'a RawValue>()? {
            outcome = outcome.and_then(|()| (self.0)(trim(&key), value.get()));
        }
        Ok(outcome)
    }
}

fn each_entry<'a>(
    object: &'a str,
    take: impl FnMut(&str, &'a str) -> Result<(), String>,
) -> Result<(), String> {
    let mut parser = serde_json::Deserializer::from_str(object);
    let parsed = parser.deserialize_map(EachEntry(take)).and_then(|outcome| parser.end().and(Ok(outcome)));
    parsed.unwrap_or_else(|error| {
        let rest = object.get(error.column().saturating_sub(1)..).unwrap_or_default();
        Err(if rest.starts_with("NaN") || rest.starts_with("Infinity") {
            "JSON has no NaN and no Infinity; write null for a missing cell".to_owned()
        } else {
            format!("this is not a JSON object ({})", error.to_string().replace(" at line 1 ", " at "))
        })
    })
}

/// The keys of a JSON object, in order.
pub fn object_keys(object: &str) -> Result<Vec<String>, String> {
    let mut keys = Vec::new();
    each_entry(object, |key, _| {
        keys.push(key.to_owned());
        Ok(())
    })?;
    Ok(keys)
}

/// A request as JSON allows it. Python writes `NaN`, which becomes `null`, and `Infinity`, which becomes a number
/// beyond every limit.
pub fn strict_json(text: &str) -> Cow<'_, str> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    let mut strict = String::new();
    let mut is_string = false;
    for piece in text.split_inclusive('"') {
        if is_string {
            strict += piece;
            let body = piece.strip_suffix('"').unwrap_or(piece);
            is_string = (body.len() - body.trim_end_matches('\\').len()) % 2 == 1;
        } else {
            strict += &piece.replace("NaN", "null").replace("Infinity", "1e999");
            is_string = true;
        }
    }
    strict.into()
}

/// Whether a line is blank, a comment, or the fence of a Markdown code block.
#[inline]
pub(crate) fn is_filler(line: &[u8]) -> bool {
    matches!(line.trim_ascii_start(), [] | [b'#', ..] | [b'/', b'/', ..] | [b'`', b'`', b'`', ..])
}

/// Whether a text starts as JSON does, with an object or an array of them.
pub(crate) fn recognises(head: &[u8]) -> bool {
    let lines = head.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !is_filler(line));
    let mut marks = lines.flatten().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{')))
}

/// Calls a function with each key of an object and the start of its value, and gets the value's end from it. This is
/// the quick path for what programs write: no escapes, and at most a space after a comma or a colon.
#[inline(always)]
fn each_flat_entry(object: &[u8], mut take: impl FnMut(&[u8], usize) -> Option<usize>) -> Option<()> {
    if !object.starts_with(b"{") || memchr::memchr(b'\\', object).is_some() {
        return None;
    }
    let mut rest = &object[1..];
    loop {
        let ([b'"', quoted @ ..] | [b' ', b'"', quoted @ ..]) = rest else { return None };
        let (key, after) = quoted.split_at(quoted.iter().position(|&byte| byte == b'"')?);
        let ([b'"', b':', b' ', value @ ..] | [b'"', b':', value @ ..]) = after else { return None };
        match object.get(take(key, object.len() - value.len())?..)? {
            [b',', next @ ..] => rest = next,
            last => return (last == b"}").then_some(()),
        }
    }
}

/// The end of the value at `start`, if it is a string, a truth value or null.
#[inline(always)]
fn word_end(object: &[u8], start: usize) -> Option<usize> {
    match &object[start..] {
        [b'"', rest @ ..] => Some(start + memchr::memchr(b'"', rest)? + 2),
        rest => [&b"null"[..], b"true", b"false"]
            .iter()
            .find(|word| rest.starts_with(word))
            .map(|word| start + word.len()),
    }
}

/// Finds keys quickly when objects have them in the columns' order, as they nearly always do.
#[inline(always)]
fn find_key(names: &Names, key: &[u8], expected: usize) -> Option<usize> {
    // Keys are short, and a loop is quicker than a call.
    let is_key = |name: &String| name.len() == key.len() && name.bytes().zip(key).all(|(a, &b)| a == b);
    if names.list().get(expected).is_some_and(is_key) { Some(expected) } else { names.find_exact(key) }
}

/// The keys of all the lines, in the order of their first use.
pub(crate) fn all_keys(mut lines: Lines<'_>, keep_going: &dyn Fn() -> bool) -> Result<Vec<String>, Error> {
    /// About every 10 ms.
    const LINES_PER_CHECK: u64 = 10_000;
    let mut names = Names::default();
    while lines.next_bytes()?.is_some() {
        let mut expected = 0;
        let (object, padded) = (lines.current(), lines.padded());
        let known = each_flat_entry(object, |key, start| {
            expected = find_key(&names, key, expected)? + 1;
            let [b'-' | b'0'..=b'9', ..] = object[start..] else { return word_end(object, start) };
            let from = start + number::skippable(&padded[start..]);
            Some(from + object.get(from..)?.iter().position(|byte| matches!(byte, b',' | b'}'))?)
        });
        if known.is_none() {
            // A line that cannot be read is reported when the reader proper reaches it.
            _ = each_entry(lines.text().unwrap_or_default(), |key, _| {
                if names.find_exact(key.as_bytes()).is_none() {
                    names.push(key.to_owned());
                }
                Ok(())
            });
        }
        if names.list().len() > MAX_COLUMNS {
            let message = format!("the objects have more keys than the limit of {MAX_COLUMNS} columns");
            return Err(Error::row(lines.place(lines.number), message).fatal());
        } else if lines.number.is_multiple_of(LINES_PER_CHECK) && !keep_going() {
            return Err(Error::io(&lines.name, &std::io::Error::new(STOPPED, "interrupted")));
        }
    }
    Ok(names.list().to_vec())
}

/// Adds the next object of some lines as a row. Returns whether there was one.
pub(crate) fn read(names: &Names, lines: &mut Lines<'_>, block: &mut Block) -> Result<bool, Error> {
    while let Some(line) = lines.next_bytes()? {
        if !is_filler(line) {
            let object = lines.text()?;
            let loaded = load_padded(object, lines.padded(), names, block);
            loaded.map_err(|message| Error::row(lines.place(lines.number), message))?;
            // An object that closes is whole, even with no line ending.
            block.end_row(lines.number, false);
            return Ok(true);
        }
    }
    Ok(false)
}

/// Writes an object as the block's next row, which is left open.
pub(crate) fn load(object: &str, names: &Names, block: &mut Block) -> Result<(), String> {
    load_padded(object, object.as_bytes(), names, block)
}

/// The row's text is what the object's escapes mean, then a line ending, then the object.
fn load_padded(object: &str, padded: &[u8], names: &Names, block: &mut Block) -> Result<(), String> {
    if object.len() > MAX_ROW_BYTES {
        return Err(format!("the object is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20));
    }
    let (first, base) = (block.add_cells(names.list().len()), block.text.len() + 1);
    let (numbers, spans) = (&block.numbers[first..], &mut block.spans[first..]);
    let mut expected = 0;
    let bytes = object.as_bytes();
    let flat = each_flat_entry(bytes, |key, start| {
        let column = find_key(names, key, expected).filter(|&column| spans[column] == Span::default())?;
        expected = column + 1;
        if let [b'-' | b'0'..=b'9', ..] = bytes[start..] {
            let (number, length) = number::leading(&padded[start..])?;
            numbers[column].set(number);
            spans[column] = Span::new(base + start, base + start + length);
            return Some(start + length);
        }
        let end = word_end(bytes, start)?;
        spans[column] = match bytes[start] {
            b'"' => Span::new(base + start + 1, base + end - 1),
            b'n' => Span::new(base, base),
            _ => Span::new(base + start, base + end),
        };
        Some(end)
    });
    if flat.is_none() {
        block.discard();
        load_any(object, names, block)?;
    }
    block.text.push('\n');
    block.text.push_str(object);
    Ok(())
}

fn load_any(object: &str, names: &Names, block: &mut Block) -> Result<(), String> {
    let first = block.add_cells(names.list().len());
    let mut is_given = vec![false; names.list().len()];
    each_entry(object, |key, value| {
        let column = names.find(key).ok_or_else(|| {
            format!("there is no column {}; the columns are {}", quoted(key), listed(names.list()))
        })?;
        if std::mem::replace(&mut is_given[column], true) {
            return Err(format!("the key {} is given twice", quoted(key)));
        }
        match value.as_bytes().first() {
            Some(b'n') => {}
            Some(b'"') => {
                let Text(text) = serde_json::from_str(value)
                    .map_err(|_| format!("the text of {} is not valid Unicode", quoted(key)))?;
                block.set(first + column, &text, None);
            }
            Some(b'[' | b'{') => {
                block.set(first + column, value, None);
                block.numbers[first + column].set(NESTED);
            }
            _ => block.set(first + column, value, number::plain(value)),
        }
        Ok(())
    })
}
