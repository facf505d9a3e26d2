//! Regret against comparators that move: the best decision of each window, and that of each round.

use regretta::numerics::vector;

use super::Block;
use super::costs::CostStream;
use crate::lanes::Lanes;
use crate::{Metric, Plan};

/// The costs of the window in progress.
pub(super) struct Windows<L> {
    cost_sum: Vec<L>,
    paid_before: L,
    pub(super) index: u16,
    pub(super) rounds: u64,
}

impl<L: Lanes> Windows<L> {
    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            cost_sum: vec![L::zero(); plan.scenario.dimension],
            paid_before: L::zero(),
            index: 0,
            rounds: 0,
        }
    }

    /// Adds a round, and says whether it is the window's last.
    #[inline(always)]
    pub(super) fn record(&mut self, plan: &Plan, round: u64, costs: &CostStream<'_, L>) -> bool {
        costs.each(
            self.cost_sum.iter_mut(),
            #[inline(always)]
            |sum, cost| *sum += cost,
        );
        self.rounds += 1;
        Some(self.rounds) == plan.scenario.window || round + 1 == plan.scenario.horizon
    }

    /// Stores the window's regret, given all that has been paid, and opens the next.
    pub(super) fn close(&mut self, paid: &L, costs: &CostStream<'_, L>, block: &mut Block<'_, '_>) {
        let plan = block.plan;
        let mut least = 0.0;
        for lane in 0..block.trials() {
            if lane == 0 || !costs.are_shared() {
                least = plan.loss_over(self.rounds, vector::lane(&self.cost_sum, lane)).minimise(&plan.set).0;
            }
            let regret = paid.lane(lane) - self.paid_before.lane(lane) - least;
            block.put(lane, Metric::WindowRegret(self.index), regret);
            block.add(lane, Metric::SwitchingRegret, regret);
        }
        self.cost_sum.fill(L::zero());
        self.paid_before = *paid;
        self.index += 1;
        self.rounds = 0;
    }
}

#[derive(Clone, Default)]
struct Path {
    least_sum: f64,
    length: f64,
    last: Vec<f64>,
}

/// The path of each round's own minimiser: one for each trial, or one for all if they share their costs.
pub(super) struct Minimisers(Vec<Path>);

impl Minimisers {
    pub(super) fn new<L: Lanes>(block: &Block<'_, '_>, costs: &CostStream<'_, L>) -> Self {
        Self(vec![Path::default(); if costs.are_shared() { 1 } else { block.trials() }])
    }

    #[inline(never)]
    pub(super) fn record<L: Lanes>(&mut self, plan: &Plan, costs: &CostStream<'_, L>) {
        for (lane, path) in self.0.iter_mut().enumerate() {
            let (least, minimiser) = plan.loss_over(1, costs.current(lane)).minimise(&plan.set);
            path.least_sum += least;
            if !path.last.is_empty() {
                path.length += vector::squared_distance(&path.last, &minimiser).sqrt();
            }
            path.last = minimiser;
        }
    }

    pub(super) fn finish<L: Lanes>(&self, paid: &L, block: &mut Block<'_, '_>) {
        for (lane, path) in (0..block.trials()).zip(self.0.iter().cycle()) {
            block.put(lane, Metric::DynamicRegret, paid.lane(lane) - path.least_sum);
            block.put(lane, Metric::PathLength, path.length);
        }
    }
}
