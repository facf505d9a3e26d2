//! How a run with keys begins, and each key's task in it.

use std::mem::take;

use regretta_data::{Batch, Input};

use super::batches::FIRST_ROOM;
use super::{Keyed, Member};
use crate::attention::{Attention, Concern, Findings};
use crate::keys::roster::{self, Found};
use crate::keys::stored::Shared;
use crate::keys::workers::Remarks;
use crate::keys::{Fleet, Roster};
use crate::session::{Caller, Command, Files, Job, Opening, Player, Progress, Setup, Single, Start, Stored};
use crate::state::State;
use crate::{Error, Monitor, Reading};

/// A wrong order of the rows shows in the first keys as well as in all, and watching it takes memory.
const KEYS_WITH_ORDER: usize = 16;

/// Starts the task of a key by its number: from its state if it has one.
type Begin<'a> = Box<dyn FnMut(usize, &mut Input<'_>, &Setup<'_>, &Start<'_>) -> Result<Member, Error> + 'a>;

pub(super) struct Founder<'a> {
    begin: Begin<'a>,
    reading: Reading,
    has_row: bool,
    is_pipe: bool,
    wants_arrays: bool,
    pub(super) has_output: bool,
}

impl Founder<'_> {
    pub(super) fn begin(
        &mut self,
        roster: &Roster,
        key: usize,
        front: &mut Input<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Member, Error> {
        let findings = Findings::new(self.is_pipe);
        let watching = findings.watching(monitor);
        let (delta, wants_arrays) = (Some(roster.delta_of(key)), self.wants_arrays);
        let caller = Caller { delta, wants_arrays, is_for_key: true, ..Caller::new(&watching) };
        let name = if key < roster.len() { roster::name(roster.cells(key)) } else { String::new() };
        let (reading, has_row) = (&self.reading, self.has_row);
        let setup = Setup { caller: &caller, reading, is_live: false, has_row, key: Some(&name) };
        (self.begin)(key, front, &setup, &Start { findings: &findings, monitor })
    }
}

/// Reads a state with keys, or starts without one.
pub(crate) fn open<'a, C: Command<Flags: clap::Args>>(
    job: &'a Job<C::Flags>,
    stored: Option<(&str, &[u8])>,
    caller: &Caller<'_>,
) -> Result<Opening<'a>, Error> {
    let Fleet { mut roster, mut shared, retry, keys } =
        Fleet::<C>::open(&job.keeping.keys, stored, caller.delta)?;
    if let Some(frame) = caller.keys {
        if job.keeping.state.is_some() {
            return Err(Error::input("keys that are shared among workers keep no state"));
        }
        enrol(&mut roster, job.reading.clone().open_frame(frame, caller.monitor)?)?;
    }
    let joining =
        keys.first().map_or_else(|| job.flags.clone(), |first| C::joining(&job.flags, &first.state));
    let like = keys.first().map(|first| first.progress.for_sibling());
    let (stored_keys, mut keys) =
        (keys.len(), Vec::from_iter(keys.into_iter().map(|key| Some(Box::new(key)))));
    let begin: Begin<'a> = Box::new(move |key, input, setup, start| {
        let (flags, earlier) = match keys.get_mut(key).and_then(Option::take).map(|key| *key) {
            Some(Stored { state, progress, .. }) => (&job.flags, (Some(state), progress)),
            None => (&joining, (None, like.as_ref().map(Progress::for_sibling).unwrap_or_default())),
        };
        let mut single = Single::<C>::begin(job, flags, earlier, input, setup, start)?;
        single.order.take_if(|_| key >= KEYS_WITH_ORDER);
        Ok(Box::new(single))
    });
    let has_output = C::output(&job.flags).is_some();
    Ok(Opening {
        reading: shared.reading.clone(),
        files: Files { known: take(&mut shared.known), appending: shared.appending.take() },
        retry,
        known_column: roster.by.first().cloned(),
        begin: Box::new(move |input, setup, start| {
            let (reading, wants_arrays) = (setup.reading.clone(), setup.caller.wants_arrays);
            let is_pipe = start.findings.is_live;
            let founder =
                Founder { begin, reading, has_row: setup.has_row, is_pipe, wants_arrays, has_output };
            let mut keyed = Keyed::new(C::State::KIND, roster, shared, founder, input, start)?;
            keyed.begin(stored_keys, input, start.monitor)?;
            Ok(Box::new(keyed) as Box<dyn Player>)
        }),
    })
}

/// Numbers the keys as the whole table would.
fn enrol(roster: &mut Roster, keys: Input<'_>) -> Result<(), Error> {
    let mut table = keys.into_table()?;
    let columns = roster.columns(&mut table)?;
    while table.advance()? {
        // A bad key is for the worker that gets its rows to refuse or to skip.
        if let Ok(Found::New(cells)) = roster.find(&table, &columns) {
            roster.join(cells);
        }
    }
    Ok(())
}

impl<'a> Keyed<'a> {
    fn new(
        kind: &'static str,
        roster: Roster,
        mut shared: Shared,
        founder: Founder<'a>,
        input: &mut Input<'_>,
        start: &Start<'_>,
    ) -> Result<Self, Error> {
        let Input::Table(table) = input else {
            return Err(Error::input(format!("{}: svmlight has no columns for --by", input.name())));
        };
        let columns = roster.columns(table)?;
        if (1..columns.len()).any(|place| columns[..place].contains(&columns[place])) {
            return Err(Error::input("--by names a column twice"));
        }
        let batch = Batch::new(table, &columns);
        (shared.reading, shared.service) = (founder.reading.clone(), None);
        let mut attention = Attention::default();
        shared.losses.drain(..).for_each(|loss| attention.add(Concern::LeftOut, loss));
        Ok(Self {
            kind,
            front: Input::Table(Box::new(batch.table(table))),
            order: founder.wants_arrays.then(Vec::new),
            findings: start.findings.clone(),
            members: Vec::new(),
            count: 0,
            roles: Default::default(),
            header: Vec::new(),
            pending: Vec::new(),
            room: FIRST_ROOM,
            remarks: Remarks::default(),
            attention,
            roster,
            shared,
            founder,
            columns,
            batch,
        })
    }

    /// Starts the stored keys, and finds the columns' roles. Both go by the input's first row.
    fn begin(&mut self, stored_keys: usize, input: &Input<'_>, monitor: &dyn Monitor) -> Result<(), Error> {
        if let (Input::Table(table), true) = (input, self.founder.has_row) {
            let row = self.batch.push(table);
            self.show_row(row)?;
            self.batch.clear();
        }
        (0..stored_keys).try_for_each(|key| self.admit(key, monitor))?;
        let stand_in;
        let first = match self.members.first() {
            Some(Some(first)) => first,
            _ => {
                stand_in = self.founder.begin(&self.roster, 0, &mut self.front, &Remarks::default())?;
                &stand_in
            }
        };
        (self.roles, self.header) = (first.roles(&self.front), first.header());
        Ok(())
    }
}
