//! The sums of the rows in each cell, with no rounding.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::Term;
use super::dyadic::Dyadic;
use super::rounding::two_sum;

/// Adds a row, and leaves in it what found no room. Returns whether there is any. Separate arguments tell the
/// compiler that the slices do not overlap, so it vectorises the loop.
#[inline(never)]
fn absorb(high: &mut [f64], low: &mut [f64], row: &mut [f64]) -> bool {
    let mut left_bits = 0;
    for (entry, (high, low)) in zip(row, zip(high, low)) {
        (*high, *entry) = two_sum(*high, *entry);
        (*low, *entry) = two_sum(*low, *entry);
        left_bits |= entry.to_bits();
    }
    left_bits << 1 != 0
}

/// Each sum is a high part, a low part, and for a few a long number that holds what those two could not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct CellSums {
    columns: usize,
    /// For one cell after another, the high parts and then the low ones. One block spares a row two cache misses.
    parts: Vec<f64>,
    /// For each cell, the long numbers with their columns.
    spilt: Vec<Vec<(usize, Dyadic)>>,
}

impl CellSums {
    /// Adds an empty cell after the last.
    pub(super) fn open(&mut self) {
        self.spilt.push(Vec::new());
        self.parts.resize(self.spilt.len() * 2 * self.columns, 0.0);
    }

    /// Uses up `row`.
    #[inline]
    pub(super) fn add(&mut self, cell: usize, row: &mut [f64]) {
        if self.columns < row.len() {
            self.widen(row.len());
        }
        let (high, low) = self.parts[2 * self.columns * cell..].split_at_mut(self.columns);
        if absorb(high, low, row) {
            self.spill(cell, row);
        }
    }

    #[cold]
    fn widen(&mut self, columns: usize) {
        let mut parts = vec![0.0; self.spilt.len() * 2 * columns];
        for (new, old) in zip(parts.chunks_mut(columns), self.parts.chunks(self.columns.max(1))) {
            new[..old.len()].copy_from_slice(old);
        }
        self.parts = parts;
        self.columns = columns;
    }

    fn places(&self, cell: usize, column: usize) -> [usize; 2] {
        [2 * cell, 2 * cell + 1].map(|half| half * self.columns + column)
    }

    #[cold]
    fn spill(&mut self, cell: usize, left: &[f64]) {
        for (column, &left) in left.iter().enumerate().filter(|(_, left)| **left != 0.0) {
            let mut sum = self.exact(cell, column);
            sum += &left.into();
            self.places(cell, column).into_iter().for_each(|place| self.parts[place] = 0.0);
            self.spilt[cell].retain(|(other, _)| *other != column);
            self.spilt[cell].push((column, sum));
        }
    }

    pub(super) fn exact(&self, cell: usize, column: usize) -> Dyadic {
        let spilt = self.spilt[cell].iter().filter(|(other, _)| *other == column).map(|(_, sum)| sum.clone());
        spilt.chain(self.places(cell, column).map(|place| self.parts[place].into())).sum()
    }

    /// The leading and the trailing terms of a [`Row`](super::Row).
    pub(super) fn terms(&self, cell: usize, columns: usize) -> (Vec<Term>, Vec<Term>) {
        let mut leading = Vec::new();
        let mut trailing = Vec::new();
        for column in 0..columns.min(self.columns) {
            let mut split = |terms: &mut dyn Iterator<Item = f64>| {
                let mut terms = terms.filter(|&term| term != 0.0).map(|term| (column, term));
                leading.extend(terms.next());
                trailing.extend(terms);
            };
            if self.spilt[cell].iter().any(|(other, _)| *other == column) {
                split(&mut self.exact(cell, column).expansion());
            } else {
                let [high, low] = self.places(cell, column).map(|place| self.parts[place]);
                split(&mut <[f64; 2]>::from(two_sum(high, low)).into_iter());
            }
        }
        (leading, trailing)
    }

    /// Whether it has whole sums for this many cells, of no more than these columns.
    pub(super) fn fits(&self, cells: usize, columns: usize) -> bool {
        (usize::from(cells > 0)..=columns).contains(&self.columns)
            && self.spilt.len() == cells
            && self.parts.len() == cells * 2 * self.columns
            && self.spilt.iter().flatten().all(|(column, _)| *column < self.columns)
    }
}
