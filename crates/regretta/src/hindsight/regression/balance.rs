//! The check of a dual point against unbounded weights.
//!
//! There the lines of a dual point bound nothing unless their slopes cancel exactly, which rounded ones never do. So
//! it proves that slopes which do cancel lie within each slope's room in the domain, and pays for the way to them.

use std::iter::zip;

use crate::linalg::kernels::LANES;
use crate::linalg::{Triangle, least_eigenvalue};
use crate::models::{Family, Loss};
use crate::numerics::rounding::{Sum, rounding, sum_error};
use crate::numerics::vector::{argmin, dot, norm};

use super::UNDERFLOW;
use super::block::{Batch, Block, ROWS};
use super::dual::Line;

/// A column with less room than this, in all, is lost in underflow.
const LEAST_ROOM: f64 = 1e-200;

/// What a row gives to a [`Balance`], each times the row's weight.
#[derive(Clone, Copy, Default)]
pub(super) struct Share {
    /// The height of its line, and the sum of the magnitudes that went into that.
    pub(super) value: f64,
    pub(super) size: f64,
    /// How far its slope may move, and the most that the height then falls.
    pub(super) room: f64,
    pub(super) fall: f64,
}

/// At most minus the conjugate, with no logarithm: it only prices a move of the order of rounding.
#[inline(always)]
fn least_intercept(loss: Loss, slope: f64, target: f64) -> f64 {
    match loss {
        Loss::Logistic => 0.0,
        Loss::Poisson => -slope * slope / 2.0,
        _ => loss.intercept(slope, target).iter().sum(),
    }
}

impl Share {
    /// That of a line, with its slope moved into the domain, and that slope times the weight.
    #[inline(always)]
    pub(super) fn of_line(loss: Loss, line: Line) -> (Self, f64) {
        let (least, greatest) = loss.slopes(line.target);
        let slope = line.slope.clamp(least, greatest);
        let reach = (slope - least).min(greatest - slope).min(1.0 + slope.abs()) / 2.0;
        let ends = [slope - reach, slope + reach];
        let room = (slope - ends[0]).min(ends[1] - slope);
        let [first, second, third] = line.intercept(loss, slope);
        let (height, size) = (first + second + third, first.abs() + second.abs() + third.abs());
        let fall = |end: f64| {
            let (floor, shift) = (least_intercept(loss, end, line.target), end * line.offset);
            height - floor - shift + sum_error(0) * (size + floor.abs() + shift.abs())
        };
        let error = (slope.abs() + room) * line.offset_error;
        let [value, size, room, fall] =
            [height - error, size + error, room, fall(ends[0]).max(fall(ends[1])).max(0.0)]
                .map(|part| line.weight * part);
        (Self { value, size, room, fall }, line.weight * slope)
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
    pub(super) fn add(&mut self, block: &Block, shares: &[Share; ROWS], slopes: &[Batch]) {
        self.rows += ROWS as u64;
        self.value.add(shares.iter().map(|share| share.value).sum());
        self.size += shares.iter().map(|share| share.size).sum::<f64>();
        block.widen(&shares.map(|share| share.room), &mut self.largest);
        block.add_magnitudes(
            &shares.map(|share| if share.room > 0.0 { share.fall } else { 0.0 }),
            &mut self.exposure,
        );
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
