//! The result of `learn` as JSON and as text.

use std::fmt;

use regretta::Guarantee;
use regretta::hindsight::regression::Fit;
use regretta::models::Loss;
use serde::Serialize;

use super::page::Trace;
use super::{Settings, Stream};
use crate::text::{self, Fact, fact, number};

#[derive(Debug, Serialize)]
struct Naive {
    running_mean: f64,
    previous_target: f64,
}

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
pub struct Outcome {
    rounds: u64,
    skipped_rows: u64,
    /// Those of this run's skipped rows that were bad, and not just without a target.
    bad_rows: u64,
    mean_loss: f64,
    /// What the ridge added to each round, on average.
    mean_ridge: f64,
    baselines: Naive,
    best_fixed: BestFixed,
    regret: Option<f64>,
    pub(super) certificate: Guarantee,
    pub(super) settings: Settings,
    #[serde(skip)]
    pub(super) trace: Option<Trace>,
    #[serde(skip)]
    pub(super) source: (String, Option<String>),
}

impl Outcome {
    pub(super) fn new(
        stream: &Stream,
        best: Result<Fit, &'static str>,
        bad_rows: u64,
        trace: Option<Trace>,
        source: &str,
        hash: Option<String>,
    ) -> Self {
        let best = best.and_then(|fit| fit.informative(stream.paid()));
        let (rounds, fit) = (stream.rounds.max(1) as f64, best.as_ref().ok());
        let [running_mean, previous_target] =
            stream.baselines.totals(stream.loss()).map(|total| total / rounds);
        let separable = fit.is_some_and(|fit| fit.separable);
        let comparator = if separable {
            "the limit of ever larger linear models: one of them separates the labels, so their loss falls to 0".to_owned()
        } else {
            stream.comparator()
        };
        Self {
            rounds: stream.rounds,
            skipped_rows: stream.skipped_rows,
            bad_rows,
            mean_loss: stream.mean_loss(),
            mean_ridge: stream.total_ridge / rounds,
            baselines: Naive { running_mean, previous_target },
            regret: fit.map(|fit| stream.paid() - fit.upper),
            best_fixed: BestFixed {
                mean_loss: fit.map(|fit| fit.upper / rounds),
                gap: fit.map(|fit| fit.gap(stream.paid(), stream.rounds)),
                separable,
                comparator,
                reason: best.err(),
            },
            certificate: stream.certificate(),
            settings: stream.settings.clone(),
            trace,
            source: (source.to_owned(), hash),
        }
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        let skipped = match (self.skipped_rows, self.bad_rows) {
            (0, _) => String::new(),
            (skipped, 0) => format!(" ({skipped} more skipped)"),
            (skipped, bad) => format!(" ({skipped} more skipped, {bad} of them bad)"),
        };
        let loss = if self.settings.loss == Some(Loss::Squared) { "squared error" } else { "log-loss" };
        let mut facts = vec![
            fact("rounds", format!("{}{skipped}", self.rounds)),
            fact(
                "mean loss",
                format!("{} ({loss}, each row predicted before it was learnt)", number(self.mean_loss)),
            ),
            fact("running mean's", number(self.baselines.running_mean)),
            fact("previous target's", number(self.baselines.previous_target)),
        ];
        let has_ridge = self.settings.ridge.is_some_and(|ridge| ridge > 0.0);
        facts
            .extend(has_ridge.then(|| fact("loss with the ridge", number(self.mean_loss + self.mean_ridge))));
        let BestFixed { mean_loss, gap, separable, comparator, reason } = &self.best_fixed;
        match (*mean_loss, self.regret, *gap) {
            (Some(mean_loss), Some(regret), Some(gap)) => {
                let note = if *separable {
                    format!(", {comparator}")
                } else if has_ridge {
                    " with the ridge".to_owned()
                } else {
                    String::new()
                };
                let beaten = if regret + gap < 0.0 {
                    "; negative, as following the stream beat every fixed model"
                } else {
                    ""
                };
                facts.push(fact("best fixed model's", number(mean_loss) + &note));
                facts.push(fact(
                    "regret",
                    format!("{} (solver's gap {}){beaten}", number(regret), number(gap)),
                ));
            }
            _ => facts.push(fact("best fixed model", format!("not solved: {}", reason.unwrap_or_default()))),
        }
        facts.push(fact("certificate", format!("the regret is {}", text::claim(&self.certificate))));
        facts
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", text::aligned(&self.facts()), text::conditions(&self.certificate))
    }
}
