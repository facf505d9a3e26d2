//! A task that is asked for one decision at a time, and is told each outcome later: on a pipe, or from Python.

mod journal;
mod live;
mod pipe;
mod protocol;

use std::num::NonZeroU32;
use std::path::Path;

use regretta::check;
use regretta_data::strict_json;
use serde_json::Value;

pub(crate) use journal::recover;
use live::{Live, Options};

use crate::driver::{Caller, Command, Keeping, Stored};
use crate::files::{self, Lock};
use crate::{Error, Finished, Monitor, Reading, keep_apart, state};

/// One run of a task on requests.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Service<F: clap::Args> {
    /// The command's own flags.
    #[command(flatten)]
    pub flags: F,
    #[command(flatten)]
    keeping: Keeping,
    /// The most decisions that await an outcome; past it the oldest is given up [default: 100000]
    #[arg(long, value_name = "N")]
    max_pending: Option<NonZeroU32>,
    #[command(flatten)]
    reading: Reading,
    /// The state to go on from: its name for messages, and its bytes.
    #[arg(skip)]
    stored: Option<(String, Vec<u8>)>,
    #[arg(skip)]
    is_pipe: bool,
}

/// Makes a task's session.
pub(crate) type Opener<F> = fn(&Service<F>, &Caller<'_>) -> Result<Session, Error>;

impl<F: clap::Args> Service<F> {
    /// The kind of the state that it goes on from.
    pub(crate) fn kind(&self) -> Option<String> {
        state::kind_of(&self.stored.as_ref()?.1)
    }

    /// A session that goes on from `stored`, or else from the state file if there is one.
    pub(crate) fn open(
        &mut self,
        opener: Opener<F>,
        stored: Option<(String, Vec<u8>)>,
        caller: &Caller<'_>,
    ) -> Result<Session, Error> {
        let read = |path: &Path| {
            Ok::<_, Error>((path.display().to_string(), std::fs::read(path).map_err(Error::io(path))?))
        };
        let file = self.keeping.state.as_deref().filter(|path| stored.is_none() && path.exists());
        self.stored = file.map(read).transpose()?.or(stored);
        let session = opener(self, caller);
        self.stored = None;
        session
    }

    /// Answers the requests on standard input until it ends.
    pub(crate) fn run(&mut self, opener: Opener<F>, caller: &Caller<'_>) -> Result<(), Error> {
        check::non_negative("--checkpoint-every", self.keeping.checkpoint_every)?;
        keep_apart(Some(Path::new("-")), &[self.keeping.state.as_deref(), caller.report])?;
        let _lock = self.keeping.state.as_deref().map(Lock::new).transpose()?;
        self.is_pipe = true;
        pipe::answer_all(self.open(opener, None, caller)?, &self.keeping, caller)
    }
}

/// A live task of any kind. An id is the JSON of a number or a text, and `line` counts the requests, for messages.
trait Answering {
    /// Decides on a row. `answered` is the decision that a journal has for it.
    fn ask(
        &mut self,
        line: u64,
        id: &str,
        row: &str,
        answered: Option<&Value>,
        monitor: &dyn Monitor,
    ) -> Result<(), Error>;

    /// Makes the state of a new task that needs no row to show its columns, beyond these.
    fn begin_with(&mut self, columns: Vec<String>, monitor: &dyn Monitor) -> Result<(), Error>;

    /// Writes a waiting decision as a JSON object.
    fn answer(&mut self, id: &str, out: &mut Vec<u8>) -> Result<(), Error>;

    fn tell(&mut self, line: u64, id: &str, outcome: &str, monitor: &dyn Monitor) -> Result<(), Error>;

    fn forget(&mut self, id: &str) -> Result<(), Error>;

    fn pending(&self) -> Vec<&str>;

    /// How many keys the rows have had.
    fn width(&self) -> usize;

    /// The keys that the task does not use.
    fn unread_columns(&self) -> Vec<&str>;

    fn result(&mut self, monitor: &dyn Monitor) -> Result<Finished, Error>;

    /// The bytes of a state file, once there is a state.
    fn encode(&mut self, has_journal: bool) -> Result<Option<Vec<u8>>, Error>;
}

/// A task that is under way. Ids, rows, outcomes and decisions are JSON, as in the requests of `serve`. A call that is
/// refused changes nothing.
pub struct Session {
    task: Box<dyn Answering + Send>,
    requests: u64,
}

impl Session {
    fn next_line(&mut self) -> u64 {
        self.requests += 1;
        self.requests
    }

    /// Makes the state now, if there is none, for a task whose settings and these columns say enough.
    pub fn start(&mut self, columns: Vec<String>, monitor: &dyn Monitor) -> Result<(), Error> {
        self.task.begin_with(columns, monitor)
    }

    /// Decides on a row, and keeps the decision under `id`.
    pub fn ask(&mut self, id: &str, row: &str, monitor: &dyn Monitor) -> Result<String, Error> {
        let (id, line, mut answer) = (protocol::id_of(id)?, self.next_line(), Vec::new());
        self.task.ask(line, &id, &strict_json(row), None, monitor)?;
        self.task.answer(&id, &mut answer).map(|()| String::from_utf8_lossy(&answer).into_owned())
    }

    /// Scores the decision of an id as it was made, and learns from its outcome.
    pub fn tell(&mut self, id: &str, outcome: &str, monitor: &dyn Monitor) -> Result<(), Error> {
        let line = self.next_line();
        self.task.tell(line, &protocol::id_of(id)?, strict_json(outcome).trim(), monitor)
    }

    /// Ends a decision whose outcome will not come.
    pub fn forget(&mut self, id: &str) -> Result<(), Error> {
        self.task.forget(&protocol::id_of(id)?)
    }

    /// The ids that await an outcome, oldest first.
    pub fn pending(&self) -> Vec<&str> {
        self.task.pending()
    }

    /// The result so far.
    pub fn result(&mut self, monitor: &dyn Monitor) -> Result<Finished, Error> {
        self.task.result(monitor)
    }

    /// The bytes of a state file; `None` until a new task has been asked, as that shows its columns.
    pub fn encode(&mut self) -> Result<Option<Vec<u8>>, Error> {
        self.task.encode(false)
    }

    /// Writes a state file, unless a run is using it.
    pub fn save(&mut self, path: &Path) -> Result<(), Error> {
        let _lock = Lock::new(path)?;
        files::write_durably(path, &self.encode()?.ok_or_else(|| Error::input("nothing has been asked yet"))?)
    }
}

/// The session of a service.
pub(crate) fn serve<C: Command<Flags: clap::Args + Clone>>(
    service: &Service<C::Flags>,
    caller: &Caller<'_>,
) -> Result<Session, Error>
where
    Live<C>: Send + 'static,
{
    let Service { flags, keeping, max_pending, reading, stored, is_pipe } = service;
    if C::output(flags).is_some() || !C::timing(flags).is_immediate() {
        return Err(Error::input("a service writes no CSV file, and its outcomes come when they are told"));
    }
    C::check_flags(flags)?;
    let stored = stored.as_ref().map(|(name, bytes)| Stored::decode::<C>(name, bytes)).transpose()?;
    if stored.is_none() {
        C::check_new(flags)?;
    }
    let options = Options {
        reading: reading.clone(),
        window: keeping.window,
        max_pending: *max_pending,
        delta: caller.delta,
        report: caller.report.map(Path::to_owned),
        wants_arrays: caller.wants_arrays,
        source: if *is_pipe { "standard input" } else { "the requests" },
    };
    Ok(Session {
        task: Box::new(Live::<C>::new(flags.clone(), stored, options, caller.monitor)?),
        requests: 0,
    })
}
