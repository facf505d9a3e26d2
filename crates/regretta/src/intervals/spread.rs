//! How far the next error may reach, by several views of the past ones.

use serde::{Deserialize, Serialize};

use super::history::History;
use crate::aggregation::Fading;
use crate::check::MAX_MAGNITUDE;
use crate::numerics::vector::largest_magnitude;

/// An error's unit is the mean size of about the last 300, 30, 7 or 2.
const RATES: [f64; 4] = [0.003, 0.03, 0.15, 0.6];
/// One more view takes errors to grow with the prediction, as those of counts do.
pub(super) const VIEWS: usize = RATES.len() + 1;
const PROPORTIONAL_RATE: f64 = 0.03;
/// Every unit includes this share of the slowest, so that a calm spell does not shrink it to nothing.
const FLOOR: f64 = 0.3;
/// The errors are measured from the median of this many.
const CENTRE_ERRORS: usize = 150;
/// The rate for the mean size of the predictions.
const SLOW: f64 = 0.01;
/// An error adds this many of the largest unit at most, so that one wild target is soon forgotten.
const CLIP: f64 = 10.0;
/// The errors that it takes to know a unit well enough for that.
const FIRST_ERRORS: u64 = 3;
/// An error is measured in no less than this share of the slowest unit, as that stands once the error is in it.
const LEAST_UNIT: f64 = 0.1;
/// A slow unit is this many interquartile ranges at most, so that it forgets the first errors of a model that has
/// since learnt. For normal errors it is 0.6 of one.
const STALE: f64 = 5.0;
const SLOW_VIEWS: usize = 2;
/// A prediction of 0 counts as this share of a typical one.
const LEAST_PREDICTION: f64 = 0.1;
/// An error is kept as this many units at most, which keeps every bound finite.
const FARTHEST: f64 = 1e6;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Spread {
    /// The latest targets less their predictions.
    errors: History,
    typical_prediction: Fading,
    sizes: [Fading; RATES.len()],
    relative_size: Fading,
    /// The errors in each view's units.
    histories: [History; VIEWS],
}

impl Spread {
    /// The median error.
    pub(super) fn centre(&self) -> f64 {
        self.errors.quartiles()[1]
    }

    /// How many errors it has in a unit that was known when they were made.
    pub(super) fn ratios(&self) -> usize {
        self.histories[0].len()
    }

    fn base(&self, prediction: f64) -> f64 {
        prediction.abs() + LEAST_PREDICTION * (self.typical_prediction.mean() + self.sizes[0].mean())
    }

    /// Each view's unit for the error of this prediction.
    pub(super) fn units(&self, prediction: f64) -> [f64; VIEWS] {
        std::array::from_fn(|view| match self.sizes.get(view) {
            Some(size) => size.mean() + FLOOR * self.sizes[0].mean(),
            None => self.relative_size.mean() * self.base(prediction),
        })
    }

    /// For each view, the distance from the centre, on the side of `sign`, that is exceeded with this `chance`.
    pub(super) fn reaches(&self, units: &[f64; VIEWS], sign: f64, chance: f64) -> [f64; VIEWS] {
        std::array::from_fn(|view| units[view] * self.histories[view].tail(sign, chance))
    }

    /// Learns the `error` of a prediction with these `units`, whose target was this far `off` the centre.
    pub(super) fn learn(
        &mut self,
        prediction: f64,
        error: f64,
        off: f64,
        units: &[f64; VIEWS],
        length: usize,
    ) {
        self.typical_prediction.add(prediction.abs(), SLOW);
        // The first error only places the centre.
        if !self.errors.is_empty() {
            let limit = CLIP * largest_magnitude(units);
            let is_known = limit > 0.0 && self.sizes[0].count() >= FIRST_ERRORS;
            let size = if is_known { off.abs().min(limit) } else { (error - self.centre()).abs() };
            self.sizes.iter_mut().zip(RATES).for_each(|(mean, rate)| mean.add(size, rate));
            let base = self.base(prediction);
            self.relative_size
                .add(if base > 0.0 { (size / base).min(FARTHEST) } else { 0.0 }, PROPORTIONAL_RATE);
        }
        // The first few errors can be tiny by chance, and the next would then be a huge number of their units.
        let least = LEAST_UNIT * self.sizes[0].mean();
        for (history, unit) in self.histories.iter_mut().zip(units).filter(|(_, unit)| **unit > 0.0) {
            history.push((off / unit.max(least)).clamp(-FARTHEST, FARTHEST), length);
        }
        self.errors.push(error, CENTRE_ERRORS);
        let [low, _, high] = self.errors.quartiles();
        if high > low {
            self.sizes[..SLOW_VIEWS].iter_mut().for_each(|size| size.cap(STALE * (high - low)));
            self.relative_size.cap(STALE * (high - low) / self.typical_prediction.mean());
        }
    }

    pub(super) fn is_valid(&self) -> bool {
        let mut sizes = self.sizes.iter().chain([&self.relative_size, &self.typical_prediction]);
        sizes.all(|size| size.is_size())
            && self.errors.is_within(2.0 * MAX_MAGNITUDE)
            && self.histories.iter().all(|history| history.is_within(FARTHEST))
    }
}
