//! Any task, asked and told one round at a time. Ids, rows, outcomes and decisions cross as JSON.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use regretta_run::tasks::Serve;
use regretta_run::{Caller, Error, Monitor};

use crate::bridge::{checked_delta, parse, watched};
use crate::jobs::Report;

/// Threads may share it, as those of a web server do.
#[pyclass(frozen, module = "regretta._native")]
pub(crate) struct Session(Mutex<regretta_run::LiveSession>);

impl Session {
    /// The lock is taken without the GIL, so the two cannot deadlock.
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut regretta_run::LiveSession, &dyn Monitor) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        watched(py, |monitor| work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner), monitor))
    }
}

#[pymethods]
impl Session {
    /// `stored` is the name and the bytes of a state to go on from.
    #[new]
    fn new(
        py: Python<'_>,
        task: &str,
        settings: &str,
        delta: Option<f64>,
        stored: Option<(String, Vec<u8>)>,
    ) -> PyResult<Self> {
        let (settings, delta) = (parse(settings)?, checked_delta(delta)?);
        // A result has a report, but no arrays, which would grow for ever.
        let report = Some(Path::new(""));
        let session = watched(py, |monitor| {
            Serve::new(task, &settings)?.open(stored, &Caller { delta, report, ..Caller::new(monitor) })
        })?;
        Ok(Self(session.into()))
    }

    fn start(&self, py: Python<'_>, columns: Vec<String>) -> PyResult<()> {
        self.with(py, |session, monitor| session.start(columns, monitor))
    }

    fn ask(&self, py: Python<'_>, id: &str, row: &str, served: Option<f64>) -> PyResult<String> {
        self.with(py, |session, monitor| session.ask(id, row, served, monitor))
    }

    fn tell(&self, py: Python<'_>, id: &str, outcome: &str) -> PyResult<()> {
        self.with(py, |session, monitor| session.tell(id, outcome, monitor))
    }

    fn forget(&self, py: Python<'_>, id: &str) -> PyResult<()> {
        self.with(py, |session, _| session.forget(id))
    }

    fn pending(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.with(py, |session, _| Ok(session.pending().into_iter().map(str::to_owned).collect()))
    }

    fn result(&self, py: Python<'_>) -> PyResult<Report> {
        Report::of(py, self.with(py, |session, monitor| session.result(monitor))?)
    }

    fn to_bytes(&self, py: Python<'_>) -> PyResult<Option<Vec<u8>>> {
        self.with(py, |session, _| session.encode())
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.with(py, |session, _| session.save(&path))
    }
}
