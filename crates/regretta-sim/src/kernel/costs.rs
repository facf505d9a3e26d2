//! The linear part of each round's loss.

use regretta::numerics::{Real, vector};
use regretta::sets::Set;

use super::shared::Cursor;
use crate::Plan;
use crate::lanes::Lanes;
use crate::random::Stream;
use crate::scenario::{Costs, Law};

pub(super) struct CostStream<'a, L: Lanes> {
    plan: &'a Plan,
    shared: Option<Cursor<'a>>,
    /// This round's costs, unless all trials share them.
    cost: Vec<L>,
    /// The sum of the noise so far, which only an adaptive adversary reads.
    pub(super) noise_sum: Vec<L>,
    /// The sum over the rounds of each round's least loss, for costs that stay for a while.
    pub(super) least_each_round: L,
    sum: Vec<L>,
    /// The round at which the costs change next.
    next_change: u64,
}

impl<'a, L: Lanes> CostStream<'a, L> {
    pub(super) fn new(plan: &'a Plan) -> Self {
        let shared = Cursor::new(plan);
        let zeros = vec![L::zero(); plan.mean.len()];
        Self {
            plan,
            shared,
            cost: zeros.clone(),
            noise_sum: zeros.clone(),
            least_each_round: L::zero(),
            sum: zeros,
            next_change: 0,
        }
    }

    /// Sets the costs of `round`, which counts from 0.
    #[inline(always)]
    pub(super) fn advance(&mut self, round: u64, stream: &mut Stream<L>) {
        if let Some(cursor) = &mut self.shared {
            cursor.advance(self.plan, round);
        } else if round == self.next_change {
            self.change(round, stream);
        }
    }

    #[inline(always)]
    fn change(&mut self, round: u64, stream: &mut Stream<L>) {
        L::outlined(
            #[inline(always)]
            || self.choose(round, stream),
        );
    }

    #[inline(always)]
    fn choose(&mut self, round: u64, stream: &mut Stream<L>) {
        let scenario = &self.plan.scenario;
        let losses = &scenario.losses;
        let horizon = scenario.horizon;
        self.next_change = match losses.costs {
            Costs::Sphere | Costs::Drifting | Costs::Given => unreachable!("the cursor gives these"),
            Costs::Independent => {
                stream.sphere(losses.size, &mut self.cost);
                round + 1
            }
            Costs::Adaptive => {
                self.cost.copy_from_slice(&self.noise_sum);
                vector::set_length(&mut self.cost, -losses.size);
                round + 1
            }
            Costs::Fixed | Costs::Switching => {
                self.cost.fill(L::zero());
                self.cost[0] = L::splat(if round == 0 { losses.size } else { -losses.size });
                if round == 0 && losses.costs == Costs::Switching { horizon.div_ceil(2) } else { horizon }
            }
            Costs::Epochs => {
                let length = round + 1;
                let pull = scenario.noise.scale * (2.0 * std::f64::consts::LN_2 / length as f64).sqrt()
                    / self.plan.set.diameter();
                stream.fill(Law::Rademacher, &mut self.cost);
                self.cost[0] = self.cost[0].at_most(L::zero()).times(pull);
                // The last whole epoch goes on to the horizon.
                let end = if round + 3 * length <= horizon { round + length } else { horizon };
                self.least_each_round -= (self.cost[0] * self.cost[0])
                    .times((end - round) as f64 / (2.0 * losses.strong_convexity));
                end
            }
        };
        for ((cost, sum), &mean) in self.cost.iter_mut().zip(&mut self.sum).zip(&self.plan.mean) {
            *cost += L::splat(mean);
            *sum += cost.times((self.next_change - round) as f64);
        }
    }

    /// Shows `visit` each coordinate's cost beside the next of `items`.
    #[inline(always)]
    pub(super) fn each<T>(&self, items: impl Iterator<Item = T>, mut visit: impl FnMut(T, L)) {
        if let Some(cursor) = &self.shared {
            for (item, &cost) in items.zip(cursor.current()) {
                visit(item, L::splat(cost));
            }
        } else {
            for (item, &cost) in items.zip(&self.cost) {
                visit(item, cost);
            }
        }
    }

    /// The loss at `point`, with its gradient added to `noise_scale` times what `gradient` holds.
    #[inline(always)]
    pub(super) fn loss_and_gradient(&self, point: &[L], noise_scale: f64, gradient: &mut [L]) -> L {
        let strong_convexity = self.plan.scenario.losses.strong_convexity;
        let mut doubled = L::zero();
        self.each(
            gradient.iter_mut().zip(point),
            #[inline(always)]
            |(slope, entry), cost| {
                for part in 0..L::REGISTERS {
                    let entry = entry.register(part);
                    let cost = cost.register(part);
                    let exact = entry.times(strong_convexity) + cost;
                    *doubled.register_mut(part) += entry * (exact + cost);
                    *slope.register_mut(part) = slope.register(part).times(noise_scale) + exact;
                }
            },
        );
        doubled.times(0.5)
    }

    /// Whether all trials have the same costs, and so the same best decision.
    pub(super) fn are_shared(&self) -> bool {
        self.plan.scenario.losses.costs.are_shared()
    }

    /// This round's costs in one trial.
    pub(super) fn current(&self, lane: usize) -> Vec<f64> {
        self.shared
            .as_ref()
            .map_or_else(|| vector::lane(&self.cost, lane), |cursor| cursor.current().to_vec())
    }

    /// The sum of one trial's costs, once the horizon is reached.
    pub(super) fn sum(&self, lane: usize) -> Vec<f64> {
        self.shared.as_ref().map_or_else(|| vector::lane(&self.sum, lane), |cursor| cursor.sum.clone())
    }
}
