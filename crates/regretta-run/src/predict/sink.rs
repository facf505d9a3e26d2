//! Where predictions go, and in which columns.

use std::io::{Stdout, Write};

use super::{Predicted, Prediction, Predicts};
use crate::Error;
use crate::files::Sheet;

/// The output's columns.
#[derive(Debug)]
pub(super) struct Layout {
    pub(super) kept: Vec<String>,
    column: &'static str,
    /// Those of every key.
    pub(super) classes: Vec<String>,
    has_intervals: bool,
}

impl Layout {
    pub(super) fn new<P: Predicts>(kept: Vec<String>, models: &[P]) -> Self {
        let mut seen = hashbrown::HashSet::new();
        let classes =
            models.iter().flat_map(P::classes).filter(|class| seen.insert(*class)).cloned().collect();
        Self { kept, column: P::COLUMN, classes, has_intervals: models.iter().any(P::has_intervals) }
    }

    pub(super) fn header(&self) -> Vec<String> {
        let probabilities = self.classes.iter().map(|class| format!("p({class})"));
        let ends = ["lower", "upper"].into_iter().filter(|_| self.has_intervals).map(String::from);
        self.kept.iter().cloned().chain([self.column.to_owned()]).chain(probabilities).chain(ends).collect()
    }

    /// With a probability for each of its classes, where the model has only its `own`.
    pub(super) fn arranged(&self, own: &[String], mut predicted: Predicted) -> Predicted {
        if own != self.classes {
            let of = |class| {
                own.iter().position(|known| known == class).map_or(0.0, |place| predicted.beside[place])
            };
            predicted.beside = self.classes.iter().map(of).collect();
        }
        predicted
    }
}

pub(super) fn write(
    sheet: &mut Sheet<impl Write>,
    texts: &[&str],
    prediction: &Prediction,
    beside: &[f64],
) -> Result<(), Error> {
    match prediction {
        Prediction::Number(number) => sheet.row(texts, [number].into_iter().chain(beside).copied()),
        Prediction::Name(name) => sheet.row(&[texts, &[name]].concat(), beside.iter().copied()),
    }
}

#[derive(Default)]
pub(super) struct Held {
    pub(super) predictions: Vec<Prediction>,
    pub(super) beside: Vec<Vec<f64>>,
    pub(super) kept: Vec<Vec<String>>,
}

impl Held {
    pub(super) fn new(kept: usize) -> Self {
        Self { kept: vec![Vec::new(); kept], ..Self::default() }
    }
}

pub(super) enum Sink {
    File(Sheet),
    /// Each row is flushed, as the other end may wait for it.
    Pipe(Sheet<Stdout>),
    Memory(Held),
}

impl Sink {
    pub(super) fn push(
        &mut self,
        line: u64,
        kept: &[&str],
        prediction: Prediction,
        beside: Vec<f64>,
    ) -> Result<(), Error> {
        match self {
            Self::File(sheet) => {
                write(sheet, &[&[line.to_string().as_str()], kept].concat(), &prediction, &beside)
            }
            Self::Pipe(sheet) => write(sheet, kept, &prediction, &beside).and_then(|()| sheet.flush()),
            Self::Memory(held) => {
                held.predictions.push(prediction);
                held.beside.extend((!beside.is_empty()).then_some(beside));
                held.kept.iter_mut().zip(kept).for_each(|(column, &cell)| column.push(cell.to_owned()));
                Ok(())
            }
        }
    }

    /// Returns the predictions, unless they have been written.
    pub(super) fn finish(self) -> Result<Option<Held>, Error> {
        match self {
            Self::File(sheet) => sheet.finish().and(Ok(None)),
            Self::Pipe(mut sheet) => sheet.flush().and(Ok(None)),
            Self::Memory(held) => Ok(Some(held)),
        }
    }
}
