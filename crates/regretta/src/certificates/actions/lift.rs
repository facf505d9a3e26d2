//! Certificate C9: bounds on the difference of two policies' total rewards, each reward from 0 to 1. The proof is in
//! `docs/proofs/lift.md`.

use std::array::from_fn;

use libm::{exp, log};
use serde::{Deserialize, Serialize};

use super::wealth::{COUNT, Grid, Wealth, bets, root};
use crate::linalg::kernels::dispatch;
use crate::numerics::Real;
use crate::numerics::rounding::rounding;

/// The most of its wealth that a bettor may lose in a round.
const AT_RISK: f64 = 0.98;
const BETS: Grid = bets(AT_RISK / 2.0);

/// The largest guess at each bet, for each unit of the least probability.
const REACH: Grid = {
    let mut reach = BETS;
    let mut bet = 0;
    while bet < COUNT {
        reach[bet] = (AT_RISK - BETS[bet]) / BETS[bet];
        bet += 1;
    }
    reach
};

/// The bets' first wealths, which sum to 1. Rare or skewed rewards are best served by the largest bets, and the
/// smallest six only by millions of rounds.
fn weight(bet: usize) -> f64 {
    [4.0, 2.0, 1.5, 1.25].get(bet).unwrap_or(if bet < 18 { &1.0 } else { &0.375 }) / 25.0
}

/// The evidence for one side of a lift: at each bet, the bet times the sum of the credits.
#[derive(Clone, Copy)]
pub(crate) struct Credits {
    logs: Grid,
    /// The bets over the usual ones.
    scale: f64,
}

impl Credits {
    /// `linear` is the part of each sum that is not in the wealth, and is at most `rounds` in size.
    fn new(wealth: &Wealth, linear: impl Fn(usize) -> f64, scale: f64, rounds: f64) -> Self {
        let logs = from_fn(|bet| {
            let (of_wealth, stake) = (wealth.log(bet), scale * BETS[bet]);
            // A factor is at least 0.02, which magnifies the error of the sum behind it.
            let of_products = rounding(1024.0) * (rounds + of_wealth.abs() + 64.0);
            of_wealth - of_products + stake * (linear(bet) - rounding(rounds + 32.0) * rounds)
        });
        Self { logs, scale }
    }

    /// Joins the two parts of the split form.
    pub(crate) fn and(&self, other: &Self) -> Self {
        Self { logs: from_fn(|bet| self.logs[bet] + other.logs[bet]), scale: self.scale }
    }

    /// A lower bound on the total, which fails with probability `delta` over all rounds together.
    pub(crate) fn bound(&self, delta: f64) -> f64 {
        root(&BETS.map(|bet| self.scale * bet), &from_fn(|bet| self.logs[bet] + log(weight(bet) * delta)))
    }

    /// Whether that bound is above 0. It is far quicker.
    pub(crate) fn is_positive(&self, delta: f64) -> bool {
        self.logs.iter().any(|&log| log > 1.0)
            && (0..COUNT).map(|bet| weight(bet) * exp(self.logs[bet])).sum::<f64>() * delta > 1.0
    }
}

/// One policy in one round. Only `weight` may depend on the draw.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Play {
    /// No draw can give it a weight above the reciprocal of this. It is 0 if its action might not be drawable.
    pub(crate) least: f64,
    /// Of its reward, from 0 to 1.
    pub(crate) guess: f64,
    /// Its probability of the drawn action, over the probability of the draw.
    pub(crate) weight: f64,
}

impl Play {
    /// A policy that surely earns 0.
    pub(crate) const NOTHING: Self = Self { least: 1.0, guess: 0.0, weight: 0.0 };

    /// The lesser of the two only matters once the lifts are withdrawn. It keeps the wealth positive.
    #[inline(always)]
    fn safe(self) -> Self {
        if self.least * self.weight > 1.0 { Self { least: 1.0 / self.weight, ..self } } else { self }
    }
}

/// What a round's reward does to the sums.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Entry {
    /// This many rounds had this reward.
    Known(f64, u64),
    /// This many count at their worst, for each side separately.
    Unknown(u64),
    /// The reward of a round that was entered as unknown.
    Late(f64),
}

impl Entry {
    /// `factor` takes a bet and a reward, and is linear in the reward.
    #[inline(always)]
    fn apply(self, wealth: &mut Wealth, factor: impl Fn(usize, f64) -> f64) {
        let worst = |bet| factor(bet, 0.0).at_most(factor(bet, 1.0));
        match self {
            Self::Known(reward, 1) => wealth.multiply(
                #[inline(always)]
                |bet| factor(bet, reward),
            ),
            Self::Known(reward, times) => wealth.multiply_often(|bet| factor(bet, reward), times),
            Self::Unknown(times) => wealth.multiply_often(worst, times),
            Self::Late(reward) => wealth.multiply(|bet| factor(bet, reward) / worst(bet)),
        }
    }

    /// The reward, and the rounds that had it.
    pub(crate) fn seen(self) -> (f64, f64) {
        match self {
            Self::Known(reward, times) => (reward, times as f64),
            Self::Unknown(_) => (0.0, 0.0),
            Self::Late(reward) => (reward, 1.0),
        }
    }
}

/// The sums of one pair of policies, whose guesses and probabilities may depend on the context.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Joint {
    /// For the first being ahead, and for the second.
    wealths: [Wealth; 2],
    /// The doubly robust estimate of the total lift.
    pub(crate) estimate: f64,
}

impl Joint {
    /// Enters a round. One in which the two take the same action needs no entry.
    pub(crate) fn enter(&mut self, first: Play, second: Play, entry: Entry) {
        let (first, second) = (first.safe(), second.safe());
        for (wealth, (up, down)) in self.wealths.iter_mut().zip([(first, second), (second, first)]) {
            dispatch(
                #[inline(always)]
                || {
                    entry.apply(
                        wealth,
                        #[inline(always)]
                        |bet, reward| {
                            // Every term that could be negative is at most 1 over the bet in size.
                            let gain = up.guess.at_most(up.least * REACH[bet]);
                            let loss = (1.0 - down.guess).at_most(down.least * REACH[bet]);
                            let errors = up.weight * (reward - gain) + down.weight * ((1.0 - reward) - loss);
                            1.0 + BETS[bet] * ((gain + loss - 1.0) + errors)
                        },
                    );
                },
            );
        }
        let (reward, times) = entry.seen();
        let value = |play: Play| play.guess + play.weight * (reward - play.guess);
        self.estimate += times * (value(first) - value(second));
    }

    /// Adds other rounds, in which the two policies may have had each other's place.
    pub(crate) fn merge(&mut self, other: &Self, is_swapped: bool) {
        for side in 0..2 {
            self.wealths[side].merge(&other.wealths[side ^ usize::from(is_swapped)]);
        }
        self.estimate += if is_swapped { -other.estimate } else { other.estimate };
    }

    /// For side 0 the credits of the first over the second, and for side 1 the reverse.
    pub(crate) fn credits(&self, side: usize, rounds: f64) -> Credits {
        Credits::new(&self.wealths[side], |_| 0.0, 1.0, rounds)
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.wealths.iter().all(Wealth::is_valid)
    }
}

/// One fixed action's part in the split form, whose guess and least probability must not depend on the context. Two
/// parts give a pair, so a round costs the same however many actions there are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Part {
    /// For its rewards, and for 1 less its rewards.
    wealths: [Wealth; 2],
    /// The sums of the cut guesses over the rounds up to `since`.
    guesses: [Grid; 2],
    since: u64,
    /// Its least probability and its guess in the later rounds.
    standing: (f64, f64),
}

impl Part {
    /// The bets of a split over the usual ones. No pair can use a bet above its lesser share, which is at most the
    /// second largest.
    pub(crate) fn scale(second_share: f64) -> f64 {
        (2.0 * second_share).clamp(1e-3, 1.0)
    }

    #[inline(always)]
    fn cut(side: usize, (least, guess): (f64, f64), scale: f64) -> impl Fn(usize) -> f64 {
        let (guess, least) = (if side == 0 { guess } else { 1.0 - guess }, least / scale);
        #[inline(always)]
        move |bet| guess.at_most(least * (REACH[bet] + 1.0))
    }

    fn guesses(&self, side: usize, rounds: u64, scale: f64) -> Grid {
        let (cut, passed) = (Self::cut(side, self.standing, scale), rounds.saturating_sub(self.since) as f64);
        from_fn(|bet| self.guesses[side][bet] + passed * cut(bet))
    }

    /// Sets the least probability and the guess of the rounds after this many.
    pub(crate) fn stand(&mut self, standing: (f64, f64), rounds: u64, scale: f64) {
        self.guesses = [0, 1].map(|side| self.guesses(side, rounds, scale));
        (self.standing, self.since) = (standing, rounds);
    }

    /// Enters a round in which its action was drawn. The play has what [stood](Self::stand) for that round.
    #[inline]
    pub(crate) fn enter(&mut self, play: Play, entry: Entry, scale: f64) {
        let Play { least, guess, weight } = play.safe();
        let stake = scale * weight;
        dispatch(
            #[inline(always)]
            || {
                for (side, wealth) in self.wealths.iter_mut().enumerate() {
                    let value = |reward: f64| if side == 0 { reward } else { 1.0 - reward };
                    if least == 0.0 && matches!(entry, Entry::Known(reward, _) if value(reward) == 0.0) {
                        continue;
                    }
                    let cut = Self::cut(side, (least, guess), scale);
                    entry.apply(
                        wealth,
                        #[inline(always)]
                        |bet, reward| 1.0 + BETS[bet] * stake * (value(reward) - cut(bet)),
                    );
                }
            },
        );
    }

    /// Adds other rounds. `rounds` has the number of its own, and of those.
    pub(crate) fn merge(&mut self, other: &Self, rounds: [u64; 2], scale: f64) {
        for side in 0..2 {
            let (own, theirs) = (self.guesses(side, rounds[0], scale), other.guesses(side, rounds[1], scale));
            self.guesses[side] = from_fn(|bet| own[bet] + theirs[bet]);
            self.wealths[side].merge(&other.wealths[side]);
        }
        (self.standing, self.since) = ((0.0, 0.0), rounds[0] + rounds[1]);
    }

    /// For side 0 the credits of its total reward, and for side 1 those of minus that total.
    pub(crate) fn credits(&self, side: usize, rounds: u64, scale: f64) -> Credits {
        let (guesses, rounds) = (self.guesses(side, rounds, scale), rounds as f64);
        Credits::new(&self.wealths[side], |bet| guesses[bet] - side as f64 * rounds, scale, rounds)
    }

    pub(crate) fn is_valid(&self) -> bool {
        self.wealths.iter().all(Wealth::is_valid)
    }
}

/// A bettor who gains if a policy's mean weight is below 1: it takes actions that the log cannot draw, or avoids the draws.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct SupportTest(Wealth);

impl SupportTest {
    pub(crate) fn enter(&mut self, play: Play) {
        let Play { least, weight, .. } = play.safe();
        let shortage = least * (1.0 - weight);
        if shortage != 0.0 {
            dispatch(
                #[inline(always)]
                || self.0.multiply(|bet| 1.0 + BETS[bet] * shortage),
            );
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.0.merge(&other.0);
    }

    /// A policy that takes no such action is refuted with probability at most `delta`.
    pub(crate) fn is_refuted(&self, delta: f64) -> bool {
        Credits::new(&self.0, |_| 0.0, 1.0, 0.0).is_positive(delta)
    }
}

#[cfg(test)]
#[path = "lift_tests.rs"]
mod tests;
