//! Recognises an input whose first rows a state already holds, by digests of their content.

use std::collections::VecDeque;

use regretta_data::Input;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The inputs that a state remembers: over a year of nightly runs.
const KEPT: usize = 400;
/// Two inputs may begin alike by chance, but hardly for longer than this.
pub(super) const ALIKE_BY_CHANCE: u64 = 16;

/// Whether a digest is kept after this many rows, to tell early where two inputs part.
fn is_marked(rows: u64) -> bool {
    rows <= ALIKE_BY_CHANCE || rows.is_power_of_two()
}

/// The first rows of an input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Prefix {
    rows: u64,
    digest: u64,
    marks: Vec<u64>,
}

/// What a state holds of its latest inputs, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Inputs(VecDeque<Prefix>);

/// How a row stands to the inputs that the state holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Recognition {
    /// The state does not hold it.
    New,
    /// So far the input may be one that the state holds.
    Alike,
    /// It is the last row of one that the state holds.
    Complete,
    /// The rows above were alike, and by here the input differs from every one that the state holds.
    Parted,
}

/// Follows one input, row by row.
pub(super) struct Recogniser {
    hasher: Sha256,
    rows: u64,
    marks: Vec<u64>,
    /// The held inputs that are longer, and agree so far.
    candidates: Vec<Prefix>,
    /// The digests of the held inputs that this one begins with, and so replaces.
    contained: Vec<u64>,
    pub(super) latest: Recognition,
}

impl Recogniser {
    pub(super) fn new(inputs: &Inputs) -> Self {
        Self {
            hasher: Sha256::new(),
            rows: 0,
            marks: Vec::new(),
            candidates: inputs.0.iter().cloned().collect(),
            contained: Vec::new(),
            latest: Recognition::New,
        }
    }

    fn digest(&self) -> u64 {
        // 48 bits, which every reader of JSON keeps exactly.
        self.hasher.clone().finalize()[..6].iter().fold(0, |digest, &byte| digest << 8 | u64::from(byte))
    }

    /// Takes in the current row, or `None` for one that could not be read.
    pub(super) fn push(&mut self, row: Option<&Input<'_>>) -> Recognition {
        if let Some(input) = row {
            input.digest_row(&mut |bytes| self.hasher.update(bytes));
        }
        self.hasher.update(b"\n");
        self.rows += 1;
        if is_marked(self.rows) {
            let mark = self.digest();
            self.candidates.retain(|held| held.marks.get(self.marks.len()) == Some(&mark));
            self.marks.push(mark);
        }
        let ending: Vec<Prefix> = self.candidates.extract_if(.., |held| held.rows == self.rows).collect();
        self.latest = if ending.iter().any(|held| held.digest == self.digest()) {
            self.contained.push(self.digest());
            Recognition::Complete
        } else if !self.candidates.is_empty() {
            Recognition::Alike
        } else if self.latest == Recognition::Alike {
            Recognition::Parted
        } else {
            Recognition::New
        };
        self.latest
    }

    /// Notes that the state now holds all the rows so far.
    pub(super) fn commit(&mut self, inputs: &mut Inputs) {
        inputs.0.retain(|held| !self.contained.contains(&held.digest));
        if inputs.0.len() >= KEPT {
            inputs.0.pop_front();
        }
        let digest = self.digest();
        inputs.0.push_back(Prefix { rows: self.rows, digest, marks: self.marks.clone() });
        self.contained = vec![digest];
    }
}
