//! The best fixed linear model. Its lower bounds hold in floating point: docs/proofs/regression.md has the proofs.

mod balance;
mod basis;
mod block;
mod cells;
mod coordinates;
mod design;
mod dual;
mod dyadic;
mod exact;
mod fit;
mod gram;
mod held;
mod path;
mod placement;
mod products;
mod row;
mod scalar;
mod search;
mod softmax;
mod squares;
mod summary;
mod surrogate;
mod wide;

use std::cell::RefCell;
use std::convert::Infallible;

use crate::linalg::Work;
use crate::models::{Example, Family, Loss, Objective, Slots, Sums, Table};
use crate::numerics::Penalty;
use crate::numerics::rounding::sum_error;

pub use fit::Fit;
use fit::Solution;
use gram::Gram;
use row::{Row, Source, Term, Visit};
#[doc(hidden)]
pub use summary::Summary;

/// More than all that underflow can take from a sum of 2^64 terms.
const UNDERFLOW: f64 = 1e-280;

/// A number that is no less than the exact total of a loss whose running sum over these rounds is `paid`.
fn most_paid(paid: f64, rounds: u64) -> f64 {
    if rounds == 0 { paid } else { paid * (1.0 + sum_error(rounds)) + UNDERFLOW }
}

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
/// A product of dense rows takes this share of the time of one of sparse rows.
const DENSE_SHARE: f64 = 0.04;
/// Under a penalty a direct pass takes every row as dense. Beyond this many products a pass, it must not be more
/// than `SPARSE` times what the rows' own entries need, or conjugate gradients are quicker.
const SMALL_WORK: f64 = 2e8;
const SPARSE: f64 = 50.0;

/// Tangents leave more than this share of the loss open when the penalty is slight beside the columns' sizes. The
/// bound with no penalty, which holds under any, is then tried too.
const WEAK_PENALTY_GAP: f64 = 1e-4;

/// Minimises the total of the objective, in memory that does not grow with the rows. The work is bounded, and where it
/// does not suffice the bounds are further apart.
pub fn fit<R: Rows>(objective: &Objective, rows: &mut R) -> Result<Fit, R::Error> {
    let mut size = wide::Size::default();
    let mut column_of = Table::<u32>::default();
    let mut features = 0;
    let mut sparse_work = 0.0;
    rows.scan(&mut |Example { features: row, target, .. }| {
        size.add(row, target);
        sparse_work += (row.len() as f64 + 1.0).powi(2);
        if features > DIRECT_FEATURES || features + 1 == size.columns {
            return;
        }
        for &(index, value) in row {
            if value != 0.0 && column_of.get(index) == 0 {
                features += 1;
                *column_of.entry(index) = 1;
            }
        }
    })?;
    let columns = features + 1;
    let (is_dense_method, has_wide_method) = match objective.loss.sums() {
        Sums::Products => (false, true),
        Sums::Pooled => (objective.is_regularised(), true),
        Sums::PooledByClass => (false, false),
    };
    let dense_work = size.rows as f64 * (columns * columns) as f64;
    let work = if is_dense_method { dense_work } else { sparse_work.min(DENSE_SHARE * dense_work) };
    if features > DIRECT_FEATURES
        || (features > Slots::NARROW && work > DIRECT_WORK)
        || work > SMALL_WORK.max(SPARSE * sparse_work)
    {
        return if has_wide_method { wide::fit(objective, rows, size) } else { Ok(Fit::unsolved()) };
    }
    let used: Vec<u32> = column_of.iter().map(|(feature, _)| feature).collect();
    std::iter::zip(&used, 0..).for_each(|(&feature, index)| *column_of.entry(feature) = index);
    let has_gaps = columns < size.columns;
    let reader = RefCell::new((rows, Vec::new(), Ok(())));
    let scan = |visit: Visit<'_>| {
        let (rows, packed, result @ Ok(())) = &mut *reader.borrow_mut() else { return false };
        *result = rows.scan(&mut |Example { features, target, weight }| {
            if has_gaps {
                packed.clear();
                let entries = features.iter().filter(|(_, value)| *value != 0.0);
                packed.extend(entries.map(|&(index, value)| (column_of.get(index), value)));
            }
            if weight > 0.0 {
                visit(&Row::single(
                    if has_gaps { packed } else { features },
                    objective.loss.standard(target),
                    weight,
                ));
            }
        });
        result.is_ok()
    };
    let source = Source { least_rows: size.rows as usize, ..Source::new(columns, &scan) };
    let solution =
        solve_rows(objective.loss, objective.penalty(size.rows), source, &mut Work::new(2.0 * Work::BASE));
    reader.into_inner().2.map(|()| solution.into_fit(std::iter::zip(used.iter().copied(), 1..)))
}

/// Solves by a direct method. With squared loss each row must be a single one.
fn solve_rows(loss: Loss, penalty: Penalty, source: Source<'_>, work: &mut Work) -> Solution {
    match loss.sums() {
        Sums::Products => {
            let (mut gram, mut dense) = (Gram::default(), vec![0.0; source.columns]);
            source.scan(&mut |row| {
                dense.fill(0.0);
                row.leading().for_each(|(column, value)| dense[column] = value);
                gram.add(&dense, row.target, row.weight);
            });
            squares::solve(&gram.finish(source.columns), penalty, work)
        }
        Sums::Pooled if penalty.ridge == 0.0 && penalty.radius.is_none() => {
            scalar::solve(loss, None, source, work)
        }
        Sums::Pooled => {
            let mut best = scalar::solve(loss, Some(penalty), source, work);
            if !best.is_within(WEAK_PENALTY_GAP) && !work.is_spent() {
                best.raise(Ok(scalar::solve(loss, None, source, work).lower));
            }
            best
        }
        Sums::PooledByClass => softmax::solve(source, work),
    }
}
