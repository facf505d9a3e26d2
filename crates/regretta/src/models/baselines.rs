//! Two predictors that use no features: the running mean and the previous target. For a quantile they are the
//! running quantile, and the previous target plus the quantile of its errors.

use serde::{Deserialize, Serialize};

use super::losses::{Family, TargetKind};
use super::sample::Sample;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Baselines {
    /// The total weight of the numbers in `mean`.
    pub(super) weight: f64,
    pub(super) mean: f64,
    pub(super) previous: f64,
    /// The weight of each label (the second index) after each label (the first).
    pub(super) transitions: [[f64; 2]; 2],
    /// For a quantile: the targets, and the errors of the previous target.
    samples: Option<Box<[Sample; 2]>>,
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
    pub(super) fn expected(&self, loss: impl Family) -> [f64; 2] {
        match loss.target_kind() {
            TargetKind::Number => match loss.quantile_level().zip(self.samples.as_deref()) {
                Some((level, [targets, errors])) => {
                    [targets.quantile(level), self.previous + errors.quantile(level)]
                }
                None => [self.mean, self.previous],
            },
            // A mean of 0 would pay without limit for any count, so at most half a count stands in.
            TargetKind::Count => {
                let mean = if self.mean > 0.0 { self.mean } else { 0.5 / (self.weight + 1.0) };
                let previous = if self.previous > 0.0 { self.previous } else { mean.min(0.5) };
                [mean, previous].map(|expected| loss.interior(expected))
            }
            TargetKind::Label | TargetKind::Class => {
                let [after_zero, after_one] = self.transitions;
                let overall = [after_zero[0] + after_one[0], after_zero[1] + after_one[1]];
                let after_previous = self.transitions[usize::from(self.previous > 0.0)];
                [loss.interior(smoothed_rate(overall)), loss.interior(smoothed_rate(after_previous))]
            }
        }
    }

    /// The latest target, if there has been a number.
    #[inline]
    pub(super) fn latest(&self) -> Option<f64> {
        (self.weight > 0.0).then_some(self.previous)
    }

    /// `latest` is what that was when the row was predicted.
    #[inline]
    pub(super) fn learn(&mut self, loss: impl Family, target: f64, weight: f64, latest: Option<f64>) {
        if loss.quantile_level().is_some() {
            let [targets, errors] = &mut **self.samples.get_or_insert_default();
            targets.add(target);
            if let Some(latest) = latest {
                errors.add(target - latest);
            }
        }
        match loss.target_kind() {
            TargetKind::Number | TargetKind::Count => {
                self.weight += weight;
                self.mean += (target - self.mean) / (self.weight / weight);
            }
            TargetKind::Label | TargetKind::Class => {
                self.transitions[usize::from(self.previous > 0.0)][usize::from(target > 0.0)] += weight;
            }
        }
        self.previous = target;
    }
}
