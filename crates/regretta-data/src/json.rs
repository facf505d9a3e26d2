//! JSON objects as rows: a key is a column, and one that is left out is a missing cell.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::block::{Block, NESTED, Span};
use crate::lines::Lines;
use crate::marks::{Marks, PADDING};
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

/// Calls a function with each key of an object, and with the ends of its value. This is the quick path for what
/// programs write: no nesting, no escapes, and at most a space after a comma or a colon. It gives up on all else.
#[inline(always)]
fn each_flat_entry(
    padded: &[u8],
    length: usize,
    mut take: impl FnMut(&[u8], usize, usize) -> Option<()>,
) -> Option<()> {
    let [b'{', .., b'}'] = padded[..length] else { return None };
    let mut marks = Marks::new(padded, length, [b'"', b',', b'\\']);
    let closing = |marks: &mut Marks<'_, 3>| loop {
        let at = marks.next()?;
        if padded[at] != b',' {
            return (padded[at] == b'"').then_some(at);
        }
    };
    let after_space = |at: usize| at + usize::from(padded[at] == b' ');
    let mut end = 0;
    while end < length - 1 {
        let open = marks.next().filter(|&at| at == after_space(end + 1) && padded[at] == b'"')?;
        let close = closing(&mut marks).filter(|&at| padded[at + 1] == b':')?;
        let start = after_space(close + 2);
        let closed = match padded[start] {
            b'"' => Some(marks.next().and_then(|_| closing(&mut marks))? + 1),
            b'[' | b'{' => return None,
            _ => None,
        };
        end = marks.next().unwrap_or(length - 1);
        if start >= end || closed.is_some_and(|at| at != end) || (end < length - 1 && padded[end] != b',') {
            return None;
        }
        take(&padded[open + 1..close], start, end)?;
    }
    (padded[end] == b'}').then_some(())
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
    while let Some(length) = lines.next_bytes()?.map(<[u8]>::len) {
        let mut expected = 0;
        let known = each_flat_entry(lines.padded(), length, |key, _, _| {
            find_key(&names, key, expected).map(|column| expected = column + 1)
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
    load_padded(object, &[object.as_bytes(), &[0; PADDING]].concat(), names, block)
}

/// The row's text is what the object's escapes mean, then a line ending, then the object.
fn load_padded(object: &str, padded: &[u8], names: &Names, block: &mut Block) -> Result<(), String> {
    if object.len() > MAX_ROW_BYTES {
        return Err(format!("the object is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20));
    }
    let (first, base) = (block.add_cells(names.list().len()), block.text.len() + 1);
    let (numbers, spans) = (&block.numbers[first..], &mut block.spans[first..]);
    let mut expected = 0;
    let flat = each_flat_entry(padded, object.len(), |key, start, end| {
        let column = find_key(names, key, expected).filter(|&column| spans[column] == Span::default())?;
        expected = column + 1;
        let (start, end) = match &padded[start..end] {
            [b'-' | b'0'..=b'9', ..] => {
                numbers[column]
                    .set(Some(number::between(padded, start, end)).filter(|number| !number.is_nan())?);
                (start, end)
            }
            [b'"', ..] => (start + 1, end - 1),
            b"null" => (start, start),
            b"true" | b"false" => (start, end),
            _ => return None,
        };
        spans[column] = Span::new(base + start, base + end);
        Some(())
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
