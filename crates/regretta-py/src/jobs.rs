//! The use cases that run in one call.

use std::collections::HashMap;

use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use regretta::Guarantee;
use regretta_report::{Figure, Page};
use regretta_run::tasks::Replay;
use regretta_run::{Caller, Finished, Outcome, Unwatched, text};
use serde_json::value::RawValue;

use crate::bridge::{checked_delta, parse, raise, watched};
use crate::frame::Frame;
use crate::set::Set;

/// An outcome in all its forms. Figures are drawn only when they are asked for.
#[pyclass(frozen, module = "regretta._native")]
pub(crate) struct Report {
    json: String,
    #[pyo3(get)]
    text: String,
    #[pyo3(get)]
    arrays: Py<PyDict>,
    page: Page,
}

impl Report {
    /// An outcome, with more arrays beside its own.
    pub(crate) fn new(py: Python<'_>, outcome: &impl Outcome, arrays: &[(&str, &[f64])]) -> PyResult<Self> {
        let caller = Caller { wants_arrays: true, ..Caller::new(&Unwatched) };
        let mut finished = Finished::new(outcome, &caller).map_err(raise)?;
        finished.arrays.extend(arrays.iter().map(|&(name, values)| (name.to_owned(), values.to_vec())));
        Self::of(py, finished)
    }

    pub(crate) fn of(py: Python<'_>, finished: Finished) -> PyResult<Self> {
        let arrays = PyDict::new(py);
        for (name, values) in finished.arrays {
            arrays.set_item(name, PyArray1::from_vec(py, values))?;
        }
        let page = finished.page.unwrap_or_else(|| Page::new("regretta", []));
        Ok(Self { json: finished.json, text: finished.summary, arrays: arrays.unbind(), page })
    }
}

#[pymethods]
impl Report {
    /// Each key of the JSON object in order, with its value as JSON.
    fn fields(&self) -> PyResult<Vec<(String, &str)>> {
        let fields: HashMap<String, &RawValue> =
            serde_json::from_str(&self.json).map_err(|error| PyValueError::new_err(error.to_string()))?;
        let mut fields: Vec<_> = fields.into_iter().map(|(name, value)| (name, value.get())).collect();
        fields.sort_unstable_by_key(|(_, value)| value.as_ptr());
        Ok(fields)
    }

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

/// Runs a task on a file or a frame. A `set` stands in for the one that the settings describe.
#[pyfunction]
pub(crate) fn run(
    py: Python<'_>,
    task: &str,
    settings: &str,
    file: Option<&str>,
    frame: Option<Frame>,
    delta: Option<f64>,
    set: Option<&Set>,
) -> PyResult<Report> {
    let mut task = Replay::new(task, &parse(settings)?, file).map_err(raise)?;
    let delta = checked_delta(delta)?;
    if let (Replay::Audit(job), Some(set)) = (&mut task, set) {
        job.0.flags.set = Some(set.0.clone());
    }
    let frame = frame.as_ref().map(|frame| &frame.0);
    let finished = watched(py, |monitor| {
        task.run(&Caller { frame, delta, wants_arrays: true, ..Caller::new(monitor) })
    })?;
    Report::of(py, finished)
}
