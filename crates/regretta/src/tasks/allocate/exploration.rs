//! The probability with which an action is tried when another seems better. It is what buys the certificate.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use crate::numerics::Real;

/// The share that is spread evenly at first. With less, a few thousand rounds certify no lead over the fixed actions.
const EVEN_SHARE: f64 = 0.07;
/// Later that share is `sqrt(THINNING x actions / outcomes)`, so its cost grows only like a square root.
const THINNING: f64 = 1.5;
/// An action is told from the best once it has been drawn this many times its variance over its squared gap.
const EVIDENCE: f64 = 10.0;
/// The most of the probability that close calls may take, all together.
const MAX_SHARE: f64 = 0.2;
/// Rewards with no noise at all would make the posterior singular.
const LEAST_DISPERSION: f64 = 1e-3;
/// The largest variance of a reward from 0 to 1.
const PRIOR_VARIANCE: f64 = 0.25;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Record {
    /// A recent mean of how far it seemed behind each round's best action.
    gap: f64,
    outcomes: u64,
    squared_errors: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Exploration {
    rounds: u64,
    outcomes: u64,
    actions: Vec<Record>,
    /// Recent means of the squared errors, and of how much less they are than if each reward were 0 or 1.
    noise: f64,
    steadiness: f64,
}

impl Exploration {
    pub(super) fn extend_to(&mut self, actions: usize) {
        self.actions.resize_with(actions, Record::default);
    }

    pub(super) fn actions(&self) -> usize {
        self.actions.len()
    }

    /// Each action's least probability in a round with these scores: an even share, or more by inverse-gap weights.
    ///
    /// The gap is a mean over contexts, as the certificate compares whole totals. An action that is close in this
    /// context alone is already tried by optimism.
    pub(super) fn least_probabilities(&mut self, scores: &[f64]) -> Vec<f64> {
        self.rounds += 1;
        let share = 2.0 / (self.rounds as f64 + 1.0);
        let best = scores.iter().copied().fold(f64::NEG_INFINITY, f64::at_least);
        let count = self.actions.len() as f64;
        let outcomes = self.outcomes as f64;
        let even = EVEN_SHARE.min((THINNING * count / outcomes).sqrt()) / count;
        let most = MAX_SHARE / count;
        let least = |(action, score): (&mut Record, &f64)| {
            action.gap += share * ((best - score).at_most(1.0) - action.gap);
            let errors = EVIDENCE * (PRIOR_VARIANCE + action.squared_errors);
            let evidence = outcomes * action.gap * action.gap * (action.outcomes as f64 + 1.0);
            (errors / (count * errors + evidence)).at_most(most).at_least(even)
        };
        zip(&mut self.actions, scores).map(least).collect()
    }

    /// Learns a reward, and what was expected of it. Returns its variance over that of a coin with the same mean,
    /// which is exactly 1 for rewards of 0 and 1.
    pub(super) fn learn(&mut self, action: usize, reward: f64, expected: f64) -> f64 {
        let square = (reward - expected) * (reward - expected);
        self.outcomes += 1;
        self.actions[action].outcomes += 1;
        self.actions[action].squared_errors += square;
        let share = 2.0 / (self.outcomes as f64 + 1.0);
        self.noise += share * (square - self.noise);
        self.steadiness += share * (reward * (1.0 - reward) - self.steadiness);
        // A few errors can all be small by chance, so the estimate starts from 1.
        let measured = if self.steadiness > 0.0 { self.noise / (self.noise + self.steadiness) } else { 1.0 };
        measured.max(share).max(LEAST_DISPERSION)
    }
}
