//! What the filter does about a wild value in a column, and about a column that changes its scale.
//!
//! One row with a huge value would fix its column's weight for good, and a weight fitted to rounding errors is huge
//! itself. So a jump is *masked*, which puts the column's mean in its place, unless the targets bear it out. A column
//! whose scale has changed for good is *restarted*, and its weight learnt afresh.

use super::column_ranges::FIRST_WINDOW;
use super::{Estimate, Filter};
use crate::models::Feature;
use crate::models::losses::Family;

/// A weight is significant at this many standard errors, which chance reaches once in 15,000 times.
const SIGNIFICANT: f64 = 4.0;
/// A run of this many jumps is a change of scale.
const LASTING: u64 = 3;
/// After this many windows a column's scale is established, and not that of one wild value.
const ESTABLISHED: u64 = 3;
/// Measured from an origin this many times its size, a value has lost most of its digits.
const DISTANT_ORIGIN: f64 = 1e9;

impl Filter {
    /// A column's weight, if it is significantly different from 0.
    fn significant_weight(&self, column: usize) -> Option<f64> {
        let squares = self.block.squares();
        let mut unit = vec![0.0; squares.columns()];
        unit[column] = 1.0;
        let (weight, variance) = squares.forecast(&mut unit);
        let noise = if self.loss.likelihood().is_least_squares() {
            squares.residual() / self.rounds as f64
        } else {
            1.0
        };
        // Few values leave too small a residual to judge by.
        let is_judged = self.moments.moved[column] >= FIRST_WINDOW as f64;
        (is_judged && weight.abs() > SIGNIFICANT * (variance * noise).sqrt()).then_some(weight)
    }

    /// Whether the row just estimated is the first in which some feature of the block varies, as in a new category.
    pub(in crate::models) fn is_novel(&self, estimate: &Estimate) -> bool {
        let mut columns = estimate.dense.iter().zip(&self.moments.moved).skip(1);
        (!self.wide && !estimate.rest.features.is_empty())
            || columns.any(|(&value, &moved)| value != 0.0 && moved == 0.0)
    }

    /// Lists the row's jumps. Masks each whose weight may be noise, or whose column has jumped in vain before.
    #[inline(never)]
    pub(super) fn mask_jumps(&self, estimate: &mut Estimate) {
        let Estimate { dense, jumps, .. } = estimate;
        jumps.extend(self.ranges.jumps(dense, &self.moments).map(|column| (column, dense[column])));
        for &(column, _) in jumps.iter() {
            if self.ranges.history(column).jumps > 0 || self.significant_weight(column).is_none() {
                dense[column] = self.moments.means[column];
            }
        }
    }

    /// Decides, now that the target is known, how each jump is learnt. Returns the columns whose scale has changed.
    #[cold]
    pub(super) fn judge_jumps(
        &mut self,
        row: &[Feature],
        estimate: &mut Estimate,
        target: f64,
    ) -> Vec<usize> {
        let jumps = std::mem::take(&mut estimate.jumps);
        let weights: Vec<Option<f64>> =
            jumps.iter().map(|&(column, _)| self.significant_weight(column)).collect();
        let mut effect = 0.0;
        for (&(column, value), weight) in jumps.iter().zip(&weights) {
            estimate.dense[column] = self.moments.means[column];
            effect += weight.unwrap_or(0.0) * (value - self.moments.means[column]);
        }
        let error = target - self.estimate_margin(self.loss, estimate);
        // A label cannot bear out the size of a jump.
        let is_borne_out = self.loss.likelihood().is_least_squares() && (error - effect).abs() < error.abs();
        let mut rescaled = Vec::new();
        let mut restarted = Vec::new();
        for (&(column, value), weight) in jumps.iter().zip(&weights) {
            let has_jumped = self.ranges.history(column).jumps > 0;
            let origin = -self.slots.blank()[column];
            if weight.is_some() && is_borne_out {
                estimate.dense[column] = value;
                rescaled.push(column);
            } else if self.ranges.count_jump(column, self.rounds) >= LASTING {
                estimate.dense[column] = 0.0;
                restarted.push((column, self.slots.raw_value(row, column)));
            } else if weight.is_none() && has_jumped {
                // Its small values explain nothing, so the jumps may be all that the column has to say.
                estimate.dense[column] = value - self.moments.means[column];
                restarted.push((column, origin + self.moments.means[column]));
            }
        }
        self.restart(&restarted, &mut rescaled);
        self.estimate_margin(self.loss, estimate);
        rescaled
    }

    /// Ends the columns' windows, and restarts those whose values have become far smaller than they were.
    #[inline(never)]
    pub(super) fn restart_collapsed(&mut self, row: &[Feature], dense: &[f64], rescaled: &mut Vec<usize>) {
        let mut restarted = Vec::new();
        for (column, &value) in dense.iter().enumerate().skip(1) {
            let has_collapsed = self.ranges.end_window(column, value)
                && self.is_dense(column)
                && (self.ranges.history(column).windows > ESTABLISHED
                    || self.significant_weight(column).is_none());
            let has_lost_digits = self.rounds == FIRST_WINDOW && {
                let size = self.slots.raw_value(row, column).abs();
                size > 0.0 && DISTANT_ORIGIN * size < self.slots.blank()[column].abs()
            };
            if has_collapsed || has_lost_digits {
                restarted.push((column, self.slots.raw_value(row, column)));
            }
        }
        self.restart(&restarted, rescaled);
    }

    /// Forgets each of these columns, measures it from a new origin, and adds it to `rescaled`.
    fn restart(&mut self, origins: &[(usize, f64)], rescaled: &mut Vec<usize>) {
        if origins.is_empty() {
            return;
        }
        let squares = self.block.settled();
        let weights = squares.weights();
        let columns: Vec<usize> = origins.iter().map(|&(column, _)| column).collect();
        *squares = squares.without(&columns);
        // What a column adds at its new origin is unknown, so the level is as uncertain as after one row.
        squares.limit_first_pivot(1.0 / self.loss.deviance_factor());
        for &(column, origin) in origins {
            self.offset += weights[column] * self.moments.means[column];
            self.slots.set_origin(column, origin);
            self.moments.restart(column);
            self.ranges.restart(column);
        }
        rescaled.extend(columns);
    }
}
