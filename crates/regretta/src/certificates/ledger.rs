//! The running sums that certificates read. All are centred, so that they do not cancel on long runs or
//! on sets far from the origin.

use serde::{Deserialize, Serialize};

use crate::numerics::saddle::Quadratic;
use crate::numerics::{Real, vector};

/// The sums behind `L(u) = sum <g, x - u>` and `Q(u) = sum |x - u|^2`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ledger<R = f64> {
    rounds: u64,
    mean: Vec<R>,
    gradient_sum: Vec<R>,
    /// `Q(mean)`.
    spread: R,
    /// `L(mean)`.
    alignment: R,
}

impl<R: Real> Ledger<R> {
    /// An empty ledger.
    #[inline(always)]
    pub fn new(dimension: usize) -> Self {
        let zeros = vec![R::zero(); dimension];
        Self { rounds: 0, mean: zeros.clone(), gradient_sum: zeros, spread: R::zero(), alignment: R::zero() }
    }

    /// Adds a round.
    #[inline(always)]
    pub fn record(&mut self, decision: &[R], gradient: &[R]) {
        self.rounds += 1;
        let share = 1.0 / self.rounds as f64;
        let (mut square, mut aligned) = (R::zero(), R::zero());
        let sums = self.mean.iter_mut().zip(&mut self.gradient_sum);
        for ((mean, sum), (&entry, &slope)) in sums.zip(decision.iter().zip(gradient)) {
            let offset = entry - *mean;
            *sum += slope;
            *mean += offset.times(share);
            square += offset * offset;
            aligned += offset * (slope - sum.times(share));
        }
        self.spread += square.times(1.0 - share);
        self.alignment += aligned;
    }

    /// The ledger of one lane.
    pub fn lane(&self, index: usize) -> Ledger {
        Ledger {
            rounds: self.rounds,
            mean: vector::lane(&self.mean, index),
            gradient_sum: vector::lane(&self.gradient_sum, index),
            spread: self.spread.lane(index),
            alignment: self.alignment.lane(index),
        }
    }
}

impl Ledger {
    /// The number of rounds.
    pub fn rounds(&self) -> u64 {
        self.rounds
    }

    /// The mean decision.
    pub fn mean(&self) -> &[f64] {
        &self.mean
    }

    /// The sum of the decisions' squared distances from their mean.
    pub fn spread(&self) -> f64 {
        self.spread
    }

    /// `-L(u) + (curvature / 2) Q(u)`: how much more `u` must have cost than the decisions.
    pub(super) fn advantage(&self, curvature: f64) -> Quadratic {
        Quadratic {
            anchor: self.mean.clone(),
            constant: curvature / 2.0 * self.spread - self.alignment,
            slope: self.gradient_sum.clone(),
            curvature: curvature * self.rounds as f64,
        }
    }
}

/// The sums behind `Qw(u) = sum w |x - u|^2`, where `w` is the squared distance from a gradient to the mean
/// of the earlier ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dispersion<R = f64> {
    weight: R,
    mean: Vec<R>,
    /// `Qw(mean)`.
    spread: R,
}

impl<R: Real> Dispersion<R> {
    /// Empty sums.
    #[inline(always)]
    pub fn new(dimension: usize) -> Self {
        Self { weight: R::zero(), mean: vec![R::zero(); dimension], spread: R::zero() }
    }

    /// Adds a round that `earlier` does not hold yet.
    #[inline(always)]
    pub fn record(&mut self, earlier: &Ledger<R>, decision: &[R], gradient: &[R]) {
        let per_round = 1.0 / earlier.rounds.max(1) as f64;
        let mut weight = R::zero();
        for (&slope, &sum) in gradient.iter().zip(&earlier.gradient_sum) {
            let surprise = slope - sum.times(per_round);
            weight += surprise * surprise;
        }
        let before = self.weight;
        self.weight += weight;
        let share = weight / self.weight.at_least(R::splat(f64::MIN_POSITIVE));
        let mut square = R::zero();
        for (mean, &entry) in self.mean.iter_mut().zip(decision) {
            let offset = entry - *mean;
            *mean += offset * share;
            square += offset * offset;
        }
        self.spread += square * before * share;
    }

    /// The sums of one lane.
    pub fn lane(&self, index: usize) -> Dispersion {
        let mean = vector::lane(&self.mean, index);
        Dispersion { weight: self.weight.lane(index), mean, spread: self.spread.lane(index) }
    }
}

impl Dispersion {
    /// Subtracts `factor * Qw(u)`.
    pub(super) fn discount(&self, factor: f64, advantage: &mut Quadratic) {
        let offset = vector::difference(&advantage.anchor, &self.mean);
        advantage.constant -= factor * (self.spread + self.weight * vector::dot(&offset, &offset));
        vector::add_scaled(&mut advantage.slope, -2.0 * factor * self.weight, &offset);
        advantage.curvature -= 2.0 * factor * self.weight;
    }
}
