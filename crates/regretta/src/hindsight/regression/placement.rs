//! Which cell a row is pooled in. Any rule gives a true bound, and one that keeps like rows together a tight one.

use std::hint::select_unpredictable;
use std::iter::zip;

use crate::linalg::kernels::LANES;
use crate::models::{Assessment, Slots};
use crate::numerics::logistic::{exp, ln};
use serde::{Deserialize, Serialize};

use super::exact::Band;
use super::held::Mapping;

/// Pooling loses the square of a bin's width on every row, and a little for each column, whatever the rows.
/// So most of a key's bits go to the bin.
const MARGINS: usize = 256;
const GROUPS: usize = 4;
/// The margin that lands half way out among the bins.
const HALF_WAY: f64 = 6.0;
pub(super) const CELLS_PER_TARGET: usize = MARGINS << GROUPS;
/// The cells that all classes share, about. Each costs the solver time for every class.
const CLASS_CELLS: usize = 8192;
/// The fewest bins for the log-odds of a row's class.
const LEAST_CLASS_MARGINS: usize = 8;
/// An error of the usual size lands two thirds of the way out, so the bins are narrowest at a kink.
const ERROR_SPREAD: f64 = 12.0;
/// The least weight of a row in the usual size of the errors.
const SIZE_RATE: f64 = 0.01;

/// No column has a value this large.
const MANY_VALUES: f64 = 1e300;

/// That of Knuth's linear congruential generator, whose top bits give each column its sign and its key in a bin.
const MULTIPLIER: u64 = 6_364_136_223_846_793_005;

/// For each entry of a row, the factor and the term that take the generator from a bin's number to that entry.
/// The target and the intercept come first, and have no say.
static JUMPS: [[u64; ENTRIES]; 2] = {
    let mut jumps = [[0; ENTRIES]; 2];
    let (mut factor, mut term, mut place) = (1_u64, 0_u64, 2);
    while place < ENTRIES {
        (factor, term) = (factor.wrapping_mul(MULTIPLIER), term.wrapping_add(1).wrapping_mul(MULTIPLIER));
        (jumps[0][place], jumps[1][place]) = (factor, term);
        place += 1;
    }
    jumps
};
const ENTRIES: usize = (Slots::NARROW + 2).next_multiple_of(LANES);

/// One of `bins` bins, which are narrowest near 0, where a loss bends most.
#[inline]
fn bin(margin: f64, bins: usize) -> usize {
    (((1.0 + margin / (HALF_WAY + margin.abs())) * (bins / 2) as f64) as u16 as usize).min(bins - 1)
}

/// Rows with like predictions, which their features split into `2^bits` cells at most.
#[derive(Clone, Copy)]
pub(super) struct Bin {
    number: usize,
    bits: usize,
}

impl Bin {
    /// For a prediction with no unit, such as log-odds.
    #[inline(always)]
    pub(super) fn by_margin(margin: f64) -> Self {
        Self { number: bin(margin, MARGINS), bits: GROUPS }
    }

    /// The middle of the bin [`by_margin`](Self::by_margin) that the cell with this key is in.
    pub(super) fn margin_of(key: usize) -> f64 {
        let position = (((key >> GROUPS) % MARGINS) as f64 + 0.5) / (MARGINS / 2) as f64 - 1.0;
        HALF_WAY * position / (1.0 - position.abs())
    }

    /// For a row among those of its class: by its rival, and then its log-odds.
    pub(super) fn by_rival(Assessment { prediction, rival, classes }: Assessment) -> Self {
        let cells = (CLASS_CELLS / classes.max(1)).min(CELLS_PER_TARGET);
        let rivals = classes.clamp(1, cells / LEAST_CLASS_MARGINS);
        let margins = (cells / rivals).isqrt().next_multiple_of(2).max(LEAST_CLASS_MARGINS);
        let number = (rival % rivals) * margins + bin(prediction, margins);
        Self { number, bits: (cells / rivals / margins).ilog2() as usize }
    }
}

/// The rows that it takes are padded, and begin with the target and the intercept.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Placement {
    count: f64,
    /// The sum of each entry.
    totals: Vec<Band>,
    /// Its only value other than 0 so far, or `MANY_VALUES`.
    levels: Vec<Band>,
    /// The recent mean logarithm of the errors' sizes.
    log_size: f64,
}

impl Placement {
    pub(super) fn merge(&mut self, other: &Self, mapping: &Mapping) {
        if other.count == 0.0 {
            return;
        }
        self.grow(mapping.entries.div_ceil(LANES));
        self.count += other.count;
        self.log_size = other.log_size;
        let theirs = zip(other.totals.as_flattened(), other.levels.as_flattened());
        for ((total, &level), &place) in zip(theirs, &mapping.places) {
            self.totals.as_flattened_mut()[place] += total;
            let own = &mut self.levels.as_flattened_mut()[place];
            *own = next_level(*own, level);
        }
    }

    pub(super) fn fits(&self, entries: usize) -> bool {
        self.count >= 0.0
            && self.totals.len() == self.levels.len()
            && self.totals.len() <= entries.div_ceil(LANES)
    }

    #[inline(always)]
    fn grow(&mut self, bands: usize) {
        if self.totals.len() < bands {
            self.totals.resize(bands, [0.0; LANES]);
            self.levels.resize(bands, [0.0; LANES]);
        }
    }

    /// The bin of a row by its error, in units of the recent ones.
    #[inline(always)]
    pub(super) fn by_error(&mut self, error: f64) -> Bin {
        if error != 0.0 {
            let rate = (4.0 / (self.count + 4.0)).max(SIZE_RATE);
            self.log_size += rate * (ln(error.abs()) - self.log_size);
        }
        Bin::by_margin(ERROR_SPREAD * error * exp(-self.log_size))
    }

    /// The row's place among those of its target.
    #[inline(always)]
    pub(super) fn place(&mut self, row: &[f64], Bin { number, bits }: Bin) -> usize {
        (number << bits) + self.sign_hash(row, number) % (1 << bits)
    }

    /// A few bits that like rows share. Each bin splits its rows along other directions, so that the cells' means vary
    /// in all of them. Where they did not, the pooled problem could fit noise that grows with the rows.
    #[inline(always)]
    fn sign_hash(&mut self, row: &[f64], bin: usize) -> usize {
        const EACH_BYTE: u64 = u64::MAX / 0xff;
        /// The byte of each lane's group.
        const VOTES: [u64; LANES] = [1 << 16, 1 << 24, 1, 1 << 8, 1 << 16, 1 << 24, 1, 1 << 8];
        let (row, _) = row.as_chunks::<LANES>();
        self.grow(row.len());
        self.count += 1.0;
        let mut votes = [0_u64; LANES];
        let jumps = zip(JUMPS[0].as_chunks::<LANES>().0, JUMPS[1].as_chunks::<LANES>().0);
        for ((values, (factors, terms)), (totals, levels)) in
            zip(zip(row, jumps), zip(&mut self.totals, &mut self.levels))
        {
            let (values, mut new_totals, mut new_levels) = (*values, *totals, *levels);
            for lane in 0..LANES {
                let (value, random) =
                    (values[lane], factors[lane].wrapping_mul(bin as u64).wrapping_add(terms[lane]));
                new_totals[lane] += value;
                // A column with many values votes in its group's byte. An indicator would never win a vote, so it adds
                // a key to the top byte.
                let is_for = (value * self.count > new_totals[lane]) == (random >> 63 == 0);
                let vote = select_unpredictable(is_for, VOTES[lane], VOTES[lane].wrapping_neg());
                let key = select_unpredictable(value != 0.0, random & 0xff << 56, 0);
                let has_many_values = (new_levels[lane] == MANY_VALUES) & (factors[lane] != 0);
                votes[lane] = votes[lane].wrapping_add(select_unpredictable(has_many_values, vote, key));
                new_levels[lane] = next_level(new_levels[lane], value);
            }
            (*totals, *levels) = (new_totals, new_levels);
        }
        let votes = votes.into_iter().fold(0x7f * EACH_BYTE, u64::wrapping_add);
        // A group with most votes in favour has set the top bit of its byte. Gather those bits.
        let majorities = ((votes >> 7) & EACH_BYTE).wrapping_mul(0x0102_0408_1020_4080);
        ((majorities ^ votes) >> 56) as usize % (1 << GROUPS)
    }
}

#[inline(always)]
fn next_level(level: f64, value: f64) -> f64 {
    let changed = select_unpredictable(level == 0.0, value, MANY_VALUES);
    select_unpredictable((value == 0.0) | (value == level), level, changed)
}
