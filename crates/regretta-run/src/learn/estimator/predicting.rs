//! Predictions that change nothing, and their quotes.

use regretta::models::{Feature, Forecast, TargetKind};

use super::quotes::MAX_QUOTES;
use super::rows::{self, Reader, Rows, fingerprint_of_numbers, write_plain};
use super::{Estimator, in_row};
use crate::learn::Stream;
use crate::{Error, Monitor, pulse};

/// The cells that are predicted together, which fit the second cache.
const BLOCK_CELLS: usize = 1 << 15;
/// The most cells that are kept in place of their quotes.
const MAX_UNQUOTED: usize = 1 << 23;

/// Appends a forecast's one number, or its probability of each class.
pub(super) fn write(forecast: &Forecast, expected: bool, numbers: &mut Vec<f64>) {
    match forecast.target_kind() {
        TargetKind::Class => numbers.extend(forecast.probabilities()),
        TargetKind::Label if !expected => numbers.push(forecast.prediction()),
        TargetKind::Number | TargetKind::Count | TargetKind::Label => numbers.push(forecast.expectation()),
    }
}

impl Estimator {
    fn keep_quote(&mut self, fingerprint: u64, features: Vec<Feature>) -> Result<Vec<Feature>, Error> {
        let mut ticket = self.stream().predictor.quote(features.into())?;
        let features = ticket.take_features();
        self.quotes.keep(fingerprint, ticket);
        Ok(features)
    }

    /// Makes the quotes that were put off.
    pub(super) fn quote_all(&mut self) -> Result<(), Error> {
        if self.unquoted.is_empty() {
            return Ok(());
        }
        let (names, mut features) = (rows::name_hashes(&self.hasher, self.stream().columns()), Vec::new());
        for numbers in std::mem::take(&mut self.unquoted).chunks(names.len()) {
            write_plain(numbers, &mut features);
            features = self.keep_quote(fingerprint_of_numbers(&self.hasher, &names, numbers), features)?;
        }
        Ok(())
    }

    /// Predicts rows that are their own features, many at a time. Returns how many of the first rows were.
    fn predict_plain(
        &mut self,
        reader: &Reader<'_>,
        [count, width]: [usize; 2],
        [expected, remember]: [bool; 2],
        numbers: &mut Vec<f64>,
        monitor: &dyn Monitor,
    ) -> Result<usize, Error> {
        let (mut room, mut done) = (Vec::new(), 0);
        while done < count {
            let length = (BLOCK_CELLS / width.max(1)).clamp(1, count - done);
            let Some(block) = reader.block(done, length, &mut room) else { break };
            let (model, before) = (self.stream().predictor.model(), numbers.len());
            let made = if expected && !matches!(self.stream().loss().target_kind(), TargetKind::Class) {
                numbers.resize(before + length, 0.0);
                model.expect_dense(block, width, &mut numbers[before..])
            } else {
                model.forecast_dense(block, width, |forecast| write(forecast, expected, numbers))
            };
            if made.is_err() {
                // A cell is missing, or must be refused by its name.
                numbers.truncate(before);
                break;
            }
            if remember && count - done <= MAX_QUOTES + length {
                self.unquoted.extend(block);
            }
            done += length;
            if done < count && !monitor.keep_waiting() {
                return Err(Error::Interrupted);
            }
        }
        if self.unquoted.len() >= MAX_UNQUOTED.min(2 * MAX_QUOTES * width) {
            self.unquoted.drain(..self.unquoted.len().saturating_sub(MAX_QUOTES * width));
        }
        if self.unquoted.len() > MAX_UNQUOTED {
            self.quote_all()?;
        }
        Ok(done)
    }

    /// What is expected for each row, or its probability of each class. Unless `expected`, a label has its log-odds.
    /// With `remember`, a later target for an equal row is scored against this prediction.
    pub fn predict(
        &mut self,
        rows: Rows<'_>,
        expected: bool,
        remember: bool,
        monitor: &dyn Monitor,
    ) -> Result<Vec<f64>, Error> {
        let (mut reader, count) = (self.reader(rows)?, rows.shape[0]);
        // A matrix that is predicted again was only looked at the first time.
        let replaces = remember && !rows.is_open && count > 1;
        let (mut numbers, mut first) = (Vec::with_capacity(count), 0);
        if !replaces {
            first = self.predict_plain(&reader, rows.shape, [expected, remember], &mut numbers, monitor)?;
        }
        if first == count {
            return Ok(numbers);
        }
        let names = if remember { reader.name_hashes(&self.hasher) } else { Vec::new() };
        let (Stream { schema, settings, predictor, .. }, mut row, mut quotes) =
            (self.stream(), Vec::new(), Vec::new());
        for index in first..count {
            pulse(monitor, index as u64)?;
            let read = reader.load(index).and_then(|()| reader.encode(schema, settings, &mut row));
            read.map_err(in_row(index, count))?;
            if remember && count - index <= MAX_QUOTES {
                let fingerprint = reader.fingerprint(&self.hasher, &names, settings, &row)?;
                let mut ticket = predictor.quote(row.into())?;
                write(ticket.forecast(), expected, &mut numbers);
                row = ticket.take_features();
                quotes.push((fingerprint, ticket));
            } else {
                write(&predictor.model().forecast(&row)?, expected, &mut numbers);
            }
        }
        if remember {
            self.quote_all()?;
        }
        quotes.iter().filter(|_| replaces).for_each(|&(fingerprint, _)| self.quotes.withdraw(fingerprint));
        quotes.into_iter().for_each(|(fingerprint, ticket)| self.quotes.keep(fingerprint, ticket));
        Ok(numbers)
    }
}
