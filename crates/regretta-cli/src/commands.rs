//! The subcommands: each calls its use case and prints the outcome.

use regretta_run::tasks::{Replay, Serve};
use regretta_run::{
    Caller, DEFAULT_DELTA, Error, Finished, Lazy, bound, keep_apart, predict, reproduce, simulate,
};

use crate::output::Common;
use crate::terminal::Terminal;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    #[command(flatten)]
    Task(Replay),
    /// Predict new rows from a state of `learn` or `allocate`, without learning
    Predict(Lazy<predict::Job>),
    /// Run a task live: answer JSON requests on a pipe, or over HTTP with --listen
    #[command(subcommand)]
    Serve(Serve),
    /// Measure the regret's distribution over many trials, beside its certificates and bounds
    Simulate(Lazy<simulate::Settings>),
    /// Compute every bound that applies to some constants
    Bound(Lazy<bound::Settings>),
    /// Run the paper's experiments, and write a page with their figures and verdicts
    Reproduce(Lazy<reproduce::Job>),
}

impl Command {
    /// Runs the command and returns its exit code.
    pub(crate) fn run(self, common: &Common, terminal: &Terminal) -> Result<u8, Error> {
        let report = common.report.as_deref();
        let caller =
            &Caller { delta: common.delta, report, wants_json: common.json, ..Caller::new(terminal) };
        let finished = match self {
            Self::Task(task) => task.run(caller),
            Self::Serve(mut task) => return task.run(caller).and(Ok(0)),
            Self::Predict(Lazy(job)) => Finished::new(&predict::run(&job, !common.json, caller)?, caller),
            Self::Simulate(Lazy(mut settings)) => {
                keep_apart(settings.scenario.as_deref(), &[settings.samples.as_deref(), report])?;
                settings.delta = common.delta;
                match settings.replay {
                    Some(trial) => Finished::new(&simulate::replay(&settings, trial, terminal)?, caller),
                    None => Finished::new(&simulate::run(&settings, terminal)?, caller),
                }
            }
            Self::Bound(Lazy(mut settings)) => {
                keep_apart(None, &[report])?;
                settings.delta = common.delta;
                Finished::new(&bound::run(*settings)?, caller)
            }
            Self::Reproduce(Lazy(job)) => {
                keep_apart(None, &[report])?;
                Finished::new(&reproduce::run(&job, common.delta.unwrap_or(DEFAULT_DELTA), terminal)?, caller)
            }
        };
        terminal.clear();
        common.show(&finished?)
    }
}
