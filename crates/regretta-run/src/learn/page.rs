//! The report of `learn`, and what is recorded for it along the way.

use regretta::tasks::Task;
use regretta::tasks::learn::{Metrics, Predictor, Report};
use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};

use super::{Outcome, Stream};
use crate::driver::Measure;
use crate::interval;
use crate::text::{self, number};

/// The weights that a report lists.
const SHOWN_WEIGHTS: usize = 60;

#[derive(Clone, Debug)]
pub(super) struct Moment {
    pub(super) round: u64,
    pub(super) paid: f64,
    pub(super) regret: Option<f64>,
    mean_loss: f64,
    baselines: [f64; 2],
    certificate: f64,
}

/// The stream at rounds that grow by a fifth each time, which keeps the solves for the certificate cheap.
#[derive(Clone, Debug, Default)]
pub(super) struct Trace {
    pub(super) moments: Vec<Moment>,
}

impl Trace {
    #[inline]
    pub(super) fn consider(&mut self, stream: &Stream) {
        let predictor = &stream.predictor;
        // A softmax takes far longer to solve.
        let parts = if stream.has_classes() { 1 } else { 5 };
        let since = |last: &Moment| last.round - self.moments[0].round;
        if self.moments.last().is_none_or(|last| predictor.rounds() > last.round + since(last) / parts) {
            self.record(predictor);
        }
    }

    fn record(&mut self, predictor: &Predictor) {
        let report = predictor.report();
        let paid = predictor.lifetime().paid();
        self.moments.push(Moment {
            round: predictor.rounds(),
            paid,
            regret: predictor.lifetime().summary().exact_fit().map(|fit| paid - fit.upper),
            mean_loss: report.mean_loss,
            baselines: [report.baselines.running_mean, report.baselines.previous_target],
            certificate: report.certificate.value.unwrap_or(paid),
        });
    }

    pub(super) fn close(&mut self, predictor: &Predictor) {
        if self.moments.last().is_none_or(|last| last.round < predictor.rounds()) {
            self.record(predictor);
        }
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

pub(super) fn weights_section(heading: &str, intercept: f64, weights: &[(String, f64)]) -> Section {
    let mut shown: Vec<&(String, f64)> = weights.iter().collect();
    let mut note = "Each weight is in the units of its raw column.".to_owned();
    if shown.len() > SHOWN_WEIGHTS {
        shown.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
        shown.truncate(SHOWN_WEIGHTS);
        note += &format!(" These are the {SHOWN_WEIGHTS} largest of {}.", weights.len());
    }
    let rows = [("(intercept)", intercept)]
        .into_iter()
        .chain(shown.into_iter().map(|(name, weight)| (name.as_str(), *weight)));
    Section::new(heading)
        .text(note)
        .table(&["Feature", "Weight"], rows.map(|(name, weight)| vec![name.to_owned(), number(weight)]))
}

fn calibration_section(metrics: Option<&Metrics>) -> Option<Section> {
    let Some(Metrics::Labels { calibration, .. }) = metrics else { return None };
    let series = [
        Series::reference("perfect", Stroke::Dashed, [(0.0, 0.0), (1.0, 1.0)]),
        Series::new(
            "learner",
            Stroke::Marked,
            0,
            calibration.iter().map(|bin| (bin.predicted, bin.observed)),
        ),
    ];
    let x = Axis::linear("predicted probability of label 1");
    let figure = Figure::new("Predicted and observed", x, Axis::linear("share with label 1"), series);
    Some(Section::new("Calibration").figure(figure))
}

impl Outcome {
    pub(super) fn report_page(&self) -> Page {
        let mut sections = vec![Section::new("Result").text(self.headline()).facts(self.facts())];
        let best_baseline = |report: &Report| {
            report.comparisons.best_baseline.as_ref().map_or(f64::NAN, |rival| rival.mean_loss)
        };
        let own =
            |report: &Report| report.comparisons.own.as_ref().map_or(report.mean_loss, |own| own.mean_loss);
        let is_served = self.lifetime.comparisons.own.is_some();
        let mut measures: Vec<Measure<'_, Report>> =
            vec![(if is_served { "served" } else { "learner" }, &|report| report.mean_loss)];
        if is_served {
            measures.push(("regretta's own model", &own));
        }
        if self.settings.quantile.is_none() {
            measures.push(("running mean", &|report| report.baselines.running_mean));
            measures.push(("previous target", &|report| report.baselines.previous_target));
        } else if self.recap.windows.iter().all(|window| best_baseline(&window.report).is_finite()) {
            measures.push(("best baseline", &best_baseline));
        }
        sections.extend(self.recap.section("mean loss", &measures, |report| &report.certificate));
        if let Some(trace) = &self.trace {
            let note = "With squared loss on narrow rows the regret is against the best model so far, and equals the certificate. \
                        Otherwise it is against the model that is best at the end.";
            let figures = trace.figures().into_iter();
            sections.push(figures.fold(Section::new("Since the first row"), Section::figure).text(note));
        }
        let intervals =
            self.interval.iter().map(|report| interval::sections(report, &self.latest, self.rounds));
        sections.extend(intervals.flatten());
        sections.extend(calibration_section(self.metrics.as_ref()));
        sections.push(weights_section("The learner's final weights", self.intercept, &self.weights));
        sections.push(text::guarantee_section("Certificate", &self.lifetime.certificate));
        sections.push(text::guarantee_section("Against the baselines", &self.baseline_guarantee));
        sections.push(self.recap.provenance(&self.settings));
        Page::new(
            format!("regretta learn: {}", self.settings.target.as_deref().unwrap_or("labels")),
            sections,
        )
    }
}
