//! The least log-loss of a softmax.
//!
//! Newton's method finds a model. For shares `h` of a row's rival classes that sum to at most 1, Jensen's inequality gives
//! `ln(1 + sum exp(d_k)) >= sum h_k ln(1 + exp(d_k - ln h_k))`, with equality at that model's own shares. The right
//! side is a logistic loss on pairs of classes, so its lower bound serves.

use std::iter::zip;

use libm::{exp, log};

use crate::models::{Loss, MAX_CLASSES};
use crate::numerics::vector::argmin;

use super::coordinates::Coordinates;
use super::factor::{Factor, Triangle, zeros};
use super::rounding::sum_error;
use super::search::{LEAST_PIVOT, MOST_FAILURES, MOST_STEPS, predict, size};
use super::{DIRECT_FEATURES, Row, Scan, Solution, Term, newton};

/// Two classes' curvature is left out if they are this unlikely together, unless one is the likeliest.
const FAINT_PAIR: f64 = 1e-5;
/// The search ends at a gain below this share of the loss.
const LAST_GAIN: f64 = 1e-8;
/// A rival is left out of a row if it is less likely than this, which lowers the bound by about as much.
const FAINT_RIVAL: f64 = 1e-6;

/// Scores on the directions of a basis. The first class's is 0, which loses nothing.
struct Scores {
    coordinates: Coordinates,
    /// The position of each class among those that have a row.
    positions: Vec<usize>,
    classes: usize,
}

/// A row under one model.
#[derive(Default)]
struct Scored {
    entries: Vec<Term>,
    own: usize,
    /// Each class's score less that of the row's own.
    margins: Vec<f64>,
    probabilities: Vec<f64>,
    loss: f64,
}

struct Pass {
    value: f64,
    gradient: Vec<f64>,
    /// For each pair of classes, the sum of the rows' products times both probabilities, as a packed triangle.
    pairs: Vec<Vec<f64>>,
    separated: bool,
}

fn packed(later: usize, earlier: usize) -> usize {
    later * (later + 1) / 2 + earlier
}

impl Scores {
    fn score(&self, row: &Row<'_>, weights: &[f64], scored: &mut Scored) {
        let Scored { entries, own, margins, probabilities, loss } = scored;
        self.coordinates.express(row, entries);
        *own = self.positions[row.target as usize];
        margins.clear();
        margins.push(0.0);
        margins.extend(weights.chunks(self.coordinates.len()).map(|weights| predict(entries, weights)));
        let own_score = margins[*own];
        margins.iter_mut().for_each(|margin| *margin -= own_score);
        let top = margins.iter().copied().fold(0.0, f64::max);
        probabilities.clear();
        probabilities.extend(margins.iter().map(|margin| exp(margin - top)));
        let total: f64 = probabilities.iter().sum();
        probabilities.iter_mut().for_each(|probability| *probability /= total);
        *loss = top + log(total);
    }

    fn pass<E>(&self, weights: &[f64], scan: Scan<'_, E>) -> Result<Pass, E> {
        let width = self.coordinates.len();
        let pairs = vec![vec![0.0; packed(width, 0)]; packed(self.classes, 0)];
        let mut pass = Pass { value: 0.0, gradient: vec![0.0; weights.len()], pairs, separated: true };
        let mut scored = Scored::default();
        let mut products = Vec::new();
        scan(&mut |row| {
            self.score(row, weights, &mut scored);
            let Scored { entries, own, margins, probabilities, loss } = &scored;
            pass.value += row.weight * loss;
            pass.separated = pass.separated && {
                let rounding =
                    1e-9 * weights.chunks(width).map(|weights| size(entries, weights)).sum::<f64>();
                margins.iter().enumerate().all(|(class, &margin)| class == *own || margin < -1e-6 - rounding)
            };
            for (class, gradient) in zip(1.., pass.gradient.chunks_mut(width)) {
                let slope = row.weight * (probabilities[class] - f64::from(class == *own));
                entries.iter().for_each(|&(position, value)| gradient[position] += slope * value);
            }
            products.clear();
            for (index, &(later, value)) in entries.iter().enumerate() {
                products.extend(
                    entries[..=index].iter().map(|&(earlier, other)| (packed(later, earlier), value * other)),
                );
            }
            let likeliest = argmin(probabilities.iter().map(|probability| -probability));
            for (later, earlier) in
                (0..self.classes).flat_map(|later| (0..later).map(move |earlier| (later, earlier)))
            {
                let joint = probabilities[later] * probabilities[earlier];
                if joint > FAINT_PAIR || later == likeliest || earlier == likeliest {
                    // The floor bounds the step for a confident mistake.
                    let slope =
                        if later == *own || earlier == *own { 1.0 - probabilities[*own] } else { 0.0 };
                    let curvature = row.weight * joint.max(1e-12 * slope);
                    let sums = &mut pass.pairs[packed(later, earlier)];
                    products.iter().for_each(|&(index, product)| sums[index] += curvature * product);
                }
            }
        })?;
        Ok(pass)
    }

    fn hessian(&self, pairs: &[Vec<f64>]) -> Triangle {
        let width = self.coordinates.len();
        let mut hessian = zeros((self.classes - 1) * width);
        for later in 1..self.classes {
            for earlier in 0..later {
                let sums = &pairs[packed(later, earlier)];
                for (row, column) in (0..width).flat_map(|row| (0..width).map(move |column| (row, column))) {
                    let sum = sums[packed(row.max(column), row.min(column))];
                    let at = |class: usize, position: usize| (class - 1) * width + position;
                    for class in [later, earlier].into_iter().filter(|&class| class > 0 && column <= row) {
                        hessian[at(class, row)][at(class, column)] += sum;
                    }
                    if earlier > 0 {
                        hessian[at(later, row)][at(earlier, column)] -= sum;
                    }
                }
            }
        }
        hessian
    }

    /// The best weights found, their loss, and whether they put every row's class first.
    fn descend<E>(&self, scan: Scan<'_, E>) -> Result<(Vec<f64>, f64, bool), E> {
        let mut weights = vec![0.0; (self.classes - 1) * self.coordinates.len()];
        let mut step = weights.clone();
        let mut value = f64::INFINITY;
        let mut failures = 0;
        for _ in 0..MOST_STEPS {
            let candidate: Vec<f64> = zip(&weights, &step).map(|(weight, step)| weight - step).collect();
            let pass = self.pass(&candidate, scan)?;
            if pass.separated {
                return Ok((candidate, 0.0, true));
            } else if pass.value < value {
                failures = 0;
                weights = candidate;
                value = pass.value;
                let factor = Factor::of(&self.hessian(&pass.pairs), LEAST_PIVOT);
                let reduced = factor.forward(&pass.gradient);
                if factor.explained(&reduced) < LAST_GAIN * value {
                    break;
                }
                step = factor.backward(&reduced);
            } else if failures < MOST_FAILURES {
                failures += 1;
                step.iter_mut().for_each(|entry| *entry /= 4.0);
            } else {
                break;
            }
        }
        Ok((weights, value, false))
    }

    /// Shows `visit` a row for each likely rival of this one, on a copy of the columns for each class but the first.
    fn pair_rows(&self, row: &Row<'_>, scored: &Scored, columns: usize, visit: &mut dyn FnMut(&Row<'_>)) {
        let Scored { own, margins, probabilities, .. } = scored;
        let rivals =
            || (0..self.classes).filter(|&class| class != *own && probabilities[class] >= FAINT_RIVAL);
        // The allowance keeps the weights' sum below the row's own.
        let total =
            rivals().map(|rival| probabilities[rival]).sum::<f64>() * (1.0 + sum_error(self.classes as u64));
        for rival in rivals() {
            let difference = |terms: &[Term]| {
                let mut copies = Vec::with_capacity(2 * terms.len());
                for (class, sign) in [(rival, 1.0), (*own, -1.0)].into_iter().filter(|&(class, _)| class > 0)
                {
                    copies.extend(
                        terms.iter().map(|&(column, value)| ((class - 1) * columns + column, sign * value)),
                    );
                }
                copies
            };
            let share = probabilities[rival] / total;
            visit(&Row {
                leading: &difference(row.leading),
                trailing: &difference(row.trailing),
                count: row.count,
                target: 0.0,
                weight: (row.weight * share).next_down(),
                offset: -log(share),
                offset_error: 0.0,
                guess: margins[rival],
            });
        }
    }
}

pub(super) fn solve<E>(columns: usize, scan: Scan<'_, E>) -> Result<Solution, E> {
    let mut best = Solution::none(columns);
    let mut has_row = [false; MAX_CLASSES];
    scan(&mut |row| has_row[row.target as usize] = true)?;
    let before = |class: usize| has_row[..class].iter().filter(|&&has_row| has_row).count();
    let classes = before(MAX_CLASSES).max(1);
    if (classes - 1) * columns > DIRECT_FEATURES {
        return Ok(best);
    } else if classes == 1 {
        best.separable = true;
        best.upper = 0.0;
        return Ok(best);
    }
    let positions = (0..MAX_CLASSES).map(before).collect();
    let scores = Scores { coordinates: Coordinates::of_rows(columns, scan)?, positions, classes };
    let weights;
    (weights, best.upper, best.separable) = scores.descend(scan)?;
    if !best.separable {
        let mut scored = Scored::default();
        let pairs = newton::solve(Loss::Logistic, (classes - 1) * columns, &mut |visit| {
            scan(&mut |row| {
                scores.score(row, &weights, &mut scored);
                scores.pair_rows(row, &scored, columns, visit);
            })
        })?;
        best.raise(Ok(pairs.lower));
        pairs.unresolved.into_iter().for_each(|column| best.raise(Err(column % columns)));
    }
    Ok(best)
}
