//! The numbers of certificates C0 to C4.

use libm::{exp2, log, log1p};

use super::Gradients;
use super::constraints::infeasible;
use super::estimate::{Estimate, reach};
use super::sums::Functions;
use crate::numerics::saddle::{self, Effort, Quadratic};
use crate::sets::Set;

/// The size of each grid. Its points fall by a factor of `sqrt 2`, which covers about 1e9 rounds.
pub(super) const GRID: u32 = 32;

const EFFORT: Effort = Effort { tolerance: 1e-5, iterations: 4000 };

/// A certificate's constants, all fixed before the run.
#[derive(Clone, Copy)]
pub(super) struct Formula<'a> {
    /// The decision set.
    pub(super) set: &'a dyn Set,
    /// The losses' strong convexity.
    pub(super) strong_convexity: f64,
    /// What is known of the gradients.
    pub(super) gradients: Gradients,
    /// The failure probability spent on gradient noise.
    pub(super) delta: f64,
}

impl Formula<'_> {
    /// C0 to C3, or C4 if there are `tangents`. `None` if those cannot all be met.
    pub(super) fn value(&self, functions: &Functions, tangents: &[Quadratic]) -> Option<f64> {
        if infeasible(self.set, tangents) {
            return None;
        }
        // `-L(u) + (curvature / 2) Q(u)`: how much more `u` must have cost than the decisions.
        let advantage = |curvature: f64| functions.tangents.clone().plus(curvature / 2.0, &functions.squares);
        let anchor = &functions.tangents.quadratic.anchor;
        let reach = reach(self.set, anchor);
        let worst_case = |advantage: Estimate| {
            let advantage = advantage.lowered(reach).convex_on(self.set);
            if tangents.is_empty() {
                -advantage.minimise(self.set).0
            } else {
                -saddle::minimise(self.set, &advantage, tangents, EFFORT).lower
            }
        };
        let confidence = log(f64::from(GRID) / self.delta);
        Some(match self.gradients {
            Gradients::Noisy { noise } | Gradients::NoisyOneComparator { noise } if noise > 0.0 => {
                let radius = self.set.enclosing_ball().radius();
                let dimension = self.set.dimension() as f64;
                let rounds = functions.rounds as f64;
                let every_comparator = matches!(self.gradients, Gradients::Noisy { .. });
                least_on_grid(|point| {
                    // kappa in units of noise / radius.
                    let kappa = 4.0 * point;
                    let mixture = dimension / 2.0 * (1.0 + log1p(kappa * kappa * rounds / dimension));
                    let price = confidence + if every_comparator { mixture } else { 0.0 };
                    worst_case(advantage(self.strong_convexity - kappa * noise / radius))
                        + noise * radius / kappa * price
                })
            }
            Gradients::Bounded { gradient_bound } => {
                let range = (2.0 * gradient_bound * self.set.diameter()).max(1e-120);
                least_on_grid(|point| {
                    let bet = 0.9 * point;
                    let discount = (-log1p(-bet) - bet) / (bet * range);
                    let discounted = |sum: Estimate, surprises| sum.plus(-discount, surprises);
                    worst_case(functions.surprises.iter().fold(advantage(self.strong_convexity), discounted))
                        + range * confidence / bet
                })
            }
            _ => worst_case(advantage(self.strong_convexity)),
        })
    }
}

/// Every point of the grid gives a valid certificate, and their values fall and then rise. So a Fibonacci search
/// finds the best in seven tries.
pub(super) fn least_on_grid(value: impl Fn(f64) -> f64) -> f64 {
    let at = |index: u32| if index < GRID { value(exp2(-f64::from(index) / 2.0)) } else { f64::INFINITY };
    // The best index is at least `first`, and below `first + near + far - 1`.
    let (mut first, mut near, mut far) = (0, 13, 21);
    let (mut at_near, mut at_far) = (at(near - 1), at(far - 1));
    while far > 2 {
        let goes_on = at_far < at_near;
        first += if goes_on { near } else { 0 };
        (near, far) = (far - near, near);
        (at_near, at_far) =
            if goes_on { (at_far, at(first + far - 1)) } else { (at(first + near - 1), at_near) };
    }
    at_near.min(at_far)
}
