//! Whether a model's errors depend on a category: a one-way analysis of variance.

use serde::{Deserialize, Serialize};

/// The first errors only show how far the target is from 0.
const IGNORED: f64 = 3.0;
/// The errors that their typical size is taken from.
const MEMORY: f64 = 32.0;
/// By chance one look passes the test with a probability of about exp(-SURPRISE). A stream has many looks.
const SURPRISE: f64 = 7.0;
/// The rows between two looks, each of which reads every level.
const LOOK_EVERY: u64 = 8;

/// The recent size of the errors, so that a stretch of large ones does not drown the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Scale {
    errors: f64,
    size: f64,
}

impl Scale {
    /// Takes in an error, and gives it as a multiple of the recent ones.
    pub(super) fn relative(&mut self, error: f64) -> Option<f64> {
        self.errors += 1.0;
        if self.errors <= IGNORED || !error.is_finite() {
            return None;
        }
        self.size += (error.abs() - self.size) / (self.errors - IGNORED).min(MEMORY);
        Some(if self.size > 0.0 { error / self.size } else { 0.0 })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Sums {
    count: f64,
    sum: f64,
    squares: f64,
}

impl Sums {
    fn add(&mut self, value: f64) {
        self.count += 1.0;
        self.sum += value;
        self.squares += value * value;
    }

    fn mean(self) -> f64 {
        self.sum / self.count
    }

    fn variance(self) -> f64 {
        self.squares / self.count - self.mean() * self.mean()
    }
}

/// The errors at each level of a category.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Evidence {
    levels: Vec<Sums>,
    all: Sums,
}

impl Evidence {
    pub(super) fn add(&mut self, level: usize, error: f64) {
        if self.levels.len() <= level {
            self.levels.resize(level + 1, Sums::default());
        }
        self.levels[level].add(error);
        self.all.add(error);
    }

    pub(super) fn rows(&self) -> f64 {
        self.all.count
    }

    fn seen(&self) -> impl Iterator<Item = &Sums> {
        self.levels.iter().filter(|level| level.count > 0.0)
    }

    /// Whether it is time for a look, and there are levels to compare.
    pub(super) fn is_due(&self) -> bool {
        (self.all.count as u64).is_multiple_of(LOOK_EVERY) && self.seen().count() > 1
    }

    pub(super) fn is_significant(&self) -> bool {
        // A level's own variance counts if it is the larger, or one rare event would pass for a pattern.
        let score = |level: &Sums| {
            let gap = level.mean() - self.all.mean();
            level.count * gap * gap / level.variance().max(self.all.variance())
        };
        let freedom = self.seen().count() as f64 - 1.0;
        // The tail bound of Laurent and Massart for a chi-square.
        let threshold = freedom + 2.0 * (freedom * SURPRISE).sqrt() + 2.0 * SURPRISE;
        self.all.variance() > 1e-9 && self.seen().map(score).sum::<f64>() > threshold
    }
}
