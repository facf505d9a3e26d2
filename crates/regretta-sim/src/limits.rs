//! The limits on a scenario's numbers.

use regretta::Error;

pub(crate) const MAX_TRIALS: u64 = 1_000_000_000;
pub(crate) const MAX_HORIZON: u64 = 1_000_000_000_000;
/// The most coordinates, times constraints if there are any. Each lane of each thread holds a few such arrays.
pub(crate) const MAX_SIZE: usize = 100_000;
/// Constants stay far enough from overflow that no sum over a run can reach it.
const MAX_CONSTANT: f64 = 1e15;

pub(crate) fn moderate(name: &'static str, value: f64) -> Result<f64, Error> {
    if value.abs() <= MAX_CONSTANT {
        Ok(value)
    } else {
        Err(Error::invalid(name, format!("must be at most 1e15 in size, got {value:?}")))
    }
}

pub(crate) fn padded(name: &'static str, leading: &[f64], dimension: usize) -> Result<Vec<f64>, Error> {
    if leading.len() > dimension {
        return Err(Error::Shape { name, expected: dimension, found: leading.len() });
    }
    (0..dimension).map(|index| moderate(name, leading.get(index).copied().unwrap_or(0.0))).collect()
}
