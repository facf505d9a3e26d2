//! Late in a long stream, one Newton step for many rows.
//!
//! By then a row barely moves the posterior, and finding its own leverage and step is most of its cost. So the rows
//! between two updates of the covariance share fixed weights and the mean leverage, at `O(columns)` each.

use serde::{Deserialize, Serialize};

use super::{Estimate, Filter, NOTICEABLE};
use crate::models::kernels;
use crate::models::losses::Update;

/// Batches begin once the mean leverage is below this. They then have 16 rows or more, and moderation changes the
/// log-odds by under 0.02%.
const LARGEST_LEVERAGE: f64 = 1e-3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Batch {
    /// The block's weights, and the mean leverage of a row, when the batch began.
    weights: Vec<f64>,
    leverage: f64,
    /// The sum of the rows, each times its step.
    steps: Vec<f64>,
}

impl Batch {
    /// The mean and the variance of the block's part of a margin.
    #[inline]
    pub(super) fn estimate(&self, dense: &[f64]) -> (f64, f64) {
        (kernels::dot(&self.weights, dense), self.leverage)
    }

    pub(super) fn fits(&self, columns: usize) -> bool {
        self.weights.len() == columns && self.steps.len() == columns && self.leverage > 0.0
    }
}

impl Filter {
    /// The batch, if the row can join it: it must bring no new column, and no value outside a column's range.
    #[inline]
    pub(super) fn batch_for(&self, estimate: &Estimate) -> Option<&Batch> {
        self.batch
            .as_ref()
            .filter(|_| !estimate.is_exceeded && (self.wide || estimate.rest.features.is_empty()))
    }

    /// Begins a batch, if every column is well known.
    pub(super) fn begin_batch(&mut self) {
        // Leverages times precisions sum to the number of columns.
        let leverage = self.block.columns() as f64 / self.block.first_pivot();
        if leverage < LARGEST_LEVERAGE && self.moments.is_steady() {
            self.batch = Some(Batch {
                weights: self.block.weights(),
                leverage,
                steps: vec![0.0; self.block.columns()],
            });
        }
    }

    /// Adds a row to the batch, unless there is none or the covariance is due to be updated. Returns whether it did.
    #[inline]
    pub(super) fn join_batch(&mut self, estimate: &Estimate, update: &Update) -> bool {
        let Some(batch) = &mut self.batch else { return false };
        let deferred = self.deferred + update.gain * batch.leverage;
        if deferred < NOTICEABLE {
            self.deferred = deferred;
            kernels::add_scaled(&mut batch.steps, update.step, &estimate.dense);
        }
        deferred < NOTICEABLE
    }

    /// Takes the batch's step. It must come before any other change to the block.
    pub(super) fn end_batch(&mut self) {
        if let Some(mut batch) = self.batch.take() {
            let (_, squared_length) = self.block.forecast(&mut batch.steps);
            // Rows of far more than the mean leverage would overshoot, so a step is at most one standard error long.
            self.block.nudge(1.0 / squared_length.sqrt().max(1.0), &batch.steps);
        }
    }
}
