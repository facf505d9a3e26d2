//! The sums of products of columns.
//!
//! Rows are summed in blocks. A block is summed in floating point if the matrix is so well conditioned that this
//! changes no model's loss by more than a tiny share, and with no rounding otherwise.

use std::iter::zip;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::linalg::kernels::{LANES, dispatch};
use crate::linalg::{Cholesky, Triangle};
use crate::numerics::rounding::two_product;

use super::dyadic::Dyadic;
use super::exact::{Band, ExactRow};
use super::held::{Held, Mapping};
use super::row::{Term, Visit};

/// The error of a rounded block's entry `(i, j)`, as a share of `sqrt(G_ii G_jj)`.
pub(super) const BLOCK_ERROR: f64 = 64.0 * f64::EPSILON;
/// Rounding needs this least eigenvalue of the matrix, once it is scaled to a unit diagonal.
const LEAST_EIGENVALUE: f64 = 4e-6;
/// That test is repeated once a column's rounded squares are this many times all that it had.
const GROWTH: f64 = 4.0;
/// Each rounded block counts as having at least this square in each column, which covers underflow.
const LEAST_SQUARE: f64 = 1e-200;
/// A row with fewer entries than one in this many columns is summed by itself.
const SPARSE: usize = 8;
/// A matrix of up to this many columns holds back this many rows, so that many small models fit in memory.
const SMALL_BLOCK: usize = 16;

/// The Gram matrix of the target, which comes first so that columns can be added at the end, and of the columns.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Gram {
    rows: u64,
    /// The lower triangle. What lies beyond the diagonal means nothing.
    sums: Vec<ExactRow<4>>,
    /// The diagonal of the blocks that were rounded, and how far it may grow without a new test.
    rounded: Vec<[f64; 2]>,
    held: Held,
}

/// Whether products of two such numbers and a weight can be split with no underflow and no overflow.
#[inline(always)]
fn is_moderate(value: f64) -> bool {
    (value == 0.0) | ((value.abs() >= 1e-90) & (value.abs() <= 1e100))
}

impl Gram {
    fn grow(&mut self, entries: usize) {
        if self.sums.len() < entries {
            self.sums.resize_with(entries, ExactRow::default);
        }
    }

    /// Adds a dense row whose products count `weight` times, which is from 1e-60 to 1e60.
    #[inline]
    pub(super) fn add(&mut self, columns: &[f64], target: f64, weight: f64) {
        self.rows += 1;
        self.grow(columns.len() + 1);
        if columns.len() > 4 * SPARSE && SPARSE * count_entries(columns) < columns.len() {
            let terms = zip(0.., [&target].into_iter().chain(columns).copied());
            return self.add_terms(&terms.filter(|&(_, value)| value != 0.0).collect::<Vec<_>>(), weight);
        }
        let row = self.held.push(columns.len() + 1, weight);
        row[0] = target;
        row[1..=columns.len()].copy_from_slice(columns);
        self.close_if_full();
    }

    /// The exact matrix of the rows that `scan` shows, with no targets and no weights.
    pub(super) fn of_rows(columns: usize, scan: impl FnOnce(Visit<'_>)) -> Self {
        let mut gram = Self::default();
        gram.grow(columns + 1);
        // A row with several terms in a column takes several dense rows.
        let (mut layers, mut groups) = (Held::default(), Vec::new());
        scan(&mut |row| {
            gram.rows += 1;
            let mut terms: Vec<Term> = row.terms().map(|(column, value)| (column + 1, value)).collect();
            if SPARSE * row.features.len() < columns || !terms.iter().all(|&(_, value)| is_moderate(value)) {
                return gram.add_terms(&terms, 1.0);
            }
            let first = layers.len();
            while !terms.is_empty() {
                let layer = layers.push(columns + 1, 1.0);
                terms.retain(|&(place, value)| {
                    let is_taken = layer[place] != 0.0;
                    layer[place] = if is_taken { layer[place] } else { value };
                    is_taken
                });
            }
            groups.push((first..layers.len(), 1.0));
            if layers.len() >= Triangle::ROWS_AT_ONCE {
                gram.add_groups(layers.values(), &groups);
                layers.clear();
                groups.clear();
            }
        });
        gram.add_groups(layers.values(), &groups);
        gram
    }

    /// Adds a row exactly. Terms in the same place add up.
    fn add_terms(&mut self, terms: &[Term], weight: f64) {
        let are_moderate = terms.iter().all(|&(_, value)| is_moderate(value));
        dispatch(
            #[inline(always)]
            || {
                for (index, &(place, value)) in terms.iter().enumerate() {
                    let (high, low) = two_product(weight, value);
                    for (earlier, &(other_place, other)) in terms[..=index].iter().enumerate() {
                        let other = if other_place == place && earlier < index { 2.0 * other } else { other };
                        let (sums, column) = (&mut self.sums[place.max(other_place)], place.min(other_place));
                        if !(are_moderate || (is_moderate(value) && is_moderate(other))) {
                            sums.add_long(column, &(&Dyadic::from(weight) * &value.into()) * &other.into());
                            continue;
                        }
                        for factor in &[high, low][..1 + usize::from(low != 0.0)] {
                            let (product, lost) = two_product(*factor, other);
                            sums.add(column, product);
                            sums.add(column, lost);
                        }
                    }
                }
            },
        );
    }

    /// Adds rows exactly. Each is the sum of a range of the padded `layers`, whose entries are moderate.
    fn add_groups(&mut self, layers: &[f64], groups: &[(Range<usize>, f64)]) {
        let bands = self.sums.len().div_ceil(LANES);
        let (layers, _) = layers.as_chunks::<LANES>();
        let mut factors = Vec::new();
        for (place, sums) in self.sums.iter_mut().enumerate() {
            factors.clear();
            for (group, weight) in groups {
                for layer in group.clone() {
                    let value = layers[layer * bands + place / LANES][place % LANES];
                    let (high, low) = if *weight == 1.0 { (value, 0.0) } else { two_product(*weight, value) };
                    for factor in [high, low] {
                        for other in group.clone().filter(|_| factor != 0.0) {
                            factors.push((factor, other * bands));
                        }
                    }
                }
            }
            if !factors.is_empty() {
                sums.add_products(place / LANES + 1, &factors, layers);
            }
        }
    }

    #[inline]
    fn block_rows(&self) -> usize {
        if self.sums.len() <= SMALL_BLOCK { SMALL_BLOCK } else { Triangle::ROWS_AT_ONCE }
    }

    /// The first block must have enough rows to be well conditioned by itself.
    #[inline]
    fn close_if_full(&mut self) {
        let rows = self.held.len();
        if rows.is_multiple_of(self.block_rows()) && (!self.rounded.is_empty() || rows >= 2 * self.sums.len())
        {
            self.close();
        }
    }

    /// Sums the rows that are held.
    pub(super) fn close(&mut self) {
        let mut held = std::mem::take(&mut self.held);
        held.widen(self.sums.len());
        if held.len() > 0 && !self.add_rounded(&held) {
            let mut groups = Vec::new();
            for (index, (row, weight)) in held.rows().enumerate() {
                if row.iter().fold(true, |all, &value| all & is_moderate(value)) {
                    groups.push((index..index + 1, weight));
                } else {
                    let terms = row.iter().copied().enumerate().filter(|&(_, value)| value != 0.0);
                    self.add_terms(&terms.collect::<Vec<_>>(), weight);
                }
            }
            groups.chunks(Triangle::ROWS_AT_ONCE).for_each(|groups| self.add_groups(held.values(), groups));
        }
        held.clear();
        held.shrink_to(self.block_rows());
        self.held = held;
    }

    /// Adds the block's rounded sums, if that does no harm.
    fn add_rounded(&mut self, held: &Held) -> bool {
        let size = self.sums.len();
        // Mostly zeros means categories, whose columns add up to the intercept's.
        if self.rounded.is_empty() && 2 * count_entries(held.values()) < held.len() * size {
            return false;
        }
        let mut block = Triangle::zeros(size);
        block.add_rows(held.values(), held.weights());
        let mut rounded = self.rounded.clone();
        rounded.resize(size, [0.0; 2]);
        zip(&mut rounded, block.diagonal())
            .for_each(|([squares, _], square)| *squares += square + LEAST_SQUARE);
        if !rounded.iter().all(|[squares, allowed]| squares <= allowed) {
            let total =
                Triangle::from_fn(size, |row, column| self.sums[row].rounded(column) + block[(row, column)]);
            if !total.diagonal().all(|square| (1e-150..1e250).contains(&square))
                || Cholesky::lowered(&total, LEAST_EIGENVALUE, size).is_err()
            {
                return false;
            }
            zip(&mut rounded, total.diagonal()).for_each(|([_, allowed], square)| *allowed = GROWTH * square);
        }
        self.rounded = rounded;
        dispatch(
            #[inline(always)]
            || {
                for (place, sums) in self.sums.iter_mut().enumerate() {
                    let bands: &[Band] = block.padded_row(place).as_chunks().0;
                    for (band, terms) in bands.iter().enumerate() {
                        sums.add_band(band, *terms);
                    }
                }
            },
        );
        true
    }

    pub(super) fn merge(&mut self, other: &Self, mapping: &Mapping) {
        self.rows += other.rows;
        self.grow(mapping.entries);
        if mapping.is_identity {
            dispatch(
                #[inline(always)]
                || {
                    for (sums, more) in zip(&mut self.sums, &other.sums) {
                        sums.merge(more);
                    }
                },
            );
        } else {
            for (its_row, (more, &row)) in zip(&other.sums, &mapping.places).enumerate() {
                for (its_column, &column) in mapping.places[..=its_row].iter().enumerate() {
                    self.sums[row.max(column)].merge_column(row.min(column), more, its_column);
                }
            }
        }
        for (&[squares, allowed], &place) in zip(&other.rounded, &mapping.places) {
            self.rounded.resize(mapping.entries, [0.0; 2]);
            self.rounded[place] = [self.rounded[place][0] + squares, self.rounded[place][1] + allowed];
        }
        for (row, weight) in other.held.rows() {
            mapping.apply(row, self.held.push(mapping.entries, weight));
            self.close_if_full();
        }
        // Books that are merged into get no rows for a long time.
        if !self.rounded.is_empty() {
            self.close();
        }
        self.held.shrink_to(0);
    }

    /// Whether it has no more than this many columns.
    pub(super) fn fits(&self, columns: usize) -> bool {
        self.sums.len() <= columns + 1
            && self.rounded.len() <= self.sums.len()
            && self.rounded.iter().flatten().all(|&squares| squares >= 0.0)
            && self.held.fits(self.sums.len())
            && self.held.len() as u64 <= self.rows
    }

    pub(super) fn bytes(&self) -> usize {
        self.sums.len() * (self.sums.len() + LANES) / 2 * ExactRow::<4>::COLUMN_BYTES
            + 8 * self.held.values().len()
    }

    /// The number of rows, which no rank exceeds.
    pub(super) fn rows(&self) -> u64 {
        self.rows
    }

    /// Closes the matrix, and gives it at least this many columns.
    pub(super) fn finish(mut self, columns: usize) -> Self {
        self.grow(columns + 1);
        self.close();
        self
    }

    /// The columns and the target.
    pub(super) fn size(&self) -> usize {
        self.sums.len()
    }

    /// Where an entry is kept, given its row and column with the target last.
    #[inline]
    fn place(&self, first: usize, second: usize) -> (&ExactRow<4>, usize) {
        let [first, second] =
            [first, second].map(|index| if index + 1 == self.size() { 0 } else { index + 1 });
        (&self.sums[first.max(second)], first.min(second))
    }

    /// An entry of a finished matrix, with the target last.
    pub(super) fn exact(&self, first: usize, second: usize) -> Dyadic {
        let (sums, column) = self.place(first, second);
        sums.exact(column)
    }

    /// The same to within a few roundings of `sqrt(G_ii G_jj)`.
    #[inline]
    pub(super) fn approximate(&self, first: usize, second: usize) -> f64 {
        let (sums, column) = self.place(first, second);
        sums.rounded(column)
    }

    /// What to take off a diagonal entry, so that the matrix lies below the true one in spite of rounded blocks.
    pub(super) fn slack(&self, index: usize) -> f64 {
        let squares = self.rounded.get((index + 1) % self.size()).map_or(0.0, |[squares, _]| *squares);
        BLOCK_ERROR * self.size() as f64 * squares
    }
}

#[inline]
fn count_entries(values: &[f64]) -> usize {
    values.iter().map(|&value| usize::from(value != 0.0)).sum()
}
