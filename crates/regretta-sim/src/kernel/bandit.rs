//! Noisy values. A value is `|gradient|^2 / (2 alpha)`: the loss, shifted so that its least is 0.

use regretta::learners::Prober;
use regretta::sets::AnySet;

use super::Block;
use super::costs::CostStream;
use crate::lanes::Lanes;
use crate::random::{Stream, Supply};
use crate::scenario::Law;

#[inline(always)]
pub(super) fn play<L: Lanes>(mut block: Block<'_>, (prober, two_points): (&Prober<AnySet>, bool)) {
    let scenario = &block.plan.scenario;
    let [noise, cost_stream, own] = Stream::<L>::for_trials(scenario.seed, block.first_trial);
    let (mut prober, mut costs) = (prober.widen::<L>(), CostStream::new(block.plan, cost_stream));
    let (sides, strong_convexity): (&[f64], _) =
        (if two_points { &[1.0, -1.0] } else { &[1.0] }, scenario.losses.strong_convexity);
    let (share, value_factor) = (1.0 / sides.len() as f64, 0.5 / strong_convexity);
    let mut noise = Supply::new(noise, scenario.noise.law, sides.len());
    // The unit sphere of a line is two points.
    let is_line = scenario.dimension == 1;
    let mut directions =
        Supply::new(own, if is_line { Law::Rademacher } else { Law::Gaussian }, scenario.dimension);
    let mut doubled = L::zero();
    for round in 0..scenario.horizon {
        if !block.proceed(round) {
            return;
        }
        costs.advance(round);
        let direction = directions.take();
        if !is_line {
            prober.aim(direction);
        }
        let mut signal = L::zero();
        for (&side, error) in sides.iter().zip(noise.take()) {
            let mut square = L::zero();
            costs.each(
                0..direction.len(),
                #[inline(always)]
                |index, cost| {
                    let entry = prober.probe(index, direction[index], side);
                    let slope = entry.times(strong_convexity) + cost;
                    doubled += entry * (slope + cost);
                    square += slope * slope;
                },
            );
            signal +=
                square.times(value_factor * side * share) + error.times(scenario.noise.scale * side * share);
        }
        prober.advance(direction, signal);
    }
    block.put_regrets(doubled.times(0.5 * share), &costs);
}
