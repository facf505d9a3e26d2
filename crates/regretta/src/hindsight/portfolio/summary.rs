//! The certificate of a portfolio, from sums that do not grow with the periods.

use crate::Status::{Checked, Enforced};
use crate::numerics::SimplexQp;
use crate::numerics::rounding::rounding;
use crate::numerics::vector::{add_scaled, dot};
use crate::portfolio::{Account, Limit, Listing, Rules};
use crate::{Error, Guarantee};
use libm::log1p;
use serde::{Deserialize, Serialize};

use super::mixes::{Mixes, caps, cash_cap, least_linear, risk_budget, with_cash};
use super::period::Period;
use super::tail::MarketTail;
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

/// A model below the total loss of every mix: the sums of certificate C0, or of C4 under a limit on risk.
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tail: Option<MarketTail>,
    /// Cash has a coordinate even where no mix may hold it, as its sums are those of an asset that is listed later.
    /// In version 0.1 it had one only under a volatility limit.
    #[serde(default)]
    tracks_cash: bool,
    /// Whether an asset has lacked a price in some period.
    #[serde(default)]
    has_gaps: bool,
}

/// A number `h` with `ln(1 + y) <= y - h y^2` for every `y` up to `best`.
fn bend(best: f64) -> f64 {
    // Below 1e-3 the quotient cancels. From there on it keeps 12 digits.
    if best < 1e-3 { 0.5 - best / 3.0 } else { (1.0 - 1e-11) * (best - log1p(best)) / (best * best) }
}

/// The largest value that is found of a concave function of a price from 0 on, whose best is of about this `scale`.
fn best_over_prices(scale: f64, value: impl Fn(f64) -> f64) -> f64 {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    /// They narrow the range to 1e-4 of itself.
    const STEPS: usize = 20;
    const MAX_DOUBLINGS: usize = 60;
    let mut best = value(0.0);
    let mut high = scale;
    for _ in 0..MAX_DOUBLINGS {
        let found = value(high);
        if found.is_nan() || found <= best {
            break;
        }
        (best, high) = (found, 2.0 * high);
    }
    // A golden-section search, whose `far` end is on either side.
    let (mut near, mut far) = (0.0, high);
    let mut inner = (GOLDEN * high, value(GOLDEN * high));
    for _ in 0..STEPS {
        let price = near + GOLDEN * (inner.0 - near);
        let found = value(price);
        if found > inner.1 {
            (far, inner) = (inner.0, (price, found));
        } else {
            (near, far) = (far, price);
        }
    }
    best.max(inner.1)
}

impl Summary {
    /// An empty summary.
    pub fn new(rules: &Rules) -> Self {
        let is_wide = rules.assets > MAX_QUADRATIC_ASSETS;
        let coordinates = rules.assets + 1;
        Self {
            mixes: Mixes::new(caps(rules), rules.max_volatility.filter(|_| !is_wide)),
            model: (!is_wide).then(|| SimplexQp::new(coordinates, 0.0)),
            tangents: is_wide.then(|| Tangents::new(coordinates, rules.max_volatility)),
            magnitudes: Some(Magnitudes::default()),
            tail: rules.max_cvar.map(MarketTail::new),
            tracks_cash: true,
            has_gaps: false,
        }
    }

    fn has_cash(&self) -> bool {
        self.tracks_cash || self.mixes.risk.is_some()
    }

    fn asset_caps(&self) -> &[f64] {
        let caps = &self.mixes.caps;
        &caps[..caps.len().saturating_sub(usize::from(self.has_cash()))]
    }

    /// The assets that a mix may hold: those that were listed in some period.
    fn listed(&self) -> usize {
        self.asset_caps().iter().filter(|&&cap| cap > 0.0).count()
    }

    /// Says which assets are listed in the period that is recorded next. A longer list than before adds assets.
    pub fn list(&mut self, rules: &Rules, listings: &[Listing]) {
        self.has_gaps |= listings.iter().any(|&listing| listing != Listing::Open);
        if !self.has_cash() {
            return;
        }
        self.widen(listings.len());
        for (cap, &listing) in self.mixes.caps.iter_mut().zip(listings) {
            if listing != Listing::Unlisted {
                *cap = rules.max_weight;
            } else if self.mixes.periods == 0 {
                *cap = 0.0;
            }
        }
        let cash = self.asset_caps().len();
        self.mixes.caps[cash] = cash_cap(rules, self.listed());
    }

    /// Adds assets whose relative has been 1 so far, as that of cash is.
    pub(crate) fn widen(&mut self, assets: usize) {
        let cash = self.asset_caps().len();
        if assets <= cash || !self.has_cash() {
            return;
        }
        self.has_gaps |= self.mixes.periods > 0;
        self.mixes.caps.splice(cash..cash, vec![0.0; assets - cash]);
        let sources: Vec<_> = (0..=assets).map(|index| Some(index.min(cash))).collect();
        for quadratic in self.model.iter_mut().chain(self.mixes.risk.iter_mut().map(|(risk, _)| risk)) {
            *quadratic = quadratic.rearranged(&sources, 0.0);
        }
        let tail = self.tail.iter_mut().flat_map(MarketTail::vectors);
        for sums in tail.chain(self.tangents.iter_mut().flat_map(Tangents::vectors)) {
            sums.resize(assets + 1, sums[cash]);
        }
    }

    /// Refuses a stored summary that was not made for these rules.
    pub fn validate(&self, rules: &Rules) -> Result<(), Error> {
        let coordinates = self.mixes.caps.len();
        let has_its_assets = if self.has_cash() {
            coordinates == rules.assets + 1 && self.mixes.caps[rules.assets] == cash_cap(rules, self.listed())
        } else {
            (1..=rules.assets).contains(&coordinates) && !rules.limits_risk()
        };
        let fits = has_its_assets
            && self.asset_caps().iter().all(|cap| [0.0, rules.max_weight].contains(cap))
            && self.mixes.risk.is_some() == (self.model.is_some() && rules.max_volatility.is_some())
            && self.tail.as_ref().map(|tail| tail.max_cvar) == rules.max_cvar;
        if !fits {
            return Err(Error::invalid("the summary", "was made for other limits"));
        }
        self.tail.iter().try_for_each(|tail| tail.validate(coordinates, self.mixes.periods))?;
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
        let market =
            relatives.iter().map(|relative| relative - 1.0).sum::<f64>() / self.listed().max(1) as f64;
        let relatives = with_cash(relatives);
        let mut period = Period::new(weights, &relatives);
        // Without cash, the mixes are of the assets that there were at first.
        period.excess.truncate(self.mixes.caps.len());
        let best = period.excess.iter().copied().fold(0.0, f64::max);
        let worst = period.excess.iter().copied().fold(0.0, f64::min);

        let mut magnitudes = self.magnitudes();
        magnitudes.falls -= worst;
        // A period's model has a slope of at most 3.
        magnitudes.error += 3.0 * period.error_of(best);
        let moves: f64 =
            weights.iter().zip(&relatives).map(|(weight, relative)| weight * (relative - 1.0).abs()).sum();
        // Weights that miss 1 by rounding alone may be meant to sum to it.
        let unplaced =
            Some((1.0 - weights.iter().sum::<f64>()).abs()).filter(|&miss| miss <= 1e-9).unwrap_or(0.0);
        let growth_error = rounding(weights.len() as f64 + 4.0) * (1.0 + moves) + unplaced;
        magnitudes.error += growth_error / period.growth();
        self.magnitudes = Some(magnitudes);

        if let Some(model) = &mut self.model {
            model.add(&period.excess, -1.0, 2.0 * bend(best + period.error_of(best)));
        }
        if let Some(tangents) = &mut self.tangents {
            tangents.record(&period.excess, &relatives, market);
        }
        self.tail.iter_mut().for_each(|tail| tail.record(&relatives, market));
        self.mixes.record(&relatives);
    }

    /// The share of their magnitudes by which the sums, and what is read from them, can be off.
    fn precision(&self) -> f64 {
        rounding((self.mixes.periods + 2 * self.mixes.caps.len() as u64 + 8) as f64)
    }

    /// Weak duality, with the tangents of the model and of the risk at the mix that is best for the `guide`.
    fn quadratic_floor(&self, model: &SimplexQp, guide: &SimplexQp, mut slopes: Vec<f64>) -> f64 {
        let (mix, price) = self.mixes.minimise(guide, &self.mixes.safest(), &mut || true);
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

    /// A lower bound on the model plus `price` times a mix's `losses`, over the mixes within the other limits.
    fn floor(&self, price: f64, losses: &[f64]) -> f64 {
        let falls = self.magnitudes().falls;
        let priced = |slopes: &[f64]| {
            let lowered = |slope: &f64| slope - self.precision() * (slope.abs() + 2.0 * falls);
            let mut slopes: Vec<f64> = slopes.iter().map(lowered).collect();
            add_scaled(&mut slopes, price, losses);
            slopes
        };
        match (&self.model, &self.tangents) {
            (Some(model), _) if price == 0.0 => self.quadratic_floor(model, model, priced(model.slope())),
            (Some(model), _) => {
                let mut guide = model.clone();
                guide.add(losses, price, 0.0);
                self.quadratic_floor(model, &guide, priced(model.slope()))
            }
            (_, Some(tangents)) => {
                tangents.floor(&self.mixes.caps, self.mixes.periods, &priced(tangents.slopes()))
            }
            (None, None) => f64::NEG_INFINITY,
        }
    }

    /// A bound on how much more log-wealth any allowed mix made than the weights held, before costs.
    pub fn certificate(&self) -> f64 {
        let floor = match self.tail.as_ref().filter(|_| self.mixes.periods > 0) {
            None => self.floor(0.0, &[]),
            Some(tail) => {
                let losses = tail.mean_losses(self.mixes.caps.len(), self.precision());
                // A market's mean return is some 2% of its CVaR, and the price is their ratio for each period.
                let scale = 0.02 * self.mixes.periods as f64;
                best_over_prices(scale, |price| self.floor(price, &losses) - price * tail.max_cvar)
            }
        };
        self.magnitudes().error - floor
    }

    fn comparator(&self, rules: &Rules) -> String {
        let mut words = "the best constant mix in hindsight".to_owned();
        if self.asset_caps().len() < rules.assets {
            words += &format!(" of the first {} assets", self.asset_caps().len());
        }
        let mut remarks = String::new();
        let mut cash = if rules.limits_risk() { ", with cash" } else { "" };
        for (limit, value) in rules.limits() {
            match limit {
                Limit::Weight => words += &format!(", with no weight above {value}"),
                Limit::Volatility | Limit::Cvar => {
                    words +=
                        &format!("{}, and with {} at most {value}", std::mem::take(&mut cash), limit.name());
                }
                Limit::Drawdown | Limit::Turnover => {
                    remarks += &format!(", it keeps no limit on {}", limit.name())
                }
            }
        }
        if self.has_gaps {
            remarks += ", it may trade an asset that has no price at its last one, or hold its share idle";
        }
        format!("{words}{cash}; it pays no costs{remarks}")
    }

    /// The certificate with the learner's costs, for the `account` of the weights that were recorded.
    pub fn guarantee(&self, rules: &Rules, account: &Account) -> Guarantee {
        let comparator = self.comparator(rules);
        let name = if rules.max_volatility.or(rules.max_cvar).is_some() { "C4" } else { "C0" };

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
