//! Digests of values. States store them, so they must never change.

use std::iter::zip;

use crate::scan::dispatch;

/// No time of the calendar is written as a smaller number.
pub(crate) const LEAST_TIME: f64 = 1e7;

/// SplitMix64's finaliser, which maps no two words to one.
#[inline(always)]
fn mix(word: u64) -> u64 {
    let word = (word ^ (word >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ (word >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ (word >> 31)
}

/// A digest of one digest after another.
#[inline(always)]
pub fn chain_digests(first: u64, second: u64) -> u64 {
    mix(first.wrapping_add(0x9e37_79b9_7f4a_7c15).rotate_left(23) ^ second)
}

/// pandas and spreadsheets change the last digits of what they read and save again, so a number is rounded to 32
/// bits, and a large one to a 4096th.
#[inline(always)]
pub(crate) fn of_number(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    let exponent = (bits >> 52 & 0x7ff) as i64 - 1023;
    let dropped = (40 - exponent).clamp(0, 21);
    chain_digests(1, (bits + (1 << dropped >> 1)) >> dropped << dropped)
}

/// The sum of the [digests](crate::Table::digest) of some numbers, each chained to its name, and whether that is all of
/// them. Those that need a closer look are left out, and become NaN.
pub fn sum_of_digests(names: &[u64], numbers: &mut [f64]) -> (u64, bool) {
    dispatch(
        #[inline(always)]
        || {
            let (mut sum, mut others) = (0_u64, 0_u64);
            for (&name, number) in zip(names, numbers) {
                let is_small = number.abs() < LEAST_TIME;
                sum = sum.wrapping_add(if is_small { chain_digests(name, of_number(*number)) } else { 0 });
                others += u64::from(!is_small);
                *number = if is_small { *number } else { f64::NAN };
            }
            (sum, others == 0)
        },
    )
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
