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
pub use table::Table;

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

/// Every index must be below this.
pub const MAX_FEATURES: u32 = 1 << 22;

/// Refuses a row whose indices do not rise or whose entries are out of range.
pub fn check_row(row: &[Feature]) -> Result<(), Error> {
    #[cold]
    fn misplaced(index: u32) -> Error {
        Error::invalid("feature indices", format!("must rise and stay below {MAX_FEATURES}, got {index}"))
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
