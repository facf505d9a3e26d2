//! Capacity under a limit on unserved demand, with a certain bound on its excess cost.

use crate::provision::{Policy, Provisioner, Service, Terms};
use crate::{Error, Guarantee, Learner, check};
use serde::{Deserialize, Serialize};

use super::{Scorecard as _, Stretch, Task};
use crate::hindsight::capacity::{Round, Summary};

/// A capacity that awaits its demand.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ticket {
    /// The capacity.
    pub capacity: f64,
    /// Whether the round counts, and is not warm-up.
    pub is_scored: bool,
    /// What a fixed policy would have weighed.
    features: [f64; 5],
}

impl Ticket {
    /// The round as the best fixed policy is solved from it.
    pub fn round(&self, demand: f64) -> Round {
        Round(self.features, demand)
    }
}

/// A round, or a cycle, with its unserved demand.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shortage {
    /// Counted among the scored rounds, from 1.
    pub first_round: u64,
    /// All its demand.
    pub demand: f64,
    /// What went unserved.
    pub unserved: f64,
}

/// How a stretch of rounds was served.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Total capacity over total demand.
    pub cost: f64,
    /// Unserved demand over total demand.
    pub shortfall: f64,
    /// A certain bound on the total capacity above that of the best fixed policy that keeps the limit.
    pub certificate: Guarantee,
}

/// The sums behind a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    service: Service,
    summary: Option<Summary>,
}

impl super::Scorecard<Planner> for Scorecard {
    fn record(&mut self, ticket: &Ticket, &demand: &f64) {
        if self.service.record(ticket.capacity, demand).is_ok() {
            self.summary.iter_mut().for_each(|summary| summary.record(ticket.round(demand), ticket.capacity));
        }
    }

    fn report(&self) -> Report {
        let certified = |summary: &Summary| summary.guarantee(&self.service);
        Report {
            cost: self.service.cost(),
            shortfall: self.service.shortfall(),
            certificate: self.summary.as_ref().map_or_else(super::uncertified, certified),
        }
    }

    fn validate(&self, _: &Planner) -> Result<(), Error> {
        check::probability("max_shortfall", self.service.max_shortfall())?;
        self.summary.iter().try_for_each(Summary::validate)
    }
}

/// Chooses capacities, or scores given ones, and certifies their cost.
///
/// ```
/// use regretta::provision::{Policy, Terms};
/// use regretta::tasks::{Task, provision::Planner};
/// let mut planner = Planner::new(Terms::new(0.01, 24), Policy::Paced)?;
/// for hour in 0..2000 {
///     let ticket = planner.decide(None)?;
///     planner.observe(&ticket, &(100.0 + f64::from(hour % 24) + f64::from(hour * 7919 % 13)))?;
/// }
/// assert!(planner.service().limit_met() && planner.report().cost < 1.1);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Planner {
    provisioner: Provisioner,
    scorecard: Scorecard,
    worst_round: Shortage,
    worst_period: Shortage,
    this_period: Shortage,
    /// Whether a capacity was served that is not the one the provisioner's own budget counts.
    #[serde(default)]
    is_out_of_step: bool,
}

impl Planner {
    /// A planner that has seen no demand.
    pub fn new(terms: Terms, policy: Policy) -> Result<Self, Error> {
        Ok(Self {
            provisioner: Provisioner::new(terms, policy)?,
            scorecard: Scorecard {
                service: Service::new(terms.max_shortfall)?,
                summary: Some(Summary::default()),
            },
            worst_round: Shortage::default(),
            worst_period: Shortage::default(),
            this_period: Shortage::default(),
            is_out_of_step: false,
        })
    }

    /// What chooses the capacities.
    pub fn provisioner(&self) -> &Provisioner {
        &self.provisioner
    }

    /// The record of the capacities that were served.
    pub fn service(&self) -> &Service {
        &self.scorecard.service
    }

    /// The round with the most unserved demand.
    pub fn worst_round(&self) -> Shortage {
        self.worst_round
    }

    /// The cycle with the most unserved demand.
    pub fn worst_period(&self) -> Shortage {
        self.worst_period
    }

    /// S1: the sure bound on the shortfall, or why there is none.
    pub fn shortfall_guarantee(&self) -> Guarantee {
        let guarantee = self.provisioner.shortfall_guarantee();
        if self.is_out_of_step {
            guarantee.withdraw("a capacity was chosen before the demands of all earlier rounds were known")
        } else {
            guarantee
        }
    }

    /// Refuses a stored planner whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.provisioner.validate().and(self.scorecard.validate(self))
    }

    fn note_shortage(&mut self, capacity: f64, demand: f64) {
        let now = Shortage { first_round: self.rounds(), demand, unserved: (demand - capacity).max(0.0) };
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

impl Task for Planner {
    /// A capacity to score in place of its own.
    type Context = Option<f64>;
    type Ticket = Ticket;
    /// The demand.
    type Outcome = f64;
    /// The demand.
    type Score = f64;
    type Scorecard = Scorecard;
    type Report = Report;

    fn decide(&mut self, given: Option<f64>) -> Result<Ticket, Error> {
        let ticket = Ticket {
            capacity: given.unwrap_or(self.provisioner.decide()[0]),
            is_scored: self.provisioner.is_scoring(),
            features: self.provisioner.features(),
        };
        self.validate_ticket(&ticket).and(Ok(ticket))
    }

    fn observe(&mut self, ticket: &Ticket, &demand: &f64) -> Result<f64, Error> {
        let is_in_step = ticket.capacity == self.provisioner.decide()[0]
            && ticket.is_scored == self.provisioner.is_scoring();
        self.provisioner.observe(demand)?;
        self.is_out_of_step |= !is_in_step;
        if ticket.is_scored {
            self.scorecard.record(ticket, &demand);
            self.note_shortage(ticket.capacity, demand);
        }
        Ok(demand)
    }

    fn is_scored(ticket: &Ticket) -> bool {
        ticket.is_scored
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        if check::number("capacity", ticket.capacity)? < 0.0 {
            return Err(Error::invalid("capacity", format!("must not be negative, got {}", ticket.capacity)));
        }
        Ok(())
    }

    fn rounds(&self) -> u64 {
        self.service().rounds()
    }

    fn report(&self) -> Report {
        self.scorecard.report()
    }

    fn scorecard(&self, stretch: Stretch) -> Scorecard {
        Scorecard { service: self.service().reopened(), summary: stretch.certified.then(Summary::default) }
    }
}
