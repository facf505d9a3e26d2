//! A linear programme in five weights that gains a cut at a time, by the dual simplex method. Each solve starts from
//! the last vertex, and usually takes a pivot or two.

use std::array::from_fn;

use super::MAX_WEIGHT;
use crate::numerics::rounding::rounding;
use crate::numerics::vector::{add_scaled, dot, largest_magnitude, norm};

const SIZE: usize = 5;
type Vector = [f64; SIZE];

/// `<normal, weights> <= offset`, with a normal of about length 1.
#[derive(Clone, Copy)]
pub(super) struct Cut(pub(super) Vector, pub(super) f64);

impl Cut {
    fn excess(&self, weights: &Vector) -> f64 {
        dot(&self.0, weights) - self.1
    }
}

pub(super) struct Simplex {
    /// No entry is negative.
    cost: Vector,
    /// The box's lower faces and its upper ones come first.
    pub(super) cuts: Vec<Cut>,
    tight: [usize; SIZE],
    /// Edge `k` crosses the tight cut `k` at unit rate, and stays on the others.
    edges: [Vector; SIZE],
}

/// The edges of a vertex, by Gauss-Jordan elimination. They are made anew each time, as cuts come to be nearly
/// parallel and updates would lose all precision.
fn edges(normals: [Vector; SIZE]) -> Option<[Vector; SIZE]> {
    let mut edges: [Vector; SIZE] = from_fn(|edge| from_fn(|axis| f64::from(edge == axis)));
    for (slot, normal) in normals.iter().enumerate() {
        let mut rates = edges.map(|edge| dot(normal, &edge));
        let steepest = (slot..SIZE).max_by(|&a, &b| rates[a].abs().total_cmp(&rates[b].abs()))?;
        edges.swap(slot, steepest);
        rates.swap(slot, steepest);
        let pivot = edges[slot].map(|entry| entry / rates[slot]);
        edges.iter_mut().zip(rates).for_each(|(edge, rate)| add_scaled(edge, -rate, &pivot));
        edges[slot] = pivot;
    }
    edges.as_flattened().iter().all(|entry| entry.is_finite()).then_some(edges)
}

impl Simplex {
    pub(super) fn new(cost: Vector) -> Self {
        let face = |index: usize| {
            Cut(
                from_fn(|axis| f64::from(axis == index % SIZE) * if index < SIZE { -1.0 } else { 1.0 }),
                MAX_WEIGHT,
            )
        };
        Self {
            cost,
            cuts: (0..2 * SIZE).map(face).collect(),
            tight: from_fn(|axis| axis),
            edges: from_fn(|axis| face(axis).0),
        }
    }

    fn vertex(&self) -> Vector {
        let mut vertex = [0.0; SIZE];
        // Twice: the second pass removes the rounding of a long move.
        for (&cut, edge) in
            [self.tight.iter().zip(&self.edges), self.tight.iter().zip(&self.edges)].into_iter().flatten()
        {
            let excess = self.cuts[cut].excess(&vertex);
            add_scaled(&mut vertex, -excess, edge);
        }
        vertex
    }

    /// Takes in the cut that a vertex breaks most. `None` if there is none, or no way to.
    fn pivot(&mut self, vertex: &Vector) -> Option<()> {
        let (mut entering, mut worst) = (None, 1e-13 * (1.0 + norm(vertex)));
        for (index, cut) in self.cuts.iter().enumerate() {
            let excess = cut.excess(vertex);
            if excess > worst && !self.tight.contains(&index) {
                (entering, worst) = (Some(index), excess);
            }
        }
        let normal = self.cuts[entering?].0;
        let rates = self.edges.map(|edge| dot(&normal, &edge));
        let least_rate = 1e-10 * largest_magnitude(&rates);
        let ratio = |slot: usize| (-dot(&self.cost, &self.edges[slot])).max(0.0) / rates[slot];
        let slots = (0..SIZE).filter(|&slot| rates[slot] > least_rate);
        let mut tight = self.tight;
        tight[slots.min_by(|&a, &b| ratio(a).total_cmp(&ratio(b)).then(rates[b].total_cmp(&rates[a])))?] =
            entering?;
        (self.edges, self.tight) = (edges(tight.map(|cut| self.cuts[cut].0))?, tight);
        Some(())
    }

    /// The cheapest weights within the cuts, or the nearest to them that it reaches.
    pub(super) fn solve(&mut self) -> Vector {
        let mut vertex = self.vertex();
        for _ in 0..10 * SIZE {
            let Some(()) = self.pivot(&vertex) else { break };
            vertex = self.vertex();
        }
        vertex.map(|weight| weight.clamp(-MAX_WEIGHT, MAX_WEIGHT))
    }

    /// No weights within the cuts cost less. By weak duality any multipliers from 0 up will do, with the box taking up
    /// what they leave of the cost.
    pub(super) fn lower_bound(&self) -> f64 {
        let mut multipliers = [0.0; SIZE];
        let mut leftover = self.cost;
        for _ in 0..2 {
            multipliers = from_fn(|slot| (multipliers[slot] - dot(&leftover, &self.edges[slot])).max(0.0));
            leftover = self.cost;
            self.tight
                .iter()
                .zip(multipliers)
                .for_each(|(&cut, factor)| add_scaled(&mut leftover, factor, &self.cuts[cut].0));
        }
        let reach = |vector: &Vector| MAX_WEIGHT * vector.iter().map(|entry| entry.abs()).sum::<f64>();
        let cuts = self.tight.map(|cut| self.cuts[cut]);
        let magnitude = reach(&self.cost) + dot(&multipliers, &cuts.map(|cut| reach(&cut.0) + cut.1.abs()));
        -dot(&multipliers, &cuts.map(|cut| cut.1))
            - reach(&leftover)
            - rounding(4.0 * SIZE as f64) * magnitude
    }
}
