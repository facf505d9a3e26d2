use serde::{Deserialize, Serialize};

use super::{Learner, Step};
use crate::numerics::{Real, vector};
use crate::sets::Set;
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
        let mut point = vec![0.0; set.dimension()];
        set.project(&mut point);
        Ok(Self { diameter: set.diameter(), set, step: step.checked()?, rounds: 0, energy: 0.0, point })
    }

    /// Moves the coming decision to the point of the set nearest `start`.
    pub fn starting_at(mut self, start: &[f64]) -> Result<Self, Error> {
        check::vector("start", start, self.point.len())?;
        self.point.copy_from_slice(start);
        self.set.project(&mut self.point);
        Ok(self)
    }

    /// A copy of this learner in every lane.
    #[doc(hidden)]
    #[inline(always)]
    pub fn widen<R: Real>(&self) -> Ogd<S, R>
    where
        S: Clone,
    {
        let Self { step, diameter, rounds, .. } = *self;
        let (energy, point) = (R::splat(self.energy), vector::splat(&self.point));
        Ogd { set: self.set.clone(), step, diameter, rounds, energy, point }
    }
}

impl<S: Set, R: Real> Ogd<S, R> {
    /// The decision set.
    pub fn set(&self) -> &S {
        &self.set
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn point(&self) -> &[R] {
        &self.point
    }

    /// One step, with no check of the gradient.
    #[doc(hidden)]
    #[inline(always)]
    pub fn advance(&mut self, gradient: &[R]) {
        self.rounds += 1;
        if matches!(self.step, Step::Adaptive) {
            self.energy += vector::dot(gradient, gradient);
        }
        let size = self.step.size(self.rounds, self.diameter, self.energy);
        for (entry, &slope) in self.point.iter_mut().zip(gradient) {
            *entry -= size * slope;
        }
        self.set.project_lanes(&mut self.point);
    }
}

impl<S: Set> Learner for Ogd<S> {
    /// The gradient at the decision.
    type Feedback<'a> = &'a [f64];

    fn decide(&self) -> &[f64] {
        &self.point
    }

    fn observe(&mut self, gradient: &[f64]) -> Result<(), Error> {
        check::vector("gradient", gradient, self.point.len())?;
        self.advance(gradient);
        Ok(())
    }
}
