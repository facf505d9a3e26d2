//! AVX2 and AVX-512 lanes: the only unsafe code in the project.
//!
//! Safety: the vector types are private, and reach other code only as the type parameter that [`dispatch`]
//! gives a job after it has found the CPU feature that their intrinsics need.

use std::arch::x86_64::*;
use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

use regretta::numerics::Real;

use super::{ABOVE_TWO, Job, Level, Pack, Register, TABLE, Words};

pub(super) fn has(level: Level) -> bool {
    match level {
        Level::Avx2 => is_x86_feature_detected!("avx2"),
        Level::Avx512 => is_x86_feature_detected!("avx512f") && is_x86_feature_detected!("avx512dq"),
        _ => false,
    }
}

/// Runs the job, or hands it back if `level` is not an x86 level that this CPU has.
pub(super) fn dispatch<J: Job>(level: Level, job: J) -> Result<J::Output, J> {
    match level {
        Level::Avx2 if has(level) => Ok(job.run::<Pack<Four, 8>>()),
        Level::Avx512 if has(level) => {
            Ok(if J::IS_LIGHT { job.run::<Pack<Eight, 8>>() } else { job.run::<Pack<Eight, 4>>() })
        }
        _ => Err(job),
    }
}

/// Methods whose bodies are intrinsics.
macro_rules! methods {
    ($(fn $name:ident $arguments:tt -> $output:ty = $body:expr;)*) => {$(
        #[inline(always)]
        fn $name $arguments -> $output {
            unsafe { $body }
        }
    )*};
}

macro_rules! vector {
    ($name:ident($inner:ty): $($operator:ident $method:ident $intrinsic:ident),*) => {
        #[derive(Clone, Copy, Debug)]
        #[repr(transparent)]
        struct $name($inner);

        $(impl $operator for $name {
            type Output = Self;
            methods!(fn $method(self, other: Self) -> Self = Self($intrinsic(self.0, other.0)););
        })*

        impl AddAssign for $name {
            #[inline(always)]
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl SubAssign for $name {
            #[inline(always)]
            fn sub_assign(&mut self, other: Self) {
                *self = *self - other;
            }
        }
    };
}

/// What both widths do alike. A vector has the layout of an array of its lanes.
macro_rules! shared_methods {
    ($lanes:literal, $features:literal) => {
        const LANES: usize = $lanes;
        type Register = Self;
        #[inline(always)]
        fn register(&self, _index: usize) -> Self {
            *self
        }
        #[inline(always)]
        fn register_mut(&mut self, _index: usize) -> &mut Self {
            self
        }
        #[inline(always)]
        fn outlined<T>(work: impl FnOnce() -> T) -> T {
            #[target_feature(enable = $features)]
            #[inline(never)]
            fn with_features<T>(work: impl FnOnce() -> T) -> T {
                work()
            }
            unsafe { with_features(work) }
        }
        methods! {
            fn lane(&self, index: usize) -> f64 = (*std::ptr::from_ref(self).cast::<[f64; $lanes]>())[index];
            fn set_lane(&mut self, index: usize, value: f64) -> () =
                (*std::ptr::from_mut(self).cast::<[f64; $lanes]>())[index] = value;
        }
        #[inline(always)]
        fn any(mask: Self::Mask) -> bool {
            Self::mask_bits(mask) != 0
        }
    };
}

vector!(Four(__m256d): Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd, Div div _mm256_div_pd);
vector!(Eight(__m512d): Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd, Div div _mm512_div_pd);

impl Real for Four {
    type Mask = __m256d;
    shared_methods!(4, "avx2");
    methods! {
        fn splat(value: f64) -> Self = Self(_mm256_set1_pd(value));
        fn sqrt(self) -> Self = Self(_mm256_sqrt_pd(self.0));
        fn at_least(self, other: Self) -> Self = Self(_mm256_max_pd(self.0, other.0));
        fn at_most(self, other: Self) -> Self = Self(_mm256_min_pd(self.0, other.0));
        fn above(self, other: Self) -> __m256d = _mm256_cmp_pd::<_CMP_GT_OQ>(self.0, other.0);
        fn select(mask: __m256d, yes: Self, no: Self) -> Self = Self(_mm256_blendv_pd(no.0, yes.0, mask));
    }
}

impl Real for Eight {
    type Mask = __mmask8;
    shared_methods!(8, "avx512f,avx512dq");
    methods! {
        fn splat(value: f64) -> Self = Self(_mm512_set1_pd(value));
        fn sqrt(self) -> Self = Self(_mm512_sqrt_pd(self.0));
        fn at_least(self, other: Self) -> Self = Self(_mm512_max_pd(self.0, other.0));
        fn at_most(self, other: Self) -> Self = Self(_mm512_min_pd(self.0, other.0));
        fn above(self, other: Self) -> __mmask8 = _mm512_cmp_pd_mask::<_CMP_GT_OQ>(self.0, other.0);
        fn select(mask: __mmask8, yes: Self, no: Self) -> Self = Self(_mm512_mask_blend_pd(mask, no.0, yes.0));
    }
}

#[derive(Clone, Copy)]
struct FourWords(__m256i);

#[derive(Clone, Copy)]
struct EightWords(__m512i);

impl Words for FourWords {
    methods! {
        fn load(words: &[u64]) -> Self = Self(_mm256_loadu_si256(words[..4].as_ptr().cast()));
        fn wrapping_add(self, other: Self) -> Self = Self(_mm256_add_epi64(self.0, other.0));
        fn xor(self, other: Self) -> Self = Self(_mm256_xor_si256(self.0, other.0));
        fn shift_left(self, bits: u32) -> Self = Self(_mm256_sllv_epi64(self.0, _mm256_set1_epi64x(bits.into())));
        fn rotate_left(self, bits: u32) -> Self = {
            let wrapped = _mm256_srlv_epi64(self.0, _mm256_set1_epi64x((64 - bits).into()));
            Self(_mm256_or_si256(self.shift_left(bits).0, wrapped))
        };
    }
}

impl Words for EightWords {
    methods! {
        fn load(words: &[u64]) -> Self = Self(_mm512_loadu_si512(words[..8].as_ptr().cast()));
        fn wrapping_add(self, other: Self) -> Self = Self(_mm512_add_epi64(self.0, other.0));
        fn xor(self, other: Self) -> Self = Self(_mm512_xor_si512(self.0, other.0));
        fn shift_left(self, bits: u32) -> Self = Self(_mm512_sllv_epi64(self.0, _mm512_set1_epi64(bits.into())));
        fn rotate_left(self, bits: u32) -> Self = Self(_mm512_rolv_epi64(self.0, _mm512_set1_epi64(bits.into())));
    }
}

/// The entry that the low bits of one lane name. Reading the lane from memory, and the entry alone, is faster
/// than a gather instruction; the volatile read keeps the compiler from using one.
#[inline(always)]
fn entry<V: Real>(table: &[f64; TABLE], vector: &V, lane: usize) -> f64 {
    assert!(lane < size_of::<V>() / 8);
    table[unsafe { std::ptr::from_ref(vector).cast::<u64>().add(lane).read_volatile() } as usize % TABLE]
}

impl Register for Four {
    type Words = FourWords;
    methods! {
        fn from_bits(words: FourWords) -> Self = Self(_mm256_castsi256_pd(words.0));
        fn high_bits(self) -> Self = {
            let fraction = _mm256_srli_epi64::<12>(_mm256_castpd_si256(self.0));
            Self(_mm256_castsi256_pd(_mm256_or_si256(fraction, _mm256_set1_epi64x(ABOVE_TWO as i64))))
        };
        fn look_up(&self, table: &[f64; TABLE]) -> Self = {
            let at = |lane| entry(table, self, lane);
            Self(_mm256_setr_pd(at(0), at(1), at(2), at(3)))
        };
        fn mask_bits(mask: __m256d) -> u32 = _mm256_movemask_pd(mask) as u32;
    }
}

impl Register for Eight {
    type Words = EightWords;
    methods! {
        fn from_bits(words: EightWords) -> Self = Self(_mm512_castsi512_pd(words.0));
        fn high_bits(self) -> Self = {
            let fraction = _mm512_srli_epi64::<12>(_mm512_castpd_si512(self.0));
            Self(_mm512_castsi512_pd(_mm512_or_si512(fraction, _mm512_set1_epi64(ABOVE_TWO as i64))))
        };
        fn look_up(&self, table: &[f64; TABLE]) -> Self = {
            let at = |lane| entry(table, self, lane);
            Self(_mm512_setr_pd(at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)))
        };
    }
    #[inline(always)]
    fn mask_bits(mask: __mmask8) -> u32 {
        mask.into()
    }
}
