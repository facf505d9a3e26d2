//! `portfolio` for the driver.

use std::path::Path;

use regretta::hindsight::portfolio::best_mix_while;
use regretta::portfolio::Account;
use regretta::tasks::Task;
use regretta::tasks::portfolio::{Fund, Score, Ticket};
use regretta_data::{Input, Names, Table};
use serde::Serialize;

use super::market::{Market, Movement, check_quote};
use super::outcome::{Outcome, Periods, cash};
use super::{Flags, Portfolio, Quotes};
use crate::driver::{Cells, Command, Recap, Round, Setup, table};
use crate::features::Alerts;
use crate::text::number;
use crate::timeline::{Step, Timeline};
use crate::{Error, Monitor, state};

/// A price that moves by this factor in one period is more often a bad tick or a split than news.
const SUSPECT_MOVE: f64 = 4.0;
/// The most relatives that are kept for the best mix, at 8 bytes each and as much again for the weights.
const MAX_KEPT: usize = 200_000_000;

pub(crate) struct Rebalancing {
    portfolio: Portfolio,
    market: Market,
    timeline: Timeline,
    source: String,
    /// What the user said that the numbers are, and how they move; only while the fund is new.
    movement: Option<(Option<Quotes>, Movement)>,
    alerts: Alerts,
    /// This run's periods; a service keeps none.
    periods: Option<Periods>,
    is_whole: bool,
}

impl Rebalancing {
    /// The relatives of the period that ends at these quotes; `None` for the first prices. It changes nothing.
    fn relatives(&self, quotes: &[f64]) -> Option<Vec<f64>> {
        if self.portfolio.settings.input == Some(Quotes::Relatives) {
            return Some(quotes.to_vec());
        }
        let before = self.portfolio.last_prices.as_ref()?;
        Some(quotes.iter().zip(before).map(|(price, before)| price / before).collect())
    }

    /// Takes the quotes that end a period, and returns its relatives. `locate` places a message about an asset.
    fn advance(
        &mut self,
        quotes: Vec<f64>,
        locate: &dyn Fn(usize, String) -> regretta_data::Error,
        monitor: &dyn Monitor,
    ) -> Result<Option<Vec<f64>>, regretta_data::Error> {
        let relatives = self.relatives(&quotes);
        let moves = || relatives.iter().flatten().copied().enumerate();
        if let Some((asset, relative)) = moves().find(|(_, relative)| !(1e-6..=1e6).contains(relative)) {
            return Err(locate(
                asset,
                format!("a period's relative must be between 1e-6 and 1e6, got {relative}"),
            ));
        }
        let is_doubted = self.doubt().is_some()
            || (self.portfolio.fund.rounds() == 0 && moves().all(|(_, moved)| moved > SUSPECT_MOVE));
        for (asset, relative) in
            moves().filter(|(_, moved)| !(1.0 / SUSPECT_MOVE..=SUSPECT_MOVE).contains(moved) && !is_doubted)
        {
            let details = format!(
                "the price is {} times the one before, like a bad tick or a split; it is taken as it is",
                number(relative)
            );
            let matter = format!("a price of {:?} jumped", self.portfolio.assets[asset]);
            self.alerts.raise(matter, || locate(asset, details).to_string(), monitor);
        }
        if let Some((_, movement)) = &mut self.movement {
            movement.record(&quotes);
        }
        if self.portfolio.settings.input != Some(Quotes::Relatives) {
            self.portfolio.last_prices = Some(quotes);
        }
        Ok(relatives)
    }

    fn doubt(&self) -> Option<super::market::Doubt> {
        self.movement.as_ref().and_then(|(stated, movement)| movement.doubt(*stated, &self.portfolio.assets))
    }

    /// The quotes in a request: a list in the assets' order, or an object with their names.
    fn told_quotes(&self, json: &str) -> Result<Vec<f64>, Error> {
        let assets = &self.portfolio.assets;
        let quotes = crate::serve::numbers(json, &Names::new(assets.iter().cloned()), assets)?;
        quotes.into_iter().map(|quote| check_quote(quote).map_err(Error::input)).collect()
    }
}

impl Command for Rebalancing {
    type Flags = Flags;
    type State = Portfolio;
    type Task = Fund;
    type Outcome = Outcome;

    fn output(flags: &Flags) -> Option<&Path> {
        flags.decisions.as_deref()
    }

    fn check_new(flags: &Flags) -> Result<(), Error> {
        flags.settings.clone().resolve(flags.assets.len().max(1)).map(drop)
    }

    fn known_column(_: &Flags, _: Option<&Portfolio>) -> Option<String> {
        None
    }

    fn begin(
        flags: &Flags,
        earlier: Option<Portfolio>,
        input: &mut Input<'_>,
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let monitor = setup.caller.monitor;
        if let Input::Table(table) = input {
            table.allow_keys(&flags.assets);
        }
        let table: &Table<'_> = table(input)?;
        let (portfolio, market) = match earlier {
            Some(portfolio) => {
                state::agree(&portfolio.settings, &flags.settings)?;
                let market = Market::of_assets(table, &portfolio.assets, &portfolio.settings.drop, monitor)?;
                (portfolio, market)
            }
            None if flags.assets.is_empty() && setup.is_live && table.names().is_empty() => {
                return Err(Error::input(
                    "name the assets with --assets, or give their prices in the first request",
                ));
            }
            None => {
                let market = match &flags.assets[..] {
                    [] => Market::new(table, &flags.settings.drop)?,
                    assets => Market::of_assets(table, assets, &[], &crate::Unwatched)?,
                };
                let assets = market.columns.iter().map(|&column| table.names()[column].clone()).collect();
                (Portfolio::new(flags.settings.clone(), assets)?, market)
            }
        };
        let is_whole = portfolio.fund.rounds() == 0 && !setup.is_live;
        let is_questioned = is_whole && !portfolio.settings.trust_input;
        let stated =
            flags.settings.input.or(portfolio.settings.input.filter(|&kind| kind == Quotes::Relatives));
        Ok(Self {
            timeline: Timeline::new(table.time_column().filter(|_| setup.has_row), setup.resumes),
            source: table.name().to_owned(),
            movement: is_questioned.then(|| (stated, Movement::new(portfolio.assets.len()))),
            alerts: Alerts::default(),
            periods: (!setup.is_live).then(Periods::default),
            is_whole,
            portfolio,
            market,
        })
    }

    fn state(&self) -> &Portfolio {
        &self.portfolio
    }

    fn task(portfolio: &Portfolio) -> &Fund {
        &portfolio.fund
    }

    fn task_mut(&mut self) -> &mut Fund {
        &mut self.portfolio.fund
    }

    fn read(
        &mut self,
        input: &Input<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Option<Round<Fund>>, regretta_data::Error> {
        let table = table(input)?;
        let (instant, step) = self.timeline.look(table, self.portfolio.last_instant)?;
        if step == Step::Held {
            return Ok(None);
        }
        self.timeline.require_forward(table, step)?;
        if self.periods.as_ref().is_some_and(|periods| periods.relatives.len() > MAX_KEPT) {
            return Err(table
                .error(0, format!("the file has more than the limit of {MAX_KEPT} numbers"))
                .fatal());
        }
        let columns = self.market.columns.clone();
        let relatives = self.advance(
            self.market.quotes(table)?,
            &|asset, message| table.error(columns[asset], message),
            monitor,
        )?;
        self.timeline.take(table, step);
        self.portfolio.last_instant = instant;
        Ok(relatives.map(|outcome| Round { context: (), outcome }))
    }

    fn passed_over(&mut self) {
        self.timeline.begin();
    }

    fn header(&self) -> Vec<String> {
        let date = self.timeline.column.map(|_| "date".to_owned());
        let cash = self.portfolio.fund.unlimited().map(|_| "cash".to_owned());
        date.into_iter().chain(self.portfolio.assets.iter().cloned()).chain(cash).collect()
    }

    fn write(&self, input: &Input<'_>, ticket: &Ticket, _: &Vec<f64>, cells: &mut Cells) {
        cells
            .texts
            .extend(self.timeline.column.and_then(|column| Some(table(input).ok()?.text(column).to_owned())));
        cells.numbers.extend(&ticket.weights);
        cells.numbers.extend(self.portfolio.fund.unlimited().map(|_| cash(&ticket.weights)));
    }

    fn scored(&mut self, ticket: Ticket, score: Score, _: &dyn Fn() -> String) -> Result<(), Error> {
        if let Some(periods) = &mut self.periods {
            let fund = &self.portfolio.fund;
            periods.weights.extend(ticket.weights);
            periods.relatives.extend(score.relatives);
            periods.log_wealth.push(fund.account().log_wealth());
            periods.volatility.push(fund.account().volatility());
            periods.uniform.push(fund.uniform().log_wealth());
        }
        Ok(())
    }

    fn check_input(&self, _: bool) -> Result<(), Error> {
        match self.doubt().filter(|doubt| doubt.is_firm) {
            Some(doubt) => Err(Error::input(format!(
                "{}: {}, or --trust-input if that is wrong",
                self.source, doubt.problem
            ))),
            None => Ok(()),
        }
    }

    fn review(&mut self, input: &Input<'_>, monitor: &dyn Monitor) {
        if let Some(doubt) = self.doubt() {
            monitor.warn(&format!("{}: {} if they are", self.source, doubt.problem));
        }
        table(input).into_iter().for_each(|table| self.market.warn_of_text(table, monitor));
    }

    fn finish(&mut self, recap: Recap<Fund>, monitor: &dyn Monitor) -> Result<Outcome, Error> {
        let fund = &self.portfolio.fund;
        if fund.rounds() == 0 && recap.is_stateless {
            return Err(Error::input(format!("{}: one row of prices makes no period", self.source)));
        }
        let mut periods = self.periods.take().unwrap_or_default();
        let mut best = None;
        if self.is_whole {
            let rules = fund.rules();
            let mix = best_mix_while(rules, &periods.relatives, &mut || monitor.keep_waiting())
                .ok_or(Error::Interrupted)?;
            let mut books = Account::new(rules.assets, rules.cost_per_side)?;
            for period in periods.relatives.chunks(rules.assets) {
                books.trade(&mix.weights, period)?;
                periods.best_fixed.push(books.log_wealth() + books.log_costs());
            }
            best = Some((mix, books));
        }
        Ok(Outcome::new(&self.portfolio, best, periods, recap, self.alerts.clone()))
    }

    fn ask_columns(_: &Flags, portfolio: &Portfolio) -> Vec<String> {
        portfolio.assets.clone()
    }

    /// A request may give the prices that its period starts from. Otherwise they are the last ones told.
    fn ask(&mut self, input: &Input<'_>, _: &dyn Monitor) -> Result<(), Error> {
        let table = table(input)?;
        let has_prices = self.market.columns.iter().any(|&column| !table.text(column).is_empty());
        if has_prices && self.portfolio.settings.input != Some(Quotes::Relatives) {
            self.portfolio.last_prices = Some(self.market.quotes(table)?);
        }
        Ok(())
    }

    fn answer(&self, ticket: &Ticket) -> impl Serialize {
        #[derive(Serialize)]
        struct Answer {
            weights: Vec<f64>,
            #[serde(skip_serializing_if = "Option::is_none")]
            cash: Option<f64>,
        }
        Answer {
            weights: ticket.weights.clone(),
            cash: self.portfolio.fund.unlimited().map(|_| cash(&ticket.weights)),
        }
    }

    fn tell(
        &mut self,
        _: &Ticket,
        json: &str,
        place: &dyn Fn() -> String,
        monitor: &dyn Monitor,
    ) -> Result<Option<Vec<f64>>, Error> {
        let assets = self.portfolio.assets.clone();
        let locate = |asset: usize, message| {
            regretta_data::Error::row(format!("{}, {:?}", place(), assets[asset]), message)
        };
        Ok(self.advance(self.told_quotes(json)?, &locate, monitor)?)
    }
}
