//! What a target asks of a score: minus the loss's slope, and a curvature at which a Newton step is safe.

use serde::{Deserialize, Serialize};

use crate::models::losses::{Family, Loss, TargetKind};
use crate::numerics::Real;
use crate::numerics::logistic::{exp, sigmoid};

/// A leaf's prior is worth this many usual rows.
pub(super) const PRIOR_ROWS: f64 = 10.0;

/// The sizes of the errors, on which the pulls depend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Errors {
    /// A larger one counts as this, so that a wild target cannot bend a tree.
    pub(super) limit: f64,
    /// A kink has the curvature of the chord to it, but from no nearer than this.
    pub(super) near: f64,
}

impl Errors {
    /// A target's error in the unit of the limit, the pull, and the curvature.
    #[inline(always)]
    pub(super) fn pull(self, loss: impl Family, score: f64, target: f64) -> [f64; 3] {
        let clip = |error: f64| error.at_least(-self.limit).at_most(self.limit);
        match loss.target_kind() {
            TargetKind::Number => {
                let error = clip(target - score);
                let far = error.abs().at_least(self.near).copysign(error);
                [error, -loss.derivatives(0.0, error).0, -loss.derivatives(0.0, far).0 / far]
            }
            TargetKind::Count => {
                let mean = exp(score.clamp(-200.0, 200.0));
                let spread = (mean + 1.0).sqrt();
                let error = clip((target - mean) / spread);
                // The step is then near the logarithm of the ratio, and never above 2.
                [error, error * spread, mean + error * spread / 2.0]
            }
            TargetKind::Label | TargetKind::Class => {
                let expected = sigmoid(score);
                [1.0, target - expected, expected * (1.0 - expected)]
            }
        }
    }
}

/// The curvature of a leaf's prior, given that of a usual row. A rare label or count says little in any number of rows.
pub(super) fn prior(loss: Loss, usual: f64) -> f64 {
    match loss.target_kind() {
        TargetKind::Number => PRIOR_ROWS * usual,
        TargetKind::Count | TargetKind::Label | TargetKind::Class => {
            (PRIOR_ROWS * usual).max(PRIOR_ROWS / 4.0)
        }
    }
}
