//! The parts of a table in a folder, as Spark, Dask, pyarrow and DuckDB write them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::part::Part;
use crate::Error;

/// The name that Hive gives the folder of the rows with no value.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

pub(super) struct Listed {
    pub(super) path: PathBuf,
    /// What the folders above it, named `column=value`, say.
    partitions: Vec<(String, Option<String>)>,
}

impl Listed {
    pub(super) fn open(self) -> Result<Part, Error> {
        let name = self.path.display().to_string();
        let file = File::open(&self.path).map_err(|error| Error::io(&name, &error))?;
        Part::open(name, file, self.partitions)
    }
}

/// A key that puts `part.2` before `part.10`.
fn natural_key(name: &str) -> Vec<(Option<u128>, &[u8])> {
    let runs = name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| (str::from_utf8(run).ok().and_then(|run| run.parse().ok()), run)).collect()
}

/// A file with Parquet's extension counts whatever it holds, so that a broken part is an error and not a gap.
fn is_part(path: &Path) -> io::Result<bool> {
    let extension = path.extension().unwrap_or_default();
    if ["parquet", "parq", "pq"].iter().any(|known| extension.eq_ignore_ascii_case(known)) {
        return Ok(true);
    }
    let mut magic = Vec::new();
    if path.is_file() {
        File::open(path)?.take(4).read_to_end(&mut magic)?;
    }
    Ok(magic == b"PAR1")
}

fn partition(folder: &str) -> Option<(String, Option<String>)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (column, value) = folder.split_once('=')?;
    Some((decoded(column), (value != NO_VALUE).then(|| decoded(value))))
}

fn walk(folder: &Path, partitions: &[(String, Option<String>)], parts: &mut Vec<Listed>) -> io::Result<()> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        entries.push((entry.file_name().to_string_lossy().into_owned(), entry.path()));
    }
    entries.sort_by(|a, b| natural_key(&a.0).cmp(&natural_key(&b.0)));
    for (name, path) in entries {
        if name == "_delta_log" {
            return Err(io::Error::other(
                "a Delta table keeps deleted rows among its parts; export it first",
            ));
        } else if name.starts_with(['.', '_']) && !name.contains('=') {
            // Writers keep their checksums, markers and unfinished parts under such names.
        } else if path.is_dir() {
            let inner: Vec<_> = partitions.iter().cloned().chain(partition(&name)).collect();
            walk(&path, &inner, parts)?;
        } else if is_part(&path)? {
            parts.push(Listed { path, partitions: partitions.to_vec() });
        }
    }
    Ok(())
}

/// The parts, in the order of their names.
pub(super) fn list(folder: &Path) -> io::Result<Vec<Listed>> {
    let mut parts = Vec::new();
    walk(folder, &[], &mut parts)?;
    Ok(parts)
}
