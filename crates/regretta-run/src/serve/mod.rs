//! A task that is asked for one decision at a time, and is told each outcome later: on a pipe, over HTTP, or
//! from Python.

mod answering;
mod checkpoint;
mod clock;
mod http;
mod journal;
mod live;
mod metrics;
mod pipe;
mod protocol;
mod server;

use std::io::Write;
use std::num::NonZeroU32;
use std::path::Path;

use regretta::check;
use regretta_data::strict_json;

pub(crate) use answering::{Answering, Ask, Measured};
pub(crate) use journal::{flags_of, kept_flags, play, recover};
pub(crate) use live::{Live, Options};
use metrics::Samples;
use server::Server;

use crate::files::{Draft, Lock};
use crate::keys::{Fleet, KeyedLive};
use crate::session::{Caller, Command, Keeping, Stored};
use crate::{Error, Finished, Monitor, Reading, Unwatched, keep_apart, state};

/// One run of a task on requests.
#[derive(Clone, Debug, clap::Args)]
pub struct Service<F: clap::Args> {
    /// The command's own flags.
    #[command(flatten)]
    pub flags: F,
    /// Answer over HTTP at this address, such as 127.0.0.1:8080. Any but a loopback address needs REGRETTA_TOKEN
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<String>,
    #[command(flatten)]
    pub(crate) keeping: Keeping,
    /// The most decisions that await an outcome; past it the oldest is given up [default: 100000]
    #[arg(long, value_name = "N", hide_short_help = true)]
    max_pending: Option<NonZeroU32>,
    #[command(flatten)]
    reading: Reading,
    /// The state to go on from: its name for messages, and its bytes.
    #[arg(skip)]
    pub(crate) stored: Option<(String, Vec<u8>)>,
    #[arg(skip)]
    is_command: bool,
}

pub(crate) fn nothing_asked() -> Error {
    Error::input("nothing has been asked yet")
}

/// Makes a task's session.
pub(crate) type Opener<F> = fn(&Service<F>, &Caller<'_>) -> Result<LiveSession, Error>;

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
    ) -> Result<LiveSession, Error> {
        if self.listen.is_some() && !self.is_command {
            return Err(Error::input(
                "--listen is for the command `regretta serve`, and a session opens no port",
            ));
        }
        let read = |path: &Path| {
            Ok::<_, Error>((path.display().to_string(), std::fs::read(path).map_err(Error::io(path))?))
        };
        let file = self.keeping.state.as_deref().filter(|path| stored.is_none() && path.exists());
        self.stored = file.map(read).transpose()?.or(stored);
        let session = opener(self, caller);
        self.stored = None;
        session
    }

    pub(crate) fn options(&self, caller: &Caller<'_>) -> Options {
        Options {
            reading: self.reading.clone(),
            window: self.keeping.window,
            max_pending: self.max_pending,
            delta: caller.delta,
            report: caller.report.map(Path::to_owned),
            wants_arrays: caller.wants_arrays,
            key: None,
            source: if self.is_command && self.listen.is_none() { "standard input" } else { "the requests" },
        }
    }

    /// Answers the requests on standard input until it ends, or those at its port until a signal comes.
    pub(crate) fn run(&mut self, opener: Opener<F>, caller: &Caller<'_>) -> Result<(), Error> {
        check::non_negative("--checkpoint-every", self.keeping.checkpoint_every)?;
        keep_apart(Some(Path::new("-")), &[self.keeping.state.as_deref(), caller.report])?;
        let _lock = self.keeping.state.as_deref().map(Lock::new).transpose()?;
        let port = self.listen.as_deref().map(http::Port::open).transpose()?;
        self.is_command = true;
        // A port has a page at any time.
        let report = caller.report.or(port.as_ref().map(|_| Path::new("")));
        let session = self.open(opener, None, &Caller { report, ..*caller })?;
        // One client that waits for each answer could share no sync, so a pipe has none.
        let mut server = Server::new(session, &self.keeping, port.is_some());
        let ending = match port {
            Some(port) => port.answer_all(&mut server, caller.monitor),
            None => pipe::answer_all(&mut server, caller.monitor),
        };
        server.close()?;
        match (caller.report, &ending) {
            (Some(path), Ok(())) => server.session.result(caller.monitor)?.write_report(path),
            // A signal is the only end that a port has. A second one ends the solvers too.
            (Some(path), Err(Error::Interrupted)) if self.listen.is_some() => {
                regretta::listening(|| true, || server.session.result(&Unwatched))?
                    .write_report(path)
                    .and(ending)
            }
            _ => ending,
        }
    }
}

/// A task that is under way. Ids, rows, outcomes and decisions are JSON, as in the requests of `serve`. A call that is
/// refused changes nothing.
pub struct LiveSession {
    task: Box<dyn Answering + Send>,
    requests: u64,
}

impl LiveSession {
    pub(crate) fn new(task: Box<dyn Answering + Send>) -> Self {
        Self { task, requests: 0 }
    }

    fn next_line(&mut self) -> u64 {
        self.requests += 1;
        self.requests
    }

    /// Makes the state now, if there is none, for a task whose settings and these columns say enough.
    pub fn start(&mut self, columns: Vec<String>, monitor: &dyn Monitor) -> Result<(), Error> {
        self.task.begin_with(columns, monitor)
    }

    /// Decides on a row, and keeps the decision under `id`. A `served` prediction is scored in its place.
    pub fn ask(
        &mut self,
        id: &str,
        row: &str,
        served: Option<f64>,
        monitor: &dyn Monitor,
    ) -> Result<String, Error> {
        let (id, line, mut answer) = (protocol::id_of(id)?, self.next_line(), Vec::new());
        self.task.ask(Ask { line, id: &id, row: &strict_json(row), served, answered: None }, monitor)?;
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
        let (has_state, mut bytes) = (self.task.begin_snapshot(false)?, Vec::new());
        while has_state && !self.task.snapshot_part(&mut bytes)? {}
        Ok(has_state.then_some(bytes))
    }

    /// Replaces a file with the state. Returns whether there is one.
    fn write(&mut self, path: &Path, has_journal: bool) -> Result<bool, Error> {
        if !self.task.begin_snapshot(has_journal)? {
            return Ok(false);
        }
        let (mut draft, mut is_whole) = (Draft::new(path).map_err(Error::io(path))?, false);
        while !is_whole {
            let mut part = Vec::new();
            is_whole = self.task.snapshot_part(&mut part)?;
            draft.write_all(&part).map_err(Error::io(path))?;
        }
        draft.publish(true).map_err(Error::io(path)).and(Ok(true))
    }

    /// Writes a state file, unless a run is using it.
    pub fn save(&mut self, path: &Path) -> Result<(), Error> {
        let _lock = Lock::new(path)?;
        self.write(path, false)?.then_some(()).ok_or_else(nothing_asked)
    }
}

/// The session of a service.
pub(crate) fn serve<C: Command<Flags: clap::Args>>(
    service: &Service<C::Flags>,
    caller: &Caller<'_>,
) -> Result<LiveSession, Error> {
    let Service { flags, stored, .. } = service;
    if C::output(flags).is_some() || !C::timing(flags).is_immediate() {
        return Err(Error::input("a service writes no CSV file, and its outcomes come when they are told"));
    }
    C::check_flags(flags)?;
    let stored = stored.as_ref().map(|(name, bytes)| (name.as_str(), &bytes[..]));
    if stored.is_none() {
        C::check_new(flags)?;
    }
    let (flags, options, keys) = (flags.clone(), service.options(caller), &service.keeping.keys);
    if !C::OWNS_BY && keys.are_used(stored) {
        let fleet = Fleet::<C>::open(keys, stored, caller.delta)?;
        return Ok(LiveSession::new(Box::new(KeyedLive::new(flags, fleet, options, caller.monitor)?)));
    }
    let stored = stored.map(|(name, bytes)| Stored::decode::<C>(name, bytes)).transpose()?;
    Ok(LiveSession::new(Box::new(Live::<C>::new(flags, stored, options, caller.monitor)?)))
}
