//! Several learners, or one setting at several values, on the same noise.

use std::fmt;
use std::path::Path;

use regretta_report::{Axis, Figure, Page, Section, Series};
use regretta_sim::Metric;
use regretta_sim::scenario::LearnerName;
use regretta_sim::statistics::Distribution;
use serde::Serialize;

use super::fit::{Estimate, Point};
use super::page::{provenance, quantile_series};
use super::single::{Single, setting, words};
use super::sweep::Sweep;
use super::{Runner, Study};
use crate::files::Sheet;
use crate::text::{self, Fact, fact, interval, number, percent, table};
use crate::{Error, Monitor};

/// The metrics that get columns, a figure and an exponent, if they were measured.
const SHOWN: [Metric; 4] =
    [Metric::Regret, Metric::Violation, Metric::SwitchingRegret, Metric::DynamicRegret];
/// The trials that are paired between learners. More would not show in the digits printed.
const PAIRED: usize = 1 << 20;

#[derive(Debug, Serialize)]
struct Run {
    learner: LearnerName,
    /// The swept setting.
    value: Option<f64>,
    /// Its mean regret minus the first learner's, trial by trial.
    difference: Option<Estimate>,
    #[serde(flatten)]
    result: Single,
}

#[derive(Debug, Serialize)]
struct Exponent {
    learner: LearnerName,
    /// The fit is to this metric's quantile.
    on: Metric,
    model: String,
    #[serde(flatten)]
    estimate: Estimate,
}

/// What a sweep or a comparison found.
#[derive(Debug, Serialize)]
pub struct Comparison {
    sweep: Option<Sweep>,
    runs: Vec<Run>,
    exponents: Vec<Exponent>,
}

fn paired_difference(own: &[f64], first: &[f64]) -> Option<Estimate> {
    let differences = own.iter().zip(first).map(|(own, first)| own - first).collect();
    let description = Distribution::new(differences).describe(0.5);
    Some(Estimate { value: description.mean, interval: description.mean_interval? })
}

impl Run {
    fn point(&self, metric: Metric) -> Option<Point> {
        let description = self.result.description(metric)?;
        Some((self.value?, description.quantile?, description.quantile_interval?))
    }

    fn certificate(&self) -> Option<f64> {
        self.result.findings.certificates[&Metric::Certificate].median
    }
}

impl Comparison {
    pub(super) fn run(study: &Study, runner: &mut dyn Runner, monitor: &dyn Monitor) -> Result<Self, Error> {
        let mut comparison = Self { sweep: study.sweep.clone(), runs: Vec::new(), exponents: Vec::new() };
        let mut first_regrets: Vec<Vec<f64>> = Vec::new();
        for (index, plan) in study.plans.iter().enumerate() {
            let mut regrets = Vec::new();
            let result = Single::run(plan, runner, monitor, |samples| {
                regrets.extend(samples.column(Metric::Regret).take(PAIRED - regrets.len()));
                Ok(())
            })?;
            let place = index % comparison.runs_per_learner();
            let difference = first_regrets.get(place).and_then(|first| paired_difference(&regrets, first));
            if index == place {
                first_regrets.push(regrets);
            }
            let value = study.sweep.as_ref().map(|sweep| sweep.values[place]);
            comparison.runs.push(Run { learner: plan.scenario().learner.name, value, difference, result });
        }
        comparison.exponents = comparison.fit();
        Ok(comparison)
    }

    fn runs_per_learner(&self) -> usize {
        self.sweep.as_ref().map_or(1, |sweep| sweep.values.len())
    }

    fn by_learner(&self) -> impl Iterator<Item = &[Run]> {
        self.runs.chunks(self.runs_per_learner())
    }

    fn metrics(&self) -> impl Iterator<Item = Metric> {
        SHOWN.into_iter().filter(|&metric| self.runs[0].result.description(metric).is_some())
    }

    fn fit(&self) -> Vec<Exponent> {
        let Some(sweep) = &self.sweep else { return Vec::new() };
        let exponent = |runs: &[Run], on| {
            let points: Vec<Point> = runs.iter().filter_map(|run| run.point(on)).collect();
            Exponent { learner: runs[0].learner, on, model: sweep.model(), estimate: sweep.exponent(&points) }
        };
        self.metrics().flat_map(|on| self.by_learner().map(move |runs| exponent(runs, on))).collect()
    }

    /// Writes a row for each run, with every digit.
    pub(super) fn write(&self, path: &Path) -> Result<(), Error> {
        let mut header = vec!["learner".to_owned()];
        header.extend(self.sweep.as_ref().map(|sweep| sweep.name().to_owned()));
        for metric in self.metrics() {
            header.extend(
                ["mean", "quantile", "quantile_low", "quantile_high"].map(|part| format!("{metric}_{part}")),
            );
        }
        header.extend(
            ["certificate_median", "difference", "difference_low", "difference_high"].map(str::to_owned),
        );
        let mut sheet = Sheet::new(path, &header)?;
        for run in &self.runs {
            let mut numbers = Vec::from_iter(run.value);
            for description in self.metrics().filter_map(|metric| run.result.description(metric)) {
                numbers.extend([description.mean, description.quantile.unwrap_or(f64::NAN)]);
                numbers.extend(description.quantile_interval.unwrap_or([f64::NAN; 2]));
            }
            numbers.push(run.certificate().unwrap_or(f64::NAN));
            numbers.extend(
                run.difference
                    .map_or([f64::NAN; 3], |Estimate { value, interval: [low, high] }| [value, low, high]),
            );
            sheet.row(&[run.learner.as_str()], numbers)?;
        }
        sheet.finish()
    }

    fn introduction(&self) -> String {
        let scenario = &self.runs[0].result.scenario;
        let swept = self.sweep.as_ref().map_or("", Sweep::name);
        let level = if swept == "delta" { "1 - delta".to_owned() } else { percent(1.0 - scenario.delta) };
        let method = if scenario.deep_tail.is_some() {
            ", by subset simulation, so they and their intervals are approximate"
        } else {
            ""
        };
        format!(
            "{}\nEvery learner meets the same noise. Quantiles are at {level}{method}.",
            setting(scenario, &["learner", swept])
        )
    }

    fn header(&self) -> Vec<String> {
        let mut header = vec!["Learner".to_owned()];
        header.extend(self.sweep.as_ref().map(|sweep| sweep.name().to_owned()));
        for metric in self.metrics() {
            header.extend([
                format!("mean {}", words(metric)),
                "quantile".to_owned(),
                "its 95% interval".to_owned(),
            ]);
        }
        header.push("certificate (median)".to_owned());
        header.extend(
            self.by_learner().nth(1).map(|_| format!("mean regret minus {}'s", self.runs[0].learner)),
        );
        header
    }

    fn rows(&self) -> Vec<Vec<String>> {
        let row = |run: &Run| {
            let mut cells = vec![run.learner.to_string()];
            cells.extend(run.value.map(number));
            for description in self.metrics().filter_map(|metric| run.result.description(metric)) {
                cells.push(number(description.mean));
                cells.push(description.quantile.map_or("unresolved".to_owned(), number));
                cells.push(description.quantile_interval.map(interval).unwrap_or_default());
            }
            cells.push(run.certificate().map_or("none".to_owned(), number));
            cells.extend(run.difference.map(|difference| interval(difference.interval)));
            cells
        };
        self.runs.iter().map(row).collect()
    }

    fn exponent_facts(&self) -> Vec<Fact> {
        let line = |Exponent { learner, on, estimate, .. }: &Exponent| {
            fact(&format!("{learner}, {}", words(*on)), estimate)
        };
        self.exponents.iter().map(line).collect()
    }

    fn exponent_heading(&self) -> Option<String> {
        self.sweep
            .as_ref()
            .map(|sweep| format!("The exponent p of quantile = {}, with its 95% interval", sweep.model()))
    }

    /// The quantile against the swept setting or, without one, against delta.
    fn figure(&self, metric: Metric) -> Figure {
        let curve = |(colour, runs): (usize, &[Run])| {
            let Run { learner, result, .. } = &runs[0];
            if self.sweep.is_some() {
                return Series::measured(
                    learner.as_str(),
                    colour,
                    runs.iter().filter_map(|run| run.point(metric)),
                );
            }
            let plain = || quantile_series(learner.as_str(), colour, &result.findings.distributions[&metric]);
            result.deep_series(metric, learner.as_str(), colour).unwrap_or_else(plain)
        };
        let series: Vec<Series> = self.by_learner().enumerate().map(curve).collect();
        let points = || series.iter().flat_map(|series| &series.points);
        let name = self.sweep.as_ref().map_or("delta", Sweep::name);
        let x = Axis::fitting(name, points().map(|point| point.0));
        let y = Axis::fitting(format!("quantile of the {}", words(metric)), points().map(|point| point.1));
        Figure::new(format!("The {} against the {name}", words(metric)), x, y, series)
    }

    pub(super) fn page(&self) -> Page {
        let figures = self.metrics().map(|metric| self.figure(metric));
        let header = self.header();
        let measured = figures.fold(Section::new("Measured").text(self.introduction()), Section::figure);
        let mut sections =
            vec![measured.table(&header.iter().map(String::as_str).collect::<Vec<_>>(), self.rows())];
        sections.extend(
            self.exponent_heading()
                .map(|heading| Section::new("Growth").text(heading).facts(self.exponent_facts())),
        );
        sections.push(provenance(&self.runs[0].result.scenario));
        Page::new("regretta simulate", sections)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n\n{}", self.introduction(), table(&self.header(), self.rows()))?;
        if let Some(heading) = self.exponent_heading() {
            writeln!(f, "{heading}\n{}", text::aligned(&self.exponent_facts()))?;
        }
        write!(f, "--json gives each run in full, with the conditions of every guarantee.")
    }
}
