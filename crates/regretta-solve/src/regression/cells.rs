//! The pooled rows of certificate C5.

use std::iter::zip;

use regretta::models::Slots;
use regretta::numerics::vector::add_scaled;
use serde::{Deserialize, Serialize};

use super::newton;

const MARGINS: usize = 64;
const GROUPS: usize = 6;
const CELLS_PER_LABEL: usize = MARGINS << GROUPS;

/// What each column adds to a word of eight counters. One with many values votes in the byte of its group. An
/// indicator adds a key to the top byte, as a category would never win a vote. The keys are the states of a shift
/// register, so 63 columns in a row have different ones.
const BALLOTS: [(u64, u64); Slots::NARROW] = {
    let (mut ballots, mut column, mut key) = ([(0, 0); Slots::NARROW], 0, 1);
    while column < ballots.len() {
        ballots[column] = (1 << (8 * (column % GROUPS)), key << 56);
        (column, key) = (column + 1, (key << 1) ^ ((key >> 5) * 0b100_0011));
    }
    ballots
};

/// Rows of one label with like predictions and like features, summed. Entry 0 of a sum counts its rows.
///
/// By Jensen's inequality a model's loss on a cell is at least its loss on the cell's mean, times the count.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Cells {
    sums: Vec<Vec<f64>>,
    total: Vec<f64>,
}

#[inline]
fn widened(sums: &mut Vec<f64>, columns: usize) -> &mut [f64] {
    if sums.len() < columns {
        sums.resize(columns, 0.0);
    }
    sums
}

impl Cells {
    pub(super) fn new() -> Self {
        Self { sums: vec![Vec::new(); 2 * CELLS_PER_LABEL], total: vec![0.0] }
    }

    /// `steps` counts each column's changes from one value to another that is not 0.
    #[inline]
    pub(super) fn record(&mut self, dense: &[f64], steps: &[f64], target: f64, prediction: f64) {
        const EACH_BYTE: u64 = u64::MAX / 0xff;
        let (total, mut votes) = (widened(&mut self.total, dense.len()), 0x7f * EACH_BYTE);
        let count = total[0] + 1.0;
        total[0] = count;
        for ((value, sum), (&steps, &(vote, key))) in
            zip(zip(&dense[1..], &mut total[1..]), zip(&steps[1..], &BALLOTS))
        {
            *sum += value;
            let (above, below) = if steps > 1.0 { (vote, vote.wrapping_neg()) } else { (key, 0) };
            votes = votes.wrapping_add(std::hint::select_unpredictable(value * count > *sum, above, below));
        }
        // A group whose columns are mostly above their means has set the top bit of its byte. Gather those bits.
        let majorities = ((votes >> 7) & EACH_BYTE).wrapping_mul(0x0102_0408_1020_4080);
        let pattern = ((majorities ^ votes) >> 56) as usize % (1 << GROUPS);
        // The bins are narrowest near 0, where the loss bends most.
        let margin =
            usize::from(((1.0 + prediction / (6.0 + prediction.abs())) * (MARGINS / 2) as f64) as u8);
        let label = usize::from(target > 0.0);
        let cell = &mut self.sums[label * CELLS_PER_LABEL + (margin.min(MARGINS - 1) << GROUPS) + pattern];
        add_scaled(widened(cell, dense.len()), 1.0, dense);
    }

    pub(super) fn scan(&self, visit: newton::Visit<'_>) {
        for (cell, sum) in self.sums.iter().enumerate().filter(|(_, sum)| !sum.is_empty()) {
            let mut mean: Vec<f64> = sum.iter().map(|entry| entry / sum[0]).collect();
            mean.resize(self.total.len(), 0.0);
            visit(&mean, (cell / CELLS_PER_LABEL) as f64, sum[0]);
        }
    }
}
