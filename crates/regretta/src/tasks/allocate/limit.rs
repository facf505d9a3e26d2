//! A limit on the mean of an outcome that is seen only afterwards, and only for the drawn action.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::model::{Forecast, Model};
use super::spending::{Price, ration};
use crate::Error;
use crate::limits::Budget;

/// What is kept unused, and the shortfall that multiplies the price by e, over how far chance moves the total.
const RESERVE: f64 = 0.7;
const TOLERANCE: f64 = 0.5;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Limit {
    pub(super) model: Model,
    pub(super) budget: Budget,
    price: Price,
    /// How far the rounds whose outcome has not come are expected to overdraw the budget.
    pending: f64,
    rounds: u64,
    /// Recent means of how far the actions differ in a round: in this outcome, and in their scores.
    spreads: [f64; 2],
    #[serde(skip)]
    pub(super) forecast: Forecast,
    #[serde(skip)]
    pressure: f64,
}

impl Limit {
    pub(super) fn new(limit: f64) -> Result<Self, Error> {
        Ok(Self {
            model: Model::new(0.0, 1.0),
            budget: Budget::new(limit)?,
            price: Price::default(),
            pending: 0.0,
            rounds: 0,
            spreads: [0.0; 2],
            forecast: Forecast::default(),
            pressure: 0.0,
        })
    }

    /// Moves the price for a round with these scores and the [`forecast`](Self::forecast).
    pub(super) fn adjust(&mut self, scores: &[f64]) {
        self.rounds += 1;
        let available = || zip(&self.forecast.guesses, scores).filter(|pair| *pair.1 > f64::NEG_INFINITY);
        for (part, spread) in self.spreads.iter_mut().enumerate() {
            let values = || available().map(|(&guess, &score)| [guess, score][part]);
            let range = values().fold(f64::NEG_INFINITY, f64::max) - values().fold(f64::INFINITY, f64::min);
            *spread += 4.0 / (self.rounds as f64 + 3.0) * (range - *spread);
        }
        // How far chance alone moves the total.
        let Self { budget, spreads, .. } = self;
        let squares = budget.deviation().powi(2) - budget.used() * budget.share();
        let deviation = squares.max(0.0).sqrt() + self.model.unit().min(spreads[0] * 4.0) + 1e-100;
        let tolerance = TOLERANCE * deviation;
        self.pressure = (RESERVE * deviation - budget.left() + self.pending) / tolerance;
        self.price.adjust(self.pressure, (spreads[0] / 4.0 / tolerance).min(1.0));
        // A slack limit must not wind the price down, or it would be overdrawn before the price is back.
        self.price.integral = self.price.integral.max(-1.0);
    }

    /// Takes the price of each action's expected outcome off its score.
    pub(super) fn charge(&self, scores: &mut [f64]) {
        // At first the usual difference in this outcome is worth half of that in the scores.
        let price =
            5.0 * self.price.at(self.pressure) * self.spreads[1].max(1e-6) / self.spreads[0].max(1e-100);
        let least = self.forecast.guesses.iter().copied().fold(f64::INFINITY, f64::min);
        // Optimism works downwards here, or an action that once seemed harmful would never be cleared.
        for (score, (guess, hope)) in zip(scores, zip(&self.forecast.guesses, &self.forecast.hopes)) {
            *score -= price * (guess - least - (hope - guess));
        }
    }

    /// Keeps exploration from using up the limit. If every action seems to break it, only exploring can find one that does not.
    pub(super) fn ration(&self, least: &mut [f64]) {
        let mildest = self.forecast.guesses.iter().copied().fold(f64::INFINITY, f64::min);
        if mildest < self.budget.rate() && self.pressure > 1.0 {
            ration(least, &self.forecast.guesses, mildest, self.budget.rate());
        }
    }

    /// Counts a round at the outcome that is expected of its action, until it [ends](Self::end). Returns that.
    pub(super) fn hold(&mut self, action: usize) -> f64 {
        // Before any outcome, a guess has no scale.
        let guess =
            if self.model.outcomes() > 0 { self.forecast.guesses[action] } else { self.budget.rate() };
        self.pending += guess - self.budget.rate();
        guess
    }

    pub(super) fn end(&mut self, expected: f64, outcome: Option<f64>) {
        self.pending -= expected - self.budget.rate();
        if let Some(outcome) = outcome {
            self.budget.spend(1.0, outcome);
        }
    }
}
