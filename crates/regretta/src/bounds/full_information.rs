use libm::log;

use super::{BEST_FIXED, fixed_in_advance, harmonic, lemmas, rounded, square, weighted_energy};
use crate::Status::Assumed;
use crate::{Error, Guarantee, check};

pub(super) const PAPER_STEP: &str = "the learner is gradient descent with the step 1/(alpha t)";

/// What is known of a strongly convex problem with noisy gradients. The default is the paper's Experiment 1.
///
/// ```
/// use regretta::bounds::Constants;
/// let problem = Constants { noise: 0.15, horizon: 1000, ..Constants::default() }.problem()?;
/// assert_eq!(problem.theorem_1().value.map(f64::round), Some(113.0));
/// assert_eq!(problem.damped(problem.best_damping())?.value.map(f64::round), Some(50.0));
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Constants {
    /// The losses' strong convexity.
    pub strong_convexity: f64,
    /// A bound on the norm of the true gradients.
    pub gradient_bound: f64,
    /// The sub-Gaussian scale of what is added to them.
    pub noise: f64,
    /// The decision set's diameter.
    pub diameter: f64,
    /// The number of coordinates.
    pub dimension: usize,
    /// The number of rounds.
    pub horizon: u64,
    /// The probability with which a bound may fail. Each bound splits it evenly among its random events.
    pub delta: f64,
}

impl Default for Constants {
    fn default() -> Self {
        Self {
            strong_convexity: 1.0,
            gradient_bound: 3.0,
            noise: 0.15,
            diameter: 2.0,
            dimension: 5,
            horizon: 1000,
            delta: 0.05,
        }
    }
}

impl Constants {
    /// Checks the constants.
    pub fn problem(self) -> Result<Problem, Error> {
        let problem = Problem {
            strong_convexity: check::positive("strong_convexity", self.strong_convexity)?,
            gradient_bound: check::positive("gradient_bound", self.gradient_bound)?,
            noise: check::non_negative("noise", self.noise)?,
            diameter: check::positive("diameter", self.diameter)?,
            dimension: check::count("dimension", self.dimension as u64)?,
            horizon: check::count("horizon", self.horizon)?,
            delta: check::probability("delta", self.delta)?,
        };
        check::compatible(self.strong_convexity, self.diameter, self.gradient_bound)?;
        Ok(problem)
    }
}

/// [`Constants`] that have been checked, and the bounds that follow from them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Problem {
    pub(super) strong_convexity: f64,
    pub(super) gradient_bound: f64,
    pub(super) noise: f64,
    pub(super) diameter: f64,
    pub(super) dimension: f64,
    pub(super) horizon: f64,
    pub(super) delta: f64,
}

impl Problem {
    /// [`Constants::problem`], with the constants by position.
    pub fn new(
        strong_convexity: f64,
        gradient_bound: f64,
        noise: f64,
        diameter: f64,
        dimension: usize,
        horizon: u64,
        delta: f64,
    ) -> Result<Self, Error> {
        Constants { strong_convexity, gradient_bound, noise, diameter, dimension, horizon, delta }.problem()
    }

    pub(super) fn trivial(&self) -> f64 {
        self.gradient_bound * self.diameter * self.horizon
    }

    pub(super) fn energy(&self, delta: f64) -> f64 {
        weighted_energy(self.gradient_bound, self.noise, self.dimension, self.horizon, delta)
    }

    pub(super) fn assumed(&self, bound: Guarantee, learner: &str) -> Guarantee {
        let Self { strong_convexity, gradient_bound, noise, .. } = self;
        bound
            .assuming(Assumed, learner)
            .assuming(Assumed, format!("the losses are {strong_convexity}-strongly convex, with gradients of norm at most {gradient_bound}"))
            .assuming(Assumed, format!("the gradients seen are unbiased, with sub-Gaussian noise of scale at most {noise}"))
    }

    fn two_terms(&self, name: &str, learner: &str, descent: f64, deviation: f64) -> Guarantee {
        let delta = if self.noise == 0.0 { 0.0 } else { self.delta };
        let bound = Guarantee::new(name, descent + deviation, delta, BEST_FIXED)
            .with_term("descent", descent)
            .with_term("deviation", deviation);
        fixed_in_advance(self.assumed(bound, learner), self.horizon).capped_at(self.trivial())
    }

    /// Theorem 1's first term, which fails with probability `delta`.
    pub(super) fn truncated_descent(&self, delta: f64) -> f64 {
        let largest =
            self.gradient_bound + lemmas::noise_radius(self.noise, self.dimension, self.horizon, delta);
        square(largest) * harmonic(self.horizon) / (2.0 * self.strong_convexity)
    }

    fn deviation(&self, scale: f64, delta: f64) -> f64 {
        scale * self.diameter * (-2.0 * self.horizon * log(delta)).sqrt()
    }

    /// B1, the paper's Theorem 1, for [`Step::Paper`](crate::learners::Step::Paper).
    pub fn theorem_1(&self) -> Guarantee {
        let half = self.delta / 2.0;
        self.two_terms("B1", PAPER_STEP, self.truncated_descent(half), self.deviation(self.noise, half))
    }

    /// B1+, Theorem 1 with a chi-square bound in place of its union bound over the rounds.
    pub fn theorem_1_plus(&self) -> Guarantee {
        let half = self.delta / 2.0;
        let descent = self.energy(half) / (2.0 * self.strong_convexity);
        self.two_terms("B1+", PAPER_STEP, descent, self.deviation(self.noise, half))
    }

    /// The damping at which [`damped`](Self::damped) is least.
    pub fn best_damping(&self) -> f64 {
        if self.noise == 0.0 {
            return 1.0;
        }
        let root = (self.energy(self.delta / 2.0) / 2.0).sqrt();
        (root / (root + self.noise * (-log(self.delta / 2.0)).sqrt())).min(1.0 - f64::EPSILON)
    }

    /// B2, for [`Step::Damped`](crate::learners::Step::Damped) with this `damping`.
    pub fn damped(&self, damping: f64) -> Result<Guarantee, Error> {
        let half = self.delta / 2.0;
        let deviation = if self.noise == 0.0 {
            check::fraction("damping", damping).and(Ok(0.0))?
        } else {
            square(self.noise) * -log(half)
                / ((1.0 - check::probability("damping", damping)?) * self.strong_convexity)
        };
        let descent = self.energy(half) / (2.0 * damping * self.strong_convexity);
        let learner = format!(
            "the learner is gradient descent with the step 1/(rho alpha t), rho = {}",
            rounded(damping)
        );
        Ok(self.two_terms("B2", &learner, descent, deviation).with_term("damping", damping))
    }

    /// The Azuma baseline, for the paper's step. It needs a `sure_bound` on the noisy gradients; without one
    /// it is computed from the bound on the true gradients, and is only a reference curve.
    pub fn azuma(&self, sure_bound: Option<f64>) -> Result<Guarantee, Error> {
        let largest = check::positive("sure_gradient_bound", sure_bound.unwrap_or(self.gradient_bound))?;
        let descent = square(largest) * harmonic(self.horizon) / (2.0 * self.strong_convexity);
        let bound = self
            .two_terms("Azuma", PAPER_STEP, descent, self.deviation(largest, self.delta))
            .assuming(Assumed, format!("no gradient seen could have a norm above {largest}"));
        Ok(if sure_bound.is_some() || self.noise == 0.0 {
            bound
        } else {
            bound.demote(
                "it needs a certain bound on the noisy gradients, which sub-Gaussian noise does not give",
            )
        })
    }
}
