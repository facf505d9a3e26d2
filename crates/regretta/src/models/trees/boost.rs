//! Gradient boosting with Newton steps on the held rows.

use std::iter::zip;

use super::Held;
use super::grow::{Grower, Question};
use super::pull::{self, Errors};
use crate::linalg::kernels::dispatch;
use crate::models::losses::{Family, Logistic, Loss, Squared, TargetKind};

pub(super) const DEPTH: usize = 6;
pub(super) const LEAVES: usize = 1 << DEPTH;
/// The share of its Newton step that a leaf takes.
const RATE: f64 = 0.3;
/// [`Errors::near`], in units of the mean error.
const NEAR: f64 = 0.6;
/// Trees find a pattern if this many, of this depth, explain unseen rows by this many standard errors.
const TRIAL: (usize, usize, f64) = (8, 3, 3.0);

pub(super) struct Boosting {
    loss: Loss,
    targets: Vec<f64>,
    weights: Vec<f64>,
    scores: Vec<f64>,
    pub(super) errors: Errors,
    /// Each row's pull and curvature over the prior's curvature. A pull is also in `unit`s, so both fit any scale.
    pub(super) pulls: Vec<[f32; 2]>,
    pub(super) prior: f64,
    unit: f64,
}

pub(super) fn quantile(values: impl Iterator<Item = f64>, level: f64) -> Option<f64> {
    let mut values: Vec<f64> = values.collect();
    let place = (level * values.len().checked_sub(1)? as f64) as usize;
    Some(*values.select_nth_unstable_by(place, f64::total_cmp).1)
}

impl Boosting {
    /// Starts from these scores of the rows. `None` if they leave nothing to explain.
    pub(super) fn new(loss: Loss, rows: &[Held], scores: Vec<f64>) -> Option<Self> {
        let unlimited = Errors { limit: f64::MAX, near: 1.0 };
        let sizes = zip(rows, &scores).map(|(row, &score)| unlimited.pull(loss, score, row.target)[0].abs());
        let limit = 2.0 * quantile(sizes.clone(), 0.99)?;
        let usual = sizes.map(|size| size.min(limit)).sum::<f64>() / rows.len() as f64;
        let mut boosting = Self {
            loss,
            targets: rows.iter().map(|row| row.target).collect(),
            weights: rows.iter().map(|row| row.weight).collect(),
            scores,
            errors: Errors { limit, near: NEAR * usual },
            pulls: Vec::new(),
            prior: 1.0,
            unit: if matches!(loss.target_kind(), TargetKind::Number) { usual } else { 1.0 },
        };
        (usual > 1e-100).then(|| {
            boosting.update_pulls();
            boosting
        })
    }

    #[inline(always)]
    fn raw_pulls(&self, loss: impl Family) -> Vec<[f64; 3]> {
        let mut pulls = vec![[0.0; 3]; self.scores.len()];
        for (pull, (&score, &target)) in zip(&mut pulls, zip(&self.scores, &self.targets)) {
            *pull = self.errors.pull(loss, score, target);
        }
        pulls
    }

    fn update_pulls(&mut self) {
        let raw = dispatch(
            #[inline(always)]
            || match self.loss {
                Loss::Squared => self.raw_pulls(Squared),
                Loss::Logistic => self.raw_pulls(Logistic),
                other => self.raw_pulls(other),
            },
        );
        let (mut errors, mut curvatures) = (0.0, 0.0);
        for ([error, _, curvature], weight) in zip(&raw, &self.weights) {
            errors += error.abs();
            curvatures += weight * curvature;
        }
        let count = raw.len() as f64;
        self.errors.near = NEAR * (errors / count).max(1e-6 * self.unit);
        self.prior = pull::prior(self.loss, curvatures / count).max(1e-300);
        let (per_prior, per_unit) = (1.0 / self.prior, 1.0 / self.unit);
        let scaled = |([_, pull, curvature], weight): (&[f64; 3], &f64)| {
            [pull * per_unit, *curvature].map(|value| (weight * value * per_prior) as f32)
        };
        self.pulls = zip(&raw, &self.weights).map(scaled).collect();
    }

    /// Fits a tree to every `stride`-th row, and adds it to all scores. Writes its questions, and returns its leaves.
    pub(super) fn add_tree(
        &mut self,
        grower: &mut Grower,
        stride: usize,
        questions: &mut [Question],
    ) -> [f64; LEAVES] {
        grower.grow((0..self.scores.len() as u32).step_by(stride), &self.pulls, questions);
        let places = grower.leaves(questions);
        let mut sums = [[0.0_f32; 2]; LEAVES];
        for (&place, pull) in zip(&places, &self.pulls).step_by(stride) {
            let sum = &mut sums[usize::from(place) % LEAVES];
            *sum = [sum[0] + pull[0], sum[1] + pull[1]];
        }
        let leaves = sums.map(|[pull, curvature]| RATE * self.unit * f64::from(pull / (curvature + 1.0)));
        zip(&mut self.scores, places)
            .for_each(|(score, place)| *score += leaves[usize::from(place) % LEAVES]);
        self.update_pulls();
        leaves
    }

    /// Whether a few small trees, fitted to the even rows, explain the odd rows' pulls beyond chance.
    pub(super) fn finds_a_pattern(mut self, grower: &mut Grower) -> bool {
        let (pulls, scores) = (self.pulls.clone(), self.scores.clone());
        for _ in 0..TRIAL.0 {
            self.add_tree(grower, 2, &mut [Question::default(); TRIAL.1]);
        }
        let product = |row: usize| f64::from(pulls[row][0]) * (self.scores[row] - scores[row]) / self.unit;
        let products = (1..scores.len()).step_by(2).map(product);
        products.clone().sum::<f64>()
            > TRIAL.2 * products.map(|product| product * product).sum::<f64>().sqrt()
    }
}
