//! Newton's method in a well-conditioned basis, for a loss of one prediction with no ridge and no radius.

use std::iter::zip;

use super::balance::Balance;
use super::coordinates::Coordinates;
use super::dual::Line;
use super::factor::{Factor, Triangle, add_outer, zeros};
use super::surrogate::Surrogate;
use super::{Row, Scan, Solution, Term};

/// A row that can be separated gains 1 in log-odds a step, and a fill value of 1e60 needs 280 before it lets go.
pub(super) const MOST_STEPS: usize = 320;
/// Quartering a step this often leaves nothing of it.
pub(super) const MOST_FAILURES: usize = 30;
/// A step that moves no log-odds by more than this leaves an error of the order of rounding.
const LAST_MOVE: f64 = 1e-7;
/// The same in widths of a stand-in, whose minimum is only near the loss's anyway.
const LAST_SMOOTHED_MOVE: f64 = 1e-2;
/// A pivot below this share of its diagonal is rounding.
pub(super) const LEAST_PIVOT: f64 = 1e-13;
/// The roundings allowed for in an entry or an offset, which need half as many.
const ENTRY_ROUNDINGS: f64 = 16.0;

pub(super) fn predict(entries: &[Term], weights: &[f64]) -> f64 {
    entries.iter().map(|&(position, value)| value * weights[position]).sum()
}

pub(super) fn size(entries: &[Term], weights: &[f64]) -> f64 {
    entries.iter().map(|&(position, value)| (value * weights[position]).abs()).sum()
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
pub(super) struct Search {
    pub(super) surrogate: Surrogate,
    pub(super) coordinates: Coordinates,
    /// The least-squares fit to the rows' guesses, if any is not 0. The weights are measured from it, so that
    /// large targets cost them no precision.
    base: Option<Vec<f64>>,
    pub(super) weights: Vec<f64>,
    pub(super) value: f64,
    separated: bool,
}

impl Search {
    pub(super) fn new<E>(surrogate: Surrogate, columns: usize, scan: Scan<'_, E>) -> Result<Self, E> {
        let mut has_guesses = false;
        let coordinates = Coordinates::of_rows(columns, &mut |visit| {
            scan(&mut |row| {
                has_guesses |= row.guess != 0.0;
                visit(row);
            })
        })?;
        let base = has_guesses.then(|| fit_guesses(&coordinates, scan)).transpose()?;
        let weights = vec![0.0; coordinates.len()];
        Ok(Self { surrogate, coordinates, base, weights, value: f64::INFINITY, separated: false })
    }

    /// Writes the row's entries, and returns its offset with the base's prediction added.
    #[inline]
    fn express(&self, row: &Row<'_>, entries: &mut Vec<Term>) -> f64 {
        self.coordinates.express(row, entries);
        self.base.as_ref().map_or(row.offset, |base| row.offset + predict(entries, base))
    }

    fn base_size(&self, entries: &[Term]) -> f64 {
        self.base.as_ref().map_or(0.0, |base| size(entries, base))
    }

    /// The total of a function of each row's prediction and target.
    pub(super) fn total<E>(&self, of: impl Fn(f64, f64) -> f64, scan: Scan<'_, E>) -> Result<f64, E> {
        let mut total = 0.0;
        let mut entries = Vec::new();
        scan(&mut |row| {
            let offset = self.express(row, &mut entries);
            total += row.weight * of(predict(&entries, &self.weights) + offset, row.target);
        })?;
        Ok(total)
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
            let offset = self.express(row, &mut entries);
            let margin = predict(&entries, point) + offset;
            pass.value += row.weight * self.surrogate.value(margin, row.target);
            let size = || size(&entries, point) + self.base_size(&entries);
            pass.separated =
                pass.separated && self.surrogate.is_separated(margin - row.offset, size(), row.target);
            if let Some((slope, curvature)) = self.surrogate.newton_terms(margin, row.target) {
                add_outer(&mut pass.hessian, row.weight * curvature, &entries);
                for &(position, value) in &entries {
                    pass.gradient[position] += row.weight * slope * value;
                    pass.largest[position] = value.abs().max(pass.largest[position]);
                }
            }
        })?;
        Ok(pass)
    }

    /// Steps until the predictions stand still, or until the gain is below `stalled_gain` and falls slowly.
    pub(super) fn descend<E>(&mut self, stalled_gain: f64, scan: Scan<'_, E>) -> Result<(), E> {
        let mut step = vec![0.0; self.weights.len()];
        let mut last_gain = f64::INFINITY;
        let mut failures = 0;
        let last_move = self.surrogate.width.map_or(LAST_MOVE, |width| LAST_SMOOTHED_MOVE * width);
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
            if zip(&step, &pass.largest).map(|(step, entry)| (step * entry).abs()).sum::<f64>() <= last_move {
                zip(&mut self.weights, &step).for_each(|(weight, step)| *weight -= step);
                break;
            }
        }
        Ok(())
    }

    /// The row's tangent at this model.
    pub(super) fn line(&self, row: &Row<'_>, entries: &mut Vec<Term>) -> Line {
        let offset = self.express(row, entries);
        let terms = self.surrogate.newton_terms(predict(entries, &self.weights) + offset, row.target);
        let rounding = (entries.len() as f64 + ENTRY_ROUNDINGS) * f64::EPSILON;
        // An entry that underflowed is off by far less than this, even times the base.
        let underflow = self.base.as_ref().map_or(0.0, |_| 1e-200);
        Line {
            target: row.target,
            weight: row.weight,
            offset,
            offset_error: row.offset_error
                + rounding * (row.offset.abs() + self.base_size(entries))
                + underflow,
            slope: terms.map_or(0.0, |(slope, _)| slope),
        }
    }

    /// A lower bound from the slopes at this model, or the column that stands in the way of one.
    pub(super) fn lower_bound<E>(&self, scan: Scan<'_, E>) -> Result<Result<f64, usize>, E> {
        if self.separated {
            return Ok(Ok(0.0));
        } else if let Some(column) = self.coordinates.unresolved {
            return Ok(Err(column));
        }
        let mut balance = Balance::new(self.weights.len());
        let mut entries = Vec::new();
        scan(&mut |row| {
            let line = self.line(row, &mut entries);
            balance.add(self.surrogate.loss, &entries, line);
        })?;
        Ok(balance.lower_bound().map_err(|position| self.coordinates.columns[position]))
    }

    /// Offers the model, with its loss on these rows.
    pub(super) fn offer<E>(&self, best: &mut Solution, scan: Scan<'_, E>) -> Result<(), E> {
        let value = self.total(|prediction, target| self.surrogate.loss.value(prediction, target), scan)?;
        best.offer(self.column_weights(), value);
        Ok(())
    }

    fn column_weights(&self) -> Vec<f64> {
        let mut weights = self.weights.clone();
        zip(&mut weights, self.base.iter().flatten()).for_each(|(weight, base)| *weight += base);
        self.coordinates.column_weights(&weights)
    }

    /// Reports a model that was fitted to all the rows, under the loss itself.
    pub(super) fn report<E>(&self, best: &mut Solution, scan: Scan<'_, E>) -> Result<(), E> {
        best.separable = self.separated;
        best.offer(self.column_weights(), if self.separated { 0.0 } else { self.value });
        best.raise(self.lower_bound(scan)?);
        Ok(())
    }
}

fn fit_guesses<E>(coordinates: &Coordinates, scan: Scan<'_, E>) -> Result<Vec<f64>, E> {
    let mut products = zeros(coordinates.len());
    let mut moments = vec![0.0; coordinates.len()];
    let mut entries = Vec::new();
    scan(&mut |row| {
        coordinates.express(row, &mut entries);
        add_outer(&mut products, row.weight, &entries);
        entries.iter().for_each(|&(position, value)| moments[position] += row.weight * row.guess * value);
    })?;
    let factor = Factor::of(&products, LEAST_PIVOT);
    Ok(factor.backward(&factor.forward(&moments)))
}
