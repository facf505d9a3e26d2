mod nearest;

use serde::{Deserialize, Serialize};

use super::{Ball, BoxSet, Set};
use crate::linalg::simplex::{Face, Vertex, most_violated};
use crate::numerics::rounding::rounding;
use crate::numerics::vector;
use crate::{Error, check};

/// Its solvers are dense and cubic in the dimension.
const MAX_DIMENSION: usize = 256;

/// The part of a box in which `<normal, x> <= offset` for each of some half-spaces.
///
/// Its diameter and enclosing ball are the box's, so give the tightest box that you know.
///
/// ```
/// use regretta::sets::{BoxSet, Polytope, Set};
/// let triangle = Polytope::new(BoxSet::cube(2, 0.0, 1.0)?, &[(vec![1.0, 1.0], 1.0)])?;
/// let mut point = [1.0, 1.0];
/// triangle.project(&mut point);
/// assert!((point[0] - 0.5).abs() < 1e-12 && (point[1] - 0.5).abs() < 1e-12);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Polytope {
    bounds: BoxSet,
    /// The lower and the upper face of each coordinate, then the half-spaces.
    faces: Vec<Face>,
}

impl Polytope {
    /// The polytope, from pairs of a normal and an offset. An empty one is refused.
    pub fn new(bounds: BoxSet, half_spaces: &[(Vec<f64>, f64)]) -> Result<Self, Error> {
        let dimension = bounds.dimension();
        if dimension > MAX_DIMENSION {
            let problem = format!("of a polytope must be at most {MAX_DIMENSION}, got {dimension}");
            return Err(Error::invalid("dimension", problem));
        }
        let mut faces = Face::of_box(&vec![0.0; dimension], &bounds.lower, &bounds.upper);
        for (normal, offset) in half_spaces {
            check::vector("normal", normal, dimension)?;
            let length = check::positive("the length of a normal", vector::norm(normal))?;
            let normal = normal.iter().map(|entry| entry / length).collect();
            faces.push(Face { normal, offset: check::number("offset", *offset)? / length });
        }
        let mut point = bounds.enclosing_ball().centre().to_vec();
        if !nearest::project(&faces, &mut point) {
            return Err(Error::invalid(
                "the polytope",
                "is empty: no point of the box is in every half-space",
            ));
        }
        Ok(Self { bounds, faces })
    }
}

impl Set for Polytope {
    fn dimension(&self) -> usize {
        self.bounds.dimension()
    }

    fn project(&self, point: &mut [f64]) {
        let size = vector::largest_magnitude(point);
        if size > 1e150 {
            point.iter_mut().for_each(|entry| *entry *= 1e150 / size);
        }
        // A far point lands only within its own rounding error of the set, and each pass shrinks that.
        for _ in 0..16 {
            nearest::project(&self.faces, point);
            if most_violated(&self.faces, point, &[]).is_none() {
                break;
            }
        }
        self.bounds.project(point);
    }

    fn minimise_linear(&self, direction: &[f64], minimiser: &mut [f64]) -> f64 {
        let mut vertex = Vertex::corner(&self.faces, direction);
        minimiser.fill(0.0);
        for _ in 0..20 * self.faces.len() {
            let Some(()) = vertex.pivot(&self.faces, direction, minimiser) else { break };
        }
        self.project(minimiser);
        // Weak duality: any multipliers >= 0 give a lower bound, with the box taking up what they leave.
        let mut leftover = direction.to_vec();
        let mut gap = 0.0;
        // Making a normal's length 1 moved its face, by more where the box is far from the origin.
        let extent = vector::norm(minimiser) + self.diameter();
        let mut magnitude = vector::norm(direction) * self.diameter();
        for (face, multiplier) in vertex.multipliers(direction) {
            let multiplier = multiplier.max(0.0);
            vector::add_scaled(&mut leftover, multiplier, &self.faces[face].normal);
            gap -= multiplier * self.faces[face].excess(minimiser);
            magnitude += multiplier * (extent + self.faces[face].offset.abs());
        }
        let mut corner = vec![0.0; direction.len()];
        self.bounds.minimise_linear(&leftover, &mut corner);
        let allowance = rounding(2.0 * direction.len() as f64 + 4.0) * magnitude;
        (gap + vector::advance(&leftover, &corner, minimiser)).max(0.0) + allowance
    }

    fn diameter(&self) -> f64 {
        self.bounds.diameter()
    }

    fn enclosing_ball(&self) -> Ball {
        self.bounds.enclosing_ball()
    }

    /// The largest one, by bisection on how far the faces can move inwards.
    fn inner_ball(&self) -> Option<Ball> {
        let mut centre = self.enclosing_ball().centre().to_vec();
        let (mut fits, mut too_large) = (0.0, self.diameter());
        for _ in 0..36 {
            let radius = (fits + too_large) / 2.0;
            let moved = |face: &Face| Face { normal: face.normal.clone(), offset: face.offset - radius };
            let mut candidate = centre.clone();
            if nearest::project(&self.faces.iter().map(moved).collect::<Vec<_>>(), &mut candidate) {
                (fits, centre) = (radius, candidate);
            } else {
                too_large = radius;
            }
        }
        Ball::inside(centre, fits)
    }

    /// Each of up to `dimension` faces that become active is found among all, and reduced by the others.
    fn projection_cost(&self) -> f64 {
        let dimension = self.dimension() as f64;
        dimension * dimension * (self.faces.len() as f64 + 2.0 * dimension)
    }

    fn validate(&self) -> Result<(), Error> {
        self.bounds.validate()?;
        let box_faces = 2 * self.dimension();
        vector::check_length("the faces of the box", self.faces.len().min(box_faces), box_faces)?;
        self.faces.iter().try_for_each(|face| check::vector("normal", &face.normal, self.dimension()))
    }
}
