//! Choosing capacity before demand is seen, with a long-run limit on the demand left unserved.

mod forecast;
mod paced;
mod service;
mod textbook;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

pub use service::Service;

use crate::Status::{Assumed, Checked, Enforced};
use crate::numerics::vector::check_length;
use crate::{Error, Guarantee, Learner, check};
use paced::Paced;
use textbook::Textbook;

const MAX_PERIOD: usize = 1 << 20;

/// The service level and what is known of the demand.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Terms {
    /// Unserved demand may be at most this share of all demand.
    pub max_shortfall: f64,
    /// The rounds in one cycle of the demand. The first cycle is warm-up, and is not scored.
    pub period: usize,
    /// A bound on every demand. With it the limit holds surely, in every round.
    pub max_demand: Option<f64>,
}

impl Terms {
    /// Terms with no bound on the demand.
    pub fn new(max_shortfall: f64, period: usize) -> Self {
        Self { max_shortfall, period, max_demand: None }
    }
}

/// How a [`Provisioner`] chooses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Policy {
    /// A forecast plus the least headroom that would have kept past shortfalls within this round's share of
    /// the budget. It needs no tuning and no horizon, and units do not matter.
    #[default]
    Paced,
    /// The paper's primal-dual descent with its steps as printed. It seldom meets a tight limit.
    Paper {
        /// The number of rounds that the steps are set for.
        horizon: u64,
    },
    /// Primal-dual descent with both steps `1 / sqrt(horizon)`. It seldom meets a tight limit.
    PrimalDual {
        /// The number of rounds that the steps are set for.
        horizon: u64,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Chooser {
    Paced(Box<Paced>),
    Textbook(Box<Textbook>),
}

/// The latest demands, newest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct History {
    period: usize,
    demands: VecDeque<f64>,
}

impl History {
    fn new(period: usize) -> Self {
        Self { period, demands: VecDeque::new() }
    }

    fn validate(&self, period: usize) -> Result<(), Error> {
        check_length("the cycle", self.period, period)
    }

    /// The demand `lag` rounds ago, or the oldest there is.
    fn ago(&self, lag: usize) -> f64 {
        self.demands.get(lag - 1).or(self.demands.back()).copied().unwrap_or(0.0)
    }

    fn features(&self) -> [f64; 5] {
        [1.0, self.ago(1), self.ago(2), self.ago(3), self.ago(self.period)]
    }

    fn push(&mut self, demand: f64) {
        self.demands.push_front(demand);
        self.demands.truncate(self.period.max(2) + 1);
    }
}

/// Chooses the capacity for each round. Its decision is that one number.
///
/// - **Setting:** capacity costs in proportion to its size, and demand above it goes unserved.
/// - **Update:** see [`Policy`]. With a `max_demand` `M`, a limit `eps` and a budget `B` left, the capacity is
///   never below `(1 - eps) M - B`.
/// - **Guarantee:** with `max_demand`, the limit holds in every round until a demand exceeds it. Without,
///   none: check the [`Service`]. `regretta provision` certifies each run's cost.
/// - **Cost:** constant time a round, and memory for one period.
///
/// ```
/// use regretta::{Learner, provision::*};
/// let mut provisioner = Provisioner::new(Terms::new(0.01, 24), Policy::Paced)?;
/// for hour in 0..2000 {
///     provisioner.observe(100.0 + f64::from(hour % 24) + f64::from(hour * 7919 % 13))?;
/// }
/// let service = provisioner.service();
/// assert!(service.shortfall() <= 0.01 && service.cost() < 1.1);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provisioner {
    terms: Terms,
    rounds: u64,
    history: History,
    chooser: Chooser,
    service: Service,
    capacity: [f64; 1],
    breach: Option<u64>,
}

impl Provisioner {
    /// A provisioner that has seen no demand.
    pub fn new(terms: Terms, policy: Policy) -> Result<Self, Error> {
        let Terms { max_shortfall, period, max_demand } = terms;
        if !(1..=MAX_PERIOD).contains(&period) {
            return Err(Error::invalid(
                "period",
                format!("must be between 1 and {MAX_PERIOD}, got {period}"),
            ));
        }
        max_demand.map(|bound| check::positive("max_demand", bound)).transpose()?;
        let chooser = match policy {
            Policy::Paced => Chooser::Paced(Box::new(Paced::new(period))),
            Policy::Paper { horizon } => Chooser::Textbook(Box::new(Textbook::new(horizon, true)?)),
            Policy::PrimalDual { horizon } => Chooser::Textbook(Box::new(Textbook::new(horizon, false)?)),
        };
        let (history, service) = (History::new(period), Service::new(max_shortfall)?);
        let capacity = [max_demand.unwrap_or(0.0)];
        Ok(Self { terms, rounds: 0, history, chooser, service, capacity, breach: None })
    }

    /// Refuses a stored provisioner whose lengths or terms do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        Self::new(self.terms, Policy::Paced)?;
        if self.service.max_shortfall() != self.terms.max_shortfall {
            return Err(Error::invalid("the record of service", "is for another limit"));
        }
        self.history.validate(self.terms.period)?;
        match &self.chooser {
            Chooser::Paced(paced) => paced.validate(self.terms.period),
            Chooser::Textbook(textbook) => textbook.validate(),
        }
    }

    /// The terms that it keeps.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// The record of the scored rounds.
    pub fn service(&self) -> &Service {
        &self.service
    }

    /// Whether the coming round is scored, and not warm-up.
    pub fn is_scoring(&self) -> bool {
        self.rounds >= self.terms.period as u64
    }

    /// The first round, from 1 and with the warm-up, whose demand was above `max_demand`.
    pub fn breach(&self) -> Option<u64> {
        self.breach
    }

    /// What a fixed policy weighs in the coming round: 1, the last three demands, and the demand a period ago.
    pub fn features(&self) -> [f64; 5] {
        self.history.features()
    }

    /// S1: the bound on the shortfall after every round, or why there is none.
    pub fn shortfall_guarantee(&self) -> Guarantee {
        let guarantee =
            Guarantee::new("S1", self.terms.max_shortfall, 0.0, "all demand so far, after every round");
        match (self.terms.max_demand, self.breach) {
            (None, _) => guarantee.withdraw("it needs max_demand"),
            (_, Some(round)) => {
                guarantee.withdraw(format!("the demand of round {round} is above max_demand"))
            }
            (Some(bound), None) => guarantee
                .assuming(Checked, format!("no demand so far is above {bound}"))
                .assuming(Assumed, "nor will a later one be")
                .assuming(
                    Enforced,
                    "the capacity never falls below (1 - limit) x that bound - the budget left",
                ),
        }
    }

    /// Raises a capacity to where no allowed demand can overdraw the budget.
    fn secured(&self, capacity: f64) -> f64 {
        let Some(bound) = self.terms.max_demand else { return capacity };
        let budget = self.service.budget() - self.service.rounding() - 1e-12 * bound;
        let secured = capacity.max(((1.0 - self.terms.max_shortfall) * bound - budget).min(bound));
        if self.breach.is_none() { secured.min(bound) } else { secured }
    }
}

impl Learner for Provisioner {
    /// The round's demand.
    type Feedback<'a> = f64;

    fn decide(&self) -> &[f64] {
        &self.capacity
    }

    fn observe(&mut self, demand: f64) -> Result<(), Error> {
        if check::number("demand", demand)? < 0.0 {
            return Err(Error::invalid("demand", format!("must not be negative, got {demand}")));
        }
        let scored = self.is_scoring();
        if scored {
            self.service.add(self.capacity[0], demand);
        }
        self.rounds += 1;
        if self.terms.max_demand.is_some_and(|bound| demand > bound) {
            self.breach.get_or_insert(self.rounds);
        }
        let before = self.history.features();
        self.history.push(demand);
        let capacity = match &mut self.chooser {
            Chooser::Paced(paced) => {
                paced.observe(demand, self.rounds == self.terms.period as u64, &self.service)
            }
            Chooser::Textbook(textbook) => {
                textbook.observe(scored.then_some(before), &self.history, self.terms.max_shortfall)
            }
        };
        self.capacity = [self.secured(capacity.clamp(0.0, check::MAX_MAGNITUDE))];
        Ok(())
    }
}
