//! The result of `audit` as JSON, as text and as a report.

use std::fmt;

use regretta::Guarantee;
use regretta::certificates::Limits;
use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};
use serde::Serialize;

use super::Settings;
use crate::text::{self, Fact, fact, number};

/// What an audit found.
#[derive(Debug, Serialize)]
pub struct Outcome {
    pub(super) rounds: u64,
    pub(super) dimension: usize,
    pub(super) certificate: Guarantee,
    pub(super) limits: Option<Limits>,
    /// Whether no constraint has a positive total.
    pub(super) limit_met: Option<bool>,
    pub(super) settings: Settings,
    #[serde(skip)]
    pub(super) trace: Vec<(f64, f64)>,
    #[serde(skip)]
    pub(super) source: (String, Option<String>),
}

impl Outcome {
    fn facts(&self) -> Vec<Fact> {
        let mut facts = vec![fact("rounds", format!("{} in dimension {}", self.rounds, self.dimension))];
        if let Some(limits) = &self.limits {
            let verdict = match self.limit_met {
                _ if limits.infeasible => "INFEASIBLE: no fixed decision meets them all",
                Some(true) => "met in the long run",
                _ => "NOT MET in the long run",
            };
            facts.extend([
                fact("constraints", verdict),
                fact(
                    "their totals",
                    limits.totals.iter().copied().map(number).collect::<Vec<_>>().join(", "),
                ),
                fact("long-run violation", number(limits.long_run_violation)),
                fact("per-round violation", number(limits.per_round_violation)),
                fact("worst round", number(limits.worst_round)),
            ]);
        }
        facts.push(fact("regret", text::claim(&self.certificate)));
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", text::aligned(&self.facts()), text::conditions(&self.certificate))
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let series = Series::new("certificate", Stroke::Solid, 0, self.trace.iter().copied());
        let figure = Figure::new(
            "Certified regret",
            Axis::linear("round"),
            Axis::linear("bound on the regret"),
            [series],
        );
        let sections = [
            Section::new("Result").facts(self.facts()).figure(figure),
            text::guarantee_section("Certificate", &self.certificate),
            text::provenance(&self.settings, &self.source.0, self.source.1.as_deref()),
        ];
        Page::new("regretta audit", sections)
    }

    fn limits_met(&self) -> bool {
        self.limit_met != Some(false)
    }
}
