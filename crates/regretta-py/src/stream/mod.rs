//! The state of `learn`, fed from matrices or from dicts. Threads take turns on it.

mod batch;
mod dicts;
mod matrix;
mod served;

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use regretta::intervals::Intervals;
use regretta::tasks::Task;
use regretta_run::learn::{self, StoredStream};

use crate::bridge::{flat, json, parse, raise};
use batch::{Batch, Held, Outcome, write};
use dicts::Record;

type Numbers<'py> = Bound<'py, PyArray1<f64>>;
type Weights = (f64, Vec<(String, f64)>);

#[pyclass(module = "regretta._native", frozen)]
pub(crate) struct Stream(Mutex<Held>);

impl Stream {
    fn of(stored: StoredStream) -> Self {
        Self(Mutex::new(Held::new(stored)))
    }

    fn lock(&self, py: Python<'_>) -> MutexGuard<'_, Held> {
        self.0.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    fn read<T>(&self, py: Python<'_>, read: impl FnOnce(&learn::Stream) -> T) -> T {
        read(&self.lock(py).stored.state)
    }
}

fn outcomes(targets: &PyReadonlyArray1<'_, f64>, weights: &PyReadonlyArray1<'_, f64>) -> Vec<Outcome> {
    let weights = flat(weights.as_array());
    targets.as_array().iter().zip(&*weights).map(|(&target, &weight)| Outcome { target, weight }).collect()
}

#[pymethods]
impl Stream {
    #[new]
    fn new(settings: &str, columns: Vec<String>) -> PyResult<Self> {
        let mut stream = learn::Stream::new(parse(settings)?).map_err(raise)?;
        columns.iter().for_each(|name| stream.add_column(name));
        Ok(Self::of(StoredStream::new(stream)))
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        StoredStream::from_bytes("the pickle", bytes).map(Self::of).map_err(raise)
    }

    fn to_bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        Ok(self.lock(py).stored.encode()?)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        StoredStream::from_file(&path).map(Self::of).map_err(raise)
    }

    fn save(
        &self,
        py: Python<'_>,
        path: PathBuf,
        target: Option<String>,
        labels: [Option<String>; 2],
    ) -> PyResult<()> {
        let held = self.lock(py);
        let mut described = held.stored.state.clone();
        described.describe_target(target, labels);
        held.stored.save_as(&described, &path).map_err(raise)
    }

    fn settings(&self, py: Python<'_>) -> PyResult<String> {
        self.read(py, |stream| json(stream.settings()))
    }

    fn check_recipe(&self, py: Python<'_>) -> PyResult<()> {
        self.read(py, learn::Stream::check_recipe).map_err(raise)
    }

    fn labels(&self, py: Python<'_>) -> [Option<String>; 2] {
        self.read(py, |stream| stream.labels().clone())
    }

    fn classes(&self, py: Python<'_>) -> Vec<String> {
        self.read(py, |stream| stream.classes().to_vec())
    }

    fn add_class(&self, py: Python<'_>, name: &str) {
        self.lock(py).stored.state.add_class(name);
    }

    fn columns(&self, py: Python<'_>) -> Vec<String> {
        self.read(py, |stream| stream.columns().into_iter().map(str::to_owned).collect())
    }

    fn rounds(&self, py: Python<'_>) -> u64 {
        self.read(py, |stream| stream.predictor().rounds())
    }

    fn mean_loss(&self, py: Python<'_>) -> f64 {
        self.read(py, |stream| stream.predictor().lifetime().mean_loss())
    }

    fn weights(&self, py: Python<'_>) -> Weights {
        self.read(py, learn::Stream::weights)
    }

    /// The weights of the one model, or of each class's.
    fn models(&self, py: Python<'_>) -> Vec<Weights> {
        self.read(py, learn::Stream::named_models)
    }

    fn certificate(&self, py: Python<'_>) -> PyResult<String> {
        json(&self.read(py, |stream| py.detach(|| stream.predictor().report().certificate)))
    }

    /// How the intervals have done, if there are any.
    fn interval_report(&self, py: Python<'_>) -> PyResult<String> {
        self.read(py, |stream| json(&stream.predictor().intervals().map(Intervals::report)))
    }

    /// The ends of the interval that each prediction gets now; none without intervals.
    fn intervals_around(&self, py: Python<'_>, predictions: Vec<f64>) -> Vec<[f64; 2]> {
        self.read(py, |stream| {
            let around =
                predictions.iter().filter_map(|&prediction| stream.predictor().interval_around(prediction));
            around.map(|ends| [ends.lower, ends.upper]).collect()
        })
    }

    /// What is expected, or the probability of each class. At most `remember` predictions wait to be matched.
    fn predict_one(&self, py: Python<'_>, mut row: Record, remember: usize) -> PyResult<Vec<f64>> {
        let mut numbers = Vec::new();
        self.lock(py).predict_record(&mut row, remember, |forecast| write(forecast, true, &mut numbers))?;
        Ok(numbers)
    }

    fn learn_one(&self, py: Python<'_>, mut row: Record, target: f64, weight: f64) -> PyResult<()> {
        self.lock(py).learn_record(&mut row, Outcome { target, weight })
    }

    /// The same for each row in turn. Unless `expected`, a label has its log-odds.
    fn predict_many<'py>(
        &self,
        py: Python<'py>,
        rows: Batch<'py>,
        expected: bool,
        remember: usize,
    ) -> PyResult<Numbers<'py>> {
        Ok(PyArray1::from_vec(py, self.lock(py).predict(py, rows, expected, remember)?))
    }

    fn learn_many(
        &self,
        rows: Batch<'_>,
        targets: PyReadonlyArray1<'_, f64>,
        weights: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<()> {
        let py = targets.py();
        self.lock(py).learn(py, rows, &outcomes(&targets, &weights))
    }

    /// An id for each row, and what `predict_many` would give.
    fn ask<'py>(&self, py: Python<'py>, rows: Batch<'py>) -> PyResult<(Vec<u64>, Numbers<'py>)> {
        let (ids, numbers) = self.lock(py).ask(py, rows)?;
        Ok((ids, PyArray1::from_vec(py, numbers)))
    }

    fn tell(
        &self,
        ids: Vec<u64>,
        targets: PyReadonlyArray1<'_, f64>,
        weights: PyReadonlyArray1<'_, f64>,
    ) -> PyResult<()> {
        self.lock(targets.py()).tell(&ids, &outcomes(&targets, &weights)).map_err(raise)
    }

    fn forget(&self, py: Python<'_>, ids: Vec<u64>) -> PyResult<()> {
        self.lock(py).forget(&ids).map_err(raise)
    }

    fn pending(&self, py: Python<'_>) -> Vec<u64> {
        self.read(py, |stream| stream.pending().collect())
    }
}
