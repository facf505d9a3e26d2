//! The round loops, one for each kind of feedback. Each plays one trial in every lane.

mod bandit;
mod costs;
mod gradient;
mod limited;
mod risk;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use regretta::learners::{Ogd, Prober};
use regretta::numerics::saddle::Quadratic;
use regretta::sets::AnySet;

use crate::lanes::{Job, Lanes};
use crate::player::{Limited, Player};
use crate::{Metric, Plan};
pub(crate) use costs::SharedCosts;

/// The rounds between two looks at [`Progress`].
const STRIDE: u64 = 512;

/// What the workers and the thread that watches them share.
#[derive(Default)]
pub(crate) struct Progress {
    /// Rounds played, over all trials.
    pub(crate) rounds: AtomicU64,
    pub(crate) cancelled: AtomicBool,
}

/// Consecutive trials, and the rows for their results.
pub(crate) struct Block<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) progress: &'a Progress,
    pub(crate) first_trial: u64,
    pub(crate) rows: &'a mut [f64],
}

impl Block<'_> {
    fn trials(&self) -> usize {
        self.rows.len() / self.plan.metrics.len()
    }

    /// Whether to play `round`, which counts from 0.
    #[inline(always)]
    fn proceed(&self, round: u64) -> bool {
        if round.is_multiple_of(STRIDE) {
            let coming = STRIDE.min(self.plan.scenario.horizon - round);
            self.progress.rounds.fetch_add(coming * self.trials() as u64, Relaxed);
            return !self.progress.cancelled.load(Relaxed);
        }
        true
    }

    /// Stores a result, if the plan asks for it.
    fn put(&mut self, lane: usize, metric: Metric, value: f64) {
        if let Some(column) = self.plan.metrics.iter().position(|&held| held == metric) {
            self.rows[lane * self.plan.metrics.len() + column] = value;
        }
    }

    /// Stores a certificate of the regret or of the excess risk, capped at what holds surely. One that wrongly
    /// finds the constraints infeasible becomes a miss.
    fn put_certificate(&mut self, lane: usize, metric: Metric, total: Option<f64>) {
        let rounds = if metric == Metric::RiskCertificate { self.plan.scenario.horizon as f64 } else { 1.0 };
        let trivial = self.plan.trivial_regret;
        self.put(lane, metric, total.map_or(-trivial, |total| total.min(trivial)) / rounds);
    }

    /// The total loss of a fixed decision, given the sum of the costs.
    fn total_loss(&self, cost_sum: Vec<f64>) -> Quadratic {
        let scenario = &self.plan.scenario;
        let curvature = scenario.losses.strong_convexity * scenario.horizon as f64;
        Quadratic { anchor: vec![0.0; cost_sum.len()], constant: 0.0, slope: cost_sum, curvature }
    }

    /// Stores the regrets of trials without constraints.
    fn put_regrets<L: Lanes>(&mut self, paid: L, costs: &costs::CostStream<'_, L>) {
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

/// One job for each loop, so that each is compiled as a function of its own.
macro_rules! job {
    ($name:ident, $kernel:ident, $player:ty, light: $is_light:literal) => {
        struct $name<'a>(Block<'a>, $player);

        impl Job for $name<'_> {
            type Output = ();
            const IS_LIGHT: bool = $is_light;

            #[inline(always)]
            fn run<L: Lanes>(self) {
                let Block { plan, progress, mut first_trial, rows } = self.0;
                for rows in rows.chunks_mut(L::LANES * plan.metrics.len()) {
                    $kernel::play::<L>(Block { plan, progress, first_trial, rows }, self.1);
                    first_trial += L::LANES as u64;
                }
            }
        }
    };
}

job!(GradientJob, gradient, &'a Ogd<AnySet>, light: false);
job!(BanditJob, bandit, (&'a Prober<AnySet>, bool), light: true);
job!(LimitedJob, limited, &'a Limited, light: false);

/// Plays the block's trials.
pub(crate) fn play(level: crate::Level, block: Block<'_>) {
    match &block.plan.player {
        Player::Gradient(learner, _) => level.dispatch(GradientJob(block, learner)),
        Player::Bandit { prober, two_points, .. } => level.dispatch(BanditJob(block, (prober, *two_points))),
        Player::Limited(limited) => level.dispatch(LimitedJob(block, limited)),
    }
}
