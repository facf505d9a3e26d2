//! When two spellings are the same text.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};

#[inline]
pub(crate) fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [] | [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim_matches(|character: char| character.is_whitespace() || character == '\0'),
    }
}

/// Whether a spreadsheet would run a text as a formula. Such a text is written with an apostrophe before it.
#[inline]
pub fn is_formula(text: &str) -> bool {
    matches!(text.as_bytes(), [b'=' | b'+' | b'-' | b'@' | b'\t' | b'\r', ..]) && text.parse::<f64>().is_err()
}

/// A cell without the space around it, and without the apostrophe before a formula.
#[inline]
pub(crate) fn cleaned(text: &str) -> &str {
    let text = trim(text);
    text.strip_prefix('\'').filter(|rest| is_formula(rest)).map_or(text, trim)
}

/// A text with its accents in the one form of Unicode that most programs write.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect::<String>().into() }
}

/// A category or a label without its case, its Unicode form and its runs of spaces.
pub fn fold(text: &str) -> String {
    folded(text, &mut String::new()).to_owned()
}

/// [`fold`] with no allocation: the text itself if that changes nothing, and else written into `room`.
#[inline]
pub fn folded<'a>(text: &'a str, room: &'a mut String) -> &'a str {
    if text.bytes().all(|byte| byte.is_ascii_graphic() && !byte.is_ascii_uppercase()) {
        return text;
    }
    let is_normal = text.is_ascii() || is_nfkc_quick(text.chars()) == IsNormalized::Yes;
    let lower = match is_normal {
        true if text.is_ascii() => Cow::Borrowed(text),
        true => text.to_lowercase().into(),
        false => text.nfkc().collect::<String>().to_lowercase().into(),
    };
    room.clear();
    for word in lower.split_whitespace() {
        room.push_str(word);
        room.push(' ');
    }
    room.pop();
    room.make_ascii_lowercase();
    room
}

/// Sixteen bytes from the start of a cell within `text`, and the cell's length.
#[inline(always)]
pub(crate) fn head(text: &str, cell: Range<usize>) -> Option<(u128, usize)> {
    let bytes = text.as_bytes().get(cell.start..)?.first_chunk()?;
    (cell.start < cell.end).then_some((u128::from_le_bytes(*bytes), cell.end - cell.start))
}

/// A cell as a message quotes it.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Names as a message lists them.
pub(crate) fn listed(names: &[String]) -> String {
    const MOST: usize = 20;
    let mut shown: Vec<String> = names.iter().take(MOST).map(|name| quoted(name)).collect();
    shown.extend((names.len() > MOST).then(|| "...".to_owned()));
    shown.join(", ")
}
