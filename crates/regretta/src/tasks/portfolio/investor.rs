use serde::{Deserialize, Serialize};

use crate::limits::{Kind, Standing};
use crate::portfolio::{Account, Allocator, Limit, Listing, Returns, Rules, Strategy};
use crate::{Error, Learner};

/// One strategy under one set of rules, with its books.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Investor {
    pub(super) allocator: Allocator,
    account: Account,
    /// `None` in a state from version 0.1.
    returns: Option<Returns>,
    /// The largest weight that it gave to an asset that could be traded.
    #[serde(default)]
    largest_weight: f64,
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
        Ok(Self { allocator, account, returns: Some(Returns::default()), largest_weight: 0.0 })
    }

    /// The weights that it will hold next.
    pub fn weights(&self) -> &[f64] {
        self.allocator.decide()
    }

    /// Its books.
    pub fn account(&self) -> &Account {
        &self.account
    }

    /// Its returns after costs. A state from version 0.1 has not kept them.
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

    /// Enters a period in the books. It makes every check, and changes nothing if one fails.
    fn book(&mut self, weights: &[f64], relatives: &[f64]) -> Result<(), Error> {
        let net_return = self.account.hold(weights, relatives)?;
        self.returns.iter_mut().for_each(|returns| returns.record(net_return));
        if self.allocator.rules().max_weight < 1.0 {
            // The weight of a halted asset drifts, and is no decision.
            let decided = self.weights().iter().zip(self.allocator.listings());
            let open = decided.filter_map(|(&weight, listing)| (listing == Listing::Open).then_some(weight));
            self.largest_weight = open.fold(self.largest_weight, f64::max);
        }
        Ok(())
    }

    /// Holds these weights for a period, and learns from it.
    pub(super) fn hold(&mut self, weights: &[f64], relatives: &[f64]) -> Result<(), Error> {
        self.book(weights, relatives)?;
        self.allocator.observe_held(weights, relatives)
    }

    /// Holds its own weights for a period, and learns from it.
    pub(super) fn play(&mut self, relatives: &[f64]) -> Result<(), Error> {
        let weights = self.weights().to_vec();
        self.hold(&weights, relatives)
    }

    /// Holds its own weights for a period, and takes its next mix from the `leader`.
    pub(super) fn play_behind(&mut self, leader: &Self, relatives: &[f64]) -> Result<(), Error> {
        let weights = self.weights().to_vec();
        self.book(&weights, relatives)?;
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
        crate::check::vector("the weights", self.weights(), assets)
    }
}
