//! `provision` for the session.

mod rows;

use std::path::Path;

use regretta::tasks::Task;
use regretta::tasks::provision::{Planner, Request, Score, Ticket};
use regretta_data::{Input, Table};
use serde::Serialize;

use super::columns::{Columns, Mixture, reading};
use super::history::History;
use super::{Flags, Outcome, Provision};
use crate::keys::Roster;
use crate::session::{Cells, Command, Recap, Round, Setup, Watched, table};
use crate::timeline::{Instant, Timeline};
use crate::{Error, Monitor, state};

pub(crate) struct Planning {
    provision: Provision,
    columns: Columns,
    roster: Roster,
    needs_dates: bool,
    timeline: Timeline,
    /// The time of each service's latest row in this input.
    above: Vec<Option<Instant>>,
    mixture: Mixture,
    history: History,
    /// This run's rows, and those of them without a demand.
    rows: u64,
    blank_rows: u64,
    has_had_a_gap: bool,
}

impl Command for Planning {
    type Flags = Flags;
    type State = Provision;
    type Task = Planner;
    type Outcome = Outcome;

    const LOSS: &'static str = "the capacity's mean relative error";
    const OWNS_BY: bool = true;
    const NEEDS_ORDER: bool = true;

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
        let roster = provision
            .roster(provision.by(|name| table(input).is_ok_and(|table| table.position(name).is_some())));
        let service = if let Input::Table(table) = input { roster.columns(table)? } else { Vec::new() };
        let table = table(input)?;
        let settings = &mut provision.settings;
        let columns = Columns::new(table, service, settings, setup)?;
        if let Some(column) = columns.demand.filter(|_| setup.caller.frame.is_none()) {
            settings.demand.get_or_insert_with(|| table.names()[column].clone());
        }
        let time = columns.time.filter(|_| !settings.ignore_times);
        let may_be_mixed = settings.by.is_none() && setup.has_row;
        Ok(Self {
            roster,
            needs_dates: settings.timed_periods().is_some(),
            timeline: Timeline::new(time),
            above: Vec::new(),
            mixture: if may_be_mixed { Mixture::new(table, &columns) } else { Mixture::default() },
            history: History::new(&provision.planner, setup),
            rows: 0,
            blank_rows: 0,
            has_had_a_gap: false,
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
        let (service, new_name) = self.service(table)?;
        let stamp = self.stamp(table, self.columns.time)?;
        let step = self.timeline.step(
            table,
            self.above.get(service).copied().flatten(),
            stamp.map(|stamp| stamp.days),
        )?;
        let Some(column) = self.columns.demand else { return Ok(None) };
        let known = reading(table, column)?
            .map(|reading| self.request(table, service).map(|request| (reading, request)))
            .transpose()?;

        self.arrive(table, (service, new_name), stamp.as_ref(), monitor)?;
        if let Some(stamp) = &stamp {
            self.mixture.take(table, stamp);
            self.follow_order(table, service, stamp.days, step, monitor);
        }
        self.rows += 1;
        let place = || table.place(table.line());
        let refused = |error| regretta_data::Error::row(place(), error).fatal();
        let Some((reading, context)) = known else {
            let problem = "the demand is missing; such rounds are not scored, and the cycle moves on";
            self.blank_rows += 1;
            if self.blank_rows == 1 {
                monitor.note(&table.error(column, problem).to_string());
            }
            return self.provision.miss(service, 1).map_err(refused).and(Ok(None));
        };
        let round = self.provision.planner.services()[service].provisioner().begun();
        match self.demand((service, round), reading, &place, monitor) {
            Some(outcome) => Ok(Some(Round { context, outcome })),
            None => self.provision.planner.skip(service, 1).map_err(refused).and(Ok(None)),
        }
    }

    fn reads(&self, column: usize) -> bool {
        self.columns.is_taken(column)
    }

    fn time_column(&self, table: &Table<'_>) -> Option<usize> {
        self.columns.find_time(table).filter(|_| !self.provision.settings.ignore_times)
    }

    fn key_columns(&self) -> Vec<usize> {
        self.columns.service.clone()
    }

    fn latest_time(&self, table: &Table<'_>) -> Option<Instant> {
        let service = if self.columns.service.is_empty() {
            0
        } else {
            self.roster.peek(table, &self.columns.service)?
        };
        self.provision.feeds[service].clock.last
    }

    /// With time stamps, the next row shows the gap.
    fn skipped(&mut self) {
        if self.timeline.column.is_none() && self.columns.service.is_empty() {
            // The first service always exists.
            let _ = self.provision.miss(0, 1);
        }
    }

    fn header(&self) -> Vec<String> {
        let keys = if self.roster.by.len() == 1 {
            vec!["service"]
        } else {
            self.roster.by.iter().map(String::as_str).collect()
        };
        let texts = self.columns.time.and(Some("time")).into_iter().chain(keys);
        let replicas = self.provision.settings.replica_size.and(Some("replicas"));
        let numbers = ["demand", "capacity", "unserved", "budget_left"].into_iter().chain(replicas);
        texts.chain(numbers).map(String::from).collect()
    }

    fn write(&self, input: &Input<'_>, ticket: &Ticket, &demand: &f64, cells: &mut Cells) {
        let columns = self.columns.time.iter().chain(&self.columns.service).copied();
        cells.texts.extend(columns.filter_map(|column| Some(table(input).ok()?.text(column).to_owned())));
        let budget = self.provision.planner.services()[ticket.service].provisioner().budget();
        cells.numbers.extend([demand, ticket.capacity, (demand - ticket.capacity).max(0.0), budget]);
        cells.numbers.extend(self.provision.settings.replicas(ticket.capacity));
    }

    fn scored(
        &mut self,
        ticket: &mut Ticket,
        Score { demand, .. }: Score,
        place: &dyn Fn() -> String,
    ) -> Result<(), Error> {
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
        Ok(self.timeline.refuse_newest_first()?)
    }

    fn finish(&mut self, mut recap: Recap<Planner>, monitor: &dyn Monitor) -> Result<Outcome, Error> {
        let planner = &self.provision.planner;
        let problem = "it has no demand after the warm-up, which lasts for one --period and for the --lead";
        recap.require(planner.rounds(), problem)?;
        let best = self.history.best(planner, monitor);
        self.review_rows(&mut recap);
        let rounds = self.history.rounds.take().unwrap_or_default();
        Ok(Outcome::new(&self.provision, &best, rounds, recap))
    }

    fn ask_columns(_: &Flags, provision: &Provision) -> Vec<String> {
        provision.settings.capacity.iter().cloned().chain(provision.by(|_| false)).collect()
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

    fn as_answered(&mut self, request: &mut Request, answer: &serde_json::Value) {
        let planned = answer["planned"].as_array().into_iter().flatten();
        let capacities: Vec<f64> =
            [&answer["capacity"]].into_iter().chain(planned).filter_map(|value| value.as_f64()).collect();
        if request.given.is_none() {
            // Capacities that do not fit leave the planner's own, and the journal is then refused for its answer.
            let _ = self.provision.planner.repeat(request.service, &capacities);
        }
    }

    fn outcome_columns(&self) -> Vec<String> {
        vec![self.provision.settings.demand.clone().unwrap_or_else(|| "demand".to_owned())]
    }

    fn outcome(
        &mut self,
        ticket: &Ticket,
        told: &Table<'_>,
        monitor: &dyn Monitor,
    ) -> Result<Option<f64>, Error> {
        let (round, place) = ((ticket.service, ticket.position()), || told.place(told.line()));
        let Some(reading) = reading(told, 0)? else {
            self.given_up(ticket);
            return Ok(None);
        };
        let demand = self.demand(round, reading, &place, monitor);
        if demand.is_none() {
            self.provision.planner.abandon(ticket);
        }
        Ok(demand)
    }

    fn given_up(&mut self, ticket: &Ticket) {
        self.provision.feeds[ticket.service].missing_rounds += 1;
        self.provision.planner.abandon(ticket);
    }

    /// How far the capacity was off, as a share, so that a demand that grows is no alarm.
    fn watched(&self, &Score { demand, capacity, .. }: &Score) -> Option<Watched> {
        Some(Watched::Loss((capacity - demand).abs() / capacity.max(demand).max(f64::MIN_POSITIVE)))
    }
}
