mod batch;

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::unroll::{LONGEST_UNROLLED, unrolled};
use super::vector::{dot, norm};
use crate::linalg::kernels::{self, LANES, dispatch};

/// A column whose unexplained part is below 1e-11 of its length is a combination of the earlier ones.
const COLLINEAR: f64 = 1e-22;
/// Squares this small could underflow, so they count as zero.
const NEGLIGIBLE: f64 = 1e-200;

/// Adds `ridge |u|^2` to a sum of squares, and keeps `|u| <= radius`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Penalty {
    /// The factor of `|u|^2`.
    pub(crate) ridge: f64,
    /// The largest norm allowed.
    pub(crate) radius: Option<f64>,
}

/// A point, with bounds on the minimum that it was sought for.
#[derive(Clone, Debug)]
pub struct Solution {
    /// The best point found.
    pub weights: Vec<f64>,
    /// No point does better.
    pub lower: f64,
    /// The point's own value.
    pub upper: f64,
}

/// Weighted least squares, a row at a time, by Gentleman's square-root-free Givens rotations.
///
/// It holds `residual + sum_i pivot_i (u_i + sum_{k > i} upper_ik u_k - target_i)^2`. Never forming the normal
/// equations keeps it exact on columns of any scale and on nearly collinear ones.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LeastSquares {
    pivots: Vec<f64>,
    /// Row `i` has the entries right of the diagonal.
    upper: Vec<Vec<f64>>,
    targets: Vec<f64>,
    energies: Vec<f64>,
    residual: f64,
}

/// Calls `step(index, columns)` for each column, in code that is made for a few columns or for the CPU.
///
/// The steps count their vectors from the end of a row. Its tail then falls into the same vectors for every column,
/// so a load never waits for two earlier stores.
#[inline(always)]
fn each_column(columns: usize, mut step: impl FnMut(usize, usize)) {
    if columns <= LONGEST_UNROLLED {
        return unrolled(columns, step);
    }
    dispatch(
        #[inline(always)]
        || {
            for index in 0..columns {
                step(index, columns);
            }
        },
    );
}

/// A short row is unrolled, and needs no such end.
#[inline(always)]
fn end_vector(columns: usize) {
    if columns > LONGEST_UNROLLED {
        kernels::end_vector();
    }
}

impl LeastSquares {
    /// An empty problem.
    pub(crate) fn new(columns: usize) -> Self {
        let mut squares = Self::default();
        squares.grow(columns);
        squares
    }

    /// The number of columns.
    pub(crate) fn columns(&self) -> usize {
        self.pivots.len()
    }

    /// Adds columns, zero in all rows so far, until there are this many.
    #[inline]
    pub(crate) fn grow(&mut self, columns: usize) {
        if columns > self.columns() {
            for values in [&mut self.pivots, &mut self.targets, &mut self.energies] {
                values.resize(columns, 0.0);
            }
            self.upper.resize(columns, Vec::new());
            for (index, row) in self.upper.iter_mut().enumerate() {
                row.resize(columns - index - 1, 0.0);
            }
        }
    }

    /// The weighted sum of squares of one column.
    pub(crate) fn energy(&self, column: usize) -> f64 {
        self.energies[column]
    }

    /// Adds `weight (<row, u> - target)^2`, and uses up `row`.
    pub(crate) fn include(&mut self, mut weight: f64, row: &mut [f64], mut target: f64) {
        let columns = row.len();
        let uppers = &mut self.upper[..columns];
        let energies = &mut self.energies[..columns];
        let pivots = &mut self.pivots[..columns];
        let targets = &mut self.targets[..columns];
        for (energy, entry) in energies.iter_mut().zip(&*row) {
            *energy += weight * entry * entry;
        }
        each_column(
            columns,
            #[inline(always)]
            |index, columns| {
                let entry = row[index];
                let pivot = pivots[index];
                let gain = weight * (entry * entry);
                if entry == 0.0 || (pivot <= 0.0 && gain <= COLLINEAR * energies[index] + NEGLIGIBLE) {
                    return;
                }
                pivots[index] = pivot + gain;
                let keep = pivot / (pivot + gain);
                let take = weight * entry / (pivot + gain);
                let rotate = |held: f64, later: f64| (keep * held + take * later, later - entry * held);
                let later = &mut row[index + 1..columns];
                let (held_head, held) = uppers[index][..later.len()].as_rchunks_mut::<LANES>();
                let (later_head, later) = later.as_rchunks_mut::<LANES>();
                for (held, later) in zip(held_head, later_head) {
                    (*held, *later) = rotate(*held, *later);
                }
                for (held, later) in zip(held, later) {
                    let (mut new_held, mut new_later) = (*held, *later);
                    for lane in 0..LANES {
                        (new_held[lane], new_later[lane]) = rotate(new_held[lane], new_later[lane]);
                    }
                    (*held, *later) = (new_held, new_later);
                    end_vector(columns);
                }
                (targets[index], target) = rotate(targets[index], target);
                weight *= keep;
            },
        );
        self.residual += weight * target * target;
    }

    /// Adds `weight u_column^2`.
    pub(crate) fn shrink(&mut self, column: usize, weight: f64) {
        let mut row = vec![0.0; self.columns()];
        row[column] = 1.0;
        self.include(weight, &mut row, 0.0);
    }

    /// The fitted value at `row` and its leverage `row' (X'WX)^-1 row`. Uses up `row`.
    pub(crate) fn forecast(&self, row: &mut [f64]) -> (f64, f64) {
        let columns = row.len();
        let uppers = &self.upper[..columns];
        let pivots = &self.pivots[..columns];
        let targets = &self.targets[..columns];
        let mut value = 0.0;
        let mut leverage = 0.0;
        each_column(
            columns,
            #[inline(always)]
            |index, columns| {
                let entry = row[index];
                // In a short row the test would cost more than it saves.
                if columns <= LONGEST_UNROLLED || entry != 0.0 {
                    // A column with no pivot has only zeros beside it, and adds nothing.
                    row[index] = if pivots[index] > 0.0 { entry / pivots[index] } else { 0.0 };
                    value += entry * targets[index];
                    leverage += entry * row[index];
                    let (later_head, later) = row[index + 1..columns].as_rchunks_mut::<LANES>();
                    let (held_head, held) = uppers[index][..columns - index - 1].as_rchunks::<LANES>();
                    for (held, later) in zip(held_head, later_head) {
                        *later -= entry * held;
                    }
                    for (&held, later) in zip(held, later) {
                        for lane in 0..LANES {
                            later[lane] -= entry * held[lane];
                        }
                        end_vector(columns);
                    }
                }
            },
        );
        (value, leverage)
    }

    /// The leverages of several rows, one in each lane, with the bits of [`forecast`](Self::forecast). Uses up their
    /// `columns`. Call it within `dispatch`.
    #[inline(always)]
    pub(crate) fn leverages<const ROWS: usize>(&self, columns: &mut [[f64; ROWS]]) -> [f64; ROWS] {
        let mut leverages = [0.0; ROWS];
        for (index, (&pivot, upper)) in
            zip(&self.pivots, &self.upper).enumerate().filter(|(_, (pivot, _))| **pivot > 0.0)
        {
            let entries = columns[index];
            for (leverage, entry) in zip(&mut leverages, entries) {
                *leverage += entry * (entry / pivot);
            }
            for (later, &held) in zip(&mut columns[index + 1..], upper) {
                let mut left = *later;
                for row in 0..ROWS {
                    left[row] -= entries[row] * held;
                }
                *later = left;
                kernels::end_vector();
            }
        }
        leverages
    }

    /// A minimiser, with weight 0 on each column that adds nothing.
    pub(crate) fn weights(&self) -> Vec<f64> {
        let mut weights = self.targets.clone();
        let uppers = &self.upper[..weights.len()];
        each_column(
            weights.len(),
            #[inline(always)]
            |step, columns| {
                let index = columns - 1 - step;
                let (upper, later) = (&uppers[index][..step], &weights[index + 1..columns]);
                // The weights that were just found enter last and singly, so that the long sum need not wait for them.
                let near = if columns <= LONGEST_UNROLLED { step } else { step % LANES };
                let mut weight = weights[index];
                if near < step {
                    let mut sums = [0.0; LANES];
                    let (far, found) = (upper.as_rchunks::<LANES>().1, later.as_rchunks::<LANES>().1);
                    for (entries, later) in zip(far, found).rev() {
                        sums = std::array::from_fn(|lane| sums[lane] + entries[lane] * later[lane]);
                        end_vector(columns);
                    }
                    weight -= kernels::sum(sums);
                }
                for (entry, later) in zip(&upper[..near], &later[..near]).rev() {
                    weight -= entry * later;
                }
                weights[index] = weight;
            },
        );
        weights
    }

    /// The problem in the `kept` columns alone, with the others held at their best weights.
    #[must_use]
    pub(crate) fn restricted(&self, kept: &[usize]) -> Self {
        self.rebuilt(&kept.iter().copied().map(Some).collect::<Vec<_>>())
    }

    /// The problem with the `emptied` columns held at their best weights, and empty columns in their places.
    #[must_use]
    pub(crate) fn without(&self, emptied: &[usize]) -> Self {
        let source = |column| (!emptied.contains(&column)).then_some(column);
        self.rebuilt(&(0..self.columns()).map(source).collect::<Vec<_>>())
    }

    /// The problem whose columns are these of its own, or empty.
    fn rebuilt(&self, sources: &[Option<usize>]) -> Self {
        let best = self.weights();
        let best: Vec<f64> = sources.iter().map(|source| source.map_or(0.0, |column| best[column])).collect();
        let mut rest = Self { residual: self.residual, ..Self::new(sources.len()) };
        for (index, upper) in self.upper.iter().enumerate() {
            let entry = |column: usize| match column.checked_sub(index + 1) {
                Some(offset) => upper[offset],
                None => f64::from(column == index),
            };
            let mut row: Vec<f64> = sources.iter().map(|source| source.map_or(0.0, entry)).collect();
            let target = dot(&row, &best);
            rest.include(self.pivots[index], &mut row, target);
        }
        rest
    }

    /// The total weight of the rows, if the first column is the intercept's.
    pub(crate) fn first_pivot(&self) -> f64 {
        self.pivots[0]
    }

    /// The weighted mean of each later column, if the first is the intercept's.
    pub(crate) fn means(&self) -> &[f64] {
        &self.upper[0]
    }

    /// Keeps the minimiser, but knows the fit at the columns' means only as well as rows of this total weight would.
    /// The first column must be the intercept's.
    pub(crate) fn limit_first_pivot(&mut self, weight: f64) {
        self.pivots[0] = self.pivots[0].min(weight);
    }

    /// The least sum of squares.
    pub(crate) fn residual(&self) -> f64 {
        self.residual
    }

    /// Whether its arrays have matching lengths. Check it after reading a stored problem.
    pub(crate) fn is_valid(&self) -> bool {
        let columns = self.columns();
        self.targets.len() == columns
            && self.energies.len() == columns
            && self.upper.iter().map(Vec::len).eq((0..columns).rev())
            && self.pivots.iter().all(|&pivot| pivot >= 0.0)
    }

    fn value(&self, weights: &[f64]) -> f64 {
        let term = |(index, upper): (usize, &Vec<f64>)| {
            let miss = weights[index] + dot(upper, &weights[index + 1..]) - self.targets[index];
            self.pivots[index] * miss * miss
        };
        self.residual + self.upper.iter().enumerate().map(term).sum::<f64>()
    }

    /// The penalised minimum. The ball's multiplier is found by Newton's method on `1 / |u|`.
    pub(crate) fn solve(&self, penalty: Penalty) -> Solution {
        let (mut multiplier, mut lower, mut weights) = (0.0, 0.0_f64, Vec::new());
        for _ in 0..60 {
            let mut shrunk = self.clone();
            if penalty.ridge + multiplier > 0.0 {
                (0..self.columns()).for_each(|column| shrunk.shrink(column, penalty.ridge + multiplier));
            }
            weights = shrunk.weights();
            let length = norm(&weights);
            let radius = penalty.radius.unwrap_or(length);
            lower = lower.max(if multiplier > 0.0 {
                shrunk.residual - multiplier * radius * radius
            } else {
                shrunk.residual
            });
            let slack = multiplier * (radius * radius - length * length);
            if (length - radius).abs() <= 1e-12 * radius
                || (length < radius && slack <= 1e-14 * shrunk.residual)
            {
                break;
            }
            let leverage = shrunk.forecast(&mut weights.clone()).1;
            multiplier =
                (multiplier + length * length / leverage * (length / radius - 1.0)).max(multiplier / 100.0);
        }
        if let Some(factor) =
            penalty.radius.map(|radius| radius / norm(&weights)).filter(|&factor| factor < 1.0)
        {
            weights.iter_mut().for_each(|weight| *weight *= factor);
        }
        let upper = if penalty.ridge == 0.0 && penalty.radius.is_none() {
            lower
        } else {
            self.value(&weights) + penalty.ridge * dot(&weights, &weights)
        };
        Solution { weights, lower: lower.min(upper), upper }
    }
}
