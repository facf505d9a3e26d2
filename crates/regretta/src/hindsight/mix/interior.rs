//! Quantile regression on the simplex, by Mehrotra's interior-point method. No bound relies on its accuracy.
//!
//! The programme is to minimise `sum (1 - level) excess + level shortfall`, where each row's error under the weights
//! is its `excess - shortfall`. Its dual has a slope `tilt - level` for each row, with a tilt from 0 to 1, and
//! maximises a `floor` that every column's tangent exceeds by its `slack`.

use std::iter::zip;

use crate::numerics::LeastSquares;
use crate::numerics::vector::{add_scaled, dot};

/// It usually needs 10 to 25.
const MAX_STEPS: usize = 80;
/// A step goes this share of the way to the boundary.
const CAUTION: f64 = 0.995;

/// A point, or a direction. `primal[i] * dual[i]` is driven to 0. Each holds a part for the rows' shortfalls and
/// tilts, one for their excesses and the tilts' complements, and one for the columns' weights and slacks.
struct Point {
    primal: Vec<f64>,
    dual: Vec<f64>,
    floor: f64,
}

struct Programme<'a> {
    errors: &'a [f64],
    rows: usize,
    columns: usize,
    level: f64,
}

/// The Newton system at a point, reduced to the weights.
struct System {
    row_weights: Vec<f64>,
    factor: LeastSquares,
    /// The solution for a right side of ones.
    unit: Vec<f64>,
}

fn solved(factor: &LeastSquares, mut right_side: Vec<f64>) -> Vec<f64> {
    let mut factor = factor.clone();
    factor.forecast(&mut right_side);
    factor.nudge(1.0, &right_side);
    factor.weights()
}

/// The longest step up to 1 that keeps the values positive.
fn step_length(values: &[f64], changes: &[f64]) -> f64 {
    let fastest_fall = zip(values, changes).fold(CAUTION, |most, (value, change)| most.max(-change / value));
    CAUTION / fastest_fall
}

impl Programme<'_> {
    fn each_row(&self) -> impl Iterator<Item = &[f64]> {
        self.errors.chunks_exact(self.columns)
    }

    fn parts<'v>(&self, values: &'v [f64]) -> [&'v [f64]; 3] {
        [&values[..self.rows], &values[self.rows..2 * self.rows], &values[2 * self.rows..]]
    }

    /// A start at which each column adds as much to the errors as any other.
    fn start(&self) -> Point {
        let mut sizes = vec![f64::MIN_POSITIVE.sqrt(); self.columns];
        self.each_row().for_each(|row| zip(&mut sizes, row).for_each(|(size, entry)| *size += entry.abs()));
        let size = self.columns as f64 / sizes.iter().map(|size| 1.0 / size).sum::<f64>();
        let weights: Vec<f64> = sizes.iter().map(|own| size / own / self.columns as f64).collect();
        let typical = size / self.rows as f64;
        let side =
            |sign: f64| self.each_row().map(|row| (sign * dot(row, &weights)).max(0.0) + typical).collect();
        Point {
            primal: [side(-1.0), side(1.0), weights.clone()].concat(),
            dual: [vec![0.5; 2 * self.rows], sizes.clone()].concat(),
            floor: -size,
        }
    }

    fn system(&self, point: &Point) -> System {
        let ratios: Vec<f64> = zip(&point.primal, &point.dual).map(|(primal, dual)| primal / dual).collect();
        let [below, above, columns] = self.parts(&ratios);
        let row_weights: Vec<f64> = zip(below, above).map(|(below, above)| 1.0 / (below + above)).collect();
        let mut factor = LeastSquares::new(self.columns);
        columns.iter().enumerate().for_each(|(column, ratio)| factor.shrink(column, 1.0 / ratio));
        let mut work = vec![0.0; self.columns];
        for (row, &weight) in zip(self.each_row(), &row_weights) {
            work.copy_from_slice(row);
            factor.include(weight, &mut work, 0.0);
        }
        System { row_weights, unit: solved(&factor, vec![1.0; self.columns]), factor }
    }

    /// The direction that meets the constraints, and changes each product of a primal and a dual by its `aim`.
    fn direction(&self, point: &Point, system: &System, aims: &[f64]) -> Point {
        let [shortfalls, excesses, weights] = self.parts(&point.primal);
        let [tilts, complements, slacks] = self.parts(&point.dual);
        let [below, above, column_aims] = self.parts(aims);
        let mut right_side: Vec<f64> = (0..self.columns)
            .map(|column| column_aims[column] / weights[column] + slacks[column] + point.floor)
            .collect();
        let mut gaps = Vec::with_capacity(self.rows);
        for (index, row) in self.each_row().enumerate() {
            let residual = excesses[index] - shortfalls[index] - dot(row, weights);
            let gap = residual + above[index] / complements[index] - below[index] / tilts[index];
            add_scaled(&mut right_side, system.row_weights[index] * gap - (tilts[index] - self.level), row);
            gaps.push(gap);
        }
        let mut moves = solved(&system.factor, right_side);
        let floor = (1.0 - weights.iter().chain(&moves).sum::<f64>()) / system.unit.iter().sum::<f64>();
        add_scaled(&mut moves, floor, &system.unit);
        let turns = zip(self.each_row(), zip(&system.row_weights, gaps));
        let mut dual: Vec<f64> =
            turns.map(|(row, (weight, gap))| weight * (dot(row, &moves) - gap)).collect();
        dual.extend_from_within(..);
        dual[self.rows..].iter_mut().for_each(|turn| *turn = -*turn);
        let mut primal: Vec<f64> = (0..2 * self.rows)
            .map(|index| (aims[index] - point.primal[index] * dual[index]) / point.dual[index])
            .collect();
        dual.extend(
            (0..self.columns)
                .map(|column| (column_aims[column] - slacks[column] * moves[column]) / weights[column]),
        );
        primal.extend(moves);
        Point { primal, dual, floor }
    }

    /// The next point: a bold direction shows how far the products can fall, and a second one corrects it.
    fn step(&self, point: &Point) -> Point {
        let system = self.system(point);
        let mut aims: Vec<f64> =
            zip(&point.primal, &point.dual).map(|(primal, dual)| -primal * dual).collect();
        let bold = self.direction(point, &system, &aims);
        let fall = point.moved(&bold).gap() / point.gap();
        let centre = fall * fall * fall * point.gap() / aims.len() as f64;
        for (aim, (primal, dual)) in zip(&mut aims, zip(&bold.primal, &bold.dual)) {
            *aim += centre - primal * dual;
        }
        point.moved(&self.direction(point, &system, &aims))
    }

    /// A point's weights and the rows' slopes, both made feasible.
    fn solution(&self, point: &Point) -> (Vec<f64>, Vec<f64>) {
        let [_, _, weights] = self.parts(&point.primal);
        let total: f64 = weights.iter().sum();
        let slope = |tilt: &f64| (tilt - self.level).clamp(-self.level, (1.0 - self.level).next_down());
        (
            weights.iter().map(|weight| weight / total).collect(),
            point.dual[..self.rows].iter().map(slope).collect(),
        )
    }
}

impl Point {
    fn gap(&self) -> f64 {
        dot(&self.primal, &self.dual)
    }

    fn moved(&self, direction: &Self) -> Self {
        let mut primal = self.primal.clone();
        let mut dual = self.dual.clone();
        let length = step_length(&dual, &direction.dual);
        add_scaled(&mut primal, step_length(&self.primal, &direction.primal), &direction.primal);
        add_scaled(&mut dual, length, &direction.dual);
        Self { primal, dual, floor: self.floor + length * direction.floor }
    }
}

/// The best weights for rows of `columns` errors, and a slope of the pinball loss for each row that shows it.
pub(super) fn solve(errors: &[f64], columns: usize, level: f64, tolerance: f64) -> (Vec<f64>, Vec<f64>) {
    let programme = Programme { errors, rows: errors.len() / columns, columns, level };
    let mut point = programme.start();
    // Where a mix is perfect the floor tends to 0, and no relative gap is ever reached.
    let negligible = 1e-4 * point.floor.abs();
    for _ in 0..MAX_STEPS {
        let next = programme.step(&point);
        if !(next.gap().is_normal() && next.floor.is_finite()) {
            break;
        }
        point = next;
        if point.gap() <= tolerance * point.floor.max(negligible) {
            break;
        }
    }
    programme.solution(&point)
}
