use serde::{Deserialize, Serialize};

use super::{Constrained, Learner, Ogd, Step, Update, Vectorise};
use crate::numerics::{Real, vector};
use crate::sets::Set;
use crate::{Error, check};

/// What a multiplier grows by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DualUpdate {
    /// The constraint's value at the decision played, as in the paper.
    Observed,
    /// The constraint's tangent at the next decision (Yu, Neely and Wei, 2017).
    DriftPlusPenalty,
    /// As `Observed`, but the decision pays each multiplier plus a multiple of its constraint's present value, as
    /// in an augmented Lagrangian. That damps the swings of the other two, so the decision itself settles. B4
    /// does not cover it.
    Damped,
}

/// The constant step sizes of [`PrimalDual`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DualSteps {
    /// The decision's step.
    pub primal: f64,
    /// The multipliers' step.
    pub dual: f64,
}

impl DualSteps {
    /// Steps of your choice.
    pub fn new(primal: f64, dual: f64) -> Result<Self, Error> {
        Ok(Self {
            primal: check::positive("primal step", primal)?,
            dual: check::positive("dual step", dual)?,
        })
    }

    /// `D / (G sqrt T)` and `1 / sqrt T`, which keep regret and violation of order `sqrt T`.
    pub fn balanced(diameter: f64, gradient_bound: f64, horizon: u64) -> Result<Self, Error> {
        let root = check::count("horizon", horizon)?.sqrt();
        Self::new(diameter / (check::positive("gradient_bound", gradient_bound)? * root), 1.0 / root)
    }

    /// The paper's `D / ((G + B L sqrt T) sqrt T)` and `1 / sqrt T`. **No guarantee:** the first is of order
    /// `1 / T`, and the regret can grow like `T`.
    pub fn as_printed(
        diameter: f64,
        gradient_bound: f64,
        constraint_bound: f64,
        constraint_lipschitz: f64,
        horizon: u64,
    ) -> Result<Self, Error> {
        let pull = constraint_bound * constraint_lipschitz * (horizon as f64).sqrt();
        Self::balanced(diameter, gradient_bound + pull, horizon)
    }
}

/// Primal-dual gradient descent for long-run constraints.
///
/// - **Setting:** convex losses and constraints. The constraints must hold on average, not in every round.
/// - **Update:** a projected step on `f + sum multiplier_i q_i`; then each multiplier takes its
///   [`DualUpdate`] and is cut off at 0.
/// - **Guarantee:** certificate C4, and but for the damped update [B4](crate::bounds::ConstrainedProblem).
/// - **Source:** the paper's section 4.3; Yu, Neely and Wei (2017).
/// - **Cost:** one projection and `O(constraints * dimension)` a round.
///
/// ```
/// use regretta::{Learner, learners::*, sets::BoxSet};
/// // Minimise -x on [0, 1], with x <= 0.5 in the long run.
/// let steps = DualSteps::balanced(1.0, 1.0, 10_000)?;
/// let mut learner = PrimalDual::new(BoxSet::cube(1, 0.0, 1.0)?, 1, steps, DualUpdate::DriftPlusPenalty)?;
/// let mut violation = 0.0;
/// for _ in 0..10_000 {
///     let value = learner.decide()[0] - 0.5;
///     violation += value;
///     learner.observe(Constrained::new(&[-1.0], &[value], &[1.0]))?;
/// }
/// assert!(violation < 200.0);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PrimalDual<S, R = f64> {
    primal: Ogd<S, R>,
    dual_step: f64,
    update: DualUpdate,
    multipliers: Vec<R>,
    direction: Vec<R>,
    movement: Vec<R>,
}

impl<S: Set> PrimalDual<S> {
    /// A learner on `set` under this many constraints, with all multipliers at 0.
    pub fn new(set: S, constraints: usize, steps: DualSteps, update: DualUpdate) -> Result<Self, Error> {
        Constrained::check_size(set.dimension(), constraints)?;
        let zeros = vec![0.0; set.dimension()];
        Ok(Self {
            primal: Ogd::new(set, Step::Constant { size: steps.primal })?,
            dual_step: check::positive("dual step", steps.dual)?,
            update,
            multipliers: vec![0.0; constraints],
            direction: zeros.clone(),
            movement: zeros,
        })
    }

    /// Refuses a stored copy whose lengths or settings do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.primal.validate()?;
        let dimension = self.primal.set().dimension();
        check::positive("dual step", self.dual_step)?;
        Constrained::check_size(dimension, self.multipliers.len())?;
        vector::check_length("the stored direction", self.direction.len(), dimension)?;
        vector::check_length("the stored movement", self.movement.len(), dimension)
    }
}

impl<S: Set + Clone + 'static> Vectorise for PrimalDual<S> {
    fn in_lanes<R: Real>(&self) -> impl Update<R> + 'static {
        PrimalDual {
            primal: self.primal.widen(),
            dual_step: self.dual_step,
            update: self.update,
            multipliers: vector::splat(&self.multipliers),
            direction: vector::splat(&self.direction),
            movement: vector::splat(&self.movement),
        }
    }
}

impl<S: Set, R: Real> PrimalDual<S, R> {
    /// The current price of each constraint.
    #[inline(always)]
    pub fn multipliers(&self) -> &[R] {
        &self.multipliers
    }

    #[inline(always)]
    pub(crate) fn point(&self) -> &[R] {
        self.primal.decision()
    }

    /// Near a constraint with normal `a`, the decision and the multiplier swing like a spring of frequency
    /// `|a| sqrt(primal step * dual step)`. The weight on the constraint's value is its critical damping.
    #[inline(always)]
    fn aim_damped(&mut self, feedback: Constrained<'_, R>) {
        let rows = feedback.gradients.chunks(self.direction.len());
        let constraints = self.multipliers.iter().zip(feedback.values).zip(rows);
        let mut stiffness = R::splat(1e-200);
        for ((&multiplier, &value), normal) in constraints.clone() {
            let is_active = multiplier.at_least(value).above(R::zero());
            stiffness += R::select(is_active, vector::dot(normal, normal), R::zero());
        }
        let weight = (R::splat(4.0 * self.dual_step) / self.primal.step_size()).sqrt() / stiffness.sqrt();
        self.direction.copy_from_slice(feedback.gradient);
        for ((&multiplier, &value), normal) in constraints {
            vector::add_scaled(
                &mut self.direction,
                (multiplier + weight * value).at_least(R::zero()),
                normal,
            );
        }
    }

    /// One step, with no check of the feedback.
    #[inline(always)]
    pub(crate) fn advance(&mut self, feedback: Constrained<'_, R>) {
        let dimension = self.direction.len();
        if self.update == DualUpdate::Damped {
            self.aim_damped(feedback);
        } else {
            for (index, (entry, &slope)) in self.direction.iter_mut().zip(feedback.gradient).enumerate() {
                let mut sum = slope;
                for (constraint, &multiplier) in self.multipliers.iter().enumerate() {
                    sum += multiplier * feedback.gradients[constraint * dimension + index];
                }
                *entry = sum;
            }
        }
        let looks_ahead = self.update == DualUpdate::DriftPlusPenalty;
        if looks_ahead {
            self.movement.copy_from_slice(self.primal.decision());
        }
        self.primal.advance(&self.direction);
        if looks_ahead {
            for (entry, &next) in self.movement.iter_mut().zip(self.primal.decision()) {
                *entry = next - *entry;
            }
        }
        for (constraint, (multiplier, &value)) in self.multipliers.iter_mut().zip(feedback.values).enumerate()
        {
            let mut growth = value;
            if looks_ahead {
                growth += vector::dot(&feedback.gradients[constraint * dimension..], &self.movement);
            }
            *multiplier = (*multiplier + growth.times(self.dual_step)).at_least(R::zero());
        }
    }
}

impl<S: Set, R: Real> Update<R> for PrimalDual<S, R> {
    #[inline(always)]
    fn decision(&self) -> &[R] {
        self.point()
    }

    #[inline(always)]
    fn update(&mut self, feedback: Constrained<'_, R>) {
        self.advance(feedback);
    }

    fn multipliers(&self) -> &[R] {
        &self.multipliers
    }
}

impl<S: Set> Learner for PrimalDual<S> {
    type Feedback<'a> = Constrained<'a>;

    fn decide(&self) -> &[f64] {
        self.point()
    }

    fn observe(&mut self, feedback: Constrained<'_>) -> Result<(), Error> {
        feedback.check(self.direction.len(), self.multipliers.len())?;
        self.advance(feedback);
        Ok(())
    }
}
