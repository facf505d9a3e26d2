//! Noisy gradients.

use regretta::certificates::{ConstraintLedger, Dispersion, Ledger};
use regretta::learners::Ogd;
use regretta::numerics::vector;
use regretta::sets::AnySet;

use super::Block;
use super::costs::CostStream;
use super::risk::Risk;
use crate::lanes::Lanes;
use crate::random::{Stream, Supply};
use crate::scenario::Costs;

#[inline(always)]
pub(super) fn play<L: Lanes>(mut block: Block<'_>, learner: &Ogd<AnySet>) {
    let (plan, scenario) = (block.plan, &block.plan.scenario);
    let [noise, cost_stream] = Stream::<L>::for_trials(scenario.seed, block.first_trial);
    let (mut learner, mut costs) = (learner.widen::<L>(), CostStream::new(plan, cost_stream));
    let (mut ledger, mut dispersion) =
        (Ledger::<L>::new(scenario.dimension), Dispersion::new(scenario.dimension));
    let mut risk = (scenario.losses.costs == Costs::Independent).then(|| Risk::new(&block));
    let keeps_ledger = scenario.certificates || risk.is_some();
    let keeps_dispersion = scenario.certificates && scenario.noise.bound().is_some();
    let (mut noise, mut paid) = (Supply::new(noise, scenario.noise.law, scenario.dimension), L::zero());
    for round in 0..scenario.horizon {
        if !block.proceed(round) {
            return;
        }
        costs.advance(round);
        let gradient = noise.take();
        if scenario.losses.costs == Costs::Adaptive {
            vector::add_scaled(&mut costs.noise_sum, L::splat(scenario.noise.scale), gradient);
        }
        let point = learner.point();
        paid += costs.loss_and_gradient(point, scenario.noise.scale, gradient);
        if keeps_ledger {
            if keeps_dispersion {
                dispersion.record(&ledger, point, gradient);
            }
            ledger.record(point, gradient);
            if let Some(risk) = risk.as_mut().filter(|risk| risk.is_due(round + 1)) {
                risk.consider_stopping(&mut block, &ledger, &dispersion);
            }
        }
        learner.advance(gradient);
    }
    block.put_regrets(paid, &costs);
    if !keeps_ledger {
        return;
    }
    for lane in 0..block.trials() {
        let (ledger, dispersion) = (ledger.lane(lane), dispersion.lane(lane));
        for (metric, certifier) in &plan.certifiers {
            let value = certifier.value_of(&ledger, &dispersion, None::<(&ConstraintLedger, _)>);
            block.put_certificate(lane, *metric, value);
        }
        if let Some(risk) = &risk {
            risk.finish(&mut block, lane, &ledger, paid.lane(lane), costs.sum(lane));
        }
    }
}
