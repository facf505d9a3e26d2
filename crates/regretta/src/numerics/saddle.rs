//! Isotropic quadratics over a set, alone or under convex constraints, always with a certified bound.

use super::vector::{add_scaled, advance, difference, dot, norm, squared_distance};
use crate::sets::{Set, Simplex};

/// `constant + <slope, u - anchor> + (curvature / 2) |u - anchor|^2`.
#[derive(Clone, Debug)]
pub struct Quadratic {
    /// The point about which it is written.
    pub anchor: Vec<f64>,
    /// The value at the anchor.
    pub constant: f64,
    /// The gradient at the anchor.
    pub slope: Vec<f64>,
    /// The second derivative in every direction, of either sign.
    pub curvature: f64,
}

impl Quadratic {
    /// The value at `point`.
    pub fn at(&self, point: &[f64]) -> f64 {
        self.constant
            + advance(&self.slope, &self.anchor, point)
            + self.curvature / 2.0 * squared_distance(point, &self.anchor)
    }

    fn gradient(&self, point: &[f64], gradient: &mut [f64]) {
        for (index, entry) in gradient.iter_mut().enumerate() {
            *entry = self.slope[index] + self.curvature * (point[index] - self.anchor[index]);
        }
    }

    /// A convex function that is nowhere above this one on the set: a concave part gives way to its
    /// chord over the enclosing ball.
    pub fn convex_on(mut self, set: &dyn Set) -> Self {
        if self.curvature < 0.0 {
            let ball = set.enclosing_ball();
            let outward = difference(ball.centre(), &self.anchor);
            let room = ball.radius() * ball.radius() - dot(&outward, &outward);
            self.constant += self.curvature / 2.0 * room;
            add_scaled(&mut self.slope, self.curvature, &outward);
            self.curvature = 0.0;
        }
        self
    }

    /// A lower bound on the minimum of a convex quadratic over the set, and the minimiser.
    pub fn minimise(&self, set: &dyn Set) -> (f64, Vec<f64>) {
        let mut point = self.anchor.clone();
        let is_flat_over = |reach: f64| self.curvature * 1e12 * reach <= norm(&self.slope);
        let far_side =
            || set.diameter() + squared_distance(set.enclosing_ball().centre(), &self.anchor).sqrt();
        if self.curvature == 0.0 || (is_flat_over(set.diameter()) && is_flat_over(far_side())) {
            let gap = set.minimise_linear(&self.slope, &mut point);
            return (self.constant + advance(&self.slope, &self.anchor, &point) - gap, point);
        }
        add_scaled(&mut point, -1.0 / self.curvature, &self.slope);
        set.project(&mut point);
        // The tangent at the point bounds the minimum, even if the projection was inexact.
        let (mut gradient, mut vertex) = (point.clone(), point.clone());
        self.gradient(&point, &mut gradient);
        let gap = set.minimise_linear(&gradient, &mut vertex);
        (self.at(&point) + advance(&gradient, &point, &vertex).min(0.0) - gap, point)
    }
}

/// Convex constraints `q_i(u) <= 0`.
pub trait Constraints {
    /// How many there are.
    fn count(&self) -> usize;
    /// Writes their values at `point`, and their gradients one after another.
    fn evaluate(&self, point: &[f64], values: &mut [f64], gradients: &mut [f64]);
}

impl Constraints for Vec<Quadratic> {
    fn count(&self) -> usize {
        self.len()
    }

    fn evaluate(&self, point: &[f64], values: &mut [f64], gradients: &mut [f64]) {
        for ((constraint, value), gradient) in self.iter().zip(values).zip(gradients.chunks_mut(point.len()))
        {
            *value = constraint.at(point);
            constraint.gradient(point, gradient);
        }
    }
}

/// Where a search for a saddle point ended.
#[derive(Clone, Debug)]
pub struct Saddle {
    /// No feasible point has a lower objective, however far the search was from converging.
    pub lower: f64,
    /// The last point, in the set and nearly feasible.
    pub point: Vec<f64>,
    /// The constraints' values there.
    pub values: Vec<f64>,
}

/// When a search stops.
#[derive(Clone, Copy, Debug)]
pub struct Effort {
    /// The accuracy, as a share of the objective's range on the set.
    pub tolerance: f64,
    /// The most iterations.
    pub iterations: usize,
}

/// Minimises a convex `objective` over the points of the set that meet the constraints.
pub fn minimise(
    set: &dyn Set,
    objective: &Quadratic,
    constraints: &dyn Constraints,
    effort: Effort,
) -> Saddle {
    Search::new(set, objective, constraints, None).run(effort)
}

/// Minimises the largest constraint, until a point has room under them all if `feasible_is_enough`.
/// A positive `lower` proves that they cannot all be met.
pub fn most_feasible(
    set: &dyn Set,
    constraints: &dyn Constraints,
    effort: Effort,
    feasible_is_enough: bool,
) -> Saddle {
    let anchor = set.enclosing_ball().centre().to_vec();
    let zero = Quadratic { slope: vec![0.0; anchor.len()], anchor, constant: 0.0, curvature: 0.0 };
    let mut search = Search::new(set, &zero, constraints, Simplex::new(constraints.count()).ok());
    search.feasible_is_enough = feasible_is_enough;
    search.run(effort)
}

/// A point and multipliers, with the Lagrangian's gradient in each.
#[derive(Clone)]
struct Iterate {
    point: Vec<f64>,
    multipliers: Vec<f64>,
    pull: Vec<f64>,
    values: Vec<f64>,
    gradients: Vec<f64>,
}

/// The extragradient method, in units where the set, the objective and each constraint have size 1.
struct Search<'a> {
    set: &'a dyn Set,
    objective: &'a Quadratic,
    constraints: &'a dyn Constraints,
    /// The multipliers' domain; `None` for all that are not negative.
    mixtures: Option<Simplex>,
    feasible_is_enough: bool,
    radius: f64,
    range: f64,
    /// The natural size of each multiplier.
    units: Vec<f64>,
    current: Iterate,
}

impl<'a> Search<'a> {
    fn new(
        set: &'a dyn Set,
        objective: &'a Quadratic,
        constraints: &'a dyn Constraints,
        mixtures: Option<Simplex>,
    ) -> Self {
        let (count, ball) = (constraints.count(), set.enclosing_ball());
        let (radius, mut point) = (ball.radius(), ball.centre().to_vec());
        set.project(&mut point);
        let (mut pull, mut values, mut gradients) =
            (point.clone(), vec![0.0; count], vec![0.0; count * point.len()]);
        constraints.evaluate(&point, &mut values, &mut gradients);
        objective.gradient(&point, &mut pull);
        let size = |(gradient, value): (&[f64], &f64)| (radius * norm(gradient)).max(value.abs()).max(1e-100);
        let sizes: Vec<f64> = gradients.chunks(point.len()).zip(&values).map(size).collect();
        let (range, units, start) = if mixtures.is_some() {
            (sizes.iter().copied().fold(0.0, f64::max), vec![1.0; count], 1.0 / count as f64)
        } else {
            let range = (radius * norm(&pull) + objective.curvature * radius * radius).max(1e-100);
            (range, sizes.iter().map(|size| range / size).collect(), 0.0)
        };
        let current = Iterate { point, multipliers: vec![start; count], pull, values, gradients };
        Self {
            set,
            objective,
            constraints,
            mixtures,
            feasible_is_enough: false,
            radius,
            range,
            units,
            current,
        }
    }

    fn differentiate(&self, at: &mut Iterate) {
        self.constraints.evaluate(&at.point, &mut at.values, &mut at.gradients);
        self.objective.gradient(&at.point, &mut at.pull);
        for (gradient, &multiplier) in at.gradients.chunks(at.point.len()).zip(&at.multipliers) {
            add_scaled(&mut at.pull, multiplier, gradient);
        }
    }

    /// Moves from the current iterate along the gradients of `guide`.
    fn step(&self, size: f64, guide: &Iterate, next: &mut Iterate) {
        next.point.copy_from_slice(&self.current.point);
        add_scaled(&mut next.point, -size * self.radius * self.radius / self.range, &guide.pull);
        self.set.project(&mut next.point);
        for (index, unit) in self.units.iter().enumerate() {
            let growth = size * unit * (unit * guide.values[index] / self.range);
            next.multipliers[index] = self.current.multipliers[index] + growth;
        }
        match &self.mixtures {
            Some(simplex) => simplex.project(&mut next.multipliers),
            None => next.multipliers.iter_mut().for_each(|multiplier| *multiplier = multiplier.max(0.0)),
        }
        self.differentiate(next);
    }

    /// Whether the gradients changed little enough over the step for the method to converge.
    fn is_short(&self, size: f64, ahead: &Iterate) -> bool {
        let (now, area) = (&self.current, self.radius * self.radius);
        let mut moved = squared_distance(&now.point, &ahead.point) / area;
        let mut turned = squared_distance(&now.pull, &ahead.pull) * area / self.range / self.range;
        for (index, unit) in self.units.iter().enumerate() {
            let shift = (now.multipliers[index] - ahead.multipliers[index]) / unit;
            let change = (now.values[index] - ahead.values[index]) * unit / self.range;
            moved += shift * shift;
            turned += change * change;
        }
        size * size * turned <= 0.64 * moved + 1e-30
    }

    /// Weak duality, with each constraint replaced by its tangent at the current point.
    fn lower_bound(&self) -> f64 {
        let Iterate { point, multipliers, pull, values, .. } = &self.current;
        let constant = self.objective.at(point) + dot(multipliers, values);
        let curvature = self.objective.curvature;
        Quadratic { anchor: point.clone(), constant, slope: pull.clone(), curvature }.minimise(self.set).0
    }

    fn is_done(&self, lower: f64, tolerance: f64) -> bool {
        let Iterate { point, values, .. } = &self.current;
        let worst = values.iter().zip(&self.units).map(|(value, unit)| value * unit).fold(f64::MIN, f64::max);
        let slack = tolerance * self.range;
        if self.mixtures.is_some() {
            worst - lower <= slack || (self.feasible_is_enough && worst <= 0.0)
        } else {
            worst <= slack && (self.objective.at(point) - lower).abs() <= slack
        }
    }

    fn run(mut self, effort: Effort) -> Saddle {
        let (mut ahead, mut next) = (self.current.clone(), self.current.clone());
        self.differentiate(&mut next);
        std::mem::swap(&mut self.current, &mut next);
        let (mut size, mut lower) = (0.5, f64::MIN);
        for iteration in 0..=effort.iterations {
            if iteration % 8 == 0 {
                lower = lower.max(self.lower_bound());
                if self.is_done(lower, effort.tolerance) {
                    break;
                }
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
        Saddle { lower, point: self.current.point, values: self.current.values }
    }
}
