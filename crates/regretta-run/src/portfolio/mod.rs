//! `portfolio`: online rebalancing under costs and limits, with a certificate.

mod market;
mod outcome;
mod page;

use std::path::PathBuf;

use regretta::Learner;
use regretta::hindsight::portfolio::{Summary, best_mix};
use regretta::portfolio::{Account, Allocator, Rules, Strategy};
use serde::{Deserialize, Serialize};

pub use outcome::Outcome;

use crate::files::Sheet;
use crate::monitor::pulse;
use crate::series::{Instant, split_time};
use crate::state::{self, State};
use crate::{Error, Monitor, Reading, Series, named};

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
pub struct Settings {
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

/// One run of `portfolio`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Job {
    /// A column for each asset, oldest row first, with or without a date; - for standard input
    pub file: PathBuf,
    #[command(flatten)]
    settings: Settings,
    /// Write the weights held in each period
    #[arg(long, value_name = "FILE.csv")]
    pub decisions: Option<PathBuf>,
    /// Continue this checkpoint, or create it
    #[arg(long, value_name = "FILE")]
    pub state: Option<PathBuf>,
    /// How to read the file.
    #[command(flatten)]
    pub reading: Reading,
}

/// An allocator and its books.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Investor {
    allocator: Allocator,
    account: Account,
}

impl Investor {
    fn new(rules: Rules, strategy: Strategy) -> Result<Self, Error> {
        Ok(Self {
            allocator: Allocator::new(rules, strategy)?,
            account: Account::new(rules.assets, rules.cost_per_side)?,
        })
    }

    fn hold(&mut self, relatives: &[f64]) -> Result<(), regretta::Error> {
        self.account.trade(self.allocator.decide(), relatives)?;
        self.allocator.observe(relatives)
    }
}

/// All that `portfolio` knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fund {
    settings: Settings,
    reading: Reading,
    assets: Vec<String>,
    last_prices: Option<Vec<f64>>,
    last_instant: Option<Instant>,
    investor: Investor,
    /// The uniform mix with the same costs and no limits.
    uniform: Investor,
    /// Under a volatility limit, the same strategy without it.
    unlimited: Option<Investor>,
    summary: Summary,
}

impl State for Fund {
    const KIND: &'static str = "portfolio";
}

/// What happened in each period of one run.
#[derive(Clone, Debug, Default)]
pub struct Periods {
    /// The weights held, one period after another.
    pub weights: Vec<f64>,
    /// The log of wealth at each period's end.
    pub log_wealth: Vec<f64>,
    uniform: Vec<f64>,
    best_fixed: Vec<f64>,
    volatility: Vec<f64>,
}

impl Fund {
    fn new(mut settings: Settings, assets: Vec<String>) -> Result<Self, Error> {
        let (rules, strategy) = settings.resolve(assets.len())?;
        let investor = Investor::new(rules, strategy)?;
        let mut free = Rules::new(rules.assets);
        free.cost_per_side = rules.cost_per_side;
        let uniform = Investor::new(free, Strategy::Uniform)?;
        free.max_weight = rules.max_weight.max(1.0 / rules.assets as f64);
        let unlimited = rules.max_volatility.map(|_| Investor::new(free, strategy)).transpose()?;
        let (reading, summary) = (Reading::default(), Summary::new(&rules));
        Ok(Self {
            settings,
            reading,
            assets,
            last_prices: None,
            last_instant: None,
            investor,
            uniform,
            unlimited,
            summary,
        })
    }

    /// Plays the series, from `earlier` if there is such a state.
    pub fn play(
        earlier: Option<Self>,
        settings: Settings,
        series: &Series,
        monitor: &dyn Monitor,
    ) -> Result<(Self, Outcome), Error> {
        if series.names.is_empty() || series.values.is_empty() {
            return Err(Error::input(format!("{}: there is no column of numbers", series.source)));
        }
        market::check_cells(series)?;
        let mut fund = match earlier {
            Some(fund) => state::agree(&fund.settings, &settings).and(Ok(fund))?,
            None => market::check_kind(series, &settings, monitor)
                .and_then(|()| Self::new(settings, series.names.clone()))?,
        };
        let (is_whole, width) = (fund.investor.account.periods() == 0, fund.assets.len());
        let relatives = market::relatives(series, &mut fund)?;
        let first_row = series.rows().len() - relatives.len() / width;
        let mut periods = Periods::default();
        for (row, period) in (first_row..).zip(relatives.chunks(width)) {
            pulse(monitor, 16 * row as u64)?;
            let start = periods.weights.len();
            periods.weights.extend(fund.investor.allocator.decide());
            for investor in [&mut fund.investor, &mut fund.uniform].into_iter().chain(&mut fund.unlimited) {
                investor.hold(period).map_err(|error| series.error(row, None, error))?;
            }
            fund.summary.record(&periods.weights[start..], period);
            periods.log_wealth.push(fund.investor.account.log_wealth());
            periods.volatility.push(fund.investor.account.volatility());
            periods.uniform.push(fund.uniform.account.log_wealth());
        }
        let rules = *fund.investor.allocator.rules();
        let best = is_whole.then(|| best_mix(&rules, &relatives));
        let mut books = Account::new(width, rules.cost_per_side)?;
        for (best, period) in best.iter().cycle().zip(relatives.chunks(width)) {
            books.trade(&best.weights, period)?;
            periods.best_fixed.push(books.log_wealth() + books.log_costs());
        }
        let outcome = Outcome::new(&fund, best.map(|best| (best, books)), periods, series);
        Ok((fund, outcome))
    }
}

/// Runs `portfolio` on a file.
pub fn run(job: &Job, monitor: &dyn Monitor) -> Result<Outcome, Error> {
    let earlier = state::resume::<Fund>(job.state.as_deref())?;
    let mut reading =
        earlier.iter().fold(job.reading.clone(), |reading, fund| reading.continuing(&fund.reading));
    let keep_waiting = || monitor.keep_waiting();
    let mut table = reading.open(&job.file, None, monitor, &keep_waiting)?.into_table()?;
    if !table.advance()? {
        return Err(Error::input(format!("{}: there are no rows under the header", table.name())));
    }
    let (time, mut columns) = split_time(&table);
    if let Some(fund) = &earlier {
        columns = fund.assets.iter().map(|name| table.find(name)).collect::<Result<_, _>>()?;
    } else {
        let dropped = job.settings.drop.iter().map(|name| table.find(name)).collect::<Result<Vec<_>, _>>()?;
        columns.retain(|column| !dropped.contains(column));
    }
    let series = Series::read(&mut table, time, columns, earlier.is_some(), monitor)?;
    let (mut fund, outcome) = Fund::play(earlier, job.settings.clone(), &series, monitor)?;
    if outcome.rounds == 0 && job.state.is_none() {
        return Err(series.error(0, None, "one row of prices makes no period"));
    }
    if let Some(path) = &job.decisions {
        let (periods, has_cash) = (&outcome.periods, fund.unlimited.is_some());
        let leading = ["round"].into_iter().chain(time.map(|_| "date"));
        let header: Vec<&str> =
            leading.chain(fund.assets.iter().map(String::as_str)).chain(has_cash.then_some("cash")).collect();
        let mut sheet = Sheet::new(path, &header)?;
        for (back, weights) in periods.weights.chunks(fund.assets.len()).rev().enumerate().rev() {
            let round = (outcome.rounds - back as u64).to_string();
            let texts: Vec<&str> =
                [&round].into_iter().chain(series.times.iter().rev().nth(back)).map(String::as_str).collect();
            sheet.row(&texts, weights.iter().copied().chain(has_cash.then(|| outcome::cash(weights))))?;
        }
        sheet.finish()?;
    }
    fund.reading = reading;
    job.state.as_deref().map(|path| state::save(&fund, path)).transpose()?;
    Ok(outcome)
}
