//! `learn`: a linear model on a stream of rows, with its regret and a certificate; and `predict`.

mod columns;
mod command;
mod hindsight;
mod labels;
mod outcome;
mod page;
pub mod predict;
mod resample;
mod spool;
mod stream;

use std::path::PathBuf;

use regretta::models::{Loss, Method};
pub use regretta_data::{Cell, Conventions};
use serde::{Deserialize, Serialize};

use command::Learn;
use outcome::Outcome;
pub use stream::{StoredStream, Stream};

use crate::driver::{self, Caller, Job, Timing};
pub use crate::features::Refusal;
use crate::serve::Service;
use crate::{Error, Finished, named};

/// What is learnt. A state file keeps these, and refuses others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The column to predict (svmlight files need none)
    #[arg(long, value_name = "COL")]
    pub target: Option<String>,
    /// squared or logistic [default: squared, or logistic with --positive]
    #[arg(long, value_parser = named::<Loss>)]
    pub loss: Option<Loss>,
    /// The label that counts as 1; not needed for 0/1, -1/1, true/false or yes/no
    #[arg(long, value_name = "LABEL", allow_hyphen_values = true)]
    pub positive: Option<String>,
    /// Columns to leave out
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    drop: Vec<String>,
    /// Columns whose every value is a category, even a number
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    categorical: Vec<String>,
    /// auto (follows drift), newton (weighs all rows alike) or ogd (the paper's; needs --ridge or --radius)
    #[arg(long, value_parser = named::<Method>)]
    pub learner: Option<Method>,
    /// Each round also costs RIDGE |weights|^2 / 2, on the raw columns and the intercept
    #[arg(long)]
    pub ridge: Option<f64>,
    /// The largest norm of those weights
    #[arg(long)]
    pub radius: Option<f64>,
}

/// The flags of `learn`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default)]
pub struct Flags {
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    timing: Timing,
    /// Score and certify the predictions in this column, made elsewhere; for labels, probabilities of label 1
    #[arg(long, value_name = "COL")]
    served: Option<String>,
    /// Exit with 3 if a window of this run has a mean loss above this
    #[arg(long, value_name = "LOSS")]
    max_loss: Option<f64>,
    /// Write each round's prediction, made before its target was used
    #[arg(long, value_name = "FILE.csv")]
    predictions: Option<PathBuf>,
    /// Do not solve for the best fixed model; the certificate is still given
    #[arg(long)]
    no_hindsight: bool,
    #[command(flatten)]
    #[serde(skip)]
    stopping: resample::Stopping,
}

pub(crate) fn replay(job: &Job<Flags>, caller: &Caller<'_>) -> Result<Finished, Error> {
    match job.flags.stopping.stop_at {
        Some(level) => Finished::new(&resample::run(job, level, caller)?, caller),
        None => Finished::new(&driver::replay::<Learn>(job, caller)?, caller),
    }
}

pub(crate) fn serve(service: &Service<Flags>, caller: &Caller<'_>) -> Result<(), Error> {
    if service.flags.stopping.stop_at.is_some() {
        return Err(Error::input("--stop-at resamples a file, and a service has none"));
    }
    crate::serve::serve::<Learn>(service, caller)
}
