//! A lower bound on the total of one policy's losses, each from 0 to 1, of which only some were seen.

use std::f64::consts::FRAC_1_SQRT_2;
use std::iter::zip;

use libm::{expm1, log, log1p};
use serde::{Deserialize, Serialize};

use crate::numerics::rounding::rounding;

const COUNT: usize = 24;

/// From 2 down to 0.0007, which suits a sum of variances of up to about 1e8. Neighbours differ by a factor of
/// `sqrt 2`, so the best of them is within 2% of the best bet between.
const BETS: [f64; COUNT] = {
    let mut bets = [2.0; COUNT];
    let mut index = 1;
    while index < COUNT {
        bets[index] = if index == 1 { 2.0 * FRAC_1_SQRT_2 } else { bets[index - 2] / 2.0 };
        index += 1;
    }
    bets
};

/// What a round adds at each bet.
pub(super) type Credits = [f64; COUNT];

/// The most that a guess times a bet may be, for an action with at least this probability. It keeps the bettor from
/// losing more than half in a round. It is 0 for a probability of 0, and infinite for 1.
pub(super) fn cut(least_probability: f64) -> f64 {
    log1p(least_probability / (2.0 * (1.0 - least_probability)))
}

/// The credits when another action was drawn: the guess, cut.
#[inline]
pub(super) fn passed(cut: f64, guess: f64) -> Credits {
    const RECIPROCALS: [f64; COUNT] = {
        let mut reciprocals = BETS;
        let mut index = 0;
        while index < COUNT {
            reciprocals[index] = 1.0 / BETS[index];
            index += 1;
        }
        reciprocals
    };
    RECIPROCALS.map(|reciprocal| if cut * reciprocal < guess { cut * reciprocal } else { guess })
}

/// The credits when the policy's action was drawn with this probability. They rise with the loss.
pub(super) fn drawn(cut: f64, guess: f64, probability: f64, loss: f64) -> Credits {
    let odds = (1.0 - probability) / probability;
    let mut credits = passed(cut, guess);
    for (credit, bet) in zip(&mut credits, BETS) {
        *credit = loss + log1p(-odds * expm1(bet * (*credit - loss))) / bet;
    }
    credits
}

/// The credits of a randomised policy. They rise with the loss. A bet of 1 or more could lose all, so it abstains.
pub(super) fn weighted(guess: f64, weight: f64, loss: f64) -> Credits {
    BETS.map(|bet| if bet < 1.0 { guess + log1p(bet * (weight * loss - guess)) / bet } else { 0.0 })
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Total {
    credits: Credits,
    /// The losses that were seen, which bound the total surely.
    seen: f64,
    /// The sum of the magnitudes of the credits that were not guesses.
    magnitude: f64,
}

impl Total {
    /// Adds credits from [`passed`].
    #[inline]
    pub(super) fn add_guesses(&mut self, credits: &Credits) {
        zip(&mut self.credits, credits).for_each(|(sum, credit)| *sum += credit);
    }

    /// Adds credits, or with a `sign` of -1 takes them back.
    pub(super) fn add(&mut self, sign: f64, credits: &Credits) {
        zip(&mut self.credits, credits).for_each(|(sum, credit)| *sum += sign * credit);
        self.magnitude += credits.iter().fold(0.0, |largest, credit| credit.abs().max(largest));
    }

    pub(super) fn see(&mut self, loss: f64) {
        self.seen += loss;
    }

    /// The bound that holds surely, after this many rounds.
    pub(super) fn sure_bound(&self, rounds: f64) -> f64 {
        self.seen * (1.0 - rounding(rounds + 8.0))
    }

    /// The bound that fails with probability `delta`, over all rounds together.
    pub(super) fn bound(&self, rounds: f64, delta: f64) -> f64 {
        let price = log(COUNT as f64 / delta);
        let best = zip(self.credits, BETS).map(|(sum, bet)| sum - price / bet).fold(0.0, f64::max);
        // A round adds to a sum up to three times: at its worst, to take that back, and as it came.
        let error = rounding(3.0 * rounds + 32.0) * (rounds + self.magnitude);
        (best - error).max(self.sure_bound(rounds))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_terms_of_the_worked_example() {
        let half = BETS.iter().position(|&bet| bet == 0.5).unwrap();
        let terms = [
            0.2 - drawn(cut(0.5), 0.4, 0.5, 0.2)[half],
            0.9 - passed(cut(0.25), 0.4)[half],
            0.0 - drawn(cut(0.1), 0.4, 0.1, 0.0)[half],
            1.0 - passed(cut(0.0), 0.4)[half],
        ];
        for (term, expected) in zip(terms, [0.2222451, 0.5916986, 2.0 * std::f64::consts::LN_2, 1.0]) {
            assert!((term - expected).abs() < 1e-7, "{term}");
        }
    }

    /// The step on which the proof rests, and the one that lets a pending loss count as 0.
    #[test]
    fn a_round_multiplies_the_wealth_by_one_on_average_and_credits_rise_with_the_loss() {
        let shares = [0.0, 1e-9, 0.3, 0.99, 1.0];
        for probability in [1e-60, 1e-12, 0.01, 0.5, 1.0 - 1e-12, 1.0] {
            for (least, guess) in shares.into_iter().flat_map(|share| shares.map(|guess| (share, guess))) {
                let cut = cut(least * probability);
                let worst = drawn(cut, guess, probability, 0.0);
                for loss in shares {
                    let if_drawn = drawn(cut, guess, probability, loss);
                    for (index, bet) in BETS.into_iter().enumerate() {
                        let factor = |credit: f64| (bet * (credit - loss)).exp();
                        let mean = probability * factor(if_drawn[index])
                            + (1.0 - probability) * factor(passed(cut, guess)[index]);
                        assert!((mean - 1.0).abs() < 1e-12, "{probability} {least} {guess} {loss} {bet}");
                        assert!(if_drawn[index] >= worst[index] && factor(worst[index] + loss) > 0.4999);
                    }
                }
            }
        }
    }
}
