//! `exp`, `ln`, the logistic function and its integral, with no branch. On a stream of margins the CPU mispredicts
//! branches, which costs more than all the arithmetic, and a loop with one is not vectorised.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

use super::Real;

/// Adding this rounds a small number to an integer, which is left in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;
/// `ln 2` in two parts, of which the first times an integer is exact.
const LN_2: [f64; 2] = [0.693_359_375, -2.121_944_400_546_905_8e-4];
/// The coefficients of `exp`.
const TAYLOR: [f64; 18] = {
    let (mut terms, mut power) = ([1.0; 18], 1);
    while power < terms.len() {
        terms[power] = terms[power - 1] / power as f64;
        power += 1;
    }
    terms
};

/// A polynomial of 9 to 16 terms, in which each level joins pairs of them, so that few steps wait for each other.
#[inline(always)]
fn polynomial<const TERMS: usize>(mut terms: [f64; TERMS], mut x: f64) -> f64 {
    // A loop over the levels is unrolled too late for the caller's own loop to be vectorised.
    macro_rules! levels {
        ($($span:literal)*) => {$(
            for pair in 0..(TERMS + $span - 1) / (2 * $span) {
                terms[2 * $span * pair] += x * terms[2 * $span * pair + $span];
            }
            x *= x;
        )*};
    }
    levels!(1 2 4);
    terms[0] + x * terms[8]
}

/// `exp(-|x|)`, but never below `exp(-708)`.
#[inline(always)]
pub(crate) fn decay(x: f64) -> f64 {
    let x = -(708.0.at_most(x.abs()));
    let rounded = x * LOG2_E + ROUNDER;
    let doublings = rounded - ROUNDER;
    let rest = x - doublings * LN_2[0] - doublings * LN_2[1];
    polynomial::<14>(std::array::from_fn(|power| TAYLOR[power]), rest)
        * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

/// `exp(x)`, for `|x|` up to 708.
#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    let small = decay(x);
    if x > 0.0 { 1.0 / small } else { small }
}

/// `exp(x) - 1 - x`, right to 40 roundings of itself.
#[inline(always)]
pub(crate) fn exp_excess(x: f64) -> f64 {
    let series: [f64; 16] = std::array::from_fn(|power| TAYLOR[power + 2]);
    let (near, far) =
        (x * x * polynomial(series, x.abs().at_least(1e-18).at_most(1.0).copysign(x)), exp(x) - 1.0 - x);
    if x.abs() < 0.75 { near } else { far }
}

/// The logarithm of a normal positive number. Of 0 it is about -709.
#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    // The fraction lies between the square roots of 1/2 and of 2.
    let exponent = x.to_bits().wrapping_add(1.0_f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let fraction = f64::from_bits(x.to_bits().wrapping_add(1023_u64.wrapping_sub(exponent) << 52));
    let doublings = f64::from_bits(ROUNDER.to_bits() + exponent) - (ROUNDER + 1023.0);
    let ratio = (fraction - 1.0) / (fraction + 1.0);
    let series: [f64; 11] = std::array::from_fn(|power| 2.0 / (2 * power + 1) as f64);
    doublings * LN_2[0] + (doublings * LN_2[1] + ratio * polynomial(series, ratio * ratio))
}

/// `ln(1 + x)`, likewise.
#[inline(always)]
pub(crate) fn ln_1p(x: f64) -> f64 {
    let sum = 1.0 + x;
    ln(sum) + (x - (sum - 1.0)) / sum.at_least(f64::MIN_POSITIVE)
}

/// `1 / (1 + exp(-x))`.
#[inline(always)]
pub(crate) fn sigmoid(x: f64) -> f64 {
    let small = decay(x);
    small.at_least(1.0_f64.copysign(x)) / (1.0 + small)
}

/// `ln(1 + exp(x))`, by `ln(1 + e) = 2 atanh(e / (2 + e))`.
#[inline(always)]
pub(crate) fn softplus(x: f64) -> f64 {
    let small = decay(x);
    let ratio = small / (2.0 + small);
    let series: [f64; 16] = std::array::from_fn(|power| 2.0 / (2 * power + 1) as f64);
    // The higher powers of a tiny number would be subnormal, and slow.
    x.at_least(0.0) + ratio * polynomial(series, (ratio * ratio).at_least(1e-18))
}

#[cfg(test)]
mod tests {
    use libm::log1p;

    use super::*;

    #[test]
    fn both_agree_with_the_general_functions_to_rounding() {
        let margins =
            (-70_000..70_000).flat_map(|step| [0.01, 1e-4, 1e-20].map(|unit| f64::from(step) * unit));
        for x in margins.chain([1e3, 1e300]) {
            let expected = [1.0 / (1.0 + libm::exp(-x)), x.max(0.0) + log1p(libm::exp(-x.abs()))];
            for (found, expected) in [sigmoid(x), softplus(x)].into_iter().zip(expected) {
                assert!((found / expected - 1.0).abs() < 1e-15, "{x}: {found}, {expected}");
            }
        }
        assert!(sigmoid(-1e300) < 1e-300 && softplus(-1e300) < 1e-300);
    }

    #[test]
    fn logarithms_and_powers_agree_with_the_general_functions_to_rounding() {
        let is_close = |found: f64, expected: f64, roundings: f64| {
            (found - expected).abs() <= roundings * f64::EPSILON * expected.abs()
        };
        for x in (-70_000..70_000).flat_map(|step| [0.01, 1e-4, 1e-20].map(|unit| f64::from(step) * unit)) {
            let (power, less_one) = (libm::exp(x), libm::expm1(x));
            assert!(is_close(exp(x), power, 4.0) && is_close(ln(power), libm::log(power), 4.0), "{x}");
            assert!(less_one == -1.0 || is_close(ln_1p(less_one), log1p(less_one), 4.0), "{x}");
            let series = (2..30).rev().fold(0.0, |sum, power| (1.0 + sum) * x / f64::from(power)) * x;
            assert!(is_close(exp_excess(x), if x.abs() < 2.0 { series } else { less_one - x }, 20.0), "{x}");
        }
        assert!(ln(0.0).is_finite() && ln_1p(-1.0).is_finite());
    }
}
