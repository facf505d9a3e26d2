//! What a simulation is, as users write it in TOML.

use serde::{Deserialize, Serialize};

pub use crate::names::LearnerName;

/// A simulation. The default is the paper's Experiment 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// The version of this format.
    pub version: u32,
    /// The rounds in a trial.
    pub horizon: u64,
    /// The number of trials.
    pub trials: u64,
    /// What all randomness follows from.
    pub seed: u64,
    /// The probability with which a guarantee may fail.
    pub delta: f64,
    /// The number of coordinates.
    pub dimension: usize,
    /// The decision set, as [`regretta::sets::AnySet::parse`] reads it.
    pub set: String,
    /// Whether to compute certificates.
    pub certificates: bool,
    /// With independent costs: the excess risk at which the stopping rule stops.
    pub stop_at: Option<f64>,
    /// The losses.
    pub losses: Losses,
    /// The noise on what the learner sees: gradients, values, or the values of the constraints.
    pub noise: Noise,
    /// The learner.
    pub learner: Learner,
    /// Long-run constraints.
    pub constraints: Option<Constraints>,
}

/// The losses `strong_convexity |x|^2 / 2 + <mean + size direction, x>`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Losses {
    /// How each round's direction is chosen.
    pub costs: Costs,
    /// The factor of the unit direction.
    pub size: f64,
    /// The leading coordinates of the mean cost; the rest are 0.
    pub mean: Vec<f64>,
    /// 0 for linear losses.
    pub strong_convexity: f64,
}

/// How the direction of each round's cost is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Costs {
    /// Uniform on the sphere, drawn once and shared by all trials.
    Sphere,
    /// The first axis.
    Fixed,
    /// The first axis, and its opposite from half time.
    Switching,
    /// Uniform on the sphere, drawn afresh in each trial.
    Independent,
    /// Against the sum of the past gradient noise.
    Adaptive,
    /// The construction of the paper's Theorem 2, which sets its own costs.
    Epochs,
}

/// Noise, independent in each coordinate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Noise {
    /// Its shape.
    pub law: Law,
    /// Its standard deviation, which but for `student` is also its sub-Gaussian scale.
    pub scale: f64,
}

/// The shape of the noise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Law {
    /// Normal.
    Gaussian,
    /// Uniform.
    Uniform,
    /// Plus or minus the scale.
    Rademacher,
    /// Student's t with 3 degrees of freedom: too heavy-tailed for any guarantee here.
    Student,
}

/// A learner and its settings; each setting left out takes the value that its bound calls for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Learner {
    /// Which one.
    pub name: LearnerName,
    /// For `damped`.
    pub damping: Option<f64>,
    /// For `constant`, and the primal step under constraints.
    pub step: Option<f64>,
    /// The multipliers' step.
    pub dual_step: Option<f64>,
    /// For `one-point` and `two-point`.
    pub probe_radius: Option<f64>,
}

/// Long-run constraints. Their values are seen with clipped noise, and all gradients exactly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Constraints {
    /// How many random constraints `<normal, x> <= margin` to draw, if none are given.
    pub count: usize,
    /// The length of their normals.
    pub lipschitz: f64,
    /// The room that they leave at the origin.
    pub margin: f64,
    /// The noise is cut off at this size.
    pub clip: f64,
    /// The user's own constraints.
    pub given: Vec<Constraint>,
}

/// `curvature |x|^2 / 2 + <normal, x> <= limit`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Constraint {
    /// The leading coordinates of the normal; the rest are 0.
    pub normal: Vec<f64>,
    /// The right side.
    pub limit: f64,
    /// 0 for a linear constraint.
    pub curvature: f64,
}

impl Default for Scenario {
    fn default() -> Self {
        Self {
            version: 1,
            horizon: 1000,
            trials: 10_000,
            seed: 0,
            delta: 0.05,
            dimension: 5,
            set: "ball:1".to_owned(),
            certificates: true,
            stop_at: None,
            losses: Losses::default(),
            noise: Noise::default(),
            learner: Learner::default(),
            constraints: None,
        }
    }
}

impl Default for Losses {
    fn default() -> Self {
        Self { costs: Costs::Sphere, size: 2.0, mean: Vec::new(), strong_convexity: 1.0 }
    }
}

impl Default for Noise {
    fn default() -> Self {
        Self::gaussian(0.15)
    }
}

impl Noise {
    /// Normal noise.
    pub fn gaussian(scale: f64) -> Self {
        Self { law: Law::Gaussian, scale }
    }

    /// A sure bound on one coordinate, if there is one.
    pub(crate) fn bound(self) -> Option<f64> {
        match self.law {
            _ if self.scale == 0.0 => Some(0.0),
            Law::Uniform => Some(self.scale * 3.0_f64.sqrt()),
            Law::Rademacher => Some(self.scale),
            Law::Gaussian | Law::Student => None,
        }
    }
}

impl Default for Constraints {
    fn default() -> Self {
        Self { count: 5, lipschitz: 1.5, margin: 0.15, clip: 3.0, given: Vec::new() }
    }
}

impl From<LearnerName> for Learner {
    fn from(name: LearnerName) -> Self {
        Self { name, ..Self::default() }
    }
}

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
            losses: Losses { costs: Costs::Sphere, size: 0.5, mean: vec![-1.0], strong_convexity: 0.0 },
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
