mod plain;
mod statement;
mod validation;

use std::borrow::Cow;
use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::constraints::infeasible;
use super::estimate::{Estimate, reach};
use super::knowledge::check_gradient_bound;
use super::sums::{Functions, Sums};
use super::{ConstraintLaw, Formula, Gradients, Limits, Violations, wide};
use crate::Status::Assumed;
use crate::learners::Constrained;
use crate::linalg::kernels::dispatch;
use crate::numerics::rounding::{UNDERFLOW, rounding};
use crate::numerics::saddle::Quadratic;
use crate::numerics::vector;
use crate::sets::Set;
use crate::{Assumption, Error, Guarantee, check};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Constraints {
    law: ConstraintLaw,
    violations: Violations,
}

/// What a round adds to the sums besides its vectors. All books that hold the round share it.
#[derive(Clone, Debug)]
pub(crate) struct Measures {
    /// The decision's distance from the set.
    pub(super) outside: f64,
    /// For C3, the squared distance from the gradient to the mean of the earlier ones.
    pub(super) surprise: Option<f64>,
    norm: f64,
    /// The checked assumption that it breaks.
    pub(crate) breach: Option<String>,
}

/// Certifies the regret of any run from its decisions and gradients, in memory that does not grow.
///
/// A decision outside the set, or a gradient above a stated bound, withdraws the certificate for good.
///
/// ```
/// use regretta::{certificates::{Certifier, Gradients}, sets::Ball};
/// // The loss (x - 1)^2 / 2, twice, for a learner that plays 0.
/// let mut certifier = Certifier::new(Ball::new(1, 1.0)?, 1.0, Gradients::Exact, 0.05)?;
/// certifier.record(&[0.0], &[-1.0])?;
/// certifier.record(&[0.0], &[-1.0])?;
/// // The regret is 1. The rest is the allowance for rounding.
/// assert!((1.0..1.0 + 1e-12).contains(&certifier.certificate().value.unwrap()));
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Certifier<S> {
    set: S,
    strong_convexity: f64,
    gradients: Gradients,
    delta: f64,
    gradient_bound: Option<f64>,
    rounds: u64,
    mean: Vec<f64>,
    norm_sum: f64,
    constraints: Option<Constraints>,
    breach: Option<String>,
    tolerance: Option<f64>,
    /// `None` before the first round.
    sums: Option<Sums>,
    /// What the sums rest on beyond the settings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    conditions: Vec<Assumption>,
}

impl<S: Set> Certifier<S> {
    /// A certifier for losses of the given strong convexity (0 for merely convex ones), whose certificate
    /// may fail with probability `delta`.
    pub fn new(set: S, strong_convexity: f64, gradients: Gradients, delta: f64) -> Result<Self, Error> {
        let certifier = Self {
            strong_convexity: check::non_negative("strong_convexity", strong_convexity)?,
            gradients: gradients.checked()?,
            delta: check::probability("delta", delta)?,
            gradient_bound: None,
            rounds: 0,
            mean: vec![0.0; set.dimension()],
            norm_sum: 0.0,
            constraints: None,
            breach: None,
            tolerance: None,
            sums: None,
            conditions: Vec::new(),
            set,
        };
        match gradients {
            Gradients::Bounded { gradient_bound } => certifier.with_gradient_bound(gradient_bound),
            _ => Ok(certifier),
        }
    }

    /// States a bound on the norm of every gradient, true or seen. Those seen are checked in each round.
    pub fn with_gradient_bound(mut self, bound: f64) -> Result<Self, Error> {
        self.require_fresh()?;
        check_gradient_bound(&self.set, self.strong_convexity, bound)?;
        self.gradient_bound = Some(self.gradient_bound.map_or(bound, |earlier| earlier.min(bound)));
        Ok(self)
    }

    /// Makes it certificate C4: the comparator must meet `count` convex long-run constraints.
    pub fn with_constraints(mut self, count: usize, law: ConstraintLaw) -> Result<Self, Error> {
        self.require_fresh()?;
        check::non_negative("constraint noise", law.noise())?;
        Constrained::check_size(self.set.dimension(), count)?;
        self.constraints = Some(Constraints { law, violations: Violations::new(count) });
        Ok(self)
    }

    /// Accepts decisions up to `distance` outside the set, as a log with few digits has them. The certificate
    /// pays for how far outside each one is, so it holds for the decision and for its nearest point in the set.
    ///
    /// A `distance` below what [`Set::contains`] allows by default is raised to that.
    pub(crate) fn with_tolerance(mut self, distance: f64) -> Result<Self, Error> {
        self.require_fresh()?;
        let ball = self.set.enclosing_ball();
        let least =
            1e-9 * self.set.diameter() + rounding(4.0) * (vector::norm(ball.centre()) + ball.radius());
        self.tolerance = Some(check::non_negative("tolerance", distance)?.max(least));
        Ok(self)
    }

    /// One with the same settings and no rounds, which may spend a share of `delta`.
    pub(crate) fn fresh(&self, share: f64) -> Self
    where
        S: Clone,
    {
        let empty = |held: &Constraints| Constraints {
            violations: Violations::new(held.violations.count()),
            ..*held
        };
        Self {
            set: self.set.clone(),
            delta: self.delta * share,
            rounds: 0,
            mean: vec![0.0; self.mean.len()],
            norm_sum: 0.0,
            constraints: self.constraints.as_ref().map(empty),
            breach: None,
            sums: None,
            conditions: Vec::new(),
            ..*self
        }
    }

    fn constraint_count(&self) -> usize {
        self.constraints.as_ref().map_or(0, |held| held.violations.count())
    }

    fn require_fresh(&self) -> Result<(), Error> {
        if self.rounds() == 0 {
            Ok(())
        } else {
            Err(Error::invalid("a setting", "must be made before the first round"))
        }
    }

    /// Adds a round of a run without constraints.
    pub fn record(&mut self, decision: &[f64], gradient: &[f64]) -> Result<(), Error> {
        self.record_constrained(decision, Constrained::new(gradient, &[], &[]))
    }

    /// Adds a round of a run with constraints.
    pub fn record_constrained(&mut self, decision: &[f64], feedback: Constrained<'_>) -> Result<(), Error> {
        let earlier = self.sums.iter().flat_map(Sums::gradients);
        let measures = self.measure(decision, feedback, (self.rounds, earlier))?;
        self.add(decision, feedback, &measures);
        Ok(())
    }

    /// Checks and measures a round. `earlier` has the number of the rounds before it, and the sum of their gradients.
    pub(crate) fn measure(
        &self,
        decision: &[f64],
        feedback: Constrained<'_>,
        (rounds, earlier): (u64, impl Iterator<Item = f64>),
    ) -> Result<Measures, Error> {
        check::vector("decision", decision, self.set.dimension())?;
        feedback.check(decision.len(), self.constraint_count())?;
        let (norm, outside) = (wide::norm(feedback.gradient), self.set.distance(decision));
        let surprise = matches!(self.gradients, Gradients::Bounded { .. }).then(|| {
            let share = 1.0 / rounds.max(1) as f64;
            let mut surprise = feedback.gradient.to_vec();
            zip(&mut surprise, earlier).for_each(|(entry, sum)| *entry -= share * sum);
            wide::dot(&surprise, &surprise)
        });
        Ok(Measures {
            outside,
            surprise,
            norm,
            breach: self.find_breach(rounds + 1, decision, outside, norm),
        })
    }

    fn find_breach(&self, round: u64, decision: &[f64], outside: f64, norm: f64) -> Option<String> {
        let is_inside = match self.tolerance {
            Some(tolerance) => outside <= tolerance,
            None => outside <= 1e-9 * self.set.diameter() || self.set.contains(decision),
        };
        if !is_inside {
            return Some(format!("the decision of round {round} is outside the set"));
        }
        let bound = self.gradient_bound.filter(|bound| norm > bound * (1.0 + 1e-12))?;
        Some(format!("the gradient of round {round} has norm {norm}, above the bound {bound}"))
    }

    /// Adds a round that was measured.
    pub(crate) fn add(&mut self, decision: &[f64], feedback: Constrained<'_>, measures: &Measures) {
        let count = self.constraint_count();
        self.sums.get_or_insert_with(|| Sums::new(decision, count)).record(decision, feedback, measures);
        self.constraints.iter_mut().for_each(|held| held.violations.record(feedback.values));
        self.count(1, decision, measures.norm, measures.breach.as_deref());
    }

    /// Adds the rounds of a certifier with the same settings, whatever its `delta`.
    pub(crate) fn merge(&mut self, other: &Self) {
        match (&mut self.sums, &other.sums) {
            (_, None) => return,
            (None, sums) => self.sums.clone_from(sums),
            (Some(own), Some(sums)) => own.merge(sums),
        }
        zip(&mut self.constraints, &other.constraints)
            .for_each(|(own, other)| own.violations.merge(&other.violations));
        self.conditions.extend_from_slice(&other.conditions);
        self.count(other.rounds, &other.mean, other.norm_sum, other.breach());
    }

    fn count(&mut self, rounds: u64, mean: &[f64], norm_sum: f64, breach: Option<&str>) {
        self.rounds += rounds;
        let share = rounds as f64 / self.rounds as f64;
        dispatch(
            #[inline(always)]
            || zip(&mut self.mean, mean).for_each(|(own, other)| *own += (other - *own) * share),
        );
        self.norm_sum += norm_sum;
        breach.into_iter().for_each(|reason| self.withdraw(reason));
    }

    pub(crate) fn withdraw(&mut self, reason: &str) {
        self.breach.get_or_insert_with(|| reason.to_owned());
    }

    fn sums(&self) -> Cow<'_, Sums> {
        let empty = || Cow::Owned(Sums::new(self.set.enclosing_ball().centre(), self.constraint_count()));
        self.sums.as_ref().map_or_else(empty, Cow::Borrowed)
    }

    /// The number of rounds recorded.
    pub fn rounds(&self) -> u64 {
        self.rounds
    }

    /// The mean of the decisions recorded.
    pub fn average(&self) -> &[f64] {
        &self.mean
    }

    /// Why the certificate is withdrawn, if a round broke a checked assumption.
    pub fn breach(&self) -> Option<&str> {
        self.breach.as_deref()
    }

    /// The failure probabilities spent on the gradients' noise and on the constraints'.
    fn deltas(&self) -> (f64, f64) {
        let noisy = [
            self.gradients != Gradients::Exact,
            self.constraints.as_ref().is_some_and(|held| held.law.noise() > 0.0),
        ];
        let share = if noisy == [true, true] { self.delta / 2.0 } else { self.delta };
        noisy.map(|spends| if spends { share } else { 0.0 }).into()
    }

    /// Linear functions that are at most 0 at the comparator.
    fn comparator_limits(&self, constraints: &[Estimate], rounds: u64) -> Vec<Quadratic> {
        let Some((held, first)) = self.constraints.as_ref().zip(constraints.first()) else {
            return Vec::new();
        };
        let delta = self.deltas().1;
        let noise = if delta > 0.0 { held.law.allowance(rounds, constraints.len(), delta) } else { 0.0 };
        let reach = reach(&self.set, &first.quadratic.anchor);
        let limit = |estimate: &Estimate| {
            let mut limit = estimate.clone().lowered(reach);
            limit.constant -= noise;
            limit
        };
        constraints.iter().map(limit).collect()
    }

    /// The certificate's number; `None` if the constraints are infeasible.
    fn value(&self, functions: &Functions) -> Option<f64> {
        let limits = self.comparator_limits(&functions.constraints, functions.rounds);
        let Self { strong_convexity, gradients, .. } = *self;
        Formula { set: &self.set, strong_convexity, gradients, delta: self.deltas().0 }
            .value(functions, &limits)
    }

    /// The sum of the gradients' norms times the farthest that a comparator can be from a decision.
    fn trivial(&self, sums: &Sums) -> f64 {
        let rounds = self.rounds() as f64;
        let norm_sum = match self.gradients {
            Gradients::Exact => self.norm_sum,
            _ => self.gradient_bound.map_or(f64::INFINITY, |bound| bound * rounds),
        };
        if norm_sum == 0.0 {
            return 0.0;
        }
        let farthest = self.set.diameter() + 2.0 * sums.displacement();
        norm_sum * farthest * (1.0 + rounding(rounds + self.set.dimension() as f64 + 4.0)) + UNDERFLOW
    }

    /// A bound on the regret so far. Unless a horizon was named, it may be read in every round and acted on.
    pub fn certificate(&self) -> Guarantee {
        let rounds = self.rounds();
        if let Some(breach) = &self.breach {
            return self.statement(0.0).withdraw(breach);
        }
        if let Some(Constraints { law: ConstraintLaw::IndependentAt { horizon, .. }, .. }) = self.constraints
            && horizon != rounds
        {
            return self
                .statement(0.0)
                .withdraw(format!("it holds at round {horizon} only, and this is round {rounds}"));
        }
        let sums = self.sums();
        let Some(value) = self.value(&sums.functions(rounds)) else {
            return self
                .statement(0.0)
                .withdraw("the constraints are infeasible: no fixed decision meets them all");
        };
        self.statement(value + 0.0).capped_at(self.trivial(&sums))
    }

    /// A bound on `F(average) - min F`, if each gradient is an unbiased sample of the gradient of one convex
    /// `F`, with the sampling counted as noise. Stopping once it is below a level is a valid stopping rule.
    ///
    /// ```
    /// use regretta::{Learner, certificates::*, learners::*, sets::Ball};
    /// use rand::{Rng, SeedableRng};
    /// let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    /// let mut learner = Ogd::new(Ball::new(1, 1.0)?, Step::Paper { strong_convexity: 1.0 })?;
    /// let bounded = Gradients::Bounded { gradient_bound: 2.0 };
    /// let mut certifier = Certifier::new(Ball::new(1, 1.0)?, 1.0, bounded, 0.05)?;
    /// while certifier.excess_risk().value.is_none_or(|risk| risk > 0.1) {
    ///     let gradient = [learner.decide()[0] - random.random_range(0.0..1.0)];
    ///     certifier.record(learner.decide(), &gradient)?;
    ///     learner.observe(&gradient)?;
    /// }
    /// assert!((certifier.average()[0] - 0.5).powi(2) / 2.0 <= 0.1);
    /// # Ok::<(), regretta::Error>(())
    /// ```
    pub fn excess_risk(&self) -> Guarantee {
        let mut risk = self.certificate().assuming(
            Assumed,
            "each gradient comes from a fresh, independent sample of one fixed expected loss",
        );
        risk.comparator = "the minimiser of the expected loss".to_owned();
        if self.constraints.is_some() {
            return risk.withdraw("it is not defined under long-run constraints");
        } else if self.gradients == Gradients::Exact {
            return risk
                .withdraw("sampled gradients are not exact: give their noise level or a bound on them");
        } else if self.rounds() == 0 {
            return risk.withdraw("no round has been played");
        }
        for total in risk.value.iter_mut().chain(&mut risk.trivial).chain(risk.terms.values_mut()) {
            *total /= self.rounds() as f64;
        }
        risk
    }

    /// How the constraints stand, with no verdict on their feasibility, which needs a solve.
    pub(crate) fn violations(&self) -> Option<Limits> {
        Some(self.constraints.as_ref()?.violations.limits(0).with_totals(self.sums().totals()))
    }

    /// How the constraints stand, if there are any.
    pub fn limits(&self) -> Option<Limits> {
        let held = self.constraints.as_ref()?;
        let in_time =
            !matches!(held.law, ConstraintLaw::IndependentAt { horizon, .. } if horizon != self.rounds());
        let sums = self.sums();
        let limits = self.comparator_limits(&sums.functions(self.rounds).constraints, self.rounds());
        let infeasible = in_time && infeasible(&self.set, &limits);
        Some(Limits { infeasible, ..self.violations()? })
    }
}
