//! The state of `learn`, fed from matrices or from dicts.

mod dicts;
mod matrix;

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use regretta::tasks::Task;
use regretta_run::learn::{self, StoredStream};

use crate::bridge::{flat, json, parse, raise, watched};
use matrix::Matrix;

#[pyclass(module = "regretta._native")]
pub(crate) struct Stream(StoredStream);

#[pymethods]
impl Stream {
    #[new]
    fn new(settings: &str, columns: Vec<String>) -> PyResult<Self> {
        let mut stream = learn::Stream::new(parse(settings)?).map_err(raise)?;
        columns.iter().for_each(|name| stream.add_column(name));
        Ok(Self(StoredStream::new(stream)))
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        StoredStream::from_bytes("the pickle", bytes).map(Self).map_err(raise)
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        Ok(self.0.encode()?)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        StoredStream::from_file(&path).map(Self).map_err(raise)
    }

    fn save(&self, path: PathBuf, target: Option<String>, labels: [Option<String>; 2]) -> PyResult<()> {
        let mut described = self.0.state.clone();
        described.describe_target(target, labels);
        self.0.save_as(&described, &path).map_err(raise)
    }

    fn settings(&self) -> PyResult<String> {
        json(self.0.state.settings())
    }

    fn labels(&self) -> [Option<String>; 2] {
        self.0.state.labels().clone()
    }

    fn columns(&self) -> Vec<&str> {
        self.0.state.columns()
    }

    fn is_numeric(&self) -> bool {
        self.0.state.is_numeric()
    }

    fn rounds(&self) -> u64 {
        self.0.state.predictor().rounds()
    }

    fn mean_loss(&self) -> f64 {
        self.0.state.predictor().lifetime().mean_loss()
    }

    fn weights(&self) -> (f64, Vec<(String, f64)>) {
        self.0.state.weights()
    }

    fn certificate(&self, py: Python<'_>) -> PyResult<String> {
        json(&py.detach(|| self.0.state.predictor().report().certificate))
    }

    fn predict_one(&self, row: &Bound<'_, PyDict>) -> PyResult<f64> {
        dicts::predict(&self.0.state, row).map(|prediction| self.0.state.loss().expectation(prediction))
    }

    fn learn_one(&mut self, row: &Bound<'_, PyDict>, target: f64) -> PyResult<()> {
        dicts::learn(&mut self.0.state, row, target)
    }

    /// The targets or the log-odds; with `expected`, the targets or the probabilities.
    fn predict_many<'py>(
        &self,
        py: Python<'py>,
        matrix: Matrix<'py>,
        expected: bool,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let rows = matrix.rows();
        let mut predictions = watched(py, |monitor| rows.predict(&self.0.state, monitor))?;
        if expected {
            predictions
                .iter_mut()
                .for_each(|prediction| *prediction = self.0.state.loss().expectation(*prediction));
        }
        Ok(PyArray1::from_vec(py, predictions))
    }

    fn learn_many(&mut self, matrix: Matrix<'_>, targets: PyReadonlyArray1<'_, f64>) -> PyResult<()> {
        let (py, rows, targets) = (targets.py(), matrix.rows(), flat(targets.as_array()));
        watched(py, |monitor| rows.learn(&mut self.0.state, &targets, monitor))
    }
}
