//! The report of `portfolio`.

use libm::{exp, expm1};
use regretta::Guarantee;
use regretta::tasks::portfolio::Report;
use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};

use super::Outcome;
use super::outcome::{HEADER, cash};
use crate::text::{self, percent};

/// The assets whose weights are drawn.
const DRAWN: usize = 6;

impl Outcome {
    fn line(&self, label: &str, stroke: Stroke, colour: usize, values: impl Iterator<Item = f64>) -> Series {
        Series::over_rounds(
            label,
            stroke,
            colour,
            self.rounds + 1 - self.periods.log_wealth.len() as u64,
            values,
        )
    }

    fn wealth(&self) -> Figure {
        let periods = &self.periods;
        let curves = [
            ("learner", &periods.log_wealth),
            ("uniform", &periods.uniform),
            ("best fixed mix, no costs", &periods.best_fixed),
        ];
        let y = Axis::fitting("wealth", curves.iter().flat_map(|(_, logs)| logs.iter().copied().map(exp)));
        let series = curves.into_iter().enumerate().map(|(colour, (label, logs))| {
            self.line(label, Stroke::Thin, colour, logs.iter().copied().map(exp))
        });
        Figure::new("Wealth", Axis::linear("period"), y, series)
    }

    fn weights(&self) -> Figure {
        let held = || self.periods.weights.chunks(self.assets.len());
        let mut totals: Vec<(usize, f64)> =
            (0..self.assets.len()).map(|asset| (asset, held().map(|weights| weights[asset]).sum())).collect();
        totals.sort_by(|a, b| b.1.total_cmp(&a.1));
        let asset = |(colour, &(asset, _)): (usize, &(usize, f64))| {
            self.line(&self.assets[asset], Stroke::Thin, colour, held().map(|weights| weights[asset]))
        };
        let cash =
            self.settings.max_volatility.map(|_| self.line("(cash)", Stroke::Thin, DRAWN, held().map(cash)));
        let title =
            if totals.len() > DRAWN { "Weights held: the six largest on average" } else { "Weights held" };
        Figure::new(
            title,
            Axis::linear("period"),
            Axis::linear("share of wealth"),
            cash.into_iter().chain(totals.iter().take(DRAWN).enumerate().map(asset)),
        )
    }

    fn volatility(&self, limit: f64) -> Figure {
        let so_far = &self.periods.volatility;
        let series = [
            self.line("so far", Stroke::Solid, 0, so_far.iter().copied()),
            self.line("limit", Stroke::Dashed, 1, so_far.iter().map(|_| limit)),
        ];
        Figure::new("Volatility", Axis::linear("period"), Axis::linear("root mean square return"), series)
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let figures = [self.wealth(), self.weights()]
            .into_iter()
            .chain(self.settings.max_volatility.map(|limit| self.volatility(limit)));
        let next = self.holdings().into_iter().map(|(name, weight)| vec![name.to_owned(), percent(weight)]);
        let measures: [(&str, &dyn Fn(&Report) -> f64); 2] = [
            ("learner", &|report| 100.0 * expm1(report.log_wealth)),
            ("uniform", &|report| 100.0 * expm1(report.uniform_log_wealth)),
        ];
        let mut sections = vec![
            Section::new("Result")
                .text(self.headline())
                .table(&HEADER, self.rows())
                .text("Every row of this table pays the costs. The uniform mix keeps no limit.")
                .facts(self.facts()),
            figures.fold(Section::new("Over time"), Section::figure),
        ];
        sections.extend(self.recap.section("return in %", &measures, |report| report.certificate.value));
        sections.extend([
            Section::new("Weights to hold next").table(&["Asset", "Weight"], next),
            text::guarantee_section("Certificate", &self.certificate),
            self.recap.provenance(&self.settings),
        ]);
        Page::new("regretta portfolio", sections)
    }

    fn limits_met(&self) -> bool {
        self.is_within_limit()
    }

    fn guarantees(&self) -> Vec<(&str, &Guarantee)> {
        vec![("The regret", &self.certificate)]
    }

    fn arrays(&self) -> Vec<(&str, &[f64])> {
        vec![("weights", &self.periods.weights), ("log_wealth_history", &self.periods.log_wealth)]
    }
}
