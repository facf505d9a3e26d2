use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::{Learner, Ogd, Step, Update};
use crate::numerics::{Real, vector};
use crate::sets::Set;
use crate::{Error, check};

/// The estimator behind [`Bandit`], given its random directions from outside.
///
/// Descent on the set shrunk about `centre` is descent on the whole set with the gradient divided by the
/// shrinkage, so the inner learner needs no set of its own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prober<S, R = f64> {
    descent: Ogd<S, R>,
    centre: Vec<f64>,
    shrinkage: f64,
    radius: f64,
    fixed_sum: bool,
    /// From a signal to the length of the inner learner's gradient.
    gain: f64,
}

impl<S: Set> Prober<S> {
    /// An estimator whose probes reach `radius` from the descent's point.
    pub fn new(set: S, strong_convexity: f64, radius: f64) -> Result<Self, Error> {
        let inner = set.inner_ball().ok_or(Error::invalid("the set", "has no room inside it for probes"))?;
        if check::positive("probe_radius", radius)? > inner.radius() {
            let problem = format!("must be at most the set's inner radius {}, got {radius}", inner.radius());
            return Err(Error::invalid("probe_radius", problem));
        }
        let (fixed_sum, shrinkage) = (set.has_fixed_sum(), 1.0 - radius / inner.radius());
        let freedom = (set.dimension() - usize::from(fixed_sum)) as f64;
        Ok(Self {
            fixed_sum,
            gain: if shrinkage > 0.0 { freedom / (radius * shrinkage) } else { 0.0 },
            descent: Ogd::new(set, Step::Damped { strong_convexity, damping: 0.5 })?,
            centre: inner.centre().to_vec(),
            shrinkage,
            radius,
        })
    }

    /// A copy of this estimator in every lane.
    #[inline(always)]
    pub fn widen<R: Real>(&self) -> Prober<S, R>
    where
        S: Clone,
    {
        let Self { shrinkage, radius, fixed_sum, gain, .. } = *self;
        Prober {
            descent: self.descent.widen(),
            centre: self.centre.clone(),
            shrinkage,
            radius,
            fixed_sum,
            gain,
        }
    }
}

impl<S: Set, R: Real> Prober<S, R> {
    /// Turns independent normal draws into a uniform unit direction along the set.
    #[inline(always)]
    pub fn aim(&self, direction: &mut [R]) {
        if self.fixed_sum {
            let mut sum = R::zero();
            for &entry in direction.iter() {
                sum += entry;
            }
            let mean = sum.times(1.0 / self.centre.len() as f64);
            for entry in direction.iter_mut() {
                *entry -= mean;
            }
        }
        vector::set_length(direction, 1.0);
    }

    /// One coordinate of the probe on `side` 1 or -1, given that of the direction.
    #[inline(always)]
    pub fn probe(&self, index: usize, direction: R, side: f64) -> R {
        let fixed =
            R::splat(self.centre[index] * (1.0 - self.shrinkage)) + direction.times(side * self.radius);
        self.descent.decision()[index].times(self.shrinkage) + fixed
    }

    /// Steps on `signal`: the value at one probe, or half the difference of the two. Spends the direction.
    #[inline(always)]
    pub fn advance(&mut self, direction: &mut [R], signal: R) {
        let factor = signal.times(self.gain);
        for entry in direction.iter_mut() {
            *entry = *entry * factor;
        }
        self.descent.advance(direction);
    }
}

/// Gradient descent from loss values alone, at `POINTS` (1 or 2) probes a round.
///
/// - **Setting:** strongly convex losses fixed in advance; only noisy values are seen.
/// - **Update:** probe at `y + radius u` (and `y - radius u`) for a random unit `u`, estimate the gradient
///   from the values, and take the step `2 / (strong_convexity t)`. `y` keeps far enough inside the set
///   that every probe is in it.
/// - **Guarantee:** [B5](crate::bounds::BanditProblem). The estimates are biased, so no certificate applies.
/// - **Source:** Flaxman, Kalai and McMahan (2005); Agarwal, Dekel and Xiao (2010).
/// - **Cost:** one projection a round.
///
/// ```
/// use regretta::{Learner, learners::TwoPoint, sets::Ball};
/// let mut learner = TwoPoint::new(Ball::new(1, 1.0)?, 1.0, 0.01, 7)?;
/// for _ in 0..1000 {
///     let values = learner.probes().map(|x| (x[0] - 0.3).powi(2) / 2.0);
///     learner.observe(values)?;
/// }
/// assert!((learner.decide()[0] - 0.3).abs() < 0.02);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bandit<S, const POINTS: usize> {
    prober: Prober<S>,
    seed: u64,
    rounds: u64,
    direction: Vec<f64>,
    probes: [Vec<f64>; 2],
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
        let (prober, probes) =
            (Prober::new(set, strong_convexity, probe_radius)?, [direction.clone(), direction.clone()]);
        let mut learner = Self { prober, seed, rounds: 0, direction, probes };
        learner.draw();
        Ok(learner)
    }

    /// Refuses a stored copy whose lengths or settings do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.prober.descent.validate()?;
        let dimension = self.prober.descent.set().dimension();
        let mut vectors = self.probes.iter().chain([&self.direction, &self.prober.centre]);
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
            self.prober.descent.set().project(probe);
        }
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
        let signal = if POINTS == 1 { values[0] } else { (values[0] - values[POINTS - 1]) / 2.0 };
        self.prober.advance(&mut self.direction, signal);
        self.rounds += 1;
        self.draw();
        Ok(())
    }
}
