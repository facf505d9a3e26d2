//! Exact arithmetic on the numbers that floating point holds, and on their sums and products.

use std::iter::Sum;
use std::ops::{AddAssign, Mul};

use num_bigint::{BigInt, Sign};
use serde::{Deserialize, Serialize};

/// No sum of products of two `f64` has a larger exponent or more bits. A stored number that does is damaged.
const STORED_BITS: u64 = 4400;

/// An integer times a power of two.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(super) struct Dyadic {
    integer: BigInt,
    exponent: i32,
}

/// The integer of at most 53 bits and the power of two whose product is `|value|`.
#[inline]
fn decompose(value: f64) -> (u64, i32) {
    let fraction = value.to_bits() & ((1 << 52) - 1);
    match (value.to_bits() >> 52) as i32 & 0x7ff {
        0 => (fraction, -1074),
        biased => (fraction | 1 << 52, biased - 1075),
    }
}

impl Dyadic {
    fn new(integer: i128, exponent: i32) -> Self {
        let zeros = integer.trailing_zeros() % 128;
        Self { integer: (integer >> zeros).into(), exponent: exponent + zeros as i32 }
    }

    pub(super) fn is_zero(&self) -> bool {
        self.integer.sign() == Sign::NoSign
    }

    /// The `e` with `2^(e - 1) <= |self| < 2^e`, for a number that is not 0.
    pub(super) fn magnitude(&self) -> i32 {
        self.exponent + self.integer.bits() as i32
    }

    /// The number of bits from the first 1 to the last.
    pub(super) fn significant_bits(&self) -> u64 {
        self.integer.bits() - self.integer.trailing_zeros().unwrap_or(0)
    }

    /// The units of work of a product with another such number.
    pub(super) fn cost(&self) -> f64 {
        let words = self.integer.bits() as f64 / 64.0;
        100.0 + words * (10.0 + words)
    }

    /// Multiplies by `2^doublings`.
    pub(super) fn scale(&mut self, doublings: i32) {
        self.exponent += doublings;
    }

    fn reduced(&self) -> Self {
        let Some(zeros) = self.integer.trailing_zeros() else { return Self::default() };
        Self { integer: &self.integer >> zeros, exponent: self.exponent + zeros as i32 }
    }

    /// The quotient, which must itself be dyadic.
    pub(super) fn divided_by(&self, divisor: &Self) -> Self {
        let odd = divisor.reduced();
        Self { integer: &self.integer / odd.integer, exponent: self.exponent - odd.exponent }
    }

    pub(super) fn negated(&self) -> Self {
        Self { integer: -&self.integer, exponent: self.exponent }
    }

    /// The first 53 bits.
    pub(super) fn to_f64(&self) -> f64 {
        let dropped = self.integer.bits().saturating_sub(53);
        let leading = (self.integer.magnitude() >> dropped).iter_u64_digits().next().unwrap_or(0);
        let size = libm::scalbn(leading as f64, self.exponent + dropped as i32);
        if self.integer.sign() == Sign::Minus { -size } else { size }
    }

    /// Numbers of 53 bits, largest first, whose sum is this one as far as the range of `f64` goes.
    pub(super) fn expansion(&self) -> impl Iterator<Item = f64> + use<> {
        let mut rest = self.clone();
        std::iter::from_fn(move || {
            let term = rest.to_f64();
            rest += &Self::from(-term);
            (term != 0.0).then_some(term)
        })
    }
}

impl From<f64> for Dyadic {
    fn from(value: f64) -> Self {
        let (integer, exponent) = decompose(value);
        Self::new(if value < 0.0 { -i128::from(integer) } else { integer.into() }, exponent)
    }
}

impl AddAssign<&Self> for Dyadic {
    fn add_assign(&mut self, term: &Self) {
        if term.is_zero() {
            return;
        }
        if self.is_zero() {
            return self.clone_from(term);
        }
        if term.exponent < self.exponent {
            self.integer <<= self.exponent - term.exponent;
            self.exponent = term.exponent;
        }
        match term.exponent - self.exponent {
            0 => self.integer += &term.integer,
            shift => self.integer += &term.integer << shift,
        }
    }
}

impl Mul for &Dyadic {
    type Output = Dyadic;

    fn mul(self, factor: Self) -> Dyadic {
        if self.is_zero() || factor.is_zero() {
            return Dyadic::default();
        }
        Dyadic { integer: &self.integer * &factor.integer, exponent: self.exponent + factor.exponent }
    }
}

impl Sum for Dyadic {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        let add = |mut sum: Self, term: Self| {
            sum += &term;
            sum
        };
        terms.reduce(add).unwrap_or_default()
    }
}

/// A hexadecimal integer, `p`, and the power of two.
impl From<Dyadic> for String {
    fn from(number: Dyadic) -> Self {
        let Dyadic { integer, exponent } = number.reduced();
        format!("{integer:x}p{exponent}")
    }
}

impl TryFrom<String> for Dyadic {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let parse = |(integer, exponent): (&str, &str)| {
            Some(Self {
                integer: BigInt::parse_bytes(integer.as_bytes(), 16)?,
                exponent: exponent.parse().ok()?,
            })
        };
        text.split_once('p')
            .and_then(parse)
            .filter(|number| number.integer.bits().max(number.exponent.unsigned_abs().into()) <= STORED_BITS)
            .ok_or("an exact sum is malformed")
    }
}
