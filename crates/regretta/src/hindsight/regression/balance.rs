//! The check of a dual point against unbounded weights.
//!
//! There the lines of a dual point bound nothing unless their slopes cancel exactly, which rounded ones never do. So
//! it proves that slopes which do cancel lie within each slope's room in the domain, and pays for the way to them.

use std::iter::zip;

use crate::models::{Family, Loss};
use crate::numerics::vector::{argmin, dot, norm};

use super::Term;
use super::dual::Line;
use super::factor::{Triangle, add_outer, least_eigenvalue, zeros};
use super::rounding::{CompensatedSum, sum_error};

/// A column with less room than this, in all, is lost in underflow.
const LEAST_ROOM: f64 = 1e-200;

#[derive(Clone, Copy, Default)]
struct Column {
    imbalance: CompensatedSum,
    /// Its largest magnitude among the rows that have room.
    largest: f64,
    /// The sum of its magnitudes, each times what the row's line loses at the worse end of its room.
    exposure: f64,
}

pub(super) struct Balance {
    rows: u64,
    columns: Vec<Column>,
    /// The Gram matrix of the rows, each weighted by its room.
    room: Triangle,
    /// The sum of the lines' intercepts.
    value: CompensatedSum,
}

impl Balance {
    pub(super) fn new(columns: usize) -> Self {
        Self {
            rows: 0,
            columns: vec![Column::default(); columns],
            room: zeros(columns),
            value: CompensatedSum::default(),
        }
    }

    /// Adds the line of a row whose positions rise and whose entries are right to a few roundings.
    pub(super) fn add(&mut self, loss: Loss, row: &[Term], line: Line) {
        let weight = line.weight;
        let (least, greatest) = loss.slopes(line.target);
        let slope = line.slope.clamp(least, greatest);
        let reach = (slope - least).min(greatest - slope).min(1.0 + slope.abs()) / 2.0;
        let ends = [slope - reach, slope + reach];
        let room = (slope - ends[0]).min(ends[1] - slope);
        let intercept = line.intercept(loss, slope);
        let fall = |end: f64| {
            let terms = zip(intercept, line.intercept(loss, end));
            terms.map(|(here, there)| here - there + sum_error(0) * (here.abs() + there.abs())).sum::<f64>()
        };
        let worst_fall = fall(ends[0]).max(fall(ends[1])).max(0.0);

        self.rows += 1;
        intercept.into_iter().for_each(|term| self.value.add(weight * term));
        self.value.add(-weight * (slope.abs() + room) * line.offset_error);
        for &(position, value) in row {
            let column = &mut self.columns[position];
            column.imbalance.add(weight * slope * value);
            if room > 0.0 {
                column.largest = column.largest.max(value.abs());
                column.exposure += weight * worst_fall * value.abs();
            }
        }
        if room > 0.0 {
            add_outer(&mut self.room, weight * room, row);
        }
    }

    /// A lower bound on the loss of every model, or the position that stands in the way of one.
    pub(super) fn lower_bound(mut self) -> Result<f64, usize> {
        let diagonal = || self.room.iter().enumerate().map(|(index, row)| row[index]);
        if let Some(position) = diagonal().position(|room| !(LEAST_ROOM..f64::INFINITY).contains(&room)) {
            return Err(position);
        }
        let scales: Vec<f64> = diagonal().map(|room| 1.0 / room.sqrt()).collect();
        for (row, scale) in zip(&mut self.room, &scales) {
            zip(row, &scales).for_each(|(entry, other)| *entry = *entry * scale * other);
        }
        let scaled = |part: &dyn Fn(&Column) -> f64| -> Vec<f64> {
            zip(&self.columns, &scales).map(|(column, scale)| part(column) * scale).collect()
        };
        let imbalance =
            scaled(&|column| column.imbalance.value().abs() + column.imbalance.allowance(self.rows));
        let largest = scaled(&|column| column.largest);
        let repair = self.repair(&imbalance)?;
        // The factors of 2 cover the roundings of all that these bounds were made from.
        if 2.0 * dot(&largest, &repair) < 1.0 {
            let cost = 2.0 * dot(&scaled(&|column| column.exposure), &repair);
            Ok(self.value.value() - self.value.allowance(2 * self.rows) - cost)
        } else {
            Err(argmin(zip(largest, repair).map(|(entry, change)| -entry * change)))
        }
    }

    /// Bounds on the entries of `room^-1 imbalance`, once `room` has a unit diagonal.
    fn repair(&self, imbalance: &[f64]) -> Result<Vec<f64>, usize> {
        let entry_error = sum_error(self.rows);
        let length = norm(imbalance) / least_eigenvalue(&self.room, entry_error)?;
        let size = imbalance.len();
        let bound = |(index, own): (usize, &f64)| {
            let entry =
                |other: usize| self.room[index.max(other)][index.min(other)] - f64::from(other == index);
            let coupling = (0..size).map(|other| entry(other).powi(2)).sum::<f64>().sqrt();
            (own + (coupling + entry_error * (size as f64).sqrt()) * length).min(length)
        };
        Ok(imbalance.iter().enumerate().map(bound).collect())
    }
}
