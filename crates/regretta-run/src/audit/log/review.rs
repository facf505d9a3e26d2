//! What is wrong with a log, in words: the likely cause, and a remedy.

use regretta::certificates::Refutation;
use regretta::tasks::audit::log::{MOST_UNKNOWN, Report};

use super::LogAudit;
use super::rows::Order;
use crate::attention::{Attention, Concern};
use crate::text::{number, percent};

/// A policy's interval is wider by the share of the rounds in which it names an action that was never drawn.
const MOST_UNDRAWN: f64 = 0.05;

/// Whether rounding a probability to its few decimals could have caused about this error in the number of draws.
/// Shares such as 0.5 and 0.1 are chosen, and seldom rounded.
fn is_rounding(probability: f64, ratio: f64) -> bool {
    let is_multiple = |unit: &f64| (probability / unit - (probability / unit).round()).abs() < 1e-6;
    let unit = [1e-2, 1e-3, 1e-4, 1e-5].into_iter().find(is_multiple);
    !is_multiple(&0.1) && unit.is_some_and(|unit| (ratio - 1.0).abs() <= unit / probability)
}

impl LogAudit {
    /// Notes where a round first broke an assumption, if the latest did.
    pub(super) fn place_breach(&mut self, place: &dyn Fn() -> String) {
        let LogAudit { auditor, breach, settings, .. } = self;
        if let Some(found) = auditor.breach().filter(|_| breach.is_none()) {
            let flag = if found.starts_with("a reward") && settings.cost.is_some() {
                "a reward is minus a cost, so state the range of the costs with --reward-range"
            } else if found.starts_with("a reward") {
                "state the range with --reward-range"
            } else if found.starts_with("an even split") {
                "give --probability the true split, or a column"
            } else {
                "correct --least-probability"
            };
            *breach = Some(format!("{found} ({}); {flag}", place()));
        }
    }

    /// How the draws contradict their probabilities, if they do.
    pub(super) fn refutation(&self) -> Option<String> {
        Some(match self.auditor.refutation()? {
            Refutation::Frequency { action, ratio, least_logged } => {
                let name = self.roster.names().get(action)?;
                let count = format!("{name:.60?} was drawn {} times as often as its probability implies", number(ratio));
                if is_rounding(least_logged, ratio) {
                    format!("{count}, a sample-ratio mismatch that is probably from rounding it to {least_logged}; log six digits or more, and keep every row")
                } else {
                    format!("{count}, a sample-ratio mismatch; restore any rows that were lost, or give the true probabilities")
                }
            }
            Refutation::Runs => "far too many rows have the action of the row before, so the log seems sorted by action, or repeats its draws; give one row for each draw, in the order of the draws".to_owned(),
            Refutation::Units(column) => format!(
                "rows with the same {:.60?} have the same action far too often to be separate draws; give one row for each user or other unit that was drawn for, or take the column out if it follows from the draw",
                self.units.iter().flat_map(|units| units.names()).nth(column)?
            ),
            fault @ (Refutation::Policy(policy) | Refutation::Disagreement(policy)) => format!(
                "the policy {:.60?} agrees with the draws {} often than their probabilities allow; give a policy that chose before the draw, and the true probabilities",
                self.settings.policies().nth(policy)?,
                if fault == Refutation::Policy(policy) { "more" } else { "less" }
            ),
        })
    }

    /// Adds what the figures leave out, and the settings that can have no effect.
    pub(super) fn review(&self, report: &Report, rounds: u64, attention: &mut Attention) {
        let blank = report.missing_rewards as f64 / rounds.max(1) as f64;
        if blank > MOST_UNKNOWN {
            attention.add(Concern::LeftOut, format!(
                "{} of {rounds} rewards are blank, so they count at their worst and nothing is estimated; if a blank means 0, write 0 in its place or pass --default-reward 0",
                report.missing_rewards
            ));
        }
        let first_action = self.settings.policies().count();
        let is_undrawn = |name: &str| {
            self.roster.find(name).is_none_or(|action| self.auditor.draws(first_action + action) == 0)
        };
        for (policy, name) in self.settings.policies().enumerate() {
            let undrawn =
                || self.undrawn.get(policy).into_iter().flatten().filter(|(action, _)| is_undrawn(action));
            let share = undrawn().map(|(_, &count)| count as f64).sum::<f64>() / rounds.max(1) as f64;
            if let Some((action, _)) =
                undrawn().max_by_key(|&(_, count)| count).filter(|_| share > MOST_UNDRAWN)
            {
                attention.add(Concern::Input, format!(
                    "in {} of the rounds the policy {name:?} names an action that the log never draws, such as {action:.60?}, so the log says nothing of it there",
                    percent((share * 100.0).round() / 100.0)
                ));
            } else if self.auditor.draws(policy) == 0 && rounds > 0 {
                let finding = format!(
                    "the policy {name:?} never agrees with the log, so none of its own rewards was seen"
                );
                attention.add(Concern::Input, finding);
            }
        }
        if let Some(name) = &self.restated {
            attention.add(Concern::Withdrawn, format!(
                "the lifts are withdrawn, as {name} changed rows that the state had counted; audit the whole log without a state, or export only rows whose reward is final"
            ));
        }
        if let Some(rows) = self.order.as_ref().map(Order::rows_back).filter(|&rows| rows > 0) {
            attention.add(Concern::Input, format!(
                "{rows} row(s) go back in time by more than an hour, and nothing here holds if the order of the rows depends on their rewards; sort the log by the time of the draw, and audit it anew"
            ));
        }
        let unsupported = self.auditor.unsupported().into_iter().filter(|&policy| policy >= self.named());
        for name in unsupported.filter_map(|policy| self.settings.policies().nth(policy)) {
            attention.add(Concern::Input, format!(
                "the policy {name:?} has no lift, as its weights are too low: it seems to take actions that the log cannot draw"
            ));
        }
        if let Some(name) = self
            .settings
            .baseline
            .as_ref()
            .filter(|_| rounds > 0 && self.settings.find_baseline(&self.roster).is_none())
        {
            attention.add(
                Concern::Input,
                format!("there are no lifts, as the baseline {name:.60?} has not been drawn"),
            );
        }
        if self.settings.least_probability.is_some() && self.settings.action.is_none() && first_action < 2 {
            attention.add(Concern::Input, "--least-probability can narrow no interval without --action");
        }
    }
}
