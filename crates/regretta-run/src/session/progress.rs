//! What the session stores beside a command's state.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::path::Path;

use regretta::tasks::{Task, Windows};
use serde::{Deserialize, Serialize};

use super::identity::Known;
use super::late::{Late, Undue};
use super::replay::{Committed, Retry};
use super::{Command, Issued, Timing, Waiting};
use crate::attention::Trend;
use crate::serve;
use crate::state::{self, Contents, State};
use crate::{Error, Reading};

#[derive(Serialize, Deserialize)]
#[serde(default, bound = "")]
pub(crate) struct Progress<T: Task> {
    pub(crate) reading: Reading,
    pub(super) timing: Timing,
    pub(crate) window: Option<NonZeroU64>,
    /// The decisions that count, scored or not.
    pub(super) decided: u64,
    /// Those of them that had been scored when this was last brought up to date.
    pub(super) scored: u64,
    pub(crate) windows: Windows<T>,
    pub(super) trend: Trend,
    /// The outcomes that a replay is holding back, oldest first.
    pub(super) late: VecDeque<Late<T>>,
    #[serde(skip_serializing_if = "Undue::is_unused")]
    pub(super) undue: Undue<T>,
    pub(crate) requests: Waiting<Issued<T>>,
    pub(super) known: Known,
    pub(super) appending: Option<Committed>,
    /// The command's flags while a service is running, for whoever plays its journal.
    pub(crate) service: Option<serde_json::Value>,
    /// What the journal that was played has lost.
    #[serde(skip)]
    pub(crate) losses: Vec<String>,
}

impl<T: Task> Default for Progress<T> {
    fn default() -> Self {
        Self {
            reading: Reading::default(),
            timing: Timing::default(),
            window: None,
            decided: 0,
            scored: 0,
            windows: Windows::default(),
            trend: Trend::default(),
            late: VecDeque::new(),
            undue: Undue::default(),
            requests: Waiting::default(),
            known: Known::default(),
            appending: None,
            service: None,
            losses: Vec::new(),
        }
    }
}

impl<T: Task> Progress<T> {
    /// That of a key which joins this one.
    pub(crate) fn for_sibling(&self) -> Self {
        let (reading, timing) = (self.reading.clone(), self.timing);
        Self { reading, timing, window: self.window, ..Self::default() }
    }

    fn validate(&self, task: &T) -> Result<(), regretta::Error> {
        self.windows.validate(task)?;
        let asked = self.requests.pending().map(|(_, issued)| issued);
        self.late
            .iter()
            .chain(self.undue.iter())
            .map(|late| &late.0)
            .chain(asked)
            .try_for_each(|issued| task.validate_ticket(&issued.ticket))
    }

    /// The decision that waits under an id.
    pub(crate) fn ticket(&self, id: &str) -> Result<&T::Ticket, Error> {
        self.requests.get(id).map(|issued| &issued.ticket)
    }
}

/// A command's state with the session's progress: all that a state file means.
pub(crate) struct Stored<S, T: Task> {
    pub(crate) state: S,
    pub(crate) progress: Progress<T>,
    pub(super) retry: Retry,
}

impl<S: State, T: Task> Stored<S, T> {
    pub(crate) fn of(state: S, progress: Progress<T>) -> Self {
        Self { state, progress, retry: Retry::default() }
    }

    /// Reads the bytes of a state file, and plays its journal if it has one. `name` is for messages.
    pub(crate) fn decode<C: Command<State = S, Task = T>>(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let Contents { state, progress, retry, journal, .. } = state::read::<S, Progress<T>>(name, bytes)?;
        let stored = Self { state, progress: progress.unwrap_or_default(), retry };
        stored.progress.validate(C::task(&stored.state)).map_err(|error| state::inconsistent(name, error))?;
        if journal.is_empty() { Ok(stored) } else { serve::recover::<C>(name, stored, &journal) }
    }

    pub(crate) fn load<C: Command<State = S, Task = T>>(path: &Path) -> Result<Self, Error> {
        Self::decode::<C>(&path.display().to_string(), &std::fs::read(path).map_err(Error::io(path))?)
    }
}
