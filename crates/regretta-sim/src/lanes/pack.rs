//! Several vectors side by side. Independent chains hide each other's latency and share the loop's overhead.

use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

use regretta::numerics::Real;

use super::{Lanes, Register};

#[derive(Clone, Copy, Debug)]
pub(super) struct Pack<T, const N: usize>([T; N]);

/// An array with the expression at each index. A closure would not inherit the caller's CPU features.
macro_rules! each {
    ($index:ident => $expression:expr) => {{
        let $index = 0;
        let mut parts = [$expression; N];
        let mut $index = 1;
        while $index < N {
            parts[$index] = $expression;
            $index += 1;
        }
        parts
    }};
}

macro_rules! binary {
    ($($method:ident),*) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            Self(each!(part => self.0[part].$method(other.0[part])))
        }
    )*};
}

macro_rules! operators {
    ($($name:ident $method:ident),*) => {$(
        impl<T: Real, const N: usize> $name for Pack<T, N> {
            type Output = Self;
            binary!($method);
        }
    )*};
}

operators!(Add add, Sub sub, Mul mul, Div div);

impl<T: Real, const N: usize> AddAssign for Pack<T, N> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl<T: Real, const N: usize> SubAssign for Pack<T, N> {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl<T: Register, const N: usize> Real for Pack<T, N> {
    const LANES: usize = N * T::LANES;
    type Mask = [T::Mask; N];
    type Register = T;

    binary!(at_least, at_most);

    #[inline(always)]
    fn outlined<U>(work: impl FnOnce() -> U) -> U {
        T::outlined(work)
    }
    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self([T::splat(value); N])
    }
    #[inline(always)]
    fn sqrt(self) -> Self {
        Self(each!(part => self.0[part].sqrt()))
    }
    #[inline(always)]
    fn above(self, other: Self) -> Self::Mask {
        each!(part => self.0[part].above(other.0[part]))
    }
    #[inline(always)]
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Self(each!(part => T::select(mask[part], yes.0[part], no.0[part])))
    }
    #[inline(always)]
    fn any(mask: Self::Mask) -> bool {
        let mut bits = 0;
        for part in mask {
            bits |= T::mask_bits(part);
        }
        bits != 0
    }
    #[inline(always)]
    fn lane(&self, index: usize) -> f64 {
        self.0[index / T::LANES].lane(index % T::LANES)
    }
    #[inline(always)]
    fn set_lane(&mut self, index: usize, value: f64) {
        self.0[index / T::LANES].set_lane(index % T::LANES, value);
    }
    #[inline(always)]
    fn register(&self, index: usize) -> T {
        self.0[index]
    }
    #[inline(always)]
    fn register_mut(&mut self, index: usize) -> &mut T {
        &mut self.0[index]
    }
}

impl<T: Register, const N: usize> Lanes for Pack<T, N> {
    #[inline(always)]
    fn registers(&mut self) -> &mut [T] {
        &mut self.0
    }
}
