//! `reproduce`: the paper's three experiments and three of our own, with verdicts computed from the numbers.

mod confidence;
mod constraints;
mod growth;
mod lab;
mod noise;
mod rules;

use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use lab::{FULL_TRIALS, Lab};
use regretta_report::{Figure, Page, Section};
use regretta_sim::statistics::trials_to_resolve;
use rules::Ruling;
use serde::Serialize;

use crate::files::{self, Sheet};
use crate::text::{self, fact};
use crate::{Error, Monitor};

/// One run of `reproduce`.
#[derive(Clone, Debug, clap::Args)]
pub struct Job {
    /// The folder for index.html, and for each panel as SVG, PNG and CSV
    #[arg(long, value_name = "DIR", default_value = "reproduction")]
    out: PathBuf,
    /// The trials of each configuration. Fewer also make the deep tails shallower
    #[arg(long, default_value_t = FULL_TRIALS)]
    trials: u64,
    /// What all randomness follows from
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The number of threads [default: all cores]
    #[arg(long)]
    threads: Option<NonZeroUsize>,
}

#[derive(Debug, Serialize)]
struct Panel {
    name: &'static str,
    claim: &'static str,
    measured: String,
    choices: String,
    #[serde(flatten)]
    ruling: Ruling,
    #[serde(skip)]
    figure: Figure,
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
    let lab = Lab::new(job, delta, monitor);
    let [tails, certificates] = noise::panels(&lab)?;
    let [cost_of_confidence, normalised] = confidence::panels(&lab)?;
    let panels = vec![
        tails,
        growth::logarithmic(&lab)?,
        cost_of_confidence,
        normalised,
        constraints::joint(&lab)?,
        constraints::tails(&lab)?,
        constraints::count(&lab)?,
        constraints::margin(&lab)?,
        certificates,
        growth::primal_dual_steps(&lab)?,
        growth::switching(&lab)?,
    ];
    panels.iter().try_for_each(|panel| write_panel(&job.out, panel))?;
    let outcome = Outcome { page: job.out.join("index.html"), trials: job.trials, seed: job.seed, panels };
    crate::files::write(&outcome.page, crate::Outcome::page(&outcome).to_string().as_bytes())?;
    Ok(outcome)
}

impl Outcome {
    fn rows(&self) -> Vec<Vec<String>> {
        self.panels
            .iter()
            .map(|panel| vec![panel.figure.title.clone(), panel.ruling.verdict.word().to_owned()])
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
             The trials are shared among independent draws of the costs and the constraints, and a curve is the mean over the draws. \
             Bands and brackets are approximate 95% intervals, from leaving out each draw in turn, so they cover the draws as well as the noise.",
            self.trials, self.seed
        );
        let panel = |panel: &Panel| {
            let claim = if panel.name.len() > 1 { "The paper's claim" } else { "Our claim" };
            Section::new(&panel.figure.title).figure(panel.figure.clone()).facts([
                fact(claim, panel.claim),
                fact("Measured", &panel.measured),
                fact("Our choices", &panel.choices),
                fact("Verdict", format!("{}. {}", panel.ruling.verdict.word(), panel.ruling.rule)),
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
