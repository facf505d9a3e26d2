//! Output files. Each replaces the old one only once it is whole, so a failed run loses nothing.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::Error;

fn resolved(path: &Path) -> PathBuf {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
}

/// Refuses paths of which two are the same file, or that are in no folder, before any work is done.
pub fn keep_apart(input: Option<&Path>, outputs: &[Option<&Path>]) -> Result<(), Error> {
    let mut seen: Vec<PathBuf> =
        input.into_iter().filter(|&path| path != Path::new("-")).map(resolved).collect();
    for &path in outputs.iter().flatten() {
        let full = resolved(path);
        if path == Path::new("-") || full.is_dir() {
            return Err(Error::input(format!("{}: an output needs the name of a file", path.display())));
        } else if !full.parent().is_some_and(Path::is_dir) {
            return Err(Error::input(format!("{}: the folder does not exist", path.display())));
        } else if seen.contains(&full) && (full.is_file() || !full.exists()) {
            return Err(Error::input(format!(
                "{}: one file is named twice, so it would be overwritten",
                path.display()
            )));
        }
        seen.push(full);
    }
    Ok(())
}

/// A file being written.
pub(crate) struct Draft {
    file: File,
    /// The temporary name and the final one; `None` for a device or a pipe, which is written directly.
    names: Option<(TempPath, PathBuf)>,
}

impl Draft {
    pub(crate) fn new(path: &Path) -> io::Result<Self> {
        if path.exists() && !path.is_file() {
            return Ok(Self { file: File::create(path)?, names: None });
        }
        let target = resolved(path);
        let create = |path: &Path| File::create_new(path);
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".regretta-")
            .make_in(target.parent().unwrap_or(&target), create)?
            .into_parts();
        if let Ok(old) = target.metadata() {
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { file, names: Some((temporary, target)) })
    }

    /// Puts the file in its place. A `durable` one is on the disk first.
    pub(crate) fn publish(self, durable: bool) -> io::Result<()> {
        let Some((temporary, target)) = self.names else { return Ok(()) };
        if durable {
            self.file.sync_all()?;
        }
        Ok(temporary.persist(target)?)
    }
}

impl Write for Draft {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    Draft::new(path)
        .and_then(|mut draft| draft.write_all(bytes).and_then(|()| draft.publish(false)))
        .map_err(Error::io(path))
}

/// A CSV file being written.
pub(crate) struct Sheet {
    path: PathBuf,
    writer: csv::Writer<Draft>,
}

impl Sheet {
    pub(crate) fn new(path: &Path, header: &[impl AsRef<str>]) -> Result<Self, Error> {
        let writer = csv::Writer::from_writer(Draft::new(path).map_err(Error::io(path))?);
        let mut sheet = Self { path: path.to_owned(), writer };
        sheet.row(&header.iter().map(AsRef::as_ref).collect::<Vec<_>>(), [])?;
        Ok(sheet)
    }

    /// Writes texts, then numbers. A text that a spreadsheet would run as a formula gets an apostrophe.
    pub(crate) fn row(
        &mut self,
        texts: &[&str],
        numbers: impl IntoIterator<Item = f64>,
    ) -> Result<(), Error> {
        let guarded = texts.iter().map(|&text| {
            let is_formula =
                text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
            if is_formula { format!("'{text}") } else { text.to_owned() }
        });
        let numbers = numbers
            .into_iter()
            .map(|value| if value.is_finite() { format!("{value:?}") } else { String::new() });
        self.writer.write_record(guarded.chain(numbers)).map_err(Error::io(&self.path))
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        let draft = self.writer.into_inner().map_err(csv::IntoInnerError::into_error);
        draft.and_then(|draft| draft.publish(false)).map_err(Error::io(&self.path))
    }
}
