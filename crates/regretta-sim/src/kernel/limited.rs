//! Exact gradients, and long-run constraints whose values are noisy.

use regretta::certificates::{ConstraintLedger, Dispersion, Ledger, Violations};
use regretta::learners::{Constrained, Update};
use regretta::numerics::feasible;
use regretta::numerics::vector;

use super::costs::CostStream;
use super::{Block, Environment};
use crate::Metric;
use crate::feedback::Limited;
use crate::lanes::Lanes;
use crate::random::{Streams, Supply};

pub(super) struct Constraints<'a, L: Lanes> {
    limited: &'a Limited,
    noise: Supply<L>,
    noise_scale: f64,
    gradient: Vec<L>,
    constraint_gradients: Vec<L>,
    paid: L,
    violations: Violations<L>,
    keeps_ledger: bool,
    ledger: Ledger<L>,
    tangents: ConstraintLedger<L>,
}

impl<'a, L: Lanes> Constraints<'a, L> {
    pub(super) fn new(block: &Block<'_, '_>, limited: &'a Limited) -> Self {
        let plan = block.plan;
        let scenario = &plan.scenario;
        let count = limited.constraints.len();
        let slopes = limited.constraints.iter().flat_map(|constraint| vector::splat(&constraint.slope));
        Self {
            limited,
            noise: Supply::new(scenario.noise.law, count),
            noise_scale: scenario.noise.scale,
            gradient: vec![L::zero(); scenario.dimension],
            constraint_gradients: slopes.collect(),
            paid: L::zero(),
            violations: Violations::new(count),
            keeps_ledger: block.certifies(),
            ledger: Ledger::new(scenario.dimension),
            tangents: ConstraintLedger::new(&plan.set, count),
        }
    }
}

impl<'a, L: Lanes> Environment<'a, L> for Constraints<'a, L> {
    type Learner = dyn Update<L> + 'a;

    #[inline(always)]
    fn round(
        &mut self,
        _: u64,
        learner: &mut Self::Learner,
        costs: &mut CostStream<'a, L>,
        streams: &mut Streams<L>,
        _: &mut Block<'a, '_>,
    ) {
        let Limited { constraints, clip, .. } = self.limited;
        let point = learner.decision();
        self.paid += costs.loss_and_gradient(point, 0.0, &mut self.gradient);
        let values = self.noise.take(&mut streams.noise);
        for (index, (value, constraint)) in values.iter_mut().zip(constraints).enumerate() {
            let error = value.times(self.noise_scale).at_least(L::splat(-clip)).at_most(L::splat(*clip));
            let mut sum = error + L::splat(constraint.constant);
            for (entry, &slope) in point.iter().zip(&constraint.slope) {
                sum += entry.times(slope);
            }
            if constraint.curvature > 0.0 {
                sum += vector::dot(point, point).times(constraint.curvature / 2.0);
                let slopes = self.constraint_gradients[index * point.len()..].iter_mut();
                for ((slope, entry), &at_origin) in slopes.zip(point).zip(&constraint.slope) {
                    *slope = L::splat(at_origin) + entry.times(constraint.curvature);
                }
            }
            *value = sum;
        }
        self.violations.record(values);
        if self.keeps_ledger {
            self.ledger.record(point, &self.gradient);
            self.tangents.record(point, values, &self.constraint_gradients);
        }
        learner.update(Constrained::new(&self.gradient, values, &self.constraint_gradients));
    }

    fn paid(&self) -> L {
        self.paid
    }

    fn finish(&self, learner: &Self::Learner, costs: &CostStream<'a, L>, block: &mut Block<'a, '_>) {
        let Limited { constraints, slater, shared_best, .. } = self.limited;
        let plan = block.plan;
        for lane in 0..block.trials() {
            let solve = || feasible::best(&plan.set, &block.total_loss(costs.sum(lane)), constraints, slater);
            let best = if costs.are_shared() { shared_best.get_or_init(solve) } else { &solve() };
            let limits = self.violations.limits(lane);
            block.put(lane, Metric::Regret, self.paid.lane(lane) - best.lower);
            if block.is_deep {
                // Many trials have no violation. Their least slack tells the chains which way to go.
                let nearest = limits.totals.iter().copied().fold(f64::MIN, f64::max);
                block.put(lane, Metric::Violation, limits.long_run_violation + nearest.min(0.0));
                continue;
            }
            block.put(lane, Metric::ComparatorGap, best.upper - best.lower);
            block.put(lane, Metric::Violation, limits.long_run_violation);
            block.put(lane, Metric::PerRoundViolation, limits.per_round_violation);
            block.put(lane, Metric::WorstRound, limits.worst_round);
            block.put(lane, Metric::Multipliers, vector::lane(learner.multipliers(), lane).iter().sum());
            for (metric, certifier) in &plan.certifiers {
                let tangents = Some((&self.tangents, lane));
                let value =
                    certifier.value_of(&self.ledger.lane(lane), &Dispersion::new(0), tangents, plan.sizes);
                block.put_certificate(lane, *metric, value);
            }
        }
    }
}
