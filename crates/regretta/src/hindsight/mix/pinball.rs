//! Absolute and pinball loss: the rows themselves are kept, and pooled when there are too many.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::{Errors, Fit, interior, widened};
use crate::aggregation::Criterion;
use crate::linalg::{Work, listening};
use crate::numerics::rounding::{UNDERFLOW, rounding};
use crate::numerics::vector::{add_scaled, dot};

/// The errors that are kept, 4 MB of them, but never fewer than this many rows.
const MAX_ERRORS: usize = 1 << 19;
const LEAST_ROWS: usize = 1024;
/// The solver's relative gap for a report, and for pooling, which needs only the signs of the larger errors.
const EXACT: f64 = 1e-10;
const ROUGH: f64 = 1e-3;
/// The solver's work grows with the square of the forecasters, so it takes this many at first, and then adds as many.
const BATCH: usize = 48;
/// A best mix that is found from pooled rows stands if it is this close to their bound.
const ACCEPTED_GAP: f64 = 1e-9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rows {
    criterion: Criterion,
    /// Rows of errors, or sums of such rows, one after another.
    errors: Vec<f64>,
    rounds: u64,
    /// For each column, the sum of how far its entries can be from their exact values.
    roundings: Vec<f64>,
}

impl Rows {
    pub(super) fn new(criterion: Criterion) -> Self {
        Self { criterion, errors: Vec::new(), rounds: 0, roundings: vec![0.0] }
    }

    fn width(&self) -> usize {
        self.roundings.len()
    }

    fn rows(&self) -> std::slice::ChunksExact<'_, f64> {
        self.errors.chunks_exact(self.width())
    }

    pub(super) fn size(&self) -> usize {
        self.errors.len()
    }

    pub(super) fn record(&mut self, errors: &Errors) {
        self.extend(&errors.values, &errors.roundings, 1);
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.extend(&other.errors, &other.roundings, other.rounds);
    }

    fn extend(&mut self, errors: &[f64], roundings: &[f64], rounds: u64) {
        let width = self.width().max(roundings.len());
        if width > self.width() {
            self.errors = self.rows().flat_map(|row| widened(row, width)).collect();
            self.roundings = widened(&self.roundings, width).collect();
        }
        errors.chunks_exact(roundings.len()).for_each(|row| self.errors.extend(widened(row, width)));
        zip(&mut self.roundings, widened(roundings, width)).for_each(|(sum, rounding)| *sum += rounding);
        self.rounds += rounds;
        if self.size() > MAX_ERRORS.max(LEAST_ROWS * width) {
            // No signal cuts this solve short, since that would change the state.
            let (point, _) = listening(|| true, || self.sample().solve(ROUGH, &mut Work::new(Work::BASE)));
            *self = self.pooled(&point, self.rows().len() / 4);
        }
    }

    /// As many rows as place the best mix well enough to tell which rows matter.
    fn sample_size(&self) -> usize {
        ((self.width() as f64).sqrt() * libm::cbrt(self.rows().len() as f64).powi(2)) as usize
    }

    /// Rows that stand for all of them: an even share of the usual ones, and that share of each huge one.
    fn sample(&self) -> Self {
        /// Its multiples fall evenly, in step with no season.
        const GOLDEN: f64 = 0.618_033_988_749_895;
        let share = (self.sample_size() as f64 / self.rows().len() as f64).min(1.0);
        let sizes: Vec<f64> = self.rows().map(|row| row.iter().map(|error| error.abs()).sum()).collect();
        let huge = *sizes.clone().select_nth_unstable_by(sizes.len() / 2, f64::total_cmp).1 / share;
        let mut errors = Vec::new();
        for (index, (row, size)) in zip(self.rows(), sizes).enumerate() {
            if size > huge {
                errors.extend(row.iter().map(|error| share * error));
            } else if (index as f64 * GOLDEN).fract() < share {
                errors.extend(row);
            }
        }
        Self { errors, roundings: self.roundings.clone(), ..*self }
    }

    /// The `kept` rows on which a mix is nearest to right, and two sums: of the others that it is above, and below.
    /// That lowers no loss but of a mix that has errors of both signs in one sum.
    fn pooled(&self, point: &[f64], kept: usize) -> Self {
        let margin = |row: &[f64]| {
            let error = dot(row, point);
            (
                error / row.iter().fold(f64::MIN_POSITIVE, |most, entry| most.max((entry - error).abs())),
                error > 0.0,
            )
        };
        let mut ranked: Vec<_> = self.rows().map(margin).enumerate().collect();
        ranked.select_nth_unstable_by(kept, |a, b| a.1.0.abs().total_cmp(&b.1.0.abs()).then(a.0.cmp(&b.0)));
        let mut sides = vec![None; ranked.len()];
        ranked[kept..].iter().for_each(|&(index, (_, is_above))| sides[index] = Some(usize::from(is_above)));
        let mut result = Self { errors: Vec::new(), roundings: self.roundings.clone(), ..*self };
        let mut pools = [vec![0.0; point.len()], vec![0.0; point.len()]];
        let error = rounding((ranked.len() - kept) as f64);
        for (row, side) in zip(self.rows(), sides) {
            let Some(side) = side else {
                result.errors.extend(row);
                continue;
            };
            add_scaled(&mut pools[side], 1.0, row);
            zip(&mut result.roundings, row).for_each(|(sum, entry)| *sum += error * entry.abs());
        }
        result.errors.extend(pools.concat());
        result
    }

    fn loss(&self, error: impl Fn(&[f64]) -> f64) -> f64 {
        self.rows().map(|row| self.criterion.value(error(row))).sum()
    }

    /// For each column, a lower bound on the sum of its errors times these slopes of the loss.
    fn tangents(&self, slopes: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.width()];
        let mut magnitudes = vec![0.0; self.width()];
        for (row, &slope) in zip(self.rows(), slopes) {
            add_scaled(&mut sums, slope, row);
            zip(&mut magnitudes, row).for_each(|(magnitude, entry)| *magnitude += (slope * entry).abs());
        }
        // These have a term for each round, each merge and each row that was pooled: fewer than five a round.
        add_scaled(&mut sums, -1.0 - rounding(5.0 * self.rounds as f64 + 4.0), &self.roundings);
        add_scaled(&mut sums, -rounding(self.rows().len() as f64 + 4.0), &magnitudes);
        sums
    }

    /// The tangents once each column that is below `aim` has had the slope of its largest error moved to make up for
    /// that. A wild error magnifies the rounding of its slope, and moving that slope hardly changes the other columns.
    fn leaning_tangents(&self, mut slopes: Vec<f64>, tangents: &[f64], aim: f64) -> Vec<f64> {
        let level = self.criterion.level().unwrap_or(0.5);
        for (column, tangent) in tangents.iter().enumerate().skip(1).filter(|(_, tangent)| **tangent < aim) {
            let errors = zip(&mut slopes, self.rows()).map(|(slope, row)| (slope, row[column]));
            if let Some((slope, error)) =
                errors.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).filter(|(_, error)| *error != 0.0)
            {
                *slope = (*slope + 2.0 * (aim - tangent) / error).clamp(-level, (1.0 - level).next_down());
            }
        }
        self.tangents(&slopes)
    }

    /// A mix, with 0 for the first column, and a lower bound on every mix's pinball loss.
    fn solve(&self, tolerance: f64, work: &mut Work) -> (Vec<f64>, f64) {
        let level = self.criterion.level().unwrap_or(0.5);
        let mut merits: Vec<f64> = (0..self.width()).map(|column| self.loss(|row| row[column])).collect();
        let mut waiting: Vec<usize> = (1..self.width()).collect();
        let (mut chosen, mut columns) = (Vec::new(), Vec::new());
        loop {
            waiting.sort_by(|&left, &right| merits[left].total_cmp(&merits[right]));
            chosen.extend(waiting.drain(..waiting.len().min(BATCH.max(chosen.len() / 2))));
            let column = |&column: &usize| self.rows().map(|row| row[column]).collect::<Vec<_>>();
            columns.extend(chosen[columns.len()..].iter().map(column));
            let (weights, slopes) = interior::solve(&columns, level, tolerance, work);
            merits = self.tangents(&slopes);
            let least = |columns: &[usize]| {
                columns.iter().map(|&column| merits[column]).fold(f64::INFINITY, f64::min)
            };
            if least(&waiting) >= least(&chosen) - tolerance * least(&chosen).abs()
                || waiting.is_empty()
                || work.is_spent()
            {
                let mut point = vec![0.0; self.width()];
                zip(&chosen, weights).for_each(|(&column, weight)| point[column] = weight);
                let aim = self.loss(|row| dot(row, &point)) / self.criterion.factor();
                let leaning = self.leaning_tangents(slopes, &merits, aim).split_off(1);
                let bound = least(&waiting).min(least(&chosen));
                return (point, bound.max(leaning.into_iter().fold(f64::INFINITY, f64::min)));
            }
        }
    }

    /// As [`solve`](Self::solve), from the few rows that matter if there are many.
    fn solve_exactly(&self, work: &mut Work) -> (Vec<f64>, f64) {
        let mut kept = 2 * self.sample_size();
        let mut point = None;
        while 2 * kept < self.rows().len() {
            let guess = point.unwrap_or_else(|| self.sample().solve(ROUGH, work).0);
            let (found, least) = self.pooled(&guess, kept).solve(EXACT, work);
            let loss = self.loss(|row| dot(row, &found)) / self.criterion.factor();
            if loss - least <= ACCEPTED_GAP * loss || work.is_spent() {
                return (found, least);
            }
            (point, kept) = (Some(found), 2 * kept);
        }
        self.solve(EXACT, work)
    }

    pub(super) fn fit(&self, work: &mut Work) -> Fit {
        let (mut point, least) = self.solve_exactly(work);
        let lower = (self.criterion.factor() * (least - UNDERFLOW) * (1.0 - rounding(2.0))).max(0.0);
        let is_whole = self.rows().len() as u64 == self.rounds;
        let loss = is_whole.then(|| self.loss(|row| dot(row, &point)).max(lower));
        Fit { weights: point.split_off(1), lower, loss }
    }

    pub(super) fn fits(&self, criterion: Criterion, rounds: u64, forecasters: usize) -> bool {
        self.criterion == criterion
            && criterion.level().is_some()
            && self.rounds == rounds
            && self.roundings.iter().all(|&sum| sum >= 0.0)
            && self.errors.is_empty() == (rounds == 0)
            && self.width() == forecasters + 1
            && self.size().is_multiple_of(forecasters + 1)
    }
}
