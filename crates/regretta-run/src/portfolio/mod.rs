//! `portfolio`: online rebalancing under costs and limits, with a certificate.

mod command;
mod market;
mod outcome;
mod page;

use std::path::PathBuf;

use regretta::check;
use regretta::portfolio::{Rules, Strategy};
use regretta::tasks::portfolio::Fund;
use serde::{Deserialize, Serialize};

use command::Rebalancing;
use outcome::Outcome;

use crate::driver::{self, Caller, Job};
use crate::state::State;
use crate::timeline::Instant;
use crate::{Error, Finished, Service, named};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Quotes {
    Prices,
    Relatives,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Name {
    Blend,
    Uniform,
    BuyAndHold,
    Eg,
    Ons,
    Leader,
    Ogd,
}

/// The rules of the game. A state file keeps these, and refuses others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// prices, or relatives (each price over the one before) [default: prices]
    #[arg(long, value_parser = named::<Quotes>, value_name = "KIND")]
    input: Option<Quotes>,
    /// blend, uniform, buy-and-hold, eg, ons, leader or ogd [default: blend]
    #[arg(long, value_parser = named::<Name>)]
    learner: Option<Name>,
    /// The share of each purchase and each sale that is lost [default: 0]
    #[arg(long, value_name = "SHARE")]
    cost_per_side: Option<f64>,
    /// A cap on each weight, which holds every day [default: 1]
    #[arg(long, value_name = "SHARE")]
    max_weight: Option<f64>,
    /// A long-run limit on the root mean square of the return per period; allows cash
    #[arg(long, value_name = "RMS")]
    max_volatility: Option<f64>,
    /// For eg: the learning rate [default: 0.05]
    #[arg(long)]
    step: Option<f64>,
    /// For ogd: the penalty on |weights|^2 / 2 [default: 0.1]
    #[arg(long, value_name = "PENALTY")]
    risk_penalty: Option<f64>,
    /// For ogd: the penalty on |trade|^2 / 2 [default: 0]
    #[arg(long, value_name = "PENALTY")]
    turnover_penalty: Option<f64>,
    /// Columns that are not assets
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    drop: Vec<String>,
    /// Do not question whether the numbers are prices or relatives
    #[arg(long)]
    trust_input: bool,
}

impl Settings {
    /// Fills in the defaults.
    fn resolve(&mut self, assets: usize) -> Result<(Rules, Strategy), Error> {
        self.input.get_or_insert(Quotes::Prices);
        let mut rules = Rules::new(assets);
        rules.cost_per_side = *self.cost_per_side.get_or_insert(0.0);
        rules.max_weight = *self.max_weight.get_or_insert(1.0);
        rules.max_volatility = self.max_volatility;
        let name = *self.learner.get_or_insert(Name::Blend);
        if (self.step.is_some() && name != Name::Eg)
            || (self.risk_penalty.or(self.turnover_penalty).is_some() && name != Name::Ogd)
        {
            return Err(Error::input(
                "--step is for --learner eg, and the two penalties are for --learner ogd",
            ));
        }
        let strategy = match name {
            Name::Blend => Strategy::Blend,
            Name::Uniform => Strategy::Uniform,
            Name::BuyAndHold => Strategy::BuyAndHold,
            Name::Eg => Strategy::Eg { step: *self.step.get_or_insert(0.05) },
            Name::Ons => Strategy::Ons,
            Name::Leader => Strategy::Leader,
            Name::Ogd => Strategy::Ogd {
                risk: *self.risk_penalty.get_or_insert(0.1),
                turnover: *self.turnover_penalty.get_or_insert(0.0),
            },
        };
        Ok((rules, strategy))
    }
}

/// The flags of `portfolio`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default)]
pub struct Flags {
    #[command(flatten)]
    settings: Settings,
    /// The assets of a new fund [default: every column of numbers]
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    assets: Vec<String>,
    /// Write the weights held in each period
    #[arg(long, value_name = "FILE.csv")]
    decisions: Option<PathBuf>,
}

/// All that `portfolio` knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Portfolio {
    settings: Settings,
    assets: Vec<String>,
    last_prices: Option<Vec<f64>>,
    last_instant: Option<Instant>,
    fund: Fund,
}

impl State for Portfolio {
    const KIND: &'static str = "portfolio";

    fn validate(&self) -> Result<(), regretta::Error> {
        self.fund.validate()?;
        check::vector("the weights", self.fund.weights(), self.assets.len())?;
        self.last_prices
            .iter()
            .try_for_each(|prices| check::vector("the last prices", prices, self.assets.len()))
    }
}

impl Portfolio {
    fn new(mut settings: Settings, assets: Vec<String>) -> Result<Self, Error> {
        let (rules, strategy) = settings.resolve(assets.len())?;
        Ok(Self {
            fund: Fund::new(rules, strategy)?,
            settings,
            assets,
            last_prices: None,
            last_instant: None,
        })
    }
}

pub(crate) fn replay(job: &Job<Flags>, caller: &Caller<'_>) -> Result<Finished, Error> {
    Finished::new(&driver::replay::<Rebalancing>(job, caller)?, caller)
}

pub(crate) fn serve(service: &Service<Flags>, caller: &Caller<'_>) -> Result<(), Error> {
    crate::serve::serve::<Rebalancing>(service, caller)
}
