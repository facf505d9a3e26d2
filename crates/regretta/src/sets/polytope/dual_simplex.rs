//! Linear minimisation over half-spaces by the dual simplex method, from the best corner of the box.

use super::{Face, most_violated};
use crate::numerics::vector::{add_scaled, dot, largest_magnitude};

/// Writes the best vertex, and returns its faces with their multipliers, none of them negative.
pub(super) fn minimise(faces: &[Face], direction: &[f64], vertex: &mut [f64]) -> Vec<(usize, f64)> {
    let mut tight: Vec<usize> =
        direction.iter().enumerate().map(|(index, &slope)| 2 * index + usize::from(slope < 0.0)).collect();
    // The basis dual to the tight normals: edge k crosses face k at unit rate and stays on the others.
    let mut edges: Vec<Vec<f64>> = tight.iter().map(|&face| faces[face].normal.clone()).collect();
    let multiplier = |edge: &[f64]| (-dot(direction, edge)).max(0.0);
    vertex.fill(0.0);
    for _ in 0..20 * faces.len() {
        // Twice: the second pass removes the rounding of a long move.
        for (&face, edge) in tight.iter().zip(&edges).chain(tight.iter().zip(&edges)) {
            add_scaled(vertex, -faces[face].excess(vertex), edge);
        }
        let Some(entering) = most_violated(faces, vertex).filter(|face| !tight.contains(face)) else { break };
        let rates: Vec<f64> = edges.iter().map(|edge| dot(&faces[entering].normal, edge)).collect();
        let least_pivot = 1e-10 * largest_magnitude(&rates);
        let ratio = |slot: usize| multiplier(&edges[slot]) / rates[slot];
        let Some(leaving) = (0..edges.len())
            .filter(|&slot| rates[slot] > least_pivot)
            .min_by(|&a, &b| ratio(a).total_cmp(&ratio(b)).then(rates[b].total_cmp(&rates[a])))
        else {
            break;
        };
        let pivot: Vec<f64> = edges[leaving].iter().map(|entry| entry / rates[leaving]).collect();
        for (edge, rate) in edges.iter_mut().zip(&rates) {
            add_scaled(edge, -rate, &pivot);
        }
        (tight[leaving], edges[leaving]) = (entering, pivot);
    }
    tight.into_iter().zip(edges.iter().map(|edge| multiplier(edge))).collect()
}
