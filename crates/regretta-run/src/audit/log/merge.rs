//! One result for a log whose parts were audited apart.

use hashbrown::HashSet;
use regretta::tasks::audit::log::LogAuditor;
use regretta::tasks::{Scorecard, Task, Window};

use super::outcome::{Outcome, Snapshot};
use super::{LogAudit, LogAuditing};
use crate::allocate::policies::Trace;
use crate::attention::Attention;
use crate::session::{Caller, Origin, Recap, Stored};
use crate::{Error, Finished, state};

impl LogAudit {
    /// The audit in the bytes of a state file, with the rounds of its open windows.
    fn of_part(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let Stored::<Self, LogAuditor> { mut state, progress, .. } =
            Stored::decode::<LogAuditing>(name, bytes)?;
        progress.windows.unmerged().for_each(|(_, window)| state.auditor.books().merge(window));
        Ok(state)
    }

    fn merge(&mut self, part: Self) -> Result<(), Error> {
        state::agree(&self.settings, &part.settings).and(state::agree(&part.settings, &self.settings))?;
        let units =
            |audit: &Self| audit.units.iter().flat_map(|units| units.names()).cloned().collect::<Vec<_>>();
        if units(self) != units(&part) || self.split != part.split {
            return Err(Error::input("the parts of a log must have the same columns"));
        }
        let numbers =
            part.roster.names().iter().map(|name| self.roster.take(name)).collect::<Result<Vec<_>, _>>()?;
        let had_breach = self.auditor.breach().is_some() || part.breach.is_some();
        self.auditor.merge(&part.auditor, &numbers)?;
        self.breach = self.breach.take().or(part.breach);
        if !had_breach {
            self.place_breach(&|| "in all the parts together".to_owned());
        }
        self.restated = self.restated.take().or(part.restated);
        self.skipped_rows += part.skipped_rows;
        for (own, theirs) in self.undrawn.iter_mut().zip(part.undrawn) {
            theirs.into_iter().for_each(|(action, count)| *own.entry(action).or_default() += count);
        }
        part.order.iter().for_each(|order| self.order.get_or_insert_default().merge(order));
        Ok(())
    }
}

/// The result of `audit` for a log of drawn actions, from the states of its parts: each one's name for messages, and
/// the bytes of its file. They are read one at a time.
///
/// The parts must be audited with the same flags and delta, and come in the log's order. Together they must be all of
/// its first rows, each once, and be cut with no regard to the actions or the rewards. The result has no windows.
pub fn merge_audits(
    parts: impl IntoIterator<Item = (String, Vec<u8>)>,
    caller: &Caller<'_>,
) -> Result<Finished, Error> {
    let (mut whole, mut seen): (Option<(LogAudit, Trace<Snapshot>)>, _) = (None, HashSet::new());
    for (name, bytes) in parts {
        let part = LogAudit::of_part(&name, &bytes)?;
        if !caller.monitor.keep_waiting() {
            return Err(Error::Interrupted);
        } else if part.rounds() == 0 {
            continue;
        } else if !seen.insert(state::digest(&bytes)) {
            return Err(Error::input(format!(
                "{name}: this part has come before, and its rows would count twice"
            )));
        }
        let Some((audit, trace)) = &mut whole else {
            let trace = Trace::new(Snapshot::of(&part), 0);
            whole = Some((part, trace));
            continue;
        };
        audit.merge(part).map_err(|error| Error::input(format!("{name}: {error}")))?;
        if caller.wants_page() && trace.is_due(0) {
            trace.push(Snapshot::of(audit));
        }
    }
    let (audit, trace) = whole.ok_or_else(|| Error::input("no part of the log has a usable row"))?;
    let (lifetime, rounds) = (audit.auditor.report(), audit.rounds());
    let recap = Recap {
        dates: Default::default(),
        this_run: Window::new(1..=rounds, rounds, lifetime.clone()),
        windows: Vec::new(),
        unscored: 0,
        bad_rows: audit.skipped_rows,
        attention: Attention::default(),
        asked: 0,
        is_stateless: true,
        lifetime,
        origin: Origin { name: format!("{} parts of a log", seen.len()), hash: None },
    };
    Finished::new(&Outcome::new(&audit, trace.ending(Snapshot::of(&audit)), recap), caller)
}
