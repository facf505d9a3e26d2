//! Newton's method under a ridge or a radius, with a lower bound from the dual point that each step implies.

use std::iter::zip;

use crate::models::Loss;
use crate::numerics::vector::dot;
use crate::numerics::{LeastSquares, Penalty};

use super::dual::{Line, Tangents};
use super::surrogate::Surrogate;
use super::{Row, Scan, Solution};

/// A fill value of 1e60 needs 280 steps before it lets go of its column.
const MOST_STEPS: usize = 320;
/// Quartering a step this often leaves nothing of it.
const MOST_FAILURES: usize = 20;
/// After a step that moves no prediction by more than this, another gains nothing.
const LAST_MOVE: f64 = 1e-7;
/// The gap, as a share of the loss, that ends the search.
const GAP: f64 = 1e-8;
/// The same two for a stand-in, the move in widths.
const LAST_SMOOTHED_MOVE: f64 = 1e-2;
const SMOOTHED_GAP: f64 = 1e-6;

struct Pass {
    value: f64,
    /// The same under the loss itself.
    true_value: f64,
    lower: f64,
    largest_move: f64,
    /// The loss's quadratic model.
    model: LeastSquares,
}

/// Evaluates `point`. The slopes are linearised at `origin`: after a full step they balance the penalty.
fn pass<E>(
    surrogate: Surrogate,
    penalty: Penalty,
    point: &[f64],
    origin: &[f64],
    scan: Scan<'_, E>,
) -> Result<Pass, E> {
    let value = penalty.ridge * dot(point, point);
    let mut pass = Pass {
        value,
        true_value: value,
        lower: 0.0,
        largest_move: 0.0,
        model: LeastSquares::new(point.len()),
    };
    let mut tangents = Tangents::default();
    let mut dense = vec![0.0; point.len()];
    let mut rows = 0;
    scan(&mut |row| {
        rows += 1;
        dense.fill(0.0);
        row.leading.iter().for_each(|&(column, sum)| dense[column] = sum / row.count);
        let prediction = dot(&dense, point);
        let before = dot(&dense, origin);
        let Row { target, weight, offset, offset_error, .. } = *row;
        pass.value += weight * surrogate.value(prediction + offset, target);
        pass.true_value += weight * surrogate.loss.value(prediction + offset, target);
        if let Some((slope, curvature)) = surrogate.newton_terms(before + offset, target) {
            let slope = slope + curvature * (prediction - before);
            let line = Line { target, weight, offset, offset_error, slope };
            tangents.add(surrogate.loss, zip(0.., dense[1..].iter().copied()), line);
            pass.largest_move = pass.largest_move.max((prediction - before).abs());
        }
        if let Some((slope, curvature)) = surrogate.newton_terms(prediction + offset, target) {
            pass.model.include(row.weight * curvature / 2.0, &mut dense, prediction - slope / curvature);
        }
    })?;
    pass.lower = tangents.lower_bound(rows, penalty);
    Ok(pass)
}

/// Descends from the best model so far.
fn descend<E>(
    surrogate: Surrogate,
    penalty: Penalty,
    best: &mut Solution,
    scan: Scan<'_, E>,
) -> Result<(), E> {
    let last_move = surrogate.width.map_or(LAST_MOVE, |width| LAST_SMOOTHED_MOVE * width);
    let mut point = best.weights.clone();
    let mut value = f64::INFINITY;
    let mut candidate = point.clone();
    let mut failures = 0;
    for step in 0..MOST_STEPS {
        let pass = pass(surrogate, penalty, &candidate, &point, scan)?;
        best.raise(Ok(pass.lower));
        // Rounding may hide the last gains, which the dual point still needs.
        if pass.value <= value * (1.0 + 1e-11) {
            point = candidate;
            value = pass.value;
            if pass.true_value <= best.upper * (1.0 + 1e-11) {
                best.weights.clone_from(&point);
                best.upper = pass.true_value;
            }
            candidate = pass.model.solve(penalty).weights;
            failures = 0;
        } else {
            failures += 1;
            zip(&mut candidate, &point).for_each(|(entry, from)| *entry = from + (*entry - from) / 4.0);
        }
        if best.is_within(GAP) || failures > MOST_FAILURES || (step > 0 && pass.largest_move <= last_move) {
            break;
        }
    }
    Ok(())
}

pub(super) fn solve<E>(
    loss: Loss,
    penalty: Penalty,
    columns: usize,
    scan: Scan<'_, E>,
) -> Result<Solution, E> {
    let mut best = Solution::none(columns);
    let mut largest_offset = 0.0_f64;
    if Surrogate::has_kinks(loss) {
        scan(&mut |row| largest_offset = largest_offset.max(row.offset.abs()))?;
    }
    for surrogate in Surrogate::narrowing(loss, largest_offset) {
        descend(surrogate, penalty, &mut best, scan)?;
        if best.is_within(SMOOTHED_GAP) {
            break;
        }
    }
    Ok(best)
}
