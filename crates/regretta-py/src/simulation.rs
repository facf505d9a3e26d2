//! Simulations whose work Python hands out, so that it can run on a cluster or in a user's class.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use regretta::learners::Constrained;
use regretta_run::Error;
use regretta_run::simulate::{Runner, Settings, Study};
use regretta_sim::deep::Population;
use regretta_sim::{BatchLearner, Machine, Metric, Plan, Samples, Tally};

use crate::bridge::{flat, json, parse, raise, watched};
use crate::jobs::Report;

type Numbers<'py> = Bound<'py, PyArray1<f64>>;

fn numbers(array: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
    Ok(flat(array.extract::<PyReadonlyArray1<'_, f64>>()?.as_array()).into_owned())
}

/// A Python object that Rust calls while the GIL is released. Its exception interrupts the work, and is raised
/// again afterwards.
struct Callback<'a> {
    object: &'a Py<PyAny>,
    failure: Option<PyErr>,
}

impl Callback<'_> {
    fn call<T>(
        &mut self,
        call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>,
    ) -> Result<T, regretta_sim::Error> {
        Python::attach(|py| call(self.object.bind(py))).map_err(|error| {
            self.failure = Some(error);
            regretta_sim::Error::Interrupted
        })
    }

    /// Asks the object for `count` trials or populations, at most `most` at a time, and shows each array to `visit`.
    fn each(
        &mut self,
        plan: &Plan,
        metric: Option<Metric>,
        count: u64,
        most: usize,
        mut visit: impl FnMut(Vec<f64>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let metric = metric.map(|metric| metric.to_string());
        let arrays: Py<PyIterator> = self.call(|runner| {
            Ok(runner.call1((json(plan.scenario())?, metric, count, most))?.try_iter()?.unbind())
        })?;
        let next = |py: Python<'_>| arrays.bind(py).clone().next().map(|array| numbers(&array?)).transpose();
        while let Some(values) = self.call(|runner| next(runner.py()))? {
            visit(values)?;
        }
        Ok(())
    }
}

impl Runner for Callback<'_> {
    fn trials(
        &mut self,
        plan: &Plan,
        visit: &mut dyn FnMut(&Samples) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut samples = Samples { first_trial: 0, metrics: plan.metrics().to_vec(), values: Vec::new() };
        self.each(plan, None, plan.scenario().trials, plan.batch_trials(), |values| {
            samples.first_trial += (samples.values.len() / samples.metrics.len()) as u64;
            samples.values = values;
            visit(&samples)
        })
    }

    fn populations(&mut self, plan: &Plan, metric: Metric) -> Result<Vec<Population>, Error> {
        let count = plan.scenario().deep_tail.unwrap_or_default().populations;
        let mut populations = Vec::new();
        self.each(plan, Some(metric), count, count as usize, |values| {
            populations.extend(Population::from_numbers(&values));
            Ok(())
        })?;
        Ok(populations)
    }
}

impl BatchLearner for Callback<'_> {
    fn decide(&mut self, decisions: &mut [f64]) -> Result<(), regretta_sim::Error> {
        // The Python side has checked the shape.
        let asked = self.call(|learner| numbers(&learner.call_method0("ask")?))?;
        decisions.copy_from_slice(&asked);
        Ok(())
    }

    fn observe(&mut self, feedback: Constrained<'_>) -> Result<(), regretta_sim::Error> {
        self.call(|learner| {
            let array = |values| PyArray1::from_slice(learner.py(), values);
            learner
                .call_method1(
                    "tell",
                    (array(feedback.gradient), array(feedback.values), array(feedback.gradients)),
                )
                .map(drop)
        })
    }
}

#[pyclass(frozen, module = "regretta._native")]
pub(crate) struct Simulation {
    study: Study,
    machine: Machine,
}

impl Simulation {
    fn plan(&self) -> PyResult<&Plan> {
        self.study.single().ok_or_else(|| PyValueError::new_err("this is more than one run"))
    }
}

#[pymethods]
impl Simulation {
    #[new]
    fn new(settings: &str, scenario: Option<&str>) -> PyResult<Self> {
        let settings: Settings = parse(settings)?;
        let study = settings.study(scenario.map(parse).transpose()?).map_err(raise)?;
        Ok(Self { study, machine: settings.machine().map_err(raise)? })
    }

    fn has_deep_tail(&self) -> bool {
        self.study.has_deep_tail()
    }

    /// The metrics and the number of trials, unless there is no memory to keep them all. A comparison has none.
    fn sample_shape(&self) -> PyResult<(Vec<String>, u64)> {
        let Some(plan) = self.study.single() else { return Ok((Vec::new(), 0)) };
        let trials = plan.scenario().trials;
        let bytes = 8.0 * trials as f64 * plan.metrics().len() as f64 + Tally::bytes(plan);
        regretta_sim::Error::unless_memory(
            bytes,
            "the samples of these trials",
            "pass samples=False, or ask for fewer",
        )
        .map_err(raise)?;
        Ok((plan.metrics().iter().map(ToString::to_string).collect(), trials))
    }

    /// The metrics of these trials, one trial after another. `learner` stands in for the learner `own`.
    fn play<'py>(
        &self,
        py: Python<'py>,
        start: u64,
        stop: u64,
        learner: Option<Py<PyAny>>,
    ) -> PyResult<Numbers<'py>> {
        let plan = self.plan()?;
        let mut callback = learner.as_ref().map(|object| Callback { object, failure: None });
        let samples = watched(py, |monitor| {
            Ok(match &mut callback {
                Some(learner) => plan.run_batch(start..stop, learner)?,
                None => plan.run(start..stop, self.machine, &|_| monitor.keep_waiting())?,
            })
        });
        let samples = callback.and_then(|callback| callback.failure).map_or(samples, Err)?;
        Ok(PyArray1::from_vec(py, samples.values))
    }

    /// These populations of a metric's deep tail.
    fn populations<'py>(
        &self,
        py: Python<'py>,
        metric: &str,
        start: u64,
        stop: u64,
    ) -> PyResult<Vec<Numbers<'py>>> {
        let plan = self.plan()?;
        let found = plan.deep_metrics().into_iter().find(|held| held.to_string() == metric);
        let metric = found.ok_or_else(|| PyValueError::new_err(format!("{metric} has no deep tail")))?;
        let populations = watched(py, |monitor| {
            Ok(plan.populations(metric, start..stop, self.machine, &|_| monitor.keep_waiting())?)
        })?;
        Ok(populations.iter().map(|population| PyArray1::from_vec(py, population.to_numbers())).collect())
    }

    /// Plays every run. `runner(scenario, metric, count, most)` yields what `play` or `populations` gives, in order.
    fn run(&self, py: Python<'_>, runner: Py<PyAny>) -> PyResult<Report> {
        let mut callback = Callback { object: &runner, failure: None };
        let outcome = watched(py, |monitor| self.study.run(&mut callback, None, monitor));
        Report::new(py, &callback.failure.map_or(outcome, Err)?, &[])
    }
}
