//! Newton's method under a ridge or a radius, with a lower bound from the dual point that each step implies.

use std::iter::zip;

use crate::models::Loss;
use crate::numerics::vector::dot;
use crate::numerics::{LeastSquares, Penalty};

use super::dual::Tangents;
use super::{Scan, Solution, derivatives};

/// A fill value of 1e60 needs 280 steps before it lets go of its column.
const MOST_STEPS: usize = 320;
/// Quartering a step this often leaves nothing of it.
const MOST_FAILURES: usize = 20;
/// After a step that moves no prediction by more than this, another gains nothing.
const LAST_MOVE: f64 = 1e-7;
/// The gap, as a share of the loss, that ends the search.
const GAP: f64 = 1e-8;

struct Pass {
    value: f64,
    lower: f64,
    largest_move: f64,
    /// The loss's quadratic model.
    model: LeastSquares,
}

/// Evaluates `point`. The slopes are linearised at `origin`: after a full step they balance the penalty.
fn pass<E>(
    loss: Loss,
    penalty: Penalty,
    point: &[f64],
    origin: &[f64],
    scan: Scan<'_, E>,
) -> Result<Pass, E> {
    let value = penalty.ridge * dot(point, point);
    let mut pass = Pass { value, lower: 0.0, largest_move: 0.0, model: LeastSquares::new(point.len()) };
    let mut tangents = Tangents::default();
    let mut dense = vec![0.0; point.len()];
    let mut rows = 0;
    scan(&mut |row| {
        rows += 1;
        dense.fill(0.0);
        row.leading.iter().for_each(|&(column, sum)| dense[column] = sum / row.count());
        let prediction = dot(&dense, point);
        let before = dot(&dense, origin);
        pass.value += row.weight * loss.value(prediction, row.target);
        if let Some((slope, curvature)) = derivatives(loss, before, row.target) {
            let features = zip(0.., dense[1..].iter().copied());
            tangents.add(&loss, features, row.target, row.weight, slope + curvature * (prediction - before));
            pass.largest_move = pass.largest_move.max((prediction - before).abs());
        }
        if let Some((slope, curvature)) = derivatives(loss, prediction, row.target) {
            pass.model.include(row.weight * curvature / 2.0, &mut dense, prediction - slope / curvature);
        }
    })?;
    pass.lower = tangents.lower_bound(rows, penalty);
    Ok(pass)
}

pub(super) fn solve<E>(
    loss: Loss,
    penalty: Penalty,
    columns: usize,
    scan: Scan<'_, E>,
) -> Result<Solution, E> {
    let mut best = Solution::none(columns);
    let mut candidate = best.weights.clone();
    let mut failures = 0;
    for step in 0..MOST_STEPS {
        let pass = pass(loss, penalty, &candidate, &best.weights, scan)?;
        best.raise(Ok(pass.lower));
        // Rounding may hide the last gains, which the dual point still needs.
        if pass.value <= best.upper * (1.0 + 1e-11) {
            best.weights = candidate;
            best.upper = pass.value;
            candidate = pass.model.solve(penalty).weights;
            failures = 0;
        } else {
            failures += 1;
            zip(&mut candidate, &best.weights)
                .for_each(|(entry, from)| *entry = from + (*entry - from) / 4.0);
        }
        if best.is_within(GAP) || failures > MOST_FAILURES || (step > 0 && pass.largest_move <= LAST_MOVE) {
            break;
        }
    }
    Ok(best)
}
