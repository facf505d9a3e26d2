//! A lower model of a wide market, in memory that grows only in proportion to the assets.

use crate::Error;
use crate::numerics::rounding::rounding;
use crate::numerics::vector::{add_scaled, check_length, largest_magnitude};
use serde::{Deserialize, Serialize};

use super::mixes::{least_linear, risk_budget};
use super::summary::best_over_prices;

/// The sum of the losses' tangents, and what a volatility limit says of a mix's exposure to the market.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Tangents {
    slopes: Vec<f64>,
    max_volatility: Option<f64>,
    /// For each asset, the sum of its return times the market's, which is the mean of all assets'.
    exposures: Vec<f64>,
    /// The sum of the market's squared returns.
    market_squares: f64,
    /// A bound on the sum of the magnitudes behind any one exposure.
    exposure_magnitude: f64,
}

impl Tangents {
    /// Any numbers may stand for the market's returns, so those behind these `slopes` are taken as 0.
    pub(super) fn new(slopes: Vec<f64>, max_volatility: Option<f64>) -> Self {
        Self {
            exposures: vec![0.0; max_volatility.map_or(0, |_| slopes.len())],
            slopes,
            max_volatility,
            market_squares: 0.0,
            exposure_magnitude: 0.0,
        }
    }

    pub(super) fn validate(&self, coordinates: usize) -> Result<(), Error> {
        check_length("the slopes", self.slopes.len(), coordinates)?;
        check_length("the exposures", self.exposures.len(), self.max_volatility.map_or(0, |_| coordinates))
    }

    pub(super) fn slopes(&self) -> &[f64] {
        &self.slopes
    }

    /// The sums that have an entry for each coordinate.
    pub(super) fn vectors(&mut self) -> impl Iterator<Item = &mut Vec<f64>> {
        [&mut self.slopes, &mut self.exposures].into_iter().filter(|sums| !sums.is_empty())
    }

    pub(super) fn record(&mut self, excess: &[f64], relatives: &[f64], market: f64) {
        add_scaled(&mut self.slopes, -1.0, excess);
        if self.max_volatility.is_some() {
            let returns: Vec<f64> = relatives.iter().map(|relative| relative - 1.0).collect();
            add_scaled(&mut self.exposures, market, &returns);
            self.market_squares += market * market;
            self.exposure_magnitude += market.abs() * largest_magnitude(&returns);
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        add_scaled(&mut self.slopes, 1.0, &other.slopes);
        add_scaled(&mut self.exposures, 1.0, &other.exposures);
        self.market_squares += other.market_squares;
        self.exposure_magnitude += other.exposure_magnitude;
    }

    /// A lower bound on the model over the allowed mixes. Its `slopes` come with their rounding taken off.
    pub(super) fn floor(&self, caps: &[f64], periods: u64, slopes: &[f64]) -> f64 {
        let Some(limit) = self.max_volatility.filter(|_| self.market_squares > 1e-100) else {
            return least_linear(caps, slopes);
        };
        // By the Cauchy-Schwarz inequality, no allowed mix has a larger exposure.
        let largest = (self.market_squares * risk_budget(limit, periods)).sqrt();
        let largest = largest + rounding(periods as f64 + 8.0) * (largest + self.exposure_magnitude);
        // Any price is valid. The best is seldom below this one.
        let scale = 1e-4 * largest_magnitude(slopes) / self.exposure_magnitude;
        best_over_prices(scale, |price| {
            let mut priced = slopes.to_vec();
            add_scaled(&mut priced, price, &self.exposures);
            least_linear(caps, &priced) - price * largest
        })
    }
}
