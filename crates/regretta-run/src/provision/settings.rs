//! The settings that a state keeps.

use regretta::provision::{MAX_PERIOD, Policy, Terms};
use regretta::tasks::provision::Planner;
use serde::{Deserialize, Serialize};

use super::periods::Periods;
use crate::{Error, named};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Name {
    Paced,
    Paper,
    PrimalDual,
}

/// The service level and the policy. A state file keeps these, and refuses others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    /// The column of demands [default: the only column of numbers]
    #[arg(long, value_name = "COL")]
    pub(super) demand: Option<String>,
    /// The columns that name each row's service; each has its own capacity and limits
    #[arg(long, value_name = "COL,..")]
    pub(super) by: Option<String>,
    /// The column is a cumulative counter, and the demand is its increase
    #[arg(long, hide_short_help = true)]
    pub(super) counter: bool,
    /// Unserved demand may be at most this share of all demand [default: 0.01, or none with --max-short-rounds]
    #[arg(long, value_name = "SHARE")]
    pub(super) max_shortfall: Option<f64>,
    /// At most this share of the rounds may have any unserved demand
    #[arg(long, value_name = "SHARE")]
    pub(super) max_short_rounds: Option<f64>,
    /// The limits run over the latest N rounds [default: over all]
    #[arg(long, value_name = "N", hide_short_help = true)]
    limit_window: Option<u64>,
    /// The cycles, in rows or in time, such as 24 or 1d,1w; the first cycle is warm-up [default: 1]
    #[arg(long, value_name = "CYCLE,..")]
    pub(super) period: Option<Periods>,
    /// Take the rows in their order, whatever their time stamps say
    #[arg(long, hide_short_help = true)]
    pub(super) ignore_times: bool,
    /// Each capacity is chosen N rounds earlier [default: 0]
    #[arg(long, value_name = "N")]
    lead: Option<usize>,
    /// Every capacity is a whole multiple of this
    #[arg(long, value_name = "SIZE")]
    pub(super) replica_size: Option<f64>,
    /// The least capacity [default: 0]
    #[arg(long, value_name = "C", hide_short_help = true)]
    min_capacity: Option<f64>,
    /// The greatest capacity; it wins over every limit
    #[arg(long, value_name = "C", hide_short_help = true)]
    max_capacity: Option<f64>,
    /// After a change, the capacity is not lowered for N rounds [default: 0]
    #[arg(long, value_name = "N", hide_short_help = true)]
    cooldown: Option<u64>,
    /// A bound on every demand; with it the limits hold with certainty, in every round
    #[arg(long, value_name = "M", hide_short_help = true)]
    pub(super) max_demand: Option<f64>,
    /// paced, paper (primal-dual with the printed steps) or primal-dual [default: paced]
    #[arg(long, value_parser = named::<Name>, hide_short_help = true)]
    learner: Option<Name>,
    /// For paper and primal-dual: the rounds that their steps are set for [default: 10000]
    #[arg(long, value_name = "T", hide_short_help = true)]
    horizon: Option<u64>,
    /// Score the capacities in this column, and choose none
    #[arg(long, value_name = "COL", conflicts_with_all = ["learner", "max_demand"])]
    pub(super) capacity: Option<String>,
}

impl Settings {
    /// The cycles, if their length in rounds depends on the time stamps.
    pub(super) fn timed_periods(&self) -> Option<&Periods> {
        self.period.as_ref().filter(|periods| periods.are_timed())
    }

    pub(super) fn replicas(&self, capacity: f64) -> Option<f64> {
        self.replica_size.map(|size| (capacity / size).round())
    }

    /// Fills in the defaults, and makes the planner.
    pub(super) fn planner(&mut self) -> Result<Planner, Error> {
        if self.max_short_rounds.is_none() {
            self.max_shortfall.get_or_insert(0.01);
        }
        let periods = self.period.get_or_insert(Periods::Rows(1));
        if periods.are_timed() && self.ignore_times {
            return Err(Error::input("with --ignore-times, give --period in rows"));
        }
        // A cycle in time is as long as any until two stamps have shown the step.
        let rounds = if periods.are_timed() { vec![MAX_PERIOD] } else { periods.in_rounds(1.0) };
        let mut terms = Terms::new(self.max_shortfall.unwrap_or(1.0), rounds.first().copied().unwrap_or(0));
        terms.longer_periods = [1, 2].map(|index| rounds.get(index).copied());
        terms.max_short_rounds = self.max_short_rounds;
        terms.limit_window = self.limit_window;
        terms.lead = self.lead.unwrap_or(0);
        terms.max_demand = self.max_demand;
        terms.replica_size = self.replica_size;
        terms.min_capacity = self.min_capacity;
        terms.max_capacity = self.max_capacity;
        terms.cooldown = self.cooldown.unwrap_or(0);
        let policy = match *self.learner.get_or_insert(Name::Paced) {
            Name::Paced => Policy::Paced,
            Name::Paper => Policy::Paper { horizon: *self.horizon.get_or_insert(10_000) },
            Name::PrimalDual => Policy::PrimalDual { horizon: *self.horizon.get_or_insert(10_000) },
        };
        Ok(Planner::new(terms, policy)?)
    }
}
