//! One correction for drift: normalised least mean squares on the filter's errors, at a constant rate.

use std::borrow::{Borrow, BorrowMut};

use serde::{Deserialize, Serialize};

use super::kernels;
use super::losses::{Family, Likelihood, TargetKind};
use super::residuals::Scale;

/// The step of an offset, in units of the errors' size, over the root of the rate at which that size is learnt. It
/// ends at 0.06, which settles on the 90th percentile in some hundred rows.
const OFFSET_STEP: f64 = 1.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Tracker {
    pub(super) rate: f64,
    /// Its weight in the mixture.
    pub(super) share: f64,
    /// The correction's weights on centred columns: the level alone, or the whole block.
    pub(super) weights: Vec<f64>,
    moves_slopes: bool,
    /// Under a robust loss the weights follow the middle of the errors, and this adds what the loss asks beyond
    /// that, such as the distance to a quantile.
    pub(super) offset: f64,
    scale: Scale,
}

impl Tracker {
    pub(super) fn new(rate: f64, share: f64, moves_slopes: bool) -> Self {
        Self { rate, share, weights: Vec::new(), moves_slopes, offset: 0.0, scale: Scale::default() }
    }

    #[inline]
    pub(super) fn correction(&self, centred: &[f64]) -> f64 {
        let linear = match self.weights[..] {
            [level] => level * centred[0],
            _ => kernels::dot(&self.weights, centred),
        };
        linear + self.offset
    }

    /// Learns the offset, and returns how far the weights are to move this row's prediction.
    #[inline]
    pub(super) fn step(&mut self, loss: impl Family, expected: f64, target: f64, weight: f64) -> f64 {
        let rate = weight * self.rate;
        match (loss.likelihood(), loss.target_kind()) {
            (Likelihood::Robust, _) => {
                let error = self.scale.clip(target - expected + self.offset);
                let (least, greatest) = loss.slopes(0.0);
                let slope = loss.derivatives(expected, target).0 / (greatest - least);
                self.offset -= weight * OFFSET_STEP * self.scale.rate().sqrt() * self.scale.size * slope;
                rate * error
            }
            // The mean moves that share of the way. The half keeps one count from multiplying a small mean.
            (_, TargetKind::Count) => libm::log1p(rate * (target - expected) / (expected + 0.5)),
            (_, TargetKind::Number | TargetKind::Label | TargetKind::Class) => rate * (target - expected),
        }
    }

    /// Moves the prediction by `step` for a row whose product with `direction` is `length`.
    #[inline]
    pub(super) fn advance(&mut self, step: f64, direction: &[f64], length: f64) {
        if self.moves_slopes {
            self.weights.resize(direction.len(), 0.0);
            kernels::add_scaled(&mut self.weights, step / length, direction);
        } else {
            self.weights.resize(1, 0.0);
            self.weights[0] += step;
        }
    }
}

impl Borrow<f64> for Tracker {
    fn borrow(&self) -> &f64 {
        &self.share
    }
}

impl BorrowMut<f64> for Tracker {
    fn borrow_mut(&mut self) -> &mut f64 {
        &mut self.share
    }
}
