//! Convex quadratics over a set under convex constraints `q(u) <= 0`, always with a certified bound.

use super::extragradient::{Goal, Search};
pub use super::quadratic::Quadratic;
use crate::sets::Set;

/// Where a search for a saddle point ended.
#[derive(Clone, Debug)]
pub(crate) struct Saddle {
    /// No feasible point has a lower objective, however far the search was from converging.
    pub(crate) lower: f64,
    /// The last point, in the set and nearly feasible.
    pub(crate) point: Vec<f64>,
    /// The constraints' values there.
    pub(crate) values: Vec<f64>,
}

/// When a search stops.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Effort {
    /// The accuracy, as a share of the objective's range on the set.
    pub(crate) tolerance: f64,
    /// The most iterations.
    pub(crate) iterations: usize,
}

/// Minimises a convex `objective` over the points of the set that meet the constraints.
pub(crate) fn minimise(
    set: &dyn Set,
    objective: &Quadratic,
    constraints: &[Quadratic],
    effort: Effort,
) -> Saddle {
    Search::new(set, objective, constraints, Goal::Objective).run(effort)
}

/// Minimises the largest constraint; if `verdict_is_enough`, only until it is known whether all can be met.
/// A positive `lower` proves that they cannot.
pub(crate) fn most_feasible(
    set: &dyn Set,
    constraints: &[Quadratic],
    effort: Effort,
    verdict_is_enough: bool,
) -> Saddle {
    let anchor = set.enclosing_ball().centre().to_vec();
    let zero = Quadratic { slope: vec![0.0; anchor.len()], anchor, constant: 0.0, curvature: 0.0 };
    let goal = if verdict_is_enough { Goal::Verdict } else { Goal::Margin };
    Search::new(set, &zero, constraints, goal).run(effort)
}
