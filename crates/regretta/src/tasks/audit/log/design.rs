//! How an experiment was drawn, and what is compared in it.

use serde::{Deserialize, Serialize};

use super::{LAST_DIGITS, Logged, MAX_COUNT, Settings};
use crate::Error;
use crate::certificates::{Part, RewardRange};
use crate::numerics::vector::check_length;
use crate::tasks::allocate::MAX_ACTIONS;

/// What is known of the probabilities of the actions that were not drawn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Split {
    /// Nothing but the least probability.
    #[default]
    Unknown,
    /// The same this many actions were equally likely in every round. They may join as they are first drawn.
    Even(usize),
    /// Each action had this probability in every round.
    Fixed(Vec<f64>),
    /// Each round has its own [`distribution`](super::Logged::distribution).
    Logged,
}

/// What the policies that are not fixed actions are compared with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Baseline {
    /// The policy with this number, which may be a fixed action.
    Policy(usize),
    /// The first action, or one other from when it is [named](super::Logged::baseline). Each has half of the delta.
    #[default]
    Joining,
}

/// What the lifts need to know of a run. All of it must have been known before the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Design {
    /// The probabilities of all the actions.
    pub split: Split,
    /// What the policies are compared with. Fixed actions are all compared with each other.
    pub baseline: Baseline,
    /// Whether a model guesses the rewards from each round's [`features`](super::Logged::features).
    pub has_covariates: bool,
    /// Whether each round is a [total](super::Logged::count) of draws with rewards of 0 or 1.
    pub has_totals: bool,
}

/// Refuses probabilities that are not those of all the actions.
pub fn check_split(shares: &[f64]) -> Result<(), Error> {
    let sum: f64 = shares.iter().sum();
    if shares.iter().all(|share| (0.0..=1.0).contains(share)) && (sum - 1.0).abs() <= LAST_DIGITS {
        return Ok(());
    }
    let problem = format!("must be from 0 to 1 and sum to 1, and their sum is {}", sum as f32);
    Err(Error::invalid("the probabilities of a split", problem))
}

impl Settings {
    /// The number of fixed actions, if it was known before the run.
    pub(super) fn arms(&self) -> Option<usize> {
        match self.design.split {
            Split::Even(count) if self.actions.is_none() => Some(count),
            _ => self.actions,
        }
    }

    /// Whether a guess or a least probability may depend on a round's context.
    pub(super) fn varies(&self) -> bool {
        self.design.has_covariates || self.design.split == Split::Logged
    }

    /// A probability that an action had at least, in every round.
    #[inline]
    pub(super) fn least(&self, action: usize) -> f64 {
        match &self.design.split {
            Split::Fixed(shares) => shares.get(action).copied().unwrap_or(0.0),
            _ => self.floor(),
        }
    }

    /// One that all of them had.
    #[inline]
    pub(super) fn floor(&self) -> f64 {
        match &self.design.split {
            &Split::Even(count) => 1.0 / count as f64,
            Split::Fixed(shares) => shares.iter().copied().fold(1.0, f64::min),
            _ => self.least_probability,
        }
    }

    pub(super) fn scale(&self) -> f64 {
        match &self.design.split {
            Split::Even(_) => Part::scale(self.floor()),
            Split::Fixed(shares) => {
                let mut shares = shares.clone();
                shares.sort_by(|a, b| b.total_cmp(a));
                Part::scale(shares.get(1).copied().unwrap_or(1.0))
            }
            _ => 1.0,
        }
    }

    /// The drawn action's probability by the split, if that gives one.
    #[inline]
    pub(super) fn stated(&self, logged: &Logged) -> Option<f64> {
        match &self.design.split {
            Split::Unknown => None,
            Split::Even(_) => Some(self.floor()),
            Split::Fixed(shares) => shares.get(logged.action?).copied(),
            Split::Logged => logged.distribution.get(logged.action?).copied(),
        }
    }

    /// Refuses a round that contradicts the design.
    #[inline]
    pub(super) fn check_round(&self, logged: &Logged) -> Result<(), Error> {
        let is_logged = matches!(self.design.split, Split::Logged);
        check_length(
            "the distribution",
            logged.distribution.len(),
            self.actions.filter(|_| is_logged).unwrap_or(0),
        )?;
        if is_logged {
            check_split(&logged.distribution)?;
        }
        if self
            .stated(logged)
            .is_some_and(|stated| (logged.probability - stated).abs() > LAST_DIGITS * stated)
        {
            return Err(Error::invalid(
                "the logged probability",
                "must be the one that the split gives its action",
            ));
        }
        if logged.count == 1 || (self.design.has_totals && logged.count <= MAX_COUNT) {
            return Ok(());
        }
        Err(Error::invalid("the count", format!("must be 1, or for totals at most {MAX_COUNT}")))
    }

    pub(super) fn check_design(&self) -> Result<(), Error> {
        let Design { split, baseline, has_covariates, has_totals } = &self.design;
        let fits = match split {
            Split::Unknown => true,
            &Split::Even(count) => {
                (1..=MAX_ACTIONS).contains(&count)
                    && self.actions.is_none_or(|fixed| [0, count].contains(&fixed))
            }
            Split::Fixed(shares) => check_split(shares).and(Ok(self.actions == Some(shares.len())))?,
            Split::Logged => self.actions.is_some_and(|actions| actions > 0),
        };
        let listed = self.first_action() + self.actions.unwrap_or(0);
        let is_plain = self.first_action() == 0 && !has_covariates && self.range == RewardRange::UNIT;
        let (subject, problem) = if !fits {
            ("the split", "must have a probability for each of the actions, and sum to 1")
        } else if matches!(*baseline, Baseline::Policy(policy) if policy >= listed) {
            ("the baseline", "must be one of the policies, or of the actions that are named")
        } else if *has_totals && !is_plain {
            ("totals", "must be of rewards of 0 or 1, with no policy and no covariate")
        } else if *has_totals && self.arms().is_none() {
            ("totals", "need the actions to be named, or a split")
        } else {
            return Ok(());
        };
        Err(Error::invalid(subject, problem))
    }
}
