//! Parquet rows as records, so that their cells mean what the same cells mean in a CSV file.

use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jiff::{Timestamp, ToSpan};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use parquet::record::reader::RowIter;

use crate::Error;
use crate::date::EPOCH;
use crate::record::Record;
use crate::source::Source;

pub(crate) struct ParquetFile {
    rows: RowIter<'static>,
    count: u64,
}

/// The library panics on some damaged files and on some types.
fn guarded<T>(name: &str, read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, Error> {
    let result = catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(ParquetError::General("it is damaged or unsupported".into())));
    result.map_err(|error| Error::file(name, format!("cannot be read as Parquet ({error})")))
}

fn text(field: &Field) -> String {
    let time = |time: Result<Timestamp, _>| time.map_or_else(|_| field.to_string(), |time| time.to_string());
    match field {
        Field::Null => String::new(),
        Field::Str(text) => text.clone(),
        Field::Bool(truth) => truth.to_string(),
        Field::Float(value) => format!("{:?}", f64::from(*value)),
        Field::Double(value) => format!("{value:?}"),
        Field::Date(days) if days.abs() < 2_000_000 => EPOCH.saturating_add(days.days()).to_string(),
        Field::TimestampMillis(count) => time(Timestamp::from_millisecond(*count)),
        Field::TimestampMicros(count) => time(Timestamp::from_microsecond(*count)),
        other => other.to_string(),
    }
}

impl ParquetFile {
    /// The reader and the column names. The index is at the end, so a stream goes to a temporary file first.
    pub(crate) fn open(source: &mut Source<'_>) -> Result<(Self, Vec<String>), Error> {
        let mut seekable = || match &source.plain_path {
            Some(path) if source.fingerprint.hex().is_some() => {
                io::copy(&mut source.bytes, &mut io::sink()).and(File::open(path))
            }
            Some(path) => File::open(path),
            None => {
                tempfile::tempfile().and_then(|mut copy| io::copy(&mut source.bytes, &mut copy).and(Ok(copy)))
            }
        };
        let file = seekable().map_err(|error| Error::io(&source.name, &error))?;
        guarded(&source.name, || {
            let reader = SerializedFileReader::new(file)?;
            let names = reader
                .metadata()
                .file_metadata()
                .schema()
                .get_fields()
                .iter()
                .map(|field| field.name().to_owned())
                .collect();
            Ok((Self { rows: RowIter::from_file_into(Box::new(reader)), count: 0 }, names))
        })
    }

    pub(crate) fn read(&mut self, name: &str, record: &mut Record) -> Result<bool, Error> {
        guarded(name, || {
            let Some(row) = self.rows.next().transpose()? else { return Ok(false) };
            self.count += 1;
            record.clear();
            record.line = self.count;
            row.get_column_iter().for_each(|(_, field)| record.push(&text(field)));
            Ok(true)
        })
    }
}
