//! A row's service, time and demand, with what the user should hear of them.

use regretta::tasks::provision::{Planner, Request};
use regretta_data::{Stamp, Table};

use super::Planning;
use crate::Monitor;
use crate::attention::Concern;
use crate::keys::Found;
use crate::provision::Provision;
use crate::provision::columns::amount;
use crate::session::Recap;
use crate::text::number;
use crate::timeline::{Instant, Step};

const NEEDS_DATES: &str =
    "a --period in time needs a date or a time of the calendar in each row; give it in rows";
/// A gap of more rounds than this, and than all before it, is more likely a mistyped time than a closure.
const LONG_GAP: u64 = 1000;

impl Planning {
    /// The current row's service, and its name if it is new.
    pub(super) fn service(
        &mut self,
        table: &Table<'_>,
    ) -> Result<(usize, Option<Vec<String>>), regretta_data::Error> {
        if self.columns.service.is_empty() {
            return Ok((0, None));
        }
        Ok(match self.roster.find(table, &self.columns.service)? {
            Found::Known(service) => (service, None),
            Found::New(cells) => (self.roster.len(), Some(cells)),
        })
    }

    pub(super) fn stamp(
        &self,
        table: &Table<'_>,
        time: Option<usize>,
    ) -> Result<Option<Stamp>, regretta_data::Error> {
        let time = time.filter(|_| !self.provision.settings.ignore_times);
        let stamp = time.map(|column| table.stamp(column)).transpose()?.flatten();
        if self.needs_dates && !stamp.is_some_and(|stamp| stamp.is_calendar) {
            return Err(regretta_data::Error::row(table.place(table.line()), NEEDS_DATES).fatal());
        }
        Ok(stamp)
    }

    /// Lets a new service join, and moves the service to the row's time.
    pub(super) fn arrive(
        &mut self,
        table: &Table<'_>,
        (service, new_name): (usize, Option<Vec<String>>),
        stamp: Option<&Stamp>,
        monitor: &dyn Monitor,
    ) -> Result<(), regretta_data::Error> {
        let place = || table.place(table.line());
        let refused = |error| regretta_data::Error::row(place(), error).fatal();
        if let Some(name) = new_name {
            self.provision.add_service(&name).map_err(refused)?;
            self.roster.join(name);
        }
        let Some(stamp) = stamp else { return Ok(()) };
        let begun = self.provision.planner.services()[service].provisioner().begun();
        let timing = self.provision.keep_time(service, stamp).map_err(refused)?;
        let gap = || {
            format!(
                "{}: by the time stamps, {} round(s) before this one have no row; such rounds are not scored, and the cycle moves on",
                place(),
                timing.missing
            )
        };
        if timing.missing > begun.max(LONG_GAP) {
            monitor.unusual("a long gap in the times", &gap);
        } else if timing.missing > 0 && !std::mem::replace(&mut self.has_had_a_gap, true) {
            monitor.note(&gap());
        }
        if timing.is_out_of_step {
            let problem =
                "the time between rows has changed since the cycles were measured; start a new state";
            monitor.unusual("the time between rows has changed", &|| format!("{}: {problem}", place()));
        }
        Ok(())
    }

    /// Follows the order of a service's rows within this input.
    pub(super) fn follow_order(
        &mut self,
        table: &Table<'_>,
        service: usize,
        now: Instant,
        step: Step,
        monitor: &dyn Monitor,
    ) {
        self.above.resize(self.provision.feeds.len(), None);
        // A later service's first row is no step forward.
        if self.above[service].replace(now).is_some() || self.rows == 0 {
            self.timeline.take(table, step);
        }
        let (matter, problem) = match step {
            Step::Same => (
                "a time repeated",
                "this time repeats the one above, and each row is a round of its own; if the rows are of several services, pass --by",
            ),
            Step::Back => {
                ("a time went back", "this time is before the one above; rows are taken in their order")
            }
            _ => return,
        };
        if self.mixture.check().is_ok() {
            monitor.unusual(matter, &|| format!("{}: {problem}", table.place(table.line())));
        }
    }

    /// The demand in a reading, with a warning if it looks like a glitch.
    pub(super) fn demand(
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
            monitor.unusual(matter, &details);
        }
        Some(demand)
    }

    pub(super) fn request(&self, table: &Table<'_>, service: usize) -> Result<Request, regretta_data::Error> {
        let mut request = Request::of(service);
        request.given = self.columns.capacity.map(|column| amount(table, column)).transpose()?;
        Ok(request)
    }

    /// Adds what this run's rows show as a whole.
    pub(super) fn review_rows(&self, recap: &mut Recap<Planner>) {
        let Recap { attention, origin, .. } = recap;
        let source = &origin.name;
        if self.blank_rows >= 3 && 10 * self.blank_rows > self.rows {
            let finding = format!(
                "{source}: {} of {} rows have no demand, and are in no figure or limit",
                self.blank_rows, self.rows
            );
            attention.add(Concern::LeftOut, finding);
        }
        let Provision { settings, feeds, .. } = &self.provision;
        let mut meters = feeds.iter().map(|feed| feed.meter);
        let (matter, remedy) = if settings.counter && meters.all(|meter| meter.looks_like_a_demand()) {
            ("the counter often falls, as a demand does", "leave out --counter")
        } else if !settings.counter && meters.any(|meter| meter.looks_like_a_counter()) {
            ("the demand only ever rises or starts anew, as a cumulative counter does", "pass --counter")
        } else {
            return;
        };
        attention.add(Concern::Input, format!("{source}: {matter}; if it is one, {remedy}"));
    }
}
