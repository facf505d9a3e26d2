//! From one service's time stamps to its place in the cycles.
//!
//! It looks at no later row, so a run that is split anywhere decides as the whole one does.

use regretta_data::Stamp;
use serde::{Deserialize, Serialize};

use crate::timeline::Instant;

const DAY_SECONDS: f64 = 86_400.0;
/// The steps that monitoring systems use, in seconds. One within a tenth of these is that one with jitter.
const USUAL_STEPS: [f64; 17] = [
    1.0,
    2.0,
    5.0,
    10.0,
    15.0,
    20.0,
    30.0,
    60.0,
    120.0,
    300.0,
    600.0,
    900.0,
    1800.0,
    3600.0,
    7200.0,
    21_600.0,
    DAY_SECONDS,
];
/// Two distances between stamps are alike if neither is this many times the other.
const ALIKE: f64 = 1.25;
/// The like distances in a row that make a new step. A longer one takes more, as gaps look just like it.
const TO_SHORTEN: u64 = 3;
const TO_LENGTHEN: u64 = 8;

/// What lies between a row and the one before.
#[derive(Clone, Copy, Default)]
pub(super) struct Passage {
    /// The rounds that have no row.
    pub(super) missing: u64,
    /// How far the cycles move beyond that, as when the clocks change.
    pub(super) shift: i64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Clock {
    pub(super) last: Option<Instant>,
    utc_offset: Option<i32>,
    /// The length of a round: in seconds, or in the units of stamps that are plain numbers.
    pub(super) step: Option<f64>,
    /// The latest distance that was unlike the step, and how often it has come in a row.
    other_step: (f64, u64),
    advances: u64,
    repeats: u64,
    /// The latest gap's missing rounds, and the rows since.
    last_gap: u64,
    rows_since_gap: u64,
}

fn are_alike(first: f64, second: f64) -> bool {
    first < ALIKE * second && second < ALIKE * first
}

impl Clock {
    /// Of a date that can be read two ways, the reading counts that follows the last one soonest.
    fn elapsed(&self, stamp: &Stamp) -> Option<f64> {
        let last = self.last?;
        let [first, second] = [0, 1].map(|reading| stamp.days[reading] - last[reading]);
        let distance = if first.min(second) >= 0.0 { first.min(second) } else { first.max(second) };
        Some(if stamp.is_calendar { distance * DAY_SECONDS } else { distance })
    }

    /// The step that the stamps up to this one call for, if that is not the present one.
    pub(super) fn new_step(&mut self, stamp: &Stamp) -> Option<f64> {
        let elapsed = self.elapsed(stamp).filter(|&elapsed| elapsed > 0.0)?;
        if let Some(step) = self.step {
            let (other, count) = self.other_step;
            self.other_step = (elapsed, if are_alike(elapsed, other) { count.saturating_add(1) } else { 1 });
            let needed = if elapsed < step { TO_SHORTEN } else { TO_LENGTHEN };
            if are_alike(elapsed, step) || self.other_step.1 != needed {
                return None;
            }
        }
        let usual =
            USUAL_STEPS.into_iter().find(|usual| stamp.is_calendar && (elapsed / usual - 1.0).abs() < 0.1);
        Some(usual.unwrap_or(elapsed))
    }

    /// Moves to a row's stamp. `cycle` is the shortest cycle, if that was given in rows.
    pub(super) fn advance(&mut self, stamp: &Stamp, cycle: Option<usize>) -> Passage {
        let elapsed = self.elapsed(stamp);
        let change_of_zone =
            stamp.utc_offset.zip(self.utc_offset).map_or(0.0, |(now, last)| f64::from(now) - f64::from(last));
        self.last = Some(stamp.days);
        self.utc_offset = stamp.utc_offset;
        self.advances += u64::from(elapsed > Some(0.0));
        self.repeats += u64::from(elapsed == Some(0.0));
        self.rows_since_gap += 1;
        // Stamps that mostly repeat are coarser than the rounds, and a plain number that falls is only a label.
        let places = |&elapsed: &f64| self.repeats <= self.advances && (stamp.is_calendar || elapsed >= 0.0);
        let Some((elapsed, step)) = elapsed.filter(places).zip(self.step) else { return Passage::default() };
        let beyond_one = ((elapsed / step).round() as i64).saturating_sub(1);
        Passage {
            missing: self.missing(beyond_one.max(0).unsigned_abs(), cycle),
            shift: beyond_one.min(0).saturating_add((change_of_zone / step).round() as i64),
        }
    }

    /// A like gap after each cycle of rows is a closure, such as a weekend, and the cycle goes on after it.
    fn missing(&mut self, gap: u64, cycle: Option<usize>) -> u64 {
        if gap == 0 {
            return 0;
        }
        let rows = std::mem::take(&mut self.rows_since_gap);
        let is_closure = gap > 1 && gap == self.last_gap && cycle == Some(rows as usize);
        self.last_gap = gap;
        if is_closure { 0 } else { gap }
    }
}
