//! What a [`Certifier`](super::Certifier) keeps of a run: compensated sums about its first decision.

use serde::{Deserialize, Serialize};

use super::estimate::{Estimate, Place, QuadraticSum};
use crate::Error;
use crate::learners::Constrained;
use crate::numerics::rounding::{ExactSum, rounding};
use crate::numerics::vector;

/// The functions of the comparator `u` that the certificates read, all about one anchor.
pub(super) struct Functions {
    /// `-L(u)`, the sum of the losses' tangents.
    pub(super) tangents: Estimate,
    /// `Q(u)`.
    pub(super) squares: Estimate,
    /// `h(u)` for each constraint.
    pub(super) constraints: Vec<Estimate>,
}

/// The total of a constraint's values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Total {
    sum: ExactSum,
    /// How much reading fractions from decimals may have changed the sum.
    /// Whole numbers count at their binary values, so that large ones which cancel hide no small one.
    reading_error: f64,
}

impl Total {
    fn add(&mut self, value: f64) {
        self.sum.add(value);
        if value.fract() != 0.0 {
            self.reading_error += rounding(0.5) * value.abs();
        }
    }

    /// 0.1 + 0.2 - 0.3 is 0, though the nearest binary numbers leave a little.
    fn value(&self) -> f64 {
        let sum = self.sum.value();
        if sum.abs() <= self.reading_error { 0.0 } else { sum }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sums {
    anchor: Vec<f64>,
    tangents: QuadraticSum,
    squares: QuadraticSum,
    constraints: Vec<QuadraticSum>,
    totals: Vec<Total>,
    /// The farthest that a true decision can have been from the set.
    displacement: f64,
    /// If the first rounds came as plain sums: how many, and the size assumed of their constraints.
    pub(super) assumed_size: Option<(u64, f64)>,
}

impl Sums {
    pub(super) fn new(anchor: &[f64], constraints: usize) -> Self {
        let empty = QuadraticSum::new(anchor.len());
        Self {
            anchor: anchor.to_vec(),
            constraints: vec![empty.clone(); constraints],
            tangents: empty.clone(),
            squares: empty,
            totals: vec![Total::default(); constraints],
            displacement: 0.0,
            assumed_size: None,
        }
    }

    /// Sums that go on from the functions and the constraints' totals of earlier rounds.
    pub(super) fn continuing(earlier: &Functions, totals: &[f64], displacement: f64) -> Self {
        let mut sums = Self::new(&earlier.tangents.quadratic.anchor, totals.len());
        sums.tangents = QuadraticSum::starting_at(&earlier.tangents);
        sums.squares = QuadraticSum::starting_at(&earlier.squares);
        sums.constraints = earlier.constraints.iter().map(QuadraticSum::starting_at).collect();
        sums.totals.iter_mut().zip(totals).for_each(|(total, &value)| total.sum.add(value));
        sums.displacement = displacement;
        sums
    }

    /// Adds a round whose decision is `outside` away from the set.
    pub(super) fn record(&mut self, decision: &[f64], outside: f64, feedback: Constrained<'_>) {
        let displacement = outside + rounding(1.0) * vector::norm(decision);
        self.displacement = self.displacement.max(displacement);
        let place = Place::new(&self.anchor, decision, displacement);
        self.tangents.add_tangent(&place, 0.0, feedback.gradient);
        self.squares.add_square(&place, 1.0);
        let rows = feedback.values.iter().zip(feedback.gradients.chunks(decision.len()));
        for ((sum, total), (&value, gradient)) in self.constraints.iter_mut().zip(&mut self.totals).zip(rows)
        {
            sum.add_tangent(&place, value, gradient);
            total.add(value);
        }
    }

    pub(super) fn validate(&self, dimension: usize, constraints: usize) -> Result<(), Error> {
        vector::check_length("the anchor", self.anchor.len(), dimension)?;
        vector::check_length("the constraints' sums", self.constraints.len(), constraints)?;
        vector::check_length("the constraints' totals", self.totals.len(), constraints)?;
        [&self.tangents, &self.squares]
            .into_iter()
            .chain(&self.constraints)
            .try_for_each(|sum| sum.validate(dimension))
    }

    pub(super) fn functions(&self) -> Functions {
        Functions {
            tangents: self.tangents.estimate(&self.anchor),
            squares: self.squares.estimate(&self.anchor),
            constraints: self.constraints.iter().map(|sum| sum.estimate(&self.anchor)).collect(),
        }
    }

    pub(super) fn totals(&self) -> Vec<f64> {
        self.totals.iter().map(Total::value).collect()
    }

    pub(super) fn displacement(&self) -> f64 {
        self.displacement
    }
}
