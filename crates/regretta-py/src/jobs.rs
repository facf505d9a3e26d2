//! The use cases that run in one call.

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use regretta::Guarantee;
use regretta::learners::Constrained;
use regretta_report::{Figure, Page};
use regretta_run::audit::Audit;
use regretta_run::portfolio::Fund;
use regretta_run::provision::Planner;
use regretta_run::{Error, Outcome, Series, pulse, state, text};

use crate::bridge::{flat, json, parse, raise, watched};
use crate::set::Set;

/// An outcome in all its forms. Figures are drawn only when they are asked for.
#[pyclass(frozen, module = "regretta._native")]
pub(crate) struct Report {
    #[pyo3(get)]
    json: String,
    #[pyo3(get)]
    text: String,
    #[pyo3(get)]
    arrays: Py<PyDict>,
    page: Page,
}

impl Report {
    pub(crate) fn new(py: Python<'_>, outcome: &impl Outcome, arrays: &[(&str, &[f64])]) -> PyResult<Self> {
        let named = PyDict::new(py);
        arrays
            .iter()
            .try_for_each(|(name, values)| named.set_item(name, PyArray1::from_slice(py, values)))?;
        Ok(Self {
            json: json(outcome)?,
            text: outcome.to_string(),
            arrays: named.unbind(),
            page: outcome.page(),
        })
    }
}

#[pymethods]
impl Report {
    fn html(&self) -> String {
        self.page.to_string()
    }

    fn figures(&self) -> Vec<String> {
        self.page.figures().map(Figure::svg).collect()
    }
}

/// A guarantee in words. Only a simulation's certificate has a `median`.
#[pyfunction]
pub(crate) fn describe(guarantee: &str, median: Option<f64>) -> PyResult<String> {
    let guarantee: Guarantee = parse(guarantee)?;
    let claim = text::simulated_claim(&guarantee, median);
    Ok(format!("{claim}\n{}", text::conditions(&guarantee)).trim_end().to_owned())
}

#[pyfunction]
pub(crate) fn bound(py: Python<'_>, settings: &str) -> PyResult<Report> {
    Report::new(py, &regretta_run::bound::run(parse(settings)?).map_err(raise)?, &[])
}

/// Each row of `log` is a decision, its gradient, the constraints' values, and their gradients.
#[pyfunction]
pub(crate) fn audit(
    py: Python<'_>,
    log: PyReadonlyArray2<'_, f64>,
    set: &Set,
    constraints: usize,
    settings: &str,
) -> PyResult<Report> {
    let mut audit = Audit::new(parse(settings)?, set.0.clone(), constraints, true).map_err(raise)?;
    let (log, dimension) = (log.as_array(), regretta::sets::Set::dimension(&set.0));
    let outcome = watched(py, |monitor| {
        for (index, row) in log.rows().into_iter().enumerate() {
            pulse(monitor, index as u64)?;
            let row = flat(row);
            let (decision, rest) = row.split_at(dimension);
            let (gradient, rest) = rest.split_at(dimension);
            let (values, gradients) = rest.split_at(constraints);
            audit
                .record(decision, Constrained::new(gradient, values, gradients), || format!("row {index}"))
                .map_err(|error| Error::Input(format!("row {index}: {error}")))?;
        }
        Ok(audit.finish("arrays", None))
    })?;
    Report::new(py, &outcome, &[])
}

#[pyfunction]
pub(crate) fn portfolio(
    quotes: PyReadonlyArray2<'_, f64>,
    names: Vec<String>,
    times: PyReadonlyArray1<'_, f64>,
    settings: &str,
    path: Option<PathBuf>,
) -> PyResult<Report> {
    let (py, settings) = (quotes.py(), parse(settings)?);
    let series = Series::from_array(names, flat(quotes.as_array()).into_owned(), &flat(times.as_array()));
    let outcome = watched(py, |monitor| {
        let (fund, outcome) = Fund::play(state::resume(path.as_deref())?, settings, &series, monitor)?;
        path.map(|path| state::save(&fund, &path)).transpose().and(Ok(outcome))
    })?;
    Report::new(
        py,
        &outcome,
        &[("weights", &outcome.periods.weights), ("log_wealth_history", &outcome.periods.log_wealth)],
    )
}

#[pyfunction]
pub(crate) fn provision(
    columns: PyReadonlyArray2<'_, f64>,
    names: Vec<String>,
    times: PyReadonlyArray1<'_, f64>,
    settings: &str,
    path: Option<PathBuf>,
) -> PyResult<Report> {
    let (py, settings) = (columns.py(), parse(settings)?);
    let series = Series::from_array(names, flat(columns.as_array()).into_owned(), &flat(times.as_array()));
    let outcome = watched(py, |monitor| {
        let (planner, outcome) = Planner::play(state::resume(path.as_deref())?, settings, &series, monitor)?;
        path.map(|path| state::save(&planner, &path)).transpose().and(Ok(outcome))
    })?;
    let rounds = &outcome.history;
    Report::new(
        py,
        &outcome,
        &[("demand", &rounds.demand), ("capacity", &rounds.capacity), ("budget", &rounds.budget)],
    )
}
