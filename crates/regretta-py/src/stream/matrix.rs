//! Dense and sparse matrices as rows of a stream.

use std::borrow::Cow;

use numpy::ndarray::ArrayView2;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use regretta::models::{Feature, check_row};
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

/// The cells of a row for a stream with this many columns. One that began on sparse rows has none.
fn fill_cells(row: &[Feature], width: usize, cells: &mut Vec<(usize, Cell<'static>)>) {
    cells.clear();
    cells.extend((0..width).map(|column| (column, Cell::Number(0.0))));
    for &(index, value) in row.iter().take(width) {
        cells[index as usize].1 = Cell::Number(value);
    }
}

impl Rows<'_> {
    fn len(&self) -> usize {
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

    pub(super) fn predict(&self, stream: &Stream, monitor: &dyn Monitor) -> Result<Vec<f64>, Error> {
        let (mut predictions, mut cells) = (Vec::with_capacity(self.len()), Vec::new());
        self.each(monitor, |_, row| {
            fill_cells(row, stream.width(), &mut cells);
            if !cells.is_empty() {
                stream.features(&cells, row).map_err(|refusal| Error::Input(refusal.message))?;
            }
            predictions.push(stream.predictor().model().predict(row)?);
            Ok(())
        })?;
        Ok(predictions)
    }

    /// Checks every row before it learns from any, so that a bad one changes nothing.
    pub(super) fn learn(
        &self,
        stream: &mut Stream,
        targets: &[f64],
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        self.each(monitor, |index, row| Ok(stream.loss().check(targets[index]).and(check_row(row))?))?;
        let mut cells = Vec::new();
        self.each(monitor, |index, row| {
            fill_cells(row, stream.width(), &mut cells);
            if !cells.is_empty() {
                stream.features(&cells, row).map_err(|refusal| Error::Input(refusal.message))?;
            }
            stream.learn(&cells, row.clone(), targets[index])
        })
    }
}
