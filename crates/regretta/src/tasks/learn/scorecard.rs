//! The books of a stretch of predictions.

use crate::Status::Enforced;
use crate::models::{Objective, Seasons, TargetKind};
use crate::{Error, Guarantee};
use serde::{Deserialize, Serialize};

use super::rivals::{Comparisons, Rival, Rivals};
use super::{Predictor, Score, Ticket};
use crate::hindsight::regression::Summary;

/// The mean losses of predictors that use no features.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Baselines {
    /// The mean of the targets that were known.
    pub running_mean: f64,
    /// The latest target that was known.
    pub previous_target: f64,
    /// With seasons, the latest known target at the same place in the cycle.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seasonal_naive: Option<f64>,
}

impl Baselines {
    /// The one with the least loss, by name.
    pub fn better(&self) -> (&'static str, f64) {
        let seasonal = self.seasonal_naive.map(|loss| (Seasons::baseline_name(false), loss));
        let others = [("the running mean", self.running_mean), ("the previous target", self.previous_target)];
        seasonal.into_iter().chain(others).min_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or(others[0])
    }
}

/// How a stretch of predictions did.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// Which predictions these are, in words.
    pub scored: String,
    /// Their mean loss by the rows' weights, without the ridge.
    pub mean_loss: f64,
    /// What the ridge added to each round, on average.
    pub mean_ridge: f64,
    /// The same loss for the baselines.
    pub baselines: Baselines,
    /// How other predictors did.
    #[serde(flatten)]
    pub comparisons: Comparisons,
    /// The same stretch without the first predictions, if several were made before any target was known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub informed: Option<Informed>,
    /// A certain bound on the total loss above the best fixed linear model's.
    pub certificate: Guarantee,
}

/// How the predictions did that knew a target.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Informed {
    /// How many others there were.
    pub left_out: u64,
    /// Their mean loss.
    pub mean_loss: f64,
    /// The best baseline in those rounds.
    pub best_baseline: Rival,
}

/// Where the predictions came from, and how long they waited for their targets.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Provenance {
    outside_rounds: u64,
    longest_delay: u64,
}

/// The sums behind a [`Report`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scorecard {
    objective: Objective,
    rounds: u64,
    total_weight: f64,
    total_loss: f64,
    total_ridge: f64,
    baseline_totals: [f64; 2],
    rivals: Rivals,
    provenance: Provenance,
    /// The total loss and the rivals of the informed rounds. Only the stretch that has the others keeps them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    informed: Option<Box<(f64, Rivals)>>,
    summary: Summary,
    #[serde(skip)]
    scratch: Vec<f64>,
    #[serde(skip)]
    is_deferred: bool,
}

impl Scorecard {
    pub(super) fn new(objective: Objective) -> Self {
        Self {
            objective,
            rounds: 0,
            total_weight: 0.0,
            total_loss: 0.0,
            total_ridge: 0.0,
            baseline_totals: [0.0; 2],
            rivals: Rivals::default(),
            provenance: Provenance::default(),
            informed: None,
            summary: Summary::new(objective),
            scratch: Vec::new(),
            is_deferred: false,
        }
    }

    /// The rounds scored.
    #[inline]
    pub fn rounds(&self) -> u64 {
        self.rounds
    }

    /// What a total is divided by to give a mean: the sum of the rows' weights, or 1 if that is 0.
    pub fn weight(&self) -> f64 {
        if self.total_weight > 0.0 { self.total_weight } else { 1.0 }
    }

    /// The mean loss, without the ridge.
    pub fn mean_loss(&self) -> f64 {
        self.total_loss / self.weight()
    }

    /// All that has been paid: the losses and the ridge.
    pub fn paid(&self) -> f64 {
        self.total_loss + self.total_ridge
    }

    /// What it has kept of the rows, for the best fixed model.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Has its reports solve nothing from now on, for a caller that will [`certify`](Self::certify) them from the rows.
    pub fn defer_certificate(&mut self) {
        self.is_deferred = true;
    }

    /// Pools no more rows, here and in the stretches that begin later. That saves most of the books' time and memory,
    /// for such a caller who needs no state and no stretch's certificate.
    #[doc(hidden)]
    pub fn skip_pooling(&mut self) {
        self.summary.skips_pooling = true;
    }

    /// Empty books like these.
    pub(super) fn fresh(&self) -> Self {
        let mut fresh = Self::new(self.objective);
        fresh.summary.skips_pooling = self.summary.skips_pooling;
        fresh
    }

    /// The certificate that follows from a proved lower bound on the least total of these rounds.
    pub fn certify(&self, least: f64) -> Guarantee {
        let certificate = self.summary.certificate_from(least, self.paid(), self.comparator());
        certificate.assuming(Enforced, format!("it is about {}", self.scored()))
    }

    pub(super) fn has_outside_predictions(&self) -> bool {
        self.provenance.outside_rounds > 0
    }

    fn scored(&self) -> String {
        let Provenance { outside_rounds, longest_delay } = self.provenance;
        let own = match longest_delay {
            0 => "the learner's own predictions, each made with all earlier targets known".to_owned(),
            delay => format!(
                "the learner's own predictions as served, with up to {delay} earlier targets still unknown"
            ),
        };
        match outside_rounds {
            0 => own,
            all if all == self.rounds => "predictions that were served from elsewhere".to_owned(),
            some => format!("{some} predictions that were served from elsewhere, and otherwise {own}"),
        }
    }

    fn comparator(&self) -> String {
        let Objective { ridge, radius, .. } = self.objective;
        let limit = radius.map_or(String::new(), |radius| format!(", of norm at most {radius}"));
        let penalty = match (ridge > 0.0, self.has_outside_predictions()) {
            (false, _) => "unpenalised".to_owned(),
            (true, false) => format!("with the ridge {ridge} that the learner pays too"),
            (true, true) => format!("with the ridge {ridge}, which predictions from elsewhere do not pay"),
        };
        let model = match self.objective.loss.target_kind() {
            TargetKind::Number | TargetKind::Label => "linear model",
            TargetKind::Count => "log-linear model",
            TargetKind::Class => "softmax of linear models",
        };
        format!("the best fixed {model} in hindsight, on the raw columns with an intercept{limit}, {penalty}")
    }
}

impl crate::tasks::Scorecard<Predictor> for Scorecard {
    #[inline(always)]
    fn record(&mut self, ticket: &Ticket, score: &Score) {
        let weight = ticket.row.weight;
        self.total_weight += weight;
        self.rounds += 1;
        self.total_loss += weight * score.loss;
        self.total_ridge += ticket.ridge;
        self.baseline_totals[0] += weight * score.baselines[0];
        self.baseline_totals[1] += weight * score.baselines[1];
        self.rivals.record(ticket, score);
        if ticket.scored_before == 0 {
            if score.delay == 1 {
                self.informed = Some(Box::default());
            }
        } else if let Some((loss, rivals)) = self.informed.as_deref_mut() {
            *loss += weight * score.loss;
            rivals.record(ticket, score);
        }
        self.provenance.outside_rounds += u64::from(ticket.row.served.is_some());
        self.provenance.longest_delay = self.provenance.longest_delay.max(score.delay);
        let assessment = ticket.forecast.assessment(score.target);
        self.summary.record(ticket.example(score.target), assessment, &mut self.scratch);
    }

    fn merge(&mut self, other: &Self) {
        self.informed = None;
        self.rounds += other.rounds;
        self.total_weight += other.total_weight;
        self.total_loss += other.total_loss;
        self.total_ridge += other.total_ridge;
        self.baseline_totals = [0, 1].map(|index| self.baseline_totals[index] + other.baseline_totals[index]);
        self.rivals.merge(&other.rivals);
        self.provenance.outside_rounds += other.provenance.outside_rounds;
        self.provenance.longest_delay = self.provenance.longest_delay.max(other.provenance.longest_delay);
        self.summary.merge(&other.summary);
    }

    fn report(&self) -> Report {
        let least = if self.is_deferred { 0.0 } else { self.summary.least_loss() };
        Report { certificate: self.certify(least), ..self.figures() }
    }

    fn figures(&self) -> Report {
        let [running_mean, previous_target] = self.baseline_totals.map(|total| total / self.weight());
        Report {
            certificate: self.certify(0.0),
            scored: self.scored(),
            mean_loss: self.mean_loss(),
            mean_ridge: self.total_ridge / self.weight(),
            baselines: Baselines {
                running_mean,
                previous_target,
                seasonal_naive: self.rivals.seasonal_loss(),
            },
            informed: self.informed.as_deref().and_then(|(loss, rivals)| {
                let best_baseline = rivals.report(self.objective.loss).best_baseline?;
                let left_out = self.rounds.saturating_sub(best_baseline.rounds);
                Some(Informed { left_out, mean_loss: loss / rivals.weight(), best_baseline })
            }),
            comparisons: self.rivals.report(self.objective.loss),
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.summary.bytes()
    }

    fn validate(&self, predictor: &Predictor) -> Result<(), Error> {
        let fits = self.objective == *predictor.model.objective()
            && self.summary.is_of(&self.objective, self.rounds)
            && self.total_weight >= 0.0
            && self.total_loss >= 0.0
            && self.total_ridge >= 0.0;
        if fits {
            self.summary.validate()
        } else {
            Err(Error::invalid("the totals", "must be those of the model's rounds"))
        }
    }
}
