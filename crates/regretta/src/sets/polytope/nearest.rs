//! Projection onto half-spaces by the dual active-set method of Goldfarb and Idnani.

use super::{Face, most_violated};
use crate::numerics::vector::{add_scaled, dot, norm};

/// A normal this close to the span of the active ones adds no new direction.
const DEPENDENT: f64 = 1e-11;

/// Splits `normal` into a combination of the active normals and the rest, which is orthogonal to them.
fn split(faces: &[Face], active: &[(usize, f64)], normal: &[f64]) -> (Vec<f64>, Vec<f64>) {
    let mut basis: Vec<Vec<f64>> = Vec::new();
    let reduce = |basis: &[Vec<f64>], vector: &[f64]| {
        let (mut along, mut rest) = (vec![0.0; basis.len()], vector.to_vec());
        // Twice, because once loses orthogonality when faces are nearly parallel.
        for (index, unit) in basis.iter().enumerate().chain(basis.iter().enumerate()) {
            let part = dot(unit, &rest);
            along[index] += part;
            add_scaled(&mut rest, -part, unit);
        }
        (along, rest)
    };
    let mut columns = Vec::new();
    for &(face, _) in active {
        let (along, rest) = reduce(&basis, &faces[face].normal);
        let length = norm(&rest);
        basis.push(rest.iter().map(|entry| entry / length).collect());
        columns.push((along, length));
    }
    let (mut combination, rest) = reduce(&basis, normal);
    for (index, (along, length)) in columns.iter().enumerate().rev() {
        combination[index] /= length;
        let weight = combination[index];
        add_scaled(&mut combination[..index], -weight, along);
    }
    (combination, rest)
}

/// Moves `point` to the nearest point behind all the faces. Returns false if there is none.
pub(super) fn project(faces: &[Face], point: &mut [f64]) -> bool {
    let mut active: Vec<(usize, f64)> = Vec::new();
    for _ in 0..20 * faces.len() {
        let Some(entering) = most_violated(faces, point) else { return true };
        let mut multiplier = 0.0;
        loop {
            let (combination, rest) = split(faces, &active, &faces[entering].normal);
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
            match blocking {
                Some((slot, _)) => _ = active.remove(slot),
                None => break,
            }
        }
        active.push((entering, multiplier));
    }
    false
}
