//! The round loop, over any learner and any kind of feedback. It plays one trial in every lane.

mod bandit;
mod batch;
mod block;
mod costs;
mod gradient;
mod limited;
mod moving;
mod risk;
mod shared;

use std::marker::PhantomData;

pub use batch::BatchLearner;
pub(crate) use block::{Block, Progress};
use costs::CostStream;
use moving::{Minimisers, Windows};
pub(crate) use shared::SharedCosts;

use crate::feedback::Feedback;
use crate::lanes::{Job, Lanes};
use crate::learner;
use crate::random::Streams;

/// What a learner is shown in each round, and what is measured of it.
trait Environment<'a, L: Lanes> {
    type Learner: ?Sized;

    /// Plays `round`, which counts from 0, on the costs as they stand.
    fn round(
        &mut self,
        round: u64,
        learner: &mut Self::Learner,
        costs: &mut CostStream<'a, L>,
        streams: &mut Streams<L>,
        block: &mut Block<'a, '_>,
    );

    /// The loss so far.
    fn paid(&self) -> L;

    /// Stores the certificate of a window that has just ended, if there is one.
    fn close_window(&mut self, _window: &Windows<L>, _block: &mut Block<'a, '_>) {}

    /// Stores the results.
    fn finish(&self, learner: &Self::Learner, costs: &CostStream<'a, L>, block: &mut Block<'a, '_>);
}

/// Trials in progress.
struct Episode<'a, L: Lanes, E> {
    environment: E,
    costs: CostStream<'a, L>,
    windows: Option<Windows<L>>,
    minimisers: Option<Minimisers>,
}

impl<'a, L: Lanes, E: Environment<'a, L>> Episode<'a, L, E> {
    fn new(block: &Block<'a, '_>, environment: E) -> Self {
        let plan = block.plan;
        let costs = CostStream::new(plan);
        let windows = (plan.scenario.window.is_some() && !block.is_deep).then(|| Windows::new(plan));
        let minimisers = (plan.scenario.dynamic && !block.is_deep).then(|| Minimisers::new(block, &costs));
        Self { environment, costs, windows, minimisers }
    }

    #[inline(always)]
    fn round(
        &mut self,
        round: u64,
        learner: &mut E::Learner,
        streams: &mut Streams<L>,
        block: &mut Block<'a, '_>,
    ) {
        self.costs.advance(round, &mut streams.costs);
        self.environment.round(round, learner, &mut self.costs, streams, block);
        if let Some(windows) = &mut self.windows
            && windows.record(block.plan, round, &self.costs)
        {
            self.environment.close_window(windows, block);
            windows.close(&self.environment.paid(), &self.costs, block);
        }
        if let Some(minimisers) = &mut self.minimisers {
            minimisers.record(block.plan, &self.costs);
        }
    }

    fn finish(&self, learner: &E::Learner, block: &mut Block<'a, '_>) {
        self.environment.finish(learner, &self.costs, block);
        if let Some(minimisers) = &self.minimisers {
            minimisers.finish(&self.environment.paid(), block);
        }
    }

    /// The loop itself is compiled once for each environment and instruction set, whoever calls it.
    fn play(mut self, learner: &mut E::Learner, streams: &mut Streams<L>, block: &mut Block<'a, '_>) {
        L::outlined(
            #[inline(always)]
            move || {
                for round in 0..block.plan.scenario.horizon {
                    if !block.proceed(round) {
                        return;
                    }
                    self.round(round, learner, streams, block);
                }
                self.finish(learner, block);
            },
        );
    }
}

/// A kind of feedback as a type, so that each gets the lanes that suit it.
pub(crate) trait Kernel {
    /// See [`Job::IS_LIGHT`].
    const IS_LIGHT: bool;

    /// Plays one trial in each lane, with draws from `streams`.
    fn play<L: Lanes>(block: &mut Block<'_, '_>, streams: &mut Streams<L>);
}

pub(crate) struct FirstOrder;

impl Kernel for FirstOrder {
    const IS_LIGHT: bool = false;

    fn play<L: Lanes>(block: &mut Block<'_, '_>, streams: &mut Streams<L>) {
        let plan = block.plan;
        let learner = &mut *learner::start::<L>(block);
        match &plan.feedback {
            Feedback::Constrained(limited) => {
                Episode::new(block, limited::Constraints::new(block, limited)).play(learner, streams, block);
            }
            _ => Episode::new(block, gradient::Gradients::new(block)).play(learner, streams, block),
        }
    }
}

pub(crate) struct Bandit;

impl Kernel for Bandit {
    const IS_LIGHT: bool = true;

    fn play<L: Lanes>(block: &mut Block<'_, '_>, streams: &mut Streams<L>) {
        let plan = block.plan;
        if let Feedback::Values(probing) = &plan.feedback {
            let prober = &mut probing.prober.widen::<L>();
            Episode::new(block, bandit::Values::new(block, probing)).play(prober, streams, block);
        }
    }
}

struct Trials<'a, 'r, K>(Block<'a, 'r>, PhantomData<K>);

impl<K: Kernel> Job for Trials<'_, '_, K> {
    type Output = ();
    const IS_LIGHT: bool = K::IS_LIGHT;

    fn run<L: Lanes>(self) {
        let Block { plan, progress, level, mut first_trial, rows, is_deep } = self.0;
        for rows in rows.chunks_mut(L::LANES * plan.metrics.len()) {
            let mut streams = Streams::<L>::for_trials(plan.scenario.seed, first_trial);
            K::play(&mut Block { plan, progress, level, first_trial, rows, is_deep }, &mut streams);
            first_trial += L::LANES as u64;
        }
    }
}

/// Plays the block's trials.
pub(crate) fn play(block: Block<'_, '_>) {
    match block.plan.feedback {
        Feedback::Values(_) => block.level.dispatch(Trials::<Bandit>(block, PhantomData)),
        _ => block.level.dispatch(Trials::<FirstOrder>(block, PhantomData)),
    }
}
