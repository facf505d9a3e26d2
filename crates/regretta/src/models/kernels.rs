//! The loops over the block's columns that run for every row.
//!
//! A table often has under 16 columns, where a general loop costs more than its arithmetic, so each short length gets
//! code of its own. None is inlined: separate arguments tell the compiler that the slices do not overlap. The first
//! argument sets the length, and no other may be shorter.

use std::iter::zip;

use crate::numerics::unroll::with_length;
use crate::numerics::{Real, vector};

#[inline(never)]
pub(super) fn dot(left: &[f64], right: &[f64]) -> f64 {
    with_length(
        left.len(),
        #[inline(always)]
        |length| vector::dot(&left[..length], &right[..length]),
    )
}

/// `target += factor * source`.
#[inline(never)]
pub(super) fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    with_length(
        target.len(),
        #[inline(always)]
        |length| vector::add_scaled(&mut target[..length], factor, &source[..length]),
    );
}

/// `difference = left - right`.
#[inline(never)]
pub(super) fn subtract(difference: &mut [f64], left: &[f64], right: &[f64]) {
    with_length(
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
    with_length(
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

/// Whether some value is outside its bounds.
#[inline(never)]
pub(super) fn is_outside(lowest: &[f64], highest: &[f64], values: &[f64]) -> bool {
    with_length(
        lowest.len(),
        #[inline(always)]
        |length| {
            let mut outside = false;
            for (value, (lowest, highest)) in zip(&values[..length], zip(lowest, &highest[..length])) {
                outside |= (value < lowest) | (value > highest);
            }
            outside
        },
    )
}

/// Widens the bounds to hold the values.
#[inline(never)]
pub(super) fn widen(lowest: &mut [f64], highest: &mut [f64], values: &[f64]) {
    with_length(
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
