//! Fitted exponents, each with a 95% interval.

use std::fmt;

use libm::{log, pow};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use regretta::numerics::vector::argmin;
use regretta_sim::statistics::Distribution;

use crate::simulate::deltas;

/// A place, a measurement and its interval.
pub(super) type Point = (f64, f64, [f64; 2]);

const RESAMPLES: usize = 200;

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub(super) value: f64,
    pub(super) interval: [f64; 2],
}

impl Estimate {
    /// Whether the true value is in the range; `None` if the interval reaches both inside and outside.
    pub(super) fn within(self, low: f64, high: f64) -> Option<bool> {
        let [from, to] = self.interval;
        if from >= low && to <= high { Some(true) } else { (to < low || from > high).then_some(false) }
    }
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.value.is_nan() {
            return f.write_str("not measurable");
        }
        write!(f, "{:.2} [{:.2}, {:.2}]", self.value, self.interval[0], self.interval[1])
    }
}

/// The least-squares slope, as a weight for each `y`.
fn slope_weights(xs: &[f64]) -> Vec<f64> {
    let mean = xs.iter().sum::<f64>() / xs.len() as f64;
    let scatter: f64 = xs.iter().map(|x| (x - mean) * (x - mean)).sum();
    xs.iter().map(|x| (x - mean) / scatter).collect()
}

/// The exponent `p` of `y = c x^p` over the positive points. The points share their random draws, so their
/// errors are added as if they all pulled the same way.
pub(super) fn power(points: &[Point]) -> Estimate {
    let points: Vec<&Point> = points.iter().filter(|point| point.2[0] > 0.0).collect();
    let weights = slope_weights(&points.iter().map(|point| log(point.0)).collect::<Vec<_>>());
    let (mut value, mut margin) = (if points.len() > 1 { 0.0 } else { f64::NAN }, 0.0);
    for ((_, y, [low, high]), weight) in points.into_iter().zip(weights) {
        value += weight * log(*y);
        margin += weight.abs() * log(high / low) / 2.0;
    }
    Estimate { value, interval: [value - margin, value + margin] }
}

/// The `p` in (0, 3] for which `a + b x^p` fits best.
fn shape(xs: &[f64], ys: &[f64]) -> f64 {
    let exponent = |step: usize| 0.02 * (step + 1) as f64;
    let unexplained = |step| {
        let weights = slope_weights(&xs.iter().map(|&x| pow(x, exponent(step))).collect::<Vec<_>>());
        let slope: f64 = weights.iter().zip(ys).map(|(weight, y)| weight * y).sum();
        -slope * slope / weights.iter().map(|weight| weight * weight).sum::<f64>()
    };
    exponent(argmin((0..150).map(unexplained)))
}

/// The `p` of `quantile = a + b ln(count / delta)^p`, with a bootstrap interval.
pub(super) fn tail_exponent(distribution: &Distribution, count: f64) -> Estimate {
    let (deltas, sorted) = (deltas(distribution), distribution.sorted());
    let levels: Vec<f64> = deltas.iter().map(|delta| log(count / delta)).collect();
    let fit = |sample: &dyn Fn(usize) -> f64| {
        let rank = |delta: &f64| sorted.len() - 1 - (delta * sorted.len() as f64) as usize;
        shape(&levels, &deltas.iter().map(rank).map(sample).collect::<Vec<_>>())
    };
    let mut random = ChaCha8Rng::seed_from_u64(0);
    let mut resample = |_| {
        let mut picks: Vec<u32> =
            sorted.iter().map(|_| random.random_range(0..sorted.len() as u32)).collect();
        picks.sort_unstable();
        fit(&|rank| sorted[picks[rank] as usize])
    };
    let mut fits: Vec<f64> = (0..RESAMPLES).map(&mut resample).collect();
    fits.sort_by(f64::total_cmp);
    Estimate {
        value: fit(&|rank| sorted[rank]),
        interval: [fits[RESAMPLES / 40], fits[RESAMPLES - 1 - RESAMPLES / 40]],
    }
}

/// Pearson's correlation, with Fisher's interval.
pub(super) fn correlation(pairs: &[(f64, f64)]) -> Estimate {
    let (xs, ys): (Vec<f64>, Vec<f64>) = pairs.iter().copied().unzip();
    let slope = |xs: &[f64], ys: &[f64]| regretta::numerics::vector::dot(&slope_weights(xs), ys);
    let value = (slope(&xs, &ys) * slope(&ys, &xs)).sqrt().copysign(slope(&xs, &ys));
    let margin = 1.96 / (pairs.len() as f64 - 3.0).sqrt();
    Estimate { value, interval: [-margin, margin].map(|shift| libm::tanh(libm::atanh(value) + shift)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fits_recover_known_exponents() {
        let points = [1.0, 10.0, 100.0].map(|x: f64| (x, 3.0 * x.sqrt(), [2.9 * x.sqrt(), 3.1 * x.sqrt()]));
        assert!((power(&points).value - 0.5).abs() < 1e-12);
        assert_eq!(
            (power(&points).within(0.4, 0.6), power(&points).within(0.6, 1.0)),
            (Some(true), Some(false))
        );
        assert_eq!(power(&points).within(0.5, 1.0), None);
        let xs = [1.0, 2.0, 4.0, 7.0];
        assert!((shape(&xs, &xs.map(|x: f64| 5.0 + 2.0 * x.powf(1.3))) - 1.3).abs() < 1e-9);
        assert!((correlation(&[(0.0, 0.0), (1.0, 2.0), (2.0, 1.0), (3.0, 3.0)]).value - 0.8).abs() < 1e-12);
    }
}
