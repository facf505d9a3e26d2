//! Independent costs: the excess risk of the mean decision, and the rule that stops once it is certified.

use regretta::certificates::{ConstraintLedger, Dispersion, Ledger};
use regretta::numerics::saddle::Quadratic;

use super::Block;
use crate::Metric;
use crate::lanes::Lanes;

pub(super) struct Risk {
    expected_loss: Quadratic,
    least: f64,
    minimiser: Vec<f64>,
    /// The next round at which to read the certificate. Reading it less often only stops later.
    next_look: u64,
    stopped: Vec<bool>,
}

impl Risk {
    pub(super) fn new(block: &Block<'_, '_>) -> Self {
        let plan = block.plan;
        let expected_loss = plan.loss_over(1, plan.mean.clone());
        let (least, minimiser) = expected_loss.minimise(&plan.set);
        let next_look = if plan.scenario.stop_at.is_some() { 1 } else { u64::MAX };
        Self { expected_loss, least, minimiser, next_look, stopped: vec![false; block.trials()] }
    }

    #[inline(always)]
    pub(super) fn is_due(&self, rounds: u64) -> bool {
        rounds == self.next_look
    }

    fn excess(&self, ledger: &Ledger) -> f64 {
        self.expected_loss.at(ledger.mean()) - self.least
    }

    pub(super) fn consider_stopping<L: Lanes>(
        &mut self,
        block: &mut Block<'_, '_>,
        ledger: &Ledger<L>,
        dispersion: &Dispersion<L>,
    ) {
        let plan = block.plan;
        let rounds = self.next_look;
        self.next_look = (rounds + rounds / 10 + 1).min(plan.scenario.horizon);
        let (Some(level), Some(certifier)) = (plan.scenario.stop_at, plan.certifier(Metric::RiskCertificate))
        else {
            return;
        };
        for lane in 0..self.stopped.len() {
            if self.stopped[lane] {
                continue;
            }
            let ledger = ledger.lane(lane);
            let total = certifier.value_of(
                &ledger,
                &dispersion.lane(lane),
                None::<(&ConstraintLedger, _)>,
                block.plan.sizes,
            );
            self.stopped[lane] = total.is_some_and(|total| total <= level * rounds as f64);
            let (round, risk) = if self.stopped[lane] {
                (rounds, self.excess(&ledger))
            } else {
                (plan.scenario.horizon + 1, 0.0)
            };
            block.put(lane, Metric::StoppingRound, round as f64);
            block.put(lane, Metric::RiskAtStop, risk);
        }
    }

    pub(super) fn finish(
        &self,
        block: &mut Block<'_, '_>,
        lane: usize,
        ledger: &Ledger,
        paid: f64,
        cost_sum: Vec<f64>,
    ) {
        let excess = self.excess(ledger);
        let pseudo_regret =
            excess * ledger.rounds() as f64 + self.expected_loss.curvature / 2.0 * ledger.spread();
        block.put(lane, Metric::ExcessRisk, excess);
        block.put(lane, Metric::PseudoRegret, pseudo_regret);
        block.put(lane, Metric::StochasticRegret, paid - block.total_loss(cost_sum).at(&self.minimiser));
    }
}
