//! A simulation's report.

use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};
use regretta_sim::statistics::Distribution;
use regretta_sim::{Metric, Scenario};

use super::single::{GUARANTEES, MEASURED, Single, setting, words};
use super::{deep, windows};
use crate::text;

/// Failure probabilities from 0.5 down, three to a decade, as far as the trials resolve their quantiles.
fn deltas(distribution: &Distribution) -> Vec<f64> {
    let grid =
        (1..9).flat_map(|decade| [5.0, 2.0, 1.0].map(|digit| digit / libm::pow(10.0, f64::from(decade))));
    grid.filter(|&delta| distribution.quantile(delta).is_some()).collect()
}

/// The quantiles against delta, with their intervals.
pub(super) fn quantile_series(label: &str, colour: usize, distribution: &Distribution) -> Series {
    let point =
        |delta| distribution.quantile(delta).map(|quantile| (delta, quantile.value, quantile.interval));
    Series::measured(label, colour, deltas(distribution).into_iter().filter_map(point))
}

/// The settings for a report. Given costs are too many to print.
pub(super) fn provenance(scenario: &Scenario) -> Section {
    let mut shown = scenario.clone();
    shown.losses.given.clear();
    text::provenance(&shown, "simulated", None)
}

impl Single {
    /// The deep tail of a metric, if it has one.
    pub(super) fn deep_series(&self, metric: Metric, label: &str, colour: usize) -> Option<Series> {
        let (_, tail) = self.deep_tails.iter().find(|(held, _)| *held == metric)?;
        Some(tail.series(label, colour))
    }

    fn tail(&self, metric: Metric) -> Option<Figure> {
        let distribution = self.findings.distributions.get(&metric)?;
        let name = words(metric);
        let mut series = vec![quantile_series(&format!("{name}, quantile"), 0, distribution)];
        series.extend(self.deep_series(metric, "subset simulation (approximate)", 1));
        let has_points = series.iter().any(|series| !series.points.is_empty());
        for (label, finding) in self.guarantees().filter(|(_, finding)| finding.on == metric) {
            if let Some(value) = finding.guarantee.value {
                // A guarantee is for one delta, so it is drawn as a short mark there.
                let mark = [self.scenario.delta / 1.5, self.scenario.delta * 1.5].map(|delta| (delta, value));
                series.push(Series::new(label, Stroke::Solid, series.len(), mark));
            }
        }
        let y = Axis::fitting(&name, series.iter().flat_map(|series| &series.points).map(|point| point.1));
        has_points.then(|| {
            Figure::new(format!("The tail of the {name}"), Axis::log("failure probability δ"), y, series)
        })
    }

    pub(super) fn page(&self) -> Page {
        let measured = Section::new("Measured")
            .text(setting(&self.scenario, &[]))
            .text(self.quantile_note())
            .table(&MEASURED, self.measured_rows());
        let tails = [
            Metric::Regret,
            Metric::Violation,
            Metric::EpochRegret,
            Metric::ExcessRisk,
            Metric::SwitchingRegret,
            Metric::DynamicRegret,
        ]
        .into_iter()
        .filter_map(|metric| self.tail(metric));
        let guarantees =
            Section::new("Guarantees").table(&GUARANTEES, self.guarantee_rows()).facts(self.further_facts());
        let mut sections = vec![tails.fold(measured, Section::figure), guarantees];
        sections.extend(self.deep_tails.iter().map(|(metric, tail)| {
            Section::new(format!("The deep tail of the {}", words(*metric)))
                .text(tail.heading(*metric))
                .table(&deep::HEADER, tail.rows())
        }));
        sections.extend(windows::section(&self.windows));
        let valid = self.guarantees().filter(|(_, finding)| finding.guarantee.value.is_some());
        sections.extend(valid.map(|(name, finding)| {
            let statement = text::simulated_claim(&finding.guarantee, finding.median);
            text::statement_section(&format!("Conditions of {name}"), &statement, &finding.guarantee)
        }));
        sections.push(provenance(&self.scenario));
        Page::new("regretta simulate", sections)
    }
}
