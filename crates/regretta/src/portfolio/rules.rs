use serde::{Deserialize, Serialize};

use super::Account;
use crate::{Error, check};

/// The search for the best mix is quadratic in the assets that it holds.
const MAX_ASSETS: u64 = 2000;

/// The market's size and the investor's rules.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rules {
    /// The number of assets, without cash.
    pub assets: usize,
    /// The share of each purchase and each sale that is lost.
    pub cost_per_side: f64,
    /// A cap on each asset's weight, which holds in every period in which the asset can be traded.
    pub max_weight: f64,
    /// A long-run limit on the root mean square of the return per period, before costs.
    pub max_volatility: Option<f64>,
    /// A long-run limit on the mean loss in the worst 5% of periods, after costs.
    pub max_cvar: Option<f64>,
    /// A limit on the fall of wealth from its peak, as a share of that peak.
    pub max_drawdown: Option<f64>,
    /// A long-run limit on the mean share of wealth traded in a period, the first purchase included.
    pub max_turnover: Option<f64>,
}

/// One of the limits in the [`Rules`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Limit {
    /// The cap on each weight.
    Weight,
    /// The limit on volatility.
    Volatility,
    /// The limit on the conditional value at risk.
    Cvar,
    /// The limit on drawdown.
    Drawdown,
    /// The limit on turnover.
    Turnover,
}

impl Limit {
    /// What it limits, in a word.
    pub fn name(self) -> &'static str {
        match self {
            Self::Weight => "weight",
            Self::Volatility => "volatility",
            Self::Cvar => "CVaR",
            Self::Drawdown => "drawdown",
            Self::Turnover => "turnover",
        }
    }
}

impl Rules {
    /// No costs and no limits; set the other fields as needed.
    pub fn new(assets: usize) -> Self {
        Self {
            assets,
            cost_per_side: 0.0,
            max_weight: 1.0,
            max_volatility: None,
            max_cvar: None,
            max_drawdown: None,
            max_turnover: None,
        }
    }

    /// The limits that are set, with their values.
    pub fn limits(&self) -> impl Iterator<Item = (Limit, f64)> + use<> {
        let limits = [
            (Limit::Weight, Some(self.max_weight).filter(|&cap| cap < 1.0)),
            (Limit::Volatility, self.max_volatility),
            (Limit::Cvar, self.max_cvar),
            (Limit::Drawdown, self.max_drawdown),
            (Limit::Turnover, self.max_turnover),
        ];
        limits.into_iter().filter_map(|(limit, value)| Some((limit, value?)))
    }

    /// Whether there is a limit on risk, which is kept by holding cash.
    pub(crate) fn limits_risk(&self) -> bool {
        self.max_volatility.or(self.max_cvar).or(self.max_drawdown).is_some()
    }

    pub(crate) fn without(mut self, limit: Limit) -> Self {
        match limit {
            Limit::Weight => self.max_weight = 1.0,
            Limit::Volatility => self.max_volatility = None,
            Limit::Cvar => self.max_cvar = None,
            Limit::Drawdown => self.max_drawdown = None,
            Limit::Turnover => self.max_turnover = None,
        }
        self
    }

    /// Refuses a value that is out of its range.
    pub(crate) fn check(&self) -> Result<(), Error> {
        check::within("the number of assets", self.assets as u64, MAX_ASSETS)?;
        Account::new(0, self.cost_per_side)?;
        check::fraction("max_weight", self.max_weight)?;
        self.max_volatility.map(|limit| check::positive("max_volatility", limit)).transpose()?;
        for (name, limit, most) in [
            ("max_cvar", self.max_cvar, 1.0),
            ("max_drawdown", self.max_drawdown, 1.0),
            ("max_turnover", self.max_turnover, 2.0),
        ] {
            let Some(limit) = limit else { continue };
            if check::positive(name, limit)? >= most {
                let problem =
                    format!("is a share of wealth (0.05 is 5%) and must be below {most}, got {limit}");
                return Err(Error::invalid(name, problem));
            }
        }
        Ok(())
    }
}
