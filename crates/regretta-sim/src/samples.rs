use std::fmt;
use std::ops::Range;

use regretta::bounds::catalogue::Quantity;

use crate::Plan;

/// A number that each trial yields. As text it is its key in JSON and CSV.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(remote = "Self", rename_all = "snake_case")]
#[non_exhaustive]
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
    /// Against a comparator that may switch at the start of each window: the sum of the windows' regrets.
    SwitchingRegret,
    /// Against each round's own minimiser.
    DynamicRegret,
    /// The distance that those minimisers travel.
    PathLength,
    /// C1, or C0 with no noise, or C4 under constraints.
    Certificate,
    /// C2.
    OneComparatorCertificate,
    /// C3.
    BoundedCertificate,
    /// The certificate of the excess risk.
    RiskCertificate,
    /// The sum of the windows' certificates.
    SwitchingCertificate,
    /// The round at which the stopping rule stopped, or the horizon plus 1.
    StoppingRound,
    /// The excess risk there, or 0 if it did not stop.
    RiskAtStop,
    /// The regret in one window, counted from 0, against that window's best decision.
    WindowRegret(u16),
    /// Its certificate.
    WindowCertificate(u16),
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::WindowRegret(index) => write!(f, "window_{index}_regret"),
            Self::WindowCertificate(index) => write!(f, "window_{index}_certificate"),
            // The derived function writes the variant's name.
            _ => Self::serialize(self, f),
        }
    }
}

impl serde::Serialize for Metric {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Metric {
    /// The metric that this one claims to bound, if it is a certificate.
    pub fn certifies(self) -> Option<Self> {
        match self {
            Self::Certificate | Self::OneComparatorCertificate | Self::BoundedCertificate => {
                Some(Self::Regret)
            }
            Self::RiskCertificate => Some(Self::ExcessRisk),
            Self::SwitchingCertificate => Some(Self::SwitchingRegret),
            Self::WindowCertificate(index) => Some(Self::WindowRegret(index)),
            _ => None,
        }
    }

    /// Whether it is of one window alone.
    pub fn is_of_a_window(self) -> bool {
        matches!(self, Self::WindowRegret(_) | Self::WindowCertificate(_))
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
