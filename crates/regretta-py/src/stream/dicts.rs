//! Dicts as rows of a stream. A key that is left out counts as 0, and `None` as a missing cell.

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyFloat, PyString};
use regretta_run::learn::{Cell, Conventions, Refusal, Stream};

use crate::bridge::raise;

enum Value {
    Plain(Cell<'static>),
    Text(PyBackedStr),
}

impl Value {
    fn new(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(number) = value.cast::<PyFloat>() {
            return Ok(Self::Plain(Cell::Number(number.value())));
        } else if value.is_none() {
            return Ok(Self::Plain(Cell::Missing));
        } else if value.is_instance_of::<PyString>() {
            return Ok(Self::Text(value.extract()?));
        } else if let Ok(number) = value.extract() {
            return Ok(Self::Plain(Cell::Number(number)));
        }
        let written =
            value.call_method0("isoformat").and_then(|text| text.extract::<String>()).unwrap_or_default();
        match Conventions::default().read(&written, &[]) {
            Ok(Cell::Date(day)) => Ok(Self::Plain(Cell::Date(day))),
            _ => Err(PyTypeError::new_err(format!(
                "feature {name:?} must be a number, a text, a date or None, got {value:?}"
            ))),
        }
    }
}

struct Entry {
    column: usize,
    name: PyBackedStr,
    value: Value,
}

/// The entries by column. New keys come last and by name, so that the dict's order does not matter.
fn entries(stream: &Stream, row: &Bound<'_, PyDict>) -> PyResult<Vec<Entry>> {
    if stream.width() == 0 && stream.has_unnamed_features() {
        return Err(PyValueError::new_err(
            "this state was learnt from sparse rows; load it with regretta.sklearn",
        ));
    }
    let mut entries = Vec::with_capacity(row.len());
    for (key, value) in row {
        let name = PyBackedStr::try_from(key.str()?)?;
        entries.push(Entry {
            column: stream.column(&name).unwrap_or(usize::MAX),
            value: Value::new(&name, &value)?,
            name,
        });
    }
    entries.sort_unstable_by(|a, b| a.column.cmp(&b.column).then_with(|| a.name.cmp(&b.name)));
    if let Some(pair) =
        entries.windows(2).find(|pair| pair[0].column == pair[1].column && pair[0].name == pair[1].name)
    {
        return Err(PyValueError::new_err(format!("two keys are both written {:?}", &*pair[0].name)));
    }
    for (entry, column) in entries.iter_mut().filter(|entry| entry.column == usize::MAX).zip(stream.width()..)
    {
        entry.column = column;
    }
    Ok(entries)
}

/// The entries' cells, and a 0 for each key that is left out and would otherwise not count as 0.
fn cells<'a>(stream: &Stream, entries: &'a [Entry]) -> Vec<(usize, Cell<'a>)> {
    let cell = |value: &'a Value| match value {
        &Value::Plain(cell) => cell,
        Value::Text(text) => Cell::Text(text),
    };
    let is_left_out = |column: &usize| entries.binary_search_by_key(column, |entry| entry.column).is_err();
    let zeros = stream.shifted_columns().filter(is_left_out).map(|column| (column, Cell::Number(0.0)));
    zeros.chain(entries.iter().map(|entry| (entry.column, cell(&entry.value)))).collect()
}

fn refused(entries: &[Entry], refusal: &Refusal) -> PyErr {
    let name = entries.iter().find(|entry| entry.column == refusal.column).map_or("", |entry| &entry.name);
    // What follows a semicolon is a remedy for the command line.
    PyValueError::new_err(format!(
        "feature {name:?}: {}",
        refusal.message.rsplit_once(';').map_or(&*refusal.message, |parts| parts.0)
    ))
}

pub(super) fn predict(stream: &Stream, row: &Bound<'_, PyDict>) -> PyResult<f64> {
    let (entries, mut features) = (entries(stream, row)?, Vec::with_capacity(row.len()));
    stream
        .features(&cells(stream, &entries), &mut features)
        .map_err(|refusal| refused(&entries, &refusal))?;
    stream.predictor().model().predict(&features).map_err(raise)
}

pub(super) fn learn(stream: &mut Stream, row: &Bound<'_, PyDict>, target: f64) -> PyResult<()> {
    stream.loss().check(target).map_err(raise)?;
    let entries = entries(stream, row)?;
    let cells = cells(stream, &entries);
    let width = stream.width();
    let mut features = Vec::with_capacity(cells.len());
    stream.keep_origins();
    stream.features(&cells, &mut features).map_err(|refusal| refused(&entries, &refusal))?;
    entries.iter().filter(|entry| entry.column >= width).for_each(|entry| stream.add_column(&entry.name));
    stream.learn(&cells, features, target).map_err(raise)
}
