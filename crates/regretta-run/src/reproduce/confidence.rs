//! Experiment 2: the cost of confidence with gradients and with values.

use libm::log;
use regretta_report::{Axis, Figure, Series, Stroke};
use regretta_sim::Scenario;
use regretta_sim::scenario::LearnerName;

use super::{Lab, Panel, Verdict, fit, regret};
use crate::Error;
use crate::simulate::quantile_series;
use crate::text::number;

const LEVEL: &str = "ln(1/δ)";

/// From 0 at the first point to 1 at the last.
fn normalised(mut series: Series) -> Series {
    let (first, last) = (series.points[0].1, series.points[series.points.len() - 1].1);
    let values =
        series.points.iter_mut().map(|point| &mut point.1).chain(series.intervals.iter_mut().flatten());
    values.for_each(|value| *value = (*value - first) / (last - first));
    series
}

/// Panels 2(a) and 2(b).
pub(super) fn panels(lab: &Lab<'_>) -> Result<[Panel; 2], Error> {
    let scenario = Scenario { trials: 2 * lab.job.trials, ..lab.sized(Scenario::bandit()) };
    let (full, bandit) =
        (lab.run(Scenario { learner: LearnerName::Paper.into(), ..scenario.clone() })?, lab.run(scenario)?);
    let (full, bandit) = (regret(&full), regret(&bandit));
    let series = [("full information", 0, full), ("bandit", 1, bandit)]
        .map(|(label, colour, regret)| quantile_series(label, colour, regret, |delta| -log(delta)));
    let (full_exponent, bandit_exponent) = (fit::tail_exponent(full, 1.0), fit::tail_exponent(bandit, 1.0));
    let levels: Vec<f64> = series[0].points.iter().map(|point| point.0).collect();
    let references = [
        Series::reference("√ln(1/δ)", Stroke::Dashed, levels.iter().map(|&level| (level, level.sqrt()))),
        Series::reference(LEVEL, Stroke::Dotted, levels.iter().map(|&level| (level, level))),
    ];
    let exponents = format!(
        "Fitting a + b ln(1/δ)^p gives p = {full_exponent} with full information and p = {bandit_exponent} for the bandit."
    );
    let growth = Panel {
        name: "2a",
        claim: "The quantile grows like √ln(1/δ) with full information, and like ln(1/δ) with bandit feedback.",
        measured: format!(
            "{exponents} The median regrets are {} and {}.",
            number(full.median()),
            number(bandit.median())
        ),
        choices: format!(
            "The loss is (x − 0.3)²/2, with {} trials. The bandit's step is 2/(αt), its centre stays 0.05 inside the set, and it pays at the point probed. \
             Intervals are from a bootstrap.",
            2 * lab.job.trials
        ),
        rule: "A square root means p below 0.75, and linear means p above it.",
        verdict: Verdict::of(&[full_exponent.within(0.0, 0.75), bandit_exponent.within(0.75, f64::MAX)]),
        figure: Figure::new(
            "2(a) The cost of confidence",
            Axis::linear(LEVEL),
            Axis::log("quantile of the regret"),
            series.clone(),
        ),
    };
    let [low, high] = [0, 1].map(|end| bandit_exponent.interval[end] - full_exponent.interval[1 - end]);
    let gap = fit::Estimate { value: bandit_exponent.value - full_exponent.value, interval: [low, high] };
    let shape = Panel {
        name: "2b",
        claim: "Once normalised, the two tails differ in form: the bandit's exponent is larger by one half.",
        measured: format!("The bandit's exponent minus the other is {gap}."),
        choices: "The trials of Figure 2(a). Each curve runs from 0 at the median to 1 at the last quantile that is resolved.".to_owned(),
        rule: "The difference must be above 0.25.",
        verdict: Verdict::of(&[gap.within(0.25, f64::MAX)]),
        figure: Figure::new("2(b) The tails, normalised", Axis::linear(LEVEL), Axis::linear("normalised growth"), series.into_iter().chain(references).map(normalised)),
    };
    Ok([growth, shape])
}
