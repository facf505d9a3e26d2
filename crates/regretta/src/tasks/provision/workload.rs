//! One service: what chooses its capacities, and its books.

use serde::{Deserialize, Serialize};

use super::Ticket;
use super::rivals::{Rivals, Rule};
use crate::Guarantee;
use crate::hindsight::capacity::Comparator;
use crate::limits::Standing;
use crate::provision::{Provisioner, Totals};

/// A round, or a cycle, with its unserved demand.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shortage {
    /// Counted among its service's scored rounds, from 1.
    pub first_round: u64,
    /// All its demand.
    pub demand: f64,
    /// What went unserved.
    pub unserved: f64,
}

/// One service of a [`Planner`](super::Planner).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workload {
    pub(super) provisioner: Provisioner,
    pub(super) rivals: Rivals,
    worst_round: Shortage,
    worst_period: Shortage,
    this_period: Shortage,
    /// Whether a capacity was served that the provisioner did not choose.
    is_watched: bool,
}

impl Workload {
    pub(super) fn new(provisioner: Provisioner) -> Self {
        Self {
            provisioner,
            rivals: Rivals::default(),
            worst_round: Shortage::default(),
            worst_period: Shortage::default(),
            this_period: Shortage::default(),
            is_watched: false,
        }
    }

    /// What chooses the capacities. Its record is of the capacities that were served.
    pub fn provisioner(&self) -> &Provisioner {
        &self.provisioner
    }

    /// The sums of its scored rounds.
    pub fn totals(&self) -> Totals {
        self.provisioner.service().totals()
    }

    /// How a common rule would have served the same rounds.
    pub fn rival(&self, rule: Rule) -> Totals {
        self.rivals.totals(rule)
    }

    /// The round with the most unserved demand.
    pub fn worst_round(&self) -> Shortage {
        self.worst_round
    }

    /// The cycle with the most unserved demand.
    pub fn worst_period(&self) -> Shortage {
        self.worst_period
    }

    /// How each limit stands.
    pub fn standings(&self) -> Vec<Standing> {
        if self.is_watched { self.provisioner.watched_standings() } else { self.provisioner.standings() }
    }

    /// S1: the sure bound on the shortfall, or why there is none.
    pub fn shortfall_guarantee(&self) -> Guarantee {
        let guarantee = self.provisioner.shortfall_guarantee();
        if self.is_watched { guarantee.withdraw("the capacities were chosen elsewhere") } else { guarantee }
    }

    /// What the best fixed policy for its scored rounds has to keep.
    pub fn comparator(&self) -> Comparator {
        Comparator::under(self.provisioner.terms(), &self.totals())
    }

    pub(super) fn observe(&mut self, ticket: &Ticket, demand: f64) {
        self.is_watched |= ticket.is_given;
        self.provisioner.settle(&ticket.order, ticket.capacity, demand);
        self.rivals.observe(self.provisioner.terms(), demand, ticket.is_scored());
        if ticket.is_scored() {
            self.note_shortage(ticket.capacity, demand);
        }
    }

    fn note_shortage(&mut self, capacity: f64, demand: f64) {
        let now =
            Shortage { first_round: self.totals().rounds, demand, unserved: (demand - capacity).max(0.0) };
        if (now.first_round - 1).is_multiple_of(self.provisioner.terms().period as u64) {
            self.this_period = now;
        } else {
            self.this_period.demand += now.demand;
            self.this_period.unserved += now.unserved;
        }
        for (worst, latest) in [(&mut self.worst_round, now), (&mut self.worst_period, self.this_period)] {
            if latest.unserved > worst.unserved || latest.first_round == worst.first_round {
                *worst = latest;
            }
        }
    }
}
