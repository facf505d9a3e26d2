//! `predict`: a state's predictions for new rows, with no learning.

use std::fmt;
use std::io::{self, Stdout, Write};
use std::path::{Path, PathBuf};

use regretta::models::{Feature, Forecast};
use regretta_data::Input;
use regretta_report::{Page, Section};
use serde::Serialize;

use super::columns::{Columns, Purpose};
use super::page::weights_section;
use super::{StoredStream, Stream};
use crate::driver::{BadRows, Caller, OnBadRow, Setup, table};
use crate::files::Sheet;
use crate::monitor::pulse;
use crate::outcome::as_object;
use crate::text::{self, Fact, fact, number};
use crate::{Error, Monitor, Reading, keep_apart, named};

/// Beyond this share of the previous target, a prediction says more of the last row learnt than of its own.
const STALE_SHARE: f64 = 0.5;

/// One run of `predict`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Job {
    /// The new rows, with or without the target; - for standard input, which is answered row by row
    file: PathBuf,
    /// A state of `learn`; it is not changed
    #[arg(long, value_name = "FILE")]
    state: PathBuf,
    /// Write the predictions here [default: print them]
    #[arg(long, value_name = "FILE.csv")]
    predictions: Option<PathBuf>,
    /// Give the intervals that the state keeps at this level [default: those that it keeps]
    #[arg(long, value_name = "LEVEL", value_parser = crate::interval::level)]
    interval: Option<f64>,
    /// Columns to copy beside each prediction, such as an id
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    keep: Vec<String>,
    /// error or skip
    #[arg(long, value_parser = named::<OnBadRow>, default_value = "error", value_name = "ACTION")]
    on_bad_row: OnBadRow,
    #[command(flatten)]
    reading: Reading,
}

/// What `predict` gave.
#[derive(Debug, Serialize)]
pub struct Outcome {
    rows: u64,
    bad_rows: u64,
    /// Over the rows that have a target.
    mean_loss: Option<f64>,
    /// `None` if they were written as they came.
    predictions: Option<Vec<Prediction>>,
    /// The ends of their intervals, if the state keeps any.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    lower: Vec<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    upper: Vec<f64>,
    /// For the multiclass loss, each row's probabilities in the order of `classes`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    probabilities: Vec<Vec<f64>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    classes: Vec<String>,
    /// Which predictions these are, in words.
    scored: &'static str,
    /// The cells of each column of `--keep`, beside those predictions.
    #[serde(serialize_with = "as_object")]
    kept: Vec<(String, Vec<String>)>,
    #[serde(skip)]
    was_printed: bool,
    #[serde(skip)]
    stream: Stream,
}

/// A number, the probability of label 1 or a mean count; or the likeliest class.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
enum Prediction {
    Number(f64),
    Class(String),
}

impl Prediction {
    /// With the numbers beside it: the ends of its interval, or the probability of each class.
    fn new(stream: &Stream, forecast: &Forecast) -> (Self, Vec<f64>) {
        if !stream.has_classes() {
            let ends = stream.predictor.interval_around(forecast.expectation());
            return (
                Self::Number(forecast.expectation()),
                ends.map_or(Vec::new(), |ends| vec![ends.lower, ends.upper]),
            );
        }
        // A class that has had only rows of weight 0 has no model.
        let probabilities =
            forecast.probabilities().chain(std::iter::repeat(0.0)).take(stream.classes().len());
        (Self::Class(stream.likeliest(forecast).unwrap_or_default().to_owned()), probabilities.collect())
    }

    fn write(&self, sheet: &mut Sheet<impl Write>, texts: &[&str], beside: &[f64]) -> Result<(), Error> {
        match self {
            Self::Number(number) => sheet.row(texts, [number].into_iter().chain(beside).copied()),
            Self::Class(class) => sheet.row(&[texts, &[class]].concat(), beside.iter().copied()),
        }
    }
}

fn header(kept: &[String], stream: &Stream) -> Vec<String> {
    let probabilities = stream.classes().iter().map(|class| format!("p({class})"));
    let ends = stream.settings.interval.iter().flat_map(|_| ["lower", "upper"].map(String::from));
    kept.iter().cloned().chain(["prediction".to_owned()]).chain(probabilities).chain(ends).collect()
}

#[derive(Default)]
struct Held {
    predictions: Vec<Prediction>,
    beside: Vec<Vec<f64>>,
    kept: Vec<Vec<String>>,
}

/// Where the predictions go.
enum Sink {
    File(Sheet),
    /// Each row is flushed, as the other end may wait for it.
    Pipe(Sheet<Stdout>),
    Memory(Held),
}

impl Sink {
    fn push(
        &mut self,
        line: u64,
        kept: &[&str],
        (prediction, beside): (Prediction, Vec<f64>),
    ) -> Result<(), Error> {
        match self {
            Self::File(sheet) => {
                prediction.write(sheet, &[&[line.to_string().as_str()], kept].concat(), &beside)
            }
            Self::Pipe(sheet) => prediction.write(sheet, kept, &beside).and_then(|()| sheet.flush()),
            Self::Memory(held) => {
                held.predictions.push(prediction);
                held.beside.extend((!beside.is_empty()).then_some(beside));
                held.kept.iter_mut().zip(kept).for_each(|(column, &cell)| column.push(cell.to_owned()));
                Ok(())
            }
        }
    }
}

fn check_level(wanted: Option<f64>, stream: &Stream) -> Result<(), Error> {
    match (wanted, stream.settings.interval) {
        (Some(level), None) => Err(Error::input(format!(
            "the state keeps no intervals, which are learnt from its errors; first continue it with `learn --interval {level}`"
        ))),
        (Some(level), Some(kept)) if level != kept => {
            Err(Error::input(format!("--interval {level} conflicts with the state, which has {kept}")))
        }
        _ => Ok(()),
    }
}

fn warn_of_stale_target(stream: &Stream, monitor: &dyn Monitor) {
    let [.., previous] = stream.predictor.model().shares();
    if previous > STALE_SHARE {
        monitor.warn(&format!(
            "{:.0}% of each prediction comes from the last target learnt, and predict sees no newer one; learn a new state with --batch N for N rows between updates, or with --learner newton",
            100.0 * previous
        ));
    }
}

/// Writes the current row's features, and returns its target, if it has one, and its weight.
fn read(
    input: &Input<'_>,
    columns: &Columns,
    stream: &Stream,
    row: &mut Vec<Feature>,
) -> Result<(Option<f64>, f64), regretta_data::Error> {
    match (input, &columns.binding) {
        (Input::Table(table), Some(binding)) => binding.encode(table, &stream.schema, row)?,
        (Input::Svmlight(rows), _) => rows.features().clone_into(row),
        (Input::Table(_), None) => row.clear(),
    }
    Ok((columns.target(input, stream)?, columns.weight(input)?))
}

/// Runs `predict`. With `prints_rows`, a pipe's predictions go to standard output as they come.
pub fn run(job: &Job, prints_rows: bool, caller: &Caller<'_>) -> Result<Outcome, Error> {
    keep_apart(Some(&job.file), &[Some(&job.state), job.predictions.as_deref(), caller.report])?;
    let monitor = caller.monitor;
    let stored = StoredStream::from_file(&job.state)?;
    let mut reading = job.reading.clone().continuing(&stored.progress.reading);
    let mut stream = stored.state;
    check_level(job.interval, &stream)?;
    let keep_waiting = || monitor.keep_waiting();
    let known = stream.columns().first().copied().or(stream.settings.target.as_deref()).map(str::to_owned);
    let mut input = caller.open(&job.file, &mut reading, known.as_deref(), &keep_waiting)?;
    let kept = job.keep.iter().map(|name| table(&input)?.find(name)).collect::<Result<Vec<_>, _>>()?;
    let setup = Setup { caller, reading: &reading, is_live: false, has_row: false, key: None };
    let columns = Columns::new(&mut input, &mut stream, Purpose::Predicting { kept: &kept }, &setup)?;

    warn_of_stale_target(&stream, monitor);

    let header = header(&job.keep, &stream);
    let is_pipe = job.file == Path::new("-") || !(job.file.is_file() || job.file.is_dir());
    let mut sink = match &job.predictions {
        Some(path) => Sink::File(Sheet::new(path, &[&["line".to_owned()], &header[..]].concat())?),
        None if prints_rows && is_pipe => {
            Sink::Pipe(Sheet::on(Path::new("standard output"), io::stdout()).headed(&header)?)
        }
        None => Sink::Memory(Held { kept: vec![Vec::new(); kept.len()], ..Held::default() }),
    };
    let mut bad_rows = BadRows::new(job.on_bad_row);
    let mut row = Vec::new();
    let mut rows = 0;
    let mut scored = 0.0;
    let mut total_loss = 0.0;
    while let Some(moved) = input.advance().map(|has_row| has_row.then_some(())).transpose() {
        pulse(monitor, rows)?;
        let (target, weight) = match moved.and_then(|()| read(&input, &columns, &stream, &mut row)) {
            Ok(read) => read,
            Err(error) => {
                bad_rows.skip(error, monitor)?;
                continue;
            }
        };
        let forecast = stream.predictor.model().forecast(&row)?;
        rows += 1;
        if let Some(target) = target {
            scored += weight;
            total_loss += weight * forecast.loss(target);
        }
        let cells: Vec<&str> =
            kept.iter().filter_map(|&column| Some(table(&input).ok()?.text(column))).collect();
        sink.push(input.line(), &cells, Prediction::new(&stream, &forecast))?;
    }
    if let Some(count) = table(&input).ok().map(|table| table.blank_rows()).filter(|&count| count > 0) {
        monitor.warn(&format!(
            "{}: passed over {count} row(s) of empty cells, which get no prediction",
            input.name()
        ));
    }
    let was_printed = matches!(sink, Sink::Pipe(_));
    let held = match sink {
        Sink::File(sheet) => sheet.finish().and(Ok(None))?,
        Sink::Pipe(mut sheet) => sheet.flush().and(Ok(None))?,
        Sink::Memory(held) => Some(held),
    };
    let is_held = held.is_some();
    let Held { predictions, beside, kept } = held.unwrap_or_default();
    let (probabilities, ends) =
        if stream.has_classes() { (beside, Vec::new()) } else { (Vec::new(), beside) };
    Ok(Outcome {
        rows,
        bad_rows: bad_rows.count,
        mean_loss: (scored > 0.0).then(|| total_loss / scored),
        predictions: is_held.then_some(predictions),
        lower: ends.iter().map(|ends| ends[0]).collect(),
        upper: ends.iter().map(|ends| ends[1]).collect(),
        probabilities,
        classes: stream.classes().to_vec(),
        scored: "the state's predictions, with none of these rows' targets known",
        kept: job.keep.iter().cloned().zip(kept).collect(),
        was_printed,
        stream,
    })
}

impl Outcome {
    fn facts(&self) -> Vec<Fact> {
        let loss = self.mean_loss.map(|loss| fact("mean loss", number(loss)));
        [fact("rows", self.rows)].into_iter().chain(loss).collect()
    }

    fn csv(&self, predictions: &[Prediction]) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        let names: Vec<String> = self.kept.iter().map(|(name, _)| name.clone()).collect();
        let mut sheet = Sheet::on(Path::new("memory"), &mut bytes).headed(&header(&names, &self.stream))?;
        for (row, prediction) in predictions.iter().enumerate() {
            let kept: Vec<&str> = self.kept.iter().map(|(_, cells)| cells[row].as_str()).collect();
            let ends = self.lower.get(row).into_iter().chain(self.upper.get(row));
            let beside: Vec<f64> =
                self.probabilities.get(row).into_iter().flatten().chain(ends).copied().collect();
            prediction.write(&mut sheet, &kept, &beside)?;
        }
        drop(sheet);
        Ok(bytes)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.predictions {
            Some(predictions) => {
                f.write_str(&String::from_utf8_lossy(&self.csv(predictions).or(Err(fmt::Error))?))
            }
            None if self.was_printed => Ok(()),
            None => f.write_str(&text::aligned(&self.facts())),
        }
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let (intercept, weights) = self.stream.weights();
        let sections =
            [Section::new("Result").facts(self.facts()), weights_section("Weights", intercept, &weights)];
        Page::new("regretta predict", sections)
    }
}
