//! Online Newton as a Gaussian posterior of the weights: a full covariance for a block of features, and one
//! variance each for the rest. Every prior is scaled to its feature, so units do not matter.

mod block;
mod column_ranges;
mod diagonal;
mod eviction;
mod moments;
mod scale_changes;

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::kernels::{Tile, tile};
use super::losses::{Family, Likelihood, Logistic, Margin, Update};
use super::residuals::Residuals;
use super::{Feature, Loss, Slots, kernels};
use crate::numerics::{LeastSquares, Real};
use block::Block;
use column_ranges::ColumnRanges;
use diagonal::{Diagonal, Entries, Prior};
use moments::Moments;

/// After this many values the rows outweigh a column's prior, so it stays: a large value would raise it above them.
const SETTLED: f64 = 32.0;
/// The largest leverage of a row in a batch.
const ORDINARY: f64 = 0.25;

/// A row as the filter sees it.
#[derive(Clone, Debug, Default)]
pub(super) struct Estimate {
    /// The block's columns.
    pub(super) dense: Vec<f64>,
    work: Vec<f64>,
    rest: Entries,
    block_mean: f64,
    block_variance: f64,
    /// Whether the row may wait for a batch. Its variance is then a rough one.
    is_ordinary: bool,
    /// Whether the row will not be learnt, so that least squares needs no variance.
    pub(super) is_only_predicted: bool,
    pub(super) margin: Margin,
    /// The mean and the variance of a score that the margin is measured from.
    pub(super) rival: (f64, f64),
    /// Whether a value is outside its column's range.
    is_exceeded: bool,
    /// The columns in which it is far outside, with their values.
    jumps: Vec<(usize, f64)>,
}

impl Estimate {
    /// Makes a margin that had no rival the log-odds against this one.
    pub(super) fn oppose(&mut self, rival: (f64, f64)) {
        self.rival = rival;
        self.margin = Margin::new(Logistic, self.margin.mean - rival.0, self.margin.variance + rival.1);
    }

    /// Whether a value is far outside its column's range.
    pub(super) fn has_jumps(&self) -> bool {
        !self.jumps.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Filter {
    loss: Loss,
    rounds: u64,
    pub(super) slots: Slots,
    pub(super) block: Block,
    moments: Moments,
    /// Whether the block is closed; it then takes no new features, and its sparse ones are evicted.
    wide: bool,
    rest: Diagonal,
    /// The part of the intercept that evicted and restarted columns left behind.
    offset: f64,
    rest_prior: Prior,
    ranges: ColumnRanges,
    pub(super) residuals: Residuals,
}

impl Filter {
    pub(super) fn new(loss: Loss, shifted: bool) -> Self {
        let mut block = LeastSquares::new(1);
        match loss.likelihood() {
            Likelihood::Linearised { intercept_precision } => block.shrink(0, intercept_precision),
            Likelihood::Gaussian | Likelihood::Robust => {}
        }
        let mut moments = Moments::default();
        moments.grow(1);
        Self {
            loss,
            rounds: 0,
            slots: Slots::new(shifted),
            block: Block::new(block),
            moments,
            wide: false,
            rest: Diagonal::default(),
            offset: 0.0,
            rest_prior: Prior::default(),
            ranges: ColumnRanges::default(),
            residuals: Residuals::default(),
        }
    }

    pub(super) fn rounds(&self) -> u64 {
        self.rounds
    }

    /// The mean of each column, with 0 for the intercept's.
    pub(super) fn means(&self) -> &[f64] {
        &self.moments.means
    }

    /// About half the variance of each column over the rows in which it is set, or 0 if it has not varied.
    pub(super) fn scales(&self) -> &[f64] {
        &self.moments.priors
    }

    pub(super) fn prefetch(&self, row: &[Feature]) {
        self.rest.0.prefetch(row);
    }

    /// Fills `estimate`, and returns the prediction.
    #[inline(always)]
    pub(super) fn estimate(&self, loss: impl Family, row: &[Feature], estimate: &mut Estimate) -> f64 {
        estimate.rest.features.clear();
        estimate.jumps.clear();
        self.slots.spread(row, &mut estimate.dense, &mut estimate.rest.features);
        estimate.is_exceeded = self.ranges.is_exceeded(&estimate.dense);
        if estimate.is_exceeded {
            self.mask_jumps(estimate);
        }
        self.estimate_margin(loss, estimate)
    }

    #[inline(always)]
    fn estimate_margin(&self, loss: impl Family, estimate: &mut Estimate) -> f64 {
        estimate.block_mean = kernels::dot(self.block.weights(), &estimate.dense);
        if !(estimate.is_only_predicted && loss.likelihood().is_least_squares()) {
            self.estimate_variance(estimate);
        }
        let mut mean = estimate.block_mean + self.offset - estimate.rival.0;
        let mut variance = estimate.block_variance + estimate.rival.1;
        if self.wide {
            let (rest_mean, rest_variance) = self.rest.estimate(self.rest_prior, &mut estimate.rest);
            mean += rest_mean;
            variance += rest_variance;
        }
        estimate.margin = Margin::new(loss, mean, variance);
        mean * estimate.margin.moderation
    }

    /// Whether a row of small leverage may wait for a batch.
    #[inline]
    fn has_ordinary_rows(&self) -> bool {
        // The leverages times the precisions sum to the number of columns.
        (self.slots.columns() as f64) < ORDINARY * self.block.squares().first_pivot()
            && self.block.takes_batches(self.rounds)
    }

    #[inline(always)]
    fn estimate_variance(&self, estimate: &mut Estimate) {
        estimate.is_ordinary = self.has_ordinary_rows() && {
            estimate.block_variance = self.block.rough_leverage(&estimate.dense, &mut estimate.work);
            estimate.block_variance < ORDINARY
        };
        if !estimate.is_ordinary {
            estimate.work.clone_from(&estimate.dense);
            estimate.block_variance = self.block.squares().forecast(&mut estimate.work).1;
        }
    }

    /// Takes in the features of the row just estimated, but not yet its target.
    #[inline]
    pub(super) fn observe_features(&mut self, row: &[Feature], estimate: &mut Estimate) {
        let mut changed = !self.wide && (self.rounds == 0 || !estimate.rest.features.is_empty());
        if changed {
            self.admit(row, estimate);
        }
        self.rounds += 1;
        if self.moments.record(self.rounds, &estimate.dense, self.slots.blank(), !estimate.is_exceeded) {
            changed = true;
            for column in 1..self.slots.columns() {
                if let Some(rise) = self.moments.raise_prior(column)
                    && self.moments.moved[column] <= SETTLED
                {
                    self.block.settled().shrink(column, rise);
                }
            }
        }
        if changed {
            self.estimate_margin(self.loss, estimate);
        }
    }

    /// Gives the row's new features columns of the block, as far as there is room.
    fn admit(&mut self, row: &[Feature], estimate: &mut Estimate) {
        let mut dense = Vec::new();
        self.wide = !self.slots.admit(row, Slots::NARROW, &mut dense);
        self.block.settled().grow(self.slots.columns());
        self.moments.grow(self.slots.columns());
        // The earlier columns stay as they are, masked or not.
        let known = estimate.dense.len();
        estimate.dense.extend(&dense[known..]);
        estimate.rest.features.drain(..dense.len() - known);
    }

    /// Learns the row just estimated. Returns the columns whose scale has changed, so that weights on them are void.
    #[inline]
    pub(super) fn learn(
        &mut self,
        loss: impl Family,
        row: &[Feature],
        estimate: &mut Estimate,
        target: f64,
        weight: f64,
    ) -> Vec<usize> {
        let mut rescaled =
            if estimate.jumps.is_empty() { Vec::new() } else { self.judge_jumps(row, estimate, target) };
        self.observe_features(row, estimate);
        self.ranges.record(&estimate.dense, estimate.is_exceeded);
        let Margin { mean, variance, .. } = estimate.margin;
        let (precision, target) = match loss.likelihood() {
            // The first error only shows how far the target is from 0.
            Likelihood::Robust if self.rounds > 1 => self.residuals.working_row(loss, mean, variance, target),
            Likelihood::Robust | Likelihood::Gaussian | Likelihood::Linearised { .. } => (1.0, target),
        };
        let weight = precision * weight;
        let mut update = loss.update(&estimate.margin, target, weight);
        self.update_block(loss, estimate, &update, target, weight);
        if !estimate.rest.features.is_empty() {
            // The first row only places a flat intercept, which would otherwise be counted twice.
            if self.rounds == 1 && loss.likelihood().is_least_squares() {
                update.step = 0.0;
            }
            self.rest.learn(&mut self.rest_prior, &estimate.rest, update);
        }
        if ColumnRanges::ends_window(self.rounds) {
            self.moments.review(self.rounds);
            self.restart_collapsed(row, &estimate.dense, &mut rescaled);
        }
        rescaled
    }

    /// Gives the block the row of least squares that has the update's effect.
    #[inline]
    fn update_block(
        &mut self,
        loss: impl Family,
        estimate: &mut Estimate,
        update: &Update,
        target: f64,
        weight: f64,
    ) {
        let Estimate { block_mean, block_variance, margin, .. } = *estimate;
        let (precision, error) = if loss.likelihood().is_least_squares() {
            // To the block, the uncertainty of the other weights is more noise.
            (weight / (1.0 + weight * (margin.variance - block_variance)), target - margin.mean)
        } else {
            // The floor matters only when rounding meets a huge weight.
            let kept = (1.0 - update.gain * block_variance).max(1e-12);
            (update.gain / kept, update.step * (kept / update.gain + block_variance))
        };
        if estimate.is_ordinary {
            self.block.defer(precision, &estimate.dense, [block_mean, block_variance], error);
        } else {
            estimate.work.clone_from(&estimate.dense);
            self.block.include(precision, &mut estimate.work, block_mean + error);
        }
        self.block.end_round(self.rounds);
    }

    /// Writes the block's columns for a tile of rows of its features, and returns their predictions. A row with a value
    /// outside the bounds gets NaN.
    #[inline(always)]
    pub(super) fn predict_tile(
        &self,
        loss: impl Family,
        rows: &[f64],
        [lowest, highest]: &[Vec<f64>; 2],
        columns: &mut [Tile],
    ) -> Tile {
        kernels::transpose(rows, &mut columns[1..]);
        columns[0] = tile(|_| 0.0);
        let mut offsets = tile(|_| self.offset);
        for ((column, &shift), (&low, &high)) in
            zip(zip(&mut *columns, self.slots.blank()), zip(lowest, highest))
        {
            *column = tile(|row| shift + column[row]);
            offsets =
                tile(|row| f64::select((column[row] >= low) & (column[row] <= high), offsets[row], f64::NAN));
        }
        let products = kernels::dot_tiles(self.block.weights(), columns);
        let means = tile(|row| products[row] + offsets[row]);
        if loss.likelihood().is_least_squares() {
            return means;
        }
        let rough =
            if self.has_ordinary_rows() { self.block.rough_leverages(columns) } else { tile(|_| ORDINARY) };
        let mut variances = rough;
        if !rough.iter().all(|&variance| variance < ORDINARY) {
            let exact = self.block.squares().leverages(&mut columns.to_vec());
            variances = tile(|row| f64::select(rough[row] < ORDINARY, rough[row], exact[row]));
        }
        tile(
            #[inline(always)]
            |row| means[row] * loss.moderation(variances[row]),
        )
    }

    /// The bounds that [`predict_tile`](Self::predict_tile) takes.
    pub(super) fn tame_bounds(&self) -> [Vec<f64>; 2] {
        self.ranges.tame_bounds()
    }

    /// The whole model, given the block's weights.
    pub(super) fn weights(&self, block: &[f64]) -> (f64, Vec<Feature>) {
        let (intercept, mut weights) = self.slots.raw_weights(block);
        weights.extend(self.rest.weights(self.rest_prior));
        (intercept + self.offset, weights)
    }

    /// Whether its parts agree with each other and with the model's loss.
    pub(super) fn is_valid(&self, loss: Loss) -> bool {
        let columns = self.slots.columns();
        self.loss == loss
            && self.rounds < u64::MAX / 2
            && self.slots.is_valid()
            && self.block.fits(columns)
            && self.moments.fits(columns)
            && self.ranges.fits(columns)
            && self.rest_prior.is_valid()
    }
}
