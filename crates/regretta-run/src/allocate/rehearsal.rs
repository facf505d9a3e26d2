//! A row of another system's log: what the policy would have chosen, and what the row then teaches.

use regretta::tasks::allocate::{Allocator, Context, Rewards};
use regretta_data::{Input, Table};

use super::command::Allocating;
use super::state::Allocation;
use crate::Unwatched;
use crate::audit::log::RANDOM;
use crate::session::{Round, place, table};

impl Allocating {
    /// Enters a row of a log in its audit, with what the policy chooses in its context. That is settled before the
    /// row's action can join. A row that has no usable context still counts, with no choice.
    pub(super) fn rehearse(
        &mut self,
        input: &Input<'_>,
        mut context: Option<Context>,
        reward: Option<f64>,
    ) -> Result<Option<Round<Allocator>>, regretta_data::Error> {
        let (table, Allocation { trial, roster, allocator, .. }) = (table(input)?, &mut self.allocation);
        let (Some(columns), Some(audit)) = (self.columns.log_mut(), trial) else { return Ok(None) };
        let column = columns.action.unwrap_or_default();
        let failure = |error: regretta::Error| table.error(column, error.to_string()).fatal();
        let action = roster.number(table, column)?;
        let logged = columns.logged(audit, table, &Unwatched)?;
        let choice = context
            .as_ref()
            .map(|context| allocator.recommend(context, true))
            .transpose()
            .map_err(failure)?;
        context.iter_mut().for_each(|context| context.logged = Some((action, logged.probability)));
        let choices = |policy: &str| {
            roster.names().get(if policy == RANDOM { allocator.pick_at_random() } else { choice? })
        };
        audit.enter(logged, choices, reward, &|| place(input)).map_err(failure)?;
        self.choice = choice.filter(|&choice| choice < roster.names().len());
        roster.admit(action, table.text(column));
        self.allocation.follow_roster(true).map_err(failure)?;
        Ok(context.zip(reward).map(|(context, reward)| Round { context, outcome: Rewards::Drawn(reward) }))
    }

    pub(super) fn log_reward(&self, table: &Table<'_>) -> Result<Option<f64>, regretta_data::Error> {
        self.columns
            .log()
            .zip(self.allocation.trial.as_ref())
            .map_or(Ok(None), |(columns, audit)| columns.reward(audit, table))
    }
}
