use serde::{Deserialize, Serialize};

use super::lanes::{first_decision, learns_from_gradients};
use super::{Constrained, Real, Registered, Setup, Step, Update, Vectorise, project};
use crate::numerics::vector;
use crate::sets::{AnySet, Set};
use crate::{Error, check};

/// Follow the regularised leader, with each round's regulariser centred on that round's decision.
///
/// - **Setting:** convex losses, of which each round shows one gradient.
/// - **Update:** play the minimiser over the set of `sum <g_s, x> + weight_s |x - x_s|^2 / 2`, where the weights
///   so far add up to 1 over the [`Step`]. Unlike gradient descent, it remembers how far the gradients have
///   pushed beyond the set.
/// - **Guarantee:** with exact gradients, regret at most `D sqrt(2 sum |g|^2)` for the adaptive step and
///   `sum |g_t|^2 / (2 alpha t)` for the paper's; and any [certificate](crate::certificates).
/// - **Source:** McMahan and Streeter (2010).
/// - **Cost:** one projection a round.
///
/// ```
/// use regretta::{Learner, learners::{Ftrl, Step}, sets::Ball};
/// let mut learner = Ftrl::new(Ball::new(1, 1.0)?, Step::Constant { size: 1.0 })?;
/// learner.observe(&[-3.0])?;
/// learner.observe(&[1.0])?;
/// assert_eq!(learner.decide(), [1.0]); // Gradient descent would be back at 0.
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ftrl<S, R = f64> {
    set: S,
    step: Step,
    diameter: f64,
    rounds: u64,
    energy: R,
    /// The last step size.
    size: R,
    /// The minimiser over all of space.
    leader: Vec<R>,
    point: Vec<R>,
}

impl<S: Set> Ftrl<S> {
    /// A learner on `set`.
    pub fn new(set: S, step: Step) -> Result<Self, Error> {
        let point = first_decision(&set);
        let diameter = set.diameter();
        Ok(Self {
            set,
            step: step.checked()?,
            diameter,
            rounds: 0,
            energy: 0.0,
            size: 0.0,
            leader: point.clone(),
            point,
        })
    }
}

impl<S: Set, R: Real> Update<R> for Ftrl<S, R> {
    #[inline(always)]
    fn decision(&self) -> &[R] {
        &self.point
    }

    #[inline(always)]
    fn update(&mut self, feedback: Constrained<'_, R>) {
        self.rounds += 1;
        self.energy += vector::dot(feedback.gradient, feedback.gradient);
        let size = self.step.size(self.rounds, self.diameter, self.energy);
        // The earlier regularisers' share of all the weight.
        let kept = R::select(self.size.above(size), size / self.size, R::splat(1.0));
        self.size = size;
        for ((leader, entry), &slope) in self.leader.iter_mut().zip(&mut self.point).zip(feedback.gradient) {
            *leader = *entry + kept * (*leader - *entry) - size * slope;
            *entry = *leader;
        }
        project(&self.set, &mut self.point);
    }
}

impl<S: Set + Clone + 'static> Vectorise for Ftrl<S> {
    fn in_lanes<R: Real>(&self) -> impl Update<R> + 'static {
        Ftrl {
            set: self.set.clone(),
            step: self.step,
            diameter: self.diameter,
            rounds: self.rounds,
            energy: R::splat(self.energy),
            size: R::splat(self.size),
            leader: vector::splat(&self.leader),
            point: vector::splat(&self.point),
        }
    }
}

learns_from_gradients!(Ftrl<S>);

impl Registered for Ftrl<AnySet> {
    fn from_setup(setup: &Setup) -> Result<Self, Error> {
        Self::new(setup.set.clone(), setup.step_rule())
    }

    fn check_stored(&self) -> Result<(), Error> {
        self.set.validate()?;
        self.step.checked()?;
        check::vector("the stored decision", &self.point, self.set.dimension())?;
        vector::check_length("the stored leader", self.leader.len(), self.point.len())
    }
}
