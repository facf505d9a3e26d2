//! The weights outside the filter's block: independent Gaussians, under a prior whose variance is learnt.
//!
//! Most of them belong to rare categories. How far those should be shrunk depends on how much the categories of this
//! stream matter, so the prior follows the gradient of the loss (empirical Bayes).

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::moments::NEGLIGIBLE;
use crate::models::losses::Update;
use crate::models::{Feature, Table};
use crate::numerics::Real;

/// The widest prior variance of what one feature adds, in log-odds or in units of the noise's variance. Two standard
/// deviations take even odds to 98%.
const WIDEST_PRIOR: f64 = 4.0;
/// The prior can be this many times narrower. A category then needs thousands of rows to count.
const MOST_SHRINKAGE: f64 = 1e4;
/// The first step of the prior's log-precision. Later ones are shorter, and a few thousand rows cross the whole range.
const PRIOR_RATE: f64 = 0.3;
/// Features that are new together, such as a category and its crosses, tend to come back together, and then a row
/// tells more of their sum than independent variances allow. So a new feature's variance falls as if this many others
/// moved with it, but never as if more than [`MOST_SHARED`] of the others' variance did.
const COMPANIONS: f64 = 4.0;
const MOST_SHARED: f64 = 0.25;

/// The mean and the variance of a weight under the widest prior, and the feature's largest size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Posterior(f64, f64, f64);

impl Posterior {
    /// The posterior in the units of a feature that has grown to this value.
    #[inline]
    fn rescaled(self, value: f64) -> Self {
        let Self(mean, variance, size) = self;
        match value.abs() {
            larger if larger < NEGLIGIBLE => self,
            larger if size == 0.0 => Self(0.0, WIDEST_PRIOR / (larger * larger), larger),
            larger => Self(mean * (size / larger), variance * (size / larger) * (size / larger), larger),
        }
    }
}

/// The entries of a row that are outside the block.
#[derive(Clone, Debug, Default)]
pub(super) struct Entries {
    pub(super) features: Vec<Feature>,
    /// Each weight's posterior, and the factor that takes its mean and variance to those under the learnt prior.
    posteriors: Vec<(Posterior, f64)>,
    /// Their part of the variance of the row's margin.
    variance: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Diagonal(pub(super) Table<Posterior>);

/// The prior that all of the diagonal's weights share.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Prior {
    /// Its precision, less that of the widest prior.
    extra_precision: f64,
    squared_gradients: f64,
}

impl Prior {
    #[inline]
    fn precision(self) -> f64 {
        self.extra_precision + 1.0 / WIDEST_PRIOR
    }

    #[inline]
    fn shrinkage(self, Posterior(_, variance, size): Posterior) -> f64 {
        1.0 / (1.0 + self.extra_precision * (variance * size * size))
    }

    /// An AdaGrad step on the logarithm of the precision, given the loss's derivative in the precision.
    fn learn(&mut self, slope: f64) {
        let precision = self.precision();
        let gradient = precision * slope;
        let squared_gradients = self.squared_gradients + gradient * gradient;
        if squared_gradients.is_normal() {
            self.squared_gradients = squared_gradients;
            let step = PRIOR_RATE * gradient / self.squared_gradients.sqrt();
            // The factor is close to exp(-step).
            let precision = precision * (2.0 - step) / (2.0 + step);
            self.extra_precision = (precision - 1.0 / WIDEST_PRIOR).clamp(0.0, MOST_SHRINKAGE / WIDEST_PRIOR);
        }
    }

    pub(super) fn is_valid(self) -> bool {
        self.extra_precision >= 0.0 && self.squared_gradients >= 0.0
    }
}

impl Diagonal {
    /// Looks up the entries' posteriors, and returns their part of the mean and the variance of the row's margin.
    #[inline(never)]
    pub(super) fn estimate(&self, prior: Prior, entries: &mut Entries) -> (f64, f64) {
        // A loop of loads alone lets their cache misses overlap.
        entries.posteriors.clear();
        entries.posteriors.extend(entries.features.iter().map(|&(index, _)| (self.0.get(index), 1.0)));
        let mut mean = 0.0;
        let mut variance = 0.0;
        for (&(_, value), (posterior, shrinkage)) in zip(&entries.features, &mut entries.posteriors) {
            if value.abs() > posterior.2 {
                *posterior = posterior.rescaled(value);
            }
            *shrinkage = prior.shrinkage(*posterior);
            mean += posterior.0 * *shrinkage * value;
            variance += posterior.1 * *shrinkage * value * value;
        }
        entries.variance = variance;
        (mean, variance)
    }

    /// Updates the entries' posteriors under the learnt prior, and stores them under the widest.
    #[inline(never)]
    pub(super) fn learn(&mut self, prior: &mut Prior, entries: &Entries, Update { step, gain }: Update) {
        let Some(&(last, _)) = entries.features.last() else { return };
        let stored = self.0.through(last);
        let companions = COMPANIONS * prior.precision();
        // How fast the margin falls as the prior's precision rises.
        let mut sensitivity = 0.0;
        for (&(index, value), &(Posterior(mean, variance, size), shrinkage)) in
            zip(&entries.features, &entries.posteriors)
        {
            let mean = shrinkage * mean;
            let variance = shrinkage * variance;
            let own = variance * value * value;
            // Times the prior's precision this is 1 for a new feature, and falls as the feature is learnt.
            let uncertainty = variance * size * size;
            sensitivity += mean * value * uncertainty;
            let shared = (companions * uncertainty * own).at_most(MOST_SHARED * (entries.variance - own));
            // Rounding must not take a variance to zero, from where it could never move.
            let kept = (1.0 - gain * (own + shared)).at_least(1e-12);
            let widening = 1.0 / (kept * shrinkage + (1.0 - kept));
            stored[index as usize] =
                Posterior((mean + step * variance * value) * widening, variance * kept * widening, size);
        }
        prior.learn(step * sensitivity);
    }

    /// Takes over a weight from the block.
    pub(super) fn insert(&mut self, index: u32, mean: f64, variance: f64, size: f64) {
        *self.0.entry(index) = Posterior(mean, variance, size);
    }

    pub(super) fn weights(&self, prior: Prior) -> impl Iterator<Item = Feature> {
        self.0.iter().map(move |(index, posterior)| (index, posterior.0 * prior.shrinkage(posterior)))
    }
}
