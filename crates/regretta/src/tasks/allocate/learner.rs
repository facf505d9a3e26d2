//! From a context to each action's probability, and what a round's outcomes teach.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::Settings;
use super::exploration::Exploration;
use super::limit::Limit;
use super::model::{Encoder, Forecast, Model, Row, Terms};
use super::spending::Spending;
use crate::Error;
use crate::models::Feature;
use crate::numerics::Real;

/// The draw has 53 random bits, so it cannot give a much smaller probability than this.
pub(super) const LEAST_PROBABILITY: f64 = 1e-15;

/// What the learner needs of a decision once its outcomes come.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Lesson {
    pub(super) action: usize,
    row: Row,
    /// The reward that was expected.
    expected: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Learner {
    pub(super) encoder: Encoder,
    reward: Model,
    exploration: Exploration,
    pub(super) spending: Option<Spending>,
    pub(super) limits: Vec<Limit>,
    /// Of the latest context. The hopes become the scores.
    #[serde(skip)]
    pub(super) forecast: Forecast,
}

impl Learner {
    pub(super) fn new(settings: &Settings) -> Result<Self, Error> {
        let [low, high] = settings.range.ends();
        // A range that is even about 0 is taken for losses and wins, and any other for amounts beside a usual 0.
        let nothing = if low == -high { low } else { 0.0_f64.clamp(low, high) };
        let mut learner = Self {
            encoder: Encoder::default(),
            reward: Model::new(nothing, if nothing < high { 1.0 } else { -1.0 }),
            exploration: Exploration::default(),
            spending: settings.costs.as_ref().map(|_| Spending::new(settings)).transpose()?,
            limits: settings.limits.iter().map(|(_, limit)| Limit::new(*limit)).collect::<Result<_, _>>()?,
            forecast: Forecast::default(),
        };
        learner.extend_to(settings.actions);
        Ok(learner)
    }

    pub(super) fn extend_to(&mut self, actions: usize) {
        self.exploration.extend_to(actions);
    }

    pub(super) fn is_valid(&self, settings: &Settings, actions: usize) -> bool {
        self.encoder.is_valid(actions)
            && self.reward.is_valid(&self.encoder, actions)
            && self.exploration.actions() == actions
            && self.spending.as_ref().map(Spending::costs) == settings.costs.as_deref()
            && self.spending.iter().all(Spending::is_valid)
            && self.limits.len() == settings.limits.len()
            && self
                .limits
                .iter()
                .all(|limit| limit.budget.validate().is_ok() && limit.model.is_valid(&self.encoder, actions))
    }

    pub(super) fn accepts(&self, lesson: &Lesson) -> bool {
        lesson.action < self.exploration.actions() && self.encoder.accepts(&lesson.row)
    }

    /// Forecasts each action's outcomes in a context, and gives its terms. The scores are in units of the rewards'
    /// own size. Those of a round are optimistic.
    pub(super) fn assess(&mut self, features: &[Feature], absent: &[usize], is_round: bool) -> Terms {
        let actions = self.exploration.actions();
        let terms = self.encoder.terms(features, actions, is_round);
        self.reward.forecast(&self.encoder, &terms, absent, actions, &mut self.forecast);
        for Limit { model, forecast, .. } in &mut self.limits {
            model.forecast(&self.encoder, &terms, absent, actions, forecast);
        }
        let (Forecast { hopes, guesses }, factor) = (&mut self.forecast, 1.0 / self.reward.unit());
        zip(&mut *hopes, guesses)
            .for_each(|(score, guess)| *score = factor * if is_round { *score } else { *guess });
        absent.iter().for_each(|&action| hopes[action] = f64::NEG_INFINITY);
        terms
    }

    /// Takes the limits' prices off the scores. In a round the prices move first, and the budget may forbid actions.
    pub(super) fn charge(&mut self, group: usize, is_round: bool) {
        let scores = &mut self.forecast.hopes;
        self.limits.iter_mut().filter(|_| is_round).for_each(|limit| limit.adjust(scores));
        self.limits.iter().for_each(|limit| limit.charge(scores));
        match &mut self.spending {
            Some(spending) if is_round => spending.charge(group, scores),
            Some(spending) => spending.clone().take_prices(group, scores),
            None => {}
        }
    }

    /// Each action that is allowed gets its least probability, and the best ones share the rest.
    pub(super) fn probabilities(
        &mut self,
        explore: Option<f64>,
        available: usize,
        probabilities: &mut Vec<f64>,
    ) {
        let scores = &self.forecast.hopes;
        probabilities.clear();
        if let Some(share) = explore {
            probabilities.resize(scores.len(), share / available as f64);
        } else {
            // Actions with features teach each other, so they need no more exploring than a few.
            let unknowns = if self.encoder.has_catalogue() { available.min(3) } else { available };
            self.exploration.least_probabilities(scores, available as f64, unknowns as f64, probabilities);
            self.spending.iter().for_each(|spending| spending.ration(probabilities));
            self.limits.iter().for_each(|limit| limit.ration(probabilities));
        }
        for (probability, &score) in zip(&mut *probabilities, scores) {
            if score == f64::NEG_INFINITY || *probability < LEAST_PROBABILITY {
                *probability = 0.0;
            }
        }
        let best = scores.iter().copied().fold(f64::NEG_INFINITY, f64::at_least);
        let ties = scores.iter().filter(|&&score| score == best).count();
        let rest = Some(1.0 - probabilities.iter().sum::<f64>()).filter(|&rest| rest > 1e-12).unwrap_or(0.0);
        for (probability, _) in zip(probabilities, scores).filter(|&(_, &score)| score == best) {
            *probability = (*probability + rest / ties as f64).min(1.0);
        }
    }

    /// For an action in the context that was last assessed.
    pub(super) fn lesson(&mut self, terms: Terms, action: usize) -> Lesson {
        Lesson { action, row: self.encoder.row(terms, action), expected: self.forecast.guesses[action] }
    }

    /// `outcomes` are those that have limits.
    pub(super) fn learn(&mut self, Lesson { action, row, expected }: &Lesson, reward: f64, outcomes: &[f64]) {
        self.reward.learn(&self.encoder, row, *action, reward);
        self.exploration.learn(*action, (reward - expected) / self.reward.unit());
        for (limit, &outcome) in zip(&mut self.limits, outcomes) {
            limit.model.learn(&self.encoder, row, *action, outcome);
        }
    }
}
