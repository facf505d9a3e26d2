use serde::{Deserialize, Serialize};

use super::lanes::learns_from_gradients;
use super::{Constrained, Real, Registered, Setup, Update, Vectorise};
use crate::numerics::vector;
use crate::sets::{AnySet, Set};
use crate::{Error, check};

/// Writes the point of the simplex with no weight above `cap` that is nearest, in relative entropy, to weights
/// proportional to `exp(factor * score)`. `factor` is not negative, and `cap` is at least 1 over the count.
#[inline(always)]
pub fn exponential_weights<R: Real>(scores: &[R], factor: R, cap: f64, weights: &mut [R]) {
    R::outlined(
        #[inline(always)]
        || {
            weights.fill(R::zero());
            let mut capped = R::zero();
            loop {
                let left = (R::splat(1.0) - capped.times(cap)).at_least(R::zero());
                let now_capped = share_out(scores, factor, R::splat(cap), left, weights);
                if cap >= 1.0 || !R::any(now_capped.above(capped)) {
                    return;
                }
                capped = now_capped;
            }
        },
    );
}

/// Shares what is `left` among the weights below the cap, and counts those that are then at it.
#[inline(always)]
fn share_out<R: Real>(scores: &[R], factor: R, cap: R, left: R, weights: &mut [R]) -> R {
    // Measuring from the best free score keeps the sum at 1 or more.
    let mut top = R::splat(f64::MIN);
    for (&score, &weight) in scores.iter().zip(weights.iter()) {
        top = R::select(cap.above(weight), top.at_least(score), top);
    }
    let mut sum = R::zero();
    for (&score, weight) in scores.iter().zip(weights.iter_mut()) {
        let is_free = cap.above(*weight);
        let raised = ((score - top).at_most(R::zero()) * factor).map(libm::exp);
        sum += R::select(is_free, raised, R::zero());
        // Until the sum is known, a negative weight stands for a capped one.
        *weight = R::select(is_free, raised, R::splat(-1.0));
    }
    let scale = left / sum.at_least(R::splat(1.0));
    let mut capped = R::zero();
    for weight in weights {
        *weight = R::select(R::zero().above(*weight), cap, (*weight * scale).at_most(cap));
        capped += R::select(cap.above(*weight), R::zero(), R::splat(1.0));
    }
    capped
}

/// Entropic mirror descent, in its lazy form: exponential weights.
///
/// - **Setting:** convex losses on the simplex or the capped simplex, of which each round shows one gradient.
/// - **Update:** weights proportional to `exp(-step * sum of gradients)`. Unless it is given, the step is
///   `2 sqrt(ln d / V)`, where `V` sums the squared range of each gradient's entries.
/// - **Guarantee:** with that step and exact gradients, regret at most `(1.5 sqrt(ln d) + 2.4) sqrt V`; and any
///   [certificate](crate::certificates).
/// - **Source:** Kivinen and Warmuth (1997); Beck and Teboulle (2003).
/// - **Cost:** `d` exponentials a round, and as many again whenever more weights reach the cap.
///
/// ```
/// use regretta::{Learner, learners::MirrorDescent, sets::Simplex};
/// let mut learner = MirrorDescent::new(Simplex::new(2)?, Some(3f64.ln()))?;
/// learner.observe(&[1.0, 0.0])?;
/// assert!((learner.decide()[1] - 0.75).abs() < 1e-12);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MirrorDescent<R = f64> {
    cap: f64,
    step: Option<f64>,
    squared_ranges: R,
    /// Minus the sum of the gradients, each measured from its least entry.
    scores: Vec<R>,
    point: Vec<R>,
}

impl MirrorDescent {
    /// A learner on a simplex or a capped simplex, with a constant step or with one that adapts.
    pub fn new(set: impl Into<AnySet>, step: Option<f64>) -> Result<Self, Error> {
        let set = set.into();
        if !matches!(set, AnySet::Simplex(_) | AnySet::CappedSimplex(_)) {
            return Err(Error::invalid("mirror descent", "needs the set simplex or capped-simplex:CAP"));
        }
        let dimension = set.dimension();
        let scores = vec![0.0; dimension];
        let mut vertex = scores.clone();
        set.minimise_linear(&scores, &mut vertex);
        let step = step.map(|size| check::non_negative("step size", size)).transpose()?;
        let point = vec![1.0 / dimension as f64; dimension];
        Ok(Self { cap: vector::largest_magnitude(&vertex), step, squared_ranges: 0.0, scores, point })
    }

    pub(super) fn widen<R: Real>(&self) -> MirrorDescent<R> {
        MirrorDescent {
            cap: self.cap,
            step: self.step,
            squared_ranges: R::splat(self.squared_ranges),
            scores: vector::splat(&self.scores),
            point: vector::splat(&self.point),
        }
    }
}

impl<R: Real> Update<R> for MirrorDescent<R> {
    #[inline(always)]
    fn decision(&self) -> &[R] {
        &self.point
    }

    #[inline(always)]
    fn update(&mut self, feedback: Constrained<'_, R>) {
        let mut least = R::splat(f64::MAX);
        let mut most = R::splat(f64::MIN);
        for &slope in feedback.gradient {
            least = least.at_most(slope);
            most = most.at_least(slope);
        }
        for (score, &slope) in self.scores.iter_mut().zip(feedback.gradient) {
            *score -= slope - least;
        }
        self.squared_ranges += (most - least) * (most - least);
        let size = if let Some(size) = self.step {
            R::splat(size)
        } else {
            let entropy = R::splat(4.0 * libm::log(self.point.len() as f64));
            (entropy / self.squared_ranges.at_least(R::splat(1e-300))).sqrt()
        };
        exponential_weights(&self.scores, size, self.cap, &mut self.point);
    }
}

impl Vectorise for MirrorDescent {
    fn in_lanes<R: Real>(&self) -> impl Update<R> + 'static {
        self.widen()
    }
}

learns_from_gradients!(MirrorDescent);

impl Registered for MirrorDescent {
    fn from_setup(setup: &Setup) -> Result<Self, Error> {
        Self::new(setup.set.clone(), setup.step)
    }

    fn check_stored(&self) -> Result<(), Error> {
        check::fraction("the stored cap", self.cap)?;
        check::non_negative("step size", self.step.unwrap_or(0.0))?;
        vector::check_length("the stored scores", self.scores.len(), self.point.len())
    }
}
