//! The usual measures of predictions, in memory that does not grow.

use crate::Error;
use crate::models::Loss;
use serde::{Deserialize, Serialize};

/// The bins of log-odds that the AUC is read from. Ties within a bin move it by about a thousandth.
const BINS: usize = 1024;
/// Half the bins are for log-odds within this of 0, where most predictions lie.
const CENTRE: f64 = 4.0;
const CALIBRATION_BINS: usize = 10;

/// The predictions whose probability fell in one tenth of its range.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct CalibrationBin {
    /// How many there were.
    pub rounds: u64,
    /// Their mean probability of label 1.
    pub predicted: f64,
    /// The share of them that had label 1.
    pub observed: f64,
}

/// The measures that suit the kind of target, over `rounds` rounds.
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
    rounds: u64,
    absolute: f64,
    squared: f64,
    target_mean: f64,
    target_scatter: f64,
}

impl Errors {
    #[inline]
    fn record(&mut self, prediction: f64, target: f64) {
        let error = prediction - target;
        self.rounds += 1;
        self.absolute += error.abs();
        self.squared += error * error;
        let deviation = target - self.target_mean;
        self.target_mean += deviation / self.rounds as f64;
        self.target_scatter += deviation * (target - self.target_mean);
    }

    fn metrics(&self) -> Metrics {
        let count = self.rounds.max(1) as f64;
        Metrics::Numbers {
            rounds: self.rounds,
            mae: self.absolute / count,
            rmse: (self.squared / count).sqrt(),
            r2: (self.target_scatter > 0.0).then(|| 1.0 - self.squared / self.target_scatter),
        }
    }
}

/// How often each label came with log-odds in each bin. A bin holds its upper end, so even odds count for label 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Histogram(Vec<[u64; 2]>);

impl Histogram {
    #[inline]
    fn record(&mut self, log_odds: f64, label: f64) {
        let from_top = (1.0 - log_odds / (CENTRE + log_odds.abs())) * (BINS / 2) as f64;
        self.0[(BINS - 1).saturating_sub(from_top as usize)][usize::from(label > 0.0)] += 1;
    }

    /// The probability of label 1 in the middle of a bin.
    fn probability(bin: usize) -> f64 {
        let squashed = (2 * bin + 1) as f64 / BINS as f64 - 1.0;
        Loss::Logistic.expectation(CENTRE * squashed / (1.0 - squashed.abs()))
    }

    fn calibration(&self) -> Vec<CalibrationBin> {
        let mut bins = vec![CalibrationBin::default(); CALIBRATION_BINS];
        for (index, &[zeros, ones]) in self.0.iter().enumerate() {
            let probability = Self::probability(index);
            let bin = &mut bins[((probability * CALIBRATION_BINS as f64) as usize).min(CALIBRATION_BINS - 1)];
            bin.rounds += zeros + ones;
            bin.predicted += probability * (zeros + ones) as f64;
            bin.observed += ones as f64;
        }
        bins.retain(|bin| bin.rounds > 0);
        for bin in &mut bins {
            bin.predicted /= bin.rounds as f64;
            bin.observed /= bin.rounds as f64;
        }
        bins
    }

    fn metrics(&self) -> Metrics {
        let mut totals = [0.0; 2];
        let mut correct = 0.0;
        let mut ordered_pairs = 0.0;
        for (bin, counts) in self.0.iter().enumerate() {
            let [zeros, ones] = counts.map(|count| count as f64);
            correct += if bin < BINS / 2 { zeros } else { ones };
            ordered_pairs += ones * (totals[0] + zeros / 2.0);
            totals = [totals[0] + zeros, totals[1] + ones];
        }
        let count = (totals[0] + totals[1]).max(1.0);
        let calibration = self.calibration();
        let distances =
            calibration.iter().map(|bin| bin.rounds as f64 * (bin.predicted - bin.observed).abs());
        Metrics::Labels {
            rounds: (totals[0] + totals[1]) as u64,
            accuracy: correct / count,
            auc: (totals[0] * totals[1] > 0.0).then(|| ordered_pairs / (totals[0] * totals[1])),
            calibration_error: distances.sum::<f64>() / count,
            calibration,
        }
    }
}

/// The sums behind [`Metrics`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Tally {
    Numbers(Errors),
    Labels(Histogram),
}

impl Tally {
    pub(super) fn new(loss: Loss) -> Self {
        match loss {
            Loss::Squared => Self::Numbers(Errors::default()),
            Loss::Logistic => Self::Labels(Histogram(vec![[0; 2]; BINS])),
        }
    }

    #[inline]
    pub(super) fn record(&mut self, prediction: f64, target: f64) {
        match self {
            Self::Numbers(errors) => errors.record(prediction, target),
            Self::Labels(histogram) => histogram.record(prediction, target),
        }
    }

    pub(super) fn metrics(&self) -> Metrics {
        match self {
            Self::Numbers(errors) => errors.metrics(),
            Self::Labels(histogram) => histogram.metrics(),
        }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        match self {
            Self::Labels(Histogram(bins)) if bins.len() != BINS => {
                Err(Error::Shape { name: "the histogram of log-odds", expected: BINS, found: bins.len() })
            }
            _ => Ok(()),
        }
    }
}
