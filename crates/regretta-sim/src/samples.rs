use std::ops::Range;

use regretta::bounds::catalogue::Quantity;
use serde::{Deserialize, Serialize};

use crate::Plan;

/// A number that each trial yields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// Against the best fixed decision in hindsight; under constraints, the best feasible one.
    Regret,
    /// The long-run violation.
    Violation,
    /// Against each epoch's own minimiser.
    EpochRegret,
    /// The mean decision's expected loss, above the least.
    ExcessRisk,
    /// The sum of the decisions' excess risks.
    PseudoRegret,
    /// Against the minimiser of the expected loss.
    StochasticRegret,
    /// The paper's per-round violation.
    PerRoundViolation,
    /// The largest value of a constraint in any round.
    WorstRound,
    /// The sum of the final multipliers.
    Multipliers,
    /// How far the best feasible loss that the regret uses can be below the true one.
    ComparatorGap,
    /// C1, or C0 with no noise, or C4 under constraints.
    Certificate,
    /// C2.
    OneComparatorCertificate,
    /// C3.
    BoundedCertificate,
    /// The certificate of the excess risk.
    RiskCertificate,
    /// The round at which the stopping rule stopped, or the horizon plus 1.
    StoppingRound,
    /// The excess risk there, or 0 if it did not stop.
    RiskAtStop,
}

impl Metric {
    /// The metric that this one claims to bound, if it is a certificate.
    pub fn certifies(self) -> Option<Self> {
        match self {
            Self::Certificate | Self::OneComparatorCertificate | Self::BoundedCertificate => {
                Some(Self::Regret)
            }
            Self::RiskCertificate => Some(Self::ExcessRisk),
            _ => None,
        }
    }
}

impl From<Quantity> for Metric {
    fn from(quantity: Quantity) -> Self {
        match quantity {
            Quantity::Regret => Self::Regret,
            Quantity::Violation => Self::Violation,
            Quantity::EpochRegret => Self::EpochRegret,
            Quantity::ExcessRisk => Self::ExcessRisk,
            Quantity::PseudoRegret => Self::PseudoRegret,
            Quantity::StochasticRegret => Self::StochasticRegret,
        }
    }
}

/// The results of a range of trials.
#[derive(Clone, Debug, PartialEq)]
pub struct Samples {
    /// The index of the first trial.
    pub first_trial: u64,
    /// The columns.
    pub metrics: Vec<Metric>,
    /// One row for each trial.
    pub values: Vec<f64>,
}

impl Samples {
    pub(crate) fn zeros(plan: &Plan, trials: &Range<u64>) -> Self {
        let count = trials.end.saturating_sub(trials.start) as usize;
        let metrics = plan.metrics.clone();
        Self { first_trial: trials.start, values: vec![0.0; metrics.len() * count], metrics }
    }

    /// Each trial's row.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        self.values.chunks_exact(self.metrics.len())
    }

    /// One metric over the trials; empty if it was not measured.
    pub fn column(&self, metric: Metric) -> impl Iterator<Item = f64> {
        let position = self.metrics.iter().position(|&held| held == metric);
        self.rows().filter_map(move |row| position.map(|position| row[position]))
    }
}
