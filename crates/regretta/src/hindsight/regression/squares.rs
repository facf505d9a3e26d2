//! Least squares from the exact Gram matrix.

use crate::numerics::Penalty;
use crate::numerics::vector::{dot, norm};

use super::Solution;
use super::basis::{Basis, Combination, MOST_ROUNDS, add_multiple, square};
use super::dyadic::Dyadic;
use super::factor::least_eigenvalue;
use super::gram::Products;
use super::rounding::{UNDERFLOW, sum_error};

/// A residual is left alone once the columns explain no more than this share of its square.
const ORTHOGONAL: f64 = 1e-24;
/// A sum of squares that is this many halvings below both 1 and the targets' own is as good as 0.
const EXACT_FIT_BITS: i32 = 200;
/// Newton's method on the ball's multiplier needs about ten steps.
const MOST_STEPS: usize = 40;

/// The model with the least sum of squares.
struct Minimum {
    basis: Basis,
    model: Combination,
    /// A lower bound on that sum, or the column that stands in the way of one.
    lower: Result<f64, usize>,
}

impl Minimum {
    fn of(products: &Products) -> Self {
        let basis = Basis::new(products);
        let target = products.columns();
        let negligible = products.get(target, target).magnitude().min(0) - EXACT_FIT_BITS;
        let mut residual = Combination::from([(target, 1.0.into())]);
        let mut lower = Ok(0.0);
        for round in 0..=MOST_ROUNDS {
            let Some(projection) = basis.project(products, &mut residual) else { break };
            let doublings = -2 * (residual[&target].magnitude() - 1);
            if doublings < negligible {
                break;
            }
            if projection.explained <= ORTHOGONAL || round == MOST_ROUNDS {
                lower =
                    least_eigenvalue(&basis.matrix, 2.0 * f64::EPSILON).map_err(|index| basis.columns[index]);
                lower = basis.unresolved.map_or(lower, Err).map(|eigenvalue| {
                    let explained = 2.0 * dot(&projection.inner, &projection.inner) / eigenvalue;
                    libm::scalbn(projection.square * (1.0 - sum_error(0)) - explained, doublings) - UNDERFLOW
                });
                break;
            }
            basis.subtract(&projection, &mut residual);
        }
        let scale = residual.remove(&target).unwrap_or_default().negated();
        let model =
            residual.into_iter().map(|(column, weight)| (column, weight.divided_by(&scale))).collect();
        Self { basis, model, lower }
    }

    /// `model' gram^-1 model`.
    fn leverage(&self) -> f64 {
        let inner = |direction: &Combination| {
            let product =
                |(column, coefficient): (&usize, &Dyadic)| Some(coefficient * self.model.get(column)?);
            direction.iter().filter_map(product).sum::<Dyadic>().to_f64()
        };
        let inner: Vec<f64> = self.basis.directions.iter().map(inner).collect();
        self.basis.factor.explained(&self.basis.factor.forward(&inner))
    }
}

fn rounded(model: &Combination, columns: usize) -> Vec<f64> {
    (0..columns).map(|column| model.get(&column).map_or(0.0, Dyadic::to_f64)).collect()
}

/// The penalised minimum. The ball's multiplier is found by Newton's method on `1 / |weights|`.
pub(super) fn solve(products: &Products, penalty: Penalty) -> Solution {
    let columns = products.columns();
    // The ridge is a rounded product, and a lower bound must not rest on more than the true one.
    let ridge = penalty.ridge * (1.0 - 4.0 * f64::EPSILON);
    let penalised = products.with_ridge(ridge);
    let mut best = Solution::none(columns);
    let mut multiplier = 0.0;
    for _ in 0..MOST_STEPS {
        let minimum = Minimum::of(&penalised.with_ridge(multiplier));
        let length = norm(&rounded(&minimum.model, columns));
        let radius = penalty.radius.unwrap_or(f64::INFINITY);
        let rent = if multiplier > 0.0 { multiplier * radius * radius * (1.0 + sum_error(0)) } else { 0.0 };
        best.raise(minimum.lower.map(|lower| (lower - rent).next_down()));

        let mut model = Combination::new();
        add_multiple(&mut model, (radius / length).min(1.0), &minimum.model);
        let weights = rounded(&model, columns);
        model.insert(columns, (-1.0).into());
        best.offer(weights, square(&penalised, &model).to_f64());

        let is_inside = multiplier == 0.0 && length <= radius;
        if is_inside || best.is_within(1e-12) || (length - radius).abs() <= 1e-14 * radius {
            break;
        }
        let step = length * length / minimum.leverage() * (length / radius - 1.0);
        multiplier = if step.is_normal() {
            (multiplier + step).max(multiplier / 100.0)
        } else {
            // The weights of tiny columns overflowed. This multiplier tames them, and takes nothing from the bound.
            (1e-20 * best.upper / radius / radius).max(100.0 * multiplier)
        };
        if !multiplier.is_normal() {
            break;
        }
    }
    best
}
