//! Least squares from the Gram matrix: in floating point if that proves enough, and otherwise exactly.

use std::iter::zip;

use crate::linalg::{Cholesky, Triangle, Work, least_eigenvalue};
use crate::numerics::Penalty;
use crate::numerics::rounding::{rounding, sum_error};
use crate::numerics::vector::{dot, norm};

use super::basis::{Basis, Combination, MOST_ROUNDS, add_multiple, square};
use super::dyadic::Dyadic;
use super::gram::{BLOCK_ERROR, Gram};
use super::products::Products;
use super::{Solution, UNDERFLOW};

/// A residual is left alone once the columns explain no more than this share of its square.
const ORTHOGONAL: f64 = 1e-24;
/// A sum of squares that is this many halvings below both 1 and the targets' own is as good as 0.
const EXACT_FIT_BITS: i32 = 200;
/// Newton's method on the ball's multiplier needs about ten steps.
const MOST_STEPS: usize = 40;
/// A solve in floating point may leave open this share of the loss, and this many times what rounded blocks do.
const FLOAT_GAP: f64 = 1e-10;
const FLOAT_SLACKS: f64 = 8.0;

/// The model with the least sum of squares.
struct Minimum {
    basis: Basis,
    model: Combination,
    /// A lower bound on that sum, or the column that stands in the way of one.
    lower: Result<f64, usize>,
}

impl Minimum {
    fn of(products: &Products, work: &mut Work) -> Self {
        let basis = Basis::new(products, work);
        let target = products.columns();
        let negligible = products.get(target, target).magnitude().min(0) - EXACT_FIT_BITS;
        let mut residual = Combination::from([(target, 1.0.into())]);
        let mut lower = Ok(0.0);
        for round in 0..=MOST_ROUNDS {
            let Some(projection) = basis.project(products, &mut residual, work) else { break };
            let doublings = -2 * (residual[&target].magnitude() - 1);
            if doublings < negligible {
                break;
            }
            if projection.explained <= ORTHOGONAL || round == MOST_ROUNDS || work.is_interrupted() {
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
        Cholesky::explained(&self.basis.factor.forward(&inner))
    }
}

fn rounded(model: &Combination, columns: usize) -> Vec<f64> {
    (0..columns).map(|column| model.get(&column).map_or(0.0, Dyadic::to_f64)).collect()
}

/// The penalised minimum, from a finished matrix.
pub(super) fn solve(gram: &Gram, penalty: Penalty, work: &mut Work) -> Solution {
    // The ridge is a rounded product, and a lower bound must not rest on more than the true one.
    let penalty = Penalty { ridge: penalty.ridge * (1.0 - 4.0 * f64::EPSILON), ..penalty };
    solve_rounded(gram, penalty).unwrap_or_else(|| solve_exactly(gram, penalty, work))
}

/// What rounded blocks can add to the loss of a model.
fn slack(gram: &Gram, weights: &[f64]) -> f64 {
    zip(0.., weights.iter().chain([&1.0]))
        .map(|(index, weight)| (gram.slack(index), weight))
        .filter(|&(slack, _)| slack > 0.0)
        .map(|(slack, weight)| slack * weight * weight)
        .sum()
}

/// The diagonal is lowered by enough to cover all rounding. The target's pivot is then a lower bound.
fn solve_rounded(gram: &Gram, penalty: Penalty) -> Option<Solution> {
    let (size, columns) = (gram.size(), gram.size() - 1);
    let entry = |row: usize, column: usize| {
        gram.approximate(row, column) + if row == column && row < columns { penalty.ridge } else { 0.0 }
    };
    let share = size as f64 * (BLOCK_ERROR + rounding(size as f64 + 32.0));
    let matrix = Triangle::from_fn(size, entry);
    if gram.rows() < size as u64 || !matrix.diagonal().all(|square| (1e-150..1e250).contains(&square)) {
        return None;
    }
    let factor = Cholesky::lowered(&matrix, share, columns).ok()?;
    let (reduced, lower) = factor.eliminate(&matrix, share);
    let weights = factor.backward(reduced);
    // These weights minimise the lowered matrix's sum, so their own is that much higher.
    let squares =
        zip(matrix.diagonal(), weights.iter().chain([&1.0])).map(|(square, weight)| square * weight * weight);
    let gap = share * squares.sum::<f64>();
    let is_tight = gap <= FLOAT_GAP * lower + FLOAT_SLACKS * slack(gram, &weights);
    (is_tight && lower > 0.0 && penalty.radius.is_none_or(|radius| norm(&weights) <= radius))
        .then(|| Solution { weights, lower, upper: lower + gap, ..Solution::none(0) })
}

/// The ball's multiplier is found by Newton's method on `1 / |weights|`.
fn solve_exactly(gram: &Gram, penalty: Penalty, work: &mut Work) -> Solution {
    let columns = gram.size() - 1;
    let penalised = Products::below(gram).with_ridge(penalty.ridge);
    let mut best = Solution::none(columns);
    let mut multiplier = 0.0;
    for _ in 0..MOST_STEPS {
        let minimum = Minimum::of(&penalised.clone().with_ridge(multiplier), work);
        let length = norm(&rounded(&minimum.model, columns));
        let radius = penalty.radius.unwrap_or(f64::INFINITY);
        let ball_term =
            if multiplier > 0.0 { multiplier * radius * radius * (1.0 + sum_error(0)) } else { 0.0 };
        best.raise(minimum.lower.map(|lower| (lower - ball_term).next_down()));

        let mut model = Combination::new();
        add_multiple(&mut model, (radius / length).min(1.0), &minimum.model);
        let weights = rounded(&model, columns);
        model.insert(columns, (-1.0).into());
        let value = square(&penalised, &model).to_f64() + slack(gram, &weights);
        best.offer(weights, value);

        let is_inside = multiplier == 0.0 && length <= radius;
        if is_inside
            || work.is_spent()
            || best.lower >= (1.0 - 1e-12) * best.upper - slack(gram, &best.weights)
            || (length - radius).abs() <= 1e-14 * radius
        {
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
