//! Noisy gradients.

use regretta::certificates::{ConstraintLedger, Dispersion, Ledger};
use regretta::learners::{Constrained, Update};
use regretta::numerics::vector;

use super::costs::CostStream;
use super::moving::Windows;
use super::risk::Risk;
use super::{Block, Environment};
use crate::Metric;
use crate::lanes::Lanes;
use crate::random::{Streams, Supply};
use crate::scenario::Costs;

pub(super) struct Gradients<L: Lanes> {
    noise: Supply<L>,
    noise_scale: f64,
    adversary_adapts: bool,
    paid: L,
    keeps_ledger: bool,
    ledger: Ledger<L>,
    keeps_dispersion: bool,
    dispersion: Dispersion<L>,
    window_ledger: Option<Ledger<L>>,
    risk: Option<Risk>,
}

impl<L: Lanes> Gradients<L> {
    pub(super) fn new(block: &Block<'_, '_>) -> Self {
        let scenario = &block.plan.scenario;
        let risk = (scenario.losses.costs == Costs::Independent && !block.is_deep).then(|| Risk::new(block));
        Self {
            noise: Supply::new(scenario.noise.law, scenario.dimension),
            noise_scale: scenario.noise.scale,
            adversary_adapts: scenario.losses.costs == Costs::Adaptive,
            paid: L::zero(),
            keeps_ledger: block.certifies() || risk.is_some(),
            ledger: Ledger::new(scenario.dimension),
            keeps_dispersion: block.certifies() && scenario.noise.bound().is_some(),
            dispersion: Dispersion::new(scenario.dimension),
            window_ledger: (block.certifies() && scenario.window.is_some())
                .then(|| Ledger::new(scenario.dimension)),
            risk,
        }
    }
}

impl<'a, L: Lanes> Environment<'a, L> for Gradients<L> {
    type Learner = dyn Update<L> + 'a;

    #[inline(always)]
    fn round(
        &mut self,
        round: u64,
        learner: &mut Self::Learner,
        costs: &mut CostStream<'a, L>,
        streams: &mut Streams<L>,
        block: &mut Block<'a, '_>,
    ) {
        let gradient = self.noise.take(&mut streams.noise);
        if self.adversary_adapts {
            vector::add_scaled(&mut costs.noise_sum, L::splat(self.noise_scale), gradient);
        }
        let point = learner.decision();
        self.paid += costs.loss_and_gradient(point, self.noise_scale, gradient);
        if self.keeps_ledger {
            if self.keeps_dispersion {
                self.dispersion.record(&self.ledger, point, gradient);
            }
            self.ledger.record(point, gradient);
            if let Some(ledger) = &mut self.window_ledger {
                L::outlined(
                    #[inline(always)]
                    || ledger.record(point, gradient),
                );
            }
            if let Some(risk) = self.risk.as_mut().filter(|risk| risk.is_due(round + 1)) {
                risk.consider_stopping(block, &self.ledger, &self.dispersion);
            }
        }
        learner.update(Constrained::new(gradient, &[], &[]));
    }

    fn paid(&self) -> L {
        self.paid
    }

    fn close_window(&mut self, window: &Windows<L>, block: &mut Block<'a, '_>) {
        let plan = block.plan;
        let (Some(ledger), Some(certifier)) = (&mut self.window_ledger, &plan.window_certifier) else {
            return;
        };
        let trivial = plan.trivial_over(window.rounds);
        for lane in 0..block.trials() {
            let value = certifier.value_of(
                &ledger.lane(lane),
                &Dispersion::new(0),
                None::<(&ConstraintLedger, _)>,
                block.plan.sizes,
            );
            let value = value.map_or(trivial, |value| value.min(trivial));
            block.put(lane, Metric::WindowCertificate(window.index), value);
            block.add(lane, Metric::SwitchingCertificate, value);
        }
        *ledger = Ledger::new(plan.scenario.dimension);
    }

    fn finish(&self, _: &Self::Learner, costs: &CostStream<'a, L>, block: &mut Block<'a, '_>) {
        block.put_regrets(&self.paid, costs);
        if !self.keeps_ledger {
            return;
        }
        for lane in 0..block.trials() {
            let ledger = self.ledger.lane(lane);
            let dispersion = self.dispersion.lane(lane);
            for (metric, certifier) in &block.plan.certifiers {
                let value = certifier.value_of(
                    &ledger,
                    &dispersion,
                    None::<(&ConstraintLedger, _)>,
                    block.plan.sizes,
                );
                block.put_certificate(lane, *metric, value);
            }
            if let Some(risk) = &self.risk {
                risk.finish(block, lane, &ledger, self.paid.lane(lane), costs.sum(lane));
            }
        }
    }
}
