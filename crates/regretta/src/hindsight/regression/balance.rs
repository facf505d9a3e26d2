//! The check of a dual point against unbounded weights.
//!
//! There the lines of a dual point bound nothing unless their slopes cancel exactly, which rounded ones never do. So
//! it proves that slopes which do cancel lie within each slope's room in the domain, and pays for the way to them.

use std::iter::zip;

use crate::linalg::kernels::{LANES, dispatch};
use crate::linalg::{Triangle, least_eigenvalue};
use crate::models::{Family, Logistic, Loss, Poisson};
use crate::numerics::Real;
use crate::numerics::rounding::{Sum, rounding, sum_error};
use crate::numerics::vector::{argmin, dot, norm};

use super::UNDERFLOW;
use super::block::{Batch, Block, ROWS, sum};

/// A column with less room than this, in all, is lost in underflow.
const LEAST_ROOM: f64 = 1e-200;

/// What the rows of a block give to a [`Balance`], each times the row's weight.
pub(super) struct Shares {
    /// The height of its line, and the sum of the magnitudes that went into that.
    pub(super) value: Batch,
    pub(super) size: Batch,
    /// How far its slope may move, and the most that the height then falls.
    pub(super) room: Batch,
    pub(super) fall: Batch,
}

impl Shares {
    pub(super) const NONE: Self =
        Self { value: [0.0; ROWS], size: [0.0; ROWS], room: [0.0; ROWS], fall: [0.0; ROWS] };

    /// Those of lines with these slopes, through offsets with these errors. Also returns each slope, moved into the
    /// domain, times the row's weight.
    pub(super) fn of_lines(loss: Loss, block: &Block, lines: [&Batch; 3]) -> (Self, Batch) {
        // A floor only prices a move of the order of rounding, so it is not worth a logarithm.
        dispatch(
            #[inline(always)]
            || match loss {
                Loss::Logistic => Self::of(Logistic, block, lines, 0.0),
                Loss::Poisson => Self::of(Poisson, block, lines, 0.5),
                Loss::Huber(huber) => Self::of(huber, block, lines, 0.5),
                Loss::Quantile(level) => Self::of(level, block, lines, 0.0),
                Loss::Squared | Loss::Multiclass => (Self::NONE, [0.0; ROWS]),
            },
        )
    }

    /// Minus the conjugate of a standard row is at least `-floor s^2` at every slope `s`.
    #[inline(always)]
    fn of(
        loss: impl Family,
        block: &Block,
        [slopes, offsets, errors]: [&Batch; 3],
        floor: f64,
    ) -> (Self, Batch) {
        let (mut shares, mut weighted) = (Self::NONE, [0.0; ROWS]);
        for row in 0..ROWS {
            let (target, weight, offset) = (block.target[row], block.weight[row], offsets[row]);
            let (least, greatest) = loss.slopes(target);
            let slope = slopes[row].at_least(least).at_most(greatest);
            let reach = (slope - least).at_most(greatest - slope).at_most(1.0 + slope.abs()) / 2.0;
            let (low, high) = (slope - reach, slope + reach);
            let room = (slope - low).at_most(high - slope);
            let ([first, second], third) = (loss.intercept(slope, target), slope * offset);
            let (height, size) = (first + second + third, first.abs() + second.abs() + third.abs());
            let steepest = slope.abs() + reach;
            let drop = floor * steepest * steepest + reach * offset.abs();
            let fall = (first + second + drop).at_least(0.0) + sum_error(0) * (size + drop);
            let error = (slope.abs() + room) * errors[row];
            (shares.value[row], shares.size[row]) = (weight * (height - error), weight * (size + error));
            (shares.room[row], weighted[row]) = (weight * room, weight * slope);
            shares.fall[row] = if room > 0.0 { weight * fall } else { 0.0 };
        }
        (shares, weighted)
    }
}

/// The sums of a dual point, for one or several linear functions of the same rows.
pub(super) struct Balance {
    rows: u64,
    positions: usize,
    value: Sum,
    size: f64,
    /// For each function, each position's sum of the slopes times the entries, and of those terms' magnitudes.
    imbalance: Vec<(Vec<Sum>, Vec<f64>)>,
    /// Each position's largest magnitude among the rows that have room.
    largest: Vec<f64>,
    /// The sum of its magnitudes, each times the row's fall.
    exposure: Vec<f64>,
}

impl Balance {
    pub(super) fn new(positions: usize, functions: usize) -> Self {
        let zeros = vec![0.0; positions.next_multiple_of(LANES)];
        let imbalance = vec![(vec![Sum::default(); positions], zeros.clone()); functions];
        Self {
            rows: 0,
            positions,
            value: Sum::default(),
            size: 0.0,
            imbalance,
            largest: zeros.clone(),
            exposure: zeros,
        }
    }

    /// Adds a block whose entries are right to a few roundings, with each function's weighted slopes.
    pub(super) fn add(&mut self, block: &Block, shares: &Shares, slopes: &[Batch]) {
        self.rows += ROWS as u64;
        self.value.add(sum(&shares.value));
        self.size += sum(&shares.size);
        block.widen(&shares.room, &mut self.largest);
        block.add_magnitudes(&shares.fall, &mut self.exposure);
        for (slopes, (sums, sizes)) in zip(slopes, &mut self.imbalance) {
            let mut terms = vec![0.0; sizes.len()];
            block.add_rows(slopes, &mut terms);
            zip(sums, terms).for_each(|(sum, term)| sum.add(term));
            block.add_magnitudes(slopes, sizes);
        }
    }

    /// How far a sum can be off: rounded within a block, and compensated from block to block.
    fn allowance(&self, size: f64) -> f64 {
        (rounding((ROWS + self.imbalance.len()) as f64) + sum_error(self.rows).powi(2)) * size + UNDERFLOW
    }

    /// A lower bound on the loss of every model, or the position that stands in the way of one. `room` is the Gram
    /// matrix of the rows, each weighted by its room.
    pub(super) fn lower_bound(&self, room: &Triangle) -> Result<f64, usize> {
        let blame = |index: usize| index % self.positions;
        if let Some(index) = room.diagonal().position(|room| !(LEAST_ROOM..f64::INFINITY).contains(&room)) {
            return Err(blame(index));
        }
        let scales: Vec<f64> = room.diagonal().map(|room| 1.0 / room.sqrt()).collect();
        let room =
            Triangle::from_fn(room.size(), |row, column| room[(row, column)] * scales[row] * scales[column]);
        let sums = self.imbalance.iter().flat_map(|(sums, sizes)| zip(sums, sizes));
        let imbalance: Vec<f64> = zip(sums, &scales)
            .map(|((sum, &size), scale)| (sum.value().abs() + self.allowance(size)) * scale)
            .collect();
        let scaled = |part: &[f64]| -> Vec<f64> {
            zip(part[..self.positions].iter().cycle(), &scales).map(|(entry, scale)| entry * scale).collect()
        };
        let entry_error = sum_error(self.rows + 2 * self.imbalance.len() as u64);
        // Bounds on the length of `room^-1 imbalance`, and on each of its entries.
        let length = norm(&imbalance) / least_eigenvalue(&room, entry_error).map_err(blame)?;
        let bound = |(index, own): (usize, &f64)| {
            let entry = |other: usize| room[(index, other)] - f64::from(other == index);
            let coupling = (0..room.size()).map(|other| entry(other).powi(2)).sum::<f64>().sqrt();
            (own + (coupling + entry_error * (room.size() as f64).sqrt()) * length).min(length)
        };
        let repair: Vec<f64> = imbalance.iter().enumerate().map(bound).collect();
        // The factor of 2 covers the roundings of all that these bounds were made from.
        let product = |factors: &[f64]| 2.0 * dot(factors, &repair).min(norm(factors) * length);
        let largest = scaled(&self.largest);
        if product(&largest) < 1.0 {
            Ok(self.value.value() - self.allowance(self.size) - product(&scaled(&self.exposure)))
        } else {
            Err(blame(argmin(zip(largest, &repair).map(|(entry, change)| -entry * change))))
        }
    }
}
