//! A trial's streams, and their draws round by round.

use super::{BATCH, Stream};
use crate::deep::Tape;
use crate::lanes::Lanes;
use crate::scenario::Law;

/// All the randomness of a trial in each lane.
pub(crate) struct Streams<L: Lanes> {
    pub(crate) noise: Stream<L>,
    pub(crate) costs: Stream<L>,
    pub(crate) learner: Stream<L>,
}

impl<L: Lanes> Streams<L> {
    pub(crate) fn for_trials(seed: u64, first: u64) -> Self {
        let [noise, costs, learner] = Stream::for_trials(seed, first);
        Self { noise, costs, learner }
    }

    pub(crate) fn with_tapes(mut self, tapes: [Tape<L>; 3]) -> Self {
        [self.noise.tape, self.costs.tape, self.learner.tape] = tapes.map(Some);
        self
    }

    pub(crate) fn tapes(&mut self) -> impl Iterator<Item = &mut Tape<L>> {
        [&mut self.noise.tape, &mut self.costs.tape, &mut self.learner.tape].into_iter().flatten()
    }

    pub(crate) fn into_tapes(self) -> [Tape<L>; 3] {
        [self.noise.tape, self.costs.tape, self.learner.tape].map(|tape| tape.unwrap_or_else(Tape::new))
    }
}

/// The same number of draws for each round, made several rounds at a time.
pub(crate) struct Supply<L: Lanes> {
    law: Law,
    per_round: usize,
    draws: Vec<L>,
    used: usize,
}

impl<L: Lanes> Supply<L> {
    pub(crate) fn new(law: Law, per_round: usize) -> Self {
        let count = per_round * (BATCH / per_round).max(1);
        Self { law, per_round, draws: vec![L::zero(); count], used: count }
    }

    /// The next round's draws, which the caller may overwrite.
    #[inline(always)]
    pub(crate) fn take(&mut self, stream: &mut Stream<L>) -> &mut [L] {
        if self.used == self.draws.len() {
            stream.fill(self.law, &mut self.draws);
            self.used = 0;
        }
        self.used += self.per_round;
        &mut self.draws[self.used - self.per_round..self.used]
    }
}
