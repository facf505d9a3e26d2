//! `predict` with a state of `allocate`: the action that it would take for each row, with no exploring.

use regretta::tasks::allocate::Context;
use regretta_data::Input;

use super::command::Allocating;
use super::state::Allocation;
use crate::Error;
use crate::features::{Binding, Choice};
use crate::predict::{Job, Predicted, Prediction, Predicts};
use crate::session::{Setup, table};

pub(crate) struct Policy {
    allocation: Allocation,
    binding: Binding,
    group: Option<usize>,
}

impl Predicts for Policy {
    type Command = Allocating;

    const COLUMN: &'static str = "action";

    fn known_column(allocation: &Allocation) -> Option<String> {
        allocation.schema.names().first().map(|&name| name.to_owned())
    }

    fn bind(
        mut allocation: Allocation,
        job: &Job,
        input: &mut Input<'_>,
        kept: &[usize],
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        if job.interval.is_some() {
            return Err(Error::input("--interval is for a state of `learn`, and this one gives actions"));
        } else if allocation.roster.names().is_empty() {
            return Err(Error::input("the state has no action yet"));
        }
        if let Input::Table(table) = input {
            table.allow_keys(allocation.schema.names());
        }
        let (table, Allocation { settings, source, schema, allocator, roster, .. }) =
            (table(input)?, &mut allocation);
        let known = allocator.settings();
        if known.budget.or(known.max_gap).is_some() || !known.limits.is_empty() {
            setup.caller.monitor.warn("each row is judged alone, at the limits' present prices, so a list keeps the limits only roughly, and only if it is like the rows that were learnt");
        }
        let outcomes = known
            .limits
            .iter()
            .flat_map(|(outcome, _)| roster.names().iter().map(move |name| format!("{outcome}_{name}")));
        let told = source
            .columns()
            .chain(&source.probability)
            .cloned()
            .chain(outcomes)
            .filter_map(|name| table.position(&name));
        let is_no_feature = |&column: &usize| schema.position(&table.names()[column]).is_none();
        let reserved: Vec<usize> = told.chain(kept.iter().copied()).filter(is_no_feature).collect();
        let choice = Choice {
            reserved: &reserved,
            drop: &settings.drop,
            categorical: &[],
            grows: false,
            is_strict: false,
        };
        let binding = Binding::new(table, schema, &choice, setup.caller.monitor)?;
        let group = settings
            .group
            .as_ref()
            .filter(|_| known.max_gap.is_some())
            .map(|name| table.find(name))
            .transpose()?;
        Ok(Self { allocation, binding, group })
    }

    fn predict(&mut self, input: &Input<'_>) -> Result<Predicted, regretta_data::Error> {
        let (table, allocation, mut context) = (table(input)?, &mut self.allocation, Context::default());
        self.binding.encode(table, &allocation.schema, &mut context.features)?;
        context.group =
            self.group.map_or(Ok(0), |column| allocation.group(table, column).map(|group| group.0))?;
        let action = allocation
            .allocator
            .recommend(&context, false)
            .map_err(|error| table.error(0, error.to_string()))?;
        let prediction = Prediction::Name(allocation.roster.names()[action].clone());
        Ok(Predicted { prediction, beside: Vec::new(), scored: None })
    }
}
