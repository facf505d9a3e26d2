//! Two predictors that use no features: the running mean and the previous target.

use serde::{Deserialize, Serialize};

use super::Loss;
use super::likelihood::TargetKind;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Baselines {
    /// The total weight of the numbers in `mean`.
    pub(super) weight: f64,
    pub(super) mean: f64,
    pub(super) previous: f64,
    /// The weight of each label (the second index) after each label (the first).
    pub(super) transitions: [[f64; 2]; 2],
}

/// Laplace's rule of succession.
#[inline]
fn smoothed_rate([zeros, ones]: [f64; 2]) -> f64 {
    (ones + 1.0) / (zeros + ones + 2.0)
}

impl Baselines {
    pub(super) fn is_valid(&self) -> bool {
        self.weight >= 0.0 && self.transitions.as_flattened().iter().all(|&count| count >= 0.0)
    }

    /// The targets that the two expect next.
    #[inline]
    pub(super) fn expected(&self, loss: Loss) -> [f64; 2] {
        match loss.target_kind() {
            TargetKind::Number => [self.mean, self.previous],
            TargetKind::Label => {
                let [after_zero, after_one] = self.transitions;
                let overall = [after_zero[0] + after_one[0], after_zero[1] + after_one[1]];
                let after_previous = self.transitions[usize::from(self.previous > 0.0)];
                [overall, after_previous].map(|counts| loss.interior(smoothed_rate(counts)))
            }
        }
    }

    #[inline]
    pub(super) fn learn(&mut self, loss: Loss, target: f64, weight: f64) {
        match loss.target_kind() {
            TargetKind::Number => {
                self.weight += weight;
                self.mean += (target - self.mean) / (self.weight / weight);
            }
            TargetKind::Label => {
                self.transitions[usize::from(self.previous > 0.0)][usize::from(target > 0.0)] += weight;
            }
        }
        self.previous = target;
    }
}
