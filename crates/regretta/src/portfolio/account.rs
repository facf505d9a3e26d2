use libm::{exp, log1p};
use serde::{Deserialize, Serialize};

use crate::{Error, check};

/// A period that moves a price by more than this factor is taken for an error in the data.
const MAX_MOVE: f64 = 1e6;

pub(crate) fn check_relatives(relatives: &[f64], assets: usize) -> Result<(), Error> {
    check::vector("relatives", relatives, assets)?;
    match relatives.iter().position(|relative| !(1.0 / MAX_MOVE..=MAX_MOVE).contains(relative)) {
        None => Ok(()),
        Some(asset) => {
            let problem = format!("must be between 1e-6 and 1e6, got {} at index {asset}", relatives[asset]);
            Err(Error::invalid("relatives", problem))
        }
    }
}

/// The period's return before costs; cash returns nothing.
pub(crate) fn period_return(weights: &[f64], relatives: &[f64]) -> f64 {
    weights.iter().zip(relatives).map(|(weight, relative)| weight * (relative - 1.0)).sum()
}

/// Each asset's gain on the portfolio, `relative / growth - 1`. On the simplex it is minus the gradient of
/// the log-loss, without the large common part that would cancel.
pub(crate) fn excess_relatives(weights: &[f64], relatives: &[f64]) -> Vec<f64> {
    let gain = period_return(weights, relatives);
    relatives.iter().map(|relative| (relative - 1.0 - gain) / (1.0 + gain)).collect()
}

pub(crate) fn check_weights(name: &'static str, weights: &[f64], assets: usize) -> Result<(), Error> {
    check::vector(name, weights, assets)?;
    if weights.iter().any(|&weight| weight < 0.0) || weights.iter().sum::<f64>() > 1.0 + 1e-9 {
        return Err(Error::invalid(name, "must not be negative, and must sum to at most 1"));
    }
    Ok(())
}

/// The share of wealth that is traded between two portfolios.
pub(super) fn distance(from: &[f64], to: &[f64]) -> f64 {
    from.iter().zip(to).map(|(from, to)| (to - from).abs()).sum()
}

/// One period of a portfolio.
pub(super) struct Trade {
    pub(super) traded: f64,
    /// The return before costs.
    pub(super) gain: f64,
}

impl Trade {
    /// Rebalances the holdings to `weights`, and lets them drift for a period.
    pub(super) fn make(holdings: &mut [f64], weights: &[f64], relatives: &[f64]) -> Self {
        let trade = Self { traded: distance(holdings, weights), gain: period_return(weights, relatives) };
        for ((holding, weight), relative) in holdings.iter_mut().zip(weights).zip(relatives) {
            *holding = weight * relative / (1.0 + trade.gain);
        }
        trade
    }

    pub(super) fn net_return(&self, cost_per_side: f64) -> f64 {
        self.gain - cost_per_side * self.traded * (1.0 + self.gain)
    }
}

/// The books of one portfolio, whose wealth starts at 1.
///
/// Each period multiplies wealth by `1 - cost_per_side x traded`, where `traded` is the L1 distance from the
/// drifted holdings to the new weights, and then by the weights' growth. Cash trades for free.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    cost_per_side: f64,
    holdings: Vec<f64>,
    periods: u64,
    log_growth: f64,
    log_costs: f64,
    log_peak: f64,
    log_trough: f64,
    log_drawdown: f64,
    traded: f64,
    squared_returns: f64,
}

impl Account {
    /// Empty books, all in cash.
    pub fn new(assets: usize, cost_per_side: f64) -> Result<Self, Error> {
        if check::non_negative("cost_per_side", cost_per_side)? >= 0.5 {
            let problem = format!(
                "is a share of each trade (0.001 is 0.1%) and must be below 0.5, got {cost_per_side}"
            );
            return Err(Error::invalid("cost_per_side", problem));
        }
        Ok(Self { cost_per_side, holdings: vec![0.0; assets], ..Self::default() })
    }

    /// Empty books that start from these weights.
    pub fn holding(holdings: &[f64], cost_per_side: f64) -> Result<Self, Error> {
        check_weights("holdings", holdings, holdings.len())?;
        Ok(Self { holdings: holdings.to_vec(), ..Self::new(0, cost_per_side)? })
    }

    /// Each asset's share of wealth, before the coming trade.
    pub fn holdings(&self) -> &[f64] {
        &self.holdings
    }

    /// Makes room for more assets, of which it holds none.
    pub(crate) fn widen(&mut self, assets: usize) {
        self.holdings.resize(assets, 0.0);
    }

    /// Refuses stored books that are not for this many assets.
    pub(crate) fn validate(&self, assets: usize) -> Result<(), Error> {
        Self::new(0, self.cost_per_side)?;
        check::vector("the holdings", &self.holdings, assets)
    }

    /// Adds the books of the periods that followed, but not their holdings.
    pub(crate) fn append(&mut self, later: &Self) {
        let start = self.log_wealth();
        self.log_drawdown =
            self.log_drawdown.max(later.log_drawdown).max(self.log_peak - start - later.log_trough);
        self.log_peak = self.log_peak.max(start + later.log_peak);
        self.log_trough = self.log_trough.min(start + later.log_trough);
        self.periods += later.periods;
        self.traded += later.traded;
        self.squared_returns += later.squared_returns;
        self.log_growth += later.log_growth;
        self.log_costs += later.log_costs;
    }

    /// Rebalances to `weights`, and holds them for a period.
    pub fn trade(&mut self, weights: &[f64], relatives: &[f64]) -> Result<(), Error> {
        self.hold(weights, relatives).map(drop)
    }

    /// As [`trade`](Self::trade), and gives the period's return after costs.
    pub fn hold(&mut self, weights: &[f64], relatives: &[f64]) -> Result<f64, Error> {
        check_weights("weights", weights, self.holdings.len())?;
        check_relatives(relatives, weights.len())?;
        Ok(self.enter(weights, relatives).0)
    }

    /// The same for arguments that were checked. It also gives the books of that period alone.
    pub(crate) fn enter(&mut self, weights: &[f64], relatives: &[f64]) -> (f64, Self) {
        let trade @ Trade { traded, gain } = Trade::make(&mut self.holdings, weights, relatives);
        let (log_growth, log_costs) = (log1p(gain), -log1p(-self.cost_per_side * traded));
        let (log_peak, log_trough) = ((log_growth - log_costs).max(0.0), (log_growth - log_costs).min(0.0));
        let period = Self {
            periods: 1,
            log_growth,
            log_costs,
            log_peak,
            log_trough,
            log_drawdown: 0.0 - log_trough,
            traded,
            squared_returns: gain * gain,
            ..Self::default()
        };
        self.append(&period);
        (trade.net_return(self.cost_per_side), period)
    }

    /// The number of periods held.
    pub fn periods(&self) -> u64 {
        self.periods
    }

    /// Wealth after costs.
    pub fn wealth(&self) -> f64 {
        exp(self.log_wealth())
    }

    /// The logarithm of wealth after costs.
    pub fn log_wealth(&self) -> f64 {
        self.log_growth - self.log_costs
    }

    /// What costs took from the logarithm of wealth.
    pub fn log_costs(&self) -> f64 {
        self.log_costs
    }

    /// The largest fall from a peak, as a share of that peak.
    pub fn max_drawdown(&self) -> f64 {
        1.0 - exp(-self.log_drawdown)
    }

    /// The mean share of wealth traded in a period, purchases and sales together.
    pub fn turnover(&self) -> f64 {
        self.traded / self.periods.max(1) as f64
    }

    /// The root mean square of the return per period, before costs.
    pub fn volatility(&self) -> f64 {
        (self.squared_returns / self.periods.max(1) as f64).sqrt()
    }
}
