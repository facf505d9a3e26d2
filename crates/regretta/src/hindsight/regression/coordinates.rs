//! Rows in the directions of a [`Basis`], each entry right to a few roundings however much cancels in it.

use std::iter::zip;

use crate::linalg::Work;
use crate::linalg::kernels::dispatch;
use crate::numerics::rounding::Sum;

use super::basis::{Basis, Combination, add_multiple};
use super::dyadic::Dyadic;
use super::products::Products;
use super::{Gram, Row, Source, Term};

/// Below this, underflow may have spoilt a compensated sum.
const LEAST_COMPENSATED: f64 = 1e-150;

/// A direction that mixes columns.
struct Mixed {
    position: usize,
    /// The first 106 bits of each column's coefficient.
    coefficients: Vec<[f64; 2]>,
}

pub(super) struct Coordinates {
    /// Sparse ones first, so that factoring their products fills in little. There are none for the raw columns.
    directions: Vec<Combination>,
    /// The column that each direction is the rest of.
    pub(super) columns: Vec<usize>,
    /// The position and the scale of each column that is a direction by itself.
    plain: Vec<Option<Term>>,
    mixed: Vec<Mixed>,
    pub(super) unresolved: Option<usize>,
    pub(super) is_raw: bool,
}

impl Coordinates {
    /// The columns as they are.
    pub(super) fn raw(columns: usize) -> Self {
        Self {
            directions: Vec::new(),
            columns: (0..columns).collect(),
            plain: (0..columns).map(|column| Some((column, 1.0))).collect(),
            mixed: Vec::new(),
            unresolved: None,
            is_raw: true,
        }
    }

    /// In a basis of these rows.
    pub(super) fn of_rows(source: Source<'_>, work: &mut Work) -> Self {
        let columns = source.columns;
        let gram = Gram::of_rows(columns, |visit| {
            // This takes a bounded multiple of a pass, so it is not charged.
            let mut free = Work::new(f64::INFINITY);
            let is_read = source.scan(&mut |row| {
                if free.spend((row.features.len() as f64 + 8.0).powi(2)) {
                    visit(row);
                }
            });
            if !is_read || free.is_interrupted() {
                work.interrupt();
            }
        });
        Self::new(&Basis::new(&Products::below(&gram), work), columns)
    }

    fn new(basis: &Basis, columns: usize) -> Self {
        let size = basis.directions.len();
        let mut order: Vec<usize> = (0..size).collect();
        order.sort_by_cached_key(|&index| {
            (0..size).filter(|&other| basis.matrix[(index, other)] != 0.0).count()
        });
        let mut coordinates = Self {
            directions: order.iter().map(|&index| basis.directions[index].clone()).collect(),
            columns: order.iter().map(|&index| basis.columns[index]).collect(),
            plain: vec![None; columns],
            mixed: Vec::new(),
            unresolved: basis.unresolved,
            is_raw: false,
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

    /// The column that is most to blame if putting rows in these coordinates takes too long.
    pub(super) fn hardest(&self) -> Option<usize> {
        let longest = zip(&self.directions, &self.columns).max_by_key(|(direction, _)| direction.len());
        self.unresolved.or(longest.filter(|(direction, _)| direction.len() > 1).map(|(_, &column)| column))
    }

    pub(super) fn len(&self) -> usize {
        self.columns.len()
    }

    /// The most entries that a row has.
    pub(super) fn entries(&self, row: &Row<'_>) -> usize {
        1 + row.features.len() + self.mixed.len()
    }

    /// Shows `put` the row's entries, in no order. Returns the units of work that the mixed ones took.
    #[inline]
    pub(super) fn express(&self, row: &Row<'_>, mut put: impl FnMut(Term)) -> f64 {
        let share = 1.0 / row.count;
        row.leading().for_each(|(column, value)| {
            if let Some((position, scale)) = self.plain[column] {
                put((position, value * scale * share));
            }
        });
        let mut units = 0.0;
        for mixed in &self.mixed {
            put((mixed.position, self.mix(mixed, row, &mut units) * share));
        }
        units
    }

    pub(super) fn predict(&self, row: &Row<'_>, weights: &[f64]) -> f64 {
        if self.is_raw {
            let terms = row.features.iter().map(|&(index, value)| value * weights[index as usize + 1]);
            return (row.first * weights[0] + terms.sum::<f64>()) / row.count;
        }
        let mut sum = 0.0;
        self.express(row, |(position, value)| sum += value * weights[position]);
        sum
    }

    fn mix(&self, mixed: &Mixed, row: &Row<'_>, units: &mut f64) -> f64 {
        let (mut sum, mut size, mut terms) = (Sum::default(), 0.0, 0.0);
        dispatch(
            #[inline(always)]
            || {
                for (column, value) in row.terms() {
                    for part in mixed.coefficients[column] {
                        if part != 0.0 {
                            sum.add_product(part, value);
                            size += (part * value).abs();
                            terms += 2.0;
                        }
                    }
                }
            },
        );
        *units += 2.0 * terms;
        if sum.value().abs() >= LEAST_COMPENSATED + terms * terms * f64::EPSILON * size {
            return sum.value();
        }
        *units += 50.0 * terms;
        let direction = &self.directions[mixed.position];
        let exact = |(column, value): Term| Some(direction.get(&column)? * &value.into());
        row.terms().filter_map(exact).sum::<Dyadic>().to_f64()
    }

    /// A model on the directions, as weights of the columns.
    pub(super) fn column_weights(&self, weights: &[f64]) -> Vec<f64> {
        if self.is_raw {
            return weights[..self.len()].to_vec();
        }
        let mut model = Combination::new();
        zip(weights, &self.directions)
            .for_each(|(&weight, direction)| add_multiple(&mut model, weight, direction));
        (0..self.plain.len()).map(|column| model.get(&column).map_or(0.0, Dyadic::to_f64)).collect()
    }
}
