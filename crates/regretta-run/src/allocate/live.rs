//! An allocator that is called from a program, as a service is from a pipe. They share their state files.

use std::collections::btree_map::{BTreeMap, Entry};
use std::path::Path;

use regretta::Guarantee;
use regretta::tasks::Task;
use regretta::tasks::allocate::{Allocator, Rewards, Ticket};
use regretta_data::{Input, Names, object_keys};
use serde::{Deserialize, Serialize};

use super::state::Allocation;
use super::{Allocating, Flags, Settings, Source};
use crate::driver::{Caller, Command, Driver, Issued, Progress, Setup, Stored};
use crate::files::Lock;
use crate::{Error, Monitor, Outcome, Reading, Unwatched, state};

const SOURCE: &str = "the contexts";
/// As for a service.
const DEFAULT_MAX_PENDING: usize = 100_000;

/// The choices that await a reward, by round.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Pending {
    limit: Option<usize>,
    tickets: BTreeMap<u64, Ticket>,
    has_given_up: bool,
}

impl Pending {
    pub(super) fn tickets(&self) -> impl Iterator<Item = &Ticket> {
        self.tickets.values()
    }

    fn insert(&mut self, id: u64, ticket: Ticket, monitor: &dyn Monitor) {
        self.tickets.insert(id, ticket);
        if self.tickets.len() > self.limit.unwrap_or(DEFAULT_MAX_PENDING)
            && let Some((oldest, _)) = self.tickets.pop_first()
            && !std::mem::replace(&mut self.has_given_up, true)
        {
            monitor.warn(&format!(
                "too many choices await a reward, so from the id {oldest} on the oldest are given up and count at their worst; --max-pending raises the limit"
            ));
        }
    }
}

/// An action that was drawn.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Choice {
    /// The number of its round, from 1.
    pub id: u64,
    /// Its position among the actions.
    pub action: usize,
    /// The probability with which it was drawn.
    pub probability: f64,
}

/// `allocate`, one call at a time. A call that is refused changes nothing.
pub struct Live {
    driver: Driver<Allocating>,
    /// The columns that the command is bound to. A table cannot move between threads, so each call makes its own.
    columns: Vec<String>,
}

fn contexts(reading: &Reading, names: Vec<String>) -> Result<Input<'static>, Error> {
    Ok(Input::Table(Box::new(reading.objects(SOURCE, names)?)))
}

fn begin(
    allocation: Allocation,
    input: &mut Input<'_>,
    reading: &Reading,
    monitor: &dyn Monitor,
) -> Result<Allocating, Error> {
    let caller = Caller { wants_arrays: true, ..Caller::new(monitor) };
    let setup = Setup { caller: &caller, reading, is_live: true, has_row: false, resumes: false };
    Allocating::begin(&Flags::default(), Some(allocation), input, &setup)
}

impl Live {
    /// An allocator that has seen no round. Past `max_pending` choices without a reward, the oldest is given up.
    pub fn new(settings: Settings, max_pending: Option<usize>) -> Result<Self, Error> {
        let mut allocation = Allocation::new(settings.seeded()?, Source::default())?;
        max_pending.map(|limit| regretta::check::count("max_pending", limit as u64)).transpose()?;
        allocation.pending.limit = max_pending;
        Self::start(Stored::of(allocation, Progress::default()))
    }

    fn start(Stored { state, progress, .. }: Stored<Allocation, Allocator>) -> Result<Self, Error> {
        let columns = state.ask_columns();
        let mut input = contexts(&progress.reading, columns.clone())?;
        let command = begin(state, &mut input, &progress.reading, &Unwatched)?;
        let mut driver = Driver::new(command, progress, None, true);
        driver.release(0, &Unwatched).and(Ok(Self { driver, columns }))
    }

    /// Reads a state file.
    pub fn load(path: &Path) -> Result<Self, Error> {
        Self::start(Stored::load::<Allocating>(path)?)
    }

    /// Writes one, unless a run is using that file.
    pub fn save(&self, path: &Path) -> Result<(), Error> {
        let _lock = Lock::new(path)?;
        self.driver.save(path)
    }

    /// Reads the bytes of a state file. `name` is for messages.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self, Error> {
        Self::start(Stored::decode::<Allocating>(name, bytes)?)
    }

    /// The bytes of a state file.
    pub fn to_bytes(&self) -> std::io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        state::write(self.allocation(), Some(&self.driver.progress), &mut bytes).and(Ok(bytes))
    }

    fn allocation(&self) -> &Allocation {
        &self.driver.command.allocation
    }

    /// The actions' names.
    pub fn actions(&self) -> &[String] {
        self.allocation().roster.names()
    }

    /// Draws an action for a context, which is a JSON object as in a request.
    pub fn ask(&mut self, context: &str, monitor: &dyn Monitor) -> Result<Choice, Error> {
        let Self { driver, columns } = self;
        let round = driver.command.allocation.allocator.decisions() + 1;
        let load = |names: Vec<String>| {
            let mut table = driver.progress.reading.objects(SOURCE, names)?;
            table.load_object(round, context)?;
            Ok::<_, Error>(Input::Table(Box::new(table)))
        };
        let (context, input) = match load(columns.clone()) {
            Ok(input) => (driver.command.ask(&input, &driver.incidents.watching(monitor))?, input),
            // New keys join a copy of the command, until the context is accepted.
            Err(_) => {
                let known = Names::new(columns.clone());
                let keys = object_keys(context).map_err(Error::input)?;
                let names =
                    [columns.clone(), keys.into_iter().filter(|key| known.find(key).is_none()).collect()]
                        .concat();
                let mut input = load(names.clone())?;
                let allocation = driver.command.allocation.clone();
                let mut command = begin(allocation, &mut input, &driver.progress.reading, monitor)?;
                let context = command.ask(&input, monitor)?;
                command.trace = driver.command.trace.take();
                driver.command = command;
                *columns = names;
                (context, input)
            }
        };
        let Issued { round, ticket } = driver.decide(context, &input)?;
        let choice =
            Choice { id: round.unwrap_or_default(), action: ticket.action, probability: ticket.probability };
        driver.command.allocation.pending.insert(choice.id, ticket, monitor);
        Ok(choice)
    }

    /// Takes the reward of a choice, at any time and in any order.
    pub fn tell(&mut self, id: u64, reward: f64) -> Result<(), Error> {
        let Allocation { allocator, pending, .. } = &mut self.driver.command.allocation;
        let Entry::Occupied(entry) = pending.tickets.entry(id) else {
            return Err(Error::input(format!("the id {id} is unknown, has had its reward, or was given up")));
        };
        let score = allocator.observe(entry.get(), &Rewards::Drawn(reward))?;
        let mut ticket = entry.remove();
        self.driver.book(Some(id), &mut ticket, score, &|| format!("id {id}"), &Unwatched)
    }

    /// A bound on the regret of all the choices so far.
    pub fn certificate(&self) -> Guarantee {
        self.allocation().certificate()
    }

    /// The command's result so far.
    pub fn result(&mut self) -> Result<impl Outcome + use<>, Error> {
        let input = contexts(&self.driver.progress.reading, Vec::new())?;
        self.driver.finish(&input, 0, false, &Unwatched)
    }
}
