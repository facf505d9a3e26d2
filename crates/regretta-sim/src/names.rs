//! The learners that a scenario can name.

use std::fmt;
use std::str::FromStr;

use regretta::learners::AnyLearner;
use serde::{Deserialize, Serialize};

/// A learner. As text it is the variant's name in kebab case, or the registered name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum LearnerName {
    /// `Paper`, or under constraints `DriftPlusPenalty`, as the printed steps have no guarantee.
    #[default]
    Auto,
    /// The step `1 / (alpha t)`; under constraints, primal-dual descent with the steps as printed.
    Paper,
    /// The step `1 / (rho alpha t)`.
    Damped,
    /// A constant step.
    Constant,
    /// The step that needs no constants.
    Adaptive,
    /// One loss value a round.
    OnePoint,
    /// Two loss values a round.
    TwoPoint,
    /// The paper's update with steps of order `1 / sqrt T`.
    PrimalDual,
    /// Drift-plus-penalty.
    DriftPlusPenalty,
    /// Primal-dual descent, damped so that the decision settles.
    DampedPrimalDual,
    /// For constraints that must hold in each round.
    ExponentialPenalty,
    /// One of [`AnyLearner::NAMES`].
    Registered(&'static str),
    /// A learner that the caller supplies, as with [`Plan::with_learner`](crate::Plan::with_learner).
    Own,
}

impl LearnerName {
    /// Every learner that is built in.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let steps = [Self::Paper, Self::Damped, Self::Constant, Self::Adaptive];
        let others = [
            Self::OnePoint,
            Self::TwoPoint,
            Self::PrimalDual,
            Self::DriftPlusPenalty,
            Self::DampedPrimalDual,
            Self::ExponentialPenalty,
        ];
        steps.into_iter().chain(AnyLearner::NAMES.iter().copied().map(Self::Registered)).chain(others)
    }

    /// Their names, with commas between.
    pub fn listed() -> String {
        Self::all().map(Self::as_str).collect::<Vec<_>>().join(", ")
    }

    /// The name as text.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Paper => "paper",
            Self::Damped => "damped",
            Self::Constant => "constant",
            Self::Adaptive => "adaptive",
            Self::OnePoint => "one-point",
            Self::TwoPoint => "two-point",
            Self::PrimalDual => "primal-dual",
            Self::DriftPlusPenalty => "drift-plus-penalty",
            Self::DampedPrimalDual => "damped-primal-dual",
            Self::ExponentialPenalty => "exponential-penalty",
            Self::Registered(name) => name,
            Self::Own => "own",
        }
    }
}

impl fmt::Display for LearnerName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl FromStr for LearnerName {
    type Err = regretta::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut names = Self::all().chain([Self::Auto, Self::Own]);
        names.find(|name| name.as_str().eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
            regretta::Error::invalid(
                "the learner",
                format!("must be one of {}, got {text:?}", Self::listed()),
            )
        })
    }
}

impl Serialize for LearnerName {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

impl<'de> Deserialize<'de> for LearnerName {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
