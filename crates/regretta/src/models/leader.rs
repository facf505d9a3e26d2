//! Follow the approximate leader, under a ridge or inside a ball.

use serde::{Deserialize, Serialize};

use super::descent::Descent;
use super::filter::{Filter, View};
use super::{Feature, Loss, Objective, Slots};
use crate::numerics::Penalty;
use crate::numerics::vector::dot;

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

    pub(super) fn has_room(&self, row: &[Feature]) -> bool {
        let mut features = self.filter.slots.features().len();
        self.filter.slots.spread(row, &mut Vec::new(), |_| features += 1);
        features <= Slots::NARROW
    }

    pub(super) fn hand_over(&self) -> Descent {
        Descent::adaptive_from(self.weights())
    }

    pub(super) fn predict(&self, row: &[Feature]) -> f64 {
        let mut dense = Vec::new();
        self.filter.slots.spread(row, &mut dense, |_| {});
        dot(&self.weights, &dense)
    }

    pub(super) fn learn(&mut self, objective: &Objective, row: &[Feature], target: f64) -> f64 {
        let mut view = View::default();
        self.filter.look(row, &mut view);
        let prediction = dot(&self.weights, &view.dense);
        self.filter.meet(row, &mut view);
        let (slope, curvature) = objective.loss.derivatives(prediction, target);
        // The block is in units of a Gaussian's exponent: the loss itself, or twice the log-loss.
        let (weight, aim, unit) = match objective.loss {
            Loss::Squared => (1.0, target, 1.0),
            Loss::Logistic => {
                // A confident mistake has almost no curvature, and would throw the minimiser far.
                let weight = curvature.max(slope.abs() / (2.0 + prediction.abs())).max(1e-12);
                (weight, prediction - slope / weight, 2.0)
            }
        };
        self.filter.block.include(weight, &mut view.dense, aim);
        // A solve is cubic, so spacing them keeps the mean cost quadratic.
        let (rounds, columns) = (self.filter.rounds(), self.filter.block.columns());
        self.weights.resize(columns, 0.0);
        if rounds.is_multiple_of((columns as u64 / 2).min(rounds / 8).max(1)) {
            let penalty = objective.penalty(rounds);
            self.weights =
                self.filter.block.solve(Penalty { ridge: unit * penalty.ridge, ..penalty }).weights;
        }
        prediction
    }

    pub(super) fn squared_norm(&self) -> f64 {
        dot(&self.weights, &self.weights)
    }

    pub(super) fn weights(&self) -> (f64, Vec<Feature>) {
        self.filter.weights(&self.weights)
    }
}
