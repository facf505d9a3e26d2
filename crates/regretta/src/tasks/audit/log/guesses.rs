//! Guesses of each action's reward, as a place in the range, from the rewards that were told before a draw.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::models::{Feature, Loss, Method, Model};

/// An action's own mean counts as much as the log's once it has this many rewards.
const PRIOR_DRAWS: f64 = 20.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Guesses {
    /// One model of the covariates serves all the actions, each of which adds its mean residual.
    model: Option<Box<Model>>,
    /// The number and the sum of the rewards.
    overall: [f64; 2],
    /// The same for each action's rewards, less the model's predictions.
    actions: Vec<[f64; 2]>,
}

impl Guesses {
    pub(super) fn new(has_covariates: bool) -> Result<Self, Error> {
        let model = has_covariates.then(|| Model::new(Loss::Squared.into(), Method::Auto).map(Box::new));
        Ok(Self { model: model.transpose()?, overall: [0.0; 2], actions: Vec::new() })
    }

    pub(super) fn is_valid(&self) -> bool {
        self.model.iter().all(|model| model.validate().is_ok())
            && self.actions.iter().chain([&self.overall]).all(|sums| sums[0] >= 0.0)
    }

    #[inline]
    pub(super) fn overall(&self) -> f64 {
        if self.overall[0] > 0.0 { (self.overall[1] / self.overall[0]).clamp(0.0, 1.0) } else { 0.5 }
    }

    /// The guess for all the actions alike.
    #[inline]
    pub(super) fn common(&self, features: &[Feature]) -> f64 {
        let predicted = self.model.as_ref().and_then(|model| model.predict(features).ok());
        predicted
            .filter(|guess| guess.is_finite())
            .map_or_else(|| self.overall(), |guess| guess.clamp(0.0, 1.0))
    }

    /// Actions that have had no reward get the same guess, which lets them be numbered as they come.
    pub(super) fn of(&self, action: usize, common: f64) -> f64 {
        let [count, sum] = self.actions.get(action).copied().unwrap_or_default();
        let residuals = if self.model.is_some() { sum } else { sum - count * common };
        (common + residuals / (count + PRIOR_DRAWS)).clamp(0.0, 1.0)
    }

    /// Learns the mean reward of `count` draws.
    #[inline]
    pub(super) fn learn(&mut self, action: Option<usize>, features: &[Feature], reward: f64, count: f64) {
        let predicted = self.model.as_mut().map_or(0.0, |model| {
            let predicted = model.learn(features, reward).ok().filter(|guess| guess.is_finite());
            predicted.map_or(reward, |guess| guess.clamp(0.0, 1.0))
        });
        self.overall = [self.overall[0] + count, self.overall[1] + count * reward];
        let Some(action) = action else { return };
        if self.actions.len() <= action {
            self.actions.resize(action + 1, [0.0; 2]);
        }
        let own = &mut self.actions[action];
        *own = [own[0] + count, own[1] + count * (reward - predicted)];
    }
}
