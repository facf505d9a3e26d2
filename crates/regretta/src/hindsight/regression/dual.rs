//! Lower bounds from a dual point, true in floating point.
//!
//! Any slope `s` in the domain of a loss's conjugate `f*` gives the line `s * prediction - f*(s)`, which is nowhere
//! above the loss. A dual point is one such slope for each row. Nothing else about the loss is used here.

use crate::models::{Feature, Loss, Table};
use crate::numerics::Penalty;
use crate::numerics::vector::{argmin, norm};
use libm::{log, log1p};
use serde::{Deserialize, Serialize};

use super::Term;
use super::factor::{Triangle, add_outer, least_eigenvalue, zeros};
use super::rounding::{CompensatedSum, UNDERFLOW, sum_error};

/// The convex conjugate of a loss in its prediction.
pub(super) trait Conjugate {
    /// The least and the greatest slope at which it is finite.
    fn domain(&self, target: f64) -> (f64, f64);
    /// Two terms whose sum is minus its value. Each is right to a few roundings.
    fn intercept(&self, slope: f64, target: f64) -> [f64; 2];
}

impl Conjugate for Loss {
    fn domain(&self, target: f64) -> (f64, f64) {
        match self {
            Self::Logistic => (-target, 1.0 - target),
            _ => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }

    fn intercept(&self, slope: f64, target: f64) -> [f64; 2] {
        let wrong = slope.abs();
        match self {
            Self::Logistic if wrong == 0.0 || wrong == 1.0 => [0.0; 2],
            Self::Logistic => [-wrong * log(wrong), (wrong - 1.0) * log1p(-wrong)],
            _ => [-slope * target, -slope * slope / 4.0],
        }
    }
}

/// The sum of the lines, as a function of the weights. It bounds the loss under a ridge or a radius.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Tangents {
    constant: f64,
    intercept: f64,
    slopes: Table<f64>,
    /// The sum of the magnitudes of all that went into `constant`.
    #[serde(default)]
    constant_size: f64,
    /// The same for `intercept` and `slopes` together.
    #[serde(default)]
    slope_size: f64,
}

impl Tangents {
    /// Adds the line of a row, with its slope moved into the domain.
    #[inline]
    pub(super) fn add(
        &mut self,
        loss: &impl Conjugate,
        features: impl Iterator<Item = Feature>,
        target: f64,
        weight: f64,
        slope: f64,
    ) {
        let (least, greatest) = loss.domain(target);
        let slope = slope.clamp(least, greatest);
        let [first, second] = loss.intercept(slope, target);
        self.constant += weight * (first + second);
        self.constant_size += weight * (first.abs() + second.abs());
        let pull = weight * slope;
        self.intercept += pull;
        let mut row_size = 1.0;
        for (index, value) in features {
            *self.slopes.entry(index) += pull * value;
            row_size += value.abs();
        }
        self.slope_size += pull.abs() * row_size;
    }

    /// A lower bound on the penalised loss of every model, after this many rows.
    pub(super) fn lower_bound(&self, rows: u64, penalty: Penalty) -> f64 {
        let slopes: Vec<f64> = self.slopes.iter().map(|(_, slope)| slope).chain([self.intercept]).collect();
        let length = norm(&slopes) * (1.0 + sum_error(slopes.len() as u64))
            + sum_error(rows) * self.slope_size
            + UNDERFLOW;
        // The least of `<slopes, weights>` plus the penalty lies this far from 0.
        let distance = (length / (2.0 * penalty.ridge)).min(penalty.radius.unwrap_or(f64::INFINITY));
        let fall = distance * (length - penalty.ridge * distance) * (1.0 + sum_error(0));
        (self.constant - sum_error(rows) * self.constant_size - fall - UNDERFLOW).max(0.0)
    }
}

/// The check of a dual point against unbounded weights.
///
/// There the lines bound nothing unless their slopes cancel exactly, which rounded ones never do. So it proves that
/// slopes which do cancel lie within a small share of each slope's room in the domain, and pays for that share.
pub(super) struct Balance {
    rows: u64,
    imbalance: Vec<CompensatedSum>,
    /// The Gram matrix of the rows, each weighted by its room.
    room: Triangle,
    /// Each column's largest magnitude among the rows that have room.
    largest: Vec<f64>,
    value: CompensatedSum,
    /// The value if every slope went to the worse end of its room.
    worst_value: CompensatedSum,
}

/// A column with less room than this, in all, is lost in underflow.
const LEAST_ROOM: f64 = 1e-200;

impl Balance {
    pub(super) fn new(columns: usize) -> Self {
        Self {
            rows: 0,
            imbalance: vec![CompensatedSum::default(); columns],
            room: zeros(columns),
            largest: vec![0.0; columns],
            value: CompensatedSum::default(),
            worst_value: CompensatedSum::default(),
        }
    }

    /// Adds the line of a row whose positions rise and whose entries are right to a few roundings.
    pub(super) fn add(&mut self, loss: &impl Conjugate, row: &[Term], target: f64, weight: f64, slope: f64) {
        let (least, greatest) = loss.domain(target);
        let slope = slope.clamp(least, greatest);
        let reach = (slope - least).min(greatest - slope).min(1.0 + slope.abs()) / 2.0;
        let ends = [slope - reach, slope + reach];
        let room = (slope - ends[0]).min(ends[1] - slope);
        self.rows += 1;
        for term in loss.intercept(slope, target) {
            self.value.add(weight * term);
        }
        let [below, above] = ends.map(|end| {
            let [first, second] = loss.intercept(end, target);
            first + second - sum_error(0) * (first.abs() + second.abs())
        });
        self.worst_value.add(weight * below.min(above));
        row.iter().for_each(|&(position, value)| self.imbalance[position].add(weight * slope * value));
        if room > 0.0 {
            add_outer(&mut self.room, weight * room, row);
            row.iter().for_each(|&(position, value)| {
                self.largest[position] = value.abs().max(self.largest[position])
            });
        }
    }

    /// A lower bound on the loss of every model, or the position that stands in the way of one.
    pub(super) fn lower_bound(mut self) -> Result<f64, usize> {
        let diagonal = || self.room.iter().enumerate().map(|(index, row)| row[index]);
        if let Some(position) = diagonal().position(|room| !(LEAST_ROOM..f64::INFINITY).contains(&room)) {
            return Err(position);
        }
        let scales: Vec<f64> = diagonal().map(|room| 1.0 / room.sqrt()).collect();
        for (row, scale) in self.room.iter_mut().zip(&scales) {
            row.iter_mut().zip(&scales).for_each(|(entry, other)| *entry = *entry * scale * other);
        }
        let eigenvalue = least_eigenvalue(&self.room, sum_error(self.rows))?;

        let error =
            |sum: &CompensatedSum| (sum_error(0) + sum_error(2 * self.rows).powi(2)) * sum.size + UNDERFLOW;
        let imbalance = self.imbalance.iter().map(|sum| sum.value().abs() + error(sum));
        let imbalance: Vec<f64> = imbalance.zip(&scales).map(|(sum, scale)| sum * scale).collect();
        let largest: Vec<f64> =
            self.largest.iter().zip(&scales).map(|(entry, scale)| entry * scale).collect();
        // The factor 2 covers the roundings of this line and of `room`.
        let share = 2.0 * norm(&largest) * norm(&imbalance) / eigenvalue;
        if share < 1.0 {
            let value = self.value.value() - error(&self.value);
            let worst_value = self.worst_value.value() - error(&self.worst_value);
            Ok(value - share * (value - worst_value).max(0.0))
        } else {
            Err(argmin(largest.iter().zip(&imbalance).map(|(entry, sum)| -entry * sum)))
        }
    }
}
