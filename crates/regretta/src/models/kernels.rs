//! The loops over the block's columns that run for every row.
//!
//! A table often has under 16 columns, where a general loop costs more than its arithmetic, so each short length gets
//! code of its own. Longer ones use the CPU's widest vectors. The first argument sets the length, and no other may be
//! shorter.

use std::iter::zip;

use crate::linalg::kernels::{self, dispatch};
use crate::numerics::unroll::{LONGEST_UNROLLED, with_length};
use crate::numerics::{Real, vector};

/// Calls `work(length)`, which must be `#[inline(always)]`.
#[inline(always)]
fn sized<T>(length: usize, work: impl FnOnce(usize) -> T) -> T {
    if length <= LONGEST_UNROLLED {
        return with_length(length, work);
    }
    dispatch(
        #[inline(always)]
        || work(length),
    )
}

#[inline(always)]
fn inner(left: &[f64], right: &[f64]) -> f64 {
    if left.len() <= LONGEST_UNROLLED { vector::dot(left, right) } else { kernels::dot(left, right) }
}

#[inline(never)]
pub(super) fn dot(left: &[f64], right: &[f64]) -> f64 {
    sized(
        left.len(),
        #[inline(always)]
        |length| inner(&left[..length], &right[..length]),
    )
}

/// The same for each of some rows.
#[inline(never)]
pub(super) fn dot_rows(left: &[f64], rows: &[f64], products: &mut [f64]) {
    sized(
        left.len(),
        #[inline(always)]
        |length| {
            for (product, row) in zip(products, rows.chunks_exact(length)) {
                *product = inner(&left[..length], row);
            }
        },
    );
}

/// Each row behind a 0, plus `shift`.
#[inline(never)]
pub(super) fn shift_rows(shift: &[f64], rows: &[f64], shifted: &mut [f64]) {
    sized(
        shift.len(),
        #[inline(always)]
        |length| {
            for (shifted, row) in zip(shifted.chunks_exact_mut(length), rows.chunks_exact(length - 1)) {
                shifted[0] = shift[0];
                for (shifted, (shift, value)) in zip(&mut shifted[1..], zip(&shift[1..length], row)) {
                    *shifted = shift + value;
                }
            }
        },
    );
}

/// Subtracts `means` from each row.
#[inline(never)]
pub(super) fn centre_rows(means: &[f64], rows: &mut [f64]) {
    sized(
        means.len(),
        #[inline(always)]
        |length| {
            for row in rows.chunks_exact_mut(length) {
                for (value, mean) in zip(row, &means[..length]) {
                    *value -= mean;
                }
            }
        },
    );
}

/// The squared norm of `(row - means) * factors`, which is left in `work`.
#[inline(never)]
pub(super) fn scaled_distance(work: &mut [f64], row: &[f64], means: &[f64], factors: &[f64]) -> f64 {
    sized(
        work.len(),
        #[inline(always)]
        |length| {
            let work = &mut work[..length];
            for ((scaled, value), (mean, factor)) in
                zip(zip(&mut *work, &row[..length]), zip(&means[..length], &factors[..length]))
            {
                *scaled = (value - mean) * factor;
            }
            inner(work, work)
        },
    )
}

/// `target += factor * source`.
#[inline(never)]
pub(super) fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    sized(
        target.len(),
        #[inline(always)]
        |length| vector::add_scaled(&mut target[..length], factor, &source[..length]),
    );
}

/// `difference = left - right`.
#[inline(never)]
pub(super) fn subtract(difference: &mut [f64], left: &[f64], right: &[f64]) {
    sized(
        difference.len(),
        #[inline(always)]
        |length| {
            for (difference, (left, right)) in zip(difference, zip(&left[..length], &right[..length])) {
                *difference = left - right;
            }
        },
    );
}

/// `quotient = dividend / divisor`, or 0 where the divisor is not positive.
#[inline(never)]
pub(super) fn divide(quotient: &mut [f64], dividend: &[f64], divisor: &[f64]) {
    sized(
        quotient.len(),
        #[inline(always)]
        |length| {
            for (quotient, (dividend, &divisor)) in
                zip(quotient, zip(&dividend[..length], &divisor[..length]))
            {
                *quotient = f64::select(divisor > 0.0, dividend / divisor, 0.0);
            }
        },
    );
}

#[inline(always)]
fn is_within(lowest: &[f64], highest: &[f64], values: &[f64]) -> bool {
    let mut within = true;
    for (value, (lowest, highest)) in zip(values, zip(lowest, highest)) {
        within &= (value >= lowest) & (value <= highest);
    }
    within
}

/// Whether some value is outside its bounds.
#[inline(never)]
pub(super) fn is_outside(lowest: &[f64], highest: &[f64], values: &[f64]) -> bool {
    sized(
        lowest.len(),
        #[inline(always)]
        |length| !is_within(&lowest[..length], &highest[..length], &values[..length]),
    )
}

/// Puts NaN in the place of each row that has such a value, or NaN.
#[inline(never)]
pub(super) fn mark_outside(lowest: &[f64], highest: &[f64], rows: &[f64], marks: &mut [f64]) {
    sized(
        lowest.len(),
        #[inline(always)]
        |length| {
            for (mark, row) in zip(marks, rows.chunks_exact(length)) {
                if !is_within(&lowest[..length], &highest[..length], row) {
                    *mark = f64::NAN;
                }
            }
        },
    );
}

/// Widens the bounds to hold the values.
#[inline(never)]
pub(super) fn widen(lowest: &mut [f64], highest: &mut [f64], values: &[f64]) {
    sized(
        lowest.len(),
        #[inline(always)]
        |length| {
            for (&value, (lowest, highest)) in zip(&values[..length], zip(lowest, &mut highest[..length])) {
                *lowest = value.at_most(*lowest);
                *highest = value.at_least(*highest);
            }
        },
    );
}
