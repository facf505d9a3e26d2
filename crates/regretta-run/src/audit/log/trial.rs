//! The audit of a log that `allocate` learns from. Its policy is the learner's, as that stood before each row.

use regretta::certificates::RewardRange;
use regretta::tasks::Task;
use regretta::tasks::audit::log::Logged;
use regretta_data::Table;

use super::{LogAudit, LogSettings};
use crate::{Error, state};

/// The names of the learner's policy, and of the baseline that acts at random.
pub(crate) const LEARNT: &str = "learnt";
pub(crate) const RANDOM: &str = "random";

/// What `allocate` was told of a log.
pub(crate) struct Trial {
    /// Of the action, its probability and its reward.
    pub(crate) columns: [Option<String>; 3],
    pub(crate) actions: Vec<String>,
    pub(crate) baseline: Option<String>,
    pub(crate) is_against_random: bool,
    pub(crate) range: Option<RewardRange>,
    pub(crate) cap: Option<f64>,
    pub(crate) default_reward: Option<f64>,
    pub(crate) delta: Option<f64>,
}

impl LogAudit {
    /// Starts such an audit, or continues one whose columns and baseline are the same.
    pub(crate) fn of_trial(trial: Trial, earlier: Option<Self>, table: &Table<'_>) -> Result<Self, Error> {
        let Trial { columns: [action, probability, reward], baseline, cap, default_reward, .. } = trial;
        let mut settings = LogSettings {
            action,
            probability,
            reward,
            baseline,
            cap,
            default_reward,
            ..LogSettings::default()
        };
        if let Some(audit) = earlier {
            return state::agree(&audit.settings, &settings).and(Ok(audit));
        }
        let policies = [LEARNT, RANDOM].into_iter().take(1 + usize::from(trial.is_against_random));
        (settings.policy, settings.actions) = (policies.map(String::from).collect(), trial.actions);
        (settings.reward_range, settings.delta) = (trial.range, trial.delta);
        Ok(Self { is_trial: true, ..Self::new(settings, table.names())? })
    }

    /// Enters a row, in which the policies named these actions before they saw it.
    pub(crate) fn enter<'a>(
        &mut self,
        mut logged: Logged,
        mut choices: impl FnMut(&str) -> Option<&'a String>,
        reward: Option<f64>,
        place: &dyn Fn() -> String,
    ) -> Result<(), regretta::Error> {
        logged.choices =
            self.settings.policy.iter().map(|policy| self.roster.find(choices(policy)?)).collect();
        self.auditor.play(logged, &reward)?;
        self.place_breach(place);
        Ok(())
    }

    pub(crate) fn rounds(&self) -> u64 {
        self.auditor.rounds()
    }

    /// The number of its policies that are no fixed action.
    pub(crate) fn named(&self) -> usize {
        self.settings.policy.len()
    }

    /// Counts a bad row that was left out.
    pub(crate) fn skip(&mut self) {
        self.skipped_rows += 1;
    }

    /// Notes that an input has brought a row again with other values.
    pub(crate) fn restate(&mut self, input: &str) {
        self.restated.get_or_insert_with(|| input.to_owned());
    }
}
