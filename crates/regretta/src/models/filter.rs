//! Online Newton as a Gaussian belief about the weights: a full covariance for a block of features, and one
//! variance each for the rest. Every prior is scaled to its feature, so units do not matter.

use serde::{Deserialize, Serialize};

use super::likelihood::{Margin, Update};
use super::moments::{Moments, NEGLIGIBLE};
use super::{Feature, Loss, Slots, Table};
use crate::numerics::LeastSquares;

/// The prior variance of the log-odds that the intercept, or a feature outside the block, can add.
const PRIOR_VARIANCE: f64 = 4.0;
/// After this many values the rows outweigh the prior, so it stays: one outlier would raise it above them all.
const SETTLED: f64 = 32.0;
/// With logistic loss the covariance is updated once the rows since the last update would have shrunk it by this
/// share. So all of the early and the unusual rows update it, and ever fewer of the others.
const NOTICEABLE: f64 = 1.0 / 256.0;

/// The mean and the variance of a weight outside the block, and the feature's largest size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Belief(f64, f64, f64);

impl Belief {
    /// The belief in the units of a feature that has now reached this value.
    #[inline]
    fn rescaled(self, value: f64) -> Self {
        let Self(mean, variance, size) = self;
        match value.abs() {
            larger if larger <= size || larger < NEGLIGIBLE => self,
            larger if size == 0.0 => Self(0.0, PRIOR_VARIANCE / (larger * larger), larger),
            larger => Self(mean * (size / larger), variance * (size / larger) * (size / larger), larger),
        }
    }
}

/// A row as the filter sees it.
#[derive(Clone, Debug, Default)]
pub(super) struct Estimate {
    pub(super) dense: Vec<f64>,
    work: Vec<f64>,
    rest: Vec<Feature>,
    block_mean: f64,
    block_variance: f64,
    mean: f64,
    variance: f64,
    /// Averaging the logistic function over an uncertain margin shrinks the log-odds by about this factor.
    moderation: f64,
    /// The target that the prediction expects.
    pub(super) expected: f64,
}

impl Estimate {
    fn margin(&self) -> Margin {
        Margin {
            mean: self.mean,
            variance: self.variance,
            moderation: self.moderation,
            expected: self.expected,
        }
    }

    pub(super) fn variance(&self) -> f64 {
        self.variance
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Filter {
    loss: Loss,
    rounds: u64,
    pub(super) slots: Slots,
    pub(super) block: LeastSquares,
    pub(super) moments: Moments,
    /// Whether the block has overflowed; it then takes no new features, and sheds its sparse ones.
    wide: bool,
    rest: Table<Belief>,
    /// The part of the intercept that shed features left behind.
    offset: f64,
    /// The leverage of the rows that the covariance has not taken in.
    deferred: f64,
}

impl Filter {
    pub(super) fn new(loss: Loss, shifted: bool) -> Self {
        let mut block = LeastSquares::new(1);
        if let Some(precision) = loss.intercept_precision() {
            block.shrink(0, precision);
        }
        let (slots, mut moments) = (Slots::new(shifted), Moments::default());
        moments.grow(1);
        Self {
            loss,
            rounds: 0,
            slots,
            block,
            moments,
            wide: false,
            rest: Table::default(),
            offset: 0.0,
            deferred: 0.0,
        }
    }

    pub(super) fn rounds(&self) -> u64 {
        self.rounds
    }

    /// Fills `view`, and returns the prediction.
    #[inline]
    pub(super) fn estimate(&self, row: &[Feature], view: &mut Estimate) -> f64 {
        view.rest.clear();
        self.slots.spread(row, &mut view.dense, |feature| view.rest.push(feature));
        self.forecast(view);
        view.moderation = self.loss.moderation(view.variance);
        view.expected = self.loss.expectation(view.mean * view.moderation);
        view.mean * view.moderation
    }

    #[inline]
    fn forecast(&self, view: &mut Estimate) {
        view.work.clone_from(&view.dense);
        (view.block_mean, view.block_variance) = self.block.forecast(&mut view.work);
        let (mut mean, mut variance) = (view.block_mean + self.offset, view.block_variance);
        if self.wide {
            // Touching every entry first lets their cache misses overlap.
            std::hint::black_box(
                view.rest.iter().fold(0, |bits, &(index, _)| bits ^ self.rest.get(index).1.to_bits()),
            );
            for &(index, value) in &view.rest {
                let belief = self.rest.get(index).rescaled(value);
                mean += belief.0 * value;
                variance += belief.1 * value * value;
            }
        }
        (view.mean, view.variance) = (mean, variance);
    }

    /// Takes in the features of the row that [`estimate`](Self::estimate) just saw, but not yet its target.
    #[inline]
    pub(super) fn observe_features(&mut self, row: &[Feature], view: &mut Estimate) {
        let mut changed = !self.wide && (self.rounds == 0 || !view.rest.is_empty());
        if changed {
            self.wide = !self.slots.admit(row, Slots::NARROW, &mut view.dense);
            self.block.grow(self.slots.columns());
            self.moments.grow(self.slots.columns());
        }
        self.rounds += 1;
        if self.moments.record(self.rounds, &view.dense, self.slots.blank()) {
            changed = true;
            for column in 1..self.slots.columns() {
                if let Some(rise) =
                    self.moments.raise_prior(column).filter(|_| self.moments.moved[column] <= SETTLED)
                {
                    self.block.shrink(column, rise);
                }
            }
        }
        if changed {
            self.estimate(row, view);
        }
    }

    /// Learns the target of the row that [`observe_features`](Self::observe_features) just took in.
    #[inline]
    pub(super) fn learn(&mut self, view: &mut Estimate, target: f64, weight: f64) {
        let Update { step, gain } = self.loss.update(&view.margin(), target, weight);
        let Estimate { block_variance, variance, mean, .. } = *view;
        if self.loss.is_gaussian() {
            // To the block, the uncertainty of the other weights is more noise.
            self.include(1.0 / (1.0 / weight + (variance - block_variance)), view, target - mean);
        } else {
            self.deferred += gain * block_variance / (1.0 - gain * block_variance).max(1e-12);
            if self.deferred < NOTICEABLE {
                self.block.nudge(step, &view.work);
            } else {
                // This row stands for them all: sampling rows by their leverage keeps every direction.
                let precision = std::mem::take(&mut self.deferred) / block_variance;
                self.include(precision, view, step * (1.0 / precision + block_variance));
            }
        }
        // The first row only places a flat intercept, which would otherwise be counted twice.
        let pull = if self.rounds == 1 && self.loss.intercept_precision().is_none() { 0.0 } else { step };
        for &(index, value) in &view.rest {
            let belief = self.rest.entry(index);
            let Belief(mean, variance, size) = belief.rescaled(value);
            let covariance = variance * value;
            let kept = (1.0 - gain * covariance * value).max(1e-12);
            *belief = Belief(mean + pull * covariance, variance * kept, size);
        }
    }

    fn include(&mut self, weight: f64, view: &mut Estimate, error: f64) {
        view.work.clone_from(&view.dense);
        self.block.include(weight, &mut view.work, view.block_mean + error);
    }

    /// Moves the features that are set in under half the rows out of an overflowed block, so that sparse rows
    /// stay cheap. Returns whether any went.
    #[inline]
    pub(super) fn evict_sparse_columns(&mut self) -> bool {
        let is_due = self.wide && (self.rounds.is_power_of_two() || self.rounds.is_multiple_of(1024));
        let stays = |&index: &usize| index == 0 || 2.0 * self.moments.present[index] > self.rounds as f64;
        if !is_due || (0..self.slots.columns()).all(|index| stays(&index)) {
            return false;
        }
        let kept: Vec<usize> = (0..self.slots.columns()).filter(stays).collect();
        let weights = self.block.weights();
        for &(feature, index) in
            self.slots.features().iter().filter(|(_, index)| kept.binary_search(index).is_err())
        {
            let (Moments { means, scatters, present, priors, .. }, origin) =
                (&self.moments, -self.slots.blank()[index]);
            self.offset -= weights[index] * origin;
            if priors[index] > 0.0 {
                let mean = means[index] + origin;
                let square = scatters[index] + self.rounds as f64 * mean * mean;
                let precision = self.block.energy(index).min(square + priors[index]);
                *self.rest.entry(feature) =
                    Belief(weights[index], 1.0 / precision, (square / present[index]).sqrt());
            }
        }
        self.block = self.block.restricted(&kept);
        self.slots.retain(&kept);
        self.moments.retain(&kept);
        true
    }

    /// The whole model, given the block's weights.
    pub(super) fn weights(&self, block: &[f64]) -> (f64, Vec<Feature>) {
        let (intercept, mut weights) = self.slots.raw_weights(block);
        weights.extend(self.rest.iter().map(|(index, belief)| (index, belief.0)));
        (intercept + self.offset, weights)
    }
}
