//! The progressive losses of two naive predictors.

use libm::lgamma;
use regretta::models::Loss;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Baselines {
    mean: f64,
    previous: f64,
    /// The squared loss of the running mean, and of the previous target.
    totals: [f64; 2],
    /// How often each label followed each label.
    transitions: [[f64; 2]; 2],
}

/// The log-loss of Laplace's rule on a sequence, which depends only on the counts.
fn laplace([zeros, ones]: [f64; 2]) -> f64 {
    lgamma(zeros + ones + 2.0) - lgamma(zeros + 1.0) - lgamma(ones + 1.0)
}

impl Baselines {
    /// Adds `round`, which counts from 1.
    #[inline]
    pub(super) fn record(&mut self, loss: Loss, round: u64, target: f64) {
        if loss == Loss::Squared {
            self.totals[0] += loss.value(self.mean, target);
            self.totals[1] += loss.value(self.previous, target);
            self.mean += (target - self.mean) / round as f64;
        } else {
            self.transitions[usize::from(self.previous > 0.0)][usize::from(target > 0.0)] += 1.0;
        }
        self.previous = target;
    }

    /// The total loss of the running mean and of the previous target. For labels these are the smoothed rate
    /// of label 1, and its rate after the previous label.
    pub(super) fn totals(&self, loss: Loss) -> [f64; 2] {
        let [after_zero, after_one] = self.transitions;
        if loss == Loss::Squared {
            self.totals
        } else {
            [
                laplace([after_zero[0] + after_one[0], after_zero[1] + after_one[1]]),
                laplace(after_zero) + laplace(after_one),
            ]
        }
    }
}
