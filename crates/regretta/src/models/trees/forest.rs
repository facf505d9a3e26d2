//! One set of boosted trees: how it is fitted to the held rows, and how its leaves go on learning.

use std::iter::{once, zip};

use serde::{Deserialize, Serialize};

use super::Held;
use super::bins::{Binning, Clock, MAX_COLUMNS};
use super::boost::{Boosting, DEPTH, LEAVES, quantile};
use super::grow::{Grower, Question};
use super::pull::{Errors, PRIOR_ROWS};
use crate::models::filter::{Estimate, Filter};
use crate::models::losses::Family;
use crate::models::{Feature, Loss};

pub(super) const TREES: usize = 64;
/// The share of the linear model's prediction that the trees add to. They would have to undo some of the whole.
const SLOPE: f64 = 0.5;
/// The share of a row's error that its slow and its quick leaves take up between them.
const RATES: [f64; 2] = [0.05, 0.25];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Forest {
    binning: Binning,
    intercept: f64,
    questions: Vec<[Question; DEPTH]>,
    /// Each tree's leaves in turn, as the slow and the quick rate have left them.
    leaves: Vec<[f64; 2]>,
    errors: Errors,
    /// The curvature of a usual row.
    curvature: f64,
}

/// The scores of a line that is fitted to the rows in hindsight, with the linear prediction as one more column. What
/// that explains, the linear model will soon learn itself, and trees would then be slow to give way.
fn refitted(loss: Loss, rows: &[Held]) -> Vec<f64> {
    let level = loss.quantile_level();
    // One pass is enough for least squares, but not for a loss with bounded slopes.
    let loss = if loss.likelihood().is_least_squares() { Loss::Squared } else { loss };
    let (mut filter, mut estimate) = (Filter::new(loss, true), Estimate::default());
    let widened = |row: &Held| -> Vec<Feature> {
        once((0, row.linear)).chain(row.features.iter().map(|&(index, value)| (index + 1, value))).collect()
    };
    for row in rows {
        let features = widened(row);
        filter.estimate(loss, &features, &mut estimate);
        filter.learn(loss, &features, &mut estimate, row.target, row.weight);
    }
    let scores: Vec<f64> =
        rows.iter().map(|row| filter.estimate(loss, &widened(row), &mut estimate)).collect();
    let errors = zip(rows, &scores).map(|(row, score)| row.target - score);
    let shift = level.and_then(|level| quantile(errors, level)).unwrap_or(0.0);
    scores.into_iter().map(|score| score + shift).collect()
}

impl Forest {
    /// Unless trees are `trusted`, there are none if the linear model leaves no pattern.
    pub(super) fn fit(loss: Loss, rows: &[Held], clocks: &[Clock], trusted: bool) -> Option<Self> {
        let intercept = (1.0 - SLOPE) * quantile(rows.iter().map(|row| row.linear), 0.5)?;
        let linear = rows.iter().map(|row| row.linear);
        let mut boosting =
            Boosting::new(loss, rows, linear.clone().map(|linear| intercept + SLOPE * linear).collect())?;
        let binning = Binning::new(rows, clocks, &boosting.pulls)?;
        let mut bins = vec![0; rows.len() * binning.columns()];
        for (row, bins) in zip(rows, bins.chunks_mut(binning.columns())) {
            binning.write(&row.features, row.linear, bins);
        }
        let mut grower = Grower::new(bins, binning.columns());
        let mut leaves_a_pattern = |scores| {
            Boosting::new(loss, rows, scores).is_some_and(|trial| trial.finds_a_pattern(&mut grower))
        };
        // Under these losses the linear model keeps up with that line.
        let is_quick = matches!(loss, Loss::Squared | Loss::Logistic);
        let is_needed = trusted
            || (leaves_a_pattern(linear.collect()) && (is_quick || leaves_a_pattern(refitted(loss, rows))));
        if !is_needed {
            return None;
        }
        let mut questions = vec![[Question::default(); DEPTH]; TREES];
        let leaves = questions.iter_mut().flat_map(|tree| boosting.add_tree(&mut grower, 1, tree));
        let leaves = leaves.map(|leaf| [leaf; 2]).collect();
        let Boosting { errors, prior, .. } = boosting;
        Some(Self { binning, intercept, questions, leaves, errors, curvature: prior / PRIOR_ROWS })
            .filter(Self::is_valid)
    }

    /// The row's leaf in each tree.
    pub(super) fn find_leaves(&self, row: &[Feature], linear: f64) -> [u8; TREES] {
        let (mut bins, mut places) = ([0; MAX_COLUMNS], [0; TREES]);
        self.binning.write(row, linear, &mut bins);
        for (place, questions) in zip(&mut places, &self.questions) {
            for &Question(column, cut) in questions {
                *place = 2 * *place + u8::from(bins[usize::from(column) % MAX_COLUMNS] > cut);
            }
        }
        places
    }

    /// The predictions of the slow and of the quick leaves.
    pub(super) fn scores(&self, linear: f64, places: &[u8; TREES]) -> [f64; 2] {
        let leaves = zip(self.leaves.as_chunks::<LEAVES>().0, places)
            .map(|(leaves, &place)| leaves[usize::from(place) % LEAVES]);
        leaves.fold([self.intercept + SLOPE * linear; 2], |sums, leaf| [sums[0] + leaf[0], sums[1] + leaf[1]])
    }

    /// A gradient step on the row's leaves, in which the loss is convex.
    pub(super) fn learn(&mut self, loss: Loss, row: &Held, places: &[u8; TREES]) {
        let scores = self.scores(row.linear, places);
        let steps = [0, 1].map(|pace| {
            let [_, pull, curvature] = self.errors.pull(loss, scores[pace], row.target);
            // However heavy, a row moves its prediction no further than to its target.
            let share = (row.weight * RATES[pace] / self.curvature).min(1.0 / curvature.max(self.curvature));
            share * pull / TREES as f64
        });
        for (leaves, &place) in zip(self.leaves.as_chunks_mut::<LEAVES>().0, places) {
            let leaf = &mut leaves[usize::from(place) % LEAVES];
            *leaf = [leaf[0] + steps[0], leaf[1] + steps[1]];
        }
    }

    pub(super) fn is_valid(&self) -> bool {
        let Errors { limit, near } = self.errors;
        self.binning.is_valid()
            && self.questions.len() == TREES
            && self.leaves.len() == TREES * LEAVES
            && self.leaves.as_flattened().iter().all(|leaf| leaf.is_finite())
            && [limit, near, self.curvature].iter().all(|&size| size > 0.0)
    }
}
