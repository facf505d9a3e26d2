//! What a [`Certifier`](super::Certifier) keeps of a run: compensated sums about its first decision.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::estimate::{Estimate, Place, QuadraticSum};
use super::{Measures, wide};
use crate::Error;
use crate::learners::Constrained;
use crate::numerics::rounding::{ExactSum, rounding};
use crate::numerics::vector;

/// The functions of the comparator `u` that the certificates read, all about one anchor.
pub(super) struct Functions {
    pub(super) rounds: u64,
    /// `-L(u)`, the sum of the losses' tangents.
    pub(super) tangents: Estimate,
    /// `Q(u)`.
    pub(super) squares: Estimate,
    /// `Qw(u)`, for C3 alone.
    pub(super) surprises: Option<Estimate>,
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
    surprises: Option<QuadraticSum>,
    constraints: Vec<QuadraticSum>,
    totals: Vec<Total>,
    /// The farthest that a true decision can have been from the set.
    displacement: f64,
}

impl Sums {
    pub(super) fn new(anchor: &[f64], constraints: usize) -> Self {
        let empty = QuadraticSum::new(anchor.len());
        Self {
            anchor: anchor.to_vec(),
            constraints: vec![empty.clone(); constraints],
            tangents: empty.clone(),
            squares: empty,
            surprises: None,
            totals: vec![Total::default(); constraints],
            displacement: 0.0,
        }
    }

    pub(super) fn merge(&mut self, other: &Self) {
        let Self { anchor, tangents, squares, surprises, constraints, .. } = self;
        if other.surprises.is_some() {
            surprises.get_or_insert_with(|| QuadraticSum::new(anchor.len()));
        }
        let pairs = [(tangents, &other.tangents), (squares, &other.squares)].into_iter();
        for (own, theirs) in
            pairs.chain(zip(constraints, &other.constraints)).chain(zip(surprises, &other.surprises))
        {
            own.add(anchor, &theirs.estimate(&other.anchor));
        }
        self.displacement = self.displacement.max(other.displacement);
        for (total, other) in zip(&mut self.totals, &other.totals) {
            total.sum.merge(&other.sum);
            total.reading_error += other.reading_error;
        }
    }

    pub(super) fn record(&mut self, decision: &[f64], feedback: Constrained<'_>, measures: &Measures) {
        let displacement = measures.outside + rounding(1.0) * wide::norm(decision);
        self.displacement = self.displacement.max(displacement);
        let place = Place::new(&self.anchor, decision, displacement);
        self.tangents.add_tangent(&place, 0.0, feedback.gradient);
        self.squares.add_square(&place, 1.0);
        if let Some(surprise) = measures.surprise {
            self.surprises
                .get_or_insert_with(|| QuadraticSum::new(decision.len()))
                .add_square(&place, surprise);
        }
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
            .chain(&self.surprises)
            .chain(&self.constraints)
            .try_for_each(|sum| sum.validate(dimension))
    }

    /// The sum of the gradients.
    pub(super) fn gradients(&self) -> impl Iterator<Item = f64> {
        self.tangents.slope()
    }

    pub(super) fn functions(&self, rounds: u64) -> Functions {
        Functions {
            rounds,
            surprises: self.surprises.as_ref().map(|sum| sum.estimate(&self.anchor)),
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
