//! `allocate` for the session.

use std::path::Path;

use regretta::tasks::Task;
use regretta::tasks::allocate::{Allocator, Context, Rewards, Score, Ticket};
use regretta_data::{Cell, Duration, Input, Table};
use serde::Serialize;

use super::catalogue::ACTIONS;
use super::columns::Columns;
use super::outcome::Outcome;
use super::page::{Rounds, Snapshot};
use super::policies::Trace;
use super::state::Allocation;
use super::{Flags, Settings};
use crate::audit::log::{LEARNT, LogAudit};
use crate::features::{Binding, Choice};
use crate::session::{Cells, Command, Recap, Round, Setup, Timing, Watched, table};
use crate::{Error, Monitor, Unwatched};

pub(crate) struct Allocating {
    pub(super) allocation: Allocation,
    binding: Binding,
    pub(super) columns: Columns,
    /// The columns of a table that say what its rounds showed.
    reserved: Vec<usize>,
    group: Option<usize>,
    /// The key of a request that has its actions.
    offered: Option<usize>,
    /// What the policy chose in the latest row of a log.
    pub(super) choice: Option<usize>,
    with_probabilities: bool,
    trace: Option<Trace<Snapshot>>,
    /// This run's rounds, if the caller wants them.
    rounds: Option<Rounds>,
}

impl Allocation {
    /// The column of a request's actions. One that has plain values is a feature, like any other.
    fn offered(&self, table: &Table<'_>, has_row: bool) -> Option<usize> {
        let column = table
            .position(ACTIONS)
            .filter(|&column| self.schema.position(&table.names()[column]).is_none())?;
        let is_named = self
            .settings
            .group
            .iter()
            .chain(&self.settings.drop)
            .any(|name| table.position(name) == Some(column));
        (!is_named && (!has_row || matches!(table.cell(column), Err(_) | Ok(Cell::Missing))))
            .then_some(column)
    }

    /// The columns of a request that are no context. It must not pass a reward off as one.
    fn reserved_in_requests(&self, table: &Table<'_>, offered: Option<usize>) -> Vec<usize> {
        self.source.columns().filter_map(|name| table.position(name)).chain(offered).collect()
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

    /// A reward, with the outcomes that have limits.
    fn with_outcomes(reward: f64, outcomes: Vec<f64>) -> Rewards {
        match outcomes.is_empty() {
            true => Rewards::Drawn(reward),
            false => Rewards::Limited(
                Box::new(Rewards::Drawn(reward)),
                outcomes.into_iter().map(Rewards::Drawn).collect(),
            ),
        }
    }

    fn limits(&self) -> impl Iterator<Item = String> {
        self.allocation.allocator.settings().limits.iter().map(|(name, _)| name.clone())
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
        Allocation::new(flags.settings.clone(), flags, None)?.describe(&flags.described)
    }

    fn joining(flags: &Flags, sibling: &Allocation) -> Flags {
        flags.joining(sibling)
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
            Some(mut allocation) => allocation
                .revise(&settings, flags, setup.is_live, setup.caller.monitor)
                .and(Ok(allocation))?,
            None if setup.is_live => Allocation::new(settings.seeded()?, flags, setup.key)?,
            None => Allocation::new(settings, flags, setup.key)?,
        };
        allocation.describe(&flags.described)?;
        if flags.with_probabilities
            && (flags.decisions.is_none() || allocation.roster.is_open() || allocation.source.is_log())
        {
            return Err(Error::input(
                "--with-probabilities adds a column for each action to --decisions, so it needs that, its own draws, and the actions named with --actions or --rewards",
            ));
        }
        if let Input::Table(table) = input {
            table.allow_keys(allocation.schema.names());
        }
        let table = table(input)?;
        let columns = Columns::new(table, &mut allocation, setup)?;
        let offered = allocation.offered(table, setup.has_row).filter(|_| setup.is_live);
        let reserved =
            if setup.is_live { allocation.reserved_in_requests(table, offered) } else { columns.reserved() };
        let is_new =
            allocation.allocator.decisions() == 0 && allocation.trial.iter().all(|audit| audit.rounds() == 0);
        let trace = setup
            .caller
            .wants_page()
            .then(|| Trace::new(Snapshot::of(&allocation), setup.rows_to_come(is_new)));
        let Allocation { settings, schema, .. } = &mut allocation;
        let group = settings.group.as_ref().map(|name| table.find(name)).transpose()?;
        if group.is_some_and(|column| reserved.contains(&column)) {
            return Err(Error::input("--group names a column of rewards"));
        }
        let choice = Choice {
            reserved: &reserved,
            drop: &settings.drop,
            categorical: &settings.categorical,
            grows: is_new || setup.is_live,
            is_strict: is_new && !setup.is_live,
        };
        Ok(Self {
            binding: Binding::new(table, schema, &choice, setup.caller.monitor)?,
            reserved: columns.reserved(),
            columns,
            group,
            offered,
            choice: None,
            with_probabilities: flags.with_probabilities,
            trace,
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
        if self.columns.log().is_some() {
            let (reward, context) = (self.log_reward(table)?, self.context(table, monitor)?);
            return self.rehearse(input, Some(context), reward);
        }
        let (outcome, absent) = self.columns.read(table, &self.allocation)?;
        let mut context = self.context(table, monitor)?;
        context.absent = absent;
        if let (&Rewards::Label(action), Some(column)) = (&outcome, self.columns.label()) {
            self.allocation.roster.admit(action, table.text(column));
        }
        Ok(Some(Round { context, outcome }))
    }

    /// To leave a log's round out for its reward would bias the lifts, so it counts as one without a reward.
    fn remains(&mut self, input: &Input<'_>) -> Option<Round<Allocator>> {
        let table = table(input).ok().filter(|table| self.log_reward(table).is_err())?;
        let context = self.context(table, &Unwatched).ok();
        self.rehearse(input, context, None).ok()?
    }

    fn skipped(&mut self) {
        if let Some(audit) = self.allocation.trial.as_mut().filter(|_| self.columns.log().is_some()) {
            audit.skip();
        }
    }

    fn restated(&mut self, input: &Input<'_>) -> Result<(), Error> {
        if let Some(audit) = self.allocation.trial.as_mut().filter(|_| self.columns.log().is_some()) {
            audit.restate(table(input)?.name());
        }
        Ok(())
    }

    fn given_up(&mut self, ticket: &Ticket) {
        self.allocation.allocator.give_up(ticket);
    }

    fn wait(&self) -> Option<Duration> {
        self.allocation.settings.wait
    }

    fn default_outcome(&self) -> Option<Rewards> {
        Some(Self::with_outcomes(
            self.allocation.settings.default_reward?,
            self.limits().map(|_| 0.0).collect(),
        ))
    }

    fn reads(&self, column: usize) -> bool {
        self.binding.reads(column)
            || self.reserved.contains(&column)
            || [self.group, self.offered].contains(&Some(column))
            || self.columns.log().is_some_and(|log| log.reads(column))
    }

    fn widen(&mut self, input: &Input<'_>, monitor: &dyn Monitor) -> Result<bool, Error> {
        let table = table(input)?;
        self.offered = self.offered.or_else(|| self.allocation.offered(table, true));
        let reserved = self.allocation.reserved_in_requests(table, self.offered);
        let Allocation { settings: Settings { drop, categorical, .. }, schema, .. } = &mut self.allocation;
        let choice = Choice { reserved: &reserved, drop, categorical, grows: true, is_strict: false };
        self.binding.widen(table, schema, &choice, monitor);
        Ok(true)
    }

    fn header(&self) -> Vec<String> {
        let names = self.allocation.roster.names().iter().filter(|_| self.with_probabilities);
        let own = ["action", "probability", "reward"]
            .map(String::from)
            .into_iter()
            .chain(names.map(|name| format!("p_{name}")))
            .chain(self.limits());
        self.columns.log().map(|_| LEARNT.to_owned()).into_iter().chain(own).collect()
    }

    fn row_number(&self) -> Option<u64> {
        self.allocation.trial.as_ref().map(LogAudit::rounds)
    }

    fn write(&self, _: &Input<'_>, ticket: &Ticket, rewards: &Rewards, cells: &mut Cells) {
        let names = self.allocation.roster.names();
        cells.texts.extend(
            self.columns.log().map(|_| self.choice.map_or(String::new(), |choice| names[choice].clone())),
        );
        cells.texts.push(names[ticket.action].clone());
        cells.numbers.extend([ticket.probability, rewards.of(ticket)]);
        if self.with_probabilities {
            cells.numbers.extend(self.allocation.allocator.latest_probabilities());
        }
        cells.numbers.extend(rewards.parts().1.iter().map(|outcome| outcome.of(ticket)));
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
        Some(Watched::Reward((score.settled? - range.at(0.0)).max(0.0)))
    }

    fn is_trace_due(&mut self) -> bool {
        self.trace.as_mut().is_some_and(|trace| trace.is_due(self.allocation.allocator.actions()))
    }

    fn trace(&mut self) {
        self.trace.iter_mut().for_each(|trace| trace.push(Snapshot::of(&self.allocation)));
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
        let Allocation { allocator, trial, .. } = &self.allocation;
        let rounds = allocator.rounds() + trial.as_ref().map_or(0, LogAudit::rounds);
        recap.require(rounds, "there is no usable row under the header")?;
        let mut outcome = Outcome::new(&self.allocation, recap);
        outcome.trace =
            self.trace.as_ref().map_or(Vec::new(), |trace| trace.ending(Snapshot::of(&self.allocation)));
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
        let table = table(input)?;
        let offer = self.offered.map_or(Ok(None), |column| self.allocation.offer(table, column))?;
        let mut context = self.context(table, monitor)?;
        context.absent = offer.map(|offer| self.allocation.take(offer)).transpose()?;
        Ok(context)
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
        match self.limits().next() {
            Some(_) => ["reward".to_owned()].into_iter().chain(self.limits()).collect(),
            None => self.allocation.roster.names().to_vec(),
        }
    }

    fn outcome(
        &mut self,
        ticket: &Ticket,
        told: &Table<'_>,
        _: &dyn Monitor,
    ) -> Result<Option<Rewards>, Error> {
        let (Allocation { settings, allocator, .. }, columns) = (&mut self.allocation, told.names().len());
        let limits = &allocator.settings().limits;
        if limits.is_empty() && columns > 1 {
            let reward = |action: usize| match settings.reward(told, action)? {
                None if ticket.had(action) => Err(told.error(action, "the reward is missing")),
                reward => Ok(reward.unwrap_or(0.0)),
            };
            return Ok(Some(Rewards::All((0..columns).map(reward).collect::<Result<_, _>>()?)));
        }
        let Some(reward) = settings.reward(told, 0)? else {
            // The round goes on counting at its worst.
            allocator.give_up(ticket);
            return Ok(None);
        };
        let outcomes = match limits.first() {
            Some((name, _)) if columns == 1 && settings.default_reward.is_none() => {
                return Err(Error::input(format!(
                    r#"tell each outcome that has a limit too, as in {{"reward": 1, {name:.60?}: 0}}"#
                )));
            }
            _ if columns == 1 => vec![0.0; limits.len()],
            _ => (1..columns).map(|column| settings.outcome(told, column)).collect::<Result<_, _>>()?,
        };
        Ok(Some(Self::with_outcomes(reward, outcomes)))
    }
}
