//! The best fixed linear model. Its lower bounds hold in floating point: docs/proofs/regression.md has the proofs.

mod balance;
mod basis;
mod cell_sums;
mod cells;
mod coordinates;
mod dual;
mod dyadic;
mod factor;
mod fit;
mod gram;
mod newton;
mod penalised;
mod placement;
mod rounding;
mod row;
mod search;
mod softmax;
mod squares;
mod stored;
mod summary;
mod surrogate;
mod wide;

use std::convert::Infallible;

use crate::models::{Example, Family, Loss, Objective, Slots, Sums, Table};
use crate::numerics::Penalty;

pub use fit::Fit;
use fit::Solution;
use gram::Gram;
use row::{Row, Scan, Term};
pub use summary::Summary;

/// Rows that can be read again and again.
pub trait Rows {
    /// Why a pass failed.
    type Error;
    /// Passes every row to `visit`, in order.
    fn scan(&mut self, visit: &mut dyn FnMut(Example<'_>)) -> Result<(), Self::Error>;
}

impl Rows for Vec<Example<'_>> {
    type Error = Infallible;

    fn scan(&mut self, visit: &mut dyn FnMut(Example<'_>)) -> Result<(), Infallible> {
        self.iter().copied().for_each(visit);
        Ok(())
    }
}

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
    rows.scan(&mut |Example { features: row, target, .. }| {
        size.add(row, target);
        sparse_work += (row.len() as f64 + 1.0).powi(2);
        for &(index, value) in row {
            if features <= DIRECT_FEATURES && value != 0.0 && column_of.get(index) == 0 {
                features += 1;
                *column_of.entry(index) = features as u32;
            }
        }
    })?;
    let columns = features + 1;
    let (is_dense_method, has_wide_method) = match objective.loss.sums() {
        Sums::Products => (false, true),
        Sums::Pooled => (objective.is_regularised(), true),
        Sums::PooledByClass => (false, false),
    };
    let work = if is_dense_method { size.rows as f64 * (columns * columns) as f64 } else { sparse_work };
    if features > DIRECT_FEATURES
        || (features > Slots::NARROW && work > DIRECT_WORK)
        || work > SMALL_WORK.max(SPARSE * sparse_work)
    {
        return if has_wide_method { wide::fit(objective, rows, size) } else { Ok(Fit::unsolved()) };
    }
    let mut leading = Vec::new();
    let solution = solve_rows(objective.loss, objective.penalty(size.rows), columns, &mut |visit| {
        rows.scan(&mut |Example { features: row, target, weight }| {
            leading.clear();
            leading.push((0, 1.0));
            let entries = row.iter().filter(|(_, value)| *value != 0.0);
            leading.extend(entries.map(|&(index, value)| (column_of.get(index) as usize, value)));
            if weight > 0.0 {
                visit(&Row::single(&leading, objective.loss.standard(target), weight));
            }
        })
    })?;
    let features: Vec<_> = column_of.iter().map(|(feature, column)| (feature, column as usize)).collect();
    Ok(solution.into_fit(features.into_iter()))
}

/// Solves by a direct method. With squared loss each row must be a single one.
fn solve_rows<E>(loss: Loss, penalty: Penalty, columns: usize, scan: Scan<'_, E>) -> Result<Solution, E> {
    match loss.sums() {
        Sums::Products => {
            let mut gram = Gram::default();
            scan(&mut |row| gram.add_weighted(row.terms(), row.target, row.weight))?;
            Ok(squares::solve(&gram.finish(columns), penalty))
        }
        Sums::Pooled if penalty.ridge == 0.0 && penalty.radius.is_none() => {
            newton::solve(loss, columns, scan)
        }
        Sums::Pooled => {
            let mut best = penalised::solve(loss, penalty, columns, scan)?;
            if !best.is_within(WEAK_PENALTY_GAP) {
                best.raise(Ok(newton::solve(loss, columns, scan)?.lower));
            }
            Ok(best)
        }
        Sums::PooledByClass => softmax::solve(columns, scan),
    }
}
