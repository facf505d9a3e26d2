//! A simulation's report.

use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};
use regretta_sim::Metric;
use regretta_sim::statistics::Distribution;

use super::outcome::{GUARANTEES, MEASURED};
use super::{Outcome, key};
use crate::text;

/// Failure probabilities from 0.5 down, three to a decade, as far as the trials resolve their quantiles.
pub(crate) fn deltas(distribution: &Distribution) -> Vec<f64> {
    let grid =
        (1..9).flat_map(|decade| [5.0, 2.0, 1.0].map(|digit| digit / libm::pow(10.0, f64::from(decade))));
    grid.filter(|&delta| distribution.quantile(delta).is_some()).collect()
}

/// The quantiles against `place(delta)`, with their intervals.
pub(crate) fn quantile_series(
    label: &str,
    colour: usize,
    distribution: &Distribution,
    place: fn(f64) -> f64,
) -> Series {
    let point = |delta| {
        distribution.quantile(delta).map(|quantile| (place(delta), quantile.value, quantile.interval))
    };
    Series::measured(label, colour, deltas(distribution).into_iter().filter_map(point))
}

impl Outcome {
    fn tail(&self, metric: Metric) -> Option<Figure> {
        let distribution = self.findings.distributions.get(&metric)?;
        let (name, deltas) = (key(metric).replace('_', " "), deltas(distribution));
        let mut series = vec![quantile_series(&format!("{name}, quantile"), 0, distribution, |delta| delta)];
        for (label, finding) in self.guarantees().filter(|(_, finding)| finding.on == metric) {
            if let Some(value) = finding.guarantee.value {
                // A guarantee is for one delta, so it is drawn as a short mark there.
                let mark = [self.scenario.delta / 1.5, self.scenario.delta * 1.5].map(|delta| (delta, value));
                series.push(Series::new(label, Stroke::Solid, series.len(), mark));
            }
        }
        let y = Axis::fitting(&name, series.iter().flat_map(|series| &series.points).map(|point| point.1));
        (!deltas.is_empty()).then(|| {
            Figure::new(format!("The tail of the {name}"), Axis::log("failure probability δ"), y, series)
        })
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let measured = Section::new("Measured")
            .text(self.setting())
            .text(self.quantile_note())
            .table(&MEASURED, self.measured_rows());
        let tails = [Metric::Regret, Metric::Violation, Metric::EpochRegret, Metric::ExcessRisk]
            .into_iter()
            .filter_map(|metric| self.tail(metric));
        let guarantees =
            Section::new("Guarantees").table(&GUARANTEES, self.guarantee_rows()).facts(self.further_facts());
        let mut sections = vec![tails.fold(measured, Section::figure), guarantees];
        let valid = self.guarantees().filter(|(_, finding)| finding.guarantee.value.is_some());
        sections.extend(valid.map(|(name, finding)| {
            let statement = text::simulated_claim(&finding.guarantee, finding.median);
            text::statement_section(&format!("Conditions of {name}"), &statement, &finding.guarantee)
        }));
        sections.push(text::provenance(&self.scenario, "simulated", None));
        Page::new("regretta simulate", sections)
    }
}
