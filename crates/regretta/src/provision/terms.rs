use serde::{Deserialize, Serialize};

use super::sizing::Sizing;
use crate::{Error, check};

/// The longest cycle. Its memory is 64 bytes for each of its rounds.
pub const MAX_PERIOD: usize = 1 << 20;
/// The longest lead time. A plan of 500 bytes waits for each of its rounds.
const MAX_LEAD: usize = 10_000;

/// The service level, what capacity can be had, and what is known of the demand.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Terms {
    /// Unserved demand may be at most this share of all demand. 1 sets no limit.
    pub max_shortfall: f64,
    /// At most this share of the rounds may have any unserved demand.
    pub max_short_rounds: Option<f64>,
    /// The limits run over this many latest rounds, and not over all.
    pub limit_window: Option<u64>,
    /// The rounds in one cycle of the demand. The first cycle is warm-up, and is not scored.
    pub period: usize,
    /// Further cycles, such as the week beside the day, shortest first.
    pub longer_periods: [Option<usize>; 2],
    /// A capacity is fixed this many rounds early, so it cannot depend on the demands of those rounds.
    pub lead: usize,
    /// A bound on every demand. With it the limits hold surely, in every round.
    pub max_demand: Option<f64>,
    /// Every capacity is a whole multiple of this.
    pub replica_size: Option<f64>,
    /// The least capacity.
    pub min_capacity: Option<f64>,
    /// The greatest capacity. It wins over every limit.
    pub max_capacity: Option<f64>,
    /// After a change, the capacity is not lowered for this many rounds. It may always rise.
    pub cooldown: u64,
}

impl Terms {
    /// A limit on the shortfall and a cycle, with nothing else. Set the other fields as needed.
    pub fn new(max_shortfall: f64, period: usize) -> Self {
        Self {
            max_shortfall,
            max_short_rounds: None,
            limit_window: None,
            period,
            longer_periods: [None; 2],
            lead: 0,
            max_demand: None,
            replica_size: None,
            min_capacity: None,
            max_capacity: None,
            cooldown: 0,
        }
    }

    /// The limit on the shortfall, if there is one.
    pub(crate) fn shortfall_limit(&self) -> Option<f64> {
        Some(self.max_shortfall).filter(|&share| share < 1.0)
    }

    /// Every cycle, shortest first.
    pub(crate) fn periods(&self) -> impl Iterator<Item = usize> + use<> {
        [self.period].into_iter().chain(self.longer_periods.into_iter().flatten())
    }

    /// The rounds that are not scored: a cycle, and enough that a demand is known when the next is planned.
    pub fn warm_up(&self) -> u64 {
        self.period.max(self.lead + 1) as u64
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        if self.max_shortfall != 1.0 || self.max_short_rounds.is_none() {
            check::probability("max_shortfall", self.max_shortfall)?;
        }
        self.max_short_rounds.map(|share| check::probability("max_short_rounds", share)).transpose()?;
        self.max_demand.map(|bound| check::positive("max_demand", bound)).transpose()?;
        if let Some(period) = self.periods().find(|period| !(1..=MAX_PERIOD).contains(period)) {
            let problem = format!("must be between 1 and {MAX_PERIOD} rounds, got {period}");
            return Err(Error::invalid("period", problem));
        } else if !self.periods().is_sorted() {
            return Err(Error::invalid("longer_periods", "must be no shorter than period, and in order"));
        } else if self.lead > MAX_LEAD {
            return Err(Error::invalid("lead", format!("must be at most {MAX_LEAD}, got {}", self.lead)));
        }
        Sizing::validate(self)
    }
}

/// How a [`Provisioner`](super::Provisioner) chooses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Policy {
    /// A forecast plus the least headroom that would have kept past rounds within this round's share of
    /// each budget. It needs no tuning and no horizon, and units do not matter.
    #[default]
    Paced,
    /// The paper's primal-dual descent with its steps as printed. It seldom meets a tight limit.
    Paper {
        /// The number of rounds that the steps are set for.
        horizon: u64,
    },
    /// Primal-dual descent with both steps `1 / sqrt(horizon)`. It seldom meets a tight limit.
    PrimalDual {
        /// The number of rounds that the steps are set for.
        horizon: u64,
    },
}
