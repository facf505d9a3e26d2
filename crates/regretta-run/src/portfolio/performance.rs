//! One portfolio's figures, as JSON and as a row of a table.

use libm::expm1;
use regretta::portfolio::{Account, Returns};
use serde::Serialize;

use crate::text::{number, percent};

#[derive(Clone, Debug, Serialize)]
pub(super) struct Performance {
    /// From 1; beyond the range of floating point it is null, and `log_wealth` still holds.
    pub(super) wealth: f64,
    log_wealth: f64,
    /// Compounded. It needs dates, as does the Sharpe ratio, which is for a year and takes cash to earn nothing.
    annual_return: Option<f64>,
    sharpe_ratio: Option<f64>,
    volatility: f64,
    cvar: Option<f64>,
    max_drawdown: f64,
    turnover: f64,
}

impl Performance {
    pub(super) fn new(account: &Account, returns: Option<&Returns>, periods_per_year: Option<f64>) -> Self {
        let log_wealth = account.log_wealth();
        let sharpe_ratio = returns.and_then(Returns::sharpe_ratio).zip(periods_per_year);
        Self {
            wealth: account.wealth(),
            log_wealth,
            annual_return: periods_per_year
                .map(|periods| expm1(log_wealth * periods / account.periods() as f64)),
            sharpe_ratio: sharpe_ratio.map(|(ratio, periods)| ratio * periods.sqrt()),
            volatility: account.volatility(),
            cvar: returns.map(Returns::cvar),
            max_drawdown: account.max_drawdown(),
            turnover: account.turnover(),
        }
    }

    /// Each figure that it has, with its heading.
    pub(super) fn cells(&self) -> [(&'static str, Option<String>); 7] {
        let wealth = if self.wealth.is_normal() {
            number(self.wealth)
        } else {
            format!("exp({})", number(self.log_wealth))
        };
        [
            ("wealth", Some(wealth)),
            ("a year", self.annual_return.filter(|rate| rate.is_finite()).map(percent)),
            ("Sharpe", self.sharpe_ratio.map(|ratio| number((100.0 * ratio).round() / 100.0))),
            ("volatility", Some(percent(self.volatility))),
            ("CVaR", self.cvar.map(percent)),
            ("drawdown", Some(percent(self.max_drawdown))),
            ("turnover", Some(percent(self.turnover))),
        ]
    }
}
