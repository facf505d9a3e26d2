//! A learner and its certifier behind `ask` and `tell`.

use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use regretta::certificates::Certifier;
use regretta::learners::{
    AnyLearner, Constrained, DualSteps, DualUpdate, ExponentialPenalty, Ogd, OnePoint, PrimalDual, Setup,
    Step, TwoPoint,
};
use regretta::sets::{AnySet, Set as _};
use regretta::{Error, Learner as _, check};
use regretta_run::audit;
use regretta_run::state::State;
use serde::{Deserialize, Serialize};

use crate::bridge::{flat, json, parse, pickled, raise, unpickled};
use crate::set::Set;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Recipe {
    Ogd {
        step: Step,
        start: Option<Vec<f64>>,
    },
    Bandit {
        points: u8,
        strong_convexity: f64,
        probe_radius: f64,
        seed: u64,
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
    Outside {},
}

#[derive(Serialize, Deserialize)]
enum Player {
    Ogd(Ogd<AnySet>),
    OnePoint(OnePoint<AnySet>),
    TwoPoint(TwoPoint<AnySet>),
    PrimalDual(PrimalDual<AnySet>),
    Named(AnyLearner),
    ExponentialPenalty(ExponentialPenalty<AnySet>),
    /// The user's own algorithm, whose decisions are only certified.
    Outside,
}

impl Recipe {
    fn make(self, set: AnySet, constraints: usize) -> Result<Player, Error> {
        Ok(match self {
            Self::Ogd { step, start: None } => Player::Ogd(Ogd::new(set, step)?),
            Self::Ogd { step, start: Some(start) } => Player::Ogd(Ogd::new(set, step)?.starting_at(&start)?),
            Self::Bandit { points, strong_convexity, probe_radius, seed } => match points {
                1 => Player::OnePoint(OnePoint::new(set, strong_convexity, probe_radius, seed)?),
                2 => Player::TwoPoint(TwoPoint::new(set, strong_convexity, probe_radius, seed)?),
                _ => return Err(Error::invalid("points", format!("must be 1 or 2, got {points}"))),
            },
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

#[derive(Serialize, Deserialize)]
struct Run {
    player: Player,
    certifier: Certifier<AnySet>,
    rounds: u64,
    asked: bool,
}

impl State for Run {
    const KIND: &'static str = "learner";
}

type Vector<'py> = PyReadonlyArray1<'py, f64>;

impl Run {
    /// The coming decision, or both probes one after the other.
    fn decision(&self) -> Vec<f64> {
        match &self.player {
            Player::Ogd(learner) => learner.decide().to_vec(),
            Player::OnePoint(learner) => learner.decide().to_vec(),
            Player::TwoPoint(learner) => learner.probes().concat(),
            Player::PrimalDual(learner) => learner.decide().to_vec(),
            Player::Named(learner) => learner.decide().to_vec(),
            Player::ExponentialPenalty(learner) => learner.decide().to_vec(),
            Player::Outside => Vec::new(),
        }
    }

    /// The certifier goes first: it makes every check that the learner would.
    fn observe(&mut self, decision: &[f64], feedback: Constrained<'_>) -> Result<(), Error> {
        let values = feedback.values;
        match &mut self.player {
            Player::OnePoint(learner) => {
                check::vector("value", values, 1).and_then(|()| learner.observe([values[0]]))
            }
            Player::TwoPoint(learner) => {
                check::vector("values", values, 2).and_then(|()| learner.observe([values[0], values[1]]))
            }
            player => self.certifier.record_constrained(decision, feedback).and_then(|()| match player {
                Player::Ogd(learner) => learner.observe(feedback.gradient),
                Player::Named(learner) => learner.observe(feedback.gradient),
                Player::ExponentialPenalty(learner) => learner.observe(feedback),
                Player::PrimalDual(learner) => learner.observe(feedback),
                _ => Ok(()),
            }),
        }
    }
}

/// Threads take turns at the lock. Nothing calls into Python while it is held, so it cannot deadlock with the GIL.
#[pyclass(frozen, module = "regretta._native")]
pub(crate) struct Learner(Mutex<Run>);

impl Learner {
    fn run(&self) -> MutexGuard<'_, Run> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Learner {
    #[new]
    fn new(set: &Set, recipe: &str, constraints: usize, knowledge: &str) -> PyResult<Self> {
        if constraints > 0 {
            Constrained::check_size(set.0.dimension(), constraints).map_err(raise)?;
        }
        let player = parse::<Recipe>(recipe)?.make(set.0.clone(), constraints).map_err(raise)?;
        let certifier =
            parse::<audit::Settings>(knowledge)?.certifier(set.0.clone(), constraints).map_err(raise)?;
        Ok(Self(Run { player, certifier, rounds: 0, asked: false }.into()))
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        unpickled::<Run>(bytes).map(|run| Self(run.into()))
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        pickled(&*self.run())
    }

    fn ask<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        let mut run = self.run();
        run.asked = true;
        let decision = run.decision();
        drop(run);
        PyArray1::from_vec(py, decision)
    }

    /// `decision` is `None` for the one that was asked for.
    fn tell(
        &self,
        decision: Option<Vector<'_>>,
        gradient: Vector<'_>,
        values: Vector<'_>,
        gradients: Vector<'_>,
    ) -> PyResult<()> {
        let [gradient, values, gradients] =
            [&gradient, &values, &gradients].map(|array| flat(array.as_array()));
        let mut run = self.run();
        let decision = match &decision {
            Some(decision) => flat(decision.as_array()),
            None if run.asked => run.decision().into(),
            None => return Err(PyRuntimeError::new_err("call ask() before each tell()")),
        };
        run.observe(&decision, Constrained::new(&gradient, &values, &gradients)).map_err(raise)?;
        run.rounds += 1;
        run.asked = false;
        Ok(())
    }

    fn rounds(&self) -> u64 {
        self.run().rounds
    }

    fn average(&self) -> Vec<f64> {
        self.run().certifier.average().to_vec()
    }

    fn multipliers(&self) -> Vec<f64> {
        if let Player::PrimalDual(learner) = &self.run().player {
            learner.multipliers().to_vec()
        } else {
            Vec::new()
        }
    }

    fn certificate(&self) -> PyResult<String> {
        let run = self.run();
        let certificate = run.certifier.certificate();
        json(&match run.player {
            Player::OnePoint(_) | Player::TwoPoint(_) => certificate.withdraw(
                "a bandit learner sees no unbiased gradient; regretta.bound(value_noise=...) gives B5",
            ),
            _ => certificate,
        })
    }

    fn excess_risk(&self) -> PyResult<String> {
        json(&self.run().certifier.excess_risk())
    }

    fn limits(&self) -> PyResult<String> {
        json(&self.run().certifier.limits())
    }
}
