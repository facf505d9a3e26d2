//! Knows an input by its name or by its first rows, where the rows have no time and no id.

use std::collections::VecDeque;

use hashbrown::HashMap;
use regretta_data::{Input, chain_digests};
use serde::{Deserialize, Serialize};

use super::shingles::Shingles;
use crate::state::TextDigest;

/// The inputs that a state remembers: over a year of nightly runs.
const KEPT: usize = 400;
/// Two inputs do not share rows with about this many bits of information by chance.
const CONCLUSIVE_BITS: u64 = 48;
const MAX_ANCHORS: usize = 32;

/// Whether a digest is kept after this many rows, to tell early where two inputs part.
fn is_marked(rows: u64) -> bool {
    rows <= 16 || rows.is_power_of_two()
}

/// The first rows of an input. Digests have 48 bits, which every reader of JSON keeps exactly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Prefix {
    rows: u64,
    digest: u64,
    marks: Vec<u64>,
    /// Shingles from all over it, by which a part of it is known inside another input.
    anchors: Vec<u64>,
    /// Whether its rows go round in a cycle, so that another day's may well be the same.
    is_cyclic: bool,
    name: Option<String>,
    /// Whether the state knows each of its rows by a time or an id.
    is_indexed: bool,
    /// Whether the digests are of the rows' text, and not of their values.
    is_text: bool,
}

/// What a state holds of its latest inputs, oldest first.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Inputs(VecDeque<Prefix>);

impl Inputs {
    /// Notes that some rows are no longer known one by one.
    pub(super) fn lose_index(&mut self) {
        self.0.iter_mut().for_each(|held| held.is_indexed = false);
    }
}

/// How a row stands to the inputs that the state holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Likeness {
    New,
    /// So far the input may be one that the state holds.
    Alike,
    /// It is the last row of one that the state holds.
    Complete,
    /// The rows above were alike, and by here the input differs from every one that the state holds.
    Parted,
    /// It ends a stretch of rows that the state holds from somewhere inside an earlier input.
    Overlaps,
}

/// Follows one input, row by row.
pub(super) struct Recogniser {
    own: Prefix,
    chain: u64,
    text: TextDigest,
    shingles: Shingles,
    stride: u64,
    /// Whether each anchor is this input's own.
    anchors: HashMap<u64, bool>,
    /// The held inputs that are longer, and agree so far.
    candidates: Vec<Prefix>,
    /// The held inputs that this one begins with, and so replaces.
    contained: Vec<Prefix>,
    last_input: Option<u64>,
    /// The information in the rows so far: in their order, and in their long numbers.
    bits: [u64; 2],
    pub(super) likeness: Likeness,
    /// Whether the likeness is more than chance.
    pub(super) is_conclusive: bool,
    /// Whether it is a likeness to an input whose rows are known no other way, and whether to the latest input.
    pub(super) is_unindexed: bool,
    pub(super) is_of_last_input: bool,
}

/// A number of four different digits is no constant such as 0.95 or 0.3333, and seldom comes twice.
fn long_numbers(input: &Input<'_>, columns: &[usize]) -> u64 {
    let Input::Table(table) = input else { return 0 };
    let digits = |text: &str| {
        text.bytes().filter(u8::is_ascii_digit).fold(0u16, |set, digit| set | 1 << (digit - b'0'))
    };
    let is_long =
        |column: usize| table.plain_number(column).is_some() && digits(table.text(column)).count_ones() >= 4;
    columns.iter().filter(|&&column| is_long(column)).count() as u64
}

impl Recogniser {
    /// An input with a name is compared only with the one of that name.
    pub(super) fn new(inputs: &Inputs, name: Option<&str>) -> Self {
        let rivals = inputs.0.iter().filter(|held| name.is_none() || held.name.as_deref() == name);
        let anchors = inputs.0.iter().filter(|_| name.is_none()).flat_map(|held| &held.anchors);
        Self {
            own: Prefix { name: name.map(str::to_owned), ..Prefix::default() },
            chain: 0,
            text: TextDigest::default(),
            shingles: Shingles::default(),
            stride: 8,
            anchors: anchors.map(|&anchor| (anchor, false)).collect(),
            candidates: rivals.cloned().collect(),
            contained: Vec::new(),
            last_input: inputs.0.back().map(|held| held.digest),
            bits: [0; 2],
            likeness: Likeness::New,
            is_conclusive: false,
            is_unindexed: false,
            is_of_last_input: false,
        }
    }

    /// A digest of all the rows so far.
    pub(super) fn digest(&self) -> u64 {
        self.chain >> 16
    }

    /// Takes in a row's digest. `row` is `None` for one that could not be read.
    #[inline]
    pub(super) fn push(&mut self, digest: u64, row: Option<&Input<'_>>, columns: &[usize]) -> Likeness {
        self.chain = chain_digests(self.chain, digest);
        self.own.rows += 1;
        if is_marked(self.own.rows) {
            self.own.marks.push(self.digest());
        }
        let bits = self.shingles.push(digest);
        let is_anchored = self.anchor(bits > 0);
        self.likeness = if !self.candidates.is_empty() {
            self.bits[0] += bits;
            if bits > 0 && self.shingles.is_novel && self.bits[1] < CONCLUSIVE_BITS {
                self.bits[1] += 12 * row.map_or(0, |input| long_numbers(input, columns));
            }
            self.compare(row)
        } else if is_anchored {
            Likeness::Overlaps
        } else {
            Likeness::New
        };
        if is_anchored && self.likeness == Likeness::New { Likeness::Overlaps } else { self.likeness }
    }

    /// Keeps some of this input's shingles. Returns whether the latest is an earlier input's.
    #[inline]
    fn anchor(&mut self, has_moved: bool) -> bool {
        let Some(shingle) = self.shingles.latest() else { return false };
        let is_own = has_moved.then(|| self.anchors.get(&shingle).copied()).flatten();
        self.own.is_cyclic |= is_own == Some(true);
        if self.own.rows.is_multiple_of(self.stride) {
            self.anchors.insert(shingle, true);
            self.own.anchors.push(shingle);
            if self.own.anchors.len() == MAX_ANCHORS {
                self.own.anchors = self.own.anchors.iter().copied().step_by(2).collect();
                self.stride *= 2;
            }
        }
        is_own == Some(false)
    }

    fn compare(&mut self, row: Option<&Input<'_>>) -> Likeness {
        let rows = self.own.rows;
        let needs_text = self.candidates.iter().any(|held| held.is_text);
        if needs_text {
            self.text.push(row);
        }
        if !is_marked(rows) && self.candidates.iter().all(|held| held.rows != rows) {
            return Likeness::Alike;
        }
        let digests = [self.digest(), if needs_text { self.text.digest() } else { 0 }];
        let mark = is_marked(rows).then(|| self.own.marks.len() - 1);
        self.candidates.retain(|held| {
            let digest = digests[usize::from(held.is_text)];
            mark.is_none_or(|mark| held.marks.get(mark) == Some(&digest))
                && (held.rows != rows || held.digest == digest)
        });
        if self.candidates.is_empty() {
            return if self.likeness == Likeness::Alike { Likeness::Parted } else { Likeness::New };
        }
        let [order, numbers] = self.bits;
        let order = if self.candidates.iter().any(|held| held.is_cyclic) { 0 } else { order };
        // Version 2 took this many rows for proof, and so must a run that continues its state.
        let is_proved = rows > 16 && self.candidates.iter().any(|held| held.is_text && held.rows == rows);
        self.is_conclusive = is_proved || self.own.name.is_some() || order + numbers >= CONCLUSIVE_BITS;
        self.is_unindexed = self.candidates.iter().any(|held| !held.is_indexed);
        self.is_of_last_input = self.candidates.iter().any(|held| Some(held.digest) == self.last_input);
        let ended = self.contained.len();
        self.contained.extend(self.candidates.extract_if(.., |held| held.rows == rows));
        if self.contained.len() > ended { Likeness::Complete } else { Likeness::Alike }
    }

    /// Notes that the state now holds all the rows so far.
    pub(super) fn commit(&mut self, inputs: &mut Inputs, is_indexed: bool) {
        let mut own = Prefix { digest: self.digest(), is_indexed, ..self.own.clone() };
        own.anchors.extend(self.shingles.latest());
        if own.is_cyclic {
            own.anchors.clear();
        }
        inputs.0.retain(|held| {
            !self.contained.iter().any(|gone| (gone.digest, &gone.name) == (held.digest, &held.name))
        });
        if inputs.0.len() >= KEPT {
            inputs.0.pop_front();
        }
        self.contained = vec![own.clone()];
        inputs.0.push_back(own);
    }
}
