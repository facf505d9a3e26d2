//! Sums over long vectors in the CPU's widest registers. The learners add in index order, as the simulator's lanes
//! do, but a certificate allows for any order.

use std::iter::zip;

use crate::linalg::kernels::{LANES, dispatch};
use crate::numerics::vector;

/// The sum of a term of each pair of entries, in four registers so that no addition waits for another.
#[inline(always)]
fn sum(left: &[f64], right: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    const WIDTH: usize = 4 * LANES;
    let ((left, left_tail), (right, right_tail)) = (left.as_chunks::<WIDTH>(), right.as_chunks::<WIDTH>());
    let tail = zip(left_tail, right_tail).map(|(&left, &right)| term(left, right)).sum();
    if left.is_empty() {
        return tail;
    }
    dispatch(
        #[inline(always)]
        || {
            let mut sums = [0.0; WIDTH];
            for (left, right) in zip(left, right) {
                for lane in 0..WIDTH {
                    sums[lane] += term(left[lane], right[lane]);
                }
            }
            sums.iter().sum::<f64>() + tail
        },
    )
}

/// The inner product of two vectors of one length.
pub(super) fn dot(left: &[f64], right: &[f64]) -> f64 {
    sum(left, right, |left, right| left * right)
}

/// The Euclidean norm, free of overflow and underflow.
pub(super) fn norm(values: &[f64]) -> f64 {
    let square = dot(values, values);
    if (1e-280..1e280).contains(&square) { square.sqrt() } else { vector::norm(values) }
}

/// The same of a difference.
pub(crate) fn distance(left: &[f64], right: &[f64]) -> f64 {
    let square = sum(left, right, |left, right| (left - right) * (left - right));
    if (1e-280..1e280).contains(&square) { square.sqrt() } else { vector::distance(left, right) }
}
