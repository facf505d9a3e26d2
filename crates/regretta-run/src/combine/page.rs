//! The report of `combine`, and what is recorded for it along the way.

use regretta::aggregation::{Combination, Criterion};
use regretta::numerics::vector::add_scaled;
use regretta::tasks::combine::{Report, Score, Ticket};
use regretta_report::{Figure, Page, Section, Series, Stroke};

use super::outcome::{HEADER, Outcome, Upcoming};
use crate::interval::{self, Latest};
use crate::session::Measure;
use crate::text;

/// The most points of a line. More would be a blur, as the weights move in every round.
const MAX_SPANS: usize = 128;
/// The forecasters whose weights are drawn.
const DRAWN: usize = 6;

/// The sums over some consecutive rounds.
#[derive(Clone, Debug, Default)]
struct Span {
    rounds: u64,
    weights: Vec<f64>,
    bias: f64,
    /// The loss that was saved against the plain mean, and that each forecaster would have saved against it.
    saved: f64,
    savings: Vec<f64>,
}

impl Span {
    fn widen(&mut self, forecasters: usize) {
        self.weights.resize(self.weights.len().max(forecasters), 0.0);
        self.savings.resize(self.weights.len(), 0.0);
    }

    fn and(&self, later: &Self) -> Self {
        let mut both = Self {
            rounds: self.rounds + later.rounds,
            bias: self.bias + later.bias,
            saved: self.saved + later.saved,
            ..self.clone()
        };
        both.widen(later.weights.len());
        add_scaled(&mut both.weights, 1.0, &later.weights);
        add_scaled(&mut both.savings, 1.0, &later.savings);
        both
    }
}

/// This run's rounds in bounded memory: when the spans are too many, each two become one.
#[derive(Clone, Debug)]
pub(super) struct Trace {
    earlier_rounds: u64,
    span_length: u64,
    spans: Vec<Span>,
    latest: Latest,
}

impl Trace {
    pub(super) fn new(earlier_rounds: u64) -> Self {
        Self { earlier_rounds, span_length: 1, spans: Vec::new(), latest: Latest::default() }
    }

    pub(super) fn record(
        &mut self,
        criterion: Criterion,
        ticket: &Ticket,
        Score { target, loss, .. }: Score,
    ) {
        let Combination { forecasts, weights, bias, .. } = &ticket.combination;
        let present = forecasts.iter().flatten();
        let plain = criterion.value(present.clone().sum::<f64>() / present.count() as f64 - target);
        let mut span = self.spans.pop_if(|span| span.rounds < self.span_length).unwrap_or_default();
        span.widen(weights.len());
        span.rounds += 1;
        span.bias += bias;
        span.saved += plain - loss;
        add_scaled(&mut span.weights, 1.0, weights);
        for (saving, forecast) in span.savings.iter_mut().zip(forecasts) {
            *saving += forecast.map_or(0.0, |forecast| plain - criterion.value(forecast - target));
        }
        let is_full = span.rounds == self.span_length;
        self.spans.push(span);
        if is_full && self.spans.len() == MAX_SPANS {
            self.spans = self.spans.chunks(2).map(|pair| pair[0].and(&pair[1])).collect();
            self.span_length *= 2;
        }
        if let Some(interval) = ticket.interval() {
            self.latest.push(target, ticket.combination.prediction, interval);
        }
    }

    /// A point at the last round of each span.
    fn line(&self, label: &str, colour: usize, mut value: impl FnMut(&Span) -> f64) -> Series {
        let points = self.spans.iter().scan(self.earlier_rounds, |round, span| {
            *round += span.rounds;
            Some((*round as f64, value(span)))
        });
        Series::new(label, Stroke::Solid, colour, points)
    }

    fn weights(&self, names: &[String]) -> Figure {
        let sum = |span: &Span, index: usize| span.weights.get(index).copied().unwrap_or(0.0);
        let total = |index| (index, self.spans.iter().map(|span| sum(span, index)).sum::<f64>());
        let mut totals: Vec<(usize, f64)> = (0..names.len()).map(total).collect();
        totals.sort_by(|left, right| right.1.total_cmp(&left.1));
        let series = totals.iter().take(DRAWN).enumerate().map(|(colour, &(index, _))| {
            self.line(&names[index], colour, |span| sum(span, index) / span.rounds as f64)
        });
        let title = if names.len() > DRAWN { "Weights: the six largest on average" } else { "Weights" };
        text::by_round(title, "weight", series)
    }

    fn bias(&self) -> Figure {
        let series = [self.line("bias", 0, |span| span.bias / span.rounds as f64)];
        text::by_round("The correction of the bias", "added to the mix", series)
    }

    fn savings(&self, best: Option<(usize, &String)>) -> Figure {
        let total = |label: &str, colour, rival: Option<usize>| {
            let mut total = 0.0;
            self.line(label, colour, |span| {
                total += span.saved - rival.and_then(|index| span.savings.get(index)).unwrap_or(&0.0);
                total
            })
        };
        let plain = total("the plain mean", 0, None);
        let best = best.map(|(index, name)| total(name, 1, Some(index)));
        let title = "Loss saved against the plain mean and the best forecaster";
        text::by_round(title, "loss saved in this run", [plain].into_iter().chain(best))
    }
}

impl Outcome {
    fn over_time(&self, trace: &Trace) -> Section {
        let best =
            self.forecasters.iter().enumerate().find(|(_, name)| self.best_forecaster.as_ref() == Some(name));
        let figures = [trace.weights(&self.forecasters)]
            .into_iter()
            .chain((!self.settings.convex).then(|| trace.bias()))
            .chain([trace.savings(best)]);
        let section = Section::new("Over time");
        let section = match trace.span_length {
            1 => section,
            rounds => section.text(format!("Each weight and bias is a mean over {rounds} rounds.")),
        };
        figures.map(|figure| figure.dated(|round| self.recap.dates.of(round))).fold(section, Section::figure)
    }

    pub(super) fn report_page(&self) -> Page {
        let mut sections =
            vec![Section::new("Result").text(self.recap.paragraph(self.headline())).facts(self.facts())];
        sections.extend(
            self.trace.iter().filter(|trace| trace.spans.len() > 1).map(|trace| self.over_time(trace)),
        );
        let measures: [Measure<'_, Report>; 3] = [
            ("regretta", &|report| report.mean_loss),
            ("plain mean", &|report| report.baselines.plain_mean),
            ("best forecaster", &|report| report.baselines.best_forecaster),
        ];
        sections.extend(self.recap.section("mean loss", &measures, |report| &report.certificate));
        if let Some((report, trace)) = self.interval.as_ref().zip(self.trace.as_ref()) {
            sections.extend(interval::sections(report, &trace.latest, self.rounds, &self.recap.dates));
        }
        let note = "Where a forecaster was absent, its loss is that of the plain mean.";
        sections.push(Section::new("Forecasters").text(note).table(&HEADER, self.rows()));
        if !self.upcoming.is_empty() {
            sections
                .push(Section::new("Rows without a target").facts(self.upcoming.iter().map(Upcoming::fact)));
        }
        sections.push(text::guarantee_section("Certificate", &self.lifetime.certificate));
        sections.push(self.recap.provenance(&self.settings));
        Page::new(
            format!("regretta combine: {}", self.settings.target.as_deref().unwrap_or("forecasts")),
            sections,
        )
    }
}
