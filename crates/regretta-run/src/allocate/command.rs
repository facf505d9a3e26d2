//! `allocate` for the driver.

use std::path::Path;

use regretta::tasks::Task;
use regretta::tasks::allocate::{Allocator, Context, Rewards, Score, Ticket};
use regretta_data::{Cell, Input, Table};
use serde::Serialize;

use super::outcome::Outcome;
use super::page::{Rounds, Snapshot};
use super::policies::Trace;
use super::roster::reward;
use super::state::{Allocation, by_action};
use super::{Flags, Settings};
use crate::driver::{Cells, Command, Recap, Round, Setup, Timing, Watched, table};
use crate::features::{Binding, Choice};
use crate::{Error, Monitor, state};

/// Where the input at hand has the rewards.
enum RewardColumns {
    Label(usize),
    /// By action. There are none in a service, which is told its rewards.
    Each(Vec<usize>),
}

pub(crate) struct Allocating {
    pub(super) allocation: Allocation,
    binding: Binding,
    rewards: RewardColumns,
    group: Option<usize>,
    with_probabilities: bool,
    pub(super) trace: Option<Trace<Snapshot>>,
    /// This run's rounds, if the caller wants them.
    rounds: Option<Rounds>,
}

impl RewardColumns {
    fn new(table: &Table<'_>, allocation: &Allocation) -> Result<Self, Error> {
        let Allocation { source, roster, allocator, .. } = allocation;
        if let Some(label) = &source.label {
            let range = allocator.settings().range;
            if !(range.contains(0.0) && range.contains(1.0)) {
                return Err(Error::input(format!(
                    "--label gives rewards of 0 and 1, outside the range {range}"
                )));
            }
            return Ok(Self::Label(table.find(label)?));
        }
        if source.rewards.is_empty() {
            return Err(Error::input(format!(
                "{}: say where the rewards are, with --label COL or --rewards COL,..; a log of drawn actions is for `regretta audit`",
                table.name()
            )));
        }
        let columns = source.rewards.iter().map(|name| table.find(name)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self::Each(by_action(roster, "--rewards", source.rewards.iter().zip(columns))?))
    }

    fn all(&self) -> &[usize] {
        match self {
            Self::Label(column) => std::slice::from_ref(column),
            Self::Each(columns) => columns,
        }
    }
}

impl Allocating {
    fn context(&mut self, table: &Table<'_>, monitor: &dyn Monitor) -> Result<Context, regretta_data::Error> {
        let allocation = &mut self.allocation;
        let (group, name) = self.group.map_or(Ok((0, None)), |column| allocation.group(table, column))?;
        let mut context = Context::from(Vec::with_capacity(allocation.schema.len()));
        context.group = group;
        self.binding.read(table, &mut allocation.schema, &mut context.features, monitor)?;
        allocation.schema.scored(&context.features, None);
        allocation.groups.extend(name);
        Ok(context)
    }
}

impl Command for Allocating {
    type Flags = Flags;
    type State = Allocation;
    type Task = Allocator;
    type Outcome = Outcome;

    const BARE_OUTCOME: Option<&'static str> = Some("reward");

    fn output(flags: &Flags) -> Option<&Path> {
        flags.decisions.as_deref()
    }

    fn timing(flags: &Flags) -> Timing {
        flags.timing
    }

    fn check_new(flags: &Flags) -> Result<(), Error> {
        Allocation::new(flags.settings.clone(), flags.source.clone()).map(drop)
    }

    fn joining(flags: &Flags, sibling: &Allocation) -> Flags {
        let source = if flags.source.columns().next().is_some() { &flags.source } else { &sibling.source };
        Flags { settings: sibling.settings.clone(), source: source.clone(), ..flags.clone() }
    }

    fn known_column(flags: &Flags, earlier: Option<&Allocation>) -> Option<String> {
        flags.source.columns().next().or_else(|| earlier?.source.columns().next()).cloned()
    }

    fn begin(
        flags: &Flags,
        earlier: Option<Allocation>,
        input: &mut Input<'_>,
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let settings =
            Settings { delta: setup.caller.delta.or(flags.settings.delta), ..flags.settings.clone() };
        let mut allocation = match earlier {
            Some(allocation) => state::agree(&allocation.settings, &settings).and(Ok(allocation))?,
            None if setup.is_live => Allocation::new(settings.seeded()?, flags.source.clone())?,
            None => Allocation::new(settings, flags.source.clone())?,
        };
        if flags.with_probabilities && (flags.decisions.is_none() || allocation.roster.is_open()) {
            return Err(Error::input(
                "--with-probabilities adds a column for each action to --decisions, so it needs that, and the actions named with --actions or --rewards",
            ));
        }
        if flags.source.columns().next().is_some() {
            allocation.source = flags.source.clone();
        }
        if let Input::Table(table) = input {
            table.allow_keys(allocation.schema.names());
        }
        let table = table(input)?;
        let rewards = if setup.is_live {
            RewardColumns::Each(Vec::new())
        } else {
            RewardColumns::new(table, &allocation)?
        };
        let Allocation { settings, source, schema, allocator, .. } = &mut allocation;
        // A request that has a reward among its keys must not pass it off as context.
        let told = source.columns().filter_map(|name| table.position(name)).filter(|_| setup.is_live);
        let reserved: Vec<usize> = rewards.all().iter().copied().chain(told).collect();
        let group = settings.group.as_ref().map(|name| table.find(name)).transpose()?;
        if group.is_some_and(|column| reserved.contains(&column)) {
            return Err(Error::input("--group names a column of rewards"));
        }
        let is_new = allocator.decisions() == 0;
        let choice = Choice {
            reserved: &reserved,
            drop: &settings.drop,
            categorical: &settings.categorical,
            grows: is_new || setup.is_live,
            is_strict: is_new && !setup.is_live,
        };
        Ok(Self {
            binding: Binding::new(table, schema, &choice, setup.caller.monitor)?,
            rewards,
            group,
            with_probabilities: flags.with_probabilities,
            trace: setup.caller.wants_page().then(|| Trace::new(Snapshot::of(allocator))),
            rounds: (setup.caller.wants_arrays && !setup.is_live).then(Rounds::default),
            allocation,
        })
    }

    fn state(&self) -> &Allocation {
        &self.allocation
    }

    fn task(allocation: &Allocation) -> &Allocator {
        &allocation.allocator
    }

    fn task_mut(&mut self) -> &mut Allocator {
        &mut self.allocation.allocator
    }

    fn read(
        &mut self,
        input: &Input<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Option<Round<Allocator>>, regretta_data::Error> {
        let table = table(input)?;
        let outcome = match &self.rewards {
            &RewardColumns::Label(column) => Rewards::Label(self.allocation.roster.number(table, column)?),
            RewardColumns::Each(columns) => {
                Rewards::All(columns.iter().map(|&column| reward(table, column)).collect::<Result<_, _>>()?)
            }
        };
        let context = self.context(table, monitor)?;
        if let (&Rewards::Label(action), &RewardColumns::Label(column)) = (&outcome, &self.rewards) {
            self.allocation.roster.admit(action, table.text(column));
        }
        Ok(Some(Round { context, outcome }))
    }

    fn reads(&self, column: usize) -> bool {
        self.binding.reads(column) || self.rewards.all().contains(&column) || self.group == Some(column)
    }

    fn widen(&mut self, input: &Input<'_>, monitor: &dyn Monitor) -> Result<bool, Error> {
        let table = table(input)?;
        let Allocation { settings: Settings { drop, categorical, .. }, source, schema, .. } =
            &mut self.allocation;
        let reserved: Vec<usize> = source.columns().filter_map(|name| table.position(name)).collect();
        let choice = Choice { reserved: &reserved, drop, categorical, grows: true, is_strict: false };
        self.binding.widen(table, schema, &choice, monitor);
        Ok(true)
    }

    fn header(&self) -> Vec<String> {
        let names = self.allocation.roster.names().iter().filter(|_| self.with_probabilities);
        ["action", "probability", "reward"]
            .map(String::from)
            .into_iter()
            .chain(names.map(|name| format!("p_{name}")))
            .collect()
    }

    fn write(&self, _: &Input<'_>, ticket: &Ticket, rewards: &Rewards, cells: &mut Cells) {
        cells.texts.push(self.allocation.roster.names()[ticket.action].clone());
        cells.numbers.extend([ticket.probability, rewards.of(ticket)]);
        if self.with_probabilities {
            cells.numbers.extend(self.allocation.allocator.latest_probabilities());
        }
    }

    fn scored(&mut self, ticket: &mut Ticket, score: Score, place: &dyn Fn() -> String) -> Result<(), Error> {
        let Allocation { allocator, breach, .. } = &mut self.allocation;
        if let Some(found) = allocator.breach().filter(|_| breach.is_none()) {
            *breach = Some(format!("{found} ({}); state the range with --reward-range", place()));
        }
        self.rounds.iter_mut().for_each(|rounds| rounds.push(ticket, &score));
        Ok(())
    }

    fn watched(&self, score: &Score) -> Option<Watched> {
        let range = self.allocation.allocator.settings().range;
        Some(Watched::Reward((score.reward - range.at(0.0)).max(0.0)))
    }

    fn is_trace_due(&mut self) -> bool {
        self.trace.as_mut().is_some_and(|trace| trace.is_due(self.allocation.allocator.actions()))
    }

    fn trace(&mut self) {
        self.trace.iter_mut().for_each(|trace| trace.push(Snapshot::of(&self.allocation.allocator)));
    }

    fn check_input(&self, input_has_ended: bool) -> Result<(), Error> {
        self.allocation.schema.refuse_ids(input_has_ended)
    }

    fn review(&mut self, input: &Input<'_>, monitor: &dyn Monitor) {
        let schema = &self.allocation.schema;
        if let Input::Table(table) = input {
            self.binding.hint(table, schema, monitor);
        }
        schema.id_columns(10).for_each(|message| monitor.warn(&message));
    }

    fn finish(&mut self, recap: Recap<Allocator>, _: &dyn Monitor) -> Result<Outcome, Error> {
        let allocator = &self.allocation.allocator;
        if allocator.rounds() == 0 && recap.is_stateless {
            return Err(Error::input(format!(
                "{}: there is no usable row under the header",
                recap.origin.name
            )));
        }
        let mut outcome = Outcome::new(&self.allocation, recap);
        outcome.trace = self.trace.as_ref().map_or(Vec::new(), |trace| trace.ending(Snapshot::of(allocator)));
        outcome.history = self.rounds.take().unwrap_or_default();
        Ok(outcome)
    }

    fn ask_columns(_: &Flags, allocation: &Allocation) -> Vec<String> {
        allocation.ask_columns()
    }

    fn ask(&mut self, input: &Input<'_>, monitor: &dyn Monitor) -> Result<Context, Error> {
        if self.allocation.roster.names().is_empty() {
            return Err(Error::input("the state has no action yet; start one with --actions"));
        }
        Ok(self.context(table(input)?, monitor)?)
    }

    fn answer(&self, ticket: &Ticket) -> impl Serialize {
        #[derive(Serialize)]
        struct Answer {
            action: String,
            probability: f64,
        }
        Answer {
            action: self.allocation.roster.names()[ticket.action].clone(),
            probability: ticket.probability,
        }
    }

    fn as_answered(&mut self, context: &mut Context, answer: &serde_json::Value) {
        let action = answer["action"].as_str().and_then(|name| self.allocation.roster.find(name));
        context.answered = action.zip(answer["probability"].as_f64());
    }

    fn outcome_columns(&self) -> Vec<String> {
        self.allocation.roster.names().to_vec()
    }

    fn outcome(&mut self, _: &Ticket, told: &Table<'_>, _: &dyn Monitor) -> Result<Option<Rewards>, Error> {
        Ok(match told.names().len() {
            // The round goes on counting at its worst.
            1 if told.cell(0)? == Cell::Missing => None,
            1 => Some(Rewards::Drawn(reward(told, 0)?)),
            count => {
                Some(Rewards::All((0..count).map(|column| reward(told, column)).collect::<Result<_, _>>()?))
            }
        })
    }
}
