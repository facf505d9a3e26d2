//! Where the round loop reports its progress and puts its results.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use regretta::numerics::saddle::Quadratic;

use super::costs::CostStream;
use crate::lanes::Lanes;
use crate::{Error, Level, Metric, Plan};

/// The rounds between two looks at [`Progress`]: a few dozen microseconds of work.
const STRIDE: u64 = 512;

/// What the workers and the thread that watches them share.
#[derive(Default)]
pub(crate) struct Progress {
    /// Rounds played, over all trials.
    rounds: AtomicU64,
    failure: OnceLock<Error>,
}

impl Progress {
    pub(crate) fn rounds(&self) -> u64 {
        self.rounds.load(Relaxed)
    }

    /// Ends the run. The first reason stays.
    pub(crate) fn fail(&self, error: Error) {
        self.failure.get_or_init(|| error);
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.failure.get().is_some()
    }

    pub(crate) fn finish(self) -> Result<(), Error> {
        self.failure.into_inner().map_or(Ok(()), Err)
    }
}

/// Consecutive trials, and the rows for their results.
pub(crate) struct Block<'a, 'r> {
    pub(crate) plan: &'a Plan,
    pub(crate) progress: &'a Progress,
    pub(crate) level: Level,
    pub(crate) first_trial: u64,
    pub(crate) rows: &'r mut [f64],
    /// Whether these are moves of a deep tail's chains, which need only the regret and the violation.
    pub(crate) is_deep: bool,
}

impl Block<'_, '_> {
    pub(crate) fn trials(&self) -> usize {
        self.rows.len() / self.plan.metrics.len()
    }

    /// Whether to play `round`, which counts from 0.
    #[inline(always)]
    pub(super) fn proceed(&self, round: u64) -> bool {
        if round.is_multiple_of(STRIDE) {
            let coming = STRIDE.min(self.plan.scenario.horizon - round);
            self.progress.rounds.fetch_add(coming * self.trials() as u64, Relaxed);
            return !self.progress.has_failed();
        }
        true
    }

    pub(super) fn certifies(&self) -> bool {
        self.plan.scenario.certificates && !self.is_deep
    }

    fn cell(&mut self, lane: usize, metric: Metric) -> Option<&mut f64> {
        let column = self.plan.column(metric)?;
        self.rows.get_mut(lane * self.plan.metrics.len() + column)
    }

    /// Stores a result, if the plan asks for it.
    pub(super) fn put(&mut self, lane: usize, metric: Metric, value: f64) {
        if let Some(cell) = self.cell(lane, metric) {
            *cell = value;
        }
    }

    /// Adds to a result, which starts at 0. A certificate is rounded up.
    pub(super) fn add(&mut self, lane: usize, metric: Metric, value: f64) {
        if let Some(cell) = self.cell(lane, metric) {
            let sum = *cell + value;
            *cell = if metric.certifies().is_some() { sum.next_up() } else { sum };
        }
    }

    /// Stores a certificate of the regret or of the excess risk, capped at what holds surely. One that wrongly
    /// finds the constraints infeasible becomes a miss.
    pub(super) fn put_certificate(&mut self, lane: usize, metric: Metric, total: Option<f64>) {
        let rounds = if metric == Metric::RiskCertificate { self.plan.scenario.horizon as f64 } else { 1.0 };
        let trivial = self.plan.trivial_regret;
        self.put(lane, metric, total.map_or(-trivial, |total| total.min(trivial)) / rounds);
    }

    /// The total loss of a fixed decision, given the sum of the costs.
    pub(super) fn total_loss(&self, cost_sum: Vec<f64>) -> Quadratic {
        self.plan.loss_over(self.plan.scenario.horizon, cost_sum)
    }

    /// Stores the regrets of trials without constraints.
    pub(super) fn put_regrets<L: Lanes>(&mut self, paid: &L, costs: &CostStream<'_, L>) {
        let mut least = 0.0;
        for lane in 0..self.trials() {
            if lane == 0 || !costs.are_shared() {
                least = self.total_loss(costs.sum(lane)).minimise(&self.plan.set).0;
            }
            self.put(lane, Metric::Regret, paid.lane(lane) - least);
            self.put(lane, Metric::EpochRegret, paid.lane(lane) - costs.least_each_round.lane(lane));
        }
    }
}
