//! The best point of a set that meets convex constraints.

use crate::numerics::Solution;
use crate::numerics::saddle::{self, Effort, Quadratic};
use crate::sets::Set;

const EFFORT: Effort = Effort { tolerance: 1e-11, iterations: 200_000 };

/// A point that meets every constraint with room to spare.
#[derive(Clone, Debug)]
pub struct Slater {
    /// The point.
    pub point: Vec<f64>,
    /// Every constraint is at most minus this there.
    pub margin: f64,
}

/// Why there is no [`Slater`] point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NoRoom {
    /// Proved: at every point some constraint is at least this.
    Infeasible(f64),
    /// At best they can be met with equality.
    Tight,
}

fn worst(values: &[f64]) -> f64 {
    values.iter().copied().fold(f64::MIN, f64::max)
}

/// The point with the widest margin.
pub fn slater(set: &dyn Set, constraints: &[Quadratic]) -> Result<Slater, NoRoom> {
    let found = saddle::most_feasible(set, constraints, Effort { tolerance: 1e-9, ..EFFORT }, false);
    match -worst(&found.values) {
        margin if margin > 1e-12 => Ok(Slater { point: found.point, margin }),
        _ if found.lower > 1e-12 => Err(NoRoom::Infeasible(found.lower)),
        _ => Err(NoRoom::Tight),
    }
}

/// Minimises a convex quadratic over the feasible points.
pub fn best(set: &dyn Set, objective: &Quadratic, constraints: &[Quadratic], slater: &Slater) -> Solution {
    let found = saddle::minimise(set, objective, constraints, EFFORT);
    // By convexity, this much of the Slater point undoes what is left of the violation.
    let excess = worst(&found.values).max(0.0);
    let share = excess / (excess + slater.margin);
    let weights: Vec<f64> =
        found.point.iter().zip(&slater.point).map(|(near, safe)| near + share * (safe - near)).collect();
    let upper = objective.at(&weights);
    Solution { weights, lower: found.lower.min(upper), upper }
}
