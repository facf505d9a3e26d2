//! Paces a long-run volatility limit by moving between the assets and cash.

use serde::{Deserialize, Serialize};

use crate::{Error, check};

/// Every period adds the squared limit to a budget and spends its squared return.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Exposure {
    allowed_variance: f64,
    periods: f64,
    budget: f64,
    recent_variance: f64,
    mean_variance: f64,
}

impl Exposure {
    pub(super) fn new(max_volatility: f64) -> Result<Self, Error> {
        let limit = check::positive("max_volatility", max_volatility)?;
        Ok(Self { allowed_variance: limit * limit, ..Self::default() })
    }

    /// The share of wealth to put in the assets. It is 0 until their returns have shown a scale.
    pub(super) fn share(&self) -> f64 {
        if self.mean_variance == 0.0 {
            return 0.0;
        }
        // The reserve pays for one very bad period; it is about 1% of a long run's variance.
        let reserve = (25.0 + 0.01 * self.periods).min(self.periods / 3.0) * self.allowed_variance;
        let allowance = self.allowed_variance + (self.budget - reserve) / (10.0 + 0.02 * self.periods);
        let doubt = 1.0 + 8.0 / self.periods;
        let forecast = doubt * (0.75 * self.recent_variance + 0.25 * self.mean_variance);
        (allowance.max(0.05 * self.allowed_variance) / forecast).sqrt().min(1.0)
    }

    pub(super) fn observe(&mut self, mix_return: f64, held_return: f64) {
        self.periods += 1.0;
        self.budget += self.allowed_variance - held_return * held_return;
        let square = mix_return * mix_return;
        self.recent_variance += (square - self.recent_variance) * (1.0 / self.periods).max(0.06);
        self.mean_variance += (square - self.mean_variance) / self.periods;
    }
}
