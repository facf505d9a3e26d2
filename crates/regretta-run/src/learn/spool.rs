//! The encoded rows in a temporary file, so that the hindsight solve can read them again in flat memory.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use regretta::hindsight::regression::Rows;
use regretta::models::Feature;

use crate::monitor::pulse;
use crate::{Error, Monitor};

/// A 32-bit and a 64-bit number: a row's length and target, or a feature.
const PAIR: usize = 12;

pub(super) struct Spool {
    file: BufWriter<File>,
    rows: u64,
}

/// A spool that is read back, with progress and interrupts.
pub(super) struct Passes<'a>(pub(super) &'a mut Spool, pub(super) &'a dyn Monitor);

fn failed(error: io::Error) -> Error {
    Error::input(format!(
        "the temporary file for the hindsight solve failed ({error}); set TMPDIR, or pass --no-hindsight"
    ))
}

fn unpack(bytes: &[u8; PAIR]) -> Feature {
    let [a, b, c, d, value @ ..] = *bytes;
    (u32::from_le_bytes([a, b, c, d]), f64::from_le_bytes(value))
}

impl Spool {
    pub(super) fn new() -> Result<Self, Error> {
        Ok(Self { file: BufWriter::with_capacity(1 << 18, tempfile::tempfile().map_err(failed)?), rows: 0 })
    }

    pub(super) fn push(&mut self, row: &[Feature], target: f64) -> Result<(), Error> {
        self.rows += 1;
        let mut pairs = [(row.len() as u32, target)].into_iter().chain(row.iter().copied());
        pairs
            .try_for_each(|(index, value)| {
                self.file.write_all(&index.to_le_bytes()).and(self.file.write_all(&value.to_le_bytes()))
            })
            .map_err(failed)
    }
}

impl Rows for Passes<'_> {
    type Error = Error;

    fn scan(&mut self, visit: &mut dyn FnMut(&[Feature], f64)) -> Result<(), Error> {
        let Self(spool, monitor) = self;
        spool.file.rewind().map_err(failed)?;
        let mut file = BufReader::with_capacity(1 << 18, spool.file.get_ref());
        let (mut head, mut bytes, mut row) = ([0; PAIR], Vec::new(), Vec::new());
        for done in 0..spool.rows {
            pulse(*monitor, done)?;
            file.read_exact(&mut head).map_err(failed)?;
            let (length, target) = unpack(&head);
            bytes.resize(length as usize * PAIR, 0);
            file.read_exact(&mut bytes).map_err(failed)?;
            row.clear();
            row.extend(bytes.as_chunks().0.iter().map(unpack));
            visit(&row, target);
        }
        Ok(())
    }
}
