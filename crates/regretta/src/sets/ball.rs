use serde::{Deserialize, Serialize};

use super::{Set, check_dimension};
use crate::certificates::wide;
use crate::numerics::{Real, vector};
use crate::{Error, check};

/// The Euclidean ball `|x - centre| <= radius`.
///
/// ```
/// use regretta::sets::{Ball, Set};
/// let mut point = [0.0, 4.0];
/// Ball::new(2, 1.0)?.project(&mut point);
/// assert_eq!(point, [0.0, 1.0]);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ball {
    centre: Vec<f64>,
    radius: f64,
}

impl Ball {
    /// The ball around the origin.
    pub fn new(dimension: usize, radius: f64) -> Result<Self, Error> {
        Self::centred(vec![0.0; check_dimension(dimension)?], radius)
    }

    /// The ball around `centre`.
    pub fn centred(centre: Vec<f64>, radius: f64) -> Result<Self, Error> {
        check::vector("centre", &centre, check_dimension(centre.len())?)?;
        Ok(Self { centre, radius: check::positive("radius", radius)? })
    }

    /// A ball around a set that may be a single point.
    pub(super) fn around(centre: Vec<f64>, radius: f64) -> Self {
        Self { centre, radius: radius.max(1e-60) }
    }

    /// A ball inside a set, unless the set is flat.
    pub(super) fn inside(centre: Vec<f64>, radius: f64) -> Option<Self> {
        Self::centred(centre, radius).ok()
    }

    /// The centre.
    pub fn centre(&self) -> &[f64] {
        &self.centre
    }

    /// The radius.
    pub fn radius(&self) -> f64 {
        self.radius
    }

    #[inline(always)]
    fn squared_offset<R: Real>(&self, point: &[R]) -> R {
        let mut sum = R::zero();
        for (&entry, &centre) in point.iter().zip(&self.centre) {
            let offset = entry - R::splat(centre);
            sum += offset * offset;
        }
        sum
    }

    #[inline(always)]
    fn pull_in<R: Real>(&self, point: &mut [R], lanes: R::Mask, factor: R) {
        for (entry, &centre) in point.iter_mut().zip(&self.centre) {
            let centre = R::splat(centre);
            *entry = R::select(lanes, centre + (*entry - centre) * factor, *entry);
        }
    }
}

impl Set for Ball {
    fn dimension(&self) -> usize {
        self.centre.len()
    }

    fn project(&self, point: &mut [f64]) {
        self.project_lanes(point);
    }

    #[inline(always)]
    fn project_lanes<R: Real>(&self, point: &mut [R]) {
        let mut square = self.squared_offset(point);
        let outside = square.above(R::splat(self.radius * self.radius));
        if !R::any(outside) {
            return;
        }
        // A point whose square overflows first comes nearer, by steps that cannot carry it inside.
        for _ in 0..3 {
            let overflowed = square.above(R::splat(f64::MAX));
            if !R::any(overflowed) {
                break;
            }
            self.pull_in(point, overflowed, R::splat(1e-60));
            square = self.squared_offset(point);
        }
        self.pull_in(point, outside, R::splat(self.radius) / square.sqrt());
    }

    fn minimise_linear(&self, direction: &[f64], minimiser: &mut [f64]) -> f64 {
        let length = vector::norm(direction).max(f64::MIN_POSITIVE);
        for ((entry, centre), slope) in minimiser.iter_mut().zip(&self.centre).zip(direction) {
            *entry = centre - self.radius * (slope / length);
        }
        0.0
    }

    fn diameter(&self) -> f64 {
        2.0 * self.radius
    }

    fn enclosing_ball(&self) -> Ball {
        self.clone()
    }

    fn inner_ball(&self) -> Option<Ball> {
        Some(self.clone())
    }

    fn distance(&self, point: &[f64]) -> f64 {
        (wide::distance(point, &self.centre) - self.radius).max(0.0)
    }

    fn validate(&self) -> Result<(), Error> {
        Self::centred(self.centre.clone(), self.radius).map(drop)
    }
}
