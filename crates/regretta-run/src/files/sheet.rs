//! Output tables: CSV, or Parquet where the file's name says so.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use regretta_data::{ParquetWriter, is_formula};

use super::Draft;
use crate::Error;

/// The bytes that are written at a time.
const CHUNK: usize = 1 << 16;

/// A text that a spreadsheet would run as a formula gets an apostrophe, which our reader takes off again.
fn guarded(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

/// Whether a name asks for Parquet. One that promises another format is refused, since CSV under it would mislead.
fn is_parquet(path: &Path) -> Result<bool, Error> {
    match path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase().as_str() {
        "parquet" | "parq" | "pq" => Ok(true),
        kind @ ("feather" | "arrow" | "xlsx" | "xls" | "ods" | "jsonl" | "ndjson" | "gz" | "zst" | "bz2"
        | "xz" | "zip") => Err(Error::input(format!(
            "{}: no .{kind} file is written; name a .csv or a .parquet file",
            path.display()
        ))),
        _ => Ok(false),
    }
}

fn write_csv(line: &mut Vec<u8>, texts: &[&str], numbers: impl Iterator<Item = f64>) -> io::Result<()> {
    let start = line.len();
    for text in texts.iter().map(|text| guarded(text)) {
        match text.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\n' | b'\r')) {
            true => write!(line, "\"{}\"", text.replace('"', "\"\""))?,
            false => line.extend(text.as_bytes()),
        }
        line.push(b',');
    }
    let mut digits = zmij::Buffer::new();
    for value in numbers {
        // In this range the quick library writes as the standard one does.
        if value == 0.0 || (1e-4..1e15).contains(&value.abs()) {
            line.extend(digits.format_finite(value).as_bytes());
        } else if !value.is_nan() {
            write!(line, "{value:?}")?;
        }
        line.push(b',');
    }
    line.truncate(start.max(line.len().saturating_sub(1)));
    // An empty line would be no row.
    line.extend(if line.len() == start { &b"\"\"\n"[..] } else { b"\n" });
    Ok(())
}

/// A table being written.
pub(crate) struct Sheet<W: Write = Draft> {
    path: PathBuf,
    writer: BufWriter<W>,
    parquet: Option<Box<ParquetWriter>>,
    /// Room for the bytes that a row adds.
    bytes: Vec<u8>,
}

impl<W: Write> Sheet<W> {
    /// A sheet of CSV with no header yet. `path` is for messages.
    pub(crate) fn on(path: &Path, writer: W) -> Self {
        Self {
            path: path.to_owned(),
            writer: BufWriter::with_capacity(CHUNK, writer),
            parquet: None,
            bytes: Vec::new(),
        }
    }

    pub(crate) fn headed(mut self, header: &[impl AsRef<str>]) -> Result<Self, Error> {
        self.row(&header.iter().map(AsRef::as_ref).collect::<Vec<_>>(), []).and(Ok(self))
    }

    /// Writes texts, then numbers. NaN is an empty cell.
    pub(crate) fn row(
        &mut self,
        texts: &[&str],
        numbers: impl IntoIterator<Item = f64>,
    ) -> Result<(), Error> {
        self.bytes.clear();
        let made = match &mut self.parquet {
            Some(parquet) => parquet.row(texts, numbers.into_iter(), &mut self.bytes),
            None => write_csv(&mut self.bytes, texts, numbers.into_iter()),
        };
        made.and_then(|()| self.writer.write_all(&self.bytes)).map_err(|error| Error::io(&self.path)(error))
    }

    pub(crate) fn flush(&mut self) -> Result<(), Error> {
        self.writer.flush().map_err(Error::io(&self.path))
    }
}

impl Sheet {
    /// A sheet that replaces the file once it is finished.
    pub(crate) fn new(path: &Path, header: &[impl AsRef<str>]) -> Result<Self, Error> {
        let is_parquet = is_parquet(path)?;
        let sheet = Self::on(path, Draft::new(path).map_err(Error::io(path))?);
        if !is_parquet {
            return sheet.headed(header);
        }
        let header: Vec<String> = header.iter().map(|name| name.as_ref().to_owned()).collect();
        let counters =
            header.iter().take_while(|name| ["round", "line", "trial"].contains(&name.as_str())).count();
        Ok(Self { parquet: Some(Box::new(ParquetWriter::new(header, counters))), ..sheet })
    }

    /// A sheet that goes on under the rows that the file has. Their header must be this one.
    pub(crate) fn appending(path: &Path, header: &[String]) -> Result<Self, Error> {
        if is_parquet(path)? {
            return Err(Error::input(format!(
                "{}: rows cannot be added to a Parquet file; write each run to a new file in one folder, or name a .csv file",
                path.display()
            )));
        }
        if let Some(stream) = Draft::stream(path) {
            return Self::on(path, stream.map_err(Error::io(path))?).headed(header);
        }
        let options = File::options().create(true).read(true).append(true).clone();
        let mut file = options.open(path).map_err(Error::io(path))?;
        let mut reader = csv::Reader::from_reader(BufReader::new(&file));
        let found = reader.byte_headers().map_err(Error::io(path))?.clone();
        if found.is_empty() {
            return Self::on(path, Draft::direct(file)).headed(header);
        } else if !found.iter().eq(header.iter().map(|name| guarded(name).into_owned().into_bytes())) {
            return Err(Error::input(format!(
                "{}: its columns are not {}, so these rows cannot be appended; name another file",
                path.display(),
                header.join(", ")
            )));
        }
        end_last_line(&mut file).map_err(Error::io(path))?;
        Ok(Self::on(path, Draft::direct(file)))
    }

    /// Gives a file the columns of `header` that it lacks, with `filler` in its rows. A file with other columns is
    /// left as it is.
    pub(crate) fn widen(path: &Path, header: &[String], filler: &str) -> Result<(), Error> {
        if is_parquet(path)? || !path.is_file() || Draft::stream(path).is_some() {
            return Ok(());
        }
        let mut reader = csv::Reader::from_path(path).map_err(Error::io(path))?;
        let found = reader.headers().map_err(Error::io(path))?;
        let sources: Vec<_> =
            header.iter().map(|name| found.iter().position(|old| old == guarded(name))).collect();
        if !sources.contains(&None) || !sources.iter().flatten().copied().eq(0..found.len()) {
            return Ok(());
        }
        let mut sheet = Self::new(path, header)?;
        for record in reader.records() {
            let record = record.map_err(Error::io(path))?;
            let cells = sources.iter().map(|source| source.map_or(filler, |column| &record[column]));
            sheet.row(&cells.collect::<Vec<_>>(), [])?;
        }
        sheet.sync().and_then(|_| sheet.finish())
    }

    /// Puts all rows so far on the disk, and returns the file's length; `None` for a stream, which has none.
    pub(crate) fn sync(&mut self) -> Result<Option<u64>, Error> {
        self.flush()?;
        let file = self.writer.get_ref().file();
        let facts = file.metadata().map_err(Error::io(&self.path))?;
        facts
            .is_file()
            .then(|| file.sync_data().and(Ok(facts.len())))
            .transpose()
            .map_err(Error::io(&self.path))
    }

    pub(crate) fn finish(mut self) -> Result<(), Error> {
        let publish = || {
            self.bytes.clear();
            self.parquet.map_or(Ok(()), |parquet| parquet.finish(&mut self.bytes))?;
            self.writer.write_all(&self.bytes)?;
            self.writer.into_inner()?.publish(false)
        };
        publish().map_err(Error::io(&self.path))
    }
}

fn end_last_line(file: &mut File) -> io::Result<()> {
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    if last == *b"\n" { Ok(()) } else { file.write_all(b"\n") }
}
