//! Dicts as rows of a stream. A key that is left out counts as 0, `None` as a missing cell, and a text as in a file.

use std::hash::{DefaultHasher, Hash, Hasher};

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyFloat, PyString};
use regretta::tasks::learn::Row;
use regretta_run::learn::{Cell, Conventions, Refusal, Stream};

enum Value {
    Plain(Cell<'static>),
    /// Days since 1970 in UTC, and on the wall clock.
    Time([f64; 2]),
    Text(PyBackedStr),
}

fn days(time: &Bound<'_, PyAny>) -> Option<f64> {
    let written = time.call_method0("isoformat").or_else(|_| time.str().map(Bound::into_any)).ok()?;
    match Conventions::default().read(&written.extract::<PyBackedStr>().ok()?, &[]) {
        Ok(Cell::Date(day)) => Some(day),
        _ => None,
    }
}

impl Value {
    fn new(name: &str, value: &Bound<'_, PyAny>) -> PyResult<Self> {
        if let Ok(number) = value.cast::<PyFloat>() {
            return Ok(Self::Plain(Cell::Number(number.value())));
        } else if value.is_none() {
            return Ok(Self::Plain(Cell::Missing));
        } else if value.is_instance_of::<PyString>() {
            return Ok(Self::Text(value.extract()?));
        }
        // NumPy's finest times would pass for numbers.
        let is_time = value.get_type().name()? == "datetime64";
        if let Some(number) = value.extract().ok().filter(|_| !is_time) {
            return Ok(Self::Plain(Cell::Number(number)));
        } else if ["<NA>", "NaT"].contains(&&*value.str()?.extract::<PyBackedStr>()?) {
            return Ok(Self::Plain(Cell::Missing));
        }
        let universal = days(value).ok_or_else(|| {
            PyTypeError::new_err(format!(
                "feature {name:?} must be a number, a text, a date or None, got {value:?}"
            ))
        })?;
        let unzoned = PyDict::new(value.py());
        unzoned.set_item("tzinfo", value.py().None())?;
        let local = value.call_method("replace", (), Some(&unzoned)).ok().and_then(|time| days(&time));
        Ok(Self::Time([universal, local.unwrap_or(universal)]))
    }
}

struct Entry {
    column: usize,
    name: PyBackedStr,
    value: Value,
}

/// A dict, copied out of Python so that no code of the user's runs while a stream is locked.
pub(super) struct Record(Vec<Entry>);

impl<'py> FromPyObject<'_, 'py> for Record {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let row = object.cast::<PyDict>()?;
        let mut entries = Vec::with_capacity(row.len());
        for (key, value) in row.iter() {
            let name = PyBackedStr::try_from(key.str()?)?;
            entries.push(Entry { column: usize::MAX, value: Value::new(&name, &value)?, name });
        }
        Ok(Self(entries))
    }
}

type Cells<'a> = Vec<(usize, Cell<'a>)>;

impl Record {
    /// The same for equal dicts, whatever the order of their keys.
    pub(super) fn fingerprint(&self) -> u64 {
        let of_entry = |entry: &Entry| {
            let mut hasher = DefaultHasher::new();
            hasher.write(entry.name.as_bytes());
            match &entry.value {
                Value::Plain(Cell::Number(value)) | Value::Time([value, _]) => {
                    value.to_bits().hash(&mut hasher)
                }
                Value::Plain(_) => {}
                Value::Text(text) => text.hash(&mut hasher),
            }
            hasher.finish()
        };
        self.0.iter().map(of_entry).fold(0, u64::wrapping_add)
    }

    /// Sorts the entries by column. New keys come last and by name, so that the dict's order does not matter.
    fn locate(&mut self, stream: &Stream) -> PyResult<()> {
        if stream.has_unnamed_features() {
            return Err(PyValueError::new_err(
                "this state was learnt from sparse rows; load it with regretta.sklearn",
            ));
        }
        let entries = &mut self.0;
        entries.iter_mut().for_each(|entry| entry.column = stream.column(&entry.name).unwrap_or(usize::MAX));
        entries.sort_unstable_by(|a, b| a.column.cmp(&b.column).then_with(|| a.name.cmp(&b.name)));
        if let Some(pair) =
            entries.windows(2).find(|pair| pair[0].column == pair[1].column && pair[0].name == pair[1].name)
        {
            return Err(PyValueError::new_err(format!("two keys are both written {:?}", &*pair[0].name)));
        }
        let new = entries.iter_mut().filter(|entry| entry.column == usize::MAX);
        new.zip(stream.width()..).for_each(|(entry, column)| entry.column = column);
        Ok(())
    }

    fn refused(&self, column: usize, message: &str) -> PyErr {
        let name = self.0.iter().find(|entry| entry.column == column).map_or("", |entry| &entry.name);
        // What follows a semicolon is a remedy for the command line.
        let (problem, remedy) = message.rsplit_once(';').unwrap_or((message, ""));
        let remedy =
            if remedy.contains("--categorical") { "; for categories, name it in `categorical`" } else { "" };
        PyValueError::new_err(format!("feature {name:?}: {problem}{remedy}"))
    }

    /// The entries' cells, and a 0 for each key that is left out and would otherwise not count as 0.
    fn cells(&self, stream: &Stream) -> PyResult<Cells<'_>> {
        let is_left_out = |column: &usize| self.0.binary_search_by_key(column, |entry| entry.column).is_err();
        let mut cells = Vec::with_capacity(self.0.len());
        cells.extend(stream.shifted_columns().filter(is_left_out).map(|column| (column, Cell::Number(0.0))));
        for Entry { column, name, value } in &self.0 {
            let cell = match value {
                &Value::Plain(cell) => cell,
                Value::Time(days) => Cell::Date(days[usize::from(stream.takes_calendars())]),
                Value::Text(text) => {
                    stream.read(*column, name, text).map_err(|message| self.refused(*column, &message))?
                }
            };
            cells.push((*column, stream.conform(*column, cell)));
        }
        Ok(cells)
    }

    fn encode(&self, stream: &Stream, cells: &Cells<'_>) -> PyResult<Row> {
        let mut row = Row::from(Vec::with_capacity(cells.len()));
        let refused = |Refusal { column, message, .. }| self.refused(column, &message);
        stream.features(cells, &mut row.features).map_err(refused)?;
        Ok(row)
    }

    /// The row as it would be predicted.
    pub(super) fn row(&mut self, stream: &Stream) -> PyResult<Row> {
        self.locate(stream)?;
        self.encode(stream, &self.cells(stream)?)
    }

    /// The cells and the row, once the stream has a column for each key. If the row is refused, it gets none.
    pub(super) fn admit(&mut self, stream: &mut Stream) -> PyResult<(Cells<'_>, Row)> {
        self.locate(stream)?;
        let width = stream.width();
        let cells = self.cells(stream)?;
        stream.keep_origins();
        let mut row = self.encode(stream, &cells)?;
        self.0.iter().filter(|entry| entry.column >= width).for_each(|entry| stream.add_column(&entry.name));
        if stream.width() > width {
            // Only now are the new columns known by name, for their categories, words and products.
            row = self.encode(stream, &cells)?;
        }
        Ok((cells, row))
    }
}
