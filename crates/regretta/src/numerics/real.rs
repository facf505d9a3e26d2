use std::fmt::Debug;
use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

/// One number, or a SIMD vector that holds one independent trial in each lane.
///
/// Every operation rounds as `f64` does and no lane reads another, so generic code gives the same bits at
/// any width. Generic code is `#[inline(always)]`, or it would lose its caller's CPU features.
pub trait Real:
    Copy
    + Debug
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + AddAssign
    + SubAssign
    + 'static
{
    /// How many numbers it holds.
    const LANES: usize;
    /// One truth value for each lane.
    type Mask: Copy;
    /// The part of it that one CPU register holds. A loop with many live values should take one part at a time.
    type Register: Real;
    /// How many such parts it has.
    const REGISTERS: usize = Self::LANES / Self::Register::LANES;

    /// The same value in every lane.
    fn splat(value: f64) -> Self;
    /// The square root.
    fn sqrt(self) -> Self;
    /// `self` where it is above `other`, else `other`.
    fn at_least(self, other: Self) -> Self;
    /// `self` where it is below `other`, else `other`.
    fn at_most(self, other: Self) -> Self;
    /// The lanes in which `self > other`.
    fn above(self, other: Self) -> Self::Mask;
    /// `yes` where the mask is set, else `no`.
    fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    /// Whether the mask is set in some lane.
    fn any(mask: Self::Mask) -> bool;
    /// The number in one lane.
    fn lane(&self, index: usize) -> f64;
    /// Replaces the number in one lane.
    fn set_lane(&mut self, index: usize, value: f64);
    /// One of its parts.
    fn register(&self, index: usize) -> Self::Register;
    /// One of its parts, to change.
    fn register_mut(&mut self, index: usize) -> &mut Self::Register;

    /// Runs `work` in a function of its own that has this type's CPU features, so that large code need not be
    /// copied into each caller. `work` must be `#[inline(always)]`.
    #[inline(never)]
    fn outlined<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    /// `function` of each lane in turn, for what has no vector instruction.
    #[inline(always)]
    fn map(mut self, function: impl Fn(f64) -> f64) -> Self {
        for index in 0..Self::LANES {
            self.set_lane(index, function(self.lane(index)));
        }
        self
    }

    /// Zero in every lane.
    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }

    /// The absolute value.
    #[inline(always)]
    fn magnitude(self) -> Self {
        self.at_least(Self::zero() - self)
    }

    /// The product with a number that all lanes share.
    #[inline(always)]
    fn times(self, factor: f64) -> Self {
        self * Self::splat(factor)
    }
}

impl Real for f64 {
    const LANES: usize = 1;
    type Mask = bool;
    type Register = Self;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        value
    }
    #[inline(always)]
    fn sqrt(self) -> Self {
        f64::sqrt(self)
    }
    #[inline(always)]
    fn at_least(self, other: Self) -> Self {
        if self > other { self } else { other }
    }
    #[inline(always)]
    fn at_most(self, other: Self) -> Self {
        if self < other { self } else { other }
    }
    #[inline(always)]
    fn above(self, other: Self) -> bool {
        self > other
    }
    #[inline(always)]
    fn select(mask: bool, yes: Self, no: Self) -> Self {
        if mask { yes } else { no }
    }
    #[inline(always)]
    fn any(mask: bool) -> bool {
        mask
    }
    #[inline(always)]
    fn lane(&self, _index: usize) -> f64 {
        *self
    }
    #[inline(always)]
    fn set_lane(&mut self, _index: usize, value: f64) {
        *self = value;
    }
    #[inline(always)]
    fn register(&self, _index: usize) -> Self {
        *self
    }
    #[inline(always)]
    fn register_mut(&mut self, _index: usize) -> &mut Self {
        self
    }
}
