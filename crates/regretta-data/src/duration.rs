//! Lengths of time as flags give them: `24`, `15min`, `1d` or `3mo`.

use std::fmt;
use std::str::FromStr;

use jiff::tz::Offset;
use jiff::{Span, Timestamp};
use serde::{Deserialize, Serialize};

use crate::time::{DAY_SECONDS, days_of_count};

const DAY: f64 = DAY_SECONDS as f64;
/// Longest first. A duration is printed in the first that divides it, but hours never as days.
const UNITS: [(&str, f64); 6] =
    [("w", 7.0 * DAY), ("d", DAY), ("h", 3600.0), ("min", 60.0), ("m", 60.0), ("s", 1.0)];
const MONTH: f64 = 365.25 / 12.0 * DAY;
/// A thousand years, so that no date overflows.
const LONGEST: f64 = 12_000.0 * MONTH;

/// A length of time, or a count of rows. It is stored as it is written.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Duration {
    /// A plain number, which may be 0.
    Rows(u64),
    /// Time that passes.
    Seconds(f64),
    /// Days of the calendar, which are an hour off when the clocks change.
    Days(u32),
    /// Months of the calendar.
    Months(u32),
}

impl Duration {
    /// Its usual length, unless it is a count of rows.
    pub fn seconds(self) -> Option<f64> {
        match self {
            Self::Rows(_) => None,
            Self::Seconds(seconds) => Some(seconds),
            Self::Days(days) => Some(f64::from(days) * DAY),
            Self::Months(months) => Some(f64::from(months) * MONTH),
        }
    }

    /// How many of these lie between 1970 and a time in days, or between 0 and a counter.
    pub fn count(self, days: f64) -> f64 {
        let months = || {
            let date = Offset::UTC.to_datetime(Timestamp::from_second((days.floor() * DAY) as i64).ok()?);
            let part = (f64::from(date.day() - 1) + days.rem_euclid(1.0)) / f64::from(date.days_in_month());
            Some(12.0 * (f64::from(date.year()) - 1970.0) + f64::from(date.month() - 1) + part)
        };
        match (self, self.seconds()) {
            (Self::Rows(rows), _) => days / rows as f64,
            (Self::Months(length), _) => months().unwrap_or(days * DAY / MONTH) / f64::from(length),
            (_, seconds) => days * DAY / seconds.unwrap_or(DAY),
        }
    }

    /// The time `times` of these after `days`, or before it if `times` is negative. Both are in days since 1970.
    /// A month's last day goes to a month's last day. A count is added as it is, for times that are counters.
    pub fn shift(self, days: f64, times: i32) -> f64 {
        // Whole microseconds, so that the result has the bits of the same time when it is read from a cell.
        let microseconds =
            |days: f64| (days.floor() * DAY * 1e6 + (days.rem_euclid(1.0) * DAY * 1e6).round()) as i64;
        let by_length = || {
            let length = (self.seconds().unwrap_or(0.0) * 1e6).round() as i64;
            microseconds(days).saturating_add(length.saturating_mul(times.into()))
        };
        let by_calendar = |months: i64| {
            let from = Offset::UTC.to_datetime(Timestamp::from_microsecond(microseconds(days)).ok()?);
            let to = from.checked_add(Span::new().try_months(months).ok()?).ok()?;
            let to = if from.day() == from.days_in_month() { to.last_of_month() } else { to };
            Some(Offset::UTC.to_timestamp(to).ok()?.as_microsecond())
        };
        let shifted = match self {
            Self::Rows(count) => return days + count as f64 * f64::from(times),
            Self::Months(months) => by_calendar(i64::from(months) * i64::from(times)),
            _ => None,
        };
        days_of_count(shifted.unwrap_or_else(by_length), 1_000_000)
    }
}

impl FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.to_lowercase().replace(' ', "");
        let months = || text.strip_suffix("mo")?.parse().ok().map(Self::Months);
        let in_unit = |&(unit, length): &(&str, f64)| {
            let seconds = text.strip_suffix(unit)?.parse::<f64>().ok()? * length;
            let is_days = length >= DAY && seconds % DAY == 0.0;
            Some(if is_days { Self::Days((seconds / DAY) as u32) } else { Self::Seconds(seconds) })
        };
        let duration =
            text.parse().ok().map(Self::Rows).or_else(months).or_else(|| UNITS.iter().find_map(in_unit));
        duration.filter(|duration| duration.seconds().is_none_or(|seconds| (1e-6..=LONGEST).contains(&seconds))).ok_or_else(|| {
            "give a number of rows, or a time in s, min, h, d, w or mo of up to 1,000 years, such as 24, 7d or 3mo".to_owned()
        })
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (seconds, units) = match *self {
            Self::Rows(count) => return write!(out, "{count}"),
            Self::Months(months) => return write!(out, "{months}mo"),
            Self::Days(days) => (f64::from(days) * DAY, &UNITS[..]),
            Self::Seconds(seconds) => (seconds, &UNITS[2..]),
        };
        let (unit, length) = units.iter().find(|(_, length)| seconds % length == 0.0).unwrap_or(&("s", 1.0));
        write!(out, "{}{unit}", seconds / length)
    }
}

impl TryFrom<String> for Duration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Duration> for String {
    fn from(duration: Duration) -> Self {
        duration.to_string()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::date_text;

    #[test]
    fn months_follow_the_calendar_and_keep_to_its_last_days() {
        let shifted =
            |days: f64, text: &str, times| date_text(text.parse::<Duration>().unwrap().shift(days, times));
        assert_eq!(date_text(19_782.0), "2024-02-29");
        assert_eq!(shifted(19_782.0, "1mo", -1), "2024-01-31");
        assert_eq!(shifted(19_782.0, "12mo", 1), "2025-02-28");
        assert_eq!(shifted(19_783.0, "3mo", -2), "2023-09-01");
        assert_eq!(shifted(19_783.0, "90 min", -1), "2024-02-29T22:30:00Z");
        assert!(
            ["0d", "-1h", "1.5mo", "1y", "infs", "nand", "", "1e9w"]
                .iter()
                .all(|text| text.parse::<Duration>().is_err())
        );
    }

    proptest! {
        #[test]
        fn what_is_printed_is_read_back(text in "[0-9]{1,4}(\\.[0-9]{1,2})?(s|min|m|h|d|w|mo|)") {
            if let Ok(duration) = text.parse::<Duration>() {
                prop_assert_eq!(duration.to_string().parse(), Ok(duration));
            }
        }

        #[test]
        fn a_shifted_time_has_the_bits_of_that_time(start in -2_000_000_000_i64..4_000_000_000, length in 1_i64..10_000_000) {
            let shifted = Duration::Seconds(length as f64).shift(days_of_count(start, 1), -1);
            prop_assert_eq!(shifted, days_of_count(start - length, 1));
        }
    }
}
