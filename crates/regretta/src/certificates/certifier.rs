use libm::log;
use serde::{Deserialize, Serialize};

use super::constraints::infeasible;
use super::{ConstraintLedger, Dispersion, Formula, Ledger, Limits, Violations};
use crate::Status::{Assumed, Checked};
use crate::learners::Constrained;
use crate::numerics::saddle::Quadratic;
use crate::numerics::{Real, vector};
use crate::sets::Set;
use crate::{Error, Guarantee, check};

/// What is known, before the run, about the gradients. It decides which certificate applies.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Gradients {
    /// C0: exact. Certain, at all times, against every fixed decision.
    Exact,
    /// C1: unbiased, with sub-Gaussian noise. At all times, against every fixed decision and any adversary.
    Noisy {
        /// The noise's sub-Gaussian scale in every direction.
        noise: f64,
    },
    /// C2: as `Noisy`, and tighter, but against one decision that is fixed before the run.
    NoisyOneComparator {
        /// The noise's sub-Gaussian scale in every direction.
        noise: f64,
    },
    /// C3: unbiased and bounded, with noise of unknown level. Against one decision fixed before the run.
    Bounded {
        /// A sure bound on the norm of every gradient that could be seen.
        gradient_bound: f64,
    },
}

impl Gradients {
    fn checked(self) -> Result<Self, Error> {
        Ok(match self {
            Self::Noisy { noise } | Self::NoisyOneComparator { noise } => {
                if check::non_negative("noise", noise)? == 0.0 { Self::Exact } else { self }
            }
            Self::Bounded { gradient_bound } => {
                check::positive("gradient_bound", gradient_bound).and(Ok(self))?
            }
            Self::Exact => self,
        })
    }
}

/// What the comparator of certificate C4 must satisfy.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConstraintLaw {
    /// The constraints as recorded, summed over the rounds. Nothing is assumed about how they arose.
    Recorded,
    /// The expectation of independent, identically distributed constraints, at any time.
    Independent {
        /// The sub-Gaussian scale of a constraint's value about its mean.
        noise: f64,
    },
    /// As `Independent`, and tighter, but only at one horizon that is named before the run.
    IndependentAt {
        /// The sub-Gaussian scale of a constraint's value about its mean.
        noise: f64,
        /// The round at which the certificate is read.
        horizon: u64,
    },
}

impl ConstraintLaw {
    fn noise(self) -> f64 {
        match self {
            Self::Recorded => 0.0,
            Self::Independent { noise } | Self::IndependentAt { noise, .. } => noise,
        }
    }

    /// How far above 0 the sum of a constraint can be at a point that meets it in expectation.
    fn allowance(self, rounds: u64, constraints: usize, delta: f64) -> f64 {
        /// The boundary is tightest at a few times this many rounds, and valid at all.
        const TUNED_FOR: f64 = 100.0;
        let (padded, union) = (rounds as f64 + TUNED_FOR, log(constraints as f64 / delta));
        match self {
            Self::Recorded => 0.0,
            Self::Independent { noise } => noise * (padded * (log(padded / TUNED_FOR) + 2.0 * union)).sqrt(),
            Self::IndependentAt { noise, horizon } => noise * (2.0 * horizon as f64 * union).sqrt(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Constraints {
    law: ConstraintLaw,
    ledger: ConstraintLedger,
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
/// assert_eq!(certifier.certificate().value, Some(1.0));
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
        // The set's own diameter may be only an upper bound, so measure one real chord.
        let (mut near, mut far) = (vec![0.0; self.set.dimension()], vec![0.0; self.set.dimension()]);
        let mut axis = near.clone();
        for (end, sign) in [(&mut near, 1.0), (&mut far, -1.0)] {
            axis[0] = sign;
            self.set.minimise_linear(&axis, end);
        }
        let chord = vector::squared_distance(&near, &far).sqrt();
        check::compatible(self.strong_convexity, chord, check::positive("gradient_bound", bound)?)?;
        self.gradient_bound = Some(self.gradient_bound.map_or(bound, |earlier| earlier.min(bound)));
        Ok(self)
    }

    /// Makes it certificate C4: the comparator must meet `count` convex long-run constraints.
    pub fn with_constraints(mut self, count: usize, law: ConstraintLaw) -> Result<Self, Error> {
        self.require_fresh()?;
        check::non_negative("constraint noise", law.noise())?;
        let violations = Violations::new(Constrained::check_count(count)?);
        self.constraints =
            Some(Constraints { law, ledger: ConstraintLedger::new(&self.set, count), violations });
        Ok(self)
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
        feedback.check(decision.len(), self.constraints.as_ref().map_or(0, |held| held.ledger.count()))?;
        let (round, norm) = (self.rounds() + 1, vector::norm(feedback.gradient));
        if self.breach.is_none() {
            if !self.set.contains(decision) {
                self.breach = Some(format!("the decision of round {round} is outside the set"));
            } else if let Some(bound) = self.gradient_bound.filter(|bound| norm > bound * (1.0 + 1e-12)) {
                self.breach =
                    Some(format!("the gradient of round {round} has norm {norm}, above the bound {bound}"));
            }
        }
        if matches!(self.gradients, Gradients::Bounded { .. }) {
            self.dispersion.record(&self.ledger, decision, feedback.gradient);
        }
        self.ledger.record(decision, feedback.gradient);
        self.norm_sum += norm;
        if let Some(constraints) = &mut self.constraints {
            constraints.ledger.record(decision, feedback.values, feedback.gradients);
            constraints.violations.record(feedback.values);
        }
        Ok(())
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

    fn tangents(&self, ledger: &ConstraintLedger<impl Real>, lane: usize, rounds: u64) -> Vec<Quadratic> {
        let (law, delta) = (self.constraints.as_ref().map(|held| held.law), self.deltas().1);
        let allowance =
            law.filter(|_| delta > 0.0).map_or(0.0, |law| law.allowance(rounds, ledger.count(), delta));
        ledger.tangents(lane, allowance)
    }

    /// The number that this certifier would give for one lane of sums kept elsewhere; `None` if the
    /// constraints are infeasible.
    #[doc(hidden)]
    pub fn value_of<R: Real>(
        &self,
        ledger: &Ledger,
        dispersion: &Dispersion,
        constraints: Option<(&ConstraintLedger<R>, usize)>,
    ) -> Option<f64> {
        let tangents =
            constraints.map_or(Vec::new(), |(sums, lane)| self.tangents(sums, lane, ledger.rounds()));
        let Self { strong_convexity, gradients, .. } = *self;
        Formula { set: &self.set, strong_convexity, gradients, delta: self.deltas().0 }
            .value(ledger, dispersion, &tangents)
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
        let constraints = self.constraints.as_ref().map(|held| (&held.ledger, 0));
        let Some(value) = self.value_of(&self.ledger, &self.dispersion, constraints) else {
            return self
                .statement(0.0)
                .withdraw("the constraints are infeasible: no fixed decision meets them all");
        };
        let reach = match self.gradients {
            Gradients::Exact => self.norm_sum,
            _ => self.gradient_bound.map_or(f64::INFINITY, |bound| bound * rounds as f64),
        };
        self.statement(value + 0.0).capped_at(reach * self.set.diameter())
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
        let infeasible = in_time && infeasible(&self.set, &self.tangents(&held.ledger, 0, self.rounds()));
        Some(Limits { infeasible, ..held.violations.limits(0) })
    }

    /// The certificate's name, confidence and conditions, around a value.
    #[doc(hidden)]
    pub fn statement(&self, value: f64) -> Guarantee {
        let sub_gaussian =
            |noise| format!("the gradients are unbiased, with sub-Gaussian noise of scale at most {noise}");
        let (name, every, gradients) = match self.gradients {
            Gradients::Exact => ("C0", true, "the gradients are exact".to_owned()),
            Gradients::Noisy { noise } => ("C1", true, sub_gaussian(noise)),
            Gradients::NoisyOneComparator { noise } => ("C2", false, sub_gaussian(noise)),
            Gradients::Bounded { gradient_bound } => (
                "C3",
                false,
                format!("the gradients are unbiased, and none could have a norm above {gradient_bound}"),
            ),
        };
        let law = self.constraints.as_ref().map(|held| held.law);
        let every = every && law.is_none_or(|law| law.noise() == 0.0);
        let comparator = format!(
            "{}{}",
            if every {
                "the best fixed decision in hindsight"
            } else {
                "any one decision fixed before the run"
            },
            match law {
                None => "",
                Some(ConstraintLaw::Recorded) => " that meets each constraint in total",
                Some(_) => " that meets the expected constraints",
            }
        );
        let convexity = match self.strong_convexity {
            0.0 => "the losses are convex".to_owned(),
            modulus => format!("the losses are {modulus}-strongly convex"),
        };
        let (for_gradients, for_constraints) = self.deltas();
        let mut guarantee =
            Guarantee::new(law.map_or(name, |_| "C4"), value, for_gradients + for_constraints, comparator)
                .assuming(Assumed, convexity)
                .assuming(Assumed, gradients)
                .assuming(Checked, "every decision is in the set");
        if let Some(bound) = self.gradient_bound {
            guarantee = guarantee.assuming(Checked, format!("no gradient seen has a norm above {bound}"));
            if matches!(self.gradients, Gradients::Noisy { .. } | Gradients::NoisyOneComparator { .. }) {
                guarantee =
                    guarantee.assuming(Assumed, "nor has any true gradient, which gives the trivial bound");
            }
        }
        match law {
            None => guarantee,
            Some(ConstraintLaw::Recorded) => {
                guarantee.assuming(Assumed, "the constraints are convex, and their values and gradients exact")
            }
            Some(law) => guarantee.assuming(
                Assumed,
                format!(
                    "the constraints are convex, independent and identically distributed, with sub-Gaussian noise of scale at most {}",
                    law.noise()
                ),
            ),
        }
    }
}
