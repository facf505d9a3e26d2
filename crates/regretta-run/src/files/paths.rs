//! Which file a path means.

use std::fs;
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::draft;
use crate::Error;

/// As many symbolic links as Linux follows.
const MAX_LINKS: usize = 40;

/// The one name of the file that writing to `path` would make or replace, also behind a link that dangles.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..MAX_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
        let folder = fs::canonicalize(folder).unwrap_or_else(|_| folder.to_owned());
        match fs::read_link(&path) {
            Ok(target) => path = folder.join(target),
            Err(_) => return folder.join(name),
        }
    }
    path
}

/// A handle on an ordinary file. Opening a pipe could block.
pub(super) fn handle(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path).ok()).flatten()
}

/// Refuses paths of which two are the same file, or that are in no folder, before any work is done. It also
/// removes the temporary files that killed runs left beside the outputs.
pub fn keep_apart(input: Option<&Path>, outputs: &[Option<&Path>]) -> Result<(), Error> {
    let mut names: Vec<PathBuf> = Vec::new();
    let mut handles: Vec<Handle> = Vec::new();
    match input {
        Some(path) if path == Path::new("-") => handles.extend(Handle::stdin()),
        Some(path) => {
            names.push(resolved(path));
            handles.extend(handle(path));
        }
        None => {}
    }
    for &path in outputs.iter().flatten() {
        let refuse = |problem: &str| Err(Error::input(format!("{}: {problem}", path.display())));
        if path == Path::new("-") || path.is_dir() {
            return refuse("an output needs the name of a file");
        } else if path.exists() && !path.is_file() {
            continue;
        }
        let name = resolved(path);
        let handle = handle(path);
        let Some(folder) = name.parent().filter(|folder| folder.is_dir()) else {
            return refuse("the folder does not exist");
        };
        if names.contains(&name) || handle.as_ref().is_some_and(|handle| handles.contains(handle)) {
            return refuse("one file is named twice, so it would be overwritten");
        }
        draft::remove_abandoned(folder);
        names.push(name);
        handles.extend(handle);
    }
    Ok(())
}
