//! A table in memory. It is standardised before the first round and never again, as the certificates require.

use std::convert::Infallible;
use std::iter::zip;

use crate::hindsight::regression::{self, Fit, Rows};
use crate::linalg::kernels::LANES;
use crate::linalg::{Cholesky, Triangle, Work};
use crate::models::{Example, Family, Feature, Objective, Sums};
use crate::numerics::vector::{dot, norm};

/// With more columns, factoring their products would take longer than the descent.
const MAX_FACTORED: usize = 1000;
/// Whitening leaves out a column of which the others leave less than this share of its variance.
const LEAST_PIVOT: f64 = 1e-11;

/// Dense rows, each with a 1 at its end.
pub(super) struct Standardised {
    pub(super) rows: Vec<Vec<f64>>,
    targets: Vec<f64>,
    /// The mean and the standard deviation of each feature.
    moments: Vec<(f64, f64)>,
    /// Those of the target, or 0 and 1.
    target_moments: (f64, f64),
    /// The factor that has made the columns uncorrelated, and which of them are still there.
    whitening: Option<(Cholesky, Vec<usize>)>,
}

fn moments(values: impl ExactSizeIterator<Item = f64> + Clone) -> (f64, f64) {
    let (count, first) = (values.len() as f64, values.clone().next().unwrap_or(0.0));
    let mean = first + values.clone().map(|value| value - first).sum::<f64>() / count;
    let deviation = (values.map(|value| (value - mean) * (value - mean)).sum::<f64>() / count).sqrt();
    (mean, if deviation > 1e-100 { deviation } else { 1.0 })
}

/// Such a loss scales with the square of the target's unit, and has the same curvature everywhere.
pub(super) fn is_quadratic(objective: &Objective) -> bool {
    match objective.loss.sums() {
        Sums::Products => true,
        Sums::Pooled | Sums::PooledByClass => false,
    }
}

impl Rows for &Standardised {
    type Error = Infallible;

    fn scan(&mut self, visit: &mut dyn FnMut(Example<'_>)) -> Result<(), Infallible> {
        let mut features = Vec::new();
        for (row, &target) in zip(&self.rows, &self.targets) {
            features.clear();
            features
                .extend(zip(0.., row[..row.len() - 1].iter().copied()).filter(|&(_, value)| value != 0.0));
            visit(Example { features: &features, target, weight: 1.0 });
        }
        Ok(())
    }
}

impl Standardised {
    /// The rows as they are, padded with zeros to one length.
    pub(super) fn raw(mut rows: Vec<Vec<f64>>, targets: Vec<f64>) -> Self {
        let width = rows.iter().map(Vec::len).max().unwrap_or(0);
        for row in &mut rows {
            row.resize(width, 0.0);
            row.push(1.0);
        }
        Self { rows, targets, moments: vec![(0.0, 1.0); width], target_moments: (0.0, 1.0), whitening: None }
    }

    /// Gives each feature the mean 0 and the variance 1, and the target too under a quadratic loss.
    pub(super) fn standardise(&mut self, objective: &Objective) {
        for (column, own) in self.moments.iter_mut().enumerate() {
            *own = moments(self.rows.iter().map(|row| row[column]));
        }
        for row in &mut self.rows {
            zip(row, &self.moments)
                .for_each(|(value, (mean, deviation))| *value = (*value - mean) / deviation);
        }
        if is_quadratic(objective) {
            let (mean, deviation) = moments(self.targets.iter().copied());
            self.targets.iter_mut().for_each(|target| *target = (*target - mean) / deviation);
            self.target_moments = (mean, deviation);
        }
    }

    /// Makes the features uncorrelated, so that good predictions need no large weights.
    pub(super) fn whiten(&mut self) {
        let Some(products) = self.products(self.moments.len()) else { return };
        let factor = Cholesky::of(&products, LEAST_PIVOT);
        let kept: Vec<usize> = (0..factor.size()).filter(|&column| factor.has(column)).collect();
        for row in &mut self.rows {
            let whitened = factor.forward(&row[..factor.size()]);
            *row = kept.iter().map(|&column| whitened[column]).chain([1.0]).collect();
        }
        self.whitening = Some((factor, kept));
    }

    pub(super) fn width(&self) -> usize {
        self.rows[0].len()
    }

    /// What takes a loss back to the target's unit.
    pub(super) fn loss_unit(&self) -> f64 {
        self.target_moments.1 * self.target_moments.1
    }

    /// The mean products of the first columns, unless they are too many.
    fn products(&self, columns: usize) -> Option<Triangle> {
        let mut products = (columns <= MAX_FACTORED).then(|| Triangle::zeros(columns))?;
        let (stride, mut work) = (columns.next_multiple_of(LANES), Work::new(f64::INFINITY));
        for rows in self.rows.chunks(Triangle::ROWS_AT_ONCE) {
            work.spend((rows.len() * stride * stride) as f64 / 50.0).then_some(())?;
            let padded =
                rows.iter().flat_map(|row| row[..columns].iter().copied().chain([0.0; LANES]).take(stride));
            products.add_rows(&padded.collect::<Vec<_>>(), &vec![1.0 / self.rows.len() as f64; rows.len()]);
        }
        Some(products)
    }

    /// The best model in hindsight, and its weights on these columns.
    pub(super) fn best(mut self: &Self, objective: &Objective) -> (Fit, Vec<f64>) {
        let Ok(fit) = regression::fit(objective, &mut self);
        let mut weights = vec![0.0; self.width()];
        fit.weights.iter().for_each(|&(index, weight)| weights[index as usize] = weight);
        weights[self.width() - 1] = fit.intercept;
        (fit, weights)
    }

    /// Without the ridge.
    pub(super) fn mean_loss(&self, objective: &Objective, weights: &[f64]) -> f64 {
        let losses = zip(&self.rows, &self.targets)
            .map(|(row, &target)| objective.loss.value(dot(weights, row), target));
        losses.sum::<f64>() / self.rows.len() as f64
    }

    /// A certain bound on the gradient of any row at any point of the ball.
    pub(super) fn gradient_bound(&self, objective: &Objective, radius: f64) -> f64 {
        // A convex loss is steepest at an end of the predictions' range.
        let of_row = |(row, &target): (&Vec<f64>, &f64)| {
            let slope = |side: f64| objective.loss.derivatives(side * radius * norm(row), target).0.abs();
            norm(row) * slope(1.0).max(slope(-1.0)) * (1.0 + 1e-12)
        };
        zip(&self.rows, &self.targets).map(of_row).fold(0.0, f64::max) + objective.ridge * radius
    }

    /// A lower bound on the curvature of the table's mean loss.
    pub(super) fn strong_convexity(&self, objective: &Objective) -> f64 {
        let Some(products) = is_quadratic(objective).then(|| self.products(self.width())).flatten() else {
            return objective.ridge;
        };
        // No level is below 1e-4, and rounding moves an eigenvalue by under 1e-7, so a hundredth of it is ample.
        let mut levels = (0..=25).map(|step| 0.99 * 0.7_f64.powi(step));
        let level = levels.find(|&level| Cholesky::lowered(&products, level, self.width()).is_ok());
        let least = level.unwrap_or(0.0) * products.diagonal().fold(1.0, f64::min);
        objective.ridge + objective.loss.derivatives(0.0, 0.0).1 * 0.99 * least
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
        let unwhitened = self.whitening.as_ref().map(|(factor, kept)| {
            let mut whitened = vec![0.0; factor.size()];
            zip(kept, weights).for_each(|(&column, &weight)| whitened[column] = weight);
            factor.backward(whitened)
        });
        let standard = zip(unwhitened.as_deref().unwrap_or(weights), &self.moments);
        let raw: Vec<Feature> =
            zip(0.., standard.map(|(weight, (_, deviation))| unit * weight / deviation)).collect();
        let shift: f64 = zip(&raw, &self.moments).map(|((_, weight), (mean, _))| weight * mean).sum();
        (centre + unit * weights[self.width() - 1] - shift, raw)
    }
}
