//! The audit of a log for the driver.

use regretta::tasks::Task;
use regretta::tasks::audit::log::{LogAuditor, Logged, Ticket};
use regretta_data::{Cell, Input, Table, find_name};
use serde::Serialize;

use super::outcome::{Outcome, Snapshot};
use super::{LogAudit, LogSettings, WHY_PROBABILITY};
use crate::allocate::policies::Trace;
use crate::allocate::roster::{reward, told_reward};
use crate::audit::Flags;
use crate::driver::{Command, Recap, Round, Setup, table};
use crate::{Error, Monitor, state};

/// The least probability whose reciprocal is within the limit on all numbers.
const SMALLEST: f64 = 1.0 / regretta::check::MAX_MAGNITUDE;

enum Probability {
    Column(usize),
    Constant(f64),
}

impl Probability {
    fn new(table: &Table<'_>, name: &str) -> Result<Self, Error> {
        // A loose match would take 0.5 for the column "05".
        match constant(name).filter(|_| !table.names().iter().any(|column| column == name)) {
            Some(probability) => Ok(Self::Constant(probability)),
            None => Ok(Self::Column(table.find(name)?)),
        }
    }

    fn read(&self, table: &Table<'_>) -> Result<f64, regretta_data::Error> {
        let column = match *self {
            Self::Constant(probability) => return Ok(probability),
            Self::Column(column) => column,
        };
        let found = match table.cell(column)? {
            Cell::Number(probability) if (SMALLEST..=1.0).contains(&probability) => return Ok(probability),
            Cell::Missing => "it is missing".to_owned(),
            _ => format!("got {:.60}", table.text(column)),
        };
        let problem = format!(
            "the drawn action's probability must be above 0 and at most 1, and {found}: {WHY_PROBABILITY}"
        );
        Err(table.error(column, problem))
    }
}

/// The probability that `--probability` gives in the place of a column.
fn constant(name: &str) -> Option<f64> {
    name.parse().ok().filter(|probability| (SMALLEST..1.0).contains(probability))
}

pub(crate) struct LogAuditing {
    audit: LogAudit,
    action: Option<usize>,
    probability: Probability,
    /// `None` in a service, which is told its rewards.
    reward: Option<usize>,
    policies: Vec<usize>,
    targets: Vec<usize>,
    trace: Option<Trace<Snapshot>>,
}

impl LogAuditing {
    /// Reads all but the reward. An error changes nothing.
    fn logged(&mut self, table: &Table<'_>) -> Result<Logged, regretta_data::Error> {
        let roster = &mut self.audit.roster;
        let mut logged = Logged::new(self.probability.read(table)?);
        for &column in &self.targets {
            let target = table.number(column)?;
            if !(0.0..=1.0).contains(&target) {
                return Err(
                    table.error(column, format!("a policy's probability must be from 0 to 1, got {target}"))
                );
            }
            logged.targets.push(target);
        }
        let Some(column) = self.action else { return Ok(logged) };
        let action = roster.number(table, column)?;
        self.policies.iter().try_for_each(|&policy| roster.read(table, policy).map(drop))?;
        roster.admit(action, table.text(column));
        logged.action = Some(action);
        logged.choices = self.policies.iter().map(|&policy| roster.find(table.text(policy))).collect();
        Ok(logged)
    }
}

impl Command for LogAuditing {
    type Flags = Flags;
    type State = LogAudit;
    type Task = LogAuditor;
    type Outcome = Outcome;

    fn check_flags(flags: &Flags) -> Result<(), Error> {
        let mut others = state::stated(&flags.settings).chain(state::stated(&flags.columns));
        others.next().map_or(Ok(()), |(name, _)| {
            let flag = name.replace('_', "-");
            Err(Error::input(format!(
                "--{flag} is for a log of gradients, and this is a log of drawn actions"
            )))
        })
    }

    fn check_new(flags: &Flags) -> Result<(), Error> {
        LogAudit::new(flags.log.clone()).map(drop)
    }

    fn known_column(flags: &Flags, earlier: Option<&LogAudit>) -> Option<String> {
        let settings = earlier.map_or(&flags.log, |audit| &audit.settings);
        settings.action.clone().or(settings.reward.clone())
    }

    fn begin(
        flags: &Flags,
        earlier: Option<LogAudit>,
        input: &mut Input<'_>,
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let given = LogSettings { delta: setup.caller.delta, ..flags.log.clone() };
        let audit = match earlier {
            Some(mut audit) => {
                audit.settings.reward = audit.settings.reward.or(given.reward.clone());
                state::agree(&audit.settings, &given).and(Ok(audit))?
            }
            None => LogAudit::new(given)?,
        };
        let table = table(input)?;
        let LogSettings { action, probability, reward, policy, target_probability, .. } = &audit.settings;
        let find =
            |names: &[String]| names.iter().map(|name| table.find(name)).collect::<Result<Vec<_>, _>>();
        let no_reward = || Error::input("name the column of the rewards with --reward COL");
        let auditing = Self {
            action: action.as_ref().map(|name| table.find(name)).transpose()?,
            probability: Probability::new(table, probability.as_deref().unwrap_or_default())?,
            reward: if setup.is_live {
                None
            } else {
                Some(table.find(reward.as_ref().ok_or_else(no_reward)?)?)
            },
            policies: find(policy)?,
            targets: find(target_probability)?,
            trace: setup.caller.wants_page().then(|| Trace::new(Snapshot::of(&audit.auditor))),
            audit,
        };
        if auditing.action.is_some_and(|action| auditing.policies.contains(&action)) {
            return Err(Error::input(
                "--policy names the drawn action itself, and a policy must choose before the draw",
            ));
        }
        Ok(auditing)
    }

    fn state(&self) -> &LogAudit {
        &self.audit
    }

    fn task(audit: &LogAudit) -> &LogAuditor {
        &audit.auditor
    }

    fn task_mut(&mut self) -> &mut LogAuditor {
        &mut self.audit.auditor
    }

    fn read(
        &mut self,
        input: &Input<'_>,
        _: &dyn Monitor,
    ) -> Result<Option<Round<LogAuditor>>, regretta_data::Error> {
        let table = table(input)?;
        let outcome = match self.reward {
            Some(column) if table.cell(column)? != Cell::Missing => Some(reward(table, column)?),
            _ => None,
        };
        Ok(Some(Round { context: self.logged(table)?, outcome }))
    }

    /// To leave a round out for its reward would bias the intervals, so it counts as one without a reward.
    fn remains(&mut self, input: &Input<'_>) -> Option<Round<LogAuditor>> {
        Some(Round { context: self.logged(table(input).ok()?).ok()?, outcome: None })
    }

    fn needs_fresh_rows(&self) -> bool {
        true
    }

    fn skipped(&mut self) {
        self.audit.skipped_rows += 1;
    }

    fn scored(&mut self, _: &mut Ticket, _: Option<f64>, place: &dyn Fn() -> String) -> Result<(), Error> {
        let LogAudit { auditor, breach, .. } = &mut self.audit;
        if let Some(found) = auditor.breach().filter(|_| breach.is_none()) {
            *breach = Some(format!("{found} ({})", place()));
        }
        self.trace.iter_mut().for_each(|trace| trace.round(|| Snapshot::of(auditor)));
        Ok(())
    }

    fn review(&mut self, _: &Input<'_>, monitor: &dyn Monitor) {
        let LogAudit { settings, auditor, breach, .. } = &self.audit;
        for (name, _) in settings.policies().zip(auditor.standings()).filter(|(_, policy)| policy.draws == 0)
        {
            monitor
                .warn(&format!("the policy {name:?} never agrees with the log, which so says nothing of it"));
        }
        breach.iter().for_each(|breach| monitor.warn(&format!("the certificate is withdrawn, as {breach}")));
    }

    fn finish(&mut self, recap: Recap<LogAuditor>, _: &dyn Monitor) -> Result<Outcome, Error> {
        let auditor = &self.audit.auditor;
        if auditor.rounds() == 0 && recap.is_stateless {
            return Err(Error::input(format!(
                "{}: there is no usable row under the header",
                recap.origin.name
            )));
        }
        let trace = self.trace.as_ref().map_or(Vec::new(), |trace| trace.ending(Snapshot::of(auditor)));
        Ok(Outcome::new(&self.audit, trace, recap))
    }

    fn ask_columns(_: &Flags, audit: &LogAudit) -> Vec<String> {
        let settings = &audit.settings;
        let probability = settings.probability.iter().filter(|name| constant(name).is_none());
        let mut names: Vec<String> = Vec::new();
        for name in settings.action.iter().chain(probability).chain(settings.policies()) {
            if find_name(&names, name).is_none() {
                names.push(name.clone());
            }
        }
        names
    }

    fn ask(&mut self, input: &Input<'_>, _: &dyn Monitor) -> Result<Logged, Error> {
        Ok(self.logged(table(input)?)?)
    }

    fn answer(&self, _: &Ticket) -> impl Serialize {
        #[derive(Serialize)]
        struct Answer {
            ok: bool,
        }
        Answer { ok: true }
    }

    fn tell(
        &mut self,
        _: &Ticket,
        json: &str,
        _: &dyn Fn() -> String,
        _: &dyn Monitor,
    ) -> Result<Option<Option<f64>>, Error> {
        Ok(Some(Some(told_reward(json)?)))
    }
}
