//! The least loss of a loss with kinks, by ever closer smooth stand-ins.
//!
//! Each one's slopes are strictly inside the loss's own, so they are a dual point.

use std::iter::zip;

use crate::linalg::kernels::{LANES, dispatch};
use crate::linalg::{Cholesky, Work};

use super::design::Design;
use super::exact::ExactRow;
use super::row::{RowBuffer, Visit};
use super::scalar::descend;
use super::search::{Goal, Search};
use super::surrogate::Surrogate;
use super::{Row, Solution, Source};

/// A stand-in takes about five steps. One that takes this many is lost in rounding.
const MOST_STEPS: usize = 60;
/// For a loss whose curvature jumps, the last step moves no prediction by more than this share of the errors' size.
const LAST_MOVE: f64 = 1e-4;
/// The best model's predictions are seldom further from a stand-in's than this many widths, and this many standard
/// errors.
const BAND_WIDTHS: f64 = 2.0;
const BAND_ERRORS: f64 = 10.0;
/// Pooling the rows beyond that band is worth its two passes once the band is this share of the errors' size.
const NARROW_BAND: f64 = 0.5;
/// The passes allowed for going back to a wider stand-in when the work is spent.
const LAST_PASSES: f64 = 30.0;

pub(super) fn follow(search: &mut Search<'_>, source: Source<'_>, best: &mut Solution, work: &mut Work) {
    search.design.is_sampling = true;
    let error_size = search.error_size(work);
    follow_from(error_size, search, source, best, work);
}

fn follow_from(
    error_size: f64,
    search: &mut Search<'_>,
    source: Source<'_>,
    best: &mut Solution,
    work: &mut Work,
) {
    let (loss, positions) = (search.surrogate.loss, search.design.coordinates.len());
    let sample_error =
        search.design.sample_rows().map(|rows| error_size * (positions as f64 / rows as f64).sqrt());
    let (mut may_be_exact, mut may_pool) = (true, search.design.is_tall());
    let mut passed = Vec::new();
    for surrogate in Surrogate::narrowing(loss, error_size) {
        let width = surrogate.width.unwrap_or(0.0);
        // A loss that is itself curved over much of this width may need no stand-in.
        if may_be_exact && loss.derivatives(width / 4.0, 0.0).1 > 0.0 {
            may_be_exact = false;
            let weights = search.weights.clone();
            search.surrogate = Surrogate::exact(loss);
            descend(
                search,
                Goal::Minimum { last_move: LAST_MOVE * width, stalled_gain: f64::INFINITY, gap: 0.0 },
                work,
            );
            search.report(best, work);
            if best.is_within(source.gap) {
                return;
            }
            search.weights = weights;
        }
        let noise = sample_error.filter(|&error| width > error);
        (search.surrogate, search.design.is_sampling) = (surrogate, noise.is_some());
        search.descend(Goal::Path { gap: source.gap }, MOST_STEPS, work);
        let model = search.model();
        passed.push((surrogate, search.gap, model.clone()));
        if (search.gap <= source.gap && noise.is_none()) || work.is_spent() {
            break;
        }
        let own_error = (width * error_size * positions as f64 / search.design.rows as f64).sqrt();
        let band = BAND_WIDTHS * width + BAND_ERRORS * noise.unwrap_or(own_error);
        if may_pool && band <= NARROW_BAND * error_size {
            may_pool = false;
            solve_pooled(search, band, source, best, work);
            if best.is_within(source.gap) {
                return;
            }
        }
        search.accept_step();
    }
    search.design.is_sampling = false;
    search.report(best, work);
    // A narrow stand-in may leave its slopes too little room to be balanced, and a wider one then proves more.
    work.extend_to(LAST_PASSES * (search.design.cost + Cholesky::cost(positions)));
    for (surrogate, gap, weights) in passed.into_iter().rev() {
        if best.is_within((2.0 * gap).clamp(source.gap, 0.5)) || work.is_spent() {
            break;
        }
        (search.surrogate, search.weights) = (surrogate, weights);
        search.descend(Goal::Path { gap: f64::INFINITY }, MOST_STEPS, work);
        search.report(best, work);
    }
}

/// Solves with the rows on each side of a band around the kink pooled, which can only lower the least loss, and does
/// not if they stay on their side. This is the preprocessing of Portnoy and Koenker.
fn solve_pooled(whole: &Search<'_>, band: f64, source: Source<'_>, best: &mut Solution, work: &mut Work) {
    let (model, columns, coordinates) = (whole.model(), source.columns, &whole.design.coordinates);
    let pooled = |visit: Visit<'_>| {
        let mut sides: [ExactRow<2>; 2] = Default::default();
        let mut dense = vec![0.0; (columns + 1).next_multiple_of(LANES)];
        let is_read = source.scan(&mut |row| {
            let guess = coordinates.predict(row, &model);
            let is_plain = (row.weight, row.count, row.target, row.offset_error) == (1.0, 1.0, 0.0, 0.0);
            if !is_plain || (guess + row.offset).abs() <= band {
                return visit(&Row { guess, ..*row });
            }
            dense.fill(0.0);
            (dense[0], dense[1]) = (row.offset, row.first);
            row.features.iter().for_each(|&(index, value)| dense[index as usize + 2] = value);
            let sums = &mut sides[usize::from(guess + row.offset > 0.0)];
            dispatch(
                #[inline(always)]
                || {
                    for (band, terms) in zip(0.., dense.as_chunks().0) {
                        sums.add_band(band, *terms);
                    }
                },
            );
        });
        let buffer = &mut RowBuffer::default();
        for sums in sides.iter().filter(|sums| sums.rounded(1) > 0.0) {
            let row = Row::mean(sums, columns, 0.0, 0.0, buffer);
            visit(&Row { guess: coordinates.predict(&row, &model), ..row });
        }
        is_read
    };
    let Ok(mut design) = Design::conditioned(Source::new(columns, &pooled), work) else { return };
    // A sample would miss the pooled rows.
    design.has_sample = false;
    let (mut part, mut own) = (Search::new(design, whole.surrogate, None), Solution::none(columns));
    follow_from(band / 10.0, &mut part, Source::new(columns, &pooled), &mut own, work);
    best.raise(Ok(own.lower));
    part.offer_on(source, best);
}
