//! The report of a run with keys.

use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};

use super::outcome::{KeyResult, Summed};
use crate::text::{self, number, percent};

/// A page with more rows than this is slow to open, and nobody reads them.
const LISTED: usize = 500;

/// The values from the least up, over the share of the keys that have no more.
fn spread(title: &str, unit: &str, mut values: Vec<f64>, reference: Option<(&str, f64)>) -> Option<Figure> {
    values.retain(|value| value.is_finite());
    values.sort_by(f64::total_cmp);
    let points = values.iter().enumerate().map(|(rank, &value)| (rank as f64 + 1.0, value));
    let stroke = if values.len() <= 50 { Stroke::Scatter } else { Stroke::Solid };
    let ends = [1.0, values.len() as f64];
    let reference = reference
        .map(|(label, level)| Series::reference(label, Stroke::Dotted, ends.map(|end| (end, level))));
    let (x, y) =
        (Axis::linear("keys, from the lowest to the highest"), Axis::fitting(unit, values.iter().copied()));
    let series = [Series::new("the keys", stroke, 0, points)].into_iter().chain(reference);
    (values.len() > 1).then(|| Figure::new(title, x, y, series))
}

fn row(key: &KeyResult) -> Vec<String> {
    let findings = key.attention.iter().map(|finding| format!(" Needs attention: {finding}."));
    vec![
        key.name.clone(),
        key.figures.rounds.to_string(),
        key.figures.headline.clone() + &findings.collect::<String>(),
    ]
}

pub(super) fn page(summed: &Summed<'_>) -> Page {
    let (outcome, (rival, ratios)) = (summed.outcome, &summed.totals.ratios);
    let each = |of: fn(&KeyResult) -> Option<f64>| outcome.keys.iter().filter_map(of).collect();
    let level = outcome.keys.iter().find_map(|key| Some(key.figures.interval?.level));
    let aim = level.map(|level| format!("the aim of {}", percent(level)));
    let figures = [
        spread(
            &format!("Each key's {} over that of {rival}, in its latest window", summed.totals.measure),
            "ratio",
            ratios.clone(),
            Some(("as good", 1.0)),
        ),
        spread("Each key's mean reward", "mean reward", each(|key| key.figures.mean_reward), None),
        spread(
            "What each key's intervals held",
            "share of the targets",
            each(|key| key.figures.coverage()),
            aim.as_deref().zip(level),
        ),
    ];
    let totals = Section::new("Result").text(summed.headline()).facts(summed.totals.facts());

    let mut keys: Vec<&KeyResult> = outcome.keys.iter().collect();
    keys.sort_by_key(|key| (!key.has_failed, key.attention.is_empty(), !key.figures.has_verdict()));
    let order = match keys.len().saturating_sub(LISTED) {
        0 => "Those that need attention come first.".to_owned(),
        more => format!("Those that need attention come first. The JSON has {more} more."),
    };
    let listed = Section::new("Key by key")
        .text(order)
        .table(&["key", "rounds", "result"], keys.into_iter().take(LISTED).map(row));
    let settings = serde_json::json!({ "by": outcome.by.join(", "), "delta": number(outcome.delta) });
    let provenance = text::provenance(&settings, &outcome.source, outcome.hash.as_deref());
    let task = outcome.kind.split('-').next().unwrap_or_default();
    Page::new(
        format!("regretta {task} by {}", outcome.by.join(", ")),
        [figures.into_iter().flatten().fold(totals, Section::figure), listed, provenance],
    )
}
