//! The one rule for a wild value: it lies many ranges outside the range of the earlier ones.

/// Ordinary heavy tails seldom go this many ranges beyond the range, and anything nearer does little harm to a fit.
const RANGES: f64 = 10.0;
/// The range of `n` values may be small by chance, so this over `n^2` is added.
const SMALL_SAMPLE: f64 = 1000.0;

/// How far outside the range of `count` values a wild one lies, at the least.
#[inline]
pub fn least_distance([low, high]: [f64; 2], count: f64) -> f64 {
    (RANGES + SMALL_SAMPLE / (count * count)) * (high - low)
}

/// A range in which no value is wild, with room for rounding.
pub(super) fn tame_range([low, high]: [f64; 2]) -> [f64; 2] {
    let margin = RANGES / 2.0 * (high - low);
    [low - margin, high + margin]
}

/// Whether a value is wild beside `count` others with this range. None is, until they differ.
#[inline]
pub(crate) fn is_wild(value: f64, range @ [low, high]: [f64; 2], count: f64) -> bool {
    let distance = (low - value).max(value - high);
    distance > RANGES * (high - low) && high > low && distance > least_distance(range, count)
}
