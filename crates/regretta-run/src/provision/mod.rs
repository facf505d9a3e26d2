//! `provision`: capacity under a limit on unserved demand, with a certificate.

mod command;
mod outcome;
mod page;

use std::path::PathBuf;

use regretta::provision::{Policy, Terms};
use regretta::tasks::provision::Planner;
use serde::{Deserialize, Serialize};

use command::Planning;
use outcome::{Outcome, Rounds};

use crate::driver::{self, Caller, Job};
use crate::state::State;
use crate::timeline::Instant;
use crate::{Error, Finished, Service, named};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Name {
    Paced,
    Paper,
    PrimalDual,
}

/// The service level and the policy. A state file keeps these, and refuses others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// The column of demands [default: the only column of numbers]
    #[arg(long, value_name = "COL")]
    demand: Option<String>,
    /// Unserved demand may be at most this share of all demand [default: 0.01]
    #[arg(long, value_name = "SHARE")]
    max_shortfall: Option<f64>,
    /// The rows in one cycle, such as a day; the first cycle is warm-up and is not scored [default: 1]
    #[arg(long, value_name = "N")]
    period: Option<usize>,
    /// A bound on every demand; with it the limit holds surely, in every round
    #[arg(long, value_name = "M")]
    max_demand: Option<f64>,
    /// paced, paper (primal-dual with the printed steps) or primal-dual [default: paced]
    #[arg(long, value_parser = named::<Name>)]
    learner: Option<Name>,
    /// For paper and primal-dual: the rounds that their steps are set for [default: 10000]
    #[arg(long, value_name = "T")]
    horizon: Option<u64>,
    /// Score the capacities in this column, and choose none
    #[arg(long, value_name = "COL", conflicts_with_all = ["learner", "max_demand"])]
    capacity: Option<String>,
}

/// The flags of `provision`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default)]
pub struct Flags {
    #[command(flatten)]
    settings: Settings,
    /// Write the capacity of each scored round
    #[arg(long, value_name = "FILE.csv")]
    decisions: Option<PathBuf>,
}

/// All that `provision` knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Provision {
    settings: Settings,
    last_instant: Option<Instant>,
    /// Where a demand first exceeded the stated bound.
    breach: Option<String>,
    planner: Planner,
}

impl State for Provision {
    const KIND: &'static str = "provision";

    fn validate(&self) -> Result<(), regretta::Error> {
        self.planner.validate()
    }
}

impl Provision {
    fn new(mut settings: Settings) -> Result<Self, Error> {
        let mut terms =
            Terms::new(*settings.max_shortfall.get_or_insert(0.01), *settings.period.get_or_insert(1));
        terms.max_demand = settings.max_demand;
        let policy = match *settings.learner.get_or_insert(Name::Paced) {
            Name::Paced => Policy::Paced,
            Name::Paper => Policy::Paper { horizon: *settings.horizon.get_or_insert(10_000) },
            Name::PrimalDual => Policy::PrimalDual { horizon: *settings.horizon.get_or_insert(10_000) },
        };
        if settings.capacity.is_some() && settings.max_demand.is_some() {
            return Err(Error::input(
                "max_demand guides the capacities that are chosen, so it cannot go with given ones",
            ));
        }
        Ok(Self { planner: Planner::new(terms, policy)?, settings, last_instant: None, breach: None })
    }
}

pub(crate) fn replay(job: &Job<Flags>, caller: &Caller<'_>) -> Result<Finished, Error> {
    Finished::new(&driver::replay::<Planning>(job, caller)?, caller)
}

pub(crate) fn serve(service: &Service<Flags>, caller: &Caller<'_>) -> Result<(), Error> {
    crate::serve::serve::<Planning>(service, caller)
}
