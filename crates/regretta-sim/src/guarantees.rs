//! Which bounds and certificates hold for a scenario, and why the others do not.

use regretta::bounds::catalogue::{self, Entry};
use regretta::bounds::{BanditProblem, Constants, ConstrainedProblem, ConstraintConstants, Probes, Problem};
use regretta::learners::Step;
use regretta::numerics::vector;
use regretta::sets::Set;
use regretta::{Error, Guarantee, Status};

use crate::feedback::{Feedback, Limited, Probing};
use crate::geometry::Geometry;
use crate::scenario::{Costs, Law};
use crate::{Metric, Plan, Scenario};

impl Geometry<'_> {
    fn problem_in(&self, dimension: usize) -> Result<Problem, Error> {
        let Scenario { losses, noise, horizon, delta, .. } = self.scenario;
        let constants = Constants {
            strong_convexity: losses.strong_convexity,
            gradient_bound: self.gradient_bound(),
            noise: noise.scale,
            diameter: self.set.diameter(),
            dimension,
            horizon: *horizon,
            delta: *delta,
        };
        constants.problem()
    }

    pub(crate) fn problem(&self) -> Result<Problem, Error> {
        self.problem_in(self.scenario.dimension)
    }

    pub(crate) fn bandit_problem(&self, two_points: bool) -> Result<BanditProblem, Error> {
        let inner =
            self.set.inner_ball().ok_or(Error::invalid("the set", "has no room inside it for probes"))?;
        let outer = self.set.enclosing_ball();
        let outer_radius = vector::squared_distance(inner.centre(), outer.centre()).sqrt() + outer.radius();
        let problem = self.problem_in(self.scenario.dimension - usize::from(self.set.has_fixed_sum()))?;
        // A value is |gradient|^2 / (2 alpha).
        let value_bound =
            self.gradient_bound() * self.gradient_bound() / (2.0 * self.scenario.losses.strong_convexity);
        let probes = if two_points { Probes::TwoIndependent } else { Probes::One { value_bound } };
        BanditProblem::new(problem, inner.radius(), outer_radius, probes)
    }

    fn gradient_bounds(&self, step: Option<Step>) -> Result<Vec<Entry>, Error> {
        let problem = self.problem()?;
        let mut entries = catalogue::theorem_1(&problem).to_vec();
        entries.push(catalogue::azuma(&problem, self.sure_bound())?);
        if self.scenario.losses.costs == Costs::Independent {
            entries.extend(catalogue::independent(&problem, self.cost_noise())?);
        }
        let reason = match step {
            Some(Step::Paper { .. }) => return Ok(entries),
            Some(_) => "it is for the step 1/(alpha t)",
            None => "it is for gradient descent with the step 1/(alpha t)",
        };
        for entry in &mut entries {
            entry.guarantee = entry.guarantee.clone().demote(reason);
        }
        if let Some(Step::Damped { damping, .. }) = step {
            entries.extend(catalogue::damped(&problem, damping).ok());
        }
        Ok(entries)
    }

    fn bandit_bounds(&self, probing: &Probing) -> Result<Vec<Entry>, Error> {
        let mut entry = catalogue::bandit(&self.bandit_problem(probing.two_points)?, probing.radius)?;
        // A simulation has one learner, so its keys need not tell the learners apart.
        entry.key = "bandit";
        if probing.has_baseline {
            entry.guarantee = entry.guarantee.demote("it is for the learner without a baseline");
        }
        Ok(vec![entry])
    }

    fn limited_bounds(&self, limited: &Limited) -> Result<Vec<Entry>, Error> {
        let Some((steps, update)) = limited.rule else { return Ok(Vec::new()) };
        let Scenario { noise, horizon, delta, .. } = *self.scenario;
        let constraints = &limited.constraints;
        let largest = self.largest_value(constraints);
        let bound = largest + noise.bound().unwrap_or(f64::INFINITY).min(limited.clip);
        let constants = ConstraintConstants::new(
            constraints.len(),
            self.lipschitz(constraints),
            bound,
            noise.scale,
            limited.slater.margin,
        )?;
        let problem =
            ConstrainedProblem::new(self.gradient_bound(), self.set.diameter(), constants, horizon, delta)?;
        let [mut regret, mut violation] = catalogue::primal_dual(&problem, steps, update);
        regret.key = "primal_dual_regret";
        violation.key = "primal_dual_violation";
        Ok([[regret, violation], catalogue::theorem_3(&problem)].concat())
    }
}

/// A simulation makes the conditions true, where a user could only assume them.
fn enforced(mut guarantee: Guarantee) -> Guarantee {
    if guarantee.value.is_some() {
        guarantee.assumptions.iter_mut().for_each(|assumption| assumption.status = Status::Enforced);
    }
    guarantee
}

impl Plan {
    /// Withdraws a guarantee whose conditions the scenario breaks. The simulation enforces the others.
    fn judged(&self, guarantee: Guarantee, survives_adaptation: bool) -> Guarantee {
        let Scenario { noise, losses, .. } = &self.scenario;
        if noise.law == Law::Student && noise.scale > 0.0 {
            return guarantee.demote("the noise is heavy-tailed, not sub-Gaussian");
        } else if losses.costs == Costs::Adaptive && !survives_adaptation {
            return guarantee
                .demote("the adversary adapts, so the best decision is not fixed before the run");
        }
        enforced(guarantee)
    }

    /// The upper bounds for this kind of feedback; none if the constants are degenerate.
    pub(crate) fn bounds(&self) -> Vec<Entry> {
        let geometry = self.geometry();
        let entries = match &self.feedback {
            Feedback::Gradients(step) => geometry.gradient_bounds(*step),
            Feedback::Constrained(limited) => geometry.limited_bounds(limited),
            Feedback::Values(probing) => geometry.bandit_bounds(probing),
        };
        let mut entries = entries.unwrap_or_default();
        for entry in &mut entries {
            entry.guarantee = self.judged(entry.guarantee.clone(), false);
        }
        entries
    }

    /// The lower bounds that speak of this very environment.
    pub(crate) fn lower_bounds(&self) -> Vec<Entry> {
        let Scenario { noise, losses, .. } = &self.scenario;
        let applies = losses.costs == Costs::Epochs
            && noise.law == Law::Gaussian
            && matches!(self.feedback, Feedback::Values(Probing { two_points: false, .. }));
        let Some(problem) = self.geometry().problem().ok().filter(|_| applies) else { return Vec::new() };
        let [mut repaired, printed] = catalogue::lower_on_epochs(&problem);
        repaired.guarantee = self.judged(repaired.guarantee, false);
        vec![repaired, printed]
    }

    /// A certificate's conditions around `value`, or why there is none.
    pub(crate) fn certificate(&self, metric: Metric, value: f64) -> Guarantee {
        if let Feedback::Values(Probing { certifier: Some(certifier), .. }) = &self.feedback {
            // It holds under heavy tails too, and a bandit's adversary never adapts.
            return enforced(certifier.statement(value).capped_at(self.trivial_regret));
        }
        if let Some(certifier) = &self.window_certifier
            && matches!(metric, Metric::SwitchingCertificate | Metric::WindowCertificate(_))
        {
            return self.window_certificate(certifier.statement(value), metric);
        }
        let Some(certifier) = self.certifier(metric) else {
            let name = if matches!(self.feedback, Feedback::Values(_)) { "C7" } else { "C1" };
            return Guarantee::new(name, 0.0, self.scenario.delta, "the best fixed decision in hindsight")
                .withdraw("certificates were switched off");
        };
        let mut guarantee = certifier.statement(value);
        let mut trivial = self.trivial_regret;
        if metric == Metric::RiskCertificate {
            guarantee.comparator = "the minimiser of the expected loss".to_owned();
            trivial /= self.scenario.horizon as f64;
        }
        let guarantee = guarantee.capped_at(trivial);
        self.judged(guarantee, metric == Metric::Certificate)
    }

    /// The certificate of one window, or the sum of them all.
    fn window_certificate(&self, mut guarantee: Guarantee, metric: Metric) -> Guarantee {
        let mut rounds = self.scenario.horizon;
        if let Metric::WindowCertificate(index) = metric {
            rounds = self.scenario.rounds_of_window(index);
            guarantee.comparator = "the window's best fixed decision in hindsight".to_owned();
        } else {
            guarantee.comparator = "the best decision of each window in hindsight".to_owned();
        }
        // All windows hold together with this confidence.
        if self.scenario.noise.scale > 0.0 {
            guarantee.confidence =
                guarantee.confidence.min(Guarantee::new("", 0.0, self.scenario.delta, "").confidence);
        }
        self.judged(guarantee.capped_at(self.trivial_over(rounds)), true)
    }

    /// Differences this small between a metric and its bound are rounding.
    pub(crate) fn rounding(&self) -> f64 {
        let geometry = self.geometry();
        1e-12 * geometry.gradient_bound() * geometry.reach() * self.scenario.horizon as f64
    }
}
