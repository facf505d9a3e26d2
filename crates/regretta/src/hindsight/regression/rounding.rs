//! Allowances for rounding, and sums and products that keep what rounding takes.

use serde::{Deserialize, Serialize};

/// More than all that underflow can take from a sum of 2^64 terms.
pub(super) const UNDERFLOW: f64 = 1e-280;

/// The roundings allowed for within one term of a sum, such as a loss or an entropy. None needs a tenth of them.
const TERM_ROUNDINGS: u64 = 256;

/// The error of a sum of rounded terms is at most this share of the sum of their magnitudes.
pub(super) fn sum_error(terms: u64) -> f64 {
    (terms + TERM_ROUNDINGS) as f64 * f64::EPSILON
}

/// A number that is no less than the exact total of a loss whose running sum over these rounds is `paid`.
pub(super) fn most_paid(paid: f64, rounds: u64) -> f64 {
    if rounds == 0 { paid } else { paid * (1.0 + sum_error(rounds)) + UNDERFLOW }
}

/// The rounded sum and its exact error.
#[inline(always)]
pub(super) fn two_sum(left: f64, right: f64) -> (f64, f64) {
    let sum = left + right;
    let from_right = sum - left;
    (sum, (left - (sum - from_right)) + (right - from_right))
}

/// The rounded product and its error, which `mul_add` gives exactly on every machine unless it underflows.
#[inline]
pub(super) fn two_product(left: f64, right: f64) -> [f64; 2] {
    let product = left * right;
    [product, left.mul_add(right, -product)]
}

/// A sum that is as accurate as one in twice the precision.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct CompensatedSum {
    sum: f64,
    error: f64,
    /// The sum of the terms' magnitudes.
    pub(super) size: f64,
}

impl CompensatedSum {
    #[inline]
    pub(super) fn add(&mut self, term: f64) {
        let (sum, error) = two_sum(self.sum, term);
        self.sum = sum;
        self.error += error;
        self.size += term.abs();
    }

    /// Adds a product with its rounding error.
    #[inline]
    pub(super) fn add_product(&mut self, left: f64, right: f64) {
        let [product, error] = two_product(left, right);
        self.add(product);
        self.error += error;
    }

    pub(super) fn value(&self) -> f64 {
        self.sum + self.error
    }

    /// How far the value can be off, after this many terms that are each right to 8 roundings.
    pub(super) fn allowance(&self, terms: u64) -> f64 {
        (16.0 * f64::EPSILON + sum_error(2 * terms).powi(2)) * self.size + UNDERFLOW
    }

    pub(super) fn is_zero(&self) -> bool {
        self.size == 0.0
    }
}
