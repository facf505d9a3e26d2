use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::{Learner, Prober};
use crate::certificates::ValueCertifier;
use crate::numerics::vector;
use crate::sets::Set;
use crate::{Error, Guarantee, check};

/// Gradient descent from loss values alone, at `POINTS` (1 or 2) probes a round.
///
/// - **Setting:** strongly convex losses fixed in advance; only noisy values are seen.
/// - **Update:** probe at `y + radius u` (and `y - radius u`) for a random unit `u`, estimate the gradient
///   from the values, and take the step `2 / (strong_convexity t)`. `y` keeps far enough inside the set
///   that every probe is in it.
/// - **Guarantee:** [B5](crate::bounds::BanditProblem) without a baseline, and once [`certified`](Self::certified)
///   certificate C7.
/// - **Source:** Flaxman, Kalai and McMahan (2005); Agarwal, Dekel and Xiao (2010).
/// - **Cost:** one projection a round.
///
/// ```
/// use regretta::{Learner, learners::TwoPoint, sets::Ball};
/// let mut learner = TwoPoint::new(Ball::new(1, 1.0)?, 1.0, 0.01, 7)?.certified(1.3, None, 0.05)?;
/// for _ in 0..1000 {
///     let values = learner.probes().map(|x| (x[0] - 0.3).powi(2) / 2.0);
///     learner.observe(values)?;
/// }
/// assert!((learner.decide()[0] - 0.3).abs() < 0.02);
/// assert!(learner.certificate().value.unwrap() < 30.0);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bandit<S, const POINTS: usize> {
    prober: Prober<S>,
    seed: u64,
    rounds: u64,
    direction: Vec<f64>,
    probes: [Vec<f64>; 2],
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    certifier: Option<ValueCertifier<S>>,
}

/// The one-point estimator of the paper's Experiment 2.
pub type OnePoint<S> = Bandit<S, 1>;
/// The two-point estimator, which pays the mean loss of its probes.
pub type TwoPoint<S> = Bandit<S, 2>;

impl<S: Set, const POINTS: usize> Bandit<S, POINTS> {
    /// A learner whose `probe_radius` is at most that of the set's [inner ball](Set::inner_ball).
    pub fn new(set: S, strong_convexity: f64, probe_radius: f64, seed: u64) -> Result<Self, Error> {
        const { assert!(POINTS == 1 || POINTS == 2) };
        let direction = vec![0.0; set.dimension()];
        let prober = Prober::new(set, strong_convexity, probe_radius)?;
        let probes = [direction.clone(), direction.clone()];
        let mut learner = Self { prober, seed, rounds: 0, direction, probes, certifier: None };
        learner.draw();
        Ok(learner)
    }

    /// Keeps certificate C7, which may fail with probability `delta`. No loss has a gradient of norm above
    /// `gradient_bound` on the set. `smoothness`, a Lipschitz constant of the gradients, makes a wide probe cheaper.
    pub fn certified(
        mut self,
        gradient_bound: f64,
        smoothness: Option<f64>,
        delta: f64,
    ) -> Result<Self, Error>
    where
        S: Clone,
    {
        if self.rounds > 0 {
            return Err(Error::invalid("a certificate", "must be asked for before the first round"));
        }
        let mut probing = self.prober.probing(POINTS, gradient_bound);
        probing.smoothness = smoothness;
        self.certifier = Some(ValueCertifier::new(self.prober.set().clone(), probing, delta)?);
        Ok(self)
    }

    /// A bound on the regret of the probes so far. It may be read in every round and acted on.
    pub fn certificate(&self) -> Guarantee {
        let Some(certifier) = &self.certifier else {
            return Guarantee::new("C7", 0.0, 0.05, "any one decision fixed before the run")
                .withdraw("it needs a gradient_bound, given before the run");
        };
        certifier.certificate()
    }

    /// Refuses a stored copy whose lengths or settings do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.prober.validate()?;
        self.certifier.as_ref().map_or(Ok(()), ValueCertifier::validate)?;
        let dimension = self.prober.set().dimension();
        let mut vectors = self.probes.iter().chain([&self.direction]);
        vectors.try_for_each(|values| vector::check_length("a stored vector", values.len(), dimension))
    }

    /// The points at which to evaluate the loss. The first is what [`decide`](Learner::decide) gives.
    pub fn probes(&self) -> [&[f64]; POINTS] {
        std::array::from_fn(|index| self.probes[index].as_slice())
    }

    /// Each round has its own stream, so the seed and the round are the whole random state.
    fn draw(&mut self) {
        let mut stream = ChaCha8Rng::seed_from_u64(self.seed);
        stream.set_stream(self.rounds);
        self.direction.fill_with(|| stream.sample(StandardNormal));
        self.prober.aim(&mut self.direction);
        for (probe, side) in self.probes.iter_mut().zip([1.0, -1.0]) {
            for (index, entry) in probe.iter_mut().enumerate() {
                *entry = self.prober.probe(index, self.direction[index], side);
            }
            // Only rounding can have put it outside.
            self.prober.set().project(probe);
        }
    }
}

impl<S: Set> OnePoint<S> {
    /// Subtracts the mean of the earlier values from each value, so that a constant added to the losses costs
    /// almost nothing. C7 covers it, and B5 does not.
    #[must_use]
    pub fn with_baseline(self) -> Self {
        Self { prober: self.prober.with_baseline(), ..self }
    }
}

impl<S: Set, const POINTS: usize> Learner for Bandit<S, POINTS> {
    /// The loss at each of the [`probes`](Self::probes).
    type Feedback<'a> = [f64; POINTS];

    fn decide(&self) -> &[f64] {
        &self.probes[0]
    }

    fn observe(&mut self, values: [f64; POINTS]) -> Result<(), Error> {
        check::vector("loss values", &values, POINTS)?;
        let seen = if POINTS == 1 { values[0] } else { (values[0] - values[POINTS - 1]) / 2.0 };
        // A value and its baseline can be twice the largest input apart.
        let signal = self.prober.signal(seen).clamp(-check::MAX_MAGNITUDE, check::MAX_MAGNITUDE);
        if let Some(certifier) = &mut self.certifier {
            let centre: Vec<f64> = (0..self.direction.len()).map(|index| self.prober.centre(index)).collect();
            certifier.record(&centre, &self.direction, signal)?;
        }
        self.prober.advance(&mut self.direction, signal);
        self.rounds += 1;
        self.draw();
        Ok(())
    }
}
