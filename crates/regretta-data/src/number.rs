//! Numbers as spreadsheets write them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::MAX_MAGNITUDE;
use crate::text::quoted;

/// [`leading`] is fastest when it is given at least this many bytes.
pub(crate) const WINDOW: usize = 17;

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

/// The [`plain`] number at the start of some bytes, and its length.
#[inline(always)]
pub(crate) fn leading(bytes: &[u8]) -> Option<(f64, usize)> {
    bytes.first_chunk().and_then(short).or_else(|| fast_float2::parse_partial(bytes).ok())
}

/// A number such as `-12.345`, with up to seven digits on each side. Most cells are like that, and the general
/// parser's checks on them are a fifth of all the work of `learn`.
#[inline(always)]
fn short(window: &[u8; WINDOW]) -> Option<(f64, usize)> {
    const POWERS: [[f64; 8]; 2] =
        [[1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7], [-1e0, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7]];
    let sign = usize::from(window[0] == b'-');
    let mut digits = 0_i64;
    let mut read_digits = |from: usize| {
        window[from..][..8].iter().position(|&byte| {
            let digit = u32::from(byte).wrapping_sub(b'0'.into());
            if digit < 10 {
                digits = 10 * digits + i64::from(digit);
            }
            digit >= 10
        })
    };
    let point = sign + read_digits(sign).filter(|&count| count > 0)?;
    let (decimals, end) = if window[point] == b'.' {
        read_digits(point + 1).map(|count| (count, point + 1 + count))?
    } else {
        (0, point)
    };
    // Both are exact, so their quotient is correctly rounded.
    (!matches!(window[end], b'e' | b'E')).then_some((digits as f64 / POWERS[sign][decimals], end))
}

/// Reads a number that may have groups of thousands, a currency sign, a percent sign or full-width digits.
pub(crate) fn spelled(text: &str, decimal: Decimal) -> Option<f64> {
    const CURRENCY: [char; 5] = ['$', '€', '£', '¥', ' '];
    // Most labels and times end here, before the costly steps below.
    if text.starts_with(|first: char| first.is_ascii_alphabetic()) || text.contains([':', '/']) {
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
