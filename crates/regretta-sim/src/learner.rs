//! Any first-order learner behind a pointer, so that each round loop is compiled once for all of them.

use std::any::Any;

use regretta::learners::{Constrained, Update, Vectorise, project};
use regretta::numerics::{Real, vector};
use regretta::sets::Set;

use crate::kernel::{Block, Progress};
use crate::lanes::{Job, Lanes};
use crate::scenario::LearnerName;
use crate::{Error, Level, Plan};

/// [`Vectorise`] without its type parameter, which a trait object cannot have.
pub(crate) trait Factory: Send + Sync {
    /// A `Box<dyn Update<L>>`, for the lanes `L` of this level.
    fn start(&self, level: Level) -> Box<dyn Any>;
}

impl<V: Vectorise + Send + Sync> Factory for V {
    fn start(&self, level: Level) -> Box<dyn Any> {
        struct Start<'a, V>(&'a V);

        impl<V: Vectorise> Job for Start<'_, V> {
            type Output = Box<dyn Any>;

            fn run<L: Lanes>(self) -> Box<dyn Any> {
                Box::new(self.0.boxed::<L>())
            }
        }
        level.dispatch(Start(self))
    }
}

/// The plan's learner in each lane of the block, before its first round.
pub(crate) fn start<'a, L: Lanes>(block: &Block<'a, '_>) -> Box<dyn Update<L> + 'a> {
    let factory = block.plan.learner.as_ref().expect("a plan without a learner is refused before it runs");
    let started = factory.start(block.level).downcast::<Box<dyn Update<L>>>();
    let learner = *started.expect("the block and the factory are at the same level");
    if block.plan.scenario.learner.name != LearnerName::Own {
        return learner;
    }
    let mut checked = Checked { learner, gate: Gate::new(block), progress: block.progress };
    checked.admit();
    Box::new(checked)
}

/// Certificates hold only for decisions in the set, so those of a user's learner pass through here.
pub(crate) struct Gate<'a, R> {
    plan: &'a Plan,
    first_trial: u64,
    trials: usize,
    round: u64,
    /// How far outside the set rounding may put a decision, as in [`Set::contains`].
    tolerance: f64,
    /// A decision longer than this, or with a NaN, is not worth projecting.
    longest: f64,
    /// The decision as it is played.
    pub(crate) admitted: Vec<R>,
}

impl<'a, R: Real> Gate<'a, R> {
    pub(crate) fn new(block: &Block<'a, '_>) -> Self {
        let plan = block.plan;
        let reach = plan.geometry().reach();
        Self {
            plan,
            first_trial: block.first_trial,
            trials: block.trials(),
            round: 0,
            tolerance: 1e-9 * plan.set.diameter() + 4.0 * f64::EPSILON * reach,
            longest: 2.0 * reach,
            admitted: vector::splat(plan.set.enclosing_ball().centre()),
        }
    }

    /// Takes the next round's decision.
    #[inline(always)]
    pub(crate) fn admit(&mut self, decision: &[R]) -> Result<(), Error> {
        self.round += 1;
        if decision.len() != self.admitted.len() {
            return Err(Error::OutsideSet { trial: self.first_trial, round: self.round });
        }
        self.require_below(vector::dot(decision, decision), self.longest)?;
        self.admitted.copy_from_slice(decision);
        project(&self.plan.set, &mut self.admitted);
        let mut square = R::zero();
        for (&chosen, &nearest) in decision.iter().zip(&self.admitted) {
            square += (chosen - nearest) * (chosen - nearest);
        }
        self.require_below(square, self.tolerance)
    }

    #[inline(always)]
    fn require_below(&self, square: R, length: f64) -> Result<(), Error> {
        // Written so that a NaN fails.
        let fails = R::select(R::splat(length * length).above(square), R::zero(), R::splat(1.0));
        if R::any(fails.above(R::zero()))
            && let Some(lane) = (0..self.trials).find(|&lane| fails.lane(lane) > 0.0)
        {
            return Err(Error::OutsideSet { trial: self.first_trial + lane as u64, round: self.round });
        }
        Ok(())
    }
}

struct Checked<'a, L: Real> {
    learner: Box<dyn Update<L>>,
    gate: Gate<'a, L>,
    progress: &'a Progress,
}

impl<L: Real> Checked<'_, L> {
    fn admit(&mut self) {
        // The decision after the last round is never played.
        if self.gate.round == self.gate.plan.scenario.horizon {
            return;
        }
        let admitted = L::outlined(
            #[inline(always)]
            || self.gate.admit(self.learner.decision()),
        );
        if let Err(error) = admitted {
            self.progress.fail(error);
        }
    }
}

impl<L: Real> Update<L> for Checked<'_, L> {
    fn decision(&self) -> &[L] {
        &self.gate.admitted
    }

    fn update(&mut self, feedback: Constrained<'_, L>) {
        self.learner.update(feedback);
        self.admit();
    }

    fn multipliers(&self) -> &[L] {
        self.learner.multipliers()
    }
}
