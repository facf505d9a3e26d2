//! Where the table at hand has a log's columns, and the round that each row makes.

use regretta::tasks::Task;
use regretta::tasks::allocate::MAX_ACTIONS;
use regretta::tasks::audit::log::{Baseline, LAST_DIGITS, Logged, MAX_COUNT};
use regretta_data::Table;

use super::rows::{self, Probability};
use super::{LogAudit, LogSettings};
use crate::features::{Binding, Choice};
use crate::session::Setup;
use crate::{Error, Monitor};

pub(crate) struct Columns {
    pub(crate) action: Option<usize>,
    probability: Probability,
    /// `None` in a service, which is told its rewards.
    reward: Option<usize>,
    pub(super) count: Option<usize>,
    /// The column of the rows' times.
    time: Option<usize>,
    covariates: Option<Binding>,
    /// The action that the policies are compared with, if it joined during the run.
    baseline: Option<usize>,
    policies: Vec<usize>,
    targets: Vec<usize>,
    units: Vec<Option<usize>>,
    /// Those of them that a journal must keep, or that tell a table's rows apart.
    kept_units: Vec<usize>,
}

impl Columns {
    pub(crate) fn new(audit: &mut LogAudit, table: &Table<'_>, setup: &Setup<'_>) -> Result<Self, Error> {
        let LogSettings { action, count, policy, target_probability, .. } = &audit.settings;
        let find =
            |names: &[String]| names.iter().map(|name| table.find(name)).collect::<Result<Vec<_>, _>>();
        let no_reward = || Error::input("name the column of the rewards with --reward COL");
        let mut columns = Self {
            action: action.as_ref().map(|name| table.find(name)).transpose()?,
            probability: Probability::new(table, audit)?,
            count: count.as_ref().map(|name| table.find(name)).transpose()?,
            time: table.time_column(),
            covariates: None,
            baseline: None,
            reward: if setup.is_live {
                None
            } else {
                Some(table.find(audit.settings.measured().ok_or_else(no_reward)?)?)
            },
            policies: if audit.is_trial { Vec::new() } else { find(policy)? },
            targets: find(target_probability)?,
            units: Vec::new(),
            kept_units: Vec::new(),
        };
        if columns.action.is_some_and(|action| columns.policies.contains(&action)) {
            return Err(Error::input(
                "--policy names the drawn action itself, and a policy must choose before the draw",
            ));
        }
        columns.bind_covariates(audit, table, setup)?;
        columns.bind_units(audit, table, setup.is_live);
        columns.follow_baseline(audit);
        Ok(columns)
    }

    /// The current row's reward, if it has come.
    #[inline]
    pub(crate) fn reward(
        &self,
        audit: &LogAudit,
        table: &Table<'_>,
    ) -> Result<Option<f64>, regretta_data::Error> {
        let draws = self.count.map_or(Ok(1), |column| rows::count(table, column, MAX_COUNT))?;
        self.reward.map_or(Ok(None), |column| audit.settings.read_reward(table, column, draws))
    }

    pub(crate) fn reads(&self, column: usize) -> bool {
        self.named_columns().any(|named| named == column)
            || self.kept_units.contains(&column)
            || (self.count.is_some() && self.time == Some(column))
            || self.covariates.iter().any(|binding| binding.reads(column))
    }

    /// Reads all but the reward. An error changes nothing.
    pub(crate) fn logged(
        &mut self,
        audit: &mut LogAudit,
        table: &Table<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Logged, regretta_data::Error> {
        let LogAudit { roster, auditor, units, undrawn, schema, period, order, .. } = &mut *audit;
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
        logged.choices = Vec::with_capacity(self.policies.len());
        for &policy in &self.policies {
            logged.choices.push(roster.read(table, policy)?);
        }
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
            self.follow_baseline(audit);
        }
        Ok(logged)
    }

    /// The columns that the settings name, but for the covariates.
    pub(crate) fn named_columns(&self) -> impl Iterator<Item = usize> {
        let single = [self.action, self.reward, self.count].into_iter().flatten();
        single.chain(self.probability.columns()).chain(self.policies.iter().chain(&self.targets).copied())
    }

    fn bind_covariates(
        &mut self,
        audit: &mut LogAudit,
        table: &Table<'_>,
        setup: &Setup<'_>,
    ) -> Result<(), Error> {
        let LogAudit { settings, auditor, .. } = &*audit;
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
        self.covariates = audit.schema.as_mut().map(bind).transpose()?;
        Ok(())
    }

    /// Notes the baseline once an earlier round has drawn it, if policies are compared with an action that joins.
    fn follow_baseline(&mut self, audit: &LogAudit) {
        let LogAudit { settings, roster, auditor, .. } = audit;
        let policies = settings.policies().count();
        if policies > 0 && auditor.settings().design.baseline == Baseline::Joining {
            self.baseline = settings.find_baseline(roster).and_then(|policy| policy.checked_sub(policies));
        }
    }

    /// Finds the columns that may hold units. A later table adds none, as its rows would then not be known again.
    pub(super) fn bind_units(&mut self, audit: &mut LogAudit, table: &Table<'_>, is_live: bool) {
        let told = audit.settings.measured().and_then(|name| table.position(name));
        let used: Vec<usize> = self.named_columns().chain(told).collect();
        let admits = self.action.is_some() && self.count.is_none() && (is_live || audit.units.is_none());
        let units = audit.units.get_or_insert_default();
        if admits {
            units.admit(table, &used);
        }
        self.units = units.positions(table);
        let kept = self.units.iter().enumerate().filter(|&(index, _)| is_live || units.is_named(index));
        self.kept_units = kept.filter_map(|(_, &column)| column).collect();
    }
}
