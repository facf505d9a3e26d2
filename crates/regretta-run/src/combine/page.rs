//! The report of `combine`, and what is recorded for it along the way.

use regretta::numerics::vector::add_scaled;
use regretta::tasks::combine::{Combiner, Report, Ticket};
use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};

use super::outcome::{HEADER, Outcome, Upcoming};
use crate::driver::Measure;
use crate::interval::{self, Latest};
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
    /// The loss paid so far, and each forecaster's, at the span's end.
    paid: f64,
    losses: Vec<f64>,
    plain_mean: f64,
}

impl Span {
    fn add(&mut self, rounds: u64, weights: &[f64], bias: f64) {
        self.rounds += rounds;
        self.weights.resize(self.weights.len().max(weights.len()), 0.0);
        add_scaled(&mut self.weights, 1.0, weights);
        self.bias += bias;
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

    pub(super) fn record(&mut self, combiner: &Combiner, ticket: &Ticket, target: f64) {
        let mut span = self.spans.pop_if(|span| span.rounds < self.span_length).unwrap_or_default();
        span.add(1, &ticket.combination.weights, ticket.combination.bias);
        let books = combiner.lifetime();
        [span.paid, span.plain_mean] = [books.total_loss(), books.plain_mean_loss()];
        span.losses.clear();
        span.losses.extend(books.records().iter().map(|record| record.total_loss));
        let is_full = span.rounds == self.span_length;
        self.spans.push(span);
        if is_full && self.spans.len() == MAX_SPANS {
            let merged = |pair: &[Span]| {
                let mut both = pair[1].clone();
                both.add(pair[0].rounds, &pair[0].weights, pair[0].bias);
                both
            };
            self.spans = self.spans.chunks(2).map(merged).collect();
            self.span_length *= 2;
        }
        if let Some(interval) = ticket.interval() {
            self.latest.push(target, ticket.combination.prediction, interval);
        }
    }

    /// A point at the last round of each span.
    fn line(&self, label: &str, colour: usize, value: impl Fn(&Span) -> f64) -> Series {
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
        Figure::new(title, Axis::linear("round"), Axis::linear("weight"), series)
    }

    fn bias(&self) -> Figure {
        let series = [self.line("bias", 0, |span| span.bias / span.rounds as f64)];
        Figure::new(
            "The correction of the bias",
            Axis::linear("round"),
            Axis::linear("added to the mix"),
            series,
        )
    }

    fn savings(&self, best: Option<(usize, &String)>) -> Figure {
        let plain = self.line("the plain mean", 0, |span| span.plain_mean - span.paid);
        let best = best.map(|(index, name)| {
            self.line(name, 1, |span| span.losses.get(index).unwrap_or(&span.plain_mean) - span.paid)
        });
        let title = "Loss saved against the plain mean and the best forecaster";
        Figure::new(
            title,
            Axis::linear("round"),
            Axis::linear("total loss saved"),
            [plain].into_iter().chain(best),
        )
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
        figures.fold(section, Section::figure)
    }

    pub(super) fn report_page(&self) -> Page {
        let mut sections = vec![Section::new("Result").text(self.headline()).facts(self.facts())];
        sections.extend(
            self.trace.iter().filter(|trace| trace.spans.len() > 1).map(|trace| self.over_time(trace)),
        );
        let measures: [Measure<'_, Report>; 3] = [
            ("combination", &|report| report.mean_loss),
            ("plain mean", &|report| report.baselines.plain_mean),
            ("best forecaster", &|report| report.baselines.best_forecaster),
        ];
        sections.extend(self.recap.section("mean loss", &measures, |report| &report.certificate));
        if let Some((report, trace)) = self.interval.as_ref().zip(self.trace.as_ref()) {
            sections.extend(interval::sections(report, &trace.latest, self.rounds));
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
