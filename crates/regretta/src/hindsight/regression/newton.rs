//! The least loss with no ridge and no radius, for a convex loss of one prediction.

use std::iter::zip;

use crate::models::{Family, Loss};

use super::search::Search;
use super::surrogate::{NARROWING, Surrogate};
use super::{Scan, Solution};

/// A gain below this, if it is no longer falling fast, comes from rows that are being separated.
const STALLED_GAIN: f64 = 1e-8;
/// Rows that can be separated have a slope of 0 in every dual point, which leaves no room to balance it. So
/// rows with slopes below these are set aside in turn: no loss is negative, so a bound on the rest holds for all.
const SETTLED_SLOPES: [f64; 2] = [1e-6, 1e-3];
/// The gap, as a share of the loss, at which the first attempt and the later ones end the search.
const FIRST_GAP: f64 = 1e-5;
const LATER_GAP: f64 = 1e-4;
/// The same for a loss with kinks, where each further digit costs a few passes.
const SMOOTHED_GAP: f64 = 1e-6;
/// A gain below this share of the loss is lost in its rounding.
const HIDDEN_GAIN: f64 = 1e-14;

pub(super) fn solve<E>(loss: Loss, columns: usize, scan: Scan<'_, E>) -> Result<Solution, E> {
    let search = Search::new(Surrogate::exact(loss), columns, scan)?;
    if Surrogate::has_kinks(loss) {
        follow_path(search, columns, scan)
    } else {
        settle(search, columns, scan)
    }
}

/// Minimises ever closer stand-ins. Each one's slopes are strictly inside the loss's own, so they are a dual point.
fn follow_path<E>(mut search: Search, columns: usize, scan: Scan<'_, E>) -> Result<Solution, E> {
    let mut best = Solution::none(columns);
    search.offer(&mut best, scan)?;
    let distance = search.total(|prediction, target| (prediction - target).abs(), scan)?;
    let error_size = distance / search.total(|_, _| 1.0, scan)?;
    let mut earlier: Option<Vec<f64>> = None;
    let mut last_gap = f64::INFINITY;
    for surrogate in Surrogate::narrowing(search.surrogate.loss, error_size) {
        if best.is_within(SMOOTHED_GAP) {
            break;
        }
        search.surrogate = surrogate;
        search.value = f64::INFINITY;
        search.descend(HIDDEN_GAIN * best.upper, scan)?;
        search.offer(&mut best, scan)?;
        best.raise(search.lower_bound(scan)?);
        // Rounding has taken over once a narrower stand-in no longer helps.
        let gap = best.upper - best.lower;
        if gap > 0.99 * last_gap && best.lower > 0.0 {
            break;
        }
        last_gap = gap;
        // Near a kink the minimum moves in proportion to the width.
        if let Some(before) = earlier.replace(search.weights.clone()) {
            zip(&mut search.weights, before)
                .for_each(|(weight, before)| *weight += NARROWING * (*weight - before));
        }
    }
    Ok(best)
}

/// For a smooth loss, which may have no minimum.
fn settle<E>(mut whole: Search, columns: usize, scan: Scan<'_, E>) -> Result<Solution, E> {
    let mut best = Solution::none(columns);
    whole.descend(STALLED_GAIN, scan)?;
    whole.report(&mut best, scan)?;
    if best.is_within(FIRST_GAP) {
        return Ok(best);
    }
    for settled in SETTLED_SLOPES {
        let mut entries = Vec::new();
        let unsettled: Scan<'_, E> = &mut |visit| {
            scan(&mut |row| {
                let can_vanish = whole.surrogate.loss.vanishing_side(row.target).is_some();
                if !can_vanish || whole.line(row, &mut entries).slope.abs() >= settled {
                    visit(row);
                }
            })
        };
        let mut part = Search::new(whole.surrogate, columns, unsettled)?;
        part.descend(STALLED_GAIN, unsettled)?;
        best.raise(part.lower_bound(unsettled)?);
        part.offer(&mut best, scan)?;
        if best.is_within(LATER_GAP) {
            return Ok(best);
        }
    }
    if whole.coordinates.unresolved.is_none() {
        // A row with a huge value can matter even with a tiny slope, which takes many more steps to find.
        whole.descend(0.0, scan)?;
        whole.report(&mut best, scan)?;
    }
    Ok(best)
}
