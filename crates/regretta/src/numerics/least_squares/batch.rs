//! Several rows at once, by a Householder reflection for each column. The triangle is then read once for them all.

use std::iter::zip;

use pulp::{Arch, Simd, WithSimd};

use super::{COLLINEAR, LeastSquares, NEGLIGIBLE};
use crate::linalg::kernels::{LANES, dot};

/// A few adjacent columns of all the rows.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Tile<const ROWS: usize>([[f64; LANES]; ROWS]);

/// What takes one column of the rows into its pivot.
struct Reflection<'a, const ROWS: usize> {
    entries: &'a [f64; ROWS],
    /// The old pivot over the new, and one over the new.
    keep: f64,
    take: f64,
    /// How far from the old row of the triangle to the new lies the one that is subtracted from the rows.
    share: f64,
}

impl<const ROWS: usize> Reflection<'_, ROWS> {
    /// No lane reads another, so the bits do not depend on the width of the vectors.
    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, held: &mut [f64; LANES], tile: &mut Tile<ROWS>) {
        let held = S::as_mut_simd_f64s(held).0;
        let rows = S::as_mut_simd_f64s(tile.0.as_flattened_mut()).0;
        let parts = held.len();
        for (part, held) in held.iter_mut().enumerate() {
            let mut sums = [simd.splat_f64s(0.0); 4];
            for (four, entries) in self.entries.as_chunks::<4>().0.iter().enumerate() {
                for row in 0..4 {
                    let values = rows[(4 * four + row) * parts + part];
                    sums[row] = simd.mul_add_f64s(simd.splat_f64s(entries[row]), values, sums[row]);
                }
            }
            let sum = simd.add_f64s(simd.add_f64s(sums[0], sums[1]), simd.add_f64s(sums[2], sums[3]));
            let old = *held;
            *held = simd.mul_add_f64s(
                simd.splat_f64s(self.take),
                sum,
                simd.mul_f64s(simd.splat_f64s(self.keep), old),
            );
            let between =
                simd.neg_f64s(simd.mul_add_f64s(simd.splat_f64s(self.share), simd.sub_f64s(*held, old), old));
            for (row, &entry) in self.entries.iter().enumerate() {
                let later = &mut rows[row * parts + part];
                *later = simd.mul_add_f64s(simd.splat_f64s(entry), between, *later);
            }
        }
    }
}

struct Inclusion<'a, const ROWS: usize>(&'a mut LeastSquares, &'a [f64]);

impl<const ROWS: usize> WithSimd for Inclusion<'_, ROWS> {
    type Output = f64;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> f64 {
        let Self(squares, rows) = self;
        let columns = squares.columns();
        // The tiles are counted from the last column, as the rows of the triangle all end there.
        let padding = columns.next_multiple_of(LANES) - columns;
        let mut tiles = vec![Tile([[0.0; LANES]; ROWS]); columns.div_ceil(LANES)];
        let [mut targets, mut entries] = [[0.0; ROWS]; 2];
        for (index, row) in zip(0..ROWS, rows.chunks_exact(columns + 2)) {
            let (root, entries) = (row[0].sqrt(), &row[2..]);
            targets[index] = root * row[1];
            for (energy, entry) in zip(&mut squares.energies, entries) {
                *energy += row[0] * entry * entry;
            }
            let (head, body) = entries.as_rchunks::<LANES>();
            for (lane, entry) in zip(padding..LANES, head) {
                tiles[0].0[index][lane] = root * entry;
            }
            for (tile, &entries) in zip(&mut tiles[usize::from(padding > 0)..], body) {
                for (scaled, entry) in zip(&mut tile.0[index], entries) {
                    *scaled = root * entry;
                }
            }
        }
        for column in 0..columns {
            let place = column + padding;
            for (entry, row) in zip(&mut entries, &tiles[place / LANES].0) {
                *entry = row[place % LANES];
            }
            let (pivot, gain) = (squares.pivots[column], dot(&entries, &entries));
            if gain == 0.0 || (pivot <= 0.0 && gain <= COLLINEAR * squares.energies[column] + NEGLIGIBLE) {
                continue;
            }
            squares.pivots[column] = pivot + gain;
            let take = 1.0 / (pivot + gain);
            let keep = pivot * take;
            let reflection = Reflection { entries: &entries, keep, take, share: 1.0 / (1.0 + keep.sqrt()) };

            let (head, body) = squares.upper[column].as_rchunks_mut::<LANES>();
            let first = tiles.len() - body.len();
            if !head.is_empty() {
                // The tile's earlier columns are done with, so what happens to them does not matter.
                let mut padded = [0.0; LANES];
                padded[LANES - head.len()..].copy_from_slice(head);
                reflection.apply(simd, &mut padded, &mut tiles[first - 1]);
                head.copy_from_slice(&padded[LANES - head.len()..]);
            }
            for (held, tile) in zip(body, &mut tiles[first..]) {
                reflection.apply(simd, held, tile);
            }

            let old = squares.targets[column];
            squares.targets[column] = keep * old + take * dot(&entries, &targets);
            let between = old + reflection.share * (squares.targets[column] - old);
            for (target, entry) in zip(&mut targets, &entries) {
                *target -= entry * between;
            }
        }
        let rise = dot(&targets, &targets);
        squares.residual += rise;
        rise
    }
}

impl LeastSquares {
    /// The most rows of a short batch and of a long one.
    pub(crate) const BATCH: usize = 16;
    pub(crate) const LONG_BATCH: usize = 64;

    /// [`include`](Self::include) for a batch of rows, each laid out as its weight, its target and its entries.
    /// Returns the rise of the least sum of squares.
    pub(crate) fn include_batch(&mut self, rows: &[f64]) -> f64 {
        if rows.len() <= Self::BATCH * (self.columns() + 2) {
            Arch::new().dispatch(Inclusion::<{ Self::BATCH }>(self, rows))
        } else {
            Arch::new().dispatch(Inclusion::<{ Self::LONG_BATCH }>(self, rows))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_agrees_with_its_rows_one_by_one_and_has_the_same_bits_without_vectors() {
        for columns in [1, 2, 7, 8, 9, 16, 17, 43] {
            let [mut single, mut batched, mut scalar] = std::array::from_fn(|_| LeastSquares::new(columns));
            for (batch, length) in [16, 3, 64, 16, 1, 17, 16, 64].into_iter().enumerate() {
                let mut rows = Vec::new();
                for index in 0..length {
                    let noise =
                        |column: usize| libm::sin(((batch * 64 + index + 1) * (column + 3)).pow(2) as f64);
                    let mut row: Vec<f64> =
                        (0..columns).map(|column| noise(column) * 1e3_f64.powi(column as i32 % 4)).collect();
                    if columns > 4 {
                        // An empty column, and a collinear one.
                        (row[2], row[4]) = (0.0, 2.0 * row[0]);
                    }
                    let (weight, target) = (1.5 + noise(50), noise(51));
                    rows.extend([weight, target].iter().chain(&row));
                    single.include(weight, &mut row, target);
                }
                batched.include_batch(&rows);
                match length {
                    ..=16 => Inclusion::<16>(&mut scalar, &rows).with_simd(pulp::Scalar::new()),
                    _ => Inclusion::<64>(&mut scalar, &rows).with_simd(pulp::Scalar::new()),
                };
            }
            assert_eq!(batched, scalar);
            assert!((batched.residual / single.residual - 1.0).abs() < 1e-9, "{columns}");
            for (found, expected) in zip(batched.weights(), single.weights()) {
                assert!((found - expected).abs() <= 1e-7 * expected.abs(), "{columns}: {found}, {expected}");
            }
        }
    }
}
