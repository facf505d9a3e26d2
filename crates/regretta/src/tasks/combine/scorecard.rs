//! The books of a stretch of combined forecasts.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::{Combiner, Score, Ticket};
use crate::Status::Enforced;
use crate::aggregation::Criterion;
use crate::hindsight::mix::{Errors, Fit, Summary};
use crate::numerics::rounding::{Sum, UNDERFLOW, rounding};
use crate::{Error, Guarantee};

/// The mean losses of what needs no learning. An absent forecaster counts as the mean of those present.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Baselines {
    /// The mean of the forecasts that are present.
    pub plain_mean: f64,
    /// The forecaster that turned out best.
    pub best_forecaster: f64,
}

/// The best fixed convex mix.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BestFixed {
    /// Its mean loss.
    pub mean_loss: Option<f64>,
    /// How far the least total loss can be below the one found, and so the true regret above the one reported.
    pub gap: Option<f64>,
    /// Why there is no loss.
    pub reason: Option<String>,
    /// A weight for each forecaster.
    pub weights: Vec<f64>,
}

/// How a stretch of combined forecasts did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Their mean loss.
    pub mean_loss: f64,
    /// The same for the baselines.
    pub baselines: Baselines,
    /// The best fixed convex mix.
    pub best_fixed: BestFixed,
    /// The total loss above that mix's.
    pub regret: Option<f64>,
    /// The total loss above the best forecaster's.
    pub regret_to_best_forecaster: f64,
    /// A certain bound on both regrets.
    pub certificate: Guarantee,
    /// The mean weight that each forecaster was given.
    pub mean_weights: Vec<f64>,
    /// The mean of what was added to the mix.
    pub mean_bias: f64,
    /// The shares of the targets that were below their prediction, and above it, if all were counted.
    pub below_and_above: Option<[f64; 2]>,
}

/// One forecaster's record.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The rounds in which it was present.
    pub rounds: u64,
    /// Its total loss, with the plain mean's where it was absent.
    pub total_loss: f64,
    total_weight: f64,
}

/// The sums behind a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    criterion: Criterion,
    rounds: u64,
    paid: Sum,
    absolute_errors: f64,
    squared_errors: f64,
    plain_mean: f64,
    total_bias: f64,
    below_and_above: Option<[u64; 2]>,
    records: Vec<Record>,
    summary: Summary,
}

impl Scorecard {
    pub(super) fn new(criterion: Criterion) -> Self {
        Self {
            criterion,
            rounds: 0,
            paid: Sum::default(),
            absolute_errors: 0.0,
            squared_errors: 0.0,
            plain_mean: 0.0,
            total_bias: 0.0,
            below_and_above: Some([0; 2]),
            records: Vec::new(),
            summary: Summary::new(criterion),
        }
    }

    /// The rounds scored.
    pub fn rounds(&self) -> u64 {
        self.rounds
    }

    /// Each forecaster's record.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// The forecaster with the least loss, of those that were ever present.
    pub fn best_forecaster(&self) -> Option<usize> {
        let present = (0..self.records.len()).filter(|&index| self.records[index].rounds > 0);
        present
            .min_by(|&left, &right| self.records[left].total_loss.total_cmp(&self.records[right].total_loss))
    }

    /// The mean absolute error.
    pub fn mae(&self) -> f64 {
        self.mean(self.absolute_errors)
    }

    /// The root of the mean squared error.
    pub fn rmse(&self) -> f64 {
        self.mean(self.squared_errors).sqrt()
    }

    fn mean(&self, total: f64) -> f64 {
        total / self.rounds.max(1) as f64
    }

    /// Lets forecasters join, which have been absent so far.
    fn widen(&mut self, forecasters: usize) {
        let absent = Record { total_loss: self.plain_mean, ..Record::default() };
        self.records.resize(forecasters.max(self.records.len()), absent);
    }

    fn comparator(&self) -> &'static str {
        match &self.records[..] {
            [_] => "the forecast as given",
            records if records.iter().all(|record| record.rounds == self.rounds) => {
                "the best fixed convex mix of the forecasts"
            }
            _ => {
                "the best fixed convex mix of the forecasts (an absent one counts as the mean of the others)"
            }
        }
    }

    /// C0, given a lower bound on the best mix's loss.
    fn certificate(&self, lower: f64) -> Guarantee {
        let error = rounding(12.0) + rounding(self.rounds as f64).powi(2);
        let paid = if self.rounds == 0 { 0.0 } else { self.paid.value() * (1.0 + error) + UNDERFLOW };
        let regret = if lower > 0.0 { (paid - lower).next_up() } else { paid };
        Guarantee::new("C0", regret, 0.0, self.comparator())
            .assuming(
                Enforced,
                "each prediction is scored as it was made, on the rounds whose target has come",
            )
            .capped_at(paid)
    }
}

impl crate::tasks::Scorecard<Combiner> for Scorecard {
    fn record(&mut self, ticket: &Ticket, &Score { target, loss }: &Score) {
        let combination = &ticket.combination;
        let errors = Errors::new(&combination.forecasts, target, self.records.len());
        self.widen(errors.values.len() - 1);
        self.plain_mean += self.criterion.value(errors.values[0]);
        for (record, &error) in zip(&mut self.records, &errors.values[1..]) {
            record.total_loss += self.criterion.value(error);
        }
        for (record, (forecast, weight)) in
            zip(&mut self.records, zip(&combination.forecasts, &combination.weights))
        {
            record.rounds += u64::from(forecast.is_some());
            record.total_weight += weight;
        }
        let error = combination.prediction - target;
        self.rounds += 1;
        self.total_bias += combination.bias;
        self.paid.add(loss);
        self.absolute_errors += error.abs();
        self.squared_errors += error * error;
        self.below_and_above = self
            .below_and_above
            .map(|[below, above]| [below + u64::from(error > 0.0), above + u64::from(error < 0.0)]);
        self.summary.record(&errors);
    }

    fn merge(&mut self, other: &Self) {
        self.widen(other.records.len());
        let absent = Record { total_loss: other.plain_mean, ..Record::default() };
        for (own, other) in zip(&mut self.records, other.records.iter().chain(std::iter::repeat(&absent))) {
            own.rounds += other.rounds;
            own.total_loss += other.total_loss;
            own.total_weight += other.total_weight;
        }
        self.rounds += other.rounds;
        self.paid.merge(other.paid);
        self.absolute_errors += other.absolute_errors;
        self.squared_errors += other.squared_errors;
        self.plain_mean += other.plain_mean;
        self.total_bias += other.total_bias;
        self.below_and_above =
            self.below_and_above.zip(other.below_and_above).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]);
        self.summary.merge(&other.summary);
    }

    fn report(&self) -> Report {
        let mut report = self.figures();
        let summary = &self.summary;
        if self.rounds == 0 {
            report.best_fixed.reason = Some("no round has been scored".to_owned());
            return Report { certificate: self.certificate(0.0), ..report };
        }
        let Fit { weights, lower, loss } = summary.fit();
        let reason = "it needs all the rows, which are too many to keep; the certificate covers them";
        Report {
            best_fixed: BestFixed {
                mean_loss: loss.map(|loss| self.mean(loss)),
                gap: loss.map(|loss| loss - lower),
                reason: loss.is_none().then(|| reason.to_owned()),
                weights,
            },
            regret: loss.map(|loss| self.paid.value() - loss),
            certificate: self.certificate(lower),
            ..report
        }
    }

    fn figures(&self) -> Report {
        let paid = self.paid.value();
        let best = self.best_forecaster().map_or(0.0, |index| self.records[index].total_loss);
        Report {
            mean_loss: self.mean(paid),
            baselines: Baselines { plain_mean: self.mean(self.plain_mean), best_forecaster: self.mean(best) },
            best_fixed: BestFixed { reason: Some("it was not asked for".to_owned()), ..BestFixed::default() },
            regret: None,
            regret_to_best_forecaster: paid - best,
            certificate: crate::tasks::uncertified(),
            mean_weights: self.records.iter().map(|record| self.mean(record.total_weight)).collect(),
            mean_bias: self.mean(self.total_bias),
            below_and_above: self.below_and_above.map(|counts| counts.map(|count| self.mean(count as f64))),
        }
    }

    fn size(&self) -> usize {
        size_of_val(&self.records[..]) + size_of::<f64>() * self.summary.size()
    }

    fn validate(&self, task: &Combiner) -> Result<(), Error> {
        let fits = self.criterion == task.aggregator.criterion()
            && self.paid.value() >= 0.0
            && self.records.len() <= task.forecasters()
            && self.records.is_empty() == (self.rounds == 0);
        if !fits {
            return Err(Error::invalid("the scorecard", "must match the loss and the forecasters"));
        }
        self.summary.validate(self.criterion, self.rounds, self.records.len())
    }
}
