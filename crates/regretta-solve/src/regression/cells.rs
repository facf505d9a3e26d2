//! The pooled rows of certificate C5.

use regretta::models::Slots;
use regretta::numerics::vector::add_scaled;
use serde::{Deserialize, Serialize};

use super::newton;

const MARGINS: usize = 64;
const GROUPS: usize = 6;
const CELLS_PER_LABEL: usize = MARGINS << GROUPS;

/// One vote of each column, in the byte of its group.
const UNITS: [u64; Slots::NARROW] = {
    let (mut units, mut column) = ([0; Slots::NARROW], 0);
    while column < units.len() {
        units[column] = 1 << (8 * (column % GROUPS));
        column += 1;
    }
    units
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

    #[inline]
    pub(super) fn record(&mut self, dense: &[f64], target: f64, prediction: f64) {
        const EACH_BYTE: u64 = u64::MAX / 0xff;
        let (total, mut votes) = (widened(&mut self.total, dense.len()), 0x7f * EACH_BYTE);
        let count = total[0] + 1.0;
        total[0] = count;
        for ((value, sum), &unit) in dense[1..].iter().zip(&mut total[1..]).zip(&UNITS) {
            *sum += value;
            votes = votes.wrapping_add(if value * count > *sum { unit } else { unit.wrapping_neg() });
        }
        // A group whose columns are mostly above their means has set the top bit of its byte. Gather those bits.
        let pattern = (((votes >> 7) & EACH_BYTE).wrapping_mul(0x0102_0408_1020_4080) >> 56) as usize;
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
