//! From a context's features to the terms of the reward model, on a scale that needs no tuning.

use serde::{Deserialize, Serialize};

use crate::models::arms::Terms;
use crate::models::{Feature, Table};

/// The terms that get a full covariance, which costs their square for each action in each round.
const BLOCK: usize = 64;
/// The prior standard deviation of the log-odds at the mean context: wide enough for one click in a thousand.
const INTERCEPT: f64 = 4.0;
/// The same of the effect of one standard deviation of a number. Categories, words and bends have 1.
const SLOPE: f64 = 2.0;
/// The mean distance of a normal draw from its mean, in standard deviations.
const MEAN_DISTANCE: f64 = 0.8;
/// A term is cut off at this many standard deviations, so that one wild value decides nothing.
const CLIP: f64 = 5.0;
/// Once a feature has this many values, a new one widens its scale by at most `WILD` standard deviations.
const SETTLED: u64 = 30;
const WILD: f64 = 10.0;

/// The past of one feature, in the rounds that had it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Past {
    first_round: u64,
    count: u64,
    mean: f64,
    squares: f64,
    /// Its first two values. With a third it gets a bend.
    first_values: [f64; 2],
    has_bend: bool,
    /// The block's columns for its slope and its bend; 0 for none.
    columns: [u8; 2],
}

impl Past {
    fn add(&mut self, round: u64, mut value: f64) {
        if self.count == 0 {
            self.first_round = round;
            self.first_values = [value; 2];
        } else if self.first_values[0] == self.first_values[1] {
            self.first_values[1] = value;
        }
        self.has_bend |= !self.first_values.contains(&value);
        let squared_reach = WILD * WILD * self.squares;
        if (value - self.mean).powi(2) * self.count as f64 > squared_reach
            && self.count >= SETTLED
            && self.squares > 0.0
        {
            value = self.mean + (squared_reach / self.count as f64).sqrt().copysign(value - self.mean);
        }
        self.count += 1;
        let error = value - self.mean;
        self.mean += error / self.count as f64;
        self.squares += error * (value - self.mean);
    }

    /// The slope's term and the bend's. The bend lets a reward rise, or fall, on both sides of the mean.
    fn terms(&self, round: u64, value: f64) -> [f64; 2] {
        let in_units =
            |value: f64, unit: f64| if unit > 0.0 { (value / unit).clamp(-CLIP, CLIP) } else { 0.0 };
        let deviation = (self.squares / self.count as f64).sqrt();
        // Only a feature that no round lacks can be centred, as one that is left out must count as 0.
        if self.first_round + self.count > round && (self.first_round == 1 || deviation > 0.0) {
            let score = in_units(value - self.mean, deviation);
            [SLOPE * score, if self.has_bend { score.abs() - MEAN_DISTANCE } else { 0.0 }]
        } else {
            [in_units(value, self.mean.abs() + deviation), 0.0]
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Scales {
    rounds: u64,
    features: Table<Past>,
    /// The block's columns that features have.
    taken: u8,
}

impl Scales {
    /// The block's columns, with the intercept's.
    pub(super) fn columns(&self) -> usize {
        usize::from(self.taken) + 1
    }

    pub(super) fn is_valid(&self) -> bool {
        let fits =
            |past: Past| past.columns.iter().all(|&column| column <= self.taken) && past.count <= self.rounds;
        self.columns() <= BLOCK
            && self.features.iter().all(|(_, past)| fits(past) && past.first_round <= self.rounds)
    }

    pub(super) fn accepts(&self, terms: &Terms) -> bool {
        let values = terms.block.iter().chain(terms.tail.iter().map(|(_, value)| value));
        let are_cut = values.fold(true, |all, value| all & (value.abs() <= SLOPE * CLIP));
        are_cut && terms.block.len() <= self.columns() && terms.block.first() == Some(&INTERCEPT)
    }

    /// Takes in a context, and gives its terms. The block has the intercept, and then the first terms to be other
    /// than 0. A term of the tail has twice its feature's index, plus 1 for a bend.
    pub(super) fn absorb(&mut self, features: &[Feature]) -> Terms {
        self.rounds += 1;
        let mut terms = Terms { block: vec![INTERCEPT; self.columns()], tail: Vec::new() };
        terms.block[1..].fill(0.0);
        for &(index, value) in features {
            let past = self.features.entry(index);
            past.add(self.rounds, value);
            let values = past.terms(self.rounds, value);
            for ((kind, column), term) in
                (0..).zip(&mut past.columns).zip(values).filter(|&(_, term)| term != 0.0)
            {
                if *column > 0 {
                    terms.block[usize::from(*column)] = term;
                } else if terms.block.len() < BLOCK {
                    self.taken += 1;
                    *column = self.taken;
                    terms.block.push(term);
                } else {
                    terms.tail.push((2 * index + kind, term));
                }
            }
        }
        terms
    }
}
