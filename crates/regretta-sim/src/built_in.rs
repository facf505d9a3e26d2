//! The scenarios that have names.

use crate::Scenario;
use crate::scenario::{Constraints, Costs, Learner, LearnerName, Losses, Noise};

impl Scenario {
    /// The names of the built-in scenarios.
    pub const NAMES: [&str; 4] = ["noise-adaptive", "bandit", "constrained", "epochs"];

    /// A built-in scenario.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "noise-adaptive" => Self::default(),
            "bandit" => Self::bandit(),
            "constrained" => Self::constrained(),
            "epochs" => Self::epochs(),
            _ => return None,
        })
    }

    /// The paper's Experiment 2, with the loss `(x - 0.3)^2 / 2`.
    pub fn bandit() -> Self {
        Self {
            horizon: 2000,
            trials: 20_000,
            dimension: 1,
            losses: Losses { costs: Costs::Fixed, size: -0.3, ..Losses::default() },
            noise: Noise::gaussian(0.3),
            learner: Learner { probe_radius: Some(0.05), ..LearnerName::OnePoint.into() },
            ..Self::default()
        }
    }

    /// The paper's Experiment 3, with costs that push along the first axis.
    pub fn constrained() -> Self {
        Self {
            losses: Losses {
                costs: Costs::Sphere,
                size: 0.5,
                mean: vec![-1.0],
                strong_convexity: 0.0,
                ..Losses::default()
            },
            noise: Noise::gaussian(0.8),
            learner: LearnerName::DriftPlusPenalty.into(),
            constraints: Some(Constraints::default()),
            ..Self::default()
        }
    }

    /// The construction of the paper's Theorem 2 on [0, 1], over eleven epochs.
    pub fn epochs() -> Self {
        Self {
            horizon: 2047,
            trials: 10_000,
            set: "box:0:1".to_owned(),
            losses: Losses { costs: Costs::Epochs, size: 0.0, ..Losses::default() },
            ..Self::bandit()
        }
    }
}
