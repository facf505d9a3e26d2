//! `combine` for the driver.

use std::collections::VecDeque;
use std::path::Path;

use regretta::intervals::Interval;
use regretta::tasks::combine::{Combiner, Report, Ticket};
use regretta::tasks::{Task, Window};
use regretta_data::{Input, Table};
use serde::Serialize;

use super::columns::Columns;
use super::outcome::{Arrays, Outcome, Upcoming};
use super::page::Trace;
use super::{Flags, Panel};
use crate::driver::{Cells, Command, Recap, Round, Setup, Timing, rounds_of, table};
use crate::features::Alerts;
use crate::text::number;
use crate::timeline::{Instant, Timeline};
use crate::{Error, Monitor};

/// With fewer rounds the plain mean often wins by chance.
const EVIDENCE: u64 = 100;
/// The plain mean beats the combination if that has this many times its loss.
const BEATEN: f64 = 1.1;
/// A column whose errors are this many times the best forecaster's is more likely an id or in another unit.
const FOREIGN: f64 = 30.0;
/// The rows without a target that are predicted, from the input's last back: more than a year of hours.
const MAX_UPCOMING: usize = 10_000;

pub(super) struct Combine {
    panel: Panel,
    columns: Columns,
    timeline: Timeline,
    last_time: Option<Instant>,
    with_weights: bool,
    alerts: Alerts,
    /// The rows since the last one with a target.
    upcoming: VecDeque<Upcoming>,
    trace: Option<Trace>,
    arrays: Option<Arrays>,
}

impl Combine {
    fn time(&self, table: &Table<'_>) -> Option<String> {
        self.columns.time.map(|column| table.text(column).to_owned())
    }

    /// Times that cannot be read are no fault here, as they serve only to catch rows that are newest first.
    fn follow_time(&mut self, table: &Table<'_>) {
        if let Ok((Some(instant), step)) = self.timeline.look(table, self.last_time) {
            self.timeline.take(table, step);
            self.last_time = Some(instant);
        }
    }

    fn warn_of_wild(&mut self, table: &Table<'_>, forecasts: &[Option<f64>], monitor: &dyn Monitor) {
        for index in self.panel.combiner.aggregator().wild(forecasts) {
            let Some(column) = self.columns.forecasters[index] else { continue };
            let matter = format!("a forecast of {:?} was set aside", self.panel.forecasters[index]);
            let problem =
                || format!("{} is far from the other forecasts, and gets no weight", table.text(column));
            monitor.incident(&matter);
            self.alerts.raise(matter, || table.error(column, problem()).to_string(), monitor);
        }
    }

    fn watch_target(&mut self, target: f64, locate: impl FnOnce(String) -> String, monitor: &dyn Monitor) {
        let Panel { target_watch, targets, settings, .. } = &mut self.panel;
        if let Some(alert) = target_watch.value(target, *targets) {
            self.alerts.column(settings.target.as_deref().unwrap_or("target"), alert, locate, monitor);
        }
        *targets += 1;
    }

    fn foresee(&mut self, table: &Table<'_>, forecasts: Vec<Option<f64>>) {
        let Ok(ticket) = self.panel.combiner.preview(forecasts) else { return };
        if self.upcoming.len() == MAX_UPCOMING {
            self.upcoming.pop_front();
        }
        let (prediction, interval) = (ticket.combination.prediction, ticket.interval());
        self.upcoming.push_back(Upcoming {
            line: table.line(),
            time: self.time(table),
            prediction,
            interval,
        });
    }

    fn compare_with_plain_mean(&mut self, window: &Window<Report>, monitor: &dyn Monitor) {
        let [loss, plain] = [window.report.mean_loss, window.report.baselines.plain_mean];
        if window.rounds >= EVIDENCE && loss > BEATEN * plain {
            let [loss, plain] = [loss, plain].map(number);
            let rounds = rounds_of(window);
            let details =
                || format!("in rounds {rounds} the plain mean had a mean loss of {plain}, against {loss}");
            self.alerts.raise("the plain mean has beaten the combination".to_owned(), details, monitor);
        }
    }
}

impl Command for Combine {
    type Flags = Flags;
    type State = Panel;
    type Task = Combiner;
    type Outcome = Outcome;

    fn output(flags: &Flags) -> Option<&Path> {
        flags.predictions.as_deref()
    }

    fn timing(flags: &Flags) -> Timing {
        flags.timing
    }

    fn check_new(flags: &Flags) -> Result<(), Error> {
        Panel::new(flags.settings.clone()).map(drop)
    }

    fn known_column(flags: &Flags, earlier: Option<&Panel>) -> Option<String> {
        flags.settings.target.clone().or_else(|| earlier?.settings.target.clone())
    }

    fn begin(
        flags: &Flags,
        earlier: Option<Panel>,
        input: &mut Input<'_>,
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let mut panel = match earlier {
            Some(panel) => panel.continued(&flags.settings)?,
            None => Panel::new(flags.settings.clone())?,
        };
        if let Input::Table(table) = input {
            table.allow_keys(panel.settings.target.iter().chain(&panel.forecasters));
        }
        let columns = Columns::new(table(input)?, &mut panel, &flags.settings.drop, setup)?;
        Ok(Self {
            timeline: Timeline::new(columns.time, false),
            last_time: None,
            with_weights: flags.with_weights,
            alerts: Alerts::default(),
            upcoming: VecDeque::new(),
            trace: setup.caller.wants_page().then(|| Trace::new(panel.combiner.rounds())),
            arrays: setup.caller.wants_arrays.then(Arrays::default),
            columns,
            panel,
        })
    }

    fn state(&self) -> &Panel {
        &self.panel
    }

    fn task(panel: &Panel) -> &Combiner {
        &panel.combiner
    }

    fn task_mut(&mut self) -> &mut Combiner {
        &mut self.panel.combiner
    }

    fn read(
        &mut self,
        input: &Input<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Option<Round<Combiner>>, regretta_data::Error> {
        let table = table(input)?;
        let target = self.columns.target(table)?;
        let forecasts = self.columns.forecasts(table)?;
        self.follow_time(table);
        self.warn_of_wild(table, &forecasts, monitor);
        if let Some((target, column)) = target.zip(self.columns.target)
            && forecasts.iter().any(Option::is_some)
        {
            self.upcoming.clear();
            self.watch_target(target, |details| table.error(column, details).to_string(), monitor);
            return Ok(Some(Round { context: forecasts, outcome: target }));
        }
        self.foresee(table, forecasts);
        self.skipped();
        Ok(None)
    }

    fn skipped(&mut self) {
        self.panel.skipped_rows += 1;
    }

    fn header(&self) -> Vec<String> {
        let time = self.columns.time.map(|_| "time");
        let ends = self.panel.settings.interval.iter().flat_map(|_| ["lower", "upper"]);
        let own = ["line"]
            .into_iter()
            .chain(time)
            .chain(["target", "prediction"])
            .chain(ends)
            .chain(["loss", "bias"]);
        let weights =
            self.panel.forecasters.iter().filter(|_| self.with_weights).map(|name| format!("weight {name}"));
        own.map(String::from).chain(weights).collect()
    }

    fn write(&self, input: &Input<'_>, ticket: &Ticket, &target: &f64, cells: &mut Cells) {
        let combination = &ticket.combination;
        cells.texts.push(input.line().to_string());
        cells.texts.extend(table(input).ok().and_then(|table| self.time(table)));
        cells.numbers.extend([target, combination.prediction]);
        cells.numbers.extend(ticket.interval().iter().flat_map(|ends| [ends.lower, ends.upper]));
        cells.numbers.extend([
            self.panel.settings.criterion().value(combination.prediction - target),
            combination.bias,
        ]);
        if self.with_weights {
            cells.numbers.extend(&combination.weights);
        }
    }

    fn scored(&mut self, ticket: &mut Ticket, target: f64, _: &dyn Fn() -> String) -> Result<(), Error> {
        if let Some(trace) = &mut self.trace {
            trace.record(&self.panel.combiner, ticket, target);
        }
        if let Some(arrays) = &mut self.arrays {
            arrays.record(ticket, self.panel.forecasters.len());
        }
        Ok(())
    }

    fn completed(&mut self, window: &Window<Report>, monitor: &dyn Monitor) {
        self.compare_with_plain_mean(window, monitor);
    }

    fn check_input(&self, _input_has_ended: bool) -> Result<(), Error> {
        Ok(self.timeline.refuse_newest_first()?)
    }

    fn review(&mut self, input: &Input<'_>, monitor: &dyn Monitor) {
        let books = self.panel.combiner.lifetime();
        let Some(best) = books.best_forecaster().map(|best| books.records()[best].total_loss) else { return };
        let factor =
            self.panel.settings.criterion().value(FOREIGN) / self.panel.settings.criterion().value(1.0);
        let is_foreign = |loss: f64| best > 0.0 && loss > factor * best;
        // An absent forecaster is charged the plain mean's loss, so only those that were always there are judged.
        let judged = books
            .records()
            .iter()
            .zip(&self.panel.forecasters)
            .filter(|(record, _)| record.rounds == books.rounds());
        let mut foreign = judged.filter(|(record, _)| is_foreign(record.total_loss)).map(|(_, name)| name);
        if let Some(name) = foreign.next() {
            let others = match foreign.count() {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            monitor.warn(&format!(
                "{}: the errors of column {name:?}{others} are over {FOREIGN} times the best forecaster's; leave out what is no forecast with --drop",
                input.name()
            ));
        }
    }

    fn finish(&mut self, recap: Recap<Combiner>, monitor: &dyn Monitor) -> Result<Outcome, Error> {
        if self.panel.combiner.rounds() == 0 && recap.is_stateless {
            let problem = "there is no usable row with a target and a forecast";
            return Err(Error::input(format!("{}: {problem}", recap.origin.name)));
        }
        self.compare_with_plain_mean(&recap.this_run, monitor);
        let mut outcome = Outcome::new(&self.panel, recap, self.alerts.clone());
        outcome.upcoming = self.upcoming.clone();
        outcome.trace = self.trace.clone();
        outcome.arrays = self.arrays.take().unwrap_or_default();
        Ok(outcome)
    }

    fn ask_columns(_: &Flags, panel: &Panel) -> Vec<String> {
        let mut names: Vec<String> = panel.forecasters.iter().chain(&panel.times).cloned().collect();
        let known = regretta_data::Names::new(names.clone());
        names.extend(panel.settings.drop.iter().filter(|name| known.find(name).is_none()).cloned());
        names
    }

    fn ask(&mut self, input: &Input<'_>, monitor: &dyn Monitor) -> Result<Vec<Option<f64>>, Error> {
        let table = table(input)?;
        let forecasts = self.columns.forecasts(table)?;
        if forecasts.iter().all(Option::is_none) {
            return Err(Error::input("the request has no forecast"));
        }
        self.warn_of_wild(table, &forecasts, monitor);
        Ok(forecasts)
    }

    fn answer(&self, ticket: &Ticket) -> impl Serialize {
        #[derive(Serialize)]
        struct Answer {
            prediction: f64,
            #[serde(flatten)]
            interval: Option<Interval>,
        }
        Answer { prediction: ticket.combination.prediction, interval: ticket.interval() }
    }

    fn tell(
        &mut self,
        _: &Ticket,
        json: &str,
        place: &dyn Fn() -> String,
        monitor: &dyn Monitor,
    ) -> Result<Option<f64>, Error> {
        let target = crate::serve::number(json)?;
        self.watch_target(target, |details| format!("{}: the target {details}", place()), monitor);
        Ok(Some(target))
    }
}
