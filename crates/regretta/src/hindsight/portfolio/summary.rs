//! The certificate of a portfolio, from sums that do not grow with the periods.

use std::iter::zip;

use crate::Status::{Checked, Enforced};
use crate::linalg::Work;
use crate::numerics::rounding::rounding;
use crate::numerics::vector::{add_scaled, dot};
use crate::portfolio::{Account, Limit, Listing, Quadratic, Rules};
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
pub(crate) struct Summary {
    mixes: Mixes,
    /// There is either this model or the `tangents`.
    model: Option<Quadratic>,
    tangents: Option<Tangents>,
    magnitudes: Magnitudes,
    tail: Option<MarketTail>,
    /// Cash has a coordinate even where no mix may hold it, as its sums are those of an asset that is listed later.
    /// If those sums are not known from the start, a mix may hold only this many assets, the first.
    first_assets: Option<usize>,
    /// Whether an asset has lacked a price in some period.
    has_gaps: bool,
}

/// A number `h` with `ln(1 + y) <= y - h y^2` for every `y` up to `best`.
fn curvature(best: f64) -> f64 {
    // Below 1e-3 the quotient cancels. From there on it keeps 12 digits.
    if best < 1e-3 { 0.5 - best / 3.0 } else { (1.0 - 1e-11) * (best - log1p(best)) / (best * best) }
}

/// The largest value that is found of a concave function of a price from 0 on, whose best is of about this `scale`.
pub(super) fn best_over_prices(scale: f64, mut value: impl FnMut(f64) -> f64) -> f64 {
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
    pub(crate) fn new(rules: &Rules) -> Self {
        let is_wide = rules.assets > MAX_QUADRATIC_ASSETS;
        let coordinates = rules.assets + 1;
        Self {
            mixes: Mixes::new(caps(rules), rules.max_volatility.filter(|_| !is_wide)),
            model: (!is_wide).then(|| Quadratic::zero(coordinates)),
            tangents: is_wide.then(|| Tangents::new(vec![0.0; coordinates], rules.max_volatility)),
            magnitudes: Magnitudes::default(),
            tail: rules.max_cvar.map(MarketTail::new),
            first_assets: None,
            has_gaps: false,
        }
    }

    fn asset_caps(&self) -> &[f64] {
        let caps = &self.mixes.caps;
        &caps[..caps.len().saturating_sub(1)]
    }

    /// The assets that a mix may hold: those that were listed in some period.
    fn listed(&self) -> usize {
        self.asset_caps().iter().filter(|&&cap| cap > 0.0).count()
    }

    /// How many numbers it holds, roughly.
    pub(crate) fn size(&self) -> usize {
        let coordinates = self.mixes.caps.len();
        let quadratics = usize::from(self.model.is_some()) + usize::from(self.mixes.risk.is_some());
        coordinates * (3 + quadratics * coordinates / 2 + if self.tail.is_some() { 50 } else { 0 })
    }

    /// Says which assets are listed in the period that is recorded next. The `rules` may have more assets than the
    /// list, or than before.
    pub(crate) fn list(&mut self, rules: &Rules, listings: &[Listing]) {
        self.has_gaps |=
            listings.len() < rules.assets || listings.iter().any(|&listing| listing != Listing::Open);
        self.widen(rules);
        self.allow(rules, |asset| listings.get(asset).is_some_and(|&listing| listing != Listing::Unlisted));
    }

    /// Lets a mix hold these assets too. Before the first period it may hold no others.
    fn allow(&mut self, rules: &Rules, is_listed: impl Fn(usize) -> bool) {
        for (asset, cap) in
            self.mixes.caps[..self.first_assets.unwrap_or(rules.assets)].iter_mut().enumerate()
        {
            if is_listed(asset) {
                *cap = rules.max_weight;
            } else if self.mixes.periods == 0 {
                *cap = 0.0;
            }
        }
        self.mixes.caps[rules.assets] = cash_cap(rules, self.listed());
    }

    /// Adds the assets that the rules have gained, whose relative has been 1 so far, as that of cash is.
    fn widen(&mut self, rules: &Rules) {
        let (assets, cash) = (rules.assets, self.asset_caps().len());
        if let Some(model) = self.model.take_if(|_| assets > MAX_QUADRATIC_ASSETS) {
            self.tangents = Some(Tangents::new(model.slope, rules.max_volatility));
            self.mixes.risk = None;
        }
        if assets <= cash {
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

    /// Adds the periods of another summary. The `rules` have the assets of both.
    pub(crate) fn merge(&mut self, rules: &Rules, other: &Self) {
        self.widen(rules);
        if other.mixes.periods == 0 {
            return self.allow(rules, |_| false);
        }
        let mut other = other.clone();
        other.widen(rules);
        self.allow(rules, |asset| other.mixes.caps[asset] > 0.0);
        self.mixes.periods += other.mixes.periods;
        self.magnitudes.falls += other.magnitudes.falls;
        self.magnitudes.error += other.magnitudes.error;
        self.has_gaps |= other.has_gaps;
        zip(&mut self.model, &other.model).for_each(|(own, other)| own.add_scaled(1.0, other));
        zip(&mut self.mixes.risk, &other.mixes.risk).for_each(|(own, other)| own.0.add_scaled(1.0, &other.0));
        zip(&mut self.tangents, &other.tangents).for_each(|(own, other)| own.merge(other));
        zip(&mut self.tail, &other.tail).for_each(|(own, other)| own.merge(other));
    }

    /// Refuses a stored summary that was not made for these rules.
    pub(crate) fn validate(&self, rules: &Rules) -> Result<(), Error> {
        let coordinates = self.mixes.caps.len();
        let fits = coordinates == rules.assets + 1
            && self.mixes.caps[rules.assets] == cash_cap(rules, self.listed())
            && self.first_assets <= Some(rules.assets)
            && (self.model.is_some() || rules.assets > MAX_QUADRATIC_ASSETS)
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

    /// Adds a period in which `weights` were held.
    pub(crate) fn record(&mut self, weights: &[f64], relatives: &[f64]) {
        let market =
            relatives.iter().map(|relative| relative - 1.0).sum::<f64>() / self.listed().max(1) as f64;
        // Cash, and any asset that has joined since.
        let mut relatives = with_cash(relatives);
        relatives.resize(self.mixes.caps.len(), 1.0);
        let period = Period::new(weights, &relatives);
        let best = period.excess.iter().copied().fold(0.0, f64::max);
        let worst = period.excess.iter().copied().fold(0.0, f64::min);

        let magnitudes = &mut self.magnitudes;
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

        if let Some(model) = &mut self.model {
            model.add(&period.excess, -1.0, 2.0 * curvature(best + period.error_of(best)));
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
    fn quadratic_floor(
        &self,
        model: &Quadratic,
        guide: &Quadratic,
        mut slopes: Vec<f64>,
        work: &mut Work,
    ) -> f64 {
        let (mix, price) = self.mixes.minimise(guide, &self.mixes.safest(), work);
        let mut constant = 0.0;
        let mut add_tangent = |factor: f64, quadratic: &Quadratic| {
            let (product, magnitudes) = quadratic.bounded_product(&mix);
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
    fn floor(&self, price: f64, losses: &[f64], work: &mut Work) -> f64 {
        let falls = self.magnitudes.falls;
        let priced = |slopes: &[f64]| {
            let lowered = |slope: &f64| slope - self.precision() * (slope.abs() + 2.0 * falls);
            let mut slopes: Vec<f64> = slopes.iter().map(lowered).collect();
            add_scaled(&mut slopes, price, losses);
            slopes
        };
        match (&self.model, &self.tangents) {
            (Some(model), _) if price == 0.0 => {
                self.quadratic_floor(model, model, priced(&model.slope), work)
            }
            (Some(model), _) => {
                let mut guide = model.clone();
                guide.add(losses, price, 0.0);
                self.quadratic_floor(model, &guide, priced(&model.slope), work)
            }
            (_, Some(tangents)) => {
                tangents.floor(&self.mixes.caps, self.mixes.periods, &priced(tangents.slopes()))
            }
            (None, None) => f64::NEG_INFINITY,
        }
    }

    /// A bound on how much more log-wealth any allowed mix made than the weights held, before costs.
    pub(crate) fn certificate(&self) -> f64 {
        let work = &mut Work::new(2.0 * Work::BASE);
        let floor = match self.tail.as_ref().filter(|_| self.mixes.periods > 0) {
            None => self.floor(0.0, &[], work),
            Some(tail) => {
                let losses = tail.mean_losses(self.mixes.caps.len(), self.precision());
                // A market's mean return is some 2% of its CVaR, and the price is their ratio for each period.
                let scale = 0.02 * self.mixes.periods as f64;
                best_over_prices(scale, |price| self.floor(price, &losses, work) - price * tail.max_cvar)
            }
        };
        self.magnitudes.error - floor
    }

    fn comparator(&self, rules: &Rules) -> String {
        let mut words = "the best constant mix in hindsight".to_owned();
        if let Some(assets) = self.first_assets.filter(|&assets| assets < rules.assets) {
            words += &format!(" of the first {assets} assets");
        } else if self.listed() < rules.assets {
            words += &format!(" of the {} assets that were listed", self.listed());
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
            remarks +=
                ", and it trades an asset without a price at its last one, or as cash before its first";
        }
        format!("{words}{cash}; it pays no costs{remarks}")
    }

    /// The certificate with the learner's costs, for the `account` of the weights that were recorded.
    pub(crate) fn guarantee(&self, rules: &Rules, account: &Account) -> Guarantee {
        let comparator = self.comparator(rules);
        let name = if rules.max_volatility.or(rules.max_cvar).is_some() { "C4" } else { "C0" };

        let costs = account.log_costs();
        // An error in a period's growth moves the holdings, and so the next trade, by as much.
        let cost_per_trade = rules.cost_per_side / (1.0 - 2.0 * rules.cost_per_side);
        let cost_error = self.precision() * costs + 4.0 * cost_per_trade * self.magnitudes.error;
        let before_costs = self.certificate() + cost_error;
        let guarantee = Guarantee::new(name, before_costs + costs, 0.0, comparator)
            .with_term("before_costs", before_costs)
            .with_term("costs", costs)
            .assuming(Checked, "every relative is positive")
            .assuming(Enforced, "each period's weights are chosen before its prices are seen")
            .assuming(Enforced, "the regret is in log-wealth, and the learner's costs are inside it");
        let undone =
            self.has_gaps.then(|| "a sale at a last price is undone if the price returns".to_owned());
        let looser = self.tangents.as_ref().map(|_| {
            format!("above {MAX_QUADRATIC_ASSETS} assets only the losses' tangents are kept, which is looser")
        });
        undone.into_iter().chain(looser).fold(guarantee, |guarantee, note| guarantee.assuming(Enforced, note))
    }
}
