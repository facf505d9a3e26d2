//! From free text to words.

use regretta_data::folded;

/// A longer word is cut off, so that a feature's name has a bounded size.
const MAX_WORD_CHARS: usize = 32;

/// Chinese and Japanese put no spaces between words, so each of their characters stands for one.
fn stands_alone(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// Shows `visit` each word of a text: the runs of letters and digits, without their case.
#[inline]
pub(super) fn each_word<'a>(text: &'a str, room: &'a mut String, mut visit: impl FnMut(&'a str)) {
    if text.is_ascii() {
        text.clone_into(room);
        room.make_ascii_lowercase();
        let mut start = 0;
        for run in room.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()) {
            if !run.is_empty() {
                visit(&room[start..start + run.len().min(MAX_WORD_CHARS)]);
            }
            start += run.len() + 1;
        }
        return;
    }
    for run in folded(text, room).split(|character: char| !character.is_alphanumeric()) {
        run.matches(stands_alone).for_each(&mut visit);
        for word in run.split(stands_alone).filter(|word| !word.is_empty()) {
            visit(&word[..word.char_indices().nth(MAX_WORD_CHARS).map_or(word.len(), |(end, _)| end)]);
        }
    }
}
