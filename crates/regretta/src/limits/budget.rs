use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use super::{Kind, Standing};
use crate::numerics::rounding::{ExactSum, rounding};
use crate::{Error, check};

/// A window keeps two numbers for each of its rounds: 16 MB at this length.
const MAX_WINDOW: u64 = 1 << 20;

/// What is left under the limit `sum of uses <= rate x sum of bases`.
///
/// A round's *base* is what the limit is a share of: 1 for a limit on a mean or a count, or the round's demand.
/// The sums are exact, so a sure limit needs no allowance for rounding. `docs/proofs/limits.md` has the proof.
/// Bases and uses must be finite, which the caller checks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    rate: f64,
    rounds: u64,
    forced_rounds: u64,
    base: ExactSum,
    used: ExactSum,
    squared_uses: ExactSum,
    left: ExactSum,
    /// The most that the pending rounds can draw.
    held: ExactSum,
    window: Option<u64>,
    /// The base and the use of each round in the window, oldest first.
    recent: VecDeque<[f64; 2]>,
}

/// Adds `rate x base - used` with no rounding.
fn add_net(sum: &mut ExactSum, rate: f64, base: f64, used: f64) {
    let growth = rate * base;
    for term in [growth, rate.mul_add(base, -growth), -used] {
        if term != 0.0 {
            sum.add(term);
        }
    }
}

impl Budget {
    /// An empty budget over all rounds, which grows by `rate` for each unit of base.
    pub fn new(rate: f64) -> Result<Self, Error> {
        Ok(Self { rate: check::number("the limit", rate)?, ..Self::default() })
    }

    /// An empty budget over the latest `window` rounds. To be sure, it needs the same base in every round and a
    /// fallback that uses nothing.
    pub fn rolling(rate: f64, window: u64) -> Result<Self, Error> {
        if !(1..=MAX_WINDOW).contains(&window) {
            let problem = format!("must be between 1 and {MAX_WINDOW} rounds, got {window}");
            return Err(Error::invalid("the limit's window", problem));
        }
        Ok(Self { window: Some(window), ..Self::new(rate)? })
    }

    /// An empty budget under the same limit.
    #[must_use]
    pub(crate) fn reopened(&self) -> Self {
        Self { rate: self.rate, window: self.window, ..Self::default() }
    }

    /// Refuses a stored budget that no rounds can give.
    pub fn validate(&self) -> Result<(), Error> {
        self.window.map_or_else(|| Self::new(self.rate), |window| Self::rolling(self.rate, window))?;
        let sums = [&self.base, &self.used, &self.squared_uses, &self.left, &self.held];
        let is_possible = sums.iter().all(|sum| sum.value().is_finite())
            && self.held.value() >= 0.0
            && self.squared_uses.value() >= 0.0
            && self.recent.len() as u64 == self.window.map_or(0, |window| window.min(self.rounds));
        if is_possible { Ok(()) } else { Err(Error::invalid("a limit's budget", "does not add up")) }
    }

    /// Adds a round whose outcome is known.
    pub fn spend(&mut self, base: f64, used: f64) {
        self.rounds += 1;
        self.count(1.0, base, used);
        let Some(window) = self.window else { return };
        self.recent.push_back([base, used]);
        if self.recent.len() as u64 > window {
            let [base, used] = self.recent.pop_front().unwrap_or_default();
            self.count(-1.0, base, used);
        }
    }

    fn count(&mut self, sign: f64, base: f64, used: f64) {
        self.base.add(sign * base);
        if used != 0.0 {
            self.used.add(sign * used);
            self.squared_uses.add(sign * used * used);
        }
        add_net(&mut self.left, self.rate, sign * base, sign * used);
    }

    /// Adds `sign` times the most that a round can draw. Its growth pays for its own use and never for another's,
    /// as its outcome may not come. In a window the growth only replaces that of the round that leaves.
    fn add_draw(&self, sum: &mut ExactSum, sign: f64, base: f64, worst: f64) {
        let base = if self.window.is_some() { 0.0 } else { base };
        if self.rate.mul_add(base, -worst) < 0.0 {
            add_net(sum, self.rate, -sign * base, -sign * worst);
        }
    }

    /// Whether a round that uses up to `worst` cannot overdraw the budget, however the pending rounds end.
    pub fn affords(&self, base: f64, worst: f64) -> bool {
        let mut spare = self.left.clone();
        // `held` is rounded to within a few units in its last place, so this is no less than it.
        spare.add(-self.held() * (1.0 + rounding(64.0)));
        self.add_draw(&mut spare, -1.0, base, worst);
        spare.value() >= 0.0
    }

    /// Counts a round that was given the fallback. Its outcome is spent like any other.
    pub fn force(&mut self) {
        self.forced_rounds += 1;
    }

    /// Counts a round whose outcome is pending at its worst.
    pub fn hold(&mut self, base: f64, worst: f64) {
        self.change_held(1.0, base, worst);
    }

    /// Undoes a [`hold`](Self::hold) with the same arguments. Spend the round's outcome next.
    pub fn release(&mut self, base: f64, worst: f64) {
        self.change_held(-1.0, base, worst);
    }

    fn change_held(&mut self, sign: f64, base: f64, worst: f64) {
        let mut held = std::mem::take(&mut self.held);
        self.add_draw(&mut held, sign, base, worst);
        // Only the release of a round that was never held can take it below 0.
        self.held = if held.value() > 0.0 { held } else { ExactSum::default() };
    }

    /// The use for each unit of base that a paced round may aim at: the rate, plus what is saved or owed beyond
    /// a `reserve`, spread over this much base `to_come`. The caller keeps it within a sensible range.
    pub fn allowance(&self, reserve: f64, to_come: f64) -> f64 {
        self.rate + (self.left() - reserve) / to_come
    }

    /// The limit, as use for each unit of base.
    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// The length of the rolling window, if there is one.
    pub fn window(&self) -> Option<u64> {
        self.window
    }

    /// The rounds that count: all that were spent, or those in the window.
    pub fn rounds(&self) -> u64 {
        self.window.map_or(self.rounds, |window| window.min(self.rounds))
    }

    /// The rounds that were ever given the fallback.
    pub fn forced_rounds(&self) -> u64 {
        self.forced_rounds
    }

    /// The sum of the bases.
    pub fn base(&self) -> f64 {
        self.base.value() + 0.0
    }

    /// The sum of the uses.
    pub fn used(&self) -> f64 {
        self.used.value() + 0.0
    }

    /// The root of the sum of the squared uses: how far chance alone moves the sum of rare ones.
    pub fn deviation(&self) -> f64 {
        self.squared_uses.value().sqrt()
    }

    /// How much more may be used; negative when the limit is missed. Pending rounds do not count.
    pub fn left(&self) -> f64 {
        self.left.value() + 0.0
    }

    /// The most that the pending rounds can draw.
    pub fn held(&self) -> f64 {
        self.held.value() + 0.0
    }

    /// The use for each unit of base; 0 before there is any base.
    pub fn share(&self) -> f64 {
        let share = if self.base() > 0.0 { self.used() / self.base() } else { 0.0 };
        // The quotient's rounding must not break a limit that the exact sums keep.
        if self.left() >= 0.0 { share.min(self.rate) } else { share }
    }

    /// Whether the limit holds.
    pub fn is_met(&self) -> bool {
        self.share() <= self.rate
    }

    /// How the limit stands.
    pub fn standing(&self, name: &str, kind: Kind) -> Standing {
        Standing {
            forced_rounds: self.forced_rounds,
            window: self.window,
            ..Standing::new(name, kind, self.rate, self.share())
        }
    }
}
