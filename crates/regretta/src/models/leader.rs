//! Follow the approximate leader, under a ridge or inside a ball.

use serde::{Deserialize, Serialize};

use super::descent::Descent;
use super::filter::{Estimate, Filter};
use super::losses::{Family, Likelihood};
use super::{Feature, Loss, Objective, Slots};
use crate::numerics::Penalty;
use crate::numerics::vector::dot;

/// A larger ridge holds every weight at 0 just as well, and could overflow.
const LARGEST_RIDGE: f64 = 1e200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Leader {
    /// Its block holds the quadratic models, and its priors steady the first rounds.
    filter: Filter,
    weights: Vec<f64>,
}

impl Leader {
    pub(super) fn new(loss: Loss) -> Self {
        Self { filter: Filter::new(loss, false), weights: vec![0.0] }
    }

    pub(super) fn is_valid(&self, loss: Loss) -> bool {
        self.filter.is_valid(loss) && self.weights.len() == self.filter.slots.columns()
    }

    pub(super) fn has_room(&self, row: &[Feature]) -> bool {
        let mut new = Vec::new();
        self.filter.slots.spread(row, &mut Vec::new(), &mut new);
        self.filter.slots.features().len() + new.len() <= Slots::NARROW
    }

    pub(super) fn to_descent(&self) -> Descent {
        Descent::adaptive_from(self.weights())
    }

    pub(super) fn predict(&self, row: &[Feature]) -> f64 {
        let mut dense = Vec::new();
        self.filter.slots.spread(row, &mut dense, &mut Vec::new());
        dot(&self.weights, &dense)
    }

    pub(super) fn learn(&mut self, objective: &Objective, row: &[Feature], target: f64, weight: f64) {
        let mut estimate = Estimate::default();
        let loss = objective.loss;
        self.filter.estimate(loss, row, &mut estimate);
        let prediction = dot(&self.weights, &estimate.dense);
        self.filter.observe_features(row, &mut estimate);
        let residuals = &mut self.filter.residuals;
        let ((curvature, minimiser), deviance_factor) = match loss.likelihood() {
            Likelihood::Robust => {
                let row = residuals.working_row(loss, prediction, estimate.margin.variance, target);
                (row, 2.0 / residuals.curvature().unwrap_or_else(|| loss.safe_curvature(prediction, target)))
            }
            Likelihood::Gaussian | Likelihood::Linearised { .. } => {
                (loss.quadratic_model(prediction, target), loss.deviance_factor())
            }
        };
        self.filter.block.settled().include(weight * curvature, &mut estimate.dense, minimiser);
        // A solve is cubic, so spacing them keeps the mean cost quadratic.
        let rounds = self.filter.rounds();
        let columns = self.filter.slots.columns();
        self.weights.resize(columns, 0.0);
        if rounds.is_multiple_of((columns as u64 / 2).min(rounds / 8).max(1)) {
            let penalty = objective.penalty(rounds);
            let ridge = (deviance_factor * penalty.ridge).min(LARGEST_RIDGE);
            self.weights = self.filter.block.squares().solve(Penalty { ridge, ..penalty }).weights;
        }
    }

    pub(super) fn squared_norm(&self) -> f64 {
        dot(&self.weights, &self.weights)
    }

    pub(super) fn weights(&self) -> (f64, Vec<Feature>) {
        self.filter.weights(&self.weights)
    }
}
