//! Dense rows for the solvers, and the check that floating point can resolve them.

use std::iter::zip;

use regretta::models::{Feature, Slots};
use regretta::numerics::vector::dot;
use regretta::numerics::{Real, Solution};
use serde::{Deserialize, Serialize};

use super::Fit;

/// A step between two values of a column is fine if it is below this share of the column's reach.
const FINE: f64 = 1e-9;
/// The share of fine steps that chance does not explain.
const TELLING: f64 = 0.02;

/// Gives each feature a column, measured from its value in the first row so that an offset costs no precision.
///
/// A fill value such as 1e20 among ordinary ones rounds them away, and the solvers would then prove bounds for
/// other data than the user's. So it counts each column's steps that are tiny beside its reach.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Frame {
    slots: Slots,
    /// Whether the next row is the one that columns are measured from.
    sets_origin: bool,
    origins: Vec<f64>,
    pub(super) reaches: Vec<f64>,
    /// The last value that was not 0.
    latest: Vec<f64>,
    pub(super) steps: Vec<f64>,
    fine_steps: Vec<f64>,
}

/// Shifts a row by its origins, and counts its steps. Separate arguments tell the compiler that the slices do not
/// overlap, so it vectorises the loop.
#[inline(never)]
fn measure(
    row: &mut [f64],
    origins: &[f64],
    reaches: &mut [f64],
    latest: &mut [f64],
    steps: &mut [f64],
    fine_steps: &mut [f64],
) {
    let ranges = zip(origins, zip(reaches, latest));
    for ((entry, (origin, (reach, latest))), (steps, fine_steps)) in
        zip(zip(row, ranges), zip(steps, fine_steps))
    {
        let value = f64::select(*entry == 0.0, *latest, *entry);
        let step = (value - std::mem::replace(latest, value)).abs();
        *entry -= origin;
        *reach = entry.abs().at_least(*reach);
        let moved = f64::select(step > 0.0, 1.0, 0.0);
        *steps += moved;
        *fine_steps += f64::select(step < FINE * *reach, moved, 0.0);
    }
}

impl Frame {
    /// Columns are raw unless `shifted`.
    pub(super) fn new(shifted: bool) -> Self {
        let [origins, reaches, latest, steps, fine_steps] = [(); 5].map(|()| vec![0.0]);
        Self { slots: Slots::new(false), sets_origin: shifted, origins, reaches, latest, steps, fine_steps }
    }

    pub(super) fn columns(&self) -> usize {
        self.origins.len()
    }

    /// Takes in a row and writes it densely. Returns whether its features were within `limit`.
    #[inline]
    pub(super) fn admit(&mut self, row: &[Feature], limit: usize, dense: &mut Vec<f64>) -> bool {
        let (fits, columns) = (self.slots.admit(row, limit, dense), dense.len());
        if columns > self.columns() {
            for values in [
                &mut self.origins,
                &mut self.reaches,
                &mut self.latest,
                &mut self.steps,
                &mut self.fine_steps,
            ] {
                values.resize(columns, 0.0);
            }
        }
        if std::mem::take(&mut self.sets_origin) {
            self.origins[1..].copy_from_slice(&dense[1..]);
        }
        measure(
            dense,
            &self.origins,
            &mut self.reaches,
            &mut self.latest,
            &mut self.steps,
            &mut self.fine_steps,
        );
        fits
    }

    /// Writes a row that was admitted earlier.
    #[inline]
    pub(super) fn spread(&self, row: &[Feature], dense: &mut Vec<f64>) {
        self.slots.spread(row, dense, |_| {});
        dense.iter_mut().zip(&self.origins).for_each(|(entry, origin)| *entry -= origin);
    }

    /// A feature whose values are too far apart in size to be resolved.
    pub(super) fn unresolved(&self) -> Option<u32> {
        let shares: Vec<f64> =
            self.fine_steps.iter().zip(&self.steps).map(|(fine, all)| fine / all.max(1.0)).collect();
        self.slots
            .raw_weights(&shares)
            .1
            .into_iter()
            .find(|&(_, share)| share > TELLING)
            .map(|(feature, _)| feature)
    }

    /// A solution on dense rows as a model on the raw features. Its lower bound needs every feature resolved.
    pub(super) fn fit(&self, solution: &Solution) -> Fit {
        let (intercept, weights) = self.slots.raw_weights(&solution.weights);
        Fit {
            intercept: intercept - dot(&solution.weights, &self.origins),
            weights,
            lower: if self.unresolved().is_some() { 0.0 } else { solution.lower },
            upper: solution.upper,
            separable: false,
        }
    }
}
