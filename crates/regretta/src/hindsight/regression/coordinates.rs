//! Rows in the directions of a [`Basis`], each entry right to a few roundings however much cancels in it.

use std::iter::zip;

use super::basis::{Basis, Combination, add_multiple};
use super::dyadic::Dyadic;
use super::rounding::CompensatedSum;
use super::{Gram, Row, Scan, Term};

/// Below this, underflow may have spoilt a compensated sum.
const LEAST_COMPENSATED: f64 = 1e-150;

/// A direction that mixes columns.
struct Mixed {
    position: usize,
    /// The first 106 bits of each column's coefficient.
    coefficients: Vec<[f64; 2]>,
}

pub(super) struct Coordinates {
    /// Sparse ones first, so that factoring their products fills in little.
    directions: Vec<Combination>,
    /// The column that each direction is the rest of.
    pub(super) columns: Vec<usize>,
    /// The position and the scale of each column that is a direction by itself.
    plain: Vec<Option<Term>>,
    mixed: Vec<Mixed>,
    pub(super) unresolved: Option<usize>,
}

impl Coordinates {
    /// In a basis of these rows.
    pub(super) fn of_rows<E>(columns: usize, scan: Scan<'_, E>) -> Result<Self, E> {
        let mut gram = Gram::default();
        scan(&mut |row| gram.add(row.terms(), 0.0))?;
        Ok(Self::new(&Basis::new(&gram.finish(columns)), columns))
    }

    fn new(basis: &Basis, columns: usize) -> Self {
        let mut order: Vec<usize> = (0..basis.directions.len()).collect();
        let meets = |first: usize, second: usize| basis.matrix[first.max(second)][first.min(second)] != 0.0;
        order.sort_by_cached_key(|&index| {
            (0..basis.matrix.len()).filter(|&other| meets(index, other)).count()
        });
        let mut coordinates = Self {
            directions: order.iter().map(|&index| basis.directions[index].clone()).collect(),
            columns: order.iter().map(|&index| basis.columns[index]).collect(),
            plain: vec![None; columns],
            mixed: Vec::new(),
            unresolved: basis.unresolved,
        };
        for (position, (direction, column)) in zip(&coordinates.directions, &coordinates.columns).enumerate()
        {
            if direction.len() == 1 {
                coordinates.plain[*column] = Some((position, direction[column].to_f64()));
                continue;
            }
            let mut coefficients = vec![[0.0; 2]; columns];
            for (&column, coefficient) in direction {
                zip(&mut coefficients[column], coefficient.expansion()).for_each(|(part, term)| *part = term);
            }
            coordinates.mixed.push(Mixed { position, coefficients });
        }
        coordinates
    }

    pub(super) fn len(&self) -> usize {
        self.directions.len()
    }

    /// Writes the row's entries by rising position.
    #[inline]
    pub(super) fn express(&self, row: &Row<'_>, entries: &mut Vec<Term>) {
        let share = 1.0 / row.count;
        entries.clear();
        for &(column, value) in row.leading {
            entries.extend(self.plain[column].map(|(position, scale)| (position, value * scale * share)));
        }
        entries.extend(self.mixed.iter().map(|mixed| (mixed.position, self.mix(mixed, row) * share)));
        entries.sort_unstable_by_key(|&(position, _)| position);
    }

    fn mix(&self, mixed: &Mixed, row: &Row<'_>) -> f64 {
        let mut sum = CompensatedSum::default();
        let mut terms = 0.0;
        for (column, value) in row.terms() {
            for part in mixed.coefficients[column].into_iter().filter(|&part| part != 0.0) {
                sum.add_product(part, value);
                terms += 2.0;
            }
        }
        let least = LEAST_COMPENSATED + terms * terms * f64::EPSILON * sum.size;
        if sum.value().abs() >= least {
            return sum.value();
        }
        let direction = &self.directions[mixed.position];
        let exact = |(column, value): Term| Some(direction.get(&column)? * &value.into());
        row.terms().filter_map(exact).sum::<Dyadic>().to_f64()
    }

    /// A model on the directions, as weights of the columns.
    pub(super) fn column_weights(&self, weights: &[f64]) -> Vec<f64> {
        let mut model = Combination::new();
        zip(weights, &self.directions)
            .for_each(|(&weight, direction)| add_multiple(&mut model, weight, direction));
        (0..self.plain.len()).map(|column| model.get(&column).map_or(0.0, Dyadic::to_f64)).collect()
    }
}
