//! What a pipe and HTTP share: a session, its journal and its checkpoints.
//!
//! A front [takes](Server::take) the requests that have come, [commits](Server::commit) them together, and only then
//! sends their answers.

use std::path::Path;
use std::time::{Duration, Instant};

use regretta_data::strict_json;

use super::checkpoint::{Checkpoint, Step};
use super::journal::{Journal, Lines};
use super::protocol::{self, Handled};
use super::{LiveSession, clock};
use crate::session::Keeping;
use crate::{Error, Monitor};

/// The pause after a checkpoint is this many times what it took from the requests.
const REST: u32 = 9;

pub(super) struct Server<'a> {
    pub(super) session: LiveSession,
    keeping: &'a Keeping,
    /// Whether an answer must survive a power cut, and not only a kill.
    syncs: bool,
    /// From this run's first checkpoint on.
    journal: Option<Journal>,
    checkpoint: Option<Checkpoint>,
    /// When the first request came that no checkpoint has.
    unsaved_since: Option<Instant>,
    /// The time that the latest checkpoint has taken on this thread, and when it last took any.
    cost: (Duration, Instant),
}

impl<'a> Server<'a> {
    pub(super) fn new(session: LiveSession, keeping: &'a Keeping, syncs: bool) -> Self {
        let cost = (Duration::ZERO, Instant::now());
        Self { session, keeping, syncs, journal: None, checkpoint: None, unsaved_since: None, cost }
    }

    /// Appends the answer to one request.
    pub(super) fn take(
        &mut self,
        request: &[u8],
        out: &mut Vec<u8>,
        monitor: &dyn Monitor,
    ) -> Result<Handled, Error> {
        let (start, line) = (out.len(), self.session.next_line());
        let (handled, time) = clock::during(None, || {
            protocol::handle(&mut *self.session.task, line, request, None, out, monitor)
        });
        let handled = handled?;
        match &mut self.journal {
            _ if !handled.has_changed => {}
            None => self.save(true)?,
            Some(journal) => {
                let request = strict_json(str::from_utf8(request).unwrap_or_default());
                let unread = self.session.task.unread_columns();
                let shortened = if unread.is_empty() { None } else { protocol::without(&request, &unread) };
                let request = shortened.as_deref().unwrap_or(&request).as_bytes();
                journal.lines.push(request, &out[start..], time);
                if let Some(checkpoint) = &mut self.checkpoint {
                    checkpoint.lines.push(request, &out[start..], time);
                }
                self.unsaved_since.get_or_insert_with(Instant::now);
            }
        }
        Ok(handled)
    }

    /// Puts all that has been taken in the state file.
    pub(super) fn commit(&mut self) -> Result<(), Error> {
        let Some((journal, path)) = self.journal.as_mut().zip(self.keeping.state.as_ref()) else {
            return Ok(());
        };
        journal.flush(self.syncs).map_err(Error::io(path))
    }

    /// Writes a whole checkpoint now, if there is a state and a file for it.
    pub(super) fn save(&mut self, goes_on: bool) -> Result<(), Error> {
        let Some(path) = &self.keeping.state else { return Ok(()) };
        drop(self.checkpoint.take().map(Checkpoint::into_draft));
        (self.journal, self.unsaved_since) = (None, None);
        if self.session.write(path, goes_on)? && goes_on {
            self.journal = Some(Journal::open(path, Lines::default()).map_err(Error::io(path))?);
        }
        Ok(())
    }

    /// Leaves a state file with no journal.
    pub(super) fn close(&mut self) -> Result<(), Error> {
        if self.journal.is_some() { self.save(false) } else { Ok(()) }
    }

    /// Does a few milliseconds of a checkpoint, if one is due. Returns how soon it wants to be called again.
    pub(super) fn tend(&mut self) -> Result<Option<Duration>, Error> {
        let (Keeping { state, checkpoint_every, .. }, start) = (self.keeping, Instant::now());
        let Some(path) = state else { return Ok(None) };
        let is_due = |since: Instant| (start - since).as_secs_f64() >= *checkpoint_every;
        let step = match &mut self.checkpoint {
            Some(checkpoint) => checkpoint.step(&mut *self.session.task)?,
            None if self.unsaved_since.is_some_and(is_due) && start - self.cost.1 >= REST * self.cost.0 => {
                (self.unsaved_since, self.cost.0) = (None, Duration::ZERO);
                if self.session.task.begin_snapshot(true)? {
                    self.checkpoint = Some(Checkpoint::new(path).map_err(Error::io(path))?);
                }
                Step::Worked
            }
            None => return Ok(None),
        };
        if matches!(step, Step::Ready) {
            self.switch(path)?;
        }
        self.cost = (self.cost.0 + start.elapsed(), Instant::now());
        Ok(Some(Duration::from_millis(matches!(step, Step::Waiting).into())))
    }

    /// Goes over to the checkpoint's file.
    fn switch(&mut self, path: &Path) -> Result<(), Error> {
        // Windows replaces no open file.
        let old = self.journal.take().filter(|_| cfg!(unix));
        let new = self.checkpoint.take().map(|checkpoint| checkpoint.publish(path));
        self.journal = new.transpose().map_err(Error::io(path))?;
        // Whoever closes the old file last waits while its blocks are freed.
        let _ = std::thread::Builder::new().spawn(|| drop(old));
        Ok(())
    }
}
