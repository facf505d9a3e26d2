use serde::{Deserialize, Serialize};

use super::simplex::water_level;
use super::{Ball, Set, check_dimension};
use crate::numerics::{Real, vector};
use crate::{Error, check};

/// The L1 ball `sum |x| <= radius`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct L1Ball {
    dimension: usize,
    radius: f64,
}

impl L1Ball {
    /// The L1 ball around the origin.
    pub fn new(dimension: usize, radius: f64) -> Result<Self, Error> {
        Ok(Self { dimension: check_dimension(dimension)?, radius: check::positive("radius", radius)? })
    }
}

impl Set for L1Ball {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn project(&self, point: &mut [f64]) {
        self.project_lanes(point);
    }

    #[inline(always)]
    fn project_lanes<R: Real>(&self, point: &mut [R]) {
        let mut length = R::zero();
        for entry in point.iter() {
            length += entry.magnitude();
        }
        let outside = length.above(R::splat(self.radius));
        if !R::any(outside) {
            return;
        }
        let (top, level) = water_level(point.iter().copied().map(R::magnitude), self.radius);
        for entry in point {
            let size = (entry.magnitude() - top - level).at_least(R::zero());
            let signed = R::select(entry.above(R::zero()), size, R::zero() - size);
            *entry = R::select(outside, signed, *entry);
        }
    }

    fn minimise_linear(&self, direction: &[f64], minimiser: &mut [f64]) -> f64 {
        let steepest = vector::argmin(direction.iter().map(|slope| -slope.abs()));
        minimiser.fill(0.0);
        minimiser[steepest] = -self.radius.copysign(direction[steepest]);
        0.0
    }

    fn diameter(&self) -> f64 {
        2.0 * self.radius
    }

    fn enclosing_ball(&self) -> Ball {
        Ball::around(vec![0.0; self.dimension], self.radius)
    }

    fn inner_ball(&self) -> Option<Ball> {
        Ball::inside(vec![0.0; self.dimension], self.radius / (self.dimension as f64).sqrt())
    }

    fn validate(&self) -> Result<(), Error> {
        Self::new(self.dimension, self.radius).map(drop)
    }
}
