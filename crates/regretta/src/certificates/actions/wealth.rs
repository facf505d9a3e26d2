//! The wealths of one bettor at a grid of bets, as running products.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use serde::{Deserialize, Serialize};

/// The number of bets in a grid.
pub(super) const COUNT: usize = 24;

/// A number for each bet.
pub(super) type Grid = [f64; COUNT];

/// Bets from `largest` down. Neighbours differ by a factor of `sqrt 2`, so the best of them is within 2% of the best
/// bet between.
pub(super) const fn bets(largest: f64) -> Grid {
    let mut bets = [largest; COUNT];
    let mut index = 1;
    while index < COUNT {
        bets[index] = if index == 1 { largest * FRAC_1_SQRT_2 } else { bets[index - 2] / 2.0 };
        index += 1;
    }
    bets
}

/// The `x` at which `exp(log - bet x)` sums to 1 over the bets, from below. The logarithm of that sum is convex and
/// falls, so Newton's method never passes the root from where one term alone is 1.
pub(super) fn root(bets: &Grid, logs: &Grid) -> f64 {
    let mut x = (0..COUNT).map(|bet| logs[bet] / bets[bet]).fold(f64::NEG_INFINITY, f64::max);
    for _ in 0..20 {
        let (mut sum, mut slope) = (0.0, 0.0);
        for (log, bet) in logs.iter().zip(bets).filter(|&(log, bet)| log - bet * x > -40.0) {
            let term = libm::exp(log - bet * x);
            (sum, slope) = (sum + term, slope + bet * term);
        }
        if sum <= 1.0 {
            break;
        }
        x += libm::log(sum) * sum / slope;
        if sum < 1.0 + 1e-6 {
            break;
        }
    }
    x
}

/// Each wealth is `mantissa * 2^exponent`, so that a round needs no logarithm and no run can overflow it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Wealth {
    /// From 1 to below 2.
    mantissas: Grid,
    /// Whole numbers.
    exponents: Grid,
}

impl Default for Wealth {
    fn default() -> Self {
        Self { mantissas: [1.0; COUNT], exponents: [0.0; COUNT] }
    }
}

impl Wealth {
    /// Multiplies each wealth by its bet's factor, which must be from 1e-300 to 1e300.
    #[inline(always)]
    pub(super) fn multiply(&mut self, factor: impl Fn(usize) -> f64) {
        const FRACTION: u64 = (1 << 52) - 1;
        /// A small whole number in the low bits of this float is added to it exactly.
        const CARRIER: f64 = (1_u64 << 52) as f64;
        for bet in 0..COUNT {
            let bits = (self.mantissas[bet] * factor(bet)).to_bits();
            self.mantissas[bet] = f64::from_bits((bits & FRACTION) | 1.0_f64.to_bits());
            self.exponents[bet] += f64::from_bits((bits >> 52) | CARRIER.to_bits()) - (CARRIER + 1023.0);
        }
    }

    /// Multiplies by the same factors many times, by squaring.
    pub(super) fn multiply_often(&mut self, factor: impl Fn(usize) -> f64, mut times: u64) {
        let mut power = Self::default();
        power.multiply(factor);
        while times > 0 {
            if times % 2 == 1 {
                self.merge(&power);
            }
            power.merge(&power.clone());
            times /= 2;
        }
    }

    /// Takes the factors of other rounds.
    pub(super) fn merge(&mut self, other: &Self) {
        self.multiply(|bet| other.mantissas[bet]);
        std::iter::zip(&mut self.exponents, other.exponents).for_each(|(own, other)| *own += other);
    }

    pub(super) fn log(&self, bet: usize) -> f64 {
        libm::log(self.mantissas[bet]) + LN_2 * self.exponents[bet]
    }

    /// A lower bound on the logarithm, by its chord between powers of two.
    #[inline(always)]
    pub(super) fn rough_log(&self, bet: usize) -> f64 {
        LN_2 * (self.exponents[bet] + (self.mantissas[bet] - 1.0))
    }

    pub(super) fn is_valid(&self) -> bool {
        self.mantissas.iter().all(|mantissa| (1.0..2.0).contains(mantissa))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_product_neither_overflows_nor_depends_on_the_cpu() {
        let factor = |round: usize, bet: usize| [1e60, 0.02, 1.0 + 1e-3 * bet as f64][round % 3];
        let (mut plain, mut wide) = (Wealth::default(), Wealth::default());
        for round in 0..3000 {
            plain.multiply(|bet| factor(round, bet));
            crate::linalg::kernels::dispatch(
                #[inline(always)]
                || wide.multiply(|bet| factor(round, bet)),
            );
        }
        assert_eq!(plain, wide);
        for bet in 0..COUNT {
            let expected = 1000.0 * (0..3).map(|round| factor(round, bet).ln()).sum::<f64>();
            assert!((plain.log(bet) - expected).abs() < 1e-9);
            assert!((-1e-9..0.06).contains(&(plain.log(bet) - plain.rough_log(bet))));
        }
    }
}
