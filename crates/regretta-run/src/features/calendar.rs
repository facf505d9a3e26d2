//! Hour, weekday and season from a column of times.
//!
//! A useless feature costs a few rows' worth of loss, and a calendar has seventy. So each cycle joins the model only
//! once the model's errors show it.

use std::f64::consts::TAU;

use regretta::models::Feature;
use serde::{Deserialize, Serialize};

use super::evidence::{Evidence, Scale};

const YEAR_DAYS: f64 = 365.2425;
/// Where there are no errors to judge by, a cycle joins once it has this many rows for each of its features.
const ROWS_PER_FEATURE: f64 = 100.0;
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const WAVES: [&str; 4] = ["yearly sine", "yearly cosine", "half-yearly sine", "half-yearly cosine"];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Cycle {
    Hour,
    Weekday,
    WeekendHour,
    Season,
    Month,
}

/// The hours since 1970. A millisecond is added, as a whole hour in days may have been rounded down.
fn hours(days: f64) -> i64 {
    (days * 24.0 + 1e-3 / 3600.0).floor() as i64
}

fn hour(days: f64) -> usize {
    hours(days).rem_euclid(24) as usize
}

/// From 0 for Monday; 1970 began on a Thursday.
fn weekday(days: f64) -> usize {
    (hours(days).div_euclid(24) + 3).rem_euclid(7) as usize
}

/// From 0 for January, by Hinnant's `civil_from_days`, whose years start in March and repeat after 400.
fn month(days: f64) -> usize {
    let day = (hours(days).div_euclid(24) + 719_468).rem_euclid(146_097);
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day_of_year = day - (365 * year + year / 4 - year / 100);
    ((5 * day_of_year + 2) / 153 + 2) as usize % 12
}

impl Cycle {
    fn features(self) -> u32 {
        match self {
            Self::Hour | Self::WeekendHour => 24,
            Self::Weekday => 7,
            Self::Season => WAVES.len() as u32,
            Self::Month => 12,
        }
    }

    fn days(self) -> f64 {
        match self {
            Self::Hour => 1.0,
            Self::Weekday | Self::WeekendHour => 7.0,
            Self::Season | Self::Month => YEAR_DAYS,
        }
    }

    /// The finer cycle that is tried once this one has joined.
    fn refinement(self) -> Option<Self> {
        match self {
            Self::Hour => Some(Self::WeekendHour),
            Self::Season => Some(Self::Month),
            _ => None,
        }
    }

    /// The part of the cycle that a time is in, if any.
    fn level(self, days: f64) -> Option<usize> {
        match self {
            Self::Hour => Some(hour(days)),
            Self::Weekday => Some(weekday(days)),
            Self::WeekendHour => (weekday(days) >= 5).then(|| hour(days)),
            Self::Season => Some(month(days) / 2),
            Self::Month => Some(month(days)),
        }
    }

    fn name(self, offset: u32) -> String {
        match self {
            Self::Hour => format!("hour = {offset}"),
            Self::Weekday => format!("weekday = {}", WEEKDAYS[offset as usize]),
            Self::WeekendHour => format!("weekend hour = {offset}"),
            Self::Season => WAVES[offset as usize].to_owned(),
            Self::Month => format!("month = {}", offset + 1),
        }
    }
}

/// The cycles of one column. Times are days since 1970 on the clock on the wall.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Calendar {
    /// Each with its first feature.
    joined: Vec<(Cycle, u32)>,
    waiting: Vec<(Cycle, Evidence)>,
    span: Option<[f64; 2]>,
    scale: Scale,
}

impl Calendar {
    pub(super) fn new() -> Self {
        let waiting = [Cycle::Hour, Cycle::Weekday, Cycle::Season].map(|cycle| (cycle, Evidence::default()));
        Self { joined: Vec::new(), waiting: waiting.into(), span: None, scale: Scale::default() }
    }

    pub(super) fn has_features(&self) -> bool {
        !self.joined.is_empty()
    }

    pub(super) fn encode(&self, days: f64, row: &mut Vec<Feature>) {
        for &(cycle, first) in &self.joined {
            if cycle == Cycle::Season {
                let (sine, cosine) = libm::sincos(TAU * days / YEAR_DAYS);
                row.extend((first..).zip([sine, cosine, 2.0 * sine * cosine, 1.0 - 2.0 * sine * sine]));
            } else {
                row.extend(cycle.level(days).map(|level| (first + level as u32, 1.0)));
            }
        }
    }

    /// Takes in a scored row. A cycle that joins takes its indices from `features`. If the column `is_crossed`, its
    /// cycles may matter only in the products, so the coarse ones need no evidence.
    pub(super) fn scored(&mut self, days: f64, error: Option<f64>, is_crossed: bool, features: &mut u32) {
        let [first, last] = self.span.get_or_insert([days; 2]);
        *first = first.min(days);
        *last = last.max(days);
        let span = *last - *first;
        let Some(relative) = error.map_or(Some(0.0), |error| self.scale.relative(error)) else { return };
        let joins = self.waiting.iter_mut().position(|(cycle, evidence)| {
            let Some(level) = cycle.level(days) else { return false };
            evidence.add(level, relative);
            let is_asked = is_crossed && !matches!(cycle, Cycle::WeekendHour | Cycle::Month);
            let is_affordable = evidence.rows() >= ROWS_PER_FEATURE * f64::from(cycle.features());
            // Less than a whole cycle cannot be told from a trend.
            span >= cycle.days()
                && evidence.is_due()
                && (is_asked || if error.is_some() { evidence.is_significant() } else { is_affordable })
        });
        if let Some(position) = joins {
            let (cycle, _) = self.waiting.remove(position);
            self.joined.push((cycle, *features));
            *features += cycle.features();
            self.waiting.extend(cycle.refinement().map(|finer| (finer, Evidence::default())));
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = (u32, String)> {
        self.joined.iter().flat_map(|&(cycle, first)| {
            (0..cycle.features()).map(move |offset| (first + offset, cycle.name(offset)))
        })
    }

    /// The first feature and the name of each cycle that has joined.
    pub(super) fn cycles(&self) -> impl Iterator<Item = (u32, &'static str)> {
        self.joined.iter().map(|&(cycle, first)| {
            let name = match cycle {
                Cycle::Hour => "hour",
                Cycle::Weekday => "weekday",
                Cycle::WeekendHour => "weekend hour",
                Cycle::Season => "season",
                Cycle::Month => "month",
            };
            (first, name)
        })
    }

    /// Whether a stored calendar has no feature from this one on.
    pub(super) fn fits(&self, features: u32) -> bool {
        self.joined.iter().all(|&(cycle, first)| first.saturating_add(cycle.features()) <= features)
    }
}
