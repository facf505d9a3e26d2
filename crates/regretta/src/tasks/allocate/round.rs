//! What goes in and out of one round.

use serde::{Deserialize, Serialize};

use super::holdout::Trial;
use super::learner::Lesson;
use super::scorecard::Tariff;
use crate::certificates::Draw;
use crate::models::Feature;

/// What is known before a draw.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Context {
    /// The features, by rising index.
    pub features: Vec<Feature>,
    /// The group, below [`MAX_GROUPS`](super::MAX_GROUPS), for a limit on the gap.
    pub group: usize,
    /// The actions that are not available in this round, in rising order; `None` for the retired ones.
    pub absent: Option<Vec<usize>>,
    /// The action that a journal says was drawn in this round, with its probability.
    pub answered: Option<(usize, f64)>,
    /// The action that another system drew, with its probability. The round is then only learnt from, and is in no books.
    pub logged: Option<(usize, f64)>,
}

impl From<Vec<Feature>> for Context {
    fn from(features: Vec<Feature>) -> Self {
        Self { features, ..Self::default() }
    }
}

/// A drawn action that awaits its reward.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ticket {
    /// The action.
    pub action: usize,
    /// The probability with which it was drawn.
    pub probability: f64,
    /// The draws before it; `None` for another system's.
    pub(super) number: Option<u64>,
    pub(super) cost: f64,
    pub(super) lesson: Lesson,
    pub(super) draw: Draw,
    /// The number of actions at the time, and a bit for each of them that was not available.
    pub(super) actions: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) absent: Vec<u32>,
    /// What was expected of each outcome that has a limit.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) expected: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) trial: Option<Trial>,
    #[serde(skip)]
    pub(super) tariff: Option<Box<Tariff>>,
}

impl Ticket {
    pub(super) fn mask(absent: &[usize]) -> Vec<u32> {
        let mut mask = vec![0; absent.last().map_or(0, |last| last / 32 + 1)];
        absent.iter().for_each(|action| mask[action / 32] |= 1 << (action % 32));
        mask
    }

    /// Whether an action was available in its round.
    pub fn had(&self, action: usize) -> bool {
        action < self.actions
            && self.absent.get(action / 32).is_none_or(|bits| bits >> (action % 32) & 1 == 0)
    }

    /// Those of the first `actions` that were not.
    pub(super) fn absent(&self, actions: usize) -> impl Iterator<Item = usize> {
        let first = if self.absent.is_empty() { self.actions } else { 0 };
        (first..actions).filter(|&action| !self.had(action))
    }
}

/// What a round showed. The allocator learns from the drawn action's reward alone; the others give the true regret.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Rewards {
    /// The drawn action's reward.
    Drawn(f64),
    /// Every action's reward. Any number will do for one that was not available.
    All(Vec<f64>),
    /// The one action whose reward is 1. The others have 0.
    Label(usize),
    /// The rewards, and in the same way each outcome that has a limit.
    Limited(Box<Rewards>, Vec<Rewards>),
}

impl Rewards {
    /// The reward of the action that a ticket drew.
    pub fn of(&self, ticket: &Ticket) -> f64 {
        match self {
            &Self::Drawn(reward) => reward,
            Self::All(rewards) => rewards.get(ticket.action).copied().unwrap_or(f64::NAN),
            &Self::Label(action) => f64::from(action == ticket.action),
            Self::Limited(rewards, _) => rewards.of(ticket),
        }
    }

    /// The rewards alone, and the outcomes that have limits.
    pub fn parts(&self) -> (&Self, &[Self]) {
        match self {
            Self::Limited(rewards, outcomes) => (rewards, outcomes),
            _ => (self, &[]),
        }
    }
}

/// What a round earned.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Score {
    /// The drawn action's reward.
    pub reward: f64,
    /// The reward to watch for a trend. If good news may come first, it is the next in the order of the draws.
    pub settled: Option<f64>,
    pub(super) rewards: Rewards,
    /// The number of actions after this round.
    pub(super) actions: usize,
    /// How a reward that it showed left the range.
    pub(super) breach: Option<String>,
}
