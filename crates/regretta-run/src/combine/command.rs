//! `combine` for the session.

use std::path::Path;

use regretta::intervals::Interval;
use regretta::tasks::Task;
use regretta::tasks::combine::{Combiner, Score, Ticket};
use regretta_data::{Input, Table};
use serde::Serialize;

use super::columns::{self, Columns};
use super::outcome::{Arrays, Outcome, Upcoming};
use super::page::Trace;
use super::{Flags, Panel};
use crate::attention::Concern;
use crate::session::{Cells, Clock, Command, Recap, Round, Setup, Timing, Watched, When, table};
use crate::timeline::{Instant, Timeline};
use crate::{Error, Monitor};

/// The rows without a target that are predicted, from the first on: more than a year of hours.
const MAX_UPCOMING: usize = 10_000;

/// A row that has no target.
struct Open {
    line: u64,
    time: Option<String>,
    lead: Option<f64>,
    forecasts: Vec<Option<f64>>,
}

pub(super) struct Combine {
    panel: Panel,
    columns: Columns,
    timeline: Timeline,
    last_time: Option<Instant>,
    with_weights: bool,
    /// The rows since the last one with a target.
    upcoming: Vec<Open>,
    /// Those of them that were past the limit.
    unpredicted: u64,
    /// This run's rows that had no target or no forecast.
    blank_rows: u64,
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
            monitor.unusual(&matter, &|| table.error(column, problem()).to_string());
        }
    }

    fn watch_target(&mut self, table: &Table<'_>, column: usize, target: f64, monitor: &dyn Monitor) {
        let Panel { target_watch, targets, .. } = &mut self.panel;
        if let Some(alert) = target_watch.value(target, *targets) {
            alert.report(&table.names()[column], |details| table.error(column, details).to_string(), monitor);
        }
        *targets += 1;
    }

    /// The current row's forecasts, and its times.
    fn row(&self, input: &Input<'_>) -> Result<(Vec<Option<f64>>, Option<When>), regretta_data::Error> {
        let forecasts = self.columns.forecasts(table(input)?)?;
        let clock = self.columns.clock.as_ref().filter(|_| forecasts.iter().any(Option::is_some));
        Ok((forecasts, clock.map(|clock| clock.read(input, &self.panel.calendar)).transpose()?))
    }

    fn move_to(&mut self, when: Option<When>) {
        if let Some((clock, when)) = self.columns.clock.as_mut().zip(when) {
            clock.take(when, &mut self.panel.calendar);
            self.panel.combiner.set_lead(when.lead);
        }
    }

    /// The predictions for the rows after the last target, made with every target known.
    fn foresee(&mut self) -> Vec<Upcoming> {
        let predict = |Open { line, time, lead, forecasts }: &Open| {
            self.panel.combiner.set_lead(*lead);
            let ticket = self.panel.combiner.preview(forecasts.clone()).ok()?;
            let (prediction, interval) = (ticket.combination.prediction, ticket.interval());
            Some(Upcoming { line: *line, time: time.clone(), prediction, interval })
        };
        self.upcoming.iter().filter_map(predict).collect()
    }
}

impl Command for Combine {
    type Flags = Flags;
    type State = Panel;
    type Task = Combiner;
    type Outcome = Outcome;

    const ONE_SERIES: bool = true;

    fn output(flags: &Flags) -> Option<&Path> {
        flags.predictions.as_deref()
    }

    fn timing(flags: &Flags) -> Timing {
        flags.timing
    }

    fn check_new(flags: &Flags) -> Result<(), Error> {
        Panel::new(flags.settings.clone()).map(drop)
    }

    fn joining(flags: &Flags, sibling: &Panel) -> Flags {
        Flags { settings: sibling.settings.clone(), ..flags.clone() }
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
        let columns = Columns::new(input, &mut panel, &flags.settings.drop, setup)?;
        Ok(Self {
            timeline: Timeline::new(columns.time),
            last_time: None,
            with_weights: flags.with_weights,
            unpredicted: 0,
            blank_rows: 0,
            upcoming: Vec::new(),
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
        let (forecasts, when) = self.row(input)?;
        self.follow_time(table);
        self.warn_of_wild(table, &forecasts, monitor);
        if let Some((target, column)) = target.zip(self.columns.target)
            && forecasts.iter().any(Option::is_some)
        {
            self.move_to(when);
            self.upcoming.clear();
            self.unpredicted = 0;
            self.watch_target(table, column, target, monitor);
            return Ok(Some(Round { context: forecasts, outcome: target }));
        }
        if self.upcoming.len() == MAX_UPCOMING {
            self.unpredicted += u64::from(forecasts.iter().any(Option::is_some));
        } else if forecasts.iter().any(Option::is_some) {
            let lead = when.and_then(|when| when.lead);
            self.upcoming.push(Open { line: table.line(), time: self.time(table), lead, forecasts });
        }
        self.blank_rows += 1;
        self.skipped();
        Ok(None)
    }

    fn reads(&self, column: usize) -> bool {
        !self.columns.dropped.contains(&column)
    }

    fn time_column(&self, _: &Table<'_>) -> Option<usize> {
        self.columns.time
    }

    fn skipped(&mut self) {
        self.panel.skipped_rows += 1;
        self.panel.calendar.rows += u64::from(self.columns.clock.is_some());
    }

    fn clock(&self) -> Option<&Clock> {
        self.columns.clock.as_ref()
    }

    fn key_column(&self) -> Option<usize> {
        self.clock()?.key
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

    fn scored(&mut self, ticket: &mut Ticket, score: Score, _: &dyn Fn() -> String) -> Result<(), Error> {
        if let Some(trace) = &mut self.trace {
            trace.record(self.panel.settings.criterion(), ticket, score);
        }
        if let Some(arrays) = &mut self.arrays {
            arrays.record(ticket, self.panel.forecasters.len());
        }
        Ok(())
    }

    fn check_input(&self, _input_has_ended: bool) -> Result<(), Error> {
        Ok(self.timeline.refuse_newest_first()?)
    }

    fn finish(&mut self, mut recap: Recap<Combiner>, _: &dyn Monitor) -> Result<Outcome, Error> {
        recap.require(self.panel.combiner.rounds(), "there is no usable row with a target and a forecast")?;
        if let Some(last) = self.upcoming.last().filter(|_| self.unpredicted > 0) {
            let finding = format!(
                "{} rows without a target after line {} are past the limit of {MAX_UPCOMING}, and were not predicted; give them to a later run on a state",
                self.unpredicted, last.line
            );
            recap.attention.add(Concern::LeftOut, finding);
        }
        let unused = self.blank_rows - self.upcoming.len() as u64 - self.unpredicted;
        if unused >= 10 && 9 * unused > recap.this_run.rounds {
            let rows = self.blank_rows + recap.this_run.rounds;
            let finding = format!(
                "{}: {unused} of {rows} rows lack a target or a forecast, and are in no figure",
                recap.origin.name
            );
            recap.attention.add(Concern::LeftOut, finding);
        }
        let mut outcome = Outcome::new(&self.panel, recap);
        outcome.upcoming = self.foresee();
        outcome.trace = self.trace.clone();
        outcome.arrays = self.arrays.take().unwrap_or_default();
        Ok(outcome)
    }

    fn ask_columns(_: &Flags, panel: &Panel) -> Vec<String> {
        let mut names: Vec<String> = panel.forecasters.iter().chain(&panel.left_out).cloned().collect();
        let known = regretta_data::Names::new(names.clone());
        names.extend(panel.settings.drop.iter().filter(|name| known.find(name).is_none()).cloned());
        panel.calendar.add_columns(&panel.settings.horizon, &mut names);
        names
    }

    fn ask(&mut self, input: &Input<'_>, monitor: &dyn Monitor) -> Result<Vec<Option<f64>>, Error> {
        let (forecasts, when) = self.row(input)?;
        if forecasts.iter().all(Option::is_none) {
            return Err(Error::input("the request has no forecast"));
        }
        self.warn_of_wild(table(input)?, &forecasts, monitor);
        self.move_to(when);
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

    fn as_answered(&mut self, _: &mut Vec<Option<f64>>, answer: &serde_json::Value) {
        if let Some(prediction) = answer["prediction"].as_f64() {
            let ends = answer["lower"].as_f64().zip(answer["upper"].as_f64());
            self.panel.combiner.repeat(prediction, ends.map(Into::into));
        }
    }

    fn outcome_columns(&self) -> Vec<String> {
        vec![self.panel.settings.target.clone().unwrap_or_else(|| "target".to_owned())]
    }

    fn outcome(&mut self, _: &Ticket, told: &Table<'_>, monitor: &dyn Monitor) -> Result<Option<f64>, Error> {
        Ok(columns::target(told, 0)?.inspect(|&target| self.watch_target(told, 0, target, monitor)))
    }

    fn watched(&self, score: &Score) -> Option<Watched> {
        Some(Watched::Loss(score.loss))
    }
}
