//! The regret by window, as JSON, as a table and as a figure.

use regretta_report::{Axis, Figure, Section, Series, Stroke};
use regretta_sim::statistics::Description;
use regretta_sim::{Finding, Findings, Metric, Scenario};
use serde::Serialize;

use crate::text::number;

pub(super) const HEADER: [&str; 5] =
    ["Window from round", "rounds", "mean regret", "quantile", "certificate (median)"];

#[derive(Debug, Serialize)]
pub(super) struct Window {
    /// Counted from 1.
    first_round: u64,
    rounds: u64,
    regret: Description,
    certificate: Option<Finding>,
}

pub(super) fn list(scenario: &Scenario, findings: &Findings) -> Vec<Window> {
    let window = |index: u16| Window {
        first_round: 1 + u64::from(index) * scenario.rounds_of_window(0),
        rounds: scenario.rounds_of_window(index),
        regret: findings.distributions[&Metric::WindowRegret(index)].describe(scenario.delta),
        certificate: findings.certificates.get(&Metric::WindowCertificate(index)).cloned(),
    };
    (0..scenario.windows() as u16).map(window).collect()
}

impl Window {
    fn median_certificate(&self) -> Option<f64> {
        self.certificate.as_ref()?.median
    }

    pub(super) fn row(&self) -> Vec<String> {
        vec![
            self.first_round.to_string(),
            self.rounds.to_string(),
            number(self.regret.mean),
            self.regret.quantile.map_or("unresolved".to_owned(), number),
            self.median_certificate().map(number).unwrap_or_default(),
        ]
    }
}

pub(super) fn section(windows: &[Window]) -> Option<Section> {
    windows.first()?;
    let curve = |label, colour, value: fn(&Window) -> Option<f64>| {
        let points = windows.iter().filter_map(|window| Some((window.first_round as f64, value(window)?)));
        Series::new(label, Stroke::Solid, colour, points)
    };
    let series = [
        curve("mean", 0, |window| Some(window.regret.mean)),
        curve("quantile", 1, |window| window.regret.quantile),
        curve("certificate, median", 2, Window::median_certificate),
    ];
    let y = Axis::linear("regret against the window's best");
    let figure = Figure::new("The regret by window", Axis::linear("first round"), y, series);
    Some(Section::new("Windows").figure(figure).table(&HEADER, windows.iter().map(Window::row)))
}
