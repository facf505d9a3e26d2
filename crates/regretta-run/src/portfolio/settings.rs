//! The settings that a state keeps.

use regretta::portfolio::{Rules, Strategy};
use regretta::tasks::portfolio::Fund;
use regretta_data::Names;
use serde::{Deserialize, Serialize};

use crate::{Error, named};

/// A week of trading days: few markets close for longer.
const DELIST_AFTER: u64 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Quotes {
    Prices,
    Relatives,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Name {
    Blend,
    Uniform,
    BuyAndHold,
    Eg,
    Ons,
    Leader,
    Ogd,
    Olmar,
    Pamr,
}

/// Checks a list of learners, and spells it as a state does.
fn learners(list: &str) -> Result<String, String> {
    let names: Vec<String> = list.split(',').map(|name| name.trim().to_lowercase()).collect();
    for (position, name) in names.iter().enumerate() {
        named::<Name>(name)?;
        if names[..position].contains(name) {
            return Err(format!("{name} is named twice"));
        }
    }
    Ok(names.join(","))
}

/// The rules of the game. A state file keeps these, and refuses others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Settings {
    /// prices, or relatives (each price over the one before) [default: prices]
    #[arg(long, value_parser = named::<Quotes>, value_name = "KIND")]
    pub(super) input: Option<Quotes>,
    /// For a long table, with a row for each date and asset: the column that names the asset
    #[arg(long, value_name = "COL")]
    pub(super) by: Option<String>,
    /// For a long table: the column of prices [default: Adj Close, Close, Price, or the only other one]
    #[arg(long, value_name = "COL", hide_short_help = true)]
    pub(super) price: Option<String>,
    /// blend, uniform, buy-and-hold, eg, ons, leader, ogd, olmar or pamr. The first is held, and the others are
    /// compared with it [default: blend]
    #[arg(long, value_parser = learners, value_name = "NAME,..")]
    learner: Option<String>,
    /// The weights that are held at the start; what they leave of 1 is cash [default: all in cash]
    #[arg(long, value_delimiter = ',', value_name = "ASSET=SHARE,..", hide_short_help = true)]
    holdings: Vec<String>,
    /// The share of each purchase and each sale that is lost [default: 0]
    #[arg(long, value_name = "SHARE")]
    cost_per_side: Option<f64>,
    /// A cap on each weight, which holds every day [default: 1]
    #[arg(long, value_name = "SHARE")]
    max_weight: Option<f64>,
    /// A long-run limit on the root mean square of the return per period; allows cash
    #[arg(long, value_name = "RMS")]
    max_volatility: Option<f64>,
    /// A long-run limit on the mean loss in the worst 5% of periods; allows cash
    #[arg(long, value_name = "SHARE")]
    max_cvar: Option<f64>,
    /// A limit on the fall of wealth from its peak; allows cash
    #[arg(long, value_name = "SHARE")]
    max_drawdown: Option<f64>,
    /// A long-run limit on the mean share of wealth traded in a period, the first purchase included
    #[arg(long, value_name = "SHARE")]
    max_turnover: Option<f64>,
    /// Sell an asset at its last price once it has had none for N rows; the sale is undone if its price returns [default: 5]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), hide_short_help = true)]
    delist_after: Option<u64>,
    /// For eg: the learning rate [default: 0.05]
    #[arg(long, hide_short_help = true)]
    step: Option<f64>,
    /// For ogd: the penalty on |weights|^2 / 2 [default: 0.1]
    #[arg(long, value_name = "PENALTY", hide_short_help = true)]
    risk_penalty: Option<f64>,
    /// For ogd: the penalty on |trade|^2 / 2 [default: 0]
    #[arg(long, value_name = "PENALTY", hide_short_help = true)]
    turnover_penalty: Option<f64>,
    /// For olmar: the prices in the moving average [default: 5]
    #[arg(long, value_name = "N", hide_short_help = true)]
    olmar_window: Option<usize>,
    /// For olmar: the growth that it asks of a period [default: 10]
    #[arg(long, value_name = "GROWTH", hide_short_help = true)]
    olmar_epsilon: Option<f64>,
    /// For pamr: the growth of the last period above which it trades [default: 0.5]
    #[arg(long, value_name = "GROWTH", hide_short_help = true)]
    pamr_epsilon: Option<f64>,
    /// Columns that are not assets
    #[arg(long, value_delimiter = ',', value_name = "COL,..")]
    pub(super) drop: Vec<String>,
    /// Do not question whether the numbers are prices or relatives
    #[arg(long, hide_short_help = true)]
    pub(super) trust_input: bool,
}

impl Settings {
    pub(super) fn has_prices(&self) -> bool {
        self.input != Some(Quotes::Relatives)
    }

    /// Takes the columns of a long table from `given` if it has none, as when a service began the state.
    pub(super) fn continued(&mut self, given: &Self) -> Result<(), Error> {
        self.by = self.by.take().or(given.by.clone());
        self.price = self.price.take().or(given.price.clone());
        crate::state::agree(self, given)
    }

    pub(super) fn delist_after(&self) -> u64 {
        self.delist_after.unwrap_or(DELIST_AFTER)
    }

    /// The learners' names, the one that is held first.
    pub(super) fn learners(&self) -> impl Iterator<Item = &str> {
        self.learner.as_deref().unwrap_or("blend").split(',')
    }

    /// Fills in the defaults.
    pub(super) fn resolve(&mut self, assets: usize) -> Result<(Rules, Vec<Strategy>), Error> {
        self.input.get_or_insert(Quotes::Prices);
        self.delist_after = Some(self.delist_after());
        self.learner = Some(self.learners().collect::<Vec<_>>().join(","));
        let mut rules = Rules::new(assets);
        rules.cost_per_side = *self.cost_per_side.get_or_insert(0.0);
        rules.max_weight = *self.max_weight.get_or_insert(1.0);
        rules.max_volatility = self.max_volatility;
        rules.max_cvar = self.max_cvar;
        rules.max_drawdown = self.max_drawdown;
        rules.max_turnover = self.max_turnover;
        for (flag, is_given, owner) in [
            ("step", self.step.is_some(), "eg"),
            ("risk-penalty", self.risk_penalty.is_some(), "ogd"),
            ("turnover-penalty", self.turnover_penalty.is_some(), "ogd"),
            ("olmar-window", self.olmar_window.is_some(), "olmar"),
            ("olmar-epsilon", self.olmar_epsilon.is_some(), "olmar"),
            ("pamr-epsilon", self.pamr_epsilon.is_some(), "pamr"),
        ] {
            if is_given && !self.learners().any(|name| name == owner) {
                return Err(Error::input(format!("--{flag} is for --learner {owner}")));
            }
        }
        if self.price.is_some() && self.by.is_none() {
            return Err(Error::input("--price is for a long table; name its column of assets with --by"));
        }
        let names: Vec<Name> = self.learners().map(named).collect::<Result<_, _>>().map_err(Error::input)?;
        Ok((rules, names.into_iter().map(|name| self.strategy(name)).collect()))
    }

    fn strategy(&mut self, name: Name) -> Strategy {
        match name {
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
            Name::Olmar => Strategy::Olmar {
                window: *self.olmar_window.get_or_insert(5),
                epsilon: *self.olmar_epsilon.get_or_insert(10.0),
            },
            Name::Pamr => Strategy::Pamr { epsilon: *self.pamr_epsilon.get_or_insert(0.5) },
        }
    }

    /// The weights held at the start, in the assets' order.
    pub(super) fn holdings(&self, assets: &[String]) -> Result<Vec<f64>, Error> {
        let names = Names::new(assets.iter().cloned());
        let mut weights = vec![None; assets.len()];
        for entry in &self.holdings {
            let refused = |problem: &str| Error::input(format!("--holdings {entry:?}: {problem}"));
            let parsed =
                entry.rsplit_once('=').and_then(|(name, share)| Some((name, share.trim().parse().ok()?)));
            let (name, share) =
                parsed.ok_or_else(|| refused("write an asset and its share, such as gold=0.25"))?;
            let asset = names.find(name.trim()).ok_or_else(|| refused("there is no such asset"))?;
            if weights[asset].replace(share).is_some() {
                return Err(refused("the asset is named twice"));
            }
        }
        Ok(weights.into_iter().map(|share| share.unwrap_or(0.0)).collect())
    }

    /// Fills in the defaults, and makes the fund.
    pub(super) fn fund(&mut self, assets: &[String]) -> Result<Fund, Error> {
        let (rules, strategies) = self.resolve(assets.len())?;
        let fund = Fund::holding(rules, strategies[0], &self.holdings(assets)?)?;
        Ok(strategies[1..].iter().try_fold(fund, |fund, &rival| fund.with_rival(rival))?)
    }
}
