//! What Dask's workers run, and how its client merges their results.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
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

/// Runs a task on all the rows of some keys. `places` are their numbers in the whole table, which has these `keys`.
#[pyfunction]
pub(crate) fn run_share(
    py: Python<'_>,
    task: &str,
    settings: &str,
    mut rows: Frame,
    places: PyReadonlyArray1<'_, u64>,
    keys: Frame,
    delta: Option<f64>,
) -> PyResult<String> {
    let (task, delta) = (Replay::new(task, &parse(settings)?, None).map_err(raise)?, checked_delta(delta)?);
    rows.0.places = places.as_array().to_vec();
    let (frame, keys) = (Some(&rows.0), Some(&keys.0));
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
