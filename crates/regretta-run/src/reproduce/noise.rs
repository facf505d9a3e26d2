//! Experiment 1, and our two panels on the same problem.

use libm::log;
use regretta::bounds::Problem;
use regretta_report::{Axis, Figure, Series, Stroke};
use regretta_sim::scenario::{Costs, LearnerName, Losses, Noise};
use regretta_sim::{Finding, Findings, Metric, Scenario};

use super::fit::{self, Point};
use super::{Lab, Panel, Verdict, regret};
use crate::Error;
use crate::simulate::{deltas, quantile_series};
use crate::text::{number, percent};

const RATIOS: [f64; 4] = [0.01, 0.05, 0.1, 0.5];
const GRADIENT_BOUND: f64 = 3.0;
const COSTS: &str = "The costs are uniform on the sphere of radius 2, drawn once and shared by all trials.";

fn problem(ratio: f64, delta: f64) -> Result<Problem, Error> {
    let Scenario { dimension, horizon, .. } = Scenario::default();
    Ok(Problem::new(1.0, GRADIENT_BOUND, ratio * GRADIENT_BOUND, 2.0, dimension, horizon, delta)?)
}

fn bound<'a>(findings: &'a Findings, key: &str) -> Option<&'a Finding> {
    findings.bounds.iter().find(|(held, _)| *held == key).map(|(_, finding)| finding)
}

fn listed(values: impl Iterator<Item = f64>) -> String {
    values.map(|value| format!("{value:.2}")).collect::<Vec<_>>().join(", ")
}

/// Whether a finding's miss rate is shown to be at most `delta`.
fn covers(finding: Option<&Finding>, delta: f64) -> Option<bool> {
    let (value, interval) = finding?.miss_rate.zip(finding?.miss_interval)?;
    fit::Estimate { value, interval }.within(0.0, delta)
}

fn worst_miss<'a>(findings: impl Iterator<Item = Option<&'a Finding>>) -> String {
    let worst = findings
        .flatten()
        .filter_map(|finding| finding.miss_rate.zip(finding.miss_interval))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    worst.map_or(String::new(), |(rate, [low, high])| {
        format!("{} [{}, {}]", percent(rate), percent(low), percent(high))
    })
}

/// Panels 1(a) and 4.
pub(super) fn levels(lab: &Lab<'_>) -> Result<[Panel; 2], Error> {
    let run = |ratio: f64| {
        lab.run(Scenario {
            noise: Noise::gaussian(ratio * GRADIENT_BOUND),
            certificates: true,
            ..lab.sized(Scenario::default())
        })
    };
    let runs = RATIOS.into_iter().map(run).collect::<Result<Vec<_>, _>>()?;
    let truth: Vec<Point> =
        RATIOS.into_iter().zip(&runs).map(|(ratio, run)| lab.point(ratio, run, Metric::Regret)).collect();
    Ok([tails(lab, &runs, &truth)?, certificates(lab, &runs, &truth)])
}

fn tails(lab: &Lab<'_>, runs: &[Findings], truth: &[Point]) -> Result<Panel, Error> {
    let grid = deltas(regret(&runs[0]));
    let curve = |value: &dyn Fn(f64) -> Result<Option<f64>, Error>| -> Result<Vec<(f64, f64)>, Error> {
        grid.iter().map(|&delta| Ok((delta, value(delta)?.unwrap_or(f64::NAN)))).collect()
    };
    let mut series = Vec::new();
    for (colour, (ratio, run)) in RATIOS.into_iter().zip(runs).enumerate() {
        series
            .push(quantile_series(&format!("measured, σ/G = {ratio}"), colour, regret(run), |delta| delta));
        let theorem = curve(&|delta| Ok(problem(ratio, delta)?.theorem_1().value))?;
        series.push(Series::new(format!("Theorem 1, σ/G = {ratio}"), Stroke::Dashed, colour, theorem));
    }
    series.push(Series::reference(
        "Azuma (no guarantee)",
        Stroke::Dotted,
        curve(&|delta| Ok(problem(0.5, delta)?.azuma(None)?.reference))?,
    ));
    let over_truth = |key| {
        runs.iter()
            .zip(truth)
            .map(move |(run, point)| bound(run, key).and_then(Finding::number).unwrap_or(f64::NAN) / point.1)
    };
    let mut parts: Vec<Option<bool>> =
        runs.iter().map(|run| covers(bound(run, "theorem_1"), lab.delta)).collect();
    parts.extend([
        Some(over_truth("azuma").take(3).all(|ratio| ratio > 5.0)),
        Some(over_truth("theorem_1").all(|ratio| ratio < 5.0)),
    ]);
    Ok(Panel {
        name: "1a",
        claim: "The quantiles track Theorem 1's bound at all noise levels, and stay well below Azuma's when the noise is small.",
        measured: format!(
            "Theorem 1's worst miss rate is {}. At the four noise levels the bound is {} times the {}, and Azuma's curve is {} times.",
            worst_miss(runs.iter().map(|run| bound(run, "theorem_1"))),
            listed(over_truth("theorem_1")),
            lab.quantile_label("regret"),
            listed(over_truth("azuma"))
        ),
        choices: format!(
            "T = 1000. {COSTS} Gaussian noise is unbounded, so Azuma's curve is only a reference."
        ),
        rule: "The bound must be missed less often than δ; \"track\" is taken as within a factor of 5, and \"well below\" as beyond it.",
        verdict: Verdict::of(&parts),
        figure: Figure::new(
            "1(a) Regret quantiles and Theorem 1",
            Axis::log("failure probability δ"),
            Axis::log("regret"),
            series,
        ),
    })
}

fn certificates(lab: &Lab<'_>, runs: &[Findings], truth: &[Point]) -> Panel {
    let values = |pick: &dyn Fn(&Findings) -> Option<&Finding>| -> Vec<(f64, f64)> {
        RATIOS
            .into_iter()
            .zip(runs)
            .map(|(ratio, run)| (ratio, pick(run).and_then(Finding::number).unwrap_or(f64::NAN)))
            .collect()
    };
    let (every, theorem) =
        (values(&|run| run.certificates.get(&Metric::Certificate)), values(&|run| bound(run, "theorem_1")));
    let mut parts: Vec<Option<bool>> =
        runs.iter().map(|run| covers(run.certificates.get(&Metric::Certificate), lab.delta)).collect();
    parts.push(Some(every.iter().zip(&theorem).all(|(certificate, bound)| certificate.1 < bound.1)));
    let measured = format!(
        "The median of C1 is {} times the true quantile, and its worst miss rate is {}.",
        listed(every.iter().zip(truth).map(|(certificate, point)| certificate.1 / point.1)),
        worst_miss(runs.iter().map(|run| run.certificates.get(&Metric::Certificate)))
    );
    let series = [
        Series::reference("Azuma (no guarantee)", Stroke::Dotted, values(&|run| bound(run, "azuma"))),
        Series::new("Theorem 1 (B1)", Stroke::Dashed, 1, theorem),
        Series::new("B1+", Stroke::Dashed, 4, values(&|run| bound(run, "theorem_1_plus"))),
        Series::new("certificate C1, median", Stroke::Marked, 2, every),
        Series::new(
            "certificate C2, median",
            Stroke::Marked,
            3,
            values(&|run| run.certificates.get(&Metric::OneComparatorCertificate)),
        ),
        Series::measured("true quantile", 0, truth.iter().copied()),
    ];
    Panel {
        name: "4",
        claim: "A certificate computed from the run is valid, and closer to the truth than a bound computed in advance.",
        measured,
        choices: "The trials of Figure 1(a).".to_owned(),
        rule: "C1 must be missed less often than δ, and be below Theorem 1 at every noise level.",
        verdict: Verdict::of(&parts),
        figure: Figure::new(
            "4 Certificates, bounds and the truth",
            Axis::log("noise ratio σ/G"),
            Axis::log(lab.quantile_label("regret")),
            series,
        ),
    }
}

/// The regret's quantile at each horizon.
pub(super) fn over_horizons(
    lab: &Lab<'_>,
    scenario: &Scenario,
    horizons: &[u64],
) -> Result<Vec<(Point, Findings)>, Error> {
    let at = |&horizon: &u64| {
        lab.run(Scenario { horizon, ..scenario.clone() })
            .map(|run| (lab.point(horizon as f64, &run, Metric::Regret), run))
    };
    horizons.iter().map(at).collect()
}

pub(super) fn points(runs: &[(Point, Findings)]) -> Vec<Point> {
    runs.iter().map(|(point, _)| *point).collect()
}

/// A curve of the given shape through the first point.
pub(super) fn reference(label: &str, points: &[Point], shape: impl Fn(f64) -> f64) -> Series {
    Series::reference(
        label,
        Stroke::Dotted,
        points.iter().map(|point| (point.0, points[0].1 * shape(point.0) / shape(points[0].0))),
    )
}

/// Panel 1(b).
pub(super) fn growth(lab: &Lab<'_>) -> Result<Panel, Error> {
    let points = points(&over_horizons(
        lab,
        &lab.sized(Scenario::default()),
        &[100, 200, 500, 1000, 2000, 5000, 10_000],
    )?);
    let exponent = fit::power(&points);
    let logarithmic =
        fit::power(&points.iter().map(|&(x, ..)| (x, 1.0 + log(x), [1.0 + log(x); 2])).collect::<Vec<_>>());
    let series = [
        Series::measured("measured, σ/G = 0.05", 0, points.clone()),
        reference("c (1 + ln T)", &points, |horizon| 1.0 + log(horizon)),
    ];
    Ok(Panel {
        name: "1b",
        claim: "The regret's quantile grows like log T.",
        measured: format!(
            "It grows like T to the power {exponent}. Over these horizons 1 + ln T has the power {:.2}, and √T has 0.5.",
            logarithmic.value
        ),
        choices: format!(
            "{COSTS} That choice decides the result: see Figure 6. The reference passes through the first point."
        ),
        rule: "The exponent must be below 0.3, nearer a logarithm's than a square root's.",
        verdict: Verdict::of(&[exponent.within(f64::MIN, 0.3)]),
        figure: Figure::new(
            "1(b) Regret against the horizon",
            Axis::log("horizon T"),
            Axis::linear(lab.quantile_label("regret")),
            series,
        ),
    })
}

/// Panel 6.
pub(super) fn switching(lab: &Lab<'_>) -> Result<Panel, Error> {
    let run = |name: LearnerName| {
        let losses = Losses { costs: Costs::Switching, size: 0.9, ..Losses::default() };
        let scenario = Scenario {
            losses,
            noise: Noise::gaussian(1.5),
            learner: name.into(),
            trials: lab.fewer_trials(),
            ..lab.sized(Scenario::default())
        };
        over_horizons(lab, &scenario, &[1000, 3000, 10_000, 30_000, 100_000])
    };
    let (paper, damped) = (run(LearnerName::Paper)?, run(LearnerName::Damped)?);
    let bounds = |runs: &[(Point, Findings)], key| -> Vec<(f64, f64)> {
        runs.iter().filter_map(|(point, run)| Some((point.0, bound(run, key)?.number()?))).collect()
    };
    let exponent = fit::power(&points(&paper));
    let ((_, paper_end, _), (_, damped_end, [_, damped_high])) =
        (paper[paper.len() - 1].0, damped[damped.len() - 1].0);
    let series = [
        Series::measured("paper's step", 1, points(&paper)),
        Series::new("its bound B1+", Stroke::Dashed, 1, bounds(&paper, "theorem_1_plus")),
        Series::measured("damped step", 0, points(&damped)),
        Series::new("its bound B2", Stroke::Dashed, 0, bounds(&damped, "damped")),
    ];
    Ok(Panel {
        name: "6",
        claim: "When the losses switch, the √T in Theorem 1 is real for the paper's step, and the damped step removes it.",
        measured: format!(
            "With the paper's step the quantile grows like T to the power {exponent}, and reaches {}. With the damped step it ends at {}.",
            number(paper_end),
            number(damped_end)
        ),
        choices: format!(
            "The cost is 0.9 on the first axis, and its opposite from half time. σ = 1.5, the best damping for each T, and {} trials.",
            lab.fewer_trials()
        ),
        rule: "The paper's exponent must be above 0.3, and the damped step must end lower. A negative regret beats every fixed point.",
        verdict: Verdict::of(&[exponent.within(0.3, f64::MAX), Some(damped_high < paper_end)]),
        figure: Figure::new(
            "6 The paper's step and the damped step, on switching losses",
            Axis::log("horizon T"),
            Axis::linear(lab.quantile_label("regret")),
            series,
        ),
    })
}
