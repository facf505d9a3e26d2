//! `portfolio` for the driver.

use std::path::Path;

use regretta::portfolio::{Limit, Listing};
use regretta::tasks::Task;
use regretta::tasks::portfolio::{Fund, Period, Score, Ticket};
use regretta_data::{Input, Table};
use serde::Serialize;

use super::history::History;
use super::market::{Market, quote};
use super::movement::{Doubt, Movement};
use super::outcome::{Outcome, cash};
use super::settings::Quotes;
use super::state::Row;
use super::{Flags, MAX_KEPT, Portfolio, told};
use crate::driver::{Cells, Command, Recap, Round, Setup, table};
use crate::features::Alerts;
use crate::text::number;
use crate::timeline::{Step, Timeline};
use crate::{Error, Monitor, state};

/// A price that moves by this factor in one period is more often a bad tick or a split than news.
const SUSPECT_MOVE: f64 = 4.0;
/// From this many assets on a period takes long enough to ask after each whether to stop.
const WIDE: usize = 64;

/// Puts the place of a quote before a message. It takes the asset's column, if it has one, and its name.
type Locate<'a> = &'a dyn Fn(Option<usize>, &str, String) -> regretta_data::Error;

pub(crate) struct Rebalancing {
    portfolio: Portfolio,
    market: Market,
    timeline: Timeline,
    source: String,
    /// Whether the table was made from a long one.
    is_long: bool,
    /// The assets that there were before this run.
    known_assets: usize,
    /// What the user said that the numbers are, and how they move; only while the fund is new.
    movement: Option<(Option<Quotes>, Movement)>,
    alerts: Alerts,
    /// Warnings of what is usual in a market, and so needs no attention.
    notices: Alerts,
    /// This run's periods; a service keeps none.
    history: Option<History>,
    is_whole: bool,
    is_interrupted: bool,
}

/// A new fund of the table's assets.
fn start(flags: &Flags, table: &Table<'_>, is_long: bool) -> Result<(Portfolio, Market), Error> {
    if !is_long {
        flags.settings.drop.iter().try_for_each(|name| table.find(name).map(drop))?;
    }
    let mut market = Market::default();
    let mut assets = market.choose(table, &flags.assets)?;
    if assets.is_empty() {
        assets = market.extend(table, market.others(table, &flags.settings, is_long));
        market.check(table, &assets)?;
    }
    let mut portfolio = Portfolio::new(flags.settings.clone(), assets)?;
    portfolio.has_chosen_assets = !flags.assets.is_empty();
    Ok((portfolio, market))
}

impl Rebalancing {
    fn fault(&self, asset: usize, message: String, locate: Locate<'_>) -> regretta_data::Error {
        locate(self.market.columns[asset], &self.portfolio.assets[asset], message)
    }

    /// Matches the table's columns with the assets of a stored fund, which gains the new ones.
    fn match_columns(&mut self, flags: &Flags, table: &Table<'_>, setup: &Setup<'_>) -> Result<(), Error> {
        let Self { portfolio, market, alerts, source, is_long, .. } = self;
        let monitor = setup.caller.monitor;
        *market = Market::of_assets(table, &portfolio.assets, &portfolio.settings, *is_long);
        if !setup.has_row {
            return Ok(());
        } else if !*is_long && market.columns.iter().all(Option::is_none) {
            table.find(&portfolio.assets[0])?;
        }
        for (asset, listing) in portfolio.fund.listings().into_iter().enumerate() {
            let name = &portfolio.assets[asset];
            market.was_quoted[asset] = listing != Listing::Unlisted;
            if market.columns[asset].is_none() && listing != Listing::Unlisted && !*is_long {
                let details = || format!("{source}: there is no column {name:?}, so that asset has no price");
                alerts.raise(format!("column {name:?} is gone"), details, monitor);
            }
        }
        let is_new = |name: &String| regretta_data::find_name(&portfolio.assets, name).is_none();
        let chosen: Vec<String> = flags.assets.iter().filter(|name| is_new(name)).cloned().collect();
        let mut added = market.choose(table, &chosen)?;
        let others = market.others(table, &portfolio.settings, *is_long);
        if setup.is_live || (flags.assets.is_empty() && !portfolio.has_chosen_assets) {
            added.extend(market.extend(table, others));
        } else if flags.assets.is_empty() {
            for name in others.into_iter().map(|column| &table.names()[column]) {
                let details =
                    || format!("{source}: column {name:?} is left out; name it with --assets to add it");
                self.notices.raise(name.clone(), details, monitor);
            }
        }
        if !added.is_empty() {
            portfolio.add(&added)?;
        }
        for name in added {
            let details =
                || format!("{source}: {name:?} is a new asset, and can be held once it has a price");
            alerts.raise(format!("{name:?} is a new asset"), details, monitor);
        }
        Ok(())
    }

    /// Takes the quotes that end a period; `None` if they end none. An error changes nothing.
    fn advance(
        &mut self,
        row: &Row,
        locate: Locate<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Option<Period>, regretta_data::Error> {
        if row.iter().all(Option::is_none) {
            let details =
                "no asset has a price here; such rows are passed over, as days when the market was closed";
            let fault = self.fault(0, details.to_owned(), locate);
            self.notices.raise("closed".to_owned(), || fault.to_string(), monitor);
            return Ok(None);
        }
        let is_first = self.portfolio.awaits_prices();
        let is_first_of_relatives = !self.portfolio.settings.has_prices()
            && self.history.is_some()
            && self.portfolio.fund.rounds() == 0;
        let relatives = if is_first { Vec::new() } else { self.portfolio.relatives(row) };
        self.check_moves(&relatives, locate, monitor)?;
        if let Some((_, movement)) = &mut self.movement {
            movement.record(row);
        }
        if is_first || is_first_of_relatives {
            self.portfolio.open(row).map_err(|error| self.fault(0, error.to_string(), locate))?;
        }
        let period = (!is_first).then(|| self.portfolio.close(row, relatives));
        if let Some(listings) = period.as_ref().and_then(|period| period.listings.as_ref()) {
            self.tell_of_listings(listings, locate, monitor);
        }
        Ok(period)
    }

    fn check_moves(
        &mut self,
        relatives: &[f64],
        locate: Locate<'_>,
        monitor: &dyn Monitor,
    ) -> Result<(), regretta_data::Error> {
        let moves = || relatives.iter().copied().enumerate();
        if let Some((asset, relative)) = moves().find(|(_, relative)| !(1e-6..=1e6).contains(relative)) {
            let problem = format!("a period's relative must be between 1e-6 and 1e6, got {relative}");
            return Err(self.fault(asset, problem, locate));
        }
        for (asset, relative) in
            moves().filter(|(_, moved)| !(1.0 / SUSPECT_MOVE..=SUSPECT_MOVE).contains(moved))
        {
            // Prices that were passed as relatives get a message of their own.
            if self.doubt().is_some()
                || (self.portfolio.fund.rounds() == 0 && moves().all(|(_, moved)| moved > SUSPECT_MOVE))
            {
                break;
            }
            let details = format!(
                "the price is {} times the one before, like a bad tick or a split; it is taken as it is",
                number(relative)
            );
            let matter = format!("a price of {:?} jumped", self.portfolio.assets[asset]);
            let fault = self.fault(asset, details, locate);
            self.alerts.raise(matter, || fault.to_string(), monitor);
        }
        Ok(())
    }

    fn tell_of_listings(&mut self, listings: &[Listing], locate: Locate<'_>, monitor: &dyn Monitor) {
        let rows = self.portfolio.settings.delist_after();
        for (asset, change) in self.portfolio.fund.listings().into_iter().zip(listings).enumerate() {
            let (matter, details) = match change {
                (Listing::Open, Listing::Halted) => (
                    "halted".to_owned(),
                    "the price is missing; an asset is not traded while it has none".to_owned(),
                ),
                (Listing::Open | Listing::Halted, Listing::Unlisted) => (
                    format!("delisted {asset}"),
                    format!(
                        "with no price for {rows} row(s), it counts as delisted and is sold at its last price; --delist-after sets how long to wait"
                    ),
                ),
                _ => continue,
            };
            let fault = self.fault(asset, details, locate);
            self.notices.raise(matter, || fault.to_string(), monitor);
        }
    }

    fn doubt(&self) -> Option<Doubt> {
        self.movement.as_ref().and_then(|(stated, movement)| movement.doubt(*stated, &self.portfolio.assets))
    }

    /// The cash beside these weights, if a limit can call for any.
    fn cash(&self, weights: &[f64]) -> Option<f64> {
        self.portfolio.fund.rules().limits().any(|(limit, _)| limit != Limit::Weight).then(|| cash(weights))
    }

    /// The current row's day, if it is known whichever way its date is read.
    fn day(&self, table: &Table<'_>) -> Option<f64> {
        let stamp = table.stamp(self.timeline.column?).ok()??;
        (stamp.is_calendar && stamp.days[0] == stamp.days[1]).then_some(stamp.days[0])
    }
}

impl Command for Rebalancing {
    type Flags = Flags;
    type State = Portfolio;
    type Task = Fund;
    type Outcome = Outcome;

    /// An asset was not held before it was known.
    const FILLER: Option<&'static str> = Some("0.0");

    fn output(flags: &Flags) -> Option<&Path> {
        flags.decisions.as_deref()
    }

    fn check_new(flags: &Flags) -> Result<(), Error> {
        if flags.settings.by.is_some() {
            return Err(Error::input("--by is for a table; a request names its assets by its keys"));
        } else if !flags.assets.is_empty() {
            return flags.settings.clone().fund(&flags.assets).map(drop);
        }
        // The assets come with the first request. Until then, the cap cannot be set against their number.
        let (mut rules, strategies) = flags.settings.clone().resolve(1)?;
        regretta::check::fraction("max_weight", std::mem::replace(&mut rules.max_weight, 1.0))?;
        strategies.into_iter().try_for_each(|strategy| Ok(Fund::new(rules, strategy).map(drop)?))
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
        if let Input::Table(table) = input {
            table.allow_keys(&flags.assets);
        }
        let table: &Table<'_> = table(input)?;
        let is_long = !setup.is_live
            && earlier.as_ref().map_or(&flags.settings, |stored| &stored.settings).by.is_some();
        let known_assets = earlier.as_ref().map_or(0, |stored| stored.assets.len());
        let (portfolio, market) = match earlier {
            Some(portfolio) => {
                state::agree(&portfolio.settings, &flags.settings)?;
                (portfolio, Market::default())
            }
            None if setup.is_live && table.names().is_empty() => {
                return Err(Error::input(
                    "name the assets with --assets, or give their prices in the first request",
                ));
            }
            None => start(flags, table, is_long)?,
        };
        let mut command = Self {
            timeline: Timeline::new(table.time_column().filter(|_| setup.has_row), setup.resumes),
            source: table.name().to_owned(),
            is_long,
            known_assets,
            movement: None,
            alerts: Alerts::default(),
            notices: Alerts::default(),
            history: None,
            is_whole: portfolio.fund.rounds() == 0 && !setup.is_live,
            is_interrupted: false,
            portfolio,
            market,
        };
        if known_assets > 0 {
            command.match_columns(flags, table, setup)?;
        }
        let Portfolio { settings, assets, fund, .. } = &command.portfolio;
        let stated = flags.settings.input.or(settings.input.filter(|&kind| kind == Quotes::Relatives));
        command.movement =
            (command.is_whole && !settings.trust_input).then(|| (stated, Movement::new(assets.len())));
        command.history = (!setup.is_live).then(|| History::new(fund, setup.caller.wants_page()));
        Ok(command)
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
        if let Err(error) = self.timeline.require_forward(table, step) {
            let Some(hint) = self.market.as_long_table(table) else { return Err(error) };
            let order = if step == Step::Back { "newest first" } else { "of one date" };
            let problem = format!(
                "this row and the one above are {order}; {hint}, or else give one row for each date, oldest first"
            );
            let hinted = table.error(self.timeline.column.unwrap_or(0), problem);
            return Err(if step == Step::Back { hinted.fatal() } else { hinted });
        }
        if self.history.as_ref().is_some_and(|history| history.relatives.len() > MAX_KEPT) {
            return Err(table
                .error(0, format!("the file has more than the limit of {MAX_KEPT} numbers"))
                .fatal());
        }
        let row = self.market.quotes(table)?;
        let is_long = self.is_long;
        let locate = |column, name: &str, message| match column {
            _ if is_long => {
                regretta_data::Error::row(format!("{}, {name:?} at {}", table.name(), table.text(0)), message)
            }
            Some(column) => table.error(column, message),
            None => regretta_data::Error::row(format!("{}, {name:?}", table.place(table.line())), message),
        };
        let period = self.advance(&row, &locate, monitor)?;
        self.timeline.take(table, step);
        self.portfolio.last_instant = instant;
        let day = self.day(table);
        if let Some(day) = day.filter(|_| row.iter().any(Option::is_some)) {
            self.portfolio.date(day, self.portfolio.fund.rounds() + u64::from(period.is_some()));
        }
        if let Some(history) = self.history.as_mut().filter(|_| period.is_some()) {
            history.days.push(day);
        }
        self.is_interrupted |= row.len() >= WIDE && !monitor.keep_waiting();
        Ok(period.map(|outcome| Round { context: (), outcome }))
    }

    fn passed_over(&mut self) {
        self.timeline.begin();
    }

    fn header(&self) -> Vec<String> {
        let date = self.timeline.column.map(|_| "date".to_owned());
        let cash = self.cash(&[]).map(|_| "cash".to_owned());
        date.into_iter().chain(self.portfolio.assets.iter().cloned()).chain(cash).collect()
    }

    fn write(&self, input: &Input<'_>, ticket: &Ticket, _: &Period, cells: &mut Cells) {
        cells
            .texts
            .extend(self.timeline.column.and_then(|column| Some(table(input).ok()?.text(column).to_owned())));
        cells.numbers.extend(&ticket.weights);
        cells.numbers.extend(self.cash(&ticket.weights));
    }

    fn scored(&mut self, _: &mut Ticket, score: Score, _: &dyn Fn() -> String) -> Result<(), Error> {
        if let Some(history) = &mut self.history {
            history.record(&self.portfolio.fund, score);
        }
        if self.is_interrupted { Err(Error::Interrupted) } else { Ok(()) }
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
        table(input)
            .into_iter()
            .for_each(|table| self.market.warn_of_unused(table, self.known_assets, monitor));
    }

    fn finish(&mut self, recap: Recap<Fund>, monitor: &dyn Monitor) -> Result<Outcome, Error> {
        if self.portfolio.fund.rounds() == 0 && recap.is_stateless {
            let problem = if self.market.was_quoted.contains(&true) {
                "one row of prices makes no period"
            } else {
                "there is no column of numbers"
            };
            return Err(Error::input(format!("{}: {problem}", self.source)));
        }
        let mut history = self.history.take().unwrap_or_default();
        let best = self.is_whole.then(|| history.best(&self.portfolio, monitor)).transpose()?;
        Ok(Outcome::new(&self.portfolio, best, history, recap, self.alerts.clone()))
    }

    fn ask_columns(_: &Flags, portfolio: &Portfolio) -> Vec<String> {
        portfolio.assets.clone()
    }

    /// A request may give the prices that its period starts from. Otherwise they are the last ones told.
    fn ask(&mut self, input: &Input<'_>, _: &dyn Monitor) -> Result<(), Error> {
        let table = table(input)?;
        let asked = |column: &Option<usize>| column.map_or(Ok(None), |column| quote(table, column));
        let row: Vec<Option<f64>> = self.market.columns.iter().map(asked).collect::<Result<_, _>>()?;
        if row.iter().all(Option::is_none) {
            return Ok(());
        }
        Ok(if self.portfolio.awaits_prices() {
            self.portfolio.open(&row)
        } else {
            self.portfolio.restart(&row)
        }?)
    }

    fn answer(&self, ticket: &Ticket) -> impl Serialize {
        #[derive(Serialize)]
        struct Answer {
            weights: Vec<f64>,
            #[serde(skip_serializing_if = "Option::is_none")]
            cash: Option<f64>,
        }
        Answer { weights: ticket.weights.clone(), cash: self.cash(&ticket.weights) }
    }

    fn tell(
        &mut self,
        _: &Ticket,
        json: &str,
        place: &dyn Fn() -> String,
        monitor: &dyn Monitor,
    ) -> Result<Option<Period>, Error> {
        let row = told::quotes(json, &self.portfolio.assets)?;
        let locate =
            |_, name: &str, message| regretta_data::Error::row(format!("{}, {name:?}", place()), message);
        Ok(self.advance(&row, &locate, monitor)?)
    }
}
