//! The weights that have a full covariance.
//!
//! Late in a stream an ordinary row barely moves the posterior. Such rows are predicted from fixed weights at
//! `O(columns)`, and wait to be taken in together.

use std::iter::zip;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use crate::models::Unstored;
use crate::models::kernels::{self, Tile, tile};
use crate::numerics::LeastSquares;

/// Rows join batches from this round on. A prediction then lacks under 1% of the earlier rows.
const FIRST_BATCH: u64 = 1024;
/// The same holds for long batches from this round on. They save time while their rows fit in the nearest cache.
const FIRST_LONG_BATCH: u64 = 8192;
const LONG_BATCH_COLUMNS: usize = 64;
/// A stream whose rows once should not have waited takes long batches only when it is this many times as old.
const CALM: u64 = 8;
/// Waiting has cost too much if a batch's fit explains this many times what its leverages do by chance, and this
/// share of its squared errors beside. That happens when neighbouring rows are alike, and so are their errors.
const BY_CHANCE: f64 = 4.0;
const NOTICEABLE: f64 = 0.002;
/// The rows that are then taken in one by one.
const EXACT_ROWS: u64 = 256;

/// What follows from the rows that have been taken in.
#[derive(Clone, Debug, Default)]
struct Derived {
    weights: OnceLock<Vec<f64>>,
    /// One over the root of each column's sum of squares about its mean, after the intercept's.
    factors: OnceLock<Vec<f64>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::models) struct Block {
    squares: LeastSquares,
    /// The rows that wait, as [`LeastSquares::include_batch`] takes them.
    waiting: Vec<f64>,
    /// The sum of their weighted squared errors, and the same with each times its leverage.
    errors: [f64; 2],
    /// No row waits before this round.
    exact_until: u64,
    #[serde(skip)]
    derived: Unstored<Derived>,
}

impl Block {
    pub(super) fn new(squares: LeastSquares) -> Self {
        Self { squares, waiting: Vec::new(), errors: [0.0; 2], exact_until: 0, derived: Unstored::default() }
    }

    /// The problem without the rows that wait.
    pub(in crate::models) fn squares(&self) -> &LeastSquares {
        &self.squares
    }

    /// Takes in the rows that wait, and gives the problem to change.
    pub(in crate::models) fn settled(&mut self) -> &mut LeastSquares {
        self.take_in();
        &mut self.squares
    }

    /// Returns whether the rows should not have waited.
    fn take_in(&mut self) -> bool {
        self.derived = Unstored::default();
        let [total, expected] = std::mem::take(&mut self.errors);
        if self.waiting.is_empty() {
            return false;
        }
        let explained = total - self.squares.include_batch(&self.waiting);
        self.waiting.clear();
        explained > BY_CHANCE * expected + NOTICEABLE * total
    }

    #[inline]
    pub(super) fn takes_batches(&self, round: u64) -> bool {
        round >= self.exact_until.max(FIRST_BATCH)
    }

    #[inline]
    pub(in crate::models) fn weights(&self) -> &[f64] {
        self.derived.0.weights.get_or_init(|| self.squares.weights())
    }

    #[inline]
    fn factors(&self) -> &[f64] {
        self.derived.0.factors.get_or_init(|| {
            let total = self.squares.first_pivot();
            let factor = |(column, mean): (usize, &f64)| {
                1.0 / (self.squares.energy(column) - total * mean * mean).max(1e-200).sqrt()
            };
            zip(1.., self.squares.means()).map(factor).collect()
        })
    }

    /// A row's leverage if the columns were uncorrelated. Over the rows so far, its mean is the true one's.
    #[inline]
    pub(super) fn rough_leverage(&self, row: &[f64], work: &mut Vec<f64>) -> f64 {
        let means = self.squares.means();
        work.resize(means.len(), 0.0);
        1.0 / self.squares.first_pivot() + kernels::scaled_distance(work, &row[1..], means, self.factors())
    }

    /// The same for each row of these columns.
    #[inline(always)]
    pub(super) fn rough_leverages(&self, columns: &[Tile]) -> Tile {
        let distances = kernels::scaled_distances(&columns[1..], self.squares.means(), self.factors());
        let least = 1.0 / self.squares.first_pivot();
        tile(|row| least + distances[row])
    }

    /// Takes in a row at once, and uses it up.
    pub(super) fn include(&mut self, precision: f64, row: &mut [f64], target: f64) {
        self.derived = Unstored::default();
        self.squares.include(precision, row, target);
    }

    #[inline]
    pub(super) fn defer(&mut self, precision: f64, row: &[f64], [mean, variance]: [f64; 2], error: f64) {
        let square = precision * error * error;
        self.errors = [self.errors[0] + square, self.errors[1] + square * (precision * variance).min(1.0)];
        if self.waiting.is_empty() {
            self.waiting.reserve_exact(LeastSquares::BATCH * (row.len() + 2));
        }
        self.waiting.extend([precision, mean + error]);
        self.waiting.extend_from_slice(row);
    }

    /// Takes in the rows that wait, if a batch ends with this round.
    #[inline]
    pub(super) fn end_round(&mut self, round: u64) {
        let is_long = round >= FIRST_LONG_BATCH.max(self.exact_until.saturating_mul(CALM))
            && self.squares.columns() <= LONG_BATCH_COLUMNS;
        let ends = round.is_multiple_of(LeastSquares::BATCH as u64)
            && (!is_long || round.is_multiple_of(LeastSquares::LONG_BATCH as u64));
        if ends && !self.waiting.is_empty() && self.take_in() {
            self.suspend_batches(round);
        }
    }

    pub(in crate::models) fn suspend_batches(&mut self, round: u64) {
        self.exact_until = round + EXACT_ROWS;
    }

    pub(super) fn fits(&self, columns: usize) -> bool {
        self.squares.is_valid()
            && self.squares.columns() == columns
            && self.waiting.len().is_multiple_of(columns + 2)
            && self.waiting.len() < LeastSquares::LONG_BATCH * (columns + 2)
            && self.waiting.iter().step_by(columns + 2).all(|&precision| precision >= 0.0)
    }
}
