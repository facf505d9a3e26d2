//! A linear model on a stream of rows, with a certain bound on its regret.

mod metrics;
mod rivals;
mod scorecard;
mod ticket;

use crate::intervals::{self, Interval, Intervals};
use crate::models::{
    Clock, Example, Forecast, Loss, Method, Model, Objective, Seasons, TargetKind, check_row,
};
use crate::{Error, Guarantee, check};
use serde::{Deserialize, Serialize};

pub use metrics::{CalibrationBin, Metrics};
pub use rivals::{Comparisons, Rival};
pub use scorecard::{Baselines, Informed, Report, Scorecard};
pub use ticket::{Row, Score, Ticket, When};

use super::{Scorecard as _, Stretch, Task};
use metrics::Tally;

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
    /// The predictions that were made, and how many of them have been scored.
    decided: u64,
    rounds: u64,
    /// It begins with the first round.
    metrics: Option<Tally>,
    #[serde(skip_serializing_if = "Option::is_none")]
    intervals: Option<Box<Intervals>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seasons: Option<Box<Seasons>>,
    /// What the next decision is to be; see [`repeat`](Self::repeat).
    #[serde(skip)]
    recorded: Option<(Vec<f64>, Option<[f64; 2]>)>,
}

impl Predictor {
    /// A predictor that has seen no rows.
    pub fn new(objective: Objective, method: Method) -> Result<Self, Error> {
        Model::new(objective, method).map(Self::of)
    }

    /// A predictor for the multiclass loss that knows its classes in advance.
    pub fn with_classes(classes: usize, method: Method) -> Result<Self, Error> {
        Model::with_classes(classes, method).map(Self::of)
    }

    fn of(model: Model) -> Self {
        Self {
            scorecard: Scorecard::new(*model.objective()),
            model,
            decided: 0,
            rounds: 0,
            metrics: None,
            intervals: None,
            seasons: None,
            recorded: None,
        }
    }

    /// From now on, puts an interval that holds this share of the targets around each prediction.
    pub fn start_intervals(&mut self, level: f64) -> Result<(), Error> {
        match self.model.objective().loss.target_kind() {
            TargetKind::Number | TargetKind::Count => self.intervals = Some(Box::new(Intervals::new(level)?)),
            TargetKind::Label | TargetKind::Class => {
                return Err(Error::invalid(
                    "an interval",
                    "needs a target that is a number, and not a label",
                ));
            }
        }
        Ok(())
    }

    /// Mixes in forecasts from earlier cycles, and makes the target a cycle ago a baseline. Each row then needs its
    /// [time in cycles](When::cycles). It must come before the first row.
    pub fn start_seasons(&mut self) -> Result<(), Error> {
        if self.decided > 0 {
            return Err(Error::invalid("a period", "must be given before the first row"));
        }
        self.seasons = Some(Box::new(Seasons::new(self.model.objective().loss)?));
        Ok(())
    }

    /// The prediction intervals, if it gives any.
    pub fn intervals(&self) -> Option<&Intervals> {
        self.intervals.as_deref()
    }

    /// The interval that a prediction would get now.
    pub fn interval_around(&self, prediction: f64) -> Option<Interval> {
        self.interval_ticket(prediction, None).map(|ticket| ticket.interval())
    }

    #[inline]
    fn interval_ticket(&self, prediction: f64, lead: Option<f64>) -> Option<intervals::Ticket> {
        self.intervals
            .as_ref()?
            .issue_ahead(prediction.clamp(-check::MAX_MAGNITUDE, check::MAX_MAGNITUDE), lead)
            .ok()
    }

    /// The ticket that [`decide`](Task::decide) would give, with nothing changed.
    pub fn quote(&self, row: Row) -> Result<Ticket, Error> {
        self.check_served(&row, None)?;
        check::non_negative("a row's weight", row.weight)?;
        let mut forecast = self.model.forecast(&row.features)?;
        let mut seasonal = None;
        if let Some(seasons) = &self.seasons {
            let time = row.when.as_ref().and_then(|when| when.cycles).filter(|time| time.is_finite());
            let time =
                time.ok_or_else(|| Error::invalid("a row", "needs its time, as the model has a period"))?;
            seasonal = Some(Box::new(seasons.forecast(time, &forecast)?));
        }
        if let Some((recorded, _)) = self.recorded.as_ref().filter(|_| row.served.is_none()) {
            match seasonal.as_mut().zip(recorded.first()) {
                Some((seasonal, &expected)) => seasonal.replace(self.model.objective().loss, expected),
                None => forecast.replace(recorded),
            }
        }
        let mut ticket = Ticket {
            ridge: self.ridge_cost(&row),
            row,
            forecast,
            scored_before: self.rounds,
            interval: None,
            seasonal,
        };
        self.complete(&mut ticket);
        if let Some((interval, (_, ends))) = ticket.interval.as_mut().zip(self.recorded.as_ref()) {
            interval.set_ends(*ends);
        }
        Ok(ticket)
    }

    /// Makes the next decision one that was recorded: an expectation, or the probability of each known class, and
    /// the ends of its interval.
    #[doc(hidden)]
    pub fn repeat(&mut self, served: Vec<f64>, ends: Option<[f64; 2]>) {
        self.recorded = Some((served, ends));
    }

    /// The predictions that it has made, scored or not.
    pub fn decided(&self) -> u64 {
        self.decided
    }

    /// Refuses a prediction from elsewhere that the loss cannot score, or whose loss on the target is infinite.
    #[inline]
    #[doc(hidden)]
    pub fn check_served(&self, row: &Row, target: Option<f64>) -> Result<(), Error> {
        row.served.map_or(Ok(()), |served| check_served(self.model.objective().loss, served, target))
    }

    /// The model.
    #[inline]
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Tells the model which features are times.
    #[doc(hidden)]
    #[inline]
    pub fn set_clocks(&mut self, clocks: impl Iterator<Item = Clock>) {
        self.model.set_clocks(clocks);
    }

    /// The books of all its rounds.
    pub fn lifetime(&self) -> &Scorecard {
        &self.scorecard
    }

    /// The usual measures of the predictions that were served.
    pub fn metrics(&self) -> Option<Metrics> {
        self.metrics.as_ref().map(Tally::metrics)
    }

    /// Whether some of the predictions that it scored came from elsewhere.
    #[doc(hidden)]
    pub fn has_outside_predictions(&self) -> bool {
        self.scorecard.has_outside_predictions()
    }

    /// A certain bound on the total loss above that of each baseline.
    pub fn baseline_guarantee(&self) -> Guarantee {
        let mut guarantee = self.model.baseline_guarantee();
        if let Some(seasons) = &self.seasons {
            guarantee = seasons.guarantee(self.model.objective().loss, guarantee);
        }
        if self.scorecard.has_outside_predictions() {
            guarantee.withdraw("it covers the learner's own predictions, and others were served")
        } else {
            guarantee
        }
    }

    /// Refuses a stored predictor whose parts do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.model.validate()?;
        self.seasons.iter().try_for_each(|seasons| seasons.validate(self.model.objective().loss))?;
        self.metrics.iter().try_for_each(Tally::validate)?;
        self.intervals().map(Intervals::validate).transpose()?;
        if self.rounds < self.scorecard.rounds() || !(self.rounds..u64::MAX / 2).contains(&self.decided) {
            return Err(Error::invalid("the rounds", "must be those of the books"));
        }
        self.scorecard.validate(self)
    }

    #[inline]
    fn ridge_cost(&self, row: &Row) -> f64 {
        // A prediction from elsewhere has no weights to pay for.
        if row.served.is_some() { 0.0 } else { self.model.ridge_cost() }
    }

    /// Adds what is predicted beside the model's forecast.
    #[inline]
    fn complete(&self, ticket: &mut Ticket) {
        if self.intervals.is_some() {
            let lead = ticket.row.when.as_ref().and_then(|when| when.lead);
            ticket.interval = self.interval_ticket(ticket.expectation(), lead).map(Box::new);
        }
        if self.decided > self.rounds || ticket.row.weight != 1.0 {
            ticket.forecast.set_out_of_turn();
        }
    }

    #[inline(always)]
    fn score(&mut self, ticket: &Ticket, target: f64) -> Result<Score, Error> {
        if let Some((intervals, ticket)) = self.intervals.as_mut().zip(ticket.interval.as_ref()) {
            intervals.observe(ticket, target)?;
        }
        let loss = self.model.objective().loss;
        let score = Score {
            target,
            weight: ticket.row.weight,
            loss: ticket.loss(target),
            baselines: ticket.forecast.baseline_losses(target),
            delay: self.rounds().saturating_sub(ticket.scored_before),
        };
        self.rounds += 1;
        self.decided = self.decided.max(self.rounds);
        self.metrics.get_or_insert_with(|| Tally::new(loss)).record(ticket, target);
        Ok(score)
    }
}

fn check_served(loss: Loss, served: f64, target: Option<f64>) -> Result<(), Error> {
    check::number("the served prediction", served)?;
    let problem = match loss.target_kind() {
        TargetKind::Label if !(0.0..=1.0).contains(&served) => {
            format!("must be a probability from 0 to 1, got {served}")
        }
        TargetKind::Count if served < 0.0 => format!("must be a mean of 0 or more, got {served}"),
        TargetKind::Class => "cannot be one number under the multiclass loss".to_owned(),
        _ if target.is_some_and(|target| loss.of_served(served, target).is_infinite()) => {
            format!(
                "{served} rules this target out, so its loss is infinite; log predictions with more digits"
            )
        }
        TargetKind::Number | TargetKind::Count | TargetKind::Label => return Ok(()),
    };
    Err(Error::invalid("the served prediction", problem))
}

impl Task for Predictor {
    type Context = Row;
    type Ticket = Ticket;
    /// The target.
    type Outcome = f64;
    type Score = Score;
    type Scorecard = Scorecard;
    type Report = Report;

    fn books(&mut self) -> &mut Scorecard {
        &mut self.scorecard
    }

    fn decide_step(&mut self, row: Row) -> Result<Ticket, Error> {
        let ticket = self.quote(row);
        self.recorded = None;
        self.decided += u64::from(ticket.is_ok());
        ticket
    }

    fn step(&mut self, ticket: &Ticket, &target: &f64) -> Result<Score, Error> {
        self.check_served(&ticket.row, Some(target))?;
        self.model.learn_late(&ticket.row.features, target, ticket.row.weight, &ticket.forecast)?;
        if let Some((seasons, seasonal)) = self.seasons.as_mut().zip(ticket.seasonal.as_ref()) {
            seasons.learn(self.model.objective().loss, seasonal, target, ticket.row.weight)?;
        }
        self.score(ticket, target)
    }

    #[inline(always)]
    fn play_step<'a>(
        &mut self,
        row: Row,
        &target: &f64,
        place: &'a mut Option<Ticket>,
    ) -> Result<(&'a mut Ticket, Score), Error> {
        self.check_served(&row, Some(target))?;
        self.model.check(&row.features, target, row.weight)?;
        if self.seasons.is_some() {
            let ticket = place.insert(self.decide_step(row)?);
            return self.step(ticket, &target).map(|score| (ticket, score));
        }
        let ticket = place.insert(Ticket {
            ridge: self.ridge_cost(&row),
            scored_before: self.rounds(),
            forecast: Forecast::blank(self.model.objective().loss),
            row,
            interval: None,
            seasonal: None,
        });
        let example = Example { features: &ticket.row.features, target, weight: ticket.row.weight };
        self.model.learn_checked(example, &mut ticket.forecast);
        self.complete(ticket);
        self.decided += 1;
        self.score(ticket, target).map(|score| (ticket, score))
    }

    fn validate_ticket(&self, ticket: &Ticket) -> Result<(), Error> {
        self.check_served(&ticket.row, None)?;
        check::non_negative("a row's weight", ticket.row.weight)?;
        if let Some((intervals, ticket)) = self.intervals().zip(ticket.interval.as_ref()) {
            intervals.validate_ticket(ticket)?;
        }
        match (&self.seasons, &ticket.seasonal) {
            (Some(seasons), Some(seasonal)) => {
                seasons.validate_forecast(self.model.objective().loss, seasonal)?
            }
            (None, None) => {}
            _ => return Err(Error::invalid("a ticket", "must be one that this predictor gave")),
        }
        ticket.forecast.check(self.model.objective().loss).and(check_row(&ticket.row.features))
    }

    #[inline]
    fn rounds(&self) -> u64 {
        self.rounds
    }

    fn report(&self) -> Report {
        self.scorecard.report()
    }

    fn scorecard(&self, _: Stretch) -> Scorecard {
        self.scorecard.fresh()
    }
}
