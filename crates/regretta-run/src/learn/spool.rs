//! The encoded rows in a temporary file, so that the hindsight solve can read them again in flat memory.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use regretta::hindsight::regression::Rows;
use regretta::models::{Example, Feature};

use crate::monitor::pulse;
use crate::{Error, Monitor};

/// A 32-bit and a 64-bit number: a row's length and target, or a feature.
const PAIR: usize = 12;
/// The index of a last pair that holds the row's weight, if that is not 1. No feature has it.
const WEIGHT: u32 = u32::MAX;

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

    pub(super) fn push(&mut self, Example { features, target, weight }: Example<'_>) -> Result<(), Error> {
        self.rows += 1;
        let weight = (weight != 1.0).then_some((WEIGHT, weight));
        let length = features.len() as u32 + u32::from(weight.is_some());
        let mut pairs = [(length, target)].into_iter().chain(features.iter().copied()).chain(weight);
        pairs
            .try_for_each(|(index, value)| {
                self.file.write_all(&index.to_le_bytes()).and(self.file.write_all(&value.to_le_bytes()))
            })
            .map_err(failed)
    }
}

impl Rows for Passes<'_> {
    type Error = Error;

    fn scan(&mut self, visit: &mut dyn FnMut(Example<'_>)) -> Result<(), Error> {
        let Self(spool, monitor) = self;
        spool.file.rewind().map_err(failed)?;
        let mut file = BufReader::with_capacity(1 << 18, spool.file.get_ref());
        let mut head = [0; PAIR];
        let mut bytes = Vec::new();
        let mut row = Vec::new();
        for done in 0..spool.rows {
            pulse(*monitor, done)?;
            file.read_exact(&mut head).map_err(failed)?;
            let (length, target) = unpack(&head);
            bytes.resize(length as usize * PAIR, 0);
            file.read_exact(&mut bytes).map_err(failed)?;
            row.clear();
            row.extend(bytes.as_chunks().0.iter().map(unpack));
            let weight = row.pop_if(|(index, _)| *index == WEIGHT).map_or(1.0, |(_, weight)| weight);
            visit(Example { features: &row, target, weight });
        }
        Ok(())
    }
}
