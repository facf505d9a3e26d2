use serde::{Deserialize, Serialize};

use super::lanes::{first_decision, learns_from_gradients};
use super::{Constrained, Real, Registered, Setup, Update, Vectorise, project};
use crate::numerics::vector;
use crate::sets::{AnySet, Set};
use crate::{Error, check};

/// A projection that moves a point by less than this share of its length is rounding, and shows no normal.
const ROUNDING: f64 = 1e-13;

/// A parameter-free learner, by coin betting. It has no step, and its regret follows the distance to the
/// comparator rather than the size of the set.
///
/// - **Setting:** convex losses, of which each round shows one gradient.
/// - **Update:** bet `wealth * (sum of coins) / (2 t)` from the first decision, and play the projection of that
///   bet. A coin is minus the gradient over a running bound, less any part that points out of the set. A
///   gradient above the bound raises it to twice that gradient, and starts the betting afresh.
/// - **Guarantee:** with exact gradients of norm at most `G`, regret of order `G r sqrt(T ln T)` against a point
///   at distance `r` from the first decision; and any [certificate](crate::certificates).
/// - **Source:** Orabona and Pál (2016); Cutkosky and Orabona (2018).
/// - **Cost:** one projection a round.
///
/// ```
/// use regretta::{Learner, learners::{Averaged, CoinBetting}, sets::Ball};
/// // The loss is |x - 3|, in a set that is far too large.
/// let mut learner = Averaged::new(CoinBetting::new(Ball::new(1, 1e9)?));
/// for _ in 0..10_000 {
///     learner.observe(&[(learner.decide()[0] - 3.0).signum()])?;
/// }
/// assert!((learner.average()[0] - 3.0).abs() < 0.1);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CoinBetting<S, R = f64> {
    set: S,
    start: Vec<f64>,
    endowment: f64,
    gradient_bound: R,
    /// The rounds since the betting last started.
    rounds: R,
    wealth: R,
    coin_sum: Vec<R>,
    /// The decision before its projection.
    unprojected: Vec<R>,
    point: Vec<R>,
}

impl<S: Set> CoinBetting<S> {
    /// A learner on `set`. Its first wealth is 1, or the set's diameter if that is less.
    pub fn new(set: S) -> Self {
        let start = first_decision(&set);
        let endowment = set.diameter().min(1.0);
        Self {
            set,
            endowment,
            // Not 0, so that a zero gradient is a zero coin.
            gradient_bound: 1e-150,
            rounds: 0.0,
            wealth: endowment,
            coin_sum: vec![0.0; start.len()],
            unprojected: start.clone(),
            point: start.clone(),
            start,
        }
    }
}

impl<S: Set, R: Real> CoinBetting<S, R> {
    /// The multiple of `unprojected - point` to take from the gradient, so that it pushes no further out.
    #[inline(always)]
    fn outward_part(&self, gradient: &[R]) -> R {
        let mut along = R::zero();
        let mut square = R::zero();
        for ((&outside, &inside), &slope) in self.unprojected.iter().zip(&self.point).zip(gradient) {
            along += slope * (outside - inside);
            square += (outside - inside) * (outside - inside);
        }
        let rounding = vector::dot(&self.point, &self.point).times(ROUNDING * ROUNDING) + R::splat(1e-200);
        R::select(square.above(rounding), along.at_most(R::zero()) / square, R::zero())
    }
}

impl<S: Set, R: Real> Update<R> for CoinBetting<S, R> {
    #[inline(always)]
    fn decision(&self) -> &[R] {
        &self.point
    }

    #[inline(always)]
    fn update(&mut self, feedback: Constrained<'_, R>) {
        let gradient = feedback.gradient;
        let length = vector::dot(gradient, gradient).sqrt();
        let restarts = length.above(self.gradient_bound);
        self.gradient_bound = R::select(restarts, length.times(2.0), self.gradient_bound);
        let per_bound = R::splat(1.0) / self.gradient_bound;
        let outward = self.outward_part(gradient);
        for (index, sum) in self.coin_sum.iter_mut().enumerate() {
            let coin =
                (outward * (self.unprojected[index] - self.point[index]) - gradient[index]) * per_bound;
            self.wealth += coin * (self.unprojected[index] - R::splat(self.start[index]));
            *sum = R::select(restarts, R::zero(), *sum + coin);
        }
        self.wealth = R::select(restarts, R::splat(self.endowment), self.wealth.at_least(R::zero()));
        self.rounds = R::select(restarts, R::zero(), self.rounds + R::splat(1.0));
        let stake = self.wealth / self.rounds.at_least(R::splat(1.0)).times(2.0);
        for ((entry, &sum), &start) in self.unprojected.iter_mut().zip(&self.coin_sum).zip(&self.start) {
            *entry = R::splat(start) + stake * sum;
        }
        self.point.copy_from_slice(&self.unprojected);
        project(&self.set, &mut self.point);
    }
}

impl<S: Set + Clone + 'static> Vectorise for CoinBetting<S> {
    fn in_lanes<R: Real>(&self) -> impl Update<R> + 'static {
        CoinBetting {
            set: self.set.clone(),
            start: self.start.clone(),
            endowment: self.endowment,
            gradient_bound: R::splat(self.gradient_bound),
            rounds: R::splat(self.rounds),
            wealth: R::splat(self.wealth),
            coin_sum: vector::splat(&self.coin_sum),
            unprojected: vector::splat(&self.unprojected),
            point: vector::splat(&self.point),
        }
    }
}

learns_from_gradients!(CoinBetting<S>);

impl Registered for CoinBetting<AnySet> {
    fn from_setup(setup: &Setup) -> Result<Self, Error> {
        match setup.step {
            None => Ok(Self::new(setup.set.clone())),
            Some(_) => Err(Error::invalid("coin betting", "has no step; leave it out")),
        }
    }

    fn check_stored(&self) -> Result<(), Error> {
        self.set.validate()?;
        check::vector("the stored decision", &self.point, self.set.dimension())?;
        let vectors = [&self.start, &self.coin_sum, &self.unprojected];
        vectors
            .into_iter()
            .try_for_each(|values| vector::check_length("a stored vector", values.len(), self.point.len()))
    }
}
