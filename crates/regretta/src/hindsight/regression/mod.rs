//! The best fixed linear model. Its lower bounds hold in floating point: docs/proofs/regression.md has the proofs.

mod balance;
mod basis;
mod cells;
mod coordinates;
mod dual;
mod dyadic;
mod factor;
mod fit;
mod gram;
mod newton;
mod penalised;
mod rounding;
mod squares;
mod stored;
mod summary;
mod wide;

use crate::models::{Feature, Loss, Objective, Slots, Table};
use crate::numerics::Penalty;

pub use fit::Fit;
use fit::Solution;
use gram::Gram;
pub use summary::Summary;

/// Rows that can be read again and again.
pub trait Rows {
    /// Why a pass failed.
    type Error;
    /// Passes every row and its target to `visit`, in order.
    fn scan(&mut self, visit: &mut dyn FnMut(&[Feature], f64)) -> Result<(), Self::Error>;
}

/// A column and a value.
type Term = (usize, f64);

/// A row on numbered columns, given as the exact sum of the rows that it is the mean of.
struct Row<'a> {
    /// The first 53 bits of each column's sum. It starts with the intercept's, which is the count.
    leading: &'a [Term],
    /// What else the sums consist of.
    trailing: &'a [Term],
    target: f64,
    /// The factor of its loss.
    weight: f64,
}

impl Row<'_> {
    fn count(&self) -> f64 {
        self.leading[0].1
    }

    fn terms(&self) -> impl Iterator<Item = Term> {
        self.leading.iter().chain(self.trailing).copied()
    }
}

/// One pass over the rows.
type Scan<'a, E> = &'a mut dyn FnMut(&mut dyn FnMut(&Row<'_>)) -> Result<(), E>;

/// Direct methods take this many features at most, and beyond the narrow ones only this many products a pass.
const DIRECT_FEATURES: usize = 1500;
const DIRECT_WORK: f64 = 4e9;
/// Under a penalty a direct pass takes every row as dense. Beyond this many products a pass, it must not be more
/// than `SPARSE` times what the rows' own entries need, or conjugate gradients are quicker.
const SMALL_WORK: f64 = 2e8;
const SPARSE: f64 = 50.0;

/// Tangents leave more than this share of the loss open when the penalty is slight beside the columns' sizes. The
/// bound with no penalty, which holds under any, is then tried too.
const WEAK_PENALTY_GAP: f64 = 1e-4;

/// Minimises the total of the objective, in memory that does not grow with the rows.
pub fn fit<R: Rows>(objective: &Objective, rows: &mut R) -> Result<Fit, R::Error> {
    let mut size = wide::Size::default();
    let mut column_of = Table::<u32>::default();
    let mut features = 0;
    let mut sparse_work = 0.0;
    rows.scan(&mut |row, _| {
        size.add(row);
        sparse_work += (row.len() as f64 + 1.0).powi(2);
        for &(index, value) in row {
            if features <= DIRECT_FEATURES && value != 0.0 && column_of.get(index) == 0 {
                features += 1;
                *column_of.entry(index) = features as u32;
            }
        }
    })?;
    let columns = features + 1;
    let is_dense_method = objective.is_regularised() && objective.loss != Loss::Squared;
    let work = if is_dense_method { size.rows as f64 * (columns * columns) as f64 } else { sparse_work };
    if features > DIRECT_FEATURES
        || (features > Slots::NARROW && work > DIRECT_WORK)
        || work > SMALL_WORK.max(SPARSE * sparse_work)
    {
        return wide::fit(objective, rows, size);
    }
    let mut leading = Vec::new();
    let solution = solve_rows(objective.loss, objective.penalty(size.rows), columns, &mut |visit| {
        rows.scan(&mut |row, target| {
            leading.clear();
            leading.push((0, 1.0));
            let entries = row.iter().filter(|(_, value)| *value != 0.0);
            leading.extend(entries.map(|&(index, value)| (column_of.get(index) as usize, value)));
            visit(&Row { leading: &leading, trailing: &[], target, weight: 1.0 });
        })
    })?;
    let features: Vec<_> = column_of.iter().map(|(feature, column)| (feature, column as usize)).collect();
    Ok(solution.into_fit(features.into_iter()))
}

/// Solves by a direct method. With squared loss each row must be a single one, of weight 1.
fn solve_rows<E>(loss: Loss, penalty: Penalty, columns: usize, scan: Scan<'_, E>) -> Result<Solution, E> {
    if loss == Loss::Squared {
        let mut gram = Gram::default();
        scan(&mut |row| gram.add(row.terms(), row.target))?;
        Ok(squares::solve(&gram.finish(columns), penalty))
    } else if penalty.ridge == 0.0 && penalty.radius.is_none() {
        newton::solve(columns, scan)
    } else {
        let mut best = penalised::solve(loss, penalty, columns, scan)?;
        if !best.is_within(WEAK_PENALTY_GAP) {
            best.raise(Ok(newton::solve(columns, scan)?.lower));
        }
        Ok(best)
    }
}

/// The slope and a positive curvature for Newton's method, unless the slope is too small to count beside any value.
#[inline]
fn derivatives(loss: Loss, prediction: f64, target: f64) -> Option<(f64, f64)> {
    let (slope, curvature) = loss.derivatives(prediction, target);
    (slope.abs().max(curvature) > 1e-130).then(|| (slope, curvature.max(1e-12 * slope.abs())))
}

/// Whether log-odds are on their label's side by more than the rounding of terms whose magnitudes sum to `size`.
fn is_separated(margin: f64, size: f64, target: f64) -> bool {
    (2.0 * target - 1.0) * margin > 1e-6 + 1e-9 * size
}
