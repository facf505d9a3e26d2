//! [`Ogd`](crate::learners::Ogd) on a ball for sparse rows. The ridge and the projection only scale the
//! weights, so keeping that scale apart makes a round cost `O(non-zeros)`.

use serde::{Deserialize, Serialize};

use super::losses::Family;
use super::{Feature, Objective, Table};
use crate::learners::Step;

/// Rounding builds up in the running norm, so it is measured afresh this often.
const REFRESH: u64 = 1 << 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Descent {
    step: Step,
    /// For the step that finds its own scale: the largest norm of the weights so far, in place of the diameter.
    reach: Option<f64>,
    rounds: u64,
    energy: f64,
    /// The total loss of the zero weights, which bounds the best weights under a ridge.
    idle_loss: f64,
    intercept: f64,
    scale: f64,
    unscaled: Table<f64>,
    /// The squared norm of the weights, without the intercept.
    square: f64,
}

impl Descent {
    pub(super) fn paper(objective: &Objective) -> Self {
        let step = if objective.ridge > 0.0 {
            Step::Paper { strong_convexity: objective.ridge }
        } else {
            Step::Adaptive
        };
        Self { step, reach: None, ..Self::adaptive_from((0.0, Vec::new())) }
    }

    pub(super) fn adaptive_from((intercept, weights): (f64, Vec<Feature>)) -> Self {
        let mut unscaled = Table::default();
        let mut square = 0.0;
        for (index, weight) in weights {
            *unscaled.entry(index) = weight;
            square += weight * weight;
        }
        Self {
            step: Step::Adaptive,
            reach: Some(0.0),
            rounds: 0,
            energy: 0.0,
            idle_loss: 0.0,
            intercept,
            scale: 1.0,
            unscaled,
            square,
        }
    }

    pub(super) fn is_valid(&self) -> bool {
        self.scale > 0.0 && self.energy >= 0.0 && self.idle_loss >= 0.0 && self.rounds < u64::MAX / 2
    }

    pub(super) fn predict(&self, row: &[Feature]) -> f64 {
        self.intercept
            + self.scale * row.iter().map(|&(index, value)| self.unscaled.get(index) * value).sum::<f64>()
    }

    pub(super) fn learn(&mut self, objective: &Objective, row: &[Feature], target: f64, weight: f64) {
        let prediction = self.predict(row);
        let ridge = objective.ridge;
        let slope = weight * objective.loss.derivatives(prediction, target).0;
        self.rounds += 1;
        self.idle_loss += weight * objective.loss.value(0.0, target);
        let implied = || (2.0 * self.idle_loss / (ridge * self.rounds as f64)).sqrt();
        let radius = objective.radius.unwrap_or_else(implied);
        let row_square = 1.0 + row.iter().map(|(_, value)| value * value).sum::<f64>();
        let gradient_square =
            slope * (slope * row_square + 2.0 * ridge * prediction) + ridge * ridge * self.squared_norm();
        self.energy = (self.energy + gradient_square.max(0.0)).min(1e300);
        let size = match self.reach {
            None => self.step.size(self.rounds, 2.0 * radius, self.energy),
            Some(reach) => {
                let curvature = weight * objective.loss.safe_curvature(prediction, target);
                self.cautious_step(reach, curvature, slope, row_square)
            }
        };
        // Shorter steps only where the ridge would overshoot 0, or the square of the weights overflow.
        let size = size.min(1.0 / ridge);
        let size = size.min(1e100 / (slope.abs() * row_square.sqrt()));
        self.shrink(1.0 - size * ridge);
        self.intercept -= size * slope;
        for &(index, value) in row {
            let entry = self.unscaled.entry(index);
            let before = *entry * self.scale;
            let after = before - size * slope * value;
            *entry = after / self.scale;
            self.square += (after - before) * (after + before);
        }
        if self.squared_norm() > radius * radius {
            self.shrink(radius / self.squared_norm().sqrt());
        }
        if self.rounds.is_multiple_of(REFRESH) {
            self.absorb_scale();
        }
    }

    /// The radius says little of how large good weights are, and steps made for it would be far too long. This one
    /// is made for the weights seen so far, and never overshoots the row's target.
    fn cautious_step(&mut self, reach: f64, curvature: f64, slope: f64, row_square: f64) -> f64 {
        let longest = 1.0 / (curvature * row_square);
        let reach = reach.max(self.squared_norm().sqrt()).max(longest * slope.abs() * row_square.sqrt());
        self.reach = Some(reach);
        self.step.size(self.rounds, reach, self.energy).min(longest)
    }

    fn shrink(&mut self, factor: f64) {
        self.intercept *= factor;
        self.scale *= factor;
        self.square *= factor * factor;
        if self.scale < 1e-100 {
            self.absorb_scale();
        }
    }

    fn absorb_scale(&mut self) {
        self.square = 0.0;
        for weight in self.unscaled.values_mut() {
            *weight *= self.scale;
            self.square += *weight * *weight;
        }
        self.scale = 1.0;
    }

    pub(super) fn squared_norm(&self) -> f64 {
        self.intercept * self.intercept + self.square.max(0.0)
    }

    pub(super) fn weights(&self) -> (f64, Vec<Feature>) {
        (self.intercept, self.unscaled.iter().map(|(index, weight)| (index, weight * self.scale)).collect())
    }
}
