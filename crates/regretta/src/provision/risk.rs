//! How wrong the forecast can be: the size of its coming error, and the worst that it has had.

use serde::{Deserialize, Serialize};

use crate::limits::Budget;

/// The signs of a large error: the typical one, the latest ones, the forecast's level, the errors at this place in
/// the cycle, a recent crest of the demand, and a surge near this place.
pub(super) const SIGNS: usize = 6;
/// The share of the errors that the weighted signs should fall below.
const ABOVE: f64 = 0.02;
/// That quantile is about this many typical errors.
const QUANTILE_IN_SCALES: f64 = 2.5;
/// Surprises within this many rounds are one burst.
const BURST: f64 = 12.0;

/// A high quantile of the error, as a weighted sum of its signs. It is learnt by exponentiated gradient steps on the
/// pinball loss, so units do not matter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Spread {
    weights: [f64; SIGNS],
}

impl Default for Spread {
    fn default() -> Self {
        Self { weights: [0.5; SIGNS] }
    }
}

impl Spread {
    fn quantile(&self, signs: &[f64; SIGNS]) -> f64 {
        signs.iter().zip(self.weights).map(|(sign, weight)| sign * weight).sum()
    }

    pub(super) fn scale(&self, signs: &[f64; SIGNS]) -> f64 {
        self.quantile(signs) / QUANTILE_IN_SCALES
    }

    pub(super) fn learn(&mut self, signs: &[f64; SIGNS], error: f64, rounds: f64) {
        let quantile = self.quantile(signs).max(f64::MIN_POSITIVE);
        let step = if error > quantile { 1.0 - ABOVE } else { -ABOVE } * 200.0 / (300.0 + rounds);
        for (weight, sign) in self.weights.iter_mut().zip(signs) {
            *weight = (*weight * (1.0 + step * (sign / quantile).min(2.0))).clamp(0.003, 1e3);
        }
    }
}

/// The two largest surprises that came in different bursts, each with its round. A surprise is the demand above what
/// the forecast and its scale foresaw.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Surprises([(f64, f64); 2]);

impl Surprises {
    /// Adds a round's surprise, and forgets those from before the round `since`.
    pub(super) fn add(&mut self, surprise: f64, round: f64, since: f64) {
        self.0 = self.0.map(|held| if held.1 < since { (0.0, round) } else { held });
        let rival = &mut self.0[usize::from(round - self.0[0].1 >= BURST)];
        if surprise > rival.0 {
            *rival = (surprise, round);
        }
        if self.0[1].0 > self.0[0].0 {
            self.0.reverse();
        }
    }

    pub(super) fn largest(&self) -> f64 {
        self.0[0].0
    }

    /// The least capacity at which another such surprise leaves the limit on the shortfall intact.
    pub(super) fn floor(&self, foreseen: f64, peak: f64, budget: &Budget) -> f64 {
        let [once, twice] = self.0.map(|(surprise, _)| (foreseen + surprise).min(peak));
        let (earned, spare) = (budget.rate() * budget.base(), budget.left().max(0.0));
        // What has come twice will come again, and may take half of what is left.
        let floor = twice - 0.5 * spare;
        // What has come once may be a freak. It may also take what is earned before it is due again, and is not provided
        // for at all when the debt is out of reach.
        if budget.left() < -earned { floor } else { floor.max(once - spare - 0.4 * earned) }
    }
}
