//! The audit of a log for the session.

use regretta::tasks::audit::log::{LogAuditor, Logged, Ticket};
use regretta_data::{Input, Table};
use serde::Serialize;

use super::design::{fraction, no_baseline};
use super::outcome::{Outcome, Snapshot};
use super::rows::constant;
use super::{Columns, LogAudit, LogSettings};
use crate::allocate::policies::Trace;
use crate::allocate::state::with_names;
use crate::audit::Flags;
use crate::monitor::Unwatched;
use crate::session::{Command, Recap, Round, Setup, Watched, table};
use crate::{Error, Monitor, state};

pub(crate) struct LogAuditing {
    audit: LogAudit,
    columns: Columns,
    is_live: bool,
    trace: Option<Trace<Snapshot>>,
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
        let mut audit = match earlier {
            Some(mut audit) => {
                audit.reread(&given)?;
                state::agree(&audit.settings, &given).and(Ok(audit))?
            }
            None => LogAudit::new(given, table(input)?.names())?,
        };
        if let Input::Table(table) = input {
            table.allow_keys(&audit.settings.covariates);
        }
        let columns = Columns::new(&mut audit, table(input)?, setup)?;
        let trace = setup
            .caller
            .wants_page()
            .then(|| Trace::new(Snapshot::of(&audit), setup.rows_to_come(audit.rounds() == 0)));
        Ok(Self { audit, columns, is_live: setup.is_live, trace })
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
        let outcome = self.columns.reward(&self.audit, table)?;
        Ok(Some(Round { context: self.columns.logged(&mut self.audit, table, monitor)?, outcome }))
    }

    /// To leave a round out for its reward would bias the intervals, so it counts as one without a reward.
    fn remains(&mut self, input: &Input<'_>) -> Option<Round<LogAuditor>> {
        Some(Round {
            context: self.columns.logged(&mut self.audit, table(input).ok()?, &Unwatched).ok()?,
            outcome: None,
        })
    }

    fn reads(&self, column: usize) -> bool {
        self.columns.reads(column)
    }

    fn widen(&mut self, input: &Input<'_>, _: &dyn Monitor) -> Result<bool, Error> {
        self.columns.bind_units(&mut self.audit, table(input)?, true);
        Ok(true)
    }

    fn key_column(&self) -> Option<usize> {
        self.columns.action.filter(|_| self.columns.count.is_some())
    }

    fn restated(&mut self, input: &Input<'_>) -> Result<(), Error> {
        self.audit.restate(table(input)?.name());
        Ok(())
    }

    fn given_up(&mut self, ticket: &Ticket) {
        self.audit.auditor.give_up(ticket);
    }

    fn skipped(&mut self) {
        self.audit.skip();
    }

    fn scored(&mut self, _: &mut Ticket, _: Option<f64>, place: &dyn Fn() -> String) -> Result<(), Error> {
        self.audit.place_breach(place);
        Ok(())
    }

    fn watched(&self, reward: &Option<f64>) -> Option<Watched> {
        let reward = &reward.filter(|_| self.columns.count.is_none());
        Some(Watched::Reward(((*reward)? - self.audit.auditor.settings().range.at(0.0)).max(0.0)))
    }

    fn is_trace_due(&mut self) -> bool {
        self.trace.as_mut().is_some_and(|trace| trace.is_due(self.audit.auditor.policies()))
    }

    fn trace(&mut self) {
        self.trace.iter_mut().for_each(|trace| trace.push(Snapshot::of(&self.audit)));
    }

    fn finish(&mut self, recap: Recap<LogAuditor>, _: &dyn Monitor) -> Result<Outcome, Error> {
        recap.require(self.audit.rounds(), "there is no usable row under the header")?;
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
        let units = audit.units.iter().flat_map(|units| units.names());
        let named = settings.action.iter().chain(probability).chain(settings.policies());
        with_names(Vec::new(), named.chain(others).chain(units))
    }

    fn ask(&mut self, input: &Input<'_>, monitor: &dyn Monitor) -> Result<Logged, Error> {
        Ok(self.columns.logged(&mut self.audit, table(input)?, monitor)?)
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
