//! Boosted trees on top of the linear model. They are rebuilt from the latest rows as the stream grows, and in between
//! their leaves learn row by row. `docs/methods/trees.md` describes the method.

mod bins;
mod boost;
mod forest;
mod grow;
mod pull;

use std::collections::VecDeque;
use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::baseline_mixture::{BaselineMixture, Mixed};
use super::losses::Family;
use super::{Example, Feature, Loss, check_row};
pub use bins::Clock;
use forest::{Forest, TREES};

/// The rows after which trees are first tried.
const FIRST_BUILD: u64 = 64;
/// The most rows that are held, and the most entries in them all.
const MAX_ROWS: usize = 1 << 13;
const MAX_ENTRIES: usize = 1 << 20;
/// The mixture begins as if the linear model had led for this many rows, which leaves the trees 1% of the weight.
const HEAD_START: u64 = 3;
/// The forests that are kept. Their mean varies less than one does, and remembers rows that are no longer held.
const FORESTS: usize = 4;

/// A row that the next trees will be fitted to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Held {
    features: Box<[Feature]>,
    /// What the linear model predicted for it, before it knew the target.
    linear: f64,
    target: f64,
    weight: f64,
}

/// The work on the row last predicted: the linear model's prediction, and the row's leaves in each forest.
#[derive(Clone, Debug, Default)]
pub(super) struct Located {
    linear: f64,
    leaves: Vec<[u8; TREES]>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Trees {
    pub(super) clocks: Vec<Clock>,
    held: VecDeque<Held>,
    entries: usize,
    /// The rows so far, and their number at the last rebuild.
    rounds: u64,
    rebuilt_at: u64,
    /// Oldest first.
    forests: VecDeque<Forest>,
    /// Of the linear model, and the trees with slow and with quick leaves. It begins with the first forest.
    mixture: Option<BaselineMixture>,
}

impl Trees {
    /// Finds the leaves of a row for which the linear model `expected` this.
    pub(super) fn locate(&self, loss: Loss, row: &[Feature], expected: f64, located: &mut Located) {
        located.linear = loss.link(expected);
        located.leaves.clear();
        located.leaves.extend(self.forests.iter().map(|forest| forest.find_leaves(row, located.linear)));
    }

    /// Mixes the trees into that. `limit` cuts off a prediction as the linear model's is.
    pub(super) fn forecast(
        &self,
        loss: Loss,
        located: &Located,
        expected: f64,
        limit: impl Fn(f64) -> f64,
    ) -> Option<Mixed> {
        let mixture = self.mixture.as_ref()?;
        let mut means = [0.0; 2];
        for (forest, leaves) in zip(&self.forests, &located.leaves) {
            let scores = forest.scores(located.linear, leaves);
            means = [0, 1].map(|pace| means[pace] + scores[pace] / self.forests.len() as f64);
        }
        let [slow, quick] = means.map(|score| loss.interior(loss.expectation(limit(score))));
        Some(mixture.mix(loss, [expected, slow, quick]))
    }

    /// The trees' share of the next prediction, beside the linear model's.
    pub(super) fn share(&self) -> f64 {
        self.mixture.as_ref().map_or(0.0, |mixture| 1.0 - mixture.weights()[0])
    }

    /// Learns the row just located, for which it served `mixed`.
    pub(super) fn learn(
        &mut self,
        loss: Loss,
        Example { features, target, weight }: Example<'_>,
        located: &Located,
        mixed: Option<&Mixed>,
    ) {
        self.rounds += 1;
        if let Some((mixture, mixed)) = self.mixture.as_mut().zip(mixed) {
            mixture.learn(loss, mixed, mixed.baselines(), target, weight);
        }
        let features = features.iter().copied().filter(|&(_, value)| value != 0.0).collect();
        let row = Held { features, linear: located.linear, target, weight };
        zip(&mut self.forests, &located.leaves).for_each(|(forest, leaves)| forest.learn(loss, &row, leaves));
        self.hold(row);
        // After each quarter of growth, and before any row would be dropped unused.
        let wait = (self.rebuilt_at / 4).min(MAX_ROWS as u64);
        if self.rounds >= FIRST_BUILD.max(self.rebuilt_at + wait) {
            self.rebuilt_at = self.rounds;
            self.rebuild(loss);
        }
    }

    fn hold(&mut self, row: Held) {
        self.entries += row.features.len();
        while self.held.len() >= MAX_ROWS || self.entries > MAX_ENTRIES {
            let Some(oldest) = self.held.pop_front() else { break };
            self.entries -= oldest.features.len();
        }
        self.held.push_back(row);
    }

    #[cold]
    fn rebuild(&mut self, loss: Loss) {
        let is_leading = self.share() > 0.5;
        let Some(forest) = Forest::fit(loss, self.held.make_contiguous(), &self.clocks, is_leading) else {
            return;
        };
        if self.forests.len() >= FORESTS {
            self.forests.pop_front();
        }
        self.forests.push_back(forest);
        self.mixture.get_or_insert_with(|| BaselineMixture::new(loss, HEAD_START));
    }

    pub(super) fn is_valid(&self, loss: Loss) -> bool {
        let is_sound = |row: &Held| {
            check_row(&row.features).is_ok() && loss.check(row.target).is_ok() && row.weight >= 0.0
        };
        self.held.len() <= MAX_ROWS
            && self.held.iter().all(is_sound)
            && self.entries == self.held.iter().map(|row| row.features.len()).sum::<usize>()
            && (self.rebuilt_at..u64::MAX / 2).contains(&self.rounds)
            && self.forests.iter().all(Forest::is_valid)
            && self
                .mixture
                .as_ref()
                .map_or(self.forests.is_empty(), |mixture| mixture.is_valid() && !self.forests.is_empty())
    }
}
