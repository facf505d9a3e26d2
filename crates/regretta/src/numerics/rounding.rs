//! Bounds on rounding error, and sums that keep it small. `docs/proofs/certificates.md` has the rules.

use serde::{Deserialize, Serialize};

/// More than all the products of a run can lose by underflow.
pub(crate) const UNDERFLOW: f64 = 1e-290;

/// The error of a chain of this many operations, as a share of the sum of the terms' magnitudes.
///
/// It is twice the first-order bound. The other half covers the higher orders and the rounding of the bound.
#[inline]
pub fn rounding(operations: f64) -> f64 {
    operations * f64::EPSILON
}

/// The error of a sum of this many terms, as a share of their magnitudes, if each is itself right to 256 roundings.
#[inline]
pub(crate) fn sum_error(terms: u64) -> f64 {
    rounding(terms as f64 + 256.0)
}

/// The rounded product, and exactly what rounding took from it unless that underflows.
#[inline(always)]
pub(crate) fn two_product(left: f64, right: f64) -> (f64, f64) {
    let product = left * right;
    (product, left.mul_add(right, -product))
}

/// The rounded sum, and exactly what rounding took from it.
#[inline(always)]
pub(crate) fn two_sum(left: f64, right: f64) -> (f64, f64) {
    let sum = left + right;
    let right_part = sum - left;
    (sum, (left - (sum - right_part)) + (right - right_part))
}

/// A compensated sum. After `n` terms it is off by at most `rounding(1) + rounding(n)^2` of their magnitudes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Sum(f64, f64);

impl Sum {
    /// Adds a term.
    #[inline(always)]
    pub(crate) fn add(&mut self, term: f64) {
        let (sum, lost) = two_sum(self.0, term);
        self.0 = sum;
        self.1 += lost;
    }

    /// Adds a product with its rounding error. It counts as two terms.
    #[inline(always)]
    pub(crate) fn add_product(&mut self, left: f64, right: f64) {
        let (product, lost) = two_product(left, right);
        self.add(product);
        self.1 += lost;
    }

    /// Adds the terms of another sum. The bound on the error holds with one term more than both have.
    #[inline]
    pub(crate) fn merge(&mut self, other: Self) {
        self.add(other.0);
        self.1 += other.1;
    }

    /// The sum.
    pub(crate) fn value(self) -> f64 {
        self.0 + self.1
    }
}

/// A sum with no error, as parts whose bits do not overlap, smallest first (Shewchuk, 1997).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ExactSum(Vec<f64>);

impl ExactSum {
    pub(crate) fn add(&mut self, term: f64) {
        let mut carry = term;
        self.0.retain_mut(|part| {
            (carry, *part) = two_sum(carry, *part);
            *part != 0.0
        });
        self.0.push(carry);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|&part| self.add(part));
    }

    pub(crate) fn value(&self) -> f64 {
        self.0.iter().rev().sum()
    }
}
