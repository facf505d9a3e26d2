//! What Dask's workers run, and how its client merges their results.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator};
use regretta_run::tasks::Replay;
use regretta_run::{Caller, Error, Finished, Unwatched};

use crate::bridge::{checked_delta, parse, raise, watched};
use crate::frame::Frame;
use crate::jobs::Report;

/// The positions of some columns, matched as every setting's are.
#[pyfunction]
pub(crate) fn find_names(names: Vec<String>, wanted: Vec<String>) -> PyResult<Vec<usize>> {
    let missing = |name| {
        PyValueError::new_err(format!("the data: there is no column {name:?}; the columns are {names:?}"))
    };
    wanted.iter().map(|name| regretta_data::find_name(&names, name).ok_or_else(|| missing(name))).collect()
}

/// Runs a task on some rows, whose numbers in the whole table are `places`. With the whole table's `keys`, the result
/// is what [`merge_keys`] takes.
#[pyfunction]
pub(crate) fn run_share(
    py: Python<'_>,
    task: &str,
    settings: &str,
    mut rows: Frame,
    places: PyReadonlyArray1<'_, u64>,
    keys: Option<Frame>,
    delta: Option<f64>,
) -> PyResult<String> {
    let (task, delta) = (Replay::new(task, &parse(settings)?, None).map_err(raise)?, checked_delta(delta)?);
    rows.0.places = places.as_array().to_vec();
    let (frame, keys) = (Some(&rows.0), keys.as_ref().map(|keys| &keys.0));
    // The client gives the warnings.
    py.detach(|| task.run(&Caller { frame, keys, delta, ..Caller::new(&Unwatched) }).map(|share| share.json))
        .map_err(raise)
}

/// A merged result, with a warning for each finding as a run on one machine gives.
fn merged(
    py: Python<'_>,
    delta: Option<f64>,
    merge: impl FnOnce(&Caller<'_>) -> Result<Finished, Error> + Send,
) -> PyResult<Report> {
    let finished = watched(py, |monitor| {
        let finished = merge(&Caller { delta, wants_arrays: true, ..Caller::new(monitor) })?;
        finished.attention.iter().for_each(|finding| monitor.warn(finding));
        Ok(finished)
    })?;
    Report::of(py, finished)
}

#[pyfunction]
pub(crate) fn merge_keys(py: Python<'_>, shares: Vec<String>, delta: Option<f64>) -> PyResult<Report> {
    merged(py, delta, |caller| regretta_run::merge_keys(&shares, caller))
}

/// `parts` gives the bytes of each part's state, so that one at a time is in memory.
#[pyfunction]
pub(crate) fn merge_audits(py: Python<'_>, parts: Py<PyIterator>, delta: Option<f64>) -> PyResult<Report> {
    let next = |py: Python<'_>| {
        let bytes = |part: PyResult<Bound<'_, PyAny>>| Ok(part?.cast::<PyBytes>()?.as_bytes().to_vec());
        parts.bind(py).clone().next().map(bytes)
    };
    let mut failure: Option<PyErr> = None;
    let report = merged(py, delta, |caller| {
        let states = std::iter::from_fn(|| Python::attach(next)?.map_err(|error| failure = Some(error)).ok());
        let named = (1..).map(|number| format!("part {number} of the log")).zip(states);
        let finished = regretta_run::audit::merge_audits(named, caller);
        // The first parts alone are no result.
        if failure.is_some() { Err(Error::Interrupted) } else { finished }
    });
    failure.map_or(report, Err)
}
