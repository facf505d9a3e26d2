//! One period, as seen from the weights that were held in it.

use crate::numerics::rounding::rounding;
use crate::portfolio::{excess_relatives, period_return};

pub(super) struct Period {
    /// The return of the weights held.
    pub(super) gain: f64,
    /// Each relative over the growth `1 + gain`, minus 1.
    pub(super) excess: Vec<f64>,
}

impl Period {
    pub(super) fn new(weights: &[f64], relatives: &[f64]) -> Self {
        Self { gain: period_return(weights, relatives), excess: excess_relatives(weights, relatives) }
    }

    pub(super) fn growth(&self) -> f64 {
        1.0 + self.gain
    }

    /// How far an entry of `excess` can be from the true one, for a relative that is a quotient of decimals.
    pub(super) fn error_of(&self, excess: f64) -> f64 {
        rounding(6.0) * (1.0 + excess.abs() + 1.0 / self.growth())
    }
}
