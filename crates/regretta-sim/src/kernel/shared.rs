//! Costs that change in every round and are the same in all trials.

use regretta::numerics::vector;

use crate::Plan;
use crate::random::{COST_STREAM, Stream};
use crate::scenario::Costs;

/// The most numbers kept. Later ones are made again for each block, so that memory does not grow with the horizon.
const CACHED: usize = 1 << 19;
const DEFAULT_TURNS: f64 = 2.0;

/// The first of the costs, and the stream that gives the rest.
pub(crate) struct SharedCosts {
    cached: Vec<f64>,
    rest: Stream<f64>,
    sum: Vec<f64>,
}

#[inline(never)]
fn make(plan: &Plan, round: u64, stream: &mut Stream<f64>, cost: &mut [f64], sum: &mut [f64]) {
    let losses = &plan.scenario.losses;
    if losses.costs == Costs::Given {
        cost.copy_from_slice(&losses.given[(round % losses.given.len() as u64) as usize]);
    } else if losses.costs == Costs::Drifting {
        let turns = losses.turns.unwrap_or(DEFAULT_TURNS) * round as f64 / plan.scenario.horizon as f64;
        let (sine, cosine) = libm::sincos(std::f64::consts::TAU * turns);
        cost.fill(0.0);
        cost.iter_mut().zip([cosine, sine]).for_each(|(entry, unit)| *entry = losses.size * unit);
    } else {
        stream.sphere(losses.size, cost);
    }
    vector::add_scaled(cost, 1.0, &plan.mean);
    vector::add_scaled(sum, 1.0, cost);
}

impl SharedCosts {
    fn new(plan: &Plan) -> Self {
        let dimension = plan.scenario.dimension;
        let rounds = plan.scenario.horizon.min((CACHED / dimension) as u64) as usize;
        let mut cached = vec![0.0; rounds * dimension];
        let mut sum = vec![0.0; dimension];
        let [mut rest] = Stream::for_trials(plan.scenario.seed, COST_STREAM);
        for (round, cost) in (0..).zip(cached.chunks_mut(dimension)) {
            make(plan, round, &mut rest, cost, &mut sum);
        }
        Self { cached, rest, sum }
    }
}

/// One block's place in the shared costs.
pub(super) struct Cursor<'a> {
    cached: std::slice::ChunksExact<'a, f64>,
    rest: Stream<f64>,
    /// This round's costs, while they are cached.
    current: Option<&'a [f64]>,
    made: Vec<f64>,
    /// The sum over all rounds, once the horizon is reached.
    pub(super) sum: Vec<f64>,
}

impl<'a> Cursor<'a> {
    /// `None` if the plan's costs are of another kind.
    pub(super) fn new(plan: &'a Plan) -> Option<Self> {
        if !matches!(plan.scenario.losses.costs, Costs::Sphere | Costs::Drifting | Costs::Given) {
            return None;
        }
        let SharedCosts { cached, rest, sum } = plan.shared_costs.get_or_init(|| SharedCosts::new(plan));
        let cached = cached.chunks_exact(sum.len());
        Some(Self { cached, rest: rest.clone(), current: None, made: sum.clone(), sum: sum.clone() })
    }

    #[inline(always)]
    pub(super) fn advance(&mut self, plan: &Plan, round: u64) {
        self.current = self.cached.next();
        if self.current.is_none() {
            make(plan, round, &mut self.rest, &mut self.made, &mut self.sum);
        }
    }

    #[inline(always)]
    pub(super) fn current(&self) -> &[f64] {
        self.current.unwrap_or(&self.made)
    }
}
