//! The stored form of a [`Summary`], which also reads the rounded sums of version 0.1.0.

use std::iter::zip;
use std::sync::OnceLock;

use crate::models::{Objective, Slots};
use serde::Deserialize;

use super::cells::Cells;
use super::dual::Tangents;
use super::gram::Gram;
use super::placement::{CELLS_PER_TARGET, Placement, Voter};
use super::summary::{Inherited, Narrow, Summary};

/// Rounded sums are not trusted with a column whose values differ in size by more than this factor.
const WIDEST_RANGE: f64 = 1e9;
/// Nor with one that has more than this share of steps too fine for that range: chance does not explain it.
const FINE_STEPS: f64 = 0.02;
/// Nor with one of which the others leave less than this share of its square, unless it is an indicator.
const LEAST_PIVOT: f64 = 1e-12;

#[derive(Deserialize)]
pub(super) struct Stored {
    objective: Objective,
    rounds: u64,
    tangents: Option<Tangents>,
    exact: Option<(Slots, Narrow)>,
    /// Absent from version 0.1.0, which has `narrow` in place of `exact`.
    inherited: Option<Inherited>,
    narrow: Option<(Frame, RoundedSums)>,
}

/// What version 0.1.0 knew of each column, which it measured from an origin.
#[derive(Deserialize)]
struct Frame {
    slots: Slots,
    origins: Vec<f64>,
    reaches: Vec<f64>,
    /// The last value that was not 0, and how often that changed.
    latest: Vec<f64>,
    steps: Vec<f64>,
    fine_steps: Vec<f64>,
}

#[derive(Deserialize)]
enum RoundedSums {
    /// `residual + sum_i pivot_i (u_i + sum_{k > i} upper_ik u_k - target_i)^2`.
    Squares {
        pivots: Vec<f64>,
        upper: Vec<Vec<f64>>,
        targets: Vec<f64>,
        energies: Vec<f64>,
        residual: f64,
    },
    Cells {
        sums: Vec<Vec<f64>>,
        total: Vec<f64>,
    },
}

impl Frame {
    /// Whether every array has the length that the columns call for.
    fn fits(&self, sums: &RoundedSums) -> bool {
        let columns = self.slots.columns();
        let are_whole = |arrays: &[&Vec<f64>]| arrays.iter().all(|array| array.len() == columns);
        let sums_fit = match sums {
            RoundedSums::Squares { pivots, upper, targets, energies, .. } => {
                are_whole(&[pivots, targets, energies]) && upper.iter().map(Vec::len).eq((0..columns).rev())
            }
            RoundedSums::Cells { sums, total } => {
                are_whole(&[total])
                    && sums.len() == 2 * CELLS_PER_TARGET
                    && sums.iter().all(|sum| sum.len() <= columns)
            }
        };
        sums_fit
            && columns <= Slots::NARROW + 1
            && are_whole(&[&self.origins, &self.reaches, &self.latest, &self.steps, &self.fine_steps])
    }

    /// Whether nothing shows that rounding took something that matters.
    fn trusts(&self, sums: &RoundedSums) -> bool {
        let has_fine_steps = zip(&self.fine_steps, &self.steps).any(|(fine, all)| *fine > FINE_STEPS * all);
        let has_far_values =
            zip(&self.reaches, &self.latest).any(|(reach, latest)| *reach > WIDEST_RANGE * latest.abs());
        let has_lost_column = match sums {
            RoundedSums::Squares { pivots, energies, .. } => zip(zip(pivots, energies), &self.steps)
                .any(|((pivot, energy), steps)| *pivot < LEAST_PIVOT * energy && *steps > 1.0),
            RoundedSums::Cells { .. } => false,
        };
        !(has_fine_steps || has_far_values || has_lost_column)
    }

    fn convert(&self, sums: RoundedSums) -> Narrow {
        match sums {
            RoundedSums::Squares { pivots, upper, targets, residual, .. } => {
                let mut gram = Gram::default();
                for (index, (pivot, (upper, target))) in zip(pivots, zip(upper, targets)).enumerate() {
                    let entries = zip(index.., [1.0].into_iter().chain(upper));
                    // Only the first row has an intercept, through which the origins come back.
                    let origins = self.origins.iter().copied().enumerate().filter(|_| index == 0);
                    let scale = pivot.sqrt();
                    gram.add(
                        entries.chain(origins).map(|(column, entry)| (column, scale * entry)),
                        scale * target,
                    );
                }
                gram.add(std::iter::empty(), residual.sqrt());
                Narrow::Squares(gram)
            }
            RoundedSums::Cells { sums, total } => {
                let count = total.first().copied().unwrap_or(0.0);
                let voters = zip(zip(&total, &self.origins), zip(&self.latest, &self.steps)).skip(1).map(
                    |((total, origin), (&level, &steps))| Voter {
                        total: total + count * origin,
                        level,
                        has_many_values: steps > 1.0,
                    },
                );
                let mut cells = Cells::continuing(Placement::continuing(count, voters.collect()));
                for (key, mut sums) in sums.into_iter().enumerate().filter(|(_, sums)| !sums.is_empty()) {
                    let count = sums[0];
                    let mut products: Vec<f64> = self.origins.iter().map(|origin| origin * count).collect();
                    let mut errors: Vec<f64> = zip(&self.origins, &products)
                        .map(|(origin, product)| origin.mul_add(count, -product))
                        .collect();
                    for part in [&mut sums, &mut products, &mut errors] {
                        cells.add(key, part);
                    }
                }
                Narrow::Cells(cells)
            }
        }
    }
}

impl TryFrom<Stored> for Summary {
    type Error = &'static str;

    fn try_from(stored: Stored) -> Result<Self, Self::Error> {
        let Stored { objective, rounds, mut tangents, mut exact, inherited, narrow } = stored;
        let mut inherited = inherited.unwrap_or(Inherited { rounds, is_left_out: false });
        if let Some((frame, sums)) = narrow {
            if !frame.fits(&sums) {
                return Err("the summary's sums do not match its columns");
            }
            inherited.is_left_out = !frame.trusts(&sums);
            let sums = if inherited.is_left_out { Narrow::new(objective.loss) } else { frame.convert(sums) };
            if inherited.is_left_out {
                tangents = tangents.map(|_| Tangents::default());
            }
            exact = Some((frame.slots, sums));
        }
        Ok(Self { objective, rounds, exact, tangents, inherited, solved: OnceLock::new() })
    }
}
