//! What a user should look at. One list feeds the summary, the JSON, the warnings, the report and the exit code.

mod findings;
mod order;
mod trend;

use regretta::Guarantee;
use regretta::limits::Standing;
use regretta_report::Section;
use serde::{Deserialize, Serialize, Serializer};

pub(crate) use findings::Findings;
pub(crate) use order::Order;
pub(crate) use trend::{Trend, Watched};

use crate::limits;

/// More findings would bury the first ones.
const MAX_FINDINGS: usize = 20;

/// What sort of thing was found, the most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Concern {
    /// A limit that the user set is not met. The exit code is 3.
    LimitMissed,
    /// The data broke a condition of a guarantee. The exit code is 3.
    Withdrawn,
    /// The decisions do worse than they did, or than a plain alternative.
    Performance,
    /// Rows or outcomes are in no figure.
    LeftOut,
    /// The rows or the settings are probably not what the user meant.
    Input,
}

/// The findings of one result, the most urgent first.
#[derive(Clone, Debug, Default)]
pub struct Attention(Vec<(Concern, String)>);

impl Serialize for Attention {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.findings())
    }
}

impl Attention {
    /// Adds a finding: a clause in lower case with no full stop, which says what happened and when.
    pub(crate) fn add(&mut self, concern: Concern, finding: impl Into<String>) {
        let finding = finding.into();
        if self.findings().all(|known| known != finding) {
            self.0.insert(self.0.partition_point(|(known, _)| *known <= concern), (concern, finding));
            self.0.truncate(MAX_FINDINGS);
        }
    }

    pub(crate) fn extend(&mut self, other: Self) {
        other.0.into_iter().for_each(|(concern, finding)| self.add(concern, finding));
    }

    /// Adds each limit that is not met.
    pub(crate) fn limits(&mut self, standings: &[Standing]) {
        for standing in standings.iter().filter(|standing| !standing.met) {
            self.add(Concern::LimitMissed, limits::miss(standing));
        }
    }

    /// Adds the guarantee if it is withdrawn. Leave out one that the user never asked for.
    pub(crate) fn guarantee(&mut self, subject: &str, guarantee: &Guarantee) {
        if let Some(reason) = &guarantee.reason {
            self.add(Concern::Withdrawn, format!("{subject} is withdrawn, as {reason}"));
        }
    }

    pub(crate) fn findings(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(_, finding)| finding.as_str())
    }

    pub(crate) fn into_findings(self) -> Vec<(Concern, String)> {
        self.0
    }

    /// Whether a job that runs this should fail.
    pub(crate) fn is_failure(&self) -> bool {
        self.0.first().is_some_and(|(concern, _)| *concern <= Concern::Withdrawn)
    }

    /// One sentence for a summary.
    pub(crate) fn sentence(&self) -> String {
        if self.0.is_empty() {
            return "Nothing needs attention.".to_owned();
        }
        format!("Needs attention: {}.", self.findings().collect::<Vec<_>>().join("; "))
    }

    /// The top of a report, if there are findings.
    pub(crate) fn section(&self) -> Option<Section> {
        (!self.0.is_empty()).then(|| self.findings().fold(Section::new("Needs attention"), Section::text))
    }
}
