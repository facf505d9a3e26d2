//! `learn`: a linear model on a stream of rows, with its regret and a certificate.

mod columns;
mod command;
mod estimator;
mod hindsight;
mod labels;
mod outcome;
mod output;
mod page;
mod predict;
mod resample;
mod review;
mod settings;
mod spool;
mod stream;
mod words;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use command::Learn;
pub use estimator::{Cells, Estimator, Rows, Value};
use outcome::Outcome;
pub(crate) use predict::Frozen;
pub use settings::Settings;
pub use stream::Stream;

pub use crate::features::Recipe;
use crate::serve::Service;
use crate::session::{self, Caller, Job, Timing};
use crate::{Error, Finished};

/// The flags of `learn`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Flags {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    timing: Timing,
    /// Score and certify the predictions in this column, made elsewhere; probabilities of label 1, or mean counts
    #[arg(long, value_name = "COL")]
    served: Option<String>,
    /// Exit with 3 if this run, or a window of it, has a mean loss above this
    #[arg(long, value_name = "LOSS", hide_short_help = true)]
    max_loss: Option<f64>,
    /// Write each round's prediction, made before its target was used
    #[arg(long, value_name = "FILE.csv")]
    predictions: Option<PathBuf>,
    /// Do not solve for the best fixed model; the certificate is still given
    #[arg(long, hide_short_help = true)]
    no_hindsight: bool,
    #[command(flatten)]
    #[serde(skip)]
    stopping: resample::Stopping,
}

pub(crate) fn replay(job: &Job<Flags>, caller: &Caller<'_>) -> Result<Finished, Error> {
    match job.flags.stopping.stop_at {
        Some(_) if !job.flags.settings.can_resample() || job.keeping.keys.are_used(None) => {
            Err(Error::input(
                "--stop-at takes the squared or the logistic loss, and no --weight, --by, --ahead, --issued or --period",
            ))
        }
        Some(level) => Finished::new(&resample::run(job, level, caller)?, caller),
        None => session::replay::<Learn>(job, caller),
    }
}

pub(crate) fn serve(service: &Service<Flags>, caller: &Caller<'_>) -> Result<crate::LiveSession, Error> {
    if service.flags.stopping.stop_at.is_some() {
        return Err(Error::input("--stop-at resamples a file, and a service has none"));
    }
    crate::serve::serve::<Learn>(service, caller)
}
