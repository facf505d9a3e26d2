//! What is known of a log before its first round, and what each round brings.

use serde::{Deserialize, Serialize};

use super::{Design, Split};
use crate::certificates::{ActionCertifier, Draw, RewardRange};
use crate::models::Feature;
use crate::tasks::allocate::MAX_ACTIONS;
use crate::{Error, check};

/// A log may give its probabilities to two decimals, so theirs can sum to this much over 1.
const LOGGED_ROUNDING: f64 = 0.01;

/// What is known of a logged run. All of it must have been known before the run.
///
/// The policies are those that name an action in each round, then the randomised ones, and then the fixed actions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Settings {
    /// The number of policies that name an action.
    pub named: usize,
    /// The number of randomised policies.
    pub randomised: usize,
    /// The number of fixed actions; `None` if each joins when the log first draws it.
    pub actions: Option<usize>,
    /// The range of every action's reward.
    pub range: RewardRange,
    /// A probability that every action had at least, in every round; 0 if none is known.
    pub least_probability: f64,
    /// The probability with which the certificate may fail.
    pub delta: f64,
    /// How the actions were drawn, and what is compared.
    pub design: Design,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            named: 0,
            randomised: 0,
            actions: None,
            range: RewardRange::UNIT,
            least_probability: 0.0,
            delta: 0.05,
            design: Design::default(),
        }
    }
}

impl Settings {
    pub(super) fn first_action(&self) -> usize {
        self.named + self.randomised
    }

    /// Why a logged probability withdraws the certificate once there are this many policies, if it does.
    #[inline]
    pub(super) fn breach(&self, probability: f64, policies: usize) -> Option<String> {
        if let Split::Even(count) = self.design.split
            && policies > self.first_action() + count
        {
            return Some(format!("an even split of {count} has drawn more than {count} actions"));
        }
        let least = self.least_probability;
        if probability < least {
            return Some(ActionCertifier::below_the_least(probability, least));
        }
        let others = policies.saturating_sub(self.first_action() + 1);
        (probability + others as f64 * least > 1.0 + LOGGED_ROUNDING).then(|| {
            format!("a probability of {probability} leaves the other actions less than the least that was stated, {least}")
        })
    }

    pub(super) fn certifier(&self) -> Result<ActionCertifier, Error> {
        if self.least_probability != 0.0 {
            check::fraction("the least probability", self.least_probability)?;
        }
        if self.named.saturating_add(self.randomised).max(self.actions.unwrap_or(0)) > MAX_ACTIONS {
            return Err(Error::invalid(
                "the actions, and the policies,",
                format!("must be at most {MAX_ACTIONS}"),
            ));
        }
        self.check_design()?;
        let Some(actions) = self.actions else {
            let mut certifier = ActionCertifier::open(self.range, self.delta)?;
            return certifier.extend_to(self.first_action()).and(Ok(certifier));
        };
        ActionCertifier::new(self.first_action() + actions, self.range, self.delta)
    }
}

/// One round of a log, before its reward.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Logged {
    /// The probability with which the logged action was drawn.
    pub probability: f64,
    /// Which of the fixed actions it is. Those that join are numbered in the order of their first draws.
    pub action: Option<usize>,
    /// For each policy that names an action, which one; `None` for one that is not among the fixed actions.
    pub choices: Vec<Option<usize>>,
    /// For each randomised policy, its probability of this action.
    pub targets: Vec<f64>,
    /// For each column of units, such as users, the action that this round's unit last had. A column keeps its place.
    pub earlier: Vec<Option<usize>>,
    /// Under [`Split::Logged`], every action's probability.
    pub distribution: Vec<f64>,
    /// The covariates by rising index, which must have been known before the draw.
    pub features: Vec<Feature>,
    /// Under [`Joining`](super::Baseline::Joining), the action that is the baseline, if an earlier round has drawn it.
    pub baseline: Option<usize>,
    /// For totals, the draws of its action. Its reward is then the share of them whose reward was 1.
    pub count: u64,
    /// For totals, whether all of its draws, and those of later rounds, came after those of the earlier rounds.
    pub opens_period: bool,
}

impl Logged {
    /// A round whose action was drawn with this probability; set the other fields as the settings call for.
    pub fn new(probability: f64) -> Self {
        Self {
            probability,
            action: None,
            choices: Vec::new(),
            targets: Vec::new(),
            earlier: Vec::new(),
            distribution: Vec::new(),
            features: Vec::new(),
            baseline: None,
            count: 1,
            opens_period: false,
        }
    }
}

/// A logged round that awaits its reward.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ticket {
    pub(super) draw: Draw,
    pub(super) probability: f64,
    /// Its number among the rounds of the lifts, if it is one of them.
    pub(super) number: Option<u64>,
    /// The draws of a total.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
}
