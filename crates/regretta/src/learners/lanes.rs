//! What lets one learner play many independent runs at once, one in each SIMD lane.

use super::Constrained;
use crate::numerics::Real;
use crate::sets::Set;
use crate::{Error, check};

/// A first-order learner's rule, written once for a plain number and for SIMD lanes. It checks nothing.
///
/// Mark `update`, and all that it calls, `#[inline(always)]`. Otherwise the results are the same, but the code
/// is compiled without the CPU's vector instructions.
pub trait Update<R: Real = f64> {
    /// The decision for the coming round.
    fn decision(&self) -> &[R];

    /// Moves to the next round. Without constraints, the feedback has only its `gradient`.
    fn update(&mut self, feedback: Constrained<'_, R>);

    /// The current price of each constraint, if the learner keeps any.
    fn multipliers(&self) -> &[R] {
        &[]
    }
}

/// A learner that can be copied into SIMD lanes of any width, which is all that the simulator needs of it.
pub trait Vectorise {
    /// A copy of this learner in every lane.
    fn in_lanes<R: Real>(&self) -> impl Update<R> + 'static;

    /// [`in_lanes`](Self::in_lanes) behind a pointer, so that one compiled round loop serves every learner.
    fn boxed<R: Real>(&self) -> Box<dyn Update<R>> {
        Box::new(Outlined(self.in_lanes::<R>()))
    }
}

/// A call through a pointer loses the caller's CPU features, and this wrapper brings them back.
struct Outlined<U>(U);

impl<R: Real, U: Update<R>> Update<R> for Outlined<U> {
    fn decision(&self) -> &[R] {
        self.0.decision()
    }

    fn update(&mut self, feedback: Constrained<'_, R>) {
        R::outlined(
            #[inline(always)]
            || self.0.update(feedback),
        );
    }

    fn multipliers(&self) -> &[R] {
        self.0.multipliers()
    }
}

impl<R: Real> Update<R> for Box<dyn Update<R>> {
    fn decision(&self) -> &[R] {
        (**self).decision()
    }

    fn update(&mut self, feedback: Constrained<'_, R>) {
        (**self).update(feedback);
    }

    fn multipliers(&self) -> &[R] {
        (**self).multipliers()
    }
}

/// Replaces the point in each lane by the nearest point of the set. All learners share one compiled copy.
#[inline(always)]
pub fn project<R: Real>(set: &impl Set, point: &mut [R]) {
    R::outlined(
        #[inline(always)]
        || set.project_lanes(point),
    );
}

/// The point of the set nearest the origin, where learners start.
pub(super) fn first_decision(set: &impl Set) -> Vec<f64> {
    let mut point = vec![0.0; set.dimension()];
    set.project(&mut point);
    point
}

/// [`Learner::observe`](super::Learner::observe) for a learner whose feedback is one gradient.
#[inline(always)]
pub(super) fn observe_gradient(learner: &mut impl Update, gradient: &[f64]) -> Result<(), Error> {
    check::vector("gradient", gradient, learner.decision().len())?;
    learner.update(Constrained::new(gradient, &[], &[]));
    Ok(())
}

/// Implements [`Learner`](super::Learner) for an [`Update`] whose feedback is one gradient.
macro_rules! learns_from_gradients {
    ($learner:ident $(<$set:ident>)?) => {
        impl$(<$set: Set>)? $crate::Learner for $learner$(<$set>)? {
            /// The gradient at the decision.
            type Feedback<'a> = &'a [f64];

            fn decide(&self) -> &[f64] {
                self.decision()
            }

            fn observe(&mut self, gradient: &[f64]) -> Result<(), Error> {
                super::lanes::observe_gradient(self, gradient)
            }
        }
    };
}

pub(super) use learns_from_gradients;
