//! What needs attention in a run of `learn`, beyond what the session notices.

use regretta::models::{Loss, TargetKind};
use regretta::tasks::Window;
use regretta::tasks::learn::{Comparisons, Predictor, Report, Rival};

use super::Stream;
use crate::attention::Concern;
use crate::session::{Recap, rounds_of};
use crate::text::{number, percent, relative};
use crate::{Monitor, interval};

/// With fewer targets, all may be 0 or 1 by chance.
const EVIDENCE: u64 = 10;

/// A run's standing against `--max-loss`.
pub(super) struct LossLimit {
    limit: f64,
    /// The first completed window above it.
    breach: Option<String>,
}

impl LossLimit {
    pub(super) fn new(limit: f64) -> Self {
        Self { limit, breach: None }
    }

    fn breach_in(&self, window: &Window<Report>) -> Option<String> {
        let loss = window.report.mean_loss;
        (loss > self.limit).then(|| {
            format!(
                "the mean loss of rounds {} is {}, above --max-loss {}",
                rounds_of(window),
                number(loss),
                self.limit
            )
        })
    }

    /// A window that is still open may yet come back under the limit, so only a completed one counts for good.
    pub(super) fn completed(&mut self, window: &Window<Report>) {
        self.breach = self.breach.take().or_else(|| self.breach_in(window));
    }

    /// Whether it is met; `None` if this run had `unscored` rows and nothing to check.
    pub(super) fn review(&self, recap: &mut Recap<Predictor>, unscored: u64) -> Option<bool> {
        // A run that is shorter than a window shares it with earlier rounds, which could hide a bad night.
        let open = recap
            .windows_of_this_run()
            .iter()
            .chain([&recap.this_run])
            .find_map(|window| self.breach_in(window));
        if let Some(breach) = self.breach.clone().or(open) {
            recap.attention.add(Concern::LimitMissed, breach);
            return Some(false);
        }
        if recap.this_run.rounds == 0 && unscored > 0 {
            let finding = format!(
                "--max-loss was not checked, as none of this run's {unscored} rows has a usable target"
            );
            recap.attention.add(Concern::LimitMissed, finding);
            return None;
        }
        Some(true)
    }
}

fn rivals(comparisons: &Comparisons) -> [&Option<Rival>; 2] {
    [&comparisons.own, &comparisons.best_baseline]
}

/// Adds the rivals that have lately beaten what was served, the levels that are missed, and a target that has stopped.
pub(super) fn review(stream: &Stream, recap: &mut Recap<Predictor>) {
    let mut attention = std::mem::take(&mut recap.attention);
    if let Some(lately) = recap.lately() {
        let comparisons = &lately.report.comparisons;
        for (recent, in_run) in
            rivals(comparisons).into_iter().zip(rivals(&recap.this_run.report.comparisons))
        {
            // A short window proves little, so the whole run counts too while the rival is still ahead.
            let is_ahead = recent.as_ref().is_some_and(|rival| rival.mean_loss < lately.report.mean_loss);
            let stretches =
                [(lately, recent.as_ref()), (&recap.this_run, in_run.as_ref().filter(|_| is_ahead))];
            let lead =
                stretches.into_iter().find_map(|(window, rival)| Some((window, rival?, rival?.saving?)));
            if let Some((window, Rival { name, .. }, saving)) = lead {
                let (rounds, margin) = (rounds_of(window), relative(1.0 - saving, 1.0));
                let finding = format!(
                    "in rounds {rounds} {name} beat the served predictions: its loss was {margin} theirs, the first predictions aside"
                );
                attention.add(Concern::Performance, finding);
            }
        }
        if let (Loss::Quantile(quantile), Some(sides), Some(baseline)) =
            (stream.loss(), comparisons.below_and_above, &comparisons.best_baseline)
        {
            let stretch = format!("in rounds {}", rounds_of(lately));
            interval::review_quantile(quantile.level(), sides, baseline.rounds, &stretch, &mut attention);
        }
    }
    if let Some(intervals) = stream.predictor.intervals() {
        interval::review(&intervals.report(), &mut attention);
    }
    if let Some(rows) = stream.targets.watch.still_blank(stream.targets.count) {
        attention.add(Concern::LeftOut, format!("the last {rows} targets are blank"));
    }
    recap.attention = attention;
}

/// Warns of settings that are probably not what the user meant.
pub(super) fn hint(stream: &Stream, monitor: &dyn Monitor) {
    let Stream { schema, settings, labels, targets, .. } = stream;
    schema.id_columns(EVIDENCE).for_each(|message| monitor.warn(&message));
    if let Some(positive) = settings.positive.as_ref().filter(|_| labels.seen[1].is_none()) {
        monitor.warn(&format!("no row has the label {positive:?} of --positive"));
    }
    let [zeros, ones] = targets.zeros_and_ones;
    let is_number = matches!(stream.loss().target_kind(), TargetKind::Number);
    if is_number && zeros > 0 && ones > 0 && zeros + ones == targets.count && targets.count >= EVIDENCE {
        let share = percent(ones as f64 / targets.count as f64);
        monitor.warn(&format!(
            "the target is only ever 0 or 1 (1 in {share} of rows); for probabilities, pass --loss logistic"
        ));
    }
}
