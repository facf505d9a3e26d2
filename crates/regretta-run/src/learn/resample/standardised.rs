//! A file's rows in memory. They are standardised before the first round and never again, as the certificates require.

use regretta::models::{Feature, Loss, Objective};
use regretta::numerics::vector::{add_scaled, dot, norm};
use regretta_data::Input;

use crate::driver::{BadRows, Command, Round};
use crate::learn::Learn;
use crate::{Error, Monitor};

/// The most cells, as the rows are held in memory.
const MAX_CELLS: usize = 100_000_000;
/// With more columns, finding the curvature would take longer than the descent.
const MAX_FACTORED: usize = 128;

/// Dense rows of mean 0 and variance 1, each with a 1 at its end.
pub(super) struct Standardised {
    pub(super) rows: Vec<Vec<f64>>,
    pub(super) targets: Vec<f64>,
    /// The mean and the standard deviation of each feature.
    pub(super) moments: Vec<(f64, f64)>,
    /// Those of the target; (0, 1) for labels.
    pub(super) target_moments: (f64, f64),
}

fn moments(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let (count, first) = (values.len() as f64, values.clone().next().unwrap_or(0.0));
    let mean = first + values.clone().map(|value| value - first).sum::<f64>() / count;
    let deviation = (values.map(|value| (value - mean) * (value - mean)).sum::<f64>() / count).sqrt();
    (mean, if deviation > 1e-100 { deviation } else { 1.0 })
}

/// Whether every eigenvalue of a symmetric matrix is above `level`, by Cholesky's factorisation.
fn exceeds(matrix: &[Vec<f64>], level: f64) -> bool {
    let mut factor: Vec<Vec<f64>> = Vec::new();
    for (index, entries) in matrix.iter().enumerate() {
        let mut row = Vec::new();
        for (column, earlier) in factor.iter().enumerate() {
            row.push((entries[column] - dot(&row, &earlier[..column])) / earlier[column]);
        }
        let pivot = entries[index] - level - dot(&row, &row);
        if pivot.is_nan() || pivot <= 0.0 {
            return false;
        }
        row.push(pivot.sqrt());
        factor.push(row);
    }
    true
}

impl Standardised {
    pub(super) fn read(
        learn: &mut Learn,
        input: &mut Input<'_>,
        mut bad_rows: BadRows,
        monitor: &dyn Monitor,
    ) -> Result<Self, Error> {
        let mut rows = Vec::new();
        let mut targets = Vec::new();
        let mut width = 0;
        while let Some(read) = input.advance().map(|has_row| has_row.then_some(())).transpose() {
            crate::monitor::pulse(monitor, rows.len() as u64)?;
            let Round { context, outcome: target } = match read.and_then(|()| learn.read(input, monitor)) {
                Ok(Some(round)) => round,
                Ok(None) => continue,
                Err(error) => {
                    bad_rows.skip(error, monitor)?;
                    learn.skipped();
                    continue;
                }
            };
            width = context.features.last().map_or(width, |&(index, _)| width.max(index as usize + 1));
            if (rows.len() + 1) * (width + 1) > MAX_CELLS {
                return Err(Error::input(format!(
                    "{}: --stop-at takes at most {MAX_CELLS} cells",
                    input.name()
                )));
            }
            let mut row = vec![0.0; width];
            context.features.iter().for_each(|&(index, value)| row[index as usize] = value);
            rows.push(row);
            targets.push(target);
        }
        if rows.is_empty() {
            return Err(Error::input(format!("{}: there is no usable row with a target", input.name())));
        }
        learn.state().schema.refuse_ids(true)?;
        let stream = learn.state();
        rows.iter_mut().for_each(|row| row.resize(width, 0.0));
        let target_moments =
            if stream.loss() == Loss::Squared { moments(targets.iter().copied()) } else { (0.0, 1.0) };
        let moments: Vec<_> = (0..width).map(|column| moments(rows.iter().map(|row| row[column]))).collect();
        targets.iter_mut().for_each(|target| *target = (*target - target_moments.0) / target_moments.1);
        for row in &mut rows {
            row.iter_mut()
                .zip(&moments)
                .for_each(|(value, (mean, deviation))| *value = (*value - mean) / deviation);
            row.push(1.0);
        }
        Ok(Self { rows, targets, moments, target_moments })
    }

    /// A sure bound on the gradient of any row at any point of the ball.
    pub(super) fn gradient_bound(&self, objective: &Objective, radius: f64) -> f64 {
        let of_row = |(row, target): (&Vec<f64>, &f64)| {
            norm(row)
                * if objective.loss == Loss::Squared {
                    2.0 * (radius * norm(row) + target.abs())
                } else {
                    1.0
                }
        };
        self.rows.iter().zip(&self.targets).map(of_row).fold(0.0, f64::max) + objective.ridge * radius
    }

    /// A lower bound on the curvature of the file's mean loss.
    pub(super) fn strong_convexity(&self, objective: &Objective) -> f64 {
        let width = self.moments.len() + 1;
        if objective.loss != Loss::Squared || width > MAX_FACTORED {
            return objective.ridge;
        }
        let mut gram = vec![vec![0.0; width]; width];
        for row in &self.rows {
            gram.iter_mut()
                .zip(row)
                .for_each(|(sums, value)| add_scaled(sums, value / self.rows.len() as f64, row));
        }
        // No level is below 1e-4, and rounding moves an eigenvalue by under 1e-7, so a hundredth of it is ample.
        let mut levels = (1..=25).map(|step| 0.7_f64.powi(step));
        objective.ridge + 2.0 * 0.99 * levels.find(|&level| exceeds(&gram, level)).unwrap_or(0.0)
    }

    /// Writes a row's gradient.
    pub(super) fn gradient(&self, objective: &Objective, row: usize, weights: &[f64], gradient: &mut [f64]) {
        let slope = objective.loss.derivatives(dot(weights, &self.rows[row]), self.targets[row]).0;
        for ((entry, value), weight) in gradient.iter_mut().zip(&self.rows[row]).zip(weights) {
            *entry = slope * value + objective.ridge * weight;
        }
    }

    pub(super) fn raw_weights(&self, weights: &[f64]) -> (f64, Vec<Feature>) {
        let (centre, unit) = self.target_moments;
        let raw: Vec<Feature> = (0..)
            .zip(weights.iter().zip(&self.moments).map(|(weight, (_, deviation))| unit * weight / deviation))
            .collect();
        let shift: f64 = raw.iter().zip(&self.moments).map(|((_, weight), (mean, _))| weight * mean).sum();
        (centre + unit * weights[self.moments.len()] - shift, raw)
    }
}
