//! JSON objects as records: a key is a column, and one that is left out is a missing cell.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::lines::Lines;
use crate::record::Record;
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

/// Finds keys quickly when objects have them in the columns' order, as they nearly always do.
fn find_key(names: &Names, key: &str, expected: usize) -> Option<usize> {
    if names.list().get(expected).is_some_and(|name| name == key) {
        Some(expected)
    } else {
        names.find_exact(key)
    }
}

/// The keys of all the lines, in the order of their first use.
pub(crate) fn all_keys(mut lines: Lines<'_>, keep_going: &dyn Fn() -> bool) -> Result<Vec<String>, Error> {
    /// About every 10 ms.
    const LINES_PER_CHECK: u64 = 10_000;
    let mut names = Names::default();
    while let Some(line) = lines.next_bytes()? {
        let mut expected = 0;
        // A line that cannot be read is reported when the reader proper reaches it.
        _ = each_entry(str::from_utf8(line).unwrap_or_default(), |key, _| {
            expected = 1 + find_key(&names, key, expected).unwrap_or_else(|| {
                names.push(key.to_owned());
                names.list().len() - 1
            });
            Ok(())
        });
        if names.list().len() > MAX_COLUMNS {
            let message = format!("the objects have more keys than the limit of {MAX_COLUMNS} columns");
            return Err(Error::row(lines.place(lines.number), message).fatal());
        } else if lines.number.is_multiple_of(LINES_PER_CHECK) && !keep_going() {
            return Err(Error::io(&lines.name, &std::io::Error::new(STOPPED, "interrupted")));
        }
    }
    Ok(names.list().to_vec())
}

/// What an object had under a column's key.
#[derive(Clone, Copy, PartialEq)]
enum Entry {
    Absent,
    Cell,
    /// An array or an object, which is an error only if its cell is asked for.
    Nested,
}

/// Makes records of objects.
#[derive(Default)]
pub(crate) struct Objects {
    entries: Vec<Entry>,
}

impl Objects {
    pub(crate) fn load(&mut self, object: &str, names: &Names, record: &mut Record) -> Result<(), String> {
        let width = names.list().len();
        record.reset(width);
        self.entries.clear();
        self.entries.resize(width, Entry::Absent);
        if object.len() > MAX_ROW_BYTES {
            return Err(format!("the object is longer than the limit of {} MiB", MAX_ROW_BYTES >> 20));
        }
        let mut expected = 0;
        each_entry(object, |key, value| {
            let column = find_key(names, key, expected).or_else(|| names.find(key)).ok_or_else(|| {
                format!("there is no column {}; the columns are {}", quoted(key), listed(names.list()))
            })?;
            if std::mem::replace(&mut self.entries[column], Entry::Cell) != Entry::Absent {
                return Err(format!("the key {} is given twice", quoted(key)));
            }
            expected = column + 1;
            match value.as_bytes().first() {
                Some(b'n') => {}
                Some(b'"') => {
                    let Text(text) = serde_json::from_str(value)
                        .map_err(|_| format!("the text of {} is not valid Unicode", quoted(key)))?;
                    record.set(column, &text, None);
                }
                Some(b'[' | b'{') => {
                    self.entries[column] = Entry::Nested;
                    record.set(column, value, None);
                }
                _ => record.set(column, value, number::plain(value)),
            }
            Ok(())
        })
    }

    pub(crate) fn clear(&mut self) {
        self.entries.clear();
    }

    pub(crate) fn is_nested(&self, column: usize) -> bool {
        self.entries.get(column) == Some(&Entry::Nested)
    }
}
