//! The best constant mix, by Newton's method on the few assets that are held or nearly worth holding.

use crate::linalg::{Newton, Work, minimise};
use crate::numerics::Solution;
use crate::numerics::rounding::rounding;
use crate::numerics::vector::{add_scaled, difference};
use crate::portfolio::{Quadratic, Rules, excess_relatives, period_return};
use libm::log1p;

use super::mixes::{Mixes, caps, least_linear, risk_budget, with_cash};
use super::penalty::{Penalty, PenaltyModel, cvar};
use super::period::Period;
use super::tail::lowered_loss;

/// The fewest assets that a step considers beside those held. A step's cost is quadratic in their number.
const CANDIDATES: usize = 32;
/// The search ends once the best log-wealth is known this well.
const TOLERANCE: f64 = 1e-9;
/// Under a limit on CVaR, a stage ends with a step that gains less than this times the square of the gap.
const STAGE_TOLERANCE: f64 = 1e-4;
const MAX_STEPS: usize = 100;
/// What a pass over the market costs for each relative, and the passes that a large market is allowed.
const PASS: f64 = 10.0;
const MAX_PASSES: f64 = 300.0;

/// `constant + <slopes, mix>`, which is below a convex function of the mix in spite of rounding.
struct Tangent {
    constant: f64,
    slopes: Vec<f64>,
}

struct Market<'a> {
    rules: &'a Rules,
    caps: Vec<f64>,
    /// Each period's relatives, with that of cash.
    periods: Vec<Vec<f64>>,
}

impl Market<'_> {
    fn loss(&self, mix: &[f64]) -> f64 {
        -self.periods.iter().map(|period| log1p(period_return(mix, period))).sum::<f64>()
    }

    fn losses(&self, mix: &[f64]) -> Vec<f64> {
        self.periods.iter().map(|period| -period_return(mix, period)).collect()
    }

    /// The loss with the penalty on CVaR, if there is one.
    fn merit(&self, mix: &[f64], penalty: Option<&Penalty>) -> f64 {
        self.loss(mix) + penalty.map_or(0.0, |penalty| penalty.at(&self.losses(mix)).value)
    }

    /// The mix, with as much more cash as the limit on CVaR asks for.
    fn within_cvar(&self, mix: &[f64]) -> Vec<f64> {
        let mut mix = mix.to_vec();
        let excess = self.rules.max_cvar.map_or(0.0, |limit| cvar(self.losses(&mix)) / limit);
        if excess > 1.0 {
            mix.iter_mut().for_each(|weight| *weight *= (1.0 - 1e-12) / excess);
            mix[self.rules.assets] += 1.0 - mix.iter().sum::<f64>();
        }
        mix
    }

    /// Adds the CVaR above its limit, at its price, to the tangent of the loss.
    fn charge(&self, loss: &mut Tangent, penalty_model: &PenaltyModel, limit: f64) {
        let mut means = vec![0.0; loss.slopes.len()];
        for (relatives, share) in self.periods.iter().zip(&penalty_model.shares) {
            means.iter_mut().zip(relatives).for_each(|(mean, relative)| *mean += share * (1.0 - relative));
        }
        let precision = rounding(self.periods.len() as f64 + 8.0);
        means.iter_mut().for_each(|mean| *mean = lowered_loss(*mean, precision));
        add_scaled(&mut loss.slopes, penalty_model.price, &means);
        loss.constant -= penalty_model.price * limit;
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

    /// As much cash as is allowed, and equal weights on enough of the assets that gained most.
    fn start(&self) -> Vec<f64> {
        let assets = self.rules.assets;
        let mut mix = vec![0.0; self.caps.len()];
        if self.rules.limits_risk() {
            mix[assets] = 1.0;
            return mix;
        } else if self.caps[assets] > 0.0 {
            return self.caps.clone();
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
        penalty_model: Option<&PenaltyModel>,
        work: &mut Work,
    ) -> Option<(Vec<f64>, f64)> {
        let narrowed = |values: &[f64]| chosen.iter().map(|&index| values[index]).collect::<Vec<_>>();
        let mut mixes = Mixes::new(narrowed(&self.caps), self.rules.max_volatility);
        let mut model = Quadratic::zero(chosen.len());
        let held = narrowed(mix);
        for period in &self.periods {
            if !work.spend(PASS * mix.len() as f64 + (chosen.len() * chosen.len()) as f64 / 4.0) {
                return None;
            }
            let relatives = narrowed(period);
            model.add(&excess_relatives(&held, &relatives), -1.0, 1.0);
            mixes.record(&relatives);
        }
        if let Some(penalty_model) = penalty_model.filter(|penalty_model| penalty_model.price > 0.0) {
            let losses =
                |period: usize| chosen.iter().map(|&index| 1.0 - self.periods[period][index]).collect();
            penalty_model.add_to(&mut model, &held, losses);
        }
        let (best, price) = mixes.minimise(&model, &held, work);
        let mut next = vec![0.0; mix.len()];
        chosen.iter().zip(best).for_each(|(&index, weight)| next[index] = weight);
        Some((next, price))
    }
}

/// The search for the best mix, and the bounds that it has found.
struct Search<'a> {
    market: Market<'a>,
    penalty: Option<Penalty>,
    /// The price of volatility.
    price: f64,
    last_merit: f64,
    best: Solution,
}

impl Search<'_> {
    fn gap(&self) -> f64 {
        self.best.upper - self.best.lower
    }
}

impl Newton for Search<'_> {
    fn value(&mut self, mix: &[f64], work: &mut Work) -> Option<f64> {
        let cost = self.market.periods.len() * (mix.len() + if self.penalty.is_some() { 200 } else { 20 });
        // The first is always taken, so that there are bounds.
        (work.spend(cost as f64) || self.best.lower == f64::MIN)
            .then(|| self.market.merit(mix, self.penalty.as_ref()))
    }

    fn step(&mut self, mix: &[f64], merit: f64, work: &mut Work) -> Option<Vec<f64>> {
        let market = &self.market;
        let allowed = market.within_cvar(mix);
        let paid = market.loss(&allowed);
        if paid < self.best.upper {
            (self.best.weights, self.best.upper) = (allowed, paid);
        }
        let [mut loss, risk] = market.tangents(mix);
        let penalty_model = self.penalty.as_ref().map(|penalty| penalty.at(&market.losses(mix)));
        if let Some((penalty_model, penalty)) = penalty_model.as_ref().zip(self.penalty.as_ref()) {
            market.charge(&mut loss, penalty_model, penalty.limit);
        }
        let priced = |price: f64| {
            let mut slopes = loss.slopes.clone();
            add_scaled(&mut slopes, price, &risk.slopes);
            slopes
        };
        let step = market.newton_step(
            mix,
            &market.candidates(mix, &priced(self.price)),
            penalty_model.as_ref(),
            work,
        );
        self.price = step.as_ref().map_or(self.price, |step| step.1);
        // Weak duality, over all the assets.
        let bound =
            loss.constant + self.price * risk.constant + least_linear(&market.caps, &priced(self.price));
        self.best.lower = self.best.lower.max(bound);
        let gain = std::mem::replace(&mut self.last_merit, merit) - merit;
        let ends_stage = self.penalty.is_some() && gain <= STAGE_TOLERANCE * self.gap().min(1.0).powi(2);
        step.filter(|_| self.gap() > TOLERANCE && !ends_stage).map(|(next, _)| difference(&next, mix))
    }
}

/// The best constant mix within the cap and the limits on volatility and CVaR, with cash if risk is limited.
/// `relatives` holds one period after another, and the weights leave out cash. A search that runs out of work, or is
/// [told to stop](crate::listening), leaves a wider gap.
pub fn best_mix(rules: &Rules, relatives: &[f64]) -> Solution {
    let work = &mut Work::new(10.0 * Work::BASE + MAX_PASSES * PASS * relatives.len() as f64);
    let market =
        Market { rules, caps: caps(rules), periods: relatives.chunks(rules.assets).map(with_cash).collect() };
    let penalty = rules
        .max_cvar
        .filter(|_| !relatives.is_empty())
        .map(|limit| Penalty::new(limit, market.periods.len()));
    let mut mix = market.start();
    let best = Solution { weights: mix.clone(), lower: f64::MIN, upper: market.loss(&mix) };
    let mut search = Search { market, penalty, price: 0.0, last_merit: f64::INFINITY, best };
    loop {
        minimise(&mut search, &mut mix, MAX_STEPS, work);
        search.last_merit = f64::INFINITY;
        let is_open = search.gap() > TOLERANCE && !work.is_spent();
        let tighten = |penalty: &mut Penalty| penalty.tighten(&penalty.at(&search.market.losses(&mix)));
        if !(is_open && search.penalty.as_mut().is_some_and(tighten)) {
            break;
        }
    }
    let Solution { mut weights, lower, upper } = search.best;
    weights.truncate(rules.assets);
    Solution { weights, lower: lower.min(upper), upper }
}
