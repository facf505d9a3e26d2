//! `provision` for the driver.

use std::collections::HashMap;
use std::path::Path;

use regretta::tasks::Task;
use regretta::tasks::provision::{Planner, Request, Ticket};
use regretta_data::{Cell, Input, Stamp, Table};
use serde::Serialize;

use super::columns::{Columns, Mixture, amount, check_amount};
use super::history::History;
use super::{Flags, Outcome, Provision};
use crate::driver::{Cells, Command, Recap, Round, Setup, table};
use crate::features::Alerts;
use crate::text::number;
use crate::timeline::{Step, Timeline};
use crate::{Error, Monitor, state};

const NEEDS_DATES: &str =
    "a --period in time needs a date or a time of the calendar in each row; give it in rows";

pub(crate) struct Planning {
    provision: Provision,
    columns: Columns,
    /// The services' numbers, by name.
    numbers: HashMap<String, usize>,
    needs_dates: bool,
    /// For each service, and last for those that are yet to come.
    timelines: Vec<Timeline>,
    mixture: Mixture,
    history: History,
    alerts: Alerts,
    /// Warnings of what is usual in a trace, and so needs no attention.
    notices: Alerts,
}

impl Planning {
    /// The current row's service, and its name if it is new.
    fn service<'t>(&self, table: &'t Table<'_>) -> Result<(usize, Option<&'t str>), regretta_data::Error> {
        let Some(column) = self.columns.service else { return Ok((0, None)) };
        let name = table.text(column);
        match self.numbers.get(name) {
            Some(&service) => Ok((service, None)),
            None if name.is_empty() => Err(table.error(column, "the service's name is missing")),
            None => Ok((self.provision.next_service(), Some(name))),
        }
    }

    fn stamp(&self, table: &Table<'_>, time: Option<usize>) -> Result<Option<Stamp>, regretta_data::Error> {
        let time = time.filter(|_| !self.provision.settings.ignore_times);
        let stamp = time.map(|column| table.stamp(column)).transpose()?.flatten();
        if self.needs_dates && !stamp.is_some_and(|stamp| stamp.is_calendar) {
            return Err(regretta_data::Error::row(table.place(table.line()), NEEDS_DATES).fatal());
        }
        Ok(stamp)
    }

    /// Lets a new service join, and moves the service to the row's time.
    fn arrive(
        &mut self,
        table: &Table<'_>,
        (service, new_name): (usize, Option<&str>),
        stamp: Option<&Stamp>,
        monitor: &dyn Monitor,
    ) -> Result<(), regretta_data::Error> {
        let place = || table.place(table.line());
        let refused = |error| regretta_data::Error::row(place(), error).fatal();
        if let Some(name) = new_name {
            self.provision.add_service(name).map_err(refused)?;
            self.numbers.insert(name.to_owned(), service);
            let blank = self.timelines[self.timelines.len() - 1].clone();
            self.timelines.resize(self.provision.feeds.len() + 1, blank);
        }
        let Some(stamp) = stamp else { return Ok(()) };
        let timing = self.provision.keep_time(service, stamp).map_err(refused)?;
        if timing.missing > 0 {
            let details = || {
                let missing = timing.missing;
                format!(
                    "{}: by the time stamps, {missing} round(s) before this one have no row; such rounds are not scored, and the cycle moves on",
                    place()
                )
            };
            self.notices.raise("gap".to_owned(), details, monitor);
        }
        if timing.is_out_of_step {
            let details = || {
                format!(
                    "{}: the time between rows has changed since the cycles were measured; start a new state",
                    place()
                )
            };
            self.alerts.raise("the time between rows has changed".to_owned(), details, monitor);
        }
        Ok(())
    }

    fn tell_of_order(&mut self, table: &Table<'_>, step: Step, monitor: &dyn Monitor) {
        let problem = match step {
            Step::Same => {
                "this time repeats the one above, and each row is a round of its own; if the rows are of several services, pass --by"
            }
            Step::Back => "this time is before the one above; rows are taken in their order",
            Step::Forward | Step::Held => return,
        };
        self.notices.raise(
            problem.to_owned(),
            || format!("{}: {problem}", table.place(table.line())),
            monitor,
        );
    }

    /// The demand in a reading, with a warning if it looks like a glitch.
    fn demand(
        &mut self,
        (service, round): (usize, u64),
        reading: f64,
        place: &dyn Fn() -> String,
        monitor: &dyn Monitor,
    ) -> Option<f64> {
        let demand = self.provision.demand(service, round, reading)?;
        let provisioner = self.provision.planner.services()[service].provisioner();
        if let Some(peak) = provisioner.towers_over(demand).filter(|_| provisioner.is_scoring()) {
            let matter = "a demand was far above all earlier ones";
            let details = || {
                format!(
                    "{}: the demand {} is far above the highest so far, {}. It counts against the limits; if it is a glitch, leave it out with --missing {reading}, or continue the state with --write-off",
                    place(),
                    number(demand),
                    number(peak)
                )
            };
            monitor.incident(matter);
            self.alerts.raise(matter.to_owned(), details, monitor);
        }
        Some(demand)
    }

    fn request(&self, table: &Table<'_>, service: usize) -> Result<Request, regretta_data::Error> {
        let mut request = Request::of(service);
        request.given = self.columns.capacity.map(|column| amount(table, column)).transpose()?;
        Ok(request)
    }

    fn review_meters(&mut self, source: &str, monitor: &dyn Monitor) {
        let Provision { settings, feeds, .. } = &self.provision;
        let mut meters = feeds.iter().map(|feed| feed.meter);
        let (matter, remedy) = if settings.counter && meters.all(|meter| meter.looks_like_a_demand()) {
            ("the counter often falls, as a demand does", "leave out --counter")
        } else if !settings.counter && meters.any(|meter| meter.looks_like_a_counter()) {
            ("the demand only ever rises or starts anew, as a cumulative counter does", "pass --counter")
        } else {
            return;
        };
        self.alerts.raise(
            matter.to_owned(),
            || format!("{source}: {matter}; if it is one, {remedy}"),
            monitor,
        );
    }
}

impl Command for Planning {
    type Flags = Flags;
    type State = Provision;
    type Task = Planner;
    type Outcome = Outcome;

    fn output(flags: &Flags) -> Option<&Path> {
        flags.decisions.as_deref()
    }

    fn check_new(flags: &Flags) -> Result<(), Error> {
        Provision::new(flags.settings.clone()).map(drop)
    }

    fn known_column(flags: &Flags, earlier: Option<&Provision>) -> Option<String> {
        flags.settings.demand.clone().or_else(|| earlier?.settings.demand.clone())
    }

    fn begin(
        flags: &Flags,
        earlier: Option<Provision>,
        input: &mut Input<'_>,
        setup: &Setup<'_>,
    ) -> Result<Self, Error> {
        let mut provision = match earlier {
            Some(mut provision) => {
                provision.settings.demand = provision.settings.demand.or(flags.settings.demand.clone());
                state::agree(&provision.settings, &flags.settings).and(Ok(provision))?
            }
            None if flags.write_off => {
                return Err(Error::input(
                    "--write-off is for the debt in an existing --state; within one file, leave a glitch out with --missing, or let it expire with --limit-window",
                ));
            }
            None => Provision::new(flags.settings.clone())?,
        };
        if flags.write_off {
            provision.planner.write_off();
        }
        let table = table(input)?;
        let settings = &mut provision.settings;
        let columns = Columns::new(table, settings, setup)?;
        if let Some(column) = columns.demand.filter(|_| setup.caller.frame.is_none()) {
            settings.demand.get_or_insert_with(|| table.names()[column].clone());
        }
        let time = columns.time.filter(|_| !settings.ignore_times);
        let names = provision.feeds.iter().map(|feed| feed.name.clone());
        let may_be_mixed = settings.by.is_none() && setup.has_row;
        Ok(Self {
            numbers: names.zip(0..).filter_map(|(name, service)| Some((name?, service))).collect(),
            needs_dates: settings.timed_periods().is_some(),
            timelines: vec![Timeline::new(time, setup.resumes); provision.feeds.len() + 1],
            mixture: if may_be_mixed { Mixture::new(table, &columns) } else { Mixture::default() },
            history: History::new(&provision.planner, setup),
            alerts: Alerts::default(),
            notices: Alerts::default(),
            provision,
            columns,
        })
    }

    fn state(&self) -> &Provision {
        &self.provision
    }

    fn task(provision: &Provision) -> &Planner {
        &provision.planner
    }

    fn task_mut(&mut self) -> &mut Planner {
        &mut self.provision.planner
    }

    fn read(
        &mut self,
        input: &Input<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Option<Round<Planner>>, regretta_data::Error> {
        let table = table(input)?;
        let found @ (service, _) = self.service(table)?;
        let stamp = self.stamp(table, self.columns.time)?;
        let last = self.provision.feeds.get(service).and_then(|feed| feed.clock.last);
        let step = self.timelines[service].step(table, last, stamp.map(|stamp| stamp.days))?;
        let Some(column) = self.columns.demand.filter(|_| step != Step::Held) else { return Ok(None) };
        let is_missing = table.cell(column)? == Cell::Missing;
        let known =
            if is_missing { None } else { Some((amount(table, column)?, self.request(table, service)?)) };

        self.arrive(table, found, stamp.as_ref(), monitor)?;
        stamp.iter().for_each(|stamp| self.mixture.take(table, stamp));
        self.timelines[service].take(table, step);
        if self.mixture.check().is_ok() {
            self.tell_of_order(table, step, monitor);
        }
        let place = || table.place(table.line());
        let refused = |error| regretta_data::Error::row(place(), error).fatal();
        let Some((reading, context)) = known else {
            let problem = "the demand is missing; such rounds are not scored, and the cycle moves on";
            self.notices.raise("missing".to_owned(), || table.error(column, problem).to_string(), monitor);
            return self.provision.miss(service, 1).map_err(refused).and(Ok(None));
        };
        let round = self.provision.planner.services()[service].provisioner().begun();
        match self.demand((service, round), reading, &place, monitor) {
            Some(outcome) => Ok(Some(Round { context, outcome })),
            None => self.provision.planner.skip(service, 1).map_err(refused).and(Ok(None)),
        }
    }

    fn passed_over(&mut self) {
        // The last one is begun only here, and so tells whether the others have been.
        if self.timelines.last().is_some_and(|timeline| !timeline.has_begun()) {
            self.timelines.iter_mut().for_each(Timeline::begin);
        }
    }

    /// With time stamps, the next row shows the gap.
    fn skipped(&mut self) {
        if self.timelines[0].column.is_none() && self.columns.service.is_none() {
            // The first service always exists.
            let _ = self.provision.miss(0, 1);
        }
    }

    fn header(&self) -> Vec<String> {
        let texts = [self.columns.time.and(Some("time")), self.columns.service.and(Some("service"))];
        let replicas = self.provision.settings.replica_size.and(Some("replicas"));
        let numbers = ["demand", "capacity", "unserved", "budget_left"].into_iter().chain(replicas);
        texts.into_iter().flatten().chain(numbers).map(String::from).collect()
    }

    fn write(&self, input: &Input<'_>, ticket: &Ticket, &demand: &f64, cells: &mut Cells) {
        let columns = [self.columns.time, self.columns.service].into_iter().flatten();
        cells.texts.extend(columns.filter_map(|column| Some(table(input).ok()?.text(column).to_owned())));
        let budget = self.provision.planner.services()[ticket.service].provisioner().budget();
        cells.numbers.extend([demand, ticket.capacity, (demand - ticket.capacity).max(0.0), budget]);
        cells.numbers.extend(self.provision.settings.replicas(ticket.capacity));
    }

    fn scored(&mut self, ticket: &mut Ticket, demand: f64, place: &dyn Fn() -> String) -> Result<(), Error> {
        let Provision { planner, feeds, .. } = &mut self.provision;
        let breach = &mut feeds[ticket.service].breach;
        if breach.is_none() && planner.services()[ticket.service].provisioner().breach().is_some() {
            *breach = Some(format!("{}: the demand {demand} is above --max-demand", place()));
        }
        if ticket.is_scored() {
            self.history.record(planner, ticket, demand);
        }
        Ok(())
    }

    fn check_input(&self, _: bool) -> Result<(), Error> {
        self.mixture.check()?;
        Ok(self.timelines.iter().try_for_each(Timeline::refuse_newest_first)?)
    }

    fn finish(&mut self, recap: Recap<Planner>, monitor: &dyn Monitor) -> Result<Outcome, Error> {
        let planner = &self.provision.planner;
        if planner.rounds() == 0 && recap.is_stateless {
            let problem =
                "it has no demand after the warm-up, which lasts for one --period and for the --lead";
            return Err(Error::input(format!("{}: {problem}", recap.origin.name)));
        }
        let best = self.history.best(planner, monitor)?;
        self.review_meters(&recap.origin.name, monitor);
        let rounds = self.history.rounds.take().unwrap_or_default();
        Ok(Outcome::new(&self.provision, &best, rounds, recap, self.alerts.clone()))
    }

    fn ask_columns(_: &Flags, provision: &Provision) -> Vec<String> {
        provision.settings.capacity.iter().chain(&provision.settings.by).cloned().collect()
    }

    fn ask(&mut self, input: &Input<'_>, monitor: &dyn Monitor) -> Result<Request, Error> {
        let table = table(input)?;
        let found = self.service(table)?;
        let stamp = self.stamp(table, self.columns.find_time(table))?;
        let request = self.request(table, found.0)?;
        self.arrive(table, found, stamp.as_ref(), monitor)?;
        Ok(request)
    }

    fn answer(&self, ticket: &Ticket) -> impl Serialize {
        #[derive(Serialize)]
        struct Answer {
            capacity: f64,
            #[serde(skip_serializing_if = "Option::is_none")]
            replicas: Option<f64>,
            /// Under a lead time, the capacities of the rounds that follow. The last is to be ordered now.
            #[serde(skip_serializing_if = "Vec::is_empty")]
            planned: Vec<f64>,
        }
        let Provision { settings, planner, .. } = &self.provision;
        let planned = planner.services()[ticket.service].provisioner().planned();
        Answer {
            capacity: ticket.capacity,
            replicas: settings.replicas(ticket.capacity),
            planned: planned.filter(|_| planner.terms().lead > 0).collect(),
        }
    }

    fn tell(
        &mut self,
        ticket: &Ticket,
        json: &str,
        place: &dyn Fn() -> String,
        monitor: &dyn Monitor,
    ) -> Result<Option<f64>, Error> {
        let reading = check_amount(crate::serve::number(json)?)
            .map_err(|problem| Error::input(format!("the demand: {problem}")))?;
        Ok(self.demand((ticket.service, ticket.position()), reading, place, monitor))
    }
}
