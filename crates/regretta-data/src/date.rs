//! Dates and times, as days since 1970-01-01 UTC. A time with no offset is taken as UTC.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::time::{DAY_SECONDS, days_of_seconds};

/// The order of the numbers in a date such as 01/02/24.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DateOrder {
    /// Day, month, year.
    Dmy,
    /// Month, day, year.
    Mdy,
    /// Year, month, day. It is never guessed for a year of two digits.
    Ymd,
}

/// A point in time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Moment {
    pub(crate) days: f64,
    /// Seconds east of UTC, if they are known.
    pub(crate) offset: Option<i32>,
}

const EPOCH: Date = Date::constant(1970, 1, 1);
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

fn digits(text: &str) -> Option<i16> {
    let append = |sum: i16, byte: u8| sum.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)? as i16);
    text.bytes().try_fold(0, append).filter(|_| !text.is_empty())
}

fn abbreviates(text: &str, name: &str) -> bool {
    text.len() >= 3 && name.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text))
}

/// Whether a text starts with a letter, and yet with no month and no day of the week. It is then no date.
#[inline]
pub(crate) fn starts_as_word(text: &str) -> bool {
    let Some(start) = text.as_bytes().first_chunk::<3>() else { return false };
    let start = start.map(|byte| byte | 0x20);
    text.as_bytes()[0].is_ascii_alphabetic()
        && !MONTHS.iter().chain(&WEEKDAYS).any(|name| name.as_bytes()[..3] == start)
}

fn month_named(text: &str) -> Option<i16> {
    (1..).zip(MONTHS).find(|(_, name)| abbreviates(text, name)).map(|(month, _)| month)
}

fn day_of(year: i16, month: i16, day: i16) -> Option<i64> {
    let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some(date.duration_since(EPOCH).as_secs() / DAY_SECONDS)
}

/// A date in days since 1970. Where the order is a guess, 1.2.30 is more often a version than a date.
fn day_number(text: &str, order: DateOrder, is_guess: bool) -> Option<i64> {
    let year = |part: &str| match part.len() {
        4 => digits(part),
        2 if !(is_guess && text.contains('.')) => {
            digits(part).map(|year| year + if year < 69 { 2000 } else { 1900 })
        }
        _ => None,
    };
    let mut parts = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty());
    let (year, month, day) = match std::array::from_fn(|_| parts.next()) {
        [Some(first), Some(month), Some(day), None]
            if (first.len() == 4 || order == DateOrder::Ymd) && digits(first).is_some() =>
        {
            (year(first)?, digits(month).or_else(|| month_named(month))?, digits(day)?)
        }
        [Some(first), Some(second), Some(last), None] => match (month_named(first), month_named(second)) {
            (Some(month), _) => (year(last)?, month, digits(second)?),
            (_, Some(month)) => (year(last)?, month, digits(first)?),
            _ if !text.contains(['-', '/', '.']) => return None,
            _ if order == DateOrder::Dmy => (year(last)?, digits(second)?, digits(first)?),
            _ => (year(last)?, digits(first)?, digits(second)?),
        },
        [Some(first), Some(month), None, _] if first.len() == 4 && month.len() == 2 && text.contains('-') => {
            (year(first)?, digits(month)?, 1)
        }
        [Some(month), Some(last), None, _] if last.len() == 4 => (year(last)?, month_named(month)?, 1),
        _ => return None,
    };
    day_of(year, month, day)
}

/// Seconds since midnight and nanoseconds, of a clock such as `9:30`, `09:30:15.5` or `093015`.
fn clock(text: &str) -> Option<(i64, u32)> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut split = whole.split(':');
    let parts: [Option<&str>; 4] = if !whole.contains(':') && matches!(whole.len(), 4 | 6) {
        [whole.get(..2), whole.get(2..4), whole.get(4..6), None]
    } else {
        std::array::from_fn(|_| split.next())
    };
    let part = |index: usize| parts[index].map_or(Some(0), digits).map(i64::from);
    let hours = part(0).filter(|&hours| hours <= 24)?;
    let minutes = part(1).filter(|&minutes| minutes < 60)?;
    let seconds = part(2).filter(|&seconds| seconds <= 60)?;
    let is_fraction = parts[2].is_some() && fraction.bytes().all(|byte| byte.is_ascii_digit());
    if parts[3].is_some() || !(fraction.is_empty() || is_fraction) {
        return None;
    }
    let nine_digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(9);
    let nanoseconds = nine_digits.fold(0, |sum, digit| 10 * sum + u32::from(digit - b'0'));
    Some((3600 * hours + 60 * minutes + seconds, nanoseconds))
}

/// The moment on a day that a clock shows, with any offset, AM or PM after it.
fn moment_on(day: i64, text: &str) -> Option<Moment> {
    const HALF_DAY: i64 = DAY_SECONDS / 2;
    let end = text.find(|c: char| !(c.is_ascii_digit() || c == ':' || c == '.')).unwrap_or(text.len());
    let (seconds, nanoseconds) = clock(&text[..end])?;
    let suffix = text[end..].trim();
    let is = |word: &str| suffix.eq_ignore_ascii_case(word);
    let (seconds, offset) = match suffix.split_at_checked(1) {
        _ if suffix.is_empty() => (seconds, None),
        _ if is("Z") || is("UTC") || is("GMT") => (seconds, Some(0)),
        _ if is("AM") => (seconds % HALF_DAY, None),
        _ if is("PM") => (seconds % HALF_DAY + HALF_DAY, None),
        Some(("+", east)) => (seconds, Some(clock(east)?.0)),
        Some(("-", west)) => (seconds, Some(-clock(west)?.0)),
        _ => return None,
    };
    Some(Moment {
        days: days_of_seconds(day * DAY_SECONDS + seconds - offset.unwrap_or(0), nanoseconds),
        offset: offset.map(|offset| offset as i32),
    })
}

/// ISO 8601's basic form: `20240131`, `20240131T0930Z`, or with nothing between the date and the time.
pub(crate) fn basic(text: &str) -> Option<Moment> {
    let day = day_of(digits(text.get(..4)?)?, digits(text.get(4..6)?)?, digits(text.get(6..8)?)?)?;
    match &text[8..] {
        "" => Some(Moment { days: day as f64, offset: None }),
        time => moment_on(day, time.strip_prefix(['T', 't', ' ']).unwrap_or(time)),
    }
}

/// `2024-01-31` or `2024-01-31T09:30:00Z`, as programs write them. It is [`read`]'s quick path.
#[inline]
pub(crate) fn iso(text: &str) -> Option<Moment> {
    let [_, _, _, _, b'-', _, _, b'-', _, _, rest @ ..] = text.as_bytes() else { return None };
    let pair = |at: usize| digits(text.get(at..at + 2)?);
    let day = day_of(100 * pair(0)? + pair(2)?, pair(5)?, pair(8)?)?;
    match rest {
        [] => Some(Moment { days: day as f64, offset: None }),
        [b'T' | b' ', b'0'..=b'1', _, b':', b'0'..=b'5', _, b':', b'0'..=b'5', _, zone @ ..]
        | [b'T' | b' ', b'2', b'0'..=b'3', b':', b'0'..=b'5', _, b':', b'0'..=b'5', _, zone @ ..]
            if matches!(zone, [] | [b'Z']) =>
        {
            let seconds = 3600 * i64::from(pair(11)?) + i64::from(60 * pair(14)? + pair(17)?);
            Some(Moment {
                days: days_of_seconds(day * DAY_SECONDS + seconds, 0),
                offset: zone.first().map(|_| 0),
            })
        }
        [b'T' | b' ', b'0'..=b'9', b'0'..=b'9', b':', ..] if text.len() <= 48 => moment_on(day, &text[11..]),
        _ => None,
    }
}

fn parse(text: &str, order: DateOrder, is_guess: bool) -> Option<Moment> {
    let has = |is_wanted: fn(&u8) -> bool| text.as_bytes().iter().any(is_wanted);
    if !(6..=48).contains(&text.len())
        || starts_as_word(text)
        || !has(u8::is_ascii_digit)
        || !has(|byte| b"-/. ,Tt".contains(byte))
    {
        return None;
    }
    if matches!(text.as_bytes().get(8), Some(b'T' | b't' | b' '))
        && let Some(moment) = basic(text)
    {
        return Some(moment);
    }
    let is_weekday = |word: &str| WEEKDAYS.iter().any(|name| abbreviates(word, name));
    let text =
        text.split_once([',', ' ']).filter(|(word, _)| is_weekday(word)).map_or(text, |(_, rest)| rest);
    let Some(colon) = text.find(':') else {
        return Some(Moment { days: day_number(text, order, is_guess)? as f64, offset: None });
    };
    let gap = text[..colon].rfind([' ', 'T', 't'])?;
    moment_on(day_number(&text[..gap], order, is_guess)?, &text[gap + 1..])
}

/// Whether a text can be a date in this order.
pub(crate) fn shows(text: &str, order: DateOrder) -> bool {
    parse(text, order, true).is_some()
}

/// A date or a time, read with its day first and with its month first. They differ only if no order is known.
pub(crate) fn read(text: &str, order: Option<DateOrder>) -> Option<[Moment; 2]> {
    if let Some(order) = order {
        return parse(text, order, false).map(|moment| [moment; 2]);
    }
    let day_first = parse(text, DateOrder::Dmy, true);
    // Where dates have dots, the day comes first. A year in front leaves no choice either.
    let separator = text.chars().find(|character| matches!(character, '-' | '/' | '.'));
    if matches!(separator, None | Some('.')) || text.get(..4).and_then(digits).is_some() {
        return day_first.map(|moment| [moment; 2]);
    }
    let month_first = parse(text, DateOrder::Mdy, true);
    Some([day_first.or(month_first)?, month_first.or(day_first)?])
}
