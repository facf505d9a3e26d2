//! What one round's forecasts say by themselves.

use serde::{Deserialize, Serialize};

use super::Fading;

/// A wild forecast is this many times farther from the median than the others are, and than the targets have been.
const WILD: f64 = 100.0;
/// The targets that it takes to know how far from the median they are. Until then their size stands in.
pub(super) const FIRST_TARGETS: u64 = 5;

/// The forecasts that are present, each with its forecaster, by rising value.
pub(super) fn ranked(forecasts: &[Option<f64>]) -> Vec<(usize, f64)> {
    let mut ranked = Vec::with_capacity(forecasts.len());
    ranked.extend(forecasts.iter().enumerate().filter_map(|(index, forecast)| Some((index, (*forecast)?))));
    ranked.sort_by(|left, right| left.1.total_cmp(&right.1));
    ranked
}

/// The forecasts at the two middle ranks, each with those that equal it. The two are the same if their number is odd.
pub(super) fn middle(ranked: &[(usize, f64)]) -> [&[(usize, f64)]; 2] {
    [(ranked.len() - 1) / 2, ranked.len() / 2].map(|rank| {
        let middle = ranked[rank].1;
        &ranked[ranked.partition_point(|entry| entry.1 < middle)
            ..ranked.partition_point(|entry| entry.1 <= middle)]
    })
}

/// Where the targets have been.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Targets {
    pub(super) least: f64,
    greatest: f64,
    latest: f64,
}

impl Targets {
    pub(super) fn with(earlier: Option<Self>, latest: f64) -> Self {
        let [least, greatest] = earlier.map_or([latest; 2], |earlier| [earlier.least, earlier.greatest]);
        Self { least: least.min(latest), greatest: greatest.max(latest), latest }
    }

    /// The forecasters whose forecasts are wild, as in the wrong unit. Any weight on those would spoil the mix.
    /// One at least is left.
    pub(super) fn wild(self, forecasts: &[Option<f64>], median_error: Fading) -> Vec<usize> {
        let [low, high] = forecasts
            .iter()
            .flatten()
            .fold([f64::MAX, f64::MIN], |[low, high], &value| [low.min(value), high.max(value)]);
        if high - low <= self.greatest - self.least {
            return Vec::new();
        }
        let ranked = &mut ranked(forecasts);
        let usual = |size: f64| if median_error.count() < FIRST_TARGETS { size } else { median_error.mean() };
        // One forecaster alone may foresee a spike of a size that has been seen before.
        let limit = |error: f64| (WILD * error).max(self.greatest - self.least);
        let mut wild = Vec::new();

        // A majority that is far from every target, as when one feed fills in -9999, must not outvote the others.
        let reach = limit(usual(self.least.abs().max(self.greatest.abs())));
        let is_far =
            |value: f64| reach > 0.0 && !(self.least - reach..=self.greatest + reach).contains(&value);
        if is_far(self.median(ranked)) && ranked.iter().any(|&(_, value)| !is_far(value)) {
            wild.extend(ranked.extract_if(.., |&mut (_, value)| is_far(value)).map(|(index, _)| index));
        }

        let median = self.median(ranked);
        let mut distances: Vec<f64> = ranked.iter().map(|(_, value)| (value - median).abs()).collect();
        let (_, spread, _) = distances.select_nth_unstable_by((ranked.len() - 1) / 2, f64::total_cmp);
        let limit = limit(spread.max(usual(median.abs().max(self.latest.abs()))));
        let is_wild = |&mut (_, value): &mut (usize, f64)| limit > 0.0 && (value - median).abs() > limit;
        wild.extend(ranked.extract_if(.., is_wild).map(|(index, _)| index));
        wild
    }

    /// Where the forecasts split evenly, the latest target has the casting vote.
    fn median(self, ranked: &[(usize, f64)]) -> f64 {
        self.latest.max(ranked[(ranked.len() - 1) / 2].1).min(ranked[ranked.len() / 2].1)
    }
}
