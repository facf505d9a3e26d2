//! Tables for exact normal sampling by McFarland's ziggurat.
//!
//! Rectangles of equal area are stacked wholly under the density, so a draw is one table entry times a
//! uniform number, with nothing to reject. The few slots left over stand for the slivers beside the
//! rectangles and for the tail, which are sampled exactly on a slow path.

use std::f64::consts::{FRAC_PI_2, SQRT_2};
use std::sync::LazyLock;

use libm::{erfc, exp, log};

use crate::lanes::TABLE;

pub(crate) static ZIGGURAT: LazyLock<Ziggurat> = LazyLock::new(Ziggurat::new);

fn density(x: f64) -> f64 {
    exp(-x * x / 2.0)
}

fn area_beyond(x: f64) -> f64 {
    FRAC_PI_2.sqrt() * erfc(x / SQRT_2)
}

pub(crate) struct Ziggurat {
    /// Each rectangle's width, from the bottom up; 0 in the slots left over.
    pub(crate) widths: [f64; TABLE],
    heights: Vec<f64>,
    /// The cumulative share of the tail, and then of each sliver, in what the rectangles leave.
    shares: Vec<f64>,
    /// For each of `TABLE` equal steps, the first share that reaches it: where a search starts.
    guide: Vec<u16>,
}

impl Ziggurat {
    fn new() -> Self {
        let area = area_beyond(0.0) / TABLE as f64;
        let mut widths = [0.0; TABLE];
        let mut width = 8.0;
        let mut floor = 0.0;
        for slot in &mut widths {
            // The widest rectangle on this floor: its width is the limit of a falling sequence.
            let narrower = |width: f64| (-2.0 * log(floor + area / width)).sqrt();
            while narrower(width) < width {
                width = narrower(width);
            }
            if narrower(width).is_nan() {
                break;
            }
            (*slot, floor) = (width, density(width));
        }
        let layers = widths.partition_point(|&width| width > 0.0);
        let heights: Vec<f64> = widths[..=layers].iter().map(|&width| density(width)).collect();
        let mut total = area_beyond(widths[0]);
        let mut shares = vec![total];
        for (pair, floor) in widths[..=layers].windows(2).zip(&heights) {
            total += area_beyond(pair[1]) - area_beyond(pair[0]) - (pair[0] - pair[1]) * floor;
            shares.push(total);
        }
        shares.iter_mut().for_each(|share| *share /= total);
        let start = |step| shares.partition_point(|&share| share < step as f64 / TABLE as f64) as u16;
        Self { guide: (0..=TABLE).map(start).collect(), widths, heights, shares }
    }

    /// The size of a draw that fell in no rectangle. `uniform` gives numbers in (0, 1].
    pub(crate) fn leftover(&self, mut uniform: impl FnMut() -> f64) -> f64 {
        let choice = uniform();
        let mut region = usize::from(self.guide[(choice * TABLE as f64) as usize]);
        while self.shares[region] < choice {
            region += 1;
        }
        let Some(below) = region.checked_sub(1) else {
            // Marsaglia's method for the tail.
            loop {
                let beyond = -log(uniform()) / self.widths[0];
                if -2.0 * log(uniform()) > beyond * beyond {
                    return self.widths[0] + beyond;
                }
            }
        };
        let left = self.widths[below + 1];
        let right = self.widths[below];
        let floor = self.heights[below];
        let ceiling = self.heights[below + 1];
        // In units of the sliver's box the density is this near its chord, by a bound on the second derivative. So
        // a point of a slightly larger triangle nearly always passes, and seldom needs the density.
        let bend =
            (right * right).max(1.0) * ceiling * (right - left) * (right - left) / (8.0 * (ceiling - floor));
        loop {
            let first = uniform();
            let second = uniform();
            let across = (1.0 + bend) * first.min(second);
            let up = (1.0 + bend) * (1.0 - first.max(second));
            let x = left + (right - left) * across;
            if across + up < 1.0 - bend || (across <= 1.0 && floor + (ceiling - floor) * up <= density(x)) {
                return x;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn the_slow_path_fills_exactly_what_the_rectangles_leave() {
        let Ziggurat { widths, heights, .. } = &*ZIGGURAT;
        let left_beyond = |edge: f64| {
            let layers = widths.iter().zip(heights).zip([0.0].iter().chain(heights));
            area_beyond(edge)
                - layers.map(|((width, top), floor)| (width - edge).max(0.0) * (top - floor)).sum::<f64>()
        };
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(0);
        let count = 2e6;
        let draws: Vec<f64> =
            (0..count as usize).map(|_| ZIGGURAT.leftover(|| 1.0 - random.random::<f64>())).collect();
        for edge in (1..60).flat_map(|step| [0.003, 0.08].map(|unit| unit * f64::from(step))) {
            let share = left_beyond(edge) / left_beyond(0.0);
            let found = draws.iter().filter(|&&draw| draw > edge).count() as f64;
            assert!((found - count * share).abs() < 4.0 * (count * share * (1.0 - share)).sqrt(), "{edge}");
        }
    }

    #[test]
    fn the_spare_slots_have_the_area_that_the_rectangles_leave() {
        let layers = ZIGGURAT.heights.len() - 1;
        assert!(TABLE - layers <= 4, "{layers}");
        let mut floor = 0.0;
        for (width, height) in ZIGGURAT.widths.iter().zip(&ZIGGURAT.heights).take(layers) {
            assert!((width * (height - floor) * TABLE as f64 / area_beyond(0.0) - 1.0).abs() < 1e-11);
            floor = *height;
        }
        let tail = area_beyond(ZIGGURAT.widths[0]) / area_beyond(0.0);
        assert!((ZIGGURAT.shares[0] * (TABLE - layers) as f64 / TABLE as f64 / tail - 1.0).abs() < 1e-9);
    }
}
