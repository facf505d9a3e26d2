//! A simulation in two steps, so that ranges of trials can be played anywhere and then merged.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use regretta_run::simulate::{self, Outcome, Settings};
use regretta_sim::{Machine, Plan, Samples, Tally};

use crate::bridge::{flat, json, parse, raise, watched};
use crate::jobs::Report;

#[pyclass(frozen, module = "regretta._native")]
pub(crate) struct Simulation {
    plan: Plan,
    machine: Machine,
}

#[pymethods]
impl Simulation {
    #[new]
    fn new(settings: &str, scenario: Option<&str>) -> PyResult<Self> {
        let settings: Settings = parse(settings)?;
        let plan = settings.plan(scenario.map(parse).transpose()?).map_err(raise)?;
        Ok(Self { plan, machine: settings.machine().map_err(raise)? })
    }

    fn scenario(&self) -> PyResult<String> {
        json(self.plan.scenario())
    }

    fn metrics(&self) -> Vec<String> {
        self.plan.metrics().iter().copied().map(simulate::key).collect()
    }

    /// The metrics of these trials, one trial after another.
    fn play<'py>(&self, py: Python<'py>, start: u64, stop: u64) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let samples = watched(py, |monitor| simulate::play(&self.plan, start..stop, self.machine, monitor))?;
        Ok(PyArray1::from_vec(py, samples.values))
    }

    /// Takes what `play` gave for all the trials, in order.
    fn merge(&self, batches: &Bound<'_, PyAny>) -> PyResult<Report> {
        let (py, mut tally) = (batches.py(), Tally::new(&self.plan).map_err(raise)?);
        let mut samples =
            Samples { first_trial: 0, metrics: self.plan.metrics().to_vec(), values: Vec::new() };
        for batch in batches.try_iter()? {
            samples.first_trial += (samples.values.len() / samples.metrics.len()) as u64;
            samples.values = flat(batch?.extract::<PyReadonlyArray1<'_, f64>>()?.as_array()).into_owned();
            tally.absorb(&samples);
        }
        Report::new(py, &py.detach(|| Outcome::new(&self.plan, tally.finish())), &[])
    }
}
