//! The books of a stretch of allocations.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::{Allocator, Rewards, Score, Settings, Ticket};
use crate::Status::{Assumed, Enforced};
use crate::certificates::ActionCertifier;
use crate::numerics::rounding::{Sum, rounding};
use crate::{Error, Guarantee};

/// How a stretch of rounds stands.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// The mean of the rewards that have come.
    pub mean_reward: Option<f64>,
    /// The comparator's total reward minus the one earned, if every action's reward is known in every round scored.
    pub regret: Option<f64>,
    /// A bound on that over all the rounds decided, from the drawn actions' rewards alone.
    pub certificate: Guarantee,
    /// The mean cost of a decision, if actions have costs.
    pub spend: Option<f64>,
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
    pub(super) certifier: Option<ActionCertifier>,
    costs: Option<Vec<f64>>,
    budget: Option<f64>,
    is_open: bool,
    pub(super) decided: u64,
    pub(super) scored: u64,
    reward: Sum,
    spend: Sum,
    /// Each action's total reward, until a round does not show them all.
    pub(super) totals: Option<Vec<Sum>>,
}

impl Scorecard {
    pub(super) fn new(settings: &Settings, actions: usize, certifier: Option<ActionCertifier>) -> Self {
        Self {
            certifier,
            costs: settings.costs.clone(),
            budget: settings.budget,
            is_open: settings.is_open,
            decided: 0,
            scored: 0,
            reward: Sum::default(),
            spend: Sum::default(),
            totals: Some(vec![Sum::default(); actions]),
        }
    }

    /// The comparator's value, from each action's.
    fn best(&self, values: &[f64]) -> f64 {
        match self.costs.as_ref().zip(self.budget) {
            Some((costs, budget)) => best_mix(values, costs, budget),
            None => values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
        }
    }

    fn certificate(&self) -> Guarantee {
        let comparator = match self.budget {
            Some(_) => "the best fixed mix of actions within the budget",
            None if self.is_open => "the best fixed action of those known by the end of these rounds",
            None => "the best fixed action",
        };
        let Some(certifier) = &self.certifier else {
            return Guarantee {
                name: "C6".to_owned(),
                comparator: comparator.to_owned(),
                ..super::super::uncertified()
            };
        };
        let error = if self.budget.is_some() { rounding(16.0) } else { 0.0 };
        let best = |regrets: &[f64]| {
            self.best(regrets) + error * crate::numerics::vector::largest_magnitude(regrets)
        };
        certifier
            .certificate_against(comparator, best)
            .assuming(Enforced, "each action is drawn with the probability that is logged")
            .assuming(Assumed, "nothing else that moves the rewards draws with the same seed")
    }

    pub(super) fn try_issue(&mut self, ticket: &Ticket) -> Result<(), Error> {
        self.certifier.iter_mut().try_for_each(|certifier| certifier.issue(&ticket.draw))?;
        self.decided += 1;
        self.spend.add(ticket.cost);
        Ok(())
    }

    pub(super) fn try_record(&mut self, ticket: &Ticket, score: &Score) -> Result<(), Error> {
        if let Some(certifier) = &mut self.certifier {
            certifier.record(&ticket.draw, score.reward)?;
            certifier.extend_to(score.actions)?;
            match &score.rewards {
                Rewards::Drawn(_) => {}
                Rewards::All(rewards) => rewards.iter().for_each(|&reward| certifier.vet(reward)),
                Rewards::Label(_) => [0.0, 1.0].into_iter().for_each(|reward| certifier.vet(reward)),
            }
        }
        self.scored += 1;
        self.reward.add(score.reward);
        let Some(totals) = &mut self.totals else { return Ok(()) };
        totals.resize(score.actions, Sum::default());
        match &score.rewards {
            Rewards::Drawn(_) => self.totals = None,
            Rewards::All(rewards) => zip(totals, rewards).for_each(|(total, &reward)| total.add(reward)),
            &Rewards::Label(action) => totals[action].add(1.0),
        }
        Ok(())
    }
}

impl super::super::Scorecard<Allocator> for Scorecard {
    fn issue(&mut self, ticket: &Ticket) {
        // The allocator has accepted this very draw, and below this very round.
        let _ = self.try_issue(ticket);
    }

    fn record(&mut self, ticket: &Ticket, score: &Score) {
        let _ = self.try_record(ticket, score);
    }

    fn report(&self) -> Report {
        let totals = self.totals.as_ref().filter(|_| self.scored > 0);
        let totals: Option<Vec<f64>> =
            totals.map(|totals| totals.iter().map(|total| total.value()).collect());
        let spend = self.spend.value() / self.decided.max(1) as f64;
        Report {
            mean_reward: (self.scored > 0).then(|| self.reward.value() / self.scored as f64),
            regret: totals.map(|totals| self.best(&totals) - self.reward.value()),
            certificate: self.certificate(),
            spend: self.costs.as_ref().map(|_| spend),
        }
    }

    fn validate(&self, allocator: &Allocator) -> Result<(), Error> {
        self.certifier.iter().try_for_each(ActionCertifier::validate)?;
        let Settings { costs, budget, is_open, .. } = &allocator.settings;
        let fits = |count: usize| {
            count == allocator.actions() || (*is_open && (1..allocator.actions()).contains(&count))
        };
        let is_valid = (&self.costs, &self.budget) == (costs, budget)
            && self.certifier.iter().all(|certifier| fits(certifier.policies()))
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
