//! The report of `provision`.

use regretta::Guarantee;
use regretta::tasks::provision::Report;
use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};

use super::Outcome;
use super::history::Rounds;
use crate::attention::Attention;
use crate::figures::Figures;
use crate::session::Measure;
use crate::text;

/// The rounds of the close-up.
const RECENT: usize = 400;

impl Outcome {
    /// The figures of one service: the first that misses a limit, or else the first.
    fn over_time(&self) -> Section {
        let shown = self.services.iter().position(|service| !service.figures.limit_met).unwrap_or(0);
        let service = self.services.get(shown);
        let last_round = service.map_or(self.all.rounds, |service| service.figures.rounds);
        let of_service = |values: &[f64]| -> Vec<f64> {
            let owned = values.iter().zip(&self.history.service).filter(|(_, owner)| **owner == shown as f64);
            owned.map(|(&value, _)| value).collect()
        };
        let Rounds { demand, capacity, budget, .. } = &self.history;
        let [demand, capacity, budget] = [demand, capacity, budget].map(|values| of_service(values));
        let first_of = |values: &[f64]| last_round + 1 - values.len() as u64;
        let line = |label, colour, values: &[f64]| {
            Series::over_rounds(label, Stroke::Thin, colour, first_of(values), values.iter().copied())
        };
        // The dates are by the rounds of all services together.
        let dates = Some(&self.recap.dates).filter(|_| self.services.len() < 2);
        let served = |title, from: usize| {
            let series = [line("capacity", 1, &capacity[from..]), line("demand", 0, &demand[from..])];
            // A logarithmic axis only where a spike would flatten all the rest.
            let values = || demand[from..].iter().chain(&capacity[from..]).copied();
            let is_spiky =
                values().fold(0.0, f64::max) > 30.0 * values().sum::<f64>() / values().count() as f64;
            let y = if is_spiky { Axis::fitting("demand", values()) } else { Axis::linear("demand") };
            let figure = Figure::new(title, Axis::linear("scored round"), y, series);
            figure.dated(|round| if from == 0 { dates?.of(round) } else { dates?.of_latest(round) })
        };
        let mut figures = vec![served("Demand and capacity", 0)];
        figures
            .extend((demand.len() > 2 * RECENT).then(|| served("The latest rounds", demand.len() - RECENT)));
        let ends = [first_of(&budget), last_round].map(|round| (round as f64, 0.0));
        let unit = if self.settings.max_shortfall.is_some() { "units of demand" } else { "short rounds" };
        let series = [line("budget", 2, &budget), Series::reference("limit", Stroke::Dashed, ends)];
        figures.push(
            Figure::new("Budget left", Axis::linear("scored round"), Axis::linear(unit), series)
                .dated(|round| dates?.of(round)),
        );
        let heading =
            service.map_or("Over time".to_owned(), |service| format!("Over time: {}", service.name));
        figures.into_iter().fold(Section::new(heading), Section::figure)
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let rules = "Each rule sees the same demands, and has the same lead time, replicas, range and cooldown. \
                     The cost is the capacity for each unit of demand.";
        let mut sections = vec![
            Section::new("Result").text(self.recap.paragraph(self.headline())).facts(self.facts()),
            Section::new("Beside common rules").text(rules).table(&Self::COMPARISON, self.comparison()),
            self.over_time(),
        ];
        sections.extend(crate::limits::section(&self.all.limits));
        if !self.services.is_empty() {
            sections.push(Section::new("Services").table(&Self::SERVICES, self.service_rows()));
        }
        let measures: [Measure<'_, Report>; 2] = [
            ("unserved demand", &|report| 100.0 * report.shortfall),
            ("short rounds", &|report| 100.0 * report.short_rounds),
        ];
        sections.extend(self.recap.section("%", &measures, |report| &report.certificate));
        sections.extend([
            text::guarantee_section("Certificate of the cost", &self.all.certificate),
            text::guarantee_section("Guarantee of the shortfall", &self.all.shortfall_guarantee),
            self.recap.provenance(&self.settings),
        ]);
        Page::new("regretta provision", sections)
    }

    fn figures(&self) -> Figures {
        Figures {
            rounds: self.all.rounds,
            cost: Some(self.all.cost),
            limit_met: Some(self.all.limit_met),
            limits: self.all.limits.clone(),
            ..Figures::default()
        }
    }

    fn attention(&self) -> Option<&Attention> {
        Some(&self.recap.attention)
    }

    fn guarantees(&self) -> Vec<(&str, &Guarantee)> {
        vec![("The regret", &self.all.certificate), ("The shortfall", &self.all.shortfall_guarantee)]
    }

    fn arrays(&self) -> Vec<(&str, &[f64])> {
        let Rounds { service, demand, capacity, budget } = &self.history;
        vec![("service", service), ("demand", demand), ("capacity", capacity), ("budget", budget)]
    }
}
