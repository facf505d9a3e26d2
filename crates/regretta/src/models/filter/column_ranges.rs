//! The range of each column of the filter's block, which tells wild values and changes of scale.

use serde::{Deserialize, Serialize};

use super::moments::Moments;
use crate::models::{kernels, wild};

/// A column has collapsed if a window's range is this many times less than that of every earlier window.
const COLLAPSE: f64 = 50.0;
/// The rows of the first window and of the longest. They double in between, so that a wild start is soon over.
pub(super) const FIRST_WINDOW: u64 = 8;
const LONGEST_WINDOW: u64 = 64;
/// Jumps at most this many rows apart form a run: a column on a new scale still has a small value now and then.
const RUN_GAP: u64 = 2;

/// What a column has done since it began or was restarted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct History {
    /// The windows in which it varied, and the least range of those.
    pub(super) windows: u64,
    narrowest: f64,
    /// The length of the latest run of jumps that the targets did not bear out, and the round of its last.
    pub(super) jumps: u64,
    last_jump: u64,
}

/// The lowest and the highest value of each column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Bounds {
    lowest: Vec<f64>,
    highest: Vec<f64>,
}

impl Bounds {
    #[inline]
    fn extend(&mut self, row: &[f64]) {
        kernels::widen(&mut self.lowest, &mut self.highest, row);
    }

    fn set(&mut self, column: usize, value: f64) {
        self.lowest[column] = value;
        self.highest[column] = value;
    }

    fn width(&self, column: usize) -> f64 {
        self.highest[column] - self.lowest[column]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ColumnRanges {
    lifetime: Bounds,
    window: Bounds,
    histories: Vec<History>,
}

impl ColumnRanges {
    /// Whether some value is outside its column's range.
    #[inline]
    pub(super) fn is_exceeded(&self, row: &[f64]) -> bool {
        kernels::is_outside(&self.lifetime.lowest, &self.lifetime.highest, row)
    }

    /// The least and the greatest values between which none [jumps](Self::jumps).
    pub(super) fn tame_bounds(&self) -> [Vec<f64>; 2] {
        let ranges = self.lifetime.lowest.iter().zip(&self.lifetime.highest);
        ranges.map(|(&low, &high)| wild::tame_range([low, high]).into()).unzip().into()
    }

    /// The columns in which the row jumps to a wild value.
    pub(super) fn jumps(&self, row: &[f64], moments: &Moments) -> impl Iterator<Item = usize> {
        (1..self.histories.len()).filter(move |&column| {
            let range = [self.lifetime.lowest[column], self.lifetime.highest[column]];
            wild::is_wild(row[column], range, moments.moved[column])
        })
    }

    pub(super) fn history(&self, column: usize) -> History {
        self.histories[column]
    }

    /// Notes a jump that its target did not bear out, and returns the length of its run.
    pub(super) fn count_jump(&mut self, column: usize, round: u64) -> u64 {
        let history = &mut self.histories[column];
        let continues = round.saturating_sub(history.last_jump) <= RUN_GAP;
        history.jumps = if continues { history.jumps + 1 } else { 1 };
        history.last_jump = round;
        history.jumps
    }

    pub(super) fn restart(&mut self, column: usize) {
        self.lifetime.set(column, 0.0);
        self.window.set(column, 0.0);
        self.histories[column] = History::default();
    }

    #[inline]
    pub(super) fn record(&mut self, row: &[f64], is_exceeded: bool) {
        if self.histories.len() < row.len() {
            self.grow(row);
        }
        if is_exceeded {
            self.lifetime.extend(row);
        }
        self.window.extend(row);
    }

    /// A new column has been 0 in all earlier rows.
    #[cold]
    fn grow(&mut self, row: &[f64]) {
        for &value in &row[self.histories.len()..] {
            self.lifetime.lowest.push(value.min(0.0));
            self.lifetime.highest.push(value.max(0.0));
            self.window.lowest.push(value);
            self.window.highest.push(value);
            self.histories.push(History::default());
        }
    }

    #[inline]
    pub(super) fn ends_window(round: u64) -> bool {
        round.is_multiple_of(LONGEST_WINDOW) || (round >= FIRST_WINDOW && round.is_power_of_two())
    }

    /// Ends a column's window, starts the next at `value`, and returns whether the column has collapsed.
    pub(super) fn end_window(&mut self, column: usize, value: f64) -> bool {
        let width = self.window.width(column);
        self.window.set(column, value);
        if width == 0.0 {
            return false;
        }
        let history = &mut self.histories[column];
        let has_collapsed = COLLAPSE * width < history.narrowest;
        history.narrowest = if history.windows == 0 { width } else { history.narrowest.min(width) };
        history.windows += 1;
        has_collapsed
    }

    pub(super) fn retain(&mut self, kept: &[usize]) {
        for bounds in [&mut self.lifetime, &mut self.window] {
            bounds.lowest = kept.iter().map(|&column| bounds.lowest[column]).collect();
            bounds.highest = kept.iter().map(|&column| bounds.highest[column]).collect();
        }
        self.histories = kept.iter().map(|&column| self.histories[column]).collect();
    }

    pub(super) fn fits(&self, columns: usize) -> bool {
        let known = self.histories.len();
        let has_all = |bounds: &Bounds| bounds.lowest.len() == known && bounds.highest.len() == known;
        (known == 0 || known == columns) && has_all(&self.lifetime) && has_all(&self.window)
    }
}
