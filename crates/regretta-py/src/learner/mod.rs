//! A learner and its certifier behind `ask` and `tell`.

mod player;

use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::{PyArray1, PyReadonlyArray1};
use player::{Player, Recipe};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use regretta::certificates::Certifier;
use regretta::learners::Constrained;
use regretta::sets::{AnySet, Set as _};
use regretta_run::audit;
use regretta_run::state::State;
use serde::{Deserialize, Serialize};

use crate::bridge::{flat, json, parse, pickled, raise, unpickled};
use crate::set::Set;

#[derive(Serialize, Deserialize)]
struct Run {
    player: Player,
    certifier: Certifier<AnySet>,
    rounds: u64,
    asked: bool,
}

impl State for Run {
    const KIND: &'static str = "learner";

    fn validate(&self) -> Result<(), regretta::Error> {
        self.player.validate().and_then(|()| self.certifier.validate())
    }
}

type Vector<'py> = PyReadonlyArray1<'py, f64>;

impl Run {
    /// The certifier goes first: it makes every check that the learner would.
    fn observe(
        &mut self,
        decision: Option<&[f64]>,
        feedback: Constrained<'_>,
    ) -> Result<(), regretta::Error> {
        if !self.player.certifies_itself() {
            let decision = decision.map_or_else(|| self.player.decision(), Into::into);
            self.certifier.record_constrained(&decision, feedback)?;
        }
        self.player.observe(feedback)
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
        let decision = run.player.decision().into_owned();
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
        if decision.is_none() && !run.asked {
            return Err(PyRuntimeError::new_err("call ask() before each tell()"));
        }
        let decision = decision.as_ref().map(|decision| flat(decision.as_array()));
        run.observe(decision.as_deref(), Constrained::new(&gradient, &values, &gradients)).map_err(raise)?;
        run.rounds += 1;
        run.asked = false;
        Ok(())
    }

    fn rounds(&self) -> u64 {
        self.run().rounds
    }

    /// The gradients taken.
    fn samples(&self) -> u64 {
        let run = self.run();
        if let Player::Sgd(learner) = &run.player { learner.samples() } else { run.rounds }
    }

    fn average(&self) -> Vec<f64> {
        let run = self.run();
        if let Player::Sgd(learner) = &run.player { learner.solution() } else { run.certifier.average() }
            .to_vec()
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
        json(&match &run.player {
            Player::OnePoint(learner) => learner.certificate(),
            Player::TwoPoint(learner) => learner.certificate(),
            _ => run.certifier.certificate(),
        })
    }

    fn excess_risk(&self) -> PyResult<String> {
        let run = self.run();
        json(&match &run.player {
            Player::Sgd(learner) => learner.excess_risk(),
            _ => run.certifier.excess_risk(),
        })
    }

    fn limits(&self) -> PyResult<String> {
        json(&self.run().certifier.limits())
    }
}
