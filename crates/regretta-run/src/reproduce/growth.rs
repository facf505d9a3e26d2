//! The regret against the horizon: the paper's Figure 1(b), and our two panels on the size of its steps.

use libm::log;
use regretta_report::{Axis, Figure, Series, Stroke};
use regretta_sim::scenario::{Costs, LearnerName, Losses, Noise};
use regretta_sim::{Finding, Findings, Metric, Scenario};

use super::lab::{Curves, Lab, mean};
use super::noise::{COSTS, bound};
use super::{Panel, rules};
use crate::Error;
use crate::simulate::fit::{self, Point};
use crate::text::number;

const DRAWS: u64 = 16;
/// Our own panels have long horizons, so they take this share of the trials.
const LONG_RUN_SHARE: f64 = 0.1024;

/// For each horizon, the findings of each draw.
struct Horizons(Vec<(f64, Vec<Findings>)>);

impl Horizons {
    fn run(
        lab: &Lab<'_>,
        scenario: &Scenario,
        horizons: &[u64],
        draws: u64,
        share: f64,
    ) -> Result<Self, Error> {
        let trials = lab.trials(share);
        let at = |&horizon: &u64| {
            let scenario = Scenario { horizon, certificates: false, ..scenario.clone() };
            Ok((
                horizon as f64,
                lab.over_draws(&scenario, lab.draws(draws, trials), trials, |draw| draw.findings)?,
            ))
        };
        horizons.iter().map(at).collect::<Result<_, _>>().map(Self)
    }

    fn quantiles(&self, lab: &Lab<'_>, metric: Metric) -> Curves {
        Curves::new(self.0.iter().map(|(horizon, draws)| {
            (*horizon, draws.iter().map(|findings| lab.quantile(findings, metric)).collect())
        }))
    }

    fn bounds(&self, key: &str) -> Vec<(f64, f64)> {
        self.0
            .iter()
            .filter_map(|(horizon, draws)| Some((*horizon, bound(&draws[0], key).and_then(Finding::number)?)))
            .collect()
    }
}

/// A curve of the given shape, at `factor` times the first point.
pub(super) fn reference(
    label: &str,
    stroke: Stroke,
    points: &[Point],
    factor: f64,
    shape: impl Fn(f64) -> f64,
) -> Series {
    let scale = factor * points[0].1 / shape(points[0].0);
    Series::reference(label, stroke, points.iter().map(|point| (point.0, scale * shape(point.0))))
}

/// Panel 1(b).
pub(super) fn logarithmic(lab: &Lab<'_>) -> Result<Panel, Error> {
    let horizons = [100, 200, 500, 1000, 2000, 5000, 10_000];
    let curves =
        Horizons::run(lab, &Scenario::default(), &horizons, 2 * DRAWS, 1.0)?.quantiles(lab, Metric::Regret);
    let exponent = curves.estimate(fit::power);
    let logarithm: Vec<f64> = curves.xs.iter().map(|&horizon| 1.0 + log(horizon)).collect();
    let series = [
        Series::measured("measured, σ/G = 0.05", 0, curves.points()),
        reference("c (1 + ln T)", Stroke::Dotted, &curves.points(), 1.0, |horizon| 1.0 + log(horizon)),
    ];
    Ok(Panel {
        name: "1b",
        claim: "The regret's quantile grows like log T.",
        measured: format!(
            "It grows like T to the power {exponent}. Over these horizons 1 + ln T has the power {:.2}, and √T has 0.5.",
            fit::power(&curves.xs, &logarithm)
        ),
        choices: format!(
            "{} draws. {COSTS} That choice decides the result: see Figure 6. The reference passes through the first point.",
            curves.draws.len()
        ),
        ruling: rules::grows_like_a_logarithm(exponent),
        figure: Figure::new(
            "1(b) Regret against the horizon",
            Axis::log("horizon T"),
            Axis::linear(lab.quantile_label("regret")),
            series,
        ),
    })
}

/// Panel 5.
pub(super) fn primal_dual_steps(lab: &Lab<'_>) -> Result<Panel, Error> {
    let learners = [
        ("printed step", LearnerName::Paper, 1),
        ("primal-dual, step 1/√T", LearnerName::PrimalDual, 0),
        ("drift-plus-penalty", LearnerName::DriftPlusPenalty, 2),
    ];
    let mut series = Vec::new();
    let mut guides = Vec::new();
    let mut exponents = Vec::new();
    let mut measured = Vec::new();
    for (label, name, colour) in learners {
        let scenario = Scenario { learner: name.into(), ..Scenario::constrained() };
        let runs =
            Horizons::run(lab, &scenario, &[2000, 5000, 10_000, 20_000, 50_000], DRAWS / 2, LONG_RUN_SHARE)?;
        let regrets = runs.quantiles(lab, Metric::Regret);
        let exponent = regrets.estimate(fit::power);
        let violations = runs.quantiles(lab, Metric::Violation).points();
        let violation = violations.iter().map(|point| point.1 / point.0.sqrt()).fold(0.0, f64::max);
        measured.push(format!("{label}: exponent {exponent}, violation at most {violation:.2} √T"));
        exponents.push(exponent);
        series.push(Series::measured(label, colour, regrets.points()));
        // The guides stand a little apart from the curves, so that both can be seen.
        match name {
            LearnerName::Paper => {
                guides
                    .push(reference("slope 1: T", Stroke::Dashed, &regrets.points(), 1.8, |horizon| horizon))
            }
            LearnerName::PrimalDual => {
                guides.push(reference("slope 1/2: √T", Stroke::Dotted, &regrets.points(), 0.6, f64::sqrt))
            }
            _ => {}
        }
    }
    series.extend(guides);
    Ok(Panel {
        name: "5",
        claim: "With Theorem 3's printed step the regret grows like T, not √T. Steps of order 1/√T repair it.",
        measured: measured.join("; ") + ".",
        choices:
            "The problem of Figure 3(a), with a tenth of the trials. The repaired steps are D/(G√T) and 1/√T."
                .to_owned(),
        ruling: rules::printed_step_is_linear(exponents[0], &exponents[1..]),
        figure: Figure::new(
            "5 The printed and the repaired primal-dual steps",
            Axis::log("horizon T"),
            Axis::log(lab.quantile_label("regret")),
            series,
        ),
    })
}

/// Panel 6.
pub(super) fn switching(lab: &Lab<'_>) -> Result<Panel, Error> {
    let run = |name: LearnerName| {
        let losses = Losses { costs: Costs::Switching, size: 0.9, ..Losses::default() };
        let scenario =
            Scenario { losses, noise: Noise::gaussian(1.5), learner: name.into(), ..Scenario::default() };
        Horizons::run(lab, &scenario, &[1000, 3000, 10_000, 30_000, 100_000], DRAWS / 2, LONG_RUN_SHARE)
    };
    let paper_runs = run(LearnerName::Paper)?;
    let damped_runs = run(LearnerName::Damped)?;
    let paper = paper_runs.quantiles(lab, Metric::Regret);
    let damped = damped_runs.quantiles(lab, Metric::Regret);
    let last = paper.xs.len() - 1;
    let exponent = paper.estimate(fit::power);
    let gain = mean(paper.draws.iter().zip(&damped.draws).map(|(paper, damped)| paper[last] - damped[last]));
    let series = [
        Series::measured("paper's step", 1, paper.points()),
        Series::new("its bound B1+", Stroke::Dashed, 1, paper_runs.bounds("theorem_1_plus")),
        reference("slope 1/2: √T", Stroke::Dotted, &paper.points(), 0.7, f64::sqrt),
        Series::new("B2, for the damped step", Stroke::Dashed, 0, damped_runs.bounds("damped")),
    ];
    let title = "6 The paper's step and the damped step, on switching losses";
    Ok(Panel {
        name: "6",
        claim: "When the losses switch, the √T in Theorem 1 is real for the paper's step, and the damped step removes it.",
        measured: format!(
            "With the paper's step the quantile grows like T to the power {exponent}, and reaches {}. With the damped step it ends at {}.",
            number(paper.points()[last].1),
            number(damped.points()[last].1)
        ),
        choices: "The cost is 0.9 on the first axis, and its opposite from half time. σ = 1.5, the best damping for each T, and a tenth of the \
                  trials. The damped step's regret turns negative, so it has a linear axis of its own."
            .to_owned(),
        ruling: rules::damping_removes_the_root(exponent, gain),
        figure: Figure::new(title, Axis::log("horizon T"), Axis::log(lab.quantile_label("regret")), series)
            .with_right_axis(Axis::linear("the same, with the damped step"), [Series::measured("damped step (right axis)", 0, damped.points())]),
    })
}
