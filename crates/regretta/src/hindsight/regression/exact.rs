//! A row of sums with no rounding at all.

use std::iter::zip;

use pulp::{Simd, WithSimd};
use serde::{Deserialize, Serialize};

use crate::linalg::kernels::{LANES, prefetch};
use crate::numerics::rounding::{two_product, two_sum};

use super::dyadic::Dyadic;

/// Consecutive columns, as many as fill a vector.
pub(super) type Band = [f64; LANES];

/// Each sum is `PARTS` numbers, of which each gathers the rounding errors of the one before, and for a few sums a long
/// number that holds what those could not.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "Stored", try_from = "Stored")]
pub(super) struct ExactRow<const PARTS: usize> {
    bands: Vec<[Band; PARTS]>,
    /// By rising column.
    long: Vec<(usize, Dyadic)>,
}

#[inline(always)]
fn is_zero(band: &Band) -> bool {
    band.iter().fold(0, |bits, entry| bits | entry.to_bits()) << 1 == 0
}

impl<const PARTS: usize> ExactRow<PARTS> {
    /// The bytes of a column.
    pub(super) const COLUMN_BYTES: usize = 8 * PARTS;

    #[inline(always)]
    fn grow(&mut self, bands: usize) {
        if self.bands.len() < bands {
            self.bands.reserve_exact(bands - self.bands.len());
            self.bands.resize(bands, [[0.0; LANES]; PARTS]);
        }
    }

    /// Starts to fetch the first sums. The CPU follows a longer row by itself.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        self.bands.as_flattened().iter().take(4).for_each(prefetch);
    }

    #[inline(always)]
    pub(super) fn add(&mut self, column: usize, mut term: f64) {
        self.grow(column / LANES + 1);
        for part in &mut self.bands[column / LANES] {
            if term == 0.0 {
                return;
            }
            (part[column % LANES], term) = two_sum(part[column % LANES], term);
        }
        if term != 0.0 {
            self.add_long(column, term.into());
        }
    }

    /// The parts go into the long number too, or every later term would overflow them again.
    #[cold]
    pub(super) fn add_long(&mut self, column: usize, mut term: Dyadic) {
        self.grow(column / LANES + 1);
        for part in &mut self.bands[column / LANES] {
            term += &std::mem::take(&mut part[column % LANES]).into();
        }
        match self.long.binary_search_by_key(&column, |(column, _)| *column) {
            Ok(found) => self.long[found].1 += &term,
            Err(place) => self.long.insert(place, (column, term)),
        }
    }

    #[inline(always)]
    pub(super) fn add_band(&mut self, band: usize, mut left: Band) {
        self.grow(band + 1);
        for part in &mut self.bands[band] {
            let mut sums = *part;
            for lane in 0..LANES {
                (sums[lane], left[lane]) = two_sum(sums[lane], left[lane]);
            }
            *part = sums;
        }
        if !is_zero(&left) {
            self.spill(band, left);
        }
    }

    #[cold]
    fn spill(&mut self, band: usize, left: Band) {
        for (column, term) in zip(band * LANES.., left).filter(|&(_, term)| term != 0.0) {
            self.add_long(column, term.into());
        }
    }

    /// Adds to the first `bands` each factor times the values that begin at its start. No product may underflow or
    /// overflow.
    pub(super) fn add_products(&mut self, bands: usize, factors: &[(f64, usize)], values: &[Band]) {
        self.grow(bands);
        for band in 0..bands {
            let parts = &mut self.bands[band];
            if !pulp::Arch::new().dispatch(AddProducts { parts, factors, values: &values[band..] }) {
                for &(factor, start) in factors {
                    let products = values[start + band].map(|value| two_product(factor, value));
                    self.add_band(band, products.map(|(product, _)| product));
                    self.add_band(band, products.map(|(_, lost)| lost));
                }
            }
        }
    }

    /// Adds another row whose columns are the same.
    #[inline(always)]
    pub(super) fn merge(&mut self, other: &Self) {
        for (band, parts) in other.bands.iter().enumerate() {
            for part in parts {
                if !is_zero(part) {
                    self.add_band(band, *part);
                }
            }
        }
        other.long.iter().for_each(|(column, sum)| self.add_long(*column, sum.clone()));
    }

    /// Adds one column of another row to one of this.
    #[inline]
    pub(super) fn merge_column(&mut self, column: usize, other: &Self, its_column: usize) {
        other
            .parts(its_column)
            .into_iter()
            .filter(|&part| part != 0.0)
            .for_each(|part| self.add(column, part));
        if let Some(long) = other.long(its_column) {
            self.add_long(column, long.clone());
        }
    }

    #[inline]
    fn parts(&self, column: usize) -> [f64; PARTS] {
        self.bands
            .get(column / LANES)
            .map_or([0.0; PARTS], |parts| std::array::from_fn(|part| parts[part][column % LANES]))
    }

    #[inline]
    fn long(&self, column: usize) -> Option<&Dyadic> {
        self.long.binary_search_by_key(&column, |(column, _)| *column).ok().map(|found| &self.long[found].1)
    }

    pub(super) fn exact(&self, column: usize) -> Dyadic {
        let parts = self.parts(column).into_iter().filter(|&part| part != 0.0);
        parts.map(Dyadic::from).chain(self.long(column).cloned()).sum()
    }

    /// The sum, to within a few roundings of the largest that it has ever been.
    #[inline]
    pub(super) fn rounded(&self, column: usize) -> f64 {
        self.parts(column).iter().rev().sum::<f64>() + self.long(column).map_or(0.0, Dyadic::to_f64)
    }

    /// Whether it has nothing in later columns.
    pub(super) fn fits(&self, columns: usize) -> bool {
        (columns..self.bands.len() * LANES).all(|column| self.parts(column) == [0.0; PARTS])
            && self.long.last().is_none_or(|(column, _)| *column < columns)
    }
}

struct AddProducts<'a, const PARTS: usize> {
    parts: &'a mut [Band; PARTS],
    factors: &'a [(f64, usize)],
    values: &'a [Band],
}

impl<const PARTS: usize> WithSimd for AddProducts<'_, PARTS> {
    /// Whether all found room. If not, nothing is changed.
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> bool {
        let (mut sums, mut left) = (*self.parts, [0.0; LANES]);
        for vector in 0..LANES / S::F64_LANES {
            let mut parts = [simd.splat_f64s(0.0); PARTS];
            for part in 0..PARTS {
                parts[part] = S::as_simd_f64s(&sums[part]).0[vector];
            }
            let mut leftovers = simd.splat_f64s(0.0);
            for &(factor, start) in self.factors {
                let (factor, values) =
                    (simd.splat_f64s(factor), S::as_simd_f64s(&self.values[start]).0[vector]);
                let product = simd.mul_f64s(factor, values);
                let lost = simd.mul_add_f64s(factor, values, simd.neg_f64s(product));
                for (first, mut term) in [(0, product), (1, lost)] {
                    for part in &mut parts[first..] {
                        let sum = simd.add_f64s(*part, term);
                        let taken = simd.sub_f64s(sum, *part);
                        term = simd.add_f64s(
                            simd.sub_f64s(*part, simd.sub_f64s(sum, taken)),
                            simd.sub_f64s(term, taken),
                        );
                        *part = sum;
                    }
                    leftovers = simd.or_f64s(leftovers, term);
                }
            }
            for part in 0..PARTS {
                S::as_mut_simd_f64s(&mut sums[part]).0[vector] = parts[part];
            }
            S::as_mut_simd_f64s(&mut left).0[vector] = leftovers;
        }
        is_zero(&left).then(|| *self.parts = sums).is_some()
    }
}

impl ExactRow<2> {
    /// The first 53 bits of a sum. `rest` gets the numbers of which the remainder consists, which may be 0.
    #[inline(always)]
    pub(super) fn split(&self, column: usize, mut rest: impl FnMut(f64)) -> f64 {
        if self.long(column).is_some() {
            let mut terms = self.exact(column).expansion();
            let leading = terms.next().unwrap_or(0.0);
            terms.for_each(rest);
            return leading;
        }
        let [high, low] = self.parts(column);
        let (leading, trailing) = two_sum(high, low);
        rest(trailing);
        leading
    }
}

/// Rows of numbers that add up to the sums, without their last zeros, and the long numbers with their columns.
#[derive(Serialize, Deserialize)]
struct Stored(Vec<Vec<f64>>, Vec<(usize, Dyadic)>);

impl<const PARTS: usize> From<ExactRow<PARTS>> for Stored {
    fn from(row: ExactRow<PARTS>) -> Self {
        let part = |part: usize| {
            let mut entries: Vec<f64> = row.bands.iter().flat_map(|parts| parts[part]).collect();
            while entries.pop_if(|entry| *entry == 0.0).is_some() {}
            entries
        };
        Self((0..PARTS).map(part).collect(), row.long)
    }
}

impl<const PARTS: usize> TryFrom<Stored> for ExactRow<PARTS> {
    type Error = &'static str;

    fn try_from(Stored(parts, long): Stored) -> Result<Self, Self::Error> {
        if !long.is_sorted_by(|left, right| left.0 < right.0)
            || parts.iter().flatten().any(|part| part.abs() > 1e300)
        {
            return Err("an exact sum is out of place or out of range");
        }
        let mut row = Self { bands: Vec::new(), long };
        for (part, entries) in parts.into_iter().enumerate() {
            row.grow(entries.len().div_ceil(LANES));
            for (column, entry) in entries.into_iter().enumerate() {
                match row.bands[column / LANES].get_mut(part) {
                    Some(band) => band[column % LANES] = entry,
                    None => row.add(column, entry),
                }
            }
        }
        Ok(row)
    }
}
