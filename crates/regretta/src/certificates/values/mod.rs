//! Certificate C7, from the values of the losses alone. The proof is in
//! `docs/proofs/partial-feedback-gradients.md`.

mod ledger;

use libm::log;
use serde::{Deserialize, Serialize};

pub use ledger::ValueLedger;

use super::ConstraintLaw;
use super::estimate::reach;
use super::formula::{GRID, least_on_grid};
use super::knowledge::{check_gradient_bound, convexity};
use crate::Status::{Assumed, Checked};
use crate::numerics::{Real, vector};
use crate::sets::Set;
use crate::{Error, Guarantee, check};

/// How far a direction's length may be from 1, and on a simplex its sum from 0.
const DIRECTION_TOLERANCE: f64 = 1e-9;

/// How a learner probes, and what is known of the losses. All of it is fixed before the run.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Probing {
    /// The probes in a round: 1, or 2 on opposite sides, whose mean loss is paid.
    pub points: usize,
    /// The distance from a round's centre to its probes.
    pub radius: f64,
    /// A bound on the norm of every loss's gradient on the set.
    pub gradient_bound: f64,
    /// The losses' strong convexity; 0 for merely convex ones.
    pub strong_convexity: f64,
    /// A Lipschitz constant of the gradients, if one is known. It makes a wide probe cheaper.
    pub smoothness: Option<f64>,
}

impl Probing {
    /// For convex losses; set the other fields if more is known.
    pub fn new(points: usize, radius: f64, gradient_bound: f64) -> Self {
        Self { points, radius, gradient_bound, strong_convexity: 0.0, smoothness: None }
    }

    fn check(&self, set: &dyn Set) -> Result<(), Error> {
        if !(1..=2).contains(&self.points) {
            return Err(Error::invalid("points", format!("must be 1 or 2, got {}", self.points)));
        }
        if 2.0 * check::positive("probe_radius", self.radius)? > set.diameter() {
            return Err(Error::invalid(
                "probe_radius",
                format!("must fit inside the set, got {}", self.radius),
            ));
        }
        let least = check::non_negative("strong_convexity", self.strong_convexity)?;
        if check::non_negative("smoothness", self.smoothness.unwrap_or(least))? < least {
            return Err(Error::invalid(
                "smoothness",
                format!("must be at least the strong convexity, {least}"),
            ));
        }
        check_gradient_bound(set, least, self.gradient_bound)
    }
}

/// Certifies the regret of a learner that sees only noisy values of its losses.
///
/// In each round the learner picks a centre, and probes at the fixed radius from it in a uniform random
/// direction. The noise may have any size and tails, but **its law must not depend on the point probed**. So
/// clicks, counts, rounded values and noise in proportion to the loss are not covered.
///
/// ```
/// use rand::{Rng, SeedableRng};
/// use regretta::{certificates::{Probing, ValueCertifier}, sets::Ball};
/// let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
/// let mut certifier = ValueCertifier::new(Ball::new(1, 1.0)?, Probing::new(1, 0.1, 1.0), 0.05)?;
/// // The loss is |x|, and the learner stays at 0. It pays 0.1 a round.
/// for _ in 0..10_000 {
///     let side = if random.random() { 1.0 } else { -1.0 };
///     certifier.record(&[0.0], &[side], 0.1 + random.random_range(-0.1..0.1))?;
/// }
/// assert!((1000.0..2500.0).contains(&certifier.certificate().value.unwrap()));
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ValueCertifier<S> {
    set: S,
    probing: Probing,
    delta: f64,
    sums: ValueLedger,
    breach: Option<String>,
}

/// The dimension in which directions are drawn.
fn freedom(set: &dyn Set) -> f64 {
    (set.dimension() - usize::from(set.has_fixed_sum())) as f64
}

#[inline(always)]
fn empty_ledger<R: Real>(set: &dyn Set, probing: &Probing) -> ValueLedger<R> {
    ValueLedger::new(set, freedom(set) / probing.radius, probing.gradient_bound * probing.radius)
}

impl<S: Set> ValueCertifier<S> {
    /// A certifier whose certificate may fail with probability `delta`.
    pub fn new(set: S, probing: Probing, delta: f64) -> Result<Self, Error> {
        probing.check(&set)?;
        let delta = check::probability("delta", delta)?;
        Ok(Self { sums: empty_ledger(&set, &probing), set, probing, delta, breach: None })
    }

    /// Refuses a stored certifier whose lengths or settings do not fit together.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.set.validate()?;
        self.probing.check(&self.set)?;
        check::probability("delta", self.delta)?;
        self.sums.validate(self.set.dimension())
    }

    /// Adds a round. `direction` has length 1, and on a simplex the sum 0.
    ///
    /// With one point, `signal` is the value seen at `centre + radius direction`, minus any baseline that was
    /// fixed before the direction was drawn. With two, it is half of that value minus the one opposite.
    pub fn record(&mut self, centre: &[f64], direction: &[f64], signal: f64) -> Result<(), Error> {
        check::vector("centre", centre, self.set.dimension())?;
        check::vector("direction", direction, self.set.dimension())?;
        check::number("signal", signal)?;
        if (vector::norm(direction) - 1.0).abs() > DIRECTION_TOLERANCE {
            return Err(Error::invalid("direction", "must have length 1"));
        }
        if self.set.has_fixed_sum() && direction.iter().sum::<f64>().abs() > DIRECTION_TOLERANCE {
            return Err(Error::invalid("direction", "must sum to 0, so that the probes keep the set's sum"));
        }
        let is_inside = |side: f64| {
            let mut probe = centre.to_vec();
            vector::add_scaled(&mut probe, side * self.probing.radius, direction);
            self.set.contains(&probe)
        };
        if self.breach.is_none() && !(is_inside(1.0) && is_inside(-1.0)) {
            let round = self.rounds() + 1;
            self.breach =
                Some(format!("the centre of round {round} is too near the set's edge for its probes"));
        }
        self.sums.record(centre, direction, signal);
        Ok(())
    }

    /// The number of rounds recorded.
    pub(crate) fn rounds(&self) -> u64 {
        self.sums.rounds()
    }

    /// A bound on the regret of the probes so far. It may be read in every round and acted on.
    pub fn certificate(&self) -> Guarantee {
        if let Some(breach) = &self.breach {
            return self.statement(0.0).withdraw(breach);
        }
        let trivial = self.probing.gradient_bound * self.set.diameter() * self.rounds() as f64;
        self.statement(self.value_of(&self.sums)).capped_at(trivial)
    }

    /// Empty sums for runs that are kept elsewhere, one in each lane. Nothing checks their rounds.
    #[inline(always)]
    pub fn ledger<R: Real>(&self) -> ValueLedger<R> {
        empty_ledger(&self.set, &self.probing)
    }

    /// The number, before any cap, that this certifier would give for one lane of its [`ledger`](Self::ledger).
    pub fn value_of(&self, sums: &ValueLedger) -> f64 {
        let Probing { gradient_bound, strong_convexity, .. } = self.probing;
        let freedom = freedom(&self.set);
        let (deviation, delta) = self.deviation(sums.rounds());
        let [tangents, squares, variance] = sums.functions(&self.set);
        let reach = reach(&self.set, &tangents.quadratic.anchor);
        let largest_bet = 1.0 / (gradient_bound * self.set.enclosing_ball().radius());
        let confidence = log(f64::from(GRID) / delta);
        // On a line the two directions give the same estimate of the slope.
        let spread = if freedom > 1.0 { 4.0 * freedom * gradient_bound * gradient_bound } else { 0.0 };
        let smoothed_regret = least_on_grid(|point| {
            let bet = largest_bet * point;
            let advantage = tangents
                .clone()
                .plus((strong_convexity - bet * spread) / 2.0, &squares)
                .plus(-bet / 2.0, &variance);
            confidence / bet - advantage.lowered(reach).convex_on(&self.set).minimise(&self.set).0
        });
        smoothed_regret + sums.rounds() as f64 * self.bias() + deviation
    }

    /// What a round's mean loss on the sphere of probes can exceed the smoothed loss's tangent by.
    fn bias(&self) -> f64 {
        let Probing { radius, gradient_bound, strong_convexity, smoothness, .. } = self.probing;
        let freedom = freedom(&self.set);
        let area = radius * radius / (freedom + 2.0);
        let if_smooth = smoothness.map_or(f64::INFINITY, |smoothness| smoothness * area * (freedom + 1.0));
        (gradient_bound * radius).min(if_smooth) - strong_convexity * area * freedom / 2.0
    }

    /// How far the losses paid can be above their means on the spheres, and the `delta` that this leaves.
    fn deviation(&self, rounds: u64) -> (f64, f64) {
        let Probing { points, radius, gradient_bound, .. } = self.probing;
        if points == 2 && freedom(&self.set) == 1.0 {
            // The two probes are the whole sphere.
            return (0.0, self.delta);
        }
        // By convexity the mean of two opposite probes is not below the centre's loss, which halves its range.
        let noise = gradient_bound * radius / points as f64;
        let half = self.delta / 2.0;
        (ConstraintLaw::Independent { noise }.allowance(rounds, 1, half), half)
    }

    /// The certificate's name, confidence and conditions, around a value.
    pub fn statement(&self, value: f64) -> Guarantee {
        let Probing { radius, gradient_bound, strong_convexity, smoothness, .. } = self.probing;
        let guarantee = Guarantee::new("C7", value, self.delta, "any one decision fixed before the run")
            .assuming(
                Assumed,
                "the noise's law does not depend on the point probed: clicks, counts, rounded values and noise in proportion to the loss are not covered",
            )
            .assuming(Assumed, convexity(strong_convexity))
            .assuming(Assumed, format!("no loss has a gradient of norm above {gradient_bound} on the set"))
            .assuming(Assumed, "each direction is uniform, and drawn after the round's loss, centre and baseline are settled")
            .assuming(Assumed, format!("the ball of radius {radius} around each centre is in the set"))
            .assuming(Checked, "every probe, and the point opposite, is in the set");
        match smoothness {
            Some(smoothness) => {
                guarantee.assuming(Assumed, format!("the gradients are {smoothness}-Lipschitz"))
            }
            None => guarantee,
        }
    }
}
