//! `allocate`: one of several actions for each row, learnt from that action's reward alone, under limits on spending.

mod catalogue;
mod columns;
mod command;
pub(crate) mod lifts;
mod outcome;
mod page;
pub(crate) mod policies;
pub(crate) mod predict;
mod rehearsal;
mod revision;
pub(crate) mod roster;
pub(crate) mod state;

use std::path::PathBuf;

use regretta::certificates::RewardRange;
use regretta_data::Duration;
use serde::{Deserialize, Serialize};

pub(crate) use catalogue::Catalogue;
use command::Allocating;

use crate::features::Recipe;
use crate::session::{self, Caller, Job, Timing};
use crate::{Error, Finished, Service};

/// What is allocated, and under which limits. A state file keeps these. A later run may change the actions, the costs,
/// the budget, the baseline and the wait, and give a first default reward.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Settings {
    /// The actions [default: those of --rewards or --costs, or else each label from when it is first met]
    #[arg(long, value_delimiter = ',', value_name = "A,B,..", allow_hyphen_values = true)]
    actions: Vec<String>,
    /// The least and the largest reward that any action could have [default: 0:1]
    #[arg(long, value_name = "LO:HI", allow_hyphen_values = true)]
    reward_range: Option<RewardRange>,
    /// Certify the lift over this action, or over `random` within the same budget
    #[arg(long, value_name = "ACTION", allow_hyphen_values = true)]
    baseline: Option<String>,
    /// The share of the rounds that are left to the baseline [default: 0.1]
    #[arg(long, value_name = "SHARE")]
    holdout: Option<f64>,
    /// Count a larger reward as this, which is then the top of the range
    #[arg(long, value_name = "X", allow_hyphen_values = true, hide_short_help = true)]
    cap: Option<f64>,
    /// Count a blank reward as this, and also one that has not come within --wait
    #[arg(long, value_name = "R", allow_hyphen_values = true, hide_short_help = true)]
    default_reward: Option<f64>,
    /// How long a service waits for a reward: a number of later decisions, or a time such as 30min
    #[arg(long, value_name = "N", hide_short_help = true)]
    wait: Option<Duration>,
    /// The most that the mean of an outcome may be, which is seen only for the drawn action; a table has the columns NAME_ACTION
    #[arg(long, value_delimiter = ',', value_name = "NAME=MAX,..")]
    limit: Vec<String>,
    /// The share of draws spread evenly: more gives less reward and narrower intervals [default: adaptive]
    #[arg(long, value_name = "SHARE", hide_short_help = true)]
    explore: Option<f64>,
    /// The seed of the draws [default: 0 for a table; a new service takes one from the system]
    #[arg(long, hide_short_help = true)]
    seed: Option<u64>,
    /// Each action's cost
    #[arg(long, value_delimiter = ',', value_name = "A=1,B=0,..", allow_hyphen_values = true)]
    costs: Vec<String>,
    /// The most that the mean cost may be, after every round
    #[arg(long, value_name = "MEAN_COST")]
    budget: Option<f64>,
    /// The column that names each row's group
    #[arg(long, value_name = "COL", hide_short_help = true)]
    group: Option<String>,
    /// The most that two groups' mean costs may differ, in the long run
    #[arg(long, value_name = "G", hide_short_help = true)]
    max_gap: Option<f64>,
    /// Columns to leave out of the context
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    drop: Vec<String>,
    /// Columns whose every value is a category, even a number
    #[arg(long, value_delimiter = ',', value_name = "COL,..", hide_short_help = true)]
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
#[serde(default)]
struct Source {
    /// The column that names the one action with reward 1; the others have 0
    #[arg(long, value_name = "COL", conflicts_with = "rewards", hide_short_help = true)]
    label: Option<String>,
    /// A column of rewards for each action
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    rewards: Vec<String>,
    /// In a log of another system's draws, the column of the action; it learns a policy and certifies that
    #[arg(long, value_name = "COL", conflicts_with_all = ["label", "rewards"])]
    action: Option<String>,
    /// The column of that action's probability; a number such as 1/3, for an even split; or A=0.9,B=0.1
    #[arg(long, value_name = "COL", conflicts_with_all = ["label", "rewards"])]
    probability: Option<String>,
    /// The column of its reward
    #[arg(long, value_name = "COL", conflicts_with_all = ["label", "rewards"])]
    reward: Option<String>,
}

impl Source {
    fn columns(&self) -> impl Iterator<Item = &String> {
        self.label.iter().chain(&self.rewards).chain(&self.action).chain(&self.reward)
    }

    fn is_log(&self) -> bool {
        self.action.is_some() || self.probability.is_some() || self.reward.is_some()
    }
}

/// The flags of `allocate`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Flags {
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    timing: Timing,
    /// A table with the column `action`, and features of each
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    action_features: Option<PathBuf>,
    /// What that table holds. A journal keeps this, as the file may change.
    #[arg(skip)]
    described: Vec<catalogue::Description>,
    /// Write each round's action, its probability and its reward
    #[arg(long, value_name = "FILE.csv")]
    decisions: Option<PathBuf>,
    /// Add a column p_ACTION for each action to --decisions, with which `audit` gives narrower intervals
    #[arg(long, hide_short_help = true)]
    with_probabilities: bool,
}

pub(crate) fn replay(job: &Job<Flags>, caller: &Caller<'_>) -> Result<Finished, Error> {
    let mut job = job.clone();
    job.flags.read_features(caller)?;
    session::replay::<Allocating>(&job, caller)
}

pub(crate) fn serve(service: &Service<Flags>, caller: &Caller<'_>) -> Result<crate::LiveSession, Error> {
    if service.flags.source.label.is_some() || service.flags.source.is_log() {
        return Err(Error::input(
            "a service draws its own actions, and is told rewards, not labels; name the actions with --actions",
        ));
    } else if service.flags.action_features.is_none() {
        return crate::serve::serve::<Allocating>(service, caller);
    }
    let mut service = service.clone();
    service.flags.read_features(caller)?;
    crate::serve::serve::<Allocating>(&service, caller)
}
