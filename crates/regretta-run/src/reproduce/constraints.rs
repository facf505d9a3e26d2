//! Experiment 3, and our panel on the size of its steps.

use libm::log;
use regretta_report::{Axis, Figure, Series, Stroke};
use regretta_sim::scenario::{Constraints, LearnerName};
use regretta_sim::{Metric, Scenario};

use super::fit::{self, Point};
use super::noise::{over_horizons, points, reference};
use super::{Lab, Panel, Verdict, regret};
use crate::Error;
use crate::simulate::quantile_series;
use crate::text::{interval, number, percent};

/// The trials drawn in the scatter plot.
const DOTS: usize = 2000;
const CHOICES: &str = "T = 1000 and the printed steps. Each cost is minus the first axis plus a point on the sphere of radius 0.5, drawn once, so G = 1.5. \
    The constraints' normals are random and lean towards the first axis, and the first few are the same for every m. \
    The regret is against the best feasible point.";

fn as_printed(lab: &Lab<'_>, constraints: Constraints) -> Scenario {
    Scenario {
        learner: LearnerName::Paper.into(),
        constraints: Some(constraints),
        ..lab.sized(Scenario::constrained())
    }
}

/// Panels 3(a) and 3(b).
pub(super) fn joint(lab: &Lab<'_>) -> Result<[Panel; 2], Error> {
    let mut pairs = Vec::new();
    let run = lab.run_with(as_printed(lab, Constraints::default()), |samples| {
        pairs.extend(samples.column(Metric::Regret).zip(samples.column(Metric::Violation)))
    })?;
    let [(_, regret_line, regret_interval), (_, violation_line, violation_interval)] =
        [Metric::Regret, Metric::Violation].map(|metric| lab.point(0.0, &run, metric));
    let correlation = fit::correlation(&pairs);
    pairs.truncate(DOTS);
    let (left, top) =
        pairs.iter().fold((f64::MAX, 0.0_f64), |(left, top), pair| (left.min(pair.0), top.max(pair.1)));
    let right = pairs.iter().fold(f64::MIN, |right, pair| right.max(pair.0));
    let series = [
        Series::new(format!("the first {} trials", pairs.len()), Stroke::Scatter, 0, pairs),
        Series::new(
            lab.quantile_label("regret"),
            Stroke::Dashed,
            1,
            [(regret_line, 0.0), (regret_line, top)],
        ),
        Series::new(
            lab.quantile_label("violation"),
            Stroke::Dotted,
            6,
            [(left, violation_line), (right, violation_line)],
        ),
    ];
    let scatter = Panel {
        name: "3a",
        claim: "Regret and violation are weakly correlated, as Theorem 3's separate probability budgets suggest.",
        measured: format!(
            "Their correlation is {correlation}. Their quantiles are {} [{}] and {} [{}].",
            number(regret_line),
            interval(regret_interval),
            number(violation_line),
            interval(violation_interval)
        ),
        choices: format!("m = 5 and ζ = 0.15. {CHOICES}"),
        rule: "Weak means within ±0.3. A union bound holds at any correlation, so this tests nothing in the theorem.",
        verdict: Verdict::of(&[correlation.within(-0.3, 0.3)]),
        figure: Figure::new(
            "3(a) Regret and violation together",
            Axis::linear("regret"),
            Axis::linear("long-run violation"),
            series,
        ),
    };

    let regrets = quantile_series("regret", 0, regret(&run), |delta| delta);
    let levels: Vec<Point> = regrets
        .points
        .iter()
        .zip(&regrets.intervals)
        .map(|(&(delta, value), &interval)| (delta, value, interval))
        .collect();
    let exponent = fit::power(
        &levels
            .iter()
            .map(|&(delta, value, interval)| (log(5.0 / delta), value, interval))
            .collect::<Vec<_>>(),
    );
    let violations =
        quantile_series("long-run violation", 1, &run.distributions[&Metric::Violation], |delta| delta);
    let series = [regrets, violations, reference("c √(T ln(m/δ))", &levels, |delta| log(5.0 / delta).sqrt())];
    let tails = Panel {
        name: "3b",
        claim: "The regret's quantile tracks √(T ln(m/δ)).",
        measured: format!("It grows like ln(m/δ) to the power {exponent}."),
        choices: "The trials of Figure 3(a). The reference passes through the median.".to_owned(),
        rule: "The exponent must be between 0.35 and 0.65.",
        verdict: Verdict::of(&[exponent.within(0.35, 0.65)]),
        figure: Figure::new(
            "3(b) The tails of regret and violation",
            Axis::log("failure probability δ"),
            Axis::linear("quantile"),
            series,
        ),
    };
    Ok([scatter, tails])
}

/// Panel 3(c).
pub(super) fn count(lab: &Lab<'_>) -> Result<Panel, Error> {
    let (mut regrets, mut violations) = (Vec::new(), Vec::new());
    for count in [1, 3, 5, 10, 20] {
        let run = lab.run(as_printed(lab, Constraints { count, ..Constraints::default() }))?;
        regrets.push(lab.point(count as f64, &run, Metric::Regret));
        violations.push(lab.point(count as f64, &run, Metric::Violation));
    }
    let falls = |pair: &[Point]| {
        let ((.., [low, high]), (.., [next_low, next_high])) = (pair[0], pair[1]);
        if next_high < low { Some(true) } else { (next_low > high).then_some(false) }
    };
    let parts: Vec<Option<bool>> = violations.windows(2).map(falls).collect();
    let listed: Vec<String> = violations
        .iter()
        .map(|&(count, value, ends)| format!("{} [{}] at m = {count}", number(value), interval(ends)))
        .collect();
    let series =
        [Series::measured("regret", 0, regrets), Series::measured("long-run violation", 1, violations)];
    Ok(Panel {
        name: "3c",
        claim: "The violation's quantile falls as constraints are added.",
        measured: format!("It is {}.", listed.join(", ")),
        choices: "ζ = 0.15, and the rest as in Figure 3(a). The result depends on the normals, which the paper does not give.".to_owned(),
        rule: "It must fall from each m to the next.",
        verdict: Verdict::of(if parts.contains(&Some(false)) { &[Some(false)] } else { &parts }),
        figure: Figure::new("3(c) The number of constraints", Axis::linear("constraints m"), Axis::linear(format!("{} quantile", percent(1.0 - lab.delta))), series),
    })
}

/// Panel 3(d).
pub(super) fn margin(lab: &Lab<'_>) -> Result<Panel, Error> {
    let mean_at = |margin: f64| {
        let violation = lab
            .run(as_printed(lab, Constraints { margin, ..Constraints::default() }))?
            .distributions[&Metric::Violation]
            .describe(lab.delta);
        Ok((margin, violation.mean, violation.mean_interval.unwrap_or([violation.mean; 2])))
    };
    let means =
        [0.05, 0.1, 0.15, 0.3, 0.5].into_iter().map(mean_at).collect::<Result<Vec<Point>, Error>>()?;
    let exponent = fit::power(&means[..3]);
    let listed: Vec<String> =
        means.iter().map(|(_, mean, [_, high])| format!("{mean:.2} ± {:.2}", high - mean)).collect();
    let series = [
        Series::measured("measured", 1, means.clone()),
        reference("c / ζ", &means, f64::recip),
        Series::new(
            "the paper's figures",
            Stroke::Marked,
            6,
            [(0.05, 10.19), (0.15, 6.73), (0.3, 0.0), (0.5, 0.0)],
        ),
    ];
    Ok(Panel {
        name: "3d",
        claim: "The mean violation falls like 1/ζ: 10.19 at ζ = 0.05, 6.73 at 0.15, and 0 from 0.3.",
        measured: format!("The means are {}. From ζ = 0.05 to 0.15 they go like ζ to the power {exponent}; the paper's own two go like −0.38.", listed.join(", ")),
        choices: "m = 5, and the rest as in Figure 3(a). The sizes depend on those choices, and were not tuned to the paper's.".to_owned(),
        rule: "The exponent must be between −1.25 and −0.75.",
        verdict: Verdict::of(&[exponent.within(-1.25, -0.75)]),
        figure: Figure::new("3(d) The Slater margin", Axis::linear("Slater margin ζ"), Axis::linear("mean long-run violation"), series),
    })
}

/// Panel 5.
pub(super) fn steps(lab: &Lab<'_>) -> Result<Panel, Error> {
    let learners = [
        ("printed step", LearnerName::Paper),
        ("primal-dual, step 1/√T", LearnerName::PrimalDual),
        ("drift-plus-penalty", LearnerName::DriftPlusPenalty),
    ];
    let (mut series, mut parts, mut measured) = (Vec::new(), Vec::new(), Vec::new());
    for ((label, name), colour) in learners.into_iter().zip([1, 0, 2]) {
        let scenario = Scenario {
            learner: name.into(),
            trials: lab.fewer_trials(),
            ..lab.sized(Scenario::constrained())
        };
        let runs = over_horizons(lab, &scenario, &[2000, 5000, 10_000, 20_000, 50_000])?;
        let exponent = fit::power(&points(&runs));
        let violation = runs
            .iter()
            .map(|((horizon, ..), run)| lab.point(0.0, run, Metric::Violation).1 / horizon.sqrt())
            .fold(0.0, f64::max);
        parts.push(if name == LearnerName::Paper {
            exponent.within(0.8, f64::MAX)
        } else {
            exponent.within(f64::MIN, 0.65)
        });
        measured.push(format!("{label}: exponent {exponent}, violation at most {violation:.2} √T"));
        series.push(Series::measured(label, colour, points(&runs)));
    }
    Ok(Panel {
        name: "5",
        claim: "With Theorem 3's printed step the regret grows like T, not √T. Steps of order 1/√T repair it.",
        measured: measured.join("; ") + ".",
        choices: format!(
            "The problem of Figure 3(a), with {} trials. The repaired steps are D/(G√T) and 1/√T.",
            lab.fewer_trials()
        ),
        rule: "The printed step's exponent must be above 0.8, and the other two below 0.65.",
        verdict: Verdict::of(&parts),
        figure: Figure::new(
            "5 The printed and the repaired primal-dual steps",
            Axis::log("horizon T"),
            Axis::log(lab.quantile_label("regret")),
            series,
        ),
    })
}
