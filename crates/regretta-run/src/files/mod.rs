//! Output files. Each replaces the old one only once it is whole, so a failed run loses nothing.

mod draft;
mod lock;
mod paths;
mod sheet;

use std::io::Write;
use std::path::Path;

pub(crate) use draft::Draft;
pub(crate) use lock::Lock;
pub use paths::keep_apart;
pub(crate) use paths::resolved;
pub(crate) use sheet::Sheet;

use crate::Error;

pub(crate) fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    Draft::new(path)
        .and_then(|mut draft| draft.write_all(bytes).and_then(|()| draft.publish(false)))
        .map_err(Error::io(path))
}
