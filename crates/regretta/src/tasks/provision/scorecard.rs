//! The books of a stretch of rounds, of all services together.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Planner, Ticket};
use crate::hindsight::capacity::{Summary, together, trivial_guarantee};
use crate::provision::{Terms, Totals};
use crate::{Error, Guarantee, tasks};

/// In a stretch of several services, one with fewer rounds gets the trivial bound. Five weights fit so few demands
/// nearly exactly, so a linear programme for each would cost much and gain little.
const FEW_ROUNDS: u64 = 30;

/// How a stretch of rounds was served.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Total capacity over total demand.
    pub cost: f64,
    /// Unserved demand over total demand.
    pub shortfall: f64,
    /// The share of the rounds with any unserved demand.
    pub short_rounds: f64,
    /// A certain bound on the total capacity above that of each service's best fixed policy.
    pub certificate: Guarantee,
    /// In a report of all rounds, each service's own certificate.
    #[serde(skip)]
    pub certificates: Vec<Guarantee>,
}

impl Report {
    pub(super) fn new(totals: &Totals, certificate: Guarantee) -> Self {
        Self {
            cost: totals.cost(),
            shortfall: totals.shortfall(),
            short_rounds: totals.short_rounds(),
            certificate,
            certificates: Vec::new(),
        }
    }
}

/// The sums behind a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    terms: Terms,
    totals: Totals,
    /// By service, if the stretch is certified.
    summaries: Option<BTreeMap<usize, (Totals, Summary)>>,
}

impl Scorecard {
    pub(super) fn new(terms: Terms, is_certified: bool) -> Self {
        Self { terms, totals: Totals::default(), summaries: is_certified.then(BTreeMap::new) }
    }

    fn certificate(&self, summaries: &BTreeMap<usize, (Totals, Summary)>) -> Guarantee {
        let is_solved = |totals: &Totals| summaries.len() == 1 || totals.rounds >= FEW_ROUNDS;
        let solved = summaries.values().filter(|(totals, _)| is_solved(totals));
        let mut parts: Vec<_> =
            solved.map(|(totals, summary)| summary.guarantee(&self.terms, totals)).collect();
        // The trivial bound is linear in the sums, so those services can share one.
        let rest = summaries.values().map(|&(totals, _)| totals).filter(|totals| !is_solved(totals));
        parts.extend(rest.reduce(Totals::and).map(|rest| trivial_guarantee(&self.terms, &rest)));
        together(&self.terms, &parts, summaries.len())
    }
}

impl tasks::Scorecard<Planner> for Scorecard {
    fn record(&mut self, ticket: &Ticket, &demand: &f64) {
        self.totals.add(ticket.capacity, demand);
        if let Some(summaries) = &mut self.summaries {
            let (totals, summary) = summaries.entry(ticket.service).or_default();
            totals.add(ticket.capacity, demand);
            summary.record(ticket.round(demand), ticket.capacity);
        }
    }

    fn report(&self) -> Report {
        let certified = |summaries| self.certificate(summaries);
        Report::new(&self.totals, self.summaries.as_ref().map_or_else(tasks::uncertified, certified))
    }

    fn validate(&self, _: &Planner) -> Result<(), Error> {
        self.terms.validate()?;
        self.summaries.iter().flat_map(BTreeMap::values).try_for_each(|(_, summary)| summary.validate())
    }
}
