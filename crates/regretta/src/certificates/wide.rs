//! Sums over long vectors in the CPU's widest registers. The learners add in index order, as the simulator's lanes
//! do, but a certificate allows for any order.

use crate::linalg::kernels::{self, dispatch};
use crate::numerics::vector;

pub(crate) fn dot(left: &[f64], right: &[f64]) -> f64 {
    dispatch(
        #[inline(always)]
        || kernels::dot(left, right),
    )
}

/// The Euclidean norm, free of overflow and underflow.
pub(crate) fn norm(values: &[f64]) -> f64 {
    let square = dot(values, values);
    if (1e-280..1e280).contains(&square) { square.sqrt() } else { vector::norm(values) }
}
