//! From a context's features to the terms of the reward model, on a scale that needs no tuning.

use serde::{Deserialize, Serialize};

use crate::models::{Feature, Table};

/// The terms that get a full covariance, which costs their square for each action in each round.
pub(super) const BLOCK: usize = 64;
/// The prior standard deviation of the log-odds at the mean context: wide enough for one click in a thousand.
pub(super) const INTERCEPT: f64 = 4.0;
/// The same of the effect of one standard deviation of a number. Categories, words and bends have 1.
const SLOPE: f64 = 2.0;
/// The mean distance of a normal draw from its mean, in standard deviations.
const MEAN_DISTANCE: f64 = 0.8;
/// A term is cut off at this many standard deviations, so that one wild value decides nothing.
const CLIP: f64 = 5.0;
/// Once a feature has this many values, a new one widens its scale by at most `WILD` standard deviations.
const SETTLED: u64 = 30;
const WILD: f64 = 10.0;
/// Once it has this many, its scale follows only one value in `STRIDE`. That is a prime, to miss the usual cycles.
const STEADY: u64 = 256;
const STRIDE: u64 = 11;

pub(super) const KINDS: usize = 5;

/// What a column of the block holds. The weights of one kind are taken to be of about one size.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    Intercept,
    Slope,
    Bend,
    /// A category, a word, or another feature that some rounds lack.
    Indicator,
    /// Of an action's feature and the context's.
    Product,
}

impl Kind {
    /// The size of its terms.
    pub(super) fn scale(self) -> f64 {
        match self {
            Self::Intercept => INTERCEPT,
            Self::Slope => SLOPE,
            _ => 1.0,
        }
    }
}

/// A row: the terms with a full covariance, and those with one variance each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in super::super) struct Terms {
    pub(super) block: Vec<f64>,
    pub(super) tail: Vec<Feature>,
}

impl Terms {
    pub(super) fn fits(&self, kinds: &[Kind]) -> bool {
        let values = self.block.iter().chain(self.tail.iter().map(|(_, value)| value));
        let are_cut = values.fold(true, |all, value| all & (value.abs() <= CLIP * CLIP));
        are_cut && self.block.len() <= kinds.len() && self.block.first() == Some(&INTERCEPT)
    }
}

/// The past of one feature, in the rounds that had it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Past {
    first_round: u64,
    count: u64,
    mean: f64,
    squares: f64,
    /// One over its standard deviation, and over that plus the size of its mean; 0 where that is 0.
    factors: [f64; 2],
    /// Its first two values. With a third it gets a bend.
    first_values: [f64; 2],
    has_bend: bool,
    /// The block's columns for its slope and its bend; 0 for none.
    columns: [u8; 2],
}

impl Past {
    #[inline]
    fn add(&mut self, round: u64, mut value: f64) {
        if self.count == 0 {
            self.first_round = round;
            self.first_values = [value; 2];
        } else if self.first_values[0] == self.first_values[1] {
            self.first_values[1] = value;
        }
        self.has_bend |= !self.first_values.contains(&value);
        let is_steady = self.count >= STEADY && self.squares > 0.0;
        if is_steady && !self.count.is_multiple_of(STRIDE) {
            self.count += 1;
            return;
        }
        let squared_reach = WILD * WILD * self.squares;
        if (value - self.mean).powi(2) * self.count as f64 > squared_reach
            && self.count >= SETTLED
            && self.squares > 0.0
        {
            value = self.mean + (squared_reach / self.count as f64).sqrt().copysign(value - self.mean);
        }
        self.count += 1;
        let error = (value - self.mean) * if is_steady { STRIDE as f64 } else { 1.0 };
        self.mean += error / self.count as f64;
        self.squares += error * (value - self.mean);
        let deviation = (self.squares / self.count as f64).sqrt();
        self.factors =
            [deviation, self.mean.abs() + deviation].map(|unit| if unit > 1e-200 { 1.0 / unit } else { 0.0 });
    }

    /// Only a feature that no round lacks can be centred, as one that is left out must count as 0.
    fn is_centred(&self, round: u64) -> bool {
        self.first_round + self.count > round && (self.first_round == 1 || self.squares > 0.0)
    }

    /// The slope's term and the bend's. The bend lets a reward rise, or fall, on both sides of the mean.
    #[inline]
    fn terms(&self, round: u64, value: f64) -> [f64; 2] {
        let cut = |term: f64| term.clamp(-CLIP, CLIP);
        if self.is_centred(round) {
            let score = cut((value - self.mean) * self.factors[0]);
            [SLOPE * score, if self.has_bend { score.abs() - MEAN_DISTANCE } else { 0.0 }]
        } else {
            [cut(value * self.factors[1]), 0.0]
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Scales {
    rounds: u64,
    features: Table<Past>,
    /// Of the block's columns: the intercept, and then the first terms to be other than 0.
    kinds: Vec<Kind>,
}

impl Default for Scales {
    fn default() -> Self {
        Self { rounds: 0, features: Table::default(), kinds: vec![Kind::Intercept] }
    }
}

impl Terms {
    fn intercept(columns: usize) -> Self {
        // Zeroed memory takes the allocator's slow path.
        let mut block = vec![INTERCEPT; columns];
        block[1..].fill(0.0);
        Self { block, tail: Vec::new() }
    }

    /// A term of the tail has twice its feature's index, plus 1 for a bend.
    #[inline]
    fn put(&mut self, column: u8, index: u32, term: f64) {
        if column > 0 {
            self.block[usize::from(column)] = term;
        } else if term != 0.0 {
            self.tail.push((index, term));
        }
    }
}

impl Scales {
    pub(super) fn kinds(&self) -> &[Kind] {
        &self.kinds
    }

    pub(super) fn is_valid(&self) -> bool {
        let fits = |past: Past| {
            past.columns.iter().all(|&column| usize::from(column) < self.kinds.len())
                && past.count.max(past.first_round) <= self.rounds
        };
        (1..=BLOCK).contains(&self.kinds.len()) && self.features.iter().all(|(_, past)| fits(past))
    }

    /// The terms of a context that is not taken in.
    pub(super) fn terms(&self, features: &[Feature]) -> Terms {
        let mut terms = Terms::intercept(self.kinds.len());
        for &(index, value) in features {
            let past = self.features.get(index);
            for ((part, column), term) in (0..).zip(past.columns).zip(past.terms(self.rounds, value)) {
                terms.put(column, 2 * index + part, term);
            }
        }
        terms
    }

    /// Takes in a context, and gives its terms.
    pub(super) fn absorb(&mut self, features: &[Feature]) -> Terms {
        self.rounds += 1;
        let mut terms = Terms::intercept(self.kinds.len());
        for &(index, value) in features {
            let past = self.features.entry(index);
            past.add(self.rounds, value);
            for (part, term) in past.terms(self.rounds, value).into_iter().enumerate() {
                if past.columns[part] == 0 && term != 0.0 && self.kinds.len() < BLOCK {
                    past.columns[part] = self.kinds.len() as u8;
                    let slope = if past.is_centred(self.rounds) { Kind::Slope } else { Kind::Indicator };
                    self.kinds.push([slope, Kind::Bend][part]);
                    terms.block.push(0.0);
                }
                terms.put(past.columns[part], 2 * index + part as u32, term);
            }
        }
        terms
    }
}
