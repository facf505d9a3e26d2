//! A symmetric matrix, and sums of the products of rows.

use std::iter::zip;
use std::ops::{Index, IndexMut};

use pulp::{Simd, WithSimd};
use serde::{Deserialize, Serialize};

use super::kernels::{LANES, add_scaled};

/// A symmetric matrix, or a lower triangular one. It is stored as its rows up to the diagonal.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(into = "Vec<Vec<f64>>", try_from = "Vec<Vec<f64>>")]
pub(crate) struct Triangle {
    size: usize,
    /// Bands of `LANES` rows, each row as long as its band's last. What lies beyond the diagonal means nothing.
    entries: Vec<f64>,
}

#[inline(always)]
fn start(row: usize) -> usize {
    let band = row / LANES;
    (band + 1) * LANES * (band * LANES / 2 + row % LANES)
}

impl Triangle {
    /// The rows that [`add_rows`](Self::add_rows) sums apart before it adds them to an entry.
    pub(crate) const ROWS_AT_ONCE: usize = 64;

    pub(crate) fn zeros(size: usize) -> Self {
        Self { size, entries: vec![0.0; start(size.next_multiple_of(LANES))] }
    }

    /// The matrix with `entry(row, column)`, which is asked for `column <= row` only.
    pub(crate) fn from_fn(size: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let mut matrix = Self::zeros(size);
        for row in 0..size {
            zip(0.., matrix.row_mut(row)).for_each(|(column, place)| *place = entry(row, column));
        }
        matrix
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// Drops the last rows, or adds rows of zeros.
    pub(crate) fn resize(&mut self, size: usize) {
        self.entries.resize(start(size.next_multiple_of(LANES)), 0.0);
        (self.size..size).for_each(|row| self.row_mut(row).fill(0.0));
        self.size = size;
    }

    /// A row up to the diagonal.
    #[inline(always)]
    pub(crate) fn row(&self, row: usize) -> &[f64] {
        &self.entries[start(row)..][..=row]
    }

    #[inline(always)]
    pub(crate) fn row_mut(&mut self, row: usize) -> &mut [f64] {
        &mut self.entries[start(row)..][..=row]
    }

    /// A row up to a multiple of [`LANES`] entries.
    #[inline(always)]
    pub(crate) fn padded_row(&self, row: usize) -> &[f64] {
        &self.entries[start(row)..][..(row / LANES + 1) * LANES]
    }

    pub(crate) fn diagonal(&self) -> impl Iterator<Item = f64> + Clone {
        (0..self.size).map(|row| self[(row, row)])
    }

    /// Adds `weight row row'`.
    #[inline(always)]
    pub(crate) fn add_outer(&mut self, weight: f64, row: &[f64]) {
        for (index, value) in row.iter().enumerate() {
            add_scaled(self.row_mut(index), weight * value, row);
        }
    }

    /// The same for a row of pairs of a position and a value, whose positions rise.
    #[inline]
    pub(crate) fn add_sparse_outer(&mut self, weight: f64, row: &[(usize, f64)]) {
        for (index, &(position, value)) in row.iter().enumerate() {
            let (sums, weighted) = (self.row_mut(position), weight * value);
            row[..=index].iter().for_each(|&(other, value)| sums[other] += weighted * value);
        }
    }

    /// Adds `weight row row'` for each row of `rows`, which are padded to a multiple of [`LANES`] entries.
    pub(crate) fn add_rows(&mut self, rows: &[f64], weights: &[f64]) {
        pulp::Arch::new().dispatch(AddRows { matrix: self, rows, weights });
    }
}

struct AddRows<'a> {
    matrix: &'a mut Triangle,
    rows: &'a [f64],
    weights: &'a [f64],
}

impl WithSimd for AddRows<'_> {
    type Output = ();

    /// Each lane sums one entry, row after row, so the width of the vectors changes no bit.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        const AT_ONCE: usize = Triangle::ROWS_AT_ONCE;
        let Self { matrix, rows, weights } = self;
        let bands = matrix.size.div_ceil(LANES);
        let (rows, _) = rows.as_chunks::<LANES>();
        let mut weighted = [[0.0; LANES]; AT_ONCE];
        let mut counted = (0..weights.len()).filter(|&row| weights[row] != 0.0).peekable();
        let mut chosen = [0; AT_ONCE];
        while counted.peek().is_some() {
            let count = zip(&mut chosen, &mut counted).map(|(place, row)| *place = row).count();
            let chosen = &chosen[..count];
            for band in 0..bands {
                for (weighted, &row) in zip(&mut weighted, chosen) {
                    let (values, weight) = (&rows[row * bands + band], weights[row]);
                    for lane in 0..LANES {
                        weighted[lane] = weight * values[lane];
                    }
                }
                let length = (band + 1) * LANES;
                let (entries, _) =
                    S::as_mut_simd_f64s(&mut matrix.entries[start(band * LANES)..][..LANES * length]);
                let vectors = length / S::F64_LANES;
                // The last band may be mostly padding.
                let is_over_half = matrix.size > length - LANES / 2;
                let per_band = LANES / S::F64_LANES;
                for vector in 0..vectors {
                    let mut sums = [simd.splat_f64s(0.0); LANES];
                    for (weighted, &row) in zip(&weighted, chosen) {
                        let values =
                            S::as_simd_f64s(&rows[row * bands + vector / per_band]).0[vector % per_band];
                        macro_rules! lanes {
                            ($($lane:literal)*) => {$(
                                sums[$lane] = simd.mul_add_f64s(simd.splat_f64s(weighted[$lane]), values, sums[$lane]);
                            )*};
                        }
                        lanes!(0 1 2 3);
                        if is_over_half {
                            lanes!(4 5 6 7);
                        }
                    }
                    for lane in 0..LANES {
                        let entry = &mut entries[lane * vectors + vector];
                        *entry = simd.add_f64s(*entry, sums[lane]);
                    }
                }
            }
        }
    }
}

/// A row and a column, in either order.
impl Index<(usize, usize)> for Triangle {
    type Output = f64;

    #[inline(always)]
    fn index(&self, (first, second): (usize, usize)) -> &f64 {
        &self.entries[start(first.max(second)) + first.min(second)]
    }
}

impl IndexMut<(usize, usize)> for Triangle {
    #[inline(always)]
    fn index_mut(&mut self, (first, second): (usize, usize)) -> &mut f64 {
        &mut self.entries[start(first.max(second)) + first.min(second)]
    }
}

impl PartialEq for Triangle {
    fn eq(&self, other: &Self) -> bool {
        self.size == other.size && (0..self.size).all(|row| self.row(row) == other.row(row))
    }
}

impl From<Triangle> for Vec<Vec<f64>> {
    fn from(matrix: Triangle) -> Self {
        (0..matrix.size).map(|row| matrix.row(row).to_vec()).collect()
    }
}

impl TryFrom<Vec<Vec<f64>>> for Triangle {
    type Error = &'static str;

    fn try_from(rows: Vec<Vec<f64>>) -> Result<Self, Self::Error> {
        let is_whole = rows.iter().map(Vec::len).eq(1..=rows.len());
        is_whole
            .then(|| Self::from_fn(rows.len(), |row, column| rows[row][column]))
            .ok_or("a triangle is ragged")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_of_rows_are_right_and_have_the_same_bits_without_vectors() {
        for size in [1_usize, 8, 11, 30] {
            let stride = size.next_multiple_of(LANES);
            let rows: Vec<f64> = (0..150 * stride).map(|index| libm::sin(index as f64)).collect();
            let weights: Vec<f64> = (0..150).map(|row| f64::from(row % 7) / 3.0).collect();
            let [mut widest, mut scalar, mut plain] = [(); 3].map(|()| Triangle::zeros(size));
            widest.add_rows(&rows, &weights);
            pulp::Scalar::new().vectorize(AddRows { matrix: &mut scalar, rows: &rows, weights: &weights });
            assert_eq!(widest, scalar);
            zip(rows.chunks(stride), &weights)
                .for_each(|(row, &weight)| plain.add_outer(weight, &row[..size]));
            assert!(
                (0..size).all(|row| zip(widest.row(row), plain.row(row)).all(|(a, b)| (a - b).abs() < 1e-12))
            );
        }
    }
}
