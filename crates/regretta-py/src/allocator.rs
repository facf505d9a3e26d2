//! The state of `allocate`, asked and told one choice at a time.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use regretta_run::allocate::Live;

use crate::bridge::{json, parse, raise, watched};
use crate::jobs::Report;

/// Threads may share it, as those of a web server do.
#[pyclass(frozen, module = "regretta._native")]
pub(crate) struct Allocator(Mutex<Live>);

impl Allocator {
    fn of(live: Result<Live, regretta_run::Error>) -> PyResult<Self> {
        live.map(|live| Self(Mutex::new(live))).map_err(raise)
    }

    /// Whoever holds the lock never waits for the GIL, so the two cannot deadlock.
    fn live(&self) -> MutexGuard<'_, Live> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[pymethods]
impl Allocator {
    #[new]
    fn new(settings: &str, max_pending: Option<usize>) -> PyResult<Self> {
        Self::of(Live::new(parse(settings)?, max_pending))
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Self::of(Live::from_bytes("the pickle", bytes))
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        Ok(self.live().to_bytes()?)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        Self::of(Live::load(&path))
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.live().save(&path).map_err(raise)
    }

    fn actions(&self) -> Vec<String> {
        self.live().actions().to_vec()
    }

    fn ask(&self, py: Python<'_>, context: &str) -> PyResult<(u64, usize, f64)> {
        let choice = watched(py, |monitor| self.live().ask(context, monitor))?;
        Ok((choice.id, choice.action, choice.probability))
    }

    fn tell(&self, id: u64, reward: f64) -> PyResult<()> {
        self.live().tell(id, reward).map_err(raise)
    }

    fn certificate(&self) -> PyResult<String> {
        json(&self.live().certificate())
    }

    fn result(&self, py: Python<'_>) -> PyResult<Report> {
        let outcome = self.live().result().map_err(raise)?;
        Report::new(py, &outcome, &[])
    }
}
