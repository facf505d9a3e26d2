//! Predicting, learning, asking and telling, for one row or many. A call that is refused changes nothing.

use std::collections::BTreeSet;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;
use regretta::check;
use regretta::models::{Forecast, TargetKind};
use regretta_run::Error;
use regretta_run::learn::{Cell, StoredStream, Stream};

use super::dicts::Record;
use super::matrix::Matrix;
use super::served::Served;
use crate::bridge::{raise, watched};

/// A list of dicts, or a matrix with the index of its first column.
pub(super) enum Batch<'py> {
    Records(Vec<Record>),
    Matrix(Matrix<'py>, u32),
}

impl<'py> FromPyObject<'_, 'py> for Batch<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyList>() {
            return object.extract().map(Self::Records);
        }
        object.extract().map(|(matrix, first_index)| Self::Matrix(matrix, first_index))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub(super) target: f64,
    pub(super) weight: f64,
}

impl Outcome {
    fn check(self, stream: &Stream) -> Result<(), Error> {
        stream.loss().check(self.target)?;
        check::non_negative("a weight", self.weight)?;
        Ok(())
    }
}

fn check_all(stream: &Stream, outcomes: &[Outcome], rows: usize) -> Result<(), Error> {
    if outcomes.len() != rows {
        return Err(Error::Input(format!("there are {rows} rows and {} targets", outcomes.len())));
    }
    let check = |(index, outcome): (usize, &Outcome)| {
        outcome.check(stream).map_err(|error| Error::Input(format!("row {index}: {error}")))
    };
    outcomes.iter().enumerate().try_for_each(check)
}

/// Appends a forecast's one number, or its probability of each class.
pub(super) fn write(forecast: &Forecast, expected: bool, numbers: &mut Vec<f64>) {
    match forecast.target_kind() {
        TargetKind::Class => numbers.extend(forecast.probabilities()),
        TargetKind::Label if !expected => numbers.push(forecast.prediction()),
        TargetKind::Number | TargetKind::Count | TargetKind::Label => numbers.push(forecast.expectation()),
    }
}

pub(super) struct Held {
    pub(super) stored: StoredStream,
    /// No part of the state: predicting leaves a pickle as it was.
    served: Served,
}

impl Held {
    pub(super) fn new(stored: StoredStream) -> Self {
        Self { stored, served: Served::default() }
    }

    pub(super) fn predict_record(
        &mut self,
        record: &mut Record,
        remember: usize,
        see: impl FnOnce(&Forecast),
    ) -> PyResult<()> {
        let stream = &self.stored.state;
        let ticket = stream.predictor().quote(record.row(stream)?).map_err(raise)?;
        see(ticket.forecast());
        if remember > 0 {
            self.served.keep(record.fingerprint(), ticket.with_row(Vec::new().into()), remember);
        }
        Ok(())
    }

    pub(super) fn learn_record(&mut self, record: &mut Record, outcome: Outcome) -> PyResult<()> {
        let stream = &mut self.stored.state;
        outcome.check(stream).map_err(raise)?;
        let fingerprint = record.fingerprint();
        let (cells, mut row) = record.admit(stream)?;
        row.weight = outcome.weight;
        stream.learn(&cells, row, outcome.target, self.served.take(fingerprint)).map_err(raise)
    }

    /// Runs `take` on each record. A row may be refused for what an earlier one made of a column, so the state is
    /// put back on an error.
    fn each_record(
        &mut self,
        py: Python<'_>,
        records: Vec<Record>,
        mut take: impl FnMut(&mut Self, usize, &mut Record) -> PyResult<()>,
    ) -> PyResult<()> {
        let before = (records.len() > 1).then(|| (self.stored.state.clone(), self.served.clone()));
        let done = records.into_iter().enumerate().try_for_each(|(index, mut record)| {
            py.check_signals()?;
            take(self, index, &mut record)
                .map_err(|error| PyValueError::new_err(format!("row {index}: {}", error.value(py))))
        });
        if let Some(before) = before.filter(|_| done.is_err()) {
            (self.stored.state, self.served) = before;
        }
        done
    }

    pub(super) fn predict(
        &mut self,
        py: Python<'_>,
        batch: Batch<'_>,
        expected: bool,
        remember: usize,
    ) -> PyResult<Vec<f64>> {
        let mut numbers = Vec::new();
        match batch {
            Batch::Records(records) => records.into_iter().try_for_each(|mut record| {
                self.predict_record(&mut record, remember, |forecast| write(forecast, expected, &mut numbers))
            })?,
            Batch::Matrix(matrix, first_index) => {
                let rows = matrix.rows();
                let stream = &self.stored.state;
                watched(py, |monitor| {
                    rows.inspect(stream, first_index, monitor, |row| {
                        write(&stream.predictor().model().forecast(row)?, expected, &mut numbers);
                        Ok(())
                    })
                })?;
            }
        }
        Ok(numbers)
    }

    pub(super) fn learn(&mut self, py: Python<'_>, batch: Batch<'_>, outcomes: &[Outcome]) -> PyResult<()> {
        match batch {
            Batch::Records(records) => {
                check_all(&self.stored.state, outcomes, records.len()).map_err(raise)?;
                self.each_record(py, records, |held, index, record| {
                    held.learn_record(record, outcomes[index])
                })
            }
            Batch::Matrix(matrix, first_index) => {
                let rows = matrix.rows();
                let stream = &mut self.stored.state;
                watched(py, |monitor| {
                    check_all(stream, outcomes, rows.len())?;
                    rows.feed(stream, first_index, monitor, |stream, index, cells, mut row| {
                        row.weight = outcomes[index].weight;
                        stream.learn(cells, row, outcomes[index].target, None)
                    })
                })
            }
        }
    }

    pub(super) fn ask(&mut self, py: Python<'_>, batch: Batch<'_>) -> PyResult<(Vec<u64>, Vec<f64>)> {
        let mut ids = Vec::new();
        let mut numbers = Vec::new();
        let mut ask = |stream: &mut Stream, cells: &[(usize, Cell<'_>)], row| -> Result<(), Error> {
            let (id, ticket) = stream.ask(cells, row)?;
            ids.push(id);
            write(ticket.forecast(), true, &mut numbers);
            Ok(())
        };
        match batch {
            Batch::Records(records) => {
                self.stored.state.check_room(records.len()).map_err(raise)?;
                self.each_record(py, records, |held, _, record| {
                    let (cells, row) = record.admit(&mut held.stored.state)?;
                    ask(&mut held.stored.state, &cells, row).map_err(raise)
                })?;
            }
            Batch::Matrix(matrix, first_index) => {
                let rows = matrix.rows();
                let stream = &mut self.stored.state;
                watched(py, |monitor| {
                    stream.check_room(rows.len())?;
                    rows.feed(stream, first_index, monitor, |stream, _, cells, row| ask(stream, cells, row))
                })?;
            }
        }
        Ok((ids, numbers))
    }

    fn check_ids(&self, ids: &[u64]) -> Result<(), Error> {
        let mut seen = BTreeSet::new();
        ids.iter().try_for_each(|&id| {
            self.stored.state.ticket(id)?;
            if seen.insert(id) { Ok(()) } else { Err(Error::Input(format!("the id {id} is given twice"))) }
        })
    }

    pub(super) fn tell(&mut self, ids: &[u64], outcomes: &[Outcome]) -> Result<(), Error> {
        self.check_ids(ids)?;
        let stream = &mut self.stored.state;
        check_all(stream, outcomes, ids.len())?;
        ids.iter()
            .zip(outcomes)
            .try_for_each(|(&id, outcome)| stream.tell(id, outcome.target, outcome.weight))
    }

    pub(super) fn forget(&mut self, ids: &[u64]) -> Result<(), Error> {
        self.check_ids(ids)?;
        ids.iter().try_for_each(|&id| self.stored.state.forget(id))
    }
}
