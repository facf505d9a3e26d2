//! Moves sparse columns from the block to the diagonal, so that sparse rows stay cheap.

use super::Filter;

/// Columns are first judged after this many rows, and then as often. It is four times the most columns of the block,
/// whose weights are by then roughly fitted together.
const PERIOD: u64 = 1024;
/// A block is closed early if its sparse columns are set in under one row in this many, on average. Such columns
/// seldom meet, so their covariances say little, and cost the square of their number in every row.
const RARE: f64 = 64.0;

impl Filter {
    /// Whether a column is set in most rows.
    pub(super) fn is_dense(&self, column: usize) -> bool {
        column == 0 || 2.0 * self.moments.present[column] > self.rounds as f64
    }

    /// Evicts the columns that are not dense, if that is due. Returns whether any went.
    #[inline]
    pub(in crate::models) fn evict_sparse_columns(&mut self) -> bool {
        let is_due = self.rounds.is_multiple_of(PERIOD) || (self.wide && self.rounds.is_power_of_two());
        is_due && self.evict()
    }

    fn evict(&mut self) -> bool {
        let (kept, sparse): (Vec<usize>, Vec<usize>) =
            (0..self.slots.columns()).partition(|&column| self.is_dense(column));
        let entries: f64 = sparse.iter().map(|&column| self.moments.present[column]).sum();
        self.wide |= sparse.len() as f64 > RARE * (entries / self.rounds as f64).max(1.0);
        if !self.wide || sparse.is_empty() {
            return false;
        }
        let squares = self.block.settled();
        let weights = squares.weights();
        for &(feature, column) in self.slots.features() {
            if kept.binary_search(&column).is_ok() {
                continue;
            }
            let origin = -self.slots.blank()[column];
            self.offset -= weights[column] * origin;
            let prior = self.moments.priors[column];
            if prior > 0.0 {
                let mean = self.moments.means[column] + origin;
                let square = self.moments.scatters[column] + self.rounds as f64 * mean * mean;
                let precision = squares.energy(column).min(square + prior);
                let size = (square / self.moments.present[column].max(1.0)).sqrt();
                self.rest.insert(feature, weights[column], 1.0 / precision, size);
            }
        }
        *squares = squares.restricted(&kept);
        self.slots.retain(&kept);
        self.moments.retain(&kept);
        self.ranges.retain(&kept);
        true
    }
}
