mod plain;
mod statement;
mod validation;

use serde::{Deserialize, Serialize};

use super::constraints::infeasible;
use super::estimate::{Estimate, reach};
use super::knowledge::check_gradient_bound;
use super::sums::{Functions, Sums};
use super::{ConstraintLaw, ConstraintLedger, Dispersion, Formula, Gradients, Ledger, Limits, Violations};
use crate::Status::Assumed;
use crate::learners::Constrained;
use crate::numerics::rounding::{UNDERFLOW, rounding};
use crate::numerics::saddle::Quadratic;
use crate::numerics::vector;
use crate::sets::Set;
use crate::{Error, Guarantee, check};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Constraints {
    law: ConstraintLaw,
    /// The plain sums of a state from version 0.1, until its next round.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ledger: Option<ConstraintLedger>,
    violations: Violations,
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
    ledger: Ledger,
    dispersion: Dispersion,
    norm_sum: f64,
    constraints: Option<Constraints>,
    breach: Option<String>,
    #[serde(default)]
    tolerance: Option<f64>,
    /// `None` before the first round, and in a state from version 0.1.
    #[serde(default)]
    sums: Option<Sums>,
    #[serde(skip)]
    sizes: Option<plain::Sizes>,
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
            ledger: Ledger::new(set.dimension()),
            dispersion: Dispersion::new(set.dimension()),
            norm_sum: 0.0,
            constraints: None,
            breach: None,
            tolerance: None,
            sums: None,
            sizes: None,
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
        self.constraints = Some(Constraints { law, ledger: None, violations: Violations::new(count) });
        Ok(self)
    }

    /// Accepts decisions up to `distance` outside the set, as a log with few digits has them. The certificate
    /// pays for how far outside each one is, so it holds for the decision and for its nearest point in the set.
    ///
    /// A `distance` below what [`Set::contains`] allows by default is raised to that.
    pub fn with_tolerance(mut self, distance: f64) -> Result<Self, Error> {
        self.require_fresh()?;
        self.tolerance = Some(check::non_negative("tolerance", distance)?.max(self.least_tolerance()));
        Ok(self)
    }

    fn least_tolerance(&self) -> f64 {
        let ball = self.set.enclosing_ball();
        1e-9 * self.set.diameter() + rounding(4.0) * (vector::norm(ball.centre()) + ball.radius())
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
        check::vector("decision", decision, self.set.dimension())?;
        feedback.check(decision.len(), self.constraint_count())?;
        let norm = vector::norm(feedback.gradient);
        let mut nearest = decision.to_vec();
        self.set.project(&mut nearest);
        let outside = vector::distance(decision, &nearest);
        if self.breach.is_none() {
            self.breach = self.find_breach(decision, outside, norm);
        }
        if self.sums.is_none() {
            self.sums = Some(self.first_sums(decision));
        }
        if let Some(sums) = &mut self.sums {
            sums.record(decision, outside, feedback);
        }
        if matches!(self.gradients, Gradients::Bounded { .. }) {
            self.dispersion.record(&self.ledger, decision, feedback.gradient);
        }
        self.ledger.record(decision, feedback.gradient);
        self.norm_sum += norm;
        if let Some(constraints) = &mut self.constraints {
            constraints.ledger = None;
            constraints.violations.record(feedback.values);
        }
        Ok(())
    }

    fn find_breach(&self, decision: &[f64], outside: f64, norm: f64) -> Option<String> {
        let round = self.rounds() + 1;
        let is_inside = match self.tolerance {
            Some(tolerance) => outside <= tolerance,
            None => outside == 0.0 || self.set.contains(decision),
        };
        if !is_inside {
            return Some(format!("the decision of round {round} is outside the set"));
        }
        let bound = self.gradient_bound.filter(|bound| norm > bound * (1.0 + 1e-12))?;
        Some(format!("the gradient of round {round} has norm {norm}, above the bound {bound}"))
    }

    /// The number of rounds recorded.
    pub fn rounds(&self) -> u64 {
        self.ledger.rounds()
    }

    /// The mean of the decisions recorded.
    pub fn average(&self) -> &[f64] {
        self.ledger.mean()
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
    fn value(&self, functions: &Functions, ledger: &Ledger, dispersion: &Dispersion) -> Option<f64> {
        let limits = self.comparator_limits(&functions.constraints, ledger.rounds());
        let Self { strong_convexity, gradients, .. } = *self;
        Formula { set: &self.set, strong_convexity, gradients, delta: self.deltas().0 }
            .value(functions, ledger, dispersion, &limits)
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
        let Some(value) = self.value(&sums.functions(), &self.ledger, &self.dispersion) else {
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

    /// How the constraints stand, if there are any.
    pub fn limits(&self) -> Option<Limits> {
        let held = self.constraints.as_ref()?;
        let in_time =
            !matches!(held.law, ConstraintLaw::IndependentAt { horizon, .. } if horizon != self.rounds());
        let sums = self.sums();
        let limits = self.comparator_limits(&sums.functions().constraints, self.rounds());
        let infeasible = in_time && infeasible(&self.set, &limits);
        Some(Limits { infeasible, ..held.violations.limits(0).with_totals(sums.totals()) })
    }
}
