use serde::{Deserialize, Serialize};

use super::{Ogd, Step, Update};
use crate::certificates::Probing;
use crate::numerics::{Real, vector};
use crate::sets::Set;
use crate::{Error, check};

/// The mean of the values seen so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Baseline<R> {
    rounds: u64,
    mean: R,
}

/// The estimator behind [`Bandit`](super::Bandit), given its random directions from outside.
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
    #[serde(default = "Option::default", skip_serializing_if = "Option::is_none")]
    baseline: Option<Baseline<R>>,
}

impl<S: Set> Prober<S> {
    /// An estimator whose probes reach `radius` from the descent's point.
    pub fn new(set: S, strong_convexity: f64, radius: f64) -> Result<Self, Error> {
        let inner = set.inner_ball().ok_or(Error::invalid("the set", "has no room inside it for probes"))?;
        if check::positive("probe_radius", radius)? > inner.radius() {
            let problem = format!("must be at most the set's inner radius {}, got {radius}", inner.radius());
            return Err(Error::invalid("probe_radius", problem));
        }
        let fixed_sum = set.has_fixed_sum();
        let shrinkage = 1.0 - radius / inner.radius();
        let freedom = (set.dimension() - usize::from(fixed_sum)) as f64;
        Ok(Self {
            fixed_sum,
            gain: if shrinkage > 0.0 { freedom / (radius * shrinkage) } else { 0.0 },
            descent: Ogd::new(set, Step::Damped { strong_convexity, damping: 0.5 })?,
            centre: inner.centre().to_vec(),
            shrinkage,
            radius,
            baseline: None,
        })
    }

    /// Subtracts the mean of the earlier values from each value. With one probe, that takes the losses' own size
    /// out of the estimate's noise.
    #[must_use]
    pub fn with_baseline(mut self) -> Self {
        self.baseline.get_or_insert(Baseline { rounds: 0, mean: 0.0 });
        self
    }

    /// What certificate C7 needs to know of this estimator, at one or two `points` a round.
    pub fn probing(&self, points: usize, gradient_bound: f64) -> Probing {
        let mut probing = Probing::new(points, self.radius, gradient_bound);
        if let Step::Damped { strong_convexity, .. } = self.descent.step() {
            probing.strong_convexity = strong_convexity;
        }
        probing
    }

    pub(super) fn set(&self) -> &S {
        self.descent.set()
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        self.descent.validate()?;
        vector::check_length("the stored centre", self.centre.len(), self.set().dimension())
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
            baseline: self
                .baseline
                .as_ref()
                .map(|held| Baseline { rounds: held.rounds, mean: R::splat(held.mean) }),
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

    /// One coordinate of the point that the probes are around.
    #[inline(always)]
    pub fn centre(&self, index: usize) -> R {
        self.probe(index, R::zero(), 0.0)
    }

    /// The signal for what a round showed: the value at one probe, or half the difference of the two.
    #[inline(always)]
    pub fn signal(&mut self, seen: R) -> R {
        let Some(baseline) = &mut self.baseline else { return seen };
        let signal = seen - baseline.mean;
        baseline.rounds += 1;
        baseline.mean += signal.times(1.0 / baseline.rounds as f64);
        signal
    }

    /// Steps on the round's [`signal`](Self::signal). Spends the direction.
    #[inline(always)]
    pub fn advance(&mut self, direction: &mut [R], signal: R) {
        let factor = signal.times(self.gain);
        for entry in direction.iter_mut() {
            *entry = *entry * factor;
        }
        self.descent.advance_inline(direction);
    }
}
