//! The result of `audit` as JSON, as text and as a report.

use std::fmt;

use regretta::Guarantee;
use regretta::certificates::Limits;
use regretta::sets::Set;
use regretta::tasks::Task;
use regretta::tasks::audit::{Auditor, Report};
use regretta_report::{Page, Section, Series, Stroke};
use serde::Serialize;

use super::Settings;
use super::command::Audit;
use crate::attention::{Attention, Concern};
use crate::figures::Figures;
use crate::session::{BOUND, Recap};
use crate::text::{self, Fact, fact, number};

/// What an audit found.
#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    rounds: u64,
    dimension: usize,
    certificate: Guarantee,
    limits: Option<Limits>,
    /// Whether no constraint has a positive total.
    limit_met: Option<bool>,
    settings: Settings,
    #[serde(flatten)]
    recap: Recap<Auditor>,
    #[serde(skip)]
    trace: Vec<(f64, f64)>,
}

impl Outcome {
    pub(super) fn new(audit: &Audit, mut trace: Vec<(f64, f64)>, mut recap: Recap<Auditor>) -> Self {
        let Report { mut certificate, limits, .. } = recap.lifetime.clone();
        let rounds = audit.auditor.rounds();
        certificate.reason = audit.breach.clone().or(certificate.reason);
        recap.attention.guarantee("the certificate", &certificate);
        if let Some(violation) =
            limits.as_ref().map(|limits| limits.long_run_violation).filter(|&total| total > 0.0)
        {
            let finding =
                format!("the constraints are NOT MET in the long run, by {} in all", number(violation));
            recap.attention.add(Concern::LimitMissed, finding);
        }
        trace.extend(certificate.value.map(|value| (rounds as f64, value)));
        Self {
            rounds,
            dimension: audit.auditor.settings().set.dimension(),
            certificate,
            limit_met: limits.as_ref().map(|limits| limits.long_run_violation == 0.0),
            limits,
            settings: audit.settings.clone(),
            recap,
            trace,
        }
    }

    fn verdict(&self) -> Option<&'static str> {
        Some(match self.limit_met? {
            _ if self.limits.as_ref()?.infeasible => "INFEASIBLE: no fixed decision meets them all",
            true => "met in the long run",
            false => "NOT MET in the long run",
        })
    }

    fn headline(&self) -> String {
        let Guarantee { value, comparator, .. } = &self.certificate;
        let regret = match value.map(|total| (total / self.rounds.max(1) as f64).next_up()) {
            Some(excess) => format!(
                "Over {} rounds the logged decisions cost at most {} a round more than {comparator}, {}.",
                self.rounds,
                text::upper_bound(excess),
                text::confidence(&self.certificate),
            ),
            None => "Nothing is certified.".to_owned(),
        };
        let met = if self.limit_met == Some(true) { " The constraints are met in the long run." } else { "" };
        regret + met
    }

    fn facts(&self) -> Vec<Fact> {
        let mut facts = vec![fact("rounds", format!("{} in dimension {}", self.rounds, self.dimension))];
        facts.extend(
            self.recap.this_run_fact(|report| format!("a regret of {}", text::claim(&report.certificate))),
        );
        if let Some((limits, verdict)) = self.limits.as_ref().zip(self.verdict()) {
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
        facts.push(fact(
            "assumed",
            "convex losses, and what the flags state of the gradients; --details lists it",
        ));
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}\n\n{}",
            text::wrapped(&self.recap.paragraph(self.headline())),
            text::aligned(&self.facts())
        )
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let series = Series::new("certificate", Stroke::Solid, 0, self.trace.iter().copied());
        let figure = text::by_round("Certified regret", "bound on the regret", [series])
            .dated(|round| self.recap.dates.of(round));
        let bound = |report: &Report| report.certificate.value.unwrap_or(f64::NAN);
        let mut sections = vec![
            Section::new("Result")
                .text(self.recap.paragraph(self.headline()))
                .facts(self.facts())
                .figure(figure),
        ];
        sections.extend(
            self.recap.section("bound on the regret", &[(BOUND, &bound)], |report| &report.certificate),
        );
        sections.push(text::guarantee_section("Certificate", &self.certificate));
        sections.push(self.recap.provenance(&self.settings));
        Page::new("regretta audit", sections)
    }

    fn guarantees(&self) -> Vec<(&str, &Guarantee)> {
        vec![("The regret", &self.certificate)]
    }

    fn figures(&self) -> Figures {
        Figures {
            headline: self.headline(),
            rounds: self.rounds,
            unscored: self.recap.unscored,
            certificate: (&self.certificate).into(),
            limit_met: self.limit_met,
            ..Figures::default()
        }
    }

    fn attention(&self) -> Option<&Attention> {
        Some(&self.recap.attention)
    }
}
