use regretta::numerics::saddle::Quadratic;
use regretta::numerics::vector;
use regretta::sets::{AnySet, Set};

use crate::Scenario;
use crate::scenario::Costs;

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
