//! One population of subset simulation, with one Markov chain in each lane.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::rc::Rc;

use super::{Obstacle, Population, Tape};
use crate::kernel::{Block, Kernel, Progress};
use crate::lanes::{Job, Lanes};
use crate::random::{DEEP_STREAMS, Streams};
use crate::scenario::DeepTail;
use crate::{Level, Plan};

/// The samples that each survivor grows into, so that the worst tenth survives.
pub(super) const CHAIN_LENGTH: usize = 10;
/// A second move makes neighbouring samples less alike, which the deepest levels need.
pub(super) const MOVES_PER_SAMPLE: usize = 2;
/// The share of accepted moves that the step is tuned to. Chains travel furthest near it.
const TARGET_ACCEPTANCE: f64 = 0.4;
/// About the step that has this acceptance on the tenth beyond a plane.
const FIRST_STEP: f64 = 0.6;
/// With fewer moves than this changing the score, most samples are copies of their survivor.
const LEAST_MOVEMENT: f64 = 0.05;

pub(super) struct Task<'a> {
    pub(super) plan: &'a Plan,
    pub(super) progress: &'a Progress,
    pub(super) level: Level,
    pub(super) settings: DeepTail,
    /// The metric to climb.
    pub(super) column: usize,
    pub(super) index: u64,
}

#[derive(Clone, Copy)]
struct Rank {
    score: f64,
    /// The sample's place in its level. It breaks ties in the same way for any number of lanes.
    place: usize,
}

impl Rank {
    fn worst_first(&self, other: &Self) -> Ordering {
        other.score.total_cmp(&self.score).then(self.place.cmp(&other.place))
    }
}

struct Survivor {
    rank: Rank,
    draws: Rc<Vec<f64>>,
}

/// What a level has found so far.
#[derive(Default)]
struct Samples {
    scores: Vec<f64>,
    /// Those of the samples that are no copy of the one before in their chain.
    new_scores: Vec<f64>,
    /// The worst samples, worst first, and one for each chain at most.
    survivors: Vec<Survivor>,
    accepted: usize,
    /// The accepted moves that changed the score.
    moved: usize,
}

impl Samples {
    fn record(&mut self, rank: Rank, chains: usize, draws: impl FnOnce() -> Rc<Vec<f64>>) {
        self.scores.push(rank.score);
        let position = self.survivors.partition_point(|held| held.rank.worst_first(&rank).is_lt());
        if position < chains {
            self.survivors.truncate(chains - 1);
            self.survivors.insert(position, Survivor { rank, draws: draws() });
        }
    }
}

/// Where a level's chains start, and what they must stay above.
struct Start {
    level: usize,
    survivors: Vec<Survivor>,
    threshold: f64,
    step: f64,
}

/// A population's work as a [`Job`].
pub(super) struct Subset<'a, K>(pub(super) Task<'a>, pub(super) PhantomData<K>);

impl<K: Kernel> Job for Subset<'_, K> {
    type Output = Population;
    const IS_LIGHT: bool = K::IS_LIGHT;

    fn run<L: Lanes>(self) -> Population {
        let task = self.0;
        let chains = task.settings.chains;
        let mut population = Population::default();
        let mut tapes = [(); 3].map(|()| Tape::<L>::new());
        let mut start = Start { level: 0, survivors: Vec::new(), threshold: f64::NEG_INFINITY, step: 1.0 };
        for level in 0..=task.settings.levels() {
            let mut samples = Samples::default();
            for first in (0..chains).step_by(L::LANES) {
                let streams = Streams::for_trials(task.plan.scenario.seed, task.stream(level, first));
                let mut streams = streams.with_tapes(tapes);
                task.grow::<K, L>(&start, first, &mut streams, &mut samples);
                if task.progress.has_failed() {
                    return population;
                }
                tapes = streams.into_tapes();
            }
            let moves = (chains * (CHAIN_LENGTH - 1) * MOVES_PER_SAMPLE) as f64;
            if level > 0 && (samples.moved as f64) < LEAST_MOVEMENT * moves {
                population.obstacle = Some(Obstacle::Stuck);
                break;
            }
            samples.scores.sort_unstable_by(|a, b| b.total_cmp(a));
            population.add_level(level, &samples.scores);
            let threshold = samples.scores[chains];
            if task.is_atom(threshold, &samples.new_scores) {
                population.obstacle = Some(Obstacle::Atom);
                break;
            }
            let step =
                if level == 0 { FIRST_STEP } else { tuned(start.step, samples.accepted as f64 / moves) };
            start = Start { level: level + 1, survivors: samples.survivors, threshold, step };
        }
        population
    }
}

/// The next level's step. Rejections are about proportional to a short step, and each level is narrower.
fn tuned(step: f64, acceptance: f64) -> f64 {
    (step * (acceptance / TARGET_ACCEPTANCE).clamp(0.25, 1.5)).min(1.0)
}

impl Task<'_> {
    /// The random stream of a chain. Each index has a bit field that the limits on the settings keep it within.
    fn stream(&self, level: usize, chain: usize) -> u64 {
        DEEP_STREAMS | self.index << 40 | (self.column as u64) << 32 | (level as u64) << 24 | chain as u64
    }

    /// Whether so many different samples score the threshold that the share above it is not a tenth. Copies that
    /// rejected moves leave are no sign of that: they are chance, which the populations' spread covers.
    fn is_atom(&self, threshold: f64, scores: &[f64]) -> bool {
        let ties =
            scores.iter().filter(|&score| (score - threshold).abs() <= 1e-12 * threshold.abs()).count();
        ties > (self.settings.chains / 4).max(3 * CHAIN_LENGTH)
    }

    /// Runs the chains from `first` on, one in each lane, and records their samples.
    fn grow<K: Kernel, L: Lanes>(
        &self,
        start: &Start,
        first: usize,
        streams: &mut Streams<L>,
        samples: &mut Samples,
    ) {
        let Self { plan, progress, level, .. } = *self;
        let chains = self.settings.chains;
        let lanes = L::LANES.min(chains - first);
        let mut scores = vec![f64::NAN; lanes];
        // Each chain's draws, if they have been saved since it last moved.
        let mut saved: Vec<Option<Rc<Vec<f64>>>> = vec![None; lanes];
        if start.level > 0 {
            let survivors = &start.survivors[first..first + lanes];
            let mut states: Vec<&[f64]> = survivors.iter().map(|held| held.draws.as_slice()).collect();
            streams.tapes().for_each(|tape| tape.load(&mut states));
            scores = survivors.iter().map(|held| held.rank.score).collect();
            saved = survivors.iter().map(|held| Some(held.draws.clone())).collect();
        }
        let mut rows = vec![0.0; lanes * plan.metrics.len()];
        for sample in 0..CHAIN_LENGTH {
            // The first level is plain trials, and a later one begins with the survivor itself.
            let moves = if start.level == 0 { 1 } else { MOVES_PER_SAMPLE * sample.min(1) };
            let mut is_new = vec![false; lanes];
            for _ in 0..moves {
                streams.tapes().for_each(|tape| tape.begin_move(start.step));
                let mut block =
                    Block { plan, progress, level, first_trial: 0, rows: &mut rows, is_deep: true };
                K::play(&mut block, streams);
                for (lane, row) in rows.chunks(plan.metrics.len()).enumerate() {
                    let accepted = row[self.column] > start.threshold;
                    streams.tapes().for_each(|tape| tape.end_move(lane, accepted));
                    if accepted {
                        samples.accepted += 1;
                        samples.moved += usize::from(row[self.column] != scores[lane]);
                        scores[lane] = row[self.column];
                        saved[lane] = None;
                        is_new[lane] = true;
                    }
                }
            }
            for (lane, (&score, saved)) in scores.iter().zip(&mut saved).enumerate() {
                let save = || {
                    let mut state = Vec::new();
                    streams.tapes().for_each(|tape| tape.save(lane, &mut state));
                    Rc::new(state)
                };
                samples.new_scores.extend(is_new[lane].then_some(score));
                let rank = Rank { score, place: (first + lane) * CHAIN_LENGTH + sample };
                samples.record(rank, chains, || saved.get_or_insert_with(save).clone());
            }
        }
    }
}
