//! The report of `learn`, and what is recorded for it along the way.

use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};

use super::{Outcome, Stream};
use crate::text::{self, number};

/// The weights that a report lists.
const SHOWN_WEIGHTS: usize = 60;

#[derive(Debug)]
pub(super) struct Moment {
    pub(super) round: u64,
    pub(super) paid: f64,
    pub(super) regret: Option<f64>,
    mean_loss: f64,
    baselines: [f64; 2],
    certificate: f64,
}

/// The stream at rounds that grow by a fifth each time, which keeps the solves for the certificate cheap.
#[derive(Debug, Default)]
pub(super) struct Trace {
    pub(super) moments: Vec<Moment>,
    weights: (f64, Vec<(String, f64)>),
}

impl Trace {
    #[inline]
    pub(super) fn consider(&mut self, stream: &Stream) {
        let since = |last: &Moment| last.round - self.moments[0].round;
        if self.moments.last().is_none_or(|last| stream.rounds > last.round + since(last) / 5) {
            self.record(stream);
        }
    }

    fn record(&mut self, stream: &Stream) {
        let (round, paid) = (stream.rounds, stream.paid());
        self.moments.push(Moment {
            round,
            paid,
            regret: stream.summary.exact_fit().map(|fit| paid - fit.upper),
            mean_loss: stream.mean_loss(),
            baselines: stream.baselines.totals(stream.loss()).map(|total| total / round as f64),
            certificate: paid - stream.summary.least_loss(),
        });
    }

    pub(super) fn close(&mut self, stream: &Stream) {
        if self.moments.last().is_none_or(|last| last.round < stream.rounds) {
            self.record(stream);
        }
        self.weights = stream.weights();
    }

    fn figures(&self) -> [Figure; 2] {
        let line = |label, stroke, colour, value: &dyn Fn(&Moment) -> Option<f64>| {
            Series::new(
                label,
                stroke,
                colour,
                self.moments.iter().filter_map(|moment| Some((moment.round as f64, value(moment)?))),
            )
        };
        let figure = |title, y, series: [Series; 3]| {
            let y = Axis::fitting(y, series.iter().flat_map(|series| &series.points).map(|point| point.1));
            Figure::new(
                title,
                Axis::fitting("round", self.moments.iter().map(|moment| moment.round as f64)),
                y,
                series,
            )
        };
        let losses = [
            line("learner", Stroke::Solid, 0, &|moment| Some(moment.mean_loss)),
            line("running mean", Stroke::Dashed, 1, &|moment| Some(moment.baselines[0])),
            line("previous target", Stroke::Dotted, 2, &|moment| Some(moment.baselines[1])),
        ];
        let regrets = [
            line("regret", Stroke::Solid, 0, &|moment| moment.regret),
            line("certificate", Stroke::Dashed, 1, &|moment| Some(moment.certificate)),
            line("trivial certificate", Stroke::Dotted, 6, &|moment| Some(moment.paid)),
        ];
        [
            figure("Mean loss so far", "mean loss", losses),
            figure("Regret and its certificate", "total loss", regrets),
        ]
    }
}

pub(super) fn weights_section(heading: &str, (intercept, weights): &(f64, Vec<(String, f64)>)) -> Section {
    let mut shown: Vec<&(String, f64)> = weights.iter().collect();
    let mut note = "Each weight is in the units of its raw column.".to_owned();
    if shown.len() > SHOWN_WEIGHTS {
        shown.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        shown.truncate(SHOWN_WEIGHTS);
        note += &format!(" These are the {SHOWN_WEIGHTS} largest of {}.", weights.len());
    }
    let rows = [("(intercept)", *intercept)]
        .into_iter()
        .chain(shown.into_iter().map(|(name, weight)| (name.as_str(), *weight)));
    Section::new(heading)
        .text(note)
        .table(&["Feature", "Weight"], rows.map(|(name, weight)| vec![name.to_owned(), number(weight)]))
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let mut sections = vec![Section::new("Result").facts(self.facts())];
        if let Some(trace) = &self.trace {
            let note = "With squared loss on narrow rows the regret is against the best model so far, and equals the certificate. \
                        Otherwise it is against the model that is best at the end.";
            sections.push(
                trace.figures().into_iter().fold(Section::new("Over time"), Section::figure).text(note),
            );
            sections.push(weights_section("The learner's final weights", &trace.weights));
        }
        sections.push(text::guarantee_section("Certificate", &self.certificate));
        sections.push(text::provenance(&self.settings, &self.source.0, self.source.1.as_deref()));
        Page::new(
            format!("regretta learn: {}", self.settings.target.as_deref().unwrap_or("labels")),
            sections,
        )
    }
}
