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
mod outliers;
mod residuals;
mod rest;
mod sample;
mod seasons;
mod slots;
mod softmax;
mod table;
mod target_range;
mod tracker;
mod trees;
#[doc(hidden)]
pub mod wild;

#[doc(hidden)]
pub use exponential_weights::ExponentialWeights;
#[doc(hidden)]
pub use forecast::Assessment;
pub use forecast::Forecast;
pub use losses::*;
pub use model::Model;
pub use objective::{Method, Objective};
pub(crate) use seasons::{Seasonal, Seasons};
#[doc(hidden)]
pub use slots::Slots;
pub(crate) use table::Table;
#[doc(hidden)]
pub use trees::Clock;

use crate::linalg::kernels::{dispatch, end_vector};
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
#[doc(hidden)]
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

/// Puts a row's entries from `start` on in the order of their indices, and keeps one of those that are equal.
#[doc(hidden)]
pub fn sort_row(row: &mut Vec<Feature>, start: usize) {
    /// Counting the smaller indices has no branch to mispredict, and is the quickest way for so few.
    #[inline(always)]
    fn by_rank<const MOST: usize>(entries: &mut [Feature]) -> usize {
        let (mut indices, mut ranks, mut values) = ([0; MOST], [0_u32; MOST], [0.0; MOST]);
        for (place, &entry) in entries.iter().enumerate() {
            (indices[place], values[place]) = entry;
        }
        for &(index, _) in &*entries {
            for (rank, &other) in ranks.iter_mut().zip(&indices) {
                *rank += u32::from(index < other);
            }
            end_vector();
        }
        // Equal entries have one rank, and leave the next places empty.
        let mut taken = 0_u64;
        for place in 0..entries.len() {
            entries[ranks[place] as usize] = (indices[place], values[place]);
            taken |= 1 << ranks[place];
        }
        let first_hole = taken.trailing_ones() as usize;
        let mut kept = first_hole;
        for place in first_hole..entries.len() {
            entries[kept] = entries[place];
            kept += (taken >> place & 1) as usize;
        }
        kept
    }
    let entries = &mut row[start..];
    let kept = match entries.len() {
        _ if entries.is_sorted_by(|left, right| left.0 < right.0) => return,
        ..=64 => dispatch(
            #[inline(always)]
            || match entries.len() {
                ..=16 => by_rank::<16>(entries),
                17..=32 => by_rank::<32>(entries),
                _ => by_rank::<64>(entries),
            },
        ),
        _ => {
            let mut entries = row.split_off(start);
            entries.sort_unstable_by_key(|&(index, _)| index);
            entries.dedup_by_key(|&mut (index, _)| index);
            return row.extend(entries);
        }
    };
    row.truncate(start + kept);
}
