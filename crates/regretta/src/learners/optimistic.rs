use serde::{Deserialize, Serialize};

use super::lanes::{first_decision, learns_from_gradients};
use super::{Constrained, Real, Registered, Setup, Step, Update, Vectorise, project};
use crate::numerics::vector;
use crate::sets::{AnySet, Set};
use crate::{Error, check};

/// Optimistic gradient descent, which expects each gradient to repeat the last.
///
/// - **Setting:** convex losses whose gradients change slowly, as in games and on smooth losses that drift.
/// - **Update:** `x <- project(x - step * (2 gradient - last gradient))`. The adaptive [`Step`] counts the
///   changes of the gradient in place of the gradients.
/// - **Guarantee:** with exact gradients and the adaptive step, regret at most `D sqrt(2 sum |g_t - g_{t-1}|^2)`;
///   and any [certificate](crate::certificates).
/// - **Source:** Rakhlin and Sridharan (2013); Joulani, György and Szepesvári (2017).
/// - **Cost:** one projection a round.
///
/// ```
/// use regretta::{Learner, learners::{Optimistic, Step}, sets::Ball};
/// let mut learner = Optimistic::new(Ball::new(1, 1.0)?, Step::Constant { size: 0.25 })?;
/// learner.observe(&[-1.0])?;
/// assert_eq!(learner.decide(), [0.5]);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Optimistic<S, R = f64> {
    set: S,
    step: Step,
    diameter: f64,
    rounds: u64,
    /// The sum of the squared changes of the gradient.
    variation: R,
    last_gradient: Vec<R>,
    point: Vec<R>,
}

impl<S: Set> Optimistic<S> {
    /// A learner on `set`.
    pub fn new(set: S, step: Step) -> Result<Self, Error> {
        Ok(Self {
            step: step.checked()?,
            diameter: set.diameter(),
            rounds: 0,
            variation: 0.0,
            last_gradient: vec![0.0; set.dimension()],
            point: first_decision(&set),
            set,
        })
    }
}

impl<S: Set, R: Real> Update<R> for Optimistic<S, R> {
    #[inline(always)]
    fn decision(&self) -> &[R] {
        &self.point
    }

    #[inline(always)]
    fn update(&mut self, feedback: Constrained<'_, R>) {
        self.rounds += 1;
        for (&slope, &last) in feedback.gradient.iter().zip(&self.last_gradient) {
            self.variation += (slope - last) * (slope - last);
        }
        let size = self.step.size(self.rounds, self.diameter, self.variation);
        for ((entry, last), &slope) in
            self.point.iter_mut().zip(&mut self.last_gradient).zip(feedback.gradient)
        {
            *entry -= size * (slope + (slope - *last));
            *last = slope;
        }
        project(&self.set, &mut self.point);
    }
}

impl<S: Set + Clone + 'static> Vectorise for Optimistic<S> {
    fn in_lanes<R: Real>(&self) -> impl Update<R> + 'static {
        Optimistic {
            set: self.set.clone(),
            step: self.step,
            diameter: self.diameter,
            rounds: self.rounds,
            variation: R::splat(self.variation),
            last_gradient: vector::splat(&self.last_gradient),
            point: vector::splat(&self.point),
        }
    }
}

learns_from_gradients!(Optimistic<S>);

impl Registered for Optimistic<AnySet> {
    fn from_setup(setup: &Setup) -> Result<Self, Error> {
        Self::new(setup.set.clone(), setup.step_rule())
    }

    fn check_stored(&self) -> Result<(), Error> {
        self.set.validate()?;
        self.step.checked()?;
        check::vector("the stored decision", &self.point, self.set.dimension())?;
        vector::check_length("the stored gradient", self.last_gradient.len(), self.point.len())
    }
}
