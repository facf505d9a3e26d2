//! The running moments of each column of the filter's block, which scale its priors.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use crate::linalg::kernels::dispatch;
use crate::numerics::Real;

/// A weight's prior precision, in units of its feature's variance over the rows where it is set: half a row's
/// worth, which steadies the first rows and is soon outweighed.
const RIDGE: f64 = 0.5;
/// After this many values a column's moments are known to a few percent, which is all that a scale needs.
const STEADY: f64 = 1024.0;
/// One row in this many is then taken in.
const SAMPLING: u64 = 16;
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
    /// Whether every column is constant or has had [`STEADY`] values.
    is_steady: bool,
}

#[inline(always)]
fn is_outgrown(prior: f64, scatter: f64, moved: f64) -> bool {
    RIDGE / 2.0 * scatter > prior * moved + NEGLIGIBLE * NEGLIGIBLE
}

/// Adds a row that stands for `weight` rows.
#[inline(always)]
fn update(
    (weight, share): (f64, f64),
    [row, blank, priors]: [&[f64]; 3],
    means: &mut [f64],
    scatters: &mut [f64],
    moved: &mut [f64],
    present: &mut [f64],
) -> bool {
    let given = zip(row, zip(blank, priors));
    let mut outgrown = 0;
    for ((&value, (&absent, &prior)), ((mean, scatter), (moved, present))) in
        zip(given, zip(zip(means, scatters), zip(moved, present)))
    {
        let deviation = value - *mean;
        *mean += deviation * share;
        *scatter += weight * deviation * (value - *mean);
        *moved += f64::select(value != 0.0, weight, 0.0);
        *present += f64::select(value != absent, weight, 0.0);
        outgrown += u64::from(is_outgrown(prior, *scatter, *moved));
    }
    outgrown > 0
}

impl Moments {
    fn all(&mut self) -> [&mut Vec<f64>; 5] {
        [&mut self.means, &mut self.scatters, &mut self.moved, &mut self.present, &mut self.priors]
    }

    /// Judges whether a sample of the coming rows will do.
    pub(super) fn review(&mut self, round: u64) {
        let is_known = |(&moved, &present): (&f64, &f64)| moved == 0.0 || moved.min(present) >= STEADY;
        self.is_steady = round as f64 >= STEADY && zip(&self.moved, &self.present).all(is_known);
    }

    pub(super) fn grow(&mut self, columns: usize) {
        self.is_steady = false;
        self.all().into_iter().for_each(|values| values.resize(columns, 0.0));
    }

    pub(super) fn retain(&mut self, kept: &[usize]) {
        self.all()
            .into_iter()
            .for_each(|values| *values = kept.iter().map(|&column| values[column]).collect());
    }

    /// Makes a column one that has been 0 so far. The count of rows in which it was present stays.
    pub(super) fn restart(&mut self, column: usize) {
        self.is_steady = false;
        for values in [&mut self.means, &mut self.scatters, &mut self.moved, &mut self.priors] {
            values[column] = 0.0;
        }
    }

    pub(super) fn fits(&self, columns: usize) -> bool {
        [&self.means, &self.scatters, &self.moved, &self.present, &self.priors]
            .iter()
            .all(|values| values.len() == columns)
    }

    /// Adds the dense row of `round`, given that of a row with no entries. Returns whether a prior is outgrown.
    ///
    /// Once the moments are steady, a sample of the rows that are within the columns' ranges is enough.
    #[inline]
    pub(super) fn record(&mut self, round: u64, row: &[f64], blank: &[f64], is_in_range: bool) -> bool {
        let weight = if self.is_steady && is_in_range {
            // Fibonacci hashing, so that the sample follows no period of the stream.
            if round.wrapping_mul(0x9e37_79b9_7f4a_7c15) > u64::MAX / SAMPLING {
                return false;
            }
            SAMPLING as f64
        } else {
            // A constant column may just have begun to vary.
            self.is_steady = false;
            1.0
        };
        let Self { means, scatters, moved, present, priors, .. } = self;
        let given = [&row[1..], &blank[1..], &priors[1..]];
        dispatch(
            #[inline(always)]
            || {
                update(
                    (weight, weight / round as f64),
                    given,
                    &mut means[1..],
                    &mut scatters[1..],
                    &mut moved[1..],
                    &mut present[1..],
                )
            },
        )
    }

    /// Raises a column's prior if it is outgrown, and returns the rise.
    pub(super) fn raise_prior(&mut self, column: usize) -> Option<f64> {
        let old = self.priors[column];
        is_outgrown(old, self.scatters[column], self.moved[column]).then(|| {
            self.priors[column] = RIDGE * self.scatters[column] / self.moved[column];
            self.priors[column] - old
        })
    }
}
