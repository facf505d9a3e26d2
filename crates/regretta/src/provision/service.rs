use serde::{Deserialize, Serialize};

use crate::numerics::rounding::rounding;
use crate::{Error, check};

/// How a run of capacities has served the demand, whoever chose them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Service {
    pub(super) max_shortfall: f64,
    rounds: u64,
    capacity: f64,
    demand: f64,
    unserved: f64,
    pub(super) squared_unserved: f64,
}

impl Service {
    /// An empty record under this limit.
    pub fn new(max_shortfall: f64) -> Result<Self, Error> {
        Ok(Self { max_shortfall: check::probability("max_shortfall", max_shortfall)?, ..Self::default() })
    }

    /// An empty record under the same limit.
    pub(crate) fn reopened(&self) -> Self {
        Self { max_shortfall: self.max_shortfall, ..Self::default() }
    }

    /// Adds a round.
    pub fn record(&mut self, capacity: f64, demand: f64) -> Result<(), Error> {
        if check::number("capacity", capacity)? < 0.0 || check::number("demand", demand)? < 0.0 {
            return Err(Error::invalid(
                "capacity and demand",
                format!("must not be negative, got {capacity} and {demand}"),
            ));
        }
        self.add(capacity, demand);
        Ok(())
    }

    pub(super) fn add(&mut self, capacity: f64, demand: f64) {
        let unserved = (demand - capacity).max(0.0);
        self.rounds += 1;
        self.capacity += capacity;
        self.demand += demand;
        self.unserved += unserved;
        self.squared_unserved += unserved * unserved;
    }

    /// The number of rounds.
    pub fn rounds(&self) -> u64 {
        self.rounds
    }

    /// The total capacity.
    pub fn capacity(&self) -> f64 {
        self.capacity
    }

    /// The total demand.
    pub fn demand(&self) -> f64 {
        self.demand
    }

    /// Total capacity over total demand; 0 before there is any demand.
    pub fn cost(&self) -> f64 {
        if self.demand > 0.0 { self.capacity / self.demand } else { 0.0 }
    }

    /// Unserved demand over total demand; 0 before there is any demand.
    pub fn shortfall(&self) -> f64 {
        if self.demand > 0.0 { self.unserved / self.demand } else { 0.0 }
    }

    /// How much more demand may go unserved; negative when the limit is missed.
    pub fn budget(&self) -> f64 {
        self.max_shortfall * self.demand - self.unserved
    }

    /// Whether the shortfall is within the limit.
    pub fn limit_met(&self) -> bool {
        self.shortfall() <= self.max_shortfall
    }

    /// The limit on the shortfall.
    pub fn max_shortfall(&self) -> f64 {
        self.max_shortfall
    }

    /// A bound on the rounding error of a budget that is not overdrawn, with room for that of the next round.
    pub(super) fn rounding(&self) -> f64 {
        rounding(self.rounds as f64 + 8.0).max(1e-13) * self.max_shortfall * self.demand
    }
}
