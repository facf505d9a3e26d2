//! A result's numbers in Prometheus's text format.

use std::fmt::Write;

use hashbrown::{HashMap, HashSet};
use serde_json::Value;
use serde_json::value::RawValue;

use super::answering::Measured;

/// What one scrape holds at most. The keys that need attention come first, and then those with the most rounds.
const MAX_SERIES: usize = 10_000;
const MAX_LABEL_BYTES: usize = 2048;

/// Where a result has a metric.
enum Place {
    /// At a JSON pointer, under which `recent` is the latest window that is at least half full.
    At(&'static str),
    /// In each entry of an object, whose name is the label.
    Entries(&'static str, &'static str),
    /// In a field of each object of a list, with these of its fields for labels.
    Listed(&'static str, &'static str, &'static [&'static str]),
}
use Place::{At, Entries, Listed};

const LIFT: &[&str] = &["name", "baseline"];
const LIMIT: &[&str] = &["name", "window"];

#[rustfmt::skip]
const METRICS: &[(&str, Place, &str)] = &[
    ("rounds_total", At("/rounds"), "The decisions that have been scored."),
    ("waiting_decisions", At("/waiting"), "The decisions that await their outcome."),
    ("attention_findings", At("/attention"), "The findings that need attention. The report has their words."),
    ("mean_loss", At("/mean_loss"), "The mean loss over all rounds."),
    ("recent_mean_loss", At("/recent/mean_loss"), "The mean loss in the latest window that is at least half full."),
    ("own_mean_loss", At("/own/mean_loss"), "The mean loss of regretta's own model where another was served."),
    ("baseline_mean_loss", Entries("/baselines", "baseline"), "A baseline's mean loss over all rounds."),
    ("mean_reward", At("/mean_reward"), "The mean reward over all rounds."),
    ("recent_mean_reward", At("/recent/mean_reward"), "The mean reward in the latest window that is at least half full."),
    ("cost", At("/cost"), "The result's cost."),
    ("wealth", At("/wealth"), "What a wealth of 1 has become."),
    ("lift", Listed("/lifts", "estimate", LIFT), "An estimate of the lift over the baseline, with no guarantee."),
    ("lift_lower", Listed("/lifts", "lower", LIFT), "The lower end of the lift's interval, unless it is withdrawn."),
    ("lift_upper", Listed("/lifts", "upper", LIFT), "The upper end of the lift's interval, unless it is withdrawn."),
    ("limits_met", At("/limit_met"), "1 if every limit is met, and 0 if not."),
    ("limit_met", Listed("/limits", "met", LIMIT), "1 if this limit is met, and 0 if not."),
    ("limit_used", Listed("/limits", "used", LIMIT), "The figure that is held against a limit."),
    ("limit_allowed", Listed("/limits", "allowed", LIMIT), "The limit."),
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
pub(crate) struct Figures(Vec<(usize, String, f64)>);

/// The few parts of a result that the metrics are in.
fn parts(json: &str) -> serde_json::Result<Value> {
    let fields: HashMap<String, &RawValue> = serde_json::from_str(json)?;
    let mut parts = serde_json::Map::new();
    for (_, At(pointer) | Entries(pointer, _) | Listed(pointer, ..), _) in METRICS {
        let name = pointer.split('/').nth(1).unwrap_or_default();
        if let Some(field) = fields.get(name).filter(|_| !parts.contains_key(name)) {
            parts.insert(name.to_owned(), serde_json::from_str(field.get())?);
        }
    }
    let windows: Vec<&RawValue> =
        serde_json::from_str(fields.get("windows").map_or("[]", |list| list.get()))?;
    let latest = windows.iter().rev().take(2).map(|window| serde_json::from_str(window.get()));
    let mut latest: Vec<Value> = latest.collect::<Result<_, _>>()?;
    let rounds = |window: &Value| window["rounds"].as_u64().unwrap_or(0);
    if matches!(&latest[..], [last, before] if 2 * rounds(last) < rounds(before)) {
        latest.remove(0);
    }
    parts.extend(latest.into_iter().take(1).map(|window| ("recent".to_owned(), window)));
    Ok(parts.into())
}

impl Figures {
    pub(super) fn new(json: &str, waiting: usize) -> serde_json::Result<Self> {
        let mut result = parts(json)?;
        result["waiting"] = waiting.into();
        result["attention"] = result["attention"].as_array().map_or(0, Vec::len).into();
        let has_rounds = result["rounds"].as_u64() > Some(0);
        let (mut samples, mut seen) = (Vec::new(), HashSet::new());
        // A mean of no rounds is no figure.
        for (metric, (_, place, _)) in
            METRICS.iter().enumerate().filter(|(at, _)| has_rounds || *at <= ATTENTION)
        {
            let found: Vec<(String, &Value)> = match place {
                At(pointer) => {
                    result.pointer(pointer).map(|value| (String::new(), value)).into_iter().collect()
                }
                Entries(pointer, name) => {
                    let entries = result.pointer(pointer).and_then(Value::as_object).into_iter().flatten();
                    entries.map(|(entry, value)| (label(name, entry), value)).collect()
                }
                Listed(pointer, field, names) => {
                    let labels = |entry: &Value| {
                        let one = |name: &&str| match &entry[name] {
                            Value::Null => String::new(),
                            Value::String(text) => label(name, text),
                            other => label(name, &other.to_string()),
                        };
                        names.iter().map(one).collect()
                    };
                    let entries = result.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
                    entries.map(|entry| (labels(entry), &entry[field])).collect()
                }
            };
            for (labels, value) in found {
                // Prometheus refuses a scrape that has a series twice.
                let value = value.as_f64().or(value.as_bool().map(f64::from));
                let value = value.filter(|_| seen.insert((metric, labels.clone())));
                samples.extend(value.map(|value| (metric, labels, value)));
            }
        }
        Ok(Self(samples))
    }

    fn count(&self, wanted: usize) -> u64 {
        self.0.iter().find(|(metric, ..)| *metric == wanted).map_or(0, |(.., value)| *value as u64)
    }
}

/// Writes a metric's help and its samples, each of which is the rest of a line after the name.
pub(super) fn family(out: &mut String, name: &str, help: &str, samples: &[String]) {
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
        let zeros = [ROUNDS, WAITING, ATTENTION].map(|metric| (metric, String::new(), 0.0));
        series.push((None, Figures(zeros.into()).into()));
    }
    series.sort_by_cached_key(|(_, figures)| (figures.count(ATTENTION) == 0, !figures.count(ROUNDS)));
    let (mut families, mut shown) = (vec![Vec::new(); METRICS.len()], 0);
    for (key, figures) in &series {
        if shown == MAX_SERIES {
            break;
        }
        let key = key.as_ref().map_or(String::new(), |key| label("key", key));
        let fitting = figures.0.iter().filter(|(_, labels, _)| key.len() + labels.len() <= MAX_LABEL_BYTES);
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
    let sum = |of: &dyn Fn(&Figures) -> u64| series.iter().map(|(_, figures)| of(figures)).sum::<u64>();
    let left_out = sum(&|figures| figures.0.len() as u64) - shown as u64;
    single(&mut out, "series_left_out", "The series that this scrape had no room for.", left_out);
    if series[0].0.is_some() {
        let needy = sum(&|figures| figures.count(ATTENTION).min(1));
        let [rounds, waiting] = [ROUNDS, WAITING].map(|metric| sum(&|figures| figures.count(metric)));
        single(&mut out, "keys", "The keys.", series.len());
        single(&mut out, "keys_needing_attention", "The keys that have a finding.", needy);
        single(&mut out, "keys_rounds_total", "The scored decisions of all keys.", rounds);
        single(&mut out, "keys_waiting_decisions", "The waiting decisions of all keys.", waiting);
    }
    out
}
