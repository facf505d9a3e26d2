//! `learn` on a program's own rows, for the scikit-learn and River estimators: a loop over the session.

mod predicting;
mod quotes;
mod rows;

use std::num::NonZeroU32;
use std::path::Path;

use hashbrown::{DefaultHashBuilder, HashSet};
use regretta::tasks::learn::Row;
use regretta::{Guarantee, check};

use predicting::write;
use quotes::Quotes;
pub use rows::{Cells, Rows, Value};
use rows::{Reader, TILE, are_usual, write_plain};

use super::{Learn, Settings, Stream};
use crate::files::Lock;
use crate::session::{Progress, Session, Stored};
use crate::{Code, Error, Monitor, Unwatched, pulse, state};

/// One call may ask for a whole matrix, so more may wait than in a service.
const MAX_PENDING: NonZeroU32 = NonZeroU32::new(1_000_000).unwrap();

/// A call that is refused changes nothing. An id is the JSON of a whole number or a text.
pub struct Estimator {
    session: Session<Learn>,
    quotes: Quotes,
    /// Plain rows that were predicted since the model last changed. A quote costs far more than a prediction, so they
    /// get theirs only when it is about to.
    unquoted: Vec<f64>,
    hasher: DefaultHashBuilder,
    /// An estimator shows no windows, and they would soon outweigh its model. So it keeps them only to add to a
    /// history that the command line began.
    keeps_windows: bool,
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
        if stream.settings.period.is_some() {
            return Err(Error::input(
                "a model with a period needs its rows' times; continue it with regretta.learn or a Session",
            ));
        }
        progress.requests.max_pending.get_or_insert(MAX_PENDING);
        let mut session = Session::new(Learn::unbound(stream), progress, None, false);
        session.release(0, &Unwatched)?;
        let keeps_windows = session.progress.windows.has_closed();
        Ok(Self {
            session,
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
        self.session.encode().map_err(Error::io(Path::new("the state")))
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
        state::save(&described, Some(&self.session.progress), path)
    }

    /// The settings, the columns and the model. Its books lack the open windows.
    pub fn stream(&self) -> &Stream {
        &self.session.command.stream
    }

    /// Gives a name to the next class.
    pub fn add_class(&mut self, name: &str) {
        self.session.command.stream.labels.classes.push(name.to_owned());
    }

    /// The mean loss of all the predictions that were scored.
    pub fn mean_loss(&mut self) -> f64 {
        self.session.with_all_rounds(|session| session.command.stream.predictor.lifetime().mean_loss())
    }

    /// A bound on their regret.
    pub fn certificate(&mut self) -> Guarantee {
        self.session.with_all_rounds(|session| session.command.stream.report().certificate)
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

    #[inline]
    fn tidy(&mut self) {
        if !self.keeps_windows {
            self.session.progress.windows.forget_closed();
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
        let [count, width] = rows.shape;
        let mut first = 0;
        // Plain rows need no reader, unless a quote waits for one of them.
        while self.quotes.is_empty() && first < count {
            let length = TILE.min(count - first);
            let Some(block) = reader.block(first, length, &mut room).filter(|block| are_usual(block)) else {
                break;
            };
            pulse(monitor, first as u64)?;
            for (numbers, index) in block.chunks_exact(width).zip(first..) {
                let Learn { stream, spare, .. } = &mut self.session.command;
                let mut row = Row::from(std::mem::take(spare));
                row.weight = weights[index];
                write_plain(numbers, &mut row.features);
                stream.schema.absorb_plain(numbers, |_, _| {});
                let place = &|| format!("row {index}");
                self.session.play(row, &targets[index], None, |_, _, _| Ok(()), place, &Unwatched)?;
            }
            self.tidy();
            first += length;
        }
        for (index, (target, &weight)) in targets.iter().zip(weights).enumerate().skip(first) {
            pulse(monitor, index as u64)?;
            let Learn { stream: Stream { schema, settings, .. }, spare, .. } = &mut self.session.command;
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
                Some(ticket) => self.session.play_quoted(ticket.with_row(row), target, place, &Unwatched)?,
                None => self.session.play(row, target, None, |_, _, _| Ok(()), place, &Unwatched)?,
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
        ids.iter().try_for_each(|id| self.session.check_unused(id))?;
        let (mut reader, mut numbers) = (self.checked_reader(rows, monitor)?, Vec::new());
        self.quote_all()?;
        for (index, id) in ids.iter().enumerate() {
            let (Stream { schema, settings, .. }, mut row) = (&mut self.session.command.stream, Vec::new());
            reader.load(index)?;
            reader.absorb(schema, settings, &mut row)?;
            self.session.ask(id, row.into(), None, monitor)?;
            write(self.session.ticket(id)?.forecast(), true, &mut numbers);
        }
        Ok(numbers)
    }

    fn check_waiting(&self, ids: &[String]) -> Result<(), Error> {
        check_distinct(ids).and_then(|()| ids.iter().try_for_each(|id| self.session.ticket(id).map(drop)))
    }

    /// Scores the decisions of these ids as they were made, and learns their targets.
    pub fn tell(&mut self, ids: &[String], targets: &[f64], weights: &[f64]) -> Result<(), Error> {
        self.check_waiting(ids)?;
        self.check_outcomes(targets, weights, ids.len())?;
        self.quote_all()?;
        for ((id, target), &weight) in ids.iter().zip(targets).zip(weights) {
            if let Some(issued) = self
                .session
                .progress
                .requests
                .find_mut(id)
                .filter(|issued| issued.ticket.row().weight != weight)
            {
                let mut row = issued.ticket.row().clone();
                row.weight = weight;
                issued.ticket = issued.ticket.clone().with_row(row);
            }
            self.session.tell(id, Some(target), &|| format!("id {id}"), &Unwatched)?;
            self.tidy();
        }
        Ok(())
    }

    /// Ends decisions whose targets will not come.
    pub fn forget(&mut self, ids: &[String]) -> Result<(), Error> {
        self.check_waiting(ids).and_then(|()| ids.iter().try_for_each(|id| self.session.forget(id)))
    }

    /// The ids that await a target, oldest first.
    pub fn pending(&self) -> Vec<String> {
        self.session.progress.requests.pending().map(|(id, _)| id.clone()).collect()
    }
}
