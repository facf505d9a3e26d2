use libm::log;

use super::{fixed_in_advance, lemmas, rounded, square};
use crate::Status::{Assumed, Checked};
use crate::learners::{DualSteps, DualUpdate};
use crate::{Error, Guarantee, check};

const BEST_FEASIBLE: &str = "the best fixed decision that meets the expected constraints";

/// The constants of independent, identically distributed constraints: the paper's Assumption 8.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConstraintConstants {
    count: f64,
    lipschitz: f64,
    bound: f64,
    noise: f64,
    margin: f64,
    convex_samples: bool,
}

impl ConstraintConstants {
    /// `count` convex constraints, each `lipschitz`, at most `bound` in size with its noise, and with
    /// sub-Gaussian `noise`. Some decision meets all their expectations with `margin` to spare.
    pub fn new(count: usize, lipschitz: f64, bound: f64, noise: f64, margin: f64) -> Result<Self, Error> {
        if check::positive("slater_margin", margin)? > check::positive("constraint_bound", bound)? {
            return Err(Error::invalid(
                "slater_margin",
                format!("cannot exceed the constraint bound {bound}, got {margin}"),
            ));
        }
        Ok(Self {
            count: check::count("constraints", count as u64)?,
            lipschitz: check::non_negative("constraint_lipschitz", lipschitz)?,
            bound,
            noise: check::non_negative("constraint_noise", noise)?,
            margin,
            convex_samples: true,
        })
    }

    /// Only the expected constraints are convex; the sampled ones are differentiable.
    #[must_use]
    pub fn convex_only_in_expectation(self) -> Self {
        Self { convex_samples: false, ..self }
    }
}

/// Bounds on the regret and the long-run violation that hold together.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JointBound {
    /// On the regret.
    pub regret: Guarantee,
    /// On the long-run violation.
    pub violation: Guarantee,
}

impl JointBound {
    fn map(self, change: impl Fn(Guarantee) -> Guarantee) -> Self {
        Self { regret: change(self.regret), violation: change(self.violation) }
    }
}

/// The constants of a convex problem with exact loss gradients and stochastic long-run constraints.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConstrainedProblem {
    gradient_bound: f64,
    diameter: f64,
    constraints: ConstraintConstants,
    horizon: f64,
    delta: f64,
}

impl ConstrainedProblem {
    /// A problem whose bounds may fail with probability `delta`.
    pub fn new(
        gradient_bound: f64,
        diameter: f64,
        constraints: ConstraintConstants,
        horizon: u64,
        delta: f64,
    ) -> Result<Self, Error> {
        Ok(Self {
            gradient_bound: check::positive("gradient_bound", gradient_bound)?,
            diameter: check::positive("diameter", diameter)?,
            constraints,
            horizon: check::count("horizon", horizon)?,
            delta: check::probability("delta", delta)?,
        })
    }

    fn joint(&self, name: &str, regret: f64, violation: f64) -> JointBound {
        JointBound {
            regret: Guarantee::new(name, regret, self.delta, BEST_FEASIBLE),
            violation: Guarantee::new(name, violation, self.delta, "no long-run violation"),
        }
    }

    /// B4, Theorem 3 repaired, for [`PrimalDual`](crate::learners::PrimalDual) with these steps.
    pub fn primal_dual(&self, steps: DualSteps, update: DualUpdate) -> JointBound {
        let Self { gradient_bound: slope, diameter, horizon, .. } = *self;
        let ConstraintConstants { count, lipschitz, bound, margin, convex_samples, .. } = self.constraints;
        let eta = steps.primal;
        let mu = steps.dual;
        let half = self.delta / 2.0;
        let noise =
            self.constraints.noise.min(bound) + if convex_samples { 0.0 } else { lipschitz * diameter };
        let looks_ahead = update == DualUpdate::DriftPlusPenalty;
        let (reach, looseness) = if looks_ahead { (bound + lipschitz * diameter, 1.0) } else { (bound, 2.0) };

        let dual_cost = mu * count * square(reach) / 2.0;
        let drift = slope * diameter + eta * square(slope) / 2.0 + dual_cost;
        let base = square(2.0 * drift / margin + mu * count.sqrt() * reach) + mu * square(diameter) / eta;
        let excursion = looseness * mu * square(noise) * count.sqrt() * log(horizon / half) / margin;
        let multiplier_norm = excursion + (square(excursion) + base).sqrt();
        let multiplier_sum = count.sqrt() * multiplier_norm;

        let pull = slope + lipschitz * multiplier_sum;
        let primal_cost = eta * square(if looks_ahead { slope } else { pull }) / 2.0;
        let deviation = noise * multiplier_sum * (-2.0 * horizon * log(half)).sqrt();
        let regret = square(diameter) / (2.0 * eta) + (primal_cost + dual_cost) * horizon + deviation;
        let lag = if looks_ahead { count * lipschitz * eta * horizon * pull } else { 0.0 };

        let (name, learner) =
            if looks_ahead { ("B4 (Y)", "drift-plus-penalty") } else { ("B4 (P)", "primal-dual descent") };
        let joint = self.joint(name, regret, multiplier_sum / mu + lag).map(|guarantee| {
            let guarantee = guarantee
                .with_term("multiplier_norm", multiplier_norm)
                .assuming(Assumed, format!("the learner is {learner} with steps {} and {}", rounded(eta), rounded(mu)))
                .assuming(Assumed, format!("the losses are convex, with exact gradients of norm at most {slope}"))
                .assuming(Assumed, format!(
                    "the {count} constraints are convex, independent and identically distributed, {}-Lipschitz \
                     and at most {} in size, with noise scale {noise} and Slater margin {}",
                    rounded(lipschitz),
                    rounded(bound),
                    rounded(margin)
                ));
            fixed_in_advance(guarantee, horizon)
        });
        let joint = JointBound {
            regret: joint.regret.capped_at(slope * diameter * horizon),
            violation: joint.violation.capped_at(count * bound * horizon),
        };
        if update == DualUpdate::Damped {
            return joint.map(|bound| bound.withdraw("it is not proved for the damped update"));
        }
        let strain = eta * lipschitz * (slope + lipschitz * multiplier_sum / 2.0);
        match (looks_ahead, strain <= margin / 4.0) {
            (true, _) => joint,
            (false, true) => joint.map(|bound| bound.assuming(Checked, "eta L (G + L l/2) <= zeta/4")),
            (false, false) => joint.map(|bound| {
                bound.withdraw(format!(
                    "the primal step is too long: eta L (G + L l/2) = {strain:.3} exceeds zeta/4 = {:.3}",
                    margin / 4.0
                ))
            }),
        }
    }

    /// The paper's Theorem 3 as printed, with the constants of its appendix and `G D / zeta` for the best
    /// multiplier. **No guarantee** of order `sqrt T`: those constants themselves grow like `sqrt T`.
    pub fn theorem_3_as_printed(&self) -> JointBound {
        let Self { gradient_bound, diameter, horizon, .. } = *self;
        let ConstraintConstants { count, lipschitz, bound, noise, margin, .. } = self.constraints;
        let root = horizon.sqrt();
        let third = self.delta / 3.0;
        let primal = diameter * (gradient_bound + bound * root * lipschitz) * root;
        let dual = count * square(bound) * root / 2.0;
        let variance = square(noise) * horizon;
        let best_multiplier = gradient_bound * diameter / margin;
        let regret =
            primal + dual + best_multiplier * lemmas::threshold(count * variance, 2.0 * bound, third / 2.0);
        let deterministic = 2.0 * (primal + dual) / root + square(margin) / 2.0;
        let violation = deterministic * root / (margin * third)
            + count * lemmas::threshold(variance, 2.0 * bound, third / (4.0 * count));
        self.joint("Theorem 3 as printed", regret, violation).map(|formula| {
            formula.demote(
                "the printed step is of order 1/T, so its regret can grow like T, and Lemma 7 is unproved",
            )
        })
    }
}
