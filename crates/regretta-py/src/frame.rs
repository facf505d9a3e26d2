//! The typed columns that `_frames.frame` makes of a user's data.

use numpy::PyReadonlyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use regretta_data::{Column, days_of_count};

/// NumPy's NaT.
const NOT_A_TIME: i64 = i64::MIN;

/// A frame, copied out of Python so that it can be read with the GIL released.
pub(crate) struct Frame(pub(crate) regretta_data::Frame);

type Times<'py> = (PyReadonlyArray1<'py, i64>, u32, Option<PyReadonlyArray1<'py, i32>>);
/// A column's name, the name of its kind, and its cells.
type Named<'py> = (String, (String, Bound<'py, PyAny>));

fn times((counts, per_second, offsets): Times<'_>) -> Column {
    let counts = counts.as_array();
    let days = counts
        .iter()
        .map(|&count| if count == NOT_A_TIME { f64::NAN } else { days_of_count(count, per_second) });
    match offsets {
        Some(offsets) => Column::ZonedTimes(days.zip(offsets.as_array().iter().copied()).collect()),
        None => Column::Times(days.collect()),
    }
}

fn column((name, (kind, cells)): Named<'_>) -> PyResult<(String, Column)> {
    let column = match kind.as_str() {
        "numbers" => Column::Numbers(cells.extract::<PyReadonlyArray1<'_, f64>>()?.as_array().to_vec()),
        "times" => times(cells.extract()?),
        "texts" => Column::Texts(cells.extract()?),
        _ => return Err(PyValueError::new_err(format!("there is no kind of column {kind:?}"))),
    };
    Ok((name, column))
}

impl<'py> FromPyObject<'_, 'py> for Frame {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (name, columns, index): (String, Vec<Named<'py>>, Vec<usize>) = object.extract()?;
        let columns = columns.into_iter().map(column).collect::<PyResult<_>>()?;
        Ok(Self(regretta_data::Frame { name, columns, index }))
    }
}
