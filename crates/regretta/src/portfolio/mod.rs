//! Online portfolio selection, with costs, a cap on each weight and a long-run limit on volatility.
//!
//! A *relative* is an asset's price divided by its price a period earlier.

mod account;
mod exposure;
mod strategy;

use serde::{Deserialize, Serialize};

pub use account::Account;
pub use account::{excess_relatives, period_return};
pub use strategy::Strategy;

use crate::sets::CappedSimplex;
use crate::{Error, Learner, check};
use exposure::Exposure;
use strategy::Mixer;

/// The second-order strategies and the certificate are quadratic in the number of assets.
const MAX_ASSETS: usize = 2000;

/// The market's size and the investor's rules.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rules {
    /// The number of assets, without cash.
    pub assets: usize,
    /// The share of each purchase and each sale that is lost.
    pub cost_per_side: f64,
    /// A cap on each asset's weight, which holds in every period.
    pub max_weight: f64,
    /// A long-run limit on the root mean square of the return per period. Cash is allowed only with it.
    pub max_volatility: Option<f64>,
}

impl Rules {
    /// No costs and no limits; set the other fields as needed.
    pub fn new(assets: usize) -> Self {
        Self { assets, cost_per_side: 0.0, max_weight: 1.0, max_volatility: None }
    }
}

/// Chooses a portfolio for each period. What the weights leave of 1 is cash.
///
/// - **Setting:** the loss is minus the logarithm of the period's growth.
/// - **Update:** the [`Strategy`] picks a mix of the assets. Under a volatility limit the mix is scaled
///   down until its forecast variance fits what is left of the variance budget.
/// - **Guarantee:** the cap holds surely. The volatility limit is paced, not guaranteed: check it with an
///   [`Account`]. `regretta portfolio` certifies each run's regret.
/// - **Cost:** `O(assets^2)` a period for the Newton strategies, else `O(assets)`.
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
    set: CappedSimplex,
    mixer: Mixer,
    exposure: Option<Exposure>,
    weights: Vec<f64>,
}

impl Allocator {
    /// An allocator that starts from the uniform mix.
    pub fn new(rules: Rules, strategy: Strategy) -> Result<Self, Error> {
        let Rules { assets, cost_per_side, max_weight, max_volatility } = rules;
        if !(1..=MAX_ASSETS).contains(&assets) {
            return Err(Error::invalid(
                "the number of assets",
                format!("must be between 1 and {MAX_ASSETS}, got {assets}"),
            ));
        }
        check::fraction("max_weight", max_weight)?;
        let exposure = max_volatility.map(Exposure::new).transpose()?;
        let even = 1.0 / assets as f64;
        if exposure.is_none() && max_weight < even * (1.0 - 1e-12) {
            let problem =
                format!("must be at least 1/{assets}, or the weights cannot sum to 1, got {max_weight}");
            return Err(Error::invalid("max_weight", problem));
        }
        let set = CappedSimplex::new(assets, max_weight.max(even))?;
        let mixer = Mixer::new(strategy, &set, &Account::new(assets, cost_per_side)?)?;
        let mut allocator = Self { rules, set, mixer, exposure, weights: Vec::new() };
        allocator.scale();
        Ok(allocator)
    }

    /// Refuses a stored allocator whose lengths or rules do not fit together.
    pub fn validate(&self) -> Result<(), Error> {
        if Self::new(self.rules, Strategy::Uniform)?.set != self.set {
            return Err(Error::invalid("the set of mixes", "does not fit the rules"));
        }
        check::vector("the weights", &self.weights, self.rules.assets)?;
        self.mixer.validate(&self.set)
    }

    /// The rules that it keeps.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    fn scale(&mut self) {
        let cap = self.rules.max_weight;
        let share = self.exposure.as_ref().map_or(1.0, |exposure| exposure.share().min(cap / self.set.cap()));
        self.weights.clear();
        self.weights.extend(self.mixer.mix().iter().map(|weight| (weight * share).min(cap)));
    }
}

impl Learner for Allocator {
    /// Each asset's relative for the period.
    type Feedback<'a> = &'a [f64];

    fn decide(&self) -> &[f64] {
        &self.weights
    }

    fn observe(&mut self, relatives: &[f64]) -> Result<(), Error> {
        account::check_relatives(relatives, self.rules.assets)?;
        if let Some(exposure) = &mut self.exposure {
            exposure
                .observe(period_return(self.mixer.mix(), relatives), period_return(&self.weights, relatives));
        }
        self.mixer.observe(&self.set, relatives)?;
        self.scale();
        Ok(())
    }
}
