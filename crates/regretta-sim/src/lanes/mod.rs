//! SIMD vectors with one trial in each lane, and the choice of instruction set at run time.

mod pack;
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86;

use regretta::numerics::Real;
use serde::{Deserialize, Serialize};

use pack::Pack;

/// The most lanes at any level.
pub(crate) const WIDEST: usize = 64;
/// The length of a table that [`Register::look_up`] reads.
pub(crate) const TABLE: usize = 2048;

/// One 64-bit word in each lane.
pub(crate) trait Words: Copy {
    fn load(words: &[u64]) -> Self;
    fn wrapping_add(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn shift_left(self, bits: u32) -> Self;
    fn rotate_left(self, bits: u32) -> Self;

    /// One step of xoshiro256++.
    #[inline(always)]
    fn next(state: &mut [Self; 4]) -> Self {
        let [a, b, c, d] = *state;
        let c_a = c.xor(a);
        let d_b = d.xor(b);
        *state = [a.xor(d_b), b.xor(c_a), c_a.xor(b.shift_left(17)), d_b.rotate_left(45)];
        a.wrapping_add(d).rotate_left(23).wrapping_add(a)
    }
}

/// One register of lanes.
pub(crate) trait Register: Real {
    type Words: Words;
    fn from_bits(words: Self::Words) -> Self;
    /// A number in (2, 4) from the high 51 bits of each lane, with its last bit set.
    fn high_bits(self) -> Self;
    /// The entry that the low bits of each lane name.
    fn look_up(&self, table: &[f64; TABLE]) -> Self;
    /// One bit for each lane in which the mask is set.
    fn mask_bits(mask: Self::Mask) -> u32;
}

/// The lanes of a block of trials: one register or several.
pub(crate) trait Lanes: Real<Register: Register> {
    fn registers(&mut self) -> &mut [Self::Register];
}

const ABOVE_TWO: u64 = 2.0_f64.next_up().to_bits();

impl Words for u64 {
    #[inline(always)]
    fn load(words: &[u64]) -> Self {
        words[0]
    }
    #[inline(always)]
    fn wrapping_add(self, other: Self) -> Self {
        u64::wrapping_add(self, other)
    }
    #[inline(always)]
    fn xor(self, other: Self) -> Self {
        self ^ other
    }
    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        self << bits
    }
    #[inline(always)]
    fn rotate_left(self, bits: u32) -> Self {
        u64::rotate_left(self, bits)
    }
}

impl Register for f64 {
    type Words = u64;
    #[inline(always)]
    fn from_bits(words: u64) -> Self {
        f64::from_bits(words)
    }
    #[inline(always)]
    fn high_bits(self) -> Self {
        f64::from_bits(self.to_bits() >> 12 | ABOVE_TWO)
    }
    #[inline(always)]
    fn look_up(&self, table: &[f64; TABLE]) -> Self {
        table[self.to_bits() as usize % TABLE]
    }
    #[inline(always)]
    fn mask_bits(mask: bool) -> u32 {
        mask.into()
    }
}

impl Lanes for f64 {
    #[inline(always)]
    fn registers(&mut self) -> &mut [Self] {
        std::slice::from_mut(self)
    }
}

/// Work that can run on any lanes. Its loops belong in [`Real::outlined`], which turns the CPU features on.
pub(crate) trait Job {
    type Output;
    /// Whether its rounds do so little that more lanes gain more by hiding latency than they lose in the cache.
    const IS_LIGHT: bool = false;
    fn run<L: Lanes>(self) -> Self::Output;
}

/// An instruction set. Results are the same bits on all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    /// One trial at a time, in plain `f64`.
    Scalar,
    /// Arrays, which the compiler maps to SSE2 or NEON.
    Portable,
    /// 256-bit x86 vectors.
    Avx2,
    /// 512-bit x86 vectors.
    Avx512,
}

impl Level {
    /// The levels that this CPU has, slowest first.
    pub fn available() -> Vec<Self> {
        let levels = [Self::Scalar, Self::Portable].into_iter();
        #[cfg(target_arch = "x86_64")]
        let levels = levels.chain([Self::Avx2, Self::Avx512].into_iter().filter(|&level| x86::has(level)));
        levels.collect()
    }

    /// The fastest level that this CPU has.
    pub fn best() -> Self {
        Self::available().pop().unwrap_or(Self::Portable)
    }

    /// Runs the job at this level, or on portable lanes if the CPU lacks it.
    pub(crate) fn dispatch<J: Job>(self, job: J) -> J::Output {
        #[cfg(target_arch = "x86_64")]
        let job = match x86::dispatch(self, job) {
            Ok(output) => return output,
            Err(job) => job,
        };
        if self == Self::Scalar { job.run::<f64>() } else { job.run::<Pack<f64, 8>>() }
    }
}
