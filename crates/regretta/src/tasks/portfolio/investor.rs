use libm::{exp, log};
use serde::{Deserialize, Serialize};

use crate::limits::{Kind, Standing};
use crate::portfolio::{Account, Allocator, Limit, Listing, Returns, Rules, Strategy};
use crate::{Error, Learner};

/// One strategy under one set of rules, with its books.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Investor {
    pub(super) allocator: Allocator,
    account: Account,
    /// `None` if they were not kept from the start.
    returns: Option<Returns>,
    /// The largest weight that it gave to an asset that could be traded.
    largest_weight: f64,
    /// Each asset that it sold for lack of a price, with the logarithm of the proceeds.
    pub(super) sales: Vec<(usize, f64)>,
}

impl Investor {
    pub(super) fn new(rules: Rules, strategy: Strategy, holdings: &[f64]) -> Result<Self, Error> {
        Self::of(Allocator::holding(rules, strategy, holdings)?, holdings)
    }

    /// One that only shows what a limit costs, by doing without it.
    pub(super) fn shadow(rules: Rules, strategy: Strategy, holdings: &[f64]) -> Result<Self, Error> {
        Ok(Self { returns: None, ..Self::of(Allocator::with_any_cap(rules, strategy, holdings)?, holdings)? })
    }

    fn of(allocator: Allocator, holdings: &[f64]) -> Result<Self, Error> {
        let account = Account::holding(holdings, allocator.rules().cost_per_side)?;
        Ok(Self {
            allocator,
            account,
            returns: Some(Returns::default()),
            largest_weight: 0.0,
            sales: Vec::new(),
        })
    }

    /// The weights that it will hold next.
    pub fn weights(&self) -> &[f64] {
        self.allocator.decide()
    }

    /// Its books.
    pub fn account(&self) -> &Account {
        &self.account
    }

    /// Its returns after costs, if they were kept from the start.
    pub fn returns(&self) -> Option<&Returns> {
        self.returns.as_ref()
    }

    /// How each of its limits stands, by its books.
    pub fn standings(&self) -> impl Iterator<Item = (Limit, Standing)> {
        self.allocator.rules().limits().map(|(limit, allowed)| {
            let (used, (kind, forced_rounds)) = match limit {
                Limit::Weight => (self.largest_weight, (Kind::Sure, 0)),
                Limit::Volatility => (self.account.volatility(), (Kind::Paced, 0)),
                Limit::Cvar => (self.returns().map_or(0.0, Returns::cvar), (Kind::Paced, 0)),
                Limit::Drawdown => (self.account.max_drawdown(), (Kind::Paced, 0)),
                Limit::Turnover => {
                    (self.account.turnover(), self.allocator.turnover().unwrap_or((Kind::Paced, 0)))
                }
            };
            (limit, Standing { forced_rounds, ..Standing::new(limit.name(), kind, allowed, used) })
        })
    }

    /// An asset without a price cannot really be sold. So if its price moves again, the `weights` buy it back for what
    /// it fetched, and take the move.
    fn undo_sales(&mut self, weights: &mut [f64], relatives: &[f64]) {
        let Self { allocator, account, sales, .. } = self;
        sales.retain(|&(asset, _)| allocator.listing(asset) == Listing::Unlisted);
        for (asset, &holding) in account.holdings().iter().enumerate() {
            if allocator.listing(asset) == Listing::Unlisted && holding > 0.0 && weights[asset] == 0.0 {
                sales.push((asset, log(holding) + account.log_wealth()));
            }
        }
        let returned = sales.extract_if(.., |&mut (asset, _)| relatives[asset] != 1.0);
        let shares: Vec<_> = returned
            .map(|(asset, proceeds)| (asset, exp((proceeds - account.log_wealth()).min(0.0))))
            .collect();
        let wanted: f64 = shares.iter().map(|(_, share)| share).sum();
        if wanted > 0.0 {
            let is_halted = |asset: &usize| allocator.listing(*asset) == Listing::Halted;
            let free = (1.0 - (0..weights.len()).filter(is_halted).map(|asset| weights[asset]).sum::<f64>())
                .max(f64::MIN_POSITIVE);
            let bought = wanted.min(free);
            (0..weights.len())
                .filter(|asset| !is_halted(asset))
                .for_each(|asset| weights[asset] *= 1.0 - bought / free);
            shares.into_iter().for_each(|(asset, share)| weights[asset] += share * (bought / wanted));
        }
    }

    /// Enters a period in the books, and returns that period's own. The `weights` become those that were held.
    fn book(&mut self, weights: &mut [f64], relatives: &[f64]) -> Account {
        if self.allocator.rules().max_weight < 1.0 {
            // The weight of a halted asset drifts, and is no decision.
            let decided = self.weights().iter().enumerate();
            let open = decided.filter_map(|(asset, &weight)| {
                (self.allocator.listing(asset) == Listing::Open).then_some(weight)
            });
            self.largest_weight = open.fold(self.largest_weight, f64::max);
        }
        self.undo_sales(weights, relatives);
        let (net_return, period) = self.account.enter(weights, relatives);
        self.returns.iter_mut().for_each(|returns| returns.record(net_return));
        period
    }

    /// Holds these weights for a period, and learns from it.
    pub(super) fn hold(&mut self, weights: &mut [f64], relatives: &[f64]) -> Result<Account, Error> {
        let period = self.book(weights, relatives);
        self.allocator.observe_held(weights, relatives).and(Ok(period))
    }

    /// Holds its own weights for a period, and learns from it.
    pub(super) fn play(&mut self, relatives: &[f64]) -> Result<Account, Error> {
        self.hold(&mut self.weights().to_vec(), relatives)
    }

    /// Holds its own weights for a period, and takes its next mix from the `leader`.
    pub(super) fn play_behind(&mut self, leader: &Self, relatives: &[f64]) -> Result<(), Error> {
        let mut weights = self.weights().to_vec();
        self.book(&mut weights, relatives);
        self.allocator.spend(&weights, relatives);
        self.follow(leader)
    }

    pub(super) fn follow(&mut self, leader: &Self) -> Result<(), Error> {
        self.account.widen(leader.weights().len());
        self.allocator.follow(&leader.allocator)
    }

    pub(super) fn relist(&mut self, listings: &[Listing]) -> Result<(), Error> {
        self.allocator.relist(listings)?;
        self.account.widen(listings.len());
        Ok(())
    }

    pub(super) fn validate(&self, assets: usize) -> Result<(), Error> {
        self.allocator.validate()?;
        self.account.validate(assets)?;
        self.returns.iter().try_for_each(Returns::validate)?;
        if self.sales.iter().any(|&(asset, _)| asset >= assets) {
            return Err(Error::invalid("a sale", "must be of a known asset"));
        }
        crate::check::vector("the weights", self.weights(), assets)
    }
}
