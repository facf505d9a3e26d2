//! What a limit on CVaR says of a mix, from sums that do not grow with the periods.

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::numerics::vector::{add_scaled, check_length};
use crate::portfolio::{TAIL, bin_of};

/// Four bins for each doubling of the market's loss: finer ones hardly tighten the certificate.
const BIN_BITS: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Bin {
    edge: f64,
    periods: f64,
    /// Each coordinate's total loss.
    losses: Vec<f64>,
}

/// The periods in bins by the market's loss, worst first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct MarketTail {
    pub(super) max_cvar: f64,
    bins: Vec<Bin>,
}

impl MarketTail {
    pub(super) fn new(max_cvar: f64) -> Self {
        Self { max_cvar, bins: Vec::new() }
    }

    pub(super) fn validate(&self, coordinates: usize, periods: u64) -> Result<(), Error> {
        if self.bins.iter().map(|bin| bin.periods).sum::<f64>() != periods as f64 {
            return Err(Error::invalid("the tail's bins", "do not add up"));
        }
        self.bins.iter().try_for_each(|bin| check_length("a bin's losses", bin.losses.len(), coordinates))
    }

    pub(super) fn vectors(&mut self) -> impl Iterator<Item = &mut Vec<f64>> {
        self.bins.iter_mut().map(|bin| &mut bin.losses)
    }

    fn add(&mut self, edge: f64, periods: f64, losses: &[f64]) {
        let index = self.bins.binary_search_by(|bin| edge.total_cmp(&bin.edge)).unwrap_or_else(|index| {
            self.bins.insert(index, Bin { edge, periods: 0.0, losses: vec![0.0; losses.len()] });
            index
        });
        self.bins[index].periods += periods;
        add_scaled(&mut self.bins[index].losses, 1.0, losses);
    }

    pub(super) fn record(&mut self, relatives: &[f64], market_return: f64) {
        self.add(
            bin_of(-market_return, BIN_BITS),
            1.0,
            &relatives.iter().map(|relative| 1.0 - relative).collect::<Vec<_>>(),
        );
    }

    pub(super) fn merge(&mut self, other: &Self) {
        other.bins.iter().for_each(|bin| self.add(bin.edge, bin.periods, &bin.losses));
    }

    /// Each coordinate's mean loss in the market's worst 5% of periods, less its rounding. A mix's CVaR is at
    /// least that mix of these, as its own worst periods are no better.
    pub(super) fn mean_losses(&self, coordinates: usize, precision: f64) -> Vec<f64> {
        // A little more than the tail, since fewer periods would prove nothing.
        let tail = TAIL * (1.0 + 1e-9) * self.bins.iter().map(|bin| bin.periods).sum::<f64>();
        let mut means = vec![0.0; coordinates];
        let mut left = tail;
        for bin in self.bins.iter().filter(|bin| bin.periods > 0.0) {
            let taken = left.min(bin.periods);
            add_scaled(&mut means, taken / bin.periods / tail, &bin.losses);
            left -= taken;
        }
        means.into_iter().map(|mean| lowered_loss(mean, precision)).collect()
    }
}

/// A weighted mean of losses, less its rounding. No loss is above 1, so their mean size is at most `2 + |mean|`.
pub(super) fn lowered_loss(mean: f64, precision: f64) -> f64 {
    mean - 4.0 * precision * (mean.abs() + 2.0)
}
