//! The extragradient method on a Lagrangian, in units where the set, the objective and each constraint have
//! size 1. Few of many constraints bind, so it works on those that it has found violated.

use super::rounding::rounding;
use super::saddle::{Effort, Quadratic, Saddle};
use super::vector::{argmin, dot, norm, squared_distance};
use crate::linalg::Work;
use crate::sets::{Set, Simplex};

/// A bound costs about as much as this many steps.
const STEPS_PER_BOUND: usize = 8;

/// What a search is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    /// The least objective among the feasible points.
    Objective,
    /// The least value of the largest constraint. The multipliers sum to 1.
    Margin,
    /// The sign of that value.
    Verdict,
}

/// A point and the working constraints' multipliers, with the Lagrangian's gradient in each.
#[derive(Clone)]
struct Iterate {
    point: Vec<f64>,
    multipliers: Vec<f64>,
    pull: Vec<f64>,
    values: Vec<f64>,
}

pub(super) struct Search<'a> {
    set: &'a dyn Set,
    objective: &'a Quadratic,
    constraints: &'a [Quadratic],
    goal: Goal,
    radius: f64,
    range: f64,
    /// The natural size of each constraint's multiplier.
    units: Vec<f64>,
    /// The indices of the constraints that have a multiplier.
    working: Vec<usize>,
    current: Iterate,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        set: &'a dyn Set,
        objective: &'a Quadratic,
        constraints: &'a [Quadratic],
        goal: Goal,
    ) -> Self {
        let ball = set.enclosing_ball();
        let radius = ball.radius();
        let mut point = ball.centre().to_vec();
        set.project(&mut point);
        let mut pull = vec![0.0; point.len()];
        let mut variation = |function: &Quadratic| {
            pull.fill(0.0);
            function.add_gradient(&point, 1.0, &mut pull);
            radius * norm(&pull)
        };
        let range = (variation(objective) + objective.curvature * radius * radius).max(1e-100);
        let size = |constraint| variation(constraint).max(constraint.at(&point).abs()).max(1e-100);
        let sizes = constraints.iter().map(size);
        let (range, units) = match goal {
            Goal::Objective => (range, sizes.map(|size| range / size).collect()),
            _ => (sizes.fold(0.0, f64::max), vec![1.0; constraints.len()]),
        };
        let current = Iterate { point, multipliers: Vec::new(), pull, values: Vec::new() };
        Self { set, objective, constraints, goal, radius, range, units, working: Vec::new(), current }
    }

    fn differentiate(&self, at: &mut Iterate) {
        at.pull.fill(0.0);
        self.objective.add_gradient(&at.point, 1.0, &mut at.pull);
        for ((&index, value), &multiplier) in self.working.iter().zip(&mut at.values).zip(&at.multipliers) {
            *value = self.constraints[index].at(&at.point);
            if multiplier > 0.0 {
                self.constraints[index].add_gradient(&at.point, multiplier, &mut at.pull);
            }
        }
    }

    fn working_units(&self) -> impl Iterator<Item = f64> {
        self.working.iter().map(|&index| self.units[index])
    }

    /// Moves from the current iterate along the gradients of `guide`.
    fn step(&self, size: f64, guide: &Iterate, next: &mut Iterate) {
        let stride = size * self.radius * self.radius / self.range;
        for ((entry, from), pull) in next.point.iter_mut().zip(&self.current.point).zip(&guide.pull) {
            *entry = from - stride * pull;
        }
        self.set.project(&mut next.point);
        for (slot, unit) in self.working_units().enumerate() {
            let growth = size * unit * (unit * guide.values[slot] / self.range);
            next.multipliers[slot] = self.current.multipliers[slot] + growth;
        }
        if self.goal == Goal::Objective {
            next.multipliers.iter_mut().for_each(|multiplier| *multiplier = multiplier.max(0.0));
        } else if let Ok(simplex) = Simplex::new(self.working.len()) {
            simplex.project(&mut next.multipliers);
        }
        self.differentiate(next);
    }

    /// Whether the gradients changed little enough over the step for the method to converge.
    fn is_short(&self, size: f64, ahead: &Iterate) -> bool {
        let now = &self.current;
        let area = self.radius * self.radius;
        let mut moved = squared_distance(&now.point, &ahead.point) / area;
        let mut turned = squared_distance(&now.pull, &ahead.pull) * area / self.range / self.range;
        for (slot, unit) in self.working_units().enumerate() {
            let shift = (now.multipliers[slot] - ahead.multipliers[slot]) / unit;
            let change = (now.values[slot] - ahead.values[slot]) * unit / self.range;
            moved += shift * shift;
            turned += change * change;
        }
        size * size * turned <= 0.64 * moved + 1e-30
    }

    /// Weak duality, with each constraint replaced by its tangent at the current point. Returns the bound
    /// before the allowance for rounding, and that allowance.
    fn lower_bound(&self) -> (f64, f64) {
        let Iterate { point, multipliers, pull, values } = &self.current;
        let reach = self.set.diameter() + rounding(2.0) * norm(point);
        let mut magnitude = self.objective.magnitude(point, reach);
        for (&index, multiplier) in self.working.iter().zip(multipliers) {
            magnitude += multiplier * self.constraints[index].magnitude(point, reach);
        }
        let lagrangian = Quadratic {
            anchor: point.clone(),
            constant: self.objective.at(point) + dot(multipliers, values),
            slope: pull.clone(),
            curvature: self.objective.curvature,
        };
        let operations = (point.len() + multipliers.len() + 8) as f64;
        (lagrangian.minimise(self.set).0, rounding(operations) * magnitude)
    }

    /// The largest value of a working constraint, in units of the objective.
    fn worst(&self) -> f64 {
        let values = self.current.values.iter().zip(self.working_units());
        values.map(|(value, unit)| value * unit).fold(f64::MIN, f64::max)
    }

    /// Whether the problem with only the working constraints is solved to within `slack`.
    fn is_solved(&self, lower: f64, slack: f64) -> bool {
        let worst = self.worst();
        match self.goal {
            Goal::Objective => {
                worst <= slack && (self.objective.at(&self.current.point) - lower).abs() <= slack
            }
            Goal::Margin => worst - lower <= slack,
            Goal::Verdict => worst - lower <= slack || worst <= 0.0,
        }
    }

    /// Gives a multiplier to the most violated constraint that has none, if its value is above `level`.
    fn admit_above(&mut self, level: f64) -> bool {
        if self.working.len() == self.constraints.len() {
            return false;
        }
        let scaled = |(constraint, unit): (&Quadratic, &f64)| constraint.at(&self.current.point) * unit;
        let mut values: Vec<f64> = self.constraints.iter().zip(&self.units).map(scaled).collect();
        self.working.iter().for_each(|&index| values[index] = f64::NEG_INFINITY);
        let worst = argmin(values.iter().map(|value| -value));
        let is_violated = values[worst] > level;
        if is_violated {
            let takes_all = self.goal != Goal::Objective && self.working.is_empty();
            self.working.push(worst);
            let mut current = self.current.clone();
            current.multipliers.push(f64::from(takes_all));
            current.values.push(0.0);
            self.differentiate(&mut current);
            self.current = current;
        }
        is_violated
    }

    pub(super) fn run(mut self, effort: Effort) -> Saddle {
        let slack = effort.tolerance * self.range;
        self.admit_above(f64::NEG_INFINITY);
        let mut ahead = self.current.clone();
        let mut next = self.current.clone();
        let mut size = 0.5;
        let mut lower = f64::MIN;
        let mut work = Work::new(2.0 * Work::BASE);
        for iteration in 0..=effort.iterations + STEPS_PER_BOUND * self.constraints.len() {
            if iteration % STEPS_PER_BOUND == 0 {
                let (bound, allowance) = self.lower_bound();
                lower = lower.max(bound - allowance);
                if self.goal == Goal::Verdict && lower > slack {
                    break;
                }
                let is_solved = self.is_solved(lower, slack + 2.0 * allowance);
                let level = match self.goal {
                    Goal::Objective => self.worst().max(slack),
                    Goal::Margin => self.worst(),
                    Goal::Verdict => self.worst().max(0.0),
                };
                // Looking at every constraint is dear, so an unsolved problem does it less often.
                let looks = is_solved || iteration % (4 * STEPS_PER_BOUND) == 0;
                if looks && self.admit_above(level) {
                    ahead = self.current.clone();
                    next = self.current.clone();
                } else if is_solved {
                    break;
                }
            }
            // The bound so far holds, however early the search ends.
            let gradients = 4 * self.current.point.len() * (self.working.len() + 1);
            if !work.spend(2.0 * (self.set.projection_cost() + gradients as f64)) {
                break;
            }
            self.step(size, &self.current, &mut ahead);
            if self.is_short(size, &ahead) {
                self.step(size, &ahead, &mut next);
                std::mem::swap(&mut self.current, &mut next);
                size = (size * 1.05).min(1e3);
            } else {
                size *= 0.6;
            }
        }
        let point = self.current.point;
        let values = self.constraints.iter().map(|constraint| constraint.at(&point)).collect();
        Saddle { lower, point, values }
    }
}
