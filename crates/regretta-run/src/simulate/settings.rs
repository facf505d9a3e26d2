//! From flags and a scenario file to checked plans.

use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use regretta_sim::scenario::{Costs, Law, LearnerName, Losses};
use regretta_sim::{Level, Machine, Plan, Scenario};
use serde::Deserialize;

use super::Study;
use super::sweep::Sweep;
use crate::{Error, named};

/// More runs than this make a table that nobody reads.
const MAX_RUNS: usize = 256;
const MAX_SCENARIO_BYTES: u64 = 1 << 20;

/// A scenario, and what to change in it.
#[derive(Clone, Debug, Default, Deserialize, clap::Args)]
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
    #[arg(long, hide_short_help = true)]
    dimension: Option<usize>,
    /// The scale of the noise on what the learner sees: gradients, values or constraint values
    #[arg(long, value_name = "SIGMA")]
    noise: Option<f64>,
    /// gaussian, uniform, rademacher or student (heavy-tailed)
    #[arg(long, value_parser = named::<Law>, value_name = "LAW", hide_short_help = true)]
    noise_law: Option<Law>,
    #[arg(long, value_delimiter = ',', value_name = "A,B,..", help = format!("One, or several to compare on the same noise: {}", LearnerName::listed()))]
    learner: Vec<LearnerName>,
    /// For the bandit learners: the distance from the centre to a probe
    #[arg(long, value_name = "P", hide_short_help = true)]
    probe_radius: Option<f64>,
    /// For one-point: subtract the mean of the earlier values from each value
    #[arg(long, hide_short_help = true)]
    baseline: bool,
    /// Vary horizon, noise, delta or dimension, and fit how the regret grows with it
    #[arg(long, value_name = "KEY=A,B,..")]
    sweep: Option<Sweep>,
    /// sphere, fixed, switching, drifting, independent or adaptive
    #[arg(long, value_parser = named::<Costs>)]
    costs: Option<Costs>,
    /// ball:R, box:LO:HI, simplex, capped-simplex:CAP, l1:R or polytope:LO:HI:A1,A2<=B;...
    #[arg(long, hide_short_help = true)]
    set: Option<String>,
    /// With independent costs: stop each trial once its excess risk is certified below this
    #[arg(long, value_name = "EPSILON", hide_short_help = true)]
    stop_at: Option<f64>,
    /// Also measure the regret in windows of N rounds, each against its own best decision
    #[arg(long, value_name = "N", hide_short_help = true)]
    window: Option<u64>,
    /// Also measure the regret against each round's own minimiser
    #[arg(long, hide_short_help = true)]
    dynamic: bool,
    /// Estimate quantiles by subset simulation, down to --delta (at least 1e-12), or to 1e-9 without one
    #[arg(long)]
    deep_tail: bool,
    /// The independent repeats of a deep tail [default: 16]
    #[arg(long, value_name = "N", hide_short_help = true)]
    populations: Option<u64>,
    /// The Markov chains in each repeat [default: 128]
    #[arg(long, value_name = "N", hide_short_help = true)]
    chains: Option<usize>,
    /// Measure the regret only
    #[arg(long, hide_short_help = true)]
    no_certificates: bool,
    /// Write a row for each trial; in a sweep or a comparison, a row for each run
    #[arg(long, visible_alias = "table", value_name = "FILE.csv")]
    pub samples: Option<PathBuf>,
    /// Play only this trial, counted from 0, and print its numbers
    #[arg(long, value_name = "TRIAL", conflicts_with_all = ["samples", "sweep", "deep_tail"], hide_short_help = true)]
    pub replay: Option<u64>,
    /// The number of threads [default: all cores]
    #[arg(long, hide_short_help = true)]
    threads: Option<NonZeroUsize>,
    /// scalar, portable, avx2 or avx512; the results are the same [default: the fastest]
    #[arg(long, value_parser = named::<Level>, value_name = "LEVEL", hide_short_help = true)]
    simd: Option<Level>,
    /// The probability with which a guarantee may fail.
    #[arg(skip)]
    pub delta: Option<f64>,
    /// A row of costs for each round.
    #[arg(skip)]
    given_costs: Option<Vec<Vec<f64>>>,
}

/// Reads a scenario in TOML. `name` is for messages.
pub(crate) fn parse_scenario(name: &str, text: &str) -> Result<Scenario, Error> {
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
    /// The scenario before any change, and whether it is built in. `given` stands in for a file.
    fn base(&self, given: Option<Scenario>) -> Result<(Scenario, bool), Error> {
        let name = self.scenario.as_deref().unwrap_or(Path::new(Scenario::NAMES[0]));
        Ok(match (given, name.to_str().and_then(Scenario::named)) {
            (Some(given), _) => (given, false),
            (None, Some(built_in)) => (built_in, true),
            (None, None) => (read_scenario(name)?, false),
        })
    }

    fn change_costs(&self, scenario: &mut Scenario, is_built_in: bool) {
        let losses = &mut scenario.losses;
        let costs = if self.given_costs.is_some() { Some(Costs::Given) } else { self.costs };
        if let Some(costs) = costs.filter(|&costs| costs != losses.costs || costs == Costs::Fixed) {
            // On a built-in scenario, each of these names means one thing.
            if is_built_in && costs != Costs::Independent {
                losses.size = Losses::default().size;
                losses.mean.clear();
            }
            losses.costs = costs;
            losses.given.clear();
        }
        if let Some(rows) = &self.given_costs {
            losses.given.clone_from(rows);
            scenario.horizon = rows.len() as u64;
            scenario.dimension = rows.first().map_or(0, Vec::len);
        }
    }

    fn change(&self, scenario: &mut Scenario) -> Result<(), Error> {
        scenario.horizon = self.horizon.unwrap_or(scenario.horizon);
        scenario.trials = self.trials.unwrap_or(scenario.trials);
        scenario.seed = self.seed.unwrap_or(scenario.seed);
        scenario.delta = self.delta.unwrap_or(scenario.delta);
        scenario.dimension = self.dimension.unwrap_or(scenario.dimension);
        scenario.noise.scale = self.noise.unwrap_or(scenario.noise.scale);
        scenario.noise.law = self.noise_law.unwrap_or(scenario.noise.law);
        scenario.set = self.set.as_ref().unwrap_or(&scenario.set).clone();
        scenario.stop_at = self.stop_at.or(scenario.stop_at);
        scenario.window = self.window.or(scenario.window);
        scenario.learner.probe_radius = self.probe_radius.or(scenario.learner.probe_radius);
        scenario.learner.baseline |= self.baseline;
        scenario.dynamic |= self.dynamic;
        scenario.certificates &= !self.no_certificates;
        if self.deep_tail {
            scenario.deep_tail.get_or_insert_default();
        }
        if let Some(deep) = &mut scenario.deep_tail {
            deep.populations = self.populations.unwrap_or(deep.populations);
            deep.chains = self.chains.unwrap_or(deep.chains);
        } else if self.populations.is_some() || self.chains.is_some() {
            return Err(Error::input("--populations and --chains need --deep-tail"));
        }
        Ok(())
    }

    /// Every run that these settings ask for, checked before any starts. `given` stands in for a file.
    pub fn study(&self, given: Option<Scenario>) -> Result<Study, Error> {
        let (mut scenario, is_built_in) = self.base(given)?;
        self.change_costs(&mut scenario, is_built_in);
        self.change(&mut scenario)?;
        let learners =
            if self.learner.is_empty() { &[scenario.learner.name] } else { self.learner.as_slice() };
        if self.baseline && !learners.contains(&LearnerName::OnePoint) {
            return Err(Error::input("--baseline is for the learner one-point"));
        }
        let variants =
            self.sweep.as_ref().map_or_else(|| vec![scenario.clone()], |sweep| sweep.apply(&scenario));
        if learners.len() * variants.len() > MAX_RUNS {
            return Err(Error::input(format!(
                "a sweep may have {MAX_RUNS} runs at most, over all its learners"
            )));
        }
        let file = self.scenario.as_ref().filter(|_| !is_built_in);
        let origin = file.map_or(String::new(), |path| format!("{}: ", path.display()));
        let mut plans = Vec::new();
        for &learner in learners {
            for mut variant in variants.iter().cloned() {
                variant.learner.name = learner;
                plans.push(Plan::new(variant).map_err(|error| Error::input(format!("{origin}{error}")))?);
            }
        }
        Ok(Study { plans, sweep: self.sweep.clone() })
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
