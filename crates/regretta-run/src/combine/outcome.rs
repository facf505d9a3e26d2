//! The result of `combine` as JSON and as text.

use std::fmt;

use regretta::Guarantee;
use regretta::intervals::{self, Interval, Intervals};
use regretta::tasks::Window;
use regretta::tasks::combine::{Combiner, Report, Ticket};
use regretta_report::Page;
use serde::Serialize;

use super::page::Trace;
use super::{Panel, Settings};
use crate::accuracy::{Accuracy, stretch};
use crate::attention::{Attention, Concern};
use crate::figures::Figures;
use crate::interval;
use crate::session::{Horizon, Recap, rounds_of};
use crate::text::{self, Fact, fact, number};

/// The forecasters that a summary lists, and its rows without a target. The rest are in `--json` and the report.
const LISTED_FORECASTERS: usize = 12;
const LISTED_UPCOMING: usize = 3;
pub(super) const HEADER: [&str; 6] =
    ["forecaster", "rounds", "mean loss", "best mix", "mean weight", "next weight"];

/// The prediction for a row at the input's end that has no target yet. It is not scored.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Upcoming {
    pub(super) line: u64,
    pub(super) time: Option<String>,
    pub(super) prediction: f64,
    #[serde(flatten)]
    pub(super) interval: Option<Interval>,
}

impl Upcoming {
    pub(super) fn fact(&self) -> Fact {
        let when = self
            .time
            .clone()
            .filter(|time| !time.is_empty())
            .unwrap_or_else(|| format!("line {}", self.line));
        let ends = self
            .interval
            .map_or(String::new(), |ends| format!(" ({})", text::interval([ends.lower, ends.upper])));
        (format!("for {when}"), number(self.prediction) + &ends)
    }
}

/// This run's rounds, for Python.
#[derive(Debug, Default)]
pub(super) struct Arrays {
    predictions: Vec<f64>,
    biases: Vec<f64>,
    weights: Vec<f64>,
    lower: Vec<f64>,
    upper: Vec<f64>,
}

impl Arrays {
    pub(super) fn record(&mut self, ticket: &Ticket, forecasters: usize) {
        self.predictions.push(ticket.combination.prediction);
        self.biases.push(ticket.combination.bias);
        self.weights.extend(&ticket.combination.weights);
        self.weights.resize(self.predictions.len() * forecasters, 0.0);
        self.lower.extend(ticket.interval().map(|ends| ends.lower));
        self.upper.extend(ticket.interval().map(|ends| ends.upper));
    }
}

#[derive(Debug, Serialize)]
struct Metrics {
    mae: f64,
    rmse: f64,
}

/// What `combine` found. Each list has an entry for each forecaster.
#[derive(Debug, Serialize)]
pub(super) struct Outcome {
    pub(super) rounds: u64,
    skipped_rows: u64,
    #[serde(flatten)]
    pub(super) lifetime: Report,
    pub(super) interval: Option<intervals::Report>,
    metrics: Metrics,
    pub(super) forecasters: Vec<String>,
    pub(super) best_forecaster: Option<String>,
    forecaster_rounds: Vec<u64>,
    /// With the plain mean's loss where a forecaster was absent.
    forecaster_losses: Vec<f64>,
    next_weights: Vec<f64>,
    next_bias: f64,
    pub(super) upcoming: Vec<Upcoming>,
    pub(super) settings: Settings,
    #[serde(flatten)]
    pub(super) recap: Recap<Combiner>,
    #[serde(skip)]
    horizon: Horizon,
    #[serde(skip)]
    pub(super) trace: Option<Trace>,
    #[serde(skip)]
    pub(super) arrays: Arrays,
}

impl Outcome {
    pub(super) fn new(panel: &Panel, mut recap: Recap<Combiner>) -> Self {
        let books = panel.combiner.lifetime();
        let count = panel.forecasters.len();
        // A stretch knows nothing of those that joined after it.
        let windows = recap.windows.iter_mut().chain([&mut recap.this_run]).map(|window| &mut window.report);
        for report in windows.chain([&mut recap.lifetime]) {
            report.mean_weights.resize(count, 0.0);
            if !report.best_fixed.weights.is_empty() {
                report.best_fixed.weights.resize(count, 0.0);
            }
        }
        let (mut next_weights, next_bias) = panel.combiner.next_weights();
        next_weights.resize(count, 0.0);
        let records = || (0..count).map(|index| books.records().get(index));
        let plain_mean = recap.lifetime.baselines.plain_mean;
        let mut outcome = Self {
            rounds: books.rounds(),
            skipped_rows: panel.skipped_rows,
            lifetime: recap.lifetime.clone(),
            interval: panel.combiner.intervals().map(Intervals::report),
            metrics: Metrics { mae: books.mae(), rmse: books.rmse() },
            forecasters: panel.forecasters.clone(),
            best_forecaster: books.best_forecaster().map(|index| panel.forecasters[index].clone()),
            forecaster_rounds: records().map(|record| record.map_or(0, |record| record.rounds)).collect(),
            forecaster_losses: records()
                .map(|record| record.map_or(plain_mean, |record| record.total_loss / books.rounds() as f64))
                .collect(),
            next_weights,
            next_bias,
            upcoming: Vec::new(),
            settings: panel.settings.clone(),
            recap,
            horizon: panel.calendar.horizon(&panel.settings.horizon),
            trace: None,
            arrays: Arrays::default(),
        };
        outcome.review();
        outcome
    }

    /// Adds the findings that only the figures show.
    fn review(&mut self) {
        /// A column whose errors are this many times the best forecaster's is more likely an id or in another unit.
        const FOREIGN: f64 = 30.0;
        let criterion = self.settings.criterion();
        let Recap { attention, windows, this_run, origin, .. } = &mut self.recap;
        let recent = || {
            [&*this_run].into_iter().chain(windows.iter().rev().take(2)).filter(|window| window.rounds >= 100)
        };
        // Where the plain mean is the best mix, chance and the cost of learning stay below this.
        let is_beaten = |window: &&Window<Report>| {
            window.report.mean_loss
                > (1.1 + 3.0 / (window.rounds as f64).sqrt()) * window.report.baselines.plain_mean
        };
        if let Some(window) = recent().find(is_beaten) {
            let [loss, plain] = [window.report.mean_loss, window.report.baselines.plain_mean].map(number);
            let rounds = rounds_of(window);
            let finding = format!(
                "in rounds {rounds} the plain mean beat the combination, with a mean loss of {plain} against {loss}"
            );
            attention.add(Concern::Performance, finding);
        }
        if let Some((level, window)) = self.settings.quantile.zip(recent().max_by_key(|window| window.rounds))
            && let Some(shares) = window.report.below_and_above
        {
            interval::review_quantile(
                level,
                shares,
                window.rounds,
                &format!("in rounds {}", rounds_of(window)),
                attention,
            );
        }
        if let Some(report) = &self.interval {
            interval::review(report, attention);
        }
        let limit = criterion.value(FOREIGN) / criterion.value(1.0) * self.lifetime.baselines.best_forecaster;
        // An absent forecaster is charged the plain mean's loss, so only those that were always there are judged. One
        // that is often best has only had a glitch, which is reported as such.
        let is_foreign = |&index: &usize| {
            limit > 0.0
                && self.forecaster_rounds[index] == self.rounds
                && self.forecaster_losses[index] > limit
                && this_run.rounds > 0
                && this_run.report.mean_weights[index] < 0.5 / self.forecasters.len() as f64
        };
        let mut foreign = (0..self.forecasters.len()).filter(is_foreign);
        if let Some(name) = foreign.next().map(|index| &self.forecasters[index]) {
            let others = Some(foreign.count())
                .filter(|&count| count > 0)
                .map_or(String::new(), |count| format!(" and {count} more"));
            let finding = format!(
                "{}: the errors of column {name:?}{others} are over {FOREIGN} times the best forecaster's; leave out what is no forecast with --drop",
                origin.name
            );
            attention.add(Concern::Input, finding);
        }
    }

    /// How the predictions did lately, and against what.
    pub(super) fn headline(&self) -> String {
        let Some(lately) = self.recap.lately() else {
            return "No prediction has been scored yet.".to_owned();
        };
        let fixed = &self.lifetime.certificate.comparator;
        let plain = if self.forecasters.len() == 1 { fixed } else { "the plain mean" };
        let accuracy = Accuracy(self.settings.criterion().title());
        let recent = accuracy.sentence(
            &stretch(lately),
            lately.report.mean_loss,
            Some((plain, lately.report.baselines.plain_mean)),
        );
        let (rounds, paid) = (self.rounds, self.lifetime.mean_loss);
        let excess = self.lifetime.certificate.value.map(|total| (total / rounds as f64).next_up());
        let certified = match excess {
            _ if self.forecasters.len() == 1 && self.settings.convex => String::new(),
            Some(excess) if excess < 0.0 => {
                format!(" Over all {rounds} rounds it beat {fixed} {}.", accuracy.least_lead(paid, -excess))
            }
            Some(excess) if paid > 0.0 => {
                format!(
                    " Over all {rounds} rounds {fixed} would have saved {}.",
                    accuracy.greatest_saving(paid, excess)
                )
            }
            _ => String::new(),
        };
        recent + &certified
    }

    pub(super) fn facts(&self) -> Vec<Fact> {
        let Report {
            mean_loss, baselines, best_fixed, regret, regret_to_best_forecaster, certificate, ..
        } = &self.lifetime;
        let skipped = match self.skipped_rows {
            0 => String::new(),
            skipped => format!(" ({skipped} more skipped)"),
        };
        let mut facts = vec![fact("rounds", format!("{}{skipped}", self.rounds))];
        facts.extend(self.horizon.fact(&self.recap));
        facts.extend(
            self.recap.this_run_fact(|report| format!("a mean loss of {}", number(report.mean_loss))),
        );
        let Some(best) = &self.best_forecaster else { return facts };
        let unsolved = || format!("not solved: {}", best_fixed.reason.as_deref().unwrap_or_default());
        let to_mix = regret.map_or(String::new(), |regret| format!("{} against that mix, ", number(regret)));
        let is_partial = self
            .forecasters
            .iter()
            .zip(&self.forecaster_rounds)
            .any(|(name, &rounds)| name == best && rounds < self.rounds);
        let filled = if is_partial { ", with the plain mean where it was absent" } else { "" };
        facts.extend([
            fact("mean loss", format!("{} ({})", number(*mean_loss), self.settings.criterion().title())),
            fact("plain mean's", number(baselines.plain_mean)),
            fact("best forecaster's", format!("{} ({best}{filled})", number(baselines.best_forecaster))),
            fact("best fixed mix's", best_fixed.mean_loss.map_or_else(unsolved, number)),
            fact("regret", format!("{to_mix}{} against that forecaster", number(*regret_to_best_forecaster))),
            fact("certificate", format!("the regret is {}", text::claim(certificate))),
            fact("metrics", format!("MAE {}, RMSE {}", number(self.metrics.mae), number(self.metrics.rmse))),
        ]);
        facts.extend(self.interval.iter().flat_map(interval::facts));
        facts.extend(
            (!self.settings.convex)
                .then(|| fact("next bias", number(self.next_bias) + " is added to the mix")),
        );
        facts
    }

    /// A row under [`HEADER`] for each forecaster, the heaviest first.
    pub(super) fn rows(&self) -> Vec<Vec<String>> {
        let mut order: Vec<usize> = (0..self.forecasters.len()).collect();
        order.sort_by(|&left, &right| self.next_weights[right].total_cmp(&self.next_weights[left]));
        let row = |index: usize| {
            let weights =
                [&self.lifetime.best_fixed.weights, &self.lifetime.mean_weights, &self.next_weights];
            let shares = weights.map(|weights| {
                weights.get(index).map_or(String::new(), |weight| format!("{:.1}%", 100.0 * weight))
            });
            let record = [self.forecaster_rounds[index].to_string(), number(self.forecaster_losses[index])];
            [self.forecasters[index].clone()].into_iter().chain(record).chain(shares).collect()
        };
        order.into_iter().map(row).collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let facts: Vec<Fact> =
            self.upcoming.iter().take(LISTED_UPCOMING).map(Upcoming::fact).chain(self.facts()).collect();
        let table = text::table(&HEADER, self.rows().into_iter().take(LISTED_FORECASTERS));
        write!(
            f,
            "{}\n\n{}\n{table}",
            text::wrapped(&self.recap.paragraph(self.headline())),
            text::aligned(&facts)
        )?;
        for (count, listed, things) in [
            (self.forecasters.len(), LISTED_FORECASTERS, "forecasters"),
            (self.upcoming.len(), LISTED_UPCOMING, "predictions for rows without a target"),
        ] {
            if count > listed {
                writeln!(f, "All {count} {things} are in --json and --report.")?;
            }
        }
        Ok(())
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        self.report_page()
    }

    fn figures(&self) -> Figures {
        let Report { mean_loss, baselines, regret, certificate, .. } = &self.lifetime;
        let losses = self
            .recap
            .latest_window()
            .map(|Window { report, .. }| [report.mean_loss, report.baselines.plain_mean]);
        Figures {
            headline: self.headline(),
            rounds: self.rounds,
            unscored: self.recap.unscored,
            mean_loss: Some(*mean_loss),
            is_squared: Accuracy(self.settings.criterion().title()).is_squared(),
            regret: *regret,
            certificate: certificate.into(),
            rival: losses.map(|losses| ("the plain mean of its forecasts".to_owned(), losses.map(Some))),
            interval: self.interval.as_ref().map(Into::into),
            recent_mean_loss: losses.map(|[own, _]| own),
            baselines: vec![
                ("plain_mean", baselines.plain_mean),
                ("best_forecaster", baselines.best_forecaster),
            ],
            ..Figures::default()
        }
    }

    fn attention(&self) -> Option<&Attention> {
        Some(&self.recap.attention)
    }

    fn guarantees(&self) -> Vec<(&str, &Guarantee)> {
        let misses = self.interval.iter().map(|report| (interval::SUBJECT, &report.miss_limit));
        [("The regret", &self.lifetime.certificate)].into_iter().chain(misses).collect()
    }

    fn arrays(&self) -> Vec<(&str, &[f64])> {
        let Arrays { predictions, biases, weights, lower, upper } = &self.arrays;
        let ends = self.interval.iter().flat_map(|_| [("lower", lower), ("upper", upper)]);
        let arrays =
            [("predictions", predictions), ("biases", biases), ("weights", weights)].into_iter().chain(ends);
        arrays.map(|(name, values)| (name, &values[..])).collect()
    }
}
