//! Which bounds and certificates hold for a scenario, and why the others do not.

use regretta::bounds::{BanditProblem, ConstrainedProblem, ConstraintConstants, Probes, Problem, lower};
use regretta::learners::Step;
use regretta::numerics::vector;
use regretta::sets::Set;
use regretta::{Error, Guarantee, Status};

use crate::geometry::Geometry;
use crate::player::{Limited, Player};
use crate::scenario::{Costs, Law};
use crate::{Metric, Plan, Scenario};

/// A bound's key in the output, the metric that it is on, and the bound.
pub(crate) type Claim = (&'static str, Metric, Guarantee);

/// B3 and the corollaries that it repairs.
pub fn independent_bounds(problem: &Problem, loss_noise: f64) -> Result<[Claim; 6], Error> {
    let bounds = problem.independent(loss_noise)?;
    Ok([
        ("independent_regret", Metric::Regret, bounds.regret),
        ("stochastic_regret", Metric::StochasticRegret, bounds.stochastic_regret),
        ("pseudo_regret", Metric::PseudoRegret, bounds.pseudo_regret),
        ("excess_risk", Metric::ExcessRisk, bounds.excess_risk),
        ("corollary_1_as_printed", Metric::Regret, problem.corollary_1_as_printed(loss_noise)?),
        ("corollary_3_as_printed", Metric::ExcessRisk, problem.corollary_3_as_printed()),
    ])
}

impl Geometry<'_> {
    fn problem_in(&self, dimension: usize) -> Result<Problem, Error> {
        let Scenario { losses, noise, horizon, delta, .. } = self.scenario;
        Problem::new(
            losses.strong_convexity,
            self.gradient_bound(),
            noise.scale,
            self.set.diameter(),
            dimension,
            *horizon,
            *delta,
        )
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

    fn gradient_bounds(&self, step: Step) -> Result<Vec<Claim>, Error> {
        let problem = self.problem()?;
        let mut paper = vec![
            ("theorem_1", Metric::Regret, problem.theorem_1()),
            ("theorem_1_plus", Metric::Regret, problem.theorem_1_plus()),
            ("azuma", Metric::Regret, problem.azuma(self.sure_bound())?),
        ];
        if self.scenario.losses.costs == Costs::Independent {
            paper.extend(independent_bounds(&problem, self.cost_noise())?);
        }
        if matches!(step, Step::Paper { .. }) {
            return Ok(paper);
        }
        let other =
            |(key, metric, bound): Claim| (key, metric, bound.demote("it is for the step 1/(alpha t)"));
        let mut claims: Vec<Claim> = paper.into_iter().map(other).collect();
        if let Step::Damped { damping, .. } = step {
            claims.extend(problem.damped(damping).ok().map(|bound| ("damped", Metric::Regret, bound)));
        }
        Ok(claims)
    }

    fn limited_bounds(&self, limited: &Limited) -> Result<Vec<Claim>, Error> {
        let Scenario { noise, horizon, delta, .. } = *self.scenario;
        let (constraints, reach) = (&limited.constraints, self.reach());
        let largest = constraints.iter().fold(0.0_f64, |largest, constraint| {
            largest.max(
                constraint.constant.abs()
                    + reach * (vector::norm(&constraint.slope) + constraint.curvature * reach / 2.0),
            )
        });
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
        let (repaired, printed) =
            (problem.primal_dual(limited.steps, limited.update), problem.theorem_3_as_printed());
        Ok(vec![
            ("primal_dual_regret", Metric::Regret, repaired.regret),
            ("primal_dual_violation", Metric::Violation, repaired.violation),
            ("theorem_3_regret_as_printed", Metric::Regret, printed.regret),
            ("theorem_3_violation_as_printed", Metric::Violation, printed.violation),
        ])
    }
}

impl Plan {
    /// Withdraws a guarantee whose conditions the scenario breaks. The simulation enforces the others.
    fn judged(&self, mut guarantee: Guarantee, survives_adaptation: bool) -> Guarantee {
        let Scenario { noise, losses, .. } = &self.scenario;
        if noise.law == Law::Student && noise.scale > 0.0 {
            return guarantee.demote("the noise is heavy-tailed, not sub-Gaussian");
        } else if losses.costs == Costs::Adaptive && !survives_adaptation {
            return guarantee
                .demote("the adversary adapts, so the best decision is not fixed before the run");
        } else if guarantee.value.is_some() {
            guarantee.assumptions.iter_mut().for_each(|assumption| assumption.status = Status::Enforced);
        }
        guarantee
    }

    /// The upper bounds for this kind of feedback; none if the constants are degenerate.
    pub(crate) fn bounds(&self) -> Vec<Claim> {
        let geometry = self.geometry();
        let claims = match &self.player {
            Player::Gradient(_, step) => geometry.gradient_bounds(*step),
            Player::Limited(limited) => geometry.limited_bounds(limited),
            Player::Bandit { radius, two_points, .. } => geometry
                .bandit_problem(*two_points)
                .and_then(|problem| Ok(vec![("bandit", Metric::Regret, problem.bound(*radius)?)])),
        };
        claims
            .unwrap_or_default()
            .into_iter()
            .map(|(key, metric, bound)| (key, metric, self.judged(bound, false)))
            .collect()
    }

    /// The lower bounds that speak of this very environment.
    pub(crate) fn lower_bounds(&self) -> Vec<Claim> {
        let Scenario { noise, losses, .. } = &self.scenario;
        let applies = losses.costs == Costs::Epochs
            && noise.law == Law::Gaussian
            && matches!(self.player, Player::Bandit { two_points: false, .. });
        let Some(problem) = self.geometry().problem().ok().filter(|_| applies) else { return Vec::new() };
        vec![
            ("epochs", Metric::EpochRegret, self.judged(lower::epochs(&problem), false)),
            ("theorem_2_as_printed", Metric::Regret, lower::theorem_2_as_printed(&problem)),
        ]
    }

    /// A certificate's conditions around `value`, or why there is none.
    pub(crate) fn certificate(&self, metric: Metric, value: f64) -> Guarantee {
        let Some(certifier) = self.certifier(metric) else {
            let reason = match self.player {
                Player::Bandit { .. } => "a bandit learner sees no unbiased gradient",
                _ => "certificates were switched off",
            };
            return Guarantee::new("C1", 0.0, self.scenario.delta, "the best fixed decision in hindsight")
                .withdraw(reason);
        };
        let (mut guarantee, mut trivial) = (certifier.statement(value), self.trivial_regret);
        if metric == Metric::RiskCertificate {
            guarantee.comparator = "the minimiser of the expected loss".to_owned();
            trivial /= self.scenario.horizon as f64;
        }
        let guarantee = guarantee.capped_at(trivial);
        self.judged(guarantee, metric == Metric::Certificate)
    }

    /// Differences this small between a metric and its bound are rounding.
    pub(crate) fn rounding(&self) -> f64 {
        let geometry = self.geometry();
        1e-12 * geometry.gradient_bound() * geometry.reach() * self.scenario.horizon as f64
    }
}
