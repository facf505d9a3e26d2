//! A row as the direct solvers see it.

use crate::models::Standard;

/// A column and a value.
pub(super) type Term = (usize, f64);

/// One pass over the rows.
pub(super) type Scan<'a, E> = &'a mut dyn FnMut(&mut dyn FnMut(&Row<'_>)) -> Result<(), E>;

/// A row on numbered columns, given as the exact sum of the rows that it is the mean of. It costs
/// `weight * loss(prediction + offset, target)`.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    /// The first 53 bits of each column's sum.
    pub(super) leading: &'a [Term],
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
    pub(super) fn single(leading: &'a [Term], standard: Standard, weight: f64) -> Self {
        let Standard { offset, offset_error, target, .. } = standard;
        let weight = standard.weigh(weight);
        Self { leading, trailing: &[], count: 1.0, target, weight, offset, offset_error, guess: -offset }
    }

    pub(super) fn terms(&self) -> impl Iterator<Item = Term> {
        self.leading.iter().chain(self.trailing).copied()
    }
}
