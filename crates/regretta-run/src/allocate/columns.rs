//! Where the table at hand has the rewards and the other outcomes, and what each row says of them.

use regretta::tasks::allocate::{self, Rewards};
use regretta_data::Table;

use super::Settings;
use super::revision::is_random;
use super::roster::reward;
use super::state::Allocation;
use crate::Error;
use crate::audit::log::{self, LEARNT, LogAudit, Trial};
use crate::session::Setup;

enum Layout {
    /// A service is told its rewards.
    Told,
    Label(usize),
    /// By action. One that has retired has none.
    Each(Vec<Option<usize>>),
    Log(Box<log::Columns>),
}

pub(super) struct Columns {
    layout: Layout,
    /// For each outcome that has a limit, its column for each action.
    limits: Vec<Vec<Option<usize>>>,
}

impl Settings {
    /// The reward in a cell as it is counted; `None` for a blank one that has no default.
    #[inline]
    pub(super) fn reward(
        &self,
        table: &Table<'_>,
        column: usize,
    ) -> Result<Option<f64>, regretta_data::Error> {
        reward(table, column, self.cap, self.default_reward)
    }

    /// The same for an outcome that has a limit. A client that reports only rewards reports only such events too.
    pub(super) fn outcome(&self, table: &Table<'_>, column: usize) -> Result<f64, regretta_data::Error> {
        reward(table, column, None, self.default_reward.and(Some(0.0)))?
            .map_or_else(|| table.number(column), Ok)
    }
}

impl Allocation {
    fn log_columns(&mut self, table: &Table<'_>, setup: &Setup<'_>) -> Result<log::Columns, Error> {
        let Self { settings, source, roster, .. } = self;
        if !settings.limit.is_empty() {
            return Err(Error::input(
                "--limit needs the outcomes of its own draws, so it cannot be kept on a log",
            ));
        } else if roster.find(LEARNT).is_some() {
            return Err(Error::input(format!(
                "{LEARNT:?} names the policy that is learnt from a log, so no action can have that name"
            )));
        }
        let trial = Trial {
            columns: [&source.action, &source.probability, &source.reward].map(Clone::clone),
            actions: if roster.is_open() { Vec::new() } else { roster.names().to_vec() },
            is_against_random: settings.baseline.as_ref().is_some_and(|name| is_random(roster, name)),
            baseline: settings.baseline.clone(),
            range: settings.reward_range,
            cap: settings.cap,
            default_reward: settings.default_reward,
            delta: settings.delta,
        };
        let audit = LogAudit::of_trial(trial, self.trial.take(), table)?;
        log::Columns::new(self.trial.insert(audit), table, setup)
    }
}

impl Columns {
    pub(super) fn new(
        table: &Table<'_>,
        allocation: &mut Allocation,
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let (source, roster, range) =
            (&allocation.source, &allocation.roster, allocation.allocator.settings().range);
        let layout = match &source.label {
            _ if setup.is_live => return Ok(Self { layout: Layout::Told, limits: Vec::new() }),
            Some(_) if !(range.contains(0.0) && range.contains(1.0)) => {
                return Err(Error::input(format!(
                    "--label gives rewards of 0 and 1, outside the range {range}"
                )));
            }
            Some(label) => Layout::Label(table.find(label)?),
            None if source.is_log() => Layout::Log(Box::new(allocation.log_columns(table, setup)?)),
            None if source.rewards.is_empty() => {
                return Err(Error::input(format!(
                    "{}: say where the rewards are, with --label COL or --rewards COL,..; or for a log of draws with --action, --probability and --reward",
                    table.name()
                )));
            }
            None => {
                let named = roster.arrange(
                    "--rewards",
                    source.rewards.iter().map(|name| (name, name)),
                    &allocation.allocator.settings().retired,
                )?;
                let columns = named.into_iter().map(|name| name.map(|name| table.find(name)).transpose());
                Layout::Each(columns.collect::<Result<_, _>>()?)
            }
        };
        let allocate::Settings { limits, retired, .. } = allocation.allocator.settings();
        if !limits.is_empty() && allocation.roster.is_open() {
            return Err(Error::input(
                "--limit reads a column NAME_ACTION for each action, so name them with --actions",
            ));
        }
        let columns = |(outcome, _): &(String, f64)| {
            let find = |(action, name)| {
                (!retired.contains(&action)).then(|| table.find(&format!("{outcome}_{name}"))).transpose()
            };
            allocation.roster.names().iter().enumerate().map(find).collect()
        };
        Ok(Self { layout, limits: limits.iter().map(columns).collect::<Result<_, _>>()? })
    }

    /// The columns that are no context.
    pub(super) fn reserved(&self) -> Vec<usize> {
        let own: Vec<usize> = match &self.layout {
            Layout::Told => Vec::new(),
            &Layout::Label(column) => vec![column],
            Layout::Each(columns) => columns.iter().flatten().copied().collect(),
            Layout::Log(columns) => columns.named_columns().collect(),
        };
        own.into_iter().chain(self.limits.iter().flatten().flatten().copied()).collect()
    }

    pub(super) fn label(&self) -> Option<usize> {
        if let Layout::Label(column) = self.layout { Some(column) } else { None }
    }

    pub(super) fn log(&self) -> Option<&log::Columns> {
        if let Layout::Log(columns) = &self.layout { Some(columns) } else { None }
    }

    pub(super) fn log_mut(&mut self) -> Option<&mut log::Columns> {
        if let Layout::Log(columns) = &mut self.layout { Some(columns) } else { None }
    }

    /// What a row of a replay shows, and the actions that it lacks, unless those are the retired ones.
    #[inline]
    pub(super) fn read(
        &self,
        table: &Table<'_>,
        allocation: &Allocation,
    ) -> Result<(Rewards, Option<Vec<usize>>), regretta_data::Error> {
        let (Allocation { settings, roster, allocator, .. }, mut absent) = (allocation, None);
        let rewards = match &self.layout {
            &Layout::Label(column) => Rewards::Label(roster.number(table, column)?),
            Layout::Each(columns) => {
                let (mut rewards, absent) = (Vec::with_capacity(columns.len()), absent.insert(Vec::new()));
                for (action, &column) in columns.iter().enumerate() {
                    let column =
                        column.filter(|_| allocator.settings().retired.binary_search(&action).is_err());
                    let reward = column.map_or(Ok(None), |column| settings.reward(table, column))?;
                    absent.extend(reward.is_none().then_some(action));
                    rewards.push(reward.unwrap_or(0.0));
                }
                if absent.len() == columns.len() {
                    let column = columns.iter().flatten().next().copied().unwrap_or(0);
                    return Err(table.error(column, "every reward is blank, so no action is available; if a blank means 0, pass --default-reward 0"));
                }
                Rewards::All(rewards)
            }
            _ => Rewards::All(Vec::new()),
        };
        if self.limits.is_empty() {
            return Ok((rewards, absent));
        }
        let outcome = |(action, column): (usize, &Option<usize>)| {
            let is_absent = absent.as_ref().is_some_and(|absent| absent.contains(&action));
            column.filter(|_| !is_absent).map_or(Ok(0.0), |column| settings.outcome(table, column))
        };
        let outcomes = self.limits.iter().map(|columns| {
            columns.iter().enumerate().map(outcome).collect::<Result<_, _>>().map(Rewards::All)
        });
        Ok((Rewards::Limited(Box::new(rewards), outcomes.collect::<Result<_, _>>()?), absent))
    }
}
