//! One run on a table: each row in turn, and the result.

use std::path::Path;
use std::time::Instant;

use regretta_data::Input;

use super::Reshaped;
use super::intake::{Intake, Stop};
use super::output::Output;
use super::retry::{OpenLine, Receipt, Retry};
use crate::attention::{Concern, Order};
use crate::driver::{BadRows, Caller, Command, Driver, Job, Origin, Round, place};
use crate::{Error, Finished, Monitor};

pub(super) struct Run<'a, C: Command<Flags: clap::Args>> {
    pub(super) job: &'a Job<C::Flags>,
    pub(super) monitor: &'a dyn Monitor,
    pub(super) driver: Driver<C>,
    pub(super) was_stored: bool,
    /// It is opened for the first new row, so that a retry leaves it alone.
    pub(super) output: Option<Output>,
    pub(super) bad_rows: BadRows,
    /// Only with a state or an `--id`.
    pub(super) intake: Option<Intake>,
    pub(super) order: Option<Order>,
    pub(super) open_line: Option<OpenLine>,
    pub(super) rows: u64,
    /// The rows of this input that the state file holds, and whether later ones have been taken.
    pub(super) saved_rows: u64,
    pub(super) is_dirty: bool,
    pub(super) last_save: Instant,
}

impl<C: Command<Flags: clap::Args>> Run<'_, C> {
    /// Takes the row that the input has just moved to, or failed to.
    #[inline]
    pub(super) fn take(
        &mut self,
        input: &Input<'_>,
        fault: Option<regretta_data::Error>,
    ) -> Result<(), Stop> {
        let is_readable = fault.is_none();
        let mut open_line = None;
        if input.ends_mid_line() && self.job.keeping.state.is_some() {
            if !is_readable && self.job.resumes() {
                let finding = "the last line is cut short, and is left for a run that finds it whole";
                self.driver.attention.add(Concern::LeftOut, format!("{}: {finding}", place(input)));
                return Ok(());
            }
            open_line = if is_readable { self.before_open_line(input)? } else { None };
        }
        self.rows += 1;
        let counts = match &mut self.intake {
            Some(intake) => intake.admits(input, is_readable, &mut self.driver.command)?,
            None => self.rows > self.job.skip_rows,
        };
        self.is_dirty |= counts || self.rows <= self.job.skip_rows;
        if !counts {
            return Ok(());
        }
        self.open_line = open_line;
        if self.output.is_none() {
            self.open_output()?;
        }
        if let (Some(order), Input::Table(table), true) = (&mut self.order, input, is_readable) {
            order.take(table);
        }
        let Driver { command, incidents, .. } = &mut self.driver;
        match fault.map_or_else(|| command.read(input, &incidents.watching(self.monitor)), Err) {
            Ok(Some(round)) => self.play(round, input)?,
            Ok(None) => {}
            Err(error) => {
                self.bad_rows.skip(error, self.monitor)?;
                match is_readable.then(|| self.driver.command.remains(input)).flatten() {
                    Some(round) => self.play(round, input)?,
                    None => self.driver.command.skipped(),
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn play(&mut self, round: Round<C::Task>, input: &Input<'_>) -> Result<(), Error> {
        let Self { driver, output, monitor, .. } = self;
        let write = |command: &C, round: Option<u64>, ticket: &_, outcome: &_| {
            let Some((output, round)) = output.as_mut().zip(round) else { return Ok(()) };
            command.write(input, ticket, outcome, &mut output.cells);
            output.write(round)
        };
        driver.take_round(round, input, write, *monitor)
    }

    /// The result, once the state has been written. The state keeps the outcomes that are not yet due, but the result
    /// is about every decision.
    fn conclude(
        &mut self,
        input: &Input<'_>,
        caller: &Caller<'_>,
        reshaped: &Reshaped,
    ) -> Result<Finished, Error> {
        let Self { driver, monitor, .. } = self;
        driver.release(0, *monitor)?;
        driver.command.review(input, &driver.incidents.watching(*monitor));
        if let Some(intake) = &self.intake {
            intake.review(&mut driver.attention, *monitor);
        }
        if let (Some(order), Input::Table(table)) = (&self.order, input)
            && let Some(finding) = order.finding(table)
        {
            driver.attention.add(Concern::Input, finding);
        }
        self.bad_rows.count += reshaped.bad_rows;
        self.bad_rows.review(self.rows, &mut driver.attention);
        let origin =
            Origin { name: input.name().to_owned(), hash: reshaped.hash.clone().or_else(|| input.hash()) };
        Finished::new(
            &driver.finish(origin, self.bad_rows.count, self.job.keeping.state.is_none(), *monitor)?,
            caller,
        )
    }

    /// Ends a run that has seen all its rows. A retry gives the result of the run that it repeats.
    pub(super) fn end(
        mut self,
        input: &Input<'_>,
        caller: &Caller<'_>,
        reshaped: &Reshaped,
        receipt: Option<Receipt>,
    ) -> Result<Finished, Stop> {
        let checked = self.intake.as_ref().map_or(Ok(()), |intake| intake.end(input));
        let draft = match checked.and_then(|()| Ok(self.close(true)?)) {
            Ok(draft) => draft,
            Err(stop) => return Err(self.salvage(stop, false)),
        };
        let mut finished = self.conclude(input, caller, reshaped);
        let mut retry = Retry { receipt: None, open_line: self.open_line.take() };
        if let Some(intake) = self.intake.as_mut().filter(|_| draft.is_some()) {
            let run = [intake.identity.digest(), self.job.digest()];
            if intake.taken == 0 {
                retry = Retry { receipt, open_line: intake.open_line.take() };
            }
            match (retry.receipt.as_ref().filter(|receipt| receipt.run == run), finished) {
                (Some(receipt), Ok(empty)) => {
                    self.monitor
                        .note("the state's last run had this very input, so this is that run's result");
                    finished = Ok(receipt.restore(empty));
                    finished.iter_mut().for_each(|finished| {
                        _ = finished.page.take_if(|_| caller.report.is_some_and(Path::is_file))
                    });
                }
                (_, result) => {
                    retry.receipt = result.as_ref().ok().map(|finished| Receipt::new(run, finished));
                    finished = result;
                }
            }
        }
        match self.publish(draft, Some(&retry)).and(finished) {
            Ok(finished) => {
                self.driver.incidents.show(&finished.attention, self.monitor);
                Ok(finished)
            }
            Err(error) => Err(self.salvage(error.into(), true)),
        }
    }
}
