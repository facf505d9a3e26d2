//! Experiment 1 at four noise levels: Theorem 1, and our certificates.

use regretta::bounds::{Constants, Problem};
use regretta_report::{Axis, Figure, Series, Stroke};
use regretta_sim::scenario::Noise;
use regretta_sim::statistics::Rate;
use regretta_sim::{Finding, Findings, Metric, Scenario};

use super::lab::{Curves, Lab, mean};
use super::{Panel, rules};
use crate::Error;
use crate::simulate::fit::Estimate;
use crate::text::percent;

const RATIOS: [f64; 4] = [0.01, 0.05, 0.1, 0.5];
/// The regret moves by about 15% with the draw of the costs, so this many pin it to a tenth.
const DRAWS: u64 = 8;
pub(super) const COSTS: &str =
    "Each draw of the costs is uniform on the sphere of radius 2, and is shared by its trials.";

fn noise(ratio: f64) -> f64 {
    ratio * Constants::default().gradient_bound
}

fn problem(ratio: f64, delta: f64) -> Result<Problem, Error> {
    Ok(Constants { noise: noise(ratio), delta, ..Constants::default() }.problem()?)
}

pub(super) fn bound<'a>(findings: &'a Findings, key: &str) -> Option<&'a Finding> {
    findings.bounds.iter().find(|(held, _)| *held == key).map(|(_, finding)| finding)
}

type Pick = fn(&Findings) -> Option<&Finding>;
const THEOREM_1: Pick = |findings| bound(findings, "theorem_1");
const AZUMA: Pick = |findings| bound(findings, "azuma");
const C1: Pick = |findings| findings.certificates.get(&Metric::Certificate);

fn value(pick: Pick, findings: &Findings) -> f64 {
    pick(findings).and_then(Finding::number).unwrap_or(f64::NAN)
}

fn listed(estimates: &[Estimate]) -> String {
    estimates.iter().map(Estimate::to_string).collect::<Vec<_>>().join(", ")
}

/// For each noise level, the findings of each draw.
struct Levels<'a> {
    lab: &'a Lab<'a>,
    runs: Vec<Vec<Findings>>,
}

/// Panels 1(a) and 4.
pub(super) fn panels(lab: &Lab<'_>) -> Result<[Panel; 2], Error> {
    let run = |ratio| {
        let scenario = Scenario {
            noise: Noise::gaussian(noise(ratio)),
            deep_tail: lab.deep_tail(2, 64),
            ..Scenario::default()
        };
        lab.over_draws(&scenario, lab.deep_draws(DRAWS), lab.trials(1.0), |draw| draw.findings)
    };
    let levels = Levels { lab, runs: RATIOS.into_iter().map(run).collect::<Result<_, _>>()? };
    Ok([levels.tails()?, levels.certificates()])
}

impl Levels<'_> {
    fn means(&self, measure: impl Fn(&Findings) -> f64) -> Vec<Estimate> {
        self.runs.iter().map(|draws| mean(draws.iter().map(&measure))).collect()
    }

    fn over_truth(&self, pick: Pick) -> Vec<Estimate> {
        self.means(|findings| value(pick, findings) / self.lab.quantile(findings, Metric::Regret))
    }

    /// A guarantee holds on each draw, so the misses of all the draws are counted together.
    fn miss_rates(&self, pick: Pick) -> Vec<Estimate> {
        let pooled = |draws: &Vec<Findings>| {
            let trials = (draws.len() * draws[0].distributions[&Metric::Regret].sorted().len()) as f64;
            let share = mean(
                draws.iter().map(|findings| pick(findings).and_then(|held| held.miss_rate).unwrap_or(1.0)),
            );
            let Rate { value, interval } = Rate::new((share.value * trials).round() as u64, trials as u64);
            Estimate { value, interval }
        };
        self.runs.iter().map(pooled).collect()
    }

    fn worst_miss(&self, pick: Pick) -> String {
        let worst = self.miss_rates(pick).into_iter().max_by(|a, b| a.value.total_cmp(&b.value));
        worst.map_or(String::new(), |Estimate { value, interval: [low, high] }| {
            format!("{} [{}, {}]", percent(value), percent(low), percent(high))
        })
    }

    fn tails(&self) -> Result<Panel, Error> {
        let lab = self.lab;
        let curve = |value: &dyn Fn(f64) -> Result<Option<f64>, Error>| -> Result<Vec<(f64, f64)>, Error> {
            lab.deep_deltas()
                .into_iter()
                .map(|delta| Ok((delta, value(delta)?.unwrap_or(f64::NAN))))
                .collect()
        };
        let mut series = Vec::new();
        for (colour, (ratio, draws)) in RATIOS.into_iter().zip(&self.runs).enumerate() {
            let measured = lab.deep_curves(draws, Metric::Regret).points();
            series.push(Series::measured(format!("measured, σ/G = {ratio}"), colour, measured));
            let theorem = curve(&|delta| Ok(problem(ratio, delta)?.theorem_1().value))?;
            series.push(Series::new(format!("Theorem 1, σ/G = {ratio}"), Stroke::Dashed, colour, theorem));
        }
        let azuma = curve(&|delta| Ok(problem(0.5, delta)?.azuma(None)?.reference))?;
        series.push(Series::reference("Azuma (no guarantee)", Stroke::Dotted, azuma));
        let deepest = |pair: &[Series]| {
            let [measured, theorem] =
                [&pair[0], &pair[1]].map(|series| series.points[series.points.len() - 1].1);
            format!("{:.1}", theorem / measured)
        };
        let theorem = self.over_truth(THEOREM_1);
        let azuma = self.over_truth(AZUMA);
        Ok(Panel {
            name: "1a",
            claim: "The quantiles track Theorem 1's bound at all noise levels, and stay well below Azuma's when the noise is small.",
            measured: format!(
                "Theorem 1's worst miss rate is {}. At the four noise levels the bound is {} times the {}, and Azuma's curve is {} times. \
                 At the deepest δ the bound is {} times the quantile.",
                self.worst_miss(THEOREM_1),
                listed(&theorem),
                lab.quantile_label("regret"),
                listed(&azuma),
                series.chunks_exact(2).map(deepest).collect::<Vec<_>>().join(", ")
            ),
            choices: format!(
                "T = 1000, and {} draws. {COSTS} The curves are from subset simulation. Gaussian noise is unbounded, so Azuma's curve is only a reference.",
                self.runs[0].len()
            ),
            ruling: rules::tracks_theorem_1(&self.miss_rates(THEOREM_1), lab.delta, &theorem, &azuma[..3]),
            figure: Figure::new(
                "1(a) Regret quantiles and Theorem 1",
                Axis::log("failure probability δ"),
                Axis::log("regret"),
                series,
            ),
        })
    }

    fn certificates(&self) -> Panel {
        let lab = self.lab;
        let curve = |pick: Pick| {
            let means = self.means(|findings| value(pick, findings));
            RATIOS.into_iter().zip(means).map(|(ratio, mean)| (ratio, mean.value))
        };
        let quantiles = |draws: &Vec<Findings>| {
            draws.iter().map(|findings| lab.quantile(findings, Metric::Regret)).collect()
        };
        let truth = Curves::new(RATIOS.into_iter().zip(self.runs.iter().map(quantiles)));
        let series = [
            Series::reference("Azuma (no guarantee)", Stroke::Dotted, curve(AZUMA)),
            Series::new("Theorem 1 (B1)", Stroke::Dashed, 1, curve(THEOREM_1)),
            Series::new("B1+", Stroke::Dashed, 4, curve(|findings| bound(findings, "theorem_1_plus"))),
            Series::new("certificate C1, median", Stroke::Marked, 2, curve(C1)),
            Series::new(
                "certificate C2, median",
                Stroke::Marked,
                3,
                curve(|findings| findings.certificates.get(&Metric::OneComparatorCertificate)),
            ),
            Series::measured("true quantile", 0, truth.points()),
        ];
        let over_theorem = self.means(|findings| value(C1, findings) / value(THEOREM_1, findings));
        Panel {
            name: "4",
            claim: "A certificate computed from the run is valid, and closer to the truth than a bound computed in advance.",
            measured: format!(
                "The median of C1 is {} times the true quantile, and its worst miss rate is {}.",
                listed(&self.over_truth(C1)),
                self.worst_miss(C1)
            ),
            choices: "The draws of Figure 1(a), with plain trials.".to_owned(),
            ruling: rules::certificate_is_closer(&self.miss_rates(C1), lab.delta, &over_theorem),
            figure: Figure::new(
                "4 Certificates, bounds and the truth",
                Axis::log("noise ratio σ/G"),
                Axis::log(lab.quantile_label("regret")),
                series,
            ),
        }
    }
}
