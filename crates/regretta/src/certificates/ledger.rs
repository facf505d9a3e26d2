//! Plain running sums, which the simulator keeps for many trials at once. All are centred, so that they cancel
//! little on long runs or on sets far from the origin.

use serde::{Deserialize, Serialize};

use super::estimate::Estimate;
use crate::Error;
use crate::numerics::rounding::{UNDERFLOW, rounding};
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
        for part in 0..R::REGISTERS {
            let mut square = R::Register::zero();
            let mut aligned = R::Register::zero();
            let sums = self.mean.iter_mut().zip(&mut self.gradient_sum);
            for ((mean, sum), (entry, slope)) in sums.zip(decision.iter().zip(gradient)) {
                let offset = entry.register(part) - mean.register(part);
                let slope = slope.register(part);
                let total = sum.register(part) + slope;
                *mean.register_mut(part) += offset.times(share);
                *sum.register_mut(part) = total;
                square += offset * offset;
                aligned += offset * (slope - total.times(share));
            }
            *self.spread.register_mut(part) += square.times(1.0 - share);
            *self.alignment.register_mut(part) += aligned;
        }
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

    pub(super) fn validate(&self, dimension: usize) -> Result<(), Error> {
        vector::check_length("the mean decision", self.mean.len(), dimension)?;
        vector::check_length("the sum of the gradients", self.gradient_sum.len(), dimension)
    }

    /// The share of their magnitudes by which the sums can be off.
    pub(super) fn precision(&self) -> f64 {
        let rounds = self.rounds as f64;
        // The sum of 1 / t is at most the number of binary digits.
        let harmonic = f64::from(self.rounds.max(1).ilog2() + 1);
        rounding(rounds + (self.mean.len() as f64 + 10.0) * harmonic)
    }

    /// A bound on the distance from the mean to every decision and to every earlier mean.
    fn excursion(&self) -> f64 {
        3.0 * self.spread.sqrt() + self.precision() * vector::norm(&self.mean)
    }

    /// `-L(u)`, if the gradients' norms add up to at most `norm_sum`.
    pub(super) fn tangents(&self, norm_sum: f64, diameter: f64) -> Estimate {
        let slope_error = self.precision() * norm_sum + UNDERFLOW;
        Estimate {
            quadratic: Quadratic {
                anchor: self.mean.clone(),
                constant: -self.alignment,
                slope: self.gradient_sum.clone(),
                curvature: 0.0,
            },
            error: slope_error * (vector::norm(&self.mean) + 2.0 * self.excursion().min(diameter))
                + UNDERFLOW,
            slope_error,
            curvature_error: 0.0,
        }
    }

    /// `Q(u)`.
    pub(super) fn squares(&self, diameter: f64) -> Estimate {
        self.weighted_squares(self.rounds as f64, &self.mean, self.spread, diameter)
    }

    /// `spread + weight |u - mean|^2` about this ledger's mean, for a weighting of its decisions.
    fn weighted_squares(&self, weight: f64, mean: &[f64], spread: f64, diameter: f64) -> Estimate {
        let excursion = self.excursion().min(diameter);
        let slope_error = 2.0 * self.precision() * weight * (vector::norm(&self.mean) + excursion);
        let about_mean = Quadratic {
            anchor: mean.to_vec(),
            constant: spread,
            slope: vec![0.0; mean.len()],
            curvature: 2.0 * weight,
        };
        Estimate {
            quadratic: about_mean.about(&self.mean),
            error: 2.0 * slope_error * excursion + UNDERFLOW,
            slope_error,
            curvature_error: 2.0 * self.precision() * weight,
        }
    }
}

/// The sums behind `Qw(u) = sum w |x - u|^2`, where `w` is the squared distance from a gradient to the mean
/// of the earlier ones.
#[derive(Clone, Debug)]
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
    /// `Qw(u)`, for the rounds of `ledger`.
    pub(super) fn squares(&self, ledger: &Ledger, diameter: f64) -> Estimate {
        ledger.weighted_squares(self.weight, &self.mean, self.spread, diameter)
    }
}
