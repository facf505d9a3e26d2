//! Exact gradients, and long-run constraints whose values are noisy.

use regretta::certificates::{ConstraintLedger, Dispersion, Ledger, Violations};
use regretta::learners::Constrained;
use regretta::numerics::vector;
use regretta_solve::feasible;

use super::Block;
use super::costs::CostStream;
use crate::Metric;
use crate::lanes::Lanes;
use crate::player::Limited;
use crate::random::{Stream, Supply};

#[inline(always)]
pub(super) fn play<L: Lanes>(mut block: Block<'_>, limited: &Limited) {
    let (plan, scenario) = (block.plan, &block.plan.scenario);
    let (dimension, count) = (scenario.dimension, limited.constraints.len());
    let [noise, cost_stream] = Stream::<L>::for_trials(scenario.seed, block.first_trial);
    let (mut learner, mut costs) = (limited.learner.widen::<L>(), CostStream::new(plan, cost_stream));
    let (mut ledger, mut tangents) = (Ledger::<L>::new(dimension), ConstraintLedger::new(&plan.set, count));
    let (mut violations, mut paid) = (Violations::new(count), L::zero());
    let (mut gradient, mut noise) =
        (vec![L::zero(); dimension], Supply::new(noise, scenario.noise.law, count));
    let mut gradients: Vec<L> =
        limited.constraints.iter().flat_map(|constraint| vector::splat(&constraint.slope)).collect();
    for round in 0..scenario.horizon {
        if !block.proceed(round) {
            return;
        }
        costs.advance(round);
        let point = learner.point();
        paid += costs.loss_and_gradient(point, 0.0, &mut gradient);
        let values = noise.take();
        for (index, (value, constraint)) in values.iter_mut().zip(&limited.constraints).enumerate() {
            let error = value
                .times(scenario.noise.scale)
                .at_least(L::splat(-limited.clip))
                .at_most(L::splat(limited.clip));
            let mut sum = error + L::splat(constraint.constant);
            for (entry, &slope) in point.iter().zip(&constraint.slope) {
                sum += entry.times(slope);
            }
            if constraint.curvature > 0.0 {
                sum += vector::dot(point, point).times(constraint.curvature / 2.0);
                for ((slope, entry), &at_origin) in
                    gradients[index * dimension..].iter_mut().zip(point).zip(&constraint.slope)
                {
                    *slope = L::splat(at_origin) + entry.times(constraint.curvature);
                }
            }
            *value = sum;
        }
        violations.record(values);
        if scenario.certificates {
            ledger.record(point, &gradient);
            tangents.record(point, values, &gradients);
        }
        learner.advance(Constrained::new(&gradient, values, &gradients));
    }
    for lane in 0..block.trials() {
        let solve = || {
            feasible::best(
                &plan.set,
                &block.total_loss(costs.sum(lane)),
                &limited.constraints,
                &limited.slater,
            )
        };
        let best = if costs.are_shared() { limited.shared_best.get_or_init(solve) } else { &solve() };
        let limits = violations.limits(lane);
        block.put(lane, Metric::Regret, paid.lane(lane) - best.lower);
        block.put(lane, Metric::ComparatorGap, best.upper - best.lower);
        block.put(lane, Metric::Violation, limits.long_run_violation);
        block.put(lane, Metric::PerRoundViolation, limits.per_round_violation);
        block.put(lane, Metric::WorstRound, limits.worst_round);
        block.put(lane, Metric::Multipliers, vector::lane(learner.multipliers(), lane).iter().sum());
        for (metric, certifier) in &plan.certifiers {
            let value = certifier.value_of(&ledger.lane(lane), &Dispersion::new(0), Some((&tangents, lane)));
            block.put_certificate(lane, *metric, value);
        }
    }
}
