//! A prediction as the cells of a CSV file and as the fields of an answer.

use regretta::intervals::Interval;
use regretta::models::{Forecast, TargetKind};
use regretta::tasks::learn::Ticket;
use serde::Serialize;

use super::Stream;
use crate::outcome::as_object;
use crate::session::Cells;

/// What a service answers.
#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Answer<'a> {
    Number {
        prediction: f64,
        #[serde(flatten)]
        interval: Option<Interval>,
    },
    Class {
        prediction: Option<&'a str>,
        #[serde(serialize_with = "as_object")]
        probabilities: Vec<(&'a String, f64)>,
    },
}

/// A run's predictions as arrays.
#[derive(Debug, Default)]
pub(super) struct Served {
    pub(super) predictions: Vec<f64>,
    pub(super) lower: Vec<f64>,
    pub(super) upper: Vec<f64>,
}

impl Served {
    pub(super) fn push(&mut self, ticket: &Ticket) {
        self.predictions.push(ticket.expectation());
        self.lower.extend(ticket.interval().map(|ends| ends.lower));
        self.upper.extend(ticket.interval().map(|ends| ends.upper));
    }
}

impl Stream {
    pub(super) fn has_classes(&self) -> bool {
        match self.loss().target_kind() {
            TargetKind::Class => true,
            TargetKind::Number | TargetKind::Count | TargetKind::Label => false,
        }
    }

    /// The name of the likeliest class, once there is one.
    pub(super) fn likeliest(&self, forecast: &Forecast) -> Option<&str> {
        forecast.probabilities().next()?;
        self.classes().get(forecast.prediction() as usize).map(String::as_str)
    }

    pub(super) fn answer(&self, ticket: &Ticket) -> Answer<'_> {
        if !self.has_classes() {
            return Answer::Number { prediction: ticket.expectation(), interval: ticket.interval() };
        }
        let probabilities = self.classes().iter().zip(ticket.forecast().probabilities()).collect();
        Answer::Class { prediction: self.likeliest(ticket.forecast()), probabilities }
    }

    /// The columns of `learn --predictions`, after the line and the time.
    pub(super) fn header(&self) -> Vec<String> {
        let probability = self.has_classes().then_some("probability");
        let weight = self.settings.weight.as_ref().map(|_| "weight");
        let ends = self.settings.interval.iter().flat_map(|_| ["lower", "upper"]);
        let names = ["target", "prediction"].into_iter().chain(probability).chain(["loss"]);
        names.chain(weight).chain(ends).map(String::from).collect()
    }

    /// Their cells.
    pub(super) fn write(&self, ticket: &Ticket, target: f64, cells: &mut Cells) {
        if self.has_classes() {
            cells.texts.push(self.classes()[target as usize].clone());
            cells.texts.push(self.likeliest(ticket.forecast()).unwrap_or_default().to_owned());
            cells.numbers.push(ticket.forecast().probabilities().fold(f64::NAN, f64::max));
        } else {
            cells.numbers.extend([target, ticket.expectation()]);
        }
        cells.numbers.push(ticket.loss(target));
        cells.numbers.extend(self.settings.weight.as_ref().map(|_| ticket.row().weight));
        cells.numbers.extend(ticket.interval().iter().flat_map(|ends| [ends.lower, ends.upper]));
    }
}
