//! Linear minimisation over half-spaces by the dual simplex method.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use crate::numerics::vector::{add_scaled, argmin, dot, largest_magnitude, norm};

/// A `Vec`, or an array where a solve must not allocate.
pub(crate) trait Vector: AsRef<[f64]> + AsMut<[f64]> + Clone {}

impl<V: AsRef<[f64]> + AsMut<[f64]> + Clone> Vector for V {}

/// `<normal, x> <= offset`, with a normal of length 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Face<V = Vec<f64>> {
    pub(crate) normal: V,
    pub(crate) offset: f64,
}

impl<V: Vector> Face<V> {
    /// The lower and the upper face of each coordinate. Every list of faces begins with these.
    pub(crate) fn of_box(zeros: &V, lower: &[f64], upper: &[f64]) -> Vec<Self> {
        let face = |axis: usize, sign: f64, bound: f64| {
            let mut normal = zeros.clone();
            normal.as_mut()[axis] = sign;
            Self { normal, offset: sign * bound }
        };
        (0..lower.len())
            .flat_map(|axis| [face(axis, -1.0, lower[axis]), face(axis, 1.0, upper[axis])])
            .collect()
    }

    pub(crate) fn excess(&self, point: &[f64]) -> f64 {
        dot(self.normal.as_ref(), &point[..self.normal.as_ref().len()]) - self.offset
    }
}

/// The face that `point` is farthest beyond, other than those `ignored`, unless it is within rounding of them all.
pub(crate) fn most_violated(faces: &[Face<impl Vector>], point: &[f64], ignored: &[usize]) -> Option<usize> {
    let (mut worst, mut most) = (0, 0.0);
    for (index, face) in faces.iter().enumerate() {
        let excess = face.excess(point);
        if excess > most && !ignored.contains(&index) {
            (worst, most) = (index, excess);
        }
    }
    (most > 1e-13 * (norm(point) + faces[worst].offset.abs())).then_some(worst)
}

/// A vertex that is the cheapest point behind its own faces.
pub(crate) struct Vertex<V> {
    tight: Vec<usize>,
    /// The basis dual to the tight normals: edge `k` crosses face `k` at unit rate, and stays on the others.
    edges: Vec<V>,
}

impl<V: Vector> Vertex<V> {
    /// The cheapest corner of the box.
    pub(crate) fn corner(faces: &[Face<V>], cost: &[f64]) -> Self {
        let tight: Vec<_> =
            zip(0.., cost).map(|(axis, &slope)| 2 * axis + usize::from(slope < 0.0)).collect();
        Self { edges: tight.iter().map(|&face| faces[face].normal.clone()).collect(), tight }
    }

    /// Each tight face, with the multiplier that balances `cost`. At the vertex's own cost only rounding makes one
    /// negative.
    pub(crate) fn multipliers(&self, cost: &[f64]) -> impl Iterator<Item = (usize, f64)> {
        zip(&self.tight, &self.edges).map(|(&face, edge)| (face, -dot(cost, edge.as_ref())))
    }

    fn rates(&self, normal: &V) -> V {
        let mut rates = normal.clone();
        zip(rates.as_mut(), &self.edges).for_each(|(rate, edge)| *rate = dot(normal.as_ref(), edge.as_ref()));
        rates
    }

    /// Gives `slot` to a face that the edges cross at these rates.
    fn exchange(&mut self, slot: usize, rates: &[f64]) {
        let mut pivot = self.edges[slot].clone();
        pivot.as_mut().iter_mut().for_each(|entry| *entry /= rates[slot]);
        zip(&mut self.edges, rates).for_each(|(edge, rate)| add_scaled(edge.as_mut(), -rate, pivot.as_ref()));
        self.edges[slot] = pivot;
    }

    /// Moves `point` to the vertex, and then takes in the face that it violates most. `None` if there is none, or no
    /// way to.
    pub(crate) fn pivot(&mut self, faces: &[Face<V>], cost: &[f64], point: &mut [f64]) -> Option<()> {
        // Twice: the second pass removes the rounding of a long move.
        for _ in 0..2 {
            for (&face, edge) in zip(&self.tight, &self.edges) {
                add_scaled(point, -faces[face].excess(point), edge.as_ref());
            }
        }
        let entering = most_violated(faces, point, &self.tight)?;
        let rates = self.rates(&faces[entering].normal);
        let rates = rates.as_ref();
        let least_rate = 1e-10 * largest_magnitude(rates);
        let ratio = |slot: usize| (-dot(cost, self.edges[slot].as_ref())).max(0.0) / rates[slot];
        let slots = (0..rates.len()).filter(|&slot| rates[slot] > least_rate);
        let leaving =
            slots.min_by(|&a, &b| ratio(a).total_cmp(&ratio(b)).then(rates[b].total_cmp(&rates[a])))?;
        self.exchange(leaving, rates);
        self.tight[leaving] = entering;
        Some(())
    }

    /// Makes the edges anew, by Gauss-Jordan elimination. Where faces are nearly parallel, updates alone lose all
    /// precision. `None` if the tight faces meet in no point.
    pub(crate) fn refresh(&mut self, faces: &[Face<V>]) -> Option<()> {
        zip(0.., &mut self.edges).for_each(|(axis, edge)| edge.clone_from(&faces[2 * axis + 1].normal));
        for slot in 0..self.tight.len() {
            let mut rates = self.rates(&faces[self.tight[slot]].normal);
            let rates = rates.as_mut();
            let steepest = slot + argmin(rates[slot..].iter().map(|rate| -rate.abs()));
            self.edges.swap(slot, steepest);
            rates.swap(slot, steepest);
            self.exchange(slot, rates);
        }
        self.edges.iter().flat_map(V::as_ref).all(|entry| entry.is_finite()).then_some(())
    }
}
