//! `combine`: one forecast from several, with its regret and a certificate.

mod columns;
mod command;
mod outcome;
mod page;

use std::path::PathBuf;

use regretta::aggregation::{Criterion, MAX_FORECASTERS};
use regretta::tasks::combine::Combiner;
use serde::{Deserialize, Serialize};

use crate::features::Watch;
use crate::serve::Service;
use crate::session::{self, Calendar, Caller, Horizon, Job, Timing};
use crate::state::{self, State};
use crate::{Error, Finished, named};
use command::Combine;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Loss {
    Squared,
    Absolute,
    Quantile,
}

/// What is combined, and how. A state file keeps these, and refuses others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// The column that the others forecast
    #[arg(long, value_name = "COL")]
    target: Option<String>,
    /// Columns that are no forecasts; a later run may give another list
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    drop: Vec<String>,
    /// Correct no bias, so that every prediction is a weighted mean of the forecasts
    #[arg(long)]
    convex: bool,
    /// squared, absolute or quantile [default: squared, or quantile with --quantile]
    #[arg(long, value_parser = named::<Loss>, hide_short_help = true)]
    loss: Option<Loss>,
    /// The level of the quantile to predict [default: 0.5]
    #[arg(long, value_name = "Q", value_parser = crate::interval::level)]
    quantile: Option<f64>,
    /// Give intervals that hold this share of the targets, such as 0.9
    #[arg(long, value_name = "LEVEL", value_parser = crate::interval::level)]
    interval: Option<f64>,
    #[command(flatten)]
    #[serde(flatten)]
    horizon: Horizon,
}

impl Settings {
    /// The same, with the loss's defaults written out.
    fn resolved(self) -> Result<Self, Error> {
        let (loss, quantile) = match (self.loss, self.quantile) {
            (Some(Loss::Quantile), None) => (Loss::Quantile, Some(0.5)),
            (Some(Loss::Quantile) | None, Some(level)) => (Loss::Quantile, Some(level)),
            (Some(_), Some(_)) => return Err(Error::input("--quantile goes with --loss quantile alone")),
            (loss, None) => (loss.unwrap_or(Loss::Squared), None),
        };
        Ok(Self { loss: Some(loss), quantile, ..self })
    }

    fn criterion(&self) -> Criterion {
        match (self.loss, self.quantile) {
            (_, Some(level)) => Criterion::Quantile(level),
            (Some(Loss::Absolute), None) => Criterion::Absolute,
            _ => Criterion::Squared,
        }
    }
}

/// The flags of `combine`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Flags {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    timing: Timing,
    /// Write each round's prediction, made before its target was used
    #[arg(long, value_name = "FILE.csv")]
    predictions: Option<PathBuf>,
    /// Add each forecaster's weight to that file
    #[arg(long, requires = "predictions", hide_short_help = true)]
    with_weights: bool,
}

/// The state of `combine`.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Panel {
    settings: Settings,
    /// In the order in which they joined.
    forecasters: Vec<String>,
    /// The columns that were found to be times or keys.
    left_out: Vec<String>,
    #[serde(default, skip_serializing_if = "Calendar::is_blank")]
    calendar: Calendar,
    combiner: Combiner,
    /// The rows without a target or a forecast, and the bad ones.
    skipped_rows: u64,
    targets: u64,
    target_watch: Watch,
}

impl Panel {
    fn new(settings: Settings) -> Result<Self, Error> {
        let settings = settings.resolved()?;
        Ok(Self {
            combiner: Combiner::new(settings.criterion(), !settings.convex, settings.interval)?,
            settings,
            forecasters: Vec::new(),
            left_out: Vec::new(),
            calendar: Calendar::default(),
            skipped_rows: 0,
            targets: 0,
            target_watch: Watch::default(),
        })
    }

    /// The state under a later run's settings. Only the dropped columns may change.
    fn continued(mut self, given: &Settings) -> Result<Self, Error> {
        // A service has no column for its targets.
        self.settings.target = self.settings.target.or(given.target.clone());
        if !given.drop.is_empty() {
            self.settings.drop.clone_from(&given.drop);
        }
        state::agree(&self.settings, given).and(Ok(self))
    }
}

impl State for Panel {
    const KIND: &'static str = "combine";

    fn validate(&self) -> Result<(), regretta::Error> {
        self.combiner.validate()?;
        let fits = (self.combiner.forecasters()..=MAX_FORECASTERS).contains(&self.forecasters.len())
            && self.combiner.aggregator().criterion() == self.settings.criterion()
            && self.combiner.intervals().map(|intervals| intervals.level()) == self.settings.interval;
        if fits {
            Ok(())
        } else {
            Err(regretta::Error::invalid("the combiner", "must match its settings and names"))
        }
    }
}

pub(crate) fn replay(job: &Job<Flags>, caller: &Caller<'_>) -> Result<Finished, Error> {
    session::replay::<Combine>(job, caller)
}

pub(crate) fn serve(service: &Service<Flags>, caller: &Caller<'_>) -> Result<crate::LiveSession, Error> {
    crate::serve::serve::<Combine>(service, caller)
}
