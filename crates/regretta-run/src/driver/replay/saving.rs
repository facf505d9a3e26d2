//! Keeps a run's state and its output in step, through checkpoints, signals and failures.

use std::path::Path;
use std::time::Instant;

use regretta_data::Input;

use super::intake::{Intake, Stop};
use super::output::Output;
use super::retry::{OpenLine, Retry};
use super::run::Run;
use crate::driver::{Command, Progress, Stored};
use crate::files::Draft;
use crate::{Error, state};

impl<C: Command<Flags: clap::Args>> Run<'_, C> {
    /// The state before a last line that has no ending.
    #[cold]
    pub(super) fn before_open_line(&mut self, input: &Input<'_>) -> Result<Option<OpenLine>, Error> {
        let Some(above) = self.intake.as_ref().map(|intake| intake.identity.row).filter(|_| self.rows > 0)
        else {
            return Ok(None);
        };
        if self.job.append && self.output.is_none() {
            self.open_output()?;
        }
        let saved = self.driver.progress.appending.clone();
        self.commit()?;
        let before = self.driver.encode().map_err(Error::io(Path::new("the state")));
        self.driver.progress.appending = saved;
        Ok(OpenLine::new(above, input, before?))
    }

    /// Puts the output's rows on the disk, and notes in the progress how far it and the input have come.
    fn commit(&mut self) -> Result<(), Error> {
        let Some(path) = &self.job.keeping.state else { return Ok(()) };
        let appended = self.output.as_mut().filter(|_| self.job.append);
        if let Some(output) = appended {
            self.driver.progress.appending = output.commit(path)?;
        }
        if let Some(intake) = self.intake.as_mut().filter(|_| self.is_dirty) {
            intake.identity.commit(&mut self.driver.progress.known);
        }
        Ok(())
    }

    fn save(&mut self, path: &Path) -> Result<(), Error> {
        let saved = self.driver.progress.appending.clone();
        if let Err(error) = self.commit().and_then(|()| self.driver.checkpoint(path)) {
            self.driver.progress.appending = saved;
            return Err(error);
        }
        if std::mem::take(&mut self.is_dirty) {
            self.saved_rows = self.rows;
        }
        self.last_save = Instant::now();
        Ok(())
    }

    pub(super) fn checkpoint_if_due(&mut self) -> Result<(), Error> {
        let Some(path) = self.job.keeping.state.as_ref().filter(|_| self.is_dirty) else { return Ok(()) };
        let is_due = self.last_save.elapsed().as_secs_f64() >= self.job.keeping.checkpoint_every;
        if is_due && self.open_line.is_none() && !self.intake.as_ref().is_some_and(Intake::is_in_doubt) {
            self.driver.command.check_input(false)?;
            self.save(path)?;
        }
        Ok(())
    }

    pub(super) fn open_output(&mut self) -> Result<(), Error> {
        let Some(path) = C::output(&self.job.flags) else { return Ok(()) };
        let Progress { appending, decided, .. } = &mut self.driver.progress;
        let state = self.job.keeping.state.as_deref();
        if let Some((committed, state)) = appending.take().zip(state) {
            committed.restore(path, state)?;
            // The old length must be forgotten before the file can get wider.
            self.driver.checkpoint(state)?;
        } else if self.job.append && state.is_some() {
            Output::refuse_later_rounds(path, *decided)?;
        }
        if self.was_stored && !self.job.append {
            Output::tell_of_replacing(path, self.monitor);
        }
        let header = [vec!["round".to_owned()], self.driver.command.header()].concat();
        let filler = C::FILLER.filter(|_| self.was_stored);
        let output = self.output.insert(Output::open(path, &header, self.job.append, filler)?);
        // From the first row on, the state must know where the output stood.
        if let Some(state) = state.filter(|_| self.job.append) {
            self.driver.progress.appending = output.commit(state)?;
            self.driver.checkpoint(state)?;
        }
        Ok(())
    }

    /// Publishes the output, and writes all but the end of a state that no run is using.
    pub(super) fn close(&mut self, input_has_ended: bool) -> Result<Option<Draft>, Error> {
        self.driver.command.check_input(input_has_ended)?;
        let lacks_output = C::output(&self.job.flags).is_some_and(|path| !path.is_file());
        if self.output.is_none()
            && (lacks_output || !self.was_stored || self.driver.progress.appending.is_some())
        {
            self.open_output()?;
        }
        let saved = self.driver.progress.appending.clone();
        let mut write = || {
            self.commit()?;
            self.output.take().map_or(Ok(()), Output::finish)?;
            let Some(path) = &self.job.keeping.state else { return Ok(None) };
            self.driver.progress.appending = None;
            if let Some(intake) = self.intake.as_mut().filter(|_| input_has_ended) {
                intake.identity.acknowledge(&mut self.driver.progress.known);
            }
            let mut draft = Draft::new(path).map_err(Error::io(path))?;
            self.driver.write(&mut draft).map_err(Error::io(path)).and(Ok(Some(draft)))
        };
        let draft = write();
        self.driver.progress.appending = saved;
        draft
    }

    pub(super) fn publish(&mut self, draft: Option<Draft>, retry: Option<&Retry>) -> Result<(), Error> {
        let Some((mut draft, path)) = draft.zip(self.job.keeping.state.as_ref()) else { return Ok(()) };
        state::end(retry, &mut draft).and_then(|()| draft.publish(true)).map_err(Error::io(path))?;
        self.driver.progress.appending = None;
        self.saved_rows = if self.is_dirty { self.rows } else { self.saved_rows };
        Ok(())
    }

    /// Takes the rows that the state does not hold out of the output again.
    fn roll_back(&mut self) -> Result<(), Error> {
        let was_open = self.output.take().is_some() || self.is_dirty;
        let (Some(committed), Some(output), Some(path), true) =
            (&self.driver.progress.appending, C::output(&self.job.flags), &self.job.keeping.state, was_open)
        else {
            return Ok(());
        };
        committed.restore(output, path)?;
        if !self.was_stored && self.saved_rows == 0 {
            return if path.exists() { std::fs::remove_file(path).map_err(Error::io(path)) } else { Ok(()) };
        }
        let mut stored = Stored::load::<C>(path)?;
        stored.progress.appending = None;
        state::save(&stored.state, Some(&stored.progress), path)
    }

    /// After an interrupt the state holds all that was done. After bad input it stays at its last checkpoint.
    pub(super) fn salvage(mut self, stop: Stop, is_closed: bool) -> Stop {
        let mut failure = None;
        let is_in_doubt = self.intake.as_ref().is_some_and(Intake::is_in_doubt);
        if matches!(stop, Stop::Failed(Error::Interrupted)) && !is_closed && !is_in_doubt && self.is_dirty {
            failure = self.close(false).and_then(|draft| self.publish(draft, None)).err();
        }
        if let Some(error) = self.roll_back().err().or(failure) {
            return error.into();
        }
        if let Stop::Failed(_) = stop {
            self.driver.incidents.show(&[], self.monitor);
            if self.saved_rows > 0 {
                let rows = self.saved_rows;
                self.monitor.warn(&format!(
                    "the state holds the first {rows} rows of this input; to go on from there, pass --resume, or --skip-rows {rows}"
                ));
            }
        }
        stop
    }
}
