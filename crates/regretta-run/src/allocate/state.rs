//! The state of `allocate`, which the command line and Python share.

use regretta::tasks::allocate::{self, Allocator, MAX_GROUPS};
use regretta_data::{Cell, Table, fold};
use serde::{Deserialize, Serialize};

use super::catalogue::Catalogue;
use super::roster::Roster;
use super::{Settings, Source};
use crate::audit::log::LogAudit;
use crate::features::Schema;
use crate::state::State;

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
    pub(super) catalogue: Catalogue,
    /// The audit of the logs that it has learnt from.
    pub(super) trial: Option<LogAudit>,
}

impl State for Allocation {
    const KIND: &'static str = "allocate";

    fn validate(&self) -> Result<(), regretta::Error> {
        self.schema.validate()?;
        self.allocator.validate()?;
        self.catalogue.validate()?;
        self.trial.iter().try_for_each(State::validate)?;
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

/// Some columns' names, and then each of the others that is not among them yet.
pub(crate) fn with_names<'a>(
    mut names: Vec<String>,
    others: impl Iterator<Item = &'a String>,
) -> Vec<String> {
    for name in others {
        names.extend(regretta_data::find_name(&names, name).is_none().then(|| name.clone()));
    }
    names
}

impl Allocation {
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
        let allocate::Settings { budget, max_gap, .. } = self.allocator.settings();
        let [cheapest, dearest] = self.allocator.settings().cost_range();
        let spread = dearest - cheapest;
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
        let features = self.schema.names().into_iter().map(str::to_owned).collect();
        with_names(features, self.settings.group.iter().chain(&self.settings.drop))
    }
}
