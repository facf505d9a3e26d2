//! A lower bound on the total of one policy's losses, each from 0 to 1, of which only some were seen.

use std::array::from_fn;

use libm::{log, log1p};
use serde::{Deserialize, Serialize};

use super::wealth::{COUNT, Grid, Wealth, bets, root};
use crate::numerics::Real;
use crate::numerics::rounding::rounding;

/// From 2 down to 0.0007, which suits a sum of variances of up to about 1e8.
const BETS: Grid = bets(2.0);

const RECIPROCALS: Grid = {
    let mut reciprocals = BETS;
    let mut index = 0;
    while index < COUNT {
        reciprocals[index] = 1.0 / BETS[index];
        index += 1;
    }
    reciprocals
};

/// `exp(bet * loss) - 1` at each bet, for a loss from -1 to 1.
#[inline(always)]
fn growths(loss: f64) -> Grid {
    const THIRD: usize = COUNT / 3;
    let mut growths = [0.0; COUNT];
    for lane in 0..THIRD {
        // The smallest bets are below 0.008, where six terms are exact. The others are 16 and 256 times as large.
        let x = BETS[2 * THIRD + lane] * loss;
        let square = x * x;
        let series =
            (0.5 + x * (1.0 / 6.0)) + square * ((1.0 / 24.0 + x * (1.0 / 120.0)) + square * (1.0 / 720.0));
        let smallest = x + square * series;
        let middle = doubled(doubled(doubled(doubled(smallest))));
        growths[lane] = doubled(doubled(doubled(doubled(middle))));
        growths[THIRD + lane] = middle;
        growths[2 * THIRD + lane] = smallest;
    }
    growths
}

/// `exp(2 x) - 1` from `exp(x) - 1`.
#[inline(always)]
fn doubled(growth: f64) -> f64 {
    growth * (growth + 2.0)
}

/// The most that `exp(bet * guess) - 1` may be, for an action with at least this probability. It keeps the bettor
/// from losing more than half in a round. It is 0 for a probability of 0, and infinite for 1.
#[inline(always)]
fn largest_stake(least_probability: f64) -> f64 {
    least_probability / (2.0 * (1.0 - least_probability))
}

/// The same limit on a guess times its bet.
pub(super) fn cut(least_probability: f64) -> f64 {
    log1p(largest_stake(least_probability))
}

/// A round in which the policy's action was drawn.
#[derive(Clone, Copy)]
pub(super) struct Drawn {
    pub(super) guess: f64,
    pub(super) least_probability: f64,
    pub(super) probability: f64,
}

impl Drawn {
    #[inline(always)]
    fn odds(self) -> f64 {
        (1.0 - self.probability) / self.probability
    }

    /// `exp(bet * guess) - 1` with the guess cut; `None` if all are 0.
    #[inline(always)]
    fn stakes(self) -> Option<Grid> {
        // The lesser of the two only matters once the certificate is withdrawn. It keeps the wealth positive.
        let largest = largest_stake(self.least_probability.at_most(self.probability));
        if largest == 0.0 || self.guess == 0.0 {
            return None;
        }
        let mut stakes = growths(self.guess);
        for stake in &mut stakes {
            *stake = stake.at_most(largest);
        }
        Some(stakes)
    }
}

/// A randomised policy would lose all with a bet of 1 or more, so it abstains.
#[inline(always)]
fn safe_bet(bet: usize) -> f64 {
    if BETS[bet] < 1.0 { BETS[bet] } else { 0.0 }
}

/// The sum of the credits at a bet is `guesses + seen + ln(wealth) / bet`. A draw is credited as if its loss were 0,
/// and the loss that comes raises that credit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Total {
    guesses: Grid,
    /// The losses that were seen, which bound the total surely.
    seen: f64,
    wealth: Wealth,
}

impl Total {
    pub(super) fn having_seen(seen: f64) -> Self {
        Self { seen, ..Self::default() }
    }

    /// Credits the loss of a round in which the policy was sure to take the drawn action.
    pub(super) fn see(&mut self, loss: f64) {
        self.seen += loss;
    }

    /// Credits rounds in which another action was drawn.
    #[inline(always)]
    pub(super) fn pass(&mut self, rounds: f64, cut: f64, guess: f64) {
        for (sum, reciprocal) in self.guesses.iter_mut().zip(RECIPROCALS) {
            *sum += rounds * guess.at_most(cut * reciprocal);
        }
    }

    #[inline(always)]
    pub(super) fn issue_drawn(&mut self, drawn: Drawn) {
        if let Some(stakes) = drawn.stakes() {
            let odds = drawn.odds();
            self.wealth.multiply(|bet| 1.0 - odds * stakes[bet]);
        }
    }

    #[inline(always)]
    pub(super) fn record_drawn(&mut self, drawn: Drawn, loss: f64) {
        let (odds, decays) = (drawn.odds(), growths(-loss));
        match drawn.stakes() {
            None => self.wealth.multiply(|bet| 1.0 - odds * decays[bet]),
            Some(stakes) => self.wealth.multiply(|bet| {
                1.0 - odds * decays[bet] * ((1.0 + stakes[bet]) / (1.0 - odds * stakes[bet]))
            }),
        }
        self.seen += loss;
    }

    #[inline(always)]
    pub(super) fn issue_weighted(&mut self, guess: f64) {
        for (sum, bet) in self.guesses.iter_mut().zip(BETS) {
            *sum += if bet < 1.0 { guess } else { 0.0 };
        }
        self.wealth.multiply(|bet| 1.0 - safe_bet(bet) * guess);
    }

    /// `loss` is the loss seen times its importance weight.
    #[inline(always)]
    pub(super) fn record_weighted(&mut self, guess: f64, loss: f64) {
        self.wealth.multiply(|bet| 1.0 + safe_bet(bet) * loss / (1.0 - safe_bet(bet) * guess));
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.guesses.iter_mut().zip(other.guesses).for_each(|(sum, other)| *sum += other);
        self.seen += other.seen;
        self.wealth.merge(&other.wealth);
    }

    pub(super) fn is_valid(&self) -> bool {
        self.wealth.is_valid()
    }

    /// The bound that holds surely, after this many rounds.
    pub(super) fn sure_bound(&self, rounds: f64) -> f64 {
        self.seen * (1.0 - rounding(rounds + 8.0))
    }

    /// A number that is no less than the [bound](Self::bound) at a delta of `exp(-price)` or less, and takes no logarithm.
    pub(super) fn ceiling(&self, price: f64) -> f64 {
        // The root is below the largest that one bet alone would give, and a rough logarithm is short by under 0.06.
        let at =
            |bet: usize| self.guesses[bet] + (self.wealth.rough_log(bet) + 0.06 - price) * RECIPROCALS[bet];
        self.seen + (0..COUNT).map(at).fold(0.0, f64::at_least)
    }

    /// The bound that fails with probability `delta`, over all rounds together. It averages the bets' wealths.
    pub(super) fn bound(&self, rounds: f64, delta: f64) -> f64 {
        let price = log(COUNT as f64 / delta);
        let at = |bet: usize, log_wealth: f64| {
            let linear = self.guesses[bet] + self.seen;
            let of_sums = rounding(2.0 * rounds + 32.0) * (3.0 * rounds + linear.abs());
            let of_products = rounding(256.0) * (rounds + log_wealth.abs() + price);
            linear - of_sums + (log_wealth - price - of_products) * RECIPROCALS[bet]
        };
        root(&BETS, &from_fn(|bet| BETS[bet] * at(bet, self.wealth.log(bet)))).max(self.sure_bound(rounds))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn credit(total: &Total, bet: usize) -> f64 {
        total.guesses[bet] + total.seen + total.wealth.log(bet) / BETS[bet]
    }

    fn if_drawn(drawn: Drawn, loss: f64) -> Total {
        let mut total = Total::default();
        total.issue_drawn(drawn);
        total.record_drawn(drawn, loss);
        total
    }

    fn if_passed(least_probability: f64, guess: f64) -> Total {
        let mut total = Total::default();
        total.pass(1.0, cut(least_probability), guess);
        total
    }

    #[test]
    fn the_terms_of_the_worked_example() {
        let half = BETS.iter().position(|&bet| bet == 0.5).unwrap();
        let drawn = |probability| Drawn { guess: 0.4, least_probability: probability, probability };
        let terms = [
            0.2 - credit(&if_drawn(drawn(0.5), 0.2), half),
            0.9 - credit(&if_passed(0.25, 0.4), half),
            0.0 - credit(&if_drawn(drawn(0.1), 0.0), half),
            1.0 - credit(&if_passed(0.0, 0.4), half),
        ];
        for (term, expected) in
            terms.into_iter().zip([0.2222451, 0.5916986, 2.0 * std::f64::consts::LN_2, 1.0])
        {
            assert!((term - expected).abs() < 1e-7, "{term}");
        }
    }

    #[test]
    fn growths_are_within_the_allowance_for_rounding() {
        for loss in (-1000..=1000).map(|step| f64::from(step) / 1000.0) {
            for (growth, bet) in growths(loss).into_iter().zip(BETS) {
                assert!((growth - (bet * loss).exp_m1()).abs() <= rounding(16.0) * growth.abs());
            }
        }
    }

    /// The step on which the proof rests, and the one that lets a pending loss count as 0.
    #[test]
    fn a_round_multiplies_the_wealth_by_one_on_average_and_credits_rise_with_the_loss() {
        let shares = [0.0, 1e-9, 0.3, 0.99, 1.0];
        for probability in [1e-60, 1e-12, 0.01, 0.5, 1.0 - 1e-12, 1.0] {
            for (least, guess) in shares.into_iter().flat_map(|share| shares.map(|guess| (share, guess))) {
                let drawn = Drawn { guess, least_probability: least * probability, probability };
                let (worst, passed) = (if_drawn(drawn, 0.0), if_passed(drawn.least_probability, guess));
                for (loss, bet) in shares.into_iter().flat_map(|loss| (0..COUNT).map(move |bet| (loss, bet)))
                {
                    let [worst, passed, seen] =
                        [&worst, &passed, &if_drawn(drawn, loss)].map(|total| credit(total, bet));
                    let factor = |credit: f64| (BETS[bet] * (credit - loss)).exp();
                    let mean = probability * factor(seen) + (1.0 - probability) * factor(passed);
                    assert!((mean - 1.0).abs() < 1e-12, "{probability} {least} {guess} {loss} {bet}");
                    assert!(seen >= worst && factor(worst + loss) > 0.4999);
                }
            }
        }
    }
}
