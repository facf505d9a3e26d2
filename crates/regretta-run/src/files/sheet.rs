//! CSV output.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::Draft;
use crate::Error;

/// A text that a spreadsheet would run as a formula gets an apostrophe.
fn guarded(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}").into() } else { text.into() }
}

/// A CSV file being written.
pub(crate) struct Sheet<W: Write = Draft> {
    path: PathBuf,
    writer: csv::Writer<W>,
    number: String,
}

impl<W: Write> Sheet<W> {
    /// A sheet with no header yet. `path` is for messages.
    pub(crate) fn on(path: &Path, writer: W) -> Self {
        Self { path: path.to_owned(), writer: csv::Writer::from_writer(writer), number: String::new() }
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
        let write = || {
            texts.iter().try_for_each(|text| self.writer.write_field(guarded(text).as_bytes()))?;
            for value in numbers {
                self.number.clear();
                if !value.is_nan() {
                    let _ = write!(self.number, "{value:?}");
                }
                self.writer.write_field(&self.number)?;
            }
            self.writer.write_record(None::<&str>)
        };
        write().map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(error) => Error::io(&self.path)(error),
            other => Error::input(format!("{}: {other:?}", self.path.display())),
        })
    }

    pub(crate) fn flush(&mut self) -> Result<(), Error> {
        self.writer.flush().map_err(Error::io(&self.path))
    }
}

impl Sheet {
    /// A sheet that replaces the file once it is finished.
    pub(crate) fn new(path: &Path, header: &[impl AsRef<str>]) -> Result<Self, Error> {
        Self::on(path, Draft::new(path).map_err(Error::io(path))?).headed(header)
    }

    /// A sheet that goes on under the rows that the file has. Their header must be this one.
    pub(crate) fn appending(path: &Path, header: &[String]) -> Result<Self, Error> {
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
        if !path.is_file() || Draft::stream(path).is_some() {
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

    pub(crate) fn finish(self) -> Result<(), Error> {
        let draft = self.writer.into_inner().map_err(csv::IntoInnerError::into_error);
        draft.and_then(|draft| draft.publish(false)).map_err(Error::io(&self.path))
    }
}

fn end_last_line(file: &mut File) -> io::Result<()> {
    let mut last = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut last)?;
    if last == *b"\n" { Ok(()) } else { file.write_all(b"\n") }
}
