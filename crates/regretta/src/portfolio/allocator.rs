use serde::{Deserialize, Serialize};

use super::account::{Trade, check_relatives};
use super::drawdown::Drawdown;
use super::exposure::Exposure;
use super::mixer::Mixer;
use super::turnover::Turnover;
use super::universe::{Listings, Universe};
use super::{Account, Listing, Rules, Strategy, period_return};
use crate::limits::Kind;
use crate::{Error, Learner, check};

/// Chooses a portfolio for each period. What the weights leave of 1 is cash.
///
/// - **Setting:** the loss is minus the logarithm of the period's growth.
/// - **Update:** the [`Strategy`] picks a mix of the listed assets. The limits on risk scale it down, and the limit
///   on turnover lets the weights go only part of the way there.
/// - **Guarantee:** the cap holds surely. A [`Fund`](crate::tasks::portfolio::Fund) says how each limit stands,
///   and certifies the regret.
/// - **Cost:** `O(assets^2)` a period for the Newton strategies on up to 100 assets, else `O(assets log assets)`.
///
/// ```
/// use regretta::{Learner, portfolio::*};
/// let mut allocator = Allocator::new(Rules::new(2), Strategy::Uniform)?;
/// let mut account = Account::new(2, 0.0)?;
/// for relatives in [[1.0, 2.0], [1.0, 0.5]] {
///     account.trade(allocator.decide(), &relatives)?;
///     allocator.observe(&relatives)?;
/// }
/// assert!((account.wealth() - 1.125).abs() < 1e-12);
/// # Ok::<(), regretta::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Allocator {
    rules: Rules,
    mixer: Mixer,
    exposure: Option<Exposure>,
    drawdown: Option<Drawdown>,
    turnover: Option<Turnover>,
    listings: Listings,
    /// What is held before the coming trade.
    holdings: Vec<f64>,
    weights: Vec<f64>,
    /// Kept until the first period, so that other listings can start it anew.
    unstarted: Option<Strategy>,
}

fn listed(rules: &Rules, listings: &Listings) -> Result<Universe, Error> {
    Universe::new(rules.assets, rules.max_weight, |asset| listings.of(asset) != Listing::Unlisted)
        .ok_or_else(|| Error::invalid("the listings", "must have a listed asset"))
}

impl Allocator {
    /// An allocator that starts from cash.
    pub fn new(rules: Rules, strategy: Strategy) -> Result<Self, Error> {
        rules.check()?;
        Self::holding(rules, strategy, &vec![0.0; rules.assets])
    }

    /// An allocator that starts from these weights, and trades from there.
    pub(crate) fn holding(rules: Rules, strategy: Strategy, holdings: &[f64]) -> Result<Self, Error> {
        rules.check()?;
        let Rules { assets, max_weight, .. } = rules;
        if !rules.limits_risk() && max_weight * (assets as f64) < 1.0 - 1e-12 {
            let problem =
                format!("must be at least 1/{assets}, or the weights cannot sum to 1, got {max_weight}");
            return Err(Error::invalid("max_weight", problem));
        }
        Self::with_any_cap(rules, strategy, holdings)
    }

    /// What the cap leaves over stays in cash.
    pub(crate) fn with_any_cap(rules: Rules, strategy: Strategy, holdings: &[f64]) -> Result<Self, Error> {
        check::vector("holdings", holdings, rules.assets)?;
        let books = Account::holding(holdings, rules.cost_per_side)?;
        let listings = Listings::default();
        let universe = listed(&rules, &listings)?;
        let can_be_forced = rules.max_weight < 1.0 || rules.max_drawdown.is_some();
        let mut allocator = Self {
            rules,
            mixer: Mixer::new(strategy, &universe, &books)?,
            exposure: Exposure::new(&rules)?,
            drawdown: rules.max_drawdown.map(Drawdown::new).transpose()?,
            turnover: rules.max_turnover.map(|limit| Turnover::new(limit, can_be_forced)).transpose()?,
            listings,
            holdings: holdings.to_vec(),
            weights: Vec::new(),
            unstarted: Some(strategy),
        };
        allocator.choose(&universe);
        Ok(allocator)
    }

    /// Refuses a stored allocator whose lengths or rules do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        self.rules.check()?;
        check::vector("the weights", &self.weights, self.rules.assets)?;
        check::vector("the holdings", &self.holdings, self.rules.assets)?;
        let has_its_limits = self.exposure.is_some() == self.rules.limits_risk()
            && self.drawdown.is_some() == self.rules.max_drawdown.is_some()
            && self.turnover.is_some() == self.rules.max_turnover.is_some();
        if !has_its_limits {
            return Err(Error::invalid("the budgets", "do not fit the rules"));
        }
        self.exposure.iter().try_for_each(Exposure::validate)?;
        self.drawdown.iter().try_for_each(Drawdown::validate)?;
        self.turnover.iter().try_for_each(Turnover::validate)?;
        self.mixer.validate(&listed(&self.rules, &self.listings)?)
    }

    /// The rules that it keeps.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// Which assets can be traded for the coming period. At first all can.
    pub(crate) fn listings(&self) -> Vec<Listing> {
        (0..self.rules.assets).map(|asset| self.listings.of(asset)).collect()
    }

    pub(crate) fn listing(&self, asset: usize) -> Listing {
        self.listings.of(asset)
    }

    /// Makes these the coming weights, in place of its own.
    pub(crate) fn impose(&mut self, weights: &[f64]) -> Result<(), Error> {
        check::vector("the weights", weights, self.rules.assets).map(|()| self.weights = weights.to_vec())
    }

    /// Says which assets can be traded from now on. A longer list than before adds assets.
    pub(crate) fn relist(&mut self, listings: &[Listing]) -> Result<(), Error> {
        let known = self.rules.assets;
        let after = self.universe_of(listings)?;
        let was_listed = |asset: usize| asset < known && self.listings.of(asset) != Listing::Unlisted;
        let newcomers: Vec<usize> =
            after.members.iter().copied().filter(|&asset| !was_listed(asset)).collect();
        let has_changed = !(0..known).filter(|&asset| was_listed(asset)).eq(after.members.iter().copied());

        self.holdings.resize(after.assets, 0.0);
        if let Some(strategy) = self.unstarted {
            let books = Account::holding(&self.holdings, self.rules.cost_per_side)?;
            self.mixer = Mixer::new(strategy, &after, &books)?;
        } else {
            if after.assets > known {
                self.mixer.widen(after.assets);
            }
            if has_changed {
                self.mixer.relist(&after, &newcomers)?;
            }
        }
        self.rules.assets = after.assets;
        self.listings = Listings::new(listings);
        self.choose(&after);
        Ok(())
    }

    /// Refuses listings that cannot follow the present ones.
    pub(crate) fn check_listings(&self, listings: &[Listing]) -> Result<(), Error> {
        self.universe_of(listings).map(drop)
    }

    fn universe_of(&self, listings: &[Listing]) -> Result<Universe, Error> {
        if listings.len() < self.rules.assets {
            return Err(Error::Shape {
                name: "listings",
                expected: self.rules.assets,
                found: listings.len(),
            });
        }
        let rules = Rules { assets: listings.len(), ..self.rules };
        rules.check()?;
        listed(&rules, &Listings::new(listings))
    }

    /// How the limit on turnover is kept, and in how many periods it has cut the trade.
    pub(crate) fn turnover(&self) -> Option<(Kind, u64)> {
        self.turnover.as_ref().map(|turnover| (turnover.kind(), turnover.forced_rounds()))
    }

    /// Learns from a period in which `weights` were held. They may be an earlier decision's.
    pub(crate) fn observe_held(&mut self, weights: &[f64], relatives: &[f64]) -> Result<(), Error> {
        let universe = listed(&self.rules, &self.listings)?;
        self.spend(weights, relatives);
        self.mixer.observe(&universe, relatives)?;
        self.choose(&universe);
        Ok(())
    }

    /// Enters a period in the budgets.
    pub(crate) fn spend(&mut self, weights: &[f64], relatives: &[f64]) {
        self.unstarted = None;
        let trade = Trade::make(&mut self.holdings, weights, relatives);
        let net_return = trade.net_return(self.rules.cost_per_side);
        if let Some(exposure) = &mut self.exposure {
            exposure.observe(&self.rules, period_return(self.mixer.mix(), relatives), trade.gain, net_return);
        }
        self.drawdown.iter_mut().for_each(|drawdown| drawdown.observe(net_return));
        self.turnover.iter_mut().for_each(|turnover| turnover.observe(trade.traded));
    }

    /// Applies its own limits to the mix of a `leader` with the same cap, which saves learning that twice.
    pub(crate) fn follow(&mut self, leader: &Self) -> Result<(), Error> {
        self.rules.assets = leader.rules.assets;
        self.rules.max_weight = leader.rules.max_weight;
        self.holdings.resize(leader.rules.assets, 0.0);
        self.listings.clone_from(&leader.listings);
        self.mixer = leader.mixer.snapshot();
        self.choose(&listed(&self.rules, &self.listings)?);
        Ok(())
    }

    fn choose(&mut self, universe: &Universe) {
        let cap = self.rules.max_weight;
        let held = self.holdings.iter().sum();
        let share = self.exposure.as_ref().map_or(1.0, |exposure| exposure.share(&self.rules, held));
        let share = share.min(cap / universe.set.cap());
        let mut weights = if self.listings.has_halted() {
            self.around_halted(share)
        } else {
            self.mixer.mix().iter().map(|weight| (weight * share).min(cap)).collect()
        };
        self.survive_a_crash(&mut weights);
        let forced = self.turnover.as_ref().map(|_| self.after_forced_sales());
        if let Some((turnover, forced)) = self.turnover.as_mut().zip(forced) {
            weights =
                turnover.approach(&self.holdings, forced, weights, &self.listings, self.rules.limits_risk());
        }
        // A deep fall magnifies the rounding in holdings that are kept.
        let total: f64 = weights.iter().sum();
        if total > 1.0 + 1e-12 {
            weights.iter_mut().for_each(|weight| *weight /= total);
        }
        self.weights = weights;
    }

    /// Keeps the halted assets, and gives what they leave of the `share` to the open ones, as the mix would.
    fn around_halted(&self, share: f64) -> Vec<f64> {
        let Rules { assets, max_weight: cap, .. } = self.rules;
        let kept =
            |asset| if self.listings.of(asset) == Listing::Halted { self.holdings[asset] } else { 0.0 };
        let mut weights: Vec<f64> = (0..assets).map(kept).collect();
        let left = share - weights.iter().sum::<f64>();
        let is_open = |asset| left > 0.0 && self.listings.of(asset) == Listing::Open;
        if let Some(open) = Universe::new(assets, cap / left, is_open) {
            let mix = open.in_proportion(self.mixer.mix());
            open.members.iter().for_each(|&asset| weights[asset] = (left * mix[asset]).min(cap));
        }
        weights
    }

    fn survive_a_crash(&self, weights: &mut [f64]) {
        if let Some(drawdown) = &self.drawdown {
            let deviation = self.exposure.as_ref().and_then(Exposure::deviation).unwrap_or(0.0);
            drawdown.cut(
                weights,
                &self.listings,
                deviation,
                self.rules.cost_per_side,
                self.holdings.iter().sum(),
            );
        }
    }

    /// The holdings, less what a delisting, the cap and the limit on drawdown make it sell.
    fn after_forced_sales(&self) -> Vec<f64> {
        let kept = |(asset, &holding): (usize, &f64)| match self.listings.of(asset) {
            Listing::Open => holding.min(self.rules.max_weight),
            Listing::Halted => holding,
            Listing::Unlisted => 0.0,
        };
        let mut weights: Vec<f64> = self.holdings.iter().enumerate().map(kept).collect();
        self.survive_a_crash(&mut weights);
        weights
    }
}

impl Learner for Allocator {
    /// Each asset's relative for the period; 1 for an asset that has no price.
    type Feedback<'a> = &'a [f64];

    fn decide(&self) -> &[f64] {
        &self.weights
    }

    fn observe(&mut self, relatives: &[f64]) -> Result<(), Error> {
        check_relatives(relatives, self.rules.assets)?;
        self.observe_held(&self.weights.clone(), relatives)
    }
}
