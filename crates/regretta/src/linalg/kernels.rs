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
    let mut sum = ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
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
