//! A linear model on a stream of rows, with a certain bound on its regret.

mod metrics;
mod scorecard;

use crate::models::{Feature, Forecast, Method, Model, Objective, check_row};
use crate::{Error, Guarantee, check};
use serde::{Deserialize, Serialize};

pub use metrics::{CalibrationBin, Metrics};
pub use scorecard::{Baselines, Report, Scorecard};

use super::{Scorecard as _, Stretch, Task};
use metrics::Tally;

/// What is known of a row before its target.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// Its entries, by rising index.
    pub features: Vec<Feature>,
    /// A prediction that was served from elsewhere, which is then scored in place of the model's own.
    pub served: Option<f64>,
}

impl From<Vec<Feature>> for Row {
    fn from(features: Vec<Feature>) -> Self {
        Self { features, served: None }
    }
}

/// A prediction that awaits its target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    row: Row,
    forecast: Forecast,
    /// What the ridge cost when the prediction was made.
    ridge: f64,
    /// The rounds that had been scored by then.
    scored_before: u64,
}

impl Ticket {
    /// What was served: the target itself, or the log-odds of label 1.
    #[inline]
    pub fn prediction(&self) -> f64 {
        self.row.served.unwrap_or(self.forecast.prediction())
    }

    /// The row.
    pub fn row(&self) -> &Row {
        &self.row
    }

    /// The row's entries, whose memory can serve for the next row.
    pub fn into_features(self) -> Vec<Feature> {
        self.row.features
    }
}

/// What a prediction cost.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Score {
    /// The row's target.
    pub target: f64,
    /// The loss of the prediction that was served.
    pub loss: f64,
    /// The losses of the running mean and of the previous target, as they were known then.
    pub baselines: [f64; 2],
    /// How many other targets arrived between the prediction and its own.
    pub delay: u64,
}

/// Predicts rows, learns their targets whenever they come, and certifies the predictions as they were served.
///
/// ```
/// use regretta::models::{Loss, Method};
/// use regretta::tasks::{Task, learn::Predictor};
/// let mut predictor = Predictor::new(Loss::Squared.into(), Method::Auto)?;
/// for hour in 0..500 {
///     let size = f64::from(hour % 7);
///     let ticket = predictor.decide(vec![(0, size)].into())?;
///     predictor.observe(&ticket, &(3.0 + 2.0 * size))?;
/// }
/// assert!(predictor.report().certificate.value.unwrap() < 100.0);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Predictor {
    model: Model,
    scorecard: Scorecard,
    /// It begins with the first round that this release scores.
    metrics: Option<Tally>,
}

impl Predictor {
    /// A predictor that has seen no rows.
    pub fn new(objective: Objective, method: Method) -> Result<Self, Error> {
        Ok(Self {
            model: Model::new(objective, method)?,
            scorecard: Scorecard::new(objective, true),
            metrics: None,
        })
    }

    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The books of all its rounds.
    pub fn lifetime(&self) -> &Scorecard {
        &self.scorecard
    }

    /// The usual measures of the predictions that were served.
    pub fn metrics(&self) -> Option<Metrics> {
        self.metrics.as_ref().map(Tally::metrics)
    }

    /// A certain bound on the total loss above that of either baseline.
    pub fn baseline_guarantee(&self) -> Guarantee {
        let guarantee = self.model.baseline_guarantee();
        if self.scorecard.has_outside_predictions() {
            guarantee.withdraw("it covers the learner's own predictions, and others were served")
        } else {
            guarantee
        }
    }

    /// Refuses a stored predictor whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.model.validate()?;
        self.metrics.iter().try_for_each(Tally::validate)?;
        self.scorecard.validate(self)
    }

    #[inline]
    fn ticket(&self, row: Row, forecast: Forecast, ridge: f64) -> Ticket {
        // A prediction from elsewhere has no weights to pay for.
        let ridge = if row.served.is_some() { 0.0 } else { ridge };
        Ticket { row, forecast, ridge, scored_before: self.rounds() }
    }

    #[inline]
    fn score(&mut self, ticket: &Ticket, target: f64) -> Score {
        let loss = self.model.objective().loss;
        let score = Score {
            target,
            loss: loss.value(ticket.prediction(), target),
            baselines: ticket.forecast.baseline_losses(target),
            delay: self.rounds().saturating_sub(ticket.scored_before),
        };
        self.scorecard.record(ticket, &score);
        self.metrics.get_or_insert_with(|| Tally::new(loss)).record(ticket.prediction(), target);
        score
    }
}

#[inline]
fn check_served(row: &Row) -> Result<(), Error> {
    row.served.map_or(Ok(()), |served| check::number("the served prediction", served).map(drop))
}

impl Task for Predictor {
    type Context = Row;
    type Ticket = Ticket;
    /// The target.
    type Outcome = f64;
    type Score = Score;
    type Scorecard = Scorecard;
    type Report = Report;

    fn decide(&mut self, row: Row) -> Result<Ticket, Error> {
        check_served(&row)?;
        let forecast = self.model.forecast(&row.features)?;
        Ok(self.ticket(row, forecast, self.model.ridge_cost()))
    }

    fn observe(&mut self, ticket: &Ticket, &target: &f64) -> Result<Score, Error> {
        self.model.learn_late(&ticket.row.features, target, 1.0, &ticket.forecast)?;
        Ok(self.score(ticket, target))
    }

    #[inline]
    fn play(&mut self, row: Row, &target: &f64) -> Result<(Ticket, Score), Error> {
        check_served(&row)?;
        let ridge = self.model.ridge_cost();
        let forecast = self.model.learn_weighted(&row.features, target, 1.0)?;
        let ticket = self.ticket(row, forecast, ridge);
        let score = self.score(&ticket, target);
        Ok((ticket, score))
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        check_served(&ticket.row).and(check_row(&ticket.row.features))
    }

    #[inline]
    fn rounds(&self) -> u64 {
        self.scorecard.rounds()
    }

    fn report(&self) -> Report {
        self.scorecard.report()
    }

    fn scorecard(&self, stretch: Stretch) -> Scorecard {
        Scorecard::new(*self.model.objective(), stretch.certified)
    }
}
