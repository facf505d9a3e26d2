//! Stochastic gradient descent on mini-batches, which knows when it may stop.

use serde::{Deserialize, Serialize};

use crate::certificates::BatchCertifier;
use crate::numerics::vector;
use crate::sets::Set;
use crate::{Error, Guarantee, Learner, check};

/// The first step, as a share of the set's diameter. Steps grow quickly from it, so it is better too small.
const FIRST_STEP: f64 = 0.01;

/// Minimises an expected loss over a set from batches of sampled gradients, with no step size to tune.
///
/// - **Setting:** one convex expected loss, and gradients of fresh, independent samples with a known bound.
/// - **Update:** a projected step on the batch, weighted as in the certificate. The step is the lesser of
///   1 over the summed curvature, and the distance travelled over the root of the summed squared gradients.
/// - **Guarantee:** C8, on the [`solution`](Self::solution). The proof is in `docs/proofs/partial-feedback-gradients.md`.
/// - **Source:** the second step size is that of Ivgi, Hinder and Carmon (2023).
/// - **Cost:** one pass over the batch and two projections a round.
///
/// ```
/// use rand::{Rng, SeedableRng};
/// use regretta::{sets::Ball, sgd::Sgd};
/// let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
/// // A sample's loss is (x - target)^2 / 2, for a target between 0 and 1.
/// let mut sgd = Sgd::new(Ball::new(1, 1.0)?, 1.0, 2.0, 0.05)?;
/// while sgd.excess_risk().value.is_none_or(|risk| risk > 0.001) {
///     let gradients: Vec<f64> = (0..32).map(|_| sgd.ask()[0] - random.random_range(0.0..1.0)).collect();
///     sgd.tell(&gradients)?;
/// }
/// assert!((sgd.solution()[0] - 0.5).powi(2) / 2.0 <= 0.001 && sgd.samples() < 5000);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sgd<S> {
    certifier: BatchCertifier<S>,
    start: Vec<f64>,
    point: Vec<f64>,
    /// The farthest that the point has been from the start.
    travelled: f64,
    curvature: f64,
    /// The sum of the squared norms of the weighted batches.
    energy: f64,
}

impl<S: Set> Sgd<S> {
    /// A learner that starts in the middle of the set. `strong_convexity` is that of the expected loss, or 0.
    /// `gradient_bound` bounds the norm of every gradient that could be drawn, with any ridge term.
    pub fn new(set: S, strong_convexity: f64, gradient_bound: f64, delta: f64) -> Result<Self, Error> {
        let travelled = FIRST_STEP * set.diameter();
        let certifier = BatchCertifier::new(set, strong_convexity, gradient_bound, delta)?;
        let start = certifier.solution().to_vec();
        Ok(Self { certifier, point: start.clone(), start, travelled, curvature: 0.0, energy: 0.0 })
    }

    /// Starts from the point of the set that is nearest to `start`.
    pub fn starting_at(mut self, start: &[f64]) -> Result<Self, Error> {
        if self.rounds() > 0 {
            return Err(Error::invalid("start", "must be given before the first round"));
        }
        check::vector("start", start, self.point.len())?;
        self.start.copy_from_slice(start);
        self.certifier.set().project(&mut self.start);
        self.point.copy_from_slice(&self.start);
        Ok(self)
    }

    /// Refuses a stored learner whose lengths or settings do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.certifier.validate()?;
        let dimension = self.certifier.set().dimension();
        check::vector("the start", &self.start, dimension)?;
        check::vector("the stored decision", &self.point, dimension)
    }

    /// The point at which to take the next batch's gradients.
    pub fn ask(&self) -> &[f64] {
        &self.point
    }

    /// Takes each sample's gradient at that point, one after another. Do not average them.
    pub fn tell(&mut self, gradients: &[f64]) -> Result<(), Error> {
        let batch = self.certifier.record(&self.point, gradients)?;
        self.curvature += batch.curvature;
        self.energy += vector::dot(&batch.gradient, &batch.gradient);
        if self.energy > 0.0 {
            let step = 1.0 / self.curvature.max(self.energy.sqrt() / self.travelled);
            vector::add_scaled(&mut self.point, -step, &batch.gradient);
            self.certifier.set().project(&mut self.point);
            self.travelled = self.travelled.max(vector::distance(&self.point, &self.start));
        }
        Ok(())
    }

    /// The point to use: a weighted mean of those asked for. The certificate is about this, not the last one.
    pub fn solution(&self) -> &[f64] {
        if self.rounds() == 0 { &self.start } else { self.certifier.solution() }
    }

    /// A bound on how far the expected loss of [`solution`](Self::solution) is above its least value on the set.
    /// It may be read after every batch, and stopping once it is small enough is valid.
    pub fn excess_risk(&self) -> Guarantee {
        self.certifier.excess_risk()
    }

    /// The number of batches taken.
    pub fn rounds(&self) -> u64 {
        self.certifier.rounds()
    }

    /// The number of gradients taken.
    pub fn samples(&self) -> u64 {
        self.certifier.samples()
    }
}

impl<S: Set> Learner for Sgd<S> {
    /// Each sample's gradient, one after another.
    type Feedback<'a> = &'a [f64];

    fn decide(&self) -> &[f64] {
        self.ask()
    }

    fn observe(&mut self, gradients: &[f64]) -> Result<(), Error> {
        self.tell(gradients)
    }
}
