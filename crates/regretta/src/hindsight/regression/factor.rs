//! The `L D L'` factor of a symmetric matrix, and a proved lower bound on the matrix's least eigenvalue.

use std::iter::zip;

use crate::numerics::vector::{add_scaled, argmin, dot};

use super::rounding::sum_error;

/// A symmetric matrix. Row `i` has the entries up to the diagonal.
pub(super) type Triangle = Vec<Vec<f64>>;

pub(super) fn zeros(size: usize) -> Triangle {
    (1..=size).map(|length| vec![0.0; length]).collect()
}

/// Adds `weight row row'` for a row whose positions rise.
#[inline]
pub(super) fn add_outer(matrix: &mut Triangle, weight: f64, row: &[(usize, f64)]) {
    for (index, &(position, value)) in row.iter().enumerate() {
        let sums = &mut matrix[position];
        let weighted = weight * value;
        row[..=index].iter().for_each(|&(other, value)| sums[other] += weighted * value);
    }
}

/// A factor that grows by a row and a column at a time.
#[derive(Default)]
pub(super) struct Factor {
    pivots: Vec<f64>,
    /// Each column of `L`, below the diagonal.
    multipliers: Vec<Vec<f64>>,
}

impl Factor {
    /// Factors a matrix. A column whose pivot is below `least_share` of its diagonal gets 0 in every solution.
    pub(super) fn of(matrix: &Triangle, least_share: f64) -> Self {
        let mut factor = Self::default();
        for (index, row) in matrix.iter().enumerate() {
            let reduced = factor.forward(&row[..index]);
            let pivot = row[index] - factor.explained(&reduced);
            factor.push(&reduced, if pivot > least_share * row[index] { pivot } else { f64::INFINITY });
        }
        factor
    }

    /// `L^-1 vector`.
    pub(super) fn forward(&self, vector: &[f64]) -> Vec<f64> {
        let mut reduced = vector.to_vec();
        for (index, multipliers) in self.multipliers.iter().enumerate() {
            let entry = reduced[index];
            if entry != 0.0 {
                add_scaled(&mut reduced[index + 1..], -entry, multipliers);
            }
        }
        reduced
    }

    /// `vector' matrix^-1 vector`, from the result of [`forward`](Self::forward).
    pub(super) fn explained(&self, reduced: &[f64]) -> f64 {
        zip(reduced, &self.pivots).map(|(entry, pivot)| entry * (entry / pivot)).sum()
    }

    /// `matrix^-1 vector`, from the result of [`forward`](Self::forward).
    pub(super) fn backward(&self, reduced: &[f64]) -> Vec<f64> {
        let mut solution = reduced.to_vec();
        for (index, multipliers) in self.multipliers.iter().enumerate().rev() {
            solution[index] = reduced[index] / self.pivots[index] - dot(multipliers, &solution[index + 1..]);
        }
        solution
    }

    pub(super) fn push(&mut self, reduced: &[f64], pivot: f64) {
        for (multipliers, (entry, pivot)) in zip(&mut self.multipliers, zip(reduced, &self.pivots)) {
            multipliers.push(entry / pivot);
        }
        self.multipliers.push(Vec::new());
        self.pivots.push(pivot);
    }
}

/// A positive lower bound on the least eigenvalue of every matrix whose entry `(i, j)` is within
/// `error sqrt(m_ii m_jj)` of this one's. The diagonal must be near 1. Otherwise, the position most to blame.
pub(super) fn least_eigenvalue(matrix: &Triangle, error: f64) -> Result<f64, usize> {
    /// Each trial shift is this share of the last: the bound only divides terms of the order of rounding.
    const SHRINK: f64 = 1.0 / 64.0;
    let trace: f64 = matrix.iter().enumerate().map(|(index, row)| row[index]).sum();
    let allowance = (error + sum_error(matrix.len() as u64)) * trace;
    let mut shift = SHRINK;
    loop {
        let mut shifted = matrix.clone();
        shifted.iter_mut().enumerate().for_each(|(index, row)| row[index] -= shift);
        let pivots = Factor::of(&shifted, 0.0).pivots;
        let failed = pivots.iter().position(|&pivot| !(pivot > 0.0 && pivot.is_finite()));
        let is_above_rounding = shift > 2.0 * allowance;
        match failed {
            None if is_above_rounding => return Ok(shift / 2.0),
            Some(_) if is_above_rounding => shift *= SHRINK,
            _ => return Err(failed.unwrap_or_else(|| argmin(pivots))),
        }
    }
}
