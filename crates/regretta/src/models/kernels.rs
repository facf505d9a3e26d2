//! The loops over the block's columns that run for every row.
//!
//! A table often has under 16 columns, where a general loop costs more than its arithmetic, so each short length gets
//! code of its own. Longer ones use the CPU's widest vectors. The first argument sets the length, and no other may be
//! shorter.

use std::iter::zip;

use crate::linalg::kernels::{self, LANES, dispatch};
use crate::numerics::unroll::{LONGEST_UNROLLED, with_length};
use crate::numerics::{Real, vector};

/// Calls `work(length)`, which must be `#[inline(always)]`.
#[inline(always)]
fn sized<T>(length: usize, work: impl FnOnce(usize) -> T) -> T {
    if length <= LONGEST_UNROLLED {
        return with_length(length, work);
    }
    dispatch(
        #[inline(always)]
        || work(length),
    )
}

#[inline(always)]
fn inner(left: &[f64], right: &[f64]) -> f64 {
    if left.len() <= LONGEST_UNROLLED { vector::dot(left, right) } else { kernels::dot(left, right) }
}

#[inline(never)]
pub(super) fn dot(left: &[f64], right: &[f64]) -> f64 {
    sized(
        left.len(),
        #[inline(always)]
        |length| inner(&left[..length], &right[..length]),
    )
}

/// One number for each of a few rows of a matrix.
pub(super) type Tile = [f64; 2 * LANES];

/// Makes a tile in a way that becomes vector instructions. `entry` must be inlined.
#[inline(always)]
pub(super) fn tile(entry: impl Fn(usize) -> f64) -> Tile {
    let mut tile = Tile::default();
    for (row, place) in tile.iter_mut().enumerate() {
        *place = entry(row);
    }
    kernels::end_vector();
    tile
}

/// Writes the columns of up to a tile of rows. The last row fills a short tile.
#[inline(never)]
pub(super) fn transpose(rows: &[f64], columns: &mut [Tile]) {
    let width = columns.len();
    let row = |place: usize| &rows[(place * width).min(rows.len() - width)..][..width];
    for first in (0..2 * LANES).step_by(4) {
        let cells = zip(zip(row(first), row(first + 1)), zip(row(first + 2), row(first + 3)));
        for (column, ((&a, &b), (&c, &d))) in zip(&mut *columns, cells) {
            column[first..first + 4].copy_from_slice(&[a, b, c, d]);
        }
    }
}

/// [`dot`] for each row of a tile, with the same bits. `factors` gives the two factors of each of `length` columns.
/// Call it within `dispatch`.
#[inline(always)]
fn sum_products(length: usize, factors: impl Fn(usize) -> [Tile; 2]) -> Tile {
    let mut sum = Tile::default();
    if length <= LONGEST_UNROLLED {
        for column in 0..length {
            let [left, right] = factors(column);
            sum = tile(|row| sum[row] + left[row] * right[row]);
        }
        return sum;
    }
    let mut sums = [sum; LANES];
    for first in (0..length / LANES).map(|band| band * LANES) {
        for (lane, sum) in sums.iter_mut().enumerate() {
            let [left, right] = factors(first + lane);
            *sum = tile(|row| left[row].mul_add(right[row], sum[row]));
        }
    }
    for half in [4, 2, 1] {
        for lane in 0..half {
            sums[lane] = tile(|row| sums[lane][row] + sums[lane + half][row]);
        }
    }
    sum = sums[0];
    for column in length - length % LANES..length {
        let [left, right] = factors(column);
        sum = tile(|row| left[row].mul_add(right[row], sum[row]));
    }
    sum
}

/// [`dot`] for each row of these columns.
#[inline(always)]
pub(super) fn dot_tiles(weights: &[f64], columns: &[Tile]) -> Tile {
    let columns = &columns[..weights.len()];
    sum_products(
        weights.len(),
        #[inline(always)]
        |column| [[weights[column]; 2 * LANES], columns[column]],
    )
}

/// [`scaled_distance`] for each row of these columns.
#[inline(always)]
pub(super) fn scaled_distances(columns: &[Tile], means: &[f64], factors: &[f64]) -> Tile {
    sum_products(
        columns.len(),
        #[inline(always)]
        |column| {
            let (values, mean, factor) = (columns[column], means[column], factors[column]);
            [tile(|row| (values[row] - mean) * factor); 2]
        },
    )
}

/// The squared norm of `(row - means) * factors`, which is left in `work`.
#[inline(never)]
pub(super) fn scaled_distance(work: &mut [f64], row: &[f64], means: &[f64], factors: &[f64]) -> f64 {
    sized(
        work.len(),
        #[inline(always)]
        |length| {
            let work = &mut work[..length];
            for ((scaled, value), (mean, factor)) in
                zip(zip(&mut *work, &row[..length]), zip(&means[..length], &factors[..length]))
            {
                *scaled = (value - mean) * factor;
            }
            inner(work, work)
        },
    )
}

/// `target += factor * source`.
#[inline(never)]
pub(super) fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    sized(
        target.len(),
        #[inline(always)]
        |length| vector::add_scaled(&mut target[..length], factor, &source[..length]),
    );
}

/// `difference = left - right`.
#[inline(never)]
pub(super) fn subtract(difference: &mut [f64], left: &[f64], right: &[f64]) {
    sized(
        difference.len(),
        #[inline(always)]
        |length| {
            for (difference, (left, right)) in zip(difference, zip(&left[..length], &right[..length])) {
                *difference = left - right;
            }
        },
    );
}

/// `quotient = dividend / divisor`, or 0 where the divisor is not positive.
#[inline(never)]
pub(super) fn divide(quotient: &mut [f64], dividend: &[f64], divisor: &[f64]) {
    sized(
        quotient.len(),
        #[inline(always)]
        |length| {
            for (quotient, (dividend, &divisor)) in
                zip(quotient, zip(&dividend[..length], &divisor[..length]))
            {
                *quotient = f64::select(divisor > 0.0, dividend / divisor, 0.0);
            }
        },
    );
}

/// Whether some value is outside its bounds.
#[inline(never)]
pub(super) fn is_outside(lowest: &[f64], highest: &[f64], values: &[f64]) -> bool {
    sized(
        lowest.len(),
        #[inline(always)]
        |length| {
            let mut within = true;
            for (value, (lowest, highest)) in zip(&values[..length], zip(lowest, &highest[..length])) {
                within &= (value >= lowest) & (value <= highest);
            }
            !within
        },
    )
}

/// Widens the bounds to hold the values.
#[inline(never)]
pub(super) fn widen(lowest: &mut [f64], highest: &mut [f64], values: &[f64]) {
    sized(
        lowest.len(),
        #[inline(always)]
        |length| {
            for (&value, (lowest, highest)) in zip(&values[..length], zip(lowest, &mut highest[..length])) {
                *lowest = value.at_most(*lowest);
                *highest = value.at_least(*highest);
            }
        },
    );
}
