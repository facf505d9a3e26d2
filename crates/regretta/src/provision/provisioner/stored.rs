//! Provisioners as this release and the first one store them.

use std::collections::VecDeque;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Chooser, MAX_ROUNDS, Plan, Provisioner};
use crate::provision::budgets::Kept;
use crate::provision::history::History;
use crate::provision::sizing::{Effects, Sizing};
use crate::provision::textbook::Textbook;
use crate::provision::{Policy, Service, Terms, check_amount};
use crate::{Error, Learner};

#[derive(Deserialize)]
#[serde(untagged, expecting = "a stored provisioner")]
pub(super) enum Stored {
    Current(Box<Current>),
    First(Box<First>),
}

#[derive(Deserialize)]
pub(super) struct Current {
    terms: Terms,
    rounds: u64,
    position: i64,
    issued: u64,
    first_scored: Option<u64>,
    history: History,
    chooser: Chooser,
    plans: VecDeque<Plan>,
    sizing: Sizing,
    effects: Effects,
    service: Service,
    limits: Vec<Kept>,
    breach: Option<u64>,
}

#[derive(Deserialize)]
pub(super) struct First {
    terms: Terms,
    rounds: u64,
    history: FirstHistory,
    chooser: FirstChooser,
    service: Service,
    capacity: [f64; 1],
    breach: Option<u64>,
}

#[derive(Deserialize)]
struct FirstHistory {
    /// The last cycle, newest first.
    demands: Vec<f64>,
}

#[derive(Deserialize)]
enum FirstChooser {
    Paced(IgnoredAny),
    Textbook(Box<Textbook>),
}

impl First {
    /// Keeps the books and the coming capacity. The paced policy learns the last cycle again.
    fn upgrade(self) -> Result<Provisioner, Error> {
        let mut provisioner = Provisioner::new(self.terms, Policy::Paced)?;
        provisioner.skip(self.rounds.saturating_sub(self.history.demands.len() as u64));
        provisioner.first_scored = Some(self.rounds.max(self.terms.warm_up()));
        self.history.demands.iter().rev().try_for_each(|&demand| provisioner.observe(demand))?;
        if let FirstChooser::Textbook(textbook) = self.chooser {
            provisioner.chooser = Chooser::Textbook(textbook);
        }
        provisioner.plans[0].order.capacity = self.capacity[0];
        provisioner.breach = self.breach;
        provisioner.adopt(self.service);
        Ok(provisioner)
    }
}

impl TryFrom<Stored> for Provisioner {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self, Error> {
        let provisioner = match stored {
            Stored::First(first) => first.upgrade()?,
            Stored::Current(stored) => Self {
                terms: stored.terms,
                rounds: stored.rounds,
                position: stored.position,
                issued: stored.issued,
                first_scored: stored.first_scored,
                history: stored.history,
                chooser: stored.chooser,
                plans: stored.plans,
                sizing: stored.sizing,
                effects: stored.effects,
                service: stored.service,
                limits: stored.limits,
                breach: stored.breach,
            },
        };
        provisioner.validate().and(Ok(provisioner))
    }
}

impl Provisioner {
    /// Takes over a record of service that the first release kept.
    pub(crate) fn adopt(&mut self, service: Service) {
        self.limits[0].budget = service.shortfall.clone();
        self.service = service;
        let order = self.plans[0].order;
        if order.is_scored {
            self.hold(&order);
        }
    }

    /// Refuses a stored provisioner whose lengths or terms do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.terms.validate()?;
        let shape = |kept: &Kept| (kept.limit, kept.budget.rate(), kept.budget.window());
        if self.service.max_shortfall() != self.terms.max_shortfall
            || !self.limits.iter().map(shape).eq(Kept::all(&self.terms)?.iter().map(shape))
        {
            return Err(Error::invalid("the record of service", "is for other limits"));
        }
        self.service.shortfall.validate()?;
        self.limits.iter().try_for_each(|kept| kept.budget.validate())?;
        let are_planned = self.rounds < 2 * MAX_ROUNDS
            && self.plans.len() > self.terms.lead
            && self.plans.iter().zip(self.rounds..).all(|(plan, round)| plan.order.round == round)
            && (self.rounds..=self.rounds + self.plans.len() as u64).contains(&self.issued);
        if !are_planned {
            return Err(Error::invalid("the plans", "are not for the coming rounds"));
        }
        let planned =
            self.plans.iter().flat_map(|plan| [plan.order.capacity].into_iter().chain(plan.order.features));
        for amount in planned.chain(self.history.demands()) {
            check_amount("a stored demand or capacity", amount)?;
        }
        match &self.chooser {
            Chooser::Paced(paced) => paced.validate(&self.terms),
            Chooser::Textbook(textbook) => textbook.validate(),
        }
    }
}
