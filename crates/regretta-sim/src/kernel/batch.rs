//! Many trials in step with each other, for a learner that lives outside Rust.

use std::ops::Range;

use regretta::learners::{Constrained, Update};

use super::gradient::Gradients;
use super::limited::Constraints;
use super::{Block, Environment, Episode, Progress};
use crate::feedback::Feedback;
use crate::learner::Gate;
use crate::random::Streams;
use crate::scenario::LearnerName;
use crate::{Error, Level, Plan, Samples};

/// A learner that steps a whole batch of trials at once. Each slice has one trial's entries after another's.
pub trait BatchLearner {
    /// Writes the coming decisions.
    fn decide(&mut self, decisions: &mut [f64]) -> Result<(), Error>;

    /// Takes the round's feedback.
    fn observe(&mut self, feedback: Constrained<'_>) -> Result<(), Error>;
}

/// Stands in for the learner in one trial: it gives the batch's decision, and keeps the feedback.
struct Proxy<'a> {
    gate: Gate<'a, f64>,
    feedback: [Vec<f64>; 3],
}

impl Update for Proxy<'_> {
    fn decision(&self) -> &[f64] {
        &self.gate.admitted
    }

    fn update(&mut self, feedback: Constrained<'_>) {
        for (kept, seen) in
            self.feedback.iter_mut().zip([feedback.gradient, feedback.values, feedback.gradients])
        {
            seen.clone_into(kept);
        }
    }
}

fn play<'a, E: Environment<'a, f64, Learner = dyn Update + 'a>>(
    blocks: Vec<Block<'a, '_>>,
    environment: impl Fn(&Block<'a, '_>) -> E,
    learner: &mut dyn BatchLearner,
) -> Result<(), Error> {
    let Some(scenario) = blocks.first().map(|block| &block.plan.scenario) else { return Ok(()) };
    let mut decisions = vec![0.0; blocks.len() * scenario.dimension];
    let start = |block| {
        let proxy = Proxy { gate: Gate::new(&block), feedback: Default::default() };
        let streams = Streams::for_trials(scenario.seed, block.first_trial);
        (Episode::new(&block, environment(&block)), proxy, streams, block)
    };
    let mut trials: Vec<_> = blocks.into_iter().map(start).collect();
    let mut gathered: [Vec<f64>; 3] = Default::default();
    for round in 0..scenario.horizon {
        learner.decide(&mut decisions)?;
        gathered.iter_mut().for_each(Vec::clear);
        for ((episode, proxy, streams, block), decision) in
            trials.iter_mut().zip(decisions.chunks(scenario.dimension))
        {
            proxy.gate.admit(decision)?;
            episode.round(round, proxy, streams, block);
            gathered.iter_mut().zip(&proxy.feedback).for_each(|(all, own)| all.extend_from_slice(own));
        }
        learner.observe(Constrained::new(&gathered[0], &gathered[1], &gathered[2]))?;
    }
    trials.iter_mut().for_each(|(episode, proxy, _, block)| episode.finish(proxy, block));
    Ok(())
}

impl Plan {
    /// Plays a range of trials with a [`BatchLearner`], on this thread. The scenario's learner must be `own`.
    /// Each trial meets the noise and the costs that it would under [`run`](Self::run).
    #[doc(hidden)]
    pub fn run_batch(&self, trials: Range<u64>, learner: &mut dyn BatchLearner) -> Result<Samples, Error> {
        if self.scenario.learner.name != LearnerName::Own {
            return Err(regretta::Error::invalid("the learner", "must be `own` for a batch").into());
        }
        let mut samples = Samples::zeros(self, &trials);
        let progress = &Progress::default();
        let block = |(rows, first_trial)| Block {
            plan: self,
            progress,
            level: Level::Scalar,
            first_trial,
            rows,
            is_deep: false,
        };
        let blocks = samples.values.chunks_mut(self.metrics.len()).zip(trials).map(block).collect();
        match &self.feedback {
            Feedback::Constrained(limited) => {
                play(blocks, |block| Constraints::new(block, limited), learner)?
            }
            _ => play(blocks, Gradients::new, learner)?,
        }
        Ok(samples)
    }
}
