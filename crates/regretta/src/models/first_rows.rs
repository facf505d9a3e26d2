//! A far target among the first rows has nothing to be compared with, and would bend the fit for good. So those
//! rows are kept, and learnt again with the far targets last, where the usual rule judges them.

use serde::{Deserialize, Serialize};

use super::outliers::KeptRow;
use super::{Example, Loss, wild};

/// The rows are reviewed when they number these.
const REVIEWS: [usize; 3] = [8, 16, 32];
/// The targets at each end that may be far. More are a level of their own.
const EXTREMES: usize = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct FirstRows(Vec<KeptRow>);

impl FirstRows {
    pub(super) fn is_valid(&self, loss: Loss) -> bool {
        self.0.iter().all(|row| row.is_valid(loss))
    }

    pub(super) fn count(&self) -> u64 {
        self.0.len() as u64
    }

    pub(super) fn is_full(&self) -> bool {
        self.0.len() >= REVIEWS[REVIEWS.len() - 1]
    }

    /// Keeps a row. If a review is due and finds more far targets than the `known`, returns all rows with those last.
    pub(super) fn review(&mut self, example: Example<'_>, known: u64) -> Option<Vec<Example<'_>>> {
        self.0.push(KeptRow::new(example));
        let count = self.0.len();
        if !REVIEWS.contains(&count) {
            return None;
        }
        let rows = self.0.iter().map(KeptRow::example);
        let mut targets: Vec<f64> = rows.clone().map(|row| row.target).collect();
        targets.sort_by(f64::total_cmp);
        let is_far = |target, range| wild::is_far(target, range, count as f64 - 1.0);
        let mut range = [targets[EXTREMES], targets[count - 1 - EXTREMES]];
        for target in (0..EXTREMES).rev().flat_map(|rank| [targets[rank], targets[count - 1 - rank]]) {
            if !is_far(target, range) {
                range = [range[0].min(target), range[1].max(target)];
            }
        }
        let far = rows.clone().filter(|row| is_far(row.target, range));
        (far.clone().count() as u64 > known)
            .then(|| rows.filter(|row| !is_far(row.target, range)).chain(far).collect())
    }
}
