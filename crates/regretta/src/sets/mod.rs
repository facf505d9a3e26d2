//! Decision sets: compact, convex, and each with an exact projection.

mod any;
mod ball;
mod box_set;
mod capped_simplex;
mod description;
mod l1_ball;
mod polytope;
mod simplex;

pub use any::AnySet;
pub use ball::Ball;
pub use box_set::BoxSet;
pub use capped_simplex::CappedSimplex;
pub use l1_ball::L1Ball;
pub use polytope::Polytope;
pub use simplex::Simplex;

use crate::numerics::{Real, vector};
use crate::{Error, check};

/// The most coordinates that a built-in set may have.
const MAX_DIMENSION: u64 = 1 << 24;

/// A compact convex set of decisions. Every slice passed to it has [`dimension`](Self::dimension) entries.
///
/// Five methods make a set of your own:
///
/// ```
/// use regretta::sets::{Ball, Set};
/// use regretta::{Learner, learners::{Ogd, Step}};
///
/// /// The segment from (0, 0) to (1, 1).
/// struct Diagonal;
///
/// impl Set for Diagonal {
///     fn dimension(&self) -> usize { 2 }
///     fn diameter(&self) -> f64 { 2f64.sqrt() }
///     fn enclosing_ball(&self) -> Ball { Ball::centred(vec![0.5, 0.5], 0.5f64.sqrt()).unwrap() }
///     fn project(&self, point: &mut [f64]) {
///         point.fill(((point[0] + point[1]) / 2.0).clamp(0.0, 1.0));
///     }
///     fn minimise_linear(&self, direction: &[f64], minimiser: &mut [f64]) -> f64 {
///         minimiser.fill(if direction[0] + direction[1] < 0.0 { 1.0 } else { 0.0 });
///         0.0
///     }
/// }
///
/// let mut learner = Ogd::new(Diagonal, Step::Constant { size: 1.0 })?;
/// learner.observe(&[-1.0, 0.0])?;
/// assert_eq!(learner.decide(), [0.5, 0.5]);
/// # Ok::<(), regretta::Error>(())
/// ```
pub trait Set {
    /// The number of coordinates.
    fn dimension(&self) -> usize;

    /// Replaces `point` by the nearest point of the set.
    fn project(&self, point: &mut [f64]);

    /// Writes a point of the set that minimises `<direction, point>`, and returns an upper bound on how far
    /// its value is above the minimum: 0 for a closed form. Certificates add that gap, and allow for the
    /// rounding of the point itself.
    fn minimise_linear(&self, direction: &[f64], minimiser: &mut [f64]) -> f64;

    /// The largest distance between two points of the set, or an upper bound on it.
    fn diameter(&self) -> f64;

    /// A ball that contains the set.
    fn enclosing_ball(&self) -> Ball;

    /// A ball inside the set, which bandit learners need for their probes. If the set has a
    /// [fixed sum](Self::has_fixed_sum), only the ball's slice with that sum need be inside.
    fn inner_ball(&self) -> Option<Ball> {
        None
    }

    /// Whether the coordinates of every point have the same sum, as on the simplex.
    fn has_fixed_sum(&self) -> bool {
        false
    }

    /// Whether `point` is in the set, up to a billionth of the set's diameter and the point's own rounding.
    fn contains(&self, point: &[f64]) -> bool {
        let mut nearest = point.to_vec();
        self.project(&mut nearest);
        let tolerance = 1e-9 * self.diameter() + 4.0 * f64::EPSILON * vector::norm(&nearest);
        vector::squared_distance(point, &nearest).sqrt() <= tolerance
    }

    /// How far `point` is from the set.
    fn distance(&self, point: &[f64]) -> f64 {
        let mut nearest = point.to_vec();
        self.project(&mut nearest);
        if nearest == point { 0.0 } else { vector::distance(point, &nearest) }
    }

    /// About the nanoseconds that a projection can take. Solvers count their work by it.
    fn projection_cost(&self) -> f64 {
        10.0 * self.dimension() as f64
    }

    /// Refuses a deserialised set that its constructor would have refused.
    fn validate(&self) -> Result<(), Error> {
        check_dimension(self.dimension()).map(drop)
    }

    /// [`project`](Self::project) for one point in each lane.
    #[inline(always)]
    fn project_lanes<R: Real>(&self, point: &mut [R])
    where
        Self: Sized,
    {
        for index in 0..R::LANES {
            let mut single = vector::lane(point, index);
            self.project(&mut single);
            for (entry, value) in point.iter_mut().zip(single) {
                entry.set_lane(index, value);
            }
        }
    }
}

fn check_dimension(dimension: usize) -> Result<usize, Error> {
    check::within("dimension", dimension as u64, MAX_DIMENSION).and(Ok(dimension))
}
