//! `allocate`: one of several actions for each row, learnt from that action's reward alone, under limits on spending.

mod command;
mod outcome;
mod page;
pub(crate) mod policies;
pub(crate) mod roster;
pub(crate) mod state;

use std::path::PathBuf;

use regretta::certificates::RewardRange;
use serde::{Deserialize, Serialize};

use command::Allocating;

use crate::driver::{self, Caller, Job, Timing};
use crate::features::Recipe;
use crate::{Error, Finished, Service};

/// What is allocated, and under which limits. A state file keeps these, and refuses others.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default)]
pub struct Settings {
    /// The actions [default: those of --rewards or --costs, or else each label from when it is first met]
    #[arg(long, value_delimiter = ',', value_name = "A,B,..", allow_hyphen_values = true)]
    actions: Vec<String>,
    /// The least and the largest reward that any action could have [default: 0:1]
    #[arg(long, value_name = "LO:HI", allow_hyphen_values = true)]
    reward_range: Option<RewardRange>,
    /// The share of draws spread evenly: more gives less reward and narrower intervals [default: adaptive]
    #[arg(long, value_name = "SHARE")]
    explore: Option<f64>,
    /// The seed of the draws [default: 0 for a table; a new service takes one from the system]
    #[arg(long)]
    seed: Option<u64>,
    /// Each action's cost
    #[arg(long, value_delimiter = ',', value_name = "A=1,B=0,..", allow_hyphen_values = true)]
    costs: Vec<String>,
    /// The most that the mean cost may be, after every round
    #[arg(long, value_name = "MEAN_COST")]
    budget: Option<f64>,
    /// The column that names each row's group
    #[arg(long, value_name = "COL")]
    group: Option<String>,
    /// The most that two groups' mean costs may differ, in the long run
    #[arg(long, value_name = "G")]
    max_gap: Option<f64>,
    /// Columns to leave out of the context
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    drop: Vec<String>,
    /// Columns whose every value is a category, even a number
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    categorical: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    recipe: Recipe,
    /// The probability with which the certificate may fail.
    #[arg(skip)]
    delta: Option<f64>,
}

/// Where a table has the rewards. A state remembers it until a run says otherwise.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default)]
struct Source {
    /// The column that names the one action with reward 1; the others have 0
    #[arg(long, value_name = "COL", conflicts_with = "rewards")]
    label: Option<String>,
    /// A column of rewards for each action
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    rewards: Vec<String>,
}

impl Source {
    fn columns(&self) -> impl Iterator<Item = &String> {
        self.label.iter().chain(&self.rewards)
    }
}

/// The flags of `allocate`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default)]
pub struct Flags {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    timing: Timing,
    /// Write each round's action, its probability and its reward
    #[arg(long, value_name = "FILE.csv")]
    decisions: Option<PathBuf>,
    /// Add a column p_ACTION for each action to --decisions, with which `audit` gives narrower intervals
    #[arg(long)]
    with_probabilities: bool,
}

pub(crate) fn replay(job: &Job<Flags>, caller: &Caller<'_>) -> Result<Finished, Error> {
    driver::replay::<Allocating>(job, caller)
}

pub(crate) fn serve(service: &Service<Flags>, caller: &Caller<'_>) -> Result<crate::Session, Error> {
    if service.flags.source.label.is_some() {
        return Err(Error::input("a service is told rewards, not labels; name the actions with --actions"));
    }
    crate::serve::serve::<Allocating>(service, caller)
}
