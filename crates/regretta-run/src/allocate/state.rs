//! The state of `allocate`, which the command line and Python share.

use regretta::tasks::allocate::{self, Allocator, MAX_GROUPS};
use regretta_data::{Cell, Table, fold};
use serde::{Deserialize, Serialize};

use super::roster::Roster;
use super::{Settings, Source};
use crate::features::Schema;
use crate::state::State;
use crate::{DEFAULT_DELTA, Error};

/// All that `allocate` knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Allocation {
    pub(super) settings: Settings,
    pub(super) source: Source,
    /// It is ahead of the allocator while a new label's outcome is held back.
    pub(super) roster: Roster,
    pub(super) groups: Vec<String>,
    pub(super) schema: Schema,
    pub(super) allocator: Allocator,
    /// Where a reward first left the range.
    pub(super) breach: Option<String>,
}

impl State for Allocation {
    const KIND: &'static str = "allocate";

    fn validate(&self) -> Result<(), regretta::Error> {
        self.schema.validate()?;
        self.allocator.validate()?;
        let named = self.roster.names().len();
        let has_names = match self.roster.is_open() {
            true => named >= self.allocator.actions() || self.allocator.decisions() == 0,
            false => named == self.allocator.actions(),
        };
        let has_groups = self.groups.len().max(1) >= self.allocator.groups().len();
        if self.roster.is_valid() && has_names && has_groups {
            return Ok(());
        }
        Err(regretta::Error::invalid("the names", "must match the actions and the groups"))
    }
}

fn parse_cost(entry: &str) -> Result<(String, f64), Error> {
    let parsed =
        entry.rsplit_once('=').and_then(|(name, cost)| Some((name.trim(), cost.trim().parse().ok()?)));
    let refusal = || Error::input(format!("--costs takes entries such as A=1,B=0, got {entry:.60?}"));
    parsed.map(|(name, cost)| (name.to_owned(), cost)).ok_or_else(refusal)
}

/// The entries of a flag in the order of the actions, each of which needs exactly one.
pub(crate) fn by_action<'a, T>(
    roster: &Roster,
    flag: &str,
    entries: impl IntoIterator<Item = (&'a String, T)>,
) -> Result<Vec<T>, Error> {
    let mut values: Vec<Option<T>> = roster.names().iter().map(|_| None).collect();
    for (name, value) in entries {
        let action = roster.find(name.trim());
        let action = action.ok_or_else(|| Error::input(format!("in {flag} {}", roster.unknown(name))))?;
        if values[action].replace(value).is_some() {
            return Err(Error::input(format!("{flag} has the action {name:.60?} twice")));
        }
    }
    let lacking = |name| Error::input(format!("{flag} lacks the action {name:.60?}"));
    values.into_iter().zip(roster.names()).map(|(value, name)| value.ok_or_else(|| lacking(name))).collect()
}

impl Settings {
    /// Gives a new live state a seed from the system. With one default seed, two services that meet the same cases
    /// would draw alike, and each would take the other's effect for its own.
    pub(super) fn seeded(mut self) -> Result<Self, Error> {
        if self.seed.is_none() {
            let refusal =
                |error| Error::input(format!("the system has no random seed ({error}); pass --seed"));
            // Any reader of JSON holds 53 bits.
            self.seed = Some(getrandom::u64().map_err(refusal)? >> 11);
        }
        Ok(self)
    }

    fn check_limits(&self) -> Result<(), Error> {
        if self.max_gap.is_some() && self.group.is_none() {
            return Err(Error::input("--max-gap needs --group to name the column of groups"));
        }
        if self.costs.is_empty() && (self.budget.is_some() || self.group.is_some()) {
            return Err(Error::input(
                "--budget and --group are about spending, so they need --costs A=1,B=0",
            ));
        }
        Ok(())
    }
}

impl Allocation {
    pub(super) fn new(mut settings: Settings, source: Source) -> Result<Self, Error> {
        settings.check_limits()?;
        let costs = settings.costs.iter().map(|entry| parse_cost(entry)).collect::<Result<Vec<_>, _>>()?;
        let costed: Vec<String> = costs.iter().map(|(name, _)| name.clone()).collect();
        let named = [&settings.actions, &source.rewards, &costed].into_iter().find(|names| !names.is_empty());
        settings.actions = named.cloned().unwrap_or_default();
        let roster = Roster::new(&settings.actions)?;
        if roster.is_open() && source.label.is_none() {
            return Err(Error::input(
                "name the actions: for a table with --label COL or --rewards COL,.. and for a service with --actions A,B,..",
            ));
        }
        // An open list starts with the first label.
        let mut known = allocate::Settings::new(roster.names().len().max(1));
        known.is_open = roster.is_open();
        known.range = *settings.reward_range.get_or_insert_default();
        known.seed = *settings.seed.get_or_insert_default();
        known.delta = *settings.delta.get_or_insert(DEFAULT_DELTA);
        known.explore = settings.explore;
        known.budget = settings.budget;
        known.max_gap = settings.max_gap;
        if !costs.is_empty() {
            known.costs =
                Some(by_action(&roster, "--costs", costs.iter().map(|(name, cost)| (name, *cost)))?);
        }
        Ok(Self {
            schema: Schema::new(&settings.recipe)?,
            allocator: Allocator::new(known)?,
            settings,
            source,
            roster,
            groups: Vec::new(),
            breach: None,
        })
    }

    /// The number of the group in a cell, and its name if it is new. Groups are matched as categories are.
    pub(super) fn group(
        &self,
        table: &Table<'_>,
        column: usize,
    ) -> Result<(usize, Option<String>), regretta_data::Error> {
        let name = match table.cell(column)? {
            Cell::Missing => return Err(table.error(column, "the group is missing")),
            Cell::Number(value) => (value + 0.0).to_string(),
            _ => table.text(column).to_owned(),
        };
        let exact = self.groups.iter().position(|group| *group == name);
        match exact.or_else(|| self.groups.iter().position(|group| fold(group) == fold(&name))) {
            Some(group) => Ok((group, None)),
            None if self.groups.len() < MAX_GROUPS => Ok((self.groups.len(), Some(name))),
            None => Err(table
                .error(column, format!("there are more groups than the limit of {MAX_GROUPS}"))
                .fatal()),
        }
    }

    /// The limits that can have no effect, which is probably not what the user meant.
    pub(super) fn idle_limits(&self) -> impl Iterator<Item = String> {
        /// By then a second group should have come.
        const ENOUGH_ROUNDS: u64 = 100;
        let allocate::Settings { costs, budget, max_gap, .. } = self.allocator.settings();
        let dearest = costs.iter().flatten().copied().fold(f64::NEG_INFINITY, f64::max);
        let spread = dearest - costs.iter().flatten().copied().fold(f64::INFINITY, f64::min);
        let has_one_group = self.groups.len() == 1 && self.allocator.decisions() >= ENOUGH_ROUNDS;
        let findings = [
            budget.filter(|&budget| budget >= dearest).map(|budget| {
                format!("--budget {budget} can have no effect, as it limits the mean cost of a round, and no action costs more than {dearest}; divide a total by the number of rounds")
            }),
            max_gap.filter(|&gap| gap >= spread).map(|gap| {
                format!("--max-gap {gap} can have no effect, as the costs differ by at most {spread}")
            }),
            max_gap.filter(|_| has_one_group).map(|gap| {
                format!("--max-gap {gap} has had no effect, as every row is in the group {:.60?}", self.groups[0])
            }),
        ];
        findings.into_iter().flatten()
    }

    /// The keys that a request for a decision may have.
    pub(super) fn ask_columns(&self) -> Vec<String> {
        let mut names: Vec<String> = self.schema.names().into_iter().map(str::to_owned).collect();
        for name in self.settings.group.iter().chain(&self.settings.drop) {
            if regretta_data::find_name(&names, name).is_none() {
                names.push(name.clone());
            }
        }
        names
    }
}
