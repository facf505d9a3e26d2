//! `learn`: a linear model on a stream of rows, with its regret and a certificate; and `predict`.

mod baselines;
mod driver;
mod feed;
mod labels;
mod outcome;
mod page;
pub mod predict;
pub mod resample;
mod schema;
mod spool;
mod stream;

use std::path::PathBuf;

use regretta::models::{Loss, Method};
use serde::{Deserialize, Serialize};

pub use driver::run;
pub use outcome::Outcome;
pub use regretta_data::{Cell, Conventions};
pub use schema::Refusal;
pub use stream::Stream;

use crate::{Reading, named};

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

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OnBadRow {
    #[default]
    Error,
    Skip,
}

/// One run of `learn`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Job {
    /// CSV, TSV, svmlight or Parquet, also as gzip or zstd; - for standard input
    pub file: PathBuf,
    #[command(flatten)]
    settings: Settings,
    /// Write each round's prediction, made before its target was used
    #[arg(long, value_name = "FILE.csv")]
    pub predictions: Option<PathBuf>,
    /// Continue this checkpoint, or create it
    #[arg(long, value_name = "FILE")]
    pub state: Option<PathBuf>,
    /// The time between two checkpoints
    #[arg(long, value_name = "SECONDS", default_value_t = 10.0)]
    checkpoint_every: f64,
    /// Pass over this many rows first, to go on after an interrupted run
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip_rows: u64,
    /// Do not solve for the best fixed model; the certificate is still given
    #[arg(long)]
    no_hindsight: bool,
    /// error or skip
    #[arg(long, value_parser = named::<OnBadRow>, default_value = "error", value_name = "ACTION")]
    on_bad_row: OnBadRow,
    /// Resample the file, and stop once the excess risk is certified below this; --ridge and --radius then apply to standardised data
    #[arg(long, value_name = "EPSILON", conflicts_with_all = ["state", "predictions", "learner"])]
    pub stop_at: Option<f64>,
    /// With --stop-at: give up after this many rounds
    #[arg(long, value_name = "N", default_value_t = 100_000_000, requires = "stop_at")]
    max_rounds: u64,
    /// With --stop-at: the seed of the resampling
    #[arg(long, default_value_t = 0, requires = "stop_at")]
    seed: u64,
    /// How to read the file.
    #[command(flatten)]
    pub reading: Reading,
}
