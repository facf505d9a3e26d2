//! One run at a time on a state.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::paths::{handle, resolved};
use crate::{Code, Error};

/// Tries to lock a file. Returns whether we now hold the one that is at `path`, as its last holder may have
/// removed it.
pub(super) fn holds(file: &File, path: &Path) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(handle(path) == Some(Handle::from_file(file.try_clone()?)?)),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// The right to replace a state. It is a file beside the state, since each checkpoint is a new file. The system
/// frees it when the process ends, however that happens.
pub(crate) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    pub(crate) fn new(state: &Path) -> Result<Self, Error> {
        let mut path = resolved(state);
        path.as_mut_os_string().push(".lock");
        // Windows locks only a file that is open for reading or writing, and not one that is only appended to.
        let options = File::options().create(true).truncate(false).read(true).write(true).clone();
        let file = options.open(&path).map_err(Error::io(state))?;
        if holds(&file, &path).map_err(Error::io(state))? {
            Ok(Self { path, _file: file })
        } else {
            Err(Error::Refused(
                Code::Locked,
                format!(
                    "{}: another run is using this state, and holds its lock; try again when it has ended",
                    state.display()
                ),
            ))
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
