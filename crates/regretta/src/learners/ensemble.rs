use serde::{Deserialize, Serialize};

use super::lanes::{first_decision, learns_from_gradients};
use super::{Constrained, MirrorDescent, Real, Registered, Setup, Step, Update, Vectorise, project};
use crate::numerics::vector;
use crate::sets::{AnySet, Set, Simplex};
use crate::{Error, check};

/// The horizon that the steps are chosen for when none is known. It takes 16 experts.
const LONG_HORIZON: u64 = 500_000_000;

/// An ensemble for dynamic regret: gradient descent at many step sizes, mixed by exponential weights.
///
/// - **Setting:** convex losses whose minimiser moves by an unknown amount. Each round shows one gradient.
/// - **Update:** expert `i` takes `2^i` times the adaptive step along the gradient at the mixture.
///   [`MirrorDescent`] weighs the experts by their linearised losses.
/// - **Guarantee:** with exact gradients, regret of order `sqrt(D (D + P) sum |g|^2)` against every sequence of
///   comparators whose path has length `P`; and any [certificate](crate::certificates).
/// - **Source:** Zhang, Lu and Zhou (2018).
/// - **Cost:** about `log2(horizon) / 2` projections and exponentials a round.
///
/// ```
/// use regretta::{Learner, learners::Ensemble, sets::Ball};
/// let mut learner = Ensemble::new(Ball::new(1, 1.0)?, 2000)?;
/// for round in 0..2000 {
///     learner.observe(&[if round < 1950 { 1.0 } else { -1.0 }])?;
/// }
/// assert!(learner.decide()[0] > 0.9);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ensemble<S, R = f64> {
    set: S,
    diameter: f64,
    energy: R,
    /// Each expert's decision, from the shortest step to the longest.
    experts: Vec<Vec<R>>,
    /// Each expert's linearised loss in the last round.
    losses: Vec<R>,
    weights: MirrorDescent<R>,
    point: Vec<R>,
}

impl<S: Set> Ensemble<S> {
    /// A learner on `set`, with steps enough for any path within `horizon` rounds. The run may be longer.
    pub fn new(set: S, horizon: u64) -> Result<Self, Error> {
        // The best step for a path of length P is sqrt(1 + 2 P / D) times the adaptive one.
        let longest = (1.0 + 2.0 * check::count("horizon", horizon)?).sqrt();
        let count = libm::log2(longest).ceil() as usize + 1;
        let point = first_decision(&set);
        Ok(Self {
            diameter: set.diameter(),
            set,
            energy: 0.0,
            experts: vec![point.clone(); count],
            losses: vec![0.0; count],
            weights: MirrorDescent::new(Simplex::new(count)?, None)?,
            point,
        })
    }
}

impl<S: Set, R: Real> Update<R> for Ensemble<S, R> {
    #[inline(always)]
    fn decision(&self) -> &[R] {
        &self.point
    }

    #[inline(always)]
    fn update(&mut self, feedback: Constrained<'_, R>) {
        let gradient = feedback.gradient;
        self.energy += vector::dot(gradient, gradient);
        let mut size = Step::Adaptive.size(0, self.diameter, self.energy);
        for (expert, loss) in self.experts.iter_mut().zip(&mut self.losses) {
            *loss = R::zero();
            for ((entry, &played), &slope) in expert.iter_mut().zip(&self.point).zip(gradient) {
                *loss += slope * (*entry - played);
                *entry -= size * slope;
            }
            project(&self.set, expert);
            size = size.times(2.0);
        }
        self.weights.update(Constrained::new(&self.losses, &[], &[]));
        self.point.fill(R::zero());
        for (expert, &weight) in self.experts.iter().zip(self.weights.decision()) {
            vector::add_scaled(&mut self.point, weight, expert);
        }
        // Only rounding can have put it outside.
        project(&self.set, &mut self.point);
    }
}

impl<S: Set + Clone + 'static> Vectorise for Ensemble<S> {
    fn in_lanes<R: Real>(&self) -> impl Update<R> + 'static {
        Ensemble {
            set: self.set.clone(),
            diameter: self.diameter,
            energy: R::splat(self.energy),
            experts: self.experts.iter().map(|expert| vector::splat(expert)).collect(),
            losses: vector::splat(&self.losses),
            weights: self.weights.widen(),
            point: vector::splat(&self.point),
        }
    }
}

learns_from_gradients!(Ensemble<S>);

impl Registered for Ensemble<AnySet> {
    fn from_setup(setup: &Setup) -> Result<Self, Error> {
        match setup.step {
            None => Self::new(setup.set.clone(), setup.horizon.unwrap_or(LONG_HORIZON)),
            Some(_) => Err(Error::invalid("the ensemble", "chooses its own steps; leave the step out")),
        }
    }

    fn check_stored(&self) -> Result<(), Error> {
        self.set.validate()?;
        self.weights.check_stored()?;
        vector::check_length("the stored losses", self.losses.len(), self.experts.len())?;
        vector::check_length("the stored weights", self.weights.decision().len(), self.experts.len())?;
        let mut points = self.experts.iter().chain([&self.point]);
        points.try_for_each(|point| check::vector("a stored decision", point, self.set.dimension()))
    }
}
