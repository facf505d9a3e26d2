use regretta::numerics::saddle::Quadratic;
use regretta::numerics::vector;
use regretta::sets::{AnySet, Set};

use crate::Scenario;
use crate::scenario::Costs;

/// The sampler's uniform numbers have 53 bits, so no normal draw reaches 13. Student's draws have no such bound,
/// and no guarantee either.
const LARGEST_DRAW: f64 = 13.0;

/// The constants that bounds and default settings are made from.
pub(crate) struct Geometry<'a> {
    pub(crate) scenario: &'a Scenario,
    pub(crate) set: &'a AnySet,
}

impl Geometry<'_> {
    /// The largest norm of a decision.
    pub(crate) fn reach(&self) -> f64 {
        let ball = self.set.enclosing_ball();
        vector::norm(ball.centre()) + ball.radius()
    }

    pub(crate) fn gradient_bound(&self) -> f64 {
        let losses = &self.scenario.losses;
        let cost = match losses.costs {
            // The epochs' minimisers are in the set.
            Costs::Epochs => 0.0,
            Costs::Given => {
                vector::norm(&losses.mean)
                    + losses.given.iter().map(|row| vector::norm(row)).fold(0.0, f64::max)
            }
            _ => vector::norm(&losses.mean) + losses.size.abs(),
        };
        (losses.strong_convexity * self.reach() + cost).max(1e-30)
    }

    /// A sure bound on the noisy gradients, if there is one.
    pub(crate) fn sure_bound(&self) -> Option<f64> {
        Some(self.gradient_bound() + self.scenario.noise.bound()? * (self.scenario.dimension as f64).sqrt())
    }

    /// A bound on every gradient seen, for the certificates' allowance for rounding.
    pub(crate) fn largest_gradient(&self) -> f64 {
        let Scenario { noise, dimension, .. } = self.scenario;
        self.gradient_bound() + noise.scale * LARGEST_DRAW * (*dimension as f64).sqrt()
    }

    /// A bound on the size of every constraint on the set, without its noise.
    pub(crate) fn largest_value(&self, constraints: &[Quadratic]) -> f64 {
        let reach = self.reach();
        let size = |constraint: &Quadratic| {
            constraint.constant.abs()
                + reach * (vector::norm(&constraint.slope) + constraint.curvature * reach / 2.0)
        };
        constraints.iter().map(size).fold(0.0, f64::max)
    }

    fn largest_noise(&self, clip: f64) -> f64 {
        clip.min(self.scenario.noise.scale * LARGEST_DRAW)
    }

    /// A bound on each constraint's `|value| + diameter |gradient|` in every round, for the same allowance.
    pub(crate) fn largest_constraint(&self, constraints: &[Quadratic], clip: f64) -> f64 {
        self.largest_value(constraints)
            + self.largest_noise(clip)
            + self.set.diameter() * self.lipschitz(constraints)
    }

    /// The sub-Gaussian scale of an independent cost about its mean.
    pub(crate) fn cost_noise(&self) -> f64 {
        self.scenario.losses.size.abs() / (self.scenario.dimension as f64).sqrt()
    }

    pub(crate) fn lipschitz(&self, constraints: &[Quadratic]) -> f64 {
        constraints
            .iter()
            .map(|constraint| vector::norm(&constraint.slope) + constraint.curvature * self.reach())
            .fold(0.0, f64::max)
    }
}
