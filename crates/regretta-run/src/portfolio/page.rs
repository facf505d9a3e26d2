//! The report of `portfolio`.

use libm::{exp, expm1};
use regretta::Guarantee;
use regretta::tasks::portfolio::Report;
use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};

use super::Outcome;
use super::outcome::{NAMED, cash};
use crate::attention::Attention;
use crate::figures::Figures;
use crate::limits;
use crate::session::Measure;
use crate::text::{self, Fact, fact, percent};

/// The assets whose weights are drawn.
const DRAWN: usize = 6;

impl Outcome {
    /// This run's first period.
    fn first(&self) -> u64 {
        (self.rounds + 1).saturating_sub(self.history.days.len() as u64)
    }

    fn figure(&self, title: &str, y: Axis, series: impl IntoIterator<Item = Series>) -> Figure {
        Figure::new(title, Axis::linear("period"), y, series)
            .dated(|period| *self.history.days.get((period - self.first()) as usize)?)
    }

    /// A value for each period of this run.
    fn points(&self, values: impl Iterator<Item = f64>) -> Vec<(f64, f64)> {
        Series::over_rounds("", Stroke::Thin, 0, self.first(), values).points
    }

    fn wealth(&self) -> Figure {
        let history = &self.history;
        let points = |logs: &[f64]| self.points(logs.iter().copied().map(exp));
        let learners = self.learners.iter().zip(&history.log_wealths).enumerate();
        let mut series: Vec<Series> = learners
            .map(|(colour, (learner, logs))| {
                let stroke = if colour == 0 { Stroke::Solid } else { Stroke::Thin };
                Series::new(&learner.name, stroke, colour, points(logs))
            })
            .collect();
        series.push(Series::new("equal weights", Stroke::Thin, series.len(), points(&history.uniform)));
        if !history.best_fixed.is_empty() {
            series.push(Series::reference(
                "best constant mix, no costs",
                Stroke::Dotted,
                points(&history.best_fixed),
            ));
        }
        let y = Axis::fitting(
            "wealth",
            series.iter().flat_map(|series| series.points.iter().map(|point| point.1)),
        );
        self.figure("Wealth", y, series)
    }

    fn weights(&self) -> Figure {
        let held = || self.history.weights.chunks(self.assets.len());
        let mut totals: Vec<(usize, f64)> =
            (0..self.assets.len()).map(|asset| (asset, held().map(|weights| weights[asset]).sum())).collect();
        totals.sort_by(|a, b| b.1.total_cmp(&a.1));
        let asset = |(colour, &(asset, _)): (usize, &(usize, f64))| {
            Series::new(
                &self.assets[asset],
                Stroke::Thin,
                colour,
                self.points(held().map(|weights| weights[asset])),
            )
        };
        let has_cash = held().any(|weights| cash(weights) > 0.0);
        let cash = has_cash.then(|| Series::reference("(cash)", Stroke::Thin, self.points(held().map(cash))));
        let title =
            if totals.len() > DRAWN { "Weights held: the six largest on average" } else { "Weights held" };
        let series = cash.into_iter().chain(totals.iter().take(DRAWN).enumerate().map(asset));
        self.figure(title, Axis::linear("share of wealth"), series)
    }

    fn uses(&self) -> Option<Figure> {
        let lines = self.limits.iter().zip(&self.history.uses).enumerate().map(|(colour, (limit, uses))| {
            let shares = uses.iter().map(|used| 100.0 * used / limit.allowed);
            Series::new(&limit.name, Stroke::Thin, colour, self.points(shares))
        });
        let full = Series::reference(
            "the limit",
            Stroke::Dashed,
            self.points(self.history.days.iter().map(|_| 100.0)),
        );
        (!self.history.uses.is_empty()).then(|| {
            self.figure(
                "How much of each limit is used so far",
                Axis::linear("% of the limit"),
                lines.chain([full]),
            )
        })
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let next = self.holdings().into_iter().map(|(name, weight)| vec![name.to_owned(), percent(weight)]);
        let measures: [Measure<'_, Report>; 2] = [
            (&self.learners[0].name, &|report| 100.0 * expm1(report.log_wealth)),
            ("equal weights", &|report| 100.0 * expm1(report.uniform_log_wealth)),
        ];
        let table = self.table();
        let header: Vec<&str> = table[0].iter().map(String::as_str).collect();
        let mut sections = vec![
            Section::new("Result")
                .text(self.advice())
                .text(self.recap.paragraph(self.headline()))
                .table(&header, table[1..].iter().cloned())
                .text("The first row is the portfolio that is held. Every row pays the costs. Equal weights keep no limit.")
                .facts(self.facts(&[])),
        ];
        sections.extend(limits::section(&self.limits));
        if !self.history.days.is_empty() {
            let figures = [self.wealth(), self.weights()].into_iter().chain(self.uses());
            sections.push(figures.fold(Section::new("Over time"), Section::figure));
        }
        sections.extend(self.recap.section("return in %", &measures, |report| &report.certificate));
        sections.extend(
            (next.len() > NAMED)
                .then(|| Section::new("All the weights to hold next").table(&["Asset", "Weight"], next)),
        );
        sections.extend([
            text::guarantee_section("Certificate", &self.certificate),
            self.recap.provenance(&self.settings),
        ]);
        Page::new("regretta portfolio", sections)
    }

    fn figures(&self) -> Figures {
        Figures {
            rounds: self.rounds,
            wealth: Some(self.performance.wealth),
            limit_met: Some(self.limit_met),
            limits: self.limits.clone(),
            ..Figures::default()
        }
    }

    fn attention(&self) -> Option<&Attention> {
        Some(&self.recap.attention)
    }

    fn guarantees(&self) -> Vec<(&str, &Guarantee)> {
        vec![("The regret", &self.certificate)]
    }

    fn details(&self) -> Vec<Fact> {
        let words = |more| format!("a better mix may add up to {} to the regret", text::upper_bound(more));
        self.tolerance().map(|more| fact("solver's tolerance", words(more))).into_iter().collect()
    }

    fn arrays(&self) -> Vec<(&str, &[f64])> {
        let log_wealths = self.history.log_wealths.first().map_or(&[][..], Vec::as_slice);
        vec![("weights", &self.history.weights), ("log_wealth_history", log_wealths)]
    }
}
