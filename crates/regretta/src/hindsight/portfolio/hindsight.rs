//! The best constant mix, by Newton's method on the few assets that are held or nearly worth holding.

use crate::numerics::rounding::rounding;
use crate::numerics::vector::add_scaled;
use crate::numerics::{SimplexQp, Solution};
use crate::portfolio::{Rules, excess_relatives, period_return};
use libm::log1p;

use super::mixes::{Mixes, caps, least_linear, risk_budget, with_cash};
use super::period::Period;

/// The fewest assets that a step considers beside those held. A step's cost is quadratic in their number.
const CANDIDATES: usize = 32;
/// The search ends once the best log-wealth is known this well.
const TOLERANCE: f64 = 1e-9;
const MAX_STEPS: usize = 100;
/// A step that gains nothing after this many halvings is lost in rounding.
const MAX_HALVINGS: usize = 30;

/// `constant + <slopes, mix>`, which is below a convex function of the mix in spite of rounding.
struct Tangent {
    constant: f64,
    slopes: Vec<f64>,
}

struct Market<'a> {
    rules: &'a Rules,
    caps: Vec<f64>,
    /// Each period's relatives, with that of cash if there is any.
    periods: Vec<Vec<f64>>,
}

impl Market<'_> {
    fn loss(&self, mix: &[f64]) -> f64 {
        -self.periods.iter().map(|period| log1p(period_return(mix, period))).sum::<f64>()
    }

    /// The tangents at `mix` of the loss, and of the risk above its budget.
    fn tangents(&self, mix: &[f64]) -> [Tangent; 2] {
        let precision = rounding(self.periods.len() as f64 + 8.0);
        let budget =
            self.rules.max_volatility.map_or(0.0, |limit| risk_budget(limit, self.periods.len() as u64));
        let mut loss = Tangent { constant: 0.0, slopes: vec![0.0; mix.len()] };
        let mut risk = Tangent { constant: -budget, slopes: vec![0.0; mix.len()] };
        // Apart from the sums, in which they would be rounded away.
        let mut loss_errors = vec![0.0; mix.len()];
        let mut risk_errors = vec![0.0; mix.len()];
        let mut log_magnitude = 0.0;
        for relatives in &self.periods {
            let period = Period::new(mix, relatives);
            let log_growth = log1p(period.gain);
            loss.constant -= log_growth;
            log_magnitude += log_growth.abs();
            risk.constant -= period.gain * period.gain;
            for (index, (&excess, relative)) in period.excess.iter().zip(relatives).enumerate() {
                let marginal_risk = 2.0 * period.gain * (relative - 1.0);
                loss.slopes[index] -= excess;
                loss_errors[index] += precision * excess.abs() + period.error_of(excess);
                risk.slopes[index] += marginal_risk;
                risk_errors[index] += precision * marginal_risk.abs();
            }
        }
        loss.constant -= precision * log_magnitude;
        risk.constant *= 1.0 + precision;
        add_scaled(&mut loss.slopes, -1.0, &loss_errors);
        add_scaled(&mut risk.slopes, -1.0, &risk_errors);
        [loss, risk]
    }

    /// The assets that `mix` holds and the cheapest others, in order, then cash.
    fn candidates(&self, mix: &[f64], slopes: &[f64]) -> Vec<usize> {
        let (mut chosen, mut others): (Vec<usize>, Vec<usize>) =
            (0..self.rules.assets).partition(|&asset| mix[asset] > 0.0);
        others.sort_by(|&a, &b| slopes[a].total_cmp(&slopes[b]));
        others.truncate(CANDIDATES.max(chosen.len() / 2));
        chosen.extend(others);
        chosen.sort_unstable();
        chosen.extend(self.rules.assets..self.caps.len());
        chosen
    }

    /// All in cash if there is cash, else equal weights on enough of the assets that gained most.
    fn start(&self) -> Vec<f64> {
        let assets = self.rules.assets;
        let mut mix = vec![0.0; self.caps.len()];
        if let Some(cash) = mix.get_mut(assets) {
            *cash = 1.0;
            return mix;
        }
        let [loss, _] = self.tangents(&mix);
        let mut order: Vec<usize> = (0..assets).collect();
        order.sort_by(|&a, &b| loss.slopes[a].total_cmp(&loss.slopes[b]));
        order.truncate(((1.0 / self.rules.max_weight) as usize).saturating_add(CANDIDATES));
        order.iter().for_each(|&asset| mix[asset] = 1.0 / order.len() as f64);
        mix
    }

    /// The best allowed mix of the `chosen` coordinates for the loss's second-order model, and the price of risk.
    fn newton_step(
        &self,
        mix: &[f64],
        chosen: &[usize],
        proceed: &mut dyn FnMut() -> bool,
    ) -> Option<(Vec<f64>, f64)> {
        let narrowed = |values: &[f64]| chosen.iter().map(|&index| values[index]).collect::<Vec<_>>();
        let mut rules = *self.rules;
        rules.assets -= self.caps.len() - chosen.len();
        let mut mixes = Mixes::new(&rules);
        let mut model = SimplexQp::new(chosen.len(), 0.0);
        let held = narrowed(mix);
        for (index, period) in self.periods.iter().enumerate() {
            if index % 64 == 0 && !proceed() {
                return None;
            }
            let relatives = narrowed(period);
            model.add(&excess_relatives(&held, &relatives), -1.0, 1.0);
            mixes.record(&relatives);
        }
        let (best, price) = mixes.minimise(&model, &held, proceed);
        let mut next = vec![0.0; mix.len()];
        chosen.iter().zip(best).for_each(|(&index, weight)| next[index] = weight);
        Some((next, price))
    }

    /// The first point that loses less than `loss` on the way back from `next` to `mix`, and its loss.
    fn backtrack(&self, mix: &[f64], loss: f64, mut next: Vec<f64>) -> Option<(Vec<f64>, f64)> {
        for _ in 0..MAX_HALVINGS {
            let value = self.loss(&next);
            if value < loss {
                return Some((next, value));
            }
            next.iter_mut().zip(mix).for_each(|(entry, from)| *entry = (*entry + from) / 2.0);
        }
        None
    }
}

/// The best constant mix. `relatives` holds one period after another, and the weights leave out cash.
pub fn best_mix(rules: &Rules, relatives: &[f64]) -> Solution {
    search(rules, relatives, &mut || true)
}

/// As [`best_mix`], but it asks `proceed` every few milliseconds, and gives `None` once that says no.
pub fn best_mix_while(
    rules: &Rules,
    relatives: &[f64],
    proceed: &mut dyn FnMut() -> bool,
) -> Option<Solution> {
    let mut goes_on = true;
    let best = search(rules, relatives, &mut || {
        goes_on = goes_on && proceed();
        goes_on
    });
    goes_on.then_some(best)
}

fn search(rules: &Rules, relatives: &[f64], proceed: &mut dyn FnMut() -> bool) -> Solution {
    let caps = caps(rules);
    let periods = relatives.chunks(rules.assets).map(|period| with_cash(period, &caps)).collect();
    let market = Market { rules, caps, periods };
    let mut mix = market.start();
    let mut upper = market.loss(&mix);
    let mut lower = f64::MIN;
    let mut price = 0.0;
    for _ in 0..MAX_STEPS {
        let [loss, risk] = market.tangents(&mix);
        let priced = |price: f64| {
            let mut slopes = loss.slopes.clone();
            add_scaled(&mut slopes, price, &risk.slopes);
            slopes
        };
        let Some(step) = market.newton_step(&mix, &market.candidates(&mix, &priced(price)), proceed) else {
            break;
        };
        price = step.1;
        // Weak duality, over all the assets.
        lower = lower.max(loss.constant + price * risk.constant + least_linear(&market.caps, &priced(price)));
        if upper - lower <= TOLERANCE {
            break;
        }
        let Some(better) = market.backtrack(&mix, upper, step.0) else { break };
        (mix, upper) = better;
    }
    mix.truncate(rules.assets);
    Solution { weights: mix, lower: lower.min(upper), upper }
}
