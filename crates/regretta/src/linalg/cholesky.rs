//! The factor `L L'` of a symmetric matrix, and a proved lower bound on the matrix's least eigenvalue.

use crate::numerics::rounding::sum_error;

use super::Triangle;
use super::kernels::{LANES, add_scaled, dispatch, dot};

/// A factor that gains and loses a row and a column at a time.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cholesky {
    factor: Triangle,
    /// The inverse of each diagonal entry, or 0 for a column that is left out.
    inverses: Vec<f64>,
    /// The zeros with which each row begins, in whole vectors.
    zeros: Vec<usize>,
}

fn leading_zeros(vector: &[f64]) -> usize {
    vector.iter().take_while(|&&entry| entry == 0.0).count() / LANES * LANES
}

impl Cholesky {
    /// Factors a matrix. A column whose pivot is not above `least_share` of its diagonal gets 0 in every solution.
    pub(crate) fn of(matrix: &Triangle, least_share: f64) -> Self {
        let mut factor = Self::default();
        for index in 0..matrix.size() {
            let (reduced, pivot) = factor.eliminate(matrix, 0.0);
            factor.push(
                &reduced,
                if pivot > least_share * matrix[(index, index)] { pivot } else { f64::INFINITY },
            );
        }
        factor
    }

    /// What [`push`](Self::push) takes for the matrix's next column, with `share` of its diagonal entry taken off.
    pub(crate) fn eliminate(&self, matrix: &Triangle, share: f64) -> (Vec<f64>, f64) {
        let index = self.size();
        let reduced = self.forward(&matrix.row(index)[..index]);
        let pivot = (1.0 - share) * matrix[(index, index)] - Self::explained(&reduced);
        (reduced, pivot)
    }

    /// Factors the first `size` columns of the matrix less `share` times its diagonal, or names the first pivot that
    /// is not positive.
    pub(crate) fn lowered(matrix: &Triangle, share: f64, size: usize) -> Result<Self, usize> {
        let mut factor = Self::default();
        for index in 0..size {
            let (reduced, pivot) = factor.eliminate(matrix, share);
            factor
                .push(&reduced, Some(pivot).filter(|&pivot| pivot > 0.0 && pivot.is_finite()).ok_or(index)?);
        }
        Ok(factor)
    }

    /// Whether this column is not left out.
    pub(crate) fn has(&self, column: usize) -> bool {
        self.inverses[column] != 0.0
    }

    /// Whether no column is left out.
    pub(crate) fn is_whole(&self) -> bool {
        !self.inverses.contains(&0.0)
    }

    /// The units of work of factoring a dense matrix of this size.
    pub(crate) fn cost(size: usize) -> f64 {
        (size * size) as f64 * (5.0 + size as f64 / 40.0)
    }

    pub(crate) fn size(&self) -> usize {
        self.inverses.len()
    }

    /// `L^-1 vector`.
    pub(crate) fn forward(&self, vector: &[f64]) -> Vec<f64> {
        let mut reduced = vector.to_vec();
        let first = leading_zeros(vector);
        dispatch(
            #[inline(always)]
            || {
                for index in first..self.size() {
                    let from = first.max(self.zeros[index]);
                    let known = dot(&self.factor.row(index)[from..index], &reduced[from..index]);
                    reduced[index] = (reduced[index] - known) * self.inverses[index];
                }
            },
        );
        reduced
    }

    /// `vector' matrix^-1 vector`, from the result of [`forward`](Self::forward).
    pub(crate) fn explained(reduced: &[f64]) -> f64 {
        dispatch(
            #[inline(always)]
            || dot(reduced, reduced),
        )
    }

    /// `matrix^-1 vector`, from the result of [`forward`](Self::forward).
    pub(crate) fn backward(&self, mut reduced: Vec<f64>) -> Vec<f64> {
        dispatch(
            #[inline(always)]
            || {
                for index in (0..self.size()).rev() {
                    let (solved, from) = (reduced[index] * self.inverses[index], self.zeros[index]);
                    add_scaled(&mut reduced[from..index], -solved, &self.factor.row(index)[from..]);
                    reduced[index] = solved;
                }
            },
        );
        reduced
    }

    /// `matrix^-1 vector`.
    pub(crate) fn solve(&self, vector: &[f64]) -> Vec<f64> {
        self.backward(self.forward(vector))
    }

    /// Adds a column. `reduced` is [`forward`](Self::forward) of its entries above the diagonal, and `pivot` is its
    /// diagonal entry less what that [explains](Self::explained). An infinite pivot leaves the column out.
    pub(crate) fn push(&mut self, reduced: &[f64], pivot: f64) {
        let index = self.size();
        self.factor.resize(index + 1);
        let row = self.factor.row_mut(index);
        if pivot.is_finite() {
            row[..index].copy_from_slice(reduced);
        }
        row[index] = pivot.sqrt();
        self.inverses.push(1.0 / row[index]);
        self.zeros.push(leading_zeros(&row[..index]));
    }

    /// Takes a row and its column out of the matrix, by Givens rotations. No column may have been left out.
    pub(crate) fn remove(&mut self, position: usize) {
        let size = self.size() - 1;
        for pivot in position..size {
            let [left, right] = [pivot, pivot + 1].map(|column| self.factor[(pivot + 1, column)]);
            let [cosine, sine] = [left, right].map(|entry| entry / libm::hypot(left, right));
            for row in pivot + 1..=size {
                let row = self.factor.row_mut(row);
                (row[pivot], row[pivot + 1]) = (
                    cosine * row[pivot] + sine * row[pivot + 1],
                    cosine * row[pivot + 1] - sine * row[pivot],
                );
            }
            let moved = self.factor.row(pivot + 1)[..=pivot].to_vec();
            self.factor.row_mut(pivot).copy_from_slice(&moved);
            self.inverses[pivot] = 1.0 / moved[pivot];
            self.zeros[pivot] = leading_zeros(&moved[..pivot]);
        }
        self.factor.resize(size);
        self.inverses.pop();
        self.zeros.pop();
    }
}

/// A positive lower bound on the least eigenvalue of every matrix whose entry `(i, j)` is within `error` of this
/// one's, once both are scaled by what gives this one a unit diagonal. Otherwise, the position most to blame.
pub(crate) fn least_eigenvalue(matrix: &Triangle, error: f64) -> Result<f64, usize> {
    /// Each trial shift is this share of the last: the bound only divides terms of the order of rounding.
    const SHRINK: f64 = 1.0 / 64.0;
    let allowance = (error + sum_error(matrix.size() as u64)) * matrix.size() as f64;
    let mut found = Err(0);
    let mut shift = SHRINK;
    while found.is_err() && shift > 2.0 * allowance {
        found = Cholesky::lowered(matrix, shift, matrix.size()).map(|_| shift / 2.0);
        shift *= SHRINK;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matrix(columns: &[usize]) -> Triangle {
        let entry = |first: usize, second: usize| 0.9_f64.powi(first.abs_diff(second) as i32);
        Triangle::from_fn(columns.len(), |row, column| entry(columns[row], columns[column]))
    }

    #[test]
    fn a_factor_solves_its_matrix_before_and_after_a_column_leaves() {
        let mut columns: Vec<usize> = (0..20).collect();
        let mut factor = Cholesky::of(&matrix(&columns), 0.0);
        for position in [19, 0, 9, 7] {
            let (matrix, aim): (_, Vec<f64>) =
                (matrix(&columns), columns.iter().map(|&at| at as f64).collect());
            let solution = factor.solve(&aim);
            for (row, aim) in aim.iter().enumerate() {
                let image: f64 =
                    (0..columns.len()).map(|column| matrix[(row, column)] * solution[column]).sum();
                assert!((image - aim).abs() < 1e-11);
            }
            columns.remove(position);
            factor.remove(position);
        }
    }

    #[test]
    fn the_eigenvalue_bound_is_below_the_least_and_blames_a_repeated_column() {
        // The eigenvalues are 1.9 and 0.1.
        assert_eq!(least_eigenvalue(&matrix(&[0, 1]), 0.0), Ok(1.0 / 128.0));
        assert_eq!(least_eigenvalue(&matrix(&[0, 1, 0, 2]), 0.0), Err(2));
    }
}
