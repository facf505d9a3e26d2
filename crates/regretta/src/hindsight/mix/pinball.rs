//! Absolute and pinball loss: the rows themselves are kept, and pooled when there are too many.

use std::iter::zip;

use serde::{Deserialize, Serialize};

use super::{Errors, Fit, interior};
use crate::aggregation::Criterion;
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Rows {
    criterion: Criterion,
    /// Rows of errors, or sums of such rows, all of one length.
    rows: Vec<Vec<f64>>,
    rounds: u64,
    /// For each column, the sum of how far its entries can be from their exact values.
    doubts: Vec<f64>,
}

impl Rows {
    pub(super) fn new(criterion: Criterion) -> Self {
        Self { criterion, rows: Vec::new(), rounds: 0, doubts: vec![0.0] }
    }

    fn width(&self) -> usize {
        self.doubts.len()
    }

    pub(super) fn record(&mut self, errors: &Errors) {
        let width = errors.values.len();
        if self.rows.len() >= LEAST_ROWS.max(MAX_ERRORS / width) {
            self.pool();
        }
        if width > self.width() {
            self.rows.iter_mut().chain([&mut self.doubts]).for_each(|row| row.resize(width, row[0]));
        }
        self.rows.push(errors.values.clone());
        add_scaled(&mut self.doubts, 1.0, &errors.doubts);
        self.rounds += 1;
    }

    /// Sums three quarters of the rows into two: those that the best mix is most clearly above, and below. That lowers
    /// no loss but of a mix that has errors of both signs in one sum.
    fn pool(&mut self) {
        let (point, _) = self.solve(ROUGH);
        let mut pools = [vec![0.0; point.len()], vec![0.0; point.len()]];
        let margin = |row: &Vec<f64>| {
            let error = dot(row, &point);
            error / row.iter().fold(f64::MIN_POSITIVE, |most, entry| most.max((entry - error).abs()))
        };
        let mut ranked: Vec<(f64, Vec<f64>)> = self.rows.drain(..).map(|row| (margin(&row), row)).collect();
        ranked.sort_by(|left, right| left.0.abs().total_cmp(&right.0.abs()));
        let pooled = ranked.split_off(ranked.len() / 4);
        for (margin, row) in &pooled {
            add_scaled(&mut pools[usize::from(*margin > 0.0)], 1.0, row);
            zip(&mut self.doubts, row)
                .for_each(|(doubt, entry)| *doubt += rounding(pooled.len() as f64) * entry.abs());
        }
        self.rows.extend(ranked.into_iter().map(|(_, row)| row).chain(pools));
    }

    fn loss(&self, error: impl Fn(&[f64]) -> f64) -> f64 {
        self.rows.iter().map(|row| self.criterion.value(error(row))).sum()
    }

    /// For each column, a lower bound on the sum of its errors times these slopes of the loss.
    fn tangents(&self, slopes: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.width()];
        let mut magnitudes = vec![0.0; self.width()];
        for (row, &slope) in zip(&self.rows, slopes) {
            add_scaled(&mut sums, slope, row);
            zip(&mut magnitudes, row).for_each(|(magnitude, entry)| *magnitude += (slope * entry).abs());
        }
        // A doubt has a term for each round, and one for each row that was pooled: fewer than three a round.
        add_scaled(&mut sums, -1.0 - rounding(3.0 * self.rounds as f64 + 4.0), &self.doubts);
        add_scaled(&mut sums, -rounding(self.rows.len() as f64 + 4.0), &magnitudes);
        sums
    }

    /// The tangents once each column that is below `aim` has had the slope of its largest error moved to make up for
    /// that. A wild error magnifies the rounding of its slope, and moving that slope hardly changes the other columns.
    fn leaning_tangents(&self, mut slopes: Vec<f64>, tangents: &[f64], aim: f64) -> Vec<f64> {
        let level = self.criterion.level().unwrap_or(0.5);
        for (column, tangent) in tangents.iter().enumerate().skip(1).filter(|(_, tangent)| **tangent < aim) {
            let errors = zip(&mut slopes, &self.rows).map(|(slope, row)| (slope, row[column]));
            if let Some((slope, error)) =
                errors.max_by(|a, b| a.1.abs().total_cmp(&b.1.abs())).filter(|(_, error)| *error != 0.0)
            {
                *slope = (*slope + 2.0 * (aim - tangent) / error).clamp(-level, (1.0 - level).next_down());
            }
        }
        self.tangents(&slopes)
    }

    /// A mix, with 0 for the first column, and a lower bound on every mix's pinball loss.
    fn solve(&self, tolerance: f64) -> (Vec<f64>, f64) {
        let level = self.criterion.level().unwrap_or(0.5);
        let mut merits: Vec<f64> = (0..self.width()).map(|column| self.loss(|row| row[column])).collect();
        let mut waiting: Vec<usize> = (1..self.width()).collect();
        let mut chosen = Vec::new();
        loop {
            waiting.sort_by(|&left, &right| merits[left].total_cmp(&merits[right]));
            chosen.extend(waiting.drain(..waiting.len().min(BATCH.max(chosen.len() / 2))));
            let entries = self.rows.iter().flat_map(|row| chosen.iter().map(|&column| row[column]));
            let (weights, slopes) =
                interior::solve(&entries.collect::<Vec<_>>(), chosen.len(), level, tolerance);
            merits = self.tangents(&slopes);
            let least = |columns: &[usize]| {
                columns.iter().map(|&column| merits[column]).fold(f64::INFINITY, f64::min)
            };
            if least(&waiting) >= least(&chosen) - tolerance * least(&chosen).abs() || waiting.is_empty() {
                let mut point = vec![0.0; self.width()];
                zip(&chosen, weights).for_each(|(&column, weight)| point[column] = weight);
                let aim = self.loss(|row| dot(row, &point)) / self.criterion.factor();
                let leaning = self.leaning_tangents(slopes, &merits, aim).split_off(1);
                let bound = least(&waiting).min(least(&chosen));
                return (point, bound.max(leaning.into_iter().fold(f64::INFINITY, f64::min)));
            }
        }
    }

    pub(super) fn fit(&self) -> Fit {
        let (mut point, least) = self.solve(EXACT);
        let lower = (self.criterion.factor() * (least - UNDERFLOW) * (1.0 - rounding(2.0))).max(0.0);
        let is_whole = self.rows.len() as u64 == self.rounds;
        let loss = is_whole.then(|| self.loss(|row| dot(row, &point)).max(lower));
        Fit { weights: point.split_off(1), lower, loss }
    }

    pub(super) fn fits(&self, criterion: Criterion, rounds: u64, forecasters: usize) -> bool {
        self.criterion == criterion
            && criterion.level().is_some()
            && self.rounds == rounds
            && self.doubts.iter().all(|&doubt| doubt >= 0.0)
            && self.rows.is_empty() == (rounds == 0)
            && self.width() == forecasters + 1
            && self.rows.iter().all(|row| row.len() == forecasters + 1)
    }
}
