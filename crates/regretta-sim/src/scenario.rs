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
    /// Also measure the regret in windows of this many rounds, each against its own best decision.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<u64>,
    /// Also measure the regret against each round's own minimiser.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dynamic: bool,
    /// The losses.
    pub losses: Losses,
    /// The noise on what the learner sees: gradients, values, or the values of the constraints.
    pub noise: Noise,
    /// The learner.
    pub learner: Learner,
    /// Long-run constraints.
    pub constraints: Option<Constraints>,
    /// Also estimate quantiles beyond the reach of the trials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deep_tail: Option<DeepTail>,
}

/// The effort of [subset simulation](crate::deep).
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeepTail {
    /// The independent repeats, whose spread gives the interval.
    pub populations: u64,
    /// The Markov chains of each. A population is ten times as large.
    pub chains: usize,
    /// The least failure probability to reach: the scenario's delta, or 1e-9 if that is the default.
    pub depth: Option<f64>,
}

impl Default for DeepTail {
    fn default() -> Self {
        Self { populations: 16, chains: 128, depth: None }
    }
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
    /// For `drifting` costs: how often the direction goes round within the horizon. The default is 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turns: Option<f64>,
    /// For `given` costs: a row for each round. The rows repeat if the horizon is longer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub given: Vec<Vec<f64>>,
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
    /// Turning evenly in the plane of the first two axes.
    Drifting,
    /// The rows of [`Losses::given`], in place of the size and the direction.
    Given,
}

impl Costs {
    /// Whether all trials have the same costs, and so the same best decision.
    pub(crate) fn are_shared(self) -> bool {
        match self {
            Self::Sphere | Self::Fixed | Self::Switching | Self::Drifting | Self::Given => true,
            Self::Independent | Self::Adaptive | Self::Epochs => false,
        }
    }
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
    /// For `one-point`: subtract the mean of the earlier values from each value.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub baseline: bool,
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
            window: None,
            dynamic: false,
            deep_tail: None,
            losses: Losses::default(),
            noise: Noise::default(),
            learner: Learner::default(),
            constraints: None,
        }
    }
}

impl Default for Losses {
    fn default() -> Self {
        Self {
            costs: Costs::Sphere,
            size: 2.0,
            mean: Vec::new(),
            strong_convexity: 1.0,
            turns: None,
            given: Vec::new(),
        }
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

    /// A certain bound on one coordinate, if there is one.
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
