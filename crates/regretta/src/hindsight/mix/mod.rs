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
use crate::numerics::rounding::rounding;
use pinball::Rows;
use squares::Squares;

/// A round's errors: that of the forecasts' mean, then each forecaster's.
pub(crate) struct Errors {
    pub(crate) values: Vec<f64>,
    /// How far each can be from its exact value, but for underflow.
    doubts: Vec<f64>,
}

impl Errors {
    /// The errors of this many `forecasters` or more. One forecast at least must be present.
    pub(crate) fn new(forecasts: &[Option<f64>], target: f64, forecasters: usize) -> Self {
        let present = || forecasts.iter().flatten().map(|forecast| forecast - target);
        let count = present().count() as f64;
        let width = 1 + forecasters.max(forecasts.len());
        let mut values = vec![present().sum::<f64>() / count; width];
        let mut doubts = vec![rounding(count + 1.0) * present().map(f64::abs).sum::<f64>() / count; width];
        for (column, forecast) in (1..).zip(forecasts) {
            if let Some(forecast) = forecast {
                values[column] = forecast - target;
                doubts[column] = rounding(1.0) * values[column].abs();
            }
        }
        Self { values, doubts }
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
        match criterion {
            Criterion::Squared => Self::Squares(Squares::new()),
            _ => Self::Rows(Rows::new(criterion)),
        }
    }

    /// Adds a round, with no fewer forecasters than the earlier ones.
    pub(crate) fn record(&mut self, errors: &Errors) {
        match self {
            Self::Squares(squares) => squares.record(errors),
            Self::Rows(rows) => rows.record(errors),
        }
    }

    /// The best mix. There must have been a round.
    pub(crate) fn fit(&self) -> Fit {
        match self {
            Self::Squares(squares) => squares.fit(),
            Self::Rows(rows) => rows.fit(),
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
            Self::Squares(squares) => criterion == Criterion::Squared && squares.fits(rounds, forecasters),
            Self::Rows(rows) => rows.fits(criterion, rounds, forecasters),
        };
        if fits && forecasters <= MAX_FORECASTERS {
            Ok(())
        } else {
            Err(Error::invalid("the sums of the certificate", "must match the loss and the forecasters"))
        }
    }
}
