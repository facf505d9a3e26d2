//! The quantiles of a stream, in memory that does not grow.

use serde::{Deserialize, Serialize};

/// The most values of a sample. With half as many, its pinball loss is within about 1% of the least.
const SAMPLE: usize = 512;

/// All the values so far in order, and later an even sample of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Sample {
    sorted: Vec<f64>,
    count: u64,
    halvings: u8,
}

impl Sample {
    pub(super) fn quantile(&self, level: f64) -> f64 {
        self.sorted.get((level * self.sorted.len() as f64) as usize).copied().unwrap_or(0.0)
    }

    #[inline]
    pub(super) fn add(&mut self, value: f64) {
        self.count = self.count.wrapping_add(1);
        // Fibonacci hashing, so that the sample follows no period of the stream.
        if self.count.wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros() < self.halvings.into() {
            return;
        }
        self.sorted.insert(self.sorted.partition_point(|&other| other < value), value);
        if self.sorted.len() >= SAMPLE {
            self.sorted =
                self.sorted.iter().copied().skip(usize::from(self.halvings % 2)).step_by(2).collect();
            self.halvings = self.halvings.saturating_add(1);
        }
    }
}
