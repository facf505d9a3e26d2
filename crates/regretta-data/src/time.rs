//! Times that are stored as numbers: counts since 1970, dates such as 20240131, and mere counters.

use jiff::Timestamp;
use jiff::tz::Offset;

use crate::date::{self, Moment};

pub(crate) const DAY_SECONDS: i64 = 86_400;
const NANOSECONDS: i64 = 1_000_000_000;

/// When a row is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    /// Days since 1970 in UTC, if the day comes first and if the month does; or a counter's value, twice.
    pub days: [f64; 2],
    /// Whether it is a time of the calendar, and not a mere counter.
    pub is_calendar: bool,
    /// Seconds east of UTC, if the cell or its column's time zone gives them.
    pub utc_offset: Option<i32>,
}

impl Stamp {
    pub(crate) fn of_moments([day_first, month_first]: [Moment; 2]) -> Self {
        Self { days: [day_first.days, month_first.days], is_calendar: true, utc_offset: day_first.offset }
    }

    /// [`days`](Self::days) as the clock on the wall showed them.
    pub fn local_days(&self) -> [f64; 2] {
        self.days.map(|days| days + f64::from(self.utc_offset.unwrap_or(0)) / DAY_SECONDS as f64)
    }
}

/// Every format's times come through here, so that the same time has the same bits in all.
pub(crate) fn days_of_seconds(seconds: i64, nanoseconds: u32) -> f64 {
    let in_day = seconds.rem_euclid(DAY_SECONDS) as f64 + f64::from(nanoseconds) / NANOSECONDS as f64;
    seconds.div_euclid(DAY_SECONDS) as f64 + in_day / DAY_SECONDS as f64
}

/// Days since 1970, of a count since then in units of which a second has `per_second`: 1, 1000, 10⁶ or 10⁹.
pub fn days_of_count(count: i64, per_second: u32) -> f64 {
    let per_second = i64::from(per_second.max(1));
    let nanoseconds = count.rem_euclid(per_second) * (NANOSECONDS / per_second);
    days_of_seconds(count.div_euclid(per_second), nanoseconds as u32)
}

/// A number from a column of times as [`Stamp::days`]. Counters, and days since 1970, stay as they are.
pub fn days_of_number(number: f64) -> f64 {
    Numbering::of(number).stamp(number).map_or(number, |stamp| stamp.days[0])
}

/// How a column's numbers tell the time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Numbering {
    Counter,
    /// 20240131, 202401310930 or 20240131093000.
    Digits,
    Epoch {
        per_second: u32,
    },
}

fn of_digits(number: f64) -> Option<Moment> {
    // The years 1800 to 2199, so that few counts pass for dates.
    let has_year = [1e4, 1e8, 1e10].iter().any(|scale| (1800.0..2200.0).contains(&(number / scale)));
    if has_year && number.fract() == 0.0 { date::basic(&number.to_string()) } else { None }
}

impl Numbering {
    /// What a column's first number shows.
    pub(crate) fn of(number: f64) -> Self {
        if of_digits(number).is_some() {
            return Self::Digits;
        }
        // From 1973 to 2286, or as long before 1970: the four units' ranges do not overlap.
        let fits = |&per_second: &u32| (1e8..1e10).contains(&(number.abs() / f64::from(per_second)));
        let unit = [1, 1_000, 1_000_000, 1_000_000_000].into_iter().find(fits);
        unit.map_or(Self::Counter, |per_second| Self::Epoch { per_second })
    }

    pub(crate) fn stamp(self, number: f64) -> Option<Stamp> {
        let moment = match self {
            Self::Counter => return Some(Stamp { days: [number; 2], is_calendar: false, utc_offset: None }),
            Self::Digits => of_digits(number)?,
            Self::Epoch { per_second: 1 } if number as i64 as f64 == number && number.abs() < 1e11 => {
                Moment { days: days_of_seconds(number as i64, 0), offset: None }
            }
            Self::Epoch { per_second } => {
                // To the microsecond: a float holds no more of today's times.
                let microseconds = match per_second {
                    1_000_000_000 => (number as i64).saturating_add(500).div_euclid(1000),
                    _ => (number * f64::from(1_000_000 / per_second)).round() as i64,
                };
                Moment { days: days_of_count(microseconds, 1_000_000), offset: None }
            }
        };
        Some(Stamp::of_moments([moment; 2]))
    }
}

/// A moment in ISO 8601, with or without its time of day.
pub(crate) fn iso_text(moment: Moment, has_clock: bool) -> String {
    let day = moment.days.floor();
    let in_day = ((moment.days - day) * DAY_SECONDS as f64 * 1e6).round() as i64;
    let microseconds = (day as i64).saturating_mul(DAY_SECONDS * 1_000_000).saturating_add(in_day);
    let Ok(time) = Timestamp::from_microsecond(microseconds) else {
        return format!("day {}", moment.days);
    };
    match moment.offset.filter(|&offset| offset != 0).and_then(|offset| Offset::from_seconds(offset).ok()) {
        Some(offset) => time.display_with_offset(offset).to_string(),
        None if has_clock => time.to_string(),
        None => Offset::UTC.to_datetime(time).date().to_string(),
    }
}

/// Days since 1970 in ISO 8601: a date, with a time in UTC unless it is midnight.
pub fn date_text(days: f64) -> String {
    iso_text(Moment { days, offset: None }, days.fract() != 0.0)
}
