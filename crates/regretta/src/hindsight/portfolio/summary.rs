//! The certificate of a portfolio, from sums that do not grow with the periods.

use crate::Status::{Checked, Enforced};
use crate::numerics::SimplexQp;
use crate::numerics::rounding::rounding;
use crate::numerics::vector::dot;
use crate::portfolio::{Account, Rules};
use crate::{Error, Guarantee};
use libm::log1p;
use serde::{Deserialize, Serialize};

use super::mixes::{Mixes, caps, least_linear, risk_budget, with_cash};
use super::period::Period;
use super::tangents::Tangents;

/// Above this many assets the quadratic model would be most of a run's time and of its state.
const MAX_QUADRATIC_ASSETS: usize = 512;

/// What the allowance for rounding needs to know of the periods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Magnitudes {
    /// The sum of each period's most negative excess, without its sign.
    falls: f64,
    /// The sum of the errors of each period's model and of the learner's log-growth.
    error: f64,
}

/// A model below the total loss of every mix: the sums of certificate C0, or of C4 under a volatility limit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    mixes: Mixes,
    /// There is either this model or the `tangents`.
    model: Option<SimplexQp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tangents: Option<Tangents>,
    /// `None` in a state from version 0.1.
    #[serde(default)]
    magnitudes: Option<Magnitudes>,
}

/// A number `h` with `ln(1 + y) <= y - h y^2` for every `y` up to `best`.
fn bend(best: f64) -> f64 {
    // Below 1e-3 the quotient cancels. From there on it keeps 12 digits.
    if best < 1e-3 { 0.5 - best / 3.0 } else { (1.0 - 1e-11) * (best - log1p(best)) / (best * best) }
}

impl Summary {
    /// An empty summary.
    pub fn new(rules: &Rules) -> Self {
        let magnitudes = Some(Magnitudes::default());
        if rules.assets <= MAX_QUADRATIC_ASSETS {
            let mixes = Mixes::new(rules);
            return Self {
                model: Some(SimplexQp::new(mixes.caps.len(), 0.0)),
                mixes,
                tangents: None,
                magnitudes,
            };
        }
        let mixes = Mixes { caps: caps(rules), risk: None, periods: 0 };
        let tangents = Some(Tangents::new(mixes.caps.len(), rules.max_volatility));
        Self { mixes, model: None, tangents, magnitudes }
    }

    /// Refuses a stored summary that was not made for these rules.
    pub fn validate(&self, rules: &Rules) -> Result<(), Error> {
        let coordinates = self.mixes.caps.len();
        let has_risk = self.model.is_some() && rules.max_volatility.is_some();
        if self.mixes.caps != caps(rules) || self.mixes.risk.is_some() != has_risk {
            return Err(Error::invalid("the summary", "was made for other limits"));
        }
        self.mixes.risk.iter().try_for_each(|(risk, _)| risk.validate(coordinates))?;
        match (&self.model, &self.tangents) {
            (Some(model), None) => model.validate(coordinates),
            (None, Some(tangents)) => tangents.validate(coordinates),
            _ => Err(Error::invalid("the summary", "must hold one model of the losses")),
        }
    }

    /// Where none were kept, the worst that the limits on a relative allow.
    fn magnitudes(&self) -> Magnitudes {
        self.magnitudes.unwrap_or_else(|| {
            /// No period's growth is below the reciprocal of this.
            const MAX_FALL: f64 = 1e6;
            let periods = self.mixes.periods as f64;
            let slopes = self.model.iter().flat_map(|model| model.slope());
            let rises: f64 = slopes.map(|slope| slope.abs() + periods).sum();
            let precision = rounding(self.mixes.caps.len() as f64 + 24.0);
            Magnitudes { falls: periods, error: precision * (periods * MAX_FALL + rises) }
        })
    }

    /// Adds a period in which `weights` were held.
    pub fn record(&mut self, weights: &[f64], relatives: &[f64]) {
        let has_cash = self.mixes.caps.len() > relatives.len();
        let relatives = with_cash(relatives, &self.mixes.caps);
        let period = Period::new(weights, &relatives);
        let best = period.excess.iter().copied().fold(0.0, f64::max);
        let worst = period.excess.iter().copied().fold(0.0, f64::min);

        let mut magnitudes = self.magnitudes();
        magnitudes.falls -= worst;
        // A period's model has a slope of at most 3.
        magnitudes.error += 3.0 * period.error_of(best);
        let moves: f64 =
            weights.iter().zip(&relatives).map(|(weight, relative)| weight * (relative - 1.0).abs()).sum();
        let unplaced = if has_cash { 0.0 } else { (1.0 - weights.iter().sum::<f64>()).abs() };
        let growth_error = rounding(weights.len() as f64 + 4.0) * (1.0 + moves) + unplaced;
        magnitudes.error += growth_error / period.growth();
        self.magnitudes = Some(magnitudes);

        if let Some(model) = &mut self.model {
            model.add(&period.excess, -1.0, 2.0 * bend(best + period.error_of(best)));
        }
        if let Some(tangents) = &mut self.tangents {
            tangents.record(&period.excess, &relatives);
        }
        self.mixes.record(&relatives);
    }

    /// The share of their magnitudes by which the sums, and what is read from them, can be off.
    fn precision(&self) -> f64 {
        rounding((self.mixes.periods + 2 * self.mixes.caps.len() as u64 + 8) as f64)
    }

    /// Weak duality, with the tangents at the best mix of the model and of the risk.
    fn quadratic_floor(&self, model: &SimplexQp, lowered: impl Fn(f64) -> f64) -> f64 {
        let (mix, price) = self.mixes.minimise(model, &self.mixes.safest(), &mut || true);
        let mut slopes: Vec<f64> = model.slope().iter().copied().map(lowered).collect();
        let mut constant = 0.0;
        let mut add_tangent = |factor: f64, quadratic: &SimplexQp| {
            let (product, magnitudes) = quadratic.bend(&mix);
            for ((slope, entry), magnitude) in slopes.iter_mut().zip(&product).zip(&magnitudes) {
                *slope += factor * (entry - self.precision() * magnitude);
            }
            constant -= factor * (dot(&product, &mix) + self.precision() * dot(&magnitudes, &mix)) / 2.0;
        };
        add_tangent(1.0, model);
        if let Some((risk, variance)) = &self.mixes.risk {
            add_tangent(price, risk);
            constant -= price * risk_budget(variance.sqrt(), self.mixes.periods);
        }
        constant + least_linear(&self.mixes.caps, &slopes)
    }

    /// A bound on how much more log-wealth any allowed mix made than the weights held, before costs.
    pub fn certificate(&self) -> f64 {
        let Magnitudes { falls, error } = self.magnitudes();
        let lowered = |slope: f64| slope - self.precision() * (slope.abs() + 2.0 * falls);
        let floor = match (&self.model, &self.tangents) {
            (Some(model), _) => self.quadratic_floor(model, lowered),
            (_, Some(tangents)) => tangents.floor(&self.mixes.caps, self.mixes.periods, lowered),
            (None, None) => f64::NEG_INFINITY,
        };
        error - floor
    }

    /// The certificate with the learner's costs, for the `account` of the weights that were recorded.
    pub fn guarantee(&self, rules: &Rules, account: &Account) -> Guarantee {
        let cap = if rules.max_weight < 1.0 {
            format!(", with no weight above {}", rules.max_weight)
        } else {
            String::new()
        };
        let risk = rules
            .max_volatility
            .map_or(String::new(), |limit| format!(", with cash, and with volatility at most {limit}"));
        let comparator = format!("the best constant mix in hindsight{cap}{risk}; it pays no costs");
        let name = if rules.max_volatility.is_some() { "C4" } else { "C0" };

        let costs = account.log_costs();
        // An error in a period's growth moves the holdings, and so the next trade, by as much.
        let cost_per_trade = rules.cost_per_side / (1.0 - 2.0 * rules.cost_per_side);
        let cost_error = self.precision() * costs + 4.0 * cost_per_trade * self.magnitudes().error;
        let before_costs = self.certificate() + cost_error;
        let guarantee = Guarantee::new(name, before_costs + costs, 0.0, comparator)
            .with_term("before_costs", before_costs)
            .with_term("costs", costs)
            .assuming(Checked, "every relative is positive")
            .assuming(Enforced, "each period's weights are chosen before its prices are seen")
            .assuming(Enforced, "the regret is in log-wealth, and the learner's costs are inside it");
        if self.tangents.is_none() {
            return guarantee;
        }
        let looser = format!(
            "above {MAX_QUADRATIC_ASSETS} assets only the losses' tangents are kept, which is looser"
        );
        guarantee.assuming(Enforced, looser)
    }
}
