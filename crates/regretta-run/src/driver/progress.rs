//! What the driver stores beside a command's state.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::path::Path;

use regretta::tasks::{Task, Windows};
use serde::{Deserialize, Serialize};

use super::inputs::Inputs;
use super::output::Committed;
use super::{Command, Timing};
use crate::files::Lock;
use crate::serve::{self, Requests};
use crate::state::{self, Contents, State};
use crate::{Error, Reading};

/// A decision that awaits its outcome.
#[derive(Debug, Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Issued<T: Task> {
    /// Its number among the decisions that count, from 1.
    pub(crate) round: Option<u64>,
    pub(crate) ticket: T::Ticket,
}

#[derive(Serialize, Deserialize)]
#[serde(default, bound = "")]
pub(crate) struct Progress<T: Task> {
    pub(crate) reading: Reading,
    pub(super) timing: Timing,
    pub(super) window: Option<NonZeroU64>,
    /// The decisions that count, scored or not.
    pub(super) decided: u64,
    /// Those of them that had been scored when this was last brought up to date.
    pub(super) scored: u64,
    pub(super) windows: Windows<T>,
    /// The outcomes that a replay is holding back, oldest first.
    pub(super) late: VecDeque<(Issued<T>, T::Outcome)>,
    pub(crate) requests: Requests<T>,
    pub(super) inputs: Inputs,
    pub(super) appending: Option<Committed>,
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
            late: VecDeque::new(),
            requests: Requests::default(),
            inputs: Inputs::default(),
            appending: None,
        }
    }
}

impl<T: Task> Progress<T> {
    fn validate(&self, task: &T) -> Result<(), regretta::Error> {
        self.windows.validate(task)?;
        let mut waiting = self.late.iter().map(|(issued, _)| issued).chain(self.requests.pending());
        waiting.try_for_each(|issued| task.validate_ticket(&issued.ticket))
    }
}

/// A command's state with the driver's progress: all that a state file means.
pub struct Stored<S, T: Task> {
    /// The command's state.
    pub state: S,
    pub(crate) progress: Progress<T>,
}

impl<S: State, T: Task> Stored<S, T> {
    /// A state that no driver has run.
    pub fn new(state: S) -> Self {
        Self { state, progress: Progress::default() }
    }

    /// Reads the bytes of a state file, and plays its journal if it has one. `name` is for messages.
    pub(crate) fn decode<C: Command<State = S, Task = T>>(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let Contents { state, progress, journal } = state::read::<S, Progress<T>>(name, bytes)?;
        let stored = Self { state, progress: progress.unwrap_or_default() };
        stored.progress.validate(C::task(&stored.state)).map_err(|error| state::inconsistent(name, error))?;
        if journal.is_empty() { Ok(stored) } else { serve::recover::<C>(name, stored, &journal) }
    }

    pub(crate) fn load<C: Command<State = S, Task = T>>(path: &Path) -> Result<Self, Error> {
        Self::decode::<C>(&path.display().to_string(), &std::fs::read(path).map_err(Error::io(path))?)
    }

    /// Locks the state if a file is named, and loads it if that exists.
    pub(crate) fn acquire<C: Command<State = S, Task = T>>(
        path: Option<&Path>,
    ) -> Result<(Option<Lock>, Option<Self>), Error> {
        let lock = path.map(Lock::new).transpose()?;
        Ok((lock, path.filter(|path| path.exists()).map(Self::load::<C>).transpose()?))
    }

    /// The bytes of a state file.
    pub fn encode(&self) -> std::io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        state::write(&self.state, Some(&self.progress), &mut bytes).and(Ok(bytes))
    }

    /// Writes a state file with `state` in place of its own, unless a run is using that file.
    pub fn save_as(&self, state: &S, path: &Path) -> Result<(), Error> {
        let _lock = Lock::new(path)?;
        state::save(state, Some(&self.progress), path)
    }
}
