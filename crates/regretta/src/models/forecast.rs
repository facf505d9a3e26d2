//! What a model served for a row, kept until the row's target is known.

use serde::{Deserialize, Serialize};

use super::Loss;
use super::baseline_mixture::Mixed;
use super::drift::Candidates;
use crate::Error;

/// What a [`Model`](super::Model) served for a row, and what each of its parts would have served.
///
/// Hand it back to [`learn_late`](super::Model::learn_late) with the row's target, or drop it if none comes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Forecast {
    pub(super) loss: Loss,
    pub(super) prediction: f64,
    /// The targets that the running mean and the previous target expected.
    pub(super) baselines: [f64; 2],
    pub(super) candidates: Candidates,
    /// `None` if the prediction is the linear model's alone.
    pub(super) mixed: Option<Mixed>,
}

impl Forecast {
    /// What was served: the target itself, or the log-odds of label 1.
    #[inline]
    pub fn prediction(&self) -> f64 {
        self.prediction
    }

    /// The target that the prediction expects: for labels, the probability of label 1.
    #[inline]
    pub fn expectation(&self) -> f64 {
        self.mixed.map_or_else(|| self.loss.expectation(self.prediction), |mixed| mixed.expected)
    }

    /// The loss of the prediction on a target. It is [`Loss::value`] to within rounding, and faster.
    #[inline]
    pub fn loss(&self, target: f64) -> f64 {
        match &self.mixed {
            Some(mixed) => self.loss.of_expectation(mixed.expected, target),
            None => self.loss.value(self.prediction, target),
        }
    }

    /// What the running mean and the previous target would have served, in the unit of the
    /// [`prediction`](Self::prediction).
    ///
    /// For labels they are the rate of label 1, and its rate after the previous label, by Laplace's rule.
    #[inline]
    pub fn baselines(&self) -> [f64; 2] {
        self.baselines.map(|expected| self.loss.link(expected))
    }

    /// The targets that the [`baselines`](Self::baselines) expect: for labels, probabilities of label 1.
    #[inline]
    pub fn baseline_expectations(&self) -> [f64; 2] {
        self.baselines
    }

    /// The losses of the [`baselines`](Self::baselines) on a target.
    #[inline]
    pub fn baseline_losses(&self, target: f64) -> [f64; 2] {
        self.baselines.map(|expected| self.loss.of_expectation(expected, target))
    }

    /// Makes the prediction the one that expects what the mixture does.
    #[inline(always)]
    pub(super) fn linked(mut self) -> Self {
        if let Some(mixed) = &self.mixed {
            self.prediction = self.loss.link(mixed.expected);
        }
        self
    }

    /// Refuses a forecast that no model with this loss has made.
    pub(super) fn check(&self, loss: Loss) -> Result<(), Error> {
        let mixed = self.mixed.iter().flat_map(|mixed| mixed.experts.iter().chain([&mixed.expected]));
        let is_valid = |&expected: &f64| expected.is_finite() && loss.interior(expected) == expected;
        let fits = self.loss == loss
            && self.prediction.is_finite()
            && self.candidates.expected.iter().all(|expected| expected.is_finite())
            && self.baselines.iter().chain(mixed).all(is_valid);
        if fits { Ok(()) } else { Err(Error::invalid("the forecast", "must be one that this model made")) }
    }
}
