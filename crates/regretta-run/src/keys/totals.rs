//! What the keys' figures come to.

use serde::Serialize;

use super::outcome::KeyResult;
use crate::figures::{Bound, Coverage, Figures};
use crate::text::{self, Fact, fact, number};

const RMSE: &str = "RMSE";

#[derive(Serialize)]
struct Certificate {
    #[serde(flatten)]
    bound: Bound,
    reason: Option<String>,
}

/// Each mean weighs a key by its rounds, or by its rows' weights.
#[derive(Serialize)]
pub(super) struct Totals {
    pub(super) rounds: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    mean_loss: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mean_reward: Option<f64>,
    regret: Option<f64>,
    certificate: Certificate,
    #[serde(skip_serializing_if = "Option::is_none")]
    interval: Option<Coverage>,
    limit_met: Option<bool>,
    unscored: u64,
    /// The rival's name, and each key's loss over its rival's, from the least up.
    #[serde(skip)]
    pub(super) ratios: (String, Vec<f64>),
    /// What those are ratios of.
    #[serde(skip)]
    pub(super) measure: &'static str,
    #[serde(skip)]
    least_coverage: f64,
    /// If there are lifts, the keys that have a verdict.
    #[serde(skip)]
    verdicts: Option<usize>,
    #[serde(skip)]
    missed_limits: usize,
    #[serde(skip)]
    confidence: f64,
}

fn sum_above(first: f64, second: f64) -> f64 {
    if first == 0.0 || second == 0.0 { first + second } else { (first + second).next_up() }
}

fn weighted_mean(values: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let (sum, total) =
        values.fold((0.0, 0.0), |(sum, total), (value, weight)| (sum + value * weight, total + weight));
    (total > 0.0).then(|| sum / total)
}

impl Totals {
    pub(super) fn of(keys: &[KeyResult], delta: f64) -> Self {
        let all = || keys.iter().map(|key| &key.figures);
        let scored = || all().filter(|figures| figures.rounds > 0);
        let mean = |of: fn(&Figures) -> Option<f64>| {
            let weight = |own: &Figures| own.weight.unwrap_or(own.rounds as f64);
            weighted_mean(
                scored().filter_map(|own| Some((of(own).filter(|mean| mean.is_finite())?, weight(own)))),
            )
        };
        let bound = |figures: &Figures| figures.certificate.value.filter(|value| value.is_finite());
        // A certificate may count the rewards that have not come at their worst.
        let decided = || all().filter(|figures| figures.rounds + figures.unscored > 0);
        let is_certain = decided().all(|figures| figures.certificate.confidence == 1.0);
        let (uncertified, confidence) =
            (decided().filter(|own| bound(own).is_none()).count(), regretta::confidence(delta));
        let mut comparators = scored().map(|figures| &figures.certificate.comparator);
        let first = comparators.next().map_or("its best fixed decision", String::as_str);
        let comparator = match comparators.all(|own| own == first) {
            true => format!("for each key, {first}"),
            false => format!("for each key its own comparator, which for the first is {first}"),
        };
        let intervals = || all().filter_map(|figures| figures.interval);
        let is_squared = scored().all(|figures| figures.is_squared);
        let told = |ratio: f64| if is_squared { ratio.sqrt() } else { ratio };
        let mut ratios: Vec<f64> = scored().filter_map(Figures::ratio).map(told).collect();
        ratios.sort_by(f64::total_cmp);
        let limits = || all().filter_map(|figures| figures.limit_met);
        let has_lifts = all().any(|figures| !figures.lifts.is_empty());
        Self {
            rounds: all().map(|figures| figures.rounds).sum(),
            mean_loss: mean(|figures| figures.mean_loss),
            mean_reward: mean(|figures| figures.mean_reward),
            regret: scored().map(|figures| figures.regret).sum(),
            certificate: Certificate {
                bound: Bound {
                    value: decided().map(bound).try_fold(0.0, |sum, own| Some(sum_above(sum, own?))),
                    confidence: if is_certain { 1.0 } else { confidence },
                    comparator,
                },
                reason: (uncertified > 0).then(|| format!("{uncertified} key(s) have no certificate")),
            },
            interval: intervals().next().map(|first| Coverage {
                level: first.level,
                rounds: intervals().map(|own| own.rounds).sum(),
                coverage: weighted_mean(
                    intervals().filter_map(|own| Some((own.coverage?, own.rounds as f64))),
                ),
            }),
            limit_met: limits().reduce(|all, own| all && own),
            unscored: all().map(|figures| figures.unscored).sum(),
            ratios: (
                all().find_map(|figures| Some(figures.rival.as_ref()?.0.clone())).unwrap_or_default(),
                ratios,
            ),
            measure: if is_squared { RMSE } else { "loss" },
            least_coverage: all().filter_map(Figures::coverage).fold(1.0, f64::min),
            verdicts: has_lifts.then(|| all().filter(|figures| figures.has_verdict()).count()),
            missed_limits: limits().filter(|is_met| !is_met).count(),
            confidence,
        }
    }

    /// The sentences that follow the number of keys, each after a space.
    pub(super) fn verdict(&self, keys: usize) -> String {
        let (rival, ratios) = &self.ratios;
        let mut sentences = String::new();
        if let Some(&median) = ratios.get(ratios.len() / 2) {
            let (relative, ahead) =
                (text::relative(median, 1.0), ratios.partition_point(|&ratio| ratio < 1.0));
            sentences += &format!(
                " Lately the median key's {} was {relative} that of {rival}, and {ahead} of {} were below theirs.",
                self.measure,
                ratios.len()
            );
        }
        if let Some(verdicts) = self.verdicts {
            sentences += &format!(
                " The lifts have a verdict for {verdicts} of {keys}, and hold for all keys together with probability {}.",
                text::percent_at_least(self.confidence)
            );
        }
        match self.limit_met {
            Some(true) => sentences + " No key has missed a limit.",
            Some(false) => sentences + &format!(" {} missed a limit.", self.missed_limits),
            None => sentences,
        }
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        let Certificate { bound: Bound { value, confidence, comparator }, reason } = &self.certificate;
        let likelihood = match *confidence == 1.0 {
            true => "with certainty".to_owned(),
            false => format!("with probability {}", text::percent_at_least(*confidence)),
        };
        let regret = match value {
            Some(value) => {
                format!("at most {} {likelihood}", text::upper_bound(*value))
            }
            None => format!("not certified: {}", reason.as_deref().unwrap_or_default()),
        };
        let held = self.interval.and_then(|interval| {
            let [level, all, least] =
                [interval.level, interval.coverage?, self.least_coverage].map(text::percent);
            Some(fact(
                &format!("{level} intervals"),
                format!("held {all} of the targets, and {least} for the worst key"),
            ))
        });
        let loss = if self.measure == RMSE {
            (RMSE, self.mean_loss.map(f64::sqrt))
        } else {
            ("mean loss", self.mean_loss)
        };
        let means = [loss, ("mean reward", self.mean_reward)];
        let means = means.into_iter().filter_map(|(name, mean)| Some(fact(name, number(mean?))));
        means
            .chain(held)
            .chain([fact("total regret", regret)])
            .chain(value.map(|_| fact("against", comparator)))
            .collect()
    }
}
