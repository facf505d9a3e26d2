//! Keeps a limit on drawdown by risking no more in a crash than is left above the floor (Grossman and Zhou, 1993).

use libm::{expm1, log1p};
use serde::{Deserialize, Serialize};

use super::universe::Listings;
use crate::Error;
use crate::limits::Budget;

/// In the crash that is planned for, every asset falls by at least this: what the S&P 500 lost on its worst day.
const MARKET_FALL: f64 = 0.2;
/// In a wilder market every asset falls by this many of the mix's standard deviations.
const DEVIATIONS: f64 = 8.0;
/// The largest holding falls by this, as on news of a fraud.
const SINGLE_FALL: f64 = 0.8;
/// Wealth may come ever closer to the floor, so that lies a little above the limit.
const USED: f64 = 0.999;

/// The budget is the fall in log-wealth that the limit allows. Losses spend it, and gains refill it up to the peak.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Drawdown(Budget);

impl Drawdown {
    pub(super) fn new(limit: f64) -> Result<Self, Error> {
        let mut budget = Budget::new(-log1p(-USED * limit))?;
        budget.spend(1.0, 0.0);
        Ok(Self(budget))
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        self.0.validate()
    }

    pub(super) fn observe(&mut self, net_return: f64) {
        self.0.spend(0.0, (-log1p(net_return)).max(-self.0.used()));
    }

    /// Scales the open assets' weights down until a crash, with the costs of trading to these weights from a
    /// portfolio with the share `held` in assets and of selling them again, would leave wealth above the floor.
    pub(super) fn cut(&self, weights: &mut [f64], listings: &Listings, deviation: f64, cost: f64, held: f64) {
        let fall = (DEVIATIONS * deviation).clamp(MARKET_FALL, 1.0);
        let crash = |weights: &[f64]| {
            let largest = weights.iter().copied().fold(0.0, f64::max);
            (fall + 2.0 * cost) * weights.iter().sum::<f64>() + (SINGLE_FALL - fall).max(0.0) * largest
        };
        let cushion = -expm1(-self.0.left()) - cost * held;
        let loss = crash(weights);
        if loss > cushion.max(0.0) {
            let mut halted = weights.to_vec();
            listings.scale_open(&mut halted, 0.0);
            // The loss is convex in the factor, so it lies below this chord.
            let stuck = crash(&halted);
            listings
                .scale_open(weights, if cushion > stuck { (cushion - stuck) / (loss - stuck) } else { 0.0 });
        }
    }
}
