//! The sums of products of columns, with no rounding at all.
//!
//! Rows are held back in blocks. Each column of a block is cut into slices of integers that share a power of two,
//! so that a product costs one machine multiplication, and only a whole block's sum touches a long number.

use std::cmp::Reverse;

use crate::models::Slots;
use serde::{Deserialize, Serialize};

use super::Term;
use super::dyadic::{Dyadic, decompose};
use super::rounding::two_product;

/// `BLOCK_ROWS` products of two integers of `SLICE_BITS` bits add up to less than 2^127.
const BLOCK_ROWS: usize = 1024;
const SLICE_BITS: i32 = 58;
/// The rounding error of a weight times a smaller value could underflow, so such values are scaled up first.
const TINY: f64 = 1e-200;
const TINY_DOUBLINGS: i32 = 600;

/// The exact Gram matrix of the columns and the target.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub(super) struct Gram {
    rows: u64,
    /// The lower triangle. The target comes first, so that columns can be added at the end.
    sums: Vec<Vec<Dyadic>>,
    /// For the target and each column, the terms of the open block with their places in it.
    block: Vec<Vec<(usize, f64)>>,
    /// The weight of each place in the open block, or nothing if all are 1.
    weights: Vec<f64>,
}

/// A part of one column of a block.
struct Slice {
    column: usize,
    exponent: i32,
    entries: Vec<(usize, i64)>,
}

impl Slice {
    /// Takes the leading bits out of the terms, from one term a row at most.
    fn cut(column: usize, terms: &mut Vec<(usize, f64)>) -> Self {
        let largest = terms.iter().map(|(_, value)| value.abs().to_bits()).max().unwrap_or(0);
        let exponent = (decompose(f64::from_bits(largest)).1 + 53 - SLICE_BITS).max(-1074);
        let unit = libm::scalbn(1.0, exponent);
        let mut entries = vec![(0, 0); terms.len()];
        let (mut taken, mut kept, mut last_place) = (0, 0, usize::MAX);
        // Whether a term has bits left over cannot be predicted, so nothing here branches on it.
        for index in 0..terms.len() {
            let (place, value) = terms[index];
            let integer = (value / unit) as i64;
            if place == last_place {
                terms[kept] = (place, value);
                kept += 1;
                continue;
            }
            let left = value - integer as f64 * unit;
            last_place = if integer != 0 { place } else { last_place };
            entries[taken] = (place, integer);
            taken += usize::from(integer != 0);
            terms[kept] = (place, left);
            kept += usize::from(left != 0.0);
        }
        entries.truncate(taken);
        terms.truncate(kept);
        Self { column, exponent, entries }
    }

    /// Uses up the terms.
    fn all(column: usize, terms: &mut Vec<(usize, f64)>) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || (!terms.is_empty()).then(|| Self::cut(column, terms)))
    }

    /// The slices of the terms times their weights. Each product is exactly two numbers.
    fn weighted(column: usize, terms: &[(usize, f64)], weights: &[f64]) -> Vec<Self> {
        let mut slices = Vec::new();
        for (is_tiny, doublings) in [(false, 0), (true, TINY_DOUBLINGS)] {
            let mut products = Vec::new();
            for &(place, value) in terms.iter().filter(|(_, value)| (value.abs() < TINY) == is_tiny) {
                let parts = two_product(weights[place], libm::scalbn(value, doublings));
                products.extend(parts.into_iter().filter(|&part| part != 0.0).map(|part| (place, part)));
            }
            let unscaled = |slice: Self| Self { exponent: slice.exponent - doublings, ..slice };
            slices.extend(Self::all(column, &mut products).map(unscaled));
        }
        slices
    }

    /// Adds its inner product with each of `others` to the sums, times 2 to the power that comes with it.
    fn multiply<'a>(&self, others: impl Iterator<Item = (&'a Self, i32)>, sums: &mut [Vec<Dyadic>]) {
        let mut dense = [0_i64; BLOCK_ROWS];
        self.entries.iter().for_each(|&(place, integer)| dense[place] = integer);
        let product =
            |&(place, integer): &(usize, i64)| i128::from(integer) * i128::from(dense[place % BLOCK_ROWS]);
        for (other, doublings) in others {
            let sum: i128 = other.entries.iter().map(product).sum();
            if sum != 0 {
                sums[self.column.max(other.column)][self.column.min(other.column)] +=
                    &Dyadic::new(sum, self.exponent + other.exponent + doublings);
            }
        }
    }
}

impl Gram {
    /// Adds a row. Terms of the same column add up.
    #[inline]
    pub(super) fn add(&mut self, terms: impl Iterator<Item = Term>, target: f64) {
        let place = self.rows as usize % BLOCK_ROWS;
        let mut hold = |index: usize, value: f64| {
            if value != 0.0 {
                if index >= self.block.len() {
                    self.block.resize(index + 1, Vec::new());
                }
                self.block[index].push((place, value));
            }
        };
        hold(0, target);
        terms.for_each(|(column, value)| hold(column + 1, value));
        self.rows += 1;
        if place + 1 == BLOCK_ROWS {
            self.close_block();
        }
    }

    /// Adds a row whose products count `weight` times, which is from 1e-60 to 1e60.
    #[inline]
    pub(super) fn add_weighted(&mut self, terms: impl Iterator<Item = Term>, target: f64, weight: f64) {
        if weight != 1.0 {
            self.weights.resize(BLOCK_ROWS, 1.0);
            self.weights[self.rows as usize % BLOCK_ROWS] = weight;
        }
        self.add(terms, target);
    }

    /// Whether it has no more than this many columns.
    pub(super) fn fits(&self, columns: usize) -> bool {
        self.sums.len().max(self.block.len()) <= columns + 1
    }

    fn grow(&mut self, size: usize) {
        self.sums.extend((self.sums.len()..size).map(|index| vec![Dyadic::default(); index + 1]));
    }

    fn close_block(&mut self) {
        self.grow(self.block.len());
        let weights = std::mem::take(&mut self.weights);
        let mut weighted = Vec::new();
        let mut slices = Vec::new();
        for (column, terms) in self.block.iter_mut().enumerate() {
            if !weights.is_empty() {
                weighted.extend(Slice::weighted(column, terms, &weights));
            }
            slices.extend(Slice::all(column, terms));
        }
        // The shorter of two slices is the one that is walked.
        slices.sort_by_key(|slice| Reverse(slice.entries.len()));
        if weights.is_empty() {
            for (index, long) in slices.iter().enumerate() {
                // The square of a column has the product of two different slices twice.
                let others =
                    slices[index + 1..].iter().map(|short| (short, i32::from(short.column == long.column)));
                long.multiply(others.chain([(long, 0)]), &mut self.sums);
            }
        }
        for slice in weighted {
            let later = slices.iter().filter(|other| other.column >= slice.column);
            slice.multiply(later.map(|other| (other, 0)), &mut self.sums);
        }
    }

    /// The sums so far, for at least this many columns.
    pub(super) fn finish(mut self, columns: usize) -> Products {
        self.close_block();
        self.grow(columns + 1);
        Products { rank_limit: self.rows, sums: self.sums }
    }
}

/// A finished [`Gram`] matrix. The target is the column after the last.
#[derive(Clone)]
pub(super) struct Products {
    /// The number of rows, which no rank exceeds.
    pub(super) rank_limit: u64,
    sums: Vec<Vec<Dyadic>>,
}

impl Products {
    pub(super) fn columns(&self) -> usize {
        self.sums.len() - 1
    }

    pub(super) fn get(&self, first: usize, second: usize) -> &Dyadic {
        let [first, second] = [first, second].map(|column| (column + 1) % self.sums.len());
        &self.sums[first.max(second)][first.min(second)]
    }

    /// Adds `ridge |weights|^2` to the sum of squares.
    pub(super) fn with_ridge(&self, ridge: f64) -> Self {
        let mut shrunk = self.clone();
        if ridge > 0.0 {
            shrunk.rank_limit += self.columns() as u64;
            (1..self.sums.len()).for_each(|index| shrunk.sums[index][index] += &ridge.into());
        }
        shrunk
    }

    /// Whether the last of these columns is exactly a combination of the others, by Bareiss's elimination.
    pub(super) fn is_last_dependent(&self, columns: &[usize]) -> bool {
        let row = |last: usize| {
            columns[..=last].iter().map(|&column| self.get(columns[last], column).clone()).collect()
        };
        let mut minors: Vec<Vec<Dyadic>> = (0..columns.len()).map(row).collect();
        let mut divisor = Dyadic::from(1.0);
        for step in 0..columns.len() {
            let pivot = minors[step][step].clone();
            if pivot.is_zero() {
                return step + 1 == columns.len();
            }
            for row in step + 1..columns.len() {
                for column in step + 1..=row {
                    let mut minor = (&minors[row][step] * &minors[column][step]).negated();
                    minor += &(&minors[row][column] * &pivot);
                    minors[row][column] = minor.divided_by(&divisor);
                }
            }
            divisor = pivot;
        }
        false
    }
}

/// The entries that are not 0. The sums are exact, so closing a block early changes no later result.
#[derive(Serialize, Deserialize)]
struct Stored {
    rows: u64,
    sums: Vec<(usize, usize, Dyadic)>,
}

impl From<Gram> for Stored {
    fn from(mut gram: Gram) -> Self {
        gram.close_block();
        let entries = gram.sums.into_iter().enumerate().flat_map(|(row, sums)| {
            sums.into_iter().enumerate().map(move |(column, sum)| (row, column, sum))
        });
        Self { rows: gram.rows, sums: entries.filter(|(_, _, sum)| !sum.is_zero()).collect() }
    }
}

impl TryFrom<Stored> for Gram {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        let mut gram = Self { rows: stored.rows, ..Self::default() };
        for (row, column, sum) in stored.sums {
            if column > row || row > Slots::NARROW + 1 {
                return Err("a sum of products is out of place");
            }
            gram.grow(row + 1);
            gram.sums[row][column] = sum;
        }
        Ok(gram)
    }
}
