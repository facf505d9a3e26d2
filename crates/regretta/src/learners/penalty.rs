use serde::{Deserialize, Serialize};

use super::{Constrained, Learner, Ogd, Real, Step, Update, Vectorise};
use crate::numerics::vector;
use crate::sets::Set;
use crate::{Error, check};

/// Keeps the price finite when no decision meets the constraints. When one does, the exponent stays below
/// `ln(3 + sqrt(T / 2))`.
const MAX_EXPONENT: f64 = 60.0;

/// A learner for constraints that an adversary chooses, where slack in one round pays for nothing in another.
///
/// - **Setting:** convex losses and constraints, all with exact gradients of norm at most `G`. Some fixed
///   decision meets every constraint in every round. No margin is needed.
/// - **Update:** adaptive gradient descent on the loss plus `exp(Q / (2 A))` times the most violated constraint.
///   `Q` sums each round's largest violation, and `A = G D sqrt(2 T)`.
/// - **Guarantee:** regret at most `2 A` against every such decision, and `Q <= 2 A ln(3 + sqrt(T / 2))`; and
///   certificate C4.
/// - **Source:** Sinha and Vaze (2024).
/// - **Cost:** one projection, one exponential and `O(constraints * dimension)` a round.
///
/// ```
/// use regretta::{Learner, learners::*, sets::BoxSet};
/// // Minimise -x on [0, 1], with x <= 0.5 in every round.
/// let mut learner = ExponentialPenalty::new(BoxSet::cube(1, 0.0, 1.0)?, 1, 1.0, 10_000)?;
/// for _ in 0..10_000 {
///     let value = learner.decide()[0] - 0.5;
///     learner.observe(Constrained::new(&[-1.0], &[value], &[1.0]))?;
/// }
/// assert!((learner.decide()[0] - 0.5).abs() < 0.01);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExponentialPenalty<S, R = f64> {
    descent: Ogd<S, R>,
    constraints: usize,
    /// `1 / (2 A)`.
    rate: f64,
    violation: R,
    direction: Vec<R>,
}

impl<S: Set> ExponentialPenalty<S> {
    /// A learner on `set` under this many constraints. `gradient_bound` is on the losses' gradients and on the
    /// constraints'.
    pub fn new(set: S, constraints: usize, gradient_bound: f64, horizon: u64) -> Result<Self, Error> {
        let range =
            check::positive("gradient_bound", gradient_bound)? * check::positive("diameter", set.diameter())?;
        Ok(Self {
            constraints: Constrained::check_size(set.dimension(), constraints)?,
            rate: 0.5 / (range * (2.0 * check::count("horizon", horizon)?).sqrt()),
            violation: 0.0,
            direction: vec![0.0; set.dimension()],
            descent: Ogd::new(set, Step::Adaptive)?,
        })
    }

    /// Refuses a stored copy whose lengths or settings do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.descent.validate()?;
        Constrained::check_size(self.direction.len(), self.constraints)?;
        vector::check_length("the stored direction", self.direction.len(), self.descent.set().dimension())
    }
}

impl<S: Set, R: Real> Update<R> for ExponentialPenalty<S, R> {
    #[inline(always)]
    fn decision(&self) -> &[R] {
        self.descent.decision()
    }

    #[inline(always)]
    fn update(&mut self, feedback: Constrained<'_, R>) {
        let mut worst = R::zero();
        self.direction.fill(R::zero());
        for (&value, gradient) in feedback.values.iter().zip(feedback.gradients.chunks(self.direction.len()))
        {
            let is_worse = value.above(worst);
            worst = worst.at_least(value);
            for (entry, &slope) in self.direction.iter_mut().zip(gradient) {
                *entry = R::select(is_worse, slope, *entry);
            }
        }
        self.violation += worst;
        let price = self.violation.times(self.rate).at_most(R::splat(MAX_EXPONENT)).map(libm::exp);
        for (entry, &slope) in self.direction.iter_mut().zip(feedback.gradient) {
            *entry = slope + price * *entry;
        }
        self.descent.advance(&self.direction);
    }
}

impl<S: Set + Clone + 'static> Vectorise for ExponentialPenalty<S> {
    fn in_lanes<R: Real>(&self) -> impl Update<R> + 'static {
        ExponentialPenalty {
            descent: self.descent.widen(),
            constraints: self.constraints,
            rate: self.rate,
            violation: R::splat(self.violation),
            direction: vector::splat(&self.direction),
        }
    }
}

impl<S: Set> Learner for ExponentialPenalty<S> {
    type Feedback<'a> = Constrained<'a>;

    fn decide(&self) -> &[f64] {
        self.decision()
    }

    fn observe(&mut self, feedback: Constrained<'_>) -> Result<(), Error> {
        feedback.check(self.direction.len(), self.constraints)?;
        self.update(feedback);
        Ok(())
    }
}
