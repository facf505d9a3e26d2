//! `learn` on a program's own rows, for the scikit-learn and River estimators: a loop over the session.

mod quotes;
mod rows;

use std::num::NonZeroU32;
use std::path::Path;

use hashbrown::{DefaultHashBuilder, HashSet};
use regretta::models::{Feature, Forecast, TargetKind};
use regretta::tasks::learn::Row;
use regretta::{Guarantee, check};

use quotes::{MAX_QUOTES, Quotes};
pub use rows::{Cells, Rows, Value};
use rows::{Reader, fingerprint_of_numbers};

use super::{Learn, Settings, Stream};
use crate::driver::{Driver, Progress, Stored};
use crate::files::Lock;
use crate::{Code, Error, Monitor, Unwatched, pulse, state};

/// One call may ask for a whole matrix, so more may wait than in a service.
const MAX_PENDING: NonZeroU32 = NonZeroU32::new(1_000_000).unwrap();
/// The cells that are predicted together, which fit the first cache.
const BLOCK_CELLS: usize = 4096;
/// The most cells that are kept in place of their quotes.
const MAX_UNQUOTED: usize = 1 << 23;

/// A call that is refused changes nothing. An id is the JSON of a whole number or a text.
pub struct Estimator {
    driver: Driver<Learn>,
    quotes: Quotes,
    /// Plain rows that were predicted since the model last changed. A quote costs far more than a prediction, so they
    /// get theirs only when it is about to.
    unquoted: Vec<f64>,
    hasher: DefaultHashBuilder,
    /// An estimator shows no windows, and they would soon outweigh its model. So it keeps them only to add to a
    /// history that the command line began.
    keeps_windows: bool,
}

/// Appends a forecast's one number, or its probability of each class.
fn write(forecast: &Forecast, expected: bool, numbers: &mut Vec<f64>) {
    match forecast.target_kind() {
        TargetKind::Class => numbers.extend(forecast.probabilities()),
        TargetKind::Label if !expected => numbers.push(forecast.prediction()),
        TargetKind::Number | TargetKind::Count | TargetKind::Label => numbers.push(forecast.expectation()),
    }
}

/// Names the row in an error, if it is one of several.
fn in_row(index: usize, count: usize) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Input(message) if count > 1 => Error::Input(format!("row {index}: {message}")),
        other => other,
    }
}

fn check_distinct(ids: &[String]) -> Result<(), Error> {
    let mut seen = HashSet::new();
    let twice = ids.iter().filter(|_| ids.len() > 1).find(|&id| !seen.insert(id));
    twice.map_or(Ok(()), |id| Err(Error::Refused(Code::DuplicateId, format!("the id {id} is given twice"))))
}

impl Estimator {
    /// One that has seen no rows.
    pub fn new(settings: Settings) -> Result<Self, Error> {
        Self::start(Stream::new(settings)?, Progress::default())
    }

    fn start(
        stream: Stream,
        mut progress: Progress<regretta::tasks::learn::Predictor>,
    ) -> Result<Self, Error> {
        progress.requests.max_pending.get_or_insert(MAX_PENDING);
        let mut driver = Driver::new(Learn::unbound(stream), progress, None, false);
        driver.release(0, &Unwatched)?;
        let keeps_windows = driver.progress.windows.has_closed();
        Ok(Self {
            driver,
            quotes: Quotes::default(),
            unquoted: Vec::new(),
            hasher: Default::default(),
            keeps_windows,
        })
    }

    /// Reads the bytes of a state file. `name` is for messages.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let Stored { state, progress, .. } = Stored::decode::<Learn>(name, bytes)?;
        Self::start(state, progress)
    }

    /// Reads a state file.
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::from_bytes(&path.display().to_string(), &std::fs::read(path).map_err(Error::io(path))?)
    }

    /// The bytes of a state file.
    pub fn to_bytes(&mut self) -> Result<Vec<u8>, Error> {
        self.driver.encode().map_err(Error::io(Path::new("the state")))
    }

    /// Writes a state file that names the target column and the labels 0 and 1, unless a run is using that file.
    pub fn save(
        &self,
        path: &Path,
        target: Option<String>,
        labels: [Option<String>; 2],
    ) -> Result<(), Error> {
        let (_lock, mut described) = (Lock::new(path)?, self.stream().clone());
        described.describe_target(target, labels);
        state::save(&described, Some(&self.driver.progress), path)
    }

    /// The settings, the columns and the model. Its books lack the open windows.
    pub fn stream(&self) -> &Stream {
        &self.driver.command.stream
    }

    /// Gives a name to the next class.
    pub fn add_class(&mut self, name: &str) {
        self.driver.command.stream.labels.classes.push(name.to_owned());
    }

    /// The mean loss of all the predictions that were scored.
    pub fn mean_loss(&mut self) -> f64 {
        self.driver.with_all_rounds(|driver| driver.command.stream.predictor.lifetime().mean_loss())
    }

    /// A bound on their regret.
    pub fn certificate(&mut self) -> Guarantee {
        self.driver.with_all_rounds(|driver| driver.command.stream.report().certificate)
    }

    fn reader<'a>(&self, rows: Rows<'a>) -> Result<Reader<'a>, Error> {
        if rows.is_open && self.stream().has_unnamed_features() {
            return Err(Error::input(
                "this state was learnt from sparse rows; load it with regretta.sklearn",
            ));
        }
        Reader::new(rows, &self.stream().schema)
    }

    /// A reader of rows that will all be accepted. One may be refused for what an earlier one made of a column, so they
    /// are tried on a copy of the schema.
    fn checked_reader<'a>(&self, rows: Rows<'a>, monitor: &dyn Monitor) -> Result<Reader<'a>, Error> {
        let Stream { schema, settings, .. } = self.stream();
        let (mut reader, count) = (self.reader(rows)?, rows.shape[0]);
        let is_first = !rows.is_open && schema.len() == 0;
        if reader.is_safe(schema) && !is_first {
            return Ok(reader);
        }
        let (mut schema, mut row) = (schema.clone(), Vec::new());
        for index in 0..count {
            pulse(monitor, index as u64)?;
            let tried = reader.load(index).and_then(|()| reader.absorb(&mut schema, settings, &mut row));
            tried.map_err(in_row(index, count))?;
        }
        if is_first {
            schema.check_recipe()?;
        }
        self.reader(rows)
    }

    fn keep_quote(&mut self, fingerprint: u64, features: Vec<Feature>) -> Result<Vec<Feature>, Error> {
        let mut ticket = self.stream().predictor.quote(features.into())?;
        let features = ticket.take_features();
        self.quotes.keep(fingerprint, ticket);
        Ok(features)
    }

    /// Makes the quotes that were put off.
    fn quote_all(&mut self) -> Result<(), Error> {
        if self.unquoted.is_empty() {
            return Ok(());
        }
        let (names, mut features) = (rows::name_hashes(&self.hasher, self.stream().columns()), Vec::new());
        for numbers in std::mem::take(&mut self.unquoted).chunks(names.len()) {
            features.clear();
            features.extend((0..).zip(numbers.iter().copied()));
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
            let model = self.stream().predictor.model();
            model.forecast_dense(block, width, |forecast| write(forecast, expected, numbers))?;
            if remember && count - done <= MAX_QUOTES + length {
                self.unquoted.extend(block);
            }
            done += length;
            if done < count && !monitor.keep_waiting() {
                return Err(Error::Interrupted);
            }
        }
        if self.unquoted.len() > MAX_UNQUOTED {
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

    #[inline]
    fn tidy(&mut self) {
        if !self.keeps_windows {
            self.driver.progress.windows.forget_closed();
        }
    }

    fn check_outcomes(&self, targets: &[f64], weights: &[f64], count: usize) -> Result<(), Error> {
        if targets.len() != count || weights.len() != count {
            return Err(Error::input(format!("there are {count} rows and {} targets", targets.len())));
        }
        let loss = self.stream().loss();
        for (index, (&target, &weight)) in targets.iter().zip(weights).enumerate() {
            let checked = loss.check(target).and_then(|_| check::non_negative("a weight", weight));
            checked.map_err(|error| in_row(index, count)(error.into()))?;
        }
        Ok(())
    }

    /// Scores and learns each row in turn.
    pub fn learn(
        &mut self,
        rows: Rows<'_>,
        targets: &[f64],
        weights: &[f64],
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        self.check_outcomes(targets, weights, rows.shape[0])?;
        let mut reader = self.checked_reader(rows, monitor)?;
        // The usual turn of River: the one prediction is the one that would be made now.
        let mut room = Vec::new();
        if rows.shape[0] == 1
            && self.quotes.is_empty()
            && reader.block(0, 1, &mut room) == Some(&self.unquoted)
        {
            self.unquoted.clear();
        }
        self.quote_all()?;
        let names = if self.quotes.is_empty() { Vec::new() } else { reader.name_hashes(&self.hasher) };
        for (index, (target, &weight)) in targets.iter().zip(weights).enumerate() {
            pulse(monitor, index as u64)?;
            let Learn { stream: Stream { schema, settings, .. }, spare, .. } = &mut self.driver.command;
            let mut row = Row::from(std::mem::take(spare));
            row.weight = weight;
            reader.load(index)?;
            reader.absorb(schema, settings, &mut row.features)?;
            let quote = match self.quotes.is_empty() {
                true => None,
                false => {
                    self.quotes.take(reader.fingerprint(&self.hasher, &names, settings, &row.features)?)
                }
            };
            let place = &|| format!("row {index}");
            match quote {
                Some(ticket) => self.driver.play_quoted(ticket.with_row(row), target, place, &Unwatched)?,
                None => self.driver.play(row, target, None, |_, _, _| Ok(()), place, &Unwatched)?,
            }
            self.tidy();
        }
        Ok(())
    }

    /// Predicts each row, and keeps the decision under its id.
    pub fn ask(&mut self, rows: Rows<'_>, ids: &[String], monitor: &dyn Monitor) -> Result<Vec<f64>, Error> {
        if ids.len() != rows.shape[0] {
            return Err(Error::input(format!("there are {} rows and {} ids", rows.shape[0], ids.len())));
        }
        check_distinct(ids)?;
        ids.iter().try_for_each(|id| self.driver.check_unused(id))?;
        let (mut reader, mut numbers) = (self.checked_reader(rows, monitor)?, Vec::new());
        self.quote_all()?;
        for (index, id) in ids.iter().enumerate() {
            let (Stream { schema, settings, .. }, mut row) = (&mut self.driver.command.stream, Vec::new());
            reader.load(index)?;
            reader.absorb(schema, settings, &mut row)?;
            self.driver.ask(id, row.into(), None, monitor)?;
            write(self.driver.ticket(id)?.forecast(), true, &mut numbers);
        }
        Ok(numbers)
    }

    fn check_waiting(&self, ids: &[String]) -> Result<(), Error> {
        check_distinct(ids).and_then(|()| ids.iter().try_for_each(|id| self.driver.ticket(id).map(drop)))
    }

    /// Scores the decisions of these ids as they were made, and learns their targets.
    pub fn tell(&mut self, ids: &[String], targets: &[f64], weights: &[f64]) -> Result<(), Error> {
        self.check_waiting(ids)?;
        self.check_outcomes(targets, weights, ids.len())?;
        self.quote_all()?;
        for ((id, target), &weight) in ids.iter().zip(targets).zip(weights) {
            if let Some(issued) = self
                .driver
                .progress
                .requests
                .find_mut(id)
                .filter(|issued| issued.ticket.row().weight != weight)
            {
                let mut row = issued.ticket.row().clone();
                row.weight = weight;
                issued.ticket = issued.ticket.clone().with_row(row);
            }
            self.driver.tell(id, Some(target), &|| format!("id {id}"), &Unwatched)?;
            self.tidy();
        }
        Ok(())
    }

    /// Ends decisions whose targets will not come.
    pub fn forget(&mut self, ids: &[String]) -> Result<(), Error> {
        self.check_waiting(ids).and_then(|()| ids.iter().try_for_each(|id| self.driver.forget(id)))
    }

    /// The ids that await a target, oldest first.
    pub fn pending(&self) -> Vec<String> {
        self.driver.progress.requests.pending().map(|(id, _)| id.clone()).collect()
    }
}
