//! `simulate`: the regret's distribution over many trials, beside every guarantee.

mod outcome;
mod page;

use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use regretta_sim::scenario::{Costs, Law, LearnerName, Losses};
use regretta_sim::{Findings, Level, Machine, Metric, Plan, Samples, Scenario, Tally};
use serde::Deserialize;

pub use outcome::{Outcome, Replay};
pub(crate) use page::{deltas, quantile_series};

use crate::files::Sheet;
use crate::{Error, Monitor, named};

const MAX_SCENARIO_BYTES: u64 = 1 << 20;

/// A scenario, and what to change in it.
#[derive(Clone, Debug, Default, Deserialize, clap::Args)]
#[command(about = None, long_about = None)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// A TOML file, or noise-adaptive (the paper's Experiment 1), bandit, constrained or epochs
    pub scenario: Option<PathBuf>,
    /// The rounds in a trial
    #[arg(long)]
    horizon: Option<u64>,
    /// The number of trials
    #[arg(long)]
    trials: Option<u64>,
    /// What all randomness follows from
    #[arg(long)]
    seed: Option<u64>,
    /// The number of coordinates
    #[arg(long)]
    dimension: Option<usize>,
    /// The scale of the noise on what the learner sees: gradients, values or constraint values
    #[arg(long, value_name = "SIGMA")]
    noise: Option<f64>,
    /// gaussian, uniform, rademacher or student (heavy-tailed)
    #[arg(long, value_parser = named::<Law>, value_name = "LAW")]
    noise_law: Option<Law>,
    #[arg(long, help = LearnerName::listed())]
    learner: Option<LearnerName>,
    /// sphere, fixed, switching, independent or adaptive
    #[arg(long, value_parser = named::<Costs>)]
    costs: Option<Costs>,
    /// ball:R, box:LO:HI, simplex, capped-simplex:CAP, l1:R or polytope:LO:HI:A1,A2<=B;...
    #[arg(long)]
    set: Option<String>,
    /// With independent costs: stop each trial once its excess risk is certified below this
    #[arg(long, value_name = "EPSILON")]
    stop_at: Option<f64>,
    /// Measure the regret only
    #[arg(long)]
    no_certificates: bool,
    /// Write a row for each trial
    #[arg(long, value_name = "FILE.csv")]
    pub samples: Option<PathBuf>,
    /// Play only this trial, counted from 0, and print its numbers
    #[arg(long, value_name = "TRIAL", conflicts_with = "samples")]
    pub replay: Option<u64>,
    /// The number of threads [default: all cores]
    #[arg(long)]
    threads: Option<NonZeroUsize>,
    /// scalar, portable, avx2 or avx512; the results are the same [default: the fastest]
    #[arg(long, value_parser = named::<Level>, value_name = "LEVEL")]
    simd: Option<Level>,
    /// The probability with which a guarantee may fail.
    #[arg(skip)]
    pub delta: Option<f64>,
}

impl From<regretta_sim::Error> for Error {
    fn from(error: regretta_sim::Error) -> Self {
        match error {
            regretta_sim::Error::Interrupted => Self::Interrupted,
            _ => Self::input(error.to_string()),
        }
    }
}

/// Reads a scenario in TOML. `name` is for messages.
pub fn parse_scenario(name: &str, text: &str) -> Result<Scenario, Error> {
    toml::from_str(text).map_err(|error| Error::input(format!("{name}: {}", error.to_string().trim_end())))
}

fn read_scenario(path: &Path) -> Result<Scenario, Error> {
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(std::io::stdin())
    } else if path.exists() {
        Box::new(std::fs::File::open(path).map_err(Error::io(path))?)
    } else {
        return Err(Error::input(format!(
            "{}: no such file, and not one of {}",
            path.display(),
            Scenario::NAMES.join(", ")
        )));
    };
    let text = std::io::read_to_string(source.take(MAX_SCENARIO_BYTES + 1)).map_err(Error::io(path))?;
    if text.len() as u64 > MAX_SCENARIO_BYTES || text.trim().is_empty() {
        return Err(Error::input(format!(
            "{}: a scenario must not be empty, and may be 1 MiB at most",
            path.display()
        )));
    }
    parse_scenario(&path.display().to_string(), &text)
}

impl Settings {
    /// The checked scenario. `given` stands in for a file.
    pub fn plan(&self, given: Option<Scenario>) -> Result<Plan, Error> {
        let name = self.scenario.as_deref().unwrap_or(Path::new(Scenario::NAMES[0]));
        let built_in = name.to_str().and_then(Scenario::named).filter(|_| given.is_none());
        let is_built_in = built_in.is_some();
        let mut scenario = given.or(built_in).map_or_else(|| read_scenario(name), Ok)?;
        if let Some(costs) =
            self.costs.filter(|&costs| costs != scenario.losses.costs || costs == Costs::Fixed)
        {
            // On a built-in scenario, each of these names means one thing.
            if is_built_in && costs != Costs::Independent {
                (scenario.losses.size, scenario.losses.mean) = (Losses::default().size, Vec::new());
            }
            scenario.losses.costs = costs;
        }
        scenario.horizon = self.horizon.unwrap_or(scenario.horizon);
        scenario.trials = self.trials.unwrap_or(scenario.trials);
        scenario.seed = self.seed.unwrap_or(scenario.seed);
        scenario.delta = self.delta.unwrap_or(scenario.delta);
        scenario.dimension = self.dimension.unwrap_or(scenario.dimension);
        scenario.noise.scale = self.noise.unwrap_or(scenario.noise.scale);
        scenario.noise.law = self.noise_law.unwrap_or(scenario.noise.law);
        scenario.learner.name = self.learner.unwrap_or(scenario.learner.name);
        scenario.set = self.set.clone().unwrap_or(scenario.set);
        scenario.stop_at = self.stop_at.or(scenario.stop_at);
        scenario.certificates &= !self.no_certificates;
        let origin = if is_built_in || self.scenario.is_none() {
            String::new()
        } else {
            format!("{}: ", name.display())
        };
        Plan::new(scenario).map_err(|error| Error::input(format!("{origin}{error}")))
    }

    /// Where the trials run.
    pub fn machine(&self) -> Result<Machine, Error> {
        let default = Machine::default();
        match self.simd {
            Some(level) if !Level::available().contains(&level) => {
                Err(Error::input(format!("this CPU does not have {level:?}")))
            }
            level => Ok(Machine {
                threads: self.threads.unwrap_or(default.threads),
                level: level.unwrap_or(default.level),
            }),
        }
    }
}

/// A metric's name in JSON and CSV.
pub fn key(metric: Metric) -> String {
    serde_json::to_value(metric).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
}

/// Plays a range of trials, with progress in thousandths of all the scenario's.
pub fn play(
    plan: &Plan,
    trials: std::ops::Range<u64>,
    machine: Machine,
    monitor: &dyn Monitor,
) -> Result<Samples, Error> {
    let (scenario, before) = (plan.scenario(), trials.start as f64);
    let done = |rounds: u64| {
        (1000.0 * (before + rounds as f64 / scenario.horizon as f64) / scenario.trials as f64) as u64
    };
    Ok(plan.run(trials, machine, &|rounds| monitor.proceed(done(rounds), Some(1000)))?)
}

/// Plays all the trials, and shows each batch to `visit`.
pub fn measure(
    plan: &Plan,
    machine: Machine,
    monitor: &dyn Monitor,
    mut visit: impl FnMut(&Samples) -> Result<(), Error>,
) -> Result<Findings, Error> {
    let mut tally = Tally::new(plan)?;
    for trials in plan.batches() {
        let samples = play(plan, trials, machine, monitor)?;
        visit(&samples)?;
        tally.absorb(&samples);
    }
    Ok(tally.finish())
}

/// Runs the simulation.
pub fn run(settings: &Settings, monitor: &dyn Monitor) -> Result<Outcome, Error> {
    let plan = settings.plan(None)?;
    let header: Vec<String> =
        ["trial".to_owned()].into_iter().chain(plan.metrics().iter().copied().map(key)).collect();
    let mut sheet = settings.samples.as_deref().map(|path| Sheet::new(path, &header)).transpose()?;
    let findings = measure(&plan, settings.machine()?, monitor, |samples| {
        let Some(sheet) = &mut sheet else { return Ok(()) };
        (samples.first_trial..)
            .zip(samples.rows())
            .try_for_each(|(trial, row)| sheet.row(&[&trial.to_string()], row.iter().copied()))
    })?;
    sheet.map(Sheet::finish).transpose()?;
    Ok(Outcome::new(&plan, findings))
}

/// Plays one trial alone.
pub fn replay(settings: &Settings, trial: u64, monitor: &dyn Monitor) -> Result<Replay, Error> {
    if trial >= 1 << 62 {
        return Err(Error::input(format!("--replay must be below 2^62, got {trial}")));
    }
    Ok(Replay::new(&play(&settings.plan(None)?, trial..trial + 1, settings.machine()?, monitor)?))
}
