//! The best fixed convex mix of forecasters. `docs/proofs/combine.md` proves the lower bounds.
//!
//! An absent forecaster counts as the mean of those present. A round is a row of errors: that of the mean first, then
//! each forecaster's. So one that joins later has had the first entry until then.

mod interior;
mod nearest;
mod pinball;
mod squares;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::aggregation::{Criterion, MAX_FORECASTERS};
use crate::linalg::Work;
use crate::numerics::rounding::rounding;
use pinball::Rows;
use squares::Squares;

/// Several times what the hardest tables have needed.
const WORK_FOR_A_NUMBER: f64 = 5e3;

/// A round's errors: that of the forecasts' mean, then each forecaster's.
pub(crate) struct Errors {
    pub(crate) values: Vec<f64>,
    /// How far each can be from its exact value, but for underflow.
    roundings: Vec<f64>,
}

impl Errors {
    /// The errors of this many `forecasters` or more. One forecast at least must be present.
    pub(crate) fn new(forecasts: &[Option<f64>], target: f64, forecasters: usize) -> Self {
        let present = || forecasts.iter().flatten().map(|forecast| forecast - target);
        let count = present().count() as f64;
        let width = 1 + forecasters.max(forecasts.len());
        let mut values = vec![present().sum::<f64>() / count; width];
        let mut roundings = vec![rounding(count + 1.0) * present().map(f64::abs).sum::<f64>() / count; width];
        for (column, forecast) in (1..).zip(forecasts) {
            if let Some(forecast) = forecast {
                values[column] = forecast - target;
                roundings[column] = rounding(1.0) * values[column].abs();
            }
        }
        Self { values, roundings }
    }
}

/// The best mix that was found.
pub(crate) struct Fit {
    /// A weight for each forecaster.
    pub(crate) weights: Vec<f64>,
    /// No mix has a total loss below this.
    pub(crate) lower: f64,
    /// The total loss of these weights; `None` once rows have been pooled.
    pub(crate) loss: Option<f64>,
}

/// What is kept of the rounds, in bounded memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Summary {
    Squares(Squares),
    Rows(Rows),
}

impl Summary {
    pub(crate) fn new(criterion: Criterion) -> Self {
        criterion.level().map_or_else(|| Self::Squares(Squares::new()), |_| Self::Rows(Rows::new(criterion)))
    }

    /// Adds a round, with no fewer forecasters than the earlier ones.
    pub(crate) fn record(&mut self, errors: &Errors) {
        match self {
            Self::Squares(squares) => squares.record(errors),
            Self::Rows(rows) => rows.record(errors),
        }
    }

    /// Adds the rounds of another summary under the same loss.
    pub(crate) fn merge(&mut self, other: &Self) {
        match (self, other) {
            (Self::Squares(own), Self::Squares(other)) => own.merge(other),
            (Self::Rows(own), Self::Rows(other)) => own.merge(other),
            _ => unreachable!("the books of one task have one loss"),
        }
    }

    /// How many numbers it holds.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Squares(squares) => squares.size(),
            Self::Rows(rows) => rows.size(),
        }
    }

    /// The best mix. There must have been a round.
    pub(crate) fn fit(&self) -> Fit {
        let mut work = Work::new(Work::BASE + WORK_FOR_A_NUMBER * self.size() as f64);
        match self {
            Self::Squares(squares) => squares.fit(&mut work),
            Self::Rows(rows) => rows.fit(&mut work),
        }
    }

    /// Refuses a stored summary that is not one of this many rounds of this many forecasters.
    pub(crate) fn validate(
        &self,
        criterion: Criterion,
        rounds: u64,
        forecasters: usize,
    ) -> Result<(), Error> {
        let fits = match self {
            Self::Squares(squares) => criterion.level().is_none() && squares.fits(rounds, forecasters),
            Self::Rows(rows) => rows.fits(criterion, rounds, forecasters),
        };
        if fits && forecasters <= MAX_FORECASTERS {
            Ok(())
        } else {
            Err(Error::invalid("the sums of the certificate", "must match the loss and the forecasters"))
        }
    }
}

/// A row of errors, or of their sums, with its first entry for each forecaster that joined later.
fn widened(row: &[f64], width: usize) -> impl Iterator<Item = f64> {
    row.iter().copied().chain(std::iter::repeat(row[0])).take(width)
}
