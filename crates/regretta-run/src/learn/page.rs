//! The report of `learn`, and what is recorded for it along the way.

use regretta::Guarantee;
use regretta::tasks::learn::{Baselines, Metrics, Predictor, Report};
use regretta::tasks::{Scorecard, Task};
use regretta_report::{Axis, Figure, Page, Section, Series, Stroke};

use super::{Outcome, Stream};
use crate::interval;
use crate::session::Measure;
use crate::text::{self, number};

/// The weights that a report lists.
const SHOWN_WEIGHTS: usize = 60;
/// Least squares on this many features takes microseconds.
const QUICK_WIDTH: u64 = 16;

#[derive(Clone, Debug)]
pub(super) struct Moment {
    pub(super) round: u64,
    pub(super) paid: f64,
    pub(super) regret: Option<f64>,
    mean_loss: f64,
    baselines: Baselines,
    certificate: Option<f64>,
}

/// The stream at rounds that grow by a fifth each time.
#[derive(Clone, Debug, Default)]
pub(super) struct Trace {
    pub(super) moments: Vec<Moment>,
    is_quantile: bool,
}

impl Trace {
    #[inline]
    pub(super) fn is_due(&self, rounds: u64) -> bool {
        self.moments.last().is_none_or(|last| rounds > last.round + (last.round - self.moments[0].round) / 5)
    }

    /// Unless a solve is quick, the certificate is found only each time that the rounds have tripled.
    pub(super) fn record(&mut self, stream: &Stream) {
        let books = stream.predictor.lifetime();
        let (summary, width) = (books.summary(), stream.width() as u64);
        let solved = self.moments.iter().rfind(|moment| moment.certificate.is_some());
        let is_due = (!summary.is_pooled() && width <= QUICK_WIDTH)
            || books.rounds() > 3 * solved.map_or(width, |moment| moment.round);
        self.is_quantile = stream.settings.quantile.is_some();
        self.push(&stream.predictor, is_due.then(|| books.certify(summary.least_loss())).as_ref());
    }

    fn push(&mut self, predictor: &Predictor, certificate: Option<&Guarantee>) {
        let books = predictor.lifetime();
        let (report, paid) = (books.figures(), books.paid());
        self.moments.push(Moment {
            round: books.rounds(),
            paid,
            regret: certificate.and_then(|_| books.summary().exact_fit()).map(|fit| paid - fit.upper),
            mean_loss: report.mean_loss,
            baselines: report.baselines,
            certificate: certificate.and_then(|certificate| certificate.value),
        });
    }

    /// Ends with the run's last round.
    pub(super) fn close(&mut self, predictor: &Predictor, lifetime: &Report) {
        self.moments.pop_if(|last| last.round == predictor.rounds());
        self.push(predictor, Some(&lifetime.certificate));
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
        let figure = |title, y, series: Vec<Series>| {
            let y = Axis::fitting(y, series.iter().flat_map(|series| &series.points).map(|point| point.1));
            let series = series.into_iter().filter(|series| !series.points.is_empty());
            Figure::new(
                title,
                Axis::fitting("round", self.moments.iter().map(|moment| moment.round as f64)),
                y,
                series,
            )
        };
        let losses = vec![
            line("regretta", Stroke::Solid, 0, &|moment| Some(moment.mean_loss)),
            line("running mean", Stroke::Dashed, 1, &|moment| {
                Some(moment.baselines.running_mean).filter(|_| !self.is_quantile)
            }),
            line("previous target", Stroke::Dotted, 2, &|moment| {
                Some(moment.baselines.previous_target).filter(|_| !self.is_quantile)
            }),
            line("a cycle ago", Stroke::Dashed, 3, &|moment| moment.baselines.seasonal_naive),
        ];
        let regrets = vec![
            line("regret", Stroke::Solid, 0, &|moment| moment.regret),
            line("certificate", Stroke::Dashed, 1, &|moment| moment.certificate),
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
            "regretta",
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
        let mut sections =
            vec![Section::new("Result").text(self.recap.paragraph(self.headline())).facts(self.facts())];
        let best_baseline = |report: &Report| {
            report.comparisons.best_baseline.as_ref().map_or(f64::NAN, |rival| rival.mean_loss)
        };
        let own =
            |report: &Report| report.comparisons.own.as_ref().map_or(report.mean_loss, |own| own.mean_loss);
        let is_served = self.lifetime.comparisons.own.is_some();
        let mut measures: Vec<Measure<'_, Report>> =
            vec![(if is_served { "served" } else { "regretta" }, &|report| report.mean_loss)];
        if is_served {
            measures.push(("regretta's own model", &own));
        }
        if self.settings.quantile.is_none() {
            measures.push(("running mean", &|report| report.baselines.running_mean));
            measures.push(("previous target", &|report| report.baselines.previous_target));
        } else if self.recap.windows.iter().all(|window| best_baseline(&window.report).is_finite()) {
            measures.push(("best baseline", &best_baseline));
        }
        if self.settings.period.is_some() {
            measures.push(("a cycle ago", &|report| report.baselines.seasonal_naive.unwrap_or(f64::NAN)));
        }
        sections.extend(self.recap.section("mean loss", &measures, |report| &report.certificate));
        if let Some(trace) = &self.trace {
            let note = "With squared loss on narrow rows the regret is against the best model so far, and equals the certificate. \
                        Otherwise it is against the model that is best at the end.";
            let figures = trace.figures().into_iter();
            sections.push(figures.fold(Section::new("Since the first row"), Section::figure).text(note));
        }
        let intervals = self
            .interval
            .iter()
            .map(|report| interval::sections(report, &self.latest, self.rounds, &self.recap.dates));
        sections.extend(intervals.flatten());
        sections.extend(calibration_section(self.metrics.as_ref()));
        let owner = if self.tree_share.is_some() { "linear model" } else { "learner" };
        sections.push(weights_section(
            &format!("The {owner}'s final weights"),
            self.intercept,
            &self.weights,
        ));
        sections.push(text::guarantee_section("Certificate", &self.lifetime.certificate));
        sections.push(text::guarantee_section("Against the baselines", &self.baseline_guarantee));
        sections.push(self.recap.provenance(&self.settings));
        Page::new(
            format!("regretta learn: {}", self.settings.target.as_deref().unwrap_or("labels")),
            sections,
        )
    }
}
