//! What each headroom would have done in the past rounds, for one kind of guess.

use std::sync::LazyLock;

use libm::{log, sinh};
use serde::{Deserialize, Serialize};

use super::budgets::Limit;
use super::forecast::Guess;
use crate::Error;
use crate::numerics::vector::check_length;

const LEVELS: usize = 128;
/// Headrooms in units of the guess's scale: fine near 0, and reaching from -5 to 450.
static HEADROOMS: LazyLock<[f64; LEVELS]> = LazyLock::new(|| {
    std::array::from_fn(|level| sinh(-3.0 + 10.5 * level as f64 / (LEVELS - 1) as f64) / 2.0)
});
/// Fewer rounds say nothing of a guess.
const LEAST_ROUNDS: f64 = 6.0;

/// Weighted sums over rounds: of 1, of the errors and of the scales.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Sums(f64, f64, f64);

impl Sums {
    fn add(&mut self, factor: f64, other: Self) {
        *self = Self(self.0 + factor * other.0, self.1 + factor * other.1, self.2 + factor * other.2);
    }

    fn scale(&mut self, factor: f64) {
        *self = Self(factor * self.0, factor * self.1, factor * self.2);
    }
}

/// What a headroom should keep to.
#[derive(Clone, Copy)]
pub(super) struct Aim {
    pub(super) limit: Limit,
    /// The share of the demand, or of the rounds, that may go short.
    pub(super) allowance: f64,
    /// Headroom that only this share of the rounds needed is too dear, whatever they leave unserved.
    pub(super) rare_share: f64,
    /// The weight of the newest round, and the most rounds that are remembered.
    pub(super) weight: f64,
    pub(super) span: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    /// The rounds whose error was above each headroom, and not above the next.
    levels: Vec<Sums>,
    highest: usize,
    all: Sums,
    demand: f64,
    rounds: f64,
}

impl Record {
    pub(super) fn new() -> Self {
        let none = Sums::default();
        Self { levels: vec![none; LEVELS], highest: 0, all: none, demand: 0.0, rounds: 0.0 }
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        check_length("a record of errors", self.levels.len(), LEVELS.max(self.highest.saturating_add(1)))
    }

    pub(super) fn add(&mut self, weight: f64, guess: Guess, demand: f64) {
        let round = Sums(1.0, demand - guess.centre, guess.scale);
        let needed = round.1 / guess.scale;
        let level = HEADROOMS.partition_point(|&headroom| headroom < needed).saturating_sub(1);
        self.levels[level].add(weight, round);
        self.all.add(weight, round);
        self.highest = self.highest.max(level);
        self.demand += weight * demand;
        self.rounds += 1.0;
    }

    pub(super) fn scale_weights(&mut self, factor: f64) {
        self.levels.iter_mut().chain([&mut self.all]).for_each(|sums| sums.scale(factor));
        self.demand *= factor;
    }

    /// The least headroom that would have kept the use within `allowed`; `None` if none would have.
    fn least_headroom(&self, aim: Aim, allowed: f64) -> Option<f64> {
        // What only the single worst round needed is never bought: one freak would set the cost for long.
        let rare = match aim.limit {
            Limit::Shortfall => 1.2 * aim.weight + aim.rare_share * self.all.0,
            Limit::ShortRounds => 0.0,
        };
        let headrooms = &*HEADROOMS;
        let mut short = Sums::default();
        let mut used_above = 0.0;
        for level in (0..=self.highest).rev() {
            short.add(1.0, self.levels[level]);
            let used = match aim.limit {
                Limit::Shortfall => short.1 - headrooms[level] * short.2,
                Limit::ShortRounds => short.0,
            };
            if used > allowed && short.0 > rare {
                let above = headrooms.get(level + 1)?;
                let part =
                    if used_above < allowed { (allowed - used_above) / (used - used_above) } else { 0.0 };
                return Some(above - part * (above - headrooms[level]));
            }
            used_above = used;
        }
        Some(headrooms[0])
    }

    /// The headroom for an aim, and the capacity for each unit of demand that it would have cost.
    pub(super) fn offer(&self, aim: Aim) -> Option<(f64, f64)> {
        if self.rounds < LEAST_ROUNDS || self.demand <= 0.0 {
            return None;
        }
        let headroom = match aim.limit {
            Limit::Shortfall => self.least_headroom(aim, aim.allowance * self.demand)?,
            Limit::ShortRounds => {
                // A tight limit outruns a short record, so reckon with an exponential tail beyond what was seen.
                let beyond = -log(self.rounds.min(aim.span) * aim.allowance).min(0.0);
                self.least_headroom(aim, aim.allowance * self.all.0)? + beyond
            }
        };
        Some((headroom, 1.0 + (headroom * self.all.2 - self.all.1) / self.demand))
    }
}
