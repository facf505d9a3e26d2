//! Newton's method on dense rows, with a lower bound from the dual point that each step implies.

use libm::{log, log1p};
use regretta::models::Loss;
use regretta::numerics::vector::{add_scaled, dot, norm};
use regretta::numerics::{LeastSquares, Penalty, Solution};

use super::frame::Frame;
use super::{Fit, linear_floor};

/// Takes a dense row, its target and the number of rows that it stands for.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&[f64], f64, f64);

/// A row that is this well classified leaves the model. Otherwise rows that can be separated would keep the
/// dual point just outside its domain for ever.
const SETTLED: f64 = 1e-11;

pub(super) fn fit<E>(
    loss: Loss,
    penalty: Penalty,
    frame: &Frame,
    mut scan: impl FnMut(Visit<'_>) -> Result<(), E>,
) -> Result<Fit, E> {
    if loss == Loss::Squared {
        let (mut squares, mut work) = (LeastSquares::new(frame.columns()), Vec::new());
        scan(&mut |row, target, count| {
            row.clone_into(&mut work);
            squares.include(count, &mut work, target);
        })?;
        return Ok(frame.fit(&squares.solve(penalty)));
    }
    let free = penalty.ridge == 0.0 && penalty.radius.is_none();
    let logistic = Logistic { penalty, free, blank: LeastSquares::of_sizes(&frame.reaches) };
    let mut best = Solution { weights: vec![0.0; frame.columns()], lower: 0.0, upper: f64::INFINITY };
    let (mut candidate, mut is_full_step, mut failures) = (best.weights.clone(), false, 0);
    for _ in 0..300 {
        let pass = logistic.pass(&candidate, is_full_step.then_some(&best.weights), &mut scan)?;
        best.lower = best.lower.max(pass.lower);
        if logistic.free && pass.separated {
            let infimum = Solution { weights: candidate, lower: 0.0, upper: 0.0 };
            return Ok(Fit { separable: true, ..frame.fit(&infimum) });
        }
        // Rounding may hide the last gains, which the dual bound still needs.
        is_full_step = pass.value <= best.upper * (1.0 + 1e-13);
        if is_full_step {
            (best.weights, best.upper, failures) = (candidate, pass.value, 0);
            candidate = pass.model.solve(penalty).weights;
            if logistic.free {
                add_scaled(&mut candidate, 1.0, &best.weights);
            }
        } else {
            failures += 1;
            candidate
                .iter_mut()
                .zip(&best.weights)
                .for_each(|(entry, from)| *entry = from + (*entry - from) / 4.0);
        }
        if best.upper - best.lower <= 1e-8 * best.upper || failures > 20 {
            break;
        }
    }
    best.lower = best.lower.min(best.upper);
    Ok(frame.fit(&best))
}

struct Logistic {
    penalty: Penalty,
    /// With no penalty the model is of the step, so that directions it does not see stay where they are.
    free: bool,
    /// An empty model that knows the columns' sizes. A category seen once loses nearly all its weight, and beside
    /// that little, rounding would pass for a direction of its own.
    blank: LeastSquares,
}

struct Pass {
    value: f64,
    lower: f64,
    separated: bool,
    model: LeastSquares,
}

impl Logistic {
    fn derivatives(&self, margin: f64, target: f64) -> (f64, f64) {
        match Loss::Logistic.derivatives(margin, target) {
            (slope, _) if self.free && slope.abs() < SETTLED => (0.0, 0.0),
            (slope, curvature) => (slope, curvature.max(1e-12)),
        }
    }

    /// Evaluates `point`. If it is the full Newton step from `origin`, the linearised slopes sum to zero, so
    /// they are a dual point, whose value is their entropy.
    fn pass<E>(
        &self,
        point: &[f64],
        origin: Option<&Vec<f64>>,
        scan: &mut impl FnMut(Visit<'_>) -> Result<(), E>,
    ) -> Result<Pass, E> {
        let value = self.penalty.ridge * dot(point, point);
        let mut pass = Pass { value, lower: 0.0, separated: true, model: self.blank.clone() };
        let (mut work, mut imbalance, mut in_domain) = (Vec::new(), vec![0.0; point.len()], origin.is_some());
        let mut sizes = imbalance.clone();
        scan(&mut |row, target, count| {
            let (margin, sign) = (dot(row, point), 1.0 - 2.0 * target);
            pass.value += count * Loss::Logistic.value(margin, target);
            pass.separated &= sign * margin < -1e-6;
            let (slope, curvature) = self.derivatives(margin, target);
            if curvature > 0.0 {
                row.clone_into(&mut work);
                let aim = if self.free { 0.0 } else { margin } - slope / curvature;
                pass.model.include(count * curvature / 2.0, &mut work, aim);
            }
            if let Some(origin) = origin.filter(|_| in_domain) {
                let before = dot(row, origin);
                let (slope, curvature) = self.derivatives(before, target);
                let wrong = sign * (slope + curvature * (margin - before));
                // On a row that the step separates this is 0, but for rounding.
                let wrong = if wrong.abs() < 1e-6 * slope.abs() { 0.0 } else { wrong };
                in_domain = !self.free || (0.0..=1.0).contains(&wrong);
                let wrong = wrong.clamp(0.0, 1.0);
                if wrong > 0.0 && wrong < 1.0 {
                    pass.lower -= count * (wrong * log(wrong) + (1.0 - wrong) * log1p(-wrong));
                }
                add_scaled(&mut imbalance, count * sign * wrong, row);
                sizes.iter_mut().zip(row).for_each(|(size, entry)| *size += count * wrong * entry.abs());
            }
        })?;
        // With no penalty the slopes must balance; a step solved too inexactly for that proves nothing.
        let balanced = || imbalance.iter().zip(&sizes).all(|(sum, size)| sum.abs() <= 1e-8 * size);
        if !in_domain || (self.free && !balanced()) {
            pass.lower = 0.0;
        } else if !self.free {
            pass.lower += linear_floor(norm(&imbalance), self.penalty);
        }
        Ok(pass)
    }
}
