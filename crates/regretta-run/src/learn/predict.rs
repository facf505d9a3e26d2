//! `predict`: a state's predictions for new rows, with no learning.

use std::fmt;
use std::path::PathBuf;

use regretta_report::{Page, Section};
use serde::Serialize;

use super::Stream;
use super::feed::{Feed, Purpose, Row};
use super::page::weights_section;
use crate::files::Sheet;
use crate::monitor::pulse;
use crate::text::{self, Fact, fact, number};
use crate::{Error, Monitor, Reading, state};

/// One run of `predict`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Job {
    /// The new rows, with or without the target; - for standard input
    pub file: PathBuf,
    /// A checkpoint of `learn`; it is not changed
    #[arg(long, value_name = "FILE")]
    pub state: PathBuf,
    /// Write the predictions here [default: print them]
    #[arg(long, value_name = "FILE.csv")]
    pub predictions: Option<PathBuf>,
    /// How to read the file.
    #[command(flatten)]
    pub reading: Reading,
}

/// What `predict` gave.
#[derive(Debug, Serialize)]
pub struct Outcome {
    rows: u64,
    /// Over the rows that have a target.
    mean_loss: Option<f64>,
    /// Targets, or probabilities of label 1; `None` if they went to a file.
    predictions: Option<Vec<f64>>,
    #[serde(skip)]
    stream: Stream,
}

/// Runs `predict`.
pub fn run(job: &Job, monitor: &dyn Monitor) -> Result<Outcome, Error> {
    let mut stream: Stream = state::load(&job.state)?;
    stream.reading = job.reading.clone().continuing(&stream.reading);
    let keep_waiting = || monitor.keep_waiting();
    let mut feed = Feed::open(&job.file, &mut stream, Purpose::Predicting, monitor, &keep_waiting)?;
    let mut sheet =
        job.predictions.as_deref().map(|path| Sheet::new(path, &["line", "prediction"])).transpose()?;
    let (mut predictions, mut total, mut scored, loss) = (Vec::new(), 0.0, 0.0, stream.loss());
    while let Row::Features { target } = feed.next(&mut stream)? {
        pulse(monitor, feed.rows)?;
        let prediction = stream.predict(&stream.row)?;
        if let Some(target) = target {
            (total, scored) = (total + loss.value(prediction, target), scored + 1.0);
        }
        match &mut sheet {
            Some(sheet) => sheet.row(&[&feed.line().to_string()], [loss.expectation(prediction)])?,
            None => predictions.push(loss.expectation(prediction)),
        }
    }
    let predictions = sheet.map(Sheet::finish).transpose()?.is_none().then_some(predictions);
    Ok(Outcome { rows: feed.rows, mean_loss: (scored > 0.0).then(|| total / scored), predictions, stream })
}

impl Outcome {
    fn facts(&self) -> Vec<Fact> {
        [fact("rows", self.rows)]
            .into_iter()
            .chain(self.mean_loss.map(|loss| fact("mean loss", number(loss))))
            .collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(predictions) = &self.predictions else {
            return write!(f, "{}", text::aligned(&self.facts()));
        };
        writeln!(f, "prediction")?;
        predictions.iter().try_for_each(|prediction| writeln!(f, "{prediction:?}"))
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        Page::new(
            "regretta predict",
            [Section::new("Result").facts(self.facts()), weights_section("Weights", &self.stream.weights())],
        )
    }
}
