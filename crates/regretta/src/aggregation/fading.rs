use serde::{Deserialize, Serialize};

/// A mean that starts as the plain one, and then gives each new value a fixed share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fading {
    mean: f64,
    count: u64,
}

impl Fading {
    pub(crate) fn mean(self) -> f64 {
        self.mean
    }

    pub(crate) fn count(self) -> u64 {
        self.count
    }

    /// The share that the next value gets.
    #[inline]
    pub(crate) fn share(self, rate: f64) -> f64 {
        rate.max(1.0 / (self.count as f64 + 1.0))
    }

    #[inline]
    pub(crate) fn add(&mut self, value: f64, rate: f64) {
        self.mean += self.share(rate) * (value - self.mean);
        self.count = self.count.saturating_add(1);
        // Subnormal numbers are slow, and a run of zeros would get there.
        if self.mean.is_subnormal() {
            self.mean = 0.0;
        }
    }

    /// Lowers the mean to `limit`, if it is above.
    pub(crate) fn cap(&mut self, limit: f64) {
        self.mean = self.mean.min(limit);
    }

    /// Whether a stored one can be a mean of sizes.
    pub(crate) fn is_size(self) -> bool {
        self.mean >= 0.0
    }
}
