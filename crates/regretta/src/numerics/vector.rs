//! Vectors as slices. Sums run in index order, so results do not depend on the CPU.

use super::Real;
use crate::Error;

/// Refuses a length that is not the one expected.
#[inline]
pub fn check_length(name: &'static str, found: usize, expected: usize) -> Result<(), Error> {
    if found == expected { Ok(()) } else { Err(Error::Shape { name, expected, found }) }
}

/// The inner product.
#[inline(always)]
pub fn dot<R: Real>(left: &[R], right: &[R]) -> R {
    let mut sum = R::zero();
    for (&a, &b) in left.iter().zip(right) {
        sum += a * b;
    }
    sum
}

/// `target += factor * source`.
#[inline(always)]
pub fn add_scaled<R: Real>(target: &mut [R], factor: R, source: &[R]) {
    for (entry, &term) in target.iter_mut().zip(source) {
        *entry += factor * term;
    }
}

/// Scales a vector to the given length. A zero vector stays zero.
#[inline(always)]
pub fn set_length<R: Real>(vector: &mut [R], length: f64) {
    let factor = R::splat(length) / dot(vector, vector).sqrt().at_least(R::splat(1e-150));
    for entry in vector {
        *entry = *entry * factor;
    }
}

/// The same vector in every lane.
#[inline(always)]
pub fn splat<R: Real>(values: &[f64]) -> Vec<R> {
    values.iter().map(|&value| R::splat(value)).collect()
}

/// One lane of a vector.
pub fn lane<R: Real>(values: &[R], index: usize) -> Vec<f64> {
    values.iter().map(|value| value.lane(index)).collect()
}

/// The largest absolute entry.
pub(crate) fn largest_magnitude(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, value| value.abs().at_least(largest))
}

/// The Euclidean norm, free of overflow and underflow.
pub fn norm(values: &[f64]) -> f64 {
    let square = dot(values, values);
    if (1e-280..1e280).contains(&square) {
        return square.sqrt();
    }
    let unit = largest_magnitude(values).max(f64::MIN_POSITIVE);
    unit * values.iter().map(|value| (value / unit) * (value / unit)).sum::<f64>().sqrt()
}

/// `left - right`.
pub fn difference(left: &[f64], right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(a, b)| a - b).collect()
}

/// `<direction, to - from>`, which does not cancel on points far from the origin.
pub fn advance(direction: &[f64], from: &[f64], to: &[f64]) -> f64 {
    direction.iter().zip(from).zip(to).map(|((slope, a), b)| slope * (b - a)).sum()
}

/// `|left - right|^2`.
pub fn squared_distance(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// `|left - right|`, free of overflow and underflow.
pub(crate) fn distance(left: &[f64], right: &[f64]) -> f64 {
    let square = squared_distance(left, right);
    if (1e-280..1e280).contains(&square) || left == right {
        return square.sqrt();
    }
    norm(&difference(left, right))
}

/// The index of the least entry; the first of equals, and 0 if there are none.
pub fn argmin(values: impl IntoIterator<Item = f64>) -> usize {
    values.into_iter().enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(index, _)| index)
}
