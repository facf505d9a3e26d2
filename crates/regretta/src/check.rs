//! Checks of arguments and feedback. Each names what it refuses.

use crate::Error;
use crate::linalg::kernels::dispatch;
use crate::numerics::vector::check_length;

/// The largest magnitude accepted anywhere: products of four such numbers, summed, stay finite.
pub const MAX_MAGNITUDE: f64 = 1e60;

#[cold]
fn out_of_range(name: &'static str, value: f64, range: &str) -> Error {
    Error::invalid(name, format!("must be {range}, got {value:?}"))
}

#[inline]
fn require(name: &'static str, value: f64, holds: bool, range: &str) -> Result<f64, Error> {
    if holds { Ok(value) } else { Err(out_of_range(name, value, range)) }
}

/// A finite number within [`MAX_MAGNITUDE`].
#[inline]
pub fn number(name: &'static str, value: f64) -> Result<f64, Error> {
    require(name, value, value.abs() <= MAX_MAGNITUDE, "finite and at most 1e60 in magnitude")
}

/// A number above zero whose reciprocal is within [`MAX_MAGNITUDE`] too.
pub fn positive(name: &'static str, value: f64) -> Result<f64, Error> {
    require(name, number(name, value)?, value > 0.0, "positive")?;
    require(name, value, value >= 1e-60, "at least 1e-60")
}

/// Zero or a [`positive`] number.
#[inline]
pub fn non_negative(name: &'static str, value: f64) -> Result<f64, Error> {
    if (1e-60..=MAX_MAGNITUDE).contains(&value) {
        return Ok(value);
    }
    require(name, number(name, value)?, value >= 0.0, "zero or positive")?;
    if value == 0.0 { Ok(0.0) } else { positive(name, value) }
}

/// A number strictly between 0 and 1.
pub fn probability(name: &'static str, value: f64) -> Result<f64, Error> {
    require(name, value, value > 0.0 && value < 1.0, "strictly between 0 and 1")?;
    positive(name, value)
}

/// A number above 0 and at most 1.
pub fn fraction(name: &'static str, value: f64) -> Result<f64, Error> {
    require(name, positive(name, value)?, value <= 1.0, "at most 1")
}

/// A count of at least one, as a float.
pub fn count(name: &'static str, value: u64) -> Result<f64, Error> {
    require(name, value as f64, value > 0, "at least 1")
}

/// A count from 1 to `most`.
pub fn within(name: &'static str, value: u64, most: u64) -> Result<(), Error> {
    let refusal = || Error::invalid(name, format!("must be between 1 and {most}, got {value}"));
    (1..=most).contains(&value).then_some(()).ok_or_else(refusal)
}

/// A vector of the expected length whose entries are all [`number`]s.
#[inline]
pub fn vector(name: &'static str, values: &[f64], expected: usize) -> Result<(), Error> {
    check_length(name, values.len(), expected)?;
    // With no early exit the loop is vectorised.
    let are_numbers =
        |values: &[f64]| values.iter().fold(true, |all, value| all & (value.abs() <= MAX_MAGNITUDE));
    let is_valid = if values.len() < 64 {
        are_numbers(values)
    } else {
        dispatch(
            #[inline(always)]
            || are_numbers(values),
        )
    };
    if is_valid {
        return Ok(());
    }
    match values.iter().position(|value| value.is_nan() || value.abs() > MAX_MAGNITUDE) {
        None => Ok(()),
        Some(index) => Err(Error::invalid(
            name,
            format!("must be finite and at most 1e60 in magnitude, got {:?} at index {index}", values[index]),
        )),
    }
}

/// Refuses constants that no loss has: along a diameter, strong convexity changes the gradient by more
/// than twice its bound.
pub(crate) fn compatible(strong_convexity: f64, diameter: f64, gradient_bound: f64) -> Result<(), Error> {
    let least = strong_convexity * diameter / 2.0;
    let range = format!("at least strong convexity x diameter / 2 = {least}, or no such loss exists");
    require("gradient_bound", gradient_bound, gradient_bound >= least * (1.0 - 1e-12), &range).map(drop)
}
