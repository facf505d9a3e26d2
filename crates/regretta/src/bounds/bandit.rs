use libm::{exp, log};

use super::{BEST_FIXED, Problem, fixed_in_advance, rounded, square, weighted_energy};
use crate::Status::Assumed;
use crate::{Error, Guarantee, check};

/// How a [`Bandit`](crate::learners::Bandit) learner probes.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Probes {
    /// One value a round.
    One {
        /// A bound on the size of every loss on the set.
        value_bound: f64,
    },
    /// Two values a round, whose noises may depend on each other.
    Two,
    /// Two values a round, with independent noises.
    TwoIndependent,
}

/// The constants of a strongly convex problem in which only noisy values are seen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct BanditProblem {
    problem: Problem,
    inner_radius: f64,
    outer_radius: f64,
    pub(super) probes: Probes,
}

impl BanditProblem {
    /// The noise of `problem` is that of the values, and its dimension that of the set's affine hull. The
    /// set holds a ball of `inner_radius`, and lies within `outer_radius` of that ball's centre.
    pub fn new(
        problem: Problem,
        inner_radius: f64,
        outer_radius: f64,
        probes: Probes,
    ) -> Result<Self, Error> {
        let half = problem.diameter / 2.0;
        if check::positive("inner_radius", inner_radius)? > half * (1.0 + 1e-12)
            || check::positive("outer_radius", outer_radius)? < half * (1.0 - 1e-12)
        {
            let problem = format!("must be at most, and outer_radius at least, half the diameter, {half}");
            return Err(Error::invalid("inner_radius", problem));
        }
        if let Probes::One { value_bound } = probes {
            check::positive("value_bound", value_bound)?;
        }
        Ok(Self { problem, inner_radius, outer_radius, probes })
    }

    /// The price of estimating the gradient, and the price of probing away from the best point.
    fn terms(&self, radius: f64) -> (f64, f64) {
        let Problem { strong_convexity, gradient_bound, noise, dimension, horizon, delta, .. } = self.problem;
        let (signal, noise) = match self.probes {
            Probes::One { value_bound } => (value_bound, noise),
            Probes::Two => (gradient_bound * radius, noise),
            Probes::TwoIndependent => (gradient_bound * radius, noise / std::f64::consts::SQRT_2),
        };
        let energy = weighted_energy(signal, noise, 1.0, horizon, delta / 2.0)
            - 2.0 * (square(signal) + square(noise)) * log(delta / 2.0);
        let bias = (2.0 + self.outer_radius / self.inner_radius) * gradient_bound * radius * horizon;
        (square(dimension / radius) * energy / strong_convexity, bias)
    }

    /// The probe radius at which [`bound`](Self::bound) is least, no smaller than 1e-8 of the inner radius.
    pub fn best_radius(&self) -> f64 {
        let total = |exponent: f64| {
            let (estimation, bias) = self.terms(self.inner_radius * exp(exponent));
            estimation + bias
        };
        // The bound is convex in the radius's logarithm.
        let (mut low, mut high) = (log(1e-8), 0.0);
        for _ in 0..80 {
            let third = (high - low) / 3.0;
            if total(low + third) < total(high - third) { high -= third } else { low += third }
        }
        self.inner_radius * exp(high)
    }

    /// B5, for the learner with this probe radius.
    pub fn bound(&self, radius: f64) -> Result<Guarantee, Error> {
        if check::positive("probe_radius", radius)? > self.inner_radius {
            return Err(Error::invalid(
                "probe_radius",
                format!("must be at most the inner radius {}", self.inner_radius),
            ));
        }
        let Problem { strong_convexity, gradient_bound, noise, horizon, delta, .. } = self.problem;
        let (estimation, bias) = self.terms(radius);
        let (points, values) = match self.probes {
            Probes::One { value_bound } => {
                ("one", format!("the losses are at most {} in size", rounded(value_bound)))
            }
            Probes::Two => ("two", "the learner pays the mean loss of its probes".to_owned()),
            Probes::TwoIndependent => (
                "two",
                "the learner pays the mean loss of its probes, whose noises are independent".to_owned(),
            ),
        };
        let bound = Guarantee::new("B5", estimation + bias, delta, BEST_FIXED)
            .with_term("estimation", estimation)
            .with_term("bias", bias)
            .with_term("probe_radius", radius)
            .assuming(Assumed, format!("the learner is the {points}-point estimator with probe radius {}", rounded(radius)))
            .assuming(Assumed, format!("the losses are {strong_convexity}-strongly convex, with gradients of norm at most {gradient_bound}"))
            .assuming(Assumed, values)
            .assuming(Assumed, format!("the values have sub-Gaussian noise of scale at most {noise}"));
        Ok(fixed_in_advance(bound, horizon).capped_at(self.problem.trivial()))
    }
}
