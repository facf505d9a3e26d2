//! The subcommands: each checks its paths, calls its use case and prints the outcome.

use std::path::PathBuf;

use regretta_run::{
    DEFAULT_DELTA, Error, Reading, audit, bound, keep_apart, learn, portfolio, provision, reproduce, simulate,
};

use crate::output::Common;
use crate::terminal::Terminal;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Measure the regret's distribution over many trials, beside its certificates and bounds
    Simulate(simulate::Settings),
    /// Compute every bound that applies to some constants
    Bound(bound::Settings),
    /// Run the paper's experiments, and write a page with their figures and verdicts
    Reproduce(reproduce::Job),
    /// Learn a linear model from a stream of rows, and certify its regret
    Learn(learn::Job),
    /// Predict new rows from a state of `learn`, without learning
    Predict(learn::predict::Job),
    /// Certify a log of decisions and gradients from any system
    Audit {
        /// A table with columns x1..xd and g1..gd; - for standard input
        log: PathBuf,
        #[command(flatten)]
        settings: audit::Settings,
        #[command(flatten)]
        columns: audit::Columns,
        #[command(flatten)]
        reading: Reading,
    },
    /// Rebalance a portfolio under costs and limits, and certify its regret
    Portfolio(portfolio::Job),
    /// Choose capacity under a limit on unserved demand, and certify its cost
    Provision(provision::Job),
}

impl Command {
    /// Runs the command and returns its exit code.
    pub(crate) fn run(self, common: &Common, terminal: &Terminal) -> Result<u8, Error> {
        let (report, delta) = (common.report.as_deref(), common.delta.unwrap_or(DEFAULT_DELTA));
        let reported = report.is_some();
        match self {
            Self::Simulate(mut settings) => {
                keep_apart(settings.scenario.as_deref(), &[settings.samples.as_deref(), report])?;
                settings.delta = common.delta;
                match settings.replay {
                    Some(trial) => common.finish(&simulate::replay(&settings, trial, terminal)?, terminal),
                    None => common.finish(&simulate::run(&settings, terminal)?, terminal),
                }
            }
            Self::Bound(mut settings) => {
                keep_apart(None, &[report])?;
                settings.delta = common.delta;
                common.finish(&bound::run(settings)?, terminal)
            }
            Self::Reproduce(job) => common.finish(&reproduce::run(&job, delta, terminal)?, terminal),
            Self::Learn(mut job) => {
                keep_apart(Some(&job.file), &[job.predictions.as_deref(), job.state.as_deref(), report])?;
                job.reading.hash = reported;
                match job.stop_at {
                    Some(level) => {
                        common.finish(&learn::resample::run(&job, level, delta, terminal)?, terminal)
                    }
                    None => common.finish(&learn::run(&job, reported, terminal)?, terminal),
                }
            }
            Self::Predict(job) => {
                keep_apart(Some(&job.file), &[Some(&job.state), job.predictions.as_deref(), report])?;
                common.finish(&learn::predict::run(&job, terminal)?, terminal)
            }
            Self::Audit { log, mut settings, columns, mut reading } => {
                keep_apart(Some(&log), &[report])?;
                (settings.delta, reading.hash) = (common.delta, reported);
                common.finish(&audit::run(&log, settings, &columns, reading, terminal)?, terminal)
            }
            Self::Portfolio(mut job) => {
                keep_apart(Some(&job.file), &[job.decisions.as_deref(), job.state.as_deref(), report])?;
                job.reading.hash = reported;
                common.finish(&portfolio::run(&job, terminal)?, terminal)
            }
            Self::Provision(mut job) => {
                keep_apart(Some(&job.file), &[job.decisions.as_deref(), job.state.as_deref(), report])?;
                job.reading.hash = reported;
                common.finish(&provision::run(&job, terminal)?, terminal)
            }
        }
    }
}
