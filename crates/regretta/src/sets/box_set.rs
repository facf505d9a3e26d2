use serde::{Deserialize, Serialize};

use super::{Ball, Set, check_dimension};
use crate::numerics::{Real, vector};
use crate::{Error, check};

/// The box `lower <= x <= upper`, coordinate by coordinate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoxSet {
    pub(super) lower: Vec<f64>,
    pub(super) upper: Vec<f64>,
}

impl BoxSet {
    /// The box with its own range for each coordinate.
    pub fn new(lower: Vec<f64>, upper: Vec<f64>) -> Result<Self, Error> {
        check::vector("lower", &lower, check_dimension(lower.len())?)?;
        check::vector("upper", &upper, lower.len())?;
        match lower.iter().zip(&upper).find(|(low, high)| low > high) {
            Some((low, high)) => {
                Err(Error::invalid("lower", format!("must not exceed upper, got {low} > {high}")))
            }
            None => Ok(Self { lower, upper }),
        }
    }

    /// The box with one range for all coordinates.
    pub fn cube(dimension: usize, lower: f64, upper: f64) -> Result<Self, Error> {
        Self::new(vec![lower; check_dimension(dimension)?], vec![upper; dimension])
    }

    fn centre(&self) -> Vec<f64> {
        self.lower.iter().zip(&self.upper).map(|(low, high)| (low + high) / 2.0).collect()
    }
}

impl Set for BoxSet {
    fn dimension(&self) -> usize {
        self.lower.len()
    }

    fn project(&self, point: &mut [f64]) {
        self.project_lanes(point);
    }

    #[inline(always)]
    fn project_lanes<R: Real>(&self, point: &mut [R]) {
        for ((entry, &low), &high) in point.iter_mut().zip(&self.lower).zip(&self.upper) {
            *entry = entry.at_least(R::splat(low)).at_most(R::splat(high));
        }
    }

    fn minimise_linear(&self, direction: &[f64], minimiser: &mut [f64]) -> f64 {
        for (index, entry) in minimiser.iter_mut().enumerate() {
            *entry = if direction[index] < 0.0 { self.upper[index] } else { self.lower[index] };
        }
        0.0
    }

    fn diameter(&self) -> f64 {
        vector::distance(&self.lower, &self.upper)
    }

    fn enclosing_ball(&self) -> Ball {
        Ball::around(self.centre(), self.diameter() / 2.0)
    }

    fn inner_ball(&self) -> Option<Ball> {
        let narrowest = vector::difference(&self.upper, &self.lower).into_iter().fold(f64::MAX, f64::min);
        Ball::inside(self.centre(), narrowest / 2.0)
    }

    fn validate(&self) -> Result<(), Error> {
        Self::new(self.lower.clone(), self.upper.clone()).map(drop)
    }
}
