//! A sequential test that each action of a log was drawn anew, with its logged probability. The proof is in
//! `docs/proofs/partial-feedback-actions.md`.

use std::array::from_fn;

use libm::{exp, log, log1p};
use serde::{Deserialize, Serialize};

use super::wealth::{COUNT, Grid, Wealth, bets};
use crate::linalg::kernels::dispatch;
use crate::numerics::Real;

/// An honest log is refuted with at most the reciprocal of this probability.
const THRESHOLD: f64 = 1000.0;
/// The share of the first wealth that is bet on an action being drawn too often. A small error in a probability
/// shows slowly, and the other four kinds of fault fast, so those share the rest.
const SURPLUS_SHARE: f64 = 0.5;
const OTHER_SHARE: f64 = (1.0 - SURPLUS_SHARE) / 4.0;

/// How a log contradicts its probabilities. It names the kind of bet that won the most.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refutation {
    /// An action was drawn too often or too seldom.
    Frequency {
        /// The action.
        action: usize,
        /// Its draws over those that its probabilities imply.
        ratio: f64,
        /// The least probability that was logged for it.
        least_logged: f64,
    },
    /// Too many rounds have the action of the round before.
    Runs,
    /// Too many rounds have the action that their unit last had, in the column with this number.
    Units(usize),
    /// The policy with this number agrees with the draws too often.
    Policy(usize),
    /// The policy with this number names actions that can be drawn, and agrees with the draws too seldom.
    Disagreement(usize),
}

/// Bets whose factor is `1 + stake (weight - 1)`, for an importance weight that is 0 in most rounds. That is
/// `(1 - stake) (1 + odds weight)`, and only the second part is multiplied out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Stakes {
    odds: Grid,
    /// `ln(1 - stake)`.
    drift: Grid,
}

impl Stakes {
    fn new(scale: f64) -> Self {
        let stakes = bets(0.49).map(|bet| scale * bet);
        Self { odds: stakes.map(|stake| stake / (1.0 - stake)), drift: stakes.map(|stake| log1p(-stake)) }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Bettor {
    wealth: Wealth,
    /// The test's rounds in which it did not bet.
    idle: u64,
    /// The rounds with a weight above 0, and the sum of the weights.
    hits: u64,
    weight: f64,
    /// The largest logarithm of a wealth so far, and the mean weight then.
    peak: f64,
    peak_ratio: f64,
}

impl Bettor {
    fn after(rounds: u64) -> Self {
        Self { idle: rounds, ..Self::default() }
    }

    #[inline(always)]
    fn hit(&mut self, stakes: &Stakes, weight: f64) {
        self.hits += 1;
        self.weight += weight;
        self.wealth.multiply(|bet| 1.0 + stakes.odds[bet] * weight);
    }

    /// Bets on an action that was named before the draw, if one was.
    #[inline(always)]
    fn guess(&mut self, stakes: &Stakes, guess: Option<usize>, action: Option<usize>, weight: f64) {
        if guess.is_none() {
            self.idle += 1;
        } else if guess == action {
            self.hit(stakes, weight);
        }
    }

    /// Adds other rounds, this many, in which `other` bet in its place.
    fn merge(&mut self, other: Option<&Self>, rounds: u64) {
        let idle = Self::after(rounds);
        let other = other.unwrap_or(&idle);
        self.wealth.merge(&other.wealth);
        self.idle += other.idle;
        self.hits += other.hits;
        self.weight += other.weight;
        self.peak = 0.0;
    }

    /// Notes its peak. Returns its mean wealth, or 0 for a small one, when no logarithm is needed.
    fn look(&mut self, stakes: &Stakes, rounds: u64) -> f64 {
        let bets = rounds.saturating_sub(self.idle) as f64;
        let rough: Grid = from_fn(|bet| self.wealth.rough_log(bet) + bets * stakes.drift[bet]);
        let largest = rough.into_iter().fold(0.0, f64::at_least);
        if largest > self.peak {
            (self.peak, self.peak_ratio) = (largest, self.weight / bets);
        }
        if largest < log(THRESHOLD) / 2.0 {
            return 0.0;
        }
        (0..COUNT).map(|bet| exp(self.wealth.log(bet) + bets * stakes.drift[bet])).sum::<f64>() / COUNT as f64
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Action {
    surplus: Bettor,
    /// It bets only if every action has a least probability.
    shortage: Bettor,
    least_logged: f64,
}

impl Action {
    fn after(rounds: u64) -> Self {
        Self { surplus: Bettor::after(rounds), shortage: Bettor::after(rounds), least_logged: 1.0 }
    }
}

/// The share of the `index`-th of a list: an even one if its length was fixed. The shares of an open list sum to 1,
/// and favour a list of two.
fn share(index: usize, length: Option<usize>) -> f64 {
    1.0 / length.unwrap_or(if index < 2 { 3 } else { (index + 1) * (index + 2) }) as f64
}

/// Bettors who gain if a log's draws are not what it says.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct DrawTest {
    least_probability: f64,
    /// The number of actions, if it was fixed before the run.
    fixed_actions: Option<usize>,
    /// Of the bets on more draws than the probabilities allow, and on fewer.
    more: Stakes,
    fewer: Stakes,
    actions: Vec<Action>,
    previous: Option<usize>,
    runs: Bettor,
    units: Vec<Bettor>,
    policies: Vec<Bettor>,
    rounds: u64,
    next_look: u64,
    is_refuted: bool,
}

impl DrawTest {
    pub(crate) fn new(fixed_actions: Option<usize>, policies: usize, least_probability: f64) -> Self {
        Self {
            least_probability,
            fixed_actions,
            more: Stakes::new(1.0),
            fewer: Stakes::new(-least_probability),
            actions: vec![Action::after(0); fixed_actions.unwrap_or(0)],
            previous: None,
            runs: Bettor::default(),
            units: Vec::new(),
            policies: vec![Bettor::default(); policies],
            rounds: 0,
            next_look: 1,
            is_refuted: false,
        }
    }

    pub(crate) fn is_valid(&self, actions: usize, policies: usize) -> bool {
        let own = self.actions.iter().flat_map(|action| [&action.surplus, &action.shortage]);
        let mut bettors = own.chain([&self.runs]).chain(&self.units).chain(&self.policies);
        (self.actions.len(), self.policies.len()) == (actions, policies)
            && bettors.all(|bettor| bettor.wealth.is_valid() && bettor.idle <= self.rounds)
    }

    /// Adds a round. `earlier` has the action that its unit last had, for each column of units, and `agreeing` the
    /// importance weights of the policies that have one.
    pub(crate) fn record(
        &mut self,
        (action, probability): (Option<usize>, f64),
        earlier: &[Option<usize>],
        agreeing: impl Iterator<Item = (usize, f64)>,
    ) {
        while self.units.len() < earlier.len() {
            self.units.push(Bettor::after(self.rounds));
        }
        self.rounds += 1;
        let weight = 1.0 / probability;
        dispatch(
            #[inline(always)]
            || {
                if let Some(own) = action.and_then(|action| self.actions.get_mut(action)) {
                    own.least_logged = own.least_logged.at_most(probability);
                    own.surplus.hit(&self.more, weight);
                    if self.least_probability > 0.0 {
                        own.shortage.hit(&self.fewer, 1.0 / probability.at_least(self.least_probability));
                    }
                }
                self.runs.guess(&self.more, self.previous, action, weight);
                for (column, bettor) in self.units.iter_mut().enumerate() {
                    bettor.guess(&self.more, earlier.get(column).copied().flatten(), action, weight);
                }
                for (policy, weight) in agreeing {
                    if let Some(bettor) = self.policies.get_mut(policy) {
                        bettor.hit(&self.more, weight);
                    }
                }
            },
        );
        self.previous = action;
        // This very draw named the action, so its bets begin with the next.
        if action == Some(self.actions.len()) {
            self.actions.push(Action::after(self.rounds));
        }
        if self.rounds >= self.next_look {
            self.look();
        }
    }

    /// Adds draws of one action whose order is unknown. [`look`](Self::look) only once a period has all its totals.
    pub(crate) fn record_total(&mut self, action: usize, probability: f64, count: u64) {
        self.rounds += count;
        self.runs.idle += count;
        let Some(own) = self.actions.get_mut(action) else { return };
        own.least_logged = own.least_logged.at_most(probability);
        let weight = 1.0 / probability.at_least(self.least_probability);
        for (bettor, stakes) in [(&mut own.surplus, &self.more), (&mut own.shortage, &self.fewer)] {
            bettor.hits += count;
            bettor.weight += count as f64 * weight;
            bettor.wealth.multiply_often(|bet| 1.0 + stakes.odds[bet] * weight, count);
        }
    }

    /// Adds the next part of the log, in which each action had the number in `sources`. Only the sum is judged, as
    /// among many honest parts some would fail.
    pub(crate) fn merge(&mut self, other: &Self, sources: &[Option<usize>]) {
        self.actions.resize(sources.len(), Action::after(self.rounds));
        for (own, source) in self.actions.iter_mut().zip(sources) {
            let theirs = source.and_then(|action| other.actions.get(action));
            own.surplus.merge(theirs.map(|theirs| &theirs.surplus), other.rounds);
            own.shortage.merge(theirs.map(|theirs| &theirs.shortage), other.rounds);
            own.least_logged = own.least_logged.min(theirs.map_or(1.0, |theirs| theirs.least_logged));
        }
        self.runs.merge(Some(&other.runs), other.rounds);
        self.units.resize(self.units.len().max(other.units.len()), Bettor::after(self.rounds));
        for (own, theirs) in [(&mut self.units, &other.units), (&mut self.policies, &other.policies)] {
            own.iter_mut().enumerate().for_each(|(index, own)| own.merge(theirs.get(index), other.rounds));
        }
        (self.rounds, self.is_refuted) = (self.rounds + other.rounds, false);
        self.look();
    }

    /// A look costs time for each action, so there are rounds for each between two.
    pub(crate) fn look(&mut self) {
        let rounds = self.rounds;
        self.next_look = rounds + (rounds / 32).clamp(1, 16 * (self.actions.len() as u64 + 2));
        let mut wealth = OTHER_SHARE * self.runs.look(&self.more, rounds);
        for (index, action) in self.actions.iter_mut().enumerate() {
            let own = SURPLUS_SHARE * action.surplus.look(&self.more, rounds)
                + OTHER_SHARE * action.shortage.look(&self.fewer, rounds);
            wealth += share(index, self.fixed_actions) * own;
        }
        let policies = Some(self.policies.len());
        for (bettors, length) in [(&mut self.units, None), (&mut self.policies, policies)] {
            for (index, bettor) in bettors.iter_mut().enumerate() {
                wealth += OTHER_SHARE * share(index, length) * bettor.look(&self.more, rounds);
            }
        }
        self.is_refuted |= wealth >= THRESHOLD;
    }

    fn misses(&self, bettor: &Bettor) -> u64 {
        (self.rounds - bettor.idle).saturating_sub(bettor.hits)
    }

    /// Whether a bettor on repeats was wrong far less often than the actions' frequencies would have it.
    fn beats_chance(&self, bettor: &Bettor) -> bool {
        let share = |action: &Action| action.surplus.hits as f64 / self.rounds as f64;
        let by_chance = 1.0 - self.actions.iter().map(|action| share(action) * share(action)).sum::<f64>();
        (self.misses(bettor) as f64) < 0.5 * by_chance * (self.rounds - bettor.idle) as f64
    }

    /// The likeliest fault, once the log is refuted. Wrong probabilities let every bettor win, so another fault is
    /// named only if its bettor won clearly more.
    pub(crate) fn refutation(&self) -> Option<Refutation> {
        const CLEARLY: f64 = 1.6;
        if !self.is_refuted {
            return None;
        }
        let frequencies = self.actions.iter().enumerate().flat_map(|(action, own)| {
            [&own.surplus, &own.shortage].map(|bettor| {
                let (ratio, least_logged) = (bettor.peak_ratio, own.least_logged);
                (CLEARLY * bettor.peak, Refutation::Frequency { action, ratio, least_logged })
            })
        });
        // Any column repeats where the log has runs. It is the cause if it foretells the action better than they do.
        let units = self.units.iter().enumerate().map(|(column, bettor)| {
            let factor = if self.misses(bettor) < self.misses(&self.runs) { CLEARLY } else { 1.0 / CLEARLY };
            (bettor, factor, Refutation::Units(column))
        });
        let repeats = units.chain([(&self.runs, 1.0, Refutation::Runs)]).map(|(bettor, factor, fault)| {
            (
                if self.beats_chance(bettor) { factor * CLEARLY * CLEARLY } else { factor.min(1.0) }
                    * bettor.peak,
                fault,
            )
        });
        let policies =
            self.policies.iter().enumerate().map(|(policy, own)| (own.peak, Refutation::Policy(policy)));
        frequencies.chain(repeats).chain(policies).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, fault)| fault)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_of_an_open_list_sum_to_one() {
        let total: f64 = (0..100_000).map(|index| share(index, None)).sum();
        assert!((0.9999..=1.0).contains(&total));
    }

    /// The step on which the proof rests.
    #[test]
    fn a_round_multiplies_each_wealth_by_one_on_average() {
        let probabilities = [0.05, 0.25, 0.7];
        let mut means = [[0.0; COUNT]; 5];
        for (action, probability) in probabilities.into_iter().enumerate() {
            let mut test = DrawTest::new(Some(3), 1, 0.05);
            test.previous = Some(2);
            test.record(
                (Some(action), probability),
                &[Some(1)],
                [(0, (1.0 / 3.0) / probability)].into_iter(),
            );
            let Action { surplus, shortage, .. } = &test.actions[0];
            let more =
                [surplus, &test.runs, &test.units[0], &test.policies[0]].map(|bettor| (bettor, &test.more));
            for (means, (bettor, stakes)) in
                means.iter_mut().zip(more.into_iter().chain([(shortage, &test.fewer)]))
            {
                for (bet, mean) in means.iter_mut().enumerate() {
                    *mean += probability * exp(bettor.wealth.log(bet) + stakes.drift[bet]);
                }
            }
        }
        assert!(means.as_flattened().iter().all(|mean| (mean - 1.0).abs() < 1e-12));
    }
}
