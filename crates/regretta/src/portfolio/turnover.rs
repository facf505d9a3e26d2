//! Keeps a limit on turnover by trading only part of the way to the target.

use serde::{Deserialize, Serialize};

use super::account::distance;
use super::universe::Listings;
use crate::Error;
use crate::limits::{Budget, Kind};

/// Where another limit can force a sale, this share of the budget is kept for it, up to all that is held.
const RESERVE: f64 = 0.1;
/// This share is always kept, so that the limit still holds when the trades are added up with other rounding.
const MARGIN: f64 = 1e-6;
/// Holdings that are this many times what the limits on risk allow are cut before any other trade. With a tighter
/// band, the daily changes of the forecast would use up the budget.
const BAND: f64 = 1.25;

/// Each period adds the limit to the budget, and spends what it trades.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Turnover {
    budget: Budget,
    /// Whether another limit comes first, and can force a sale.
    yields: bool,
    /// Whether a period has overdrawn the budget.
    was_overdrawn: bool,
    /// Whether the coming trade falls short of its target.
    is_cut: bool,
}

impl Turnover {
    pub(super) fn new(limit: f64, yields: bool) -> Result<Self, Error> {
        Ok(Self { budget: Budget::new(limit)?, yields, was_overdrawn: false, is_cut: false })
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        self.budget.validate()
    }

    pub(super) fn kind(&self) -> Kind {
        if self.yields || self.was_overdrawn { Kind::Paced } else { Kind::Sure }
    }

    pub(super) fn forced_rounds(&self) -> u64 {
        self.budget.forced_rounds()
    }

    pub(super) fn observe(&mut self, traded: f64) {
        if self.is_cut {
            self.budget.force();
        }
        self.was_overdrawn |= !self.budget.affords(1.0, traded);
        self.budget.spend(1.0, traded);
    }

    /// The weights that the budget affords on the way to the `target`. `forced` are the `holdings` after the sales
    /// that cannot wait.
    pub(super) fn approach(
        &mut self,
        holdings: &[f64],
        forced: Vec<f64>,
        target: Vec<f64>,
        listings: &Listings,
        limits_risk: bool,
    ) -> Vec<f64> {
        let mut weights = forced;
        let earned = self.budget.rate() * (self.budget.base() + 1.0);
        let held: f64 = holdings.iter().sum();
        // A halted asset may turn out to be delisted.
        let at_stake = if self.yields || limits_risk { held } else { held - listings.open_total(holdings) };
        let reserve = at_stake.min(RESERVE * earned);
        let room = |weights: &[f64], reserve: f64| {
            (self.budget.allowance(reserve + MARGIN * earned, 1.0) - distance(holdings, weights)).max(0.0)
        };

        let invested = listings.open_total(&weights);
        let surplus = invested - BAND * listings.open_total(&target);
        if limits_risk && surplus > 0.0 {
            let sold = surplus.min(room(&weights, reserve / 2.0));
            listings.scale_open(&mut weights, 1.0 - sold / invested);
        }
        let (room, way) = (room(&weights, reserve), distance(&weights, &target));
        self.is_cut = way > room;
        if !self.is_cut {
            return target;
        }
        weights.iter_mut().zip(target).for_each(|(weight, aim)| *weight += (aim - *weight) * (room / way));
        weights
    }
}
