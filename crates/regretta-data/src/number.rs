//! Numbers as spreadsheets write them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::MAX_MAGNITUDE;
use crate::text::quoted;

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

/// The [`plain`] number between two places of a padded text; NaN if there is none, or it is not allowed.
#[inline(always)]
pub(crate) fn between(padded: &[u8], start: usize, end: usize) -> f64 {
    let quick = padded[start..].first_chunk().and_then(|window| short(window, end - start));
    quick.unwrap_or_else(|| long(&padded[start..end]))
}

/// The number between two places of a padded text, if it is up to eight digits.
#[inline(always)]
pub(crate) fn whole(padded: &[u8], start: usize, end: usize) -> Option<u32> {
    let count = Some(end - start).filter(|count| (1..=8).contains(count))?;
    eight(&padded[start..], count).filter(|&(_, tail)| tail == 0).map(|(digits, _)| digits as u32)
}

#[inline(never)]
fn long(bytes: &[u8]) -> f64 {
    let may_be_one = bytes.first().is_some_and(|&first| first <= b'9');
    let value = may_be_one.then(|| fast_float2::parse(bytes).ok()).flatten();
    value.filter(|&value| is_allowed(value)).unwrap_or(f64::NAN)
}

/// The first `count` of eight bytes, if they are digits with at most one point: the digits' value, and how many
/// bytes there are from the point on. It has no loop, whose end the processor would often guess wrong.
#[inline(always)]
fn eight(bytes: &[u8], count: usize) -> Option<(u64, usize)> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let word = (u64::from_le_bytes(*bytes.first_chunk()?) ^ (EACH * 0x30)) << (64 - 8 * count);
    // A 1 in each byte that is no digit.
    let others = ((((word & (EACH * 0x7f)) + EACH * 0x76) | word) >> 7) & EACH;
    let point = others.wrapping_mul(0xff);
    if others & others.wrapping_sub(1) != 0 || word & point != others * u64::from(b'.' ^ 0x30) {
        return None;
    }
    let before = others.saturating_sub(1);
    let digits = (word & before) << 8 | word & !(before | point);
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some((fours.wrapping_mul(10_000 << 32 | 1) >> 32, 8 - others.trailing_zeros() as usize / 8))
}

/// A number such as `-12.345`, of up to 16 bytes after its sign. Most cells are like that.
#[inline(always)]
fn short(window: &[u8; 17], length: usize) -> Option<f64> {
    const POWERS: [f64; 17] =
        [1.0, 1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let sign = usize::from(window[0] == b'-');
    let (bytes, length) = (&window[sign..], length.wrapping_sub(sign));
    let (digits, tail) = match length {
        1..=8 => eight(bytes, length).filter(|&(_, tail)| tail * length != 1)?,
        9..=16 => match (eight(bytes, length - 8)?, eight(&bytes[length - 8..], 8)?) {
            ((high, tail), (low, 0)) => (high * 100_000_000 + low, if tail == 0 { 0 } else { tail + 8 }),
            ((high, 0), (low, tail)) => (high * 10_000_000 + low, tail),
            _ => return None,
        },
        _ => return None,
    };
    // With a point there are at most 15 digits. So both sides are exact, and the quotient is correctly rounded.
    Some(f64::from_bits((digits as i64 as f64 / POWERS[tail]).to_bits() | (sign as u64) << 63))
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
