use serde::{Deserialize, Serialize};

use super::lanes::{first_decision, observe_gradient};
use super::{Constrained, Learner, Registered, Setup, Step, Update, Vectorise, project};
use crate::linalg::kernels::dispatch;
use crate::numerics::{Real, vector};
use crate::sets::{AnySet, Set};
use crate::{Error, check};

/// Projected online gradient descent.
///
/// - **Setting:** convex losses, of which each round shows one gradient, exact or noisy.
/// - **Update:** `x <- project(x - step * gradient)`, from the point of the set nearest the origin.
/// - **Guarantee:** that of its [`Step`], and any [certificate](crate::certificates).
/// - **Source:** Zinkevich (2003); Hazan, Agarwal and Kale (2007).
/// - **Cost:** one projection a round.
///
/// ```
/// use regretta::{Learner, learners::{Ogd, Step}, sets::Ball};
/// let mut learner = Ogd::new(Ball::new(1, 1.0)?, Step::Paper { strong_convexity: 1.0 })?;
/// for target in [0.2, 0.4] {
///     let gradient = learner.decide()[0] - target;
///     learner.observe(&[gradient])?;
/// }
/// assert!((learner.decide()[0] - 0.3).abs() < 1e-12);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ogd<S, R = f64> {
    set: S,
    step: Step,
    diameter: f64,
    rounds: u64,
    energy: R,
    point: Vec<R>,
}

impl<S: Set> Ogd<S> {
    /// A learner on `set`.
    pub fn new(set: S, step: Step) -> Result<Self, Error> {
        let point = first_decision(&set);
        Ok(Self { diameter: set.diameter(), set, step: step.checked()?, rounds: 0, energy: 0.0, point })
    }

    /// Moves the coming decision to the point of the set nearest `start`.
    pub fn starting_at(mut self, start: &[f64]) -> Result<Self, Error> {
        check::vector("start", start, self.point.len())?;
        self.point.copy_from_slice(start);
        self.set.project(&mut self.point);
        Ok(self)
    }

    /// Refuses a stored copy whose lengths or settings do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.set.validate()?;
        self.step.checked()?;
        check::vector("the stored decision", &self.point, self.set.dimension())
    }

    pub(super) fn widen<R: Real>(&self) -> Ogd<S, R>
    where
        S: Clone,
    {
        Ogd {
            set: self.set.clone(),
            step: self.step,
            diameter: self.diameter,
            rounds: self.rounds,
            energy: R::splat(self.energy),
            point: vector::splat(&self.point),
        }
    }
}

impl<S: Set, R: Real> Ogd<S, R> {
    /// The decision set.
    pub fn set(&self) -> &S {
        &self.set
    }

    pub(super) fn step(&self) -> Step {
        self.step
    }

    /// The size of the last step.
    #[inline(always)]
    pub(super) fn step_size(&self) -> R {
        self.step.size(self.rounds, self.diameter, self.energy)
    }

    /// One step, with no check of the gradient.
    #[inline(always)]
    pub(crate) fn advance(&mut self, gradient: &[R]) {
        self.descend(gradient);
        project(&self.set, &mut self.point);
    }

    /// The same, with a copy of the projection in the caller: for rounds so light that a call would show.
    #[inline(always)]
    pub(super) fn advance_inline(&mut self, gradient: &[R]) {
        self.descend(gradient);
        self.set.project_lanes(&mut self.point);
    }

    #[inline(always)]
    fn descend(&mut self, gradient: &[R]) {
        self.rounds += 1;
        if matches!(self.step, Step::Adaptive) {
            self.energy += vector::dot(gradient, gradient);
        }
        let size = self.step_size();
        for (entry, &slope) in self.point.iter_mut().zip(gradient) {
            *entry -= size * slope;
        }
    }
}

impl<S: Set> Learner for Ogd<S> {
    /// The gradient at the decision.
    type Feedback<'a> = &'a [f64];

    fn decide(&self) -> &[f64] {
        &self.point
    }

    fn observe(&mut self, gradient: &[f64]) -> Result<(), Error> {
        dispatch(
            #[inline(always)]
            || observe_gradient(self, gradient),
        )
    }
}

impl<S: Set, R: Real> Update<R> for Ogd<S, R> {
    #[inline(always)]
    fn decision(&self) -> &[R] {
        &self.point
    }

    #[inline(always)]
    fn update(&mut self, feedback: Constrained<'_, R>) {
        self.advance(feedback.gradient);
    }
}

impl<S: Set + Clone + 'static> Vectorise for Ogd<S> {
    fn in_lanes<R: Real>(&self) -> impl Update<R> + 'static {
        self.widen()
    }
}

impl Registered for Ogd<AnySet> {
    fn from_setup(setup: &Setup) -> Result<Self, Error> {
        Self::new(setup.set.clone(), setup.step_rule())
    }

    fn check_stored(&self) -> Result<(), Error> {
        self.validate()
    }
}
