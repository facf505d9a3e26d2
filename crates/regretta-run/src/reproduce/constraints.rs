//! Experiment 3. Its results depend much on the constraints, so each panel draws them many times.

use libm::log;
use regretta_report::{Axis, Figure, Series, Stroke};
use regretta_sim::scenario::{Constraints, LearnerName};
use regretta_sim::{Metric, Scenario};

use super::confidence::through_ends;
use super::growth::reference;
use super::lab::{Curves, Draw, Lab, mean};
use super::{Panel, rules};
use crate::Error;
use crate::simulate::fit::{self, Estimate};

/// The violation varies between draws by about its own size, so it takes this many to pin its mean to a few percent.
const DRAWS: u64 = 400;
/// With that many draws, this share of the trials gives each draw 96: whole SIMD blocks, and a resolved quantile.
const TRIAL_SHARE: f64 = 3.84;
const DEEP_DRAWS: u64 = 6;
/// The trials drawn in the scatter plot.
const DOTS: usize = 2000;
const CHOICES: &str = "T = 1000 and the printed steps. Each cost is minus the first axis plus a point on the sphere of radius 0.5, so G = 1.5. \
    The constraints' normals are random and lean towards the first axis, and the first few are the same for every m. \
    The regret is against the best feasible point.";

fn as_printed(constraints: Constraints) -> Scenario {
    Scenario {
        learner: LearnerName::Paper.into(),
        constraints: Some(constraints),
        certificates: false,
        ..Scenario::constrained()
    }
}

fn over_draws<T>(
    lab: &Lab<'_>,
    constraints: Constraints,
    measure: impl Fn(Draw) -> T,
) -> Result<Vec<T>, Error> {
    let trials = lab.trials(TRIAL_SHARE);
    lab.over_draws(&as_printed(constraints), lab.draws(DRAWS, trials), trials, measure)
}

fn pairs(draw: &Draw) -> [Vec<f64>; 2] {
    [Metric::Regret, Metric::Violation].map(|metric| draw.samples.column(metric).collect())
}

/// Panel 3(a).
pub(super) fn joint(lab: &Lab<'_>) -> Result<Panel, Error> {
    let correlations = over_draws(lab, Constraints::default(), |draw| {
        let [regrets, violations] = pairs(&draw);
        fit::correlation(&regrets, &violations)
    })?;
    let correlation = mean(correlations.iter().copied());
    let shown =
        lab.over_draws(&as_printed(Constraints::default()), 1, lab.trials(1.0), |draw| draw)?.swap_remove(0);
    let [regret_line, violation_line] =
        [Metric::Regret, Metric::Violation].map(|metric| lab.quantile(&shown.findings, metric));
    let [regrets, violations] = pairs(&shown);
    let dots: Vec<(f64, f64)> = regrets.into_iter().zip(violations).take(DOTS).collect();
    let left = dots.iter().fold(f64::MAX, |left, dot| left.min(dot.0));
    let right = dots.iter().fold(f64::MIN, |right, dot| right.max(dot.0));
    let top = dots.iter().fold(0.0_f64, |top, dot| top.max(dot.1));
    let series = [
        Series::new(format!("{} trials of the first draw", dots.len()), Stroke::Scatter, 0, dots),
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
    Ok(Panel {
        name: "3a",
        claim: "Regret and violation are weakly correlated, as Theorem 3's separate probability budgets suggest.",
        measured: format!("Within a draw, their correlation is {correlation} on average."),
        choices: format!(
            "m = 5, ζ = 0.15, and {} draws of the costs and the constraints. {CHOICES}",
            correlations.len()
        ),
        ruling: rules::weakly_correlated(correlation),
        figure: Figure::new(
            "3(a) Regret and violation together",
            Axis::linear("regret"),
            Axis::linear("long-run violation"),
            series,
        ),
    })
}

/// Panel 3(b).
pub(super) fn tails(lab: &Lab<'_>) -> Result<Panel, Error> {
    let constraints = Constraints::default();
    let count = constraints.count as f64;
    let level = |delta: f64| log(count / delta);
    let scenario = Scenario { deep_tail: lab.deep_tail(2, 64), ..as_printed(constraints) };
    let draws = lab.over_draws(&scenario, lab.deep_draws(DEEP_DRAWS), 0, |draw| draw.findings)?;
    let [regrets, violations] =
        [Metric::Regret, Metric::Violation].map(|metric| lab.deep_curves(&draws, metric));
    let exponent = regrets
        .estimate(|deltas, ys| fit::shape(&deltas.iter().map(|&delta| level(delta)).collect::<Vec<_>>(), ys));
    let series = [
        Series::measured("regret (left axis)", 0, regrets.points()),
        Series::new(
            "a + b √ln(m/δ)",
            Stroke::Dotted,
            0,
            through_ends(&regrets.points(), |delta| level(delta).sqrt()),
        ),
    ];
    let right = [Series::measured("violation (right axis)", 1, violations.points())];
    Ok(Panel {
        name: "3b",
        claim: "The regret's quantile tracks √(T ln(m/δ)).",
        measured: format!("Fitting a + b ln(m/δ)^p gives p = {exponent}."),
        choices: format!(
            "{} draws of the problem of Figure 3(a), by subset simulation. Most of the regret does not depend on δ, so the fit has an offset. \
             The reference passes through the curve's ends.",
            draws.len()
        ),
        ruling: rules::grows_like_a_root(exponent),
        figure: Figure::new(
            "3(b) The tails of regret and violation",
            Axis::log("failure probability δ"),
            Axis::linear("quantile of the regret"),
            series,
        )
        .with_right_axis(Axis::linear("quantile of the long-run violation"), right),
    })
}

/// Panel 3(c).
pub(super) fn count(lab: &Lab<'_>) -> Result<Panel, Error> {
    let at = |count: usize| {
        let quantiles = |draw: Draw| {
            [Metric::Regret, Metric::Violation].map(|metric| lab.quantile(&draw.findings, metric))
        };
        Ok((count as f64, over_draws(lab, Constraints { count, ..Constraints::default() }, quantiles)?))
    };
    let runs = [1, 3, 5, 10, 20].into_iter().map(at).collect::<Result<Vec<_>, Error>>()?;
    let [regrets, violations] = [0, 1].map(|side| {
        Curves::new(runs.iter().map(|(count, draws)| (*count, draws.iter().map(|pair| pair[side]).collect())))
    });
    let changes: Vec<Estimate> =
        (1..runs.len()).map(|next| violations.estimate(|_, ys| ys[next] - ys[next - 1])).collect();
    let listed = |(count, value, interval)| format!("{} at m = {count}", Estimate { value, interval });
    let series = [Series::measured("regret (left axis)", 0, regrets.points())];
    let right = [Series::measured("violation (right axis)", 1, violations.points())];
    Ok(Panel {
        name: "3c",
        claim: "The violation's quantile falls as constraints are added.",
        measured: format!("It is {}.", violations.points().into_iter().map(listed).collect::<Vec<_>>().join(", ")),
        choices: "ζ = 0.15, and the rest as in Figure 3(a). The result depends on the law of the normals, which the paper does not give.".to_owned(),
        ruling: rules::always_falls(&changes),
        figure: Figure::new("3(c) The number of constraints", Axis::linear("constraints m"), Axis::linear(lab.quantile_label("regret")), series)
            .with_right_axis(Axis::linear(lab.quantile_label("violation")), right),
    })
}

/// Panel 3(d).
pub(super) fn margin(lab: &Lab<'_>) -> Result<Panel, Error> {
    let at = |margin: f64| {
        let mean = |draw: Draw| draw.findings.distributions[&Metric::Violation].describe(lab.delta).mean;
        Ok((margin, over_draws(lab, Constraints { margin, ..Constraints::default() }, mean)?))
    };
    let curves =
        Curves::new([0.05, 0.1, 0.15, 0.3, 0.5].into_iter().map(at).collect::<Result<Vec<_>, Error>>()?);
    let exponent = curves.estimate(|margins, means| fit::power(&margins[..3], &means[..3]));
    let means = curves.points();
    let listed: Vec<String> =
        means.iter().map(|(_, mean, [_, high])| format!("{mean:.2} ± {:.2}", high - mean)).collect();
    let series = [
        Series::measured("measured", 1, means.clone()),
        reference("c / ζ", Stroke::Dotted, &means, 1.0, f64::recip),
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
        measured: format!(
            "The means are {}. From ζ = 0.05 to 0.15 they go like ζ to the power {exponent}; the paper's own two go like −0.38.",
            listed.join(", ")
        ),
        choices: "m = 5, and the rest as in Figure 3(a). The sizes depend on those choices, and were not tuned to the paper's.".to_owned(),
        ruling: rules::falls_like_a_reciprocal(exponent),
        figure: Figure::new("3(d) The Slater margin", Axis::linear("Slater margin ζ"), Axis::linear("mean long-run violation"), series),
    })
}
