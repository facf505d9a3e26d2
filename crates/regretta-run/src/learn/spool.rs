//! The encoded rows in a temporary file, so that the hindsight solve can read them again in flat memory.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::iter::zip;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use regretta::hindsight::regression::Rows;
use regretta::models::{Example, Feature};

use crate::{Error, Monitor};

/// Rows are written and read in chunks of about this many bytes, which stay in the CPU's cache.
const CHUNK: usize = 1 << 17;
/// In a row's length: that its indices follow its values, as they are not 0, 1, 2 and so on.
const SPARSE: u32 = 1 << 31;
/// That its weight follows its target, as it is not 1.
const WEIGHTED: u32 = 1 << 30;

/// The spools of many keys have smaller chunks, so that together they hold about this much in memory.
const HELD: usize = 1 << 26;

/// It is made once there is a whole chunk.
type Scratch = Mutex<Option<File>>;

thread_local! {
    /// The spools of one run share a file, as thousands could not be open at once.
    static SCRATCH: RefCell<Weak<Scratch>> = const { RefCell::new(Weak::new()) };
}

pub(super) struct Spool {
    file: Arc<Scratch>,
    /// Each chunk's place in the file, and its length.
    chunks: Vec<(u64, usize)>,
    open: Vec<u8>,
}

impl Default for Spool {
    fn default() -> Self {
        let file = SCRATCH.with_borrow(Weak::upgrade).unwrap_or_default();
        SCRATCH.set(Arc::downgrade(&file));
        Self { file, chunks: Vec::new(), open: Vec::new() }
    }
}

/// A spool that is read back, with progress and interrupts.
pub(super) struct Passes<'a>(pub(super) &'a mut Spool, pub(super) &'a dyn Monitor);

fn failed(error: io::Error) -> Error {
    Error::input(format!(
        "the temporary file for the hindsight solve failed ({error}); set TMPDIR, or pass --no-hindsight"
    ))
}

fn put<const SIZE: usize>(bytes: &mut Vec<u8>, items: impl ExactSizeIterator<Item = [u8; SIZE]>) {
    let start = bytes.len();
    bytes.resize(start + SIZE * items.len(), 0);
    zip(bytes[start..].as_chunks_mut().0, items).for_each(|(place, item)| *place = item);
}

fn take<'a, const SIZE: usize>(bytes: &mut &'a [u8], count: usize) -> &'a [[u8; SIZE]] {
    let items;
    (items, *bytes) = bytes.split_at(SIZE * count);
    items.as_chunks().0
}

impl Spool {
    /// An empty one in the same file.
    pub(super) fn sibling(&self) -> Self {
        Self { file: self.file.clone(), chunks: Vec::new(), open: Vec::new() }
    }

    #[inline]
    pub(super) fn push(&mut self, Example { features, target, weight }: Example<'_>) -> Result<(), Error> {
        let is_sparse = features.last().is_some_and(|&(index, _)| index as usize >= features.len());
        let head = features.len() as u32
            | if is_sparse { SPARSE } else { 0 }
            | if weight == 1.0 { 0 } else { WEIGHTED };
        self.open.extend_from_slice(&head.to_le_bytes());
        self.open.extend_from_slice(&target.to_le_bytes());
        if weight != 1.0 {
            self.open.extend_from_slice(&weight.to_le_bytes());
        }
        put(&mut self.open, features.iter().map(|(_, value)| value.to_le_bytes()));
        if is_sparse {
            put(&mut self.open, features.iter().map(|(index, _)| index.to_le_bytes()));
        }
        let is_full = self.open.len() >= CHUNK || self.open.len() * Arc::strong_count(&self.file) >= HELD;
        if is_full { self.flush().map_err(failed) } else { Ok(()) }
    }

    fn with_file<T>(&self, job: impl FnOnce(&mut File) -> io::Result<T>) -> io::Result<T> {
        match &mut *self.file.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(file) => job(file),
            none => job(none.insert(tempfile::tempfile()?)),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        let start = self.with_file(|file| {
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(&self.open).and(Ok(start))
        })?;
        self.chunks.push((start, self.open.len()));
        self.open.clear();
        Ok(())
    }
}

fn visit_chunk(mut bytes: &[u8], row: &mut Vec<Feature>, visit: &mut dyn FnMut(Example<'_>)) {
    while !bytes.is_empty() {
        let head = u32::from_le_bytes(take(&mut bytes, 1)[0]);
        let length = (head & !(SPARSE | WEIGHTED)) as usize;
        let target = f64::from_le_bytes(take(&mut bytes, 1)[0]);
        let weight = if head & WEIGHTED == 0 { 1.0 } else { f64::from_le_bytes(take(&mut bytes, 1)[0]) };
        row.resize(length, (0, 0.0));
        for (index, (feature, value)) in zip(&mut *row, take(&mut bytes, length)).enumerate() {
            *feature = (index as u32, f64::from_le_bytes(*value));
        }
        if head & SPARSE != 0 {
            zip(&mut *row, take(&mut bytes, length))
                .for_each(|(feature, index)| feature.0 = u32::from_le_bytes(*index));
        }
        visit(Example { features: row, target, weight });
    }
}

impl Rows for Passes<'_> {
    type Error = Error;

    fn scan(&mut self, visit: &mut dyn FnMut(Example<'_>)) -> Result<(), Error> {
        let Self(spool, monitor) = self;
        let (mut bytes, mut row) = (Vec::new(), Vec::new());
        for (done, &(start, length)) in spool.chunks.iter().enumerate() {
            if !monitor.proceed(done as u64, Some(spool.chunks.len() as u64)) {
                return Err(Error::Interrupted);
            }
            bytes.resize(length, 0);
            let read =
                |file: &mut File| file.seek(SeekFrom::Start(start)).and_then(|_| file.read_exact(&mut bytes));
            spool.with_file(read).map_err(failed)?;
            visit_chunk(&bytes, &mut row, visit);
        }
        visit_chunk(&spool.open, &mut row, visit);
        Ok(())
    }
}
