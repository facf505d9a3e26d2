//! Keys on requests. An ask names its key among its cells, and a tell finds it by its id.

use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use hashbrown::{HashMap, HashSet};
use regretta_data::{Table, find_name, object_keys};
use serde_json::Value;
use serde_json::value::RawValue;

use super::outcome::{KeyResult, Outcome};
use super::roster::{self, Found};
use super::stored::{Shared, Writer};
use super::workers::{self, Remarks};
use super::{Fleet, Roster, refuse_more_keys};
use crate::attention::{Attention, Concern};
use crate::serve::{self, Answering, Ask, Live, Measured, Options};
use crate::session::{Command, Retry};
use crate::state::{self, Journal, State};
use crate::{Code, Error, Finished, Monitor, Unwatched};

/// How long a part of a snapshot or of a result keeps the requests waiting.
const PART: Duration = Duration::from_millis(2);

/// Puts a key's name before its warnings.
struct Named<'a>(&'a [String], &'a dyn Monitor);

impl Monitor for Named<'_> {
    fn proceed(&self, done: u64, total: Option<u64>) -> bool {
        self.1.proceed(done, total)
    }

    fn keep_waiting(&self) -> bool {
        self.1.keep_waiting()
    }

    fn warn(&self, message: &str) {
        self.1.warn(&format!("key {:.60?}: {message}", roster::name(self.0)));
    }
}

/// A state file as of one moment. A key that is about to change is written out of turn.
struct Snapshot {
    writer: Writer,
    ready: Vec<u8>,
    is_written: Vec<bool>,
    next: usize,
}

impl Snapshot {
    fn add(&mut self, key: usize, task: &mut dyn Answering) -> Result<(), Error> {
        if self.is_written.get_mut(key).is_none_or(|is_written| std::mem::replace(is_written, true)) {
            return Ok(());
        }
        let mut own = Vec::new();
        task.begin_snapshot(false).and_then(|_| task.snapshot_part(&mut own))?;
        self.writer.key(key, &own, &mut self.ready).map_err(unwritten)
    }
}

fn unwritten(error: io::Error) -> Error {
    Error::io(Path::new("the state"))(error)
}

struct Member<C: Command> {
    live: Box<Live<C>>,
    /// Until its next request.
    result: Option<KeyResult>,
}

impl<C: Command> Member<C> {
    fn result(&mut self, roster: &Roster, key: usize, monitor: &dyn Monitor) -> Result<KeyResult, Error> {
        match &self.result {
            Some(result) if !self.live.session()?.wants_clock() => Ok(result.clone()),
            _ => Ok(self.result.insert(KeyResult::new(roster, key, self.live.result(monitor)?)).clone()),
        }
    }
}

pub(crate) struct KeyedLive<C: Command> {
    flags: C::Flags,
    options: Options,
    roster: Roster,
    shared: Shared,
    members: Vec<Member<C>>,
    /// Reads the cells that name a key.
    names: Table<'static>,
    latest: usize,
    /// The columns that the keys have gained.
    width: usize,
    attention: Attention,
    given_up: u64,
    snapshot: Option<Snapshot>,
    /// The first keys' results, while the whole is made in parts.
    results: Vec<KeyResult>,
}

/// A row as two objects: the cells of its key, and the others.
fn split(row: &str, by: &[String]) -> Result<[String; 2], Error> {
    let columns = object_keys(row).map_err(Error::input)?;
    let cells: HashMap<String, &RawValue> =
        serde_json::from_str(row).map_err(|error| Error::input(error.to_string()))?;
    let keys: Vec<Option<usize>> = by.iter().map(|name| find_name(&columns, name)).collect();
    let cells: HashMap<&str, &RawValue> = cells.iter().map(|(name, &cell)| (name.trim(), cell)).collect();
    let mut fields = [Vec::new(), Vec::new()];
    for (column, name) in columns.iter().enumerate() {
        let key = keys.iter().position(|&key| key == Some(column));
        let cell = cells.get(name.trim()).map_or("null", |cell| cell.get());
        let name = Value::from(key.map_or(name, |key| &by[key]).as_str());
        fields[usize::from(key.is_none())].push(format!("{name}:{cell}"));
    }
    Ok(fields.map(|fields| format!("{{{}}}", fields.join(","))))
}

impl<C: Command> KeyedLive<C> {
    pub(crate) fn new(
        flags: C::Flags,
        fleet: Fleet<C>,
        mut options: Options,
        monitor: &dyn Monitor,
    ) -> Result<Self, Error> {
        let Fleet { roster, mut shared, keys, .. } = fleet;
        options.reading = options.reading.continuing(&shared.reading);
        options.max_pending = options.max_pending.or(shared.requests.max_pending);
        options.window = options.window.or(keys.first().and_then(|first| first.progress.window));
        (shared.reading, shared.requests.max_pending) = (options.reading.clone(), options.max_pending);
        shared.requests.index();
        let mut attention = Attention::default();
        for loss in shared.losses.drain(..) {
            monitor.warn(&loss);
            attention.add(Concern::LeftOut, loss);
        }
        let names = options.reading.objects(options.source, roster.by.clone())?;
        let (members, latest, width, given_up, snapshot, results) = Default::default();
        let mut keyed = Self {
            flags,
            options,
            roster,
            shared,
            members,
            names,
            latest,
            width,
            attention,
            given_up,
            snapshot,
            results,
        };
        for (key, stored) in keys.into_iter().enumerate() {
            let (cells, flags) = (keyed.roster.cells(key), keyed.flags.clone());
            let live = Live::new(flags, Some(stored), keyed.options_of(key, cells), &Named(cells, monitor))?;
            keyed.members.push(Member { live: Box::new(live), result: None });
        }
        Ok(keyed)
    }

    /// Plays the journal of a service that was killed, or is still running. `name` is for messages.
    pub(super) fn recover(name: &str, mut fleet: Fleet<C>, journal: &Journal<'_>) -> Result<Fleet<C>, Error> {
        let flags = serve::flags_of(name, fleet.shared.service.take())?;
        let mut keyed =
            Self::new(flags, fleet, Options { source: "the journal", ..Options::default() }, &Unwatched)?;
        keyed.shared.losses = serve::play(name, &mut keyed, journal)?;
        let keys = keyed.members.into_iter().filter_map(|member| member.live.into_stored()).collect();
        Ok(Fleet { roster: keyed.roster, shared: keyed.shared, retry: Retry::default(), keys })
    }

    fn options_of(&self, key: usize, cells: &[String]) -> Options {
        let (key, delta) = (Some(roster::name(cells)), Some(self.roster.delta_of(key)));
        Options { key, delta, report: None, wants_arrays: false, ..self.options.clone() }
    }

    /// Gives a key's task a request that may change it.
    fn change(
        &mut self,
        key: usize,
        monitor: &dyn Monitor,
        request: impl FnOnce(&mut Live<C>, &dyn Monitor) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Member { live, result } = &mut self.members[key];
        self.snapshot.iter_mut().try_for_each(|snapshot| snapshot.add(key, &mut **live))?;
        let width = live.width();
        let outcome = request(live, &Named(self.roster.cells(key), monitor));
        (*result, self.latest, self.width) = (None, key, self.width + live.width().abs_diff(width));
        outcome
    }

    /// A key joins only if its first request is accepted.
    fn admit(&mut self, cells: Vec<String>, ask: Ask<'_>, monitor: &dyn Monitor) -> Result<usize, Error> {
        let key = self.members.len();
        refuse_more_keys(key).map_err(|problem| self.names.error(0, problem))?;
        let flags = match self.members.first_mut() {
            Some(first) => C::joining(&self.flags, first.live.session()?.command.state()),
            None => self.flags.clone(),
        };
        let mut live = Box::new(Live::new(flags, None, self.options_of(key, &cells), monitor)?);
        live.ask(ask, &Named(&cells, monitor))?;
        self.members.push(Member { live, result: None });
        self.latest = self.roster.join(cells);
        Ok(key)
    }

    fn finish(&self, keys: Vec<KeyResult>, monitor: &dyn Monitor) -> Result<Finished, Error> {
        if keys.is_empty() {
            return Err(serve::nothing_asked());
        }
        let mut attention = self.attention.clone();
        if self.given_up > 0 {
            let finding = format!(
                "{} decision(s) were given up with no outcome; --max-pending raises the limit",
                self.given_up
            );
            attention.add(Concern::LeftOut, finding);
        }
        Outcome::new(C::State::KIND, &self.roster, keys, attention, 0, self.options.origin())
            .finish(&[], &self.options.caller(monitor))
    }

    /// Ends the decision of an id. Its key may have done so already, when a wait was over.
    fn end(
        &mut self,
        id: &str,
        monitor: &dyn Monitor,
        request: impl FnOnce(&mut Live<C>, &dyn Monitor) -> Result<(), Error>,
    ) -> Result<(), Error> {
        match self.change(*self.shared.requests.get(id)?, monitor, request) {
            Ok(()) => Ok(_ = self.shared.requests.end(id, true)),
            Err(Error::Refused(Code::UnknownId, _)) => Err(crate::session::ended(id)),
            Err(error) => Err(error),
        }
    }
}

impl<C: Command> Answering for KeyedLive<C> {
    fn ask(&mut self, ask: Ask<'_>, monitor: &dyn Monitor) -> Result<(), Error> {
        self.shared.requests.check_unused(ask.id, &mut self.attention)?;
        let [names, row] = split(ask.row, &self.roster.by)?;
        self.names.load_object(ask.line, &names)?;
        let (ask, columns) = (Ask { row: &row, ..ask }, Vec::from_iter(0..self.roster.by.len()));
        let key = match self.roster.find(&self.names, &columns)? {
            Found::Known(key) => {
                self.change(key, monitor, |live, monitor| live.ask(ask, monitor)).and(Ok(key))?
            }
            Found::New(cells) => self.admit(cells, ask, monitor)?,
        };
        let oldest = self.shared.requests.pending().next().map(|(id, _)| id.clone());
        if let Some((owner, id)) = self.shared.requests.insert(ask.id.to_owned(), key).zip(oldest) {
            self.given_up += u64::from(self.change(owner, monitor, |live, _| live.forget(&id)).is_ok());
            self.latest = key;
        }
        Ok(())
    }

    /// A key's first request shows its columns.
    fn begin_with(&mut self, _: Vec<String>, _: &dyn Monitor) -> Result<(), Error> {
        Ok(())
    }

    fn answer(&mut self, id: &str, out: &mut Vec<u8>) -> Result<(), Error> {
        self.members[*self.shared.requests.get(id)?].live.answer(id, out)
    }

    fn tell(&mut self, line: u64, id: &str, outcome: &str, monitor: &dyn Monitor) -> Result<(), Error> {
        self.end(id, monitor, |live, monitor| live.tell(line, id, outcome, monitor))
    }

    fn forget(&mut self, id: &str) -> Result<(), Error> {
        self.end(id, &Unwatched, |live, _| live.forget(id))
    }

    fn pending(&self) -> Vec<&str> {
        let waiting: HashSet<&str> = self.members.iter().flat_map(|member| member.live.pending()).collect();
        self.shared.requests.pending().map(|(id, _)| id.as_str()).filter(|id| waiting.contains(id)).collect()
    }

    fn width(&self) -> usize {
        self.width
    }

    fn unread_columns(&self) -> Vec<&str> {
        self.members.get(self.latest).map_or(Vec::new(), |member| member.live.unread_columns())
    }

    fn result(&mut self, monitor: &dyn Monitor) -> Result<Finished, Error> {
        let own = |(key, member): (usize, &mut Member<C>), monitor: &dyn Monitor| {
            member.result(&self.roster, key, monitor)
        };
        let keys = workers::map(self.members.iter_mut().enumerate(), own, &mut Remarks::default(), monitor);
        self.finish(keys.into_iter().collect::<Result<_, _>>()?, monitor)
    }

    fn result_in_parts(&mut self, monitor: &dyn Monitor) -> Result<Option<Finished>, Error> {
        let (start, mut keys) = (Instant::now(), std::mem::take(&mut self.results));
        for (key, member) in self.members.iter_mut().enumerate().skip(keys.len()) {
            if start.elapsed() > PART {
                self.results = keys;
                return Ok(None);
            }
            keys.push(member.result(&self.roster, key, monitor)?);
        }
        self.finish(keys, monitor).map(Some)
    }

    fn measure(&mut self, key: usize) -> Result<Option<Measured>, Error> {
        let Some(member) = self.members.get_mut(key) else { return Ok(None) };
        Ok(member.live.measure(0)?.map(|(_, samples)| (Some(roster::name(self.roster.cells(key))), samples)))
    }

    fn begin_snapshot(&mut self, has_journal: bool) -> Result<bool, Error> {
        self.shared.service = has_journal.then(|| serve::kept_flags(&self.flags)).flatten();
        let (mut ready, is_written) = (Vec::new(), vec![false; self.members.len()]);
        let writer =
            Writer::begin(C::State::KIND, &self.roster, &self.shared, &mut ready).map_err(unwritten)?;
        self.snapshot =
            Some(Snapshot { writer, ready, is_written, next: 0 }).filter(|_| !self.members.is_empty());
        Ok(self.snapshot.is_some())
    }

    fn snapshot_part(&mut self, out: &mut Vec<u8>) -> Result<bool, Error> {
        let (Some(snapshot), start) = (&mut self.snapshot, Instant::now()) else { return Ok(true) };
        while snapshot.next < snapshot.is_written.len() && start.elapsed() < PART {
            snapshot.add(snapshot.next, &mut *self.members[snapshot.next].live)?;
            snapshot.next += 1;
        }
        out.append(&mut snapshot.ready);
        let Some(snapshot) = self.snapshot.take_if(|snapshot| snapshot.next == snapshot.is_written.len())
        else {
            return Ok(false);
        };
        snapshot.writer.end(out).and_then(|()| state::end(None, out)).map_err(unwritten).and(Ok(true))
    }
}
