//! Numbers as spreadsheets write them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::MAX_MAGNITUDE;
use crate::text::quoted;

/// [`leading`] is fastest when it is given at least this many bytes.
const WINDOW: usize = 18;
/// A 1 in each byte of a word.
pub(crate) const EACH: u64 = 0x0101_0101_0101_0101;
/// Every whole number below this is a float.
pub(crate) const EXACT: f64 = (1_u64 << 53) as f64;

/// The decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    /// `1,234.5`.
    Point,
    /// `1.234,5`.
    Comma,
}

/// NaN and huge numbers would poison a model.
#[inline(always)]
pub(crate) fn is_allowed(value: f64) -> bool {
    value.abs() <= MAX_MAGNITUDE
}

/// Whether a text is digits that make a number beyond the limit.
pub(crate) fn is_too_large(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
        && plain(text).is_some_and(|value| !is_allowed(value))
}

pub(crate) fn beyond_limit(text: &str) -> String {
    format!("{} is beyond the limit of {MAX_MAGNITUDE:e} in magnitude", quoted(text))
}

/// The text of a whole number, if its float is another number.
pub(crate) fn lost_digits(text: &str, value: f64) -> Option<&str> {
    let digits = text.trim_start_matches(['+', '0']);
    let is_whole = digits.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit());
    (is_whole && digits.parse() != Ok(value as i128)).then_some(digits)
}

/// A number as programs write it.
#[inline]
pub(crate) fn plain(text: &str) -> Option<f64> {
    fast_float2::parse(text).ok()
}

/// The [`plain`] number at the start of some bytes, if it is allowed, and its length.
#[inline(always)]
pub(crate) fn leading(bytes: &[u8]) -> Option<(f64, usize)> {
    if let Some(window) = bytes.first_chunk() {
        let length = extent(window);
        if window[length] | 0x20 != b'e'
            && let Some(value) = short(window, length)
        {
            return Some((value, length));
        }
    }
    let [b'+' | b'-' | b'.' | b'0'..=b'9', ..] = bytes else { return None };
    let (value, length) = long(bytes);
    is_allowed(value).then_some((value, length))
}

/// How many bytes at the start can be passed over, on the way to the end of a number.
#[inline(always)]
pub(crate) fn skippable(bytes: &[u8]) -> usize {
    bytes.first_chunk().map_or(0, extent)
}

/// A pair comes back in registers. An `Option` would take the short numbers through memory too.
#[inline(never)]
fn long(bytes: &[u8]) -> (f64, usize) {
    fast_float2::parse_partial(bytes).unwrap_or((f64::NAN, 0))
}

#[inline(always)]
pub(crate) fn word(bytes: &[u8]) -> u64 {
    bytes.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

/// The length of the first byte and of the digits and points after it, up to 17. Here and below there is no loop
/// over bytes, whose end the processor would often guess wrong.
#[inline(always)]
fn extent(window: &[u8; WINDOW]) -> usize {
    // How many of eight bytes lie from '-' to '9'.
    let run = |from: usize| {
        let shifted = word(&window[from..]).wrapping_sub(EACH * 0x2d);
        ((shifted | shifted.wrapping_add(EACH * 0x73)) & (EACH * 0x80)).trailing_zeros() as usize / 8
    };
    let length = 1 + run(1);
    if length < 9 { length } else { 9 + run(9) }
}

/// The first `count` bytes of a word as digits: their value, a 1 in the byte of the point if the last were the word's
/// last, and whether they are from one to eight digits with at most one point. It has no branch, so it is vectorised.
#[inline(always)]
fn digits(word: u64, count: u64) -> (u32, u64, bool) {
    let mut digits = (word ^ (EACH * 0x30)) << (count.wrapping_mul(8).wrapping_neg() % 64);
    let point = (digits >> 4) & EACH;
    digits ^= point * u64::from(b'.' ^ 0x30);
    let flaws = (point & point.wrapping_sub(1))
        | (digits & point.wrapping_mul(255))
        | ((digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80))
        | (count.wrapping_sub(1) >> 3);
    // The digits before the point move up into its place.
    digits = digits.wrapping_add((digits & point.saturating_sub(1)).wrapping_mul(255));
    let four =
        |four: u32| (four.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff).wrapping_mul(100 << 16 | 1) >> 16;
    (four(digits as u32) * 10_000 + four((digits >> 32) as u32), point, flaws == 0)
}

/// The number in the first `count` bytes of a word, with this sign bit, if it is like `12.345`. Otherwise NaN.
#[inline(always)]
pub(crate) fn of_word(word: u64, count: u64, sign: u64) -> f64 {
    let (digits, point, are_digits) = digits(word, count);
    let factor = |places: u64, factor: f64| if point & places == 0 { 1.0 } else { factor };
    let power = factor(0x0001_0001_0001_0001, 1e1) * factor(0x0101_0000_0101, 1e2) * factor(0x0101_0101, 1e4);
    // Both sides are exact, so their quotient is correctly rounded.
    let size = f64::from(digits as i32) / power;
    if are_digits & (point >> 56 == 0) { f64::from_bits(size.to_bits() | sign) } else { f64::NAN }
}

/// The value of the first `count` of eight bytes, and how many of them there are from the point on.
#[inline(always)]
fn eight(bytes: &[u8], count: usize) -> Option<(u64, usize)> {
    let (digits, point, are_digits) = digits(word(bytes), count as u64);
    are_digits.then_some((digits.into(), 8 - point.trailing_zeros() as usize / 8))
}

/// The digits at the start of some bytes and their number, if there are from one to seven.
#[inline(always)]
pub(crate) fn short_whole(bytes: &[u8]) -> Option<(u32, usize)> {
    let digits = word(bytes) ^ (EACH * 0x30);
    let count = ((digits.wrapping_add(EACH * 0x76) | digits) & (EACH * 0x80)).trailing_zeros() as usize / 8;
    (1..8).contains(&count).then(|| eight(bytes, count))?.map(|(value, _)| (value as u32, count))
}

/// A number such as `-12.345`, of up to 15 bytes after its sign. Most cells are like that.
#[inline(always)]
fn short(window: &[u8; WINDOW], length: usize) -> Option<f64> {
    const POWERS: [f64; 16] =
        [1.0, 1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    let sign = usize::from(window[0] == b'-');
    let (bytes, length) = (&window[sign..], length - sign);
    let (digits, tail) = match length {
        1..=8 => eight(bytes, length)?,
        9..=15 => match (eight(bytes, length - 8)?, eight(&bytes[length - 8..], 8)?) {
            ((high, tail), (low, 0)) => (high * 100_000_000 + low, if tail == 0 { 0 } else { tail + 8 }),
            ((high, 0), (low, tail)) => (high * 10_000_000 + low, tail),
            _ => return None,
        },
        _ => return None,
    };
    let size = digits as i64 as f64 / POWERS[tail % 16];
    (tail != 1).then_some(f64::from_bits(size.to_bits() | (sign as u64) << 63))
}

/// A number as a CSV file would have it. A label should read 1, not 1.0.
pub(crate) fn to_text(value: f64) -> String {
    if value.fract() == 0.0 && value.abs() < EXACT { value.to_string() } else { format!("{value:?}") }
}

/// Reads a number that may have groups of thousands, a currency sign, a percent sign or full-width digits.
pub(crate) fn spelled(text: &str, decimal: Decimal) -> Option<f64> {
    const CURRENCY: [char; 5] = ['$', '€', '£', '¥', ' '];
    // Most labels and times end here, before the costly steps below.
    let is_foreign =
        |byte: u8| matches!(byte, b':' | b'/') || (byte.is_ascii_alphabetic() && byte | 0x20 != b'e');
    if text.bytes().any(is_foreign) {
        return None;
    }
    if !text.chars().any(char::is_numeric) {
        // Accountants write 0 as a currency sign and a dash.
        return (text.len() > 1 && text.trim_matches(CURRENCY) == "-").then_some(0.0);
    }
    let text: Cow<'_, str> = if text.is_ascii() {
        text.into()
    } else {
        text.nfkc().map(|character| if character == '\u{2212}' { '-' } else { character }).collect()
    };
    let (text, divisor) = text.strip_suffix('%').map_or((&*text, 1.0), |rest| (rest, 100.0));
    let (mark, separator) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    // Accountants write (1.50) or 1.50-. Without decimals that is more often a label.
    let text = text.trim_matches(CURRENCY);
    let in_brackets = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let owed = in_brackets.or(text.strip_suffix('-')).filter(|rest| rest.contains(mark));
    let (sign, text) = text.strip_prefix('-').or(owed).map_or(("", text), |rest| ("-", rest));
    let text = text.trim_matches(CURRENCY);
    let (whole, fraction) =
        text.split_once(mark).map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
    let groups: Vec<&str> = whole.split([separator, ' ', '\'', '’']).collect();
    let is_group = |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
    if groups.len() > 1
        && !((1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(is_group))
    {
        return None;
    }
    let fraction = fraction.map_or(String::new(), |fraction| format!(".{fraction}"));
    plain(&format!("{sign}{}{fraction}", groups.concat())).map(|value| value / divisor)
}
