//! The books of a stretch of rounds, of all services together.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Planner, Score, Ticket};
use crate::hindsight::capacity::{Round, Summary, together, trivial_guarantee};
use crate::linalg::Work;
use crate::provision::{Terms, Totals};
use crate::tasks::{self, Scorecard as _};
use crate::{Error, Guarantee};

/// In a stretch of several services, one with fewer rounds gets the trivial bound. Five weights fit so few demands
/// nearly exactly, so a linear programme for each would cost much and gain little.
const FEW_ROUNDS: u64 = 30;
/// The rounds that wait to be pooled, at 64 bytes each.
const MAX_UNPOOLED: usize = 1 << 16;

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

/// Each service's sums.
type Pooled = BTreeMap<usize, (Totals, Summary)>;

/// The sums behind a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    terms: Terms,
    totals: Totals,
    summaries: Pooled,
    /// The latest rounds, each with its service and its capacity. They are pooled by the books that they are merged
    /// into, whose longer past tells better which are alike.
    unpooled: Vec<(usize, f64, Round)>,
}

fn pool(summaries: &mut Pooled, rounds: &[(usize, f64, Round)]) {
    for &(service, capacity, round) in rounds {
        let (totals, summary) = summaries.entry(service).or_default();
        totals.add(capacity, round.1);
        summary.record(round, capacity);
    }
}

impl Scorecard {
    pub(super) fn new(terms: Terms) -> Self {
        Self { terms, totals: Totals::default(), summaries: BTreeMap::new(), unpooled: Vec::new() }
    }

    fn pooled(&self) -> Cow<'_, Pooled> {
        let mut summaries = Cow::Borrowed(&self.summaries);
        if !self.unpooled.is_empty() {
            pool(summaries.to_mut(), &self.unpooled);
        }
        summaries
    }

    fn flush(&mut self) {
        pool(&mut self.summaries, &std::mem::take(&mut self.unpooled));
    }

    /// The report, with a certificate for each of this many services.
    pub(super) fn by_service(&self, services: usize) -> Report {
        let (summaries, none) = (self.pooled(), Default::default());
        let books = (0..services).map(|service| summaries.get(&service).unwrap_or(&none));
        // One solve is too short to ask whether to stop, and there may be thousands.
        let mut work = Work::new(f64::INFINITY);
        let certify = |(totals, summary): &(Totals, Summary)| {
            if work.spend(Work::BASE / 1e4) {
                summary.guarantee(&self.terms, totals)
            } else {
                trivial_guarantee(&self.terms, totals)
            }
        };
        let certificates: Vec<_> = books.map(certify).collect();
        Report { certificate: together(&self.terms, &certificates, services), certificates, ..self.figures() }
    }
}

impl tasks::Scorecard<Planner> for Scorecard {
    fn record(&mut self, ticket: &Ticket, score: &Score) {
        self.totals.add(ticket.capacity, score.demand);
        self.unpooled.push((ticket.service, ticket.capacity, ticket.round(score.demand)));
        if self.unpooled.len() >= MAX_UNPOOLED {
            self.flush();
        }
    }

    fn merge(&mut self, other: &Self) {
        self.totals = self.totals.and(other.totals);
        self.flush();
        for (&service, (totals, summary)) in &other.summaries {
            let sums = self.summaries.entry(service).or_default();
            sums.0 = sums.0.and(*totals);
            sums.1.merge(summary);
        }
        pool(&mut self.summaries, &other.unpooled);
    }

    fn report(&self) -> Report {
        let summaries = self.pooled();
        let is_solved = |totals: &Totals| summaries.len() == 1 || totals.rounds >= FEW_ROUNDS;
        let solved = summaries.values().filter(|(totals, _)| is_solved(totals));
        let mut parts: Vec<_> =
            solved.map(|(totals, summary)| summary.guarantee(&self.terms, totals)).collect();
        // The trivial bound is linear in the sums, so those services can share one.
        let rest = summaries.values().map(|&(totals, _)| totals).filter(|totals| !is_solved(totals));
        parts.extend(rest.reduce(Totals::and).map(|rest| trivial_guarantee(&self.terms, &rest)));
        Report { certificate: together(&self.terms, &parts, summaries.len()), ..self.figures() }
    }

    fn figures(&self) -> Report {
        Report {
            cost: self.totals.cost(),
            shortfall: self.totals.shortfall(),
            short_rounds: self.totals.short_rounds(),
            certificate: tasks::uncertified(),
            certificates: Vec::new(),
        }
    }

    fn size(&self) -> usize {
        let pooled = self.summaries.values().map(|(_, summary)| summary.size());
        size_of_val(&self.unpooled[..]) + pooled.sum::<usize>()
    }

    fn validate(&self, _: &Planner) -> Result<(), Error> {
        self.terms.validate()?;
        self.pooled().values().try_for_each(|(_, summary)| summary.validate())
    }
}
