//! One round: its row, its prediction and its score.

use serde::{Deserialize, Serialize};

use crate::intervals::{self, Interval};
use crate::models::{Example, Feature, Forecast, Seasonal};

/// What is known of a row before its target.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// Its entries, by rising index.
    pub features: Vec<Feature>,
    /// A prediction that was served from elsewhere, which is then scored in place of the model's own: a number, the
    /// probability of label 1, or a mean count.
    pub served: Option<f64>,
    /// How many times its loss counts.
    pub weight: f64,
    /// Where it is in time, if that matters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub when: Option<Box<When>>,
}

/// Where a row is in time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct When {
    /// Its time in cycles, which a predictor with [seasons](super::Predictor::start_seasons) needs.
    pub cycles: Option<f64>,
    /// How long before its time it is predicted, if that differs between rows. Each horizon gets intervals of its own width.
    pub lead: Option<f64>,
}

impl From<Vec<Feature>> for Row {
    #[inline]
    fn from(features: Vec<Feature>) -> Self {
        Self { features, served: None, weight: 1.0, when: None }
    }
}

/// A prediction that awaits its target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub(super) row: Row,
    pub(super) forecast: Forecast,
    /// What the ridge cost when the prediction was made.
    pub(super) ridge: f64,
    /// The rounds that had been scored by then.
    pub(super) scored_before: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) interval: Option<Box<intervals::Ticket>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) seasonal: Option<Box<Seasonal>>,
}

impl Ticket {
    /// What was served: a number, the probability of label 1, a mean count, or the likeliest class.
    #[inline]
    pub fn expectation(&self) -> f64 {
        self.row.served.or(self.seasonal_expectation()).unwrap_or_else(|| self.forecast.expectation())
    }

    #[inline]
    fn seasonal_expectation(&self) -> Option<f64> {
        self.seasonal.as_ref().map(|seasonal| seasonal.expected())
    }

    /// With seasons, what the columns alone gave.
    #[doc(hidden)]
    #[inline]
    pub fn before_seasons(&self) -> Option<f64> {
        self.seasonal.as_ref().map(|seasonal| seasonal.plain)
    }

    #[inline]
    fn loss_instead(&self, expected: Option<f64>, target: f64) -> f64 {
        expected
            .map_or_else(|| self.forecast.loss(target), |expected| self.forecast.loss_of(expected, target))
    }

    /// The loss of the predictor's own prediction, whatever was served.
    pub(super) fn own_loss(&self, target: f64) -> f64 {
        self.loss_instead(self.seasonal_expectation(), target)
    }

    /// The loss of that on a target, before the row's weight.
    #[inline]
    pub fn loss(&self, target: f64) -> f64 {
        self.loss_instead(self.row.served.or(self.seasonal_expectation()), target)
    }

    /// The interval around what was served, if the predictor gives intervals.
    pub fn interval(&self) -> Option<Interval> {
        self.interval.as_ref().map(|ticket| ticket.interval())
    }

    /// The model's own forecast, without the seasons.
    pub fn forecast(&self) -> &Forecast {
        &self.forecast
    }

    /// The row.
    #[inline]
    pub fn row(&self) -> &Row {
        &self.row
    }

    /// Replaces the row, for a caller that knows its weight or its features' indices only once the target has come.
    #[doc(hidden)]
    pub fn with_row(self, row: Row) -> Self {
        Self { row, ..self }
    }

    /// The row with its target.
    #[inline]
    pub fn example(&self, target: f64) -> Example<'_> {
        Example { features: &self.row.features, target, weight: self.row.weight }
    }

    /// Takes out the entries of a row that has been scored, so that their memory can serve for the next.
    #[inline]
    #[doc(hidden)]
    pub fn take_features(&mut self) -> Vec<Feature> {
        std::mem::take(&mut self.row.features)
    }
}

/// What a prediction cost.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Score {
    /// The row's target.
    pub target: f64,
    /// The row's weight.
    pub weight: f64,
    /// The loss of the prediction that was served. None of the losses here is multiplied by the weight.
    pub loss: f64,
    /// The losses of the running mean and of the previous target, as they were known then.
    pub baselines: [f64; 2],
    /// How many other targets arrived between the prediction and its own.
    pub delay: u64,
}
