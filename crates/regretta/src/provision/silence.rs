//! Scaling to zero: after how long a silence no capacity is needed.

use serde::{Deserialize, Serialize};

use super::budgets::Limit;

/// Silences are told apart by the doublings of their length.
const LENGTHS: usize = 24;
/// Without a cycle that speaks for it, a shorter silence is too often chance.
const SHORTEST: u64 = 4;

/// Weighted sums over rounds: of those with any demand, and of the demand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Wakes(f64, f64);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Silence {
    /// The latest rounds that had no demand.
    length: u64,
    /// The rounds that were planned during a silence, by its length.
    wakes: [Wakes; LENGTHS],
    rounds: f64,
    demand: f64,
}

impl Silence {
    /// The class of the present silence, unless the cycle says that demand is `usual` in the planned round.
    pub(super) fn class(&self, usual: Option<f64>) -> Option<usize> {
        let is_silent = usual.map_or(self.length >= SHORTEST, |usual| usual == 0.0 && self.length > 0);
        is_silent.then(|| (self.length.ilog2() as usize).min(LENGTHS - 1))
    }

    pub(super) fn add(&mut self, weight: f64, planned_in: Option<usize>, demand: f64) {
        self.length = if demand == 0.0 { self.length + 1 } else { 0 };
        self.rounds += weight;
        self.demand += weight * demand;
        if let Some(wakes) = planned_in.filter(|_| demand > 0.0).and_then(|class| self.wakes.get_mut(class)) {
            *wakes = Wakes(wakes.0 + weight, wakes.1 + weight * demand);
        }
    }

    pub(super) fn scale_weights(&mut self, factor: f64) {
        self.wakes = self.wakes.map(|Wakes(rounds, demand)| Wakes(factor * rounds, factor * demand));
        self.rounds *= factor;
        self.demand *= factor;
    }

    /// Whether no capacity in all silences this long would have used at most half of the allowance.
    pub(super) fn may_sleep(&self, class: usize, limit: Limit, allowance: f64) -> bool {
        let wakes = self.wakes[class..].iter();
        let (used, base) = match limit {
            Limit::Shortfall => (wakes.map(|wakes| wakes.1).sum::<f64>(), self.demand),
            Limit::ShortRounds => (wakes.map(|wakes| wakes.0).sum(), self.rounds),
        };
        used <= 0.5 * allowance * base
    }
}
