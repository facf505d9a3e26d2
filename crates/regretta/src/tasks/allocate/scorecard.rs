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
    (known > 0 && known >= rounds.div_ceil(2)).then(|| total.value() / known as f64)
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

/// The costs and the budget from some round on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tariff {
    pub(super) costs: Option<Vec<f64>>,
    pub(super) budget: Option<f64>,
    /// A later one has a larger number.
    pub(super) number: u64,
    /// That of the latest one to differ by more than the costs of new actions.
    pub(super) changed_at: u64,
}

/// The sums behind a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    pub(super) certifier: ActionCertifier,
    /// The latest that it has met, and the number of the first.
    pub(super) tariff: Tariff,
    first_tariff: u64,
    is_open: bool,
    /// Whether some action has not been available in some round.
    pub(super) had_absences: bool,
    pub(super) scored: u64,
    reward: Sum,
    spend: Sum,
    /// Each action's total reward, until a round does not show them all.
    pub(super) totals: Option<Vec<Sum>>,
}

impl Scorecard {
    pub(super) fn new(settings: &Settings, tariff: Tariff, certifier: ActionCertifier) -> Self {
        Self {
            first_tariff: tariff.number,
            tariff,
            had_absences: false,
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
        match self.tariff.costs.as_ref().zip(self.tariff.budget) {
            Some((costs, budget)) => best_mix(values, costs, budget),
            None => values.iter().copied().fold(f64::NEG_INFINITY, f64::max),
        }
    }

    /// Takes a tariff, if it is later than its own.
    pub(super) fn adopt(&mut self, tariff: &Tariff) {
        if tariff.number > self.tariff.number {
            self.tariff = tariff.clone();
            if self.certifier.rounds() == 0 {
                self.first_tariff = tariff.number;
            }
        }
    }

    /// The total so far of an action that joins. A new label has had 0, and any other action was not available.
    fn newcomer(&self) -> Sum {
        if self.is_open { Sum::default() } else { self.reward }
    }

    /// Lets actions join until there are this many.
    #[inline]
    pub(super) fn admit(&mut self, actions: usize) {
        if actions > self.certifier.policies() {
            self.certifier.grow(actions);
            self.had_absences |= !self.is_open && self.certifier.rounds() > 0;
            let total = self.newcomer();
            self.totals.iter_mut().for_each(|totals| totals.resize(actions, total));
        }
    }

    /// The actions that count as the drawn one if a ticket's round did not have them.
    fn followers(&self, ticket: &Ticket) -> usize {
        self.certifier.policies().min(if self.is_open { ticket.actions } else { usize::MAX })
    }

    fn comparator(&self) -> String {
        let has_changed = self.tariff.changed_at > self.first_tariff;
        let comparator = match self.tariff.budget {
            Some(_) if has_changed => {
                "the best fixed mix of actions whose latest costs average within the latest budget (earlier rounds had other terms)"
            }
            // A mix pays for an action even where that is not available, so it may spend less than it could.
            Some(_) if self.had_absences => {
                "the best fixed mix of actions whose listed costs average within the budget"
            }
            Some(_) => "the best fixed mix of actions within the budget",
            None if self.is_open => "the best fixed action of those known by the end of these rounds",
            None => "the best fixed action",
        };
        let absences = if self.had_absences {
            ", with the drawn action in the place of one that was not available"
        } else {
            ""
        };
        format!("{comparator}{absences}")
    }

    fn certificate(&self) -> Guarantee {
        let error = if self.tariff.budget.is_some() { rounding(16.0) } else { 0.0 };
        let best = |regrets: &[f64]| self.best(regrets) + error * largest_magnitude(regrets);
        self.certifier
            .certificate_against(&self.comparator(), best)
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
            spend: self.tariff.costs.as_ref().map(|_| self.spend.value() / decided.max(1) as f64),
        }
    }
}

impl super::super::Scorecard<Allocator> for Scorecard {
    fn issue(&mut self, ticket: &Ticket) {
        if let Some(tariff) = &ticket.tariff {
            self.adopt(tariff);
        }
        self.admit(ticket.actions);
        self.certifier.issue(&ticket.draw);
        self.certifier.follow(ticket.absent(self.followers(ticket)), None);
        self.had_absences |= !ticket.absent.is_empty();
        self.spend.add(ticket.cost);
    }

    fn record(&mut self, ticket: &Ticket, score: &Score) {
        self.certifier.record(&ticket.draw, score.reward);
        self.certifier.follow(ticket.absent(self.followers(ticket)), Some(score.reward));
        if self.is_open {
            self.admit(score.actions);
        }
        score.breach.iter().for_each(|reason| self.certifier.withdraw(reason.clone()));
        self.scored += 1;
        self.reward.add(score.reward);
        let followers = self.followers(ticket);
        let Some(totals) = &mut self.totals else { return };
        match &score.rewards {
            Rewards::All(rewards) => zip(&mut *totals, rewards)
                .enumerate()
                .filter(|&(action, _)| ticket.had(action))
                .for_each(|(_, (total, &reward))| total.add(reward)),
            &Rewards::Label(action) if action < followers && !ticket.had(action) => {}
            &Rewards::Label(action) => {
                totals.iter_mut().skip(action).take(1).for_each(|total| total.add(1.0))
            }
            _ => return self.totals = None,
        }
        ticket.absent(followers).for_each(|action| totals[action].add(score.reward));
    }

    fn merge(&mut self, other: &Self) {
        self.adopt(&other.tariff);
        self.admit(other.certifier.policies());
        if other.certifier.rounds() > 0 {
            let is_short = !self.is_open && other.certifier.policies() < self.certifier.policies();
            self.had_absences |= other.had_absences || is_short;
            self.first_tariff = self.first_tariff.min(other.first_tariff);
        }
        self.certifier.merge(&other.certifier);
        self.scored += other.scored;
        self.reward.merge(other.reward);
        self.spend.merge(other.spend);
        self.totals = self.totals.take().zip(other.totals.as_ref()).map(|(mut totals, others)| {
            let others = others.iter().copied().chain(std::iter::repeat(other.newcomer()));
            zip(&mut totals, others).for_each(|(total, other)| total.merge(other));
            totals
        });
    }

    fn report(&self) -> Report {
        self.with(self.certificate())
    }

    fn figures(&self) -> Report {
        self.with(unsolved(&self.comparator()))
    }

    fn size(&self) -> usize {
        self.certifier.size()
    }

    fn validate(&self, allocator: &Allocator) -> Result<(), Error> {
        self.certifier.validate()?;
        let policies = self.certifier.policies();
        let is_valid = (1..=allocator.actions()).contains(&policies)
            && self.is_open == allocator.settings.is_open
            && self.tariff.costs.iter().all(|costs| costs.len() >= policies)
            && self.totals.iter().all(|totals| totals.len() == policies);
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
