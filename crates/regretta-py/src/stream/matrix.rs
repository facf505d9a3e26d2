//! Dense and sparse matrices as rows of a stream.

use std::borrow::Cow;

use numpy::ndarray::ArrayView2;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use regretta::models::{Feature, check_row};
use regretta::tasks::learn::Row;
use regretta_run::learn::{Cell, Stream};
use regretta_run::{Error, Monitor, pulse};

use crate::bridge::flat;

#[derive(FromPyObject)]
pub(super) enum Matrix<'py> {
    Dense(PyReadonlyArray2<'py, f64>),
    /// Compressed sparse rows: where each starts, then the indices and the values.
    Sparse(PyReadonlyArray1<'py, u64>, PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, f64>),
}

/// A [`Matrix`] that can be read without the GIL.
pub(super) enum Rows<'a> {
    Dense(ArrayView2<'a, f64>),
    Sparse(Cow<'a, [u64]>, Cow<'a, [u32]>, Cow<'a, [f64]>),
}

impl Matrix<'_> {
    pub(super) fn rows(&self) -> Rows<'_> {
        match self {
            Self::Dense(array) => Rows::Dense(array.as_array()),
            Self::Sparse(starts, indices, values) => {
                Rows::Sparse(flat(starts.as_array()), flat(indices.as_array()), flat(values.as_array()))
            }
        }
    }
}

pub(super) type Cells = Vec<(usize, Cell<'static>)>;

/// Writes the cells of a row's entries, and turns those into its features. A stream that began on sparse rows has
/// no cells, and counts its features from `first_index`.
fn encode(stream: &Stream, first_index: u32, row: &mut Vec<Feature>, cells: &mut Cells) -> Result<(), Error> {
    cells.clear();
    if stream.width() == 0 {
        row.iter_mut().for_each(|(index, _)| *index = index.saturating_add(first_index));
        return Ok(check_row(row)?);
    }
    check_row(row)?;
    cells.extend((0..stream.width()).map(|column| (column, Cell::Number(0.0))));
    for &(index, value) in row.iter().take(stream.width()) {
        cells[index as usize].1 = Cell::Number(value);
    }
    cells.iter_mut().for_each(|(column, cell)| *cell = stream.conform(*column, *cell));
    stream.features(cells, row).map_err(|refusal| Error::Input(refusal.message))
}

impl Rows<'_> {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Dense(array) => array.nrows(),
            Self::Sparse(starts, ..) => starts.len() - 1,
        }
    }

    /// Shows `visit` each row with its number, which also goes into any error.
    fn each(
        &self,
        monitor: &dyn Monitor,
        mut visit: impl FnMut(usize, &mut Vec<Feature>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut row = Vec::new();
        for index in 0..self.len() {
            pulse(monitor, index as u64)?;
            row.clear();
            match self {
                Self::Dense(array) => row.extend((0..).zip(array.row(index).iter().copied())),
                Self::Sparse(starts, indices, values) => {
                    let span = starts[index] as usize..starts[index + 1] as usize;
                    row.extend(indices[span.clone()].iter().copied().zip(values[span].iter().copied()));
                }
            }
            visit(index, &mut row).map_err(|error| Error::Input(format!("row {index}: {error}")))?;
        }
        Ok(())
    }

    /// Shows `visit` each row as it would be predicted.
    pub(super) fn inspect(
        &self,
        stream: &Stream,
        first_index: u32,
        monitor: &dyn Monitor,
        mut visit: impl FnMut(&[Feature]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut cells = Vec::new();
        self.each(monitor, |_, row| encode(stream, first_index, row, &mut cells).and_then(|()| visit(row)))
    }

    /// Shows `take` each row's number, cells and features. Checks every row first, so that a bad one changes nothing.
    pub(super) fn feed(
        &self,
        stream: &mut Stream,
        first_index: u32,
        monitor: &dyn Monitor,
        mut take: impl FnMut(&mut Stream, usize, &Cells, Row) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if stream.is_numeric() {
            self.each(monitor, |_, row| Ok(check_row(row)?))?;
        } else {
            self.inspect(stream, first_index, monitor, |_| Ok(()))?;
        }
        let mut cells = Vec::new();
        self.each(monitor, |index, row| {
            encode(stream, first_index, row, &mut cells)?;
            take(stream, index, &cells, row.clone().into())
        })
    }
}
