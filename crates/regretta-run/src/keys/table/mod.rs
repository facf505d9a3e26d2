//! Keys on the rows of a table. Rows are set aside in batches, and each key then takes its own in one go.

mod batches;
mod founding;

use std::io::{self, Write};
use std::mem::swap;

use regretta_data::{Batch, Input, Table};

use founding::Founder;
pub(crate) use founding::open;

use super::outcome::{KeyResult, Outcome};
use super::roster::{self, Found};
use super::stored::{Shared, Writer};
use super::workers::{self, Remarks};
use super::{Roster, refuse_more_keys};
use crate::attention::{Attention, Findings};
use crate::session::{Caller, Ending, Files, Origin, Player, Roles, Sink, table};
use crate::{Error, Finished, Monitor, Unwatched, state};

/// The keys whose states are held in memory at once, on their way to the disk.
const WRITTEN_TOGETHER: usize = 256;

type Member = Box<dyn Player + Send>;

struct Keyed<'a> {
    kind: &'static str,
    roster: Roster,
    shared: Shared,
    founder: Founder<'a>,
    /// By the keys' numbers. A key of the roster has none if its rows go to another worker.
    members: Vec<Option<Member>>,
    count: usize,
    /// The input's columns that name the keys.
    columns: Vec<usize>,
    /// What the first key makes of the other columns.
    roles: Roles,
    header: Vec<String>,
    batch: Batch,
    /// The table on which keys begin, and after which each thread's is made.
    front: Input<'static>,
    /// The key of each row of the batch, and how many rows it may have.
    pending: Vec<u32>,
    room: usize,
    /// The key of each decision, if the caller wants arrays.
    order: Option<Vec<u32>>,
    findings: Findings,
    attention: Attention,
    remarks: Remarks,
}

fn twin(front: &Input<'_>) -> Input<'static> {
    let twin = table(front).ok().and_then(Table::twin);
    Input::Table(Box::new(twin.unwrap_or_else(|| unreachable!("the front is a batch's table"))))
}

/// Says whose error it is, unless the user has asked to stop.
fn blame(roster: &Roster, key: usize, error: Error) -> Error {
    match error {
        Error::Input(problem) => {
            Error::input(format!("key {:.60?}: {problem}", roster::name(roster.cells(key))))
        }
        other => other,
    }
}

impl Keyed<'_> {
    fn members(&self) -> impl Iterator<Item = (usize, &Member)> {
        self.members.iter().enumerate().filter_map(|(key, member)| Some((key, member.as_ref()?)))
    }

    /// Starts a key's task, with the front at the row that it is to judge the columns by.
    fn admit(&mut self, key: usize, monitor: &dyn Monitor) -> Result<(), Error> {
        let member = self.founder.begin(&self.roster, key, &mut self.front, &self.remarks);
        self.remarks.show(monitor);
        // What is wrong for the first key is wrong with the flags.
        let member =
            member.map_err(|error| if self.count == 0 { error } else { blame(&self.roster, key, error) })?;
        if self.count > 0 && self.founder.has_output && member.header() != self.header {
            let problem = "its output would have other columns than the first key's; run it apart";
            return Err(blame(&self.roster, key, Error::input(problem)));
        }
        self.header = member.header();
        self.members.resize_with(self.roster.len(), || None);
        self.members[key] = Some(member);
        self.count += 1;
        Ok(())
    }

    /// Moves the front to a row of the batch.
    fn show_row(&mut self, row: u32) -> Result<(), Error> {
        if let Input::Table(front) = &mut self.front {
            self.batch.show(&[row], front);
        }
        Ok(self.front.advance().map(drop)?)
    }

    fn swap(&mut self, files: &mut Files) {
        swap(&mut self.shared.known, &mut files.known);
        swap(&mut self.shared.appending, &mut files.appending);
    }
}

impl Player for Keyed<'_> {
    fn roles(&self, input: &Input<'_>) -> Roles {
        let (own, source) = (&self.roles, |column: usize| self.batch.columns().get(column).copied());
        let mut reads = vec![false; table(input).map_or(0, |table| table.names().len())];
        let read = own
            .reads
            .iter()
            .enumerate()
            .filter(|(_, reads)| **reads)
            .filter_map(|(column, _)| source(column));
        read.chain(self.columns.iter().copied()).for_each(|column| reads[column] = true);
        let series =
            self.columns.iter().copied().chain(own.series.iter().filter_map(|&column| source(column)));
        Roles {
            time: own.time.and_then(source),
            reads,
            series: series.collect(),
            needs_order: own.needs_order,
        }
    }

    fn latest_time(&self, table: &Table<'_>) -> Option<[f64; 2]> {
        self.members.get(self.roster.peek(table, &self.columns)?)?.as_ref()?.latest_time(table)
    }

    fn restated(&mut self, input: &Input<'_>) -> Result<(), Error> {
        let key = self.roster.peek(table(input)?, &self.columns);
        key.and_then(|key| self.members.get_mut(key)?.as_mut())
            .map_or(Ok(()), |member| member.restated(input))
    }

    fn header(&self) -> Vec<String> {
        // Such as a key that is called `target`.
        let distinct = |name: &String| match name == "round" || self.header.contains(name) {
            true => format!("{name} (key)"),
            false => name.clone(),
        };
        self.roster.by.iter().map(distinct).chain(self.header.iter().cloned()).collect()
    }

    fn decided(&self) -> u64 {
        self.members().map(|(_, member)| member.decided()).max().unwrap_or(0)
    }

    fn take(&mut self, input: &Input<'_>, sink: &mut dyn Sink, monitor: &dyn Monitor) -> Result<(), Error> {
        let table = table(input)?;
        let key = match self.roster.find(table, &self.columns) {
            Ok(Found::Known(key)) => key,
            Ok(Found::New(cells)) => self.roster.join(cells),
            Err(error) if sink.skips_bad_rows() => return sink.skip(error),
            // A row above may be bad too.
            Err(error) => return self.catch_up(sink, monitor).and(Err(error.into())),
        };
        let row = self.batch.push(table);
        self.pending.push(key as u32);
        if self.members.get(key).is_none_or(Option::is_none) {
            refuse_more_keys(self.count).map_err(|problem| table.error(self.columns[0], problem))?;
            self.show_row(row)?;
            self.admit(key, monitor)?;
        }
        if self.is_full() { self.catch_up(sink, monitor) } else { Ok(()) }
    }

    fn catch_up(&mut self, sink: &mut dyn Sink, monitor: &dyn Monitor) -> Result<(), Error> {
        if self.pending.is_empty() { Ok(()) } else { self.play_batch(sink, monitor) }
    }

    /// Such a row has no key.
    fn skipped(&mut self) {}

    fn check_input(&self, input_has_ended: bool) -> Result<(), Error> {
        let check = |(key, member): (usize, &Member)| {
            member.check_input(input_has_ended).map_err(|error| blame(&self.roster, key, error))
        };
        self.members().try_for_each(check)
    }

    fn write(&mut self, files: &mut Files, out: &mut dyn Write) -> io::Result<()> {
        self.swap(files);
        let writer = Writer::begin(self.kind, &self.roster, &self.shared, out);
        self.swap(files);
        let encode = |member: &mut Member, _: &dyn Monitor| {
            let mut bytes = Vec::new();
            member.write(&mut Files::default(), &mut bytes)?;
            state::end(None, &mut bytes).and(Ok(bytes))
        };
        let (mut writer, mut keys) = (writer?, 0..);
        for members in self.members.chunks_mut(WRITTEN_TOGETHER) {
            let states = workers::map(members.iter_mut().flatten(), encode, &mut self.remarks, &Unwatched);
            states.into_iter().zip(&mut keys).try_for_each(|(own, key)| writer.key(key, &own?, out))?;
        }
        writer.end(out)
    }

    fn conclude(&mut self, _: &Input<'_>, ending: Ending, caller: &Caller<'_>) -> Result<Finished, Error> {
        let Ending { origin, mut attention, bad_rows, is_stateless } = ending;
        attention.extend(std::mem::take(&mut self.attention));
        self.findings.review(0, &mut attention);
        // A state keeps the result for a retry, which may ask for more.
        let (wants_json, wants_arrays) = (caller.wants_json || !is_stateless, caller.wants_arrays);
        let (roster, name) = (&self.roster, &origin.name);
        let finish = |(key, mut member): (usize, Member),
                      (input, done): &mut (Input<'_>, Vec<_>),
                      monitor: &dyn Monitor| {
            let (origin, attention) = (Origin { name: name.clone(), hash: None }, Attention::default());
            let ending = Ending { origin, attention, bad_rows: 0, is_stateless: false };
            let caller = Caller { wants_json, wants_arrays, is_for_key: true, ..Caller::new(monitor) };
            let result = match monitor.keep_waiting() {
                true => member.conclude(input, ending, &caller).map_err(|error| blame(roster, key, error)),
                false => Err(Error::Interrupted),
            };
            done.push((key, result.map(|finished| KeyResult::new(roster, key, finished))));
        };
        let members = self.members.drain(..).enumerate().filter_map(|(key, member)| Some((key, member?)));
        let room = || (twin(&self.front), Vec::new());
        let done = workers::share(members.collect(), room, finish, &mut self.remarks, caller.monitor);
        let mut done: Vec<_> = done.into_iter().flat_map(|(_, done)| done).collect();
        done.sort_unstable_by_key(|(key, _)| *key);
        let keys = done.into_iter().map(|(_, result)| result).collect::<Result<Vec<_>, _>>()?;
        let outcome = Outcome::new(self.kind, &self.roster, keys, attention, bad_rows, origin);
        if is_stateless && caller.keys.is_none() && outcome.rounds() == 0 {
            return Err(Error::input(format!("{}: no key has a usable row", outcome.source)));
        }
        outcome.finish(self.order.as_deref().unwrap_or_default(), caller)
    }

    fn show(&self, findings: &[String], monitor: &dyn Monitor) {
        self.findings.show(findings, monitor);
    }
}
