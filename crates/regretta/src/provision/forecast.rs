//! A robust forecast of the next demand, and several guesses at how wrong it will be.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::History;
use crate::Error;
use crate::numerics::LeastSquares;
use crate::numerics::vector::check_length;

/// The number of guesses at the error's size.
pub(super) const SCALES: usize = 5;
const COLUMNS: usize = 7;
/// Until this many rounds the regression has too few rows, and the forecast is a moving average.
pub(super) const SETTLING: f64 = 16.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Forecast {
    pub(super) rounds: f64,
    regression: LeastSquares,
    ridge: f64,
    row: [f64; COLUMNS],
    pub(super) value: f64,
    pub(super) mean_demand: f64,
    recent_demand: f64,
    mean_error: f64,
    pub(super) recent_error: f64,
    latest_error: f64,
    /// The errors of the last period, newest first.
    errors: VecDeque<f64>,
    seasonal_error: Option<f64>,
}

impl Forecast {
    pub(super) fn new() -> Self {
        Self { regression: LeastSquares::new(COLUMNS), ..Self::default() }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        if !self.regression.is_valid() {
            return Err(Error::invalid("the forecast's regression", "has rows of the wrong length"));
        }
        check_length("the forecast's regression", self.regression.columns(), COLUMNS)
    }

    /// The newest round's share in long-run averages. Round `t` weighs in proportion to `t`, which forgets
    /// old regimes without a window to tune.
    pub(super) fn share(&self) -> f64 {
        2.0 / (self.rounds + 1.0)
    }

    fn typical_error(&self) -> f64 {
        self.mean_error.max(1e-3 * self.mean_demand)
    }

    /// The error's size if it is steady, drifts, comes in bursts, grows with the demand, or has a season.
    pub(super) fn scales(&self) -> [f64; SCALES] {
        let typical = self.typical_error();
        [
            typical,
            0.3 * typical + 0.7 * self.recent_error,
            0.2 * typical + 0.4 * self.recent_error + 0.4 * self.latest_error,
            typical * (0.1 + 0.9 * self.value / self.mean_demand),
            0.3 * typical + 0.4 * self.recent_error + 0.3 * self.seasonal_error.unwrap_or(typical),
        ]
    }

    /// Learns the newest demand, and forecasts the next.
    pub(super) fn observe(&mut self, history: &History) {
        let demand = history.ago(1);
        let error = if self.rounds == 0.0 { 0.0 } else { (demand - self.value).abs() };
        if self.rounds > 0.0 {
            // Huber's weights keep a spike from bending the regression.
            let limit = 2.0 * self.typical_error();
            let weight = if self.rounds > SETTLING && error > limit { limit / error } else { 1.0 };
            self.regression.include(weight, &mut self.row, demand);
        }
        self.rounds += 1.0;
        let share = self.share();
        self.mean_demand += (demand - self.mean_demand) * share;
        self.recent_demand += (demand - self.recent_demand) * share.max(0.05);
        self.mean_error += (error - self.mean_error) * share;
        self.recent_error += (error - self.recent_error) * 0.03;
        self.latest_error += (error - self.latest_error) * 0.3;
        self.errors.push_front(error);
        self.errors.truncate(history.period);
        self.seasonal_error = self.errors.get(history.period - 1).copied();

        let ridge = 3.0 * self.typical_error() * self.typical_error();
        if ridge > 2.0 * self.ridge {
            (1..COLUMNS).for_each(|column| self.regression.shrink(column, ridge - self.ridge));
            self.ridge = ridge;
        }
        let seasonal = |lag: usize| history.demands.get(lag - 1).copied().unwrap_or(self.recent_demand);
        let (season, before_season) = (seasonal(history.period), seasonal(history.period + 1));
        self.row = [1.0, demand, history.ago(2), history.ago(3), season, before_season, self.recent_demand];
        let fitted = self.regression.forecast(&mut self.row.clone()).0;
        self.value = if self.rounds > SETTLING { fitted.clamp(0.0, 1e61) } else { self.recent_demand };
    }
}
