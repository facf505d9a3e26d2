//! The audit of a log for the driver.

use regretta::tasks::Task;
use regretta::tasks::allocate::MAX_ACTIONS;
use regretta::tasks::audit::log::{Baseline, LAST_DIGITS, LogAuditor, Logged, MAX_COUNT, Ticket};
use regretta_data::{Input, Table, find_name};
use serde::Serialize;

use super::design::{fraction, no_baseline};
use super::outcome::{Outcome, Snapshot};
use super::rows::{self, Probability, constant};
use super::{LogAudit, LogSettings};
use crate::allocate::policies::Trace;
use crate::audit::Flags;
use crate::driver::{Command, Recap, Round, Setup, Watched, table};
use crate::features::{Binding, Choice};
use crate::monitor::Unwatched;
use crate::{Error, Monitor, state};

pub(crate) struct LogAuditing {
    audit: LogAudit,
    action: Option<usize>,
    probability: Probability,
    /// `None` in a service, which is told its rewards.
    reward: Option<usize>,
    count: Option<usize>,
    /// The column of the rows' times.
    time: Option<usize>,
    covariates: Option<Binding>,
    /// The action that the policies are compared with, if it joined during the run.
    baseline: Option<usize>,
    is_live: bool,
    policies: Vec<usize>,
    targets: Vec<usize>,
    units: Vec<Option<usize>>,
    /// Those of them that a journal must keep, or that tell a table's rows apart.
    kept_units: Vec<usize>,
    trace: Option<Trace<Snapshot>>,
}

impl LogAuditing {
    /// Reads all but the reward. An error changes nothing.
    fn logged(&mut self, table: &Table<'_>, monitor: &dyn Monitor) -> Result<Logged, regretta_data::Error> {
        let LogAudit { roster, auditor, units, undrawn, schema, period, order, .. } = &mut self.audit;
        let drawn = self
            .action
            .map(|column| roster.number(table, column).map(|action| (action, column)))
            .transpose()?;
        let mut logged = self.probability.read(table, drawn)?;
        logged.baseline = self.baseline;
        for &column in &self.targets {
            let target = table.number(column)?;
            if !(0.0..=1.0 + LAST_DIGITS).contains(&target) {
                return Err(
                    table.error(column, format!("a policy's probability must be from 0 to 1, got {target}"))
                );
            }
            logged.targets.push(target.min(1.0));
        }
        logged.choices =
            self.policies.iter().map(|&policy| roster.read(table, policy)).collect::<Result<_, _>>()?;
        if let Some((binding, schema)) = self.covariates.as_mut().zip(schema.as_mut()) {
            binding.read(table, schema, &mut logged.features, monitor)?;
            schema.scored(&logged.features, None);
        }
        if let Some(column) = self.time.filter(|_| self.count.is_none()) {
            order.get_or_insert_default().take(table, column);
        }
        let Some((action, column)) = drawn else { return Ok(logged) };
        if let Some((count, period)) = self.count.zip(period.as_mut()) {
            if action as f64 >= (1.0 / logged.probability).round() && roster.is_open() {
                return Err(table.error(column, "there are more actions than the even split has").fatal());
            }
            logged.count = rows::count(table, count, MAX_COUNT)?;
            logged.opens_period = period.take(period.time(table, self.time)?, action);
        } else if let Some(units) = units {
            logged.earlier = units.earlier(table, &self.units, action, roster.names().len());
        }
        let is_new = action == roster.names().len();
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
        if is_new {
            self.follow_baseline();
        }
        Ok(logged)
    }

    /// The columns that the settings name, but for the covariates.
    fn named_columns(&self) -> impl Iterator<Item = usize> {
        let single = [self.action, self.reward, self.count].into_iter().flatten();
        single.chain(self.probability.columns()).chain(self.policies.iter().chain(&self.targets).copied())
    }

    fn bind_covariates(&mut self, table: &Table<'_>, setup: &Setup<'_>) -> Result<(), Error> {
        let LogAudit { settings, auditor, .. } = &self.audit;
        let own = settings.covariates.iter().map(|name| table.find(name)).collect::<Result<Vec<_>, _>>()?;
        let told = settings.measured().map_or("reward", String::as_str);
        // A policy names its action before the draw.
        let is_refused = |column: &usize| own.contains(column) && !self.policies.contains(column);
        if let Some(column) = self.named_columns().chain(table.position(told)).find(is_refused) {
            let name = &table.names()[column];
            return Err(Error::input(format!(
                "--covariates names {name:.60?}, which is part of the draw or its outcome"
            )));
        }
        let reserved: Vec<usize> = (0..table.names().len()).filter(|column| !own.contains(column)).collect();
        let grows = auditor.rounds() == 0 || setup.is_live;
        let choice = Choice { reserved: &reserved, drop: &[], categorical: &[], grows, is_strict: false };
        let bind = |schema| Binding::new(table, schema, &choice, setup.caller.monitor);
        self.covariates = self.audit.schema.as_mut().map(bind).transpose()?;
        Ok(())
    }

    /// Notes the baseline once an earlier round has drawn it, if policies are compared with an action that joins.
    fn follow_baseline(&mut self) {
        let LogAudit { settings, roster, auditor, .. } = &self.audit;
        let policies = self.policies.len() + self.targets.len();
        if policies > 0 && auditor.settings().design.baseline == Baseline::Joining {
            self.baseline = settings.find_baseline(roster).and_then(|policy| policy.checked_sub(policies));
        }
    }

    /// Finds the columns that may hold units. A later table adds none, as its rows would then not be known again.
    fn bind_units(&mut self, table: &Table<'_>, is_live: bool) {
        let told = self.audit.settings.measured().and_then(|name| table.position(name));
        let used: Vec<usize> = self.named_columns().chain(told).collect();
        let admits = self.action.is_some() && self.count.is_none() && (is_live || self.audit.units.is_none());
        let units = self.audit.units.get_or_insert_default();
        if admits {
            units.admit(table, &used);
        }
        self.units = units.positions(table);
        let kept = self.units.iter().enumerate().filter(|&(index, _)| is_live || units.is_named(index));
        self.kept_units = kept.filter_map(|(_, &column)| column).collect();
    }
}

impl Command for LogAuditing {
    type Flags = Flags;
    type State = LogAudit;
    type Task = LogAuditor;
    type Outcome = Outcome;

    fn check_flags(flags: &Flags) -> Result<(), Error> {
        if let Some(margin) =
            flags.log.margin.filter(|margin| !(*margin > 0.0 && *margin <= regretta::check::MAX_MAGNITUDE))
        {
            return Err(Error::input(format!("--margin must be a positive number, got {margin}")));
        }
        let mut others = state::stated(&flags.settings).chain(state::stated(&flags.columns));
        others.next().map_or(Ok(()), |(name, _)| {
            let flag = name.replace('_', "-");
            Err(Error::input(format!(
                "--{flag} is for a log of gradients, and this is a log of drawn actions"
            )))
        })
    }

    fn check_new(flags: &Flags) -> Result<(), Error> {
        LogAudit::new(flags.log.clone(), &[]).map(drop)
    }

    fn joining(flags: &Flags, sibling: &LogAudit) -> Flags {
        Flags { log: sibling.settings.clone(), ..flags.clone() }
    }

    fn known_column(flags: &Flags, earlier: Option<&LogAudit>) -> Option<String> {
        let settings = earlier.map_or(&flags.log, |audit| &audit.settings);
        settings.action.clone().or(settings.measured().cloned())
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
                audit.reread(&given)?;
                state::agree(&audit.settings, &given).and(Ok(audit))?
            }
            None => LogAudit::new(given, table(input)?.names())?,
        };
        if let Input::Table(table) = input {
            table.allow_keys(&audit.settings.covariates);
        }
        let table = table(input)?;
        let LogSettings { action, count, policy, target_probability, .. } = &audit.settings;
        let count = count.as_ref().map(|name| table.find(name)).transpose()?;
        let find =
            |names: &[String]| names.iter().map(|name| table.find(name)).collect::<Result<Vec<_>, _>>();
        let no_reward = || Error::input("name the column of the rewards with --reward COL");
        let mut auditing = Self {
            action: action.as_ref().map(|name| table.find(name)).transpose()?,
            probability: Probability::new(table, &audit)?,
            count,
            time: table.time_column(),
            covariates: None,
            baseline: None,
            is_live: setup.is_live,
            reward: if setup.is_live {
                None
            } else {
                Some(table.find(audit.settings.measured().ok_or_else(no_reward)?)?)
            },
            policies: find(policy)?,
            targets: find(target_probability)?,
            units: Vec::new(),
            kept_units: Vec::new(),
            trace: setup.caller.wants_page().then(|| Trace::new(Snapshot::of(&audit))),
            audit,
        };
        if auditing.action.is_some_and(|action| auditing.policies.contains(&action)) {
            return Err(Error::input(
                "--policy names the drawn action itself, and a policy must choose before the draw",
            ));
        }
        auditing.bind_covariates(table, setup)?;
        auditing.bind_units(table, setup.is_live);
        auditing.follow_baseline();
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
        monitor: &dyn Monitor,
    ) -> Result<Option<Round<LogAuditor>>, regretta_data::Error> {
        let table = table(input)?;
        let draws = self.count.map_or(Ok(1), |column| rows::count(table, column, MAX_COUNT))?;
        let outcome =
            self.reward.map_or(Ok(None), |column| self.audit.settings.read_reward(table, column, draws))?;
        Ok(Some(Round { context: self.logged(table, monitor)?, outcome }))
    }

    /// To leave a round out for its reward would bias the intervals, so it counts as one without a reward.
    fn remains(&mut self, input: &Input<'_>) -> Option<Round<LogAuditor>> {
        Some(Round { context: self.logged(table(input).ok()?, &Unwatched).ok()?, outcome: None })
    }

    fn reads(&self, column: usize) -> bool {
        self.named_columns().any(|named| named == column)
            || self.kept_units.contains(&column)
            || (self.count.is_some() && self.time == Some(column))
            || self.covariates.iter().any(|binding| binding.reads(column))
    }

    fn widen(&mut self, input: &Input<'_>, _: &dyn Monitor) -> Result<bool, Error> {
        self.bind_units(table(input)?, true);
        Ok(true)
    }

    fn key_column(&self) -> Option<usize> {
        self.action.filter(|_| self.count.is_some())
    }

    fn restated(&mut self, input: &Input<'_>) -> Result<(), Error> {
        let name = table(input)?.name();
        self.audit.restated.get_or_insert_with(|| name.to_string());
        Ok(())
    }

    fn given_up(&mut self, ticket: &Ticket) {
        self.audit.auditor.give_up(ticket);
    }

    fn skipped(&mut self) {
        self.audit.skipped_rows += 1;
    }

    fn scored(&mut self, _: &mut Ticket, _: Option<f64>, place: &dyn Fn() -> String) -> Result<(), Error> {
        let LogAudit { auditor, breach, settings, .. } = &mut self.audit;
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
        Ok(())
    }

    fn watched(&self, reward: &Option<f64>) -> Option<Watched> {
        let reward = &reward.filter(|_| self.count.is_none());
        Some(Watched::Reward(((*reward)? - self.audit.auditor.settings().range.at(0.0)).max(0.0)))
    }

    fn is_trace_due(&mut self) -> bool {
        self.trace.as_mut().is_some_and(|trace| trace.is_due(self.audit.auditor.policies()))
    }

    fn trace(&mut self) {
        self.trace.iter_mut().for_each(|trace| trace.push(Snapshot::of(&self.audit)));
    }

    fn finish(&mut self, recap: Recap<LogAuditor>, _: &dyn Monitor) -> Result<Outcome, Error> {
        let auditor = &self.audit.auditor;
        if auditor.rounds() == 0 && recap.is_stateless {
            return Err(Error::input(format!(
                "{}: there is no usable row under the header",
                recap.origin.name
            )));
        }
        let LogAudit { settings, roster, .. } = &self.audit;
        if let Some(name) = settings.baseline.as_ref().filter(|_| settings.find_baseline(roster).is_none())
            && recap.is_stateless
            && !self.is_live
        {
            return Err(no_baseline(roster, name));
        }
        let trace = self.trace.as_ref().map_or(Vec::new(), |trace| trace.ending(Snapshot::of(&self.audit)));
        Ok(Outcome::new(&self.audit, trace, recap))
    }

    fn ask_columns(_: &Flags, audit: &LogAudit) -> Vec<String> {
        let settings = &audit.settings;
        let probability =
            settings.probability.iter().filter(|name| constant(name).is_none() && audit.split.is_empty());
        let shares = audit.split.iter().filter(|share| fraction(share).is_none());
        let others = shares.chain(&settings.covariates).chain(&settings.count);
        let mut names: Vec<String> = Vec::new();
        let units = audit.units.iter().flat_map(|units| units.names());
        for name in
            settings.action.iter().chain(probability).chain(settings.policies()).chain(others).chain(units)
        {
            if find_name(&names, name).is_none() {
                names.push(name.clone());
            }
        }
        names
    }

    fn ask(&mut self, input: &Input<'_>, monitor: &dyn Monitor) -> Result<Logged, Error> {
        Ok(self.logged(table(input)?, monitor)?)
    }

    fn answer(&self, _: &Ticket) -> impl Serialize {
        #[derive(Serialize)]
        struct Answer {
            ok: bool,
        }
        Answer { ok: true }
    }

    fn outcome_columns(&self) -> Vec<String> {
        vec![self.audit.settings.measured().cloned().unwrap_or("reward".to_owned())]
    }

    fn outcome(
        &mut self,
        ticket: &Ticket,
        told: &Table<'_>,
        _: &dyn Monitor,
    ) -> Result<Option<Option<f64>>, Error> {
        Ok(Some(self.audit.settings.read_reward(told, 0, ticket.count.unwrap_or(1))?))
    }
}
