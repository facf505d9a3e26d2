//! The rounds of one service: planning them, serving them and learning from them.

mod sure;
mod validation;

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::budgets::Kept;
use super::history::{History, phase};
use super::paced::{Draft, Paced};
use super::sizing::{Effects, Fitted, Sizing};
use super::textbook::Textbook;
use super::{Policy, Service, Terms, check_amount};
use crate::limits::{Kind, Standing};
use crate::{Error, Learner, check};

/// A demand that is this many rounds later than the lead time still counts, but is not learnt from.
const MAX_LATE: usize = 1000;
/// Beyond any real count of rounds, and far from overflow.
const MAX_ROUNDS: u64 = 1 << 60;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Chooser {
    Paced(Box<Paced>),
    Textbook(Box<Textbook>),
}

/// A capacity that has been fixed for a round.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Order {
    /// From 0, with the warm-up and the rounds whose demand is missing.
    pub(crate) round: u64,
    pub(crate) capacity: f64,
    pub(crate) is_scored: bool,
    /// What a fixed policy would have weighed.
    pub(crate) features: [f64; 5],
}

/// An order, and how it came about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Plan {
    order: Order,
    draft: Option<Draft>,
    /// For each limit: the capacity that it alone asked for, and whether being sure raised that.
    costs: [f64; 2],
    forced: [bool; 2],
    fitted: Fitted,
}

/// Chooses the capacity for each round. Its decision is that one number.
///
/// - **Setting:** capacity costs in proportion to its size, and demand above it goes unserved. See [`Terms`].
/// - **Update:** see [`Policy`]. With a `max_demand`, the capacity is never so low that a demand up to it could
///   overdraw a budget.
/// - **Guarantee:** with `max_demand`, the limits hold in every round until a demand exceeds it. Without,
///   none: check the [`standings`](Self::standings). [`Planner`](crate::tasks::provision::Planner) certifies the cost.
/// - **Cost:** constant time a round, and memory for each cycle and for the lead time.
///
/// ```
/// use regretta::{Learner, provision::*};
/// let mut terms = Terms::new(0.01, 24);
/// terms.lead = 2;
/// let mut provisioner = Provisioner::new(terms, Policy::Paced)?;
/// for hour in 0..2000 {
///     provisioner.observe(100.0 + f64::from(hour % 24) + f64::from(hour * 7919 % 13))?;
/// }
/// let service = provisioner.service();
/// assert!(service.shortfall() <= 0.01 && service.cost() < 1.1);
/// assert_eq!(provisioner.planned().count(), 3);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provisioner {
    terms: Terms,
    /// The rounds that have passed, and where the next one lies in the cycles.
    rounds: u64,
    position: i64,
    /// The rounds whose capacity has been handed out, or that have passed.
    issued: u64,
    /// The end of the warm-up, which begins with the first demand.
    first_scored: Option<u64>,
    history: History,
    chooser: Chooser,
    /// For the coming round and the lead time after it. Never empty.
    plans: VecDeque<Plan>,
    sizing: Sizing,
    effects: Effects,
    service: Service,
    limits: Vec<Kept>,
    breach: Option<u64>,
    /// The scored rounds that have passed, and whose demand may yet come.
    overdue: u64,
}

impl Provisioner {
    /// A provisioner that has seen no demand.
    pub fn new(terms: Terms, policy: Policy) -> Result<Self, Error> {
        terms.validate()?;
        let chooser = match policy {
            Policy::Paced => Chooser::Paced(Box::new(Paced::new(&terms))),
            _ if terms.max_short_rounds.is_some() => {
                let problem = "is not convex, so only the paced learner can keep it";
                return Err(Error::invalid("max_short_rounds", problem));
            }
            Policy::Paper { horizon } => Chooser::Textbook(Box::new(Textbook::new(horizon, true)?)),
            Policy::PrimalDual { horizon } => Chooser::Textbook(Box::new(Textbook::new(horizon, false)?)),
        };
        let mut provisioner = Self {
            terms,
            rounds: 0,
            position: 0,
            issued: 0,
            first_scored: None,
            history: History::default(),
            chooser,
            plans: VecDeque::with_capacity(terms.lead + 1),
            sizing: Sizing::default(),
            effects: Effects::default(),
            service: Service::under(terms.max_shortfall)?,
            limits: Kept::all(&terms)?,
            breach: None,
            overdue: 0,
        };
        provisioner.plan_ahead();
        Ok(provisioner)
    }

    /// The terms that it keeps.
    pub fn terms(&self) -> &Terms {
        &self.terms
    }

    /// The record of all scored rounds.
    pub fn service(&self) -> &Service {
        &self.service
    }

    /// Whether the coming round is scored, and not warm-up.
    pub fn is_scoring(&self) -> bool {
        self.plans[0].order.is_scored
    }

    /// The first round, from 1 and with the warm-up, whose demand was above `max_demand`.
    pub fn breach(&self) -> Option<u64> {
        self.breach
    }

    /// What a fixed policy weighs in the coming round: 1, the last three demands that were known when it was
    /// planned, and the last such demand at its place in the cycle.
    pub fn features(&self) -> [f64; 5] {
        self.plans[0].order.features
    }

    /// The rounds that have begun, with the warm-up and those whose demand is missing.
    #[doc(hidden)]
    pub fn begun(&self) -> u64 {
        self.issued
    }

    /// The capacities that are fixed for the rounds that have not begun. The last is the one to order now.
    pub fn planned(&self) -> impl Iterator<Item = f64> {
        self.plans.iter().skip((self.issued - self.rounds) as usize).map(|plan| plan.order.capacity)
    }

    /// The highest demand so far, if `demand` is so far above it that it would be taken for a glitch: it would
    /// count against the limits, and be learnt as that peak.
    #[doc(hidden)]
    pub fn towers_over(&self, demand: f64) -> Option<f64> {
        let Chooser::Paced(paced) = &self.chooser else { return None };
        paced.forecast.towers_over(demand)
    }

    /// What is left under the limit on the shortfall or, without one, under that on short rounds.
    pub fn budget(&self) -> f64 {
        self.limits[0].budget.left()
    }

    /// How each limit stands.
    pub fn standings(&self) -> Vec<Standing> {
        let kind = |kept: &Kept| if self.is_sure(kept) { Kind::Sure } else { Kind::Paced };
        let limits = self.limits.iter().map(|kept| kept.standing(kind(kept)));
        limits.chain(self.effects.standings(&self.terms)).collect()
    }

    /// How the limits stand, when the capacities were chosen elsewhere.
    pub(crate) fn watched_standings(&self) -> Vec<Standing> {
        self.limits.iter().map(|kept| kept.standing(Kind::Watched)).collect()
    }

    /// The capacity that was added to make whole replicas.
    #[doc(hidden)]
    pub fn rounded_up(&self) -> f64 {
        self.effects.rounded_up
    }

    /// Starts each limit that is missed anew, from an empty budget. The [`service`](Self::service) forgets nothing.
    pub(crate) fn write_off(&mut self) {
        self.limits.iter_mut().for_each(Kept::write_off);
    }

    /// Passes rounds whose demand is not known. They are not scored, and the cycles move on.
    pub fn skip(&mut self, rounds: u64) {
        self.pass_until(self.issued);
        let rounds = rounds.min(MAX_ROUNDS.saturating_sub(self.rounds));
        // Only the last of many rounds need a plan.
        let stepped = rounds.min(self.plans.len() as u64);
        self.rounds += rounds - stepped;
        self.position = self.position.wrapping_add_unsigned(rounds - stepped);
        (0..stepped).for_each(|_| self.pass());
        self.issued = self.rounds;
    }

    /// Moves the cycles on by some rounds, or back, as when the clocks change.
    pub(crate) fn shift(&mut self, rounds: i64) {
        self.position = self.position.wrapping_add(rounds);
    }

    /// Hands out the capacity of the first round that has not begun.
    pub(crate) fn issue(&mut self) -> Order {
        self.pass_until(self.issued.saturating_sub((self.terms.lead + MAX_LATE) as u64));
        let index = (self.issued - self.rounds) as usize;
        if index == self.plans.len() {
            self.plan();
        }
        self.issued += 1;
        let plan = &self.plans[index];
        if plan.order.is_scored {
            self.effects.add(&plan.fitted);
            for (kept, (cost, is_forced)) in self.limits.iter_mut().zip(plan.costs.iter().zip(plan.forced)) {
                kept.cost += cost;
                is_forced.then(|| kept.budget.force());
            }
        }
        plan.order
    }

    /// Makes these the capacities of the rounds that have not begun.
    pub(crate) fn impose(&mut self, capacities: &[f64]) {
        let first = (self.issued - self.rounds) as usize;
        for (index, &capacity) in (first..).zip(capacities).take(self.terms.lead + 1) {
            if index == self.plans.len() {
                self.plan();
            }
            let own = self.plans[index].order;
            self.plans[index].order.capacity = capacity;
            if own.is_scored && own.capacity != capacity {
                self.release(&own);
                self.hold(&Order { capacity, ..own });
            }
        }
    }

    /// Counts the demand of an issued round against the capacity that was `served`. Earlier rounds that are
    /// still open are passed as missing: their demands will count, and not be learnt from.
    pub(crate) fn settle(&mut self, order: &Order, served: f64, demand: f64) {
        self.close(order);
        if order.is_scored {
            self.service.add(served, demand);
            self.limits.iter_mut().for_each(|kept| kept.spend(served, demand));
        }
        if self.terms.max_demand.is_some_and(|bound| demand > bound) {
            self.breach.get_or_insert(order.round + 1);
        }
        if !(self.rounds..self.issued).contains(&order.round) {
            return;
        }
        self.pass_until(order.round);
        let Some(plan) = self.plans.pop_front() else { return };
        self.first_scored.get_or_insert(self.rounds + self.terms.warm_up());
        self.history.push(phase(self.position, self.terms.period), demand);
        match &mut self.chooser {
            Chooser::Paced(paced) => paced.observe(&self.terms, self.position, plan.draft.as_ref(), demand),
            Chooser::Textbook(textbook) => {
                textbook.observe(order.is_scored.then_some(order.features), demand, self.terms.max_shortfall);
            }
        }
        self.move_on();
    }

    /// Ends an issued round whose demand will never be known.
    pub(crate) fn abandon(&mut self, order: &Order) {
        let is_open = (self.rounds..self.issued).contains(&order.round);
        self.close(order);
        if is_open {
            self.pass_until(order.round + 1);
            self.overdue -= u64::from(order.is_scored);
        }
    }

    /// Frees the budget that was held for an issued round.
    fn close(&mut self, order: &Order) {
        if order.is_scored {
            self.release(order);
            self.overdue = self.overdue.saturating_sub(u64::from(order.round < self.rounds));
        }
    }

    fn pass_until(&mut self, round: u64) {
        while self.rounds < round {
            self.pass();
        }
    }

    fn pass(&mut self) {
        let Some(plan) = self.plans.pop_front() else { return };
        // The demand of an issued round may yet come, so its budget stays held.
        if plan.order.round < self.issued {
            self.overdue += u64::from(plan.order.is_scored);
        } else if plan.order.is_scored {
            self.release(&plan.order);
        }
        if let (Chooser::Paced(paced), Some(draft)) = (&mut self.chooser, &plan.draft) {
            paced.pass(self.position, draft);
        }
        self.move_on();
    }

    fn move_on(&mut self) {
        self.rounds += 1;
        self.shift(1);
        self.plan_ahead();
    }

    fn plan_ahead(&mut self) {
        while self.plans.len() <= self.terms.lead {
            self.plan();
        }
    }

    /// Fixes the capacity of the first round that has none.
    fn plan(&mut self) {
        let round = self.rounds + self.plans.len() as u64;
        let position = self.position.wrapping_add(self.plans.len() as i64);
        let features = self.history.features(phase(position, self.terms.period));
        let (draft, mut needs) = match &mut self.chooser {
            Chooser::Paced(paced) => {
                let draft = paced.draft(&self.terms, position, &self.limits);
                let needs = draft.as_ref().map_or([0.0; 2], |draft| draft.needs);
                (draft, needs)
            }
            Chooser::Textbook(textbook) => (None, [textbook.choose(features).max(0.0), 0.0]),
        };
        let mut forced = [false; 2];
        for (index, kept) in self.limits.iter().enumerate() {
            let floor = self.sure_floor(kept);
            forced[index] = floor > needs[index];
            needs[index] = needs[index].max(floor).min(self.ceiling());
        }
        let forecast = draft.as_ref().map_or(features[1], Draft::forecast);
        let costs = [0, 1].map(|index| (needs[index] - forecast.max(needs[1 - index])).max(0.0));
        let fitted = self.sizing.fit(&self.terms, round, needs[0].max(needs[1]));
        let is_scored = self.first_scored.is_some_and(|first| round >= first);
        let order = Order { round, capacity: fitted.capacity, is_scored, features };
        if is_scored {
            self.hold(&order);
        }
        self.plans.push_back(Plan { order, draft, costs, forced, fitted });
    }

    /// No more is of any use.
    fn ceiling(&self) -> f64 {
        self.terms.max_demand.filter(|_| self.breach.is_none()).unwrap_or(check::MAX_MAGNITUDE)
    }

    /// Learns the warm-up so far again, under `blank`'s cycles, for when their length was not known at first.
    pub(crate) fn relearnt(&self, blank: Self) -> Result<Self, Error> {
        if self.first_scored.is_some_and(|first| self.issued > first) {
            return Err(Error::invalid("the cycles", "cannot change after the warm-up"));
        }
        let known = &self.history.by_phase;
        let first = known.iter().position(Option::is_some).map(|first| first as u64);
        let mut relearnt = blank;
        relearnt.first_scored = first.map(|first| self.issued.max(first + relearnt.terms.warm_up()));
        for demand in known {
            match demand {
                Some(demand) => relearnt.observe(*demand)?,
                None => relearnt.skip(1),
            }
        }
        relearnt.skip(self.rounds.saturating_sub(relearnt.rounds));
        while relearnt.issued < self.issued {
            relearnt.issue();
        }
        Ok(relearnt)
    }
}

impl Learner for Provisioner {
    /// The round's demand.
    type Feedback<'a> = f64;

    fn decide(&self) -> &[f64] {
        std::slice::from_ref(&self.plans[0].order.capacity)
    }

    fn observe(&mut self, demand: f64) -> Result<(), Error> {
        check_amount("demand", demand)?;
        let order = self.issue();
        self.settle(&order, order.capacity, demand);
        Ok(())
    }
}
