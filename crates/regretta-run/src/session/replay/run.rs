//! One run on a table: each row in turn, and the result.

use std::path::Path;
use std::time::Instant;

use regretta_data::Input;

use super::intake::{Intake, Stop};
use super::output::Destination;
use super::retry::{OpenLine, Receipt, Retry};
use super::{Ending, Files, Player, Reshaped, Sink};
use crate::attention::{Attention, Concern};
use crate::session::job::Plan;
use crate::session::{Caller, Origin, place};
use crate::{Error, Finished, Monitor};

pub(super) struct Run<'a> {
    pub(super) plan: &'a Plan<'a>,
    pub(super) monitor: &'a dyn Monitor,
    pub(super) player: Box<dyn Player + 'a>,
    pub(super) files: Files,
    pub(super) was_stored: bool,
    pub(super) destination: Destination<'a>,
    pub(super) attention: Attention,
    /// Only with a state or an `--id`.
    pub(super) intake: Option<Intake>,
    pub(super) open_line: Option<Box<OpenLine>>,
    pub(super) rows: u64,
    /// The rows of this input that the state file holds, and whether later ones have been taken.
    pub(super) saved_rows: u64,
    pub(super) is_dirty: bool,
    /// In seconds since the run started.
    pub(super) next_save: f64,
    pub(super) started: Instant,
}

impl Run<'_> {
    /// Takes the row that the input has just moved to, or failed to.
    #[inline]
    pub(super) fn take(
        &mut self,
        input: &Input<'_>,
        fault: Option<Box<regretta_data::Error>>,
    ) -> Result<(), Stop> {
        let is_readable = fault.is_none();
        let mut open_line = None;
        if input.ends_mid_line() && self.plan.keeping.state.is_some() {
            if !is_readable && self.plan.resumes() {
                let finding = "the last line is cut short, and is left for a run that finds it whole";
                self.attention.add(Concern::LeftOut, format!("{}: {finding}", place(input)));
                return Ok(());
            }
            open_line = if is_readable { self.before_open_line(input)?.map(Box::new) } else { None };
        }
        self.rows += 1;
        let counts = match &mut self.intake {
            Some(intake) => intake.admits(input, is_readable, &mut *self.player)?,
            None => self.rows > self.plan.skip_rows,
        };
        self.is_dirty |= counts || self.rows <= self.plan.skip_rows;
        if !counts {
            return Ok(());
        }
        self.open_line = open_line;
        if self.plan.output.is_some() && self.destination.output.is_none() {
            self.open_output()?;
        }
        let Some(fault) = fault else {
            return Ok(self.player.take(input, &mut self.destination, self.monitor)?);
        };
        if !self.destination.skips_bad_rows() {
            // A row above may be bad too.
            self.catch_up()?;
        }
        self.destination.skip(*fault)?;
        self.player.skipped();
        Ok(())
    }

    pub(super) fn catch_up(&mut self) -> Result<(), Error> {
        self.player.catch_up(&mut self.destination, self.monitor)
    }

    /// The result, once the state has been written.
    fn conclude(
        &mut self,
        input: &Input<'_>,
        caller: &Caller<'_>,
        reshaped: &Reshaped,
    ) -> Result<Finished, Error> {
        let (mut attention, bad_rows) = (std::mem::take(&mut self.attention), &self.destination.bad_rows);
        if let Some(intake) = &self.intake {
            intake.review(&mut attention, self.monitor);
        }
        for finding in reshaped.finding.clone().into_iter().chain(bad_rows.finding(self.rows)) {
            attention.add(Concern::LeftOut, finding);
        }
        let origin =
            Origin { name: input.name().to_owned(), hash: reshaped.hash.clone().or_else(|| input.hash()) };
        let is_stateless = self.plan.keeping.state.is_none();
        self.player.conclude(
            input,
            Ending { origin, attention, bad_rows: bad_rows.count + reshaped.bad_rows, is_stateless },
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
        let mut retry = Retry { receipt: None, open_line: self.open_line.take().map(|line| *line) };
        if let Some(intake) = self.intake.as_mut().filter(|_| draft.is_some()) {
            let run = [intake.identity.digest(), self.plan.digest];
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
                self.player.show(&finished.attention, self.monitor);
                Ok(finished)
            }
            Err(error) => Err(self.salvage(error.into(), true)),
        }
    }
}
