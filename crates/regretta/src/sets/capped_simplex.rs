use serde::{Deserialize, Serialize};

use super::{Ball, Set, check_dimension};
use crate::numerics::rounding::rounding;
use crate::numerics::vector;
use crate::{Error, check};

/// The simplex with a cap on each coordinate: `0 <= x <= cap` and `sum x = 1`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CappedSimplex {
    dimension: usize,
    cap: f64,
}

impl CappedSimplex {
    /// The capped simplex. It is empty, and so refused, if `cap < 1 / dimension`.
    pub fn new(dimension: usize, cap: f64) -> Result<Self, Error> {
        if check::positive("cap", cap)? * (check_dimension(dimension)? as f64) < 1.0 - 1e-12 {
            let problem =
                format!("must be at least 1/{dimension}, or the weights cannot sum to 1, got {cap}");
            return Err(Error::invalid("cap", problem));
        }
        Ok(Self { dimension, cap: cap.min(1.0) })
    }

    /// The cap.
    pub fn cap(&self) -> f64 {
        self.cap
    }

    /// Entry `rank` of the vertex whose entries fall from left to right.
    fn share(&self, rank: usize) -> f64 {
        (1.0 - rank as f64 * self.cap).clamp(0.0, self.cap)
    }

    fn vertex(&self) -> Vec<f64> {
        (0..self.dimension).map(|rank| self.share(rank)).collect()
    }

    fn centre(&self) -> Vec<f64> {
        vec![1.0 / self.dimension as f64; self.dimension]
    }
}

impl Set for CappedSimplex {
    fn dimension(&self) -> usize {
        self.dimension
    }

    /// The result is `clamp(x - level, 0, cap)` for the level at which that sums to 1.
    fn project(&self, point: &mut [f64]) {
        // The level lies within one cap below the last entry that the greedy vertex uses. Measuring from
        // that entry keeps the cap from being rounded away.
        let last_used = (0..self.dimension).rfind(|&rank| self.share(rank) > 0.0).unwrap_or(0);
        let pivot = *point.to_vec().select_nth_unstable_by(last_used, |a, b| b.total_cmp(a)).1;
        for entry in point.iter_mut() {
            *entry = (*entry - pivot).clamp(-self.cap, self.cap);
        }
        let mass = |level: f64| point.iter().map(|entry| (entry - level).clamp(0.0, self.cap)).sum::<f64>();
        let mut kinks: Vec<f64> = point.iter().flat_map(|&entry| [entry, entry - self.cap]).collect();
        kinks.sort_unstable_by(f64::total_cmp);
        let after = kinks.partition_point(|&level| mass(level) >= 1.0).clamp(1, kinks.len() - 1);
        let low = kinks[after - 1];
        let high = kinks[after];
        let excess = mass(low) - 1.0;
        let level = if excess > 0.0 { low + (high - low) * excess / (mass(low) - mass(high)) } else { low };
        for entry in point {
            *entry = (*entry - level).clamp(0.0, self.cap);
        }
    }

    fn minimise_linear(&self, direction: &[f64], minimiser: &mut [f64]) -> f64 {
        let mut order: Vec<usize> = (0..self.dimension).collect();
        order.sort_by(|&a, &b| direction[a].total_cmp(&direction[b]));
        for (rank, index) in order.into_iter().enumerate() {
            minimiser[index] = self.share(rank);
        }
        // Only the entry that takes what the caps leave is rounded.
        rounding(1.0) * vector::largest_magnitude(direction)
    }

    /// Vertices are permutations of one another, and the reversed one is the farthest.
    fn diameter(&self) -> f64 {
        let reversed: Vec<f64> = self.vertex().into_iter().rev().collect();
        vector::squared_distance(&self.vertex(), &reversed).sqrt()
    }

    fn enclosing_ball(&self) -> Ball {
        Ball::around(self.centre(), vector::squared_distance(&self.vertex(), &self.centre()).sqrt())
    }

    fn inner_ball(&self) -> Option<Ball> {
        let even = 1.0 / self.dimension as f64;
        Ball::inside(self.centre(), even.min(self.cap - even) / (1.0 - even).sqrt())
    }

    fn has_fixed_sum(&self) -> bool {
        true
    }

    fn validate(&self) -> Result<(), Error> {
        Self::new(self.dimension, self.cap).map(drop)
    }
}
