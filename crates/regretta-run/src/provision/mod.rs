//! `provision`: capacity under a limit on unserved demand, with a certificate.

mod outcome;
mod page;

use std::path::PathBuf;

use regretta::Learner;
use regretta::hindsight::capacity::{Round, Summary, best_policy};
use regretta::provision::{Policy, Provisioner, Service, Terms};
use regretta_data::{Cell, Table};
use serde::{Deserialize, Serialize};

pub use outcome::Outcome;

use crate::files::Sheet;
use crate::monitor::pulse;
use crate::series::{Instant, goes_back, split_time};
use crate::state::{self, State};
use crate::{Error, Monitor, Reading, Series, named};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Name {
    Paced,
    Paper,
    PrimalDual,
}

/// The service level and the policy. A state file keeps these, and refuses others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The column of demands [default: the only column of numbers]
    #[arg(long, value_name = "COL")]
    demand: Option<String>,
    /// Unserved demand may be at most this share of all demand [default: 0.01]
    #[arg(long, value_name = "SHARE")]
    max_shortfall: Option<f64>,
    /// The rows in one cycle, such as a day; the first cycle is warm-up and is not scored [default: 1]
    #[arg(long, value_name = "N")]
    period: Option<usize>,
    /// A bound on every demand; with it the limit holds surely, in every round
    #[arg(long, value_name = "M")]
    max_demand: Option<f64>,
    /// paced, paper (primal-dual with the printed steps) or primal-dual [default: paced]
    #[arg(long, value_parser = named::<Name>)]
    learner: Option<Name>,
    /// For paper and primal-dual: the rounds that their steps are set for [default: 10000]
    #[arg(long, value_name = "T")]
    horizon: Option<u64>,
    /// Score the capacities in this column, and choose none
    #[arg(long, value_name = "COL", conflicts_with_all = ["learner", "max_demand"])]
    capacity: Option<String>,
}

/// One run of `provision`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Job {
    /// A table of demands, oldest row first; - for standard input
    pub file: PathBuf,
    #[command(flatten)]
    settings: Settings,
    /// Write the capacity of each scored round
    #[arg(long, value_name = "FILE.csv")]
    pub decisions: Option<PathBuf>,
    /// Continue this checkpoint, or create it
    #[arg(long, value_name = "FILE")]
    pub state: Option<PathBuf>,
    /// How to read the file.
    #[command(flatten)]
    pub reading: Reading,
}

/// The round, or the cycle, with the most unserved demand.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Stretch {
    /// Counted among the scored rounds, from 1.
    first_round: u64,
    demand: f64,
    unserved: f64,
}

/// All that `provision` knows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Planner {
    settings: Settings,
    reading: Reading,
    provisioner: Provisioner,
    /// The record of the capacities that are scored: the provisioner's, or the user's.
    service: Service,
    summary: Summary,
    last_instant: Option<Instant>,
    worst_round: Stretch,
    worst_period: Stretch,
    this_period: Stretch,
    /// Where a demand first exceeded the stated bound.
    breach: Option<String>,
}

impl State for Planner {
    const KIND: &'static str = "provision";
}

/// The scored rounds of one run.
#[derive(Clone, Debug, Default)]
pub struct Rounds {
    /// The demands.
    pub demand: Vec<f64>,
    /// The capacities.
    pub capacity: Vec<f64>,
    /// The budget left after each.
    pub budget: Vec<f64>,
}

impl Planner {
    fn new(mut settings: Settings) -> Result<Self, Error> {
        let mut terms =
            Terms::new(*settings.max_shortfall.get_or_insert(0.01), *settings.period.get_or_insert(1));
        terms.max_demand = settings.max_demand;
        let policy = match *settings.learner.get_or_insert(Name::Paced) {
            Name::Paced => Policy::Paced,
            Name::Paper => Policy::Paper { horizon: *settings.horizon.get_or_insert(10_000) },
            Name::PrimalDual => Policy::PrimalDual { horizon: *settings.horizon.get_or_insert(10_000) },
        };
        if settings.capacity.is_some() && settings.max_demand.is_some() {
            return Err(Error::input(
                "max_demand guides the capacities that are chosen, so it cannot go with given ones",
            ));
        }
        let (provisioner, service, none) =
            (Provisioner::new(terms, policy)?, Service::new(terms.max_shortfall)?, Stretch::default());
        let (reading, summary) = (Reading::default(), Summary::default());
        Ok(Self {
            settings,
            reading,
            provisioner,
            service,
            summary,
            last_instant: None,
            worst_round: none,
            worst_period: none,
            this_period: none,
            breach: None,
        })
    }

    fn score(&mut self, round: Round, capacity: f64) -> Result<(), regretta::Error> {
        self.service.record(capacity, round.1)?;
        self.summary.record(round, capacity);
        let now = Stretch {
            first_round: self.service.rounds(),
            demand: round.1,
            unserved: (round.1 - capacity).max(0.0),
        };
        if (now.first_round - 1).is_multiple_of(self.provisioner.terms().period as u64) {
            self.this_period = now;
        } else {
            self.this_period.demand += now.demand;
            self.this_period.unserved += now.unserved;
        }
        for (worst, stretch) in [(&mut self.worst_round, now), (&mut self.worst_period, self.this_period)] {
            if stretch.unserved > worst.unserved || stretch.first_round == worst.first_round {
                *worst = stretch;
            }
        }
        Ok(())
    }

    fn check_order(&mut self, series: &Series, monitor: &dyn Monitor) -> Result<(), Error> {
        series.refuse_newest_first()?;
        // Clocks are put back now and then, so a few steps back are no error.
        let resumes_early = self
            .last_instant
            .zip(series.instants.first())
            .is_some_and(|(last, &first)| goes_back(last, first));
        if let Some(row) = resumes_early.then_some(0).or(series.reversals().first().copied()) {
            monitor.warn(
                &series
                    .error(
                        row,
                        None,
                        "this time is before the one that came last; rows are taken in their order",
                    )
                    .to_string(),
            );
        }
        self.last_instant = series.instants.last().copied();
        Ok(())
    }

    /// Plays a series of demands, with the capacities to score as a second column if the settings name one.
    pub fn play(
        earlier: Option<Self>,
        settings: Settings,
        series: &Series,
        monitor: &dyn Monitor,
    ) -> Result<(Self, Outcome), Error> {
        let mut planner = match earlier {
            Some(planner) => state::agree(&planner.settings, &settings).and(Ok(planner))?,
            None => Self::new(settings)?,
        };
        if planner.settings.capacity.is_some() != (series.names.len() == 2) {
            return Err(Error::input("the state scores given capacities, and none are given"));
        }
        planner.check_order(series, monitor)?;
        let (is_whole, mut rounds, mut history) =
            (planner.service.rounds() == 0, Rounds::default(), Vec::new());
        for (row, values) in series.rows().enumerate() {
            pulse(monitor, row as u64)?;
            if let Some(column) = values.iter().position(|value| !(0.0..=1e60).contains(value)) {
                return Err(series.error(
                    row,
                    Some(column),
                    format!("it must be between 0 and 1e60, got {}", values[column]),
                ));
            }
            let round = Round(planner.provisioner.features(), values[0]);
            if planner.provisioner.is_scoring() {
                let capacity = values.get(1).copied().unwrap_or(planner.provisioner.decide()[0]);
                planner.score(round, capacity)?;
                history.push(round);
                rounds.demand.push(round.1);
                rounds.capacity.push(capacity);
                rounds.budget.push(planner.service.budget());
            }
            planner.provisioner.observe(round.1)?;
            if planner.breach.is_none() && planner.provisioner.breach().is_some() {
                planner.breach = Some(
                    series
                        .error(row, None, format!("the demand {} is above --max-demand", round.1))
                        .to_string(),
                );
            }
        }
        let best = is_whole.then(|| best_policy(&history, planner.provisioner.terms().max_shortfall));
        let outcome = Outcome::new(&planner, best, rounds, series);
        Ok((planner, outcome))
    }
}

/// The time column, and the columns of the demand and of any capacity.
fn columns(table: &Table<'_>, settings: &Settings) -> Result<(Option<usize>, Vec<usize>), Error> {
    let (time, mut numeric) = split_time(table);
    let capacity = settings.capacity.as_ref().map(|name| table.find(name)).transpose()?;
    numeric.retain(|&column| Some(column) != capacity);
    if numeric.len() > 1 {
        numeric.retain(|&column| !matches!(table.cell(column), Ok(Cell::Text(_))));
    }
    let demand = match (&settings.demand, &numeric[..]) {
        (Some(name), _) => table.find(name)?,
        (None, &[only]) => only,
        _ => return Err(Error::input(format!("{}: name the column of demands with --demand", table.name()))),
    };
    Ok((time.filter(|&column| column != demand), [demand].into_iter().chain(capacity).collect()))
}

/// Runs `provision` on a file.
pub fn run(job: &Job, monitor: &dyn Monitor) -> Result<Outcome, Error> {
    let earlier = state::resume::<Planner>(job.state.as_deref())?;
    let mut reading =
        earlier.iter().fold(job.reading.clone(), |reading, planner| reading.continuing(&planner.reading));
    let mut settings = job.settings.clone();
    if let Some(planner) = &earlier {
        settings.demand = settings.demand.or(planner.settings.demand.clone());
        settings.capacity = settings.capacity.or(planner.settings.capacity.clone());
    }
    let keep_waiting = || monitor.keep_waiting();
    let mut table =
        reading.open(&job.file, settings.demand.as_deref(), monitor, &keep_waiting)?.into_table()?;
    if !table.advance()? {
        return Err(Error::input(format!("{}: there are no rows under the header", table.name())));
    }
    let (time, positions) = columns(&table, &settings)?;
    let series = Series::read(&mut table, time, positions, true, monitor)?;
    settings.demand.get_or_insert_with(|| series.names[0].clone());
    let earlier = earlier.map(|mut planner| {
        planner.settings.demand = planner.settings.demand.or(settings.demand.clone());
        planner
    });
    let (mut planner, outcome) = Planner::play(earlier, settings, &series, monitor)?;
    if planner.service.rounds() == 0 && job.state.is_none() {
        let (rows, period) = (series.rows().len(), planner.provisioner.terms().period);
        return Err(Error::input(format!(
            "{}: all {rows} rows are warm-up, as --period is {period}",
            series.source
        )));
    }
    if let Some(path) = &job.decisions {
        let header: Vec<&str> = ["round"]
            .into_iter()
            .chain(time.map(|_| "time"))
            .chain(["demand", "capacity", "unserved", "budget_left"])
            .collect();
        let (mut sheet, Rounds { demand, capacity, budget }) = (Sheet::new(path, &header)?, &outcome.history);
        for (index, back) in (0..demand.len()).rev().enumerate() {
            let round = (planner.service.rounds() - back as u64).to_string();
            let texts: Vec<&str> =
                [&round].into_iter().chain(series.times.iter().rev().nth(back)).map(String::as_str).collect();
            sheet.row(
                &texts,
                [demand[index], capacity[index], (demand[index] - capacity[index]).max(0.0), budget[index]],
            )?;
        }
        sheet.finish()?;
    }
    planner.reading = reading;
    job.state.as_deref().map(|path| state::save(&planner, path)).transpose()?;
    Ok(outcome)
}
