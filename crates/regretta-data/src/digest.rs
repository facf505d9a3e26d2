//! Digests of values. States store them, so they must never change.

/// SplitMix64's finaliser, which maps no two words to one.
#[inline]
fn mix(word: u64) -> u64 {
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// A digest of one digest after another.
#[inline]
pub fn chain_digests(first: u64, second: u64) -> u64 {
    mix(first.wrapping_add(0x9e37_79b9_7f4a_7c15).rotate_left(23) ^ second)
}

/// pandas and spreadsheets change the last digits of what they read and save again, so a number is rounded to 32
/// bits, and a large one to a 4096th.
#[inline]
pub(crate) fn of_number(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    let exponent = (bits >> 52 & 0x7ff) as i32 - 1023;
    let dropped = (40 - exponent).clamp(0, 21);
    chain_digests(1, (bits + (1 << dropped >> 1)) >> dropped << dropped)
}

pub(crate) fn of_days(days: f64) -> u64 {
    chain_digests(2, (days + 0.0).to_bits())
}

/// Case counts, as it does in many ids, except in the truth values that each writer spells its own way.
pub(crate) fn of_text(text: &str) -> u64 {
    let text = ["true", "false"].into_iter().find(|word| word.eq_ignore_ascii_case(text)).unwrap_or(text);
    let word = |bytes: &[u8]| bytes.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    text.as_bytes().chunks(8).map(word).fold(chain_digests(3, text.len() as u64), chain_digests)
}
