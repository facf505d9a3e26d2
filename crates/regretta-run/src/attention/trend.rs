//! Notices that the loss has risen, or the reward has fallen, and has stayed so.
//!
//! The rounds are summed in blocks that double in length with their age. Each boundary between two blocks is tried as
//! the moment of a change. The spread is taken between blocks too, so that a daily cycle is not mistaken for one.

use serde::{Deserialize, Serialize};

use crate::text::number;

const SHORTEST_BLOCK: f64 = 10.0;
const BLOCKS_OF_EACH_LENGTH: usize = 12;
/// The fewest rounds on each side of a change.
const EVIDENCE: f64 = 30.0;
/// In standard errors. Up to a hundred boundaries are tried, and losses have long tails.
const SIGNIFICANT: f64 = 4.5;
/// A change matters once the loss is this many times what it was, or the reward was this many times what it is.
const LOSS_FACTOR: f64 = 1.5;
const REWARD_FACTOR: f64 = 1.33;

/// A round's measure.
#[derive(Clone, Copy)]
pub(crate) enum Watched {
    /// A loss whose least value is 0.
    Loss(f64),
    /// A reward, from the bottom of its range.
    Reward(f64),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(from = "[f64; 3]", into = "[f64; 3]")]
struct Block {
    rounds: f64,
    sum: f64,
    squares: f64,
}

impl From<[f64; 3]> for Block {
    fn from([rounds, sum, squares]: [f64; 3]) -> Self {
        Self { rounds, sum, squares }
    }
}

impl From<Block> for [f64; 3] {
    fn from(Block { rounds, sum, squares }: Block) -> Self {
        [rounds, sum, squares]
    }
}

impl Block {
    fn and(self, other: &Self) -> Self {
        [self.rounds + other.rounds, self.sum + other.sum, self.squares + other.squares].into()
    }

    fn of(blocks: &[Self]) -> Self {
        blocks.iter().fold(Self::default(), Self::and)
    }

    fn mean(&self) -> f64 {
        self.sum / self.rounds
    }
}

/// The variance of a round, or more if the blocks differ by more than that explains.
fn long_run_variance(blocks: &[Block]) -> f64 {
    let all = Block::of(blocks);
    let between: f64 = blocks.iter().map(|block| block.rounds * (block.mean() - all.mean()).powi(2)).sum();
    (all.squares / all.rounds - all.mean().powi(2)).max(between / (blocks.len() - 1).max(1) as f64)
}

/// The latest blocks that have at least this many rounds together.
fn latest(blocks: &[Block], rounds: f64) -> &[Block] {
    let mut taken = 0.0;
    let is_needed = |block: &&Block| {
        taken += block.rounds;
        taken - block.rounds < rounds
    };
    &blocks[blocks.len() - blocks.iter().rev().take_while(is_needed).count()..]
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Trend {
    /// Oldest first.
    blocks: Vec<Block>,
    open: Block,
    is_reward: bool,
}

impl Trend {
    #[inline]
    pub(crate) fn record(&mut self, watched: Watched) {
        let (Watched::Loss(value) | Watched::Reward(value)) = watched;
        // Squares must stay finite to be stored.
        let value = if value > 0.0 { value.min(1e140) } else { 0.0 };
        self.is_reward = matches!(watched, Watched::Reward(_));
        self.open = self.open.and(&[1.0, value, value * value].into());
        if self.open.rounds >= SHORTEST_BLOCK {
            self.close_block();
        }
    }

    fn close_block(&mut self) {
        self.blocks.reserve_exact(1);
        self.blocks.push(std::mem::take(&mut self.open));
        let mut newest = self.blocks.len() - 1;
        while let Some(oldest) = newest.checked_sub(BLOCKS_OF_EACH_LENGTH)
            && self.blocks[oldest].rounds == self.blocks[newest].rounds
        {
            let next = self.blocks.remove(oldest + 1);
            self.blocks[oldest] = self.blocks[oldest].and(&next);
            newest = oldest;
        }
    }

    /// The change at this boundary in standard errors, with the rounds before and after it, if it matters and lasts.
    fn change(&self, boundary: usize) -> Option<(f64, Block, Block)> {
        let (earlier, later) = self.blocks.split_at(boundary);
        let after = Block::of(later);
        // The first rounds are those of learning, and very old ones may hold an accident that would hide all others.
        let earlier =
            latest(earlier, (0.8 * Block::of(earlier).rounds).min(5000f64.max(20.0 * after.rounds)));
        let before = Block::of(earlier);
        if after.rounds < EVIDENCE || before.rounds < EVIDENCE.max(after.rounds / 4.0) {
            return None;
        }
        let factor = if self.is_reward { REWARD_FACTOR } else { LOSS_FACTOR };
        let is_worse = |now: f64, factor: f64| {
            if self.is_reward { before.mean() > factor * now } else { now > factor * before.mean() }
        };
        let lately = Block::of(latest(later, EVIDENCE.max(after.rounds / 8.0)));
        let [old, new] = [earlier, later].map(long_run_variance);
        let error = (old / before.rounds + old.max(new) / after.rounds).sqrt();
        let size = (after.mean() - before.mean()).abs() / error;
        let matters = is_worse(after.mean(), factor) && is_worse(lately.mean(), factor.sqrt());
        (matters && size >= SIGNIFICANT).then_some((size, before, after))
    }

    /// The clearest change for the worse that still lasts, when `rounds` have been scored.
    pub(crate) fn finding(&self, loss: &str, rounds: u64) -> Option<String> {
        let changes = (1..self.blocks.len()).filter_map(|boundary| self.change(boundary));
        let (_, before, after) = changes.max_by(|first, second| first.0.total_cmp(&second.0))?;
        let since = rounds.saturating_sub((after.rounds + self.open.rounds) as u64) + 1;
        let [before, after] = [before, after.and(&self.open)].map(|block| block.mean());
        Some(if self.is_reward {
            let fall = (100.0 * (1.0 - after / before)).round();
            format!("the mean reward has fallen by {fall}% since about round {since}")
        } else {
            format!("{loss} has risen from {} to {} since about round {since}", number(before), number(after))
        })
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    fn finding(seed: u64, rounds: u64, round: impl Fn(u64, f64) -> Watched) -> Option<String> {
        let (mut random, mut trend) = (ChaCha8Rng::seed_from_u64(seed), Trend::default());
        (0..rounds).for_each(|at| trend.record(round(at, random.random())));
        trend.finding("the loss", rounds)
    }

    #[test]
    fn steady_streams_seldom_raise_it() {
        let streams: [fn(u64, f64) -> Watched; 4] = [
            |_, u| Watched::Loss(u.ln().powi(2)),
            |_, u| Watched::Loss(1.0 / u),
            |at, u| Watched::Loss(-u.ln() * (1.1 + (at as f64 / 23.0).sin())),
            |_, u| Watched::Reward(f64::from(u < 0.05)),
        ];
        for stream in streams {
            let raised = (0..200).filter(|&seed| finding(seed, 500 + 23 * seed, stream).is_some()).count();
            assert!(raised <= 4, "{raised}");
        }
    }

    #[test]
    fn it_finds_a_change_that_lasts_and_forgets_one_that_is_over() {
        let loss = |end| {
            move |at, u: f64| Watched::Loss(-u.ln() * if (2560..end).contains(&at) { 3.0 } else { 1.0 })
        };
        for seed in 0..20 {
            assert!(finding(seed, 3000, loss(3000)).is_some_and(|text| text.contains("has risen")));
            assert_eq!(finding(seed, 4000, loss(3000)), None);
            let reward = |at, u: f64| Watched::Reward(f64::from(u < 0.1 && at < 5000));
            assert!(finding(seed, 6000, reward).is_some_and(|text| text.contains("has fallen")));
        }
    }
}
