//! `reproduce`: the paper's three experiments and three of our own, with verdicts computed from the numbers.

mod confidence;
mod constraints;
mod fit;
mod noise;

use std::cell::Cell;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use regretta_report::{Figure, Page, Section};
use regretta_sim::statistics::{Distribution, Quantile, trials_to_resolve};
use regretta_sim::{Findings, Machine, Metric, Plan, Samples, Scenario};
use serde::Serialize;

use crate::files::{self, Sheet};
use crate::text::{self, fact, percent};
use crate::{Error, Monitor, simulate};

/// The simulations that the panels run, for the progress bar.
const SIMULATIONS: u64 = 57;

/// One run of `reproduce`.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Job {
    /// The folder for index.html, and for each panel as SVG, PNG and CSV
    #[arg(long, value_name = "DIR", default_value = "reproduction")]
    out: PathBuf,
    /// The trials of each configuration; Experiment 2 takes twice as many
    #[arg(long, default_value_t = 10_000)]
    trials: u64,
    /// What all randomness follows from
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The number of threads [default: all cores]
    #[arg(long)]
    threads: Option<NonZeroUsize>,
}

/// What the numbers say of a claim.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Supported,
    PartlySupported,
    Contradicted,
    Inconclusive,
}

impl Verdict {
    /// From the parts of a claim, each of which holds, fails, or cannot be told.
    fn of(parts: &[Option<bool>]) -> Self {
        match (parts.contains(&Some(true)), parts.contains(&Some(false)), parts.contains(&None)) {
            (true, false, false) => Self::Supported,
            (true, true, _) => Self::PartlySupported,
            (false, true, _) => Self::Contradicted,
            _ => Self::Inconclusive,
        }
    }

    fn word(self) -> &'static str {
        match self {
            Self::Supported => "Supported",
            Self::PartlySupported => "Partly supported",
            Self::Contradicted => "Contradicted",
            Self::Inconclusive => "Inconclusive",
        }
    }
}

#[derive(Debug, Serialize)]
struct Panel {
    name: &'static str,
    claim: &'static str,
    measured: String,
    choices: String,
    /// How the verdict follows from the measurement.
    rule: &'static str,
    verdict: Verdict,
    #[serde(skip)]
    figure: Figure,
}

/// Runs the panels' simulations.
struct Lab<'a> {
    job: &'a Job,
    delta: f64,
    monitor: &'a dyn Monitor,
    done: Cell<u64>,
}

impl Monitor for Lab<'_> {
    fn proceed(&self, done: u64, _total: Option<u64>) -> bool {
        self.monitor.proceed(1000 * self.done.get() + done, Some(1000 * SIMULATIONS))
    }

    fn keep_waiting(&self) -> bool {
        self.monitor.keep_waiting()
    }

    fn warn(&self, message: &str) {
        self.monitor.warn(message);
    }
}

impl Lab<'_> {
    /// A built-in scenario at this run's size, without certificates.
    fn sized(&self, scenario: Scenario) -> Scenario {
        Scenario {
            trials: self.job.trials,
            seed: self.job.seed,
            delta: self.delta,
            certificates: false,
            ..scenario
        }
    }

    /// The trials of our own long runs.
    fn fewer_trials(&self) -> u64 {
        (self.job.trials / 10).max(self.job.trials.min(10 * trials_to_resolve(self.delta) as u64))
    }

    fn run_with(&self, scenario: Scenario, mut visit: impl FnMut(&Samples)) -> Result<Findings, Error> {
        let machine =
            Machine { threads: self.job.threads.unwrap_or(Machine::default().threads), ..Machine::default() };
        let findings = simulate::measure(&Plan::new(scenario)?, machine, self, |samples| {
            visit(samples);
            Ok(())
        });
        self.done.set(self.done.get() + 1);
        findings
    }

    fn run(&self, scenario: Scenario) -> Result<Findings, Error> {
        self.run_with(scenario, |_| {})
    }

    /// The quantile at the run's delta, as a point of a series. [`run`] has made sure that it is resolved.
    fn point(&self, x: f64, findings: &Findings, metric: Metric) -> fit::Point {
        let unresolved = Quantile { value: f64::NAN, interval: [f64::NAN; 2] };
        let Quantile { value, interval } =
            findings.distributions[&metric].quantile(self.delta).unwrap_or(unresolved);
        (x, value, interval)
    }

    fn quantile_label(&self, of: &str) -> String {
        format!("{} quantile of the {of}", percent(1.0 - self.delta))
    }
}

fn regret(findings: &Findings) -> &Distribution {
    &findings.distributions[&Metric::Regret]
}

/// The panels.
#[derive(Debug, Serialize)]
pub struct Outcome {
    page: PathBuf,
    trials: u64,
    seed: u64,
    panels: Vec<Panel>,
}

fn write_panel(folder: &Path, panel: &Panel) -> Result<(), Error> {
    let path = |extension| folder.join(format!("figure-{}.{extension}", panel.name));
    files::write(&path("svg"), panel.figure.svg().as_bytes())?;
    files::write(&path("png"), &panel.figure.png().map_err(Error::input)?)?;
    let mut sheet = Sheet::new(&path("csv"), &["series", "x", "y", "y_low", "y_high"])?;
    for series in &panel.figure.series {
        for (index, &(x, y)) in series.points.iter().enumerate() {
            let [low, high] = series.intervals.get(index).copied().unwrap_or([f64::NAN; 2]);
            sheet.row(&[&series.label], [x, y, low, high])?;
        }
    }
    sheet.finish()
}

/// Runs the experiments, and writes their figures and the page.
pub fn run(job: &Job, delta: f64, monitor: &dyn Monitor) -> Result<Outcome, Error> {
    let least = trials_to_resolve(delta).max(trials_to_resolve(0.05));
    if !(least..=1e7).contains(&(job.trials as f64)) {
        return Err(Error::input(format!(
            "--trials must be between {least}, to resolve the quantiles, and 10000000"
        )));
    }
    std::fs::create_dir_all(&job.out).map_err(Error::io(&job.out))?;
    let lab = Lab { job, delta, monitor, done: Cell::new(0) };
    let ([tails, certificates], [growth, shape]) = (noise::levels(&lab)?, confidence::panels(&lab)?);
    let [joint, constrained_tails] = constraints::joint(&lab)?;
    let panels = vec![
        tails,
        noise::growth(&lab)?,
        growth,
        shape,
        joint,
        constrained_tails,
        constraints::count(&lab)?,
        constraints::margin(&lab)?,
        certificates,
        constraints::steps(&lab)?,
        noise::switching(&lab)?,
    ];
    panels.iter().try_for_each(|panel| write_panel(&job.out, panel))?;
    let outcome = Outcome { page: job.out.join("index.html"), trials: job.trials, seed: job.seed, panels };
    crate::write_report(&outcome, &outcome.page)?;
    Ok(outcome)
}

impl Outcome {
    fn rows(&self) -> Vec<Vec<String>> {
        self.panels
            .iter()
            .map(|panel| vec![panel.figure.title.clone(), panel.verdict.word().to_owned()])
            .collect()
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}\nThe claims, measurements and figures are in {}",
            text::columns(&self.rows()),
            self.page.display()
        )
    }
}

impl crate::Outcome for Outcome {
    fn page(&self) -> Page {
        let method = format!(
            "Figures 1 to 3 are those of \"Noise-Adaptive High-Probability Regret Bounds for Online Convex Optimization\"; 4 to 6 are ours. \
             Unless said otherwise each configuration has {} trials, seed {}, the unit ball in 5 dimensions, and starts at 0. \
             A quantile is an order statistic, and is drawn only where the trials resolve it. Bands and brackets are 95% intervals.",
            self.trials, self.seed
        );
        let panel = |panel: &Panel| {
            let claim = if panel.name.len() > 1 { "The paper's claim" } else { "Our claim" };
            Section::new(&panel.figure.title).figure(panel.figure.clone()).facts([
                fact(claim, panel.claim),
                fact("Measured", &panel.measured),
                fact("Our choices", &panel.choices),
                fact("Verdict", format!("{}. {}", panel.verdict.word(), panel.rule)),
            ])
        };
        let overview =
            Section::new("Overview").text(method).table(&["Figure", "Verdict on its claim"], self.rows());
        Page::new(
            "The paper's experiments, reproduced",
            [overview].into_iter().chain(self.panels.iter().map(panel)),
        )
    }
}
