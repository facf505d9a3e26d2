//! Capacity for one service or many, under limits on unserved demand, with a certain bound on its excess cost.

mod rivals;
mod scorecard;
mod workload;

use serde::{Deserialize, Serialize};

pub use rivals::Rule;
pub use scorecard::{Report, Scorecard};
pub use workload::{Shortage, Workload};

use super::{Scorecard as _, Stretch, Task};
use crate::Error;
use crate::hindsight::capacity::Round;
use crate::provision::{Order, Policy, Provisioner, Terms, Totals, check_amount};

/// The most services. Each takes up to about 200 kB, beside its cycles.
const MAX_SERVICES: usize = 20_000;
/// The most capacities that are fixed ahead, of all services together. Each takes 500 bytes.
const MAX_PLANS: usize = 1_000_000;

/// A request for the capacity of a service's next round. The default is for the first service.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Request {
    /// The service, from 0.
    pub service: usize,
    /// A capacity to score in place of the planner's own.
    pub given: Option<f64>,
}

impl Request {
    /// A request for this service.
    pub fn of(service: usize) -> Self {
        Self { service, given: None }
    }
}

/// A capacity that awaits its demand.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ticket {
    /// The service.
    pub service: usize,
    /// The capacity.
    pub capacity: f64,
    is_given: bool,
    order: Order,
}

impl Ticket {
    /// Whether the round counts, and is not warm-up.
    pub fn is_scored(&self) -> bool {
        self.order.is_scored
    }

    /// How many of its service's rounds began before it, with the warm-up and those whose demand is missing.
    pub fn position(&self) -> u64 {
        self.order.round
    }

    /// The round as the best fixed policy is solved from it.
    pub fn round(&self, demand: f64) -> Round {
        Round(self.order.features, demand)
    }
}

/// What a round brought.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Score {
    /// Its demand.
    pub demand: f64,
    /// The capacity that served it.
    pub capacity: f64,
}

/// Chooses capacities, or scores given ones, and certifies their cost. Each service keeps the limits on its own.
///
/// Each decision is for a service's next round. Up to the lead time, decisions may run ahead of the demands at no loss.
///
/// ```
/// use regretta::provision::{Policy, Terms};
/// use regretta::tasks::{Task, provision::*};
/// let mut planner = Planner::new(Terms::new(0.01, 24), Policy::Paced)?;
/// for hour in 0..2000 {
///     let ticket = planner.decide(Request::default())?;
///     planner.observe(&ticket, &(100.0 + f64::from(hour % 24) + f64::from(hour * 7919 % 13)))?;
/// }
/// assert!(planner.services()[0].standings()[0].met && planner.report().cost < 1.1);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Planner {
    terms: Terms,
    policy: Policy,
    services: Vec<Workload>,
    /// Of all services.
    rounds: u64,
    scorecard: Scorecard,
}

impl Planner {
    /// A planner with one service, which has seen no demand.
    pub fn new(terms: Terms, policy: Policy) -> Result<Self, Error> {
        let mut planner =
            Self { terms, policy, services: Vec::new(), rounds: 0, scorecard: Scorecard::new(terms) };
        planner.add_service().and(Ok(planner))
    }

    /// Adds a service under the same terms, and returns its number.
    pub fn add_service(&mut self) -> Result<usize, Error> {
        if self.services.len() >= MAX_SERVICES {
            return Err(Error::invalid("the services", format!("are more than the limit of {MAX_SERVICES}")));
        } else if self.services.len().saturating_mul(self.terms.lead) >= MAX_PLANS {
            let (services, lead) = (self.services.len(), self.terms.lead);
            let problem = format!(
                "are more than the {services} whose plans fit in memory under a lead of {lead}; shorten it, or split the services"
            );
            return Err(Error::invalid("the services", problem));
        }
        self.services.push(Workload::new(Provisioner::new(self.terms, self.policy)?));
        Ok(self.services.len() - 1)
    }

    /// The terms of every service, but for cycles that were [set](Self::set_periods) later.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// The services, by their numbers.
    pub fn services(&self) -> &[Workload] {
        &self.services
    }

    /// The sums of all their scored rounds.
    pub fn totals(&self) -> Totals {
        self.services.iter().map(Workload::totals).fold(Totals::default(), Totals::and)
    }

    fn service(&mut self, service: usize) -> Result<&mut Workload, Error> {
        self.services.get_mut(service).ok_or_else(|| Error::invalid("the service", "has not been added"))
    }

    /// Passes rounds of a service whose demand is not known; see [`Provisioner::skip`].
    pub fn skip(&mut self, service: usize, rounds: u64) -> Result<(), Error> {
        self.service(service).map(|workload| workload.provisioner.skip(rounds))
    }

    /// Ends a round whose demand will never be known, which frees the budget that a sure limit holds for it.
    pub fn abandon(&mut self, ticket: &Ticket) {
        if let Some(workload) = self.services.get_mut(ticket.service) {
            workload.provisioner.abandon(&ticket.order);
        }
    }

    /// Makes these a service's coming capacities, as when a journal recorded them.
    #[doc(hidden)]
    pub fn repeat(&mut self, service: usize, capacities: &[f64]) -> Result<(), Error> {
        capacities.iter().try_for_each(|&capacity| check_amount("capacity", capacity).map(drop))?;
        self.service(service).map(|workload| workload.provisioner.impose(capacities))
    }

    /// Says how many seconds a service's round lasts, which [`Rule::Kubernetes`] needs.
    #[doc(hidden)]
    pub fn set_step(&mut self, service: usize, seconds: Option<f64>) -> Result<(), Error> {
        self.service(service).map(|workload| workload.rivals.step = seconds)
    }

    /// Moves a service's cycles; see [`Provisioner::shift`].
    #[doc(hidden)]
    pub fn shift(&mut self, service: usize, rounds: i64) -> Result<(), Error> {
        self.service(service).map(|workload| workload.provisioner.shift(rounds))
    }

    /// Gives a service that is still in its first cycle other cycles: up to three, shortest first.
    #[doc(hidden)]
    pub fn set_periods(&mut self, service: usize, periods: &[usize]) -> Result<(), Error> {
        let mut terms = self.terms;
        match *periods {
            [period, ref longer @ ..] if longer.len() <= terms.longer_periods.len() => {
                terms.period = period;
                terms.longer_periods = std::array::from_fn(|index| longer.get(index).copied());
            }
            _ => return Err(Error::invalid("the cycles", "must be between one and three")),
        }
        let blank = Provisioner::new(terms, self.policy)?;
        let provisioner = &mut self.service(service)?.provisioner;
        *provisioner = provisioner.relearnt(blank)?;
        Ok(())
    }

    /// Starts each limit that is missed anew; see [`Provisioner::write_off`].
    pub fn write_off(&mut self) {
        self.services.iter_mut().for_each(|workload| workload.provisioner.write_off());
    }

    /// Refuses a stored planner whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.terms.validate()?;
        let has_other_terms = |workload: &Workload| {
            let Terms { period, longer_periods, .. } = self.terms;
            Terms { period, longer_periods, ..*workload.provisioner.terms() } != self.terms
        };
        if self.services.is_empty() || self.services.iter().any(has_other_terms) {
            return Err(Error::invalid("the services", "do not fit the terms"));
        }
        self.services.iter().try_for_each(|workload| workload.provisioner.validate())?;
        self.scorecard.validate(self)
    }
}

impl Task for Planner {
    type Context = Request;
    type Ticket = Ticket;
    /// The demand.
    type Outcome = f64;
    type Score = Score;
    type Scorecard = Scorecard;
    type Report = Report;

    fn decide_step(&mut self, Request { service, given }: Request) -> Result<Ticket, Error> {
        given.map(|capacity| check_amount("capacity", capacity)).transpose()?;
        let order = self.service(service)?.provisioner.issue();
        Ok(Ticket { service, capacity: given.unwrap_or(order.capacity), is_given: given.is_some(), order })
    }

    fn books(&mut self) -> &mut Scorecard {
        &mut self.scorecard
    }

    fn step(&mut self, ticket: &Ticket, &demand: &f64) -> Result<Score, Error> {
        check_amount("demand", demand)?;
        self.service(ticket.service)?.observe(ticket, demand);
        self.rounds += u64::from(ticket.is_scored());
        Ok(Score { demand, capacity: ticket.capacity })
    }

    fn play_step<'a>(
        &mut self,
        request: Request,
        demand: &f64,
        place: &'a mut Option<Ticket>,
    ) -> Result<(&'a mut Ticket, Score), Error> {
        let ticket = place.insert(check_amount("demand", *demand).and_then(|_| self.decide_step(request))?);
        self.step(ticket, demand).map(|score| (ticket, score))
    }

    fn is_scored(ticket: &Ticket) -> bool {
        ticket.is_scored()
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        if self.services.get(ticket.service).is_none_or(|held| ticket.position() >= held.provisioner.begun())
        {
            return Err(Error::invalid("a pending capacity", "is for a round that has not begun"));
        }
        let mut amounts = [ticket.capacity, ticket.order.capacity].into_iter().chain(ticket.order.features);
        amounts.try_for_each(|amount| check_amount("a pending capacity", amount).map(drop))
    }

    fn rounds(&self) -> u64 {
        self.rounds
    }

    fn report(&self) -> Report {
        let mut report = self.scorecard.by_service(self.services.len());
        if let [only] = &self.services[..] {
            report.shortfall = only.provisioner.service().shortfall();
        }
        report
    }

    fn scorecard(&self, _: Stretch) -> Scorecard {
        Scorecard::new(self.terms)
    }
}
