//! When two spellings are the same text.

use unicode_normalization::UnicodeNormalization;

#[inline]
pub(crate) fn trim(text: &str) -> &str {
    text.trim_matches(|character: char| character.is_whitespace() || character == '\0')
}

/// A category or a label without its case, its Unicode form and its runs of spaces.
pub fn fold(text: &str) -> String {
    if text.bytes().all(|byte| byte.is_ascii_graphic()) {
        return text.to_ascii_lowercase();
    }
    text.nfkc().collect::<String>().to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The position of a name: as written, else whatever its case, else by its letters and digits alone. A loose
/// match counts only if it is the only one.
pub fn find_name(names: &[impl AsRef<str>], wanted: &str) -> Option<usize> {
    let only = |key: &dyn Fn(&str) -> String| {
        let wanted = key(wanted);
        let mut matches =
            (0..names.len()).filter(|&index| !wanted.is_empty() && key(names[index].as_ref()) == wanted);
        matches.next().filter(|_| matches.next().is_none())
    };
    let letters = |name: &str| fold(name).chars().filter(|character| character.is_alphanumeric()).collect();
    names.iter().position(|name| name.as_ref() == wanted).or_else(|| only(&fold)).or_else(|| only(&letters))
}

/// A cell as a message quotes it.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}
