//! The pooled rows of certificate C5, summed with no rounding.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::hint::select_unpredictable;
use std::iter::zip;

use crate::models::{Loss, Slots};
use crate::numerics::Penalty;
use serde::{Deserialize, Serialize};

use super::dyadic::Dyadic;
use super::rounding::two_sum;
use super::{Row, Solution, Term, solve_rows};

const MARGINS: usize = 64;
const GROUPS: usize = 6;
const CELLS_PER_LABEL: usize = MARGINS << GROUPS;
pub(super) const KEYS: usize = 2 * CELLS_PER_LABEL;

/// What each column adds to a word of eight counters. One with many values votes in the byte of its group. An
/// indicator adds a key to the top byte, as a category would never win a vote. The keys are the states of a shift
/// register, so 63 columns in a row have different ones.
const BALLOTS: [(u64, u64); Slots::NARROW] = {
    let mut ballots = [(0, 0); Slots::NARROW];
    let mut column = 0;
    let mut key = 1;
    while column < ballots.len() {
        ballots[column] = (1 << (8 * (column % GROUPS)), key << 56);
        key = (key << 1) ^ ((key >> 5) * 0b100_0011);
        column += 1;
    }
    ballots
};

/// The exact sum of some rows: `high + low + spilt`. Column 0 counts them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Cell {
    high: Vec<f64>,
    low: Vec<f64>,
    /// For the few sums that two numbers could not hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    spilt: Vec<(usize, Dyadic)>,
}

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

impl Cell {
    /// Uses up `row`.
    #[inline]
    fn add(&mut self, row: &mut [f64]) {
        if self.high.len().min(self.low.len()) < row.len() {
            self.high.resize(row.len(), 0.0);
            self.low.resize(row.len(), 0.0);
        }
        if absorb(&mut self.high, &mut self.low, row) {
            self.spill(row);
        }
    }

    #[cold]
    fn spill(&mut self, left: &[f64]) {
        for (column, &left) in left.iter().enumerate().filter(|(_, left)| **left != 0.0) {
            let mut sum = self.exact_sum(column);
            sum += &left.into();
            self.high[column] = 0.0;
            self.low[column] = 0.0;
            self.spilt.retain(|(other, _)| *other != column);
            self.spilt.push((column, sum));
        }
    }

    fn exact_sum(&self, column: usize) -> Dyadic {
        let spilt = self.spilt.iter().filter(|(other, _)| *other == column).map(|(_, sum)| sum.clone());
        spilt.chain([self.high[column].into(), self.low[column].into()]).sum()
    }

    /// The leading and the trailing terms of a [`Row`].
    fn terms(&self, columns: usize) -> (Vec<Term>, Vec<Term>) {
        let mut leading = Vec::new();
        let mut trailing = Vec::new();
        for (column, (&high, &low)) in zip(&self.high, &self.low).enumerate().take(columns) {
            let mut split = |terms: &mut dyn Iterator<Item = f64>| {
                let mut terms = terms.filter(|&term| term != 0.0).map(|term| (column, term));
                leading.extend(terms.next());
                trailing.extend(terms);
            };
            if self.spilt.iter().any(|(other, _)| *other == column) {
                split(&mut self.exact_sum(column).expansion());
            } else {
                split(&mut <[f64; 2]>::from(two_sum(high, low)).into_iter());
            }
        }
        (leading, trailing)
    }
}

/// What decides how a column votes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Voter {
    pub(super) total: f64,
    /// Its first value other than 0.
    pub(super) level: f64,
    /// Whether it has had another.
    pub(super) has_many_values: bool,
}

/// Rows of one label with like predictions and like features, summed.
///
/// By Jensen's inequality a model's loss on a cell is at least its loss on the cell's mean, times the count.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Cells {
    count: f64,
    /// For each column but the intercept's.
    voters: Vec<Voter>,
    /// Those in use, each with its key.
    cells: Vec<(usize, Cell)>,
    /// For each key, its place in `cells`. It is filled in as keys come up.
    #[serde(skip)]
    places: Vec<Option<u16>>,
}

impl Cells {
    /// No cells yet, after this many rows that made the voters what they are.
    pub(super) fn continuing(count: f64, voters: Vec<Voter>) -> Self {
        Self { count, voters, ..Self::default() }
    }

    /// Uses up `dense`.
    #[inline]
    pub(super) fn record(&mut self, dense: &mut [f64], target: f64, prediction: f64) {
        let pattern = self.vote(&dense[1..]);
        // The bins are narrowest near 0, where the loss bends most.
        let margin =
            usize::from(((1.0 + prediction / (6.0 + prediction.abs())) * (MARGINS / 2) as f64) as u8);
        let label = usize::from(target > 0.0);
        self.add(label * CELLS_PER_LABEL + (margin.min(MARGINS - 1) << GROUPS) + pattern, dense);
    }

    #[inline]
    fn vote(&mut self, values: &[f64]) -> usize {
        const EACH_BYTE: u64 = u64::MAX / 0xff;
        if self.voters.len() < values.len() {
            self.voters.resize(values.len(), Voter::default());
        }
        self.count += 1.0;
        let count = self.count;
        let mut votes = 0x7f * EACH_BYTE;
        for ((&value, voter), &(vote, key)) in zip(zip(values, &mut self.voters), &BALLOTS) {
            voter.total += value;
            votes = votes.wrapping_add(if voter.has_many_values {
                select_unpredictable(value * count > voter.total, vote, vote.wrapping_neg())
            } else {
                if value * (value - voter.level) != 0.0 {
                    voter.has_many_values = voter.level != 0.0;
                    voter.level = value;
                }
                select_unpredictable(value != 0.0, key, 0)
            });
        }
        // A group whose columns are mostly above their means has set the top bit of its byte. Gather those bits.
        let majorities = ((votes >> 7) & EACH_BYTE).wrapping_mul(0x0102_0408_1020_4080);
        ((majorities ^ votes) >> 56) as usize % (1 << GROUPS)
    }

    /// Adds a sum of rows to the cell with this key, which is below `KEYS`, and uses it up.
    #[inline]
    pub(super) fn add(&mut self, key: usize, sums: &mut [f64]) {
        let place = self.places.get(key).copied().flatten().unwrap_or_else(|| self.place(key));
        self.cells[usize::from(place)].1.add(sums);
    }

    #[cold]
    fn place(&mut self, key: usize) -> u16 {
        if self.places.is_empty() {
            self.places.resize(KEYS, None);
            for (place, (key, _)) in zip(0..=u16::MAX, &self.cells) {
                self.places[key % KEYS] = Some(place);
            }
        }
        *self.places[key].get_or_insert_with(|| {
            self.cells.push((key, Cell::default()));
            (self.cells.len() - 1) as u16
        })
    }

    /// Whether every cell has a key of its own and whole sums, of no more than this many columns.
    pub(super) fn fits(&self, columns: usize) -> bool {
        let mut keys = BTreeSet::new();
        self.cells.iter().all(|(key, Cell { high, low, spilt })| {
            *key < KEYS
                && keys.insert(key)
                && high.len() == low.len()
                && high.len() <= columns
                && high.first().is_some_and(|&count| count >= 1.0)
                && spilt.iter().all(|(column, _)| *column < high.len())
        })
    }

    /// The least logistic loss on the cells' means.
    pub(super) fn solve(&self, columns: usize, penalty: Penalty) -> Solution {
        let rows: Vec<_> =
            self.cells.iter().map(|(key, cell)| (key / CELLS_PER_LABEL, cell.terms(columns))).collect();
        let Ok(solution) = solve_rows::<Infallible>(Loss::Logistic, penalty, columns, &mut |visit| {
            for (label, (leading, trailing)) in &rows {
                if let Some(&(0, count)) = leading.first() {
                    visit(&Row { leading, trailing, target: *label as f64, weight: count });
                }
            }
            Ok(())
        });
        solution
    }
}
