//! The meaning of each request.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::Path;

use regretta::tasks::Task;
use regretta_data::{Input, MAX_ROW_BYTES, Names, object_keys};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::driver::{Caller, Command, Driver, Progress, Setup, Stored};
use crate::{Error, Monitor, Reading};

const SOURCE: &str = "standard input";
/// Room for any UUID, address or key. Ids are kept, so their size must be bounded.
const MAX_ID_BYTES: usize = 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request<'a> {
    id: Option<Value>,
    #[serde(borrow)]
    ask: Option<&'a RawValue>,
    #[serde(borrow)]
    tell: Option<&'a RawValue>,
    #[serde(default)]
    report: bool,
}

#[derive(Serialize)]
struct Answer<'a, F> {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a Value>,
    #[serde(flatten)]
    fields: F,
}

#[derive(Serialize)]
struct Done {
    ok: bool,
}

#[derive(Serialize)]
struct Refusal {
    error: String,
    /// The decision that was made under this id, for a client that never got it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pending: Option<Value>,
}

fn write(out: &mut Vec<u8>, id: Option<&Value>, fields: impl Serialize) -> Result<(), Error> {
    serde_json::to_writer(out, &Answer { id, fields }).map_err(Error::io(Path::new("standard output")))
}

/// What a request changed.
pub(super) enum Effect {
    None,
    Round,
    /// The task began, or got new columns.
    Columns,
}

/// A task, and the table that its requests are read into.
struct Running<C: Command> {
    driver: Driver<C>,
    input: Input<'static>,
}

pub(super) struct Session<'a, C: Command> {
    flags: &'a C::Flags,
    caller: &'a Caller<'a>,
    reading: Reading,
    window: Option<NonZeroU64>,
    max_pending: Option<NonZeroU32>,
    /// `None` until the first request shows the columns.
    running: Option<Running<C>>,
    requests: u64,
    has_given_up: bool,
}

fn load(input: &mut Input<'static>, line: u64, object: &str) -> Result<(), Error> {
    match input {
        Input::Table(table) => Ok(table.load_object(line, object)?),
        Input::Svmlight(_) => unreachable!("a session makes only tables"),
    }
}

impl<'a, C: Command> Session<'a, C> {
    pub(super) fn new(
        flags: &'a C::Flags,
        stored: Option<Stored<C::State, C::Task>>,
        reading: &Reading,
        window: Option<NonZeroU64>,
        max_pending: Option<NonZeroU32>,
        caller: &'a Caller<'a>,
    ) -> Result<Self, Error> {
        let reading =
            stored.iter().fold(reading.clone(), |given, stored| given.continuing(&stored.progress.reading));
        let mut session = Self {
            flags,
            caller,
            reading,
            window,
            max_pending,
            running: None,
            requests: 0,
            has_given_up: false,
        };
        if let Some(Stored { state, progress }) = stored {
            let mut input = session.table(C::ask_columns(flags, &state))?;
            let command = C::begin(flags, Some(state), &mut input, &session.setup(false))?;
            session.start(command, input, progress).driver.release(0, caller.monitor)?;
        }
        Ok(session)
    }

    fn table(&self, names: Vec<String>) -> Result<Input<'static>, Error> {
        Ok(Input::Table(Box::new(self.reading.objects(SOURCE, names)?)))
    }

    fn setup(&self, has_row: bool) -> Setup<'_> {
        Setup { caller: self.caller, reading: &self.reading, is_live: true, has_row, resumes: false }
    }

    fn start(
        &mut self,
        command: C,
        input: Input<'static>,
        mut progress: Progress<C::Task>,
    ) -> &mut Running<C> {
        progress.reading = self.reading.clone();
        progress.requests.max_pending = self.max_pending.or(progress.requests.max_pending);
        progress.requests.index();
        self.running.insert(Running { driver: Driver::new(command, progress, self.window, true), input })
    }

    /// Writes the answer to one request. A request that is wrong gets an error for its answer, and changes nothing.
    pub(super) fn handle(
        &mut self,
        line: &[u8],
        out: &mut Vec<u8>,
        monitor: &dyn Monitor,
    ) -> Result<Effect, Error> {
        self.requests += 1;
        let parsed = match line.len() {
            ..=MAX_ROW_BYTES => {
                serde_json::from_slice::<Request<'_>>(line).map_err(|error| error.to_string())
            }
            _ => Err(format!("it is longer than the limit of {MAX_ROW_BYTES} bytes")),
        };
        let (id, result) = match &parsed {
            Ok(request) => (request.id.as_ref(), self.answer(request, out, monitor)),
            Err(problem) => (None, Err(Error::input(format!("this is not a request: {problem}")))),
        };
        match result {
            Err(Error::Input(error)) => {
                let asked = id.filter(|_| parsed.as_ref().is_ok_and(|request| request.ask.is_some()));
                let pending = asked.and_then(|id| self.pending_answer(&id.to_string()));
                write(out, id, Refusal { error, pending }).and(Ok(Effect::None))
            }
            other => other,
        }
    }

    fn pending_answer(&self, key: &str) -> Option<Value> {
        let Driver { command, progress, .. } = &self.running.as_ref()?.driver;
        serde_json::to_value(command.answer(&progress.requests.find(key)?.ticket)).ok()
    }

    fn answer(
        &mut self,
        request: &Request<'_>,
        out: &mut Vec<u8>,
        monitor: &dyn Monitor,
    ) -> Result<Effect, Error> {
        let id = request.id.as_ref();
        let key = || match id.filter(|id| id.is_string() || id.is_number()).map(Value::to_string) {
            Some(key) if key.len() <= MAX_ID_BYTES => Ok(key),
            _ => Err(Error::input(format!(
                "the request needs an id: a number, or a text of up to {MAX_ID_BYTES} bytes"
            ))),
        };
        match (request.ask, request.tell, request.report) {
            (Some(object), None, false) => self.ask(id, key()?, object.get(), out, monitor),
            (None, Some(outcome), false) => {
                self.tell(&key()?, outcome.get(), monitor)?;
                write(out, id, Done { ok: true }).and(Ok(Effect::Round))
            }
            (None, None, true) => write(out, id, self.result(monitor)?).and(Ok(Effect::None)),
            _ => Err(Error::input(
                r#"a request has exactly one of "ask", "tell" and "report", and it is not null"#,
            )),
        }
    }

    fn ask(
        &mut self,
        id: Option<&Value>,
        key: String,
        object: &str,
        out: &mut Vec<u8>,
        monitor: &dyn Monitor,
    ) -> Result<Effect, Error> {
        let mut effect = Effect::Round;
        let mut context = None;
        if let Some(Running { driver, input }) = &mut self.running {
            if driver.progress.requests.find(&key).is_some() || driver.progress.requests.has_ended(&key) {
                return Err(Error::input(format!("the id {key} has been asked before")));
            }
            if load(input, self.requests, object).is_ok() {
                context = Some(driver.command.ask(input, &driver.incidents.watching(monitor))?);
            }
        }
        let context = match context {
            Some(context) => context,
            None => {
                effect = Effect::Columns;
                self.ask_with_new_columns(object, monitor)?
            }
        };
        let Running { driver, input } = self.running()?;
        let issued = driver.decide(context, input)?;
        write(out, id, driver.command.answer(&issued.ticket))?;
        if let Some(oldest) = driver.progress.requests.insert(key, issued)
            && !std::mem::replace(&mut self.has_given_up, true)
        {
            monitor.warn(&format!(
                "too many decisions await an outcome, so from the id {oldest} on the oldest are given up and never scored; --max-pending raises the limit"
            ));
        }
        Ok(effect)
    }

    /// Begins the command anew with the object's keys among its columns, on a copy until the request is accepted.
    fn ask_with_new_columns(
        &mut self,
        object: &str,
        monitor: &dyn Monitor,
    ) -> Result<<C::Task as Task>::Context, Error> {
        let earlier = self.running.as_ref().map(|running| running.driver.command.state());
        let mut names = earlier.map_or(Vec::new(), |state| C::ask_columns(self.flags, state));
        let known = Names::new(names.clone());
        names.extend(
            object_keys(object).map_err(Error::input)?.into_iter().filter(|key| known.find(key).is_none()),
        );
        let mut input = self.table(names)?;
        load(&mut input, self.requests, object)?;
        let mut command = C::begin(self.flags, earlier.cloned(), &mut input, &self.setup(true))?;
        let context = command.ask(&input, monitor)?;
        match &mut self.running {
            Some(running) => {
                running.driver.command = command;
                running.input = input;
            }
            None => _ = self.start(command, input, Progress::default()),
        }
        Ok(context)
    }

    fn tell(&mut self, key: &str, json: &str, monitor: &dyn Monitor) -> Result<(), Error> {
        let line = self.requests;
        let place = || format!("{SOURCE}, line {line}");
        let unknown = || Error::input(format!("the id {key} is unknown"));
        let driver = &mut self.running.as_mut().ok_or_else(unknown)?.driver;
        let requests = &mut driver.progress.requests;
        let Some(issued) = requests.find(key) else {
            let ended = || Error::input(format!("the id {key} has had its outcome, or was given up"));
            return Err(if requests.has_ended(key) { ended() } else { unknown() });
        };
        let columns = driver.command.outcome_columns();
        let outcome = if columns.is_empty() {
            driver.command.tell(&issued.ticket, json, &place, &driver.incidents.watching(monitor))?
        } else {
            let object = super::told::as_object(json, &columns)?;
            let mut told = self.reading.objects(SOURCE, columns)?;
            told.load_object(line, &object)?;
            driver.command.outcome(&issued.ticket, &told, &driver.incidents.watching(monitor))?
        };
        let score =
            outcome.map(|outcome| driver.command.task_mut().observe(&issued.ticket, &outcome)).transpose()?;
        requests.end(key).zip(score).map_or(Ok(()), |(mut issued, score)| {
            driver.book(issued.round, &mut issued.ticket, score, &place, monitor)
        })
    }

    fn running(&mut self) -> Result<&mut Running<C>, Error> {
        self.running.as_mut().ok_or_else(|| Error::input("nothing has been asked yet, so there is no result"))
    }

    pub(super) fn result(&mut self, monitor: &dyn Monitor) -> Result<C::Outcome, Error> {
        let Running { driver, input } = self.running()?;
        driver.finish(input, 0, false, monitor)
    }

    /// Writes a checkpoint. If the service `goes_on`, a journal will follow it.
    pub(super) fn save(&mut self, path: &Path, goes_on: bool) -> Result<(), Error> {
        let flags = goes_on.then(|| serde_json::to_value(self.flags)).transpose().map_err(Error::io(path))?;
        let driver = &mut self.running()?.driver;
        driver.progress.requests.flags = flags;
        driver.save(path)
    }

    pub(super) fn into_stored(self) -> Option<Stored<C::State, C::Task>> {
        let Driver { command, progress, .. } = self.running?.driver;
        Some(Stored { state: command.state().clone(), progress })
    }
}
