//! A model with bounds on the least loss: as the solvers find it, and as callers see it.

use crate::models::Feature;
use crate::numerics::rounding::sum_error;

use super::most_paid;

/// The best model found, with bounds on the least total loss.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Fit {
    /// The model's intercept. For a softmax it is 0, and there are no weights.
    pub intercept: f64,
    /// Its weights, by rising index. They are rounded, which shows where huge ones cancel.
    pub weights: Vec<Feature>,
    /// No model does better, rounding included.
    pub lower: f64,
    /// The model's own total, or 0 if the rows are separable.
    pub upper: f64,
    /// Whether the model puts every label on its right side, so that scaling it up takes the loss to 0.
    pub separable: bool,
    /// A feature that kept the solver from proving any lower bound.
    pub unresolved: Option<u32>,
}

impl Fit {
    /// No model, and no bound but 0.
    pub(super) fn unsolved() -> Self {
        Self { upper: f64::INFINITY, ..Self::default() }
    }

    /// How far the least loss can be below `upper`, and the true regret above `paid - upper`. `paid` is the running
    /// sum of the losses of these rounds.
    pub fn gap(&self, paid: f64, rounds: u64) -> f64 {
        let rounding = most_paid(paid, rounds) - paid + sum_error(0) * self.upper;
        self.upper - self.lower + rounding
    }

    /// The fit, if `upper` is worth showing as the best loss, or else the reason. It is not if the bounds leave open
    /// over half of it, unless that is nothing beside the loss paid.
    pub fn informative(self, paid: f64) -> Result<Self, &'static str> {
        if self.upper.is_finite() && self.upper - self.lower <= (self.upper / 2.0).max(1e-6 * paid) {
            Ok(self)
        } else if self.unresolved.is_some() {
            Err("a column is too close to a combination of the others to prove any model close to the best")
        } else if self.upper.is_infinite() {
            Err("there are too many features and classes to solve for it")
        } else {
            Err(
                "no model could be proved close to the best; with many features, that takes a --ridge large enough to matter",
            )
        }
    }
}

/// A [`Fit`] on numbered columns, of which the intercept's is 0.
pub(super) struct Solution {
    pub(super) weights: Vec<f64>,
    pub(super) lower: f64,
    pub(super) upper: f64,
    pub(super) separable: bool,
    /// The column that spoilt the latest attempt at a lower bound.
    pub(super) unresolved: Option<usize>,
}

impl Solution {
    pub(super) fn none(columns: usize) -> Self {
        Self {
            weights: vec![0.0; columns],
            lower: 0.0,
            upper: f64::INFINITY,
            separable: false,
            unresolved: None,
        }
    }

    /// Keeps a model if it is the best so far.
    pub(super) fn offer(&mut self, weights: Vec<f64>, value: f64) {
        if value < self.upper {
            self.weights = weights;
            self.upper = value;
        }
    }

    /// Takes in a lower bound, or the column that stood in the way of one.
    pub(super) fn raise(&mut self, lower: Result<f64, usize>) {
        match lower {
            Ok(lower) => self.lower = self.lower.max(lower),
            Err(column) => self.unresolved = Some(column),
        }
    }

    /// Whether the gap is at most this share of the loss.
    pub(super) fn is_within(&self, share: f64) -> bool {
        self.lower >= (1.0 - share) * self.upper
    }

    /// `features` pairs each feature with its column, by rising feature.
    pub(super) fn into_fit(self, features: impl Iterator<Item = (u32, usize)> + Clone) -> Fit {
        // The intercept has no name, so the first feature answers for it.
        let name = |blamed: usize| features.clone().find(|&(_, column)| column == blamed.max(1));
        let proves_nothing = self.lower == 0.0 && self.upper > 1e-6;
        Fit {
            intercept: self.weights[0],
            weights: features.clone().map(|(feature, column)| (feature, self.weights[column])).collect(),
            lower: self.lower.min(self.upper),
            upper: self.upper,
            separable: self.separable,
            unresolved: self.unresolved.filter(|_| proves_nothing).and_then(name).map(|(feature, _)| feature),
        }
    }
}
