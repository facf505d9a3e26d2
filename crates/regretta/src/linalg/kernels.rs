//! Loops over vectors whose order of operations is fixed, whatever the width of the CPU's registers.

use std::iter::zip;

/// The numbers in the widest register. Padded rows have a multiple of this many entries.
pub(crate) const LANES: usize = 8;

/// Runs `kernel` compiled for this CPU. It and all that it calls must be `#[inline(always)]`.
///
/// Rust never reorders or fuses floating-point operations, so the bits do not depend on the CPU.
#[inline(always)]
pub(crate) fn dispatch<T>(kernel: impl FnOnce() -> T) -> T {
    pulp::Arch::new().dispatch(kernel)
}

/// Asks for a value to be brought into the cache, and does not wait for it.
#[inline(always)]
pub(crate) fn prefetch<T>(_value: &T) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        // It may lie across two lines.
        for offset in [0, size_of::<T>() - 1] {
            let place = std::ptr::from_ref(_value).cast::<i8>().wrapping_add(offset);
            sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(place);
        }
    }
}

/// Ends a loop's step over one vector. The compiler would otherwise gather its lanes from eight such steps, which is
/// several times slower.
#[inline(always)]
pub(crate) fn end_vector() {
    std::hint::black_box(());
}

#[inline(always)]
pub(crate) fn sum(lanes: [f64; LANES]) -> f64 {
    ((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) + ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7]))
}

/// The inner product, as one running sum for each lane. Call it within [`dispatch`], or its fused products are slow.
#[inline(always)]
pub(crate) fn dot(left: &[f64], right: &[f64]) -> f64 {
    let length = left.len().min(right.len());
    let (left, left_tail) = left[..length].as_chunks::<LANES>();
    let (right, right_tail) = right[..length].as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for (left, right) in zip(left, right) {
        for lane in 0..LANES {
            sums[lane] = left[lane].mul_add(right[lane], sums[lane]);
        }
    }
    let mut sum = sum(sums);
    for (left, right) in zip(left_tail, right_tail) {
        sum = left.mul_add(*right, sum);
    }
    sum
}

/// `target += factor * source`.
#[inline(always)]
pub(crate) fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    for (entry, term) in zip(target, source) {
        *entry += factor * term;
    }
}
