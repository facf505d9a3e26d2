//! The one rule for a wild value: it lies many ranges outside the range of the earlier ones.

/// Ordinary heavy tails seldom go this many ranges beyond the range, and anything nearer does little harm to a fit.
const RANGES: f64 = 10.0;
/// The range of `n` values may be small by chance, so this over `n^2` is added.
const SMALL_SAMPLE: f64 = 1000.0;
/// A target is doubted from this far on, with its own allowance for few values. It is only held back, which costs
/// little, while its pull on a fit grows with its square.
const FAR: [f64; 2] = [0.5, 200.0];

/// How far a value lies outside a range. It is negative inside.
#[inline]
pub(super) fn distance(value: f64, [low, high]: [f64; 2]) -> f64 {
    (low - value).max(value - high)
}

/// Whether a target is far from `count` others with this range. None is, until they differ.
#[inline]
pub(super) fn is_far(target: f64, range @ [low, high]: [f64; 2], count: f64) -> bool {
    high > low && distance(target, range) > (FAR[0] + FAR[1] / (count * count)) * (high - low)
}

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
    let distance = distance(value, range);
    distance > RANGES * (high - low) && high > low && distance > least_distance(range, count)
}
