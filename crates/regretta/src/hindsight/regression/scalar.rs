//! The least loss of a convex loss of one prediction.

use std::iter::zip;

use crate::linalg::Work;
use crate::models::{Family, Loss};
use crate::numerics::Penalty;

use super::design::Design;
use super::search::{Goal, MOST_STEPS, Search};
use super::surrogate::{NARROWING, Surrogate};
use super::{Row, Scan, Solution};

/// The passes that a solve's budget allows for, beyond [`Work::BASE`].
pub(super) const PASSES: f64 = 200.0;
/// The steps on a sample. More could run far along a direction in which only the sample is separable.
pub(super) const SAMPLE_STEPS: usize = 7;
/// After a step that moves no log-odds by more than this, the gap is of the order of its fourth power.
pub(super) const LAST_MOVE: f64 = 1e-2;
/// The same as a share of the errors' size, for a loss whose curvature jumps.
const LAST_PIECEWISE_MOVE: f64 = 1e-4;
/// A gain below this, if it is no longer falling fast, comes from rows that are being separated.
const STALLED_GAIN: f64 = 1e-8;
/// Rows that can be separated have a slope of 0 in every dual point, which leaves no room to balance it. So
/// rows with slopes below these are set aside in turn: no loss is negative, so a bound on the rest holds for all.
const SETTLED_SLOPES: [f64; 2] = [1e-6, 1e-3];
/// The gap, as a share of the loss, at which the first attempt and the later ones end the search.
pub(super) const FIRST_GAP: f64 = 1e-5;
const LATER_GAP: f64 = 1e-4;
/// The same under a penalty, and for a loss with kinks, where each further digit costs a few passes.
const PENALISED_GAP: f64 = 1e-8;
const SMOOTHED_GAP: f64 = 1e-6;
/// From this stand-in on a bound is taken from each, as rounding may keep all from getting close.
const NARROW: usize = 6;

const ROUGH: Goal = Goal::Minimum { last_move: LAST_MOVE, stalled_gain: STALLED_GAIN };
const THOROUGH: Goal = Goal::Minimum { last_move: 1e-7, stalled_gain: 0.0 };

pub(super) fn solve(
    loss: Loss,
    penalty: Option<Penalty>,
    columns: usize,
    scan: Scan<'_>,
    work: &mut Work,
) -> Solution {
    let mut best = Solution::none(columns);
    let design = if penalty.is_some() { Design::raw } else { Design::conditioned };
    let Some(design) = design(columns, scan, work) else { return best };
    // Rotations take longer than a Gram matrix.
    work.grant(
        PASSES * penalty.map_or(1.0, |_| 10.0) * (design.cost + crate::linalg::Cholesky::cost(columns)),
    );
    let mut search = Search::new(design, Surrogate::exact(loss), penalty);
    if Surrogate::has_kinks(loss) {
        follow_path(&mut search, penalty.is_none(), &mut best, work);
    } else if penalty.is_none() {
        settle(&mut search, columns, scan, &mut best, work);
    } else {
        for goal in [ROUGH, THOROUGH] {
            if !best.is_within(PENALISED_GAP) && !work.is_spent() {
                search.descend(goal, MOST_STEPS, work);
                search.report(&mut best, work);
            }
        }
    }
    best
}

/// Descends on the sample first, if there is one.
fn descend(search: &mut Search<'_>, goal: Goal, may_sample: bool, work: &mut Work) {
    if may_sample && search.design.sample_rows().is_some() {
        search.design.is_sampling = true;
        search.descend(goal, SAMPLE_STEPS, work);
        search.weights = search.model();
    }
    search.design.is_sampling = false;
    search.descend(goal, MOST_STEPS, work);
}

/// Minimises ever closer stand-ins. Each one's slopes are strictly inside the loss's own, so they are a dual point.
fn follow_path(search: &mut Search<'_>, is_free: bool, best: &mut Solution, work: &mut Work) {
    let loss = search.surrogate.loss;
    search.design.is_sampling = is_free;
    let error_size = search.error_size(work);
    // The sample's best model is about this far from that of all rows.
    let sample_error = match search.design.sample_rows().filter(|_| is_free) {
        Some(rows) => error_size * (search.design.coordinates.len() as f64 / rows as f64).sqrt(),
        None => f64::INFINITY,
    };
    let mut is_curved = false;
    let mut earlier: Option<Vec<f64>> = None;
    let mut last_gap = f64::INFINITY;
    for (index, surrogate) in Surrogate::narrowing(loss, error_size).enumerate() {
        let width = surrogate.width.unwrap_or(0.0);
        // A loss that is itself curved over much of this width may need no stand-in.
        if !is_curved && loss.derivatives(width / 4.0, 0.0).1 > 0.0 {
            is_curved = true;
            let weights = search.weights.clone();
            search.surrogate = Surrogate::exact(loss);
            let goal = Goal::Minimum { last_move: LAST_PIECEWISE_MOVE * width, stalled_gain: f64::INFINITY };
            descend(search, goal, is_free, work);
            search.report(best, work);
            search.weights = weights;
        }
        if best.is_within(SMOOTHED_GAP) || (work.is_spent() && best.upper.is_finite()) {
            break;
        }
        search.surrogate = surrogate;
        search.design.is_sampling = width > sample_error;
        search.descend(
            Goal::Path { gap: if index < NARROW { SMOOTHED_GAP } else { f64::INFINITY } },
            MOST_STEPS,
            work,
        );
        if (search.is_close && !search.design.is_sampling) || index >= NARROW || work.is_spent() {
            search.design.is_sampling = false;
            search.report(best, work);
            // Rounding has taken over once a narrower stand-in no longer helps.
            let gap = best.upper - best.lower;
            if gap > 0.99 * std::mem::replace(&mut last_gap, gap) && best.lower > 0.0 {
                break;
            }
        }
        search.weights = search.model();
        // Near a kink the minimum moves in proportion to the width. Such a guess could leave a ball.
        if let Some(before) = earlier.replace(search.weights.clone()).filter(|_| is_free) {
            zip(&mut search.weights, before)
                .for_each(|(weight, before)| *weight += NARROWING * (*weight - before));
        }
    }
}

/// For a smooth loss with no penalty, which may have no minimum.
fn settle(whole: &mut Search<'_>, columns: usize, scan: Scan<'_>, best: &mut Solution, work: &mut Work) {
    let surrogate = whole.surrogate;
    descend(whole, ROUGH, true, work);
    whole.report(best, work);
    if best.is_within(FIRST_GAP) || whole.design.coordinates.unresolved.is_some() && work.is_spent() {
        return;
    }
    let weights = whole.model();
    for settled in SETTLED_SLOPES {
        let unsettled = |visit: &mut dyn FnMut(&Row<'_>)| {
            scan(&mut |row| {
                let guess = whole.design.coordinates.predict(row, &weights);
                let can_vanish = surrogate.loss.vanishing_side(row.target).is_some();
                if !can_vanish
                    || surrogate.loss.derivatives(guess + row.offset, row.target).0.abs() >= settled
                {
                    visit(&Row { guess, ..*row });
                }
            })
        };
        let design = (!work.is_spent()).then(|| Design::conditioned(columns, &unsettled, work));
        let Some(design) = design.flatten() else { return };
        let mut part = Search::new(design, surrogate, None);
        let mut own = Solution::none(columns);
        descend(&mut part, ROUGH, true, work);
        part.report(&mut own, work);
        best.raise(own.unresolved.map_or(Ok(own.lower), Err));
        let (model, mut value) = (part.model(), 0.0);
        let is_read = scan(&mut |row| {
            let prediction = part.design.coordinates.predict(row, &model);
            value += row.weight * surrogate.loss.value(prediction + row.offset, row.target);
        });
        if is_read {
            best.offer(own.weights, value);
        }
        if best.is_within(LATER_GAP) {
            return;
        }
    }
    if whole.design.coordinates.unresolved.is_none() && !work.is_spent() {
        // A row with a huge value can matter even with a tiny slope, which takes many more steps to find.
        whole.descend(THOROUGH, MOST_STEPS, work);
        whole.report(best, work);
    }
}
