//! A row of sums with no rounding at all.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use crate::linalg::kernels::LANES;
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

/// Adds the terms, and returns what found no room.
#[inline(always)]
fn absorb(parts: &mut [Band], mut terms: Band) -> Band {
    for part in parts {
        for lane in 0..LANES {
            (part[lane], terms[lane]) = two_sum(part[lane], terms[lane]);
        }
    }
    terms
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
    pub(super) fn add_band(&mut self, band: usize, terms: Band) {
        self.grow(band + 1);
        let left = absorb(&mut self.bands[band], terms);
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

    /// Adds each factor times its band of values. No product may underflow or overflow.
    #[inline(always)]
    pub(super) fn add_products<'a>(
        &mut self,
        band: usize,
        terms: impl Iterator<Item = (f64, &'a Band)> + Clone,
    ) {
        #[inline(always)]
        fn products(factor: f64, values: &Band) -> [Band; 2] {
            let [mut rounded, mut lost] = [[0.0; LANES]; 2];
            for lane in 0..LANES {
                (rounded[lane], lost[lane]) = two_product(factor, values[lane]);
            }
            [rounded, lost]
        }
        self.grow(band + 1);
        // The parts stay in registers, in the hope that all finds room.
        let mut parts = self.bands[band];
        let mut left: Band = [0.0; LANES];
        for (factor, values) in terms.clone() {
            let [rounded, lost] = products(factor, values);
            let (first, second) = (absorb(&mut parts, rounded), absorb(&mut parts[1..], lost));
            for lane in 0..LANES {
                left[lane] =
                    f64::from_bits(left[lane].to_bits() | first[lane].to_bits() | second[lane].to_bits());
            }
        }
        if is_zero(&left) {
            self.bands[band] = parts;
        } else {
            for term in terms.flat_map(|(factor, values)| products(factor, values)) {
                self.add_band(band, term);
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

impl ExactRow<2> {
    /// The first 53 bits of a sum. `rest` gets the numbers of which the remainder consists.
    #[inline]
    pub(super) fn split(&self, column: usize, mut rest: impl FnMut(f64)) -> f64 {
        if self.long(column).is_some() {
            let mut terms = self.exact(column).expansion();
            let leading = terms.next().unwrap_or(0.0);
            terms.for_each(rest);
            return leading;
        }
        let [high, low] = self.parts(column);
        let (leading, trailing) = two_sum(high, low);
        if trailing != 0.0 {
            rest(trailing);
        }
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
