//! Numbers as spreadsheets write them.

use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use crate::MAX_MAGNITUDE;
use crate::text::quoted;

/// The decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    /// `1,234.5`.
    Point,
    /// `1.234,5`.
    Comma,
}

/// Refuses what would poison a model.
#[inline]
pub(crate) fn checked(value: f64, text: &str) -> Result<f64, String> {
    if value.abs() <= MAX_MAGNITUDE {
        Ok(value)
    } else if value.is_nan() {
        Err(format!("{} is not a number; if it marks a missing cell, pass --missing {text}", quoted(text)))
    } else {
        Err(format!("{} is beyond the limit of {MAX_MAGNITUDE:e} in magnitude", quoted(text)))
    }
}

/// A number as programs write it.
#[inline]
pub(crate) fn plain(text: &str) -> Option<f64> {
    fast_float2::parse(text).ok()
}

/// Reads a number that may have groups of thousands, a currency sign, a percent sign or full-width digits.
pub(crate) fn spelled(text: &str, decimal: Decimal) -> Option<f64> {
    if !text.chars().any(char::is_numeric) {
        return None;
    }
    let text: String =
        text.nfkc().map(|character| if character == '\u{2212}' { '-' } else { character }).collect();
    let (text, divisor) = text.strip_suffix('%').map_or((text.as_str(), 1.0), |rest| (rest, 100.0));
    let (sign, text) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let text = text.trim_matches(['$', '€', '£', '¥', ' ']);
    let (mark, separator) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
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
