//! Small symmetric matrices that change by outer products.

use std::iter::zip;

use pulp::{Arch, Simd, WithSimd};
use serde::{Deserialize, Serialize};

use crate::linalg::kernels::LANES;

/// The most rows.
pub(super) const MAX_SIZE: usize = 128;

#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Lanes([f64; LANES]);

/// It is stored as its lower triangle, row by row.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<f64>", into = "Vec<f64>")]
pub(super) struct Symmetric {
    size: usize,
    /// The first few columns of every row, then the next few, and so on.
    strips: Vec<Lanes>,
}

#[inline(always)]
fn padded(entries: &[f64]) -> Lanes {
    Lanes(std::array::from_fn(|lane| entries.get(lane).copied().unwrap_or(0.0)))
}

struct Product<'a>(&'a Symmetric, &'a [f64], &'a mut Vec<f64>);

impl WithSimd for Product<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(matrix, vector, product) = self;
        product.resize(matrix.size.next_multiple_of(LANES), 0.0);
        let vector = &vector[..vector.len().min(matrix.size)];
        for (strip, product) in
            zip(matrix.strips.chunks(matrix.size.max(1)), product.as_chunks_mut::<LANES>().0)
        {
            let ((rows, last_rows), (factors, last)) =
                (strip[..vector.len()].as_chunks::<4>(), vector.as_chunks::<4>());
            for (part, product) in S::as_mut_simd_f64s(product).0.iter_mut().enumerate() {
                // Several sums, so that a product need not wait for the one before.
                let mut sums = [simd.splat_f64s(0.0); 4];
                for (rows, factors) in zip(rows, factors) {
                    for turn in 0..4 {
                        let entries = S::as_simd_f64s(&rows[turn].0).0[part];
                        sums[turn] = simd.mul_add_f64s(simd.splat_f64s(factors[turn]), entries, sums[turn]);
                    }
                }
                for (row, &factor) in zip(last_rows, last) {
                    sums[0] =
                        simd.mul_add_f64s(simd.splat_f64s(factor), S::as_simd_f64s(&row.0).0[part], sums[0]);
                }
                *product = simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
            }
        }
        product.truncate(matrix.size);
    }
}

struct OuterProduct<'a>(&'a mut Symmetric, f64, &'a [f64]);

impl WithSimd for OuterProduct<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self(matrix, factor, vector) = self;
        // Both sides get the same root, so that the matrix stays symmetric to the last bit.
        let root = factor.abs().sqrt();
        let mut scaled = [0.0; MAX_SIZE];
        zip(&mut scaled, vector).for_each(|(scaled, entry)| *scaled = root * entry);
        let scaled = &scaled[..vector.len()];
        for (strip, columns) in zip(matrix.strips.chunks_mut(matrix.size.max(1)), scaled.chunks(LANES)) {
            let columns = padded(columns).0.map(|entry| entry * factor.signum());
            for (part, &columns) in S::as_simd_f64s(&columns).0.iter().enumerate() {
                for (row, &entry) in zip(&mut *strip, scaled) {
                    let held = &mut S::as_mut_simd_f64s(&mut row.0).0[part];
                    *held = simd.mul_add_f64s(simd.splat_f64s(entry), columns, *held);
                }
            }
        }
    }
}

impl Symmetric {
    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn get(&self, row: usize, column: usize) -> f64 {
        self.strips[column / LANES * self.size + row].0[column % LANES]
    }

    pub(super) fn set(&mut self, row: usize, column: usize, entry: f64) {
        self.strips[column / LANES * self.size + row].0[column % LANES] = entry;
        self.strips[row / LANES * self.size + column].0[row % LANES] = entry;
    }

    pub(super) fn row(&self, row: usize) -> Vec<f64> {
        (0..self.size).map(|column| self.get(row, column)).collect()
    }

    /// Adds rows and columns of zeros until there are this many.
    pub(super) fn grow(&mut self, size: usize) {
        if size > self.size {
            let mut strips = vec![Lanes::default(); size.div_ceil(LANES) * size];
            for (new, old) in zip(strips.chunks_mut(size), self.strips.chunks(self.size.max(1))) {
                new[..old.len()].copy_from_slice(old);
            }
            *self = Self { size, strips };
        }
    }

    /// Writes its product with a vector, whose missing entries are 0.
    pub(super) fn times(&self, vector: &[f64], product: &mut Vec<f64>) {
        Arch::new().dispatch(Product(self, vector, product));
    }

    /// Adds `factor` times the outer product of a vector that is no longer than its rows.
    pub(super) fn add_outer(&mut self, factor: f64, vector: &[f64]) {
        Arch::new().dispatch(OuterProduct(self, factor, vector));
    }

    /// Becomes `kept` times itself, plus another of its size or an empty one.
    pub(super) fn blend(&mut self, kept: f64, other: &Self) {
        self.strips.iter_mut().for_each(|own| own.0 = own.0.map(|entry| kept * entry));
        for (own, other) in zip(&mut self.strips, &other.strips) {
            zip(&mut own.0, other.0).for_each(|(own, other)| *own += other);
        }
    }

    /// The covariance of weights with this precision from the data and these prior variances, by sweeping each pivot.
    pub(super) fn posterior(&self, prior: &[f64]) -> Self {
        let (mut swept, mut row) = (self.clone(), vec![0.0; self.size]);
        for (index, variance) in prior.iter().enumerate().take(self.size) {
            row.iter_mut().enumerate().for_each(|(column, entry)| *entry = swept.get(index, column));
            // Rounding could leave the data's part of a pivot below 0.
            let inverse = 1.0 / (row[index].max(0.0) + 1.0 / variance);
            swept.add_outer(-inverse, &row);
            row[index] = -1.0;
            row.iter().enumerate().for_each(|(column, entry)| swept.set(index, column, entry * inverse));
        }
        swept.blend(-1.0, &Self::default());
        swept
    }
}

impl From<Symmetric> for Vec<f64> {
    fn from(matrix: Symmetric) -> Self {
        (0..matrix.size).flat_map(|row| matrix.row(row).into_iter().take(row + 1)).collect()
    }
}

impl TryFrom<Vec<f64>> for Symmetric {
    type Error = &'static str;

    fn try_from(entries: Vec<f64>) -> Result<Self, Self::Error> {
        let size = (0..=MAX_SIZE).find(|size| size * (size + 1) / 2 == entries.len());
        let mut matrix = Self::default();
        matrix.grow(size.ok_or("a matrix must be a lower triangle")?);
        let places = (0..matrix.size).flat_map(|row| (0..=row).map(move |column| (row, column)));
        zip(places, entries).for_each(|((row, column), entry)| matrix.set(row, column, entry));
        Ok(matrix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_posterior_inverts_the_precision_and_the_bits_depend_on_neither_storage_nor_vectors() {
        for size in [1, 2, 7, 8, 9, 33] {
            let (mut wide, mut plain) = (Symmetric::default(), Symmetric::default());
            for turn in 0..50 {
                let row: Vec<f64> = (0..size.min(turn + 1))
                    .map(|at| libm::sin(usize::pow(turn * 40 + at, 2) as f64))
                    .collect();
                wide.grow(row.len());
                plain.grow(row.len());
                wide.add_outer(0.3, &row);
                OuterProduct(&mut plain, 0.3, &row).with_simd(pulp::Scalar::new());
            }
            let (covariance, stored) =
                (wide.posterior(&[2.0; 33]), Symmetric::try_from(Vec::from(plain)).unwrap());
            for index in 0..size {
                let (mut row, mut product, mut other) = (wide.row(index), Vec::new(), Vec::new());
                assert_eq!(row, stored.row(index));
                row[index] += 0.5;
                covariance.times(&row, &mut product);
                Product(&covariance, &row, &mut other).with_simd(pulp::Scalar::new());
                assert_eq!(product, other);
                assert!(
                    product
                        .iter()
                        .enumerate()
                        .all(|(at, entry)| (entry - f64::from(at == index)).abs() < 1e-10)
                );
            }
        }
    }
}
