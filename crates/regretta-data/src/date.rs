//! Dates and times, as days since 1970-01-01 UTC. A time with no offset is taken as UTC.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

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

pub(crate) const EPOCH: Date = Date::constant(1970, 1, 1);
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
    text.bytes().all(|byte| byte.is_ascii_digit()).then(|| text.parse().ok())?
}

fn abbreviates(text: &str, name: &str) -> bool {
    text.len() >= 3 && name.get(..text.len()).is_some_and(|start| start.eq_ignore_ascii_case(text))
}

fn month_named(text: &str) -> Option<i16> {
    (1..).zip(MONTHS).find(|(_, name)| abbreviates(text, name)).map(|(month, _)| month)
}

fn day_number(text: &str, order: DateOrder) -> Option<f64> {
    let dotted = text.contains('.');
    let year = |text: &str| match text.len() {
        4 => digits(text),
        // 1.2.30 is more often a version than a date.
        2 if !dotted => digits(text).map(|year| year + if year < 69 { 2000 } else { 1900 }),
        _ => None,
    };
    let parts: Vec<&str> = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty()).collect();
    let (year, month, day) = match parts[..] {
        [first, month, day] if (first.len() == 4 || order == DateOrder::Ymd) && digits(first).is_some() => {
            (year(first)?, digits(month).or_else(|| month_named(month))?, digits(day)?)
        }
        [first, second, last] => match (month_named(first), month_named(second)) {
            (Some(month), _) => (year(last)?, month, digits(second)?),
            (_, Some(month)) => (year(last)?, month, digits(first)?),
            _ if !text.contains(['-', '/', '.']) => return None,
            _ if dotted || order == DateOrder::Dmy => (year(last)?, digits(second)?, digits(first)?),
            _ => (year(last)?, digits(first)?, digits(second)?),
        },
        [first, month] if first.len() == 4 && month.len() == 2 && text.contains('-') => {
            (year(first)?, digits(month)?, 1)
        }
        [month, last] if last.len() == 4 => (year(last)?, month_named(month)?, 1),
        _ => return None,
    };
    let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    Some((date.duration_since(EPOCH).as_hours() / 24) as f64)
}

fn seconds(clock: &str) -> Option<f64> {
    let mut parts = clock.split(':');
    let (hours, minutes) = (digits(parts.next()?)?, parts.next().map_or(Some(0), digits)?);
    let seconds = parts.next().map_or(Some(0.0), |seconds| seconds.parse::<f64>().ok())?;
    let valid = parts.next().is_none() && hours <= 24 && minutes < 60 && (0.0..61.0).contains(&seconds);
    valid.then(|| f64::from(hours) * 3600.0 + f64::from(minutes) * 60.0 + seconds)
}

fn time_of_day(text: &str) -> Option<f64> {
    let (clock, suffix) = text
        .split_at(text.find(|c: char| !(c.is_ascii_digit() || c == ':' || c == '.')).unwrap_or(text.len()));
    let (time, half_day) = (seconds(clock)?, 12.0 * 3600.0);
    let offset = |text: &str| match text.split_at_checked(2) {
        Some((hours, minutes)) if text.len() == 4 && !text.contains(':') => {
            seconds(&format!("{hours}:{minutes}"))
        }
        _ => seconds(text),
    };
    Some(match suffix.trim().to_ascii_uppercase().as_str() {
        "" | "Z" | "UTC" | "GMT" => time,
        "AM" => time % half_day,
        "PM" => time % half_day + half_day,
        suffix => match suffix.split_at_checked(1)? {
            ("+", east) => time - offset(east)?,
            ("-", west) => time + offset(west)?,
            _ => return None,
        },
    })
}

pub(crate) fn parse(text: &str, order: DateOrder) -> Option<f64> {
    if !(6..=48).contains(&text.len()) || !text.contains(|character: char| character.is_ascii_digit()) {
        return None;
    }
    let is_weekday = |word: &str| WEEKDAYS.iter().any(|name| abbreviates(word, name));
    let text =
        text.split_once([',', ' ']).filter(|(word, _)| is_weekday(word)).map_or(text, |(_, rest)| rest);
    let Some(colon) = text.find(':') else { return day_number(text, order) };
    let gap = text[..colon].rfind([' ', 'T', 't'])?;
    Some(day_number(&text[..gap], order)? + time_of_day(&text[gap + 1..])? / 86_400.0)
}
