//! A simulation's result as JSON and as text.

use std::fmt;

use regretta_report::{Page, Section};
use regretta_sim::statistics::{Description, trials_to_resolve};
use regretta_sim::{Finding, Findings, Metric, Plan, Samples, Scenario};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::key;
use crate::bound::{as_object, lower_claim};
use crate::text::{self, Fact, fact, interval, number, percent};

/// What a simulation found.
#[derive(Debug)]
pub struct Outcome {
    pub(super) scenario: Scenario,
    pub(super) findings: Findings,
    /// Of every metric but the certificates.
    descriptions: Vec<(Metric, Description)>,
}

pub(super) const MEASURED: [&str; 4] = ["Measured", "mean", "quantile", "its 95% interval"];
pub(super) const GUARANTEES: [&str; 6] =
    ["Guarantee", "on", "value", "x quantile", "missed (95% interval)", ""];

fn words(metric: Metric) -> String {
    key(metric).replace('_', " ")
}

impl Outcome {
    /// The result for the findings of a plan.
    pub fn new(plan: &Plan, findings: Findings) -> Self {
        let scenario = plan.scenario().clone();
        let measured = findings.distributions.iter().filter(|(metric, _)| metric.certifies().is_none());
        let descriptions =
            measured.map(|(&metric, distribution)| (metric, distribution.describe(scenario.delta))).collect();
        Self { scenario, findings, descriptions }
    }

    pub(super) fn setting(&self) -> String {
        let Scenario { trials, horizon, dimension, set, losses, noise, learner, seed, .. } = &self.scenario;
        let name = |value| serde_json::from_value::<String>(value).unwrap_or_default();
        let [costs, law, learner] =
            [serde_json::json!(losses.costs), serde_json::json!(noise.law), serde_json::json!(learner.name)]
                .map(name);
        format!(
            "{trials} trials of {horizon} rounds on {set} in dimension {dimension}: {costs} costs, {law} noise {}, learner {learner}, seed {seed}.",
            noise.scale
        )
    }

    pub(super) fn quantile_note(&self) -> String {
        let delta = self.scenario.delta;
        format!(
            "Quantiles are at {}; resolving one takes {} trials.",
            percent(1.0 - delta),
            trials_to_resolve(delta)
        )
    }

    pub(super) fn measured_rows(&self) -> Vec<Vec<String>> {
        let row = |(metric, description): &(Metric, Description)| {
            let quantile = description.quantile.map_or("unresolved".to_owned(), number);
            vec![
                words(*metric),
                number(description.mean),
                quantile,
                description.quantile_interval.map(interval).unwrap_or_default(),
            ]
        };
        self.descriptions.iter().map(row).collect()
    }

    /// The certificates and then the bounds, with their names.
    pub(super) fn guarantees(&self) -> impl Iterator<Item = (String, &Finding)> {
        let certificates = self
            .findings
            .certificates
            .values()
            .map(|finding| (format!("certificate {} (median)", finding.guarantee.name), finding));
        certificates.chain(self.findings.bounds.iter().map(|(key, finding)| {
            let name = &finding.guarantee.name;
            (
                if name.starts_with('B') {
                    format!("{} ({name})", key.replace("theorem", "Theorem").replace('_', " "))
                } else {
                    name.clone()
                },
                finding,
            )
        }))
    }

    pub(super) fn guarantee_rows(&self) -> Vec<Vec<String>> {
        let row = |(name, finding): (String, &Finding)| {
            let quantile = self
                .descriptions
                .iter()
                .find(|(metric, _)| *metric == finding.on)
                .and_then(|(_, held)| held.quantile);
            let ratio = finding
                .number()
                .zip(quantile.filter(|&quantile| quantile > 0.0))
                .map(|(value, quantile)| format!("{:.2}", value / quantile));
            let share = |share: f64| format!("{:.2}%", 100.0 * share);
            let missed = finding
                .miss_rate
                .zip(finding.miss_interval)
                .map(|(rate, [low, high])| format!("{} ({} to {})", share(rate), share(low), share(high)));
            let note = match &finding.guarantee.reason {
                Some(reason) => format!("NO GUARANTEE: {reason}"),
                None if finding.guarantee.capped => "the trivial bound: the analysis is no better".to_owned(),
                None => String::new(),
            };
            vec![
                name,
                words(finding.on),
                finding.number().map(number).unwrap_or_default(),
                ratio.unwrap_or_default(),
                missed.unwrap_or_default(),
                note,
            ]
        };
        self.guarantees().map(row).collect()
    }

    pub(super) fn further_facts(&self) -> Vec<Fact> {
        let lower = |(key, finding): &(&str, Finding)| {
            let reached =
                finding.miss_rate.map(|rate| format!("; reached in {} of trials", percent(1.0 - rate)));
            fact(
                &format!("lower bound, {}", key.replace('_', " ")),
                lower_claim(&finding.guarantee) + &reached.unwrap_or_default(),
            )
        };
        let mut facts: Vec<Fact> = self.findings.lower_bounds.iter().map(lower).collect();
        if let Some(level) = self.scenario.stop_at {
            let share = |metric, level| percent(self.findings.distributions[&metric].rate_above(level).value);
            let (unstopped, wrong) = (
                share(Metric::StoppingRound, self.scenario.horizon as f64),
                share(Metric::RiskAtStop, level),
            );
            facts.push(fact(
                "stopping rule",
                format!("{unstopped} of trials never stopped, and {wrong} stopped with a risk above {level}"),
            ));
        }
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = |header: &[&str], rows: Vec<Vec<String>>| {
            text::columns(&[vec![header.iter().map(|&name| name.to_owned()).collect()], rows].concat())
        };
        writeln!(f, "{}\n{}\n", self.setting(), self.quantile_note())?;
        writeln!(
            f,
            "{}\n{}",
            table(&MEASURED, self.measured_rows()),
            table(&GUARANTEES, self.guarantee_rows())
        )?;
        write!(f, "{}", text::aligned(&self.further_facts()))?;
        let certificate = &self.findings.certificates[&Metric::Certificate].guarantee;
        if certificate.value.is_some() {
            write!(
                f,
                "Each trial's {} holds with probability {}:\n{}",
                certificate.name,
                percent(certificate.confidence),
                text::conditions(certificate)
            )?;
        }
        write!(f, "--json and --report give the conditions of every guarantee.")
    }
}

struct Object<'a, K, V>(&'a [(K, V)]);

impl<K: Serialize, V: Serialize> Serialize for Object<'_, K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        as_object(self.0, serializer)
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("scenario", &self.scenario)?;
        self.descriptions
            .iter()
            .try_for_each(|(metric, description)| map.serialize_entry(metric, description))?;
        if !self.findings.distributions.contains_key(&Metric::Violation) {
            map.serialize_entry(&Metric::Violation, &())?;
        }
        self.findings
            .certificates
            .iter()
            .try_for_each(|(metric, finding)| map.serialize_entry(metric, finding))?;
        map.serialize_entry("bounds", &Object(&self.findings.bounds))?;
        map.serialize_entry("lower_bounds", &Object(&self.findings.lower_bounds))?;
        map.end()
    }
}

/// The numbers of one trial.
#[derive(Debug, serde::Serialize)]
pub struct Replay {
    trial: u64,
    #[serde(flatten, serialize_with = "as_object")]
    values: Vec<(Metric, f64)>,
}

impl Replay {
    pub(super) fn new(samples: &Samples) -> Self {
        Self {
            trial: samples.first_trial,
            values: samples.metrics.iter().copied().zip(samples.values.iter().copied()).collect(),
        }
    }

    fn facts(&self) -> Vec<Fact> {
        [fact("trial", self.trial)]
            .into_iter()
            .chain(self.values.iter().map(|&(metric, value)| fact(&words(metric), value)))
            .collect()
    }
}

impl fmt::Display for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", text::aligned(&self.facts()))
    }
}

impl crate::Outcome for Replay {
    fn page(&self) -> Page {
        Page::new("regretta simulate", [Section::new("One trial").facts(self.facts())])
    }
}
