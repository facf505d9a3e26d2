//! Long-run limits in words, the same for every summary and report.

use regretta::limits::{Kind, Standing};
use regretta_report::Section;

use crate::text::{self, Fact, fact};

fn kind(standing: &Standing) -> &'static str {
    match standing.kind {
        Kind::Sure => "certain",
        Kind::Paced => "paced",
        _ => "only watched",
    }
}

fn verdict(standing: &Standing) -> &'static str {
    if standing.met { "met" } else { "NOT MET" }
}

fn figure(standing: &Standing, value: f64) -> String {
    if standing.is_share { text::percent(value) } else { text::number(value) }
}

fn allowed(standing: &Standing) -> String {
    figure(standing, standing.allowed)
}

/// The use, which never reads as equal to a limit that it breaks.
fn used(standing: &Standing) -> String {
    let shown = figure(standing, standing.used);
    if !standing.met && shown == allowed(standing) { format!("just over {shown}") } else { shown }
}

fn span(standing: &Standing) -> String {
    standing.window.map_or(String::new(), |rounds| format!(" in the last {rounds} rounds"))
}

fn cost(standing: &Standing) -> Option<String> {
    standing.cost.as_ref().map(|cost| format!("{} {}", text::number(cost.value), cost.unit))
}

/// A limit that is not met, as a finding.
pub(crate) fn miss(standing: &Standing) -> String {
    let limit = format!("the limit of {} on {}", allowed(standing), standing.name);
    format!("{limit} is NOT MET, at {}{}", used(standing), span(standing))
}

/// The end of a headline, after a space: that the limits are met, if they are.
pub(crate) fn conclusion(standings: &[Standing]) -> String {
    match standings {
        _ if standings.is_empty() || standings.iter().any(|standing| !standing.met) => String::new(),
        [only] => format!(" The limit of {} on {} is met.", allowed(only), only.name),
        _ => " Every limit is met.".to_owned(),
    }
}

/// A summary's line for each limit, such as "0.8%: the paced limit of 1% is met".
pub(crate) fn facts(standings: &[Standing]) -> Vec<Fact> {
    let line = |standing: &Standing| {
        let limit = format!("the {} limit of {}", kind(standing), allowed(standing));
        let mut parts =
            vec![format!("{}{}: {limit} is {}", used(standing), span(standing), verdict(standing))];
        parts.extend(match standing.forced_rounds {
            0 => None,
            1 => Some("1 round was forced".to_owned()),
            rounds => Some(format!("{rounds} rounds were forced")),
        });
        parts.extend(cost(standing).map(|cost| format!("it cost {cost}")));
        fact(&standing.name, parts.join("; "))
    };
    standings.iter().map(line).collect()
}

/// A report's table of the limits; `None` if there are none.
pub(crate) fn section(standings: &[Standing]) -> Option<Section> {
    let row = |standing: &Standing| {
        vec![
            format!("{}{}", standing.name, span(standing)),
            kind(standing).to_owned(),
            allowed(standing),
            used(standing),
            verdict(standing).to_owned(),
            standing.forced_rounds.to_string(),
            cost(standing).unwrap_or_default(),
        ]
    };
    let header = ["Limit", "Kind", "Allowed", "Used", "Standing", "Forced rounds", "Cost"];
    (!standings.is_empty()).then(|| {
        Section::new("Limits")
            .text("A certain limit holds after every round. A paced one is aimed at, and can be missed.")
            .table(&header, standings.iter().map(row))
    })
}
