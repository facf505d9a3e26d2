//! Online Newton as a Gaussian belief about the weights: a full covariance for a block of features, and one
//! variance each for the rest. Every prior is scaled to its feature, so units do not matter.

use serde::{Deserialize, Serialize};

use super::{Feature, Loss, Slots, Table};
use crate::numerics::LeastSquares;

/// A weight's prior precision, in units of its feature's variance over the rows where it is set.
const RIDGE: f64 = 0.5;
/// The prior variance of the log-odds that the intercept, or a feature outside the block, can add.
const PRIOR_VARIANCE: f64 = 4.0;
/// After this many values the rows outweigh the prior, so it stays: one outlier would raise it above them all.
const SETTLED: f64 = 32.0;
/// Features smaller than this could overflow their weights, so they count as zero.
const NEGLIGIBLE: f64 = 1e-80;

/// The running moments of one column of the block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Column {
    pub(super) mean: f64,
    /// The prior precision that the column calls for; it follows the variance upwards, by doublings.
    pub(super) prior: f64,
    scatter: f64,
    /// The rows in which it differed from its origin.
    moved: f64,
    /// The rows in which the raw feature was not zero.
    present: f64,
}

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
pub(super) struct View {
    pub(super) dense: Vec<f64>,
    work: Vec<f64>,
    rest: Vec<Feature>,
    block_mean: f64,
    block_variance: f64,
    mean: f64,
    variance: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Filter {
    loss: Loss,
    rounds: u64,
    pub(super) slots: Slots,
    pub(super) block: LeastSquares,
    pub(super) columns: Vec<Column>,
    /// Whether the block has overflowed; it then takes no new features, and sheds its sparse ones.
    wide: bool,
    rest: Table<Belief>,
    /// The part of the intercept that shed features left behind.
    offset: f64,
}

impl Filter {
    pub(super) fn new(loss: Loss, shifted: bool) -> Self {
        let mut block = LeastSquares::new(1);
        if loss == Loss::Logistic {
            block.shrink(0, 1.0 / PRIOR_VARIANCE);
        }
        let (slots, columns) = (Slots::new(shifted), vec![Column::default()]);
        Self { loss, rounds: 0, slots, block, columns, wide: false, rest: Table::default(), offset: 0.0 }
    }

    pub(super) fn rounds(&self) -> u64 {
        self.rounds
    }

    /// Fills `view`, and returns the prediction.
    #[inline]
    pub(super) fn look(&self, row: &[Feature], view: &mut View) -> f64 {
        view.rest.clear();
        self.slots.spread(row, &mut view.dense, |feature| view.rest.push(feature));
        self.forecast(view);
        view.mean * self.moderation(view)
    }

    #[inline]
    fn forecast(&self, view: &mut View) {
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

    /// Averaging the logistic function over an uncertain margin shrinks the log-odds by about this factor.
    #[inline]
    fn moderation(&self, view: &View) -> f64 {
        match self.loss {
            Loss::Squared => 1.0,
            Loss::Logistic => 1.0 / (1.0 + std::f64::consts::FRAC_PI_8 * view.variance).sqrt(),
        }
    }

    /// Takes in the features of the row that [`look`](Self::look) just saw, but not yet its target.
    #[inline]
    pub(super) fn meet(&mut self, row: &[Feature], view: &mut View) {
        let mut changed = !self.wide && (self.rounds == 0 || !view.rest.is_empty());
        if changed {
            self.wide = !self.slots.admit(row, Slots::NARROW, &mut view.dense);
            self.block.grow(self.slots.columns());
            self.columns.resize(self.slots.columns(), Column::default());
        }
        self.rounds += 1;
        let share = 1.0 / self.rounds as f64;
        for (index, (column, &value)) in self.columns.iter_mut().zip(&view.dense).enumerate().skip(1) {
            let deviation = value - column.mean;
            column.mean += deviation * share;
            column.scatter += deviation * (value - column.mean);
            column.moved += f64::from(value != 0.0);
            column.present += f64::from(value != -self.slots.origin(index));
            if RIDGE * column.scatter > 2.0 * column.prior * column.moved + NEGLIGIBLE * NEGLIGIBLE {
                let prior = RIDGE * column.scatter / column.moved;
                if column.moved <= SETTLED {
                    self.block.shrink(index, prior - column.prior);
                }
                (column.prior, changed) = (prior, true);
            }
        }
        if changed {
            self.look(row, view);
        }
    }

    /// Learns the target of the row that [`meet`](Self::meet) just took in.
    #[inline]
    pub(super) fn learn(&mut self, view: &mut View, target: f64) {
        // The mean moves by `pull` covariances, and the covariance falls by `gain` squared covariances.
        let (pull, gain, weight) = match self.loss {
            Loss::Squared => {
                let gain = 1.0 / (1.0 + view.variance);
                ((target - view.mean) * gain, gain, 1.0 / (1.0 + (view.variance - view.block_variance)))
            }
            Loss::Logistic => {
                let moderation = self.moderation(view);
                let (slope, curvature) = self.loss.derivatives(moderation * view.mean, target);
                let gain = moderation * moderation * curvature.max(1e-9);
                (-moderation * slope, gain, gain / (1.0 - gain * view.block_variance))
            }
        };
        view.work.clone_from(&view.dense);
        self.block.include(weight, &mut view.work, view.block_mean + pull / gain);
        // The first row only places the flat intercept, which would otherwise be counted twice.
        let pull = if self.rounds == 1 && self.loss == Loss::Squared { 0.0 } else { pull };
        for &(index, value) in &view.rest {
            let belief = self.rest.entry(index);
            let Belief(mean, variance, size) = belief.rescaled(value);
            let covariance = variance * value;
            let kept = (1.0 - gain * covariance * value).max(1e-12);
            *belief = Belief(mean + pull * covariance, variance * kept, size);
        }
    }

    /// Moves the features that are set in under half the rows out of an overflowed block, so that sparse rows
    /// stay cheap. Returns whether any went.
    #[inline]
    pub(super) fn shed(&mut self) -> bool {
        let is_due = self.wide && (self.rounds.is_power_of_two() || self.rounds.is_multiple_of(1024));
        let stays = |&index: &usize| index == 0 || 2.0 * self.columns[index].present > self.rounds as f64;
        if !is_due || (0..self.columns.len()).all(|index| stays(&index)) {
            return false;
        }
        let kept: Vec<usize> = (0..self.columns.len()).filter(stays).collect();
        let weights = self.block.weights();
        for &(feature, index) in
            self.slots.features().iter().filter(|(_, index)| kept.binary_search(index).is_err())
        {
            let (column, origin) = (self.columns[index], self.slots.origin(index));
            self.offset -= weights[index] * origin;
            if column.prior > 0.0 {
                let square =
                    column.scatter + self.rounds as f64 * (column.mean + origin) * (column.mean + origin);
                let precision = self.block.energy(index).min(square + column.prior);
                *self.rest.entry(feature) =
                    Belief(weights[index], 1.0 / precision, (square / column.present).sqrt());
            }
        }
        self.block = self.block.restricted(&kept);
        self.slots.retain(&kept);
        self.columns = kept.iter().map(|&index| self.columns[index]).collect();
        true
    }

    /// The whole model, given the block's weights.
    pub(super) fn weights(&self, block: &[f64]) -> (f64, Vec<Feature>) {
        let (intercept, mut weights) = self.slots.raw_weights(block);
        weights.extend(self.rest.iter().map(|(index, belief)| (index, belief.0)));
        (intercept + self.offset, weights)
    }
}
