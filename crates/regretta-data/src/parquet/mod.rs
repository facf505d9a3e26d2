//! Parquet, by column. A column's next rows are decoded when a cell of them is first asked for, so one that is
//! not used costs nothing and may be of any type.

mod decode;
mod folder;
mod part;

use std::cell::{OnceCell, RefCell};
use std::fs::File;
use std::io;
use std::path::Path;

use self::decode::{Batch, Decoder};
use self::folder::Listed;
use self::part::Part;
use crate::Error;
use crate::error::guarded;
use crate::source::{Fingerprint, Source};
use crate::value::Value;

const FORMAT: &str = "Parquet";
/// The cells of a batch, over all columns: few enough to stay in the processor's cache.
const BATCH_CELLS: usize = 1 << 15;
/// The rows of a batch, however wide the table: enough that a call to the library costs little per cell.
const LEAST_BATCH_ROWS: usize = 64;

#[derive(Default)]
struct LazyColumn {
    decoder: RefCell<Option<Decoder>>,
    batch: OnceCell<Result<Batch, Error>>,
}

pub(crate) struct ParquetRows {
    pub(crate) name: String,
    pub(crate) fingerprint: Fingerprint,
    /// The columns of the first part, whose order holds for all.
    pub(crate) names: Vec<String>,
    part: Part,
    later_parts: std::vec::IntoIter<Listed>,
    columns: Vec<LazyColumn>,
    /// The row group after the current one.
    next_group: usize,
    group_rows: usize,
    /// The current batch, as rows of its group.
    batch: std::ops::Range<usize>,
    /// The current row, within its batch.
    row: usize,
    count: u64,
}

impl ParquetRows {
    fn new(
        name: String,
        fingerprint: Fingerprint,
        part: Part,
        later_parts: std::vec::IntoIter<Listed>,
    ) -> Self {
        let names = part.names();
        let columns = names.iter().map(|_| LazyColumn::default()).collect();
        Self {
            name,
            fingerprint,
            names,
            part,
            later_parts,
            columns,
            next_group: 0,
            group_rows: 0,
            batch: 0..0,
            row: 0,
            count: 0,
        }
    }

    /// The index is at the end of a file, so a stream goes to a temporary file first.
    pub(crate) fn of_source(mut source: Source<'_>) -> Result<Self, Error> {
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
        let part = Part::open(source.name.clone(), file, Vec::new())?;
        Ok(Self::new(source.name, source.fingerprint, part, Vec::new().into_iter()))
    }

    pub(crate) fn of_folder(path: &Path, hash: bool) -> Result<Self, Error> {
        let name = path.display().to_string();
        let fingerprint = Fingerprint::new(hash);
        let parts = folder::list(path).map_err(|error| Error::io(&name, &error))?;
        for part in &parts {
            fingerprint.add_file(&part.path).map_err(|error| Error::io(&name, &error))?;
        }
        let mut parts = parts.into_iter();
        let first = parts
            .next()
            .ok_or_else(|| Error::file(&name, "this is a folder, and it has no Parquet files"))?;
        Ok(Self::new(name, fingerprint, first.open()?, parts))
    }

    /// The positions of the columns that were a pandas index.
    pub(crate) fn index(&self) -> Vec<usize> {
        (0..self.names.len()).filter(|&column| self.part.is_index(&self.names[column])).collect()
    }

    /// Moves on, and returns the row's number from 1.
    #[inline]
    pub(crate) fn advance(&mut self) -> Result<Option<u64>, Error> {
        self.row += 1;
        if self.row >= self.batch.len() && !self.next_batch()? {
            self.row -= 1;
            return Ok(None);
        }
        self.count += 1;
        Ok(Some(self.count))
    }

    fn next_batch(&mut self) -> Result<bool, Error> {
        while self.batch.end == self.group_rows {
            if let Some(rows) = self.part.group_rows(self.next_group) {
                self.next_group += 1;
                self.group_rows = rows;
                self.batch = 0..0;
                self.columns.fill_with(LazyColumn::default);
            } else if let Some(listed) = self.later_parts.next() {
                self.part = listed.open()?.arranged_as(&self.names)?;
                self.next_group = 0;
            } else {
                return Ok(false);
            }
        }
        let rows = (BATCH_CELLS / self.columns.len().max(1)).max(LEAST_BATCH_ROWS);
        self.batch = self.batch.end..self.group_rows.min(self.batch.end + rows);
        self.columns.iter_mut().for_each(|column| column.batch = OnceCell::new());
        self.row = 0;
        Ok(true)
    }

    /// Whether the current row is the last of several.
    #[inline]
    pub(crate) fn is_last(&self) -> bool {
        self.batch.start + self.row + 1 == self.group_rows
            && self.count > 1
            && self.part.group_rows(self.next_group).is_none()
            && self.later_parts.len() == 0
    }

    /// Whether a column is stored as text.
    pub(crate) fn holds_text(&self, column: usize) -> bool {
        self.part.holds_text(column)
    }

    fn decode(&self, column: usize) -> Result<Batch, Error> {
        let mut slot = self.columns[column].decoder.borrow_mut();
        let mut decoder = match slot.take() {
            Some(decoder) => decoder,
            None => self.part.decoder(self.next_group - 1, column)?,
        };
        let place = self.part.place(column);
        let batch = guarded(&place, FORMAT, || decoder.read(self.batch.clone()))?;
        *slot = Some(decoder);
        Ok(batch)
    }

    #[inline]
    fn batch(&self, column: usize) -> Result<&Batch, &Error> {
        self.columns[column].batch.get_or_init(|| self.decode(column)).as_ref()
    }

    #[inline]
    pub(crate) fn value(&self, column: usize) -> Result<Value<'_>, &Error> {
        self.batch(column).map(|batch| batch.value(self.row))
    }

    /// A column's texts in the current batch.
    pub(crate) fn nearby_texts(&self, column: usize) -> impl Iterator<Item = &str> {
        self.batch(column).into_iter().flat_map(Batch::texts)
    }
}
