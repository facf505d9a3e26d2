//! A state with keys: the roster, what the keys share, and a whole state of the task for each key.

use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::workers::{self, Remarks};
use super::{KeyedLive, Keys, Roster};
use crate::session::{Command, Committed, Known, Retry, Stored, Waiting};
use crate::state::{self, BY_KEY, Contents, State};
use crate::{DEFAULT_DELTA, Error, Monitor, Reading, Unwatched};

pub(super) fn has_keys(bytes: &[u8]) -> bool {
    state::written_kind(bytes).is_some_and(|kind| kind.ends_with(BY_KEY))
}

/// What a lone task has in its [`Progress`](crate::session::Progress), and keys have once for all.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Shared {
    pub(crate) reading: Reading,
    pub(super) known: Known,
    pub(super) appending: Option<Committed>,
    /// The key of each id that awaits its outcome.
    pub(super) requests: Waiting<usize>,
    pub(super) service: Option<serde_json::Value>,
    #[serde(skip)]
    pub(super) losses: Vec<String>,
}

/// All that a state with keys means.
pub(crate) struct Fleet<C: Command> {
    pub(crate) roster: Roster,
    pub(crate) shared: Shared,
    pub(super) retry: Retry,
    pub(crate) keys: Vec<Stored<C::State, C::Task>>,
}

impl<C: Command> Fleet<C> {
    /// Goes on from a state's name and bytes, or else starts with no key.
    pub(crate) fn open(by: &Keys, stored: Option<(&str, &[u8])>, delta: Option<f64>) -> Result<Self, Error> {
        let Some((name, bytes)) = stored else {
            let roster = Roster::new(by.0.clone(), delta.unwrap_or(DEFAULT_DELTA));
            return Ok(Self { roster, shared: Shared::default(), retry: Retry::default(), keys: Vec::new() });
        };
        if !has_keys(bytes) {
            Stored::decode::<C>(name, bytes)?;
            by.agree(&[])?;
        }
        let fleet = Self::decode(name, bytes)?;
        by.agree(&fleet.roster.by)?;
        match delta.filter(|&delta| delta != fleet.roster.delta) {
            Some(delta) => Err(Error::input(format!(
                "--delta {delta} conflicts with the state, which has {}; leave it out, or start a new state",
                fleet.roster.delta
            ))),
            None => Ok(fleet),
        }
    }

    fn decode(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        let kind = format!("{}{BY_KEY}", C::State::KIND);
        let Contents { state: mut roster, progress, retry, journal, keys } =
            state::read_as::<Roster, Shared>(&kind, name, bytes)?;
        if !roster.index() || !keys.iter().map(|(key, _)| *key).eq(0..roster.len()) {
            return Err(state::inconsistent(name, "its keys are not those of its list"));
        }
        let decode = |(key, own): (usize, &serde_json::value::RawValue), _: &dyn Monitor| {
            let name = format!("{name}, key {:.60?}", super::roster::name(roster.cells(key)));
            Stored::decode::<C>(&name, own.get().as_bytes())
        };
        let keys = workers::map(keys.into_iter(), decode, &mut Remarks::default(), &Unwatched);
        let (keys, shared): (Vec<_>, Shared) =
            (keys.into_iter().collect::<Result<_, _>>()?, progress.unwrap_or_default());
        if shared.requests.pending().any(|(_, key)| *key >= keys.len()) {
            return Err(state::inconsistent(name, "a decision waits for a key that it does not have"));
        }
        let fleet = Self { roster, shared, retry, keys };
        if journal.is_empty() { Ok(fleet) } else { KeyedLive::recover(name, fleet, &journal) }
    }
}

/// Writes a state with keys, up to its [`state::end`]. The keys may come in any order.
pub(super) struct Writer {
    has_key: bool,
}

impl Writer {
    pub(super) fn begin(
        kind: &str,
        roster: &Roster,
        shared: &Shared,
        out: &mut dyn Write,
    ) -> io::Result<Self> {
        state::begin(&format!("{kind}{BY_KEY}"), roster, Some(shared), out)?;
        out.write_all(br#","keys":["#).and(Ok(Self { has_key: false }))
    }

    /// `own` is a whole state file.
    pub(super) fn key(&mut self, key: usize, own: &[u8], out: &mut dyn Write) -> io::Result<()> {
        write!(out, "{}[{key},", if std::mem::replace(&mut self.has_key, true) { "," } else { "" })?;
        out.write_all(own.trim_ascii_end()).and_then(|()| out.write_all(b"]"))
    }

    pub(super) fn end(self, out: &mut dyn Write) -> io::Result<()> {
        out.write_all(b"]")
    }
}
