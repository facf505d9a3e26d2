//! Linear models that learn from a stream of rows, with any of several losses.

mod baseline_mixture;
mod baselines;
mod descent;
mod drift;
mod engine;
mod exponential_weights;
mod filter;
mod first_rows;
mod forecast;
mod kernels;
mod leader;
mod level;
pub(crate) mod losses;
mod model;
mod objective;
mod residuals;
mod rest;
mod sample;
mod slots;
mod softmax;
mod table;
mod target_range;
mod tracker;
pub mod wild;

pub use exponential_weights::ExponentialWeights;
pub(crate) use filter::arms;
pub use forecast::{Assessment, Forecast};
pub use losses::*;
pub use model::Model;
pub use objective::{Method, Objective};
pub use slots::Slots;
pub(crate) use table::Table;

use crate::{Error, check};

/// The index and the value of one entry of a row. Entries left out are 0.
pub type Feature = (u32, f64);

/// A row with its target.
#[derive(Clone, Copy, Debug)]
pub struct Example<'a> {
    /// Its entries, by rising index.
    pub features: &'a [Feature],
    /// What was to be predicted.
    pub target: f64,
    /// How many times its loss counts.
    pub weight: f64,
}

/// Work space or a cache, which is no part of a state.
#[derive(Clone, Debug, Default)]
struct Unstored<T>(T);

impl<T> PartialEq for Unstored<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

/// Every index must be below this.
pub const MAX_FEATURES: u32 = 1 << 22;

/// Refuses a row whose indices do not rise or whose entries are out of range.
pub fn check_row(row: &[Feature]) -> Result<(), Error> {
    #[cold]
    fn misplaced(index: u32) -> Error {
        Error::invalid("feature indices", format!("must rise and stay below {MAX_FEATURES}, got {index}"))
    }
    // Nearly every row passes, and a loop with no way out is far quicker.
    let mut next = 0;
    let mut is_sound = true;
    for &(index, value) in row {
        is_sound &= (u64::from(index) >= next) & (value.abs() <= check::MAX_MAGNITUDE);
        next = u64::from(index) + 1;
    }
    if is_sound && next <= MAX_FEATURES.into() {
        return Ok(());
    }
    let mut next = 0;
    for &(index, value) in row {
        if index < next || index >= MAX_FEATURES {
            return Err(misplaced(index));
        }
        check::number("a feature", value)?;
        next = index + 1;
    }
    Ok(())
}
