//! A checkpoint that is written while the service goes on.
//!
//! The task gives its state in parts, and another thread puts them on the disk. The requests since the state's moment
//! follow as the new file's journal. Until that file is renamed, the old one gets every request too.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use super::Answering;
use super::journal::{Journal, Lines};
use crate::Error;
use crate::files::Draft;

/// The most bytes in one sync, since the journal's syncs may have to wait for it.
const CHUNK: usize = 2 << 20;
/// No part is made while this many bytes wait for the disk.
const MAX_BACKLOG: usize = 8 * CHUNK;
/// How often the writer may try to catch up with the journal, which a slow disk never would.
const CATCH_UPS: u8 = 8;

pub(super) enum Step {
    Worked,
    /// The disk is behind.
    Waiting,
    /// [`Checkpoint::publish`] has little left to write.
    Ready,
}

pub(super) struct Checkpoint {
    /// The requests since its moment.
    pub(super) lines: Lines,
    parts: mpsc::Sender<Vec<u8>>,
    backlog: Arc<AtomicUsize>,
    writer: JoinHandle<io::Result<Draft>>,
    has_state: bool,
    catch_ups: u8,
}

fn write(path: PathBuf, parts: mpsc::Receiver<Vec<u8>>, backlog: &AtomicUsize) -> io::Result<Draft> {
    let mut draft = Draft::new(&path)?;
    for part in parts {
        for chunk in part.chunks(CHUNK) {
            draft.write_all(chunk)?;
            draft.file().sync_data()?;
            backlog.fetch_sub(chunk.len(), Relaxed);
        }
    }
    Ok(draft)
}

impl Checkpoint {
    /// For a task that has just begun a snapshot.
    pub(super) fn new(path: &Path) -> io::Result<Self> {
        let ((parts, received), backlog) = (mpsc::channel(), Arc::<AtomicUsize>::default());
        let (path, shared) = (path.to_owned(), Arc::clone(&backlog));
        let writer = std::thread::Builder::new().spawn(move || write(path, received, &shared))?;
        Ok(Self { lines: Lines::default(), parts, backlog, writer, has_state: false, catch_ups: 0 })
    }

    /// Does a few milliseconds of work.
    pub(super) fn step(&mut self, task: &mut dyn Answering) -> Result<Step, Error> {
        let mut part = Vec::new();
        if self.writer.is_finished() {
            // It has failed, and publishing says why.
            return Ok(Step::Ready);
        } else if self.backlog.load(Relaxed) > if self.has_state { 0 } else { MAX_BACKLOG } {
            return Ok(Step::Waiting);
        } else if !self.has_state {
            self.has_state = task.snapshot_part(&mut part)?;
        } else if self.lines.unwritten.len() > CHUNK && self.catch_ups < CATCH_UPS {
            self.catch_ups += 1;
            part = std::mem::take(&mut self.lines.unwritten);
        } else {
            return Ok(Step::Ready);
        }
        self.backlog.fetch_add(part.len(), Relaxed);
        let _ = self.parts.send(part);
        Ok(Step::Worked)
    }

    /// Waits for the writer. Dropping the draft removes it.
    pub(super) fn into_draft(self) -> io::Result<(Draft, Lines)> {
        drop(self.parts);
        let draft = self.writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        Ok((draft, self.lines))
    }

    /// Replaces the state file, and returns its journal.
    pub(super) fn publish(self, path: &Path) -> io::Result<Journal> {
        let (mut draft, mut lines) = self.into_draft()?;
        draft.write_all(&std::mem::take(&mut lines.unwritten))?;
        draft.publish(true)?;
        Journal::open(path, lines)
    }
}
