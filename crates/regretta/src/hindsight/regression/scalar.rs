//! The least loss of a convex loss of one prediction.

use crate::linalg::{Cholesky, Work};
use crate::models::{Family, Loss};
use crate::numerics::Penalty;

use super::design::Design;
use super::row::Visit;
use super::search::{Goal, MOST_STEPS, Search};
use super::surrogate::Surrogate;
use super::{Row, Solution, Source, path};

/// The passes that a solve's budget allows for, beyond [`Work::BASE`].
pub(super) const PASSES: f64 = 200.0;
/// The steps on a sample. More could run far along a direction in which only the sample is separable.
pub(super) const SAMPLE_STEPS: usize = 7;
/// The first step fits such rows exactly, and the next one sees that. One more makes up for rounding.
const SEPARATING_STEPS: usize = 3;
/// After a step that moves no log-odds by more than this, the gap is of the order of its fourth power.
pub(super) const LAST_MOVE: f64 = 1e-2;
/// A gain below this, if it is no longer falling fast, comes from rows that are being separated.
const STALLED_GAIN: f64 = 1e-8;
/// Rows that can be separated have a slope of 0 in every dual point, which leaves no room to balance it. So
/// rows with slopes below these are set aside in turn: no loss is negative, so a bound on the rest holds for all.
const SETTLED_SLOPES: [f64; 2] = [1e-6, 1e-3];
/// The gap, as a share of the loss, at which the first attempt and the later ones end the search.
pub(super) const FIRST_GAP: f64 = 1e-5;
const LATER_GAP: f64 = 1e-4;
/// The same under a penalty.
const PENALISED_GAP: f64 = 1e-8;

const THOROUGH: Goal = Goal::Minimum { last_move: 1e-7, stalled_gain: 0.0, gap: 0.0 };

fn rough(gap: f64) -> Goal {
    Goal::Minimum { last_move: LAST_MOVE, stalled_gain: STALLED_GAIN, gap }
}

pub(super) fn solve(loss: Loss, penalty: Option<Penalty>, source: Source<'_>, work: &mut Work) -> Solution {
    let mut best = Solution::none(source.columns);
    // With no more rows than columns, labels can nearly always be separated, and showing that needs no exact basis.
    if (loss, penalty.is_none()) == (Loss::Logistic, true)
        && (1..=source.columns).contains(&source.least_rows)
        && let Ok(design) = Design::raw(source, work)
    {
        let mut search = Search::new(design, Surrogate::exact(loss), None);
        search.descend(rough(0.0), SEPARATING_STEPS, work);
        if search.separated {
            search.report(&mut best, work);
            return best;
        }
    }
    let design = if penalty.is_some() { Design::raw } else { Design::conditioned };
    let mut design = match design(source, work) {
        Ok(design) => design,
        Err(unresolved) => return Solution { unresolved, ..best },
    };
    // A sample would pay the penalty of all the rows.
    design.has_sample = penalty.is_none();
    // Rotations take longer than a Gram matrix.
    work.grant(PASSES * penalty.map_or(1.0, |_| 10.0) * (design.cost + Cholesky::cost(source.columns)));
    let mut search = Search::new(design, Surrogate::exact(loss), penalty);
    if Surrogate::has_kinks(loss) {
        path::follow(&mut search, source, &mut best, work);
    } else if penalty.is_none() {
        settle(&mut search, source, &mut best, work);
    } else {
        for goal in [rough(0.0), THOROUGH] {
            if !best.is_within(PENALISED_GAP) && !work.is_spent() {
                search.descend(goal, MOST_STEPS, work);
                search.report(&mut best, work);
            }
        }
    }
    best
}

/// Descends on the sample first, if there is one.
pub(super) fn descend(search: &mut Search<'_>, goal: Goal, work: &mut Work) {
    if search.design.sample_rows().is_some() {
        search.design.is_sampling = true;
        search.descend(goal, SAMPLE_STEPS, work);
        search.accept_step();
    }
    search.design.is_sampling = false;
    search.descend(goal, MOST_STEPS, work);
}

/// For a smooth loss with no penalty, which may have no minimum.
fn settle(whole: &mut Search<'_>, source: Source<'_>, best: &mut Solution, work: &mut Work) {
    let surrogate = whole.surrogate;
    descend(whole, rough(source.gap), work);
    whole.report(best, work);
    if best.is_within(FIRST_GAP) {
        return;
    }
    let weights = whole.model();
    for settled in SETTLED_SLOPES {
        let unsettled = |visit: Visit<'_>| {
            source.scan(&mut |row| {
                let guess = whole.design.coordinates.predict(row, &weights);
                let can_vanish = surrogate.loss.vanishing_side(row.target).is_some();
                if !can_vanish
                    || surrogate.loss.derivatives(guess + row.offset, row.target).0.abs() >= settled
                {
                    visit(&Row { guess, ..*row });
                }
            })
        };
        let design =
            (!work.is_spent()).then(|| Design::conditioned(Source::new(source.columns, &unsettled), work));
        let Some(Ok(design)) = design else { return };
        let mut part = Search::new(design, surrogate, None);
        let mut own = Solution::none(source.columns);
        descend(&mut part, rough(source.gap), work);
        part.report(&mut own, work);
        best.raise(own.unresolved.map_or(Ok(own.lower), Err));
        part.offer_on(source, best);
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
