use serde::{Deserialize, Serialize};

use crate::limits::Budget;
use crate::numerics::rounding::rounding;
use crate::{Error, check};

/// The plain sums of some rounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Totals {
    /// The number of rounds.
    pub rounds: u64,
    /// All their capacity.
    pub capacity: f64,
    /// All their demand.
    pub demand: f64,
    /// The demand that was above the capacity.
    pub unserved: f64,
    short: u64,
    /// The rounds of which it is not known whether they were short.
    uncounted: u64,
}

impl Totals {
    /// Adds a round.
    pub(crate) fn add(&mut self, capacity: f64, demand: f64) {
        self.rounds += 1;
        self.capacity += capacity;
        self.demand += demand;
        self.unserved += (demand - capacity).max(0.0);
        self.short += u64::from(demand > capacity);
    }

    /// Both sets of rounds together.
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            rounds: self.rounds + other.rounds,
            capacity: self.capacity + other.capacity,
            demand: self.demand + other.demand,
            unserved: self.unserved + other.unserved,
            short: self.short + other.short,
            uncounted: self.uncounted + other.uncounted,
        }
    }

    /// An amount over the total demand; 0 before there is any demand.
    pub fn per_demand(&self, amount: f64) -> f64 {
        if self.demand > 0.0 { (amount / self.demand).min(f64::MAX) } else { 0.0 }
    }

    /// Total capacity over total demand.
    pub fn cost(&self) -> f64 {
        self.per_demand(self.capacity)
    }

    /// Unserved demand over total demand.
    pub fn shortfall(&self) -> f64 {
        self.per_demand(self.unserved)
    }

    /// The share of the rounds with any unserved demand.
    pub fn short_rounds(&self) -> f64 {
        self.short as f64 / self.rounds.saturating_sub(self.uncounted).max(1) as f64
    }
}

/// How a run of capacities has served the demand, whoever chose them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Service {
    totals: Totals,
    pub(super) shortfall: Budget,
}

pub(crate) fn check_amount(name: &'static str, amount: f64) -> Result<f64, Error> {
    if check::number(name, amount)? < 0.0 {
        return Err(Error::invalid(name, format!("must not be negative, got {amount}")));
    }
    Ok(amount)
}

impl Service {
    /// An empty record under this limit.
    pub fn new(max_shortfall: f64) -> Result<Self, Error> {
        Self::under(check::probability("max_shortfall", max_shortfall)?)
    }

    /// As [`new`](Self::new), and 1 is no limit.
    pub(super) fn under(max_shortfall: f64) -> Result<Self, Error> {
        Ok(Self { totals: Totals::default(), shortfall: Budget::new(max_shortfall)? })
    }

    /// Adds a round.
    pub fn record(&mut self, capacity: f64, demand: f64) -> Result<(), Error> {
        self.add(check_amount("capacity", capacity)?, check_amount("demand", demand)?);
        Ok(())
    }

    pub(super) fn add(&mut self, capacity: f64, demand: f64) {
        self.totals.add(capacity, demand);
        self.shortfall.spend(demand, (demand - capacity).max(0.0));
    }

    /// The plain sums.
    pub(crate) fn totals(&self) -> Totals {
        self.totals
    }

    /// The number of rounds.
    pub fn rounds(&self) -> u64 {
        self.totals.rounds
    }

    /// The total capacity.
    pub fn capacity(&self) -> f64 {
        self.totals.capacity
    }

    /// The total demand.
    pub fn demand(&self) -> f64 {
        self.totals.demand
    }

    /// Total capacity over total demand; 0 before there is any demand.
    pub fn cost(&self) -> f64 {
        self.totals.cost()
    }

    /// Unserved demand over total demand; 0 before there is any demand.
    pub fn shortfall(&self) -> f64 {
        self.shortfall.share()
    }

    /// How much more demand may go unserved; negative when the limit is missed.
    pub fn budget(&self) -> f64 {
        self.shortfall.left()
    }

    /// Whether the shortfall of all rounds is within the limit.
    pub fn limit_met(&self) -> bool {
        self.shortfall.is_met()
    }

    /// The limit on the shortfall.
    pub(crate) fn max_shortfall(&self) -> f64 {
        self.shortfall.rate()
    }

    /// No more than is left of the budget in exact arithmetic, however the pending rounds end.
    pub(super) fn spare(&self) -> f64 {
        let share = rounding(self.rounds() as f64 + 8.0).max(1e-13);
        self.budget() - share * self.max_shortfall() * self.demand() - self.shortfall.held() * (1.0 + 1e-13)
    }
}
