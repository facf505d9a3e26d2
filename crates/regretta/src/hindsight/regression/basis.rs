//! A well-conditioned basis for the span of the columns.
//!
//! A column that is nearly a combination of others is replaced by what is left of it, computed exactly. That changes
//! no model's predictions, so offsets, fill values and nearly equal columns cost no precision. A column is left out
//! only when it is proved to be an exact combination of the others.

use std::collections::BTreeMap;
use std::iter::zip;

use crate::linalg::{Cholesky, Triangle, Work};
use crate::numerics::vector::largest_magnitude;

use super::dyadic::Dyadic;
use super::products::Products;

/// A direction joins the basis once this share of its square is not explained by the earlier ones.
pub(super) const INDEPENDENT: f64 = 1e-4;
/// The bits kept of each coefficient that is subtracted. They are few, so that 1 comes out as exactly 1.
const COEFFICIENT_BITS: i32 = 24;
/// Enough rounds of `COEFFICIENT_BITS` to tell 1e-60 from 0 beside 1e60.
pub(super) const MOST_ROUNDS: i32 = 32;
/// The most columns in a dependency whose coefficients are not dyadic: the cost of its proof grows as the fifth power.
const MOST_ELIMINATED: usize = 40;

/// Exact coefficients of columns.
pub(super) type Combination = BTreeMap<usize, Dyadic>;

/// `combination += factor * other`.
pub(super) fn add_multiple(combination: &mut Combination, factor: f64, other: &Combination) {
    let factor = Dyadic::from(factor);
    for (&column, coefficient) in other {
        *combination.entry(column).or_default() += &(&factor * coefficient);
    }
    combination.retain(|_, coefficient| !coefficient.is_zero());
}

fn weighted_sum<'a>(combination: &Combination, entry: impl Fn(usize) -> &'a Dyadic) -> Dyadic {
    combination.iter().map(|(&column, coefficient)| coefficient * entry(column)).sum()
}

/// The exact sum of squares of a combination over the rows.
pub(super) fn square(products: &Products, combination: &Combination) -> Dyadic {
    let image = |column| weighted_sum(combination, |other| products.get(column, other));
    combination.iter().map(|(&column, coefficient)| coefficient * &image(column)).sum()
}

/// How a combination stands to the basis, once it is scaled to a square between 1 and 4.
pub(super) struct Projection {
    /// Its inner products with the directions, each right to 53 bits, as is `square`.
    pub(super) inner: Vec<f64>,
    pub(super) square: f64,
    reduced: Vec<f64>,
    /// The part of `square` that the directions explain.
    pub(super) explained: f64,
}

#[derive(Default)]
pub(super) struct Basis {
    pub(super) directions: Vec<Combination>,
    /// The column that each direction is the rest of.
    pub(super) columns: Vec<usize>,
    /// The directions' inner products, each right to 53 bits.
    pub(super) matrix: Triangle,
    pub(super) factor: Cholesky,
    /// A column that was left out with no proof. The basis then bounds nothing from below.
    pub(super) unresolved: Option<usize>,
}

impl Basis {
    pub(super) fn new(products: &Products, work: &mut Work) -> Self {
        // Enough for each column's first projection.
        work.grant(1000.0 * (products.columns() as f64).powi(2));
        let mut order: Vec<usize> = (0..products.columns()).collect();
        // With the intercept and the indicators first, a number that a category fixes has dyadic coefficients.
        order[1..].sort_by_key(|&column| products.get(column, column).significant_bits());
        let mut basis = Self::default();
        for column in order {
            if (basis.directions.len() as u64) < products.rank_limit && !basis.take(products, column, work) {
                basis.unresolved.get_or_insert(column);
            }
        }
        if basis.directions.len() as u64 == products.rank_limit {
            basis.unresolved = None;
        }
        basis
    }

    /// Extends the basis to span a column. Returns whether it provably does.
    fn take(&mut self, products: &Products, column: usize, work: &mut Work) -> bool {
        let mut rest = Combination::from([(column, 1.0.into())]);
        // After one failure the basis serves only to find a good model, which needs no long search.
        let rounds = if self.unresolved.is_some() { 2 } else { MOST_ROUNDS };
        for round in 0..=rounds {
            if work.is_interrupted() || (round > 0 && work.is_spent()) {
                break;
            }
            let Some(projection) = self.project(products, &mut rest, work) else { return true };
            let pivot = projection.square - projection.explained;
            if pivot >= INDEPENDENT * projection.square {
                self.factor.push(&projection.reduced, pivot);
                self.matrix.resize(self.directions.len() + 1);
                let row = [projection.inner, vec![projection.square]].concat();
                self.matrix.row_mut(self.directions.len()).copy_from_slice(&row);
                self.directions.push(rest);
                self.columns.push(column);
                return true;
            }
            // A coefficient such as 1/3 never comes out exactly. Rounding errors are gone after three rounds.
            if round >= 4 && round.count_ones() == 1 && is_dependent(products, column, &rest, round, work) {
                return true;
            }
            self.subtract(&projection, &mut rest);
        }
        false
    }

    /// Scales the combination by a power of two and measures it, unless it is 0 in every row.
    pub(super) fn project(
        &self,
        products: &Products,
        combination: &mut Combination,
        work: &mut Work,
    ) -> Option<Projection> {
        let terms = self.directions.iter().flat_map(Combination::values).map(Dyadic::cost).sum::<f64>();
        // Subtracting the projection later costs as much as the inner products with the directions.
        work.spend(
            2.0 * terms + products.columns() as f64 * combination.values().map(Dyadic::cost).sum::<f64>(),
        );
        let image = |column| weighted_sum(combination, |other| products.get(column, other));
        let images: Vec<Dyadic> = (0..=products.columns()).map(image).collect();
        let square = weighted_sum(combination, |column| &images[column]);
        if square.is_zero() {
            return None;
        }
        let doublings = -(square.magnitude() - 1).div_euclid(2);
        combination.values_mut().for_each(|coefficient| coefficient.scale(doublings));
        let scaled = |mut exact: Dyadic, doublings| {
            exact.scale(doublings);
            exact.to_f64()
        };
        let inner = |direction| scaled(weighted_sum(direction, |column| &images[column]), doublings);
        let inner: Vec<f64> = self.directions.iter().map(inner).collect();
        let reduced = self.factor.forward(&inner);
        let explained = Cholesky::explained(&reduced);
        Some(Projection { inner, square: scaled(square, 2 * doublings), reduced, explained })
    }

    /// Takes most of its projection out of a combination.
    pub(super) fn subtract(&self, projection: &Projection, combination: &mut Combination) {
        let coefficients = self.factor.backward(projection.reduced.clone());
        let least = libm::scalbn(largest_magnitude(&coefficients), -COEFFICIENT_BITS);
        for (coefficient, direction) in zip(coefficients, &self.directions) {
            if coefficient.abs() > least {
                let (fraction, exponent) = libm::frexp(coefficient);
                let leading = libm::scalbn(fraction, COEFFICIENT_BITS).round();
                add_multiple(combination, -libm::scalbn(leading, exponent - COEFFICIENT_BITS), direction);
            }
        }
    }
}

/// Whether a column is exactly a combination of those that still matter in its `rest` after these rounds.
fn is_dependent(
    products: &Products,
    column: usize,
    rest: &Combination,
    rounds: i32,
    work: &mut Work,
) -> bool {
    let size = |column: usize| rest[&column].magnitude() + products.get(column, column).magnitude() / 2;
    let least = size(column) - rounds * COEFFICIENT_BITS / 2;
    let mut involved: Vec<usize> =
        rest.keys().copied().filter(|&other| other != column && size(other) >= least).collect();
    involved.push(column);
    involved.len() <= MOST_ELIMINATED && products.is_last_dependent(&involved, work)
}
