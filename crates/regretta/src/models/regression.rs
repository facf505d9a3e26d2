//! The filter on its own, for a task that needs to know how uncertain a prediction is.

use serde::{Deserialize, Serialize};

use super::filter::{Estimate, Filter};
use super::losses::Squared;
use super::{Feature, Loss};

/// Bayesian linear regression with an intercept, on checked rows of any scale, dense or sparse.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Regression(Filter);

/// Work space, which may serve any number of models.
#[derive(Clone, Debug, Default)]
pub(crate) struct Workspace(Estimate);

impl Default for Regression {
    fn default() -> Self {
        Self(Filter::new(Loss::Squared, true))
    }
}

impl Regression {
    /// The mean at a row, and its variance in units of the noise's. Both are 0 until a row has been learnt.
    pub(crate) fn predict(&self, row: &[Feature], Workspace(estimate): &mut Workspace) -> (f64, f64) {
        (self.0.estimate(Squared, row, estimate), estimate.margin.variance)
    }

    /// Learns a target whose noise has the variance `1 / weight`.
    pub(crate) fn learn(&mut self, row: &[Feature], target: f64, weight: f64, work: &mut Workspace) {
        self.0.estimate(Squared, row, &mut work.0);
        self.0.learn(Squared, row, &mut work.0, target, weight);
        self.0.evict_sparse_columns();
    }

    /// The rows learnt.
    pub(crate) fn rounds(&self) -> u64 {
        self.0.rounds()
    }

    /// The intercept, and the weights of the features.
    pub(crate) fn weights(&self) -> (f64, Vec<Feature>) {
        self.0.weights(&self.0.block.weights())
    }

    /// Whether the parts of a stored model fit together.
    pub(crate) fn is_valid(&self) -> bool {
        self.0.is_valid(Loss::Squared)
    }
}
