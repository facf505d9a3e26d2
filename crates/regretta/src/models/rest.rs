//! Lets the trackers rest while a stream does not move, as they are most of the cost of a narrow row.

use serde::{Deserialize, Serialize};

/// The stream is calm while the uncorrected filter has this much of the weight.
const CALM_SHARE: f64 = 0.8;
/// The rows between two rests, in which the trackers can show that they are needed.
const TRIAL: u64 = 128;
/// A rest lasts this share of the calm so far, so a drift that is missed is a small part of the stream.
const REST_PER_CALM: u64 = 32;
const LONGEST_REST: u64 = 4096;
/// The weight of a row in the recent errors, and the least in the usual ones.
const RECENT: f64 = 0.03;
const USUAL: f64 = 0.001;
/// A rest ends early if the recent errors have a squared mean of this share of the usual square, or twice its size.
/// Each is about four standard deviations.
const BIASED: f64 = 0.2;
const LARGER: f64 = 2.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Rest {
    /// The rows of calm, those since the last rest, and those left of this one.
    calm: u64,
    awake: u64,
    nap: u64,
    /// The recent mean error, and the recent and the usual mean square.
    bias: f64,
    squares: [f64; 2],
}

impl Rest {
    #[inline]
    pub(super) fn is_resting(&self) -> bool {
        self.nap > 0
    }

    /// Takes in a row's error, and the weight that the uncorrected filter now has.
    #[inline]
    pub(super) fn learn(&mut self, error: f64, share: f64) {
        let [recent, usual] = &mut self.squares;
        self.bias += RECENT * (error - self.bias);
        *recent += RECENT * (error * error - *recent);
        *usual += (2.0 / (self.calm as f64 + 2.0)).max(USUAL) * (error * error - *usual);
        let has_moved = self.bias * self.bias > BIASED * *usual || *recent > LARGER * *usual;
        // By chance a slow tracker leads now and then, and that only shortens the calm.
        let is_calm = share >= CALM_SHARE;
        self.calm =
            if is_calm { self.calm.saturating_add(1) } else { self.calm - self.calm.div_ceil(LONGEST_REST) };
        if has_moved || !is_calm {
            (self.awake, self.nap) = (0, 0);
        } else if self.nap > 0 {
            self.nap -= 1;
        } else if self.awake < TRIAL {
            self.awake += 1;
        } else if self.calm / REST_PER_CALM >= TRIAL {
            (self.awake, self.nap) = (0, (self.calm / REST_PER_CALM).min(LONGEST_REST));
        }
    }
}
