//! Dicts, matrices and frames as an estimator's rows.

use numpy::{PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyFloat, PyInt, PyString};
use regretta_data::{Cell, Conventions};
use regretta_run::learn::{Cells, Rows, Value};

use crate::frame::Frame;

enum Held {
    Plain(Value<'static>),
    Text(PyBackedStr),
}

fn days(time: &Bound<'_, PyAny>) -> Option<f64> {
    let written = time.call_method0("isoformat").or_else(|_| time.str().map(Bound::into_any)).ok()?;
    match Conventions::default().read(&written.extract::<PyBackedStr>().ok()?, &[]) {
        Ok(Cell::Date(day)) => Some(day),
        _ => None,
    }
}

impl Held {
    fn new(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        let plain = |cell| Ok(Self::Plain(Value::Cell(cell)));
        if let Ok(number) = value.cast::<PyFloat>() {
            return plain(Cell::Number(number.value()));
        } else if value.is_none() {
            return plain(Cell::Missing);
        } else if value.is_instance_of::<PyString>() {
            return Ok(Self::Text(value.extract()?));
        }
        // NumPy's finest times would pass for numbers.
        let is_time = !value.is_instance_of::<PyInt>() && value.get_type().name()? == "datetime64";
        if let Some(number) = value.extract::<f64>().ok().filter(|_| !is_time) {
            // A long id keeps its digits.
            return if number.abs() < 1e15 || !number.is_finite() {
                plain(Cell::Number(number))
            } else {
                Ok(Self::Text(value.str()?.extract()?))
            };
        } else if ["<NA>", "NaT"].contains(&&*value.str()?.extract::<PyBackedStr>()?) {
            return plain(Cell::Missing);
        }
        let universal = days(value).ok_or_else(|| {
            PyTypeError::new_err(format!(
                "feature {name:?} must be a number, a text, a date or None, got {value:?}"
            ))
        })?;
        let unzoned = PyDict::new(value.py());
        unzoned.set_item("tzinfo", value.py().None())?;
        let local = value.call_method("replace", (), Some(&unzoned)).ok().and_then(|time| days(&time));
        Ok(Self::Plain(Value::Time([universal, local.unwrap_or(universal)])))
    }
}

/// A dict, copied out of Python so that no code of the user's runs while an estimator is locked.
pub(crate) struct Record(Vec<(PyBackedStr, Held)>);

impl<'py> FromPyObject<'_, 'py> for Record {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let row = object.cast::<PyDict>()?;
        let mut entries = Vec::with_capacity(row.len());
        for (key, value) in row.iter() {
            let name = PyBackedStr::try_from(
                key.cast_into::<PyString>().or_else(|other| other.into_inner().str())?,
            )?;
            let value = Held::new(&name, &value)?;
            entries.push((name, value));
        }
        Ok(Self(entries))
    }
}

impl Record {
    pub(crate) fn with_rows<T>(&self, work: impl FnOnce(Rows<'_>) -> T) -> T {
        let names: Vec<&str> = self.0.iter().map(|(name, _)| &**name).collect();
        let values = self.0.iter().map(|(_, value)| match value {
            &Held::Plain(value) => value,
            Held::Text(text) => Value::Text(text),
        });
        let values: Vec<Value<'_>> = values.collect();
        work(Rows { names: &names, cells: Cells::Record(&values), shape: [1, names.len()], is_open: true })
    }
}

enum Source<'py> {
    Dense(PyReadonlyArray2<'py, f64>),
    Sparse((PyReadonlyArray1<'py, u64>, PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f64>, u32)),
    /// With its number of rows.
    Frame((Frame, usize)),
}

/// What `_stream.Rows` holds.
pub(crate) struct Batch<'py> {
    names: Vec<PyBackedStr>,
    source: Source<'py>,
    is_open: bool,
}

impl<'py> FromPyObject<'_, 'py> for Batch<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (names, (kind, cells), is_open): (_, (PyBackedStr, Bound<'py, PyAny>), _) = object.extract()?;
        let source = match &*kind {
            "dense" => Source::Dense(cells.extract()?),
            "sparse" => Source::Sparse(cells.extract()?),
            _ => Source::Frame(cells.extract()?),
        };
        Ok(Self { names, source, is_open })
    }
}

impl Batch<'_> {
    pub(crate) fn with_rows<T>(&self, work: impl FnOnce(Rows<'_>) -> PyResult<T>) -> PyResult<T> {
        let names: Vec<&str> = self.names.iter().map(|name| &**name).collect();
        let (cells, shape) = match &self.source {
            Source::Dense(array) => {
                (Cells::Dense(array.as_slice()?, !array.is_c_contiguous()), array.as_array().dim().into())
            }
            Source::Sparse((starts, indices, values, first)) => (
                Cells::Sparse(starts.as_slice()?, indices.as_slice()?, values.as_slice()?, *first),
                [starts.len() - 1, names.len()],
            ),
            Source::Frame((frame, rows)) => (Cells::Frame(&frame.0), [*rows, names.len()]),
        };
        work(Rows { names: &names, cells, shape, is_open: self.is_open })
    }
}
