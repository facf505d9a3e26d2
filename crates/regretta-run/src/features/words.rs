//! From free text to words.

use regretta_data::{byte_mask, folded};

use super::dictionary::{Short, pack, pack_start};

/// A longer word is cut off, so that a feature's name has a bounded size.
const MAX_WORD_CHARS: usize = 32;

/// Chinese and Japanese put no spaces between words, so each of their characters stands for one.
fn stands_alone(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// The runs of letters and digits in a text, without their case.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Words {
    pub(super) short: Vec<Short>,
    pub(super) long: Vec<Box<str>>,
}

impl Words {
    #[inline]
    pub(super) fn of(text: &str) -> Self {
        let mut words = Self { short: Vec::with_capacity(text.len().div_ceil(4)), long: Vec::new() };
        if text.is_ascii() {
            words.add_ascii(text);
            return words;
        }
        for run in folded(text, &mut String::new()).split(|character: char| !character.is_alphanumeric()) {
            run.matches(stands_alone).for_each(|word| words.add(word));
            for word in run.split(stands_alone).filter(|word| !word.is_empty()) {
                words
                    .add(&word[..word.char_indices().nth(MAX_WORD_CHARS).map_or(word.len(), |(end, _)| end)]);
            }
        }
        words
    }

    fn add(&mut self, word: &str) {
        match pack(word) {
            Some(short) => self.short.push(short),
            None => self.long.push(word.into()),
        }
    }

    /// It works on masks of 64 bytes, as a branch at the end of each word would be mispredicted.
    #[inline(always)]
    fn add_ascii(&mut self, text: &str) {
        /// Every digit and every small letter has bit 5, and all else has become 0.
        const MARKS: u128 = u128::from_le_bytes([0x20; 16]);
        let mut bytes = vec![0; text.len().next_multiple_of(64) + MAX_WORD_CHARS];
        bytes[..text.len()].copy_from_slice(text.as_bytes());
        for byte in &mut bytes {
            let is_kept = (byte.wrapping_sub(b'0') < 10) | ((*byte | 0x20).wrapping_sub(b'a') < 26);
            *byte = u8::from(is_kept) * (*byte | 0x20);
        }
        let mut carry = 0;
        for (block, first) in bytes.as_chunks().0.iter().zip((0..).step_by(64)) {
            let mask = byte_mask(block, |byte| byte != 0);
            let mut starts = mask & !(mask << 1 | carry);
            carry = mask >> 63;
            while starts != 0 {
                let rest = &bytes[first + starts.trailing_zeros() as usize..];
                starts &= starts - 1;
                let head = rest.first_chunk().map_or(0, |&chunk| u128::from_le_bytes(chunk));
                match pack_start(head, (!head & MARKS).trailing_zeros() as usize / 8) {
                    Some(short) => self.short.push(short),
                    None => {
                        let letters = rest.iter().take(MAX_WORD_CHARS).take_while(|&&byte| byte != 0);
                        self.long.push(letters.copied().map(char::from).collect());
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ascii_words_are_those_of_any_other_text() {
        let mut text: String = (0..128_u8).map(char::from).collect();
        for length in 0..70 {
            text += &format!("{}{}", &"aB3".repeat(24)[..length], [" ", "-@", "_"][length % 3]);
            let cut = &text[..text.len() - length % 2];
            assert_eq!(Words::of(cut), Words::of(&format!("{cut}\u{2014}")));
        }
    }
}
