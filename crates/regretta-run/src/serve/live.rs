//! Rows and outcomes that come one at a time, read as the cells of a file are.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use regretta_data::{Input, Table, object_keys};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Answering, Ask, Measured, Samples, clock, nothing_asked};
use crate::attention::{Attention, Findings};
use crate::session::{Caller, Command, Context, Origin, Progress, Session, Setup, Stored};
use crate::{Code, Error, Finished, Monitor, Outcome, Reading, Unwatched};

/// From this many columns on, a copy of the state for each new one would cost more than all else.
const WIDE: usize = 64;
/// No metric is about the best decision in hindsight, so a scrape does not wait longer than this for its solver.
const SOLVING: Duration = Duration::from_millis(10);

/// What holds for a service's whole life.
#[derive(Clone, Default)]
pub(crate) struct Options {
    pub(crate) reading: Reading,
    pub(crate) window: Option<NonZeroU64>,
    pub(crate) max_pending: Option<NonZeroU32>,
    pub(crate) delta: Option<f64>,
    pub(crate) report: Option<PathBuf>,
    pub(crate) wants_arrays: bool,
    /// Under `--by`, the key that gets these requests.
    pub(crate) key: Option<String>,
    /// What the requests are called in messages.
    pub(crate) source: &'static str,
}

impl Options {
    pub(crate) fn caller<'a>(&'a self, monitor: &'a dyn Monitor) -> Caller<'a> {
        Caller {
            delta: self.delta,
            report: self.report.as_deref(),
            wants_arrays: self.wants_arrays,
            is_for_key: self.key.is_some(),
            ..Caller::new(monitor)
        }
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin { name: self.source.to_owned(), hash: None }
    }

    fn table(&self, names: Vec<String>) -> Result<Input<'static>, Error> {
        Ok(Input::Table(Box::new(self.reading.objects(self.source, names)?)))
    }
}

/// A task, and the tables that its requests are read into.
struct Running<C: Command> {
    session: Session<C>,
    asked: Input<'static>,
    /// For an outcome in all its columns, and for one that is a single value.
    told: [Option<Table<'static>>; 2],
}

fn objects<'a>(input: &'a mut Input<'static>) -> &'a mut Table<'static> {
    match input {
        Input::Table(table) => table,
        Input::Svmlight(_) => unreachable!("a service makes only tables"),
    }
}

/// An outcome as an object with these keys. It may be told as one, as a list in their order, or alone if there is one.
fn as_object(json: &str, columns: &[String]) -> Result<String, Error> {
    let values: Vec<&str> = match json.as_bytes().first() {
        Some(b'{') => return Ok(json.to_owned()),
        Some(b'[') => serde_json::from_str::<Vec<&RawValue>>(json)
            .unwrap_or_default()
            .into_iter()
            .map(RawValue::get)
            .collect(),
        _ if json == "null" => return Ok("{}".to_owned()),
        _ => vec![json],
    };
    if values.len() != columns.len() {
        return Err(Error::input(format!(
            "the outcome has {} numbers, and needs {}",
            values.len(),
            columns.len()
        )));
    }
    let field = |(name, value): (&String, &str)| format!("{}:{value}", Value::from(name.as_str()));
    Ok(format!("{{{}}}", columns.iter().zip(values).map(field).collect::<Vec<_>>().join(",")))
}

pub(crate) struct Live<C: Command> {
    flags: C::Flags,
    options: Options,
    /// `None` until the first request shows the columns.
    running: Option<Running<C>>,
    /// Until the next request that may change them.
    samples: Option<Arc<Samples>>,
    snapshot: Vec<u8>,
}

impl<C: Command> Live<C> {
    pub(crate) fn new(
        flags: C::Flags,
        stored: Option<Stored<C::State, C::Task>>,
        options: Options,
        monitor: &dyn Monitor,
    ) -> Result<Self, Error> {
        let mut live = Self { flags, options, running: None, samples: None, snapshot: Vec::new() };
        let Some(Stored { state, progress, .. }) = stored else { return Ok(live) };
        live.options.reading = live.options.reading.clone().continuing(&progress.reading);
        progress.losses.iter().for_each(|loss| monitor.warn(loss));
        let mut asked = live.options.table(C::ask_columns(&live.flags, &state))?;
        let command = live.begin(Some(state), &mut asked, false, monitor)?;
        live.start(command, asked, progress).session.release(0, monitor)?;
        Ok(live)
    }

    fn begin(
        &self,
        earlier: Option<C::State>,
        asked: &mut Input<'_>,
        has_row: bool,
        monitor: &dyn Monitor,
    ) -> Result<C, Error> {
        let caller = &self.options.caller(monitor);
        C::begin(
            &self.flags,
            earlier,
            asked,
            &Setup {
                caller,
                reading: &self.options.reading,
                is_live: true,
                has_row,
                key: self.options.key.as_deref(),
            },
        )
    }

    fn start(
        &mut self,
        command: C,
        asked: Input<'static>,
        mut progress: Progress<C::Task>,
    ) -> &mut Running<C> {
        progress.reading = self.options.reading.clone();
        progress.requests.max_pending = self.options.max_pending.or(progress.requests.max_pending);
        // The keys remember their ended ids together.
        progress.requests.keeps_no_ended = self.options.key.is_some();
        let mut session = Session::new(command, progress, self.options.window, true);
        session.incidents.continue_from(&Findings::new(true));
        self.running.insert(Running { session, asked, told: [None, None] })
    }

    pub(crate) fn session(&mut self) -> Result<&mut Session<C>, Error> {
        let session = self.running.as_mut().map(|running| &mut running.session);
        session.ok_or_else(nothing_asked)
    }

    /// Ends the waits that are over. Whatever uses the task begins with this.
    fn catch_up(&mut self, monitor: &dyn Monitor) -> Result<(), Error> {
        let Some(Running { session, .. }) =
            self.running.as_mut().filter(|running| running.session.wants_clock())
        else {
            return Ok(());
        };
        self.samples = None;
        session.set_clock(clock::now(), monitor)
    }

    /// Reads a row, whose keys may be new.
    fn context(&mut self, ask: Ask<'_>, monitor: &dyn Monitor) -> Result<Context<C>, Error> {
        let Ask { line, row, served, .. } = ask;
        let read = |command: &mut C, asked: &Input<'_>, monitor: &dyn Monitor| match served {
            Some(served) => command.ask_served(asked, served, monitor),
            None => command.ask(asked, monitor),
        };
        let mut names = Vec::new();
        if let Some(Running { session, asked, told }) = &mut self.running {
            let watching = session.incidents.watching(monitor);
            if objects(asked).load_object(line, row).is_ok() {
                return read(&mut session.command, asked, &watching);
            }
            let (keys, width) = (object_keys(row).map_err(Error::input)?, objects(asked).names().len());
            if width >= WIDE {
                objects(asked).allow_keys(&keys);
                if objects(asked).load_object(line, row).is_ok()
                    && session.command.widen(asked, &watching).unwrap_or(false)
                {
                    *told = [None, None];
                    return read(&mut session.command, asked, &watching);
                }
                *asked = self.options.table(objects(asked).names()[..width].to_vec())?;
            }
            names = objects(asked).names().to_vec();
        }
        // The command begins anew with the new keys among its columns, on a copy until the request is accepted.
        let mut asked = self.options.table(names)?;
        objects(&mut asked).allow_keys(object_keys(row).map_err(Error::input)?);
        objects(&mut asked).load_object(line, row)?;
        let findings = self
            .running
            .as_ref()
            .map_or_else(|| Findings::new(true), |running| running.session.incidents.clone());
        let earlier = self.running.as_ref().map(|running| running.session.command.state().clone());
        let mut command = self.begin(earlier, &mut asked, true, &findings.watching(monitor))?;
        let context = read(&mut command, &asked, &findings.watching(monitor))?;
        let running = match &mut self.running {
            Some(running) => {
                (running.session.command, running.asked, running.told) = (command, asked, [None, None]);
                running
            }
            None => self.start(command, asked, Progress::default()),
        };
        running.session.incidents = findings;
        Ok(context)
    }

    pub(crate) fn into_stored(self) -> Option<Stored<C::State, C::Task>> {
        let Session { command, progress, .. } = self.running?.session;
        Some(Stored::of(command.state().clone(), progress))
    }
}

impl<C: Command> Answering for Live<C> {
    fn ask(&mut self, ask: Ask<'_>, monitor: &dyn Monitor) -> Result<(), Error> {
        let Ask { id, answered, .. } = ask;
        self.samples = None;
        self.catch_up(monitor)?;
        self.session().map_or(Ok(()), |session| session.check_unused(id))?;
        let mut context = self.context(ask, monitor)?;
        // The row may have started the task.
        self.catch_up(monitor)?;
        let Some(Running { session, asked, .. }) = &mut self.running else {
            unreachable!("the row has started it")
        };
        if let Some(answer) = answered {
            session.command.as_answered(&mut context, answer);
        }
        session.ask(id, context, Some(asked), monitor)
    }

    fn begin_with(&mut self, columns: Vec<String>, monitor: &dyn Monitor) -> Result<(), Error> {
        if self.running.is_none() {
            let mut asked = self.options.table(columns)?;
            let command = self.begin(None, &mut asked, false, monitor)?;
            self.start(command, asked, Progress::default());
        }
        Ok(())
    }

    fn answer(&mut self, id: &str, out: &mut Vec<u8>) -> Result<(), Error> {
        let session = self.session()?;
        serde_json::to_writer(out, &session.command.answer(session.ticket(id)?))
            .map_err(Error::io(Path::new("the answer")))
    }

    fn tell(&mut self, line: u64, id: &str, outcome: &str, monitor: &dyn Monitor) -> Result<(), Error> {
        self.samples = None;
        self.catch_up(monitor)?;
        let unknown = || Error::Refused(Code::UnknownId, format!("the id {id} is unknown"));
        let Running { session, told, .. } = self.running.as_mut().ok_or_else(unknown)?;
        let Options { reading, source, .. } = &self.options;
        let place = || format!("{source}, line {line}");
        let ticket = session.progress.ticket(id)?;
        let bare = C::BARE_OUTCOME.filter(|_| !outcome.starts_with(['{', '[']));
        let table = match &mut told[usize::from(bare.is_some())] {
            Some(table) => table,
            empty => {
                let columns =
                    bare.map_or_else(|| session.command.outcome_columns(), |column| vec![column.to_owned()]);
                empty.insert(reading.objects(source, columns)?)
            }
        };
        table.load_object(line, &as_object(outcome, table.names())?)?;
        let outcome = session.command.outcome(ticket, table, &session.incidents.watching(monitor))?;
        session.tell(id, outcome.as_ref(), &place, monitor)
    }

    fn forget(&mut self, id: &str) -> Result<(), Error> {
        self.samples = None;
        self.catch_up(&Unwatched)?;
        self.session()?.forget(id)
    }

    fn pending(&self) -> Vec<&str> {
        let waiting = self.running.iter().flat_map(|running| running.session.progress.requests.pending());
        waiting.map(|(id, _)| id.as_str()).collect()
    }

    fn width(&self) -> usize {
        match &self.running {
            Some(Running { asked: Input::Table(table), .. }) => table.names().len(),
            _ => 0,
        }
    }

    fn unread_columns(&self) -> Vec<&str> {
        let Some(Running { session, asked: Input::Table(table), .. }) = &self.running else {
            return Vec::new();
        };
        let is_unread =
            |&column: &usize| !session.command.reads(column) && table.time_column() != Some(column);
        (0..table.names().len()).filter(is_unread).map(|column| table.names()[column].as_str()).collect()
    }

    fn result(&mut self, monitor: &dyn Monitor) -> Result<Finished, Error> {
        self.catch_up(monitor)?;
        let origin = self.options.origin();
        let outcome = self.session()?.finish(origin, 0, false, monitor)?;
        Finished::new(&outcome, &self.options.caller(monitor))
    }

    fn measure(&mut self, series: usize) -> Result<Option<Measured>, Error> {
        self.catch_up(&Unwatched)?;
        let Some(Running { session, .. }) = self.running.as_mut().filter(|_| series == 0) else {
            return Ok(None);
        };
        if self.samples.is_none() {
            // These are kept, so their solver must not be cut short.
            session.progress.windows.solve();
            let start = Instant::now();
            let finish = || session.finish(self.options.origin(), 0, false, &Unwatched);
            // Some tasks have no result before their first outcome.
            let outcome = regretta::listening(move || start.elapsed() < SOLVING, finish).ok();
            let findings =
                outcome.iter().filter_map(Outcome::attention).flat_map(Attention::findings).count();
            let figures = outcome.as_ref().map(Outcome::figures).unwrap_or_default();
            self.samples =
                Some(Samples::new(&figures, session.progress.requests.pending().count(), findings).into());
        }
        Ok(self.samples.clone().map(|samples| (None, samples)))
    }

    fn begin_snapshot(&mut self, has_journal: bool) -> Result<bool, Error> {
        self.catch_up(&Unwatched)?;
        let Some(Running { session, .. }) = &mut self.running else { return Ok(false) };
        session.progress.service = has_journal.then(|| super::kept_flags(&self.flags)).flatten();
        self.snapshot = session.encode().map_err(Error::io(Path::new("the state")))?;
        Ok(true)
    }

    fn snapshot_part(&mut self, out: &mut Vec<u8>) -> Result<bool, Error> {
        out.append(&mut std::mem::take(&mut self.snapshot));
        Ok(true)
    }
}
