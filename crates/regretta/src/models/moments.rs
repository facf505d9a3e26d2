//! The running moments of each column of the filter's block, which scale its priors.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use crate::numerics::Real;

/// A weight's prior precision, in units of its feature's variance over the rows where it is set.
const RIDGE: f64 = 0.5;
/// Features smaller than this could overflow their weights, so they count as zero.
pub(super) const NEGLIGIBLE: f64 = 1e-80;

/// Column 0 is the intercept's, and stays at 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Moments {
    pub(super) means: Vec<f64>,
    pub(super) scatters: Vec<f64>,
    /// The rows in which a column differed from its origin.
    pub(super) moved: Vec<f64>,
    /// The rows in which its raw feature was not zero.
    pub(super) present: Vec<f64>,
    /// The prior precision that it calls for, which follows the variance upwards by doublings.
    pub(super) priors: Vec<f64>,
}

#[inline(always)]
fn is_outgrown(prior: f64, scatter: f64, moved: f64) -> bool {
    RIDGE / 2.0 * scatter > prior * moved + NEGLIGIBLE * NEGLIGIBLE
}

/// Separate arguments tell the compiler that the slices do not overlap, so it vectorises the loop.
#[inline(never)]
fn update(
    share: f64,
    [row, blank, priors]: [&[f64]; 3],
    means: &mut [f64],
    scatters: &mut [f64],
    moved: &mut [f64],
    present: &mut [f64],
) -> bool {
    let (given, mut outgrown) = (zip(row, zip(blank, priors)), 0);
    for ((&value, (&absent, &prior)), ((mean, scatter), (moved, present))) in
        zip(given, zip(zip(means, scatters), zip(moved, present)))
    {
        let deviation = value - *mean;
        *mean += deviation * share;
        *scatter += deviation * (value - *mean);
        *moved += f64::select(value != 0.0, 1.0, 0.0);
        *present += f64::select(value != absent, 1.0, 0.0);
        outgrown += u64::from(is_outgrown(prior, *scatter, *moved));
    }
    outgrown > 0
}

impl Moments {
    fn all(&mut self) -> [&mut Vec<f64>; 5] {
        [&mut self.means, &mut self.scatters, &mut self.moved, &mut self.present, &mut self.priors]
    }

    pub(super) fn grow(&mut self, columns: usize) {
        self.all().into_iter().for_each(|values| values.resize(columns, 0.0));
    }

    pub(super) fn retain(&mut self, kept: &[usize]) {
        self.all()
            .into_iter()
            .for_each(|values| *values = kept.iter().map(|&column| values[column]).collect());
    }

    /// Adds the dense row of `round`, given that of a row with no entries. Returns whether a prior is outgrown.
    #[inline]
    pub(super) fn record(&mut self, round: u64, row: &[f64], blank: &[f64]) -> bool {
        let Self { means, scatters, moved, present, priors } = self;
        let given = [&row[1..], &blank[1..], &priors[1..]];
        update(
            1.0 / round as f64,
            given,
            &mut means[1..],
            &mut scatters[1..],
            &mut moved[1..],
            &mut present[1..],
        )
    }

    /// Raises a column's prior if it is outgrown, and returns the rise.
    pub(super) fn raise_prior(&mut self, column: usize) -> Option<f64> {
        let (prior, scatter, moved) = (&mut self.priors[column], self.scatters[column], self.moved[column]);
        is_outgrown(*prior, scatter, moved)
            .then(|| RIDGE * scatter / moved - std::mem::replace(prior, RIDGE * scatter / moved))
    }
}
