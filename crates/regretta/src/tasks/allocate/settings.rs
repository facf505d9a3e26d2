//! What an allocator is told before its first round.

use serde::{Deserialize, Serialize};

use crate::certificates::{ActionCertifier, RewardRange};
use crate::{Error, check};

/// The most actions. Each costs time in every round.
pub const MAX_ACTIONS: usize = 1000;
/// The most groups. Each pair of them has a price.
pub const MAX_GROUPS: usize = 100;

/// What is allocated, and under which limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The number of actions at the start.
    pub actions: usize,
    /// Whether a [label](super::Rewards::Label) may name a new action, which joins from then on.
    pub is_open: bool,
    /// The range of every action's reward.
    pub range: RewardRange,
    /// The share of the probability that is spread evenly; `None` leaves exploration to the allocator.
    pub explore: Option<f64>,
    /// The seed of the draws.
    pub seed: u64,
    /// Each action's cost.
    pub costs: Option<Vec<f64>>,
    /// The most that the mean cost may be, after every round.
    pub budget: Option<f64>,
    /// The most that two groups' mean costs may differ, in the long run.
    pub max_gap: Option<f64>,
    /// The probability with which the certificate may fail.
    pub delta: f64,
}

impl Settings {
    /// This many actions, with rewards from 0 to 1 and no limits; set the other fields as needed.
    pub fn new(actions: usize) -> Self {
        Self {
            actions,
            is_open: false,
            range: RewardRange::UNIT,
            explore: None,
            seed: 0,
            costs: None,
            budget: None,
            max_gap: None,
            delta: 0.05,
        }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        if !(1..=MAX_ACTIONS).contains(&self.actions) {
            let problem = format!("must be from 1 to {MAX_ACTIONS}, got {}", self.actions);
            return Err(Error::invalid("the number of actions", problem));
        }
        if let Some(share) = self.explore.filter(|share| *share != 0.0 && !(1e-12..=1.0).contains(share)) {
            return Err(Error::invalid(
                "the share to explore",
                format!("must be 0, or from 1e-12 to 1, got {share}"),
            ));
        }
        self.budget.map(|budget| check::number("the budget", budget)).transpose()?;
        self.max_gap.map(|gap| check::positive("the largest gap", gap)).transpose()?;
        match &self.costs {
            Some(_) if self.is_open => {
                Err(Error::invalid("actions with costs", "must all be named in advance"))
            }
            Some(costs) => check::vector("the costs", costs, self.actions),
            None if self.budget.or(self.max_gap).is_some() => {
                Err(Error::invalid("a limit on spending", "needs each action's cost"))
            }
            None => Ok(()),
        }
    }

    pub(super) fn certifier(&self) -> Result<ActionCertifier, Error> {
        if !self.is_open {
            return ActionCertifier::new(self.actions, self.range, self.delta);
        }
        let mut certifier = ActionCertifier::open(self.range, self.delta)?;
        certifier.extend_to(self.actions).and(Ok(certifier))
    }
}
