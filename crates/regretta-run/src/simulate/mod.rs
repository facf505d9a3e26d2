//! `simulate`: the regret's distribution over many trials, beside every guarantee.

mod comparison;
mod deep;
pub(crate) mod fit;
mod page;
mod replay;
mod runner;
mod settings;
mod single;
mod sweep;
mod windows;

use std::fmt;
use std::path::Path;

use comparison::Comparison;
use regretta_report::Page;
use regretta_sim::Plan;
pub use replay::Replay;
use runner::Local;
pub use runner::Runner;
pub use settings::Settings;
use single::Single;
use sweep::Sweep;

use crate::files::Sheet;
use crate::{Error, Monitor};

impl From<regretta_sim::Error> for Error {
    fn from(error: regretta_sim::Error) -> Self {
        match error {
            regretta_sim::Error::Interrupted => Self::Interrupted,
            _ => Self::input(error.to_string()),
        }
    }
}

/// What a simulation found.
#[derive(Debug, serde::Serialize)]
#[serde(untagged)]
pub enum Outcome {
    /// One learner on one problem.
    Single(Box<Single>),
    /// Several learners, or a sweep.
    Comparison(Box<Comparison>),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Single(single) => single.fmt(f),
            Self::Comparison(comparison) => comparison.fmt(f),
        }
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        match self {
            Self::Single(single) => single.page(),
            Self::Comparison(comparison) => comparison.page(),
        }
    }

    fn details(&self) -> Vec<(String, String)> {
        match self {
            Self::Single(single) => single.details(),
            Self::Comparison(_) => Vec::new(),
        }
    }
}

/// The runs of one command: for each learner in turn, each value of the sweep.
pub struct Study {
    plans: Vec<Plan>,
    sweep: Option<Sweep>,
}

impl Study {
    /// The plan, unless this is a sweep or a comparison.
    pub fn single(&self) -> Option<&Plan> {
        self.plans.first().filter(|_| self.plans.len() == 1 && self.sweep.is_none())
    }

    /// Whether the runs have deep tails.
    pub fn has_deep_tail(&self) -> bool {
        self.plans[0].scenario().deep_tail.is_some()
    }

    /// Plays every run on `runner`. `samples` is the CSV file to write, and `monitor` gets the warnings.
    pub fn run(
        &self,
        runner: &mut dyn Runner,
        samples: Option<&Path>,
        monitor: &dyn Monitor,
    ) -> Result<Outcome, Error> {
        runner.expect(self.plans.iter().map(|plan| 1 + plan.deep_metrics().len() as u64).sum());
        let Some(plan) = self.single() else {
            let comparison = Comparison::run(self, runner, monitor)?;
            samples.map(|path| comparison.write(path)).transpose()?;
            return Ok(Outcome::Comparison(Box::new(comparison)));
        };
        let header: Vec<String> =
            ["trial".to_owned()].into_iter().chain(plan.metrics().iter().map(ToString::to_string)).collect();
        let mut sheet = samples.map(|path| Sheet::new(path, &header)).transpose()?;
        let single = Single::run(plan, runner, monitor, |samples| {
            let Some(sheet) = &mut sheet else { return Ok(()) };
            (samples.first_trial..)
                .zip(samples.rows())
                .try_for_each(|(trial, row)| sheet.row(&[&trial.to_string()], row.iter().copied()))
        })?;
        sheet.map(Sheet::finish).transpose()?;
        Ok(Outcome::Single(Box::new(single)))
    }
}

/// Runs the simulation on this machine.
pub fn run(settings: &Settings, monitor: &dyn Monitor) -> Result<Outcome, Error> {
    let study = settings.study(None)?;
    study.run(&mut Local::new(settings.machine()?, monitor), settings.samples.as_deref(), monitor)
}

/// Plays one trial alone.
pub fn replay(settings: &Settings, trial: u64, monitor: &dyn Monitor) -> Result<Replay, Error> {
    if trial >= 1 << 62 {
        return Err(Error::input(format!("--replay must be below 2^62, got {trial}")));
    }
    let study = settings.study(None)?;
    let plan = study.single().ok_or_else(|| Error::input("--replay takes one learner"))?;
    Ok(Replay::new(&plan.run(trial..trial + 1, settings.machine()?, &|_| monitor.keep_waiting())?))
}
