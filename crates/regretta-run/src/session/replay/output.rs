//! A task's output CSV, kept in step with its state.
//!
//! Under `--append` each checkpoint notes the file's length. Rows past it are not in the state, so the next run
//! cuts them off before it writes them again.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Sink;
use crate::files::{Sheet, resolved};
use crate::session::{BadRows, Cells};
use crate::{Error, Monitor};

/// How much of an output a state accounts for, while a run is appending to it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Committed {
    /// From the state's folder where it lies under that, so that the two can move together.
    name: String,
    length: u64,
}

fn name_beside(path: &Path, state: &Path) -> String {
    let full = resolved(path);
    let beside = resolved(state).parent().and_then(|folder| full.strip_prefix(folder).ok());
    beside.unwrap_or(&full).display().to_string()
}

impl Committed {
    /// Cuts off what was appended after the checkpoint, if `path` is that output.
    pub(super) fn restore(&self, path: &Path, state: &Path) -> Result<(), Error> {
        let is_longer = path.metadata().is_ok_and(|facts| facts.len() > self.length);
        if is_longer && self.name == name_beside(path, state) {
            let file = File::options().write(true).open(path);
            file.and_then(|file| file.set_len(self.length)).map_err(Error::io(path))?;
        }
        Ok(())
    }
}

pub(super) struct Output {
    path: PathBuf,
    sheet: Sheet,
    cells: Cells,
}

/// Where a run's decisions and its bad rows go.
pub(super) struct Destination<'a> {
    /// It is opened for the first new row, so that a retry leaves it alone.
    pub(super) output: Option<Output>,
    pub(super) bad_rows: BadRows,
    pub(super) monitor: &'a dyn Monitor,
}

impl Sink for Destination<'_> {
    fn cells(&mut self) -> Option<&mut Cells> {
        self.output.as_mut().map(|output| &mut output.cells)
    }

    fn decided(&mut self, round: u64) -> Result<(), Error> {
        self.output.as_mut().map_or(Ok(()), |output| output.write(round))
    }

    fn skips_bad_rows(&self) -> bool {
        self.bad_rows.are_skipped()
    }

    fn skip(&mut self, error: regretta_data::Error) -> Result<(), Error> {
        self.bad_rows.skip(error, self.monitor)
    }
}

impl Output {
    /// With a `filler`, a file that is appended to gets the columns that it lacks.
    pub(super) fn open(
        path: &Path,
        header: &[String],
        append: bool,
        filler: Option<&str>,
    ) -> Result<Self, Error> {
        filler.filter(|_| append).map(|filler| Sheet::widen(path, header, filler)).transpose()?;
        let sheet = if append { Sheet::appending(path, header) } else { Sheet::new(path, header) }?;
        Ok(Self { path: path.to_owned(), sheet, cells: Cells::default() })
    }

    /// Says so if the file has rows, which a continued run is about to replace.
    pub(super) fn tell_of_replacing(path: &Path, monitor: &dyn Monitor) {
        if path.is_file() && path.metadata().is_ok_and(|facts| facts.len() > 0) {
            monitor.note(&format!(
                "{}: this run continues a state, and replaces the earlier rows of this file with its own; pass --append to keep them",
                path.display()
            ));
        }
    }

    /// Refuses to append to a file that has come further than the state, as its rounds would stand twice.
    pub(super) fn refuse_later_rounds(path: &Path, decided: u64) -> Result<(), Error> {
        const TAIL_BYTES: u64 = 1 << 20;
        let last_round = || {
            let (mut file, mut tail) = (File::open(path).ok()?, Vec::new());
            file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TAIL_BYTES))).ok()?;
            file.read_to_end(&mut tail).ok()?;
            let line = tail.trim_ascii_end().rsplit(|&byte| byte == b'\n').next()?;
            str::from_utf8(line.split(|&byte| byte == b',').next()?).ok()?.parse::<u64>().ok()
        };
        match path.is_file().then(last_round).flatten().filter(|&round| round > decided) {
            None => Ok(()),
            Some(round) => Err(Error::input(format!(
                "{}: it has rounds up to {round}, and the state only up to {decided}, as after a restore from a backup; remove its later rows, or name another file",
                path.display()
            ))),
        }
    }

    /// Writes the round's number and the cells, and empties them.
    fn write(&mut self, round: u64) -> Result<(), Error> {
        let round = round.to_string();
        let texts: Vec<&str> = [&round].into_iter().chain(&self.cells.texts).map(String::as_str).collect();
        self.sheet.row(&texts, self.cells.numbers.drain(..))?;
        self.cells.texts.clear();
        Ok(())
    }

    /// Puts the rows so far on the disk, and says how far they go.
    pub(super) fn commit(&mut self, state: &Path) -> Result<Option<Committed>, Error> {
        Ok(self.sheet.sync()?.map(|length| Committed { name: name_beside(&self.path, state), length }))
    }

    pub(super) fn finish(self) -> Result<(), Error> {
        self.sheet.finish()
    }
}
