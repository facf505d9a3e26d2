use serde::{Deserialize, Serialize};

use crate::{Error, check};

/// The share of the periods, worst first, whose mean loss is the CVaR.
pub(crate) const TAIL: f64 = 0.05;
/// Smaller losses share one bin with the gains.
const LEAST_BINNED: f64 = 1.0 / (1 << 20) as f64;
/// Bins of under 2% in width bound the CVaR to about four digits.
const BIN_BITS: u32 = 6;

/// The lower edge of a loss's bin, of which each doubling has `2^bits`. The bin of the gains starts at `f64::MIN`.
pub(crate) fn bin_of(loss: f64, bits: u32) -> f64 {
    let dropped = f64::MANTISSA_DIGITS - 1 - bits;
    if loss < LEAST_BINNED { f64::MIN } else { f64::from_bits(loss.to_bits() >> dropped << dropped) }
}

/// The count, the sum and the largest of the losses in a bin.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Bin(f64, f64, f64);

/// The distribution of a portfolio's returns, in memory that does not grow with the periods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Returns {
    periods: f64,
    mean: f64,
    squared_deviations: f64,
    /// Worst first.
    bins: Vec<Bin>,
}

impl Returns {
    /// Adds a period's return.
    pub fn record(&mut self, gain: f64) {
        self.periods += 1.0;
        let surprise = gain - self.mean;
        self.mean += surprise / self.periods;
        self.squared_deviations += surprise * (gain - self.mean);

        let loss = 0.0 - gain;
        let edge = bin_of(loss, BIN_BITS);
        match self.bins.binary_search_by(|&Bin(.., largest)| edge.total_cmp(&bin_of(largest, BIN_BITS))) {
            Ok(index) => {
                let Bin(count, sum, largest) = self.bins[index];
                self.bins[index] = Bin(count + 1.0, sum + loss, largest.max(loss));
            }
            Err(index) => self.bins.insert(index, Bin(1.0, loss, loss)),
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        check::number("the mean return", self.mean)?;
        let is_possible = self.bins.iter().map(|&Bin(count, ..)| count).sum::<f64>() == self.periods
            && self.bins.is_sorted_by(|worse, better| worse.2 > better.2);
        if is_possible { Ok(()) } else { Err(Error::invalid("the returns", "do not add up")) }
    }

    /// The mean loss in the worst 5% of periods, where the last of those counts in part. It is never too low.
    pub fn cvar(&self) -> f64 {
        let tail = TAIL * self.periods;
        let mut left = tail;
        let mut cvar = 0.0;
        for &Bin(count, sum, largest) in &self.bins {
            if count >= left {
                // The worst `left` losses are at most the largest, and the others at least the bin's edge.
                let most = (left * largest).min(sum - (count - left) * bin_of(largest, BIN_BITS));
                return cvar + most / tail;
            }
            cvar += sum / tail;
            left -= count;
        }
        cvar
    }

    /// The mean return over its standard deviation, for one period; `None` while the returns have not varied.
    pub fn sharpe_ratio(&self) -> Option<f64> {
        let variance = self.squared_deviations / (self.periods - 1.0);
        (self.squared_deviations > 0.0).then(|| self.mean / variance.sqrt())
    }
}
