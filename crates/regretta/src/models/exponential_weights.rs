//! The update behind every mixture of experts in the crate.

use std::borrow::BorrowMut;

use crate::numerics::Real;

/// Exponential weights with a fixed share (Herbster and Warmuth): Bayes' rule, after which every expert is given a
/// least weight, so that one that has fallen behind can take the lead again.
///
/// An expert's likelihood is `exp(-rate x loss)`: the probability that it gave to the outcome, or the factor by which
/// its wealth grew. The caller keeps the weights, which sum to 1.
///
/// ```
/// use regretta::models::ExponentialWeights;
/// let mut weights = [0.5, 0.5];
/// let evidence = ExponentialWeights::BAYES.update(&mut weights, &[3.0, 1.0]);
/// assert_eq!((weights, evidence), ([0.75, 0.25], 2.0));
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ExponentialWeights {
    floor: f64,
}

impl ExponentialWeights {
    /// Bayes' rule alone.
    pub const BAYES: Self = Self { floor: 0.0 };

    /// The rule that leaves every expert at least this weight, or an equal share if that is less.
    #[inline]
    pub fn with_floor(floor: f64) -> Self {
        Self { floor: floor.at_least(0.0) }
    }

    /// Updates the weights, and returns the mixture's own likelihood: the mean of the experts' under the old
    /// weights. If that is zero or not finite, the weights stay as they were.
    #[inline(always)]
    pub fn update(self, weights: &mut [impl BorrowMut<f64>], likelihoods: &[f64]) -> f64 {
        let mut evidence = 0.0;
        for (weight, likelihood) in weights.iter().zip(likelihoods) {
            evidence += weight.borrow() * likelihood;
        }
        if (f64::MIN_POSITIVE..=f64::MAX).contains(&evidence) {
            let experts = weights.len() as f64;
            let floor = self.floor.at_most(1.0 / experts);
            let factor = (1.0 - floor * experts) / evidence;
            for (weight, likelihood) in weights.iter_mut().zip(likelihoods) {
                let weight: &mut f64 = weight.borrow_mut();
                *weight = *weight * likelihood * factor + floor;
            }
        }
        evidence
    }
}
