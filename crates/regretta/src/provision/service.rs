use serde::{Deserialize, Serialize};

use crate::limits::Budget;
use crate::numerics::rounding::rounding;
use crate::{Error, check};

/// How a run of capacities has served the demand, whoever chose them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Stored")]
pub struct Service {
    capacity: f64,
    pub(super) shortfall: Budget,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Current {
        capacity: f64,
        shortfall: Box<Budget>,
    },
    First {
        max_shortfall: f64,
        rounds: u64,
        capacity: f64,
        demand: f64,
        unserved: f64,
        squared_unserved: f64,
    },
}

impl From<Stored> for Service {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Current { capacity, shortfall } => Self { capacity, shortfall: *shortfall },
            Stored::First { max_shortfall, rounds, capacity, demand, unserved, squared_unserved } => Self {
                capacity,
                shortfall: Budget::from_totals(max_shortfall, rounds, demand, unserved, squared_unserved),
            },
        }
    }
}

impl Service {
    /// An empty record under this limit.
    pub fn new(max_shortfall: f64) -> Result<Self, Error> {
        Ok(Self {
            capacity: 0.0,
            shortfall: Budget::new(check::probability("max_shortfall", max_shortfall)?)?,
        })
    }

    /// An empty record under the same limit.
    pub(crate) fn reopened(&self) -> Self {
        Self { capacity: 0.0, shortfall: self.shortfall.reopened() }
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
        self.capacity += capacity;
        self.shortfall.spend(demand, (demand - capacity).max(0.0));
    }

    /// The number of rounds.
    pub fn rounds(&self) -> u64 {
        self.shortfall.rounds()
    }

    /// The total capacity.
    pub fn capacity(&self) -> f64 {
        self.capacity
    }

    /// The total demand.
    pub fn demand(&self) -> f64 {
        self.shortfall.base()
    }

    /// Total capacity over total demand; 0 before there is any demand.
    pub fn cost(&self) -> f64 {
        if self.demand() > 0.0 { self.capacity / self.demand() } else { 0.0 }
    }

    /// Unserved demand over total demand; 0 before there is any demand.
    pub fn shortfall(&self) -> f64 {
        self.shortfall.share()
    }

    /// How much more demand may go unserved; negative when the limit is missed.
    pub fn budget(&self) -> f64 {
        self.shortfall.left()
    }

    /// Whether the shortfall is within the limit.
    pub fn limit_met(&self) -> bool {
        self.shortfall.is_met()
    }

    /// The limit on the shortfall.
    pub fn max_shortfall(&self) -> f64 {
        self.shortfall.rate()
    }

    /// A bound on the rounding error of a budget that is not overdrawn, with room for that of the next round.
    pub(super) fn rounding(&self) -> f64 {
        rounding(self.rounds() as f64 + 8.0).max(1e-13) * self.max_shortfall() * self.demand()
    }
}
