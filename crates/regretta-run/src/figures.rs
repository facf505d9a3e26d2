//! The figures that the tasks' results share. The totals of keys and a service's metrics are made of them.

use regretta::limits::Standing;
use regretta::{Guarantee, intervals};
use serde::{Deserialize, Serialize};

use crate::allocate::lifts::Lift;

/// A certificate without its conditions.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Bound {
    pub(crate) value: Option<f64>,
    pub(crate) confidence: f64,
    pub(crate) comparator: String,
}

impl From<&Guarantee> for Bound {
    fn from(Guarantee { value, confidence, comparator, .. }: &Guarantee) -> Self {
        Self { value: *value, confidence: *confidence, comparator: comparator.clone() }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Coverage {
    pub(crate) level: f64,
    pub(crate) rounds: u64,
    pub(crate) coverage: Option<f64>,
}

impl From<&intervals::Report> for Coverage {
    fn from(report: &intervals::Report) -> Self {
        Self { level: report.level, rounds: report.rounds, coverage: report.coverage }
    }
}

/// A task leaves out those that it does not have. A worker sends on only what the totals of keys need.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Figures {
    /// How it did, in sentences that say nothing of what needs attention.
    pub(crate) headline: String,
    pub(crate) rounds: u64,
    pub(crate) unscored: u64,
    /// The sum of the rounds' weights, where they may have any.
    pub(crate) weight: Option<f64>,
    pub(crate) mean_loss: Option<f64>,
    /// Whether the loss is the squared error, which is told by its root.
    pub(crate) is_squared: bool,
    pub(crate) mean_reward: Option<f64>,
    pub(crate) regret: Option<f64>,
    pub(crate) certificate: Bound,
    /// What it is compared with, in words, and the mean losses of both in the latest window.
    pub(crate) rival: Option<(String, [Option<f64>; 2])>,
    pub(crate) interval: Option<Coverage>,
    pub(crate) lifts: Vec<Lift>,
    pub(crate) limit_met: Option<bool>,
    #[serde(skip)]
    pub(crate) limits: Vec<Standing>,
    /// In the latest window.
    #[serde(skip)]
    pub(crate) recent_mean_loss: Option<f64>,
    #[serde(skip)]
    pub(crate) recent_mean_reward: Option<f64>,
    /// That of the learner, where another model's predictions were served.
    #[serde(skip)]
    pub(crate) own_mean_loss: Option<f64>,
    /// Each one's key in the JSON, and its mean loss.
    #[serde(skip)]
    pub(crate) baselines: Vec<(&'static str, f64)>,
    #[serde(skip)]
    pub(crate) cost: Option<f64>,
    #[serde(skip)]
    pub(crate) wealth: Option<f64>,
}

impl Figures {
    /// Its loss over its rival's.
    pub(crate) fn ratio(&self) -> Option<f64> {
        let [loss, rival] = self.rival.as_ref()?.1.map(|loss| loss.filter(|loss| loss.is_finite()));
        let (loss, rival) = (loss?, rival?);
        if loss == rival { Some(1.0) } else { Some(loss / rival).filter(|_| loss >= 0.0 && rival >= 0.0) }
    }

    pub(crate) fn coverage(&self) -> Option<f64> {
        self.interval?.coverage
    }

    pub(crate) fn has_verdict(&self) -> bool {
        self.lifts.iter().any(Lift::is_decided)
    }
}
