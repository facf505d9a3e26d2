//! The state of `learn`, fed from matrices or from dicts.

mod dicts;
mod matrix;

use std::path::PathBuf;

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use regretta_run::{learn, state};

use crate::bridge::{flat, json, parse, pickled, raise, unpickled, watched};
use matrix::Matrix;

#[pyclass(module = "regretta._native")]
pub(crate) struct Stream(learn::Stream);

#[pymethods]
impl Stream {
    #[new]
    fn new(settings: &str, columns: Vec<String>) -> PyResult<Self> {
        let mut stream = learn::Stream::new(parse(settings)?).map_err(raise)?;
        columns.iter().for_each(|name| stream.add_column(name));
        Ok(Self(stream))
    }

    #[staticmethod]
    fn from_bytes(bytes: &[u8]) -> PyResult<Self> {
        unpickled(bytes).map(Self)
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        pickled(&self.0)
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        state::load(&path).map(Self).map_err(raise)
    }

    fn save(&self, path: PathBuf, target: Option<String>, labels: [Option<String>; 2]) -> PyResult<()> {
        let mut described = self.0.clone();
        described.describe_target(target, labels);
        state::save(&described, &path).map_err(raise)
    }

    fn settings(&self) -> PyResult<String> {
        json(self.0.settings())
    }

    fn labels(&self) -> [Option<String>; 2] {
        self.0.labels().clone()
    }

    fn columns(&self) -> Vec<&str> {
        self.0.columns()
    }

    fn is_numeric(&self) -> bool {
        self.0.is_numeric()
    }

    fn rounds(&self) -> u64 {
        self.0.rounds()
    }

    fn mean_loss(&self) -> f64 {
        self.0.mean_loss()
    }

    fn weights(&self) -> (f64, Vec<(String, f64)>) {
        self.0.weights()
    }

    fn certificate(&self, py: Python<'_>) -> PyResult<String> {
        json(&py.detach(|| self.0.certificate()))
    }

    fn predict_one(&self, row: &Bound<'_, PyDict>) -> PyResult<f64> {
        dicts::predict(&self.0, row).map(|prediction| self.0.loss().expectation(prediction))
    }

    fn learn_one(&mut self, row: &Bound<'_, PyDict>, target: f64) -> PyResult<()> {
        dicts::learn(&mut self.0, row, target)
    }

    /// The targets or the log-odds; with `expected`, the targets or the probabilities.
    fn predict_many<'py>(
        &self,
        py: Python<'py>,
        matrix: Matrix<'py>,
        expected: bool,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        let rows = matrix.rows();
        let mut predictions = watched(py, |monitor| rows.predict(&self.0, monitor))?;
        if expected {
            predictions
                .iter_mut()
                .for_each(|prediction| *prediction = self.0.loss().expectation(*prediction));
        }
        Ok(PyArray1::from_vec(py, predictions))
    }

    fn learn_many(&mut self, matrix: Matrix<'_>, targets: PyReadonlyArray1<'_, f64>) -> PyResult<()> {
        let (py, rows, targets) = (targets.py(), matrix.rows(), flat(targets.as_array()));
        watched(py, |monitor| rows.learn(&mut self.0, &targets, monitor))
    }
}
