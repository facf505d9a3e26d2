//! The logistic function and its integral, without the branches of a general `exp` and `ln`: on a stream of
//! margins the CPU mispredicts those, which costs more than all the arithmetic.

use super::Real;

/// A polynomial in which each level joins pairs of terms, so that few steps wait for each other.
#[inline(always)]
fn polynomial<const TERMS: usize>(mut terms: [f64; TERMS], mut x: f64) -> f64 {
    let mut count = TERMS;
    while count > 1 {
        for pair in 0..count.div_ceil(2) {
            terms[pair] = if 2 * pair + 1 < count {
                terms[2 * pair] + x * terms[2 * pair + 1]
            } else {
                terms[2 * pair]
            };
        }
        (count, x) = (count.div_ceil(2), x * x);
    }
    terms[0]
}

/// `exp(-|x|)`, but never below `exp(-708)`.
#[inline(always)]
pub(crate) fn decay(x: f64) -> f64 {
    /// Adding this rounds a small number to an integer, which is left in the low bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    /// `ln 2` in two parts, of which the first times an integer is exact.
    const LN_2: [f64; 2] = [0.693_359_375, -2.121_944_400_546_905_8e-4];
    const TAYLOR: [f64; 14] = {
        let (mut terms, mut power) = ([1.0; 14], 1);
        while power < terms.len() {
            terms[power] = terms[power - 1] / power as f64;
            power += 1;
        }
        terms
    };
    let x = -(708.0.at_most(x.abs()));
    let rounded = x * std::f64::consts::LOG2_E + ROUNDER;
    let doublings = rounded - ROUNDER;
    let rest = x - doublings * LN_2[0] - doublings * LN_2[1];
    polynomial(TAYLOR, rest) * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

/// `1 / (1 + exp(-x))`.
#[inline]
pub(crate) fn sigmoid(x: f64) -> f64 {
    let small = decay(x);
    small.at_least(1.0_f64.copysign(x)) / (1.0 + small)
}

/// `ln(1 + exp(x))`, by `ln(1 + e) = 2 atanh(e / (2 + e))`.
#[inline]
pub(crate) fn softplus(x: f64) -> f64 {
    let small = decay(x);
    let ratio = small / (2.0 + small);
    let series: [f64; 16] = std::array::from_fn(|power| 2.0 / (2 * power + 1) as f64);
    // The higher powers of a tiny number would be subnormal, and slow.
    x.at_least(0.0) + ratio * polynomial(series, (ratio * ratio).at_least(1e-18))
}

#[cfg(test)]
mod tests {
    use libm::{exp, log1p};

    use super::*;

    #[test]
    fn both_agree_with_the_general_functions_to_rounding() {
        let margins =
            (-70_000..70_000).flat_map(|step| [0.01, 1e-4, 1e-20].map(|unit| f64::from(step) * unit));
        for x in margins.chain([1e3, 1e300]) {
            let expected = [1.0 / (1.0 + exp(-x)), x.max(0.0) + log1p(exp(-x.abs()))];
            for (found, expected) in [sigmoid(x), softplus(x)].into_iter().zip(expected) {
                assert!((found / expected - 1.0).abs() < 1e-15, "{x}: {found}, {expected}");
            }
        }
        assert!(sigmoid(-1e300) < 1e-300 && softplus(-1e300) < 1e-300);
    }
}
