//! One task on a table's rows.

use std::io::{self, Write};
use std::mem::swap;

use regretta_data::{Input, Table};

use super::player::{Ending, Files, Opening, Player, Roles, Sink, Start};
use crate::attention::{Concern, Order};
use crate::session::{Caller, Command, Job, Progress, Round, Session, Setup, Stored};
use crate::{Error, Finished, Monitor};

pub(crate) struct Single<C: Command> {
    session: Session<C>,
    pub(crate) order: Option<Order>,
}

impl<C: Command<Flags: clap::Args>> Single<C> {
    pub(super) fn open<'a>(
        job: &'a Job<C::Flags>,
        stored: Option<(&str, &[u8])>,
    ) -> Result<Opening<'a>, Error> {
        let (earlier, mut progress, retry) = match stored {
            Some((name, bytes)) => {
                let Stored { state, progress, retry } = Stored::decode::<C>(name, bytes)?;
                (Some(state), progress, retry)
            }
            None => Default::default(),
        };
        Ok(Opening {
            reading: progress.reading.clone(),
            files: Files { known: std::mem::take(&mut progress.known), appending: progress.appending.take() },
            retry,
            known_column: C::known_column(&job.flags, earlier.as_ref()),
            begin: Box::new(move |input, setup, start| {
                Ok(Box::new(Self::begin(job, &job.flags, (earlier, progress), input, setup, start)?))
            }),
        })
    }

    pub(crate) fn begin(
        job: &Job<C::Flags>,
        flags: &C::Flags,
        (earlier, mut progress): (Option<C::State>, Progress<C::Task>),
        input: &mut Input<'_>,
        setup: &Setup<'_>,
        start: &Start<'_>,
    ) -> Result<Self, Error> {
        progress.reading = setup.reading.clone();
        progress.timing = C::timing(flags).or(progress.timing);
        progress.service = None;
        let command = C::begin(flags, earlier, input, setup)?;
        let order = match &input {
            Input::Table(table) if C::ONE_SERIES && setup.has_row => command
                .time_column(table)
                .filter(|&time| command.reads(time))
                .map(|time| Order::new(table, time, command.key_column())),
            _ => None,
        };
        let is_watched =
            job.keeping.state.is_some() || setup.caller.wants_page() || C::watches_windows(flags);
        let mut session = Session::new(command, progress, job.keeping.window, is_watched);
        if !session.progress.windows.certifies {
            session.command.unwatched();
        }
        session.incidents.continue_from(start.findings);
        if session.progress.timing.is_immediate() {
            session.release(0, start.monitor)?;
        }
        Ok(Self { session, order })
    }
}

impl<C: Command> Single<C> {
    #[inline]
    fn play(
        &mut self,
        round: Round<C::Task>,
        input: &Input<'_>,
        sink: &mut dyn Sink,
        monitor: &dyn Monitor,
    ) -> Result<(), Error> {
        let write = |command: &C, round: Option<u64>, ticket: &_, outcome: &_| {
            let Some(round) = round.or_else(|| command.row_number()) else { return Ok(()) };
            if let Some(cells) = sink.cells() {
                command.write(input, ticket, outcome, cells);
            }
            sink.decided(round)
        };
        self.session.take_round(round, input, write, monitor)
    }

    fn swap(&mut self, files: &mut Files) {
        swap(&mut self.session.progress.known, &mut files.known);
        swap(&mut self.session.progress.appending, &mut files.appending);
    }
}

impl<C: Command> Player for Single<C> {
    fn roles(&self, input: &Input<'_>) -> Roles {
        let (Input::Table(table), command) = (input, &self.session.command) else { return Roles::default() };
        Roles {
            time: command.time_column(table),
            reads: (0..table.names().len()).map(|column| command.reads(column)).collect(),
            series: command.key_columns(),
            needs_order: C::NEEDS_ORDER,
        }
    }

    fn latest_time(&self, table: &Table<'_>) -> Option<[f64; 2]> {
        self.session.command.latest_time(table)
    }

    fn restated(&mut self, input: &Input<'_>) -> Result<(), Error> {
        self.session.command.restated(input)
    }

    fn header(&self) -> Vec<String> {
        self.session.command.header()
    }

    fn decided(&self) -> u64 {
        self.session.progress.decided
    }

    fn take(&mut self, input: &Input<'_>, sink: &mut dyn Sink, monitor: &dyn Monitor) -> Result<(), Error> {
        if let (Some(order), Input::Table(table)) = (&mut self.order, input) {
            order.take(table);
        }
        let Session { command, incidents, .. } = &mut self.session;
        let read = command.read(input, &incidents.watching(monitor));
        let round = match read {
            Ok(round) => round,
            Err(error) => {
                sink.skip(error)?;
                let remains = command.remains(input);
                if remains.is_none() {
                    command.skipped();
                }
                remains
            }
        };
        round.map_or(Ok(()), |round| self.play(round, input, sink, monitor))
    }

    fn skipped(&mut self) {
        self.session.command.skipped();
    }

    fn check_input(&self, input_has_ended: bool) -> Result<(), Error> {
        self.session.command.check_input(input_has_ended)
    }

    fn write(&mut self, files: &mut Files, out: &mut dyn Write) -> io::Result<()> {
        self.swap(files);
        let written = self.session.write(out);
        self.swap(files);
        written
    }

    fn conclude(
        &mut self,
        input: &Input<'_>,
        ending: Ending,
        caller: &Caller<'_>,
    ) -> Result<Finished, Error> {
        let (session, monitor) = (&mut self.session, caller.monitor);
        session.release(0, monitor)?;
        session.command.review(input, &session.incidents.watching(monitor));
        session.attention.extend(ending.attention);
        if let (Some(order), Input::Table(table)) = (&self.order, input)
            && let Some(finding) = order.finding(table)
        {
            session.attention.add(Concern::Input, finding);
        }
        Finished::new(&session.finish(ending.origin, ending.bad_rows, ending.is_stateless, monitor)?, caller)
    }

    fn show(&self, findings: &[String], monitor: &dyn Monitor) {
        self.session.incidents.show(findings, monitor);
    }
}
