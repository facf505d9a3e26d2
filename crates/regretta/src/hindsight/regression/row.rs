//! A row as the direct solvers see it.

use std::iter::zip;

use crate::models::{Feature, Standard};

use super::exact::ExactRow;

/// A column and a value.
pub(super) type Term = (usize, f64);

pub(super) type Visit<'a> = &'a mut dyn FnMut(&Row<'_>);

/// The rows of a solve.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    /// One pass. It returns `false` if the pass failed, which ends the solve.
    pub(super) scan: &'a dyn Fn(Visit<'_>) -> bool,
    pub(super) columns: usize,
    /// It has about this many rows or more. That only saves memory and time.
    pub(super) least_rows: usize,
    /// The gap, as a share of the loss, at which a solve may end. Under a loss with kinks each further digit costs a few passes.
    pub(super) gap: f64,
}

impl<'a> Source<'a> {
    pub(super) fn new(columns: usize, scan: &'a dyn Fn(Visit<'_>) -> bool) -> Self {
        Self { scan, columns, least_rows: 0, gap: 1e-6 }
    }

    pub(super) fn scan(self, visit: Visit<'_>) -> bool {
        (self.scan)(visit)
    }
}

/// A row on numbered columns, given as the exact sum of the rows that it is the mean of. It costs
/// `weight * loss(prediction + offset, target)`.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    /// The first 53 bits of the sum in column 0.
    pub(super) first: f64,
    /// The same for the other columns. Each feature's column is the one after its index.
    pub(super) features: &'a [Feature],
    /// What else the sums consist of. It may hold zeros.
    pub(super) trailing: &'a [Term],
    /// What the sums are to be divided by.
    pub(super) count: f64,
    pub(super) target: f64,
    pub(super) weight: f64,
    /// It is within `offset_error`, and a few roundings of itself, of the true one.
    pub(super) offset: f64,
    pub(super) offset_error: f64,
    /// A prediction from which to start.
    pub(super) guess: f64,
}

/// Memory for the entries of a row that is made up.
#[derive(Default)]
pub(super) struct RowBuffer {
    pub(super) features: Vec<Feature>,
    pub(super) trailing: Vec<Term>,
}

impl<'a> Row<'a> {
    /// The mean of pooled rows, from the weighted sums of their offsets and then their columns.
    pub(super) fn mean(
        sums: &ExactRow<2>,
        columns: usize,
        target: f64,
        offset_error: f64,
        buffer: &'a mut RowBuffer,
    ) -> Self {
        let RowBuffer { features, trailing } = buffer;
        trailing.clear();
        let mut leading = |column: usize| sums.split(column + 1, |term| trailing.push((column, term)));
        let count = leading(0);
        features.clear();
        features.extend(zip(0.., (1..columns).map(leading)).filter(|&(_, value)| value != 0.0));
        let offset = sums.split(0, drop) / count;
        Self {
            first: count,
            features,
            trailing,
            count,
            target,
            weight: count,
            offset,
            offset_error,
            guess: -offset,
        }
    }

    #[inline]
    pub(super) fn single(features: &'a [Feature], standard: Standard, weight: f64) -> Self {
        let Standard { offset, offset_error, target, .. } = standard;
        let weight = standard.weigh(weight);
        Self {
            first: 1.0,
            features,
            trailing: &[],
            count: 1.0,
            target,
            weight,
            offset,
            offset_error,
            guess: -offset,
        }
    }

    #[inline]
    pub(super) fn leading(&self) -> impl Iterator<Item = Term> {
        let features = self.features.iter().map(|&(index, value)| (index as usize + 1, value));
        [(0, self.first)].into_iter().chain(features).filter(|&(_, value)| value != 0.0)
    }

    #[inline]
    pub(super) fn terms(&self) -> impl Iterator<Item = Term> {
        self.leading().chain(self.trailing.iter().copied().filter(|&(_, value)| value != 0.0))
    }
}
