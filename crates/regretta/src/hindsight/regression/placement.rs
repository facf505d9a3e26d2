//! Which cell a row is pooled in. Any rule gives a true bound, and one that keeps like rows together a tight one.

use std::hint::select_unpredictable;
use std::iter::zip;

use crate::models::{Assessment, Slots};
use serde::{Deserialize, Serialize};

const MARGINS: usize = 64;
const GROUPS: usize = 6;
pub(super) const CELLS_PER_TARGET: usize = MARGINS << GROUPS;
/// The cells that all classes share, about. Each costs the solver time for every class.
const CLASS_CELLS: usize = 8192;
/// The fewest bins for the log-odds of a row's class.
const LEAST_CLASS_MARGINS: usize = 8;
/// An error of the usual size lands two thirds of the way out, so the bins are narrowest at a kink.
const ERROR_SPREAD: f64 = 12.0;
/// The least weight of a row in the usual size of the errors.
const SIZE_RATE: f64 = 0.01;

/// What each column adds to a word of eight counters. One with many values votes in the byte of its group. An
/// indicator adds a key to the top byte, as a category would never win a vote. The keys are the states of a shift
/// register, so 63 columns in a row have different ones.
const BALLOTS: [(u64, u64); Slots::NARROW] = {
    let mut ballots = [(0, 0); Slots::NARROW];
    let mut column = 0;
    let mut key = 1;
    while column < ballots.len() {
        ballots[column] = (1 << (8 * (column % GROUPS)), key << 56);
        key = (key << 1) ^ ((key >> 5) * 0b100_0011);
        column += 1;
    }
    ballots
};

/// What decides how a column votes.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Voter {
    pub(super) total: f64,
    /// Its first value other than 0.
    pub(super) level: f64,
    /// Whether it has had another.
    pub(super) has_many_values: bool,
}

/// One of `bins` bins, which are narrowest near 0, where a loss bends most.
#[inline]
fn bin(margin: f64, bins: usize) -> usize {
    (((1.0 + margin / (6.0 + margin.abs())) * (bins / 2) as f64) as u16 as usize).min(bins - 1)
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Placement {
    pub(super) count: f64,
    /// For each column but the intercept's.
    voters: Vec<Voter>,
    /// The recent mean logarithm of the errors' sizes.
    log_size: f64,
}

impl Placement {
    /// After this many rows that made the voters what they are.
    pub(super) fn continuing(count: f64, voters: Vec<Voter>) -> Self {
        Self { count, voters, log_size: 0.0 }
    }

    /// The place of a row whose prediction has no unit, such as log-odds.
    #[inline]
    pub(super) fn by_margin(&mut self, values: &[f64], margin: f64) -> usize {
        (bin(margin, MARGINS) << GROUPS) + self.vote(values)
    }

    /// The place of a row by its error, in units of the recent ones.
    pub(super) fn by_error(&mut self, values: &[f64], error: f64) -> usize {
        if error != 0.0 {
            let rate = (4.0 / (self.count + 4.0)).max(SIZE_RATE);
            self.log_size += rate * (libm::log(error.abs()) - self.log_size);
        }
        self.by_margin(values, ERROR_SPREAD * error * libm::exp(-self.log_size))
    }

    /// The place of a row among those of its class: by its rival, then its log-odds, then its features.
    pub(super) fn by_rival(&mut self, values: &[f64], assessment: Assessment) -> usize {
        let Assessment { prediction, rival, classes } = assessment;
        let cells = (CLASS_CELLS / classes).min(CELLS_PER_TARGET);
        let rivals = classes.min(cells / LEAST_CLASS_MARGINS);
        let margins = (cells / rivals).isqrt().next_multiple_of(2).max(LEAST_CLASS_MARGINS);
        let patterns = 1 << (cells / rivals / margins).ilog2();
        ((rival % rivals) * margins + bin(prediction, margins)) * patterns + self.vote(values) % patterns
    }

    #[inline]
    fn vote(&mut self, values: &[f64]) -> usize {
        const EACH_BYTE: u64 = u64::MAX / 0xff;
        if self.voters.len() < values.len() {
            self.voters.resize(values.len(), Voter::default());
        }
        self.count += 1.0;
        let count = self.count;
        let mut votes = 0x7f * EACH_BYTE;
        for ((&value, voter), &(vote, key)) in zip(zip(values, &mut self.voters), &BALLOTS) {
            voter.total += value;
            votes = votes.wrapping_add(if voter.has_many_values {
                select_unpredictable(value * count > voter.total, vote, vote.wrapping_neg())
            } else {
                if value * (value - voter.level) != 0.0 {
                    voter.has_many_values = voter.level != 0.0;
                    voter.level = value;
                }
                select_unpredictable(value != 0.0, key, 0)
            });
        }
        // A group whose columns are mostly above their means has set the top bit of its byte. Gather those bits.
        let majorities = ((votes >> 7) & EACH_BYTE).wrapping_mul(0x0102_0408_1020_4080);
        ((majorities ^ votes) >> 56) as usize % (1 << GROUPS)
    }
}
