//! The pooled rows of certificate C5, summed with no rounding.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::iter::zip;

use crate::models::{Assessment, Family, Loss, Standard, Sums, TargetKind};
use crate::numerics::Penalty;
use serde::{Deserialize, Serialize};

use super::cell_sums::CellSums;
use super::placement::{CELLS_PER_TARGET, Placement};
use super::rounding::{CompensatedSum, two_product};
use super::{Row, Solution, solve_rows};

/// A row is left out if its weight, or that times an entry, is below these: the rounding error of the product could
/// underflow. No loss is negative, so a bound on the other rows holds for all.
const LEAST_WEIGHT: f64 = 1e-100;
const LEAST_PRODUCT: f64 = 1e-280;

/// Rows of one standard target with like predictions and like features, summed.
///
/// By Jensen's inequality a model's loss on a cell is at least its loss on the cell's mean, times the weight.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Cells {
    placement: Placement,
    /// The largest rounding error of a row's offset.
    offset_error: f64,
    /// Those in use, each with its key: the target times `CELLS_PER_TARGET`, plus a place. Beside the key is the weighted
    /// sum of its rows' offsets.
    cells: Vec<(usize, CompensatedSum)>,
    /// Each row is multiplied by its weight, so column 0 sums those.
    sums: CellSums,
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
            let cell = self.cell(key);
            self.cells[cell].1.add(weight * offset);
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
        let cell = self.cell(key);
        self.sums.add(cell, sums);
    }

    #[inline]
    fn cell(&mut self, key: usize) -> usize {
        let position = self.positions.get(key).copied().filter(|&position| position > 0);
        position.unwrap_or_else(|| self.open(key)) as usize - 1
    }

    #[cold]
    fn open(&mut self, key: usize) -> u32 {
        let is_unindexed = self.positions.is_empty();
        let stored = self.cells.iter().map(|(key, _)| *key).take_while(|_| is_unindexed);
        let size = (stored.clone().fold(key, usize::max) + 1).next_multiple_of(CELLS_PER_TARGET);
        self.positions.resize(size.max(self.positions.len()), 0);
        zip(1.., stored).for_each(|(position, key)| self.positions[key] = position);
        if self.positions[key] == 0 {
            self.cells.push((key, CompensatedSum::default()));
            self.sums.open();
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
        let is_whole = |(cell, (key, _)): (usize, &(usize, CompensatedSum))| {
            is_target(key / CELLS_PER_TARGET)
                && keys.insert(*key)
                && self.sums.exact(cell, 0).to_f64() >= LEAST_WEIGHT
        };
        self.offset_error >= 0.0
            && self.sums.fits(self.cells.len(), columns)
            && self.cells.iter().enumerate().all(is_whole)
    }

    /// The least loss on the cells' means.
    pub(super) fn solve(&self, loss: Loss, columns: usize, penalty: Penalty) -> Solution {
        let terms: Vec<_> = (0..self.cells.len()).map(|cell| self.sums.terms(cell, columns)).collect();
        let Ok(solution) = solve_rows::<Infallible>(loss, penalty, columns, &mut |visit| {
            for ((key, offsets), (leading, trailing)) in zip(&self.cells, &terms) {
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
