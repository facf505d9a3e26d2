//! Several forecasts of one quantity made into one, with a certain bound on the regret.

mod scorecard;

use serde::{Deserialize, Serialize};

use super::{Scorecard as _, Stretch, Task};
use crate::aggregation::{Aggregator, Combination, Criterion};
use crate::intervals::{self, Interval, Intervals};
use crate::{Error, check};
pub use scorecard::{Baselines, BestFixed, Record, Report, Scorecard};

/// A combined forecast that awaits its target.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ticket {
    /// The prediction and its weights.
    pub combination: Combination,
    interval: Option<Box<intervals::Ticket>>,
}

impl Ticket {
    /// The prediction interval, if there is one.
    pub fn interval(&self) -> Option<Interval> {
        self.interval.as_ref().map(|ticket| ticket.interval())
    }
}

/// What a round brought.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Score {
    /// The target.
    pub target: f64,
    /// The prediction's loss.
    pub loss: f64,
}

/// Combines forecasts, puts an interval around the result if asked, and certifies its regret.
///
/// ```
/// use regretta::aggregation::Criterion;
/// use regretta::tasks::{Task, combine::Combiner};
/// let mut combiner = Combiner::new(Criterion::Squared, true, Some(0.9))?;
/// for round in 0..500 {
///     let target = f64::from(round % 17);
///     // Both are too high, and the second is often absent.
///     let forecasts = vec![Some(target + 3.0), (round % 2 == 0).then_some(target + 5.0)];
///     let ticket = combiner.decide(forecasts)?;
///     combiner.observe(&ticket, &target)?;
/// }
/// assert!(combiner.report().certificate.value.unwrap() < 0.0);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Combiner {
    aggregator: Aggregator,
    intervals: Option<Intervals>,
    /// Which forecasters the latest decision had.
    present: Vec<bool>,
    rounds: u64,
    scorecard: Scorecard,
    /// The prediction and the interval that the coming decision is to have.
    #[serde(skip)]
    answered: Option<(f64, Option<[f64; 2]>)>,
    #[serde(skip)]
    lead: Option<f64>,
}

impl Combiner {
    /// One that has seen no round. `interval` is the level of the prediction intervals, if any are wanted.
    pub fn new(criterion: Criterion, corrects_bias: bool, interval: Option<f64>) -> Result<Self, Error> {
        Ok(Self {
            aggregator: Aggregator::new(criterion, corrects_bias)?,
            intervals: interval.map(Intervals::new).transpose()?,
            present: Vec::new(),
            rounds: 0,
            scorecard: Scorecard::new(criterion),
            answered: None,
            lead: None,
        })
    }

    /// What makes its predictions.
    pub fn aggregator(&self) -> &Aggregator {
        &self.aggregator
    }

    /// The number of forecasters so far, present or not.
    pub fn forecasters(&self) -> usize {
        self.present.len()
    }

    /// The prediction intervals, if it gives any.
    pub fn intervals(&self) -> Option<&Intervals> {
        self.intervals.as_ref()
    }

    /// The books of all its rounds.
    pub fn lifetime(&self) -> &Scorecard {
        &self.scorecard
    }

    /// What [`decide`](Task::decide) would give. It changes nothing.
    pub fn preview(&self, forecasts: Vec<Option<f64>>) -> Result<Ticket, Error> {
        let combination = self.aggregator.combine(forecasts)?;
        let interval =
            self.intervals.as_ref().map(|intervals| intervals.issue_ahead(combination.prediction, self.lead));
        Ok(Ticket { interval: interval.transpose()?.map(Box::new), combination })
    }

    /// Says how long before their time the coming forecasts were made, so that each horizon gets intervals of its own width.
    pub fn set_lead(&mut self, lead: Option<f64>) {
        self.lead = lead;
    }

    /// Makes the coming decision one that was served before, as a journal recorded it.
    #[doc(hidden)]
    pub fn repeat(&mut self, prediction: f64, ends: Option<[f64; 2]>) {
        self.answered = Some((prediction, ends));
    }

    /// The weights and the bias of a next round with the latest round's forecasters. The median's part depends on
    /// the forecasts, and is taken as spread evenly.
    pub fn next_weights(&self) -> (Vec<f64>, f64) {
        // Negative, so that the bias is not held back to keep the prediction's sign.
        let alike = self.present.iter().map(|present| present.then_some(-1.0)).collect();
        self.aggregator.combine(alike).map(|next| (next.weights, next.bias)).unwrap_or_default()
    }

    /// Refuses a stored combiner whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.aggregator.validate()?;
        self.intervals.iter().try_for_each(Intervals::validate)?;
        self.scorecard.validate(self)
    }
}

impl Task for Combiner {
    /// A forecast for each forecaster, or `None` if it is absent. A longer row brings new ones.
    type Context = Vec<Option<f64>>;
    type Ticket = Ticket;
    /// The target.
    type Outcome = f64;
    type Score = Score;
    type Scorecard = Scorecard;
    type Report = Report;

    fn decide_step(&mut self, mut forecasts: Vec<Option<f64>>) -> Result<Ticket, Error> {
        forecasts.resize(forecasts.len().max(self.forecasters()), None);
        let mut ticket = self.preview(forecasts)?;
        if let Some((prediction, ends)) = self.answered.take() {
            ticket.combination.prediction = prediction;
            ticket.interval.iter_mut().for_each(|interval| interval.set_ends(ends));
        }
        self.present.clear();
        self.present.extend(ticket.combination.forecasts.iter().map(Option::is_some));
        Ok(ticket)
    }

    fn books(&mut self) -> &mut Scorecard {
        &mut self.scorecard
    }

    fn step(&mut self, ticket: &Ticket, &target: &f64) -> Result<Score, Error> {
        self.validate_ticket(ticket)?;
        self.aggregator.learn(&ticket.combination, target)?;
        if let Some((intervals, ticket)) = self.intervals.as_mut().zip(ticket.interval.as_ref()) {
            intervals.observe(ticket, target)?;
        }
        self.rounds += 1;
        Ok(Score { target, loss: self.aggregator.criterion().value(ticket.combination.prediction - target) })
    }

    fn play_step<'a>(
        &mut self,
        forecasts: Vec<Option<f64>>,
        target: &f64,
        place: &'a mut Option<Ticket>,
    ) -> Result<(&'a mut Ticket, Score), Error> {
        check::number("the target", *target)?;
        let ticket = place.insert(self.decide_step(forecasts)?);
        self.step(ticket, target).map(|score| (ticket, score))
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        self.aggregator.validate_combination(&ticket.combination)?;
        let is_known = ticket.combination.forecasts.len() <= self.forecasters();
        match (&self.intervals, &ticket.interval) {
            (Some(intervals), Some(ticket)) if is_known => intervals.validate_ticket(ticket),
            (None, None) if is_known => Ok(()),
            _ => Err(Error::invalid("a ticket", "must be one that this combiner gave")),
        }
    }

    fn rounds(&self) -> u64 {
        self.rounds
    }

    fn report(&self) -> Report {
        self.scorecard.report()
    }

    fn scorecard(&self, _: Stretch) -> Scorecard {
        Scorecard::new(self.aggregator.criterion())
    }
}
