//! Projection onto half-spaces by the dual active-set method of Goldfarb and Idnani.

use crate::linalg::simplex::{Face, most_violated};
use crate::numerics::vector::{add_scaled, dot, norm};

/// A normal this close to the span of the active ones adds no new direction.
const DEPENDENT: f64 = 1e-11;

/// An orthonormal basis of the active normals, with each one's coordinates in the earlier vectors and its own.
#[derive(Default)]
struct Basis {
    units: Vec<Vec<f64>>,
    columns: Vec<(Vec<f64>, f64)>,
}

impl Basis {
    fn reduce(&self, vector: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let (mut along, mut rest) = (vec![0.0; self.units.len()], vector.to_vec());
        // Twice, because once loses orthogonality when faces are nearly parallel.
        for (index, unit) in self.units.iter().enumerate().chain(self.units.iter().enumerate()) {
            let part = dot(unit, &rest);
            along[index] += part;
            add_scaled(&mut rest, -part, unit);
        }
        (along, rest)
    }

    /// Splits `normal` into a combination of the active normals and the rest, which is orthogonal to them.
    fn split(&mut self, faces: &[Face], active: &[(usize, f64)], normal: &[f64]) -> (Vec<f64>, Vec<f64>) {
        for &(face, _) in &active[self.units.len()..] {
            let (along, rest) = self.reduce(&faces[face].normal);
            let length = norm(&rest);
            self.units.push(rest.iter().map(|entry| entry / length).collect());
            self.columns.push((along, length));
        }
        let (mut combination, rest) = self.reduce(normal);
        for (index, (along, length)) in self.columns.iter().enumerate().rev() {
            combination[index] /= length;
            let weight = combination[index];
            add_scaled(&mut combination[..index], -weight, along);
        }
        (combination, rest)
    }
}

/// Moves `point` to the nearest point behind all the faces. Returns false if there is none.
pub(super) fn project(faces: &[Face], point: &mut [f64]) -> bool {
    let mut active: Vec<(usize, f64)> = Vec::new();
    let mut basis = Basis::default();
    for _ in 0..20 * faces.len() {
        let Some(entering) = most_violated(faces, point, &[]) else { return true };
        let mut multiplier = 0.0;
        loop {
            let (combination, rest) = basis.split(faces, &active, &faces[entering].normal);
            let square = dot(&rest, &rest);
            let independent = square > DEPENDENT * DEPENDENT;
            let full = if independent { faces[entering].excess(point) / square } else { f64::INFINITY };
            let blocking = (0..active.len())
                .filter(|&slot| combination[slot] > DEPENDENT)
                .map(|slot| (slot, active[slot].1 / combination[slot]))
                .min_by(|a, b| a.1.total_cmp(&b.1))
                .filter(|&(_, partial)| partial < full);
            let step = blocking.map_or(full, |(_, partial)| partial);
            if !step.is_finite() {
                return false;
            }
            add_scaled(point, -step, &rest);
            multiplier += step;
            for (slot, weight) in active.iter_mut().zip(&combination) {
                slot.1 -= step * weight;
            }
            let Some((slot, _)) = blocking else { break };
            active.remove(slot);
            basis.units.truncate(slot);
            basis.columns.truncate(slot);
        }
        active.push((entering, multiplier));
    }
    false
}
