//! The best constant mix under the investor's limits. Losses are minus the log of wealth, without costs.

use libm::log1p;
use regretta::numerics::{SimplexQp, Solution, vector};
use regretta::portfolio::{Rules, excess_relatives, period_return};
use serde::{Deserialize, Serialize};

/// The mixes that keep the limits. Under a volatility limit, cash is the last coordinate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Mixes {
    caps: Vec<f64>,
    /// A mix's sum of squared returns, and the limit's square.
    risk: Option<(SimplexQp, f64)>,
    periods: u64,
}

impl Mixes {
    fn new(rules: &Rules) -> Self {
        let mut caps = vec![rules.max_weight; rules.assets];
        caps.extend(rules.max_volatility.map(|_| 1.0));
        let risk = rules.max_volatility.map(|limit| (SimplexQp::new(caps.len(), 0.0), limit * limit));
        Self { caps, risk, periods: 0 }
    }

    fn with_cash(&self, relatives: &[f64]) -> Vec<f64> {
        relatives.iter().copied().chain(self.risk.as_ref().map(|_| 1.0)).collect()
    }

    fn record(&mut self, relatives: &[f64]) {
        self.periods += 1;
        if let Some((risk, _)) = &mut self.risk {
            risk.add(&relatives.iter().map(|relative| relative - 1.0).collect::<Vec<_>>(), 0.0, 2.0);
        }
    }

    /// All in cash if there is cash, else the uniform mix.
    fn safest(&self) -> Vec<f64> {
        let count = self.caps.len();
        let weight =
            |index| if self.risk.is_some() { f64::from(index + 1 == count) } else { 1.0 / count as f64 };
        (0..count).map(weight).collect()
    }

    fn excess_risk(&self, mix: &[f64]) -> f64 {
        self.risk.as_ref().map_or(0.0, |(risk, variance)| risk.at(mix) - variance * self.periods as f64)
    }

    /// Weak duality: a lower bound on a convex function over these mixes, from its value and gradient at any
    /// mix and any price of risk.
    fn floor(&self, mix: &[f64], value: f64, mut gradient: Vec<f64>, price: f64) -> f64 {
        if let Some((risk, _)) = &self.risk {
            vector::add_scaled(&mut gradient, price, &risk.gradient(mix));
        }
        value + price * self.excess_risk(mix) - SimplexQp::gap(&self.caps, mix, &gradient)
    }

    /// The best mix for a quadratic model, and the price of risk at which it keeps the limit.
    fn minimise(&self, model: &SimplexQp, start: &[f64]) -> (Vec<f64>, f64) {
        let mut mix = start.to_vec();
        model.minimise(&self.caps, &mut mix);
        let Some((risk, _)) = self.risk.as_ref().filter(|_| self.excess_risk(&mix) > 0.0) else {
            return (mix, 0.0);
        };
        let (mut too_low, mut enough, mut safe) = (0.0, f64::INFINITY, (self.safest(), 0.0));
        for _ in 0..120 {
            let price = if enough.is_finite() { (too_low + enough) / 2.0 } else { 1.0 + 8.0 * too_low };
            model.plus(price, risk).minimise(&self.caps, &mut mix);
            if self.excess_risk(&mix) > 0.0 {
                too_low = price;
            } else {
                (enough, safe) = (price, (mix.clone(), price));
            }
            if too_low >= enough * (1.0 - 1e-11) {
                break;
            }
        }
        safe
    }
}

/// A quadratic below the total loss of every mix: the sums of certificate C0, or of C4 under a volatility limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    mixes: Mixes,
    model: SimplexQp,
}

impl Summary {
    /// An empty summary.
    pub fn new(rules: &Rules) -> Self {
        let mixes = Mixes::new(rules);
        Self { model: SimplexQp::new(mixes.caps.len(), 0.0), mixes }
    }

    /// Adds a period in which `weights` were held.
    pub fn record(&mut self, weights: &[f64], relatives: &[f64]) {
        let relatives = self.mixes.with_cash(relatives);
        let excess = excess_relatives(weights, &relatives);
        let best = excess.iter().copied().fold(0.0, f64::max);
        let bend = if best < 1e-3 { 0.5 - best / 3.0 } else { (best - log1p(best)) / (best * best) };
        self.model.add(&excess, -1.0, 2.0 * bend);
        self.mixes.record(&relatives);
    }

    /// A bound on how much more log-wealth any allowed mix made than the weights held, before costs.
    pub fn certificate(&self) -> f64 {
        let (mix, price) = self.mixes.minimise(&self.model, &self.mixes.safest());
        -self.mixes.floor(&mix, self.model.at(&mix), self.model.gradient(&mix), price)
    }
}

/// The best constant mix, by Newton's method. `relatives` holds one period after another, and the weights
/// leave out cash.
pub fn best_mix(rules: &Rules, relatives: &[f64]) -> Solution {
    let mut mixes = Mixes::new(rules);
    let periods: Vec<Vec<f64>> =
        relatives.chunks(rules.assets).map(|period| mixes.with_cash(period)).collect();
    periods.iter().for_each(|period| mixes.record(period));
    let loss = |mix: &[f64]| -periods.iter().map(|period| log1p(period_return(mix, period))).sum::<f64>();
    let mut mix = mixes.safest();
    let (mut lower, mut upper) = (f64::MIN, loss(&mix));
    for _ in 0..100 {
        let mut model = SimplexQp::new(mix.len(), 0.0);
        periods.iter().for_each(|period| model.add(&excess_relatives(&mix, period), -1.0, 1.0));
        let (mut next, price) = mixes.minimise(&model, &mix);
        lower = lower.max(mixes.floor(&mix, upper, model.gradient(&mix), price));
        if upper - lower <= 1e-9 {
            break;
        }
        let mut improved = None;
        for _ in 0..30 {
            improved = Some(loss(&next)).filter(|&value| value < upper);
            if improved.is_some() {
                break;
            }
            next.iter_mut().zip(&mix).for_each(|(entry, from)| *entry = (*entry + from) / 2.0);
        }
        let Some(value) = improved else { break };
        (mix, upper) = (next, value);
    }
    mix.truncate(rules.assets);
    Solution { weights: mix, lower: lower.min(upper), upper }
}
