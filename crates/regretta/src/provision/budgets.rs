//! The limits on the service, each with its budget.

use serde::{Deserialize, Serialize};

use super::Terms;
use crate::Error;
use crate::limits::{Budget, Kind, Standing};

/// What is limited.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Limit {
    Shortfall,
    ShortRounds,
}

/// A limit that is in force.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Kept {
    pub(super) limit: Limit,
    pub(super) budget: Budget,
    /// The capacity that it asked for beyond the forecast and beyond the other limit.
    pub(super) cost: f64,
    pub(super) is_written_off: bool,
}

impl Kept {
    /// The limits of these terms, with empty budgets.
    pub(super) fn all(terms: &Terms) -> Result<Vec<Self>, Error> {
        let open = |limit, rate| {
            let rolling = |window| Budget::rolling(rate, window);
            let budget = terms.limit_window.map_or_else(|| Budget::new(rate), rolling)?;
            Ok(Self { limit, budget, cost: 0.0, is_written_off: false })
        };
        let rates =
            [(Limit::Shortfall, terms.shortfall_limit()), (Limit::ShortRounds, terms.max_short_rounds)];
        rates.into_iter().filter_map(|(limit, rate)| Some(open(limit, rate?))).collect()
    }

    pub(super) fn spend(&mut self, capacity: f64, demand: f64) {
        match self.limit {
            Limit::Shortfall => self.budget.spend(demand, (demand - capacity).max(0.0)),
            Limit::ShortRounds => self.budget.spend(1.0, f64::from(demand > capacity)),
        }
    }

    pub(super) fn write_off(&mut self) {
        if !self.budget.is_met() {
            self.budget = self.budget.reopened();
            self.is_written_off = true;
        }
    }

    /// The share that may go short now, as a multiple of the limit: 1, plus what is saved or owed beyond a
    /// reserve, spread over the coming rounds.
    pub(super) fn pace(&self, period: usize, mean_demand: f64, surprise: f64) -> f64 {
        // The reserve, in standard deviations of the use. Unserved demand has the heavier tail.
        let (deviations, unit, surprise) = match self.limit {
            Limit::Shortfall => (4.0, mean_demand, surprise),
            Limit::ShortRounds => (2.0, 1.0, 0.0),
        };
        let earned = self.budget.rate() * self.budget.base();
        let reserve = (deviations * self.budget.deviation()).min(0.5 * earned);
        // To serve ordinary rounds better is the cheapest way to save for three more of the largest surprises.
        let reserve = reserve.max((3.0 * surprise).min(0.8 * earned));
        // The end is not known, so a debt is to be paid soon: before the record has grown by a third.
        let rounds = 0.3 * (self.budget.rounds() as f64).max(period as f64);
        self.budget.allowance(reserve, rounds * unit.max(1e-80)) / self.budget.rate()
    }

    pub(super) fn standing(&self, kind: Kind) -> Standing {
        let name = match self.limit {
            Limit::Shortfall => "shortfall",
            Limit::ShortRounds => "short rounds",
        };
        let since = if self.is_written_off { " since the write-off" } else { "" };
        let standing = self.budget.standing(&format!("{name}{since}"), kind);
        if kind == Kind::Watched { standing } else { standing.costing(self.cost, "units of headroom") }
    }
}
