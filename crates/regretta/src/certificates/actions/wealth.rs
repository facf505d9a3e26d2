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
    /// The most that [`log`](Self::log) is above [`rough_log`](Self::rough_log).
    pub(super) const ROUGHNESS: f64 = 0.06;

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
            assert!((-1e-9..Wealth::ROUGHNESS).contains(&(plain.log(bet) - plain.rough_log(bet))));
        }
    }
}
