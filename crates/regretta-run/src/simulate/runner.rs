//! Where a plan's work is done.

use regretta_sim::deep::Population;
use regretta_sim::{Machine, Metric, Plan, Samples};

use crate::{Error, Monitor};

/// The steps of the progress bar for each stage.
const STEPS: u64 = 1000;

/// Plays a plan, here or on a cluster. Every runner gives the same bits.
pub trait Runner {
    /// Hears how many calls of the other two methods will follow.
    fn expect(&mut self, _stages: u64) {}

    /// Shows all the trials to `visit`, in order.
    fn trials(
        &mut self,
        plan: &Plan,
        visit: &mut dyn FnMut(&Samples) -> Result<(), Error>,
    ) -> Result<(), Error>;

    /// All the populations of a deep tail, in order.
    fn populations(&mut self, plan: &Plan, metric: Metric) -> Result<Vec<Population>, Error>;
}

/// This machine's threads.
pub(super) struct Local<'a> {
    machine: Machine,
    monitor: &'a dyn Monitor,
    stages_done: u64,
    stages: u64,
}

impl<'a> Local<'a> {
    /// A runner that reports its progress to `monitor`.
    pub(crate) fn new(machine: Machine, monitor: &'a dyn Monitor) -> Self {
        Self { machine, monitor, stages_done: 0, stages: 1 }
    }

    /// Reports this many of the stage's `trials`.
    fn proceed(&self, played: f64, trials: u64) -> bool {
        let steps = (STEPS as f64 * played / trials as f64) as u64;
        self.monitor.proceed(STEPS * self.stages_done + steps, Some(STEPS * self.stages))
    }
}

impl Runner for Local<'_> {
    fn expect(&mut self, stages: u64) {
        self.stages = stages;
    }

    fn trials(
        &mut self,
        plan: &Plan,
        visit: &mut dyn FnMut(&Samples) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let scenario = plan.scenario();
        for trials in plan.batches() {
            let before = trials.start as f64;
            let proceed =
                |rounds| self.proceed(before + rounds as f64 / scenario.horizon as f64, scenario.trials);
            visit(&plan.run(trials, self.machine, &proceed)?)?;
        }
        self.stages_done += 1;
        Ok(())
    }

    fn populations(&mut self, plan: &Plan, metric: Metric) -> Result<Vec<Population>, Error> {
        let scenario = plan.scenario();
        let deep = scenario.deep_tail.unwrap_or_default();
        let trials = deep.populations * deep.trials_per_population();
        let proceed = |rounds| self.proceed(rounds as f64 / scenario.horizon as f64, trials);
        let populations = plan.populations(metric, 0..deep.populations, self.machine, &proceed)?;
        self.stages_done += 1;
        Ok(populations)
    }
}
