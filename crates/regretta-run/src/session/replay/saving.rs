//! Keeps a run's state and its output in step, through checkpoints, signals and failures.

use std::io::{self, Write};
use std::path::Path;

use regretta_data::Input;

use super::intake::{Intake, Stop};
use super::output::Output;
use super::retry::{OpenLine, Retry};
use super::run::Run;
use crate::files::Draft;
use crate::{Error, state};

/// Checkpoints take at most about this share of a run's time, unless the user asks for them more often than each second.
const SAVING_SHARE: f64 = 0.1;

impl Run<'_> {
    /// The state before a last line that has no ending.
    #[cold]
    pub(super) fn before_open_line(&mut self, input: &Input<'_>) -> Result<Option<OpenLine>, Error> {
        let Some(above) = self.intake.as_ref().map(|intake| intake.identity.row).filter(|_| self.rows > 0)
        else {
            return Ok(None);
        };
        if self.plan.append && self.destination.output.is_none() {
            self.open_output()?;
        }
        self.catch_up()?;
        let saved = self.files.appending.clone();
        self.commit()?;
        let mut before = Vec::new();
        let written = self.write_whole(&mut before).map_err(Error::io(Path::new("the state")));
        self.files.appending = saved;
        written.map(|()| OpenLine::new(above, input, before))
    }

    fn write_whole(&mut self, out: &mut dyn Write) -> io::Result<()> {
        self.player.write(&mut self.files, out).and_then(|()| state::end(None, out))
    }

    fn checkpoint(&mut self, path: &Path) -> Result<(), Error> {
        Draft::new(path)
            .and_then(|mut draft| self.write_whole(&mut draft).and_then(|()| draft.publish(true)))
            .map_err(Error::io(path))
    }

    /// Puts the output's rows on the disk, and notes in the progress how far it and the input have come.
    fn commit(&mut self) -> Result<(), Error> {
        let Some(path) = &self.plan.keeping.state else { return Ok(()) };
        let appended = self.destination.output.as_mut().filter(|_| self.plan.append);
        if let Some(output) = appended {
            self.files.appending = output.commit(path)?;
        }
        if let Some(intake) = self.intake.as_mut().filter(|_| self.is_dirty) {
            intake.identity.commit(&mut self.files.known);
        }
        Ok(())
    }

    fn save(&mut self, path: &Path) -> Result<(), Error> {
        let (saved, begun) = (self.files.appending.clone(), self.started.elapsed().as_secs_f64());
        if let Err(error) = self.commit().and_then(|()| self.checkpoint(path)) {
            self.files.appending = saved;
            return Err(error);
        }
        if std::mem::take(&mut self.is_dirty) {
            self.saved_rows = self.rows;
        }
        let (now, every) = (self.started.elapsed().as_secs_f64(), self.plan.keeping.checkpoint_every);
        self.next_save = now + if every < 1.0 { every } else { every.max((now - begun) / SAVING_SHARE) };
        Ok(())
    }

    pub(super) fn checkpoint_if_due(&mut self) -> Result<(), Error> {
        let Some(path) = self.plan.keeping.state.as_ref().filter(|_| self.is_dirty) else { return Ok(()) };
        let is_due = self.started.elapsed().as_secs_f64() >= self.next_save;
        if is_due && self.open_line.is_none() && !self.intake.as_ref().is_some_and(Intake::is_in_doubt) {
            self.catch_up()?;
            self.player.check_input(false)?;
            self.save(path)?;
        }
        Ok(())
    }

    pub(super) fn open_output(&mut self) -> Result<(), Error> {
        let Some(path) = self.plan.output else { return Ok(()) };
        let state = self.plan.keeping.state.as_deref();
        if let Some((committed, state)) = self.files.appending.take().zip(state) {
            committed.restore(path, state)?;
            // The old length must be forgotten before the file can get wider.
            self.checkpoint(state)?;
        } else if self.plan.append && state.is_some() {
            Output::refuse_later_rounds(path, self.player.decided())?;
        }
        if self.was_stored && !self.plan.append {
            Output::tell_of_replacing(path, self.monitor);
        }
        let header = [vec!["round".to_owned()], self.player.header()].concat();
        let filler = self.plan.filler.filter(|_| self.was_stored);
        let output = self.destination.output.insert(Output::open(path, &header, self.plan.append, filler)?);
        // From the first row on, the state must know where the output stood.
        if let Some(state) = state.filter(|_| self.plan.append) {
            self.files.appending = output.commit(state)?;
            self.checkpoint(state)?;
        }
        Ok(())
    }

    /// Publishes the output, and writes all but the end of a state that no run is using.
    pub(super) fn close(&mut self, input_has_ended: bool) -> Result<Option<Draft>, Error> {
        self.catch_up()?;
        self.player.check_input(input_has_ended)?;
        let lacks_output = self.plan.output.is_some_and(|path| !path.is_file());
        if self.destination.output.is_none()
            && (lacks_output || !self.was_stored || self.files.appending.is_some())
        {
            self.open_output()?;
        }
        let saved = self.files.appending.clone();
        let mut write = || {
            self.commit()?;
            self.destination.output.take().map_or(Ok(()), Output::finish)?;
            let Some(path) = &self.plan.keeping.state else { return Ok(None) };
            self.files.appending = None;
            if let Some(intake) = self.intake.as_mut().filter(|_| input_has_ended) {
                intake.identity.acknowledge(&mut self.files.known);
            }
            let mut draft = Draft::new(path).map_err(Error::io(path))?;
            self.player.write(&mut self.files, &mut draft).map_err(Error::io(path)).and(Ok(Some(draft)))
        };
        let draft = write();
        self.files.appending = saved;
        draft
    }

    pub(super) fn publish(&mut self, draft: Option<Draft>, retry: Option<&Retry>) -> Result<(), Error> {
        let Some((mut draft, path)) = draft.zip(self.plan.keeping.state.as_ref()) else { return Ok(()) };
        state::end(retry, &mut draft).and_then(|()| draft.publish(true)).map_err(Error::io(path))?;
        self.files.appending = None;
        self.saved_rows = if self.is_dirty { self.rows } else { self.saved_rows };
        Ok(())
    }

    /// Takes the rows that the state does not hold out of the output again.
    fn roll_back(&mut self) -> Result<(), Error> {
        let was_open = self.destination.output.take().is_some() || self.is_dirty;
        let (Some(committed), Some(output), Some(path), true) =
            (&self.files.appending, self.plan.output, &self.plan.keeping.state, was_open)
        else {
            return Ok(());
        };
        committed.restore(output, path)?;
        if !self.was_stored && self.saved_rows == 0 {
            return if path.exists() { std::fs::remove_file(path).map_err(Error::io(path)) } else { Ok(()) };
        }
        state::forget(path, "appending")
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
            self.player.show(&[], self.monitor);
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
