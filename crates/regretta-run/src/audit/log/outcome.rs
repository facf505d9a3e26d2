//! The result of a log's audit as JSON, as text and as a report.

use std::fmt;

use regretta::tasks::audit::log::{self, LogAuditor, Report};
use regretta::tasks::{Task, Window};
use regretta::{Guarantee, Status};
use regretta_report::{Page, Section, Series, Stroke};
use serde::Serialize;

use super::decision::Decision;
use super::{LogAudit, LogSettings};
use crate::allocate::lifts::Lifts;
use crate::allocate::policies::{self, DRAWN, POLICIES, Policy};
use crate::attention::Attention;
use crate::figures::Figures;
use crate::session::Recap;
use crate::text::{self, Fact, fact};

/// How the audit stood after a round.
#[derive(Clone, Debug)]
pub(super) struct Snapshot {
    round: f64,
    intervals: Vec<Option<[f64; 2]>>,
    certificate: Option<f64>,
    lifts: Lifts,
}

impl Snapshot {
    pub(super) fn of(audit: &LogAudit) -> Self {
        let (auditor, lifts) = (&audit.auditor, audit.lifts());
        Self {
            round: if audit.period.is_some() { lifts.lift_rounds.rounds } else { auditor.rounds() } as f64,
            lifts,
            intervals: auditor.standings().iter().map(|policy| policy.interval).collect(),
            certificate: auditor.report().certificate.value,
        }
    }
}

/// The decision in words.
#[derive(Debug)]
struct Words {
    sentences: String,
    facts: Vec<Fact>,
    listing: String,
    section: Option<Section>,
}

/// What the audit of a log found.
#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    #[serde(flatten)]
    decision: Decision,
    #[serde(skip)]
    words: Words,
    /// The rounds that the certificate covers.
    #[serde(skip)]
    certified: u64,
    rounds: u64,
    mean_reward: Option<f64>,
    /// The rounds among `rounds` whose reward is blank.
    missing_rewards: u64,
    certificate: Guarantee,
    /// Those that the user named, and then the fixed actions.
    policies: Vec<Policy>,
    settings: LogSettings,
    #[serde(flatten)]
    recap: Recap<LogAuditor>,
    #[serde(skip)]
    trace: Vec<Snapshot>,
}

impl LogAudit {
    /// The certificate with its reasons in words, and why the probabilities were never to be trusted, if so.
    fn certificate(
        &self,
        mut certificate: Guarantee,
        attention: &mut Attention,
    ) -> (Guarantee, Option<String>) {
        // A breach withdraws only the later rounds.
        let refutation = self.refutation().or(certificate.reason.clone().filter(|_| self.breach.is_none()));
        for reason in refutation.iter().chain(&self.breach) {
            certificate.reason = Some(reason.clone());
            attention.guarantee("the certificate", &certificate);
        }
        if self.skipped_rows > 0 {
            let condition = format!(
                "the {} row(s) left out were bad whatever their action and reward",
                self.skipped_rows
            );
            certificate = certificate.assuming(Status::Assumed, condition);
        }
        (certificate, refutation)
    }

    /// Those that the user named, and then the fixed actions.
    pub(crate) fn policies(&self) -> Vec<Policy> {
        let policy = |(name, policy): (&String, log::Policy)| Policy {
            estimate: policy.estimate,
            ..Policy::new(name, policy.draws, policy.interval)
        };
        self.settings
            .policies()
            .chain(self.roster.names())
            .zip(self.auditor.standings())
            .map(policy)
            .collect()
    }

    /// How a log stands that has no session of its own, with what is wrong with it.
    pub(crate) fn report(&self, attention: &mut Attention) -> Report {
        let mut report = self.auditor.report();
        self.review(&report, self.rounds(), attention);
        report.certificate = self.certificate(report.certificate, attention).0;
        for assumption in &mut report.certificate.assumptions {
            if assumption.statement.contains("not fitted to this log") {
                assumption.statement = "each row's context was known before its draw".to_owned();
            }
        }
        report
    }
}

impl Outcome {
    pub(super) fn new(audit: &LogAudit, mut trace: Vec<Snapshot>, mut recap: Recap<LogAuditor>) -> Self {
        let Report { mean_reward, missing_rewards, .. } = recap.lifetime;
        let (certificate, refutation) =
            audit.certificate(recap.lifetime.certificate.clone(), &mut recap.attention);
        if let Some(reason) = &refutation {
            for Window { report, .. } in recap.windows.iter_mut().chain([&mut recap.this_run]) {
                report.certificate.reason = None;
                report.certificate = report.certificate.clone().withdraw(reason);
            }
            trace.clear();
        }
        let (decision, confidence) = (Decision::new(audit), text::confidence(&certificate));
        let earlier: Vec<&Lifts> = trace.iter().map(|snapshot| &snapshot.lifts).collect();
        if audit.period.is_some() {
            // They are the dates of rows, and a total's row is many rounds.
            recap.dates = Default::default();
        }
        let terms = audit.terms(&confidence);
        let words = Words {
            sentences: decision.sentences(audit, &confidence),
            facts: decision.facts(audit),
            listing: decision.lifts.listing(&terms),
            section: decision.lifts.section(&terms, audit.settings.margin, &earlier, &recap.dates),
        };
        let [mut rounds, mut certified] = [0, recap.unscored].map(|more| audit.auditor.rounds() + more);
        if audit.period.is_some() {
            // A window has rows, and may end within a period.
            recap.windows.clear();
            (rounds, certified) = (decision.lifts.lift_rounds.rounds, decision.lifts.lift_rounds.rounds);
        }
        audit.review(&recap.lifetime, certified, &mut recap.attention);
        Self {
            decision,
            words,
            certified,
            rounds,
            mean_reward,
            missing_rewards,
            certificate,
            policies: audit.policies(),
            settings: audit.settings.clone(),
            recap,
            trace,
        }
    }

    fn headline(&self) -> String {
        let regret = policies::sentence("the logged actions", &self.certificate, self.certified);
        format!("{}{regret}", self.words.sentences)
    }

    fn facts(&self) -> Vec<Fact> {
        let known = self.rounds - self.missing_rewards;
        let mean = policies::mean_reward(self.mean_reward, known, self.certified);
        let mut facts = vec![fact("rounds", self.rounds), fact("mean reward", mean)];
        let unknown = self.missing_rewards + self.certified - self.rounds;
        if unknown > 0 {
            facts.push(fact("without a reward", format!("{unknown}, which count at their worst")));
        }
        facts.extend(
            self.recap
                .this_run_fact(|report| {
                    let Window { first_round, last_round, rounds, .. } = self.recap.this_run;
                    let known = rounds.saturating_sub(report.missing_rewards);
                    format!(
                        "a mean reward of {}",
                        policies::mean_reward(report.mean_reward, known, last_round + 1 - first_round)
                    )
                })
                .filter(|_| self.settings.count.is_none()),
        );
        facts.extend(self.words.facts.iter().cloned());
        facts.push(fact("regret", text::claim(&self.certificate)));
        facts.push(fact(
            "assumed",
            "each row is a fresh draw with its stated probability; --details has the rest",
        ));
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let facts = text::aligned(&self.facts());
        let policies = policies::listing(POLICIES, &self.policies, self.settings.policies().count());
        write!(
            f,
            "{}\n\n{}{facts}\n{policies}",
            text::wrapped(&self.recap.paragraph(self.headline())),
            self.words.listing
        )
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let date = |round| self.recap.dates.of(round);
        let bounds = self.trace.iter().filter_map(|snapshot| Some((snapshot.round, snapshot.certificate?)));
        let series = [Series::new("certificate", Stroke::Solid, 0, bounds)];
        let regret = text::by_round("Certified regret", "total reward", series).dated(date);
        let shown = policies::foremost(&self.policies, self.settings.policies().count(), DRAWN);
        let intervals: Vec<_> =
            self.trace.iter().map(|snapshot| (snapshot.round, &snapshot.intervals[..])).collect();
        let narrowing = policies::narrowing(&self.policies, &shown, &intervals).dated(date);
        let result = Section::new("Result").text(self.recap.paragraph(self.headline())).facts(self.facts());
        let mut sections = vec![result];
        sections.extend(self.words.section.clone());
        sections.push(policies::section(POLICIES, &self.policies, &self.certificate, Some(narrowing)));
        let reward = |report: &Report| report.mean_reward.unwrap_or(f64::NAN);
        sections.extend(
            self.recap.section("mean reward", &[("mean reward", &reward)], |report| &report.certificate),
        );
        let certificate = text::guarantee_section("Certificate", &self.certificate);
        sections.push(if self.trace.is_empty() { certificate } else { certificate.figure(regret) });
        sections.push(self.recap.provenance(&self.settings));
        Page::new("regretta audit", sections)
    }

    fn guarantees(&self) -> Vec<(&str, &Guarantee)> {
        vec![("The regret", &self.certificate)]
    }

    fn details(&self) -> Vec<Fact> {
        vec![fact(
            "lifts",
            "C9, under the conditions of the regret. They, the regret and the mean rewards each have their own delta",
        )]
    }

    fn figures(&self) -> Figures {
        Figures {
            headline: self.headline(),
            rounds: self.rounds,
            unscored: self.recap.unscored,
            mean_reward: self.mean_reward,
            certificate: (&self.certificate).into(),
            recent_mean_reward: self.recap.latest_window().and_then(|window| window.report.mean_reward),
            lifts: self.decision.lifts.lifts.clone(),
            ..Figures::default()
        }
    }

    fn attention(&self) -> Option<&Attention> {
        Some(&self.recap.attention)
    }
}
