//! The result of `predict`.

use std::fmt;
use std::path::Path;

use regretta_report::{Page, Section};
use serde::Serialize;

use super::Prediction;
use super::sink::{self, Held, Layout, Sink};
use crate::Error;
use crate::files::Sheet;
use crate::outcome::as_object;
use crate::text::{self, Fact, fact, number};

/// What `predict` gave.
#[derive(Serialize)]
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
    layout: Layout,
    #[serde(skip)]
    section: Option<Section>,
}

impl Outcome {
    pub(super) fn new(
        sink: Sink,
        layout: Layout,
        [rows, bad_rows]: [u64; 2],
        mean_loss: Option<f64>,
        section: Option<Section>,
    ) -> Result<Self, Error> {
        let (was_printed, held) = (matches!(sink, Sink::Pipe(_)), sink.finish()?);
        let is_held = held.is_some();
        let Held { predictions, beside, kept } = held.unwrap_or_default();
        let (probabilities, ends) =
            if layout.classes.is_empty() { (Vec::new(), beside) } else { (beside, Vec::new()) };
        Ok(Self {
            rows,
            bad_rows,
            mean_loss,
            predictions: is_held.then_some(predictions),
            lower: ends.iter().map(|ends| ends[0]).collect(),
            upper: ends.iter().map(|ends| ends[1]).collect(),
            probabilities,
            classes: layout.classes.clone(),
            scored: "the state's predictions, with none of these rows' targets known",
            kept: layout.kept.iter().cloned().zip(kept).collect(),
            was_printed,
            layout,
            section,
        })
    }

    fn facts(&self) -> Vec<Fact> {
        let loss = self.mean_loss.map(|loss| fact("mean loss", number(loss)));
        [fact("rows", self.rows)].into_iter().chain(loss).collect()
    }

    fn csv(&self, predictions: &[Prediction]) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        let mut sheet = Sheet::on(Path::new("memory"), &mut bytes).headed(&self.layout.header())?;
        for (row, prediction) in predictions.iter().enumerate() {
            let kept: Vec<&str> = self.kept.iter().map(|(_, cells)| cells[row].as_str()).collect();
            let ends = self.lower.get(row).into_iter().chain(self.upper.get(row));
            let beside: Vec<f64> =
                self.probabilities.get(row).into_iter().flatten().chain(ends).copied().collect();
            sink::write(&mut sheet, &kept, prediction, &beside)?;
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
        let result = Section::new("Result").facts(self.facts());
        Page::new("regretta predict", [result].into_iter().chain(self.section.clone()))
    }
}
