//! `portfolio` for the session.

mod quotes;

use std::path::Path;

use regretta::tasks::Task;
use regretta::tasks::portfolio::{Fund, Period, Score, Ticket};
use regretta_data::{Input, Table};
use serde::Serialize;

use super::history::History;
use super::market::{Market, quote};
use super::movement::Movement;
use super::outcome::Outcome;
use super::settings::Quotes;
use super::{Flags, MAX_KEPT, Portfolio};
use crate::session::{Cells, Command, Recap, Round, Setup, table};
use crate::timeline::{Instant, Step, Timeline};
use crate::{Error, Monitor};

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
    /// The time of the row above.
    above: Option<Instant>,
    /// The assets that this run has sold at their last price, each with its place, until their price returns.
    sold: Vec<(usize, String)>,
    /// The line of the input's first row, and of the latest that the state holds with other values.
    first_line: u64,
    restated_line: Option<u64>,
    rebased: Vec<(usize, f64)>,
    /// The remarks that were made, each of which is made once.
    remarks: Vec<&'static str>,
    /// This run's periods; a service keeps none.
    history: Option<History>,
    is_whole: bool,
}

/// A new fund of the table's assets.
fn start(
    flags: &Flags,
    table: &Table<'_>,
    is_long: bool,
    is_live: bool,
) -> Result<(Portfolio, Market), Error> {
    if !is_long && !is_live {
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

impl Command for Rebalancing {
    type Flags = Flags;
    type State = Portfolio;
    type Task = Fund;
    type Outcome = Outcome;

    /// An asset was not held before it was known.
    const FILLER: Option<&'static str> = Some("0.0");

    const OWNS_BY: bool = true;
    const NEEDS_ORDER: bool = true;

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
            && (flags.settings.by.is_some()
                || earlier.as_ref().is_some_and(|stored| stored.settings.by.is_some()));
        let known_assets = earlier.as_ref().map_or(0, |stored| stored.assets.len());
        let (portfolio, market) = match earlier {
            Some(mut portfolio) => {
                portfolio.settings.continued(&flags.settings)?;
                (portfolio, Market::default())
            }
            None if setup.is_live && table.names().is_empty() => {
                return Err(Error::input(
                    "name the assets with --assets, or give their prices in the first request",
                ));
            }
            None => start(flags, table, is_long, setup.is_live)?,
        };
        let mut command = Self {
            timeline: Timeline::new(table.time_column().filter(|_| setup.has_row)),
            source: table.name().to_owned(),
            is_long,
            known_assets,
            movement: None,
            above: None,
            sold: Vec::new(),
            first_line: table.line(),
            restated_line: None,
            rebased: Vec::new(),
            remarks: Vec::new(),
            history: None,
            is_whole: portfolio.fund.rounds() == 0 && !setup.is_live,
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
        let (instant, step) = self.timeline.look(table, self.above)?;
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
        (self.above, self.portfolio.last_instant) = (instant, instant);
        let day = self.day(table);
        if let Some(day) = day.filter(|_| row.iter().any(Option::is_some)) {
            if self.portfolio.is_far_ahead(day) {
                let problem =
                    "this time is far after all the others; if it is mistyped, the annual figures are wrong";
                monitor.warn(&table.error(self.timeline.column.unwrap_or(0), problem).to_string());
            }
            self.portfolio.date(day, self.portfolio.fund.rounds() + u64::from(period.is_some()));
        }
        if let Some(history) = self.history.as_mut().filter(|_| period.is_some()) {
            history.days.push(day);
        }
        Ok(period.map(|outcome| Round { context: (), outcome }))
    }

    fn reads(&self, column: usize) -> bool {
        self.timeline.column == Some(column) || self.market.columns.contains(&Some(column))
    }

    fn latest_time(&self, _: &Table<'_>) -> Option<Instant> {
        self.portfolio.last_instant
    }

    /// If only the last row has changed, it was a correction, and the next period takes the difference.
    fn restated(&mut self, input: &Input<'_>) -> Result<(), Error> {
        let table = table(input)?;
        let is_past_restated = self.restated_line.replace(table.line()) == table.line().checked_sub(1);
        let is_last = self.timeline.look(table, None)?.0 == self.portfolio.last_instant;
        if is_last && (is_past_restated || table.line() == self.first_line) {
            self.rebased = self.portfolio.rebase(&self.market.quotes(table)?);
        }
        Ok(())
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

    fn scored(&mut self, ticket: &mut Ticket, score: Score, _: &dyn Fn() -> String) -> Result<(), Error> {
        self.portfolio.ended = ticket.number;
        if let Some(history) = &mut self.history {
            history.record(&self.portfolio.fund, score);
        }
        Ok(())
    }

    fn check_input(&self, _: bool) -> Result<(), Error> {
        match self.mismatch().filter(|mismatch| mismatch.is_firm) {
            Some(mismatch) => Err(Error::input(format!(
                "{}: {}, or --trust-input if that is wrong",
                self.source, mismatch.problem
            ))),
            None => Ok(()),
        }
    }

    fn review(&mut self, input: &Input<'_>, monitor: &dyn Monitor) {
        if let Some(mismatch) = self.mismatch() {
            monitor.warn(&format!("{}: {} if they are", self.source, mismatch.problem));
        }
        table(input).into_iter().for_each(|table| self.market.name_unused(table, self.known_assets, monitor));
    }

    fn finish(&mut self, mut recap: Recap<Fund>, _: &dyn Monitor) -> Result<Outcome, Error> {
        if self.portfolio.fund.rounds() == 0 && recap.is_stateless {
            let problem = if self.market.was_quoted.contains(&true) {
                "one row of prices makes no period"
            } else {
                "there is no column of numbers"
            };
            return Err(Error::input(format!("{}: {problem}", self.source)));
        }
        let mut history = self.history.take().unwrap_or_default();
        let best = self.is_whole.then(|| history.best(&self.portfolio)).transpose()?;
        self.review_prices(&mut recap);
        Ok(Outcome::new(&self.portfolio, best, history, recap))
    }

    fn ask_columns(_: &Flags, portfolio: &Portfolio) -> Vec<String> {
        portfolio.assets.clone()
    }

    /// A request may give the prices that its period starts from. Otherwise they are the last ones told.
    fn ask(&mut self, input: &Input<'_>, _: &dyn Monitor) -> Result<(), Error> {
        let table = table(input)?;
        let asked = |column: &Option<usize>| column.map_or(Ok(None), |column| quote(table, column));
        let row: Vec<Option<f64>> = self.market.columns.iter().map(asked).collect::<Result<_, _>>()?;
        // While an earlier period is open, other prices to start from would lose its move.
        let is_open =
            !self.portfolio.awaits_prices() && self.portfolio.ended < self.portfolio.fund.decisions();
        if is_open || row.iter().all(Option::is_none) {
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

    fn as_answered(&mut self, (): &mut (), answer: &serde_json::Value) {
        if let Ok(weights) = serde_json::from_value::<Vec<f64>>(answer["weights"].clone()) {
            // Weights that do not fit leave the fund's own, and the journal is then refused for its answer.
            let _ = self.portfolio.fund.repeat(&weights);
        }
    }

    fn outcome_columns(&self) -> Vec<String> {
        self.portfolio.assets.clone()
    }

    fn outcome(
        &mut self,
        ticket: &Ticket,
        told: &Table<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Option<Period>, Error> {
        let row: Vec<Option<f64>> =
            (0..self.portfolio.assets.len()).map(|asset| quote(told, asset)).collect::<Result<_, _>>()?;
        let place = || told.place(told.line());
        if ticket.number < self.portfolio.ended {
            let details = || {
                format!(
                    "{}: a later period has ended already and has taken this one's move, so these prices are left out",
                    place()
                )
            };
            monitor.unusual("prices came out of order", &details);
            return Ok(None);
        }
        let locate =
            |_, name: &str, message| regretta_data::Error::row(format!("{}, {name:?}", place()), message);
        let period = self.advance(&row, &locate, monitor)?;
        if row.iter().any(Option::is_some) {
            self.portfolio.ended = ticket.number;
        }
        Ok(period)
    }
}
