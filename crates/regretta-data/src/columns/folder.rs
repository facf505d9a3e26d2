//! The parts of a table in a folder, as Spark, Dask, pyarrow and DuckDB write them.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

use super::{Field, Part, parquet};
use crate::source::Fingerprint;
use crate::{Error, Options, Table};

/// The name that Hive gives the folder of the rows with no value.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

struct Listed {
    path: PathBuf,
    /// What the folders above it, named `column=value`, say.
    partitions: Vec<(String, Option<String>)>,
    /// Its first and its last time, in days.
    times: [f64; 2],
}

impl Listed {
    fn open(&self) -> Result<Part, Error> {
        let name = self.path.display().to_string();
        let file = File::open(&self.path).map_err(|error| Error::io(&name, &error))?;
        let mut part = parquet::open(&name, file)?;
        for (key, value) in &self.partitions {
            if !part.fields.iter().any(|field| field.name == *key) {
                part.fields.push(Field::constant(key, value.as_deref()));
            }
        }
        Ok(part)
    }

    /// Finds its first time, or with `is_whole` its least and its greatest. `time` keeps the name of their column.
    fn find_times(&mut self, time: &mut Option<String>, is_whole: bool, options: &Options) -> Option<()> {
        let part = self.open().ok()?;
        let mut table =
            Table::of_parts(String::new(), part, std::iter::empty(), Fingerprint::default(), options).ok()?;
        let mut found = None;
        while (is_whole || found.is_none()) && table.advance().ok()? {
            if time.is_none() {
                *time = Some(table.names()[table.time_column()?].clone());
            }
            let column = found.map_or_else(|| table.position(time.as_ref()?), |(column, _)| Some(column))?;
            let stamp = table.stamp(column).ok()?;
            if let Some(stamp) = stamp.filter(|stamp| stamp.is_calendar && stamp.days[0] == stamp.days[1]) {
                let [low, high] = found.map_or(stamp.days, |(_, ends)| ends);
                found = Some((column, [low.min(stamp.days[0]), high.max(stamp.days[0])]));
            } else if stamp.is_some() {
                return None;
            }
        }
        self.times = found.map_or(self.times, |(_, ends)| ends);
        Some(())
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
            parts.push(Listed { path, partitions: partitions.to_vec(), times: [f64::MIN; 2] });
        }
    }
    Ok(())
}

/// Sorts parts by their times, if no two of them overlap. Else the times may be birthdays, and say nothing of order.
fn sort_if_apart(parts: &mut [Listed]) -> bool {
    let mut times: Vec<[f64; 2]> = parts.iter().map(|part| part.times).collect();
    let order = |a: &[f64; 2], b: &[f64; 2]| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1]));
    times.sort_by(order);
    let are_apart = times.windows(2).all(|pair| pair[0][1] <= pair[1][0]);
    if are_apart {
        parts.sort_by(|a, b| order(&a.times, &b.times));
    }
    are_apart
}

/// A writer that appends gives its parts random names, so their times order them where they can.
fn order_by_time(parts: &mut [Listed], options: &Options) -> Option<()> {
    let mut time = None;
    parts.iter_mut().try_for_each(|part| part.find_times(&mut time, false, options))?;
    if !parts.iter().map(|part| part.times[0]).filter(|&first| first > f64::MIN).is_sorted_by(|a, b| a < b) {
        parts.iter_mut().try_for_each(|part| part.find_times(&mut time, true, options))?;
        if !sort_if_apart(parts) {
            parts
                .chunk_by_mut(|a, b| a.partitions == b.partitions)
                .for_each(|parts| _ = sort_if_apart(parts));
        }
    }
    Some(())
}

pub(crate) fn open<'a>(folder: &Path, options: &Options) -> Result<Table<'a>, Error> {
    let (name, fingerprint) = (folder.display().to_string(), Fingerprint::new(options.hash));
    let mut parts = Vec::new();
    let listed = walk(folder, &[], &mut parts);
    listed
        .and_then(|()| parts.iter().try_for_each(|part| fingerprint.add_file(&part.path)))
        .map_err(|error| Error::io(&name, &error))?;
    if parts.len() > 1 {
        order_by_time(&mut parts, options);
    }
    let mut parts = parts.into_iter().map(|part| part.open());
    let first =
        parts.next().ok_or_else(|| Error::file(&name, "this is a folder, and it has no Parquet files"))?;
    Table::of_parts(name, first?, parts, fingerprint, options)
}
