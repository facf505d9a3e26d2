//! The latest values of a stream, and their quantiles.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "VecDeque<f64>", into = "VecDeque<f64>")]
pub(super) struct History {
    /// Oldest first.
    latest: VecDeque<f64>,
    sorted: Vec<f64>,
}

impl From<VecDeque<f64>> for History {
    fn from(latest: VecDeque<f64>) -> Self {
        let mut sorted = Vec::from(latest.clone());
        sorted.sort_by(f64::total_cmp);
        Self { latest, sorted }
    }
}

impl From<History> for VecDeque<f64> {
    fn from(history: History) -> Self {
        history.latest
    }
}

impl History {
    fn rank(&self, value: f64) -> usize {
        self.sorted.partition_point(|&entry| entry < value)
    }

    /// Adds a value, and keeps the latest `length`.
    pub(super) fn push(&mut self, value: f64, length: usize) {
        // With one kind of zero, a stored history is sorted as this one is.
        let value = value + 0.0;
        self.latest.push_back(value);
        let new = self.rank(value);
        let oldest = if self.latest.len() > length { self.latest.pop_front() } else { None };
        match oldest.map(|oldest| self.rank(oldest)) {
            None => self.sorted.insert(new, value),
            Some(old) if old < new => {
                self.sorted.copy_within(old + 1..new, old);
                self.sorted[new - 1] = value;
            }
            Some(old) => {
                self.sorted.copy_within(new..old, new + 1);
                self.sorted[new] = value;
            }
        }
    }

    /// The three quartiles; 0 while there is no value.
    pub(super) fn quartiles(&self) -> [f64; 3] {
        let Some(last) = self.sorted.len().checked_sub(1) else { return [0.0; 3] };
        [1, 2, 3].map(|quarters| {
            self.sorted[last * quarters / 4].midpoint(self.sorted[(last * quarters).div_ceil(4)])
        })
    }

    /// A value that the next one stays below with this chance if it is like the others, or else the largest.
    pub(super) fn quantile(&self, level: f64) -> Option<f64> {
        self.sorted.get((level * self.len() as f64).ceil() as usize).or(self.sorted.last()).copied()
    }

    pub(super) fn len(&self) -> usize {
        self.sorted.len()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.sorted.is_empty()
    }

    /// What the next value, times `sign`, exceeds with this `chance` if it is like the others. The values are taken
    /// to be about 1 in size.
    pub(super) fn tail(&self, sign: f64, chance: f64) -> f64 {
        let count = self.sorted.len();
        let Some(last) = count.checked_sub(1) else { return 0.0 };
        let outermost =
            |rank: usize| sign * self.sorted[if sign > 0.0 { last - rank.min(last) } else { rank.min(last) }];
        let rank = chance * (count as f64 + 1.0);
        if rank < 1.0 {
            // Beyond all that was seen, the tail is taken to fall as a third power, which is heavier than most.
            return outermost(0) + outermost(0).max(1.0) * (1.0 / libm::cbrt(rank) - 1.0);
        }
        let outer = outermost(rank as usize - 1);
        outer + rank.fract() * (outermost(rank as usize) - outer)
    }

    pub(super) fn is_within(&self, limit: f64) -> bool {
        self.sorted.iter().all(|value| value.abs() <= limit)
    }
}
