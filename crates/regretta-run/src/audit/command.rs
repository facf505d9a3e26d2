//! `audit` for the session.

use regretta::sets::{AnySet, Set};
use regretta::tasks::Task;
use regretta::tasks::audit::{Auditor, Feedback, Score, Ticket};
use regretta_data::{Input, Table};
use serde::{Deserialize, Serialize};

use super::columns::Layout;
use super::{Flags, Outcome, Settings};
use crate::session::{Command, Recap, Round, Setup, table};
use crate::state::{self, State};
use crate::text::number;
use crate::{Error, Monitor};

/// A report's figure gets a point whenever the rounds have grown by this factor.
const TRACE_SPACING: f64 = 1.1;

/// All that `audit` knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Audit {
    pub(super) settings: Settings,
    layout: Layout,
    pub(super) auditor: Auditor,
    /// Where a round first broke an assumption, and how.
    pub(super) breach: Option<String>,
}

impl State for Audit {
    const KIND: &'static str = "audit";

    fn validate(&self) -> Result<(), regretta::Error> {
        self.auditor.validate()?;
        let dimension = self.layout.decisions.len();
        let expected = dimension + self.layout.constraints() * (dimension + 1);
        match self.layout.feedback.len() {
            found if found == expected => Ok(()),
            found => Err(regretta::Error::Shape { name: "the list of columns", expected, found }),
        }
    }
}

impl Audit {
    fn new(settings: Settings, set: Option<AnySet>, layout: Layout) -> Result<Self, Error> {
        let set = set.map_or_else(
            || AnySet::parse(settings.described_set()?, layout.decisions.len()).map_err(Error::from),
            Ok,
        )?;
        // A tolerance is printed in full, so the default has few digits.
        let usual = format!("{:.4e}", 1e-6 * set.diameter() * (set.dimension() as f64).sqrt());
        let mut known = settings.knowledge(set, layout.constraints());
        known.tolerance = settings.tolerance.or(usual.parse().ok());
        Ok(Self { auditor: Auditor::new(known)?, settings, layout, breach: None })
    }

    fn feedback(&self, mut gradient: Vec<f64>) -> Feedback {
        let mut values = gradient.split_off(self.layout.decisions.len());
        let slopes = values.split_off(self.layout.constraints());
        Feedback::new(gradient, values, slopes)
    }

    fn note_breach(&mut self, decision: &[f64], place: &dyn Fn() -> String) {
        let Some(breach) = self.auditor.breach().filter(|_| self.breach.is_none()) else { return };
        let known = self.auditor.settings();
        let distance = known.set.distance(decision);
        let far = if Some(distance) > known.tolerance {
            format!(", by {}", number(distance))
        } else {
            String::new()
        };
        self.breach = Some(format!("{}: {breach}{far}", place()));
    }
}

pub(crate) struct Auditing {
    audit: Audit,
    decisions: Vec<usize>,
    /// Empty in a service, whose feedback is told.
    feedback: Vec<usize>,
    /// Rounds, each with its certificate.
    trace: Option<Vec<(f64, f64)>>,
}

fn numbers(table: &Table<'_>, columns: &[usize]) -> Result<Vec<f64>, regretta_data::Error> {
    columns.iter().map(|&column| table.number(column)).collect()
}

impl Command for Auditing {
    type Flags = Flags;
    type State = Audit;
    type Task = Auditor;
    type Outcome = Outcome;

    fn check_new(flags: &Flags) -> Result<(), Error> {
        flags.settings.described_set().map(drop)
    }

    fn joining(flags: &Flags, sibling: &Audit) -> Flags {
        Flags { settings: sibling.settings.clone(), ..flags.clone() }
    }

    fn known_column(flags: &Flags, earlier: Option<&Audit>) -> Option<String> {
        let named = earlier.map_or(&flags.columns.decisions, |audit| &audit.layout.decisions);
        Some(named.first().map_or("x1", String::as_str).to_owned())
    }

    fn begin(
        flags: &Flags,
        earlier: Option<Audit>,
        input: &mut Input<'_>,
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let table = table(input)?;
        let settings = Settings { delta: setup.caller.delta, ..flags.settings.clone() };
        let audit = match earlier {
            Some(audit) => state::agree(&audit.settings, &settings).and(Ok(audit))?,
            None => {
                let layout =
                    if setup.is_live { Layout::of_request } else { Layout::of_log }(table, &flags.columns)?;
                Audit::new(settings, flags.set.clone(), layout)?
            }
        };
        let find =
            |names: &[String]| names.iter().map(|name| table.find(name)).collect::<Result<Vec<_>, _>>();
        Ok(Self {
            decisions: find(&audit.layout.decisions)?,
            feedback: if setup.is_live { Vec::new() } else { find(&audit.layout.feedback)? },
            trace: setup.caller.wants_page().then(Vec::new),
            audit,
        })
    }

    fn state(&self) -> &Audit {
        &self.audit
    }

    fn task(audit: &Audit) -> &Auditor {
        &audit.auditor
    }

    fn task_mut(&mut self) -> &mut Auditor {
        &mut self.audit.auditor
    }

    fn read(
        &mut self,
        input: &Input<'_>,
        _: &dyn Monitor,
    ) -> Result<Option<Round<Auditor>>, regretta_data::Error> {
        let table = table(input)?;
        let context = numbers(table, &self.decisions)?;
        Ok(Some(Round { context, outcome: self.audit.feedback(numbers(table, &self.feedback)?) }))
    }

    fn reads(&self, column: usize) -> bool {
        self.decisions.contains(&column) || self.feedback.contains(&column)
    }

    fn widen(&mut self, _: &Input<'_>, _: &dyn Monitor) -> Result<bool, Error> {
        Ok(true)
    }

    fn scored(&mut self, ticket: &mut Ticket, _: Score, place: &dyn Fn() -> String) -> Result<(), Error> {
        self.audit.note_breach(&ticket.decision, place);
        Ok(())
    }

    fn is_trace_due(&mut self) -> bool {
        let round = self.audit.auditor.rounds() as f64;
        self.trace
            .as_ref()
            .is_some_and(|trace| trace.last().is_none_or(|last| round > TRACE_SPACING * last.0))
    }

    fn trace(&mut self) {
        let auditor = &self.audit.auditor;
        let point = || (auditor.rounds() as f64, auditor.report().certificate.value.unwrap_or(f64::NAN));
        self.trace.iter_mut().for_each(|trace| trace.push(point()));
    }

    fn finish(&mut self, recap: Recap<Auditor>, _: &dyn Monitor) -> Result<Outcome, Error> {
        recap.require(self.audit.auditor.rounds(), "there is no usable row under the header")?;
        Ok(Outcome::new(&self.audit, self.trace.clone().unwrap_or_default(), recap))
    }

    fn ask_columns(_: &Flags, audit: &Audit) -> Vec<String> {
        audit.layout.decisions.clone()
    }

    fn ask(&mut self, input: &Input<'_>, _: &dyn Monitor) -> Result<Vec<f64>, Error> {
        Ok(numbers(table(input)?, &self.decisions)?)
    }

    fn answer(&self, ticket: &Ticket) -> impl Serialize {
        #[derive(Serialize)]
        struct Answer {
            decision: Vec<f64>,
        }
        Answer { decision: ticket.decision.clone() }
    }

    fn outcome_columns(&self) -> Vec<String> {
        self.audit.layout.feedback.clone()
    }

    fn outcome(&mut self, _: &Ticket, told: &Table<'_>, _: &dyn Monitor) -> Result<Option<Feedback>, Error> {
        let columns: Vec<usize> = (0..self.audit.layout.feedback.len()).collect();
        Ok(Some(self.audit.feedback(numbers(told, &columns)?)))
    }
}
