//! The audit of a log for the driver.

use regretta::tasks::Task;
use regretta::tasks::allocate::MAX_ACTIONS;
use regretta::tasks::audit::log::{LAST_DIGITS, LogAuditor, Logged, Ticket};
use regretta_data::{Cell, Input, Table, find_name};
use serde::Serialize;

use super::outcome::{Outcome, Snapshot};
use super::{LogAudit, LogSettings, WHY_PROBABILITY};
use crate::allocate::policies::Trace;
use crate::allocate::roster::reward;
use crate::audit::Flags;
use crate::driver::{Command, Recap, Round, Setup, Watched, table};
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
            Cell::Number(probability) if (SMALLEST..=1.0 + LAST_DIGITS).contains(&probability) => {
                return Ok(probability.min(1.0));
            }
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
    units: Vec<Option<usize>>,
    /// Those of them that a journal must keep, or that tell a table's rows apart.
    kept_units: Vec<usize>,
    trace: Option<Trace<Snapshot>>,
}

impl LogAuditing {
    /// Reads all but the reward. An error changes nothing.
    fn logged(&mut self, table: &Table<'_>) -> Result<Logged, regretta_data::Error> {
        let LogAudit { roster, auditor, units, undrawn, .. } = &mut self.audit;
        let mut logged = Logged::new(self.probability.read(table)?);
        for &column in &self.targets {
            let target = table.number(column)?;
            if !(0.0..=1.0 + LAST_DIGITS).contains(&target) {
                return Err(
                    table.error(column, format!("a policy's probability must be from 0 to 1, got {target}"))
                );
            }
            logged.targets.push(target.min(1.0));
        }
        let Some(column) = self.action else { return Ok(logged) };
        let action = roster.number(table, column)?;
        logged.choices =
            self.policies.iter().map(|&policy| roster.read(table, policy)).collect::<Result<_, _>>()?;
        if let Some(units) = units {
            logged.earlier = units.earlier(table, &self.units, action, roster.names().len());
        }
        roster.admit(action, table.text(column));
        logged.action = Some(action);
        let first_action = self.policies.len() + self.targets.len();
        for ((choice, &column), undrawn) in logged.choices.iter_mut().zip(&self.policies).zip(undrawn) {
            *choice = choice.or_else(|| roster.find(table.text(column)));
            if choice.is_none_or(|action| auditor.draws(first_action + action) == 0) {
                let name = table.text(column);
                // Past that many names, the first stands for the new ones.
                if undrawn.len() < 2 * MAX_ACTIONS || undrawn.contains_key(name) {
                    *undrawn.entry(name.to_owned()).or_default() += 1;
                } else if let Some(mut first) = undrawn.first_entry() {
                    *first.get_mut() += 1;
                }
            }
        }
        Ok(logged)
    }

    /// The columns that the settings name.
    fn named_columns(&self) -> impl Iterator<Item = usize> {
        let probability =
            if let Probability::Column(column) = self.probability { Some(column) } else { None };
        let single = [self.action, probability, self.reward].into_iter().flatten();
        single.chain(self.policies.iter().chain(&self.targets).copied())
    }

    /// Finds the columns that may hold units. A later table adds none, as its rows would then not be known again.
    fn bind_units(&mut self, table: &Table<'_>, is_live: bool) {
        let told = self.audit.settings.reward.as_ref().and_then(|name| table.position(name));
        let used: Vec<usize> = self.named_columns().chain(told).collect();
        let admits = self.action.is_some() && (is_live || self.audit.units.is_none());
        let units = self.audit.units.get_or_insert_default();
        if admits {
            units.admit(table, &used);
        }
        self.units = units.positions(table);
        let kept = self.units.iter().enumerate().filter(|&(index, _)| is_live || units.is_named(index));
        self.kept_units = kept.filter_map(|(_, &column)| column).collect();
    }
}

/// The reward in a cell; `None` for a blank one, which counts at its worst.
fn reward_if_known(table: &Table<'_>, column: usize) -> Result<Option<f64>, regretta_data::Error> {
    match table.cell(column) {
        Ok(Cell::Number(reward)) => Ok(Some(reward)),
        Ok(Cell::Missing) => Ok(None),
        _ => reward(table, column).map(Some),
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
        let mut auditing = Self {
            action: action.as_ref().map(|name| table.find(name)).transpose()?,
            probability: Probability::new(table, probability.as_deref().unwrap_or_default())?,
            reward: if setup.is_live {
                None
            } else {
                Some(table.find(reward.as_ref().ok_or_else(no_reward)?)?)
            },
            policies: find(policy)?,
            targets: find(target_probability)?,
            units: Vec::new(),
            kept_units: Vec::new(),
            trace: setup.caller.wants_page().then(|| Trace::new(Snapshot::of(&audit.auditor))),
            audit,
        };
        if auditing.action.is_some_and(|action| auditing.policies.contains(&action)) {
            return Err(Error::input(
                "--policy names the drawn action itself, and a policy must choose before the draw",
            ));
        }
        auditing.bind_units(table, setup.is_live);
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
        let outcome = self.reward.map_or(Ok(None), |column| reward_if_known(table, column))?;
        Ok(Some(Round { context: self.logged(table)?, outcome }))
    }

    /// To leave a round out for its reward would bias the intervals, so it counts as one without a reward.
    fn remains(&mut self, input: &Input<'_>) -> Option<Round<LogAuditor>> {
        Some(Round { context: self.logged(table(input).ok()?).ok()?, outcome: None })
    }

    fn reads(&self, column: usize) -> bool {
        self.named_columns().any(|named| named == column) || self.kept_units.contains(&column)
    }

    fn widen(&mut self, input: &Input<'_>, _: &dyn Monitor) -> Result<bool, Error> {
        self.bind_units(table(input)?, true);
        Ok(true)
    }

    fn skipped(&mut self) {
        self.audit.skipped_rows += 1;
    }

    fn scored(&mut self, _: &mut Ticket, _: Option<f64>, place: &dyn Fn() -> String) -> Result<(), Error> {
        let LogAudit { auditor, breach, .. } = &mut self.audit;
        if let Some(found) = auditor.breach().filter(|_| breach.is_none()) {
            let flag = if found.starts_with("a reward") {
                "state the range with --reward-range"
            } else {
                "correct --least-probability"
            };
            *breach = Some(format!("{found} ({}); {flag}", place()));
        }
        Ok(())
    }

    fn watched(&self, reward: &Option<f64>) -> Option<Watched> {
        Some(Watched::Reward(((*reward)? - self.audit.auditor.settings().range.at(0.0)).max(0.0)))
    }

    fn is_trace_due(&mut self) -> bool {
        self.trace.as_mut().is_some_and(|trace| trace.is_due(self.audit.auditor.policies()))
    }

    fn trace(&mut self) {
        self.trace.iter_mut().for_each(|trace| trace.push(Snapshot::of(&self.audit.auditor)));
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
        let units = audit.units.iter().flat_map(|units| units.names());
        for name in settings.action.iter().chain(probability).chain(settings.policies()).chain(units) {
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

    fn outcome_columns(&self) -> Vec<String> {
        vec![self.audit.settings.reward.clone().unwrap_or("reward".to_owned())]
    }

    fn outcome(
        &mut self,
        _: &Ticket,
        told: &Table<'_>,
        _: &dyn Monitor,
    ) -> Result<Option<Option<f64>>, Error> {
        Ok(Some(reward_if_known(told, 0)?))
    }
}
