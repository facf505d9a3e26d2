//! The logistic loss with no ridge and no radius: Newton's method in a well-conditioned basis.

use std::iter::zip;

use crate::models::Loss;

use super::balance::Balance;
use super::basis::Basis;
use super::coordinates::Coordinates;
use super::factor::{Factor, Triangle, add_outer, zeros};
use super::gram::Gram;
use super::{Row, Scan, Solution, Term, derivatives, is_separated};

const LOSS: Loss = Loss::Logistic;
/// A row that can be separated gains 1 in log-odds a step, and a fill value of 1e60 needs 280 before it lets go.
const MOST_STEPS: usize = 320;
/// Quartering a step this often leaves nothing of it.
const MOST_FAILURES: usize = 30;
/// A step that moves no log-odds by more than this leaves an error of the order of rounding.
const LAST_MOVE: f64 = 1e-7;
/// A gain below this, if it is no longer falling fast, comes from rows that are being separated.
const STALLED_GAIN: f64 = 1e-8;
/// A pivot below this share of its diagonal is rounding.
const LEAST_PIVOT: f64 = 1e-13;
/// Rows that can be separated have a slope of 0 in every dual point, which leaves no room to balance it. So
/// rows with slopes below these are set aside in turn: no loss is negative, so a bound on the rest holds for all.
const SETTLED_SLOPES: [f64; 2] = [1e-6, 1e-3];
/// The gap, as a share of the loss, at which the first attempt and the later ones end the search.
const FIRST_GAP: f64 = 1e-5;
const LATER_GAP: f64 = 1e-4;

fn predict(entries: &[Term], weights: &[f64]) -> f64 {
    entries.iter().map(|&(position, value)| value * weights[position]).sum()
}

/// The loss and its derivatives at a point.
struct Pass {
    value: f64,
    gradient: Vec<f64>,
    hessian: Triangle,
    /// Each column's largest magnitude among the rows that count.
    largest: Vec<f64>,
    separated: bool,
}

/// A model in a basis of the rows that it is fitted to.
struct Search {
    coordinates: Coordinates,
    weights: Vec<f64>,
    value: f64,
    separated: bool,
}

impl Search {
    fn new<E>(columns: usize, scan: Scan<'_, E>) -> Result<Self, E> {
        let mut gram = Gram::default();
        scan(&mut |row| gram.add(row.terms(), 0.0))?;
        let coordinates = Coordinates::new(&Basis::new(&gram.finish(columns)), columns);
        Ok(Self {
            weights: vec![0.0; coordinates.len()],
            coordinates,
            value: f64::INFINITY,
            separated: false,
        })
    }

    fn pass<E>(&self, point: &[f64], scan: Scan<'_, E>) -> Result<Pass, E> {
        let mut pass = Pass {
            value: 0.0,
            gradient: vec![0.0; point.len()],
            hessian: zeros(point.len()),
            largest: vec![0.0; point.len()],
            separated: true,
        };
        let mut entries = Vec::new();
        scan(&mut |row| {
            self.coordinates.express(row, &mut entries);
            let margin = predict(&entries, point);
            pass.value += row.weight * LOSS.value(margin, row.target);
            let size = || entries.iter().map(|&(position, value)| (value * point[position]).abs()).sum();
            pass.separated = pass.separated && is_separated(margin, size(), row.target);
            if let Some((slope, curvature)) = derivatives(LOSS, margin, row.target) {
                add_outer(&mut pass.hessian, row.weight * curvature, &entries);
                for &(position, value) in &entries {
                    pass.gradient[position] += row.weight * slope * value;
                    pass.largest[position] = value.abs().max(pass.largest[position]);
                }
            }
        })?;
        Ok(pass)
    }

    /// Steps until the log-odds stand still, or until the gain is below `stalled_gain` and falls slowly.
    fn descend<E>(&mut self, stalled_gain: f64, scan: Scan<'_, E>) -> Result<(), E> {
        let mut step = vec![0.0; self.weights.len()];
        let mut last_gain = f64::INFINITY;
        let mut failures = 0;
        for _ in 0..MOST_STEPS {
            let candidate: Vec<f64> = zip(&self.weights, &step).map(|(weight, step)| weight - step).collect();
            let pass = self.pass(&candidate, scan)?;
            // Rounding may hide the last gains, which the dual point still needs.
            let is_better = pass.value <= self.value * (1.0 + 1e-11);
            if !is_better {
                failures += 1;
                if failures > MOST_FAILURES {
                    break;
                }
                step.iter_mut().for_each(|entry| *entry /= 4.0);
                continue;
            }
            failures = 0;
            self.weights = candidate;
            self.value = pass.value;
            self.separated = pass.separated;
            let factor = Factor::of(&pass.hessian, LEAST_PIVOT);
            let reduced = factor.forward(&pass.gradient);
            let gain = factor.explained(&reduced);
            if self.separated || (gain < stalled_gain && gain > last_gain / 20.0) {
                break;
            }
            last_gain = gain;
            step = factor.backward(&reduced);
            if zip(&step, &pass.largest).map(|(step, entry)| (step * entry).abs()).sum::<f64>() <= LAST_MOVE {
                zip(&mut self.weights, &step).for_each(|(weight, step)| *weight -= step);
                break;
            }
        }
        Ok(())
    }

    fn slope(&self, row: &Row<'_>, entries: &mut Vec<Term>) -> f64 {
        self.coordinates.express(row, entries);
        derivatives(LOSS, predict(entries, &self.weights), row.target).map_or(0.0, |(slope, _)| slope)
    }

    /// A lower bound from the slopes at this model, or the column that stands in the way of one.
    fn lower_bound<E>(&self, scan: Scan<'_, E>) -> Result<Result<f64, usize>, E> {
        if self.separated {
            return Ok(Ok(0.0));
        } else if let Some(column) = self.coordinates.unresolved {
            return Ok(Err(column));
        }
        let mut balance = Balance::new(self.weights.len());
        let mut entries = Vec::new();
        scan(&mut |row| {
            let slope = self.slope(row, &mut entries);
            balance.add(&LOSS, &entries, row.target, row.weight, slope);
        })?;
        Ok(balance.lower_bound().map_err(|position| self.coordinates.columns[position]))
    }

    /// Reports a model that was fitted to all the rows.
    fn report<E>(&self, best: &mut Solution, scan: Scan<'_, E>) -> Result<(), E> {
        best.separable = self.separated;
        let value = if self.separated { 0.0 } else { self.value };
        best.offer(self.coordinates.column_weights(&self.weights), value);
        best.raise(self.lower_bound(scan)?);
        Ok(())
    }
}

pub(super) fn solve<E>(columns: usize, scan: Scan<'_, E>) -> Result<Solution, E> {
    let mut best = Solution::none(columns);
    let mut whole = Search::new(columns, scan)?;
    whole.descend(STALLED_GAIN, scan)?;
    whole.report(&mut best, scan)?;
    if best.is_within(FIRST_GAP) {
        return Ok(best);
    }
    for settled in SETTLED_SLOPES {
        let mut entries = Vec::new();
        let unsettled: Scan<'_, E> = &mut |visit| {
            scan(&mut |row| {
                if whole.slope(row, &mut entries).abs() >= settled {
                    visit(row);
                }
            })
        };
        let mut part = Search::new(columns, unsettled)?;
        part.descend(STALLED_GAIN, unsettled)?;
        best.raise(part.lower_bound(unsettled)?);
        best.offer(part.coordinates.column_weights(&part.weights), part.pass(&part.weights, scan)?.value);
        if best.is_within(LATER_GAP) {
            return Ok(best);
        }
    }
    if whole.coordinates.unresolved.is_none() {
        // A row with a huge value can matter even with a tiny slope, which takes many more steps to find.
        whole.descend(0.0, scan)?;
        whole.report(&mut best, scan)?;
    }
    Ok(best)
}
