//! The mixes that keep the investor's limits.

use crate::linalg::Work;
use crate::numerics::rounding::rounding;
use crate::portfolio::{Quadratic, Rules};
use serde::{Deserialize, Serialize};

/// Cash is the last coordinate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mixes {
    pub(super) caps: Vec<f64>,
    /// A mix's sum of squared returns, and the limit's square.
    pub(super) risk: Option<(Quadratic, f64)>,
    pub(super) periods: u64,
}

/// The cap on cash: 1 under a limit on risk, else what the caps on this many assets leave over.
pub(super) fn cash_cap(rules: &Rules, assets: usize) -> f64 {
    let left = 1.0 - assets as f64 * rules.max_weight;
    match left {
        _ if rules.limits_risk() => 1.0,
        ..=0.0 => 0.0,
        _ => left + rounding(2.0),
    }
}

/// The cap on each asset, and on cash.
pub(super) fn caps(rules: &Rules) -> Vec<f64> {
    let mut caps = vec![rules.max_weight; rules.assets];
    caps.push(cash_cap(rules, rules.assets));
    caps
}

/// The relatives, and 1 for cash.
pub(super) fn with_cash(relatives: &[f64]) -> Vec<f64> {
    [relatives, &[1.0]].concat()
}

/// The most that the squares of an allowed mix's returns add up to, when those are computed with rounding.
pub(super) fn risk_budget(max_volatility: f64, periods: u64) -> f64 {
    let limit = max_volatility + rounding(8.0) * (1.0 + max_volatility);
    limit * limit * periods as f64
}

/// A lower bound on `<slopes, mix>` over the mixes within the `caps`.
///
/// For any level, a mix pays that level, less what it saves on the slopes below it. The best level is the slope
/// at which the cheapest assets fill the mix.
pub(super) fn least_linear(caps: &[f64], slopes: &[f64]) -> f64 {
    let mut order: Vec<usize> = (0..slopes.len()).collect();
    order.sort_unstable_by(|&a, &b| slopes[a].total_cmp(&slopes[b]));
    let mut level = 0.0;
    let mut left = 1.0;
    for index in order {
        level = slopes[index];
        left -= caps[index];
        if left <= 0.0 {
            break;
        }
    }
    let saved: f64 = slopes.iter().zip(caps).map(|(slope, cap)| cap * (level - slope).max(0.0)).sum();
    level - saved - rounding(slopes.len() as f64 + 4.0) * (level.abs() + saved)
}

impl Mixes {
    pub(super) fn new(caps: Vec<f64>, max_volatility: Option<f64>) -> Self {
        let risk = max_volatility.map(|limit| (Quadratic::zero(caps.len()), limit * limit));
        Self { caps, risk, periods: 0 }
    }

    pub(super) fn record(&mut self, relatives: &[f64]) {
        self.periods += 1;
        if let Some((risk, _)) = &mut self.risk {
            risk.add(&relatives.iter().map(|relative| relative - 1.0).collect::<Vec<_>>(), 0.0, 2.0);
        }
    }

    /// All in cash under a volatility limit, else in proportion to the caps.
    pub(super) fn safest(&self) -> Vec<f64> {
        let total: f64 = self.caps.iter().sum();
        let weight = |(index, cap): (usize, &f64)| {
            if self.risk.is_some() { f64::from(index + 1 == self.caps.len()) } else { cap / total }
        };
        self.caps.iter().enumerate().map(weight).collect()
    }

    fn is_too_risky(&self, mix: &[f64]) -> bool {
        self.risk.as_ref().is_some_and(|(risk, variance)| risk.at(mix) > variance * self.periods as f64)
    }

    /// The best mix for a quadratic model, and the price of risk at which it keeps the limit. Once the `work`
    /// is spent, it returns the best allowed mix so far.
    pub(super) fn minimise(&self, model: &Quadratic, start: &[f64], work: &mut Work) -> (Vec<f64>, f64) {
        let mut mix = start.to_vec();
        model.minimise(&self.caps, &mut mix, work);
        let Some((risk, _)) = self.risk.as_ref().filter(|_| self.is_too_risky(&mix)) else {
            return (mix, 0.0);
        };
        let mut too_low = 0.0;
        let mut enough = f64::INFINITY;
        let mut safe = (self.safest(), 0.0);
        for _ in 0..120 {
            let price = if enough.is_finite() { (too_low + enough) / 2.0 } else { 1.0 + 8.0 * too_low };
            let mut priced = model.clone();
            priced.add_scaled(price, risk);
            priced.minimise(&self.caps, &mut mix, work);
            if self.is_too_risky(&mix) {
                too_low = price;
            } else {
                enough = price;
                safe = (mix.clone(), price);
            }
            if too_low >= enough * (1.0 - 1e-11) || work.is_spent() {
                break;
            }
        }
        safe
    }
}
