//! Experiment 2: the cost of confidence with gradients and with values.

use libm::log;
use regretta_report::{Axis, Figure, Series, Stroke};
use regretta_sim::deep::Population;
use regretta_sim::scenario::LearnerName;
use regretta_sim::{Metric, Scenario};

use super::lab::{Draw, Lab};
use super::{Panel, rules};
use crate::Error;
use crate::simulate::fit::{self, Estimate, Point};
use crate::text::number;

const LEVEL: &str = "ln(1/δ)";

/// `a + b shape(x)` through the first and the last point.
pub(super) fn through_ends(points: &[Point], shape: impl Fn(f64) -> f64) -> Vec<(f64, f64)> {
    let first = points[0];
    let last = points[points.len() - 1];
    let slope = (last.1 - first.1) / (shape(last.0) - shape(first.0));
    points.iter().map(|point| (point.0, first.1 + slope * (shape(point.0) - shape(first.0)))).collect()
}

/// From 0 at the first point to 1 at the last.
fn normalised(points: &[Point]) -> Vec<Point> {
    let place = |value: f64| (value - points[0].1) / (points[points.len() - 1].1 - points[0].1);
    points.iter().map(|&(x, y, ends)| (x, place(y), ends.map(place))).collect()
}

/// Panels 2(a) and 2(b). The problem has nothing to draw, so the populations are the replicates.
pub(super) fn panels(lab: &Lab<'_>) -> Result<[Panel; 2], Error> {
    let bandit = Scenario { certificates: false, deep_tail: lab.deep_tail(16, 128), ..Scenario::bandit() };
    let full = Scenario { learner: LearnerName::Paper.into(), ..bandit.clone() };
    let populations = |scenario| {
        let tail = |draw: Draw| draw.findings.deep_tails[&Metric::Regret].populations().to_vec();
        lab.over_draws(scenario, 1, 0, tail).map(|draws| draws.concat())
    };
    // The two learners' populations of one index share their noise, so they are left out together.
    let pairs: Vec<[Population; 2]> =
        populations(&full)?.into_iter().zip(populations(&bandit)?).map(Into::into).collect();
    let levels: Vec<f64> = lab.deep_deltas().iter().map(|&delta| -log(delta)).collect();
    let quantiles = |kept: &[&[Population; 2]], side: usize| {
        lab.deep_quantiles(&kept.iter().map(|pair| &pair[side]).collect::<Vec<_>>())
    };
    let exponent = |kept: &[&[Population; 2]], side| fit::shape(&levels, &quantiles(kept, side));
    let [full_exponent, bandit_exponent] =
        [0, 1].map(|side| Estimate::over(&pairs, |kept| exponent(kept, side)));
    let difference = Estimate::over(&pairs, |kept| exponent(kept, 1) - exponent(kept, 0));
    let [full, bandit] = [0, 1].map(|side| {
        let point = |(index, &level): (usize, &f64)| {
            Estimate::over(&pairs, |kept| quantiles(kept, side)[index]).at(level)
        };
        levels.iter().enumerate().map(point).collect::<Vec<Point>>()
    });

    let left = [
        Series::measured("bandit (left axis)", 1, bandit.clone()),
        Series::new("the paper's a + b ln(1/δ)", Stroke::Dotted, 1, through_ends(&bandit, |level| level)),
    ];
    let right = [
        Series::measured("full information (right axis)", 0, full.clone()),
        Series::new("the paper's a + b √ln(1/δ)", Stroke::Dashed, 0, through_ends(&full, f64::sqrt)),
    ];
    let growth = Panel {
        name: "2a",
        claim: "The quantile grows like √ln(1/δ) with full information, and like ln(1/δ) with bandit feedback.",
        measured: format!(
            "Fitting a + b ln(1/δ)^p gives p = {full_exponent} with full information and p = {bandit_exponent} for the bandit. \
             The median regrets are {} and {}.",
            number(full[0].1),
            number(bandit[0].1)
        ),
        choices: format!(
            "The loss is (x − 0.3)²/2. The bandit's step is 2/(αt), its centre stays 0.05 inside the set, and it pays at the point probed. \
             The quantiles are from {} populations of subset simulation, down to δ = {:.0e}. Each reference passes through its curve's ends.",
            pairs.len(),
            lab.deep_deltas()[levels.len() - 1]
        ),
        ruling: rules::root_against_line(full_exponent, bandit_exponent),
        figure: Figure::new(
            "2(a) The cost of confidence",
            Axis::linear(LEVEL),
            Axis::linear("quantile of the bandit's regret"),
            left,
        )
        .with_right_axis(Axis::linear("quantile with full information"), right),
    };
    let unit = normalised(&full);
    let series = [
        Series::measured("full information", 0, unit.clone()),
        Series::measured("bandit", 1, normalised(&bandit)),
        Series::reference("√ln(1/δ)", Stroke::Dashed, through_ends(&unit, f64::sqrt)),
        Series::reference(LEVEL, Stroke::Dotted, through_ends(&unit, |level| level)),
    ];
    let shape = Panel {
        name: "2b",
        claim: "Once normalised, the two tails differ in form: the bandit's exponent is larger by one half.",
        measured: format!("The bandit's exponent minus the other is {difference}."),
        choices: "The populations of Figure 2(a). Each curve runs from 0 at the median to 1 at the deepest quantile.".to_owned(),
        ruling: rules::exponents_differ(difference),
        figure: Figure::new("2(b) The tails, normalised", Axis::linear(LEVEL), Axis::linear("normalised growth"), series),
    };
    Ok([growth, shape])
}
