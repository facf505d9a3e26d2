//! One run's result as JSON and as text.

use std::fmt;

use regretta_sim::deep::Tail;
use regretta_sim::statistics::{Description, trials_to_resolve};
use regretta_sim::{Finding, Findings, Metric, Plan, Samples, Scenario, Tally};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::Runner;
use super::deep::{self, DeepTail};
use super::windows::{self, Window};
use crate::bound::lower_claim;
use crate::outcome::as_object;
use crate::text::{self, Fact, fact, interval, number, percent, table};
use crate::{Error, Monitor};

/// What one run found.
#[derive(Debug)]
pub struct Single {
    pub(super) scenario: Scenario,
    pub(super) findings: Findings,
    /// Of every metric but the certificates and single windows. A deep tail's quantile replaces the trials'.
    descriptions: Vec<(Metric, Description)>,
    pub(super) deep_tails: Vec<(Metric, DeepTail)>,
    pub(super) windows: Vec<Window>,
}

pub(super) const MEASURED: [&str; 4] = ["Measured", "mean", "quantile", "its 95% interval"];
pub(super) const GUARANTEES: [&str; 6] =
    ["Guarantee", "on", "value", "x quantile", "missed (95% interval)", ""];

pub(super) fn words(metric: Metric) -> String {
    metric.to_string().replace('_', " ")
}

/// The scenario in a sentence. `varied` names what a comparison changes, which is left out.
pub(super) fn setting(scenario: &Scenario, varied: &[&str]) -> String {
    let Scenario { trials, horizon, dimension, set, losses, noise, learner, seed, .. } = scenario;
    let [costs, law] =
        [format!("{:?}", losses.costs), format!("{:?}", noise.law)].map(|name| name.to_lowercase());
    let fixed = [
        ("horizon", format!(" of {horizon} rounds")),
        ("dimension", format!(" in dimension {dimension}")),
        ("noise", format!(" {}", noise.scale)),
        (
            "learner",
            format!(", learner {}{}", learner.name, if learner.baseline { " with a baseline" } else { "" }),
        ),
    ];
    let [rounds, dimension, scale, learner] =
        fixed.map(|(key, text)| if varied.contains(&key) { String::new() } else { text });
    format!(
        "{trials} trials{rounds} on {set}{dimension}: {costs} costs, {law} noise{scale}{learner}, seed {seed}."
    )
}

impl Single {
    /// Plays a plan's trials and its deep tails, and shows each batch of trials to `visit`.
    pub(super) fn run(
        plan: &Plan,
        runner: &mut dyn Runner,
        monitor: &dyn Monitor,
        mut visit: impl FnMut(&Samples) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let mut tally = Tally::new(plan)?;
        runner.trials(plan, &mut |samples| {
            tally.absorb(samples);
            visit(samples)
        })?;
        let findings = tally.finish();
        let scenario = plan.scenario().clone();
        let measured = findings
            .distributions
            .iter()
            .filter(|(metric, _)| metric.certifies().is_none() && !metric.is_of_a_window());
        let mut descriptions: Vec<_> =
            measured.map(|(&metric, distribution)| (metric, distribution.describe(scenario.delta))).collect();
        let mut deep_tails = Vec::new();
        for (metric, description) in
            descriptions.iter_mut().filter(|(metric, _)| plan.deep_metrics().contains(metric))
        {
            let tail = Tail::new(runner.populations(plan, *metric)?);
            if let Ok(quantile) = tail.quantile(scenario.delta) {
                description.quantile = Some(quantile.value);
                description.quantile_interval = Some(quantile.interval);
                description.resolved = true;
            }
            let deep_tail = DeepTail::new(plan, &tail, &findings.distributions[metric]);
            deep_tail.warning(*metric).inspect(|warning| monitor.warn(warning));
            deep_tails.push((*metric, deep_tail));
        }
        let windows = windows::list(&scenario, &findings);
        Ok(Self { scenario, findings, descriptions, deep_tails, windows })
    }

    pub(super) fn description(&self, metric: Metric) -> Option<&Description> {
        self.descriptions.iter().find(|(held, _)| *held == metric).map(|(_, description)| description)
    }

    pub(super) fn quantile_note(&self) -> String {
        let delta = self.scenario.delta;
        let plain = format!(
            "Quantiles are at {}; resolving one takes {} trials.",
            percent(1.0 - delta),
            trials_to_resolve(delta)
        );
        if self.deep_tails.is_empty() { plain } else { format!("{plain} {}", deep::NOTE) }
    }

    /// The certificates, but for those of single windows.
    fn certificates(&self) -> impl Iterator<Item = (&Metric, &Finding)> {
        self.findings.certificates.iter().filter(|(metric, _)| !metric.is_of_a_window())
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
            .certificates()
            .map(|(_, finding)| (format!("certificate {} (median)", finding.guarantee.name), finding));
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
            let quantile = self.description(finding.on).and_then(|held| held.quantile);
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
                finding.number().map(text::upper_bound).unwrap_or_default(),
                ratio.unwrap_or_default(),
                missed.unwrap_or_default(),
                note,
            ]
        };
        self.guarantees().map(row).collect()
    }

    /// What each guarantee says, and its conditions.
    pub(super) fn details(&self) -> Vec<Fact> {
        let mut facts = Vec::new();
        for (name, Finding { guarantee, median, .. }) in self.guarantees() {
            facts.push(fact(&name, text::simulated_claim(guarantee, *median)));
            facts.extend(text::conditions(guarantee).lines().map(|line| fact("", line.trim_start())));
        }
        facts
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
            let unstopped = share(Metric::StoppingRound, self.scenario.horizon as f64);
            let wrong = share(Metric::RiskAtStop, level);
            facts.push(fact(
                "stopping rule",
                format!("{unstopped} of trials never stopped, and {wrong} stopped with a risk above {level}"),
            ));
        }
        facts
    }
}

impl fmt::Display for Single {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}\n", setting(&self.scenario, &[]), self.quantile_note())?;
        writeln!(
            f,
            "{}\n{}",
            table(&MEASURED, self.measured_rows()),
            table(&GUARANTEES, self.guarantee_rows())
        )?;
        for (metric, tail) in &self.deep_tails {
            writeln!(f, "{}\n{}", tail.heading(*metric), table(&deep::HEADER, tail.rows()))?;
        }
        if !self.windows.is_empty() {
            writeln!(f, "{}", table(&windows::HEADER, self.windows.iter().map(Window::row)))?;
        }
        write!(f, "{}", text::aligned(&self.further_facts()))
    }
}

struct Object<'a, K, V>(&'a [(K, V)]);

impl<K: Serialize, V: Serialize> Serialize for Object<'_, K, V> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        as_object(self.0, serializer)
    }
}

impl Serialize for Single {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("scenario", &self.scenario)?;
        self.descriptions
            .iter()
            .try_for_each(|(metric, description)| map.serialize_entry(metric, description))?;
        if !self.findings.distributions.contains_key(&Metric::Violation) {
            map.serialize_entry(&Metric::Violation, &())?;
        }
        self.certificates().try_for_each(|(metric, finding)| map.serialize_entry(metric, finding))?;
        map.serialize_entry("bounds", &Object(&self.findings.bounds))?;
        map.serialize_entry("lower_bounds", &Object(&self.findings.lower_bounds))?;
        if !self.deep_tails.is_empty() {
            map.serialize_entry("deep_tail", &Object(&self.deep_tails))?;
        }
        if !self.windows.is_empty() {
            map.serialize_entry("windows", &self.windows)?;
        }
        map.end()
    }
}
