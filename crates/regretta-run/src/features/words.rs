//! From free text to words.

use regretta_data::folded;

use super::dictionary::{Packed, pack, pack_start};

/// A longer word is cut off, so that a feature's name has a bounded size.
const MAX_WORD_CHARS: usize = 32;

/// Chinese and Japanese put no spaces between words, so each of their characters stands for one.
fn stands_alone(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

/// Shows `visit` each word of a text: the runs of letters and digits, without their case.
#[inline]
pub(super) fn each_word(text: &str, mut visit: impl FnMut(&str, Packed)) {
    if text.is_ascii() {
        return each_ascii_word(text, visit);
    }
    let mut visit = |word: &str| visit(word, pack(word));
    for run in folded(text, &mut String::new()).split(|character: char| !character.is_alphanumeric()) {
        run.matches(stands_alone).for_each(&mut visit);
        for word in run.split(stands_alone).filter(|word| !word.is_empty()) {
            visit(&word[..word.char_indices().nth(MAX_WORD_CHARS).map_or(word.len(), |(end, _)| end)]);
        }
    }
}

/// It works on masks of 64 bytes, as a branch at the end of each word would be mispredicted.
#[inline(always)]
fn each_ascii_word(text: &str, mut visit: impl FnMut(&str, Packed)) {
    /// Every digit and every small letter has bit 5, and all else has become 0.
    const MARKS: u128 = u128::from_le_bytes([0x20; 16]);
    let mut bytes = vec![0; text.len().next_multiple_of(64) + MAX_WORD_CHARS];
    for (place, byte) in bytes.iter_mut().zip(text.bytes()) {
        let is_kept = (byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 26);
        *place = u8::from(is_kept) * (byte | 0x20);
    }
    let Ok(lowered) = str::from_utf8(&bytes) else { return };
    let mut carry = 0;
    for (block, first) in bytes.as_chunks::<64>().0.iter().zip((0..).step_by(64)) {
        let gather =
            |eight| ((u64::from_le_bytes(eight) & MARKS as u64) >> 5).wrapping_mul(0x0102_0408_1020_4080);
        let mask =
            block.as_chunks::<8>().0.iter().fold(0, |mask, &eight| mask >> 8 | gather(eight) & 0xff << 56);
        let mut starts = mask & !(mask << 1 | carry);
        carry = mask >> 63;
        while starts != 0 {
            let start = first + starts.trailing_zeros() as usize;
            starts &= starts - 1;
            let load =
                |from: usize| bytes[from..].first_chunk().map_or(0, |&chunk| u128::from_le_bytes(chunk));
            let run = |loaded: u128| (!loaded & MARKS).trailing_zeros() as usize / 8;
            let head = load(start);
            let length = if run(head) < 16 { run(head) } else { 16 + run(load(start + 16)) };
            visit(&lowered[start..start + length], pack_start(head, length));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ascii_words_are_those_of_any_other_text() {
        let words = |text: &str| {
            let mut words = Vec::new();
            each_word(text, |word, packed| words.push((word.to_owned(), packed)));
            words
        };
        let mut text: String = (0..128_u8).map(char::from).collect();
        for length in 0..70 {
            text += &format!("{}{}", &"aB3".repeat(24)[..length], [" ", "-@", "_"][length % 3]);
            let cut = &text[..text.len() - length % 2];
            assert_eq!(words(cut), words(&format!("{cut}\u{2014}")));
        }
    }
}
