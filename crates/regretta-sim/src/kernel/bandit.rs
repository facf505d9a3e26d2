//! Noisy values. A value is `|gradient|^2 / (2 alpha)`: the loss, shifted so that its least is 0.

use regretta::certificates::{ValueCertifier, ValueLedger};
use regretta::learners::Prober;
use regretta::numerics::Real;
use regretta::sets::AnySet;

use super::costs::CostStream;
use super::{Block, Environment};
use crate::Metric;
use crate::feedback::Probing;
use crate::lanes::Lanes;
use crate::random::{Streams, Supply};
use crate::scenario::Law;

pub(super) struct Values<'a, L: Lanes> {
    /// The sign of each probe's direction.
    sides: &'static [f64],
    /// Each probe's share of the round's loss.
    share: f64,
    strong_convexity: f64,
    /// From a squared gradient to a value.
    value_factor: f64,
    noise: Supply<L>,
    noise_scale: f64,
    directions: Supply<L>,
    /// Twice the loss, over all probes.
    doubled: L,
    certificate: Option<(&'a ValueCertifier<AnySet>, ValueLedger<L>)>,
    centre: Vec<L>,
}

impl<'a, L: Lanes> Values<'a, L> {
    pub(super) fn new(block: &Block<'_, '_>, probing: &'a Probing) -> Self {
        let scenario = &block.plan.scenario;
        let certifier = probing.certifier.as_ref().filter(|_| block.certifies());
        let sides: &[f64] = if probing.two_points { &[1.0, -1.0] } else { &[1.0] };
        // The unit sphere of a line is two points.
        let direction_law = if scenario.dimension == 1 { Law::Rademacher } else { Law::Gaussian };
        Self {
            sides,
            share: 1.0 / sides.len() as f64,
            strong_convexity: scenario.losses.strong_convexity,
            value_factor: 0.5 / scenario.losses.strong_convexity,
            noise: Supply::new(scenario.noise.law, sides.len()),
            noise_scale: scenario.noise.scale,
            directions: Supply::new(direction_law, scenario.dimension),
            doubled: L::zero(),
            certificate: certifier.map(|certifier| (certifier, certifier.ledger())),
            centre: vec![L::zero(); scenario.dimension],
        }
    }
}

impl<'a, L: Lanes> Environment<'a, L> for Values<'a, L> {
    type Learner = Prober<AnySet, L>;

    #[inline(always)]
    fn round(
        &mut self,
        _: u64,
        prober: &mut Self::Learner,
        costs: &mut CostStream<'a, L>,
        streams: &mut Streams<L>,
        _: &mut Block<'a, '_>,
    ) {
        let Self { share, strong_convexity, value_factor, noise_scale, .. } = *self;
        let direction = self.directions.take(&mut streams.learner);
        if direction.len() > 1 {
            prober.aim(direction);
        }
        let mut seen = L::zero();
        for (&side, error) in self.sides.iter().zip(self.noise.take(&mut streams.noise)) {
            let mut square = L::zero();
            costs.each(
                0..direction.len(),
                #[inline(always)]
                |index, cost| {
                    let entry = prober.probe(index, direction[index], side);
                    for part in 0..L::REGISTERS {
                        let entry = entry.register(part);
                        let cost = cost.register(part);
                        let slope = entry.times(strong_convexity) + cost;
                        *self.doubled.register_mut(part) += entry * (slope + cost);
                        *square.register_mut(part) += slope * slope;
                    }
                },
            );
            seen += square.times(value_factor * side * share) + error.times(noise_scale * side * share);
        }
        let signal = prober.signal(seen);
        if let Some((_, ledger)) = &mut self.certificate {
            for (index, entry) in self.centre.iter_mut().enumerate() {
                *entry = prober.centre(index);
            }
            ledger.record(&self.centre, direction, signal);
        }
        prober.advance(direction, signal);
    }

    fn paid(&self) -> L {
        self.doubled.times(0.5 * self.share)
    }

    fn finish(&self, _: &Self::Learner, costs: &CostStream<'a, L>, block: &mut Block<'a, '_>) {
        block.put_regrets(&self.paid(), costs);
        let Some((certifier, ledger)) = &self.certificate else { return };
        for lane in 0..block.trials() {
            block.put_certificate(lane, Metric::Certificate, Some(certifier.value_of(&ledger.lane(lane))));
        }
    }
}
