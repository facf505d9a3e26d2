//! The least log-loss of a softmax.
//!
//! Newton's method finds a model, whose probabilities are a dual point. Where they leave no room to balance it, the loss
//! is bounded by a logistic one on pairs of classes, whose solver can set rows aside.

use std::array::from_fn;
use std::cell::RefCell;
use std::iter::zip;

use libm::{log, log1p};

use crate::linalg::kernels::{add_scaled, dispatch};
use crate::linalg::{Cholesky, Newton, Triangle, Work, minimise};
use crate::models::{Loss, MAX_CLASSES};
use crate::numerics::logistic::decay;
use crate::numerics::rounding::sum_error;
use crate::numerics::vector::dot;

use super::balance::{Balance, Shares};
use super::block::{Batch, Block, ROWS};
use super::design::{Design, LEAST_PIVOT};
use super::row::{RowBuffer, Visit};
use super::scalar::{FIRST_GAP, LAST_MOVE, PASSES, SAMPLE_STEPS};
use super::search::MOST_STEPS;
use super::{DIRECT_FEATURES, Row, Solution, Source, scalar};

/// The search ends at a gain below this share of the loss.
const LAST_GAIN: f64 = 1e-8;
/// A rival is left out of a row if it is less likely than this, which lowers the bound by about as much.
const FAINT_RIVAL: f64 = 1e-6;
/// A row's own class must keep this probability in a dual point, so that its logarithm is above -28.
const LEAST_OWN: f64 = 1e-12;

/// A pass costs the square of the classes. So far from the minimum, each row adds to the Gram matrices of only about
/// this many pairs for each class, for at most this many steps.
const PAIRS_PER_CLASS: usize = 2;
const THINNED_STEPS: usize = 16;

/// Scores for each class but the first, whose score is 0. That loses nothing.
struct Softmax<'a> {
    design: Design<'a>,
    /// The number of each class among those that have a row.
    numbers: Vec<usize>,
    classes: usize,
    /// A block counts for one in this many pairs.
    thinning: usize,
    pass: Option<Pass>,
    /// The step that ended the search, if it is small.
    last_step: Option<Vec<f64>>,
    separated: bool,
}

struct Pass {
    gradient: Vec<f64>,
    pairs: Pairs,
    largest: Vec<f64>,
    separated: bool,
}

/// A block under one model, class by class.
struct Scored {
    own: [usize; ROWS],
    scores: Vec<Batch>,
    probabilities: Vec<Batch>,
    loss: f64,
}

/// For each pair of classes, a weighted Gram matrix of the rows.
struct Pairs(Vec<((usize, usize), Triangle)>);

impl Pairs {
    fn new(classes: usize, positions: usize) -> Self {
        let pairs = (0..classes).flat_map(|later| (0..later).map(move |earlier| (later, earlier)));
        Self(pairs.map(|pair| (pair, Triangle::zeros(positions))).collect())
    }

    /// Adds a block to every `step`-th pair from the `first` on.
    fn add(&mut self, block: &Block, [first, step]: [usize; 2], factor: impl Fn(usize, usize, usize) -> f64) {
        for ((later, earlier), sums) in self.0.iter_mut().skip(first).step_by(step) {
            block.add_products(&from_fn(|row| factor(*later, *earlier, row)), sums);
        }
    }

    /// The Gram matrix of rows that have a row's entries for one class of a pair, and minus them for the other.
    fn matrix(&self, classes: usize, positions: usize) -> Triangle {
        let mut matrix = Triangle::zeros((classes - 1) * positions);
        let at = |class: usize, position: usize| (class - 1) * positions + position;
        for &((later, earlier), ref sums) in &self.0 {
            for row in 0..positions {
                for class in [later, earlier].into_iter().filter(|&class| class > 0) {
                    add_scaled(&mut matrix.row_mut(at(class, row))[at(class, 0)..], 1.0, sums.row(row));
                }
                for column in (0..positions).filter(|_| earlier > 0) {
                    matrix[(at(later, row), at(earlier, column))] = -sums[(row, column)];
                }
            }
        }
        matrix
    }
}

impl Softmax<'_> {
    fn stride(&self) -> usize {
        self.design.start.len()
    }

    /// The Gram matrices of one pass.
    fn grams(&self) -> f64 {
        (self.classes * (self.classes - 1) / 2 / self.thinning + 2 * self.classes) as f64
    }

    fn scores(&self, block: &Block, weights: &[f64]) -> Vec<Batch> {
        [[0.0; ROWS]]
            .into_iter()
            .chain(weights.chunks(self.stride()).map(|weights| block.predict(weights)))
            .collect()
    }

    fn score(&self, block: &Block, scores: Vec<Batch>) -> Scored {
        let own = from_fn(|row| self.numbers[block.target[row] as usize]);
        let mut probabilities = scores.clone();
        let (mut tops, mut totals) = ([0.0_f64; ROWS], [0.0; ROWS]);
        dispatch(
            #[inline(always)]
            || {
                for scores in &scores {
                    zip(&mut tops, scores)
                        .for_each(|(top, &score)| *top = if score > *top { score } else { *top });
                }
                for powers in &mut probabilities {
                    for row in 0..ROWS {
                        powers[row] = decay(powers[row] - tops[row]);
                        totals[row] += powers[row];
                    }
                }
                for powers in &mut probabilities {
                    // Products of smaller ones would be subnormal, and slow.
                    zip(powers, totals).for_each(|(power, total)| {
                        *power = if *power < 1e-130 { 0.0 } else { *power / total }
                    });
                }
            },
        );
        let loss = |row: usize| block.weight[row] * (tops[row] - scores[own[row]][row] + log(totals[row]));
        Scored { loss: (0..block.len()).map(loss).sum(), own, scores, probabilities }
    }

    fn separates(&self, block: &Block, weights: &[f64], Scored { own, scores, .. }: &Scored) -> bool {
        let sizes: Vec<Batch> = weights.chunks(self.stride()).map(|weights| block.sizes(weights)).collect();
        (0..block.len()).all(|row| {
            let least = 1e-6 + 1e-9 * sizes.iter().map(|sizes| sizes[row]).sum::<f64>();
            (0..self.classes)
                .all(|class| class == own[row] || scores[own[row]][row] - scores[class][row] > least)
        })
    }

    /// The loss after the last step, and a lower bound from the probabilities as linearised along it.
    fn bounds(&self, weights: &[f64], step: &[f64], work: &mut Work) -> Option<(f64, Result<f64, usize>)> {
        let positions = self.design.coordinates.len();
        let (mut balance, mut pairs) =
            (Balance::new(positions, self.classes - 1), Pairs::new(self.classes, positions));
        let (mut value, mut is_inside) = (0.0, true);
        let is_whole = self.design.pass(self.grams(), work, &mut |block| {
            let Scored { own, scores, probabilities, .. } = self.score(block, self.scores(block, weights));
            let moves = self.scores(block, step);
            let moved = zip(&scores, &moves).map(|(scores, moves)| from_fn(|row| scores[row] + moves[row]));
            value += self.score(block, moved.collect()).loss;
            let (mut slopes, mut shares) = (vec![[0.0; ROWS]; self.classes], Shares::NONE);
            let mut rooms = [0.0; ROWS];
            for row in 0..block.len() {
                let mean: f64 =
                    zip(&probabilities, &moves).map(|(shares, moves)| shares[row] * moves[row]).sum();
                let (weight, mut rivals, mut entropy) = (block.weight[row], 0.0, 0.0);
                for class in (0..self.classes).filter(|&class| class != own[row]) {
                    let probability = probabilities[class][row] * (1.0 + moves[class][row] - mean);
                    if probability > 0.0 {
                        slopes[class][row] = weight * probability;
                        rivals += probability;
                        entropy -= probability * log(probability);
                    }
                }
                is_inside &= rivals <= 1.0 - LEAST_OWN;
                slopes[own[row]][row] = -weight * rivals;
                entropy -= (1.0 - rivals) * log1p(-rivals);
                let error = 32.0 * sum_error(self.classes as u64) * (rivals + entropy);
                rooms[row] = ((1.0 - rivals) / rivals).min(1.0) / 2.0;
                let size = weight * (entropy + error);
                (shares.value[row], shares.size[row]) = (weight * (entropy - error), size);
                (shares.room[row], shares.fall[row]) = (rivals, size);
            }
            balance.add(block, &shares, &slopes[1..]);
            pairs.add(block, [0, 1], |later, earlier, row| match own[row] {
                own if own == later => rooms[row] * slopes[earlier][row],
                own if own == earlier => rooms[row] * slopes[later][row],
                _ => 0.0,
            });
        });
        let lower = match self.design.coordinates.unresolved {
            Some(column) => Err(column),
            None if is_whole && is_inside => {
                let lower = balance.lower_bound(&pairs.matrix(self.classes, positions));
                lower.map_err(|position| self.design.coordinates.columns[position])
            }
            None => Ok(0.0),
        };
        is_whole.then_some((value, lower))
    }

    /// Shows `visit` a row for each likely rival of this one, on a copy of the columns for each class but the first.
    fn pair_rows(
        &self,
        row: &Row<'_>,
        weights: &[f64],
        columns: usize,
        buffer: &mut RowBuffer,
        visit: Visit<'_>,
    ) {
        let own = self.numbers[row.target as usize];
        let mut scores = vec![0.0; self.classes];
        self.design.coordinates.express(row, |(position, value)| {
            zip(&mut scores[1..], weights.chunks(self.stride()))
                .for_each(|(score, weights)| *score += value * weights[position]);
        });
        let top = scores.iter().copied().fold(0.0, f64::max);
        let powers: Vec<f64> = scores.iter().map(|score| decay(score - top)).collect();
        let least = FAINT_RIVAL * powers.iter().sum::<f64>();
        let rivals = || (0..self.classes).filter(|&class| class != own && powers[class] >= least);
        // The allowance keeps the weights' sum below the row's own.
        let total = rivals().map(|rival| powers[rival]).sum::<f64>() * (1.0 + sum_error(self.classes as u64));
        let RowBuffer { features, trailing } = buffer;
        for rival in rivals() {
            features.clear();
            trailing.clear();
            let copies = if rival < own { [(rival, 1.0), (own, -1.0)] } else { [(own, -1.0), (rival, 1.0)] };
            for (class, sign) in copies.into_iter().filter(|&(class, _)| class > 0) {
                let start = (class - 1) * columns;
                features.extend(row.leading().map(|(column, value)| ((start + column) as u32, sign * value)));
                trailing
                    .extend(row.trailing.iter().map(|&(column, value)| (start + column + 1, sign * value)));
            }
            let share = powers[rival] / total;
            visit(&Row {
                first: 0.0,
                features,
                trailing,
                count: row.count,
                target: 0.0,
                weight: (row.weight * share).next_down(),
                offset: -log(share),
                offset_error: 0.0,
                guess: scores[rival] - scores[own],
            });
        }
    }
}

impl Newton for Softmax<'_> {
    fn value(&mut self, weights: &[f64], work: &mut Work) -> Option<f64> {
        let mut pass = Pass {
            gradient: vec![0.0; weights.len()],
            pairs: Pairs::new(self.classes, self.design.coordinates.len()),
            largest: vec![0.0; self.stride()],
            separated: true,
        };
        let (mut value, mut first) = (0.0, 0);
        self.design.pass(self.grams(), work, &mut |block| {
            let scored = self.score(block, self.scores(block, weights));
            let Scored { own, probabilities, loss, .. } = &scored;
            value += loss;
            pass.separated = pass.separated && self.separates(block, weights, &scored);
            block.widen(&block.weight, &mut pass.largest);
            for (class, gradient) in zip(1.., pass.gradient.chunks_mut(self.stride())) {
                let slope = |row: usize| {
                    block.weight[row] * (probabilities[class][row] - f64::from(class == own[row]))
                };
                block.add_rows(&from_fn(slope), gradient);
            }
            // The floor bounds the step for a confident mistake.
            let mut floored = probabilities.clone();
            (0..ROWS).for_each(|row| floored[own[row]][row] = floored[own[row]][row].max(LEAST_OWN));
            first = (first + 1) % self.thinning;
            pass.pairs.add(block, [first, self.thinning], |later, earlier, row| {
                self.thinning as f64 * block.weight[row] * floored[later][row] * floored[earlier][row]
            });
        });
        self.pass = Some(pass);
        (!work.is_spent()).then_some(value)
    }

    fn step(&mut self, _weights: &[f64], value: f64, work: &mut Work) -> Option<Vec<f64>> {
        let Pass { gradient, pairs, largest, separated } = self.pass.take()?;
        self.separated = separated;
        let positions = self.design.coordinates.len();
        if separated || !work.spend(Cholesky::cost((self.classes - 1) * positions)) {
            return None;
        }
        let downhill: Vec<f64> = gradient
            .chunks(self.stride())
            .flat_map(|slopes| &slopes[..positions])
            .map(|slope| -slope)
            .collect();
        let solution = Cholesky::of(&pairs.matrix(self.classes, positions), LEAST_PIVOT).solve(&downhill);
        let mut step = vec![0.0; gradient.len()];
        zip(step.chunks_mut(self.stride()), solution.chunks(positions))
            .for_each(|(step, own)| step[..positions].copy_from_slice(own));
        let reach = |step: &[f64]| zip(step, &largest).map(|(step, entry)| (step * entry).abs()).sum::<f64>();
        if step.chunks(self.stride()).all(|step| reach(step) <= 10.0 * LAST_MOVE) {
            self.last_step = Some(step);
            return None;
        }
        (dot(&downhill, &solution) >= LAST_GAIN * value).then_some(step)
    }
}

pub(super) fn solve(source: Source<'_>, work: &mut Work) -> Solution {
    let mut best = Solution::none(source.columns);
    let columns = source.columns;
    let mut has_row = [false; MAX_CLASSES];
    let is_read = source.scan(&mut |row| has_row[row.target as usize] = true);
    let before = |class: usize| has_row[..class].iter().filter(|&&has_row| has_row).count();
    let classes = before(MAX_CLASSES).max(1);
    if !is_read || (classes - 1) * columns > DIRECT_FEATURES {
        return best;
    } else if classes == 1 {
        return Solution { separable: true, upper: 0.0, ..best };
    }
    let design = match Design::conditioned(source, work) {
        Ok(design) => design,
        Err(unresolved) => return Solution { unresolved, ..best },
    };
    let numbers = (0..MAX_CLASSES).map(before).collect();
    let mut softmax =
        Softmax { design, numbers, classes, thinning: 1, pass: None, last_step: None, separated: false };
    // It takes fewer steps than a loss with kinks.
    work.grant(
        PASSES / 4.0 * (softmax.grams() * softmax.design.cost + Cholesky::cost((classes - 1) * columns)),
    );
    let mut weights = vec![0.0; (classes - 1) * softmax.stride()];
    if softmax.design.sample_rows().is_some_and(|rows| rows > 10 * weights.len()) {
        softmax.design.is_sampling = true;
        minimise(&mut softmax, &mut weights, SAMPLE_STEPS, work);
        (softmax.design.is_sampling, softmax.last_step, softmax.separated) = (false, None, false);
    }
    if softmax.design.is_tall() && classes > 4 * PAIRS_PER_CLASS {
        softmax.thinning = classes / (2 * PAIRS_PER_CLASS);
        minimise(&mut softmax, &mut weights, THINNED_STEPS, work);
        (softmax.thinning, softmax.last_step) = (1, None);
    }
    best.upper = minimise(&mut softmax, &mut weights, MOST_STEPS, work);
    if softmax.separated {
        return Solution { separable: true, upper: 0.0, ..best };
    }
    if let Some(step) = softmax.last_step.take()
        && let Some((value, lower)) = softmax.bounds(&weights, &step, work)
    {
        best.upper = best.upper.min(value);
        best.raise(lower);
        add_scaled(&mut weights, 1.0, &step);
    }
    if !best.is_within(FIRST_GAP) && !work.is_spent() {
        let buffer = RefCell::default();
        let pair_rows = |visit: Visit<'_>| {
            source.scan(&mut |row| softmax.pair_rows(row, &weights, columns, &mut buffer.borrow_mut(), visit))
        };
        let pairs =
            scalar::solve(Loss::Logistic, None, Source::new((classes - 1) * columns + 1, &pair_rows), work);
        best.raise(Ok(pairs.lower));
        pairs.unresolved.into_iter().for_each(|column| best.raise(Err(column.saturating_sub(1) % columns)));
    }
    best
}
