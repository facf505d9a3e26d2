//! The pooled rows of certificate C5, summed with no rounding.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::iter::zip;

use crate::linalg::Work;
use crate::linalg::kernels::{LANES, dispatch, prefetch};
use crate::models::{Assessment, Family, Loss, Standard, Sums, TargetKind};
use crate::numerics::Penalty;
use crate::numerics::rounding::two_product;
use serde::{Deserialize, Serialize};

use super::exact::ExactRow;
use super::held::{Held, Mapping};
use super::placement::{Bin, CELLS_PER_TARGET, Placement};
use super::row::{RowBuffer, Visit};
use super::{Row, Solution, Source, solve_rows};

/// A row is left out if its weight, or that times an entry, is below these: the rounding error of the product could
/// underflow. No loss is negative, so a bound on the other rows holds for all.
const LEAST_WEIGHT: f64 = 1e-100;
const LEAST_PRODUCT: f64 = 1e-280;
/// Up to this many rows are kept as they are. Nearly each would get a cell of its own, and a window's rows are then
/// pooled only once, in the books that it is merged into.
const MOST_HELD: usize = 1024;
/// On so few rows this share of the loss is nothing beside the regret.
const HELD_GAP: f64 = 5e-5;
/// A solve starts from the learner's log-odds, cut off here: Newton's method is slow to come back from further out.
const LARGEST_GUESS: f64 = 5.0;

/// The row with the learner's log-odds as its guess, if its target is a label.
#[inline]
fn guessing(loss: Loss, row: Row<'_>, log_odds: f64) -> Row<'_> {
    let is_label = matches!(loss.target_kind(), TargetKind::Label);
    Row { guess: if is_label { log_odds.clamp(-LARGEST_GUESS, LARGEST_GUESS) } else { row.guess }, ..row }
}

/// Rows of one standard target with like predictions and like features, summed.
///
/// By Jensen's inequality a model's loss on a cell is at least its loss on the cell's mean, times the weight.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct PooledRows {
    /// The rows while there is no cell, and the fields of each one's [`Assessment`].
    held: Held,
    assessments: Vec<(f64, usize, usize)>,
    placement: Placement,
    /// The largest rounding error of a row's offset.
    offset_error: f64,
    /// Those in use, each with its key: the target times `CELLS_PER_TARGET`, plus a place. The sums are of the offset and
    /// then the columns, times the row's weight.
    cells: Vec<(usize, ExactRow<2>)>,
    /// For each key, its position in `cells` plus 1, or 0. It is filled in as keys come up.
    #[serde(skip)]
    positions: Vec<u32>,
    /// Memory for the key, the offset and the weight of each row that is being pooled.
    #[serde(skip)]
    placed: Vec<(usize, f64, f64)>,
}

impl PooledRows {
    #[inline]
    pub(super) fn record(
        &mut self,
        loss: Loss,
        columns: &[f64],
        target: f64,
        weight: f64,
        assessment: Assessment,
    ) {
        let row = self.held.push(columns.len() + 1, weight);
        row[0] = target;
        row[1..=columns.len()].copy_from_slice(columns);
        let Assessment { prediction, rival, classes } = assessment;
        self.assessments.push((prediction.clamp(-1e300, 1e300), rival, classes));
        if !self.cells.is_empty() || self.held.len() > MOST_HELD {
            self.pool_held(loss);
        }
    }

    fn pool_held(&mut self, loss: Loss) {
        let (mut held, mut assessments) =
            (std::mem::take(&mut self.held), std::mem::take(&mut self.assessments));
        self.pool(loss, &held, &assessments);
        if held.len() == 1 {
            held.clear();
            assessments.clear();
            (self.held, self.assessments) = (held, assessments);
        }
    }

    /// All rows are placed before any is added, so that their cells can be fetched ahead.
    fn pool(&mut self, loss: Loss, held: &Held, assessments: &[(f64, usize, usize)]) {
        let mut placed = std::mem::take(&mut self.placed);
        dispatch(
            #[inline(always)]
            || {
                for ((row, weight), &(prediction, rival, classes)) in zip(held.rows(), assessments) {
                    let standard = loss.standard(row[0]);
                    let Standard { offset, offset_error, .. } = standard;
                    let bin = match loss.target_kind() {
                        TargetKind::Class => Bin::by_rival(Assessment { prediction, rival, classes }),
                        TargetKind::Label => Bin::by_margin(prediction),
                        TargetKind::Count if row[0] == 0.0 => Bin::by_margin(prediction),
                        TargetKind::Number | TargetKind::Count => {
                            self.placement.by_error(prediction + offset)
                        }
                    };
                    self.offset_error = self.offset_error.max(offset_error);
                    let key = usize::from(standard.target as u8) * CELLS_PER_TARGET
                        + self.placement.place(row, bin);
                    placed.push((key, offset, standard.weigh(weight)));
                }
                for (index, ((row, _), &(key, offset, weight))) in zip(held.rows(), &placed).enumerate() {
                    // First a cell, and some rows later the sums that it points to.
                    let ahead = |rows: usize| {
                        let position = *self.positions.get(placed.get(index + rows)?.0)?;
                        self.cells.get((position as usize).wrapping_sub(1))
                    };
                    ahead(8).inspect(|&cell| prefetch(cell));
                    ahead(4).inspect(|(_, sums)| sums.prefetch());
                    self.add(key, row, offset, weight);
                }
                placed.clear();
            },
        );
        self.placed = placed;
    }

    /// Adds a padded row with its offset in place of its target, unless that cannot be done exactly.
    #[inline(always)]
    fn add(&mut self, key: usize, row: &[f64], offset: f64, weight: f64) {
        let is_exact =
            |all: bool, &value: &f64| all & ((value == 0.0) | ((weight * value).abs() >= LEAST_PRODUCT));
        if weight != 1.0 && !row[1..].iter().fold(is_exact(weight >= LEAST_WEIGHT, &offset), is_exact) {
            return;
        }
        let sums = self.cell(key);
        // From the last band, so that a new cell grows once.
        for (band, &(mut values)) in row.as_chunks::<LANES>().0.iter().enumerate().rev() {
            values[0] = if band == 0 { offset } else { values[0] };
            if weight != 1.0 {
                let mut lost = [0.0; LANES];
                for lane in 0..LANES {
                    (values[lane], lost[lane]) = two_product(weight, values[lane]);
                }
                sums.add_band(band, lost);
            }
            sums.add_band(band, values);
        }
    }

    #[inline(always)]
    fn cell(&mut self, key: usize) -> &mut ExactRow<2> {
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
            self.cells.push((key, ExactRow::default()));
            self.positions[key] = self.cells.len() as u32;
        }
        self.positions[key]
    }

    pub(super) fn merge(&mut self, loss: Loss, other: &Self, mapping: &Mapping) {
        if !other.cells.is_empty() || self.held.len() + other.held.len() > MOST_HELD {
            self.pool_held(loss);
        }
        self.placement.merge(&other.placement, mapping);
        self.offset_error = self.offset_error.max(other.offset_error);
        for (key, more) in &other.cells {
            let sums = self.cell(*key);
            if mapping.is_identity {
                sums.merge(more);
            } else {
                zip(0.., &mapping.places)
                    .for_each(|(its_place, &place)| sums.merge_column(place, more, its_place));
            }
        }
        if mapping.is_identity && !self.cells.is_empty() {
            return self.pool(loss, &other.held, &other.assessments);
        }
        other
            .held
            .rows()
            .for_each(|(row, weight)| mapping.apply(row, self.held.push(mapping.entries, weight)));
        self.assessments.extend(&other.assessments);
        if !self.cells.is_empty() {
            self.pool_held(loss);
        }
    }

    /// Whether every cell has a key of its own, a target of this loss, and whole sums of no more than these columns.
    pub(super) fn fits(&self, loss: Loss, columns: usize) -> bool {
        let mut keys = BTreeSet::new();
        let is_target = |target: usize| match loss.sums() {
            Sums::Products => false,
            Sums::Pooled => target <= 1,
            Sums::PooledByClass => loss.check(target as f64).is_ok(),
        };
        let is_whole = |(key, sums): &(usize, ExactRow<2>)| {
            is_target(key / CELLS_PER_TARGET)
                && keys.insert(*key)
                && sums.fits(columns + 1)
                && sums.split(1, drop) >= LEAST_WEIGHT
        };
        self.offset_error >= 0.0
            && self.placement.fits(columns + 1)
            && self.held.fits(columns + 1)
            && self.held.rows().all(|(row, _)| loss.check(row[0]).is_ok() && row[1] == 1.0)
            && self.assessments.len() == self.held.len()
            && self.assessments.iter().all(|&(_, _, classes)| classes <= crate::models::MAX_CLASSES + 1)
            && self.cells.iter().all(is_whole)
    }

    pub(super) fn bytes(&self, columns: usize) -> usize {
        8 * self.held.values().len()
            + 32 * self.held.len()
            + self.cells.len() * (64 + (columns + LANES) * ExactRow::<2>::COLUMN_BYTES)
    }

    /// The least loss on the cells' means and the rows that are held.
    pub(super) fn solve(&self, loss: Loss, columns: usize, penalty: Penalty, work: &mut Work) -> Solution {
        let buffer = RefCell::new(RowBuffer::default());
        let scan = |visit: Visit<'_>| {
            let buffer = &mut *buffer.borrow_mut();
            for ((row, weight), &(prediction, ..)) in zip(self.held.rows(), &self.assessments) {
                buffer.features.clear();
                buffer.features.extend(
                    zip(0.., &row[2..row.len().min(columns + 1)]).map(|(index, &value)| (index, value)),
                );
                if buffer.features.iter().fold(false, |any, &(_, value)| any | (value == 0.0)) {
                    buffer.features.retain(|&(_, value)| value != 0.0);
                }
                let row = Row::single(&buffer.features, loss.standard(row[0]), weight);
                visit(&guessing(loss, row, prediction));
            }
            for (key, sums) in &self.cells {
                let row =
                    Row::mean(sums, columns, (key / CELLS_PER_TARGET) as f64, self.offset_error, buffer);
                visit(&guessing(loss, row, Bin::margin_of(*key)));
            }
            true
        };
        let source = Source::new(columns, &scan);
        solve_rows(
            loss,
            penalty,
            if self.cells.is_empty() { Source { gap: HELD_GAP, ..source } } else { source },
            work,
        )
    }
}
