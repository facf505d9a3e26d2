//! The result of `learn` as JSON and as text.

use std::fmt;

use regretta::Guarantee;
use regretta::intervals::{self, Intervals};
use regretta::models::Loss;
use regretta::tasks::Task;
use regretta::tasks::learn::{Informed, Metrics, Predictor, Report, Rival};
use regretta_report::Page;
use serde::Serialize;

use super::hindsight::Best;
use super::output::Served;
use super::page::Trace;
use super::words::Comparator;
use super::{Settings, Stream};
use crate::accuracy::{Accuracy, stretch};
use crate::attention::Attention;
use crate::figures::Figures;
use crate::interval::{self, Latest};
use crate::outcome::as_object;
use crate::session::Recap;
use crate::text::{self, Fact, fact, number, upper_bound};

/// The weights that a summary lists. With more, it leaves them to `--json` and the report.
const LISTED_WEIGHTS: usize = 12;

#[derive(Debug, Serialize)]
struct BestFixed {
    /// With the ridge, if there is one.
    mean_loss: Option<f64>,
    /// How far the least total loss can be below the one found, and so the true regret above `regret`.
    gap: Option<f64>,
    separable: bool,
    comparator: String,
    reason: Option<&'static str>,
}

/// What `learn` found.
#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    pub(super) rounds: u64,
    /// The rows without a target, and the bad ones.
    skipped_rows: u64,
    #[serde(flatten)]
    pub(super) lifetime: Report,
    best_fixed: BestFixed,
    regret: Option<f64>,
    pub(super) baseline_guarantee: Guarantee,
    pub(super) metrics: Option<Metrics>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) interval: Option<intervals::Report>,
    /// Whether neither this run nor a window of it is above `--max-loss`.
    pub(super) limit_met: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    classes: Vec<String>,
    /// The trees' share of the model's next prediction. The weights leave them out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) tree_share: Option<f64>,
    pub(super) intercept: f64,
    #[serde(serialize_with = "as_object")]
    pub(super) weights: Vec<(String, f64)>,
    pub(super) settings: Settings,
    #[serde(flatten)]
    pub(super) recap: Recap<Predictor>,
    #[serde(skip)]
    loss: Loss,
    #[serde(skip)]
    weight_count: usize,
    #[serde(skip)]
    words: Comparator,
    /// What totals are divided by to give means.
    #[serde(rename = "total_weight")]
    weight: f64,
    #[serde(skip)]
    pub(super) trace: Option<Trace>,
    #[serde(skip)]
    pub(super) served: Served,
    #[serde(skip)]
    pub(super) latest: Latest,
}

impl Outcome {
    /// Naming a million weights takes long, so unless it `lists_weights` it has only those that a summary shows.
    pub(super) fn new(stream: &Stream, best: Best, mut recap: Recap<Predictor>, lists_weights: bool) -> Self {
        stream.qualify(&mut recap.lifetime, 1);
        for window in recap.windows.iter_mut().chain([&mut recap.this_run]) {
            stream.qualify(&mut window.report, window.first_round);
        }
        let predictor = &stream.predictor;
        let rounds = predictor.rounds();
        let paid = predictor.lifetime().paid();
        let weight = predictor.lifetime().weight();
        let fit = best.as_ref().ok();
        let separable = fit.is_some_and(|fit| fit.separable);
        let comparator = if separable {
            "the limit of ever larger linear models: one of them separates the targets, so their loss falls to 0".to_owned()
        } else {
            recap.lifetime.certificate.comparator.clone()
        };
        let weight_count = stream.weight_count();
        let (intercept, weights) = if lists_weights || weight_count <= LISTED_WEIGHTS {
            stream.weights()
        } else {
            (0.0, Vec::new())
        };
        Self {
            rounds,
            skipped_rows: stream.skipped_rows,
            lifetime: recap.lifetime.clone(),
            regret: fit.map(|fit| paid - fit.upper),
            best_fixed: BestFixed {
                mean_loss: fit.map(|fit| fit.upper / weight),
                gap: fit.map(|fit| fit.gap(paid, rounds)),
                separable,
                comparator,
                reason: best.err(),
            },
            baseline_guarantee: predictor.baseline_guarantee(),
            metrics: predictor.metrics(),
            interval: predictor.intervals().map(Intervals::report),
            limit_met: None,
            words: Comparator::of(stream),
            tree_share: predictor.model().tree_share(),
            intercept,
            weights,
            weight_count,
            settings: stream.settings.clone(),
            recap,
            classes: stream.classes().to_vec(),
            loss: stream.loss(),
            weight,
            trace: None,
            served: Served::default(),
            latest: Latest::default(),
        }
    }

    /// How the predictions did lately, and against what.
    pub(super) fn headline(&self) -> String {
        let Some(lately) = self.recap.lately() else {
            return "No prediction has been scored yet.".to_owned();
        };
        let (stretch, loss, baseline) = match &lately.report.informed {
            // Those would outweigh all the others.
            Some(Informed { left_out, mean_loss, best_baseline, .. }) => (
                format!("{}, but for the first {left_out}, which knew no target,", stretch(lately)),
                *mean_loss,
                Some((best_baseline.name.as_str(), best_baseline.mean_loss)),
            ),
            None => (stretch(lately), lately.report.mean_loss, self.baseline(&lately.report, lately.rounds)),
        };
        if self.weight == 0.0 {
            return "No row has had any weight.".to_owned();
        }
        let mut verdict = self.words.verdict(&self.lifetime, self.rounds, self.weight);
        if lately.report.informed.is_some() {
            verdict = verdict.replacen(" rounds ", " rounds, with those first ones, ", 1);
        }
        format!("{} {verdict}", Accuracy(self.loss.title()).sentence(&stretch, loss, baseline),)
    }

    /// The name and the mean loss of the better baseline that suits the loss, if it covers all these rounds.
    pub(super) fn baseline<'a>(&self, report: &'a Report, rounds: u64) -> Option<(&'a str, f64)> {
        if self.settings.quantile.is_none() {
            return Some(report.baselines.better());
        }
        let baseline =
            report.comparisons.best_baseline.as_ref().filter(|baseline| baseline.rounds == rounds)?;
        Some((&baseline.name, baseline.mean_loss))
    }

    fn metric_fact(&self) -> Option<Fact> {
        let or_none = |value: &Option<f64>| value.map_or("none".to_owned(), number);
        let listed = match self.metrics.as_ref()? {
            Metrics::Numbers { mae, covered, .. } if self.settings.quantile.is_some() => {
                format!("{:.1}% of targets at or below the prediction, MAE {}", 100.0 * covered, number(*mae))
            }
            Metrics::Classes { accuracy, .. } => {
                format!("accuracy {:.1}% among {} classes", 100.0 * accuracy, self.classes.len())
            }
            Metrics::Numbers { mae, r2, .. } => format!("MAE {}, R² {}", number(*mae), or_none(r2)),
            Metrics::Labels { accuracy, auc, calibration_error, .. } => format!(
                "accuracy {:.1}%, AUC {}, calibration error {calibration_error:.3}",
                100.0 * accuracy,
                auc.map_or("none".to_owned(), |auc| format!("{auc:.3}"))
            ),
            _ => return None,
        };
        Some(fact("metrics", listed))
    }

    fn best_fixed_facts(&self) -> Vec<Fact> {
        let BestFixed { mean_loss, separable, comparator, reason, .. } = &self.best_fixed;
        let (Some(mean_loss), Some(regret)) = (*mean_loss, self.regret) else {
            return vec![fact("best fixed model", format!("not solved: {}", reason.unwrap_or_default()))];
        };
        let note = if *separable { format!(", {comparator}") } else { self.words.note() };
        vec![
            fact("best fixed model's", number(mean_loss) + &note),
            fact("regret", number(regret) + " in all"),
        ]
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        let Report { scored, mean_loss, mean_ridge, baselines, comparisons, certificate, .. } =
            &self.lifetime;
        let skipped = match (self.skipped_rows, self.recap.bad_rows) {
            (0, _) => String::new(),
            (skipped, 0) => format!(" ({skipped} more skipped)"),
            (skipped, bad) => format!(" ({skipped} more skipped, {bad} of them bad)"),
        };
        let mut facts = vec![fact("scored", scored), fact("rounds", format!("{}{skipped}", self.rounds))];
        facts.extend(self.settings.horizon.fact(&self.recap));
        facts.extend(
            self.recap.this_run_fact(|report| format!("a mean loss of {}", number(report.mean_loss))),
        );
        facts.push(fact("mean loss", format!("{} ({})", number(*mean_loss), self.loss.title())));
        facts.extend(comparisons.own.iter().map(|Rival { rounds, mean_loss, .. }| {
            let part =
                if *rounds < self.rounds { format!(" in {rounds} of the rounds") } else { String::new() };
            fact("regretta's own model's", number(*mean_loss) + &part)
        }));
        if self.settings.quantile.is_some() {
            let baseline = self.baseline(&self.lifetime, self.rounds);
            facts.extend(
                baseline.map(|(name, loss)| fact("best baseline's", format!("{} ({name})", number(loss)))),
            );
        } else {
            facts.push(fact("running mean's", number(baselines.running_mean)));
            facts.push(fact("previous target's", number(baselines.previous_target)));
            facts.extend(baselines.seasonal_naive.map(|loss| fact("seasonal naive's", number(loss))));
        }
        facts.extend(self.metric_fact());
        facts.extend(self.interval.iter().flat_map(interval::facts));
        let has_ridge = self.settings.ridge.is_some_and(|ridge| ridge > 0.0);
        facts.extend(has_ridge.then(|| fact("loss with the ridge", number(mean_loss + mean_ridge))));
        facts.extend(self.best_fixed_facts());
        facts.push(fact("certificate", format!("the regret is {}", text::claim(certificate))));
        facts.extend(self.tree_share.map(|share| {
            fact(
                "trees",
                format!("{:.0}% of the model's next prediction; the weights leave them out", 100.0 * share),
            )
        }));
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let weights = if self.weight_count > LISTED_WEIGHTS || !self.classes.is_empty() {
            format!("{} of them, in --json and --report", self.weight_count)
        } else {
            let named = self.weights.iter().map(|(name, weight)| format!(", {name} {}", number(*weight)));
            format!("intercept {}{}", number(self.intercept), named.collect::<String>())
        };
        let facts = [self.facts(), vec![fact("weights", weights)]].concat();
        write!(f, "{}\n\n{}", text::wrapped(&self.recap.paragraph(self.headline())), text::aligned(&facts))
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        self.report_page()
    }

    fn figures(&self) -> Figures {
        let Report { mean_loss, baselines, comparisons, certificate, .. } = &self.lifetime;
        let latest = self.recap.latest_window().map(|window| &window.report);
        let losses = |report: &Report| match &report.informed {
            Some(informed) => Some([informed.mean_loss, informed.best_baseline.mean_loss]),
            None => Some([report.mean_loss, report.comparisons.best_baseline.as_ref()?.mean_loss]),
        };
        Figures {
            headline: self.headline(),
            rounds: self.rounds,
            unscored: self.recap.unscored,
            weight: Some(self.weight),
            mean_loss: Some(*mean_loss),
            is_squared: Accuracy(self.loss.title()).is_squared(),
            regret: self.regret,
            certificate: certificate.into(),
            rival: latest.and_then(losses).map(|losses| ("its best baseline".to_owned(), losses.map(Some))),
            interval: self.interval.as_ref().map(Into::into),
            limit_met: self.limit_met,
            recent_mean_loss: latest.map(|report| report.mean_loss),
            own_mean_loss: comparisons.own.as_ref().map(|own| own.mean_loss),
            baselines: [
                ("running_mean", baselines.running_mean),
                ("previous_target", baselines.previous_target),
            ]
            .into_iter()
            .chain(baselines.seasonal_naive.map(|loss| ("seasonal_naive", loss)))
            .collect(),
            ..Figures::default()
        }
    }

    fn attention(&self) -> Option<&Attention> {
        Some(&self.recap.attention)
    }

    fn guarantees(&self) -> Vec<(&str, &Guarantee)> {
        let losses = [
            ("The regret", &self.lifetime.certificate),
            ("The loss above a baseline's", &self.baseline_guarantee),
        ];
        let misses = self.interval.iter().map(|report| (interval::SUBJECT, &report.miss_limit));
        losses.into_iter().chain(misses).collect()
    }

    fn details(&self) -> Vec<Fact> {
        let tolerance =
            |gap| fact("solver's tolerance", format!("the regret may be up to {} higher", upper_bound(gap)));
        self.best_fixed.gap.map(tolerance).into_iter().collect()
    }

    fn arrays(&self) -> Vec<(&str, &[f64])> {
        let Served { predictions, lower, upper } = &self.served;
        let ends = self.interval.iter().flat_map(|_| [("lower", &lower[..]), ("upper", upper)]);
        [("predictions", &predictions[..])].into_iter().chain(ends).collect()
    }
}
