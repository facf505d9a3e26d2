//! From free text to words.

use regretta_data::fold;

/// A longer word is cut off, so that a feature's name has a bounded size.
const MAX_WORD_CHARS: usize = 32;

/// Chinese and Japanese put no spaces between words, so each of their characters stands for one.
fn stands_alone(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// The different words of a text, in order of their spelling: runs of letters and digits, without their case.
pub(super) fn words(text: &str) -> Vec<Box<str>> {
    let mut words: Vec<Box<str>> = Vec::new();
    for run in fold(text).split(|character: char| !character.is_alphanumeric()) {
        words.extend(run.matches(stands_alone).map(Box::from));
        for word in run.split(stands_alone).filter(|word| !word.is_empty()) {
            let end = word.char_indices().nth(MAX_WORD_CHARS).map_or(word.len(), |(end, _)| end);
            words.push(word[..end].into());
        }
    }
    words.sort_unstable();
    words.dedup();
    words
}
