//! `predict`: what a state gives for new rows, with no learning.

mod outcome;
mod sink;

use std::io;
use std::path::{Path, PathBuf};

use regretta_data::Input;
use regretta_report::Section;
use serde::Serialize;

pub use outcome::Outcome;
use sink::{Held, Layout, Sink};

use crate::files::Sheet;
use crate::keys::{Fleet, Found, Keys, Remarks, Roster};
use crate::monitor::pulse;
use crate::session::{BadRows, Caller, Command, OnBadRow, Setup, Stored, table};
use crate::{Error, Reading, keep_apart, named};

/// One run of `predict`.
#[derive(Clone, Debug, clap::Args)]
pub struct Job {
    /// The new rows, with or without the target; - for standard input, which is answered row by row
    file: PathBuf,
    /// A state of `learn` or `allocate`; it is not changed
    #[arg(long, value_name = "FILE")]
    state: PathBuf,
    /// Write the predictions here [default: print them]
    #[arg(long, value_name = "FILE.csv")]
    predictions: Option<PathBuf>,
    /// Give the intervals that the state keeps at this level [default: those that it keeps]
    #[arg(long, value_name = "LEVEL", value_parser = crate::interval::level)]
    pub(crate) interval: Option<f64>,
    /// Columns to copy beside each prediction, such as an id
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    keep: Vec<String>,
    #[command(flatten)]
    keys: Keys,
    /// error or skip
    #[arg(long, value_parser = named::<OnBadRow>, default_value = "error", value_name = "ACTION", hide_short_help = true)]
    on_bad_row: OnBadRow,
    #[command(flatten)]
    reading: Reading,
}

/// A number, the probability of label 1 or a mean count; or a name, that of the likeliest class or of an action.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Prediction {
    Number(f64),
    Name(String),
}

/// What a model says of one row.
pub(crate) struct Predicted {
    pub(crate) prediction: Prediction,
    /// The ends of its interval, or the probability of each class.
    pub(crate) beside: Vec<f64>,
    /// Its loss and the row's weight, if the row has a target.
    pub(crate) scored: Option<(f64, f64)>,
}

/// A stored model that has been matched with an input's columns.
pub(crate) trait Predicts: Sized {
    type Command: Command;

    /// The output's column.
    const COLUMN: &'static str = "prediction";

    /// A column that the header must have.
    fn known_column(state: &<Self::Command as Command>::State) -> Option<String>;

    /// The state that predicts, out of all that was stored.
    fn ready(
        stored: Stored<<Self::Command as Command>::State, <Self::Command as Command>::Task>,
    ) -> Result<<Self::Command as Command>::State, Error> {
        Ok(stored.state)
    }

    /// The `kept` columns are copied to the output, and need not be features.
    fn bind(
        state: <Self::Command as Command>::State,
        job: &Job,
        input: &mut Input<'_>,
        kept: &[usize],
        setup: &Setup<'_>,
    ) -> Result<Self, Error>;

    fn classes(&self) -> &[String] {
        &[]
    }

    fn has_intervals(&self) -> bool {
        false
    }

    fn predict(&mut self, input: &Input<'_>) -> Result<Predicted, regretta_data::Error>;

    /// What a report shows of the model.
    fn section(&self) -> Option<Section> {
        None
    }
}

/// Runs `predict`. With `prints_rows`, a pipe's predictions go to standard output as they come.
pub fn run(job: &Job, prints_rows: bool, caller: &Caller<'_>) -> Result<Outcome, Error> {
    keep_apart(Some(&job.file), &[Some(&job.state), job.predictions.as_deref(), caller.report])?;
    let bytes = std::fs::read(&job.state).map_err(Error::io(&job.state))?;
    if crate::state::kind_of(&bytes).as_deref() == Some("allocate") {
        return run_with::<crate::allocate::predict::Policy>(job, bytes, prints_rows, caller);
    }
    run_with::<crate::learn::Frozen>(job, bytes, prints_rows, caller)
}

/// The model of the current row's key.
fn key_of(roster: &mut Roster, columns: &[usize], input: &Input<'_>) -> Result<usize, regretta_data::Error> {
    let table = table(input)?;
    match roster.find(table, columns)? {
        Found::Known(key) => Ok(key),
        Found::New(cells) => {
            Err(table.error(columns[0], format!("the state has no key {:.60?}", cells.join(", "))))
        }
    }
}

fn run_with<P: Predicts>(
    job: &Job,
    bytes: Vec<u8>,
    prints_rows: bool,
    caller: &Caller<'_>,
) -> Result<Outcome, Error> {
    let (name, monitor) = (job.state.display().to_string(), caller.monitor);
    let (mut roster, reading, states) = if job.keys.are_used(Some((&name, &bytes))) {
        let Fleet { roster, shared, keys, .. } =
            Fleet::<P::Command>::open(&job.keys, Some((&name, &bytes)), None)?;
        (Some(roster), shared.reading, keys.into_iter().map(P::ready).collect::<Result<_, _>>()?)
    } else {
        let stored = Stored::decode::<P::Command>(&name, &bytes)?;
        (None, stored.progress.reading.clone(), vec![P::ready(stored)?])
    };
    drop(bytes);
    let mut reading = job.reading.clone().continuing(&reading);
    let by = roster.as_ref().map_or(&[][..], |roster| &roster.by);
    let (known, keep_waiting) =
        (by.first().cloned().or_else(|| P::known_column(states.first()?)), || monitor.keep_waiting());
    let mut input = caller.open(&job.file, &mut reading, known.as_deref(), &keep_waiting)?;
    let (mut kept, mut names, keys) = (Vec::new(), Vec::new(), by.len());
    for name in by.iter().chain(&job.keep) {
        let column = table(&input)?.find(name)?;
        if !kept.contains(&column) {
            kept.push(column);
            names.push(name.clone());
        }
    }
    let mut remarks = Remarks::default();
    let quiet = Caller { monitor: &remarks, ..*caller };
    let setup = Setup { caller: &quiet, reading: &reading, is_live: false, has_row: false, key: None };
    let models: Result<Vec<P>, _> =
        states.into_iter().map(|state| P::bind(state, job, &mut input, &kept, &setup)).collect();
    remarks.show(monitor);
    let mut models = models?;

    let layout = Layout::new(names, &models);
    let is_pipe = job.file == Path::new("-") || !(job.file.is_file() || job.file.is_dir());
    let mut sink = match &job.predictions {
        Some(path) => Sink::File(Sheet::new(path, &[&["line".to_owned()], &layout.header()[..]].concat())?),
        None if prints_rows && is_pipe => {
            Sink::Pipe(Sheet::on(Path::new("standard output"), io::stdout()).headed(&layout.header())?)
        }
        None => Sink::Memory(Held::new(kept.len())),
    };
    let (mut bad_rows, mut rows, mut total_loss, mut total_weight) =
        (BadRows::new(job.on_bad_row), 0, 0.0, 0.0);
    while let Some(moved) = input.advance().map(|has_row| has_row.then_some(())).transpose() {
        pulse(monitor, rows)?;
        let key = moved
            .and_then(|()| roster.as_mut().map_or(Ok(0), |roster| key_of(roster, &kept[..keys], &input)));
        let Predicted { prediction, beside, scored } =
            match key.and_then(|key| Ok((key, models[key].predict(&input)?))) {
                Ok((key, predicted)) => layout.arranged(models[key].classes(), predicted),
                Err(error) => {
                    bad_rows.skip(error, monitor)?;
                    continue;
                }
            };
        rows += 1;
        if let Some((loss, weight)) = scored {
            total_loss += weight * loss;
            total_weight += weight;
        }
        let cells: Vec<&str> =
            kept.iter().filter_map(|&column| Some(table(&input).ok()?.text(column))).collect();
        sink.push(input.line(), &cells, prediction, beside)?;
    }
    bad_rows.finding(rows + bad_rows.count).inspect(|finding| monitor.warn(finding));
    if let Some(count) = table(&input).ok().map(|table| table.blank_rows()).filter(|&count| count > 0) {
        monitor.warn(&format!(
            "{}: passed over {count} row(s) of empty cells, which get no prediction",
            input.name()
        ));
    }
    let mean_loss = (total_weight > 0.0).then(|| total_loss / total_weight);
    let section = models.first().filter(|_| roster.is_none() && caller.wants_page()).and_then(P::section);
    Outcome::new(sink, layout, [rows, bad_rows.count], mean_loss, section)
}
