//! A file that takes its place only once it is whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;
use tempfile::TempPath;

use super::lock::holds;
use super::paths::{handle, resolved};

const PREFIX: &str = ".regretta-";

/// Removes the temporary files of runs that were killed. A living run keeps its own locked.
pub(super) fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_file())
            && let Ok(file) = File::open(&path)
            && holds(&file, &path).unwrap_or(false)
        {
            let _ = fs::remove_file(path);
        }
    }
}

/// Our standard output or error, if the path leads to it. Replacing that file would destroy a log.
fn standard_stream(path: &Path) -> Option<io::Result<File>> {
    let named = handle(path)?;
    let mut streams = [Handle::stdout(), Handle::stderr()].into_iter().flatten();
    streams.find(|stream| *stream == named).map(|stream| stream.as_file().try_clone())
}

/// A file being written.
pub(crate) struct Draft {
    file: File,
    /// The temporary name and the final one; `None` for a file that is written directly.
    names: Option<(TempPath, PathBuf)>,
}

impl Draft {
    pub(crate) fn new(path: &Path) -> io::Result<Self> {
        if let Some(stream) = Self::stream(path) {
            return stream;
        }
        let target = resolved(path);
        let create = |path: &Path| {
            let file = File::create_new(path)?;
            // Another run may have taken it for abandoned; this error makes the builder try a new name.
            if holds(&file, path)? { Ok(file) } else { Err(io::ErrorKind::AlreadyExists.into()) }
        };
        let folder = target.parent().unwrap_or(&target);
        let (file, temporary) = tempfile::Builder::new().prefix(PREFIX).make_in(folder, create)?.into_parts();
        if let Ok(old) = target.metadata() {
            file.set_permissions(old.permissions())?;
        }
        Ok(Self { file, names: Some((temporary, target)) })
    }

    /// A device, a pipe or a stream that is open already, none of which can be replaced.
    pub(super) fn stream(path: &Path) -> Option<io::Result<Self>> {
        let is_special = path.exists() && (!path.is_file() || path.starts_with("/dev/fd"));
        let appended = || is_special.then(|| File::options().append(true).open(path));
        standard_stream(path).or_else(appended).map(|file| file.map(Self::direct))
    }

    pub(super) fn direct(file: File) -> Self {
        Self { file, names: None }
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// Puts the file in its place. A `durable` one survives a power cut from then on.
    pub(crate) fn publish(self, durable: bool) -> io::Result<()> {
        let Some((temporary, target)) = self.names else { return Ok(()) };
        if durable {
            self.file.sync_all()?;
        }
        temporary.persist(&target)?;
        match target.parent() {
            // The new name is on the disk only once its folder is.
            Some(folder) if durable && cfg!(unix) => File::open(folder)?.sync_all(),
            _ => Ok(()),
        }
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
