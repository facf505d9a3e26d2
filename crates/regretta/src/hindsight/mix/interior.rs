//! Quantile regression on the simplex, by Mehrotra's interior-point method. No bound relies on its accuracy.
//!
//! The programme is to minimise `sum (1 - level) excess + level shortfall`, where each row's error under the weights
//! is its `excess - shortfall`. Its dual has a slope `tilt - level` for each row, with a tilt from 0 to 1, and
//! maximises a `floor` that every column's tangent exceeds by its `slack`.

use std::iter::zip;

use crate::linalg::kernels::{LANES, add_scaled, dispatch, dot};
use crate::linalg::{Cholesky, Triangle, Work};

/// It usually needs 10 to 25.
const MAX_STEPS: usize = 80;
/// A step goes this share of the way to the boundary.
const CAUTION: f64 = 0.995;

/// A few roundings of a diagonal entry.
const RIDGE: f64 = 1e-15;

/// A point, or a direction. `primal[i] * dual[i]` is driven to 0. Each holds a part for the rows' shortfalls and
/// tilts, one for their excesses and the tilts' complements, and one for the columns' weights and slacks.
struct Point {
    primal: Vec<f64>,
    dual: Vec<f64>,
    floor: f64,
}

struct Programme<'a> {
    columns: &'a [Vec<f64>],
    rows: usize,
    level: f64,
}

/// The Newton system at a point, reduced to the weights.
struct System {
    /// Each primal over its dual.
    ratios: Vec<f64>,
    row_weights: Vec<f64>,
    factor: Cholesky,
    /// The solution for a right side of ones.
    unit: Vec<f64>,
}

#[inline(always)]
fn each(left: &[f64], right: &[f64], combine: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let mut result = left.to_vec();
    for (entry, &other) in zip(&mut result, right) {
        *entry = combine(*entry, other);
    }
    result
}

/// The longest step up to 1 that keeps the values positive.
#[inline(always)]
fn step_length(values: &[f64], changes: &[f64]) -> f64 {
    let faster = |most: f64, fall: f64| if fall > most { fall } else { most };
    let falls = each(values, changes, |value, change| -change / value);
    let (chunks, rest) = falls.as_chunks::<LANES>();
    let mut fastest = [CAUTION; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            fastest[lane] = faster(fastest[lane], chunk[lane]);
        }
    }
    CAUTION / fastest.iter().chain(rest).copied().fold(CAUTION, faster)
}

impl Programme<'_> {
    /// Each row's error under these weights.
    #[inline(always)]
    fn errors(&self, weights: &[f64]) -> Vec<f64> {
        let mut errors = vec![0.0; self.rows];
        for (column, &weight) in zip(self.columns, weights) {
            add_scaled(&mut errors, weight, column);
        }
        errors
    }

    fn parts<'v>(&self, values: &'v [f64]) -> [&'v [f64]; 3] {
        [&values[..self.rows], &values[self.rows..2 * self.rows], &values[2 * self.rows..]]
    }

    /// A start at which each column adds as much to the errors as any other.
    fn start(&self) -> Point {
        let size_of =
            |column: &Vec<f64>| column.iter().fold(f64::MIN_POSITIVE.sqrt(), |sum, entry| sum + entry.abs());
        let sizes: Vec<f64> = self.columns.iter().map(size_of).collect();
        let count = sizes.len() as f64;
        let size = count / sizes.iter().map(|size| 1.0 / size).sum::<f64>();
        let weights: Vec<f64> = sizes.iter().map(|own| size / own / count).collect();
        let (errors, typical) = (self.errors(&weights), size / self.rows as f64);
        let side = |sign: f64| errors.iter().map(|error| (sign * error).max(0.0) + typical).collect();
        Point {
            primal: [side(-1.0), side(1.0), weights.clone()].concat(),
            dual: [vec![0.5; 2 * self.rows], sizes.clone()].concat(),
            floor: -size,
        }
    }

    #[inline(always)]
    fn system(&self, point: &Point) -> System {
        let ratios = each(&point.primal, &point.dual, |primal, dual| primal / dual);
        let [below, above, columns] = self.parts(&ratios);
        let row_weights = each(below, above, |below, above| 1.0 / (below + above));
        let mut matrix = Triangle::zeros(columns.len());
        for (index, column) in self.columns.iter().enumerate() {
            let weighted = each(column, &row_weights, |entry, weight| entry * weight);
            for (entry, other) in zip(matrix.row_mut(index), self.columns) {
                *entry = dot(&weighted, other);
            }
            // The second term keeps every pivot positive when columns are alike.
            matrix[(index, index)] += 1.0 / columns[index] + RIDGE * matrix[(index, index)];
        }
        let factor = Cholesky::of(&matrix, 0.0);
        System { row_weights, unit: factor.solve(&vec![1.0; columns.len()]), factor, ratios }
    }

    /// The direction that meets the constraints, and changes each product of a primal and a dual by its `aim`.
    #[inline(always)]
    fn direction(&self, point: &Point, system: &System, aims: &[f64]) -> Point {
        let [shortfalls, excesses, weights] = self.parts(&point.primal);
        let [tilts, _, slacks] = self.parts(&point.dual);
        let shares = each(aims, &point.dual, |aim, dual| aim / dual);
        let ([below, above, _], [.., column_aims]) = (self.parts(&shares), self.parts(aims));
        let mut gaps = each(excesses, shortfalls, |excess, shortfall| excess - shortfall);
        for (sign, term) in [(-1.0, &self.errors(weights)[..]), (1.0, above), (-1.0, below)] {
            add_scaled(&mut gaps, sign, term);
        }
        let pulls = each(&system.row_weights, &gaps, |weight, gap| weight * gap);
        let forces = each(&pulls, tilts, |pull, tilt| pull - (tilt - self.level));
        let mut right_side = vec![0.0; weights.len()];
        for (index, column) in self.columns.iter().enumerate() {
            right_side[index] =
                column_aims[index] / weights[index] + slacks[index] + point.floor + dot(column, &forces);
        }
        let mut moves = system.factor.solve(&right_side);
        let floor = (1.0 - weights.iter().chain(&moves).sum::<f64>()) / system.unit.iter().sum::<f64>();
        add_scaled(&mut moves, floor, &system.unit);
        let misses = each(&self.errors(&moves), &gaps, |error, gap| error - gap);
        let mut dual = each(&system.row_weights, &misses, |weight, miss| weight * miss);
        dual.extend_from_within(..);
        dual[self.rows..].iter_mut().for_each(|turn| *turn = -*turn);
        let mut primal = shares;
        primal.truncate(dual.len());
        zip(&mut primal, zip(&system.ratios, &dual))
            .for_each(|(share, (ratio, turn))| *share -= ratio * turn);
        dual.extend(
            (0..moves.len())
                .map(|index| (column_aims[index] - slacks[index] * moves[index]) / weights[index]),
        );
        primal.extend(moves);
        Point { primal, dual, floor }
    }

    /// The next point: a bold direction shows how far the products can fall, and a second one corrects it.
    #[inline(always)]
    fn step(&self, point: &Point) -> Point {
        let system = self.system(point);
        let mut aims = each(&point.primal, &point.dual, |primal, dual| -primal * dual);
        let bold = self.direction(point, &system, &aims);
        let gap = point.gap();
        let fall = point.moved(&bold).gap() / gap;
        let centre = fall * fall * fall * gap / aims.len() as f64;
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
    #[inline(always)]
    fn gap(&self) -> f64 {
        dot(&self.primal, &self.dual)
    }

    #[inline(always)]
    fn moved(&self, direction: &Self) -> Self {
        let mut primal = self.primal.clone();
        let mut dual = self.dual.clone();
        let length = step_length(&dual, &direction.dual);
        add_scaled(&mut primal, step_length(&self.primal, &direction.primal), &direction.primal);
        add_scaled(&mut dual, length, &direction.dual);
        Self { primal, dual, floor: self.floor + length * direction.floor }
    }
}

/// The best weights for these columns of errors, and a slope of the pinball loss for each row that shows it.
pub(super) fn solve(
    columns: &[Vec<f64>],
    level: f64,
    tolerance: f64,
    work: &mut Work,
) -> (Vec<f64>, Vec<f64>) {
    let programme = Programme { columns, rows: columns[0].len(), level };
    let cost = (programme.rows * (40 + columns.len() * (2 + columns.len() / 8))) as f64
        + Cholesky::cost(columns.len());
    let mut point = programme.start();
    // Where a mix is perfect the floor tends to 0, and no relative gap is ever reached.
    let negligible = 1e-4 * point.floor.abs();
    for _ in (0..MAX_STEPS).take_while(|_| work.spend(cost)) {
        let (next, gap) = dispatch(
            #[inline(always)]
            || {
                let next = programme.step(&point);
                let gap = next.gap();
                (next, gap)
            },
        );
        if !(gap.is_normal() && next.floor.is_finite()) {
            break;
        }
        point = next;
        if gap <= tolerance * point.floor.max(negligible) {
            break;
        }
    }
    programme.solution(&point)
}
