//! What the actions have in common, and how far they differ, by empirical Bayes.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::matrix::Symmetric;
use super::regression::{Arm, Belief, Regression, product};
use super::terms::{KINDS, Kind};
use crate::linalg::kernels::add_scaled;

/// The most steps of conjugate gradients in one refit. The next refit goes on from there.
const STEPS: usize = 10;

/// What is added to the squared effects of the intercepts, and of each other kind for log-odds and for amounts. With
/// no data that gives the first variances, and it keeps the later ones from 0.
const LEAST_INTERCEPTS: f64 = 0.05;
const LEAST_SQUARES: [f64; 2] = [0.01, 0.001];
/// The usual variance of what the actions' features leave.
const RESIDUAL: f64 = 0.003;

/// The shared weights are normal about an anchor, and each arm's are normal about the shared ones. All variances are
/// in units of the noise's, and start at 1.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Prior {
    pub(super) mean: Vec<f64>,
    anchor: Vec<f64>,
    /// By column, the variance of an arm's weight.
    pub(super) own: Vec<f64>,
    /// By kind of column and for the tail, the variance of an arm's weight and that of the shared one.
    kinds: [[f64; 2]; KINDS],
    pub(super) tail: [f64; 2],
    /// Whether the actions' features have had their say, so that little is expected to be left.
    pub(super) is_residual: bool,
}

impl Default for Prior {
    fn default() -> Self {
        let none = Vec::new;
        Self {
            mean: none(),
            anchor: none(),
            own: none(),
            kinds: [[1.0; 2]; KINDS],
            tail: [1.0; 2],
            is_residual: false,
        }
    }
}

/// A variance is the sum of some weights' squares over the number of them that the data have settled (MacKay, 1992).
#[derive(Clone, Copy, Default)]
struct Evidence {
    squares: f64,
    settled: f64,
}

impl Evidence {
    /// The variance, if `count` more weights had the variance `usual`.
    fn variance(self, count: f64, usual: f64) -> f64 {
        ((self.squares + count * usual) / (self.settled + count)).clamp(1e-8, 1e6)
    }
}

impl Prior {
    #[inline]
    pub(super) fn grow(&mut self, kinds: &[Kind]) {
        for &kind in kinds.iter().skip(self.mean.len()) {
            self.mean.push(0.0);
            self.anchor.push(0.0);
            self.own.push(self.kinds[kind as usize][0]);
        }
    }

    fn usual(&self) -> f64 {
        if self.is_residual { RESIDUAL } else { 1.0 }
    }

    pub(super) fn take_residuals(&mut self) {
        if !std::mem::replace(&mut self.is_residual, true) && self.mean.is_empty() {
            (self.kinds, self.tail) = ([[self.usual(); 2]; KINDS], [self.usual(); 2]);
        }
    }

    pub(super) fn is_valid(&self, columns: usize) -> bool {
        let variances = self.own.iter().chain(self.kinds.as_flattened()).chain(&self.tail);
        [&self.anchor, &self.own].iter().all(|list| list.len() == self.mean.len())
            && self.mean.len() <= columns
            && variances.copied().all(|variance| variance > 0.0)
    }

    /// What is believed of an arm that has learnt nothing.
    pub(super) fn belief(&self, block: &[f64]) -> Belief {
        let variance = zip(block, &self.own).map(|(term, variance)| term * term * variance).sum();
        Belief { mean: product(&self.mean, block), variance }
    }

    /// Keeps what the shared weights were, for a fit that has lost the rows behind them.
    pub(super) fn drop_anchor(&mut self) {
        self.anchor.clone_from(&self.mean);
    }

    /// The posterior mean of an arm's weights, from the rows' weighted sums of targets.
    pub(super) fn weights(&self, covariance: &Symmetric, sums: &[f64]) -> Vec<f64> {
        let pulls: Vec<f64> = zip(sums, zip(&self.mean, &self.own))
            .map(|(sum, (mean, variance))| sum + mean / variance)
            .collect();
        let mut weights = Vec::new();
        covariance.times(&pulls, &mut weights);
        weights
    }

    /// Finds the likeliest shared weights, by conjugate gradients on their log-posterior with the arms' summed out.
    fn centre(&mut self, arms: &[&mut Arm], kinds: &[Kind]) {
        let (size, own) = (self.mean.len(), &self.own);
        let precisions: Vec<f64> = kinds.iter().map(|&kind| 1.0 / self.kinds[kind as usize][1]).collect();
        let mut slope: Vec<f64> =
            (0..size).map(|at| (self.anchor[at] - self.mean[at]) * precisions[at]).collect();
        let mut diagonal = precisions.clone();
        for arm in arms {
            let weights = self.weights(&arm.covariance, arm.memory.sums());
            for at in 0..size {
                slope[at] += (weights[at] - self.mean[at]) / own[at];
                diagonal[at] += arm.settled(at, own[at]) / own[at];
            }
        }
        let (mut direction, mut last, mut first, mut work) =
            (vec![0.0; size], f64::INFINITY, None, Vec::new());
        for _ in 0..STEPS {
            let gain: f64 = zip(&slope, &diagonal).map(|(slope, diagonal)| slope * slope / diagonal).sum();
            if gain <= 1e-3 * *first.get_or_insert(gain) {
                break;
            }
            (0..size).for_each(|at| direction[at] = slope[at] / diagonal[at] + gain / last * direction[at]);
            let mut curved: Vec<f64> = (0..size).map(|at| direction[at] * precisions[at]).collect();
            let pulls: Vec<f64> = (0..size).map(|at| direction[at] / own[at]).collect();
            for arm in arms {
                arm.covariance.times(&pulls, &mut work);
                (0..size).for_each(|at| curved[at] += (direction[at] - work[at]) / own[at]);
            }
            let curvature = product(&direction, &curved);
            if curvature <= 0.0 {
                break;
            }
            add_scaled(&mut self.mean, gain / curvature, &direction);
            add_scaled(&mut slope, -gain / curvature, &curved);
            last = gain;
        }
    }

    /// One step towards the likeliest variances.
    fn rescale(&mut self, arms: &[&mut Arm], kinds: &[Kind], noise: Option<f64>) {
        let (least, noise) = (LEAST_SQUARES[usize::from(noise.is_some())], noise.unwrap_or(1.0));
        let (mut by_kind, mut of_tail) = ([[Evidence::default(); 2]; KINDS], [Evidence::default(); 2]);
        for (at, &kind) in kinds.iter().enumerate() {
            let squares: f64 = arms.iter().map(|arm| (arm.mean[at] - self.mean[at]).powi(2)).sum();
            let settled: f64 = arms.iter().map(|arm| arm.settled(at, self.own[at])).sum();
            let shared = settled / (settled + self.own[at] / self.kinds[kind as usize][1]);
            let is_like_tail = !matches!(kind, Kind::Intercept | Kind::Bend);
            for [own, common] in
                [&mut by_kind[kind as usize]].into_iter().chain(is_like_tail.then_some(&mut of_tail))
            {
                own.squares += squares / noise;
                own.settled += settled;
                common.squares += (self.mean[at] - self.anchor[at]).powi(2) / noise;
                common.settled += shared;
            }
        }
        for (at, &kind) in kinds.iter().enumerate() {
            let squares = if kind == Kind::Intercept { LEAST_INTERCEPTS } else { least };
            let count = if self.is_residual { 1.0 } else { squares / (kind.scale() * kind.scale()) };
            self.kinds[kind as usize] = by_kind[kind as usize].map(|part| part.variance(count, self.usual()));
            self.own[at] = self.kinds[kind as usize][0];
        }
        self.tail = of_tail.map(|part| part.variance(0.3, self.usual()));
    }
}

impl Arm {
    /// The share of a weight's prior variance that the data have removed.
    fn settled(&self, column: usize, variance: f64) -> f64 {
        (1.0 - self.covariance.get(column, column) / variance).clamp(0.0, 1.0)
    }
}

impl Regression {
    /// Fits the prior to the rows that are remembered, and each arm to both.
    pub(super) fn refit(&mut self, kinds: &[Kind]) {
        let has_learnt = |arm: &&mut Arm| !arm.mean.is_empty();
        self.arms.iter_mut().filter(has_learnt).for_each(|arm| arm.grow(&self.prior, kinds.len()));
        let has_forgotten = self.review(self.noise.unwrap_or(1.0));
        let (prior, mut arms): (_, Vec<_>) =
            (&mut self.prior, self.arms.iter_mut().filter(has_learnt).collect());
        // The first pass has the covariances that the rows have left, unless some are forgotten.
        for pass in 0..2 {
            for arm in arms.iter_mut().filter(|_| pass > 0 || has_forgotten) {
                arm.covariance = arm.memory.products().posterior(&prior.own);
            }
            prior.centre(&arms, kinds);
            arms.iter_mut().for_each(|arm| arm.mean = prior.weights(&arm.covariance, arm.memory.sums()));
            if pass == 0 {
                prior.rescale(&arms, kinds, self.noise);
            }
        }
        arms.iter_mut().for_each(|arm| arm.forecast(prior));
    }
}
