//! The learners that Python can make.

use std::borrow::Cow;

use regretta::learners::{
    AnyLearner, Bandit, Constrained, DualSteps, DualUpdate, ExponentialPenalty, Ogd, OnePoint, PrimalDual,
    Setup, Step, TwoPoint,
};
use regretta::sets::{AnySet, Set};
use regretta::sgd::Sgd;
use regretta::{Error, Learner, check};
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Recipe {
    Ogd {
        step: Step,
        start: Option<Vec<f64>>,
    },
    Bandit {
        points: u8,
        strong_convexity: f64,
        probe_radius: f64,
        seed: u64,
        baseline: bool,
        gradient_bound: Option<f64>,
        smoothness: Option<f64>,
        delta: f64,
    },
    PrimalDual {
        update: DualUpdate,
        horizon: u64,
        gradient_bound: f64,
        step: Option<f64>,
        dual_step: Option<f64>,
    },
    Named {
        name: String,
        strong_convexity: f64,
        horizon: Option<u64>,
        step: Option<f64>,
    },
    ExponentialPenalty {
        horizon: u64,
        gradient_bound: f64,
    },
    Sgd {
        strong_convexity: f64,
        gradient_bound: f64,
        delta: f64,
        start: Option<Vec<f64>>,
    },
    Outside {},
}

#[derive(Serialize, Deserialize)]
pub(super) enum Player {
    Ogd(Ogd<AnySet>),
    OnePoint(OnePoint<AnySet>),
    TwoPoint(TwoPoint<AnySet>),
    PrimalDual(PrimalDual<AnySet>),
    Named(AnyLearner),
    ExponentialPenalty(ExponentialPenalty<AnySet>),
    Sgd(Sgd<AnySet>),
    /// The user's own algorithm, whose decisions are only certified.
    Outside,
}

fn certified<const POINTS: usize>(
    learner: Bandit<AnySet, POINTS>,
    gradient_bound: Option<f64>,
    smoothness: Option<f64>,
    delta: f64,
) -> Result<Bandit<AnySet, POINTS>, Error> {
    match gradient_bound {
        Some(bound) => learner.certified(bound, smoothness, delta),
        None => Ok(learner),
    }
}

impl Recipe {
    pub(super) fn make(self, set: AnySet, constraints: usize) -> Result<Player, Error> {
        Ok(match self {
            Self::Ogd { step, start: None } => Player::Ogd(Ogd::new(set, step)?),
            Self::Ogd { step, start: Some(start) } => Player::Ogd(Ogd::new(set, step)?.starting_at(&start)?),
            Self::Bandit {
                points,
                strong_convexity,
                probe_radius,
                seed,
                baseline,
                gradient_bound,
                smoothness,
                delta,
            } => match points {
                1 => {
                    let learner = OnePoint::new(set, strong_convexity, probe_radius, seed)?;
                    let learner = if baseline { learner.with_baseline() } else { learner };
                    Player::OnePoint(certified(learner, gradient_bound, smoothness, delta)?)
                }
                2 if baseline => return Err(Error::invalid("baseline", "is for one point; two need none")),
                2 => {
                    let learner = TwoPoint::new(set, strong_convexity, probe_radius, seed)?;
                    Player::TwoPoint(certified(learner, gradient_bound, smoothness, delta)?)
                }
                _ => return Err(Error::invalid("points", format!("must be 1 or 2, got {points}"))),
            },
            Self::Sgd { strong_convexity, gradient_bound, delta, start } => {
                let learner = Sgd::new(set, strong_convexity, gradient_bound, delta)?;
                Player::Sgd(if let Some(start) = start { learner.starting_at(&start)? } else { learner })
            }
            Self::PrimalDual { update, horizon, gradient_bound, step, dual_step } => {
                let balanced = DualSteps::balanced(set.diameter(), gradient_bound, horizon)?;
                let steps =
                    DualSteps::new(step.unwrap_or(balanced.primal), dual_step.unwrap_or(balanced.dual))?;
                Player::PrimalDual(PrimalDual::new(set, constraints, steps, update)?)
            }
            Self::Named { name, strong_convexity, horizon, step } => {
                let mut setup = Setup::new(set);
                setup.strong_convexity = strong_convexity;
                setup.horizon = horizon;
                setup.step = step;
                Player::Named(AnyLearner::named(&name, &setup)?)
            }
            Self::ExponentialPenalty { horizon, gradient_bound } => Player::ExponentialPenalty(
                ExponentialPenalty::new(set, constraints, gradient_bound, horizon)?,
            ),
            Self::Outside {} => Player::Outside,
        })
    }
}

impl Player {
    /// The coming decision, or both probes one after the other.
    pub(super) fn decision(&self) -> Cow<'_, [f64]> {
        match self {
            Self::Ogd(learner) => learner.decide().into(),
            Self::OnePoint(learner) => learner.decide().into(),
            Self::TwoPoint(learner) => learner.probes().concat().into(),
            Self::PrimalDual(learner) => learner.decide().into(),
            Self::Named(learner) => learner.decide().into(),
            Self::ExponentialPenalty(learner) => learner.decide().into(),
            Self::Sgd(learner) => learner.ask().into(),
            Self::Outside => Cow::default(),
        }
    }

    pub(super) fn certifies_itself(&self) -> bool {
        matches!(self, Self::OnePoint(_) | Self::TwoPoint(_) | Self::Sgd(_))
    }

    /// A bandit's losses come as the `values`, and a batch as the `gradient`.
    pub(super) fn observe(&mut self, feedback: Constrained<'_>) -> Result<(), Error> {
        let Constrained { gradient, values, .. } = feedback;
        match self {
            Self::Ogd(learner) => learner.observe(gradient),
            Self::OnePoint(learner) => {
                check::vector("value", values, 1).and_then(|()| learner.observe([values[0]]))
            }
            Self::TwoPoint(learner) => {
                check::vector("values", values, 2).and_then(|()| learner.observe([values[0], values[1]]))
            }
            Self::PrimalDual(learner) => learner.observe(feedback),
            Self::Named(learner) => learner.observe(gradient),
            Self::ExponentialPenalty(learner) => learner.observe(feedback),
            Self::Sgd(learner) => learner.tell(gradient),
            Self::Outside => Ok(()),
        }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Ogd(learner) => learner.validate(),
            Self::OnePoint(learner) => learner.validate(),
            Self::TwoPoint(learner) => learner.validate(),
            Self::PrimalDual(learner) => learner.validate(),
            Self::Named(learner) => learner.validate(),
            Self::ExponentialPenalty(learner) => learner.validate(),
            Self::Sgd(learner) => learner.validate(),
            Self::Outside => Ok(()),
        }
    }
}
