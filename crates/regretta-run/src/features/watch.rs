//! Notices when a column leaves its past range by far, or goes blank.

use regretta::models::wild;
use serde::{Deserialize, Serialize};

use crate::Monitor;
use crate::text::number;

/// A range says little until the column has had this many values since it first varied.
const EVIDENCE: u64 = 50;
/// One value is reported if it is this many times as far out as a wild one: a false alarm costs more than a guard.
const FAR_ONCE: f64 = 2.0;
/// A column that stays over one range beyond it for this many rows has moved, and is not having a spike.
const FAR_IN_A_ROW: u64 = 10;
/// A column has gone blank once it has been so for this many rows, and this many times longer than ever before.
const BLANK_IN_A_ROW: u64 = 10;
const BLANK_FACTOR: u64 = 4;

/// What a column has done.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Alert {
    LeftRange { value: f64, range: [f64; 2], rows: u64 },
    Blank { rows: u64 },
}

impl Alert {
    /// Tells the monitor what the column `name` did. `locate` puts the file, the line and the column before a message.
    #[cold]
    pub(crate) fn report(self, name: &str, locate: impl Fn(String) -> String, monitor: &dyn Monitor) {
        let (matter, details) = match self {
            Self::LeftRange { value, range: [low, high], rows } => {
                let lasting =
                    if rows > 1 { format!(", and it has been for {rows} rows") } else { String::new() };
                let [value, low, high] = [value, low, high].map(number);
                (
                    "left its past range",
                    format!("{value} is far outside the past range of {low} to {high}{lasting}"),
                )
            }
            Self::Blank { rows } => ("went blank", format!("the column has gone blank for {rows} rows")),
        };
        monitor.unusual(&format!("column {name:?} {matter}"), &|| locate(details.clone()));
    }
}

/// Consecutive cells of one sort.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Streak {
    length: u64,
    /// How many values the column will have had if its next cell continues the streak.
    continues_at: u64,
}

/// A column's past. Its methods take the number of values that the column has had before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Watch {
    range: Option<[f64; 2]>,
    /// How many values there had been when the range first got a width.
    varied_at: u64,
    far: Streak,
    blank: Streak,
    longest_blank: u64,
}

impl Watch {
    #[inline]
    pub(crate) fn value(&mut self, value: f64, values_before: u64) -> Option<Alert> {
        match self.range {
            Some([low, high]) if low <= value && value <= high => None,
            _ => self.outside(value, values_before),
        }
    }

    #[cold]
    fn outside(&mut self, value: f64, values_before: u64) -> Option<Alert> {
        let range @ [low, high] = self.range.unwrap_or([value; 2]);
        if low == high {
            self.varied_at = values_before;
        }
        let beyond = (low - value).max(value - high);
        let is_far = beyond > high - low && values_before >= self.varied_at.saturating_add(EVIDENCE);
        let rows = if self.far.continues_at == values_before { self.far.length + 1 } else { 1 };
        let alerts = is_far
            && (beyond > FAR_ONCE * wild::least_distance(range, values_before as f64)
                || rows == FAR_IN_A_ROW);
        if is_far {
            self.far = Streak { length: rows, continues_at: values_before + 1 };
        }
        // Far values widen the range only once they last, or one glitch would hide all later ones.
        if !is_far || rows >= FAR_IN_A_ROW {
            self.range = Some([low.min(value), high.max(value)]);
        }
        alerts.then_some(Alert::LeftRange { value, range, rows })
    }

    pub(crate) fn missing(&mut self, values_before: u64) -> Option<Alert> {
        if self.blank.continues_at != values_before {
            self.longest_blank = self.longest_blank.max(self.blank.length);
            self.blank = Streak { length: 0, continues_at: values_before };
        }
        self.blank.length += 1;
        let rows = self.blank.length;
        let is_news = rows == self.least_blank();
        (is_news && values_before >= EVIDENCE).then_some(Alert::Blank { rows })
    }

    fn least_blank(&self) -> u64 {
        BLANK_IN_A_ROW.max(BLANK_FACTOR.saturating_mul(self.longest_blank))
    }

    /// For how many rows it has been blank, if it still is and that is unlike its past.
    pub(crate) fn still_blank(&self, values: u64) -> Option<u64> {
        (self.blank.continues_at == values && self.blank.length >= self.least_blank())
            .then_some(self.blank.length)
    }
}
