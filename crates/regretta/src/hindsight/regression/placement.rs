//! Which cell a row is pooled in. Any rule gives a true bound, and one that keeps like rows together a tight one.

use std::hint::select_unpredictable;
use std::iter::zip;

use crate::models::Assessment;
use serde::{Deserialize, Serialize};

/// Pooling loses the square of a bin's width on every row, and a little for each column, whatever the rows.
/// So most of a key's bits go to the bin.
const MARGINS: usize = 256;
const GROUPS: usize = 4;
pub(super) const CELLS_PER_TARGET: usize = MARGINS << GROUPS;
/// The cells that all classes share, about. Each costs the solver time for every class.
const CLASS_CELLS: usize = 8192;
/// The fewest bins for the log-odds of a row's class.
const LEAST_CLASS_MARGINS: usize = 8;
/// An error of the usual size lands two thirds of the way out, so the bins are narrowest at a kink.
const ERROR_SPREAD: f64 = 12.0;
/// The least weight of a row in the usual size of the errors.
const SIZE_RATE: f64 = 0.01;

/// That of Knuth's linear congruential generator, whose top bits give each column its sign and its key in a bin.
const MULTIPLIER: u64 = 6_364_136_223_846_793_005;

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
        let bin = bin(margin, MARGINS);
        (bin << GROUPS) + self.vote(values, bin)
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
        let bin = (rival % rivals) * margins + bin(prediction, margins);
        bin * patterns + self.vote(values, bin) % patterns
    }

    /// A few bits that like rows share. Each bin splits its rows along other directions, so that the cells' means vary
    /// in all of them. Where they did not, the pooled problem could fit noise that grows with the rows.
    #[inline]
    fn vote(&mut self, values: &[f64], bin: usize) -> usize {
        const EACH_BYTE: u64 = u64::MAX / 0xff;
        if self.voters.len() < values.len() {
            self.voters.resize(values.len(), Voter::default());
        }
        self.count += 1.0;
        let count = self.count;
        let mut votes = 0x7f * EACH_BYTE;
        let mut random = bin as u64;
        for (column, (&value, voter)) in zip(values, &mut self.voters).enumerate() {
            random = random.wrapping_mul(MULTIPLIER).wrapping_add(MULTIPLIER);
            // A column with many values votes in its group's byte. An indicator would never win a vote, so it adds a
            // key to the top byte.
            let (vote, key) = (1_u64 << (8 * (column % GROUPS)), random & 0xff << 56);
            voter.total += value;
            votes = votes.wrapping_add(if voter.has_many_values {
                select_unpredictable(
                    (value * count > voter.total) == (random >> 63 == 0),
                    vote,
                    vote.wrapping_neg(),
                )
            } else {
                if value * (value - voter.level) != 0.0 {
                    voter.has_many_values = voter.level != 0.0;
                    voter.level = value;
                }
                select_unpredictable(value != 0.0, key, 0)
            });
        }
        // A group with most votes in favour has set the top bit of its byte. Gather those bits.
        let majorities = ((votes >> 7) & EACH_BYTE).wrapping_mul(0x0102_0408_1020_4080);
        ((majorities ^ votes) >> 56) as usize % (1 << GROUPS)
    }
}
