//! What a model minimises, and how.

use serde::{Deserialize, Serialize};

use super::Loss;
use super::losses::{Family, TargetKind};
use crate::numerics::Penalty;
use crate::{Error, check};

/// How a [`Model`](super::Model) learns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// `Newton`, mixed with corrections that follow a drifting stream, the running mean and the previous target,
    /// each as far as it predicts well.
    #[default]
    Auto,
    /// Online Newton with a ridge scaled to each feature: second-order in up to 256 features, and diagonal
    /// in the rest. Choose it when the order of the rows means nothing.
    Newton,
    /// The paper's projected gradient descent on the raw features: the step `1 / (ridge t)` with a ridge,
    /// else the adaptive one. It needs a ridge or a radius.
    Ogd,
    /// `Auto`, mixed with boosted trees that learn curves and interactions. It takes no ridge, radius or classes.
    Trees,
}

/// What a [`Model`](super::Model) and its comparator pay. The intercept counts as the weight of a feature that is always 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Objective {
    /// The loss of a prediction.
    pub loss: Loss,
    /// Each round also costs `ridge |weights|^2 / 2`.
    pub ridge: f64,
    /// The largest norm of the weights.
    pub radius: Option<f64>,
}

impl Objective {
    /// An objective with the given ridge (0 for none) and radius.
    pub fn new(loss: Loss, ridge: f64, radius: Option<f64>) -> Result<Self, Error> {
        loss.validate()?;
        match loss.target_kind() {
            TargetKind::Class if ridge != 0.0 || radius.is_some() => {
                return Err(Error::invalid("the multiclass loss", "takes no ridge and no radius"));
            }
            TargetKind::Class | TargetKind::Number | TargetKind::Count | TargetKind::Label => {}
        }
        let radius = radius.map(|radius| check::positive("radius", radius)).transpose()?;
        Ok(Self { loss, ridge: check::non_negative("ridge", ridge)?, radius })
    }

    /// Whether there is a ridge or a radius.
    pub fn is_regularised(&self) -> bool {
        self.ridge > 0.0 || self.radius.is_some()
    }

    /// The ridge of this many rounds together, and the radius.
    pub(crate) fn penalty(&self, rounds: u64) -> Penalty {
        Penalty { ridge: self.ridge * rounds as f64 / 2.0, radius: self.radius }
    }
}

impl From<Loss> for Objective {
    fn from(loss: Loss) -> Self {
        Self { loss, ridge: 0.0, radius: None }
    }
}
