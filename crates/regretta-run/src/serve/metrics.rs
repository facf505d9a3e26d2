//! A result's numbers in Prometheus's text format.

use std::fmt::Write;

use hashbrown::HashSet;
use regretta::limits::Standing;

use super::answering::Measured;
use crate::Figures;
use crate::allocate::lifts::Lift;

/// What one scrape holds at most. The keys that need attention come first, and then those with the most rounds.
const MAX_SERIES: usize = 10_000;
const MAX_LABEL_BYTES: usize = 2048;

/// Where a result has a metric.
enum Place {
    /// Among the counts, which come first.
    Count,
    One(fn(&Figures) -> Option<f64>),
    EachBaseline,
    EachLift(fn(&Lift) -> Option<f64>),
    EachLimit(fn(&Standing) -> f64),
}
use Place::{Count, EachBaseline, EachLift, EachLimit, One};

#[rustfmt::skip]
const METRICS: &[(&str, Place, &str)] = &[
    ("rounds_total", Count, "The decisions that have been scored."),
    ("waiting_decisions", Count, "The decisions that await their outcome."),
    ("attention_findings", Count, "The findings that need attention. The report has their words."),
    ("mean_loss", One(|all| all.mean_loss), "The mean loss over all rounds."),
    ("recent_mean_loss", One(|all| all.recent_mean_loss), "The mean loss in the latest window that is at least half full."),
    ("own_mean_loss", One(|all| all.own_mean_loss), "The mean loss of regretta's own model where another was served."),
    ("baseline_mean_loss", EachBaseline, "A baseline's mean loss over all rounds."),
    ("mean_reward", One(|all| all.mean_reward), "The mean reward over all rounds."),
    ("recent_mean_reward", One(|all| all.recent_mean_reward), "The mean reward in the latest window that is at least half full."),
    ("cost", One(|all| all.cost), "The result's cost."),
    ("wealth", One(|all| all.wealth), "What a wealth of 1 has become."),
    ("lift", EachLift(|lift| lift.estimate), "An estimate of the lift over the baseline, with no guarantee."),
    ("lift_lower", EachLift(|lift| lift.lower), "The lower end of the lift's interval, unless it is withdrawn."),
    ("lift_upper", EachLift(|lift| lift.upper), "The upper end of the lift's interval, unless it is withdrawn."),
    ("limits_met", One(|all| all.limit_met.map(f64::from)), "1 if every limit is met, and 0 if not."),
    ("limit_met", EachLimit(|limit| limit.met.into()), "1 if this limit is met, and 0 if not."),
    ("limit_used", EachLimit(|limit| limit.used), "The figure that is held against a limit."),
    ("limit_allowed", EachLimit(|limit| limit.allowed), "The limit."),
];
/// The places in [`METRICS`] of those that every result has.
const ROUNDS: usize = 0;
const WAITING: usize = 1;
const ATTENTION: usize = 2;

/// One label and its comma. Whatever the text has, it stays inside the quotes.
fn label(name: &str, text: &str) -> String {
    format!(r#"{name}="{}","#, text.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n"))
}

/// The samples of one result: each one's place in [`METRICS`], its labels and its value.
pub(crate) struct Samples(Vec<(usize, String, f64)>);

impl Samples {
    pub(super) fn new(figures: &Figures, waiting: usize, findings: usize) -> Self {
        let counts = [figures.rounds as f64, waiting as f64, findings as f64];
        let (mut samples, mut seen) = (Vec::new(), HashSet::new());
        for (metric, (_, place, _)) in METRICS.iter().enumerate() {
            let mut add = |labels: String, value: Option<f64>| {
                // Prometheus refuses a scrape that has a series twice.
                let value = value.filter(|value| value.is_finite() && seen.insert((metric, labels.clone())));
                samples.extend(value.map(|value| (metric, labels, value)));
            };
            match place {
                Count => add(String::new(), Some(counts[metric])),
                // A mean of no rounds is no figure.
                _ if figures.rounds == 0 => {}
                One(of) => add(String::new(), of(figures)),
                EachBaseline => figures
                    .baselines
                    .iter()
                    .for_each(|&(name, loss)| add(label("baseline", name), Some(loss))),
                EachLift(of) => figures.lifts.iter().for_each(|lift| {
                    add(label("name", &lift.name) + &label("baseline", &lift.baseline), of(lift))
                }),
                EachLimit(of) => figures.limits.iter().for_each(|limit| {
                    let window = limit.window.map(|rounds| label("window", &rounds.to_string()));
                    add(label("name", &limit.name) + &window.unwrap_or_default(), Some(of(limit)));
                }),
            }
        }
        Self(samples)
    }

    fn count(&self, metric: usize) -> u64 {
        self.0[metric].2 as u64
    }
}

/// Writes a metric's help and its samples, each of which is the rest of a line after the name.
fn family(out: &mut String, name: &str, help: &str, samples: &[String]) {
    if !samples.is_empty() {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(out, "# HELP regretta_{name} {help}\n# TYPE regretta_{name} {kind}");
        samples.iter().for_each(|sample| _ = writeln!(out, "regretta_{name}{sample}"));
    }
}

pub(super) fn single(out: &mut String, name: &str, help: &str, value: impl std::fmt::Display) {
    family(out, name, help, &[format!(" {value}")]);
}

/// The metrics of every series of a task.
pub(super) fn text(mut series: Vec<Measured>) -> String {
    if series.is_empty() {
        series.push((None, Samples::new(&Figures::default(), 0, 0).into()));
    }
    series.sort_by_cached_key(|(_, own)| (own.count(ATTENTION) == 0, !own.count(ROUNDS)));
    let (mut families, mut shown) = (vec![Vec::new(); METRICS.len()], 0);
    for (key, own) in &series {
        if shown == MAX_SERIES {
            break;
        }
        let key = key.as_ref().map_or(String::new(), |key| label("key", key));
        let fitting = own.0.iter().filter(|(_, labels, _)| key.len() + labels.len() <= MAX_LABEL_BYTES);
        for (metric, labels, value) in fitting.take(MAX_SERIES - shown) {
            let value = zmij::Buffer::new().format(*value).trim_end_matches(".0").to_owned();
            families[*metric].push(match format!("{key}{labels}").strip_suffix(',') {
                Some(labels) => format!("{{{labels}}} {value}"),
                None => format!(" {value}"),
            });
            shown += 1;
        }
    }
    let mut out = String::new();
    METRICS
        .iter()
        .zip(&families)
        .for_each(|((name, _, help), samples)| family(&mut out, name, help, samples));
    let sum = |of: &dyn Fn(&Samples) -> u64| series.iter().map(|(_, own)| of(own)).sum::<u64>();
    let left_out = sum(&|own| own.0.len() as u64) - shown as u64;
    single(&mut out, "series_left_out", "The series that this scrape had no room for.", left_out);
    if series[0].0.is_some() {
        let needy = sum(&|own| own.count(ATTENTION).min(1));
        let [rounds, waiting] = [ROUNDS, WAITING].map(|metric| sum(&|own| own.count(metric)));
        single(&mut out, "keys", "The keys.", series.len());
        single(&mut out, "keys_needing_attention", "The keys that have a finding.", needy);
        single(&mut out, "keys_rounds_total", "The scored decisions of all keys.", rounds);
        single(&mut out, "keys_waiting_decisions", "The waiting decisions of all keys.", waiting);
    }
    out
}
