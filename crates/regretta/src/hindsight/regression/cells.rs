//! The pooled rows of certificate C5, summed with no rounding.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::iter::zip;

use crate::models::{Assessment, Family, Loss, Standard, Sums, TargetKind};
use crate::numerics::Penalty;
use serde::{Deserialize, Serialize};

use super::dyadic::Dyadic;
use super::placement::{CELLS_PER_TARGET, Placement};
use super::rounding::{CompensatedSum, two_product, two_sum};
use super::{Row, Solution, Term, solve_rows};

/// A row is left out if its weight, or that times an entry, is below these: the rounding error of the product could
/// underflow. No loss is negative, so a bound on the other rows holds for all.
const LEAST_WEIGHT: f64 = 1e-100;
const LEAST_PRODUCT: f64 = 1e-280;

/// The exact sum of some rows: `high + low + spilt`. Each is multiplied by its weight, and column 0 sums those.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Cell {
    high: Vec<f64>,
    low: Vec<f64>,
    /// For the few sums that two numbers could not hold.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    spilt: Vec<(usize, Dyadic)>,
    /// The weighted sum of their offsets.
    #[serde(default, skip_serializing_if = "CompensatedSum::is_zero")]
    offsets: CompensatedSum,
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

/// Rows of one standard target with like predictions and like features, summed.
///
/// By Jensen's inequality a model's loss on a cell is at least its loss on the cell's mean, times the weight.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Cells {
    placement: Placement,
    /// The largest rounding error of a row's offset.
    offset_error: f64,
    /// Those in use, each with its key: the target times `CELLS_PER_TARGET`, plus a place.
    cells: Vec<(usize, Cell)>,
    /// For each key, its position in `cells` plus 1, or 0. It is filled in as keys come up.
    #[serde(skip)]
    positions: Vec<u32>,
}

impl Cells {
    pub(super) fn continuing(placement: Placement) -> Self {
        Self { placement, ..Self::default() }
    }

    /// Uses up `dense`.
    #[inline]
    pub(super) fn record(
        &mut self,
        loss: Loss,
        dense: &mut [f64],
        target: f64,
        weight: f64,
        assessment: Assessment,
    ) {
        let standard = loss.standard(target);
        let Standard { offset, offset_error, .. } = standard;
        let values = &dense[1..];
        let place = match loss.target_kind() {
            TargetKind::Count if target == 0.0 => self.placement.by_margin(values, assessment.prediction),
            TargetKind::Number | TargetKind::Count => {
                self.placement.by_error(values, assessment.prediction + offset)
            }
            TargetKind::Label => self.placement.by_margin(values, assessment.prediction),
            TargetKind::Class => self.placement.by_rival(values, assessment),
        };
        let key = usize::from(standard.target as u8) * CELLS_PER_TARGET + place;
        let weight = standard.weigh(weight);
        if weight == 1.0 {
            self.add(key, dense);
        } else if !self.add_weighted(key, dense, weight) {
            return;
        }
        if offset != 0.0 {
            self.offset_error = self.offset_error.max(offset_error);
            self.cell(key).offsets.add(weight * offset);
        }
    }

    /// Returns whether it could add the row exactly.
    fn add_weighted(&mut self, key: usize, dense: &mut [f64], weight: f64) -> bool {
        let is_exact = |&value: &f64| value == 0.0 || (weight * value).abs() >= LEAST_PRODUCT;
        if weight < LEAST_WEIGHT || !dense.iter().all(is_exact) {
            return false;
        }
        let mut errors = vec![0.0; dense.len()];
        zip(&mut *dense, &mut errors)
            .for_each(|(value, error)| [*value, *error] = two_product(weight, *value));
        self.add(key, dense);
        self.add(key, &mut errors);
        true
    }

    /// Adds a sum of rows to the cell with this key, and uses it up.
    #[inline]
    pub(super) fn add(&mut self, key: usize, sums: &mut [f64]) {
        self.cell(key).add(sums);
    }

    #[inline]
    fn cell(&mut self, key: usize) -> &mut Cell {
        let position = self.positions.get(key).copied().filter(|&position| position > 0);
        let position = position.unwrap_or_else(|| self.open(key));
        &mut self.cells[position as usize - 1].1
    }

    #[cold]
    fn open(&mut self, key: usize) -> u32 {
        let is_unindexed = self.positions.is_empty();
        let stored = self.cells.iter().map(|(key, _)| *key).take_while(|_| is_unindexed);
        let size = (stored.clone().fold(key, usize::max) + 1).next_multiple_of(CELLS_PER_TARGET);
        self.positions.resize(size.max(self.positions.len()), 0);
        zip(1.., stored).for_each(|(position, key)| self.positions[key] = position);
        if self.positions[key] == 0 {
            self.cells.push((key, Cell::default()));
            self.positions[key] = self.cells.len() as u32;
        }
        self.positions[key]
    }

    /// Whether every cell has a key of its own, a target of this loss, and whole sums of no more than these columns.
    pub(super) fn fits(&self, loss: Loss, columns: usize) -> bool {
        let mut keys = BTreeSet::new();
        let is_target = |target: usize| match loss.sums() {
            Sums::Products => false,
            Sums::Pooled => target <= 1,
            Sums::PooledByClass => loss.check(target as f64).is_ok(),
        };
        let is_whole = |(key, cell @ Cell { high, low, spilt, .. }): &(usize, Cell)| {
            is_target(key / CELLS_PER_TARGET)
                && keys.insert(*key)
                && high.len() == low.len()
                && (1..=columns).contains(&high.len())
                && spilt.iter().all(|(column, _)| *column < high.len())
                && cell.exact_sum(0).to_f64() >= LEAST_WEIGHT
        };
        self.offset_error >= 0.0 && self.cells.iter().all(is_whole)
    }

    /// The least loss on the cells' means.
    pub(super) fn solve(&self, loss: Loss, columns: usize, penalty: Penalty) -> Solution {
        let terms: Vec<_> = self.cells.iter().map(|(_, cell)| cell.terms(columns)).collect();
        let Ok(solution) = solve_rows::<Infallible>(loss, penalty, columns, &mut |visit| {
            for ((key, Cell { offsets, .. }), (leading, trailing)) in zip(&self.cells, &terms) {
                let Some(&(0, count)) = leading.first() else { continue };
                let offset = offsets.value() / count;
                let summing =
                    if offsets.is_zero() { 0.0 } else { offsets.allowance(self.placement.count as u64) };
                visit(&Row {
                    leading,
                    trailing,
                    count,
                    target: (key / CELLS_PER_TARGET) as f64,
                    weight: count,
                    offset,
                    offset_error: self.offset_error + summing / count,
                    guess: -offset,
                });
            }
            Ok(())
        });
        solution
    }
}
