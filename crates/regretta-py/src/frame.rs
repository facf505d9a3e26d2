//! The typed columns that `_frames.frame` makes of a user's data. Their memory is shared with Python, not copied.
#![allow(unsafe_code)]

use std::panic::AssertUnwindSafe;
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::ArrayStreamReader;
use arrow_array::{
    ArrayReader, ArrayRef, BooleanArray, DictionaryArray, Int64Array, LargeStringArray, make_array,
    new_empty_array,
};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, FieldRef};
use numpy::PyReadonlyArray1;
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyFloat, PyString};
use regretta_data::{Column, declared_by_pandas};

/// A frame that can be read with the GIL released.
pub(crate) struct Frame(pub(crate) regretta_data::Frame);

/// The name of a column's kind, and what that kind needs.
type Cells<'py> = (String, Bound<'py, PyAny>);
type Mask<'py> = PyReadonlyArray1<'py, bool>;

fn refused(error: ArrowError) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// What an object gives through Arrow's C stream: at least one array, so that the type is known.
fn stream(source: &Bound<'_, PyAny>) -> PyResult<(FieldRef, Vec<ArrayRef>)> {
    let capsule = source.call_method0("__arrow_c_stream__")?;
    let pointer = capsule.cast::<PyCapsule>()?.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: a capsule of this name holds an ArrowArrayStream, and its consumer may move it out.
    let reader = unsafe { ArrayStreamReader::from_raw(pointer.as_ptr().cast()) }.map_err(refused)?;
    let field = reader.field().clone();
    let mut arrays: Vec<ArrayRef> = reader.collect::<Result<_, _>>().map_err(refused)?;
    if arrays.is_empty() {
        arrays.push(new_empty_array(field.data_type()));
    }
    Ok((field, arrays))
}

/// A contiguous array of NumPy, given as its bytes, with Arrow's name for its type, its length and its gaps.
fn shared(cells: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let (bytes, kind, length, gaps): (PyReadonlyArray1<'_, u8>, String, usize, Option<Mask<'_>>) =
        cells.extract()?;
    let slice = bytes.as_slice()?;
    let owner = Arc::new(AssertUnwindSafe(bytes.as_any().clone().unbind()));
    // SAFETY: the owner keeps these bytes alive, and NumPy does not move an array that has a view.
    let buffer = unsafe { Buffer::from_custom_allocation(NonNull::from(slice).cast(), slice.len(), owner) };
    let nulls = gaps.map(|gaps| gaps.as_array().iter().map(|&is_gap| !is_gap).collect::<NullBuffer>());
    let kind: DataType = kind.parse().map_err(refused)?;
    let data = ArrayData::builder(kind).len(length).add_buffer(buffer).nulls(nulls).align_buffers(true);
    data.build().map(make_array).map_err(refused)
}

/// Objects that are all texts, `None` or NaN.
fn texts(objects: &PyReadonlyArray1<'_, Py<PyAny>>) -> Option<LargeStringArray> {
    let mut texts = LargeStringBuilder::with_capacity(objects.as_array().len(), 8 * objects.as_array().len());
    for object in objects.as_array().iter().map(|object| object.bind(objects.py())) {
        // The exact test needs no call.
        match object.cast_exact::<PyString>().or_else(|_| object.cast::<PyString>()) {
            Ok(text) => texts.append_value(text.to_str().ok()?),
            _ if object.is_none() || object.cast::<PyFloat>().ok()?.value().is_nan() => texts.append_null(),
            _ => return None,
        }
    }
    Some(texts.finish())
}

fn arrays((kind, cells): Cells<'_>) -> PyResult<Vec<ArrayRef>> {
    let array: ArrayRef = match kind.as_str() {
        "arrow" => return Ok(stream(&cells)?.1),
        "array" => shared(&cells)?,
        "truths" => Arc::new(BooleanArray::from(cells.extract::<Mask<'_>>()?.as_array().to_vec())),
        "objects" => {
            let (objects, convert): (PyReadonlyArray1<'_, Py<PyAny>>, Bound<'_, PyAny>) = cells.extract()?;
            match texts(&objects) {
                Some(texts) => Arc::new(texts),
                None => return arrays(convert.call1((objects.as_any(),))?.extract()?),
            }
        }
        "categories" => {
            let (codes, values): (PyReadonlyArray1<'_, i64>, Cells<'_>) = cells.extract()?;
            let codes: Int64Array =
                codes.as_array().iter().map(|&code| (code >= 0).then_some(code)).collect();
            Arc::new(DictionaryArray::try_new(codes, arrays(values)?.swap_remove(0)).map_err(refused)?)
        }
        _ => return Err(PyValueError::new_err(format!("there is no kind of column {kind:?}"))),
    };
    Ok(vec![array])
}

/// Adds all the columns of a stream of batches.
fn add_table(frame: &mut regretta_data::Frame, source: &Bound<'_, PyAny>) -> PyResult<()> {
    let (whole, batches) = stream(source)?;
    let DataType::Struct(fields) = whole.data_type() else {
        frame.columns.push(("1".to_owned(), Column::Arrow(batches)));
        return Ok(());
    };
    let [index, _] = declared_by_pandas(whole.metadata().get("pandas"));
    for (position, field) in fields.iter().enumerate() {
        frame.index.extend(index.contains(field.name()).then_some(frame.columns.len()));
        let arrays = batches.iter().map(|batch| batch.as_struct().column(position).clone());
        frame.columns.push((field.name().clone(), Column::Arrow(arrays.collect())));
    }
    Ok(())
}

impl<'py> FromPyObject<'_, 'py> for Frame {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (name, columns, index): (String, Vec<(String, Cells<'py>)>, Vec<usize>) = object.extract()?;
        let mut frame = regretta_data::Frame { name, index, ..Default::default() };
        for (name, cells) in columns {
            if cells.0 == "table" {
                add_table(&mut frame, &cells.1)?;
                continue;
            }
            let py = object.py();
            let placed = |error: PyErr| match error.is_instance_of::<PyException>(py) {
                true => {
                    PyValueError::new_err(format!("{}, column {name:?}: {}", frame.name, error.value(py)))
                }
                false => error,
            };
            let column = Column::Arrow(arrays(cells).map_err(placed)?);
            frame.columns.push((name, column));
        }
        Ok(Self(frame))
    }
}
