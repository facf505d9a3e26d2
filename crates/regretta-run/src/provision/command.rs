//! `provision` for the driver.

use std::path::Path;

use regretta::hindsight::capacity::best_policy;
use regretta::tasks::Task;
use regretta::tasks::provision::{Planner, Ticket};
use regretta_data::{Cell, Input, Table};
use serde::Serialize;

use super::outcome::{Outcome, Rounds};
use super::{Flags, Provision, Settings};
use crate::driver::{Cells, Command, Recap, Round, Setup, table};
use crate::timeline::{Step, Timeline};
use crate::{Error, Monitor, state};

pub(crate) struct Planning {
    provision: Provision,
    /// `None` in a service, whose demands are told.
    demand: Option<usize>,
    capacity: Option<usize>,
    timeline: Timeline,
    /// This run's rounds; a service keeps none.
    rounds: Option<Rounds>,
    is_whole: bool,
}

fn check_amount(value: f64) -> Result<f64, String> {
    if (0.0..=1e60).contains(&value) {
        Ok(value)
    } else {
        Err(format!("it must be between 0 and 1e60, got {value}"))
    }
}

fn amount(table: &Table<'_>, column: usize) -> Result<f64, regretta_data::Error> {
    check_amount(table.number(column)?).map_err(|problem| table.error(column, problem))
}

/// The column of demands: the one that is named, or the only one with numbers. A series from Python is that
/// column whatever its name.
fn demand_column(
    table: &Table<'_>,
    settings: &Settings,
    capacity: Option<usize>,
    is_frame: bool,
) -> Result<usize, Error> {
    let is_data =
        |column: &usize| !table.is_time(*column) && !table.is_unnamed(*column) && Some(*column) != capacity;
    let mut numeric: Vec<usize> = (0..table.names().len()).filter(is_data).collect();
    if numeric.len() > 1 {
        numeric.retain(|&column| !matches!(table.cell(column), Ok(Cell::Text(_))));
    }
    match (&settings.demand, &numeric[..]) {
        (Some(name), &[only]) if is_frame => Ok(table.position(name).unwrap_or(only)),
        (Some(name), _) => Ok(table.find(name)?),
        (None, &[only]) => Ok(only),
        (None, _) => Err(Error::input(format!("{}: name the column of demands with --demand", table.name()))),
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
            None => Provision::new(flags.settings.clone())?,
        };
        let table = table(input)?;
        let settings = &mut provision.settings;
        let is_frame = setup.caller.frame.is_some();
        let capacity = settings.capacity.as_ref().map(|name| table.find(name)).transpose()?;
        let demand =
            (!setup.is_live).then(|| demand_column(table, settings, capacity, is_frame)).transpose()?;
        if let Some(column) = demand.filter(|_| !is_frame) {
            settings.demand.get_or_insert_with(|| table.names()[column].clone());
        }
        let time = table.time_column().filter(|&column| setup.has_row && Some(column) != demand);
        Ok(Self {
            timeline: Timeline::new(time, setup.resumes),
            rounds: (!setup.is_live).then(Rounds::default),
            is_whole: provision.planner.rounds() == 0 && !setup.is_live,
            provision,
            demand,
            capacity,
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
        let (instant, step) = self.timeline.look(table, self.provision.last_instant)?;
        let Some(demand) = self.demand.filter(|_| step != Step::Held) else { return Ok(None) };
        let outcome = amount(table, demand)?;
        let context = self.capacity.map(|column| amount(table, column)).transpose()?;
        if self.timeline.take(table, step) {
            let place = table.place(table.line());
            monitor
                .warn(&format!("{place}: this time is before the one above; rows are taken in their order"));
        }
        self.provision.last_instant = instant;
        Ok(Some(Round { context, outcome }))
    }

    fn passed_over(&mut self) {
        self.timeline.begin();
    }

    fn header(&self) -> Vec<String> {
        let time = self.timeline.column.map(|_| "time");
        time.into_iter().chain(["demand", "capacity", "unserved", "budget_left"]).map(String::from).collect()
    }

    fn write(&self, input: &Input<'_>, ticket: &Ticket, &demand: &f64, cells: &mut Cells) {
        cells
            .texts
            .extend(self.timeline.column.and_then(|column| Some(table(input).ok()?.text(column).to_owned())));
        let budget = self.provision.planner.service().budget();
        cells.numbers.extend([demand, ticket.capacity, (demand - ticket.capacity).max(0.0), budget]);
    }

    fn scored(&mut self, ticket: Ticket, demand: f64, place: &dyn Fn() -> String) -> Result<(), Error> {
        let Provision { planner, breach, .. } = &mut self.provision;
        if breach.is_none() && planner.provisioner().breach().is_some() {
            *breach = Some(format!("{}: the demand {demand} is above --max-demand", place()));
        }
        if let Some(rounds) = self.rounds.as_mut().filter(|_| ticket.is_scored) {
            rounds.seen.push(ticket.round(demand));
            rounds.demand.push(demand);
            rounds.capacity.push(ticket.capacity);
            rounds.budget.push(planner.service().budget());
        }
        Ok(())
    }

    fn check_input(&self, _: bool) -> Result<(), Error> {
        Ok(self.timeline.refuse_newest_first()?)
    }

    fn finish(&mut self, recap: Recap<Planner>, _: &dyn Monitor) -> Result<Outcome, Error> {
        let terms = self.provision.planner.provisioner().terms();
        if self.provision.planner.rounds() == 0 && recap.is_stateless {
            let problem = format!("all its rows are warm-up, as --period is {}", terms.period);
            return Err(Error::input(format!("{}: {problem}", recap.origin.name)));
        }
        let rounds = self.rounds.take().unwrap_or_default();
        let best = self.is_whole.then(|| best_policy(&rounds.seen, terms.max_shortfall));
        Ok(Outcome::new(&self.provision, best, rounds, recap))
    }

    fn ask_columns(_: &Flags, provision: &Provision) -> Vec<String> {
        provision.settings.capacity.iter().cloned().collect()
    }

    fn ask(&mut self, input: &Input<'_>, _: &dyn Monitor) -> Result<Option<f64>, Error> {
        Ok(self.capacity.map(|column| amount(table(input)?, column)).transpose()?)
    }

    fn answer(&self, ticket: &Ticket) -> impl Serialize {
        #[derive(Serialize)]
        struct Answer {
            capacity: f64,
        }
        Answer { capacity: ticket.capacity }
    }

    fn tell(
        &mut self,
        _: &Ticket,
        json: &str,
        _: &dyn Fn() -> String,
        _: &dyn Monitor,
    ) -> Result<Option<f64>, Error> {
        check_amount(crate::serve::number(json)?)
            .map(Some)
            .map_err(|problem| Error::input(format!("the demand: {problem}")))
    }
}
