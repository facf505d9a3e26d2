//! The report of `provision`.

use regretta::Guarantee;
use regretta::tasks::provision::Report;
use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};

use super::{Outcome, Rounds};
use crate::text;

impl Outcome {
    fn figures(&self) -> Vec<Figure> {
        /// The rounds of the close-up.
        const RECENT: usize = 400;
        let line = |label, colour, values: &[f64]| {
            Series::over_rounds(
                label,
                Stroke::Thin,
                colour,
                self.rounds + 1 - values.len() as u64,
                values.iter().copied(),
            )
        };
        let Rounds { demand, capacity, budget, .. } = &self.history;
        let served = |title, from: usize| {
            let series = [line("capacity", 1, &capacity[from..]), line("demand", 0, &demand[from..])];
            // A logarithmic axis only where a spike would flatten all the rest.
            let values = || demand[from..].iter().chain(&capacity[from..]).copied();
            let is_spiky =
                values().fold(0.0, f64::max) > 30.0 * values().sum::<f64>() / values().count() as f64;
            let y = if is_spiky { Axis::fitting("demand", values()) } else { Axis::linear("demand") };
            Figure::new(title, Axis::linear("scored round"), y, series)
        };
        let mut figures = vec![served("Demand and capacity", 0)];
        figures
            .extend((demand.len() > 2 * RECENT).then(|| served("The latest rounds", demand.len() - RECENT)));
        let zero = Series::reference(
            "limit",
            Stroke::Dashed,
            [self.rounds + 1 - budget.len() as u64, self.rounds].map(|round| (round as f64, 0.0)),
        );
        figures.push(Figure::new(
            "Shortfall budget left",
            Axis::linear("scored round"),
            Axis::linear("units of demand"),
            [line("budget", 2, budget), zero],
        ));
        figures
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let shortfall = |report: &Report| 100.0 * report.shortfall;
        let mut sections = vec![
            Section::new("Result").text(self.headline()).facts(self.facts()),
            self.figures().into_iter().fold(Section::new("Over time"), Section::figure),
        ];
        sections.extend(crate::limits::section(&self.limits));
        sections.extend(
            self.recap.section("% of demand", &[("unserved", &shortfall)], |report| report.certificate.value),
        );
        sections.extend([
            text::guarantee_section("Certificate of the cost", &self.certificate),
            text::guarantee_section("Guarantee of the shortfall", &self.shortfall_guarantee),
            self.recap.provenance(&self.settings),
        ]);
        Page::new("regretta provision", sections)
    }

    fn limits_met(&self) -> bool {
        self.limit_met
    }

    fn guarantees(&self) -> Vec<(&str, &Guarantee)> {
        vec![("The regret", &self.certificate), ("The shortfall", &self.shortfall_guarantee)]
    }

    fn arrays(&self) -> Vec<(&str, &[f64])> {
        let Rounds { demand, capacity, budget, .. } = &self.history;
        vec![("demand", demand), ("capacity", capacity), ("budget", budget)]
    }
}
