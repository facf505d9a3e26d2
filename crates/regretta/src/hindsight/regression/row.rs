//! A row as the direct solvers see it.

use crate::models::{Feature, Standard};

/// A column and a value.
pub(super) type Term = (usize, f64);

/// One pass over the rows. It returns `false` if the pass failed, which ends the solve.
pub(super) type Scan<'a> = &'a dyn Fn(&mut dyn FnMut(&Row<'_>)) -> bool;

/// A row on numbered columns, given as the exact sum of the rows that it is the mean of. It costs
/// `weight * loss(prediction + offset, target)`.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    /// The first 53 bits of the sum in column 0.
    pub(super) first: f64,
    /// The same for the other columns. Each feature's column is the one after its index.
    pub(super) features: &'a [Feature],
    /// What else the sums consist of.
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

impl<'a> Row<'a> {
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
        self.leading().chain(self.trailing.iter().copied())
    }
}
