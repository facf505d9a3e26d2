//! The books of a stretch of allocations.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::{Allocator, Rewards, Score, Settings, Ticket};
use crate::Status::{Assumed, Enforced};
use crate::certificates::ActionCertifier;
use crate::numerics::rounding::{Sum, rounding};
use crate::numerics::vector::largest_magnitude;
use crate::{Error, Guarantee};

/// How a stretch of rounds stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The mean of the rewards that have come, if at least half have.
    pub mean_reward: Option<f64>,
    /// The comparator's total reward minus the one earned, if every action's reward is known in every round scored.
    pub regret: Option<f64>,
    /// A bound on that over all the rounds decided, from the drawn actions' rewards alone.
    pub certificate: Guarantee,
    /// The mean cost of a decision, if actions have costs.
    pub spend: Option<f64>,
}

/// The mean of the rewards that have come. If most have not, it says more about which ones come than about them.
pub(in crate::tasks) fn mean_reward(total: Sum, known: u64, rounds: u64) -> Option<f64> {
    (known > 0 && 2 * known >= rounds).then(|| total.value() / known as f64)
}

/// What stands for C6 where it is not worked out.
pub(in crate::tasks) fn unsolved(comparator: &str) -> Guarantee {
    Guarantee { name: "C6".to_owned(), comparator: comparator.to_owned(), ..crate::tasks::uncertified() }
}

/// The largest mean of the values over the mixes whose mean cost is within the budget. It has one constraint, so some
/// best mix has at most two actions.
fn best_mix(values: &[f64], costs: &[f64], budget: f64) -> f64 {
    let (cheap, dear): (Vec<_>, Vec<_>) = zip(values, costs).partition(|&(_, &cost)| cost <= budget);
    let mut best = f64::NEG_INFINITY;
    for (&value, &cost) in cheap {
        best = best.max(value);
        for &(&other, &higher) in dear.iter().filter(|&&(&other, _)| other > value) {
            best = best.max(value + (other - value) * ((budget - cost) / (higher - cost)));
        }
    }
    best
}

/// The sums behind a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    pub(super) certifier: ActionCertifier,
    costs: Option<Vec<f64>>,
    budget: Option<f64>,
    is_open: bool,
    pub(super) scored: u64,
    reward: Sum,
    spend: Sum,
    /// Each action's total reward, until a round does not show them all.
    pub(super) totals: Option<Vec<Sum>>,
}

impl Scorecard {
    pub(super) fn new(settings: &Settings, certifier: ActionCertifier) -> Self {
        Self {
            costs: settings.costs.clone(),
            budget: settings.budget,
            is_open: settings.is_open,
            scored: 0,
            reward: Sum::default(),
            spend: Sum::default(),
            totals: Some(vec![Sum::default(); certifier.policies()]),
            certifier,
        }
    }

    /// The comparator's value, from each action's.
    fn best(&self, values: &[f64]) -> f64 {
        match self.costs.as_ref().zip(self.budget) {
            Some((costs, budget)) => best_mix(values, costs, budget),
            None => values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
        }
    }

    fn comparator(&self) -> &'static str {
        match self.budget {
            Some(_) => "the best fixed mix of actions within the budget",
            None if self.is_open => "the best fixed action of those known by the end of these rounds",
            None => "the best fixed action",
        }
    }

    fn certificate(&self) -> Guarantee {
        let error = if self.budget.is_some() { rounding(16.0) } else { 0.0 };
        let best = |regrets: &[f64]| self.best(regrets) + error * largest_magnitude(regrets);
        self.certifier
            .certificate_against(self.comparator(), best)
            .assuming(Enforced, "each action is drawn with the probability that is logged")
            .assuming(Assumed, "nothing else that moves the rewards draws with the same seed")
    }

    fn with(&self, certificate: Guarantee) -> Report {
        let totals = self.totals.as_ref().filter(|_| self.scored > 0);
        let totals: Option<Vec<f64>> =
            totals.map(|totals| totals.iter().map(|total| total.value()).collect());
        let decided = self.certifier.rounds();
        Report {
            mean_reward: mean_reward(self.reward, self.scored, decided),
            regret: totals.map(|totals| self.best(&totals) - self.reward.value()),
            certificate,
            spend: self.costs.as_ref().map(|_| self.spend.value() / decided.max(1) as f64),
        }
    }
}

impl super::super::Scorecard<Allocator> for Scorecard {
    fn issue(&mut self, ticket: &Ticket) {
        self.certifier.issue_valid(&ticket.draw);
        self.spend.add(ticket.cost);
    }

    fn record(&mut self, ticket: &Ticket, score: &Score) {
        self.certifier.record_valid(&ticket.draw, score.reward);
        self.certifier.grow(score.actions);
        score.breach.iter().for_each(|reason| self.certifier.withdraw(reason.clone()));
        self.scored += 1;
        self.reward.add(score.reward);
        let Some(totals) = &mut self.totals else { return };
        totals.resize(totals.len().max(score.actions), Sum::default());
        match &score.rewards {
            Rewards::Drawn(_) => self.totals = None,
            Rewards::All(rewards) => zip(totals, rewards).for_each(|(total, &reward)| total.add(reward)),
            &Rewards::Label(action) => totals[action].add(1.0),
        }
    }

    fn merge(&mut self, other: &Self) {
        self.certifier.merge(&other.certifier);
        self.scored += other.scored;
        self.reward.merge(other.reward);
        self.spend.merge(other.spend);
        self.totals = self.totals.take().zip(other.totals.as_ref()).map(|(mut totals, others)| {
            totals.resize(totals.len().max(others.len()), Sum::default());
            zip(&mut totals, others).for_each(|(total, &other)| total.merge(other));
            totals
        });
    }

    fn report(&self) -> Report {
        self.with(self.certificate())
    }

    fn figures(&self) -> Report {
        self.with(unsolved(self.comparator()))
    }

    fn size(&self) -> usize {
        self.certifier.size()
    }

    fn validate(&self, allocator: &Allocator) -> Result<(), Error> {
        self.certifier.validate()?;
        let Settings { costs, budget, is_open, .. } = &allocator.settings;
        let fits = |count: usize| {
            count == allocator.actions() || (*is_open && (1..allocator.actions()).contains(&count))
        };
        let is_valid = (&self.costs, &self.budget) == (costs, budget)
            && fits(self.certifier.policies())
            && self.totals.iter().all(|totals| fits(totals.len()));
        if is_valid { Ok(()) } else { Err(Error::invalid("the stored books", "must fit the actions")) }
    }
}

#[cfg(test)]
mod tests {
    use super::best_mix;

    #[test]
    fn the_best_mix_spends_the_budget_only_where_that_pays() {
        let costs = [0.0, 1.0, 4.0];
        assert_eq!(best_mix(&[1.0, 3.0, 6.0], &costs, 0.5), 2.0);
        assert_eq!(best_mix(&[1.0, 3.0, 6.0], &costs, 2.0), 4.0);
        assert_eq!(best_mix(&[1.0, 3.0, 13.0], &costs, 2.0), 7.0);
        assert_eq!(best_mix(&[5.0, 3.0, 1.0], &costs, 2.0), 5.0);
    }
}
