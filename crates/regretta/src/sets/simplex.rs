use serde::{Deserialize, Serialize};

use super::{Ball, Set, check_dimension};
use crate::Error;
use crate::numerics::{Real, vector};

/// The probability simplex: `x >= 0` and `sum x = 1`.
///
/// ```
/// use regretta::sets::{Set, Simplex};
/// let mut point = [1e17, 0.0];
/// Simplex::new(2)?.project(&mut point);
/// assert_eq!(point, [1.0, 0.0]);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Simplex {
    dimension: usize,
}

impl Simplex {
    /// The simplex with this many coordinates.
    pub fn new(dimension: usize) -> Result<Self, Error> {
        Ok(Self { dimension: check_dimension(dimension)? })
    }

    fn centre(&self) -> Vec<f64> {
        vec![1.0 / self.dimension as f64; self.dimension]
    }
}

/// The level above which the `heights` hold `total`, as the tallest height and the depth below it.
///
/// Measuring from the tallest keeps `total` from being rounded away. Michelot's iteration needs no sort,
/// so it runs on lanes; the level only rises, and a lane that has settled stays as it is.
#[inline(always)]
pub(super) fn water_level<R: Real>(heights: impl Iterator<Item = R> + Clone, total: f64) -> (R, R) {
    let mut top = R::splat(f64::MIN);
    for height in heights.clone() {
        top = top.at_least(height);
    }
    let mut level = R::splat(-total);
    loop {
        let (mut sum, mut count) = (R::splat(-total), R::zero());
        for height in heights.clone() {
            let wet = (height - top).above(level);
            sum += R::select(wet, height - top, R::zero());
            count += R::select(wet, R::splat(1.0), R::zero());
        }
        let next = sum / count;
        if !R::any(next.above(level)) {
            return (top, level);
        }
        level = next.at_least(level);
    }
}

impl Set for Simplex {
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn project(&self, point: &mut [f64]) {
        self.project_lanes(point);
    }

    #[inline(always)]
    fn project_lanes<R: Real>(&self, point: &mut [R]) {
        let (top, level) = water_level(point.iter().copied(), 1.0);
        for entry in point {
            *entry = (*entry - top - level).at_least(R::zero());
        }
    }

    fn minimise_linear(&self, direction: &[f64], minimiser: &mut [f64]) -> f64 {
        minimiser.fill(0.0);
        minimiser[vector::argmin(direction.iter().copied())] = 1.0;
        0.0
    }

    fn diameter(&self) -> f64 {
        if self.dimension == 1 { 0.0 } else { std::f64::consts::SQRT_2 }
    }

    fn enclosing_ball(&self) -> Ball {
        Ball::around(self.centre(), (1.0 - 1.0 / self.dimension as f64).sqrt())
    }

    fn inner_ball(&self) -> Option<Ball> {
        let size = self.dimension as f64;
        Ball::inside(self.centre(), 1.0 / (size * (size - 1.0)).sqrt())
    }

    fn has_fixed_sum(&self) -> bool {
        true
    }
}
