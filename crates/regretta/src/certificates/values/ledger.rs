//! The running sums of certificate C7.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::certificates::Ledger;
use crate::certificates::estimate::Estimate;
use crate::numerics::Real;
use crate::numerics::saddle::Quadratic;
use crate::numerics::vector::{self, check_length};
use crate::sets::Set;

/// Above this dimension the matrix of directions would cost more than the rest of a round.
const MAX_MATRIX_DIMENSION: usize = 32;

/// The sums behind `L`, `Q` and `V(u) = sum w <v, y - u>^2`, for one run in each lane. Above 32 dimensions it
/// keeps the larger `sum w |y - u|^2` for `V`. Make one with [`ValueCertifier::ledger`](super::ValueCertifier::ledger).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ValueLedger<R = f64> {
    /// From a signal to the length of the gradient's estimate.
    gain: f64,
    /// The most that the loss at a probe differs from that at the centre.
    swing: f64,
    anchor: Vec<f64>,
    estimates: Ledger<R>,
    latest_estimate: Vec<R>,
    /// The sum of the weights `w`.
    weight: R,
    /// `V(u) = at_anchor - 2 <moment, u - anchor> + (u - anchor)' matrix (u - anchor)`.
    at_anchor: R,
    moment: Vec<R>,
    /// The lower triangle, row by row. If it is empty, the matrix is `weight` times the identity.
    matrix: Vec<R>,
}

fn matrix_entries(dimension: usize) -> usize {
    if dimension <= MAX_MATRIX_DIMENSION { dimension * (dimension + 1) / 2 } else { 0 }
}

impl<R: Real> ValueLedger<R> {
    #[inline(always)]
    pub(super) fn new(set: &dyn Set, gain: f64, swing: f64) -> Self {
        let dimension = set.dimension();
        Self {
            gain,
            swing,
            anchor: set.enclosing_ball().centre().to_vec(),
            estimates: Ledger::new(dimension),
            latest_estimate: vec![R::zero(); dimension],
            weight: R::zero(),
            at_anchor: R::zero(),
            moment: vec![R::zero(); dimension],
            matrix: vec![R::zero(); matrix_entries(dimension)],
        }
    }

    /// Adds a round, with the arguments of [`ValueCertifier::record`](super::ValueCertifier::record).
    #[inline(always)]
    pub fn record(&mut self, centre: &[R], direction: &[R], signal: R) {
        let length = signal.times(self.gain);
        for (estimate, &entry) in self.latest_estimate.iter_mut().zip(direction) {
            *estimate = entry * length;
        }
        self.estimates.record(centre, &self.latest_estimate);
        let even_part = (signal.magnitude() + R::splat(self.swing)).times(self.gain);
        let weight = even_part * even_part;
        self.weight += weight;
        if self.matrix.is_empty() {
            self.add_distance(centre, weight);
        } else {
            self.add_projection(centre, direction, weight);
        }
    }

    #[inline(always)]
    fn add_distance(&mut self, centre: &[R], weight: R) {
        let mut square = R::zero();
        for ((moment, &entry), &anchor) in self.moment.iter_mut().zip(centre).zip(&self.anchor) {
            let offset = entry - R::splat(anchor);
            *moment += weight * offset;
            square += offset * offset;
        }
        self.at_anchor += weight * square;
    }

    #[inline(always)]
    fn add_projection(&mut self, centre: &[R], direction: &[R], weight: R) {
        let mut along = R::zero();
        for ((&entry, &anchor), &heading) in centre.iter().zip(&self.anchor).zip(direction) {
            along += heading * (entry - R::splat(anchor));
        }
        self.at_anchor += weight * along * along;
        vector::add_scaled(&mut self.moment, weight * along, direction);
        let mut start = 0;
        for (row, &heading) in direction.iter().enumerate() {
            vector::add_scaled(&mut self.matrix[start..=start + row], weight * heading, direction);
            start += row + 1;
        }
    }

    /// The ledger of one lane.
    pub fn lane(&self, index: usize) -> ValueLedger {
        ValueLedger {
            gain: self.gain,
            swing: self.swing,
            anchor: self.anchor.clone(),
            estimates: self.estimates.lane(index),
            latest_estimate: vector::lane(&self.latest_estimate, index),
            weight: self.weight.lane(index),
            at_anchor: self.at_anchor.lane(index),
            moment: vector::lane(&self.moment, index),
            matrix: vector::lane(&self.matrix, index),
        }
    }
}

impl ValueLedger {
    /// The number of rounds.
    pub(crate) fn rounds(&self) -> u64 {
        self.estimates.rounds()
    }

    pub(super) fn validate(&self, dimension: usize) -> Result<(), Error> {
        self.estimates.validate(dimension)?;
        check_length("the matrix of directions", self.matrix.len(), matrix_entries(dimension))?;
        let vectors = [&self.anchor, &self.latest_estimate, &self.moment];
        vectors.iter().try_for_each(|entries| check_length("a sum of the probes", entries.len(), dimension))
    }

    fn entry(&self, row: usize, column: usize) -> f64 {
        let below = row.max(column);
        self.matrix[below * (below + 1) / 2 + row.min(column)]
    }

    fn matrix_times(&self, point: &[f64]) -> Vec<f64> {
        if self.matrix.is_empty() {
            return point.iter().map(|entry| self.weight * entry).collect();
        }
        let product =
            |row| point.iter().enumerate().map(|(column, entry)| self.entry(row, column) * entry).sum();
        (0..point.len()).map(product).collect()
    }

    /// A bound on the matrix's largest eigenvalue. Uniform directions make it nearly a multiple of the
    /// projection onto the set's plane, and the Frobenius norm bounds the rest.
    fn largest_eigenvalue(&self, has_fixed_sum: bool) -> f64 {
        if self.matrix.is_empty() {
            return self.weight;
        }
        let dimension = self.anchor.len();
        let even = self.weight / (dimension - usize::from(has_fixed_sum)) as f64;
        let common = f64::from(has_fixed_sum) / dimension as f64;
        let rest = |index: usize| {
            let row = index / dimension;
            let column = index % dimension;
            self.entry(row, column) - even * (f64::from(row == column) - common)
        };
        let rest: Vec<f64> = (0..dimension * dimension).map(rest).collect();
        (even + vector::norm(&rest)).min(self.weight)
    }

    /// `-L`, `Q`, and a function that is nowhere below `V`, all about the mean centre.
    pub(super) fn functions(&self, set: &dyn Set) -> [Estimate; 3] {
        let diameter = set.diameter();
        let mean = self.estimates.mean();
        let offset = vector::difference(mean, &self.anchor);
        let bent = self.matrix_times(&offset);
        // The anchor is within a diameter of every point, and a direction has length 1 to nine digits.
        let error = (self.estimates.precision() + 4e-9) * self.weight;
        let variance = Estimate {
            quadratic: Quadratic {
                anchor: mean.to_vec(),
                constant: self.at_anchor - 2.0 * vector::dot(&self.moment, &offset)
                    + vector::dot(&bent, &offset),
                slope: bent.iter().zip(&self.moment).map(|(bent, moment)| 2.0 * (bent - moment)).collect(),
                curvature: 2.0 * self.largest_eigenvalue(set.has_fixed_sum()),
            },
            error: 4.0 * error * diameter * diameter,
            slope_error: 4.0 * error * diameter,
            curvature_error: 2.0 * error,
        };
        // An estimate's squared norm is at most its weight.
        let norm_sum = (self.rounds() as f64 * self.weight).sqrt();
        [self.estimates.tangents(norm_sum, diameter), self.estimates.squares(diameter), variance]
    }
}
