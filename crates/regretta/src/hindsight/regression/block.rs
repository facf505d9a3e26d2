//! A few rows in the solver's coordinates, and the products with them that a pass needs.

use std::iter::zip;

use crate::linalg::Triangle;
use crate::linalg::kernels::{LANES, dispatch};

use super::coordinates::Coordinates;
use super::{Row, Term};

pub(super) const ROWS: usize = Triangle::ROWS_AT_ONCE;
/// A number for each row of a block. Places with no row have the weight 0.
pub(super) type Batch = [f64; ROWS];

/// Rows with fewer entries than one in this many positions are kept sparse.
const SPARSE: usize = 5;

/// The sum, in lanes so that it is vectorised.
#[inline(always)]
pub(super) fn sum(terms: &Batch) -> f64 {
    let add = |sums: [f64; LANES], terms: &[f64; LANES]| std::array::from_fn(|lane| sums[lane] + terms[lane]);
    terms.as_chunks().0.iter().fold([0.0; LANES], add).iter().sum()
}

#[derive(Clone)]
pub(super) struct Block {
    len: usize,
    /// The number of positions, padded. Every vector that it is multiplied by has this length.
    stride: usize,
    /// The rows if they are dense. If not, their terms by rising position, and where each row's end.
    dense: Vec<f64>,
    terms: Vec<Term>,
    ends: Vec<usize>,
    /// The units of work of its Gram matrix.
    pub(super) cost: f64,
    pub(super) target: Batch,
    pub(super) weight: Batch,
    pub(super) offset: Batch,
    pub(super) offset_error: Batch,
    pub(super) guess: Batch,
}

impl Block {
    pub(super) fn new(positions: usize) -> Self {
        let zeros = [0.0; ROWS];
        Self {
            len: 0,
            stride: positions.next_multiple_of(LANES),
            dense: Vec::new(),
            terms: Vec::new(),
            ends: Vec::new(),
            cost: 0.0,
            target: zeros,
            weight: zeros,
            offset: zeros,
            offset_error: zeros,
            guess: zeros,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn is_dense(&self) -> bool {
        !self.dense.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + 8 * self.dense.len() + 16 * self.terms.len()
    }

    pub(super) fn clear(&mut self) {
        (self.len, self.cost, self.weight, self.offset) = (0, 0.0, [0.0; ROWS], [0.0; ROWS]);
        self.dense.clear();
        self.terms.clear();
        self.ends.clear();
    }

    /// Returns the units of work that it took beyond copying.
    #[inline]
    pub(super) fn push(&mut self, row: &Row<'_>, coordinates: &Coordinates) -> f64 {
        let index = self.len;
        self.len += 1;
        (self.target[index], self.weight[index], self.guess[index]) = (row.target, row.weight, row.guess);
        (self.offset[index], self.offset_error[index]) = (row.offset, row.offset_error);
        if index == 0 && SPARSE * coordinates.entries(row) >= self.stride {
            self.dense.resize(ROWS * self.stride, 0.0);
        }
        if !self.is_dense() {
            let start = self.terms.len();
            let units = coordinates.express(row, |term| self.terms.push(term));
            self.terms[start..].sort_unstable_by_key(|&(position, _)| position);
            self.ends.push(self.terms.len());
            self.cost += 20.0 + (self.terms.len() - start + 2).pow(2) as f64 / 2.0;
            return units;
        }
        self.cost += 20.0 + (self.stride * (self.stride + 50)) as f64 / 50.0;
        let dense = &mut self.dense[index * self.stride..][..self.stride];
        if coordinates.is_raw && row.features.len() + 1 == coordinates.len() {
            let share = 1.0 / row.count;
            dense[0] = row.first * share;
            zip(&mut dense[1..], row.features).for_each(|(entry, (_, value))| *entry = value * share);
            return 0.0;
        }
        coordinates.express(row, |(position, value)| dense[position] = value)
    }

    #[inline(always)]
    fn sparse_rows(&self) -> impl Iterator<Item = &[Term]> {
        zip([&0].into_iter().chain(&self.ends), &self.ends).map(|(&start, &end)| &self.terms[start..end])
    }

    /// Writes a row over `dense`, which is all zeros.
    pub(super) fn copy_row(&self, index: usize, dense: &mut [f64]) {
        match self.sparse_rows().nth(index) {
            Some(terms) => terms.iter().for_each(|&(position, value)| dense[position] = value),
            None => dense.copy_from_slice(&self.dense[index * self.stride..][..dense.len()]),
        }
    }

    /// For each row, the sum of `term(entry * weight)`.
    #[inline(always)]
    fn sum_rows(&self, weights: &[f64], term: impl Fn(f64) -> f64) -> Batch {
        let mut totals = [0.0; ROWS];
        let (bands, _) = weights.as_chunks::<LANES>();
        dispatch(
            #[inline(always)]
            || {
                // Eight rows' lanes are added up together, which takes few shuffles.
                let groups = self.dense.chunks_exact(LANES * self.stride.max(1));
                for (totals, rows) in zip(totals.as_chunks_mut::<LANES>().0, groups) {
                    let mut lanes = [[0.0; LANES]; LANES];
                    for (lanes, row) in zip(&mut lanes, rows.chunks_exact(self.stride)) {
                        let mut sums = [0.0; LANES];
                        for (values, weights) in zip(row.as_chunks::<LANES>().0, bands) {
                            for lane in 0..LANES {
                                sums[lane] += term(values[lane] * weights[lane]);
                            }
                        }
                        *lanes = sums;
                    }
                    for (total, [a, b, c, d, e, f, g, h]) in zip(totals, lanes) {
                        *total = ((a + e) + (c + g)) + ((b + f) + (d + h));
                    }
                }
            },
        );
        for (total, row) in zip(&mut totals, self.sparse_rows()) {
            *total = row.iter().map(|&(position, value)| term(value * weights[position])).sum();
        }
        totals
    }

    /// Each row's inner product with the weights.
    pub(super) fn predict(&self, weights: &[f64]) -> Batch {
        self.sum_rows(weights, |product| product)
    }

    /// The sum of the magnitudes of that product's terms.
    pub(super) fn sizes(&self, weights: &[f64]) -> Batch {
        self.sum_rows(weights, f64::abs)
    }

    /// Takes each position's number through `fold(number, factor, entry)` for one row after another.
    #[inline(always)]
    fn fold_rows(&self, factors: &Batch, numbers: &mut [f64], fold: impl Fn(f64, f64, f64) -> f64) {
        if !self.is_dense() {
            for (row, &factor) in zip(self.sparse_rows(), factors) {
                row.iter().for_each(|&(position, value)| {
                    numbers[position] = fold(numbers[position], factor, value)
                });
            }
            return;
        }
        let (bands, _) = numbers.as_chunks_mut::<LANES>();
        dispatch(
            #[inline(always)]
            || {
                let groups = self.dense.as_chunks::<LANES>().0.chunks_exact(LANES * bands.len());
                for (rows, factors) in zip(groups, factors.as_chunks::<LANES>().0) {
                    let count = bands.len();
                    for (band, numbers) in bands.iter_mut().enumerate() {
                        let mut folded = *numbers;
                        for row in 0..LANES {
                            let values = rows[row * count + band];
                            for lane in 0..LANES {
                                folded[lane] = fold(folded[lane], factors[row], values[lane]);
                            }
                        }
                        *numbers = folded;
                    }
                }
            },
        );
    }

    /// Adds each row times its factor.
    pub(super) fn add_rows(&self, factors: &Batch, sums: &mut [f64]) {
        self.fold_rows(factors, sums, |sum, factor, value| sum + factor * value);
    }

    /// Adds the magnitudes of the same terms.
    pub(super) fn add_magnitudes(&self, factors: &Batch, sums: &mut [f64]) {
        self.fold_rows(factors, sums, |sum, factor, value| sum + (factor * value).abs());
    }

    /// Raises each position's number to its largest magnitude among the rows whose factor is not 0.
    pub(super) fn widen(&self, factors: &Batch, largest: &mut [f64]) {
        let counts = factors.map(|factor| f64::from(factor != 0.0));
        self.fold_rows(&counts, largest, |largest, count, value| {
            let size = count * value.abs();
            if size > largest { size } else { largest }
        });
    }

    /// Adds `factor row row'` for each row.
    pub(super) fn add_products(&self, factors: &Batch, matrix: &mut Triangle) {
        if self.is_dense() {
            matrix.add_rows(&self.dense, &factors[..self.len]);
        }
        for (row, &factor) in zip(self.sparse_rows(), factors).filter(|&(_, &factor)| factor != 0.0) {
            matrix.add_sparse_outer(factor, row);
        }
    }
}
