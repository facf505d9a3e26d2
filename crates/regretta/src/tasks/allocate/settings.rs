//! What an allocator is told before its first round.

use serde::{Deserialize, Serialize};

use crate::certificates::{ActionCertifier, RewardRange};
use crate::{Error, check};

/// The most actions. Each costs time in every round.
pub const MAX_ACTIONS: usize = 1000;
/// The most groups. Each pair of them has a price.
pub const MAX_GROUPS: usize = 100;

/// The most outcomes that have limits. Each has a model of its own.
const MAX_LIMITS: usize = 16;

/// What an allocator's lift is measured against.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Baseline {
    /// Always this action.
    Action(usize),
    /// Any action that is available, alike. Under a budget, the cheapest takes as many rounds as leave just that to
    /// the others.
    Random,
}

/// What is allocated, and under which limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The number of actions, with those that have retired.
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
    /// The actions that are no longer available, in rising order.
    pub retired: Vec<usize>,
    /// Outcomes that come with each reward: the name of each, and the most that its mean may be in the long run.
    pub limits: Vec<(String, f64)>,
    /// What its lift is certified against.
    pub baseline: Option<Baseline>,
    /// The share of the rounds that are left to the baseline.
    pub holdout: f64,
    /// Whether it learns in the order of its draws. That takes longer, and is right if good news comes first.
    pub learns_in_order: bool,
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
            retired: Vec::new(),
            limits: Vec::new(),
            baseline: None,
            holdout: 0.1,
            learns_in_order: false,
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
        self.range.validate()?;
        self.budget.map(|budget| check::number("the budget", budget)).transpose()?;
        self.max_gap.map(|gap| check::positive("the largest gap", gap)).transpose()?;
        if self.limits.len() > MAX_LIMITS {
            return Err(Error::invalid("the limits on outcomes", format!("must be at most {MAX_LIMITS}")));
        }
        let (retired, is_known) = (&self.retired, |action: &usize| *action < self.actions);
        if !(retired.is_sorted_by(|a, b| a < b)
            && retired.iter().all(is_known)
            && retired.len() < self.actions)
        {
            return Err(Error::invalid(
                "the retired actions",
                "must be some of the actions, in rising order",
            ));
        }
        self.check_costs()?;
        self.baseline.map_or(Ok(()), |baseline| self.check_baseline(baseline))
    }

    /// The least cost of the actions that have not retired, and the largest of all, as a round may have any.
    pub fn cost_range(&self) -> [f64; 2] {
        let costs = || self.costs.iter().flatten().copied();
        let current = costs().enumerate().filter(|(action, _)| self.retired.binary_search(action).is_err());
        [
            current.fold(f64::INFINITY, |least, (_, cost)| least.min(cost)),
            costs().fold(f64::NEG_INFINITY, f64::max),
        ]
    }

    /// The most that a baseline costs on average, under a budget.
    pub(super) fn cost_of(&self, baseline: Baseline) -> f64 {
        match (baseline, &self.costs) {
            (Baseline::Action(action), Some(costs)) => costs[action],
            _ => self.budget.unwrap_or(0.0),
        }
    }

    fn check_baseline(&self, baseline: Baseline) -> Result<(), Error> {
        if !(1e-6..1.0).contains(&self.holdout) {
            return Err(Error::invalid(
                "the holdout",
                format!("must be a share from 0.000001 to below 1, got {}", self.holdout),
            ));
        } else if matches!(baseline, Baseline::Action(action) if action >= self.actions) {
            return Err(Error::invalid("the baseline", "must be one of the actions"));
        }
        let [cheapest, _] = self.cost_range();
        let least = cheapest + self.holdout * (self.cost_of(baseline) - cheapest);
        match self.budget {
            Some(budget) if least >= budget && least > cheapest => {
                let problem =
                    format!("would use up the budget of {budget} on the baseline alone, at {}", self.holdout);
                Err(Error::invalid("the holdout", problem))
            }
            _ => Ok(()),
        }
    }

    fn check_costs(&self) -> Result<(), Error> {
        let [cheapest, _] = self.cost_range();
        match &self.costs {
            Some(_) if self.is_open => {
                Err(Error::invalid("actions with costs", "must all be named in advance"))
            }
            Some(costs) => check::vector("the costs", costs, self.actions).and(match self.budget {
                Some(budget) if budget < cheapest => {
                    let problem =
                        format!("must be at least the cheapest action's cost, {cheapest}, got {budget}");
                    Err(Error::invalid("the budget", problem))
                }
                _ => Ok(()),
            }),
            None if self.budget.or(self.max_gap).is_some() => {
                Err(Error::invalid("a limit on spending", "needs each action's cost"))
            }
            None => Ok(()),
        }
    }

    pub(super) fn certifier(&self) -> Result<ActionCertifier, Error> {
        if !self.is_open {
            return ActionCertifier::with_room(self.actions, self.range, self.delta);
        }
        let mut certifier = ActionCertifier::open(self.range, self.delta)?;
        certifier.extend_to(self.actions).and(Ok(certifier))
    }
}
