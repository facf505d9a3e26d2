//! The native side of the scikit-learn and River estimators. Threads take turns on it.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use regretta::intervals::Intervals;
use regretta_run::Unwatched;
use regretta_run::learn::{self, Stream};

use crate::bridge::{flat, json, parse, raise, watched};
use crate::rows::{Batch, Record};

type Numbers<'py> = Bound<'py, PyArray1<f64>>;
type Vector<'py> = PyReadonlyArray1<'py, f64>;
type Weights = (f64, Vec<(String, f64)>);

#[pyclass(module = "regretta._native", frozen)]
pub(crate) struct Estimator(Mutex<learn::Estimator>);

impl Estimator {
    fn of(made: Result<learn::Estimator, regretta_run::Error>) -> PyResult<Self> {
        made.map(|estimator| Self(estimator.into())).map_err(raise)
    }

    fn lock(&self, py: Python<'_>) -> MutexGuard<'_, learn::Estimator> {
        self.0.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    fn read<T>(&self, py: Python<'_>, read: impl FnOnce(&Stream) -> T) -> T {
        read(self.lock(py).stream())
    }
}

#[pymethods]
impl Estimator {
    #[new]
    fn new(settings: &str) -> PyResult<Self> {
        Self::of(learn::Estimator::new(parse(settings)?))
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        Self::of(learn::Estimator::from_bytes("the pickle", bytes))
    }

    fn to_bytes(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.lock(py).to_bytes().map_err(raise)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        Self::of(learn::Estimator::load(&path))
    }

    fn save(
        &self,
        py: Python<'_>,
        path: PathBuf,
        target: Option<String>,
        labels: [Option<String>; 2],
    ) -> PyResult<()> {
        self.lock(py).save(&path, target, labels).map_err(raise)
    }

    fn settings(&self, py: Python<'_>) -> PyResult<String> {
        self.read(py, |stream| json(stream.settings()))
    }

    fn labels(&self, py: Python<'_>) -> [Option<String>; 2] {
        self.read(py, |stream| stream.labels().clone())
    }

    fn classes(&self, py: Python<'_>) -> Vec<String> {
        self.read(py, |stream| stream.classes().to_vec())
    }

    fn add_class(&self, py: Python<'_>, name: &str) {
        self.lock(py).add_class(name);
    }

    fn columns(&self, py: Python<'_>) -> Vec<String> {
        self.read(py, |stream| stream.columns().into_iter().map(str::to_owned).collect())
    }

    fn mean_loss(&self, py: Python<'_>) -> f64 {
        self.lock(py).mean_loss()
    }

    fn weights(&self, py: Python<'_>) -> Weights {
        self.read(py, Stream::weights)
    }

    /// The weights of the one model, or of each class's.
    fn models(&self, py: Python<'_>) -> Vec<Weights> {
        self.read(py, Stream::named_models)
    }

    fn certificate(&self, py: Python<'_>) -> PyResult<String> {
        let estimator = &mut *self.lock(py);
        json(&watched(py, |_| Ok(estimator.certificate()))?)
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

    /// What is expected, or the probability of each class.
    fn predict_one(&self, py: Python<'_>, row: Record) -> PyResult<Vec<f64>> {
        row.with_rows(|rows| self.lock(py).predict(rows, true, true, &Unwatched)).map_err(raise)
    }

    fn learn_one(&self, py: Python<'_>, row: Record, target: f64, weight: f64) -> PyResult<()> {
        row.with_rows(|rows| self.lock(py).learn(rows, &[target], &[weight], &Unwatched)).map_err(raise)
    }

    fn ask_one(&self, py: Python<'_>, row: Record, id: String) -> PyResult<Vec<f64>> {
        let estimator = &mut *self.lock(py);
        row.with_rows(|rows| watched(py, |monitor| estimator.ask(rows, &[id], monitor)))
    }

    /// The same for each row in turn. Unless `expected`, a label has its log-odds.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        rows: Batch<'py>,
        expected: bool,
        remember: bool,
    ) -> PyResult<Numbers<'py>> {
        let estimator = &mut *self.lock(py);
        let numbers = rows
            .with_rows(|rows| watched(py, |monitor| estimator.predict(rows, expected, remember, monitor)));
        Ok(PyArray1::from_vec(py, numbers?))
    }

    fn learn(
        &self,
        py: Python<'_>,
        rows: Batch<'_>,
        targets: Vector<'_>,
        weights: Vector<'_>,
    ) -> PyResult<()> {
        let [targets, weights] = [&targets, &weights].map(|array| flat(array.as_array()));
        let estimator = &mut *self.lock(py);
        rows.with_rows(|rows| watched(py, |monitor| estimator.learn(rows, &targets, &weights, monitor)))
    }

    /// Ids are written as JSON.
    fn ask<'py>(&self, py: Python<'py>, rows: Batch<'py>, ids: Vec<String>) -> PyResult<Numbers<'py>> {
        let estimator = &mut *self.lock(py);
        let numbers = rows.with_rows(|rows| watched(py, |monitor| estimator.ask(rows, &ids, monitor)));
        Ok(PyArray1::from_vec(py, numbers?))
    }

    fn tell(
        &self,
        py: Python<'_>,
        ids: Vec<String>,
        targets: Vector<'_>,
        weights: Vector<'_>,
    ) -> PyResult<()> {
        self.lock(py).tell(&ids, &flat(targets.as_array()), &flat(weights.as_array())).map_err(raise)
    }

    fn forget(&self, py: Python<'_>, ids: Vec<String>) -> PyResult<()> {
        self.lock(py).forget(&ids).map_err(raise)
    }

    fn pending(&self, py: Python<'_>) -> Vec<String> {
        self.lock(py).pending()
    }
}
