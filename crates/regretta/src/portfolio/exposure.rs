//! Paces the limits on volatility and on CVaR by moving between the assets and cash.

use libm::log1p;
use serde::{Deserialize, Serialize};

use super::{Rules, TAIL};
use crate::limits::Budget;
use crate::{Error, check};

/// The CVaR is at most `v + mean(max(loss - v, 0)) / TAIL` for any `v`, with equality at the value at risk. That is
/// 0.79 of the CVaR for normal returns and about 0.65 for daily stocks, and the bound is flat in between.
const THRESHOLD: f64 = 0.7;
/// However deep the debt, a period may use this share of the limit, so that some wealth stays invested.
const LEAST_ALLOWANCE: f64 = 0.05;
/// The weight of the latest period in the recent variance, as in RiskMetrics.
const RECENCY: f64 = 0.06;

/// A forecast of the mix's variance, and a budget for each of the two limits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Exposure {
    periods: f64,
    recent_variance: f64,
    mean_variance: f64,
    /// Each period spends its squared return.
    volatility: Option<Budget>,
    /// Each period spends its loss above the threshold.
    cvar: Option<Budget>,
}

/// The `x` with `x exp(x) = z`, to 2% (Winitzki, 2003).
fn lambert(z: f64) -> f64 {
    let first = log1p(z);
    first * (1.0 - log1p(first) / (2.0 + first))
}

impl Exposure {
    /// `None` if the rules limit no risk.
    pub(super) fn new(rules: &Rules) -> Result<Option<Self>, Error> {
        let exposure = Self {
            periods: 0.0,
            recent_variance: 0.0,
            mean_variance: 0.0,
            volatility: rules.max_volatility.map(|limit| Budget::new(limit.min(1e30).powi(2))).transpose()?,
            cvar: rules.max_cvar.map(|limit| Budget::new(TAIL * (1.0 - THRESHOLD) * limit)).transpose()?,
        };
        Ok(rules.limits_risk().then_some(exposure))
    }

    pub(super) fn validate(&self) -> Result<(), Error> {
        check::non_negative("the periods", self.periods)?;
        self.volatility.iter().chain(&self.cvar).try_for_each(Budget::validate)
    }

    /// The standard deviation of the mix's next return, on the safe side; `None` until the mix has moved.
    pub(super) fn deviation(&self) -> Option<f64> {
        let caution = 1.0 + 8.0 / self.periods;
        (self.mean_variance > 0.0)
            .then(|| (caution * (0.75 * self.recent_variance + 0.25 * self.mean_variance)).sqrt())
    }

    /// What the coming period may use, when this many periods' worth is kept in reserve.
    fn allowance(&self, budget: &Budget, reserve: f64) -> f64 {
        let reserve = reserve.min(self.periods / 3.0) * budget.rate();
        budget.allowance(reserve, 10.0 + 0.02 * self.periods).max(LEAST_ALLOWANCE * budget.rate())
    }

    /// The share of wealth to put in the assets. Until their returns have shown a scale, it is the share `held`.
    pub(super) fn share(&self, rules: &Rules, held: f64) -> f64 {
        // Each reserve pays for one very bad period, and in a long run it is a few percent of the limit.
        let by_volatility =
            self.volatility.as_ref().map(|budget| self.allowance(budget, 25.0 + 0.01 * self.periods).sqrt());
        let by_cvar = self.cvar.as_ref().zip(rules.max_cvar).map(|(budget, limit)| {
            // Laplace's law with the scale b has the variance 2 b^2, and the mean excess (b / 2) exp(-v / b).
            let threshold = THRESHOLD * limit;
            let allowance = self.allowance(budget, 100.0 + 0.05 * self.periods);
            2f64.sqrt() * threshold / lambert(threshold / (2.0 * allowance))
        });
        let Some(allowed) = by_volatility.into_iter().chain(by_cvar).reduce(f64::min) else { return 1.0 };
        self.deviation().map_or(held, |deviation| allowed / deviation).min(1.0)
    }

    /// Takes the return of the whole mix, and that of the weights held before and after costs.
    pub(super) fn observe(&mut self, rules: &Rules, mix_return: f64, held_return: f64, net_return: f64) {
        self.periods += 1.0;
        let square = mix_return * mix_return;
        self.recent_variance += (square - self.recent_variance) * (1.0 / self.periods).max(RECENCY);
        self.mean_variance += (square - self.mean_variance) / self.periods;
        if let Some(budget) = &mut self.volatility {
            budget.spend(1.0, held_return * held_return);
        }
        if let Some((budget, limit)) = self.cvar.as_mut().zip(rules.max_cvar) {
            budget.spend(1.0, (-net_return - THRESHOLD * limit).max(0.0));
        }
    }
}
