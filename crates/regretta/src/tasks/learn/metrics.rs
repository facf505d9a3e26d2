//! The usual measures of predictions, in memory that does not grow.

use crate::Error;
use crate::models::{Family, Logistic, Loss, TargetKind};
use serde::{Deserialize, Serialize};

use super::Ticket;

/// The bins of log-odds that the AUC is read from. Ties within a bin move it by about a thousandth.
const BINS: usize = 1024;
/// Half the bins are for log-odds within this of 0, where most predictions lie.
const CENTRE: f64 = 4.0;
const CALIBRATION_BINS: usize = 10;

/// The predictions whose probability fell in one tenth of its range.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CalibrationBin {
    /// Their total weight, which is their number if no row has one.
    pub weight: f64,
    /// Their mean probability of label 1.
    pub predicted: f64,
    /// The share of them that had label 1.
    pub observed: f64,
}

/// The measures that suit the kind of target, over `rounds` rounds and by their weights.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Metrics {
    /// For numbers.
    #[non_exhaustive]
    Numbers {
        /// The rounds measured.
        rounds: u64,
        /// The mean absolute error.
        mae: f64,
        /// The root mean squared error.
        rmse: f64,
        /// The share of the targets' variance that the predictions explain; `None` if they have none.
        r2: Option<f64>,
        /// The share of the targets that were at most their prediction, which a quantile aims to make its level.
        covered: f64,
    },
    /// For classes.
    #[non_exhaustive]
    Classes {
        /// The rounds measured.
        rounds: u64,
        /// The share of classes that were the likeliest.
        accuracy: f64,
    },
    /// For labels 0 and 1.
    #[non_exhaustive]
    Labels {
        /// The rounds measured.
        rounds: u64,
        /// The share of labels that were the likelier one.
        accuracy: f64,
        /// The area under the ROC curve; `None` until both labels have been seen.
        auc: Option<f64>,
        /// The mean distance between `predicted` and `observed` in the calibration's bins.
        calibration_error: f64,
        /// The bins that have a prediction.
        calibration: Vec<CalibrationBin>,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Errors {
    weight: f64,
    covered: f64,
    absolute: f64,
    squared: f64,
    target_mean: f64,
    target_scatter: f64,
}

impl Errors {
    #[inline]
    fn record(&mut self, prediction: f64, target: f64, weight: f64) {
        let error = prediction - target;
        self.weight += weight;
        self.covered += weight * f64::from(error >= 0.0);
        self.absolute += weight * error.abs();
        self.squared += weight * error * error;
        let deviation = weight * (target - self.target_mean);
        self.target_mean += deviation / self.weight;
        self.target_scatter += deviation * (target - self.target_mean);
    }

    fn metrics(&self, rounds: u64) -> Metrics {
        let weight = self.weight.max(f64::MIN_POSITIVE);
        Metrics::Numbers {
            rounds,
            mae: self.absolute / weight,
            rmse: (self.squared / weight).sqrt(),
            r2: (self.target_scatter > 0.0).then(|| 1.0 - self.squared / self.target_scatter),
            covered: self.covered / weight,
        }
    }
}

/// How often each label came with log-odds in each bin. A bin holds its upper end, so even odds count for label 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Histogram(Vec<[f64; 2]>);

impl Histogram {
    #[inline]
    fn record(&mut self, log_odds: f64, label: f64, weight: f64) {
        let from_top = (1.0 - log_odds / (CENTRE + log_odds.abs())) * (BINS / 2) as f64;
        self.0[(BINS - 1).saturating_sub(from_top as usize)][usize::from(label > 0.0)] += weight;
    }

    /// The probability of label 1 in the middle of a bin.
    fn probability(bin: usize) -> f64 {
        let squashed = (2 * bin + 1) as f64 / BINS as f64 - 1.0;
        Logistic.expectation(CENTRE * squashed / (1.0 - squashed.abs()))
    }

    fn calibration(&self) -> Vec<CalibrationBin> {
        let mut bins = vec![CalibrationBin::default(); CALIBRATION_BINS];
        for (index, &[zeros, ones]) in self.0.iter().enumerate() {
            let probability = Self::probability(index);
            let bin = &mut bins[((probability * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1)];
            bin.weight += zeros + ones;
            bin.predicted += probability * (zeros + ones);
            bin.observed += ones;
        }
        bins.retain(|bin| bin.weight > 0.0);
        for bin in &mut bins {
            bin.predicted /= bin.weight;
            bin.observed /= bin.weight;
        }
        bins
    }

    fn metrics(&self, rounds: u64) -> Metrics {
        let mut totals = [0.0; 2];
        let mut correct = 0.0;
        let mut ordered_pairs = 0.0;
        for (bin, &[zeros, ones]) in self.0.iter().enumerate() {
            correct += if bin < BINS / 2 { zeros } else { ones };
            ordered_pairs += ones * (totals[0] + zeros / 2.0);
            totals = [totals[0] + zeros, totals[1] + ones];
        }
        let count = (totals[0] + totals[1]).max(f64::MIN_POSITIVE);
        let calibration = self.calibration();
        let distances = calibration.iter().map(|bin| bin.weight * (bin.predicted - bin.observed).abs());
        Metrics::Labels {
            rounds,
            accuracy: correct / count,
            auc: (totals[0] * totals[1] > 0.0).then(|| ordered_pairs / (totals[0] * totals[1])),
            calibration_error: distances.sum::<f64>() / count,
            calibration,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Sums {
    Numbers(Errors),
    Labels(Histogram),
    Classes { weight: f64, correct: f64 },
}

/// The sums behind [`Metrics`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Tally {
    rounds: u64,
    sums: Sums,
}

impl Tally {
    pub(super) fn new(loss: Loss) -> Self {
        let sums = match loss.target_kind() {
            TargetKind::Number | TargetKind::Count => Sums::Numbers(Errors::default()),
            TargetKind::Label => Sums::Labels(Histogram(vec![[0.0; 2]; BINS])),
            TargetKind::Class => Sums::Classes { weight: 0.0, correct: 0.0 },
        };
        Self { rounds: 0, sums }
    }

    #[inline]
    pub(super) fn record(&mut self, ticket: &Ticket, target: f64) {
        let weight = ticket.row.weight;
        self.rounds += 1;
        match &mut self.sums {
            _ if weight == 0.0 => {}
            Sums::Numbers(errors) => errors.record(ticket.expectation(), target, weight),
            Sums::Labels(histogram) => {
                let served = ticket.row.served.map(|served| Logistic.link(Logistic.interior(served)));
                histogram.record(served.unwrap_or(ticket.forecast.prediction()), target, weight);
            }
            Sums::Classes { weight: total, correct } => {
                let is_known = ticket.forecast.probabilities().next().is_some();
                *total += weight;
                *correct += weight * f64::from(is_known && ticket.expectation() == target);
            }
        }
    }

    pub(super) fn metrics(&self) -> Metrics {
        match &self.sums {
            Sums::Numbers(errors) => errors.metrics(self.rounds),
            Sums::Labels(histogram) => histogram.metrics(self.rounds),
            Sums::Classes { weight, correct } => {
                Metrics::Classes { rounds: self.rounds, accuracy: correct / weight.max(f64::MIN_POSITIVE) }
            }
        }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        match &self.sums {
            Sums::Labels(Histogram(bins)) if bins.len() != BINS => {
                Err(Error::Shape { name: "the histogram of log-odds", expected: BINS, found: bins.len() })
            }
            _ => Ok(()),
        }
    }
}
