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
/// The most of the probability that close calls may take at first, all together.
const MAX_SHARE: f64 = 0.2;
/// The largest variance of a reward from 0 to 1.
const PRIOR_VARIANCE: f64 = 0.25;

/// It counts in units of the rewards' own size.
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
}

impl Exploration {
    pub(super) fn extend_to(&mut self, actions: usize) {
        self.actions.resize_with(actions, Record::default);
    }

    pub(super) fn actions(&self) -> usize {
        self.actions.len()
    }

    /// Writes each action's least probability in a round with these scores: an even share, or more by inverse-gap
    /// weights. `count` of the actions are available, and they take as much learning as `unknowns` unrelated ones.
    ///
    /// The gap is a mean over contexts, as the certificate compares whole totals. An action that is close in this
    /// context alone is already tried by optimism.
    pub(super) fn least_probabilities(
        &mut self,
        scores: &[f64],
        count: f64,
        unknowns: f64,
        least: &mut Vec<f64>,
    ) {
        self.rounds += 1;
        let share = 2.0 / (self.rounds as f64 + 1.0);
        let best = scores.iter().copied().fold(f64::NEG_INFINITY, f64::at_least);
        let outcomes = self.outcomes as f64;
        let thinned = |count: f64| (THINNING * count / outcomes).sqrt();
        // Close calls cost least to get wrong, so their share thins out too, and does not grow with many actions.
        let (even, most) = (
            EVEN_SHARE.min(thinned(unknowns)) / count,
            MAX_SHARE.min(2.0 * thinned(unknowns.min(5.0))) / count,
        );
        let probability = |(action, &score): (&mut Record, &f64)| {
            let gap = if score > f64::NEG_INFINITY { (best - score).at_most(1.0) } else { action.gap };
            action.gap += share * (gap - action.gap);
            let errors = EVIDENCE * (PRIOR_VARIANCE + action.squared_errors);
            let evidence = outcomes * action.gap * action.gap * (action.outcomes as f64 + 1.0);
            (errors / (count * errors + evidence)).at_most(most).at_least(even)
        };
        least.extend(zip(&mut self.actions, scores).map(probability));
    }

    /// Learns how far a reward was from what was expected.
    pub(super) fn learn(&mut self, action: usize, error: f64) {
        self.outcomes += 1;
        self.actions[action].outcomes += 1;
        self.actions[action].squared_errors += (error * error).at_most(100.0);
    }
}
